"""The meaning of formulas: one walk of the tree, and its back ends for scalars and distributions.

Every back end, also those for arrays in `causaldsl.ir.arrays`, has these semantics:

- Arithmetic is that of IEEE 754 with an unsigned zero: `1 / 0` and `exp(1000)` are +∞, `log(0)` is
  −∞, and `0 / 0` and `log(-1)` are NaN, which means undefined.
- Whatever reads an undefined value is undefined, also a comparison, `min` and `x ^ 0`.
- `if`, `and` and `or` are lazy: an operand counts only where the result depends on it.
- True is 1 and false is 0. Any number but 0 is true.
- A label equals only itself, and is no number. Labels are ordered as their variable declares.
- A result must be finite. The functions that return one check that, and `Evaluator` does not.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic, NoReturn, Self, TypeAlias, TypeVar, cast

from causaldsl.errors import UsageError
from causaldsl.ir import formulas as ir
from causaldsl.ir.distributions import DISTRIBUTIONS, Requirement, requirements
from causaldsl.ir.formulas import Formula, Recursion, Value, run
from causaldsl.ir.functions import FUNCTIONS, RELATIONS, SCALAR_OPERATIONS
from causaldsl.ir.mechanisms import Equation, Mechanism, ProbabilityTable
from causaldsl.ir.model import Kind, Model, labelled_kinds
from causaldsl.ir.names import listing, shown
from causaldsl.limits import current_limits, limit_error

V = TypeVar("V")
Mask: TypeAlias = Any
"""The rows whose result depends on a part of a formula: True, False, or a boolean array."""
Distribution: TypeAlias = dict[Value, float]
"""The probability of each of finitely many values."""

_LARGEST_EXACT_INTEGER = 2**53
_ANY_FORMULA = "the formula"


class UndefinedError(UsageError):
    """A formula has no value. The message is the `subject` followed by the `reason`."""

    def __init__(self, reason: str, subject: str = _ANY_FORMULA) -> None:
        super().__init__(reason, subject)
        self.reason, self.subject = reason, subject

    def __str__(self) -> str:
        return f"{self.subject} {self.reason}"


class UnspecifiedError(UndefinedError):
    """A formula has no value at any input, because it has a free param or an unknown function."""


@contextmanager
def errors_about(subject: str) -> Iterator[None]:
    """Give a subject, such as "the equation of 'y'", to an `UndefinedError` that has none yet."""
    try:
        yield
    except UndefinedError as error:
        if error.subject != _ANY_FORMULA:
            raise
        raise type(error)(error.reason, subject) from None


def not_finite_error() -> UndefinedError:
    """The error for a result that is NaN or infinite."""
    return UndefinedError(
        "gives NaN or infinity: it divides by 0, overflows, or takes a logarithm or a root "
        "out of range"
    )


def label_error(levels: Iterable[Value]) -> UndefinedError:
    """The error for labels in a place that needs numbers."""
    return UndefinedError(
        f"needs numbers, and has the levels {listing(levels)}; compare with a level by ==, or "
        "code the levels as numbers"
    )


def unordered_error() -> UndefinedError:
    """The error for `<` and the like between labels of no one ordinal variable."""
    return UndefinedError("compares labels that have no common order")


def argument_error(unmet: Requirement, value: float) -> UndefinedError:
    """The error for a draw whose arguments are out of range."""
    return UndefinedError(f"makes {unmet.subject} {value:.6g}, but it must be {unmet.description}")


def _refuse_draw(draw: ir.Draw, *_: object) -> NoReturn:
    raise UnspecifiedError(f"draws from {draw.distribution}, and so has no single value")


class Evaluator(ABC, Generic[V]):
    """The walk of a formula. A subclass supplies the operations on its type of value, V."""

    def __init__(
        self, parameters: Mapping[str, float | None], kinds: Mapping[str, Kind] | None = None
    ) -> None:
        self.parameters, self.kinds = parameters, kinds or {}

    @classmethod
    def of(cls, model: Model) -> Self:
        """The evaluator with the model's params and levels."""
        return cls(model.parameter_values, model.kind_of)

    def evaluate(
        self,
        formula: Formula,
        leaf: Callable[[Any], V],
        draw: Callable[[ir.Draw, Sequence[V], Mask], V] = _refuse_draw,
    ) -> V:
        """The formula's value, which may be undefined or infinite. It may nest to any depth.

        Args:
            formula: Any formula.
            leaf: Gives the value of a `Variable`, a `Quantity` or a `QueryName`.
            draw: Gives the value of a `Draw`, from the values of its arguments and the rows that
                use it. Draws are made in the order written, inner ones first.
        """
        return run(_Walk(self, leaf, draw).visit(formula, True))

    @abstractmethod
    def literal(self, value: Value) -> V:
        """A number or a label."""

    @abstractmethod
    def apply(self, part: Formula, operation: str, *operands: V) -> V:
        """An operation on numbers, named as in `SCALAR_OPERATIONS`, that `part` calls for."""

    @abstractmethod
    def select(self, holds: V, consequent: V, alternative: V) -> V:
        """The consequent where `holds` is 1, the alternative where it is 0, and else undefined."""

    def restrict(self, live: Mask, holds: V, truth: int) -> Mask:
        """The live rows in which `holds` may equal `truth`. False skips the part that gets it."""
        return live

    def apply_in_place(self, part: Formula, operation: str, total: V, operand: V) -> V:
        """As `apply`, where `total` is an intermediate result whose memory may be reused."""
        return self.apply(part, operation, total, operand)

    def compare(self, comparison: ir.Comparison, left: V, right: V) -> V:
        """A comparison. A back end that has labels overrides this."""
        return self.apply(comparison, comparison.relation, left, right)

    def coefficient(self, name: str) -> V:
        """The value of a param."""
        if (value := self.parameters[name]) is None:
            raise UnspecifiedError(f"needs a value for the param {shown(name)}")
        return self.literal(value)

    def unknown_call(self, call: ir.Call) -> V:
        """The value of `f(…)`."""
        raise UnspecifiedError(f"uses the unknown function {call.function}(…)")

    def declared_order(self, comparison: ir.Comparison) -> tuple[Value, ...]:
        """The labelled levels, lowest first, of the variables that are compared; () if none."""
        labelled = labelled_kinds(self.kinds, comparison)
        if any(kind.scale == "discrete" or kind.levels != labelled[0].levels for kind in labelled):
            raise unordered_error()
        return labelled[0].levels if labelled else ()


