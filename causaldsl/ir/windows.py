"""A stationary process, lowered to an ordinary model of its last steps.

A process holds each repeated edge and equation once, into `[t]`. Its window repeats them at every
step, and has `<->` wherever the past joins two nodes. So whatever holds in the window's diagram
holds in the process, however long its past is.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from causaldsl.errors import UsageError
from causaldsl.graphs.endless_past import EndlessPast, LaggedArrow
from causaldsl.graphs.graph import Edge, Graph, canonical
from causaldsl.ir.formulas import Action, Formula, Variable, parts_of, renamed
from causaldsl.ir.indices import deepest_lag, indexed, lag_of, lagged, series_of, shifted
from causaldsl.ir.mechanisms import Mechanism, renamed_mechanism
from causaldsl.ir.model import Kind, Model, quantities_in
from causaldsl.ir.scales import continuous_variables
from causaldsl.ir.sources import Missingness
from causaldsl.limits import current_limits, limit_error

_FURTHER_STEPS = 3, 12


def series_in(model: Model) -> list[str]:
    """The model's series, in its own order."""
    return [*dict.fromkeys(own.series for own in map(indexed, model.graph.nodes) if own)]


def longest_lag(model: Model) -> int:
    """That of a process's edges."""
    return deepest_lag(name for edge in model.graph.edges for name in edge[::2])


def further_steps(model: Model) -> range:
    """How far beyond the lags that a question names a window is tried, from not at all."""
    least, most = _FURTHER_STEPS
    reach = min(max(least, longest_lag(model) * len(series_in(model))), most)
    return range(max(reach, longest_lag(model)) + 1)


def depth_of(model: Model, query: Formula) -> int:
    """The deepest lag that a query names, itself or through its queries and interventions."""
    names: list[str] = []
    for quantity in quantities_in(model, query):
        for rule in model.policy(quantity.policies).values():
            names += [rule.variable, *rule.parents]
        for part in parts_of(quantity):
            if isinstance(part, Variable | Action):
                names.append(part.name if isinstance(part, Variable) else part.variable)
    return deepest_lag(names)


def window(model: Model, depth: int, *, sees_past: bool = False) -> Model:
    """The steps from t − `depth` to t, with all earlier ones projected out.

    With `sees_past` only the latent series join nodes through the past. That diagram is a subgraph
    of every longer window, so what it does not identify, none does.
    """
    assert model.time is not None
    if not model.graph.is_diagram:
        raise UsageError(
            f"this process is a {model.graph.kind.upper()}, which stands for several diagrams with "
            "different pasts; in its .scm text write each edge as an arrow, as <-> or as both, and "
            "remove the line 'graph …'"
        )
    template, series = model.graph, series_in(model)
    if len(series) * (depth + 1) > (most := current_limits().model_variables):
        message = f"{depth + 1:,} steps of this process have more than {most:,} variables"
        raise limit_error("model_variables", message)

    def copies(name: str) -> list[str]:
        own = indexed(name)
        return [lagged(own.series, lag) for lag in range(depth, -1, -1)] if own else [name]

    def repeated(*names: str) -> range:
        """The shifts at which these all fall in the window."""
        is_timed = any(map(indexed, names))
        return range(deepest_lag(names) - depth, 1) if is_timed else range(1)

    fixed = [name for name in template.nodes if not indexed(name)]
    nodes = [*fixed, *(lagged(s, lag) for lag in range(depth, -1, -1) for s in series)]
    edges = [
        (shifted(a, k), link, shifted(b, k))
        for a, link, b in template.edges
        for k in repeated(a, b)
    ]
    edges += _through_the_past(model, depth, sees_past)
    graph = Graph.diagram(nodes, edges, {c for name in template.latent for c in copies(name)})
    mechanisms = [
        shifted_mechanism(each, k)
        for each in model.mechanisms
        for k in repeated(each.variable, *each.parents)
    ]
    explained = {each.variable for each in mechanisms}
    covariances = (
        replace(each, pair=(min(pair), max(pair)))
        for each in model.covariances
        for k in repeated(*each.pair)
        if explained.issuperset(pair := [shifted(name, k) for name in each.pair])
    )
    kinds = {c: replace(kind, variable=c) for kind in model.kinds for c in copies(kind.variable)}
    # The first steps have no equations, which are what shows a series to be continuous.
    smooth = (c for name in continuous_variables(model) for c in copies(name))
    kinds = {c: Kind(c, "continuous") for c in sorted(smooth) if c not in explained} | kinds
    looks = {
        c: replace(
            look, variable=c, symbol=look.symbol and _same_time(look.symbol, c), position=None
        )
        for look in model.appearances
        for c in copies(look.variable)
    }
    gaps = (
        Missingness(c, _same_time(each.indicator, c) if indexed(each.indicator) else each.indicator)
        for each in model.missing
        for c in copies(each.variable)
    )
    return replace(
        model,
        graph=graph,
        time=replace(model.time, depth=depth, starts=()),
        kinds=tuple(kinds.values()),
        appearances=tuple(looks.values()),
        mechanisms=tuple(mechanisms),
        covariances=tuple(covariances),
        monotone=tuple(
            replace(each, cause=shifted(each.cause, k), effect=shifted(each.effect, k))
            for each in model.monotone
            for k in repeated(each.cause, each.effect)
        ),
        missing=tuple(dict.fromkeys(gaps)),
        sources=tuple(replace(s, variables=frozenset(graph.observed)) for s in model.sources),
        interventions=tuple(
            each
            for each in model.interventions
            if all(deepest_lag([rule.variable, *rule.parents]) <= depth for rule in each.mechanisms)
        ),
        queries=tuple(q for q in model.queries if depth_of(model, q.formula) <= depth),
    )


