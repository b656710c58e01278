"""The reticular action model, RAM (McArdle and McDonald 1984).

All variables, latent ones too, satisfy v = m + A·v + e with Cov(e) = S. So their means are
(I − A)⁻¹m and their covariance is (I − A)⁻¹S(I − A)⁻ᵀ. The *weights* are the intercepts m, the
slopes A and the noise covariances S, and each is affine in the free parameters θ.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from causaldsl.ir.linear import Affine
from causaldsl.ir.weights import Slot
from causaldsl.kernels.arrays import Flags, Floats


class ImpliedMoments(NamedTuple):
    """What θ implies for all variables: S, the total effects (I − A)⁻¹, and their moments."""

    noise: Floats
    effects: Floats
    covariance: Floats
    means: Floats


class WeightPositions:
    """Where some weights stand in the model's matrices: at [left, right], by number of node."""

    def __init__(self, slots: Sequence[Slot], nodes: Sequence[str]) -> None:
        place = {name: i for i, name in enumerate(nodes)}
        self.slots, self.nodes = list(slots), list(nodes)
        self.left = np.array([place[a] for a, _, _ in slots], np.int64)
        self.right = np.array([place[a if op == "~1" else b] for a, op, b in slots], np.int64)
        self.is_slope, self.is_noise, self.is_intercept = (
            np.array([slot[1] == sign for slot in slots], bool) for sign in ("~", "~~", "~1")
        )
        self.is_variance = self.is_noise & (self.left == self.right)

    def standardisers(self, implied: ImpliedMoments) -> Floats:
        """What puts slopes in sds, noise variances as shares, and covariances as correlations."""
        total, own = np.sqrt(implied.covariance.diagonal()), np.sqrt(implied.noise.diagonal())
        left, right = self.left, self.right
        factors = total[right] / total[left], total[left] ** -2, 1 / (own[left] * own[right])
        kinds = self.is_slope, self.is_variance, self.is_noise
        return np.asarray(np.select(kinds, factors, np.nan))


