"""Whether the relations among quantities are straight, straight in normal scores, or curved.

Neither skew nor a bent scatter plot settles that, since linear relations with skewed noise have
both. So where the columns show either, a linear graph is fitted to the values and to their normal
scores, and its residuals decide.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from causaldsl.data.table import Column, Table
from causaldsl.discovery.dispatch import run_method
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.reach import reachable
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers
from causaldsl.stats.basis import Singles
from causaldsl.stats.copula import mean_scores
from causaldsl.stats.stand_ins import bend_behind_edge

_FEWEST_ROWS = 30
# A column is far from normal if Jarque and Bera's statistic, and that for each row, exceed these.
_JARQUE_BERA, _DEPARTURE = 30.0, 0.01
# A pair is curved if that explains this share of a variance, beyond this χ² and 4 ln(columns).
_CURVED_SHARE, _CURVED_STATISTIC = 0.025, 14.0
# A slighter bend counts if it makes false edges into over this share of the columns.
_SLIGHT_SHARE, _BENT_COLUMNS = 0.002, 1 / 40
# Normal scores are taken if they leave this share of the misfit, or gain so much for each column.
_MISFIT_RATIO, _GAIN = 0.5, 0.05
# Any gain will do for a column with this share at its floor or ceiling, which no noise explains.
_PILED = 0.1
# With so many rows, less evidence than this of a curve needs no second look.
_TELLING_ROWS, _PLAINLY_STRAIGHT = 500, 0.4
_RESTARTS, _MANY_COLUMNS = 3, 60
_POOLED_GAIN, _SKEWED_AMOUNT = 0.02, 0.3


class RelationShape(NamedTuple):
    """The form that fits, with the skewed columns or the most curved pair."""

    form: Literal["straight", "skewed", "curved"]
    columns: tuple[str, ...] = ()


_STRAIGHT = RelationShape("straight")


class _Bends(NamedTuple):
    """(columns, columns) For i and j, in the `rows` that have both.

    `share` of j's variance is what an even and an odd function of i explain beyond a line, and
    `straight` what the line does.
    """

    share: Floats
    straight: Floats
    rows: Floats

    @property
    def mutual(self) -> Floats:
        """The share that linear relations with non-Gaussian noise cannot account for.

        They bend only against the arrow, and seldom by more than r². So what counts is the lesser
        direction, or the greater less r².
        """
        both = np.stack([self.share, self.share.T])
        return np.asarray(np.maximum(both.min(axis=0), both.max(axis=0) - self.straight))

    def evidence(self, share: Floats, least: float = _CURVED_SHARE) -> Floats:
        """The shares over the least that is a curve, and 0 on the diagonal."""
        by_chance = (_CURVED_STATISTIC + 4 * np.log(len(share))) / self.rows
        return np.asarray(share / (least + by_chance) * (1 - np.eye(len(share))))


def shape_of(sample: Table, monitor: ProgressMonitor, *, slight_curves: bool) -> RelationShape:
    """That of a table of quantities. `slight_curves` are sought only where a score can fit them."""
    values = _standardised(np.ascontiguousarray(sample.numbers().T))
    is_kept = np.count_nonzero(abs(values) > 0, axis=1) >= _FEWEST_ROWS
    values, names = values[is_kept], np.array(sample.names)[is_kept].tolist()
    if len(values) < 2:
        return _STRAIGHT
    is_skewed, bends = _is_far_from_normal(values), _bends(values, values)
    pairwise = bends.evidence(bends.mutual)
    if not is_skewed.any() and pairwise.max() <= 1:
        if not slight_curves or bends.evidence(bends.share, _SLIGHT_SHARE).max() <= 1:
            return _STRAIGHT
        return _slight_curve(_linear_graph(values, monitor), values, names) or _STRAIGHT
    is_piled = (
        np.maximum(
            *(
                np.mean(values == end.reduce(values, axis=1)[:, None], axis=1)
                for end in (np.fmin, np.fmax)
            )
        )
        > _PILED
    )
    graph = _linear_graph(values, monitor)
    in_values = _misfit(values, graph)
    if in_values.max() < _PLAINLY_STRAIGHT and sample.rows >= _TELLING_ROWS and not is_piled.any():
        return _STRAIGHT
    scores = _scores_of(values)
    bends = _bends(scores, scores)
    pairwise = np.minimum(pairwise, bends.evidence(bends.mutual))
    ranked_graph = _linear_graph(scores, monitor)
    in_scores = _misfit(scores, ranked_graph)
    # A reversed arrow leaves a misfit too, but no mutual bend.
    curves = np.minimum(pairwise, in_values)
    if min(curves.max(), np.minimum(pairwise, in_scores).max()) > 1:
        pair = np.unravel_index(curves.argmax(), curves.shape)
        return RelationShape("curved", tuple(sorted(names[j] for j in pair)))
    fit_better = np.sum(in_scores**2) < _MISFIT_RATIO * np.sum(in_values**2)
    least_gain = _GAIN * np.count_nonzero(is_skewed & ~is_piled)
    tell_more = _information(scores) > _information(values) + least_gain
    # In few rows neither can tell, and long tails make false edges sooner than ranks do.
    if is_skewed.any() and (fit_better or tell_more or sample.rows < _TELLING_ROWS):
        skewed = RelationShape("skewed", tuple(names[j] for j in np.flatnonzero(is_skewed)))
        return (slight_curves and _slight_curve(ranked_graph, scores, names)) or skewed
    return (slight_curves and _slight_curve(graph, values, names)) or _STRAIGHT


def _slight_curve(graph: Graph, standard: Floats, names: list[str]) -> RelationShape | None:
    """A curve that an edge of the linear graph only makes up for, if enough columns have one."""
    pairs = []
    for j, name in enumerate(names):
        near = [*map(int, graph.linked(str(j), "<-", "--"))]
        if len(near) > 1 and (k := bend_behind_edge(standard[j], standard[near])) is not None:
            pairs.append(tuple(sorted([name, names[near[k]]])))
            if len(pairs) > _BENT_COLUMNS * len(names):
                return RelationShape("curved", pairs[0])
    return None


def straightest_when_pooled(table: Table, regimes: Sequence[Flags]) -> Table | None:
    """The table, or that with logarithms of its skewed amounts; None if normal scores do better.

    Those of a mixture bend relations that were straight, so skew alone is no reason for them. Each
    form is judged by how closely its columns are related within regimes.
    """

    def told(numbers: Floats) -> float:
        for rows in regimes:
            numbers[:, rows] -= line_means(numbers[:, rows])[:, None]
        return _information(_standardised(numbers)) / len(numbers)

    values = np.ascontiguousarray(table.values.T)
    is_skewed = line_means(_standardised(values[:, regimes[0]]) ** 3) > _SKEWED_AMOUNT
    logs, is_amount = values.copy(), is_skewed & (np.fmin.reduce(values, axis=1) > 0)
    logs[is_amount] = np.log(values[is_amount])
    in_values, in_logs, in_ranks = map(told, (values.copy(), logs.copy(), _scores_of(values)))
    if in_ranks > max(in_values, in_logs) + _POOLED_GAIN:
        return None
    return replace(table, values=logs.T) if in_logs > in_values + _POOLED_GAIN else table


def _scores_of(values: Floats) -> Floats:
    scores = values.copy()
    for line, is_seen in zip(scores, ~np.isnan(values), strict=True):
        line[is_seen] = mean_scores(line[is_seen])
    return scores


def _standardised(values: Floats) -> Floats:
    """(columns, rows), with NaN in the gaps and in a column that does not vary."""
    with np.errstate(all="ignore"):
        shifted = values - np.fmin.reduce(values, axis=1, keepdims=True)
        shifted /= np.fmax.reduce(shifted, axis=1, keepdims=True)
        shifted -= line_means(shifted)[:, None]
        return np.asarray(shifted / np.sqrt(line_means(shifted * shifted))[:, None])


def line_means(values: Floats) -> Floats:
    """Of each line's values that are not NaN."""
    means: Floats = values.mean(axis=1)
    if np.isnan(means).any():
        means = np.nansum(values, axis=1) / np.count_nonzero(~np.isnan(values), axis=1).clip(1)
    return means