@dataclass(slots=True)
class _Walk(Generic[V]):
    """One evaluation of a formula: the order in which parts are visited, and which are live."""

    back_end: Evaluator[V]
    leaf: Callable[[Any], V]
    draw: Callable[[ir.Draw, Sequence[V], Mask], V]

    def visit(self, part: Formula, live: Mask) -> Recursion[V]:
        if live is False:
            return self.back_end.literal(math.nan)
        match part:
            case ir.Variable():
                return self.leaf(part)
            case ir.Constant():
                return self.back_end.literal(part.value)
            case ir.Comparison():
                left = yield self.visit(part.left, live)
                return self.back_end.compare(part, left, (yield self.visit(part.right, live)))
            case ir.Arithmetic():
                return (yield from self._arithmetic(part, live))
            case ir.Coefficient():
                return self.back_end.coefficient(part.name)
            case ir.Conditional():
                return (yield from self._conditional(part, live))
            case ir.Logical():
                return (yield from self._logical(part, live))
            case ir.Call() | ir.Draw() | ir.Negative() | ir.Not() | ir.Power():
                return (yield from self._application(part, live))
        return self.leaf(part)

    def _arithmetic(self, part: ir.Arithmetic, live: Mask) -> Recursion[V]:
        total: V = yield self.visit(part.operands[0], live)
        step: Callable[[Formula, str, V, V], V] = self.back_end.apply
        for operator, operand in zip(part.operators, part.operands[1:], strict=True):
            total = step(part, operator, total, (yield self.visit(operand, live)))
            step = self.back_end.apply_in_place
        return total

    def _conditional(self, part: ir.Conditional, live: Mask) -> Recursion[V]:
        holds = self._truth(part.condition, (yield self.visit(part.condition, live)))
        consequent = yield self.visit(part.consequent, self.back_end.restrict(live, holds, 1))
        alternative = yield self.visit(part.alternative, self.back_end.restrict(live, holds, 0))
        return self.back_end.select(holds, consequent, alternative)

    def _logical(self, part: ir.Logical, live: Mask) -> Recursion[V]:
        """`a and b` is `if a then b else 0`, and `a or b` is `if a then 1 else b`."""
        back_end, is_and = self.back_end, part.operator == "and"
        holds = self._truth(part.operands[0], (yield self.visit(part.operands[0], live)))
        for operand in part.operands[1:]:
            undecided = back_end.restrict(live, holds, 1 if is_and else 0)
            other = self._truth(operand, (yield self.visit(operand, undecided)))
            if is_and:
                holds = back_end.select(holds, other, back_end.literal(0))
            else:
                holds = back_end.select(holds, back_end.literal(1), other)
        return holds

    def _application(self, part: Formula, live: Mask) -> Recursion[V]:
        back_end, children, arguments = self.back_end, ir.children_of(part), []
        for child in children:
            arguments.append((yield self.visit(cast(Formula, child), live)))
        match part:
            case ir.Draw():
                return self.draw(part, arguments, live)
            case ir.Call(function) if function in FUNCTIONS:
                return back_end.apply(part, function, *arguments)
            case ir.Call():
                return back_end.unknown_call(part)
            case ir.Not():
                return back_end.apply(part, "==", *arguments, back_end.literal(0))
        return back_end.apply(part, "^" if isinstance(part, ir.Power) else "negative", *arguments)

    def _truth(self, part: Formula, value: V) -> V:
        """The part's value as 1, 0 or undefined, which that of an event is already."""
        if ir.is_event(part):
            return value
        return self.back_end.apply(part, "!=", value, self.back_end.literal(0))