class Ram(WeightPositions):
    """A RAM whose w weights are `offset + design @ theta`, for a sparse `design` of shape (w, q).

    Variables are centred on their sample means, or a large mean would make a slope and an intercept
    collinear. `parameters` and `reported` undo that.

    Args:
        weights: Each weight's affine form in the params, or None for a free one of its own.
        names: The observed variables, in the order of the sample's columns.
        means: Their sample means. Without means there are no intercepts.

    Attributes:
        keys: The param, or else the slot, that each entry of θ stands for.
        observed: (p,) The places of the observed variables among the nodes.
        is_free: (w,) Whether a weight depends on θ.
    """

    def __init__(
        self, weights: Mapping[Slot, Affine | None], names: Sequence[str], means: Floats | None
    ) -> None:
        slots = [slot for slot in weights if slot[1] != "~1" or means is not None]
        super().__init__(slots, sorted({slot[0] for slot in weights}))
        self.observed = np.searchsorted(np.array(self.nodes, object), np.array(names, object))
        arrows = self._matrix(np.ones(len(slots)), self.is_slope)
        self.ancestry: Flags = np.isfinite(shortest_path(arrows, "D", unweighted=True))
        """[y, x]: whether x is y or causes it."""
        self.is_recursive = np.count_nonzero(self.ancestry & self.ancestry.T) == len(self.nodes)
        self._order = self.ancestry.sum(axis=1).argsort()
        column: dict[str | Slot, int] = {}
        self._offset, entries = np.zeros(len(slots)), []
        for i, slot in enumerate(slots):
            form = weights[slot]
            for key, factor in [(slot, 1.0)] if form is None else form.items():
                if key is None:
                    self._offset[i] = factor
                else:
                    entries.append((i, column.setdefault(key, len(column)), factor))
        self.keys = list(column)
        design = np.zeros((len(slots), len(column)))
        for i, j, factor in entries:
            design[i, j] = factor
        uses = design != 0
        self.is_free = uses.any(axis=1)
        self.is_alone = uses @ uses.sum(axis=0) == 1
        """Whether a weight has one entry of theta, and all to itself."""
        self._design: Any = csr_array(design)
        self.offset = self._offset.copy()
        self._centres, self._floating = np.zeros(len(self.nodes)), np.zeros(len(self.nodes), bool)
        self.is_anchored = np.zeros(len(self.nodes), bool)
        """Whether a variable's equation has no intercept that can take up a change of origin."""
        if means is not None:
            self._centre(means, design)
        self.design: Any = csr_array(design)
        self._transposed = self.design.T.tocsr()

    def _centre(self, means: Floats, design: Floats) -> None:
        """Restate the intercepts, in `offset` and `design`, for the centred variables."""
        self._centres[self.observed] = means
        latent = ~np.isin(np.arange(len(self.nodes)), self.observed)
        indicator = np.isin(self.left, self.left[self.is_slope & latent[self.right]])
        absorbs = np.where(latent[self.left], ~self.is_free, self.is_alone | ~indicator)
        # If free intercepts absorb the latents' means, those are centred too, wherever they lie.
        self._floating = latent & absorbs[self.is_intercept].all()
        for i in np.flatnonzero(self.is_intercept & ~self.is_alone):
            y = self.left[i]
            slopes = np.flatnonzero(self.is_slope & (self.left == y))
            if self._floating[y]:
                self._centres[y], self.offset[i] = self.offset[i], 0
            else:
                self.is_anchored[y], centres = True, self._centres[self.right[slopes]]
                self.offset[i] += centres @ self.offset[slopes] - self._centres[y]
                design[i] += centres @ design[slopes]

    def weights(self, theta: Floats) -> Floats:
        """The weights of the equations of the centred variables."""
        weights: Floats = self.offset + self.design @ theta
        return weights

    def in_theta(self, matrix: Floats) -> Floats:
        """design′·matrix·design: a symmetric (w, w) form in the weights, as a (q, q) one in θ."""
        form: Floats = self._transposed @ (self._transposed @ matrix).T
        return form

    def moved(self, theta: Floats, change: Floats) -> Floats:
        """Theta after a change of the weights that are alone. `change` may have more axes."""
        alone = np.flatnonzero(self.is_alone)
        own, moved = self._design[alone], theta.copy()
        moved[own.indices] += (change[alone].T / own.data).T
        return moved

    def slopes(self, theta: Floats) -> Floats:
        """A, with a row for each equation."""
        return self._matrix(self.weights(theta), self.is_slope)

    def _shifts(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The slopes, their path sums into floating latents, and the centre of each variable."""
        slopes = self.slopes(theta)
        reach = self._path_sums(slopes * self._floating[:, None])
        return slopes, reach, reach @ self._centres

    def origins(self, theta: Floats) -> Floats:
        """Each variable's centre."""
        return self._shifts(theta)[2]

    def parameters(self, theta: Floats) -> tuple[Floats, Floats]:
        """The value of each key in the data's own terms, and the Jacobian of that in theta."""
        slopes, reach, centres = self._shifts(theta)
        into = np.zeros((len(self.nodes), len(self.slots)))
        chosen = np.flatnonzero(self.is_slope)
        into[self.left[chosen], chosen] = centres[self.right[chosen]]
        direct = into @ self._design
        shift = (centres - slopes @ centres)[self.left] * self.is_intercept
        drift = -(direct + slopes @ reach @ (direct * self._floating[:, None]))[self.left]
        jacobian = self.moved(np.eye(len(theta)), drift * self.is_intercept[:, None])
        return self.moved(theta, shift), jacobian

    def reported(self, theta: Floats) -> tuple[Floats, Floats]:
        """The weights of the equations of the uncentred variables, and their gradients."""
        values, jacobian = self.parameters(theta)
        return self._offset + self._design @ values, self._design @ jacobian

    def _matrix(self, weights: Floats, chosen: Flags) -> Floats:
        matrix = np.zeros((len(self.nodes), len(self.nodes)))
        matrix[self.left[chosen], self.right[chosen]] = weights[chosen]
        return matrix

    def _path_sums(self, slopes: Floats) -> Floats:
        """(I − slopes)⁻¹. Without loops it is triangular, which keeps its zeros exact."""
        if not self.is_recursive:
            with suppress(np.linalg.LinAlgError):
                return np.asarray(np.linalg.inv(np.eye(len(slopes)) - slopes) * self.ancestry)
            return np.full(slopes.shape, np.nan)
        order, back = self._order, self._order.argsort()
        sums = dtrtri(-slopes[order][:, order], lower=1, unitdiag=1)[0]
        np.fill_diagonal(sums, 1)
        restored: Floats = sums[back][:, back]
        return restored

    def implied(self, theta: Floats) -> ImpliedMoments:
        """The moments of all variables, latent ones too, about their centres."""
        weights = self.weights(theta)
        noise = self._matrix(weights, self.is_noise)
        noise += np.triu(noise, 1).T
        effects = self._path_sums(self._matrix(weights, self.is_slope))
        intercepts = self._matrix(weights, self.is_intercept).diagonal()
        return ImpliedMoments(noise, effects, effects @ noise @ effects.T, effects @ intercepts)

    def observed_moments(self, implied: ImpliedMoments) -> tuple[Floats, Floats]:
        """The means and covariance of the observed variables."""
        return implied.means[self.observed], implied.covariance[self.observed][:, self.observed]

    def standardised(self, theta: Floats) -> Floats:
        """The weights of the variables in sds; NaN for intercepts."""
        return self.weights(theta) * self.standardisers(self.implied(theta))
