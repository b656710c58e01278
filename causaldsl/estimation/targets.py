"""A query as arithmetic on its targets: means at concrete values of the query's free symbols."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from causaldsl.data.dataset import Dataset
from causaldsl.data.sample import Sample
from causaldsl.errors import UsageError
from causaldsl.estimation.lowering.estimands import Estimand, data_terms
from causaldsl.identification.estimands.expressions import Expression
from causaldsl.identification.estimands.terms import Fixed, Term
from causaldsl.identification.queries.leaves import Cell, concrete_mean, in_leaves, leaves_of
from causaldsl.identification.result import Identification, answer
from causaldsl.ir.arrays import ArrayEvaluator, as_numbers
from causaldsl.ir.formulas import (
    Action,
    Arithmetic,
    Comparison,
    Constant,
    Formula,
    Negative,
    Node,
    Power,
    Value,
    Variable,
    children_of,
    parts_of,
    transform,
    variables_in,
)
from causaldsl.ir.linear import affine_in_quantities
from causaldsl.ir.model import Model
from causaldsl.ir.names import print_name
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Quantity, Query
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.language.printer import print_query
from causaldsl.limits import current_limits, limit_error

GRID = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The quantiles at which a free continuous variable is shown."""


class SingleWorldMean(NamedTuple):
    """E[outcome under do | given, conditions], where the conditions are on factual variables.

    The outcome has no subscripts. A treatment among `given` makes it a mean among the treated.
    """

    outcome: Formula
    do: Mapping[str, Value]
    given: Mapping[str, Value]
    conditions: tuple[Formula, ...]

    @property
    def conditioned(self) -> frozenset[str]:
        """The variables that pick the rows."""
        return frozenset(self.given).union(*map(variables_in, self.conditions))


@dataclass(frozen=True)
class Target:
    """One mean at concrete values: E[outcome | given, conditions, do(…)].

    A probability is the mean of its event, and a mean of a sum is one target for each part.

    Attributes:
        quantity: The whole mean. Its outcome keeps its subscripts, as in `y[x = 1]`.
        do: The actions that set a constant.
        given: The conditions that set one factual variable, without selection nodes.
        conditions: The other conditions.
        identification: The verdict on this mean with its symbols left free.
    """

    quantity: MeanOf
    do: Mapping[str, Value]
    given: Mapping[str, Value]
    conditions: tuple[Formula, ...]
    identification: Identification
    cell: Cell

    @property
    def outcome(self) -> Formula:
        """What is averaged. `Sample.evaluate` gives it for each row."""
        return self.quantity.formula

    @cached_property
    def estimand(self) -> Estimand:
        """The formula of an identified mean. Its only free symbols may take any value."""
        query, proof = self.identification.query, self.identification.proof
        expression = self.identification.estimand
        assert query is not None
        assert proof is not None
        assert expression is not None
        values = {slot: self.cell[slot] for slot in query.free_slots}
        return Estimand(at_cell(expression, values), proof.lemmas, proof.terms)

    @property
    def is_causal(self) -> bool:
        """Whether the mean is under some action. No confounder can bias any other."""
        has_action = any(isinstance(part, Action) for part in parts_of(self.quantity))
        return has_action or bool(self.quantity.policies)

    @property
    def arm(self) -> dict[str, Value]:
        """The stratum whose rows show the outcome: the conditions and the actions."""
        return {**self.given, **(self.single_world or self).do}

    @cached_property
    def single_world(self) -> SingleWorldMean | None:
        """The mean with subscripts read as actions; None if it spans worlds or has a policy."""
        worlds = _worlds([self.outcome])
        if self.quantity.policies or len(worlds) != 1 or any(_worlds(self.conditions)):
            return None
        [actions] = worlds
        do = {a.variable: a.value.value for a in actions if isinstance(a.value, Constant)}
        if len(do) < len(actions) or len(self.do) < len(self.quantity.do) or (do and self.do):
            return None
        outcome = without_subscripts(self.outcome)
        return SingleWorldMean(outcome, do or self.do, self.given, self.conditions)


def without_subscripts(formula: Formula) -> Formula:
    """The formula as it reads in the data, which is the same in every world."""

    def factual(part: Node) -> Node | None:
        return Variable(part.name) if isinstance(part, Variable) else None

    found: Formula = transform(formula, factual)
    return found


def print_outcome(outcome: Formula) -> str:
    """The outcome without its subscripts, as text."""
    return print_query(Query(without_subscripts(outcome)))