class ScalarEvaluator(Evaluator[Value]):
    """Formulas of Python numbers and labels. Integers and fractions stay exact where they can."""

    def literal(self, value: Value) -> Value:
        """The value itself."""
        return value

    def apply(self, part: Formula, operation: str, *operands: Any) -> Value:
        """Python's operation, with the result of IEEE 754 where Python raises."""
        for operand in operands:
            if isinstance(operand, str):
                raise label_error([operand])
            if _is_nan(operand):
                return math.nan
        try:
            result = SCALAR_OPERATIONS[operation](*operands)
        except (ArithmeticError, ValueError):
            return _exceptional_result(operation, *operands)
        if operation in RELATIONS:
            return int(result)
        if isinstance(result, int) and abs(result) > _LARGEST_EXACT_INTEGER:
            return float(str(result))  # Unlike `float(result)`, this overflows to infinity.
        return result

    def select(self, holds: Value, consequent: Value, alternative: Value) -> Value:
        """The branch that is taken."""
        if _is_nan(holds):
            return math.nan
        return consequent if holds else alternative

    def restrict(self, live: Mask, holds: Value, truth: int) -> Mask:
        """Whether the branch is taken."""
        return bool(holds == truth)

    def compare(self, comparison: ir.Comparison, left: Value, right: Value) -> Value:
        """Labels are compared by their places in the declared order."""
        if _is_nan(left) or _is_nan(right):
            return math.nan
        # The numbers among ordinal levels rise, so two of them need no ranks.
        has_label = isinstance(left, str) or isinstance(right, str)
        if has_label and comparison.relation not in ("==", "!="):
            order = self.declared_order(comparison)
            if left not in order or right not in order:
                raise unordered_error()
            left, right = order.index(left), order.index(right)
        return int(RELATIONS[comparison.relation](left, right))


def _is_nan(value: Value) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _exceptional_result(operation: str, x: float, y: float = 0.0) -> float:
    """The infinity or NaN that IEEE 754 gives where Python raises an exception."""
    match operation:
        case "/" if x != 0:
            return math.copysign(math.inf, x)
        case "^" if x >= 0 or y % 2 == 0:
            return math.inf
        case "^" if y % 2 == 1:
            return -math.inf
        case "exp":
            return math.inf
        case "log" if x == 0:
            return -math.inf
    return math.nan


def _finite(value: Value) -> Value:
    if not (isinstance(value, str) or math.isfinite(value)):
        raise not_finite_error()
    return value


def value_at(model: Model, formula: Formula, leaves: Mapping[Any, Value]) -> Value:
    """The formula's finite number or label, given the values of its `Variable`s and `Quantity`s."""
    return _finite(ScalarEvaluator.of(model).evaluate(formula, leaves.__getitem__))


