"""`simulate`, `compute`, `counterfactual` and `random_equations`."""

import sys
from collections.abc import Mapping, Sequence
from math import inf
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from causaldsl.api.arguments import variables
from causaldsl.api.models import ModelLike, as_diagram, as_query
from causaldsl.errors import UsageError, unknown
from causaldsl.ir.formulas import Constant, Value
from causaldsl.ir.indices import indexed, lag_of, lagged, names_at
from causaldsl.ir.mechanisms import Equation
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, shown
from causaldsl.ir.queries import Query
from causaldsl.limits import current_limits
from causaldsl.options import Seed, one_of, random_seed, whole_number
from causaldsl.simulation.computation import Computation, computed
from causaldsl.simulation.quantities import FEWEST_UNITS
from causaldsl.simulation.random_models import with_random_equations
from causaldsl.simulation.rows import Simulation
from causaldsl.simulation.units import Counterfactual, counterfactual_of

if TYPE_CHECKING:
    from causaldsl.simulation.processes import Change, ProcessSimulation

Setting: TypeAlias = Mapping[str, Value] | str
EquationKind: TypeAlias = Literal["linear", "table"]
Actions: TypeAlias = Setting | Sequence[Setting] | None


def simulate(
    model: ModelLike,
    n: int,
    *,
    do: Actions = None,
    seed: Seed = 0,
    domain: str | None = None,
    selection: bool = True,
    latents: bool = False,
    start: int | None = None,
    units: int | None = None,
) -> pd.DataFrame:
    """Draw rows from a model's equations.

    Parameters
    ----------
    model
        A model, a discovery or a path, with an equation for every variable.
    n
        How many rows to deliver: for a process, the steps.
    do
        A mapping from variables to values, the name of an intervention, or a list of those.
    seed
        A whole number or a numpy Generator. The same number gives the same result.
    domain
        The population to draw from. By default it is the target.
    selection
        Deliver only the units that the selection nodes select.
    latents
        Add columns for the latent and selection variables.
    start
        For a process, the step from which `do` holds. By default that is the first.
    units
        For a process, how many independent paths to run, under a column `unit`.

    Returns
    -------
    pandas.DataFrame
        The rows, with the columns in order of name.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("x ~ Bernoulli(0.5); y := 2*x + Normal(0, 1)")
    >>> rows = causaldsl.simulate(model, 1000, do={"x": 1})
    >>> rows.shape, round(rows["y"].mean())
    ((1000, 2), 2)
    """
    rows = whole_number("n", n, 1)
    options = {"selection": selection, "latents": latents}
    source = simulation(model, do, seed, domain, start, units, **options)
    return source.frame(rows)


def simulation(
    model: ModelLike,
    do: Actions,
    seed: Seed,
    domain: str | None,
    start: int | None,
    units: int | None,
    *,
    selection: bool,
    latents: bool,
) -> "Simulation | ProcessSimulation":
    """The source of rows behind `simulate`, which the command reads a block at a time."""
    model = as_diagram(model)
    if model.is_process:
        from causaldsl.simulation.processes import ProcessSimulation  # It loads Numba.

        if domain is not None:
            raise UsageError("a process has no domains")
        units = None if units is None else whole_number("units", units, 1)
        changes = _changes(model, do, None if start is None else whole_number("start", start, 1))
        return ProcessSimulation(
            model.with_defaults(), changes, seed=random_seed(seed), units=units, latents=latents
        )
    if start is not None or units is not None:
        raise UsageError("start and units are for a process, whose model has the line `time t`")
    return Simulation(
        model.with_defaults(),
        *_actions(model, do),
        seed=random_seed(seed),
        domain=domain,
        selection=selection,
        latents=latents,
    )


def compute(
    model: ModelLike,
    query: str | Query | None = None,
    *,
    draws: int = 1_000_000,
    seed: Seed = 0,
    horizon: int | None = None,
) -> Computation:
    """Compute a query's true value from a model's equations, without data.

    Parameters
    ----------
    model
        A model, a discovery or a path, with an equation for every variable.
    query
        Query text, or the name of one in the model. A model with one query needs neither.
    draws
        How many units to simulate where no exact method applies.
    seed
        A whole number or a numpy Generator. The same number gives the same result.
    horizon
        For a process: also give the query with its outcomes 1, 2, … so many steps later.

    Returns
    -------
    Computation
        The value, or one for each setting of the free variables, with any Monte Carlo error.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("x ~ Bernoulli(0.5); y := 2*x + Normal(0, 1)")
    >>> causaldsl.compute(model, "E[y | do(x = 1)]").value
    2.0
    """
    model = as_diagram(model)
    draws, seed = whole_number("draws", draws, FEWEST_UNITS), random_seed(seed)
    if model.is_process:
        from causaldsl.simulation.responses import computed_in_process

        if horizon is not None:
            horizon = whole_number("horizon", horizon, 1, current_limits().compute_settings)
        return computed_in_process(
            model.with_defaults(), as_query(model, query), draws, seed, horizon
        )
    if horizon is not None:
        raise UsageError("horizon is for a process, whose model has the line `time t`")
    return computed(model.with_defaults(), as_query(model, query), draws, seed)


