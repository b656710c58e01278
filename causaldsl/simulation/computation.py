"""A query's value in a fully specified model."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from causaldsl.display import Displayable
from causaldsl.errors import UsageError
from causaldsl.identification.algebra import NoFormulaError
from causaldsl.identification.equations.closed_form import free_variables
from causaldsl.identification.queries.leaves import Cell, with_values
from causaldsl.ir import formulas as ir
from causaldsl.ir.arrays import Numbers, finite_numbers
from causaldsl.ir.evaluation import errors_about
from causaldsl.ir.model import Model, quantities_in
from causaldsl.ir.names import print_name, shown
from causaldsl.ir.queries import Quantity, Query, QueryName
from causaldsl.language.printer import print_asked
from causaldsl.limits import current_limits, limit_error
from causaldsl.simulation.network import PastValues, WorldNetwork
from causaldsl.simulation.quantities import JACKKNIFE_GROUPS, QuantitySolver, QuantityValue

if TYPE_CHECKING:
    import pandas as pd


HORIZON = "steps later"
"""The name of the free variable of a response over a horizon."""


class ComputedCase(NamedTuple):
    """A query at one setting of its free variables.

    Attributes:
        at: Each free variable with its value.
        value: None if the query's conditions have probability 0 there.
        standard_error: The Monte Carlo error, or 0 for an exact value.
    """

    at: tuple[tuple[str, ir.Value], ...]
    value: float | None
    standard_error: float


@dataclass(frozen=True)
class Computation(Displayable):
    """What a query equals in a fully specified model.

    Attributes:
        query: The query's text.
        cases: One for each setting of the free variables, or just one if there are none.
        methods: Which of "algebra", "monte carlo" and "variable elimination" were used.
        draws: The number of simulated units, or None if the result is exact.
        value: The value of a query without free variables.
        standard_error: Its Monte Carlo error, or 0 if it is exact.
    """

    query: str
    cases: tuple[ComputedCase, ...]
    methods: tuple[str, ...]
    draws: int | None

    @property
    def value(self) -> float | None:
        """The value of a query without free variables."""
        return self._only().value

    @property
    def standard_error(self) -> float:
        """The Monte Carlo error of that value."""
        return self._only().standard_error

    def _only(self) -> ComputedCase:
        if self.cases[0].at:
            raise UsageError(f"{self.query} has a value for each setting; read them from cases")
        return self.cases[0]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each case: a column for each free variable, `value` and `standard_error`.

        A variable with one of those two names gets `_` appended. An undefined value is NaN.
        """
        import pandas as pd

        frame = pd.DataFrame([dict(case.at) for case in self.cases], range(len(self.cases)))
        for name in ("value", "standard_error"):
            unused = name
            while unused in frame:
                unused += "_"
            frame = frame.rename(columns={name: unused})
            frame[name] = np.array([getattr(case, name) for case in self.cases], np.float64)
        return frame

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        first = self.cases[0]
        found: dict[str, object] = {"value": first.value, "standard_error": first.standard_error}
        if first.at:
            found = {"table": [{**case._asdict(), "at": dict(case.at)} for case in self.cases]}
        return {"query": self.query, **found, "methods": list(self.methods), "draws": self.draws}


def computed(
    model: Model, query: Query, draws: int, seed: int, past: PastValues | None = None
) -> Computation:
    """The query at each setting of its free variables, with jackknife errors where it is drawn."""
    network, text = WorldNetwork(model, past), print_asked(model, query)
    try:
        free = sorted(free_variables(model, query.formula) - model.graph.selection)
    except NoFormulaError as error:
        raise UsageError(f"in {text}, {error}; write them out") from None
    levels = [_levels(network, query.formula, name) for name in free]
    if prod(map(len, levels)) > (most := current_limits().compute_settings):
        message = f"{text} has over {most:,} settings; give some variables a value"
        raise limit_error("compute_settings", message)
    found: dict[Quantity, QuantityValue] = {}
    cases = []
    for setting in product(*levels):
        at = tuple(zip(free, setting, strict=True))
        with errors_about(text):
            values = _values(network, query.formula, dict(at), found, draws, seed)
        cases.append(_case(at, values))
    if all(case.value is None for case in cases):
        raise UsageError(f"the conditions of {text} have probability 0 in this model")
    methods = tuple(sorted({each.method for each in found.values()}))
    return Computation(text, tuple(cases), methods, draws if "monte carlo" in methods else None)


def _levels(network: WorldNetwork, query: ir.Formula, name: str) -> tuple[ir.Value, ...]:
    """The declared levels, or else those that the variable has in any of the query's worlds."""
    kind = network.model.kind_of.get(name)
    if kind is not None and kind.levels:
        return kind.levels
    found = [network.world([name], {})[name].levels]
    for quantity in quantities_in(network.model, query):
        for part in ir.parts_of(quantity):
            if isinstance(part, ir.Variable) and part.name == name:
                actions = {
                    each.variable: network.fixed(each.variable, each.value.value)
                    for each in (*quantity.do, *part.under)
                    if isinstance(each.value, ir.Constant)
                }
                found.append(network.world([name], actions, quantity.policies)[name].levels)
    if not all(found) or (kind is not None and kind.scale == "continuous"):
        raise UsageError(
            f"{shown(name)} has no levels to list; give it a value or a range, or ask for "
            f"E[{print_name(name)} | …]"
        )
    return tuple(dict.fromkeys(level for levels in found for level in levels))


class _ImpossibleConditionsError(Exception):
    """A quantity's conditions have probability 0."""


def _values(
    network: WorldNetwork,
    formula: ir.Formula,
    at: Mapping[str, ir.Value],
    found: dict[Quantity, QuantityValue],
    draws: int,
    seed: int,
) -> Numbers | None:
    """The query at one setting, or None if it is undefined. `found` caches the quantities."""
    cell: Cell = {(name, 0): value for name, value in at.items()}
    selection = network.model.graph.selection

    def evaluate(part: ir.Formula) -> Numbers:
        return finite_numbers(network.evaluator.evaluate(part, leaf))

    def leaf(part: Quantity | QueryName) -> Numbers:
        if isinstance(part, QueryName):
            return evaluate(network.model.query_named[part.name].formula)
        if (quantity := with_values(part, cell, selection)) not in found:
            found[quantity] = QuantitySolver(network, quantity).solve(draws, seed)
        if np.isnan(found[quantity].values).any():
            raise _ImpossibleConditionsError
        return found[quantity].values

    try:
        return evaluate(formula)
    except _ImpossibleConditionsError:
        return None


def _case(at: tuple[tuple[str, ir.Value], ...], values: Numbers | None) -> ComputedCase:
    """With G leave-one-group-out values θ_g, the jackknife variance is (G − 1)/G · Σ (θ_g − θ̄)²."""
    if values is None or np.ndim(values) == 0:
        return ComputedCase(at, None if values is None else float(values), 0.0)
    return ComputedCase(
        at, float(values[0]), float(np.sqrt((JACKKNIFE_GROUPS - 1) * values[1:].var()))
    )
