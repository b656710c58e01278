"""The proof of a whole query, from a plan for each of its terms."""

from collections.abc import Callable, Mapping

from causaldsl.graphs.graph import Nodes
from causaldsl.identification.calculus import Calculus
from causaldsl.identification.cancelling import cancel_denominators
from causaldsl.identification.derivation import Derivation, Proof
from causaldsl.identification.expressions import Expectation, Path, part_at
from causaldsl.identification.means import DISTRIBUTION, close_mean, is_open_mean, open_mean
from causaldsl.identification.plans import Known
from causaldsl.identification.symbolic import Expression
from causaldsl.identification.terms import Fixed, Goal, Setting, Slot
from causaldsl.identification.writer import Plan, Scope, Writer, shared_plans

READABLE_TERMS = 40
"""A longer formula names its repeated parts."""


def compose_proof(
    calculus: Calculus,
    query: Expression,
    plans: Mapping[Path, Plan],
    continuous: Nodes,
    *,
    share: bool = True,
) -> Proof:
    """Write out the plan for the term at each path. With `share`, long formulas get lemmas."""
    long = share and max((plan.size for plan in plans.values()), default=0) > READABLE_TERMS
    shared = shared_plans(plans.values()) if long else []
    named = {plan: number for number, plan in enumerate(shared, 1)}
    selected: dict[str, Setting] = dict.fromkeys(calculus.graph.selection, Fixed(1))

    def derive(start: Expression, write: Callable[[Writer, frozenset[Slot]], None]) -> Derivation:
        # Which symbols are free shows only at the end, and no sum should shadow one of them.
        free = start.free_slots
        while True:
            writer = Writer(calculus, start, continuous, named)
            write(writer, free)
            if writer.whole.free_slots <= free:
                return writer.derivation()
            free |= writer.whole.free_slots

    def lemma(plan: Plan) -> Derivation:
        start = Scope(selected).term(plan.goal)
        return derive(start, lambda writer, free: plan.write(writer, (), Scope(selected, free)))

    def each_term(writer: Writer, free: frozenset[Slot]) -> None:
        for path, plan in plans.items():
            term = part_at(query, path)
            slots = term.term.slots if isinstance(term, Expectation) else term.own_slots
            _write_term(writer, path, Scope(dict(slots) | selected, free.union(slots)), plan)

    return Proof(derive(query, each_term), tuple(map(lemma, shared)))


def _write_term(writer: Writer, path: Path, scope: Scope, plan: Plan) -> None:
    term = part_at(writer.whole, path)
    if isinstance(term, Expectation):
        if isinstance(plan, Known) and plan.goal == Goal.of(term.term):
            return
        open_mean(writer, path, scope, term)
        path += DISTRIBUTION
    plan.start(writer, path, scope)
    cancel_denominators(writer, path)
    if path[-2:] == DISTRIBUTION and is_open_mean(part_at(writer.whole, path[:-2])):
        close_mean(writer, path[:-2])
