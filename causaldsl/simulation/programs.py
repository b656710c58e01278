"""A process's mechanisms as a program for `kernels.recurrence`.

A series with labels holds their codes. A draw whose shape is fixed is made beforehand, by NumPy, on
a line of noise; the others are functions of a uniform or standard line. So the same seed gives the
same noise under any intervention.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import count
from typing import NamedTuple

import numpy as np

from causaldsl.errors import UsageError
from causaldsl.ir import formulas as ir
from causaldsl.ir.distributions import DISTRIBUTIONS, requirements
from causaldsl.ir.functions import FUNCTIONS
from causaldsl.ir.indices import indexed, lag_of, lagged, series_of
from causaldsl.ir.linear import constant_value
from causaldsl.ir.mechanisms import Equation, ProbabilityTable
from causaldsl.ir.model import Model
from causaldsl.ir.names import shown
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.recurrence import OPERATIONS, STEP

Register = int


class Noise(NamedTuple):
    """A line of noise: where its stream is in the model, and how to draw so many values."""

    place: tuple[object, ...]
    draw: Callable[[np.random.Generator, int], Floats]


class Program:
    """Instructions, added one mechanism at a time, parents first.

    Attributes:
        lines: The number of each variable's line of cells, by its name without a lag.
        noises: The lines that follow those.
    """

    def __init__(self, model: Model, names: Sequence[str]) -> None:
        self._model, self.lines = model, {name: line for line, name in enumerate(names)}
        self.noises: list[Noise] = []
        self._instructions: list[tuple[int, int, int, int, int]] = []
        self._registers: list[float] = [0.0]
        self._constants: dict[float, Register] = {}
        self._values: dict[str, Register] = {}
        self._place: tuple[object, ...] = ()
        self._draws: Iterator[int] = count()
        self._standard: Mapping[int, Register] = {}

    def arrays(self) -> tuple[Indices, Floats]:
        """The instructions, and the registers as they start."""
        return np.array(self._instructions, np.int64).reshape(-1, 5), np.array(self._registers)

    def assign(
        self,
        mechanism: Equation | ProbabilityTable,
        policy: str | None = None,
        steps: tuple[float, float] | None = None,
        tied: Mapping[int, Register] | None = None,
    ) -> None:
        """Give a series its value or, within these `steps`, another in place of the last.

        `tied` has the standard noise of normal draws that are correlated with others, by their id.
        """
        name = mechanism.variable
        self._place, self._draws, self._standard = (series_of(name), policy), count(), tied or {}
        levels = self._levels(name)
        if isinstance(mechanism, ProbabilityTable):
            value = self._level_at(self._table(mechanism), levels)
        else:
            value = ir.run(self._compile(mechanism.formula, levels))
        if steps and name in self._values:
            is_late = self._emit(">=", STEP, self.constant(steps[0]))
            is_on = self._emit("*", is_late, self._emit("<=", STEP, self.constant(steps[1])))
            value = self._emit("if", is_on, value, self._values[name])
        self._values[name] = value

    def store(self, name: str) -> None:
        """Write a series' value to its line."""
        line = self.lines[series_of(name)]
        self._instructions.append((OPERATIONS.index("store"), self._values[name], line, 0, 0))

    def constant(self, value: float) -> Register:
        """The register that holds a number."""
        if value not in self._constants:
            self._constants[value] = len(self._registers)
            self._registers.append(value)
        return self._constants[value]

    def noise(
        self, place: tuple[object, ...], draw: Callable[[np.random.Generator, int], Floats]
    ) -> Register:
        """The register that reads a new line of noise."""
        self.noises.append(Noise(place, draw))
        return self._emit("load", len(self.lines) + len(self.noises) - 1, 0)

    def combination(self, terms: Sequence[tuple[float, Register]]) -> Register:
        """Σ weight × register."""
        total = self.constant(0)
        for weight, register in terms:
            total = self._emit("multiply-add", self.constant(weight), register, total)
        return total

    def _emit(self, operation: str, a: int, b: int = STEP, c: int = STEP) -> Register:
        self._registers.append(0.0)
        self._instructions.append((OPERATIONS.index(operation), len(self._registers) - 1, a, b, c))
        return len(self._registers) - 1

    def _levels(self, name: str) -> tuple[ir.Value, ...]:
        return self._model.levels_of(lagged(series_of(name)) if indexed(name) else name)

    def _labels(self, formula: ir.Formula) -> tuple[ir.Value, ...]:
        own = (self._levels(b.name) for b in ir.branches_of(formula) if isinstance(b, ir.Variable))
        return next(filter(ir.has_labels, own), ())

    def _read(self, name: str) -> Register:
        if name not in self._values:
            self._values[name] = self._emit("load", self.lines[series_of(name)], lag_of(name))
        return self._values[name]

    def _level(self, value: ir.Value, levels: Sequence[ir.Value]) -> Register:
        if ir.has_labels(levels) and value in levels:
            return self.constant(levels.index(value))
        if isinstance(value, str):
            raise UsageError(
                f"to simulate a process, declare the levels that {shown(value)} is among"
            )
        return self.constant(value)

    def _recoded(self, code: Register, numbers: Sequence[Register]) -> Register:
        """`numbers[code]`."""
        value = self.constant(np.nan)
        for place, number in enumerate(numbers):
            value = self._emit("if", self._emit("==", code, self.constant(place)), number, value)
        return value

    def _level_at(self, place: Register, levels: Sequence[ir.Value]) -> Register:
        if ir.has_labels(levels) or list(levels) == [*range(len(levels))]:
            return place
        return self._recoded(place, [self._level(level, ()) for level in levels])

    def _compile(
        self, formula: ir.Formula, levels: Sequence[ir.Value] = ()
    ) -> ir.Recursion[Register]:
        """The formula's value, or its code among these `levels` if they are labels."""
        match formula:
            case ir.Constant(value):
                return self._level(value, levels)
            case ir.Variable(name):
                if (own := self._levels(name)) == tuple(levels) or not ir.has_labels(own):
                    return self._read(name)
                codes = [levels.index(each) if each in levels else -1 for each in own]
                return self._recoded(self._read(name), [*map(self.constant, codes)])
            case ir.Conditional(condition, consequent, alternative):
                holds = yield self._compile(condition)
                first = yield self._compile(consequent, levels)
                return self._emit("if", holds, first, (yield self._compile(alternative, levels)))
            case ir.Comparison(left, relation, right):
                labels = self._labels(left) or self._labels(right)
                first = yield self._compile(left, labels)
                return self._emit(relation, first, (yield self._compile(right, labels)))
            case ir.Coefficient(name):
                if (number := constant_value(self._model, formula)) is None:
                    raise UsageError(
                        f"the param {shown(name)} has no value; give it one, or fit it"
                    )
                return self.constant(number)
            case ir.Arithmetic(operands, operators) if operators[0] in "+-":
                total: Register = yield self._compile(operands[0])
                for sign, operand in zip(operators, operands[1:], strict=True):
                    weight, term = self._weighted(operand)
                    weight_at = self.constant(-weight if sign == "-" else weight)
                    total = self._emit(
                        "multiply-add", weight_at, (yield self._compile(term)), total
                    )
                return total
            case ir.Draw():
                drawn = yield self._draw(formula)
                return (
                    self._level_at(drawn, levels)
                    if formula.distribution == "Categorical"
                    else drawn
                )
        values = []
        for child in ir.children_of(formula):
            values.append((yield self._compile(child)))  # type: ignore[arg-type]
        return self._operation(formula, values)

    def _weighted(self, term: ir.Formula) -> tuple[float, ir.Formula]:
        """A term such as `0.1*stock[t-1]` in two parts, which saves the loop an instruction."""
        match term:
            case ir.Arithmetic((ir.Constant() | ir.Coefficient() as first, second), ("*",)):
                if (weight := constant_value(self._model, first)) is not None:
                    return weight, second
        return 1.0, term

    def _operation(self, formula: ir.Formula, values: list[Register]) -> Register:
        zero = self.constant(0)
        match formula:
            case ir.Arithmetic(_, operators):
                total = values[0]
                for operator, value in zip(operators, values[1:], strict=True):
                    total = self._emit(operator, total, value)
                return total
            case ir.Power():
                return self._emit("^", *values)
            case ir.Negative():
                return self._emit("-", zero, values[0])
            case ir.Not():
                return self._emit("==", values[0], zero)
            case ir.Logical(operator):
                # As in an `if`, a later operand may be undefined where an earlier one settles it.
                settled = self.constant(float(operator == "or"))
                rest = self._emit("!=", values[-1], zero)
                for value in values[-2::-1]:
                    branches = (settled, rest) if operator == "or" else (rest, settled)
                    rest = self._emit("if", value, *branches)
                return rest
            case ir.Call(function) if function in FUNCTIONS:
                if function in ("min", "max"):
                    return reduce(lambda a, b: self._emit(function, a, b), values)
                return self._emit(function, values[0])
        raise UsageError(f"the equation of {shown(str(self._place[0]))} has an unknown function")

    def _line(self, distribution: str, *arguments: float) -> Register:
        sample = DISTRIBUTIONS[distribution].sample
        place = (*self._place, next(self._draws))
        return self.noise(place, lambda random, size: sample(random, size, *arguments))

    def _draw(self, draw: ir.Draw) -> ir.Recursion[Register]:
        name, fixed = (
            draw.distribution,
            [constant_value(self._model, each) for each in draw.arguments],
        )
        known = [each for each in fixed if each is not None]
        is_tied = id(draw) in self._standard
        if (
            len(known) == len(fixed)
            and not is_tied
            and all(r.holds for r in requirements(name, known))
        ):
            return self._line(name, *known)
        given: list[Register] = []
        for argument in draw.arguments:
            given.append((yield self._compile(argument)))
        if name in ("Normal", "LogNormal", "Laplace"):
            family = "Laplace" if name == "Laplace" else "Normal"
            standard = self._standard[id(draw)] if is_tied else self._line(family, 0, 1)
            value = self._emit("multiply-add", self._positive(given[1]), standard, given[0])
            return self._emit("exp", value) if name == "LogNormal" else value
        if name == "Exponential":
            return self._emit("/", self._line(name, 1), self._positive(given[0]))
        return self._from_uniform(name, given)

    def _from_uniform(self, name: str, given: Sequence[Register]) -> Register:
        def gamma(shape: Register) -> Register:
            return self._emit("gamma", self._line("Uniform", 0, 1), shape)

        if name == "Gamma":
            return self._emit("/", gamma(given[0]), self._positive(given[1]))
        if name == "Beta":
            first = gamma(given[0])
            return self._emit("/", first, self._emit("+", first, gamma(given[1])))
        if name == "StudentT":
            half = self._emit("*", given[0], self.constant(0.5))
            scale = self._emit("sqrt", self._emit("/", gamma(half), half))
            return self._emit("/", self._line("Normal", 0, 1), scale)
        if name == "Categorical":
            return self._category(given)
        uniform = self._line("Uniform", 0, 1)
        if name == "Uniform":
            width = self._positive(self._emit("-", given[1], given[0]))
            return self._emit("multiply-add", width, uniform, given[0])
        if name == "Bernoulli":
            return self._emit("<", uniform, self._probability(given[0]))
        return self._emit(name.lower(), uniform, *given)

    def _category(self, chances: Sequence[Register]) -> Register:
        """The number of cumulative probabilities that a uniform point has passed."""
        uniform, total, passed = self._line("Uniform", 0, 1), self.constant(0), self.constant(0)
        for chance in chances[:-1]:
            total = self._emit("+", total, self._probability(chance))
            passed = self._emit("+", passed, self._emit(">=", uniform, total))
        excess = self._emit(
            "-", self._emit("+", total, self._probability(chances[-1])), self.constant(1)
        )
        return self._where(self._emit("<", self._emit("abs", excess), self.constant(2e-6)), passed)

    def _table(self, table: ProbabilityTable) -> Register:
        chances = [self.constant(np.nan)] * len(table.rows[0][1])
        for setting, row in table.rows:
            holds = self.constant(1)
            for parent, value in zip(table.parents, setting, strict=True):
                level = self._level(value, self._levels(parent))
                holds = self._emit("*", holds, self._emit("==", self._read(parent), level))
            chances = [
                self._emit("if", holds, self.constant(p), c)
                for p, c in zip(row, chances, strict=True)
            ]
        return self._category(chances)

    def _where(self, holds: Register, value: Register) -> Register:
        return self._emit("if", holds, value, self.constant(np.nan))

    def _positive(self, value: Register) -> Register:
        if value in self._constants.values() and self._registers[value] > 0:
            return value
        return self._where(self._emit(">", value, self.constant(0)), value)

    def _probability(self, value: Register) -> Register:
        distance = self._emit("abs", self._emit("-", value, self.constant(0.5)))
        return self._where(self._emit("<=", distance, self.constant(0.5 + 1e-12)), value)
