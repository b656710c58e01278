"""A quick search with long lags, whose graph and residuals say what the real one needs."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causaldsl.data.serial import linear_residuals
from causaldsl.data.series import Series
from causaldsl.data.table import Table
from causaldsl.discovery.dispatch import run_method
from causaldsl.discovery.registry import SCORE_BY_MAKEUP, SCORES
from causaldsl.discovery.series.detrending import FEWEST_ROWS, Detrended
from causaldsl.discovery.series.window import known_in_window
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.reach import closure
from causaldsl.ir.indices import lag_of, lagged, series_of, shown_name
from causaldsl.kernels.arrays import Floats
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers

_FIRST_LAGS, _MOST_LAGS, _MOST_COLUMNS, _ROWS_PER_LAG = 13, 64, 800, 10
_MOST_ROWS = 20_000
_STRICT = 1.75  # Times the usual penalty: one false edge would set the number of lags.
_CLEAR, _FALSE_ALARM, _CLIPPED, _LEAST_VOLATILITY = 4.5, 0.002, 3.0, 1.5


class SeriesScreening(NamedTuple):
    """The `score` that fits, the `longest` edge, what was `seen`, and the `volatile` series.

    Each of those comes with how many times its bursts raise the variance of a correlation.
    """

    score: str
    longest: tuple[str, str] | None
    seen: list[str]
    volatile: dict[str, float]

    @property
    def lags(self) -> int:
        """The lag of the longest edge, and at least 1."""
        return max(lag_of(self.longest[0]), 1) if self.longest else 1


def most_lags(series: Series) -> int:
    """So many that most rows have them, and a search takes seconds."""
    rows, units = series.table.rows, series.unit_count
    by_rows = min(rows // units // 4, (rows - FEWEST_ROWS) // units, rows // _ROWS_PER_LAG)
    return max(min(by_rows, _MOST_COLUMNS // len(series.table.names) - 1, _MOST_LAGS), 1)


def screen(
    source: Detrended, lags: int | None, seed: int, workers: Workers, monitor: ProgressMonitor
) -> SeriesScreening:
    """With twice the `lags` or, without any, with more and more until the edges stop short."""

    def search(table: Table, score: str) -> Graph:
        options = {"score": score, "restarts": 0}
        options["penalty"] = _STRICT * SCORES[score].default_penalty
        known = known_in_window(None, table)
        return run_method("boss", table, options, known, seed, workers, monitor).graph

    most = max(most_lags(source.series), lags or 0)
    depth = min(2 * lags + 1 if lags else _FIRST_LAGS, most)
    table = _first_rows(source.table(depth, depth))
    graph = search(table, score := SCORE_BY_MAKEUP[table.makeup])
    curve, volatile, seen = *_residual_checks(table, graph), []
    if curve:
        seen.append(f"curved relations, most of all from {' to '.join(map(shown_name, curve))}")
        graph = search(table, score := "basis-bic")
    elif volatile:
        seen.append(
            f"noise that comes in bursts, so edges had to be stronger: {', '.join(volatile)}"
        )
        source = source.with_worth(volatile)
        graph = search(_first_rows(source.table(depth, depth)), score)
    while not lags and depth < most and 3 * _longest_lag(graph) > 2 * depth:
        depth = min(2 * depth, most)
        graph = search(_first_rows(source.table(depth, depth)), score)
    edges = sorted(graph.edges, key=lambda edge: -lag_of(edge[0]))
    if lags and not curve:
        edges = [e for e in edges if lag_of(e[0]) > lags and _is_needed(table, graph, e, lags)]
    longest = edges[0] if edges else None
    return SeriesScreening(score, longest and longest[::2], seen, {} if curve else volatile)


def _is_needed(table: Table, graph: Graph, edge: Edge, lags: int) -> bool:
    """Whether the edge is clear beside all the short lags of the series near it, too."""
    cause, _, effect = edge
    near = {cause, effect, *graph.parents(effect), *graph.parents(lagged(series_of(cause)))}
    series = {*map(series_of, near)}
    given = {n for n in table.names if 0 < lag_of(n) <= lags and series_of(n) in series}
    given = given.union(graph.parents(effect)) - {cause}
    pair = linear_residuals(
        table.select([cause, effect]).values, table.select(sorted(given)).values
    )
    x, y = np.nan_to_num(pair).T
    return bool(table.rows * (x @ y) ** 2 > _CLEAR**2 * (x @ x) * (y @ y))


def _first_rows(table: Table) -> Table:
    return table.where(np.arange(table.rows) < _MOST_ROWS)


def _longest_lag(graph: Graph) -> int:
    return max((lag_of(a) for a, _, _ in graph.edges), default=0)


def _residual_checks(table: Table, graph: Graph) -> tuple[tuple[str, str] | None, dict[str, float]]:
    """The clearest curve, if any, and the series whose noise is large when some column is.

    A curve shows as a correlation of a residual with the square or cube of an earlier column,
    judged by its heteroscedasticity-robust t (Ramsey 1969; White 1980).
    """
    names = [each.name for each in table.columns if each.name not in table.unordered]
    now = [name for name in names if not lag_of(name)]
    if not now:
        return None, {}
    values = table.select(names).numbers()
    z = (values - np.nanmean(values, axis=0)) / (np.nanstd(values, axis=0) + 1e-300)
    place = {name: j for j, name in enumerate(names)}
    residuals = np.zeros((table.rows, len(now)))
    is_earlier = np.ones((len(now), len(names)), bool)
    for i, name in enumerate(now):
        causes = [place[each] for each in graph.linked(name, "<-", "--") if each in place]
        residuals[:, i] = _residual(z[:, place[name]], z[:, causes])
        later = closure(graph, [name], ("->", "--"))
        is_earlier[i, [place[each] for each in later if each in place]] = False
    z = np.nan_to_num(z)
    squares, clipped = residuals**2, z.clip(-_CLIPPED, _CLIPPED)
    strength = (
        np.maximum(*(_robust_t(residuals, z, clipped**power) for power in (2, 3))) * is_earlier
    )
    i, j = divmod(int(strength.argmax()), len(names))
    is_curved = strength[i, j] > -ndtri(_FALSE_ALARM / strength.size / 4)
    raised = (squares.T @ z**2) / (np.outer(squares.mean(axis=0), (z**2).sum(axis=0)) + 1e-12)
    raised = np.quantile(raised * is_earlier, 0.95, axis=1)
    volatile = {series_of(n): round(f, 1) for n, f in zip(now, raised.tolist(), strict=True)}
    return (
        (names[j], now[i]) if is_curved else None,
        {name: factor for name, factor in volatile.items() if factor >= _LEAST_VOLATILITY},
    )


def _residual(y: Floats, x: Floats) -> Floats:
    """0 in the rows with gaps, and in all if x determines y."""
    residual = np.nan_to_num(linear_residuals(y[:, None], x)[:, 0])
    return residual if residual.std() > 1e-6 else np.zeros(len(y))


def _robust_t(residuals: Floats, z: Floats, powers: Floats) -> Floats:
    """(series, columns) |t| for each residual and the part of each power that is not linear."""
    curves = powers - powers.mean(axis=0)
    curves -= z * (np.vecdot(z.T, curves.T) / (np.vecdot(z.T, z.T) + 1e-12))
    return np.asarray(abs(residuals.T @ curves) / np.sqrt((residuals**2).T @ curves**2 + 1e-6))
