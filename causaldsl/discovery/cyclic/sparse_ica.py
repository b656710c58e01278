"""Independent components with sparse connections: the weights B of x = Bx + e, loops allowed.

B minimises the mutual information of the noises, Σ H(e_i) − log |det(I − B)|, by Fisher scoring.
With A = (I − B)⁻¹, the noises' variances σ², their informations κ, and Σ = A diag(σ²) A′, the
information between B_ij and B_kl is A_jk A_li if i ≠ k, and else κ_i (Σ_jl / σ_i² − A_ji A_li).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from causaldsl.discovery.context import SearchContext
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.kernels.noise_entropy import ENTROPY, INFORMATION, SD, noise_entropies

_STEPS, _HALVINGS, _SETTLED, _LONGEST_STEP = 40, 8, 0.05, 0.3
_RIDGE, _PRUNED_AT_ONCE = 1e-6, 0.3
_TELLING = 0.04  # z² for each row.


class SparseFit(NamedTuple):
    """`weights[effect, cause]` (p, p) on the `arrows`, and what the noises there are like.

    Attributes:
        cost: The mutual information, up to a constant.
        gradient: (arrows,) Its derivatives, in the order of `np.nonzero(arrows)`.
        sd, information: (p,) Those of each noise.
    """

    arrows: Flags
    weights: Floats
    cost: float
    gradient: Floats
    sd: Floats
    information: Floats


class SparseUnmixing:
    """Fits on the standardised `columns` (p, n). Those are worth `rows` independent ones."""

    def __init__(self, context: SearchContext, columns: Floats, rows: float) -> None:
        self._context, self._columns, self._rows = context, columns, rows
        self._width = 1.9 * columns.shape[1] ** -0.2  # The rule of thumb for this kernel.

    def entropies(self, arrows: Flags, weights: Floats) -> tuple[Floats, Floats]:
        """The figures and gradient of `noise_entropies`, for the first `len(arrows)` columns."""
        columns, count, size = self._columns, len(arrows), self._columns.shape[1]
        effects, causes = np.nonzero(arrows)
        starts, own = np.searchsorted(effects, np.arange(count + 1)), weights[arrows]
        figures, gradient = np.ones((count, 3)), np.zeros(len(own))
        equations = starts, np.ascontiguousarray(causes), own

        def task(first: int, last: int) -> None:
            scratch = np.empty((3, size + int(2 * size**0.5 / self._width) + 8))
            rows = np.arange(first, last)
            noise_entropies(columns, rows, *equations, self._width, scratch, figures, gradient)

        self._context.workers.run(task, size * (2.0 + np.diff(starts) / 4))
        return figures, gradient

    def at(self, arrows: Flags, weights: Floats) -> SparseFit:
        """The fit with these very weights."""
        count, (effects, causes), weights = len(arrows), np.nonzero(arrows), weights * arrows
        figures, gradient = self.entropies(arrows, weights)
        sign, log_determinant = np.linalg.slogdet(np.eye(count) - weights)
        if sign <= 0:
            return SparseFit(arrows, weights, np.inf, gradient, figures[:, SD], np.ones(count))
        gradient += np.linalg.inv(np.eye(count) - weights)[causes, effects]
        # Bins widen the noise, which lowers its information; chance in their masses raises it.
        information = figures[:, INFORMATION] * (1 + self._width**2 / 4) ** 2
        information = np.maximum(information - 3 / (self._rows * self._width**3), 1.0)
        cost = float(figures[:, ENTROPY].sum() - log_determinant)
        return SparseFit(arrows, weights, cost, gradient, figures[:, SD], information)

    def fitted(self, arrows: Flags, start: Floats) -> SparseFit:
        """The nearest minimum."""
        fit = self.at(arrows, start)
        if not np.isfinite(fit.cost):
            fit = self.at(arrows, np.zeros(start.shape))
        for _ in range(_STEPS if arrows.any() else 0):
            step, matrix = np.zeros(start.shape), self._information(fit)
            matrix[np.diag_indices_from(matrix)] += 2 / self._rows**0.5
            step[arrows] = -cho_solve(cho_factor(matrix, check_finite=False), fit.gradient)
            if (
                -self._rows * step[arrows] @ fit.gradient < _SETTLED
                or self._context.monitor.must_stop()
            ):
                break
            step *= min(_LONGEST_STEP / abs(step).max(), 1)
            trials = (self.at(arrows, fit.weights + step / 2**k) for k in range(_HALVINGS))
            if (better := next((each for each in trials if each.cost < fit.cost), None)) is None:
                break
            fit = better
        return fit

    def _information(self, fit: SparseFit) -> Floats:
        """(arrows, arrows), for one row."""
        effects, causes = np.nonzero(fit.arrows)
        mixing = np.linalg.inv(np.eye(len(fit.sd)) - fit.weights)
        covariance, back = (mixing * fit.sd**2) @ mixing.T, mixing[np.ix_(causes, effects)]
        matrix = back * back.T
        first, second = np.nonzero(effects[:, None] == effects)
        own = covariance[causes[first], causes[second]] / fit.sd[effects[first]] ** 2
        matrix[first, second] = fit.information[effects[first]] * (own - matrix[first, second])
        return np.asarray(matrix)

    def covariance(self, fit: SparseFit) -> Floats:
        """(arrows, arrows) That of the weights."""
        matrix = self._information(fit)
        return np.linalg.inv(matrix + _RIDGE * np.eye(len(matrix))) / self._rows

    def pruned(self, fit: SparseFit, least_score: float, least_weight: float) -> SparseFit:
        """Without the arrows whose Wald z² or weight is below these, the weakest first.

        Each removal moves the other weights as the quadratic model says, and every so often they
        are fitted anew. Required arrows stay. Error in measuring a cause looks like a weak arrow
        back to it, so the weaker arrow of a two-cycle needs twice the weight. A small weight that
        explains more than such error could, as from a cause with little variance, stays.
        """
        while fit.arrows.any():
            covariance, values = self.covariance(fit), fit.weights[fit.arrows]
            is_kept, may_go = np.ones(len(values), bool), ~self._context.required.T[fit.arrows]
            places = np.full(fit.arrows.shape, -1)
            places[fit.arrows] = np.arange(len(values))
            reverse = places.T[fit.arrows]
            variances, removed = covariance.diagonal().copy(), np.empty((0, len(values)))
            for _ in range(1 + int(_PRUNED_AT_ONCE * len(values))):
                scores = values**2 / np.maximum(variances, 1e-300)
                is_answered = np.append(is_kept * abs(values), 0)[reverse] > abs(values)
                is_small = abs(values) < least_weight * (1 + is_answered)
                is_weak = (scores < least_score) | is_small & (scores < _TELLING * self._rows)
                if not (is_weak := is_weak & is_kept & may_go).any():
                    break
                gone = np.where(is_weak, scores, np.inf).argmin()
                column = covariance[gone] - removed[:, gone] @ removed
                column /= np.sqrt(max(variances[gone], 1e-300))
                values = values - column * values[gone] / column[gone]
                variances -= column**2
                is_kept[gone], removed = False, np.vstack([removed, column])
            if is_kept.all():
                break
            arrows, start = fit.arrows.copy(), np.zeros(fit.weights.shape)
            arrows[fit.arrows], start[fit.arrows] = is_kept, values
            fit = self.fitted(arrows, start)
        return fit

    def scores(self, fit: SparseFit) -> Floats:
        """(p, p) Each weight's Wald z², and 0 where there is no arrow."""
        scores = np.zeros(fit.weights.shape)
        scores[fit.arrows] = fit.weights[fit.arrows] ** 2 / self.covariance(fit).diagonal()
        return scores
