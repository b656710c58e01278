"""The independences that a model with `time` implies, in the forms in which rows can test them."""

from collections.abc import Iterator

from causaldsl.graphs.graph import Nodes
from causaldsl.graphs.independences import ImpliedIndependence
from causaldsl.graphs.reach import topological_order
from causaldsl.graphs.separation import Separators
from causaldsl.ir.events import events_before
from causaldsl.ir.indices import deepest_lag, lag_of, time_of
from causaldsl.ir.model import Model
from causaldsl.ir.windows import longest_lag, window


def window_to_test(process: Model) -> Model:
    """For the longest lag L, the steps to t − 2L − 1, with the causes of those to t − L − 1."""
    return window(process, 2 * longest_lag(process) + 1)


def repeated_independences(steps: Model) -> Iterator[ImpliedIndependence | None]:
    """In a window, each separation once: that of a pair whose later end is at t, or has no time.

    Where they serve, the conditions hold all the parents of the later end. What those leave of it
    is then new at each step, so that neighbouring rows tell different things.
    """
    graph, observed = steps.graph, frozenset(steps.graph.observed)
    reach = (deepest_lag(graph.nodes) + 1) // 2
    order = [name for name in topological_order(graph) if name in observed]
    order.sort(key=lambda name: (time_of(name) is not None, -lag_of(name)))
    for place, later in enumerate(order):
        if lag_of(later):
            continue
        adjacent = {other for _, other in graph.around[later]}
        for earlier in order[:place]:
            if earlier not in adjacent and lag_of(earlier) <= reach:
                ways = Separators(graph, frozenset({earlier}), frozenset({later}))
                given = ways.minimal(observed, observed.intersection(graph.parents(later)))
                given = ways.minimal(observed) if given is None else given
                yield None if given is None else ImpliedIndependence(earlier, later, given)


def among_survivors(model: Model, claim: ImpliedIndependence) -> ImpliedIndependence | None:
    """The pair's separation in the rows that have both, which are those with no event before."""
    x, y, given = claim
    graph, ends = model.graph, (frozenset({x}), frozenset({y}))
    latest = max((x, y, *given), key=lambda name: time_of(name) or -1)
    if not (events := frozenset(events_before(model, latest))):
        return claim
    if {x, y} & events_until(model, events):  # It is 0 in all of those rows.
        return None
    allowed = given | events if model.missing else frozenset(graph.observed)
    required = graph.selection | (allowed if model.missing else events)
    found = Separators(graph, *ends).minimal(allowed, required)
    return None if found is None else ImpliedIndependence(x, y, found - graph.selection)


def events_until(model: Model, names: Nodes) -> Nodes:
    """The events among these names, and all events at the same or earlier waves."""
    events = {name: time_of(name) or 0 for name in model.graph.nodes if model.is_event(name)}
    last = max((events[name] for name in names.intersection(events)), default=-1)
    return frozenset(name for name, wave in events.items() if wave <= last)
