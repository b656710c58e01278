"""FASK (Sanchez-Romero et al. 2019): PC's adjacencies, directed by the skewness of the variables.

If x -> y and noise is skewed to the right, they go together more closely where x is above its mean
than where y is. If each causes the other, the correlation changes in both of those halves.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, combinations

import numpy as np

from causaldsl.discovery.constraint.search import ConstraintSearch
from causaldsl.discovery.constraint.skeleton import find_skeleton
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.cyclic.noise import (
    NO_SKEW,
    NoiseData,
    cyclic_graph,
    doubts_about,
    supported_result,
    within_tiers,
)
from causaldsl.discovery.pairs import Pair
from causaldsl.discovery.result import Discovery
from causaldsl.independence.interface import z_from_p
from causaldsl.kernels.arrays import Floats
from causaldsl.kernels.complete_rows import partial_correlations
from causaldsl.stats.covariance import regression_slopes

CLEAR_SKEW = 3.0
_SAME_SLOPE = 4.0  # z²
_LARGEST_SET, _LARGEST_SCORE = 2, 1_300  # Beyond that z², a p-value is 0.


def fask(
    context: SearchContext, *, penalty: float, threshold: float, alpha: float, full_dag: bool
) -> Discovery:
    """`threshold` joins pairs whose opposite effects cancel, and `alpha` is for two-cycles."""
    data = NoiseData.of(context)
    arrows = directed_by_skew(context, data, penalty, threshold, alpha)
    found, reasons = context.result(cyclic_graph(context, arrows), {}), _unskewed(data, arrows)
    return supported_result(context, found, doubts_about(context, reasons), full_dag=full_dag)


def directed_by_skew(
    context: SearchContext,
    data: NoiseData,
    penalty: float,
    threshold: float,
    alpha: float,
    expected: Collection[Pair] = (),
) -> list[Pair]:
    """The arrows. Fisher's z finds the adjacencies, at the level that BIC's `penalty` comes to.

    A two-cycle among the arrows that another search `expected` needs only the paper's test.
    """
    score = min(penalty * math.log(data.rows) * data.moments.rows / data.rows, _LARGEST_SCORE)
    columns, level = data.columns, math.erfc(math.sqrt(score / 2))
    search = ConstraintSearch.start(replace(context, options={}), "fisher-z", level, None)
    closeness, correlation = _in_upper_halves(columns)
    least = max(threshold, 8 / math.sqrt(data.rows))
    is_joined = abs(correlation - correlation.T) > least
    for a, b in find_skeleton(search).edges:
        is_joined[a, b] = is_joined[b, a] = True
    lead = (closeness - closeness.T) * np.sign(data.moments.correlation)
    arrows, allowed = list[Pair](), context.allowed
    context.monitor.begin("directing", is_joined.sum() / 2)
    for a, b in sorted(np.argwhere(np.triu(is_joined)).tolist(), key=lambda at: -abs(lead[*at])):
        a, b = (a, b) if (allowed[a, b], lead[a, b]) > (allowed[b, a], lead[b, a]) else (b, a)
        near = np.flatnonzero(is_joined[a] | is_joined[b]).tolist()
        arrows.append((a, b))
        if not context.monitor.must_stop():
            own = columns[[a, b, *(v for v in near if v not in (a, b))]]
            if _changes_in_both_halves(own, alpha, data.rows) and (
                all(each in expected for each in ((a, b), (b, a)))
                or not _is_one_line(own, data.rows)
            ):
                arrows.append((b, a))
        context.monitor.advance(1)
    return within_tiers(context, arrows)


def skewness(noises: Floats, rows: float) -> Floats:
    """That of each centred noise, in standard errors of a normal one's."""
    return np.asarray((noises**3).mean(axis=1) / noises.std(axis=1) ** 3 * math.sqrt(rows / 6))


def _unskewed(data: NoiseData, arrows: list[Pair]) -> dict[Pair, str]:
    """The arrows with no clear skew to the right at either end, or a clear one to the left."""
    unmixing = np.eye(len(data.columns))
    for y, row in enumerate(unmixing):
        causes = [a for a, b in arrows if b == y]
        row[causes] = -regression_slopes(data.moments.correlation, causes, y)
    skew = skewness(unmixing @ data.columns, data.rows)
    ends = ((arrow, skew[[*arrow]]) for arrow in arrows)
    return {arrow: NO_SKEW for arrow, z in ends if z.max() < CLEAR_SKEW or z.min() < -CLEAR_SKEW}


def _in_upper_halves(columns: Floats) -> tuple[Floats, Floats]:
    """[x, y] E[xy] / √(E[x²] E[y²]) and the correlation of x and y, in the rows where x > 0."""
    shares = (columns > 0) / (columns > 0).sum(axis=1, keepdims=True)
    means, squares, products = (
        shares @ columns.T,
        shares @ columns.T**2,
        (shares * columns) @ columns.T,
    )
    variances = np.maximum(squares - means**2, 1e-12)
    closeness = products / np.sqrt(squares.diagonal()[:, None] * squares)
    covariances = products - means.diagonal()[:, None] * means
    return closeness, covariances / np.sqrt(variances.diagonal()[:, None] * variances)


def _sets_of_neighbours(own: Floats) -> list[tuple[int, ...]]:
    """`own` has a pair's two columns, and then those of its neighbours."""
    others = range(2, len(own))
    return [*chain.from_iterable(combinations(others, k) for k in range(_LARGEST_SET + 1))]


def _changes_in_both_halves(own: Floats, alpha: float, rows: float) -> bool:
    """Whether both halves change the pair's partial correlation, given every few neighbours."""
    sets = _sets_of_neighbours(own)
    runs = np.array([v for given in sets for v in (*given, 0, 1)])
    starts = np.cumsum([0, *(len(given) + 2 for given in sets)])
    found, scratch = np.empty((3, len(sets))), np.empty((_LARGEST_SET + 2,) * 2)
    parts = own, own[:, own[0] > 0], own[:, own[1] > 0]
    with np.errstate(all="ignore"):
        for part, out in zip(parts, found, strict=True):
            partial_correlations(np.asarray(np.corrcoef(part)), runs, starts, scratch, out)
        z, sizes = np.arctanh(found), np.array([[part.shape[1]] for part in parts])
        variances = own.shape[1] / (rows * sizes)
        first, second = (z[0] - z[1:]) / np.sqrt(variances[0] + variances[1:])
    cutoff = z_from_p(alpha)
    both = np.minimum(abs(first), abs(second)) > cutoff
    opposite = (first * second < 0) & (np.minimum(first, second) < -cutoff)
    return bool((both | opposite).all())


def _is_one_line(columns: Floats, rows: float) -> bool:
    """Whether, given some set, column 1 has one slope on column 0 in both halves of that.

    One arrow then explains the pair. The paper's test alone would call it a two-cycle once rows
    are many, since halving a skewed cause changes its variance, and so each correlation.
    """
    halves = [columns[:, side] for side in (columns[0] > 0, columns[0] <= 0)]
    covariances = np.array([np.cov(half) for half in halves])
    sizes = np.array([half.shape[1] * rows / columns.shape[1] for half in halves])
    for given in _sets_of_neighbours(columns):
        precision = np.linalg.pinv(covariances[np.ix_((0, 1), (0, 1, *given), (0, 1, *given))])
        slopes = -precision[:, 0, 1] / precision[:, 1, 1]
        variances = (precision[:, 0, 0] / precision[:, 1, 1] - slopes**2) / sizes
        if (slopes[0] - slopes[1]) ** 2 < _SAME_SLOPE * variances.sum():
            return True
    return False
