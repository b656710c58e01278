"""The search for one formula: islands that evolve apart, meet, and start afresh when stuck."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np

from causaldsl.errors import unknown
from causaldsl.kernels import programs as p
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.evolution import Island, description_length, evolve, new_island, offer
from causaldsl.runtime.threads import Workers

OPERATIONS: Mapping[str, tuple[int, ...]] = {
    "+": (p.ADD, p.ADD, p.SHIFT, p.SHIFT, p.SHIFT),
    "-": (p.SUBTRACT,),
    "*": (p.MULTIPLY,) * 5 + (p.SCALE,),
    "/": (p.DIVIDE,) * 4 + (p.INVERSE, p.INVERSE),
    "^": (p.SQUARE, p.SQUARE, p.POWER, p.POWER),
    "sqrt": (p.SQRT,),
    "exp": (p.EXP,) * 3,
    "log": (p.LOG,),
    "sin": (p.SIN,),
    "cos": (p.COS,),
    "tanh": (p.TANH,),
    "abs": (p.ABS,),
    "logistic": (p.LOGISTIC,),
    "min": (p.MIN,),
    "max": (p.MAX,),
}
"""The operations of each operator, as often as they are to be drawn."""

_ISLANDS, _CHILDREN = 4, 1_200
_MOST_ROUNDS, _STUCK, _GAIN, _NEAR = 60, 2, 1.0, 5.0
_OF_VARIANCE, _OF_SQUARE, _LAST_STEPS = 1e-18, 1e-23, 100


def operations_of(operators: Collection[str] | None) -> Indices:
    """Those of the operators, by default of all."""
    for name in set(operators or ()).difference(OPERATIONS):
        raise unknown("operator", str(name), OPERATIONS)
    chosen = (own for name, own in OPERATIONS.items() if operators is None or name in operators)
    return np.array([each for own in chosen for each in own] or [p.SCALE], np.int64)


class Rows(NamedTuple):
    """`inputs` (m, n), and the `target` and `weights` (n,), in a random order."""

    inputs: Floats
    target: Floats
    weights: Floats
    is_binary: bool

    def part(self, rows: slice) -> "Rows":
        """Some of them."""
        return Rows(self.inputs[:, rows], self.target[rows], self.weights[rows], self.is_binary)

    @property
    def least_loss(self) -> float:
        """For one row. A smaller loss is rounding."""
        squares = _OF_VARIANCE * self.target.var() + _OF_SQUARE * self.target**2
        return float(np.mean(squares * self.weights**2)) + 1e-300

    def predicted(self, program: Floats) -> Floats:
        """The program's value in each row; NaN in all unless it `has_values`."""
        fitting, values = p.new_fitting(*self), np.full(len(self.target), np.nan)
        if has_values(fitting, program):
            p.predict(fitting, program, values)
        return values


def has_values(fitting: p.Fitting, program: Floats) -> bool:
    """Evaluate it. False if it has a pole among the rows, or some part of it is not finite."""
    nodes = fitting.values[: int(program[p.OPERATION, -1])]
    return p.evaluate(fitting, program, len(fitting.target)) and bool(np.isfinite(nodes).all())


class Fitted(NamedTuple):
    """A program with its best constants, and its description `length` in nats."""

    length: float
    program: Floats


def refitted(programs: Collection[Floats], rows: Rows) -> list[Fitted]:
    """Those that have a value in all of these rows, with the constants that fit them."""
    fitting, count, found = p.new_fitting(*rows), len(rows.target), []
    for program in (each.copy() for each in programs):
        loss = max(p.fit_constants(fitting, program, count, _LAST_STEPS), rows.least_loss * count)
        found.append(Fitted(description_length(program, loss, count, rows.is_binary), program))
    return [each for each in found if each.length < np.inf and has_values(fitting, each.program)]


def shortest(found: Collection[Fitted]) -> Fitted:
    """The one of least description length."""
    return min(found, key=lambda each: each.length)


def front(found: Collection[Fitted]) -> list[Fitted]:
    """By size, those that are nearly as short as every smaller one, or shorter."""
    kept, least = [], np.inf
    for each in sorted(found, key=lambda each: (each.program[p.OPERATION, -1], each.length)):
        if each.length < least + _NEAR:
            kept.append(each)
        least = min(least, each.length)
    return kept


def linear_program(inputs: int) -> Floats:
    """A term for each input, or for as many as fit."""
    program, count = np.zeros((3, p.LONGEST + 1)), min(inputs, p.LONGEST // 2)
    program[p.OPERATION, : 2 * count] = np.ravel([(p.INPUT + j, p.TERM) for j in range(count)])
    program[p.OPERATION, -1] = 2 * count
    return program


class FormulaSearch(NamedTuple):
    """How to search. `goes_on` is shown the best program after each round."""

    operations: Indices
    random: np.random.Generator
    workers: Workers
    goes_on: Callable[[Floats], bool]

    def best_of_each_size(self, rows: Rows, starts: Collection[Floats]) -> list[Floats]:
        """Evolve until some rounds in a row gain nothing. The threads never change the result.

        Half of the islands share all that is best. The others keep to themselves, and are emptied
        once they are stuck, since an early approximation can crowd out the true form.
        """
        fittings = [p.new_fitting(*rows) for _ in range(_ISLANDS)]
        known = self._island(rows, fittings[0], starts)
        islands = [self._island(rows, own, ()) for own in fittings]
        least, idle, stuck = np.inf, 0, np.zeros(_ISLANDS, int)
        for _ in range(_MOST_ROUNDS if len(rows.inputs) else 0):
            for island in islands[: _ISLANDS // 2]:
                _admit(island, known)
            before = np.array([each.lengths.min() for each in islands])
            self.workers.each(lambda k: evolve(islands[k], fittings[k], _CHILDREN), range(_ISLANDS))
            stuck = (stuck + 1) * [
                a.lengths.min() > b - _GAIN for a, b in zip(islands, before, strict=True)
            ]
            for k, island in enumerate(islands):
                _admit(known, island)
                if k >= _ISLANDS // 2 and stuck[k] >= _STUCK:
                    islands[k], stuck[k] = self._island(rows, fittings[k], ()), 0
            idle = idle + 1 if known.lengths.min() > least - _GAIN else 0
            least = known.lengths.min()
            best = known.programs[np.unravel_index(known.lengths.argmin(), known.lengths.shape)]
            # The longer the best program, the likelier it is to be an approximation.
            if not self.goes_on(best) or idle > best[p.OPERATION, -1]:
                break
        sizes = np.flatnonzero(known.lengths.min(axis=1) < np.inf)
        return [*known.programs[sizes, known.lengths[sizes].argmin(axis=1)]]

    def _island(self, rows: Rows, fitting: p.Fitting, programs: Collection[Floats]) -> Island:
        seed = int(self.random.integers(2**62))
        island = new_island(self.operations, len(rows.inputs), rows.least_loss, seed)
        for program in np.zeros(island.child.shape), *programs:
            offer(island, fitting, program.copy(), False)
        return island


def _admit(island: Island, other: Island) -> None:
    """Of each size, the other's best takes the place of the island's worst if it beats them all."""
    sizes = np.flatnonzero(other.lengths.min(axis=1) < island.lengths.min(axis=1) - 1e-6)
    theirs, worst = other.lengths[sizes].argmin(axis=1), island.lengths[sizes].argmax(axis=1)
    island.lengths[sizes, worst] = other.lengths[sizes, theirs]
    island.programs[sizes, worst] = other.programs[sizes, theirs]
