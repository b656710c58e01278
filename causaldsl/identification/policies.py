"""Queries about named interventions."""

from causaldsl.errors import UsageError
from causaldsl.identification.expressions import Path, Probability, Ratio
from causaldsl.identification.outcomes import Refusal
from causaldsl.identification.policy_rule import (
    assignments,
    constants,
    policy_product,
    policy_variables,
    summed_variables,
)
from causaldsl.identification.rewriting import Rewriting, UnreachableError
from causaldsl.identification.terms import Term, sort_slots
from causaldsl.identification.writer import Scope


def reduce_policy(work: Rewriting, path: Path = ()) -> None:
    """Rewrite the term at `path` into plain terms and the policy's own distributions."""
    model, term = work.model, work.part(path).term
    new = assignments(model, term)
    if new.keys() & dict(term.do):
        raise UsageError("a variable is set both by an action and by a named intervention")
    if not model.graph.is_diagram and len(constants(model, term)) < len(new):
        raise UnreachableError(Refusal(False, "a policy needs one causal diagram, not a class"))
    if term.given and len(constants(model, _joint(term))) < len(new):
        margin = term._replace(outcomes=term.given, given=())
        work.by_law("Bayes", path, Ratio.of(*map(Probability.of, (_joint(term), margin))))
        work.is_exact = False
        for side in (0, 1):
            reduce_policy(work, (*path, side))
        return
    if policy_variables(model, _joint(term))[1] & (model.graph.latent | model.graph.selection):
        raise UnreachableError(Refusal(False, "the policy reads a variable that is not observed"))
    # A particular policy may hide what an arbitrary one would show.
    work.is_exact &= len(constants(model, _joint(term))) == len(new)
    summed = sorted(summed_variables(model, term))
    symbols = Scope({}, work.taken).bind(summed).settings
    work.by_rule(
        "policy", path, work.summation([*symbols.items()], policy_product(model, term, symbols))
    )


def _joint(term: Term) -> Term:
    return term._replace(outcomes=sort_slots(dict(term.outcomes + term.given)), given=())
