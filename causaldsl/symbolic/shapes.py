"""The distribution of a sample as a draw of the language: a named family, or else a mixture."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax
from scipy.stats import rankdata

from causaldsl.discovery.functional.equations import NoiseFamily, rounded_constant
from causaldsl.ir.formulas import Comparison, Conditional, Constant, Draw, Formula
from causaldsl.kernels.arrays import Floats

DIGITS, _POINT_DIGITS = 3, 8
_CLOSE, _CRITICAL = 0.03, 1.4  # Kolmogorov's distance, and that times √n.
_MOST_PARTS, _STEPS, _NARROWEST, _MOST_ROWS = 6, 60, 1e-6, 5_000


class Mixture(NamedTuple):
    """Normal parts, each with its share (k,). One with an `sd` of 0 is a single value."""

    shares: Floats
    means: Floats
    sds: Floats

    def formula(self, distribution: str) -> Formula:
        """A chain of `if`s over draws of `Normal` or `LogNormal`, from the rarest part on."""
        order = np.argsort(-self.shares)
        written: Formula | None = None
        for k, so_far in zip(order, np.cumsum(self.shares[order]), strict=True):
            mean, sd = self.means[k], self.sds[k]
            digits = DIGITS + int(math.log10(max(abs(mean) / sd, 1))) if sd else _POINT_DIGITS
            parameters = rounded_constant(mean, digits), rounded_constant(sd, DIGITS)
            point = rounded_constant(mean if distribution == "Normal" else math.exp(mean), digits)
            part = Draw(distribution, parameters) if sd else point
            chance = Draw("Bernoulli", (rounded_constant(self.shares[k] / so_far, DIGITS),))
            written = Conditional(is_one(chance), part, written) if written else part
        assert written is not None
        return written


def is_one(draw: Draw) -> Formula:
    """The condition that a Bernoulli draw succeeds."""
    return Comparison(draw, "==", Constant(1))


def has_shape(values: Floats, family: NoiseFamily) -> bool:
    """Whether they could be from the family's member with their mean and variance."""
    chances = (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS
    shape = family.quantile(chances)
    quantiles = values.mean() + values.std() * (shape - shape.mean()) / shape.std()
    return _is_close(values, np.interp(values, quantiles, chances))


def _is_close(values: Floats, chances_below: Floats) -> bool:
    """By Kolmogorov's distance, on mid-ranks so that rounding to a grid does not count."""
    distance = abs((rankdata(values) - 0.5) / len(values) - chances_below).max()
    return bool(distance < max(_CLOSE, _CRITICAL / math.sqrt(len(values))))


def mixture_of(values: Floats) -> Mixture | None:
    """The mixture of the fewest normal parts that is close to the sample, if one is."""
    values = values[:_MOST_ROWS]
    for shares, means, sds in _mixtures(values):
        if _is_close(values, ndtr((values[:, None] - means) / sds) @ shares):
            is_point = sds <= _NARROWEST * values.std()
            return Mixture(shares, means, np.where(is_point, 0, sds))
    return None


def _mixtures(values: Floats) -> Iterator[Mixture]:
    """By EM, from parts that differ in place and from parts that differ in width.

    The second start, which heavy tails need, is not one that scikit-learn's mixtures offer.
    """
    for parts in range(2, _MOST_PARTS + 1):
        for key in values, abs(values - np.median(values)):
            start = key.argsort().argsort() * parts // len(values)
            belongs = np.eye(parts)[start]
            for _ in range(_STEPS):
                sizes = belongs.sum(axis=0) + 1e-300
                means = values @ belongs / sizes
                squares = (values[:, None] - means) ** 2
                sds = np.sqrt((squares * belongs).sum(axis=0) / sizes)
                sds = np.maximum(sds, _NARROWEST * values.std())
                belongs = softmax(np.log(sizes / sds) - squares / (2 * sds**2), axis=1)
            yield Mixture(sizes / len(values), means, sds)