def _worlds(formulas: Iterable[Formula]) -> set[frozenset[Action]]:
    parts = (part for formula in formulas for part in parts_of(formula))
    return {frozenset(part.under) for part in parts if isinstance(part, Variable)}


LeafFunction: TypeAlias = Callable[[Floats], Floats]
"""From the (…, cells, leaves) means that each cell of a query has, to (…, cells) values."""


@dataclass(frozen=True)
class CellFunction:
    """A function of a few targets in each of some cells.

    Attributes:
        places: (cells, leaves) the numbers of each cell's targets.
        of_leaves: The function. It gives NaN or infinity where it has no value.
        is_linear: Whether it is a constant plus a linear combination.
        divisors: What it divides by.
        ratio: Its numerator and denominator, if it is one quotient.
    """

    places: Indices
    of_leaves: LeafFunction
    is_linear: bool = False
    divisors: tuple[LeafFunction, ...] = ()
    ratio: tuple[LeafFunction, LeafFunction] | None = None

    @classmethod
    def linear(cls, coefficients: Floats) -> "CellFunction":
        """The combinations with these (targets, cells) coefficients."""
        leaves = max(1, int(np.count_nonzero(coefficients, axis=0).max()))
        places = np.argsort(coefficients.T == 0, axis=1, kind="stable")[:, :leaves]
        weights = np.take_along_axis(coefficients.T, places, axis=1)
        return cls(places, lambda means: np.vecdot(means, weights), is_linear=True)

    def __call__(self, values: Floats) -> Floats:
        """(…, cells) values from (…, targets) ones."""
        return self.of_leaves(np.asarray(values, np.float64)[..., self.places])


@dataclass(frozen=True)
class Combination:
    """The arithmetic of a query, as a function from its targets to its cells.

    `places` has, for each P(…) or E[…] of the formula, the number of its target in each cell.
    """

    model: Model
    formula: Formula
    places: Mapping[Quantity, Indices]
    targets: int
    cells: int

    @cached_property
    def function(self) -> CellFunction:
        """The query, with what it divides by."""
        divisors = _divisors(self.formula)
        ratio = None
        if isinstance(whole := self.formula, Arithmetic) and whole.operators[-1] == "/":
            *first, last = whole.operands
            above = Arithmetic(tuple(first), whole.operators[:-1]) if first[1:] else first[0]
            ratio = self._of_leaves(above), self._of_leaves(last)
        return CellFunction(
            np.column_stack(list(self.places.values())),
            self._of_leaves(self.formula),
            affine_in_quantities(self.model, self.formula) is not None,
            tuple(self._of_leaves(each) for each in divisors if leaves_of(each)),
            ratio,
        )

    def _of_leaves(self, formula: Formula) -> LeafFunction:
        evaluator = ArrayEvaluator.of(self.model)
        columns = {quantity: column for column, quantity in enumerate(self.places)}

        def values(means: Floats) -> Floats:
            found = evaluator.evaluate(formula, lambda quantity: means[..., columns[quantity]])
            return np.broadcast_to(as_numbers(found), means.shape[:-1])

        return values

    @cached_property
    def coefficients(self) -> Floats | None:
        """The (targets, cells) matrix of a query that is a linear combination of its targets."""
        affine = affine_in_quantities(self.model, self.formula)
        if affine is None or affine[0] != 0:
            return None
        matrix = np.zeros((self.targets, self.cells))
        for quantity, coefficient in affine[1].items():
            matrix[self.places[quantity], np.arange(self.cells)] += coefficient
        return matrix

    @property
    def contrasts(self) -> Floats | None:
        """`coefficients`, if they add up to 0 in every cell."""
        matrix = self.coefficients
        return matrix if matrix is not None and np.allclose(matrix.sum(axis=0), 0) else None


def _divisors(part: Node) -> Iterator[Formula]:
    """What a query divides by, outside its P(…) and E[…]."""
    if not isinstance(part, Quantity):
        for child in children_of(part):
            yield from _divisors(child)
    match part:
        case Arithmetic(operands, operators):
            yield from (
                each for sign, each in zip(operators, operands[1:], strict=True) if sign == "/"
            )
        case Power(base, exponent) if isinstance(exponent, Negative):
            yield base
        case Power(base, Constant(int() | float() as exponent)) if exponent < 0:
            yield base


