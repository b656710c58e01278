"""The equilibrium of a feedback loop: for each unit, the one solution of its equations v = f(v).

A linear loop, v = Bv + f(0), is solved exactly. In any other, each setting of the discrete members
is tried, and Newton's method finds the continuous ones from several starts. That cannot prove a
solution unique, but a unit with none or with two is refused.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np

from causaldsl.errors import UsageError
from causaldsl.ir import formulas as ir
from causaldsl.ir.arrays import (
    Column,
    DrawFunction,
    Numbers,
    as_numbers,
    places_among,
    valid_arguments,
)
from causaldsl.ir.evaluation import Mask
from causaldsl.ir.linear import number_of
from causaldsl.ir.loops import slopes_on
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, shown
from causaldsl.kernels.arrays import Floats
from causaldsl.limits import current_limits, limit_error
from causaldsl.simulation.network import WorldNetwork, WorldNode

_SINGULAR, _SOLVED, _DISTINCT, _STEP = 1e-10, 1e-11, 1e-5, 1e-7
_ITERATIONS, _HALVINGS, _FAR = 60, 12, 10.0


def loop_slopes(model: Model, loop: Sequence[WorldNode]) -> Floats | None:
    """B, of shape (members, members) with a row for each equation, if the loop is linear."""
    matrix = np.zeros((len(loop), len(loop)))
    for row, node in zip(matrix, loop, strict=True):
        inner = {name: loop.index(each) for name, each in node.parents.items() if each in loop}
        if node.levels or not isinstance(node.mechanism, Equation):
            return None
        if (slopes := slopes_on(model, node.mechanism.formula, inner)) is None:
            return None
        for name, form in slopes.items():
            if (slope := number_of(form)) is None:
                return None
            row[inner[name]] = slope
    # Eigenvalues do not depend on the variables' units, as a condition number does.
    if abs(1 - np.linalg.eigvals(matrix)).min() < _SINGULAR:
        raise UsageError(
            f"the equations of {_names(loop)} have no unique solution: the gain round their loop "
            "is 1. Change a coefficient, or model the steps with `time t`"
        )
    return matrix


def _names(loop: Sequence[WorldNode]) -> str:
    return listing(sorted({node.name for node in loop}))


def equilibrium(
    network: WorldNetwork,
    loop: Sequence[WorldNode],
    known: Mapping[WorldNode, Numbers],
    draws: Callable[[WorldNode], DrawFunction],
    size: int,
) -> dict[WorldNode, Floats]:
    """The stored values of the loop's members in `size` units, from those of its parents."""
    sides = [_RightSide(network, node, known, draws(node), size) for node in loop]

    def right_sides(values: Floats, rows: slice | Numbers) -> Floats:
        trial = dict(zip(loop, values, strict=True))
        return np.array([np.broadcast_to(side.at(trial, rows), values.shape[1]) for side in sides])

    with np.errstate(all="ignore"):
        if (slopes := loop_slopes(network.model, loop)) is not None:
            offsets = right_sides(np.zeros((len(loop), size)), slice(None))
            solution = np.linalg.inv(np.eye(len(loop)) - slopes) @ offsets
        else:
            solution = _only_solution(loop, right_sides, size)
    if not np.isfinite(solution).all():
        raise UsageError(
            f"no solution of the equations of {_names(loop)} was found for "
            f"{np.isnan(solution).any(axis=0).mean():.1%} of the units; a cyclic model needs "
            "exactly one. For a system that does not settle, model the steps with `time t`"
        )
    return dict(zip(loop, solution, strict=True))


