"""Queries about named interventions."""

from collections.abc import Iterator, Sequence
from functools import partial

from causaldsl.errors import UsageError
from causaldsl.identification.counterfactuals import reduce_counterfactual
from causaldsl.identification.expressions import Counterfactual, Path, Probability, Ratio, walk
from causaldsl.identification.outcomes import Refusal
from causaldsl.identification.policy_rule import (
    affects_conditions,
    assignments,
    constants,
    policy_product,
    policy_symbols,
    policy_variables,
    without_policy,
    written_out,
)
from causaldsl.identification.rewriting import Rewriting, Route, UnreachableError
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Slot, Term, sort_slots


def reduce_policy(work: Rewriting, path: Path = ()) -> None:
    """Rewrite the term at `path` into plain terms and the policy's own distributions."""
    model, term = work.model, work.part(path).term
    new = assignments(model, term)
    if new.keys() & dict(term.do):
        raise UsageError("a variable is set both by an action and by a named intervention")
    if not model.graph.is_diagram and len(constants(model, term)) < len(new):
        raise UnreachableError(Refusal("a policy needs one causal diagram, not a class"))
    if policy_variables(model, _joint(term))[1] & (model.graph.latent | model.graph.selection):
        raise UnreachableError(Refusal("the policy reads a variable that is not observed"))
    is_conditional = term.given and len(constants(model, _joint(term))) < len(new)
    work.by_first_route(path, (_conditional_routes if is_conditional else _sums)(work, path, term))


def _sums(work: Rewriting, path: Path, term: Term) -> Iterator[Route]:
    model, symbols = work.model, policy_symbols(work.model, term, work.taken)
    yield partial(_rewrite, work, path, symbols.slots, policy_product(model, term, symbols))
    # P(y[x′], x) for a binary x follows from P(y[x′]) and P(y, x), but only level by level.
    if (cases := written_out(model, term, symbols)) is not None:
        yield partial(_rewrite, work, path, *cases)


def _conditional_routes(work: Rewriting, path: Path, term: Term) -> Iterator[Route]:
    def by_bayes() -> None:
        margin = term._replace(outcomes=term.given, given=())
        work.by_law("Bayes", path, Ratio.of(*map(Probability.of, (_joint(term), margin))))
        for side in (0, 1):
            reduce_policy(work, (*path, side))

    yield by_bayes
    if (plain := without_policy(work.model, term)) is not None:
        yield partial(work.by_rule, "policy", path, plain)
    if not affects_conditions(work.model, term):
        yield from _sums(work, path, term)


def _rewrite(work: Rewriting, path: Path, summed: Sequence[Slot], body: Expression) -> None:
    """Apply the policy rule, and take on the counterfactuals that natural values leave."""
    work.by_rule("policy", path, work.summation(summed, body))
    for place, part in walk(work.part(path), path):
        if isinstance(part, Counterfactual):
            reduce_counterfactual(work, place)


def _joint(term: Term) -> Term:
    return term._replace(outcomes=sort_slots(dict(term.outcomes + term.given)), given=())
