"""The moments of normal rows with gaps, by EM (Dempster, Laird and Rubin 1977).

A *gap* is a missing value, and a row's *pattern* is the set of its gaps.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.covariance import standardise

_CYCLES = 500
_TOLERANCE = 1e-9
_BLOCK = 4_096  # Gaps in a block, which bounds the scratch arrays that have a column a weight.


class NormalMoments(NamedTuple):
    """The means (p,) and the covariance (p, p), whose divisor is the number of rows."""

    means: Floats
    covariance: Floats


def whitening_matrix(covariance: Floats) -> Floats:
    """The lower triangular W with W·Σ·W′ = I. Raises `LinAlgError` if there is none."""
    correlation, sd = standardise(covariance)
    if not np.isfinite(correlation).all():
        raise np.linalg.LinAlgError
    whitener: Floats = dtrtri(np.linalg.cholesky(correlation), lower=1)[0] / sd
    return whitener


def squarem(
    step: Callable[[Floats], tuple[float, Floats]], x: Floats, tolerance: float = _TOLERANCE
) -> tuple[Floats, bool]:
    """EM's fixed point by SQUAREM (Varadhan and Roland 2008), and whether it was reached.

    With F one EM step, r = F(x) − x and v = F(F(x)) − 2F(x) + x, a cycle moves to F(x + 2αr + α²v)
    for α = |r|/|v|, unless that raises the deviance. The entries of `x` must be of order 1. `step`
    gives the deviance at x and F(x), and raises `LinAlgError` at a point that is no distribution.
    """
    longest = 1.0
    for _ in range(_CYCLES):
        once = step(x)[1]
        if abs(once - x).max(initial=0) < tolerance:
            return once, True
        deviance, twice = step(once)
        change, curvature = once - x, twice - 2 * once + x
        length = np.clip(np.linalg.norm(change) / (np.linalg.norm(curvature) or 1), 1, longest)
        try:
            reached, beyond = step(x + 2 * length * change + length**2 * curvature)
        except np.linalg.LinAlgError:
            reached, beyond = np.inf, twice
        if reached <= deviance + 1e-12:
            x = beyond
            if length == longest:
                longest *= 4
        else:
            x, longest = twice, max(length / 4, 1)
    return x, False


class PatternBlock(NamedTuple):
    """Some r rows that each lack m of p values, in g patterns."""

    rows: Indices
    """(r,) The rows' numbers."""
    values: Floats
    """(r, p) With 0 in the gaps."""
    gaps: Indices
    """(g, m) The columns that each pattern lacks."""
    pattern: Indices
    """(r,) Each row's pattern."""


class ConditionalBlock(NamedTuple):
    """The distribution of the gaps in a block given its values, under a normal distribution."""

    block: PatternBlock
    residuals: Floats
    """(r, p) x − μ, with its conditional mean in each gap."""
    root: Floats
    """(g, m, m) The Cholesky factor of the gaps' conditional covariance."""
    deviances: Floats
    """(r,) log|Σₒₒ| + (xₒ − μₒ)′Σₒₒ⁻¹(xₒ − μₒ)."""

    def shares(self, weights: Floats) -> Floats:
        """(g,) The weight of each pattern, from those of all rows."""
        shares = np.bincount(self.block.pattern, weights[self.block.rows], len(self.root))
        return shares.astype(np.float64)

    def uncertain(self, loadings: Floats) -> Floats:
        """(g, m, k) How k linear functions of a row load on m standard noises in its gaps."""
        return self.root.transpose(0, 2, 1) @ loadings[self.block.gaps]