class _RightSide:
    """One member's equation as a function of the members, with each unit's noise held fixed."""

    def __init__(
        self,
        network: WorldNetwork,
        node: WorldNode,
        known: Mapping[WorldNode, Numbers],
        draw: DrawFunction,
        size: int,
    ) -> None:
        self._evaluator, self._node, self._known = network.evaluator, node, known
        self._noises: dict[int, Floats] = {}
        inner = {name for name, parent in node.parents.items() if parent.loop is node.loop}
        self._responsive = {id(d) for d in node.draws if inner.intersection(ir.variables_in(d))}
        unsettled = (d for d in node.draws if d.distribution not in _STANDARD)
        if not isinstance(node.mechanism, Equation) or any(
            id(each) in self._responsive for each in unsettled
        ):
            raise UsageError(
                f"the distribution of {shown(node.name)} depends on its own loop, which does not "
                "say what one unit does at other values; write the noise out, as in "
                "y := Uniform(0, 1) < logistic(x)"
            )
        self._formula = node.mechanism.formula

        def first_draw(part: ir.Draw, arguments: Sequence[Column], live: Mask) -> Numbers:
            if id(part) in self._responsive:
                numbers = [*_STANDARD[part.distribution][0]]
            else:
                numbers = valid_arguments(part.distribution, arguments, live)
            self._noises[id(part)] = np.broadcast_to(draw(part, numbers, live), size)
            return self._noises[id(part)]

        start = {member: np.full(size, _first_value(member)) for member in node.loop}
        self._evaluate(start, slice(None), first_draw)

    def at(self, trial: Mapping[WorldNode, Numbers], rows: slice | Numbers) -> Numbers:
        """The stored value that it gives in these rows, which is NaN where it gives none."""

        def drawn(part: ir.Draw, arguments: Sequence[Column], _: Mask) -> Numbers:
            noise = self._noises[id(part)][rows]
            if id(part) not in self._responsive:
                return noise
            return _STANDARD[part.distribution][1](noise, *map(as_numbers, arguments))

        column = self._evaluate(trial, rows, drawn)
        if not self._node.has_labels:
            return as_numbers(column)
        return np.where((places := places_among(column, self._node.levels)) < 0, np.nan, places)

    def _evaluate(
        self, trial: Mapping[WorldNode, Numbers], rows: slice | Numbers, draw: DrawFunction
    ) -> Column:
        def leaf(variable: ir.Variable) -> Column:
            parent = self._node.parents[variable.name]
            if parent in trial:
                return parent.column(trial[parent])
            stored = self._known[parent]
            return parent.column(stored[rows] if np.ndim(stored) else stored)

        with self._node.naming_errors():
            return self._evaluator.evaluate(self._formula, leaf, draw)


def _scaled(noise: Numbers, location: Numbers, scale: Numbers) -> Numbers:
    return location + noise * np.where(scale > 0, scale, np.nan)


_STANDARD: Mapping[str, tuple[tuple[float, ...], Callable[..., Numbers]]] = {
    "Normal": ((0.0, 1.0), _scaled),
    "Laplace": ((0.0, 1.0), _scaled),
    "Uniform": ((0.0, 1.0), lambda noise, low, high: _scaled(noise, low, high - low)),
    "Exponential": ((1.0,), lambda noise, rate: _scaled(noise, 0, 1 / rate)),
    "LogNormal": ((0.0, 1.0), lambda noise, *both: np.exp(_scaled(np.log(noise), *both))),
}
"""The arguments of each family's standard noise, and how a draw follows from that."""


def _first_value(node: WorldNode) -> float:
    return _stored_levels(node)[0] if node.levels else 1.0


def _stored_levels(node: WorldNode) -> list[float]:
    return [float(k if node.has_labels else level) for k, level in enumerate(node.levels)]


_System = Callable[[Floats, slice | Numbers], Floats]


