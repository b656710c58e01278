"""A stationary process, fitted by the likelihood of each step given those before it.

The earlier steps get a saturated model, which leaves just that likelihood. Its scores at different
steps are uncorrelated, so the usual errors hold (Hamilton 1994, sections 5.2 and 8.2).
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from causaldsl.data.serial import autocorrelations, bartlett_factor, linear_residuals
from causaldsl.data.table import Table
from causaldsl.errors import UsageError
from causaldsl.fitting.dispatch import fit_model
from causaldsl.fitting.result import Fit, FitOptions, ParameterEstimate
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.ir.indices import indexed, lag_of, lagged, series_of, shown_name
from causaldsl.ir.mechanisms import Linear
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, shown
from causaldsl.language.analysis import parse_model

_LAGS_CHECKED, _CLEAR = 3, 16.3  # Box and Pierce's χ² on so many lags, at the level 0.001.


def check_process(model: Model) -> None:
    """Refuse a process in which the recorded past does not screen off the rest."""
    graph = model.graph
    lasting = {series_of(name) for name in graph.latent if lag_of(name) or not indexed(name)}
    if lasting:
        raise UsageError(
            f"fit needs each step's causes in the table, and {listing(sorted(lasting))} is latent "
            "and lasts from step to step; estimate answers the queries that are identified"
        )
    for a, link, b in graph.edges:
        if link == "<->" and is_given(a) != is_given(b):
            raise UsageError(
                f"fit takes <-> only within one step, unlike {shown(a)} <-> {shown(b)}"
            )


def is_given(name: str) -> bool:
    """Whether a node of a process is of an earlier step, or never changes."""
    return indexed(name) is None or lag_of(name) > 0


def fit_process(model: Model, table: Table, options: FitOptions) -> Fit:
    """The equations into `[t]`, from a table with a column for each node of the process."""
    given = [name for name in model.graph.nodes if is_given(name)]
    factors = _bartlett_factors(model, table)

    def reported(variable: str | None, estimate: ParameterEstimate) -> ParameterEstimate | None:
        if variable in given:
            return None
        factor = factors.get(variable, 1) if variable else max(factors.values(), default=1)
        return _widened(estimate, math.sqrt(factor))

    found = fit_model(_given_the_past(model, table, given), table, options, reported)
    own = found.model
    fitted = replace(
        model,
        kinds=tuple(k for k in own.kinds if k.variable in model.graph),
        parameters=own.parameters,
        mechanisms=(
            *(each for each in model.mechanisms if each.variable in given),
            *(each for each in own.mechanisms if each.variable not in given),
        ),
        covariances=(*(c for c in model.covariances if c.pair[0] in given), *own.covariances),
    )
    # The baseline of these indices would count what the past explains of itself.
    goodness = found.goodness and replace(found.goodness, cfi=None, tli=None)
    if goodness and goodness.scaled:
        goodness = replace(goodness, scaled=replace(goodness.scaled, cfi=None, tli=None))
    names = [*map(shown_name, given)]
    about_given = tuple(f" {name}" for name in names), tuple(f"{name} <->" for name in names)
    return replace(
        found,
        model=replace(parse_model(fitted.to_scm(), "<fitted>"), path=model.path),
        goodness=goodness,
        modifications=found.modifications
        and tuple(
            each
            for each in found.modifications
            if not (each.name.endswith(about_given[0]) or each.name.startswith(about_given[1]))
        ),
        assumptions=(
            *found.assumptions,
            "Each step is fitted given those before it, and given what never changes.",
        ),
        problems=(*found.problems, *map(_about_memory, factors.items())),
    )


def _given_the_past(model: Model, table: Table, given: list[str]) -> Model:
    """An ordinary model, in which the `given` nodes have any joint distribution."""
    numeric = {column.name for column in table.columns if not column.levels}
    order = sorted(given, key=lambda name: (name in numeric, name))
    edges: list[Edge] = [(a, "->", b) for a, b in combinations(order, 2) if b in numeric]
    edges += [edge for edge in model.graph.edges if not {edge[0], edge[2]} <= {*given}]
    free = (Linear(name, tuple(order[:k])) for k, name in enumerate(order) if name in numeric)
    return Model(
        Graph.diagram(model.graph.nodes, edges, model.graph.latent),
        kinds=model.kinds,
        parameters=model.parameters,
        mechanisms=(*(each for each in model.mechanisms if each.variable not in given), *free),
        covariances=tuple(each for each in model.covariances if each.pair[0] not in given),
        monotone=model.monotone,
    )


def _bartlett_factors(model: Model, table: Table) -> Mapping[str, float]:
    """For each series whose residuals remember their past, the factor for a constant cause."""
    factors = {}
    for name in (name for name in table.names if not is_given(name)):
        parents = [parent for parent in model.graph.parents(name) if parent in table.names]
        values = table.select([name, *parents]).values
        memory = autocorrelations(linear_residuals(values[:, :1], values[:, 1:]))[:, 0]
        if table.rows * (memory[1 : _LAGS_CHECKED + 1] ** 2).sum() > _CLEAR:
            factors[name] = bartlett_factor(abs(memory) * (memory**2 > 4 / table.rows), np.ones(1))
    return factors


def _widened(estimate: ParameterEstimate, by: float) -> ParameterEstimate:
    if by == 1 or estimate.value is None or estimate.interval is None:
        return estimate
    low, high = (estimate.value + by * (end - estimate.value) for end in estimate.interval)
    is_share = estimate.name.startswith("P(")
    z = None if estimate.z is None else estimate.z / by
    return replace(
        estimate,
        standard_error=estimate.standard_error and by * estimate.standard_error,
        z=z,
        p_value=None if z is None else math.erfc(abs(z) / math.sqrt(2)),
        interval=(max(low, 0), min(high, 1)) if is_share else (low, high),
    )


def _about_memory(factor: tuple[str, float]) -> str:
    name, series = shown_name(factor[0]), series_of(factor[0])
    return (
        f"The noise of {name} depends on its past, which the model denies, so its errors are "
        f"widened {math.sqrt(factor[1]):.1f} times. Its weights may be biased: add a lag, such as "
        f"one more of {shown_name(lagged(series, 1))}."
    )