def _is_far_from_normal(standard: Floats) -> Flags:
    squares, counts = standard * standard, np.count_nonzero(~np.isnan(standard), axis=1)
    departure = (
        line_means(squares * standard) ** 2 / 6 + (line_means(squares * squares) - 3) ** 2 / 24
    )
    return np.asarray(departure > np.maximum(_DEPARTURE, _JARQUE_BERA / counts))


def _information(standard: Floats) -> float:
    """−ln det of the correlations: twice the Gaussian mutual information of the columns."""
    (count, rows), filled = standard.shape, np.nan_to_num(standard)
    shrunk = filled @ filled.T / rows + (0.01 + count / rows) * np.eye(count)
    return -float(np.linalg.slogdet(shrunk)[1])


def _linear_graph(standard: Floats, monitor: ProgressMonitor) -> Graph:
    """The class that a linear score finds, on nodes that are named by their places."""
    columns = tuple(Column(str(j)) for j in range(len(standard)))
    table = Table(columns, standard.T, bool(np.isnan(standard).any()))
    options = {"restarts": _RESTARTS * (len(columns) <= _MANY_COLUMNS)}
    silent = ProgressMonitor(silent=True, stop_when=monitor.must_stop)
    return run_method("boss", table, options, None, 0, Workers(), silent).graph


