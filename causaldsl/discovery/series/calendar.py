"""Columns that follow from the time, such as a weekday, as causes of the other series.

Their lags are copies of each other, so no search can take them. Their effects are taken out before
it, and their arrows are chosen after it.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from causaldsl.data.calendar import terms_of
from causaldsl.data.serial import linear_residuals
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.series.detrending import CALENDAR_LAGS, Detrended
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.indices import lag_of, lagged, series_of
from causaldsl.ir.windows import template_nodes
from causaldsl.kernels.arrays import Floats

_CLEAR = 8.0  # What an arrow must add to 2 log L, beyond ln(rows) for each of its terms.


def with_calendar_arrows(found: Discovery, source: Detrended) -> Discovery:
    """The process with the calendar's columns, unless it has more than a graph to keep in step."""
    graph, calendar = found.graph, source.calendar
    has_more = found.model or found.stability or graph.kind == "pag"
    if calendar is None or has_more or calendar.unit_count > 1:
        return found
    names = calendar.table.names
    edges = [*graph.edges]
    for name in set(source.series.table.names).difference(source.series.table.unordered):
        edges += _arrows_into(lagged(name), graph, source)
    nodes = template_nodes(dict.fromkeys([*map(series_of, graph.nodes), *names]), edges)
    aside = tuple(each for each in found.reading.set_aside if each.column not in names)
    data = found.data._replace(reading=found.reading._replace(set_aside=aside))
    return replace(found, graph=Graph(graph.kind, nodes, edges), data=data)


def _arrows_into(effect: str, graph: Graph, source: Detrended) -> list[Edge]:
    """By forward selection on the BIC, beside the series' other causes and the drift."""
    series, calendar = source.series, source.calendar
    assert calendar is not None
    causes = graph.linked(effect, "<-", "--")
    table, rows = series.lagged([effect, *causes], keeps_gaps=True)
    given = [source.drift.terms(series, max(map(lag_of, table.names)))[rows]]
    for column, values in zip(table.columns[1:], table.numbers().T[1:, :, None], strict=True):
        if column.name in table.unordered:
            values = np.where(np.isnan(values), np.nan, values == np.unique(values))
        given.append(values)
    candidates = {
        lagged(name, lag): terms_of(calendar, name, lag)[rows]
        for lag, name in product(range(CALENDAR_LAGS), calendar.table.names)
    }

    def bic(terms: list[Floats]) -> float:
        left = linear_residuals(table.numbers()[:, :1], design := np.hstack(terms))
        count = max(int(np.count_nonzero(~np.isnan(left))), 1)
        coefficients: int = design.shape[1]
        return count * math.log(np.nansum(left**2) + 1e-300) + coefficients * math.log(count)

    arrows, least = list[Edge](), bic(given)
    while candidates:
        # Of equals, such as a weekday at each lag, the latest is kept.
        scores = {
            name: bic([*given, own]) + lag_of(name) * _CLEAR for name, own in candidates.items()
        }
        if scores[best := min(scores, key=scores.__getitem__)] > least - _CLEAR:
            break
        given.append(candidates.pop(best))
        arrows, least = [*arrows, (best, "->", effect)], bic(given)
    return arrows
