"""Arrows that a linear score draws only to stand in for a curve.

An experiment that moves a parent moves the child along its curve, where a line has another slope
and intercept, and a count another spread. A linear score takes that for a change of mechanism.
Likewise a relative of the parent makes up for part of the bend, and passes for a further cause.
"""

import math
from collections.abc import Sequence

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.least_squares import partial_out
from causaldsl.stats.splines import spline_term

_FUNCTIONS, _FEWEST_VALUES, _FEWEST_ROWS = 8, 4, 100
_DEGREE, _LEFT_OVER = 5, 0.25
_DEVIATIONS, _TINY = 5.0, 1e-12


def idle_contexts(child: Floats, parents: Floats, contexts: Floats, penalty: float) -> list[int]:
    """Which of the (c, rows) contexts show no change once the (k, rows) parents may act by curves.

    Where a context all but follows from the parents, curves would absorb a true change too. So they
    must first fit better than lines that differ by context.
    """
    is_whole = ~(np.isnan(child) | np.isnan(parents).any(axis=0))
    child, parents, contexts = child[is_whole], parents[:, is_whole], contexts[:, is_whole]
    if len(child) < _FEWEST_ROWS or not len(bends := _bends(parents)):
        return []
    lines = np.vstack([np.ones(len(child)), parents])
    changes = [own * lines for own in contexts]
    if len(parents) > 1:  # As for a link function.
        bends = np.vstack([bends, _bends((child - _left(child, [lines, bends]))[None])])
    if not _are_needed(bends, child, [lines, *changes]):
        return []
    found: list[int] = []
    for c, change in enumerate(changes):
        others = [own for k, own in enumerate(changes) if k != c and k not in found]
        left = _left(np.vstack([child, change]), [lines, bends, *others])
        spread = _left(abs(left[0]), [lines, bends, *others])
        if max(*_chi_squares(left[0], left[1:]), *_chi_squares(spread, left[1:2])) < penalty:
            found.append(c)
    return found


def bend_behind_edge(child: Floats, parents: Floats) -> int | None:
    """The most curved of the (k, rows) parents, if curves leave another with nothing to explain."""
    is_whole = ~(np.isnan(child) | np.isnan(parents).any(axis=0))
    child, parents, count = child[is_whole], parents[:, is_whole], len(parents)
    if (rows := len(child)) < max(_FEWEST_ROWS, 10 * count * _DEGREE):
        return None
    squashed = np.tanh(parents / 2)
    powers = np.cumprod([squashed] * (_DEGREE - 1), axis=0) * squashed
    terms = np.vstack([parents, *powers, np.ones(rows), child])
    gram, owner = terms @ terms.T, np.r_[np.tile(np.arange(count), _DEGREE), -1]
    is_line = (np.arange(len(owner)) < count) | (owner < 0)

    def deviance(is_used: Flags) -> float:
        used = np.flatnonzero(is_used)
        fitted = gram[-1, used] @ np.linalg.lstsq(gram[np.ix_(used, used)], gram[used, -1])[0]
        return rows * math.log(max(gram[-1, -1] - fitted, _TINY))

    straight = deviance(is_line)
    for k in range(count):
        is_other = owner != k
        among_lines = deviance(is_line & is_other) - straight
        among_curves = deviance(is_other) - deviance(is_other | is_line)
        if among_lines > 2 * math.log(rows) and among_curves < _LEFT_OVER * among_lines:
            return min(range(count), key=lambda j: deviance(is_line | (owner == j)))
    return None


def _bends(quantities: Floats) -> Floats:
    """(functions, rows) The smoothest splines of each, but for its line."""
    splines = (
        spline_term(own).basis for own in quantities if len(np.unique(own)) >= _FEWEST_VALUES
    )
    return np.vstack([quantities[:0], *(own[1:_FUNCTIONS] for own in splines)])


def _left(values: Floats, terms: Sequence[Floats]) -> Floats:
    """The residuals of (rows,) or (m, rows) values from blocks of (functions, rows)."""
    return partial_out(values.T, np.vstack(terms).T).T


def _are_needed(bends: Floats, child: Floats, terms: list[Floats]) -> bool:
    """Whether the mean bends beyond chance, or the spread follows the parents."""
    straight = _left(child, terms)
    curved = _left(child, [*terms, bends])
    shifts = [own[:1] for own in terms]
    spreads = _left(abs(curved), shifts), _left(abs(curved), [*shifts, terms[0], bends])
    dof = len(bends) + len(terms[0])
    return any(
        len(child) * (before @ before - after @ after)
        > (dof + _DEVIATIONS * math.sqrt(2 * dof)) * (after @ after)
        for before, after in [(straight, curved), spreads]
    )


def _chi_squares(residual: Floats, terms: Floats) -> Floats:
    """Wald's (Σ r t)² / Σ e² t² for each term t that leaves e, with White's (1980) variance."""
    cross = terms @ residual
    products = terms * (residual - terms * (cross / (np.vecdot(terms, terms) + _TINY))[:, None])
    return np.asarray(cross**2 / (np.vecdot(products, products) + _TINY))
