"""The correlations of a Gaussian copula, from columns that may have ties.

Each column is taken as a rising function of a standard normal Z: a smooth one for a skewed amount,
and a step function for a rating. Its *score* is E[Z | value]. With the orthonormal Hermite
polynomials hₘ and aₘ = E[score · hₘ(Z)], two scores whose Z correlate by ρ have the covariance
Σ aₘ bₘ ρᵐ (Mehler's formula). Solving that for ρ gives a moment estimate of the polychoric or
polyserial correlation (Olsson 1979).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causaldsl.kernels.arrays import Floats, Indices

TERMS = 16
_NEWTON_STEPS, _GREATEST = 4, 0.999
# A score that has this share of the variance of Z stands for Z itself.
_AS_GOOD_AS_EXACT = 0.995
_MOST_CODES = 256


class LatentScores(NamedTuple):
    """A column's (rows,) scores with variance 1, and their (TERMS,) coefficients from a₁."""

    scores: Floats
    hermite: Floats


def exact_hermite() -> Floats:
    """The coefficients of a column that needs no correction."""
    return np.eye(1, TERMS).ravel()


def latent_scores(column: Floats) -> LatentScores:
    """For values without gaps.

    With the thresholds t between values, a step Δ of the score adds Δ φ(t) hₘ₋₁(t) / √m to aₘ.
    """
    places, counts = _tally(column)
    means, variance, thresholds, density = _means_between_thresholds(counts)
    if variance > _AS_GOOD_AS_EXACT or len(counts) == len(column):
        return LatentScores(means[places], exact_hermite())
    powers = np.polynomial.hermite_e.hermevander(thresholds, TERMS - 1)
    norms = np.sqrt(np.cumprod(np.arange(1.0, TERMS + 1)))
    return LatentScores(means[places], np.diff(means) * density @ powers / norms)


def mean_scores(column: Floats) -> Floats:
    """The scores of `latent_scores` alone."""
    places, counts = _tally(column)
    return _means_between_thresholds(counts)[0].take(places)


def _means_between_thresholds(counts: Indices) -> tuple[Floats, float, Floats, Floats]:
    """Each value's standardised E[z | value], its variance before that, and t and φ(t)."""
    shares = counts / counts.sum()
    thresholds = ndtri(counts[:-1].cumsum() / counts.sum())
    density = np.zeros(len(counts) + 1)
    density[1:-1] = np.exp(-(thresholds**2) / 2) / math.sqrt(2 * math.pi)
    means = (density[:-1] - density[1:]) / shares
    variance = float(shares @ means**2)
    return means / math.sqrt(variance), variance, thresholds, density[1:-1]


def _tally(column: Floats) -> tuple[Indices, Indices]:
    """Each value's place among the distinct ones, and their counts. Codes need no sorting."""
    if 0 <= column.min() <= column.max() < _MOST_CODES:
        codes = column.astype(np.int64)
        if (codes == column).all():
            counts = np.bincount(codes)
            return codes if counts.all() else (np.cumsum(counts > 0) - 1)[codes], counts[counts > 0]
    return np.unique(column, return_inverse=True, return_counts=True)[1:]


def latent_correlation(correlation: Floats, hermite: Floats) -> Floats:
    """(p, p) ρ by Newton's method, from the scores' correlations and (p, TERMS) coefficients.

    The result need not be positive definite.
    """
    latent = correlation / np.outer(hermite[:, 0], hermite[:, 0])
    for _ in range(_NEWTON_STEPS):
        latent = latent.clip(-_GREATEST, _GREATEST)
        value, slope = np.zeros((2, *latent.shape))
        for coefficients in hermite.T[::-1]:  # Horner's rule, with the derivative.
            value += np.outer(coefficients, coefficients)
            slope, value = slope * latent + value, value * latent
        latent -= (value - correlation) / np.maximum(slope, 0.1)
    latent = latent.clip(-_GREATEST, _GREATEST)
    np.fill_diagonal(latent, 1.0)
    return latent
