"""Tests of the two assumptions that identify a direction: non-Gaussian and independent noise.

Residuals have shape (p, n): one row for each variable, in the order of the context's names.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.pairs import Pair
from causaldsl.discovery.result import Doubt
from causaldsl.errors import DataError
from causaldsl.graphs.reach import ancestors
from causaldsl.independence.features import smooth_features
from causaldsl.independence.kernel import HsicSide, centred_side, hsic
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.kernels.chi_square import log_tail
from causaldsl.kernels.entropies import negentropy
from causaldsl.kernels.features import regress_out
from causaldsl.stats.p_values import holm

LEVEL = 0.01
"""The family-wise error rate of each family of tests."""
DECISIVE_LOG_RATIO = math.log(10)
"""The log-likelihood ratio by which a direction must beat its reverse."""
MIN_ROWS = 20
"""What HSIC needs."""

GAUSSIAN = "the noise of both looks Gaussian, so a linear model fits either direction"
DEPENDENT = (
    "the noise is not independent in either direction, as with a hidden common cause "
    "or a relation of another form"
)
INDEPENDENT = "the noise looks independent in both directions"
_REVERSE_FITS = "the other direction fits the shape of the noise about as well or better"

_OBVIOUS_LOG_RATIO = 25  # A ratio that is predicted to be above this is not computed.
_CACHED_VALUES = 2_500_000  # Residuals, counted over all variables, whose features are kept.
# Kernel features are looked up in a table, with so many steps on each side of 0.
_TABLE_STEPS = 1_024
_TABLE_RANGE = 2.5  # In standard deviations.
_KERNEL_FEATURES = 5
_SQUARE_CAP = 4.0


def refuse_few_rows(context: SearchContext) -> None:
    """Refuse data on which the checks cannot be made."""
    if context.data.rows < MIN_ROWS:
        raise DataError(
            f"{context.method} needs at least {MIN_ROWS} rows, and there are {context.data.rows}"
        )


def holm_rejects(log_p: Floats, level: float = LEVEL) -> Flags:
    """Which hypotheses Holm's (1979) step-down procedure rejects."""
    return holm(np.exp(log_p)) <= level


def merge_doubts(doubts: Iterable[Doubt]) -> tuple[Doubt, ...]:
    """One doubt for each pair, with all of its reasons, in the order of names."""
    reasons: dict[tuple[str, str], list[str]] = {}
    for first, second, reason in doubts:
        reasons.setdefault((first, second), []).append(reason)
    return tuple(Doubt(*pair, "; ".join(each)) for pair, each in sorted(reasons.items()))


# Non-Gaussianity


def normality_log_p(residuals: Floats) -> Floats:
    """The log p-values (p,) of the Shapiro-Francia test of normality.

    W′ is the squared correlation of the order statistics with Blom's normal scores, and
    log(1 − W′) is taken as normal with the mean and deviation of Royston (1993).
    """
    n = residuals.shape[-1]
    scores = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    w = (np.sort(residuals) @ scores) ** 2 / (scores @ scores * n * residuals.var(-1))
    u, v = math.log(n), math.log(math.log(n))
    mean, sd = 1.0521 * (v - u) - 1.2725, 1.0308 - 0.26758 * (v + 2 / u)
    log_p: Floats = log_ndtr((mean - np.log(np.maximum(1 - w, 1e-300))) / sd)
    return log_p


def looks_gaussian(residuals: Floats, level: float = LEVEL) -> Flags:
    """Whether each residual passes the test of normality, after Holm's correction."""
    return ~holm_rejects(normality_log_p(residuals), level)


def gaussian_arrows(arrows: Iterable[Pair], is_gaussian: Flags) -> dict[Pair, str]:
    """The arrows of a linear model with Gaussian noise at both ends, each with that reason."""
    return {(a, b): GAUSSIAN for a, b in arrows if is_gaussian[a] and is_gaussian[b]}


def reversible_arrows(residuals: Floats, coefficients: Mapping[Pair, float]) -> dict[Pair, str]:
    """The arrows whose likelihood is not decisively above that of their reverse.

    `coefficients[a, b]` is c, the coefficient of a -> b once the residuals e_a and e_b are
    standardised. If both ends share their other parents, the reversed model has the residuals
    r_b ∝ e_b + c e_a and r_a = e_a less its regression on r_b. With J for negentropy, the
    log-likelihood ratio is n [J(e_a) + J(e_b) − J(r_a) − J(r_b)] (Hyvärinen and Smith 2013).
    """
    n, reversible = residuals.shape[1], {}
    negentropies = [negentropy(residual, residual, 0.0) for residual in residuals]
    for (a, b), c in coefficients.items():
        forward = negentropies[a] + negentropies[b]
        # The reversal rotates the residuals by arctan c. The ratio is several times this.
        if n * forward * (c / (1 + c**2)) ** 2 > _OBVIOUS_LOG_RATIO:
            continue
        r_b = residuals[b] + c * residuals[a]
        r_b /= math.sqrt(r_b @ r_b / n)
        j_a = negentropy(residuals[a], r_b, float(r_b @ residuals[a]) / n)
        if n * (forward - negentropy(r_b, r_b, 0.0) - j_a) < DECISIVE_LOG_RATIO:
            reversible[a, b] = _REVERSE_FITS
    return reversible


