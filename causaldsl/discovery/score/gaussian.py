"""The scores that take the columns, or functions of them, as jointly Gaussian."""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from causaldsl.data.table import Covariance
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.moments import (
    correlation_of,
    moments_of,
    refuse_singular,
    refuse_unordered,
)
from causaldsl.discovery.score.base import (
    WIDEST_TIE,
    DecomposableScore,
    Parents,
    SetScore,
    Sketch,
    rows_of,
)
from causaldsl.discovery.score.screening import SCREENED_VARIABLES, likely_edges
from causaldsl.independence.embedding import Embedding, Form, embed, inflation_of, positive_definite
from causaldsl.kernels.arrays import Indices
from causaldsl.kernels.gaussian_bic import (
    HIGHEST_THRESHOLD,
    LEAST_VARIANCE,
    Regressions,
    new_regressions,
)
from causaldsl.kernels.set_scores import DegenerateGaussianFits

_TIE, _ROUNDING = 1e-7, 1e-12


class LinearBic(DecomposableScore):
    """rows × ln(1 − R²) + penalty × ln(rows) × parents (Schwarz 1978), with one number a variable.

    That is BIC less the BIC of the graph without edges, so it is free of the columns' units.
    `kernels.gaussian_bic` says how the embedding's inflation raises the penalty.
    """

    def __init__(self, context: SearchContext, penalty: float, embedding: Embedding) -> None:
        super().__init__(context)
        self.embedding, self.rows = embedding, embedding.rows
        self.correlation = np.ascontiguousarray(embedding.correlation)
        self.parent_penalty = penalty * math.log(self.rows)
        # The smaller a residual variance, the fewer correct digits its logarithm has.
        least = np.linalg.cholesky(self.correlation).diagonal().min() ** 2
        self.tie = min(max(self.tie, self.rows * _ROUNDING / least), WIDEST_TIE)

    def local(self, child: int, parents: Parents) -> float:
        """The cost of one variable with these parents."""
        family = np.array([*parents, child])
        factor, failed = dpotrf(self.correlation[family[:, None], family], lower=True)
        unexplained = LEAST_VARIANCE if failed else factor[-1, -1] ** 2
        *of_parents, own = self.embedding.inflation[family].tolist()
        threshold = -math.expm1(-self.parent_penalty / self.rows) * own
        penalties = (math.log1p(-min(threshold * each, HIGHEST_THRESHOLD)) for each in of_parents)
        return self.rows * (math.log(unexplained) - sum(penalties))

    def fits(self, slots: int, room: int) -> Regressions:
        """One thread's arrays for the order search."""
        data = self.correlation, self.embedding.inflation, self.rows
        return new_regressions(*data, self.parent_penalty, slots, room)

    def first_order(self) -> Indices:
        """One of the most correlated pair, then always the variable that those before explain best.

        This is FLOP's start, a Cholesky factorisation that pivots on the least residual variance.
        It keeps neighbours together, whose edges a random order would hide.
        """
        count = len(self.correlation)
        strength = np.abs(self.correlation - np.eye(count)).max(axis=1)
        order = [int(np.argmax(strength >= strength.max() - _TIE))]
        factor, variances = np.empty((count, count)), np.ones(count)
        while (k := len(order) - 1) < count - 1 and not self.context.monitor.must_stop():
            last = order[k]
            covariance = self.correlation[last] - factor[:k, last] @ factor[:k]
            factor[k] = covariance / math.sqrt(variances[last])
            variances = np.maximum(variances - factor[k] ** 2, LEAST_VARIANCE)
            variances[last] = np.inf
            order.append(int(np.argmax(variances <= variances.min() * (1 + _TIE))))
        return np.array([*order, *sorted(set(range(count)).difference(order))])


class BlockBic(SetScore):
    """The degenerate Gaussian BIC (Andrews, Ramsey and Cooper 2019).

    A variable of d columns whose parents have k costs rows × ln det Σ + penalty × ln(rows) × d k,
    where Σ is the covariance of its residuals. Each count is multiplied by the variable's
    inflation.
    """

    def __init__(self, context: SearchContext, penalty: float, embedding: Embedding) -> None:
        super().__init__(context, penalty)
        self.embedding = embedding
        self._sizes = embedding.widths * embedding.inflation
        self._widest = np.cumsum(np.sort(embedding.widths)[::-1])

    def sketch(self) -> Sketch | None:
        """The same score on the likely edges, where the variables are many."""
        if len(self._sizes) <= SCREENED_VARIABLES:
            return None
        return Sketch(self, likely_edges(self.embedding))

    def fits(self, slots: int, room: int) -> DegenerateGaussianFits:
        """One thread's arrays for a search."""
        correlation, offsets, _, rows = self.embedding
        width = self._widest[: room + 2][-1]
        members, columns = np.empty(room + 2, np.int64), np.empty(width, np.int64)
        data = np.ascontiguousarray(correlation), offsets, self._sizes
        scratch = columns, np.empty((width, width))
        penalty = self.penalty * math.log(rows)
        return DegenerateGaussianFits(self.memory, members, *data, *scratch, rows, penalty)


def gaussian_bic(context: SearchContext, penalty: float) -> DecomposableScore:
    """For linear relations among the columns' numbers."""
    data = context.data
    if isinstance(data, Covariance):
        refuse_singular(context, moments := moments_of(context))
        correlation, inflation = moments.correlation, np.ones(len(data.names))
    elif data.has_missing:
        refuse_unordered(context, data)
        return _embedded(context, penalty, "numbers")
    else:
        correlation = positive_definite(correlation_of(context, data), data)
        inflation = inflation_of(data)
    offsets = np.arange(len(inflation) + 1)
    return LinearBic(context, penalty, Embedding(correlation, offsets, inflation, data.rows))


def mixed_bic(context: SearchContext, penalty: float) -> DecomposableScore:
    """For linear relations among numbers and the indicators of levels."""
    return _embedded(context, penalty, "indicators")


def copula_bic(context: SearchContext, penalty: float) -> DecomposableScore:
    """For ratings and skewed amounts that rise with linearly related normal variables."""
    return _embedded(context, penalty, "copula")


def basis_bic(context: SearchContext, penalty: float) -> DecomposableScore:
    """For curves, by a few functions of each quantity (Ramsey, Andrews and Spirtes 2025)."""
    return _embedded(context, penalty, "curves")


def _embedded(context: SearchContext, penalty: float, form: Form) -> DecomposableScore:
    embedding = embed(rows_of(context), form, context.monitor.must_stop)
    return (LinearBic if embedding.widths.max() == 1 else BlockBic)(context, penalty, embedding)
