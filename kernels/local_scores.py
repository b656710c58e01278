"""The interface between the score-based searches and the decomposable scores.

A cost is the local score of a child given its parents, on the scale of −2 log L: lower is better.
`fits` is a named tuple of one score's arrays, and its class selects the score's kernels. It has
some slots, each holding the fit of one child on its parents.

A score must list a kernel under `cost_of`. The other steps then work by scoring one parent set
after another, so it pays to cache costs. A score that can update a fit, as `Regressions` can,
keeps a state in each slot and lists its own steps.

The parents are `parents[:size]`, in no particular order. The array has space for one more.
"""

from typing import Any, NamedTuple

from causaldsl.kernels.arrays import Flags, Indices
from causaldsl.kernels.gaussian_bic import (
    Regressions,
    best_regressor,
    change_regression,
    clear_regression,
    copy_regression,
    regression_cost,
    regressor_improves,
    worst_regressor,
)
from causaldsl.kernels.jit import by_tag, kernel
from causaldsl.kernels.regime_bic import RegimeFits, regime_cost
from causaldsl.kernels.set_scores import (
    ConditionalGaussianFits,
    DegenerateGaussianFits,
    DiscreteFits,
    family_cost,
)

_MARGIN = 1e-7  # A change must gain more than rounding, and of equals the first is taken.


class Callback(NamedTuple):
    """A score in Python: `function(child, size)`, a ctypes callback, reads `parents[:size]`."""

    function: Any  # ctypes.CFUNCTYPE(c_double, c_int64, c_int64)
    parents: Indices


@kernel
def _callback_cost(fits: Callback, slot: int, child: int, parents: Indices, size: int) -> float:
    for j in range(size):
        fits.parents[j] = parents[j]
    cost: float = fits.function(child, size)
    return cost


@by_tag(
    {
        Regressions: regression_cost,
        DiscreteFits: family_cost,
        DegenerateGaussianFits: family_cost,
        ConditionalGaussianFits: family_cost,
        RegimeFits: regime_cost,
        Callback: _callback_cost,
    }
)
def cost_of(fits: Any, slot: int, child: int, parents: Indices, size: int) -> float:
    """The local score of the child with the first `size` parents. Infinity rules a set out."""
    raise NotImplementedError


@by_tag({Regressions: clear_regression})
def clear_fit(fits: Any, slot: int, child: int) -> None:
    """Start a slot's fit of the child, without parents."""


@by_tag({Regressions: copy_regression})
def copy_fit(fits: Any, source: int, target: int, size: int) -> None:
    """Copy the fit in slot `source`, which has `size` parents, to slot `target`."""


@by_tag({Regressions: change_regression})
def change_fit(fits: Any, slot: int, child: int, parents: Indices, position: int) -> None:
    """Add a parent to a slot's fit, or remove one. Here all of `parents` count.

    If `position` is -1, the last parent is the new one. Otherwise `parents[position]` is about to
    be removed, and the last parent to take its position.
    """


@kernel
def fit_family(fits: Any, slot: int, child: int, parents: Indices, size: int) -> float:
    """Fit the child on its parents afresh, and return the cost."""
    clear_fit(fits, slot, child)
    for j in range(size):
        change_fit(fits, slot, child, parents[: j + 1], -1)
    return cost_of(fits, slot, child, parents, size)


@by_tag({Regressions: regressor_improves})
def addition_improves(
    fits: Any, slot: int, child: int, parents: Indices, size: int, other: int
) -> bool:
    """Whether the cost falls if `other` joins the parents."""
    parents[size] = other
    cost = cost_of(fits, slot, child, parents, size)
    return cost_of(fits, slot, child, parents, size + 1) < cost - _MARGIN


@by_tag({Regressions: best_regressor})
def best_addition(
    fits: Any, slot: int, child: int, parents: Indices, size: int, before: Flags, free: Flags
) -> int:
    """The forward step: the variable, `before` and `free`, that lowers the cost most, or -1."""
    best, least = -1, cost_of(fits, slot, child, parents, size)
    for other in range(len(before)):
        if before[other] and free[other]:
            parents[size] = other
            cost = cost_of(fits, slot, child, parents, size + 1)
            if cost < least - _MARGIN:
                best, least = other, cost
    return best


@by_tag({Regressions: worst_regressor})
def best_removal(
    fits: Any, slot: int, child: int, parents: Indices, size: int, required: Flags
) -> int:
    """The backward step: the position of the parent whose removal lowers the cost most, or -1.

    A `required` parent is never removed.
    """
    best, least = -1, cost_of(fits, slot, child, parents, size)
    for position in range(size):
        parent = parents[position]
        if not required[parent]:
            parents[position] = parents[size - 1]
            cost = cost_of(fits, slot, child, parents, size - 1)
            parents[position] = parent
            if cost < least - _MARGIN:
                best, least = position, cost
    return best
