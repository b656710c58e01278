"""How much less consecutive rows tell than independent ones."""

import numpy as np

from causaldsl.kernels.arrays import Floats


def autocorrelations(values: Floats) -> Floats:
    """(rows, …) those of each column at the lags 0, 1, …. A gap counts as the mean."""
    deviations = np.nan_to_num(values - np.nanmean(values, axis=0))
    power = abs(np.fft.rfft(deviations, 2 * len(values), axis=0)) ** 2
    covariances = np.fft.irfft(power, axis=0)[: len(values)]
    return np.asarray(covariances / np.maximum(covariances[0], 1e-300))


def bartlett_factor(first: Floats, second: Floats) -> float:
    """1 + 2 Σ ρₖ ρ′ₖ, for two independent series with these autocorrelations (Bartlett 1935).

    The variance of their covariance is so many times that in independent rows. The sum runs over
    pairs of lags while those are positive (Geyer 1992), and the factor is at least 1.
    """
    products = (first * second)[: len(first) // 2 * 2]
    pairs = products.reshape(-1, 2).sum(axis=1)
    return max(2 * float(pairs[np.logical_and.accumulate(pairs > 0)].sum()) - 1, 1.0)


def linear_residuals(targets: Floats, conditions: Floats) -> Floats:
    """(rows, k) what the (rows, m) conditions leave of the targets; NaN in a row with any gap."""
    is_complete = ~(np.isnan(targets).any(axis=1) | np.isnan(conditions).any(axis=1))
    if not is_complete.any():
        return np.full(targets.shape, np.nan)
    y, x = (each[is_complete] - each[is_complete].mean(axis=0) for each in (targets, conditions))
    residuals = np.full(targets.shape, np.nan)
    residuals[is_complete] = y - x @ np.linalg.lstsq(x, y)[0]
    return residuals