def counterfactual(
    model: ModelLike, unit: "Mapping[str, Value] | pd.Series[Any]", do: Actions
) -> Counterfactual:
    """Compute what one unit's variables would have been under an action.

    The unit's noise is inferred from its values, and the equations are then solved under `do`.

    Parameters
    ----------
    model
        A model, a discovery or a path, with an equation for every variable.
    unit
        The unit's values by variable. It may be a row of a frame.
    do
        A mapping from variables to values, the name of an intervention, or a list of those.

    Returns
    -------
    Counterfactual
        Each variable's value under the action, and its factual one.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("x ~ Bernoulli(0.5); y := 2*x + Normal(0, 1)")
    >>> causaldsl.counterfactual(model, {"x": 0, "y": 0.5}, do={"x": 1}).values["y"]
    2.5
    """
    model = as_diagram(model)
    _refuse_process(model, "a unit's counterfactual", "ask compute for y[t][x[t-1] = 0] instead")
    if model.graph.kind == "cyclic":
        raise UsageError(
            "a unit's counterfactual is not for a model with loops; ask compute for it instead, "
            "with the unit's values as conditions: E[y[x = 0] | x = 1, y = 2]"
        )
    if not isinstance(unit, Mapping | pd.Series):
        raise UsageError("a unit is a mapping from variables to their values, or a row of a frame")
    given = dict(unit)
    variables(model, given, "the unit", latent=True, selection=True)
    values = {name: _value(model, name, value) for name, value in given.items()}
    return counterfactual_of(model.with_defaults(), values, *_actions(model, do))


def random_equations(model: ModelLike, kind: EquationKind = "linear", *, seed: Seed = 0) -> Model:
    """Give a graph random equations, so that it can be simulated.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    kind
        "linear" for linear equations, or "table" for a probability table for each variable.
    seed
        A whole number or a numpy Generator. The same number gives the same result.

    Returns
    -------
    Model
        The model with an equation for every variable.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.random_equations(causaldsl.parse("x -> y"), "table")
    >>> causaldsl.simulate(model, 5).shape
    (5, 2)
    """
    one_of("kind of equations", kind, EquationKind)
    model = as_diagram(model)
    _refuse_process(model, "drawing equations at random", "they would seldom be stationary")
    return with_random_equations(model, kind, random_seed(seed))


def _refuse_process(model: Model, work: str, remark: str) -> None:
    if model.is_process:
        raise UsageError(f"{work} is not for a process without waves; {remark}")


def _changes(model: Model, do: Actions, start: int | None) -> "list[Change]":
    """In a process, `x` is set from `start` on, and `x[5]` or `x[5..9]` at those steps."""
    from causaldsl.simulation.processes import Change

    named, changes = {each.name: each for each in model.interventions}, []
    steps = (start or 1, inf)
    for setting in do if isinstance(do, list | tuple) else [do] * (do is not None):
        if isinstance(setting, Mapping):
            for key, value in setting.items():
                times = [*filter(None, map(indexed, names_at(str(key), ())))]
                series = times[0].series if times else str(key).removesuffix("[*]")
                name = lagged(series) if lagged(series) in model.graph else series
                if series in model.parameter_values:
                    raise UsageError(
                        f"{shown(series)} is a param, which do cannot set; write {series} := … in "
                        "its place, or a series if it is to change in time"
                    )
                variables(model, name, "do")
                if any(each.is_relative and each.time for each in times):
                    raise UsageError(
                        f"simulate counts steps from 1: set {series}, or {series}[5..9]"
                    )
                own = (
                    (times[0].time, times[-1].time) if times and not times[0].is_relative else steps
                )
                changes.append(
                    Change(Equation(name, Constant(_value(model, name, value))), "do", *own)
                )
        elif isinstance(setting, str) and setting in named:
            if earlier := [m.variable for m in named[setting].mechanisms if lag_of(m.variable)]:
                raise UsageError(
                    f"simulate applies {shown(setting)} at every step, so its rules must be for "
                    f"[t], unlike that for {shown(earlier[0])}"
                )
            changes += [Change(rule, setting, *steps) for rule in named[setting].mechanisms]
        else:
            raise unknown("intervention", str(setting), named)
    if start is not None and not changes:
        raise UsageError("start is the step from which do holds, so it needs do")
    if start is not None and (fixed := [c for c in changes if not indexed(c.rule.variable)]):
        raise UsageError(
            f"{shown(fixed[0].rule.variable)} never changes, so it cannot from a step on"
        )
    return changes


def _actions(model: Model, do: Actions) -> tuple[dict[str, Value], list[str]]:
    named = {each.name: each.mechanisms for each in model.interventions}
    values: dict[str, Value] = {}
    policies, targets = [], set[str]()
    if do is None:
        do = []
    settings = do if isinstance(do, list | tuple) else [do]
    for setting in settings:
        if isinstance(setting, Mapping):
            names = variables(model, setting, "do", empty=True)
            for key, value in setting.items():
                each = model.members_of([key]) if model.time else [key]
                values |= {name: _value(model, name, value) for name in each}
        elif isinstance(setting, str) and setting in named:
            names = frozenset(rule.variable for rule in named[setting])
            policies.append(setting)
        elif isinstance(setting, str) and setting not in model.graph and "=" not in setting:
            raise unknown("intervention", setting, named)
        else:
            raise UsageError(f"do takes variables with values, or an intervention, not {setting!r}")
        if twice := targets & names:
            raise UsageError(f"do sets {shown(min(twice))} twice")
        targets |= names
    return values, policies


def _fits_float(number: Any) -> bool:
    return abs(number if isinstance(number, int) else float(number)) <= sys.float_info.max


def _value(model: Model, name: str, value: Any) -> Value:
    levels = kind.levels if (kind := model.kind_of.get(name)) else ()
    if isinstance(value, str):
        # A column that mixes labels and numbers holds them all as text.
        if value in (spelled := {str(level): level for level in levels}):
            return value if value in levels else spelled[value]
    elif isinstance(value, Real | np.bool_) and _fits_float(value):
        number = float(value)
        if not levels or number in levels:
            return int(number) if isinstance(value, Integral | np.bool_) else number
    wanted = f"one of {listing(levels)}" if levels else "a finite number"
    raise UsageError(f"{shown(name)} must be {wanted}, not {value!r}")
