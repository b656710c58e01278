"""Scores of rows that are pooled from experiments, with a context variable for each.

A variable is scored on the rows in which it was not set (Hauser and Bühlmann 2012). So two DAGs
cost the same only if no experiment tells them apart.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.knowledge.background import Knowledge
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.score.base import DecomposableScore, Parents, Sketch, rows_of
from causaldsl.discovery.score.user import ScoreInPython
from causaldsl.independence.embedding import (
    EM_TOLERANCE,
    PRIOR_ROWS,
    Form,
    embedded_rows,
    inflation_of,
)
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.kernels.regime_bic import RegimeFits, regime_cost
from causaldsl.kernels.set_scores import new_score_cache
from causaldsl.stats.incomplete import patterns_of, shrunk_moments
from causaldsl.stats.stand_ins import idle_contexts

_Make: TypeAlias = Callable[[SearchContext], DecomposableScore]
_LEVELS, _MISSED_OF_CURVES = 2.0, 0.015
_CACHED = 16  # For each pair. A cost takes no pass over the rows, so a large cache only slows it.


def _contexts(context: SearchContext) -> tuple[Flags, Flags, Flags]:
    """(p,) The contexts; (p, rows) where each is 1; and `[c, v]` whether context c sets v."""
    table, number, count = rows_of(context), context.knowledge.number, len(context.names)
    is_on, sets = np.zeros((count, table.rows), bool), np.zeros((count, count), bool)
    for name, targets in table.contexts:
        is_on[number[name]] = table.values[:, table.names.index(name)] > 0
        sets[number[name], [number[each] for each in targets if each in number]] = True
    return np.isin(context.names, [*dict(table.contexts)]), is_on, sets


class RegimeBic(DecomposableScore):
    """`kernels.regime_bic`. An experiment may shift a mechanism, or change all of it.

    A category pays more for a spread of its own, which changes with its parents' means though the
    mechanism stays. So do the means of a curve's further functions, which `result` sees to.
    """

    def __init__(self, context: SearchContext, make: _Make, form: Form, penalty: float) -> None:
        super().__init__(context)
        table, count, self._make = rows_of(context), len(context.names), make
        is_context, is_on, sets = _contexts(context)
        self.allowed = self.allowed & ~is_context
        settings, regime_of = patterns_of(is_on[is_context].T)
        numbers, firsts = embedded_rows(table, form)
        parts = [_with_ones(numbers, regime_of == k) for k in range(len(settings))]
        has_levels = np.isin(context.names, [each.name for each in table.columns if each.levels])
        tails = np.maximum(_LEVELS * has_levels, _tails(max(parts, key=np.size)[firsts[:-1]]))
        self._is_curve = ~np.isin(context.names, table.unordered) & (form == "curves")
        in_regime = np.zeros((count, len(settings)), bool)
        in_regime[is_context] = settings.T
        is_free, moments = ~(sets.T @ in_regime), np.array([*map(_moments, parts)])
        counted, total_of = patterns_of(is_free)
        moments = np.vstack([moments, np.tensordot(counted.astype(float), moments, 1)])
        columns = moments, total_of + len(parts), firsts, np.diff(firsts)
        regimes, self._regimes = (is_context, in_regime, is_free), len(parts)
        cell_penalty = penalty = penalty * math.log(table.rows)
        self._rows, self._penalty = (numbers, firsts, is_context, is_on, sets), penalty
        self._has_levels = has_levels
        ends = np.where(self._is_curve, firsts[:-1] + 1, firsts[1:])
        self._lines = [*map(range, firsts, ends)]
        if form == "curves":  # What a few functions miss of a curve moves with the parents.
            cell_penalty = 2 * penalty + _MISSED_OF_CURVES * table.rows
        self._data = *columns, *regimes, tails, inflation_of(table), penalty, cell_penalty
        self._memory, self._width = new_score_cache(2 * count, 0, _CACHED), len(parts[0])

    def result(self, families: Sequence[Parents]) -> Discovery:
        """Without the contexts that curves account for."""
        if self._is_curve.any():
            families = self._by_plain_values(families)
        return super().result([self._without_stand_ins(*each) for each in enumerate(families)])

    def _by_plain_values(self, families: Sequence[Parents]) -> list[list[int]]:
        """Without the contexts that show in no more than the further functions of a quantity."""
        fits = self.fits(1, 0)
        plain = fits._replace(
            cache=new_score_cache(2 * len(families), 0, _CACHED), widths=np.ones_like(fits.widths)
        )
        kept = [[*own] for own in families]
        for child in np.flatnonzero(self._is_curve).tolist():
            for v in (v for v in families[child] if fits.is_context[v]):
                fewer = [u for u in kept[child] if u != v]
                is_idle = _cost(plain, child, fewer) < _cost(plain, child, kept[child])
                if is_idle and not self.context.required[v, child]:
                    kept[child] = fewer
        return kept

    def _without_stand_ins(self, child: int, family: Parents) -> Parents:
        numbers, firsts, is_context, is_on, sets = self._rows
        contexts = [v for v in family if is_context[v] and not sets[v, child]]
        found = [c for c in contexts if not self.context.required[c, child]]
        lines = [k for v in family if not is_context[v] for k in self._lines[v]]
        if not (found and lines) or self._has_levels[child]:
            return family
        is_free = ~is_on[sets[:, child]].any(axis=0)
        values = numbers[[firsts[child], *lines]][:, is_free]
        idle = idle_contexts(
            values[0], values[1:], is_on[contexts][:, is_free].astype(np.float64), self._penalty
        )
        return [v for v in family if v not in found or contexts.index(v) not in idle]

    def expect_sets(self, sets: int) -> None:
        """Make room for each variable's cost with so many sets of parents."""
        self._memory = new_score_cache(len(self._memory.numbers), 2 * sets, _CACHED)

    def sketch(self) -> Sketch:
        """The usual score of all rows, in which a context only adds to what it points to."""
        return _sketch_of(self._make(self.context))

    def local(self, child: int, parents: Parents) -> float:
        """The cost of one variable with these parents."""
        fits = self.fits(1, len(parents))
        return _cost(fits, child, parents) - _cost(fits, child, ())

    def fits(self, slots: int, room: int) -> RegimeFits:
        """One thread's arrays for a search."""
        members, cells = np.empty(self._width, np.int64), np.empty(self._regimes, np.int64)
        return RegimeFits(
            self._memory, *self._data, members, cells, *np.empty((3, self._width, self._width))
        )


