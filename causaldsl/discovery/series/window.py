"""Knowledge about series in terms of the columns of a search, and its graph as a process."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

from causaldsl.data.summary import ReadSummary
from causaldsl.data.table import Table
from causaldsl.discovery.result import DataUsed, Discovery
from causaldsl.errors import UsageError, unknown
from causaldsl.graphs.graph import Graph
from causaldsl.ir.indices import deepest_lag, indexed, lag_of, lagged, series_of, shifted
from causaldsl.ir.model import Forbidden, Model, Tiers
from causaldsl.ir.names import print_name, shown
from causaldsl.ir.windows import template_nodes


def known_in_window(given: Model | None, table: Table) -> Model:
    """That the past comes before t, and the user's knowledge about these columns.

    A name without a time stands for its series at all times. With `time t`, tiers order one step.
    """
    now = frozenset(name for name in table.names if not lag_of(name))
    order = Tiers((frozenset(table.names) - now, now))
    if given is None:
        return Model(Graph.diagram(table.names, ()), tiers=(order,))
    if given.time and given.time.waves:
        raise UsageError("knowledge about series has the line `time t`, without waves")
    series = [*map(series_of, now)]
    if strangers := {*map(series_of, given.graph.nodes)}.difference(series):
        raise UsageError(f"in the knowledge: {unknown('column', min(strangers), series)}")
    for a, link, b in given.graph.edges:
        if not (indexed(a) and indexed(b)):
            raise UsageError(
                f"in the knowledge, say when {shown(a)} acts: write the line `time t`, and "
                f"{print_name(series_of(a))}[t-1] {link} {print_name(series_of(b))}[t]"
            )
        if deepest_lag([a, b]) > table.lags:
            raise UsageError(f"the knowledge has an edge from {shown(a)}, and lags is {table.lags}")
    tiers = [
        Tiers(tuple(frozenset(lagged(series_of(name)) for name in own) for own in each.tiers))
        for each in given.tiers
    ]
    at_all_lags = () if given.time else tiers
    return replace(
        given,
        graph=Graph(
            given.graph.kind, table.names, given.graph.edges, _in(table, given.graph.latent)
        ),
        time=None,
        kinds=(),
        appearances=(),
        queries=(),
        tiers=(order, *tiers),
        forbidden=tuple(dict.fromkeys(_forbidden(given.forbidden, at_all_lags, table.lags))),
    )


def _in(table: Table, names: frozenset[str]) -> list[str]:
    return [name for name in table.names if series_of(name) in {*map(series_of, names)}]


def _forbidden(
    stated: Sequence[Forbidden], tiers: Sequence[Tiers], lags: int
) -> Iterator[Forbidden]:
    for rule in stated:
        ends = rule.first, rule.second
        if all(map(indexed, ends)):
            pairs = [tuple(shifted(end, min(map(lag_of, ends))) for end in ends)]
        else:
            a, b = map(series_of, ends)
            pairs = [(lagged(a, k), lagged(b)) for k in range(a == b, lags + 1)]
            pairs += [(lagged(a), lagged(b, k)) for k in range(1, lags + 1) if rule.link != "->"]
        for pair in pairs:
            if deepest_lag(pair) <= lags:
                first, second = pair if rule.link == "->" else sorted(pair)
                yield Forbidden(first, rule.link, second)
    for earlier, later in (pair for each in tiers for pair in combinations(each.tiers, 2)):
        for cause, effect, lag in product(sorted(later), sorted(earlier), range(1, lags + 1)):
            yield Forbidden(shifted(cause, -lag), "->", effect)


def as_process(found: Discovery) -> Discovery:
    """The result with only the earlier times that its edges name, and with kinds by series."""
    model = found.model
    if model:
        now = tuple(each for each in model.mechanisms if not lag_of(each.variable))
        model = replace(model, graph=_template(model.graph), mechanisms=now)
    stability = found.stability and replace(
        found.stability,
        full=as_process(found.stability.full),
        graphs=tuple(map(_template, found.stability.graphs)),
        frequencies=tuple(each for each in found.stability.frequencies if _ends_now(each.pair)),
    )
    return replace(
        found,
        graph=_template(found.graph),
        model=model,
        data=_by_series(found.data),
        untested=tuple(filter(_ends_now, found.untested)),
        conflicts=tuple(filter(_ends_now, found.conflicts)),
        ambiguous=tuple(filter(_ends_now, found.ambiguous)),
        stability=stability,
    )


def _template(graph: Graph) -> Graph:
    edges = [edge for edge in graph.edges if _ends_now(edge[::2])]
    nodes = template_nodes(dict.fromkeys(map(series_of, graph.nodes)), edges)
    if graph.kind in ("pag", "pmg"):
        return Graph("pag", nodes, edges)
    return Graph("dag" if all(link == "->" for _, link, _ in edges) else "pdag", nodes, edges)


def _ends_now(names: Iterable[object]) -> bool:
    return not all(lag_of(name) for name in names if isinstance(name, str))


def _by_series(data: DataUsed) -> DataUsed:
    def once(kinds: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        return tuple((series_of(name), kind) for name, kind in kinds if not lag_of(name))

    reading: ReadSummary = data.reading._replace(inferred=once(data.reading.inferred))
    return data._replace(kinds=once(data.kinds), reading=reading)
