"""The proof checker. It knows the rules and the model, and nothing of how proofs are found."""

from collections.abc import Sequence

from causaldsl.errors import ProofError
from causaldsl.graphs.adjustment import Adjustment
from causaldsl.graphs.effect import Effect
from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.possibilities import Possibilities
from causaldsl.identification.derivation import Derivation, Proof, Separation, Step
from causaldsl.identification.expressions import (
    Expectation,
    Expression,
    Fixed,
    Named,
    Probability,
    Product,
    Slots,
    Summation,
    Term,
    part_at,
    replace_at,
    walk,
)
from causaldsl.identification.laws import equal_by_probability
from causaldsl.ir.model import Model
from causaldsl.ir.sources import Source


def check_proof(model: Model, proof: Proof) -> None:
    """Raise a ProofError unless every step holds and the end reads only the model's data."""
    lemmas: list[Term] = []
    possible = Possibilities(model.graph)
    for number, lemma in enumerate(proof.lemmas, 1):
        start = lemma.start
        if not isinstance(start, Probability) or any(s != 0 for _, s in start.term.slots):
            raise ProofError(f"lemma {number} is not about one term at all of its values")
        _replay(model, possible, lemma, lemmas, f"lemma {number}, ")
        lemmas.append(start.term)
    _replay(model, possible, proof.main, lemmas, "")


def _replay(
    model: Model,
    possible: Possibilities,
    derivation: Derivation,
    lemmas: Sequence[Term],
    where: str,
) -> None:
    whole = derivation.start
    for number, step in enumerate(derivation.steps, 1):
        try:
            _check_terms(model, step.to)
            _check_step(possible, part_at(whole, step.path), step)
        except IndexError:
            raise ProofError(f"{where}step {number}: its path leaves the expression") from None
        except ProofError as error:
            raise ProofError(f"{where}step {number} ({step.rule}): {error}") from None
        whole = replace_at(whole, step.path, step.to)
    if whole != derivation.end and not equal_by_probability(whole, derivation.end):
        raise ProofError(f"{where}the derivation does not end at the estimand")
    for _, part in walk(derivation.end):
        if isinstance(part, Named):
            _require(
                0 < part.number <= len(lemmas)
                and _shape(part.term) == _shape(lemmas[part.number - 1]),
                f"{where}no earlier lemma {part.number} gives the term that is named so",
            )
        elif isinstance(part, Probability | Expectation):
            offered = any(_offers(model, source, part.term) for source in model.data)
            _require(offered, f"{where}the estimand has a term that the data do not give: {part}")


def _check_terms(model: Model, expression: Expression) -> None:
    graph = model.graph
    for _, part in walk(expression):
        if isinstance(part, Probability | Expectation | Named):
            slots = part.term.slots
            _require(len(dict(slots)) == len(slots), "a term has a variable twice")
            for name, _ in slots:
                _require(name in graph and name not in graph.latent, f"'{name}' is not observed")


def _check_step(possible: Possibilities, before: Expression, step: Step) -> None:
    after = step.to
    if step.rule in ("probability", "lemma"):
        _require(equal_by_probability(before, after), "no law of probability gives this")
        return
    if not isinstance(before, Probability):
        raise ProofError("a rule changes one term")
    edge = possible.selection_edge(_names(before.term.slots))
    _require(edge is None, f"the rules do not hold beside {edge}, which comes from selection")
    if step.rule == "adjustment":
        _check_adjustment(possible, before.term, after)
        return
    if not isinstance(after, Probability):
        raise ProofError("a rule gives one term")
    needed = _licence(possible, step.rule, before.term, after.term)
    _require(step.separation in (None, needed), "it states a separation that the rule does not use")
    holds = possible.is_separated(
        needed.left,
        needed.right,
        needed.given,
        cut_into=needed.cut_into,
        cut_out_of=needed.cut_out_of,
    )
    _require(holds, "the separation that it needs is not in the graph")


def _check_adjustment(possible: Possibilities, term: Term, after: Expression) -> None:
    indexes = after.indexes if isinstance(after, Summation) else ()
    z = {index.variable: index.primes for index in indexes}
    outcome = Probability.of(Term.of(dict(term.outcomes), dict(term.do) | z, {}, term.domain))
    weights = [Probability.of(Term.of(z, {}, {}, term.domain))] if z else []
    formula = Summation.of(indexes, Product.of([outcome, *weights]))
    apart = not term.given and _names(term.slots).isdisjoint(z)
    _require(apart and after == formula, "this is not the adjustment formula")
    effect = Effect(possible, _names(term.do), _names(term.outcomes), frozenset(z))
    _require(Adjustment(effect).failure(effect.covariates) is None, "that is no adjustment set")


def _licence(possible: Possibilities, rule: str, before: Term, after: Term) -> Separation:
    """The separation under which the rule (Pearl 1995, Theorem 3) equates the two terms."""
    _require(before.outcomes == after.outcomes, "the outcomes differ")
    _require(before.domain == after.domain, "the domains differ")
    less, more = sorted([before, after], key=lambda term: (len(term.do), len(term.given)))
    new_actions, new_given = set(more.do) - set(less.do), set(more.given) - set(less.given)
    lost_given = set(less.given) - set(more.given)
    _require(set(less.do) <= set(more.do), "actions are both added and dropped")
    outcomes, actions = _names(less.outcomes), _names(less.do)
    kept = _names(less.given) & _names(more.given)
    moved = _names(tuple(new_actions or new_given))
    if rule == "rule 1" and new_given and not new_actions and not lost_given:
        return Separation(outcomes, moved, kept | actions, actions)
    if rule == "rule 2" and new_actions and new_actions == lost_given and not new_given:
        return Separation(outcomes, moved, kept | actions, actions, moved)
    if rule == "rule 3" and new_actions and not lost_given and not new_given:
        spared = possible.ancestors(kept, avoiding=actions)
        return Separation(outcomes, moved, kept | actions, actions | (moved - spared))
    raise ProofError("that rule does not make this change")


def _offers(model: Model, source: Source, term: Term) -> bool:
    outcomes, given, do, domain = _shape(term)
    selected = all(s == Fixed(1) for name, s in term.slots if name in model.graph.selection)
    return (
        (do, domain) == (source.do, source.domain)
        and outcomes <= source.variables
        and source.given <= given
        and given - source.given <= source.variables
        and selected
    )


def _shape(term: Term) -> tuple[Nodes, Nodes, Nodes, str | None]:
    return _names(term.outcomes), _names(term.given), _names(term.do), term.domain


def _names(slots: Slots) -> Nodes:
    return frozenset(name for name, _ in slots)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ProofError(message)