def _cost(fits: RegimeFits, child: int, parents: Parents) -> float:
    return regime_cost(fits, 0, child, np.array(parents, np.int64), len(parents))


def _sketch_of(pooled: DecomposableScore) -> Sketch:
    return pooled.sketch() or Sketch(pooled, np.ones(pooled.allowed.shape, bool))


def _with_ones(numbers: Floats, is_kept: Flags) -> Floats:
    """Some rows of the (w, rows) numbers, with a last line of ones."""
    part = np.ones((len(numbers) + 1, np.count_nonzero(is_kept)))
    numbers.take(np.flatnonzero(is_kept), axis=1, out=part[:-1], mode="clip")  # Needs no buffer.
    return part


def _moments(numbers: Floats) -> Floats:
    """The sums of products of (p, rows) numbers. With gaps, they are those that EM expects."""
    if not np.isnan(numbers).any():
        return np.asarray(numbers @ numbers.T)
    means, sd = np.nanmean(numbers, axis=1), np.nanstd(numbers, axis=1)
    varies, covariance = sd > 1e-9, np.zeros((len(sd), len(sd)))
    standard = (numbers[varies].T - means[varies]) / sd[varies]
    shift, own = shrunk_moments(standard, PRIOR_ROWS, EM_TOLERANCE)
    means[varies] += shift * sd[varies]
    covariance[np.ix_(varies, varies)] = own * np.outer(sd[varies], sd[varies])
    return np.asarray(numbers.shape[1] * (covariance + np.outer(means, means)))


def _tails(numbers: Floats) -> Floats:
    """(p,) (κ − 1) / 2 and at least 1, for the kurtosis κ of each variable or of its residual."""
    is_gap = np.isnan(numbers)
    values = numbers - numbers.mean(axis=1, keepdims=True, where=~is_gap if is_gap.any() else True)
    values[is_gap] = 0
    residuals = np.linalg.inv(values @ values.T + np.eye(len(values))) @ values
    return np.asarray(np.maximum((np.maximum(_kurtosis(values), _kurtosis(residuals)) - 1) / 2, 1))


def _kurtosis(centred: Floats) -> Floats:
    """Of each line, which it overwrites."""
    squares = np.square(centred, out=centred)
    squares += 1e-100
    return np.asarray(np.vecdot(squares, squares) / squares.shape[1] / squares.mean(axis=1) ** 2)


class WhereNotSet(ScoreInPython):
    """Any other score, made anew by `make` for the rows of each variable that experiments set."""

    def __init__(self, context: SearchContext, make: _Make) -> None:
        super().__init__(context)
        table, self._pooled = rows_of(context), make(context)
        is_context, is_on, sets = _contexts(context)
        self.figure, self._parts = self._pooled.figure, [self._pooled] * len(sets)
        self.allowed = self._pooled.allowed = self._pooled.allowed & ~is_context
        patterns, pattern_of = patterns_of(sets.T)
        for k in np.flatnonzero(patterns.any(axis=1)):
            part = make(_on_rows(context, table.where(~is_on[patterns[k]].any(axis=0))))
            for v in np.flatnonzero(pattern_of == k):
                self._parts[v] = part

    def sketch(self) -> Sketch:
        """The compiled score of all rows, in which a context only adds to what it sets."""
        return _sketch_of(self._pooled)

    def _cost(self, child: int, parents: tuple[int, ...]) -> float:
        part, names = self._parts[child], self.context.names
        number = part.context.knowledge.number
        own = [number[names[v]] for v in parents if names[v] in number]
        # What is constant in these rows explains nothing, and must not come free.
        idle = len(parents) - len(own)
        return idle + (
            part.local(number[names[child]], own) if names[child] in number else len(own)
        )


def _on_rows(context: SearchContext, table: Table) -> SearchContext:
    """The context of the columns that vary in some rows."""
    is_constant = np.nanmax(table.values, axis=0) == np.nanmin(table.values, axis=0)
    table = table.without(np.array(table.names)[is_constant])
    knowledge = Knowledge(None, sorted(table.names), hidden_causes=False)
    return replace(context, source=table, knowledge=knowledge, untested=set())