def patterns_of(is_gap: Flags) -> tuple[Flags, Indices]:
    """The distinct patterns (g, p) of the flags (rows, p), and the number of each row's."""
    packed = np.ascontiguousarray(np.packbits(is_gap, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    return is_gap[first], pattern


class PatternedRows:
    """(rows, p) values with NaN in their gaps, in blocks by pattern. The `weights` sum to 1."""

    def __init__(self, values: Floats, weights: Floats | None = None) -> None:
        self.values = values
        self.weights = np.full(len(values), 1 / len(values)) if weights is None else weights
        self.patterns, self._pattern = patterns_of(np.isnan(values))
        sizes = self.patterns.sum(axis=1)[self._pattern]
        order = np.lexsort((self._pattern, sizes))
        self.blocks = []
        for same in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
            step = _BLOCK // max(sizes[same[0]], 1)
            self.blocks += [self._block(same[i : i + step]) for i in range(0, len(same), step)]

    def _block(self, index: Indices) -> PatternBlock:
        distinct, pattern = np.unique(self._pattern[index], return_inverse=True)
        gaps = np.nonzero(self.patterns[distinct])[1].reshape(len(distinct), -1)
        return PatternBlock(index, np.nan_to_num(self.values[index]), gaps, pattern)

    def compressed(self) -> "PatternedRows":
        """Few rows with the same likelihood: 2k points give a pattern of k values its moments."""
        counts, width = np.bincount(self._pattern), self.values.shape[1]
        is_large = counts > 4 * width
        if not is_large.any():
            return self
        order, ends = np.argsort(self._pattern, kind="stable"), np.cumsum(counts)
        stays = ~is_large[self._pattern]
        values, weights = [self.values[stays]], [self.weights[stays]]
        for g in np.flatnonzero(is_large):
            members, seen = order[ends[g] - counts[g] : ends[g]], ~self.patterns[g]
            rows, share = self.values[members][:, seen], self.weights[members]
            mean = share @ rows / share.sum()
            scaled = (rows - mean) * np.sqrt(share / share.sum())[:, None]
            root = np.asarray(np.linalg.qr(scaled, mode="r"))
            points = np.full((2 * len(root), width), np.nan)
            points[:, seen] = mean + np.sqrt(len(root)) * np.vstack([root, -root])
            values.append(points)
            weights.append(np.full(len(points), share.sum() / len(points)))
        return PatternedRows(np.vstack(values), np.concatenate(weights))

    def filled(self, means: Floats, covariance: Floats) -> Iterator[ConditionalBlock]:
        """Each block's conditional distribution.

        With K = Σ⁻¹, the gaps m have covariance Kₘₘ⁻¹ and mean −Kₘₘ⁻¹Kₘₒ(xₒ − μₒ), and
        |Σₒₒ| = |Σ|·|Kₘₘ|. So a pattern costs an inverse of the size of its gaps alone.
        """
        whitener, sd = whitening_matrix(covariance), np.sqrt(covariance.diagonal())
        log_determinant = -2 * np.log(whitener.diagonal()).sum()
        precision = (whitener * sd).T @ (whitener * sd)  # Of the correlations.
        for block in self.blocks:
            gaps = block.gaps
            cells = np.arange(len(block.rows))[:, None], gaps[block.pattern]
            scores = (block.values - means) / sd
            scores[cells] = 0
            inverse = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None, :]])
            weighted = (scores @ precision)[cells]
            scores[cells] = -np.einsum("rab,rb->ra", inverse[block.pattern], weighted)
            residuals, root = scores * sd, np.linalg.cholesky(inverse) * sd[gaps][..., None]
            log_determinant_of_gaps = 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
            white = residuals @ whitener.T
            distances = np.einsum("rj,rj->r", white, white)
            yield ConditionalBlock(
                block,
                residuals,
                root,
                log_determinant - log_determinant_of_gaps[block.pattern] + distances,
            )

    def deviances(self, filled: list[ConditionalBlock]) -> Floats:
        """Each row's −2 log-likelihood, but for a constant."""
        deviances = np.empty(len(self.values))
        for each in filled:
            deviances[each.block.rows] = each.deviances
        return deviances


def expected_moments(
    filled: list[ConditionalBlock], weights: Floats, means: Floats
) -> NormalMoments:
    """The E-step: the moments that complete rows are expected to have (Dempster et al. 1977)."""
    width = len(means)
    first, second = np.zeros(width), np.zeros((width, width))
    for each in filled:
        gaps, share = each.block.gaps, weights[each.block.rows]
        first += share @ each.residuals
        scaled = each.residuals * np.sqrt(share)[:, None]
        second += scaled.T @ scaled
        within = each.root @ each.root.transpose(0, 2, 1) * each.shares(weights)[:, None, None]
        cells = gaps[:, :, None] * width + gaps[:, None, :]
        second += np.bincount(cells.ravel(), within.ravel(), width * width).reshape(width, width)
    return NormalMoments(means + first, second - np.outer(first, first))


def shrunk_moments(
    values: Floats, prior_rows: float, tolerance: float, must_stop: Callable[[], bool] = bool
) -> tuple[Floats, Floats]:
    """Means and covariance of standardised (rows, p) values, with `prior_rows` independent ones.

    That prior gives EM a maximum even where columns are collinear, or never observed together. It
    starts from each pair's own rows, and stays where it is once it `must_stop`.
    """
    rows, identity = PatternedRows(values).compressed(), np.eye(values.shape[1])
    share = prior_rows / (prior_rows + len(values))

    def step(packed: Floats) -> tuple[float, Floats]:
        filled = [*takewhile(lambda _: not must_stop(), rows.filled(packed[0], packed[1:]))]
        if must_stop():
            return 0.0, packed
        whitener = whitening_matrix(packed[1:])
        of_prior = np.sum(whitener**2) - 2 * np.log(whitener.diagonal()).sum()
        deviance = (1 - share) * rows.weights @ rows.deviances(filled) + share * of_prior
        means, covariance = expected_moments(filled, rows.weights, packed[0])
        return deviance, np.vstack([means, (1 - share) * covariance + share * identity])

    zeroed, seen = np.nan_to_num(values), (~np.isnan(values)).astype(np.float32)
    variances, axes = np.linalg.eigh(zeroed.T @ zeroed / np.maximum(seen.T @ seen, 1))
    start = (axes * np.maximum(variances, max(share, -variances[0]))) @ axes.T
    packed = squarem(step, np.vstack([np.zeros(len(start)), start]), tolerance)[0]
    return packed[0], packed[1:]