def _same_time(series: str, name: str) -> str:
    return lagged(series_of(series), lag_of(name)) if indexed(name) else series


def _through_the_past(model: Model, depth: int, sees_past: bool) -> Iterator[Edge]:
    """The edges that paths through the steps before the window project to."""
    template, series = model.graph, series_in(model)
    arrows, fixed = [], []
    hidden: set[Hashable] = {s for s in series if not sees_past or lagged(s) in template.latent}
    for edge in template.edges:
        a, link, b = edge
        if not (indexed(a) and indexed(b)):
            if indexed(a) or indexed(b):
                fixed.append(edge if indexed(b) else (b, link, a))
        elif link == "->":
            arrows.append(LaggedArrow(series_of(a), lag_of(a), series_of(b)))
        else:  # A hidden series of its own, which acts at once on the earlier end.
            first = deepest_lag([a, b])
            arrows += [LaggedArrow(edge, first - lag_of(end), series_of(end)) for end in (a, b)]
            hidden.add(edge)
    past = EndlessPast(arrows, depth, hidden)
    moments = [(each, lag) for each in series for lag in range(depth + 1)]
    for pair in past.confounded(moments):
        one, other = (lagged(str(each), lag) for each, lag in pair)
        yield canonical(one, "<->", other)
    for name, link, effect in fixed:
        reached = past.reached_from(hidden.intersection([series_of(effect)]))
        for moment in moments:
            if any(parent in reached for parent, _ in past.hidden_parents(moment)):
                yield canonical(name, link, lagged(*moment))


def shifted_formula(formula: Any, steps: int) -> Any:
    """A formula or a query's part, with each variable and action so many steps later."""
    return renamed(formula, partial(shifted, steps=steps))


def shifted_mechanism(mechanism: Mechanism, steps: int) -> Mechanism:
    """The same mechanism so many steps later."""
    return renamed_mechanism(mechanism, partial(shifted, steps=steps))


def standing_policies(model: Model) -> set[str]:
    """A process's interventions whose rules are all for `[t]`. They hold at every step."""
    return {
        each.name
        for each in model.interventions
        if all(indexed(rule.variable) and not lag_of(rule.variable) for rule in each.mechanisms)
    }


def template_nodes(series: Iterable[str], edges: Iterable[Edge]) -> list[str]:
    """Each series at t, after the earlier times of it that these edges name."""
    lags: dict[str, set[int]] = {each: {0} for each in series}
    for name in (name for edge in edges for name in edge[::2] if indexed(name)):
        lags[series_of(name)].add(lag_of(name))
    return [lagged(each, lag) for each, own in lags.items() for lag in sorted(own, reverse=True)]
