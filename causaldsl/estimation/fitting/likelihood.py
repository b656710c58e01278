"""The normal likelihood of v = intercepts + slopes · v + noise (McArdle and McDonald 1984)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.formats.linear import Weights
from causaldsl.kernels.arrays import Floats


class Moments(NamedTuple):
    """The observed columns' means, and their covariance with `rows` as the divisor."""

    names: Sequence[str]
    means: Floats | None
    covariance: Floats
    rows: int


class Implied(NamedTuple):
    """What some parameters imply for all variables. `effects` are those of the noises."""

    noise: Floats
    effects: Floats
    covariance: Floats
    means: Floats


class Likelihood:
    """Weights are `offset + design @ theta`, and those with one label share an entry of theta.

    Variables are centred on their sample means, or a large mean would make a slope and an
    intercept collinear. The attributes that begin with `raw` give the weights in the data's terms.
    """

    def __init__(self, weights: Weights, moments: Moments) -> None:
        self.moments = moments
        self.slots = [s for s in weights if s[1] != "~1" or moments.means is not None]
        self.nodes = sorted({slot[0] for slot in weights})
        place = {name: i for i, name in enumerate(self.nodes)}
        self.observed = np.array([place[name] for name in moments.names])
        self.left = np.array([place[a] for a, _, _ in self.slots])
        self.right = np.array([place[a if sign == "~1" else b] for a, sign, b in self.slots])
        self.is_slope, self.is_noise, self.is_intercept = (
            np.array([slot[1] == sign for slot in self.slots]) for sign in ("~", "~~", "~1")
        )
        self.is_variance = self.is_noise & (self.left == self.right)
        written = [slot if weights[slot] is None else weights[slot] for slot in self.slots]
        keys = dict.fromkeys(key for key in written if isinstance(key, str | tuple))
        column = {key: j for j, key in enumerate(keys)}
        self.is_free = np.array([key in column for key in written])
        self.raw_offset = np.array([w if isinstance(w, int | float) else 0.0 for w in written])
        places = [column.get(key, -1) for key in written]  # type: ignore[arg-type]
        self.raw_design = np.equal.outer(places, np.arange(len(keys))).astype(np.float64)
        self.offset, self.design = self.raw_offset.copy(), self.raw_design.copy()
        self.is_alone = self.design @ self.design.sum(axis=0) == 1
        if moments.means is not None:
            self._centre(moments.means)
        self._saturated = np.linalg.slogdet(moments.covariance)[1] + len(self.observed)

    def _centre(self, means: Floats) -> None:
        centres = np.zeros(len(self.nodes))
        centres[self.observed] = means
        for i in np.flatnonzero(self.is_intercept):
            slopes = np.flatnonzero(self.is_slope & (self.left == self.left[i]))
            shift = centres[self.right[slopes]] @ self.offset[slopes] - centres[self.left[i]]
            tilt = centres[self.right[slopes]] @ self.design[slopes]
            if self.is_alone[i]:
                self.raw_offset[i] -= shift
                self.raw_design[i] -= tilt
            else:
                self.offset[i] += shift
                self.design[i] += tilt

    def implied(self, theta: Floats) -> Implied:
        """The moments of all variables, latent ones too."""
        values, count = self.offset + self.design @ theta, len(self.nodes)
        slopes, noise, intercepts = np.zeros((3, count, count))
        for matrix, chosen in zip(
            (slopes, noise, intercepts),
            (self.is_slope, self.is_noise, self.is_intercept),
            strict=True,
        ):
            matrix[self.left[chosen], self.right[chosen]] = values[chosen]
        noise += np.triu(noise, 1).T
        # The graph is acyclic, so the sum over paths ends; unlike an inverse, it keeps zeros exact.
        effects = np.eye(count)
        while slopes.any() and np.isfinite(slopes).all():
            effects, slopes = effects + effects @ slopes, slopes @ slopes
        return Implied(noise, effects, effects @ noise @ effects.T, effects @ intercepts.diagonal())

    def _whitener(self, implied: Implied) -> Floats:
        covariance = implied.covariance[np.ix_(self.observed, self.observed)]
        spread = np.sqrt(covariance.diagonal())
        root = np.linalg.cholesky(covariance / np.outer(spread, spread))
        whitener: Floats = np.tril(np.linalg.inv(root)) / spread
        return whitener

    def discrepancy(self, theta: Floats) -> float:
        """χ² over the number of rows; infinite where the parameters imply no distribution."""
        implied = self.implied(theta)
        try:
            whitener = self._whitener(implied)
        except np.linalg.LinAlgError:
            return np.inf
        gap = whitener @ implied.means[self.observed]
        spread = np.sum(whitener @ self.moments.covariance * whitener)
        value = spread + gap @ gap - 2 * np.log(whitener.diagonal()).sum() - self._saturated
        return float(value) if np.isfinite(value) else np.inf

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        """One row's score and expected information.

        A weight moves the covariance by uv′ + vu′ and the means by m, so both are inner products.
        """
        implied = self.implied(theta)
        whitener = self._whitener(implied)
        effects = whitener @ implied.effects[self.observed]
        shared = whitener @ implied.covariance[self.observed]
        u = effects[:, self.left]
        v = shared[:, self.right] * self.is_slope
        v += effects[:, self.right] * (self.is_noise - self.is_variance / 2)
        m = u * (implied.means[self.right] * self.is_slope + self.is_intercept)
        gap = -whitener @ implied.means[self.observed]
        misfit = whitener @ self.moments.covariance @ whitener.T + np.outer(gap, gap)
        score = np.sum(u * (misfit @ v - v), axis=0) + gap @ m
        crossed = u.T @ v
        information = (u.T @ u) * (v.T @ v) + crossed * crossed.T + m.T @ m
        return score @ self.design, self.design.T @ information @ self.design

    def standardised(self, theta: Floats) -> Floats:
        """Slopes in sds, noise variances as shares, and noise covariances as correlations."""
        implied, values = self.implied(theta), self.raw_offset + self.raw_design @ theta
        total, own = np.sqrt(implied.covariance.diagonal()), np.sqrt(implied.noise.diagonal())
        left, right = self.left, self.right
        factors = total[right] / total[left], total[left] ** -2, 1 / (own[left] * own[right])
        kinds = self.is_slope, self.is_variance, self.is_noise
        standardised: Floats = values * np.select(kinds, factors, np.nan)
        return standardised