class QueryLeaves:
    """The P(…) and E[…] of a query, each with its own verdict."""

    def __init__(self, whole: Identification, *, has_own_estimands: bool = True) -> None:
        self._model = whole.model
        self._formula = in_leaves(self._model, whole.formula)
        self._verdicts = {
            leaf: whole
            if leaf == whole.formula or not has_own_estimands
            else answer(self._model, Query(leaf))
            for leaf in leaves_of(self._formula)
        }

    @property
    def terms(self) -> Iterator[Term]:
        """What the estimands read from data."""
        for verdict in self._verdicts.values():
            if proof := verdict.proof:
                yield from data_terms(line.end for line in (*proof.lemmas, proof.main))

    def targets(self, cells: Sequence[Cell]) -> tuple[tuple[Target, ...], Combination]:
        """The distinct means that the cells need, and how the cells follow from them."""
        numbers: dict[MeanOf, int] = {}
        targets = []
        places = {leaf: np.zeros(len(cells), np.int64) for leaf in self._verdicts}
        for (row, cell), (leaf, verdict) in product(enumerate(cells), self._verdicts.items()):
            mean = concrete_mean(leaf, cell, self._model.graph.selection)
            if mean not in numbers:
                numbers[mean] = len(numbers)
                targets.append(_target(mean, verdict, cell))
            places[leaf][row] = numbers[mean]
        combination = Combination(self._model, self._formula, places, len(targets), len(cells))
        return tuple(targets), combination


def cells_of(verdict: Identification, samples: Sequence[Sample], dataset: Dataset) -> list[Cell]:
    """Every setting of the query's free symbols, with those of outcomes changing fastest."""
    assert verdict.query is not None
    parts = parts_of(in_leaves(verdict.model, verdict.formula))
    events = [event for part in parts if isinstance(part, ProbabilityOf) for event in part.events]
    outcomes = {event.name for event in events if isinstance(event, Variable)}
    symbols = sorted(verdict.query.free_slots, key=lambda slot: (slot[0] in outcomes, slot))
    values = [_shown_values(name, samples, dataset, name in outcomes) for name, _ in symbols]
    if (size := prod(map(len, values))) > (most := current_limits().estimate_settings):
        raise limit_error(
            "estimate_settings",
            f"the query is a table of {size:,} rows, and the limit is {most:,}; "
            "give some of its variables a value",
        )
    return [dict(zip(symbols, cell, strict=True)) for cell in product(*values)]


def at_cell(expression: Expression, cell: Cell) -> Expression:
    """The expression with the cell's values for its symbols."""
    if not cell:
        return expression
    return expression.at({slot: Fixed(value) for slot, value in cell.items()})


def by_symbol_name(cell: Cell) -> dict[str, Value]:
    """The cell's values by the names of their symbols, such as x and x'."""
    return {name + "'" * at: value for (name, at), value in cell.items() if isinstance(at, int)}


def treatments_of(verdict: Identification) -> set[str]:
    """The variables that the query sets."""
    return {part.variable for part in parts_of(verdict.asked.formula) if isinstance(part, Action)}


def _shown_values(
    name: str, samples: Sequence[Sample], dataset: Dataset, is_outcome: bool
) -> Sequence[Value]:
    """A free variable's levels or, if it is continuous, some quantiles to three digits."""
    if (kind := dataset.model.kind_of.get(name)) and kind.levels:
        return kind.levels
    holding = [each for each in samples if name in each.table.names] or [dataset.holding(name)]
    if levels := holding[0].levels(name):
        seen = {int(code) for sample in holding for code in np.unique(sample.codes(name))}
        return [levels[code] for code in sorted(seen)]
    if is_outcome:
        shown = print_name(name)
        raise UsageError(
            f"'{name}' is continuous, so it has no table of probabilities; ask for E[{shown} | …] "
            f"or for an event such as P({shown} > 0 | …), or declare it discrete"
        )
    numbers = holding[0].numbers(name)
    grid = np.quantile(numbers, GRID, method="inverted_cdf", weights=holding[0].weights)
    if not np.ptp(grid):
        return [float(grid[0])]
    digits = 2 - int(np.floor(np.log10(np.ptp(grid))))
    return sorted({round(value, digits) for value in grid.tolist()})


def _target(mean: MeanOf, verdict: Identification, cell: Cell) -> Target:
    do = {a.variable: a.value.value for a in mean.do if isinstance(a.value, Constant)}
    given: dict[str, Value] = {}
    conditions = []
    for event in mean.given:
        match event:
            case Comparison(Variable(name, ()), "==", Constant(value)) if name not in given:
                given[name] = value
            case _:
                conditions.append(event)
    given = {name: at for name, at in given.items() if name not in verdict.model.graph.selection}
    return Target(mean, do, given, tuple(conditions), verdict, cell)
