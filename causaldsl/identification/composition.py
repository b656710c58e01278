"""The proof of a whole query, from a plan for each of its terms."""

from collections.abc import Callable, Mapping

from causaldsl.graphs.graph import Nodes
from causaldsl.identification.calculus import Calculus, Goal
from causaldsl.identification.derivation import Derivation, Proof
from causaldsl.identification.expressions import (
    Expectation,
    Expression,
    Probability,
    Slot,
    terms_in,
    walk,
)
from causaldsl.identification.means import write_mean
from causaldsl.identification.plans import Known
from causaldsl.identification.writer import Plan, Scope, Writer, shared_plans

MAX_TREE_TERMS = 10_000


def compose_proof(
    calculus: Calculus, query: Expression, plans: Mapping[Goal, Plan], continuous: Nodes
) -> Proof:
    """Write the plans out. Where the formula would be too long, repeated parts become lemmas."""
    used = [plans[Goal.of(term)] for term in terms_in(query)]
    shared = shared_plans(used) if sum(plan.size for plan in used) > MAX_TREE_TERMS else []
    named = {plan: number for number, plan in enumerate(shared, 1)}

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
        start = Scope().term(plan.goal)
        return derive(start, lambda writer, free: plan.write(writer, (), Scope({}, free)))

    def each_term(writer: Writer, free: frozenset[Slot]) -> None:
        for path, part in walk(query):
            if isinstance(part, Probability | Expectation):
                goal, slots = Goal.of(part.term), part.term.slots
                plan, scope = plans[goal], Scope(dict(slots), free.union(slots))
                if isinstance(part, Probability):
                    writer.follow(plan, path, scope)
                elif not (isinstance(plan, Known) and plan.goal == goal):
                    write_mean(writer, path, scope, part, plan)

    return Proof(derive(query, each_term), tuple(map(lemma, shared)))
