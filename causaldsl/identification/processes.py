"""Queries about a stationary process, answered in the shortest window that settles them.

A formula for a window holds however long the past is, since the window's diagram is the exact
projection of the endless one. A refusal must hold for every window, so its certificate is found
in the part of the diagram that seeing more of the past cannot change.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from causaldsl.errors import UsageError
from causaldsl.identification.loops import answer_with_loops
from causaldsl.identification.result import Certificate, Identification, answer
from causaldsl.identification.solvers.answer import has_plan, solve_query
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.names import shown
from causaldsl.ir.queries import Query
from causaldsl.ir.windows import depth_of, further_steps, standing_policies, window

if TYPE_CHECKING:
    from causaldsl.identification.certificates.counterexample import Counterexample
    from causaldsl.identification.certificates.witness import Witness


@dataclass(frozen=True, repr=False)
class ProcessRefusal(Identification):
    """No window gave a formula. Bounds and remedies are those of the longest that was tried."""

    with_past_seen: Identification | None = field(default=None, compare=False)

    @cached_property
    def certificate(self) -> "Certificate | None":
        """A checked proof that no window, however long, identifies the query."""
        return self.with_past_seen.certificate if self.with_past_seen else None

    @cached_property
    def witness(self) -> "Witness | None":
        """Two models of the window in which the earlier steps have no effect."""
        return self.with_past_seen.witness if self.with_past_seen else None

    @cached_property
    def counterexample(self) -> "Counterexample | None":
        """Two such models, as parities of bits."""
        return self.with_past_seen.counterexample if self.with_past_seen else None


def answer_in_time(model: Model, query: Query) -> Identification:
    """As `answer`, for any model. For a process, the result's model is a window."""
    if model.graph.kind == "cyclic":
        return answer_with_loops(model, query)
    if not model.is_process:
        return answer(model, query)
    named = {name for each in quantities_in(model, query.formula) for name in each.policies}
    if standing := sorted(named & standing_policies(model)):
        raise UsageError(
            f"the rules of {shown(standing[0])} are for [t], so it holds at every step, and no "
            "formula in finitely many steps gives its effect. compute does, from equations; or "
            "write rules for some earlier steps, such as x[t-3..t-1] := …"
        )
    for depth in (depth_of(model, query.formula) + k for k in further_steps(model)):
        if has_plan(steps := window(model, depth), query.formula):
            return answer(steps, query)
        part = window(model, depth, sees_past=True)
        if not has_plan(part, query.formula) and (seen := answer(part, query)).certificate:
            return _refusal(steps, query, seen)
    found = answer(steps, query)
    return found if found.identified else _refusal(steps, query, None)


def _refusal(steps: Model, query: Query, seen: Identification | None) -> ProcessRefusal:
    assert steps.time is not None
    fields: dict[str, Any] = vars(solve_query(steps, query)) | {"hedge": seen and seen.hedge}
    if seen is None:
        fields["obstacle"] = (
            f"no formula was found in the steps back to t-{steps.time.depth}, since paths through "
            "the earlier past stay open"
        )
    elif seen.obstacle or fields["query"] is None:
        fields["obstacle"] = seen.obstacle
    return ProcessRefusal(**fields, with_past_seen=seen)
