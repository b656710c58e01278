"""Columns that are read through a bend, as from a sensor that saturates.

Linear equations among such columns leave dependent noises, and spurious arrows then make up for
that. Each standardised column x is straightened to (exp(c x) − 1) / c (Manly 1976), with the c that
minimise the noises' mutual information. The map's mean log-derivative is c E[x] = 0, so the cost of
`sparse_ica` needs no further term.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import exprel

from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.cyclic.noise import NoiseData
from causaldsl.discovery.cyclic.sparse_ica import SparseFit, SparseUnmixing
from causaldsl.kernels.arrays import Floats
from causaldsl.kernels.noise_entropy import ENTROPY
from causaldsl.stats.covariance import centred

_ROUNDS, _STEPS, _MOST_BEND, _CHANGE = 3, 4, 0.6, 1e-5


def straightened(context: SearchContext, data: NoiseData, fit: SparseFit) -> NoiseData:
    """The data with straightened columns."""
    count, bends = len(data.columns), np.zeros(len(data.columns))
    both_ways, sd = fit.arrows | fit.arrows.T, np.ones(count)
    limits = [(-_MOST_BEND, _MOST_BEND)] * count
    for _ in range(_ROUNDS):
        arguments = context, data, fit._replace(weights=fit.weights * sd[:, None] / sd)
        bends = minimize(
            _cost, bends, arguments, "L-BFGS-B", True, bounds=limits, options={"maxiter": _STEPS}
        ).x
        columns, _, sd = centred(_unbent(data.columns, bends))
        fit = SparseUnmixing(context, columns, data.rows).fitted(both_ways, fit.weights)
    moments = data.moments._replace(correlation=columns @ columns.T / data.moments.rows)
    return data._replace(columns=columns, moments=moments)


def _unbent(columns: Floats, bends: Floats) -> Floats:
    values = columns * exprel(bends[:, None] * columns)
    return np.asarray(values - values.mean(axis=1, keepdims=True))


def _cost(
    bends: Floats, context: SearchContext, data: NoiseData, fit: SparseFit
) -> tuple[float, Floats]:
    """Σ H(e_i) and its gradient. Each column's derivative enters as a cause with the weight 0."""
    count, values = len(bends), _unbent(data.columns, bends)
    slopes = (_unbent(data.columns, bends + _CHANGE) - values) / _CHANGE
    unmixing = np.eye(count) - fit.weights
    arrows, weights = np.hstack([fit.arrows, unmixing != 0]), np.hstack([fit.weights, 0 * unmixing])
    entropies = SparseUnmixing(context, np.vstack([values, slopes]), data.rows).entropies
    figures, gradient = entropies(arrows, weights)
    weights[arrows] = gradient
    return float(figures[:, ENTROPY].sum()), -(weights[:, count:] * unmixing).sum(axis=0)