def _misfit(standard: Floats, graph: Graph) -> Floats:
    """(columns, columns) The evidence of curves that a linear graph leaves in its residuals.

    If it is true, a residual from the directed parents is independent of all that cannot descend
    from it. Across an undirected edge, only a mutual bend counts.
    """
    count = len(standard)
    residuals, is_upstream, is_beside = (
        standard.copy(),
        np.ones((count, count), bool),
        np.zeros((count, count), bool),
    )
    for j, name in enumerate(map(str, range(count))):
        is_upstream[[*map(int, reachable([name], lambda v: graph.linked(v, "->", "--")))], j] = (
            False
        )
        is_beside[[*map(int, graph.linked(name, "--"))], j] = True
        residuals[j] = _residual(standard[j], standard[[*map(int, graph.parents(name))]])
    residuals = _standardised(residuals)
    along, among = _bends(standard, residuals), _bends(residuals, residuals)
    mutual = is_beside * among.evidence(among.mutual)
    for i, j in np.argwhere(np.triu(mutual > 1)):
        # Skewed noise can bend a pair that much, and so can a common cause among its neighbours.
        common = np.flatnonzero(is_beside[i] & is_beside[j]).tolist()
        sets = dict.fromkeys([(), *zip(common), tuple(common)])
        if any(_is_a_line(residuals[[i, j]], residuals[[*given]]) for given in sets):
            mutual[i, j] = mutual[j, i] = 0
    return np.asarray(is_upstream * along.evidence(along.share) + mutual)


def _is_a_line(pair: Floats, given: Floats) -> bool:
    """Whether in some direction the residual's mean and spread are both constant."""
    pair = _standardised(np.array([_residual(own, given) for own in pair]))
    left = np.array([_residual(pair[1], pair[:1]), _residual(pair[0], pair[1:])])
    means, spreads = (_bends(pair, _standardised(each)) for each in (left, abs(left)))
    shares = np.maximum(means.share, spreads.share + spreads.straight).diagonal()
    return bool(shares.min() < _SLIGHT_SHARE + _CURVED_STATISTIC / means.rows.min())


def _residual(child: Floats, parents: Floats) -> Floats:
    """Of a line on (k, rows) parents, with NaN in a row that has a gap."""
    if not len(parents):
        return child
    design = np.vstack([parents, np.ones(len(child))])
    is_whole = ~(np.isnan(child) | np.isnan(parents).any(axis=0))
    own = design[:, is_whole]
    return np.asarray(child - np.linalg.lstsq(own @ own.T, own @ child[is_whole])[0] @ design)


def _bends(causes: Floats, effects: Floats) -> _Bends:
    """For standardised (columns, rows) values with NaN in their gaps."""
    has_x, has_y = (~np.isnan(each) for each in (causes, effects))
    x, y = (
        np.where(has_x, causes, 0).astype(np.float32),
        np.where(has_y, effects, 0).astype(np.float32),
    )
    # Without gaps, one line of ones stands for all.
    with_x, with_y = (
        each[: 1 if each.all() else None].astype(np.float32) for each in (has_x, has_y)
    )
    rows = np.maximum(with_x @ with_y.T, 1)
    mean_y = with_x @ y.T / rows

    def mean(own: Singles) -> Singles:
        return np.asarray(own @ with_y.T / rows)

    def covariance(a: Singles, b: Singles) -> Singles:
        return mean(a * b) - mean(a) * mean(b)

    def with_effects(a: Singles) -> Singles:
        return np.asarray(a @ y.T / rows - mean(a) * mean_y)

    variance_x = np.maximum(covariance(x, x), 1e-3)
    variance_y = np.maximum(with_x @ (y * y).T / rows - mean_y**2, 1e-3)
    linear, t = with_effects(x), np.tanh(x / 2)
    explained = np.zeros(linear.shape)
    for bent in (t * t, t * t * t):
        slope = covariance(bent, x) / variance_x
        left = covariance(bent, bent) - slope**2 * variance_x
        explained += (
            (left > 1e-4) * (with_effects(bent) - slope * linear) ** 2 / np.maximum(left, 1e-4)
        )
    return _Bends(explained / variance_y, linear**2 / variance_x / variance_y, rows)
