"""Replays a derivation in the cyclic graph for which its diagram stands.

The three rules are those of Forré and Mooij (2019, Theorem 7.2). With an indicator I_z -> z for
each z, and without the edges into x, they need

    rule 1: y ⊥σ z | x, w        rule 2: y ⊥σ I_z | x, z, w        rule 3: y ⊥σ I_z | x, w

Every other step holds in the acyclic model, and so in the cyclic one if it sets only what the two
agree on.
"""

from collections.abc import Iterator

from causaldsl.errors import ProofError
from causaldsl.graphs.graph import Edge, Graph, Nodes
from causaldsl.graphs.loops import components, is_sigma_separated
from causaldsl.identification.estimands.derivation import DerivationStep, Proof
from causaldsl.identification.estimands.expressions import (
    CounterfactualProbability,
    Expression,
    Probability,
    part_at,
    replace_at,
    terms_in,
    walk,
)
from causaldsl.identification.estimands.terms import Goal
from causaldsl.ir.model import Loops


def check_in_loops(loops: Loops, proof: Proof) -> None:
    """Raise a ProofError unless each step of a checked proof also holds with the loops."""
    for derivation in (*proof.lemmas, proof.main):
        whole = derivation.start
        for number, step in enumerate(derivation.steps, 1):
            if not _holds(loops, part_at(whole, step.path), step):
                raise ProofError(f"step {number} ({step.rule}): it does not hold in the loops")
            whole = replace_at(whole, step.path, step.to)


def _holds(loops: Loops, before: Expression, step: DerivationStep) -> bool:
    if step.rule in ("probability", "lemma"):
        return True
    if step.rule not in ("rule 1", "rule 2", "rule 3"):
        return all(_agree_on(loops, each) for side in (before, step.to) for each in _actions(side))
    assert isinstance(before, Probability)
    assert isinstance(step.to, Probability)
    one, other = Goal.of(before.term), Goal.of(step.to.term)
    graph, kept = loops.graph, one.do & other.do
    if step.rule == "rule 1":
        given = kept | (one.given & other.given)
        return is_sigma_separated(graph, one.outcomes, one.given ^ other.given, given, kept)
    indicator = "#" * (1 + max(map(len, graph.nodes)))  # Longer than any variable's name.
    edges: list[Edge] = [(indicator, "->", name) for name in one.do ^ other.do]
    graph = Graph("cyclic", [*graph.nodes, indicator], [*graph.edges, *edges])
    given = kept | one.given | other.given
    return is_sigma_separated(graph, one.outcomes, frozenset([indicator]), given, kept)


def _actions(expression: Expression) -> Iterator[Nodes]:
    yield from (frozenset(dict(term.do)) for term in terms_in(expression))
    for _, part in walk(expression):
        if isinstance(part, CounterfactualProbability):
            outcomes = (p for side in part.sides for event in side for p in event[0].nested())
            yield from (frozenset(dict(each.under)) for each in outcomes)


def _agree_on(loops: Loops, action: Nodes) -> bool:
    """Whether it sets, of any loop that it enters, all of `acted` and only whole smaller loops."""
    whole, cut = components(loops.graph), components(loops.graph, loops.acted)
    return all((whole[name] & loops.acted) | cut[name] <= action for name in action)