def number_at(model: Model, formula: Formula, leaves: Mapping[Any, Value]) -> float:
    """As `value_at`, where the value must be a number."""
    value = value_at(model, formula, leaves)
    if isinstance(value, str):
        raise label_error([value])
    return float(value)


class _DistributionEvaluator(Evaluator[Distribution]):
    """Exact distributions. Draws are independent, and so are the operands of every operation."""

    def literal(self, value: Value) -> Distribution:
        return {value: 1.0}

    def apply(self, part: Formula, operation: str, *operands: Distribution) -> Distribution:
        scalars = ScalarEvaluator(self.parameters, self.kinds)
        return _mixture(lambda *values: {scalars.apply(part, operation, *values): 1.0}, operands)

    def compare(
        self, comparison: ir.Comparison, left: Distribution, right: Distribution
    ) -> Distribution:
        scalars = ScalarEvaluator(self.parameters, self.kinds)
        return _mixture(lambda *sides: {scalars.compare(comparison, *sides): 1.0}, [left, right])

    def select(
        self, holds: Distribution, consequent: Distribution, alternative: Distribution
    ) -> Distribution:
        branches = {1: consequent, 0: alternative}
        return _mixture(lambda truth: branches.get(truth, {math.nan: 1.0}), [holds])

    def restrict(self, live: Mask, holds: Distribution, truth: int) -> Mask:
        return truth in holds


def _mixture(given: Callable[..., Distribution], inputs: Sequence[Distribution]) -> Distribution:
    """P(y) = Σ_x P(y | x) Π_i P(x_i), for independent inputs x_i and P(· | x) = `given(*x)`."""
    _require_few_outcomes(math.prod(map(len, inputs)))
    masses = defaultdict[Value, float](float)
    for choice in product(*(each.items() for each in inputs)):
        weight = math.prod(mass for _, mass in choice)
        for value, mass in given(*(value for value, _ in choice)).items():
            masses[value] += mass * weight
    return dict(masses)


def _require_few_outcomes(count: int) -> None:
    if count > 1 and count > (most := current_limits().intervention_outcomes):
        message = f"a formula of the intervention has over {most:,} outcomes"
        raise limit_error("intervention_outcomes", message)


def _draw_distribution(
    name: str, arguments: Sequence[Any], levels: Sequence[Value]
) -> Distribution:
    masses_of = DISTRIBUTIONS[name].masses
    if masses_of is None or (
        name == "Binomial" and arguments[0] >= current_limits().intervention_outcomes
    ):
        call = f"{name}({', '.join(f'{each:g}' for each in arguments)})"
        raise UndefinedError(f"draws from {call}, which is no distribution on a few levels")
    for requirement in requirements(name, arguments):
        if not requirement.holds:
            raise argument_error(requirement, requirement.values)
    masses = [min(max(mass, 0), 1) for mass in masses_of(*arguments)]
    gives_levels = name == "Categorical" and len(levels) == len(masses)
    return dict(zip(levels if gives_levels else range(len(masses)), masses, strict=True))


def distribution_at(
    model: Model, mechanism: Mechanism, parents: Mapping[str, Value]
) -> Distribution:
    """P(variable | parents) under a table, or under an equation whose draws have few outcomes."""
    levels = model.levels_of(mechanism.variable)
    if isinstance(mechanism, ProbabilityTable):
        row = dict(mechanism.rows).get(tuple(parents[name] for name in mechanism.parents), ())
        return dict(zip(levels or range(len(row)), row, strict=False))

    def draw(part: ir.Draw, arguments: Sequence[Distribution], _: Mask) -> Distribution:
        return _mixture(lambda *at: _draw_distribution(part.distribution, at, levels), arguments)

    def rounded(value: Value) -> Distribution:
        # In floating point, 0.1 + 0.2 is not the level 0.3.
        is_computed = isinstance(_finite(value), float) and value not in levels
        return {float(f"{value:.15g}") if is_computed else value: 1.0}

    with errors_about(f"the intervention on {shown(mechanism.variable)}"):
        if not isinstance(mechanism, Equation):
            raise UnspecifiedError("has free coefficients")
        outcomes = _DistributionEvaluator.of(model).evaluate(
            mechanism.formula, lambda variable: {parents[variable.name]: 1.0}, draw
        )
        return _mixture(rounded, [outcomes])
