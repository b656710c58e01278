"""The stages of a regime, and the part of the past that each needs.

The variables are put in order of time, and cut before each treatment and at the end of each wave.
The g-formula holds if no back-door path joins a treatment to the outcome given all that precedes it
(Pearl and Robins 1995). Its regressions then need only the Markov boundary, in the past, of what
the next stage reads. So where effects reach back one wave, so do the regressions, and every unit
that is still under observation trains them, whatever it was given before.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from causaldsl.graphs.graph import NO_NODES, Edge, Graph, Nodes
from causaldsl.graphs.reach import WalkSearch, ancestors, topological_order
from causaldsl.graphs.separation import is_separated, open_given
from causaldsl.ir.indices import series_of, time_of
from causaldsl.ir.model import Model

_BEFORE_ALL_WAVES = -1


class Stage(NamedTuple):
    """A point at which a unit may leave the regime, or be lost.

    Attributes:
        treatment: What the regime sets here, if anything.
        past: The variables before it.
        history: Those of them that the outcome's regression reads.
        causes: Those that the treatment's model reads.
        signs: Those from which the loss of a unit before the next stage is predicted.
    """

    treatment: str | None
    past: Nodes
    history: Nodes
    causes: Nodes
    signs: Nodes

    @property
    def needed(self) -> Nodes:
        """What a unit must have recorded to take part in this stage."""
        return (
            self.history
            | self.causes
            | self.signs
            | ({self.treatment} if self.treatment else NO_NODES)
        )


def stages_of(
    model: Model, inputs: Mapping[str, Nodes], outcomes: Nodes, baseline: Nodes
) -> list[Stage] | None:
    """The stages, if the g-formula holds. `inputs` has what the regime reads to set each treatment.

    `baseline` picks a subgroup, and must come before all treatments.
    """
    graph = model.graph
    events = frozenset(filter(model.is_event, graph.nodes))
    order = _in_order(graph, inputs, events)
    read = outcomes.union(baseline, inputs, *inputs.values())
    for usable in frozenset(graph.observed), ancestors(graph, read).intersection(graph.observed):
        cuts = [*_cuts(order, usable - model.indicators, inputs, outcomes, events)]
        is_first = bool(cuts) and baseline <= cuts[0][1]
        if is_first and _is_ignorable(graph, cuts, inputs, outcomes):
            return _with_histories(model, cuts, inputs, outcomes, baseline)
    return None


def _in_order(graph: Graph, inputs: Mapping[str, Nodes], events: Nodes) -> list[tuple[int, str]]:
    """Each variable with its wave, which for one without an index is that of its latest cause.

    Within a wave the events come as early as they can, and the treatments as late.
    """
    wave: dict[str, int] = {}
    for name in topological_order(graph):
        inherited = max((wave[parent] for parent in graph.parents(name)), default=_BEFORE_ALL_WAVES)
        wave[name] = max(inherited, own if (own := time_of(name)) is not None else inherited)
    waiting = {name: len(graph.parents(name)) for name in graph.nodes}
    rank = {name: (name in inputs) - (name in events) for name in graph.nodes}
    ready = sorted((wave[name], rank[name], name) for name in graph.nodes if not waiting[name])
    order = []
    while ready:
        at, _, name = heapq.heappop(ready)
        order.append((at, name))
        for child in graph.children(name):
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, (wave[child], rank[child], child))
    return order


def _cuts(
    order: Sequence[tuple[int, str]],
    usable: Nodes,
    inputs: Mapping[str, Nodes],
    outcomes: Nodes,
    events: Nodes,
) -> Iterator[tuple[str | None, Nodes]]:
    """Each stage's treatment and past, up to the last outcome.

    A stage ends with each wave and with its events, since those who have none may be lost there.
    """
    past: set[str] = set()
    latest, is_fresh, follows_event = None, False, False
    for wave, name in order:
        if name not in usable or outcomes <= past:
            continue
        if is_fresh and (
            wave != latest != _BEFORE_ALL_WAVES or (follows_event and name not in events)
        ):
            yield None, frozenset(past)
        if name in inputs:
            yield name, frozenset(past)
        past.add(name)
        latest, is_fresh, follows_event = wave, name not in inputs, name in events


def _is_ignorable(
    graph: Graph,
    cuts: Sequence[tuple[str | None, Nodes]],
    inputs: Mapping[str, Nodes],
    outcomes: Nodes,
) -> bool:
    """Whether each treatment is as good as randomised, given its past, when the later are set."""
    edges = set(graph.edges)
    for treatment, past in reversed(cuts):
        if treatment is None:
            continue
        later = Graph.diagram(graph.nodes, edges, graph.latent)
        cut = frozenset([treatment])
        if not inputs[treatment] <= past or not is_separated(
            later, cut, outcomes - past, past, cut_out_of=cut
        ):
            return False
        rule: set[Edge] = {(name, "->", treatment) for name in inputs[treatment]}
        edges = {e for e in edges if not (e[2] == treatment or e[:2] == (treatment, "<->"))} | rule
    return True


def _boundary(graph: Graph, names: Nodes, past: Nodes) -> Nodes:
    """The least part of the past given which these variables are independent of the rest of it."""
    return WalkSearch(graph, names - past, open_given(past)).reached() & past | (names & past)


def _with_histories(
    model: Model,
    cuts: Sequence[tuple[str | None, Nodes]],
    inputs: Mapping[str, Nodes],
    outcomes: Nodes,
    baseline: Nodes,
) -> list[Stage] | None:
    graph, stages, read = model.graph, list[Stage](), outcomes
    events = model.time.events if model.time else NO_NODES
    for treatment, past in reversed(cuts):
        own = frozenset([treatment]) if treatment else NO_NODES
        known = past | own
        indicators = frozenset(
            model.indicator_of[n] for n in read - known if n in model.indicator_of
        )
        if indicators and not is_separated(graph, indicators, read - known, known):
            return None  # The gaps depend on what they hide, which only the estimand allows for.
        ahead = read | {name for name in outcomes if name not in known}
        history = _boundary(graph, ahead, known) - own | inputs.get(treatment or "", NO_NODES)
        history |= baseline if past == cuts[0][1] else NO_NODES
        causes = _boundary(graph, own, past)
        signs = history | causes | (_boundary(graph, indicators, known) - own)
        # Among those at risk every earlier event is 0.
        sets = (
            frozenset(n for n in each if series_of(n) not in events)
            for each in (history, causes, signs)
        )
        stages.append(Stage(treatment, past, *sets))
        read = stages[-1].needed
    return stages[::-1]