def _only_solution(loop: Sequence[WorldNode], right_sides: _System, size: int) -> Floats:
    """(members, units), with NaN where there is none."""
    found = np.full((len(loop), size), np.nan)
    is_free = np.array([not node.levels for node in loop])
    for start in _starts(loop, found):
        solution = _newton(right_sides, start, is_free)
        differs = (abs(solution - found) > _DISTINCT * (1 + abs(found))).any(axis=0)
        if differs.any():
            one, other = (_described(loop, each[:, differs.argmax()]) for each in (found, solution))
            raise UsageError(
                f"the equations of {_names(loop)} have no unique solution: in one unit both {one} "
                f"and {other} solve them. Weaken the feedback, or model the steps with `time t`"
            )
        np.copyto(found, solution, where=np.isnan(found))
    return found


def _starts(loop: Sequence[WorldNode], found: Floats) -> Iterator[Floats]:
    """Each setting of the discrete members, with the others at 1 and far from what is `found`."""
    settings = [_stored_levels(node) or [np.nan] for node in loop]
    if prod(map(len, settings)) > (most := current_limits().loop_settings):
        message = f"the loop of {_names(loop)} has over {most:,} settings to try"
        raise limit_error("loop_settings", message)
    signs = np.resize([1.0, -1.0], (len(loop), 1))
    for setting in product(*settings):
        fixed = np.array(setting)[:, None]
        yield np.broadcast_to(np.nan_to_num(fixed, nan=1.0), found.shape).copy()
        for direction in (1, -1, signs, -signs) if np.isnan(fixed).any() else ():
            far = _FAR * direction * (1 + abs(np.nan_to_num(found)))
            yield np.where(np.isnan(fixed), far, fixed)


def _newton(right_sides: _System, values: Floats, is_free: Numbers) -> Floats:
    """Damped Newton steps on the free members, with a Jacobian of differences. NaN if they fail."""
    rows, solved = np.arange(values.shape[1]), np.full(values.shape, np.nan)
    free, misfit = np.flatnonzero(is_free), right_sides(values, slice(None)) - values
    for _ in range(_ITERATIONS):
        is_met = abs(misfit) <= _SOLVED * (1 + abs(values))
        solved[:, rows[is_met.all(axis=0)]] = values[:, is_met.all(axis=0)]
        going = ~is_met[free].all(axis=0) & np.isfinite(misfit[free]).all(axis=0)
        rows, values, misfit = rows[going], values[:, going], misfit[:, going]
        if not len(rows):
            break
        jacobian = np.empty((len(rows), len(free), len(free)))
        for k, member in enumerate(free):
            moved = values.copy()
            moved[member] += (change := _STEP * (1 + abs(values[member])))
            jacobian[:, :, k] = ((right_sides(moved, rows) - moved - misfit)[free] / change).T
        # Where it is singular, a plain iteration v <- f(v) takes the place of the step.
        jacobian[~(abs(np.linalg.det(jacobian)) > _SINGULAR)] = -np.eye(len(free))
        step = np.zeros(values.shape)
        step[free] = -np.linalg.solve(jacobian, misfit[free].T[:, :, None])[:, :, 0].T
        before, waiting = (misfit[free] ** 2).sum(axis=0), np.arange(len(rows))
        for _ in range(_HALVINGS):
            trial = values[:, waiting] + step[:, waiting]
            left = right_sides(trial, rows[waiting]) - trial
            gains = (left[free] ** 2).sum(axis=0) < before[waiting]
            values[:, waiting[gains]], misfit[:, waiting[gains]] = trial[:, gains], left[:, gains]
            if not len(waiting := waiting[~gains]):
                break
            step /= 2
        # At a jump or a dip no step gains, and an iteration may get past it.
        values[np.ix_(free, waiting)] += misfit[np.ix_(free, waiting)]
        misfit[:, waiting] = right_sides(values[:, waiting], rows[waiting]) - values[:, waiting]
    return solved


def _described(loop: Sequence[WorldNode], values: Floats) -> str:
    pairs = zip(loop, values.tolist(), strict=True)
    shown_values = (
        f"{node.name} = {node.levels[int(value)] if node.has_labels else f'{value:.4g}'}"
        for node, value in pairs
    )
    return f"({', '.join(shown_values)})"