def direction_doubts(
    context: SearchContext, arrows: Sequence[Pair], weak: Mapping[Pair, str]
) -> list[Doubt]:
    """The `weak` arrows that neither knowledge nor a directed path of the other arrows orients.

    A collider is no support: in an arbitrary order, pruning a faint edge makes a false one.
    """
    reasons = {(a, b): reason for (a, b), reason in weak.items() if context.allowed[b, a]}
    if not reasons:
        return []
    supported = context.dag(arrow for arrow in arrows if arrow not in reasons)
    doubts = (Doubt(context.names[a], context.names[b], reasons[a, b]) for a, b in sorted(reasons))
    return [doubt for doubt in doubts if doubt.first not in ancestors(supported, [doubt.second])]


# Independence


class ResidualFeatures(NamedTuple):
    """The functions of one residual that `dependence_log_p` correlates."""

    kernel: HsicSide
    """Nyström features of a Gaussian kernel."""
    nonlinear: HsicSide
    """The same, with the residual itself regressed out."""
    square: Floats
    """Its square, capped, centred and scaled to length 1."""


def residual_features(residual: Floats) -> ResidualFeatures:
    """The features of a standardised residual (n,).

    They are functions of its values. A fitted coefficient leaves a trace of the cause in the
    residual, which ranks would magnify wherever the noise has an edge or ties, and so reject a
    true model.
    """
    steps = np.clip(residual * (_TABLE_STEPS / _TABLE_RANGE), -_TABLE_STEPS, _TABLE_STEPS)
    features = _feature_table().take((steps + (_TABLE_STEPS + 0.5)).astype(np.intp), axis=1)
    kernel, nonlinear = centred_side(features), features.copy()
    regress_out(residual[None] / math.sqrt(len(residual)), nonlinear, np.zeros((1, len(nonlinear))))
    square = np.minimum(residual**2, _SQUARE_CAP)
    square -= square.mean()
    square /= max(math.sqrt(square @ square), 1e-6)
    return ResidualFeatures(kernel, centred_side(nonlinear), square)


def dependence_log_p(cause: ResidualFeatures, noise: ResidualFeatures) -> float:
    """The log p-value that a least-squares residual is independent of the cause.

    It is Bonferroni's bound on three tests. HSIC on kernel features sees skewness. But the fit
    removes the linear dependence that weighs most in HSIC's null distribution, which costs power
    on symmetric noise, so a second HSIC uses the cause's nonlinear features. The third refers
    n r² to χ²(1), for the correlation r of the squares, in which a hidden common cause with
    symmetric noise shows most.
    """
    tests = (
        hsic(cause.kernel, noise.kernel).log_p,
        hsic(cause.nonlinear, noise.kernel).log_p,
        log_tail(len(cause.square) * float(cause.square @ noise.square) ** 2, 1.0),
    )
    return min(min(tests) + math.log(len(tests)), 0.0)


def dependence_doubts(
    context: SearchContext, arrows: Sequence[Pair], residuals: Floats, least: float = 0
) -> list[Doubt]:
    """The arrows whose ends have dependent residuals, and any that a cut search left untested.

    A dependence counts only if −log p is at least `least` times the rows.
    """
    names, monitor = context.names, context.monitor

    @lru_cache(max(_CACHED_VALUES // residuals.shape[1], 2))
    def features(variable: int) -> ResidualFeatures:
        return residual_features(residuals[variable])

    monitor.begin("checking the noise", len(arrows))
    log_p = np.full(len(arrows), np.nan)
    for k in sorted(range(len(arrows)), key=lambda k: arrows[k][1]):  # By effect, for the cache.
        if monitor.must_stop():
            break
        cause, effect = arrows[k]
        log_p[k] = dependence_log_p(features(cause), features(effect))
        monitor.advance(1)
    is_large = -log_p >= least * residuals.shape[1]
    failed = holm_rejects(np.nan_to_num(log_p)) & is_large | np.isnan(log_p)
    return [
        Doubt(names[a], names[b], _dependence_reason(log_p[k]))
        for k, (a, b) in enumerate(arrows)
        if failed[k]
    ]


@cache
def _feature_table() -> Floats:
    return smooth_features(np.linspace(-2, 2, 2 * _TABLE_STEPS + 1), _KERNEL_FEATURES)


def _dependence_reason(log_p: float) -> str:
    if math.isnan(log_p):
        return "the search was cut short before this arrow was checked"
    p = f"p = {math.exp(log_p):.1g}" if log_p > math.log(1e-12) else "p < 1e-12"
    return (
        f"the effect's noise depends on the cause ({p}), as with a hidden common cause, "
        "a wrong direction or a relation of another form"
    )
