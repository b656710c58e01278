"""A query's value in a stationary process, and its responses over the steps that follow.

The query is put to a window whose first steps have the process's stationary law. For linear
equations with normal noise that law is normal, with the covariance that solves Lyapunov's equation,
and the answer is exact. Otherwise those steps are read from long runs.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from causaldsl.errors import UsageError
from causaldsl.graphs.graph import Graph
from causaldsl.ir import formulas as ir
from causaldsl.ir.indices import lag_of, lagged, series_of
from causaldsl.ir.mechanisms import Equation, Intervention
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.ir.queries import MeanOf, ProbabilityOf, Query, QueryName
from causaldsl.ir.windows import (
    depth_of,
    longest_lag,
    series_in,
    shifted_formula,
    shifted_mechanism,
    window,
)
from causaldsl.kernels.arrays import Floats
from causaldsl.language.printer import print_asked
from causaldsl.simulation.computation import HORIZON, Computation, computed
from causaldsl.simulation.network import WorldNode
from causaldsl.simulation.processes import BURN_IN, Trajectories
from causaldsl.simulation.quantities import JACKKNIFE_GROUPS
from causaldsl.simulation.sampler import LinearEquation
from causaldsl.simulation.standing_policies import with_standing_policies

_RUNS = 5 * JACKKNIFE_GROUPS
_DRIFT, _SPREAD = 6.0, 1.3  # In standard errors of a mean, and as a ratio of variances.


def computed_in_process(
    model: Model, query: Query, draws: int, seed: int, horizon: int | None
) -> Computation:
    """The query's value or, for each step to the `horizon`, that with its outcomes so late."""
    text = print_asked(model, query)
    model, formula = with_standing_policies(model, query.formula)
    formulas = [_later(model, formula, steps) for steps in range((horizon or 0) + 1)]
    policies = tuple(
        Intervention(
            _named(each.name, steps), tuple(shifted_mechanism(m, -steps) for m in each.mechanisms)
        )
        for each in model.interventions
        for steps in range(len(formulas))
    )
    model, lag = replace(model, interventions=policies, queries=()), max(longest_lag(model), 1)
    depth = max(depth_of(model, each) for each in formulas) + lag
    first = [
        lagged(series, k) for k in range(depth - lag + 1, depth + 1) for series in series_in(model)
    ]
    steps, past = _with_stationary_start(model, window(model, depth), first, draws, seed)
    parts = [computed(steps, Query(each), draws, seed, past) for each in formulas]
    cases = [
        case._replace(at=(*case.at, (HORIZON, later))) if horizon is not None else case
        for later, part in enumerate(parts)
        for case in part.cases
    ]
    methods = tuple(sorted({method for part in parts for method in part.methods}))
    return Computation(text, tuple(cases), methods, parts[-1].draws or parts[0].draws)


def _named(policy: str, steps: int) -> str:
    return f"{policy}, {steps} steps earlier" if steps else policy


def _later(model: Model, formula: ir.Formula, steps: int) -> ir.Formula:
    """The same question about outcomes so many steps later. They stay at t, and all else moves."""

    def outcome(variable: ir.Variable) -> ir.Formula:
        return replace(
            variable, under=tuple(shifted_formula(each, -steps) for each in variable.under)
        )

    def moved(part: ir.Node) -> ir.Node | None:
        if isinstance(part, QueryName):
            return _later(model, model.query_named[part.name].formula, steps)
        if not isinstance(part, MeanOf | ProbabilityOf):
            return None
        part = replace(
            part,
            given=tuple(shifted_formula(each, -steps) for each in part.given),
            do=tuple(shifted_formula(each, -steps) for each in part.do),
            policies=tuple(_named(each, steps) for each in part.policies),
        )
        if isinstance(part, MeanOf):
            return replace(part, formula=ir.with_variables(part.formula, outcome))
        return replace(part, events=tuple(ir.with_variables(each, outcome) for each in part.events))

    found: ir.Formula = ir.transform(formula, moved)
    return found


def _with_stationary_start(
    model: Model, steps: Model, first: list[str], draws: int, seed: int
) -> tuple[Model, Callable[[], Callable[[int], Mapping[str, Floats]]] | None]:
    """The window with equations for its `first` nodes, or else a source of their values."""
    Trajectories(model, (), seed)  # It refuses what is not specified.
    equations, past = _normal_start(model, first), None
    if equations is None:
        first = [*first, *(name for name in steps.graph.nodes if series_of(name) == name)]
        equations = [
            Equation(name, ir.Draw("Normal", (ir.Constant(0), ir.Constant(1)))) for name in first
        ]
        past = _from_long_runs(model, first, draws, seed)
    mechanisms = (*(each for each in steps.mechanisms if each.variable not in first), *equations)
    covariances = tuple(each for each in steps.covariances if set(first).isdisjoint(each.pair))
    edges = [(p, "->", m.variable) for m in mechanisms for p in m.parents]
    edges += [(a, "<->", b) for a, b in (each.pair for each in covariances)]
    graph = Graph.diagram(steps.graph.nodes, edges, steps.graph.latent)  # type: ignore[arg-type]
    return replace(steps, graph=graph, mechanisms=mechanisms, covariances=covariances), past


def _normal_start(model: Model, first: list[str]) -> list[Equation] | None:
    """Equations that give these consecutive steps their stationary law, if that is normal."""
    series = series_in(model)
    count, lag = len(series), len(first) // len(series)
    if model.covariances or len(model.mechanisms) > count:
        return None
    # The state holds the series at t, t − 1, …, as `first` does from its latest step.
    weights, means, sds = np.zeros((count, count * (lag + 1))), np.zeros(count), np.zeros(count)
    for mechanism in model.mechanisms:
        row = series.index(series_of(mechanism.variable))
        parents = {
            p: WorldNode(Equation(p, ir.Constant(0)), None, {}, model.levels_of(p))
            for p in mechanism.parents
        }
        node = WorldNode(mechanism, None, parents, model.levels_of(mechanism.variable))  # type: ignore[arg-type]
        if (linear := LinearEquation.of(model, node, allows_no_noise=True)) is None:
            return None
        means[row], sds[row] = linear.mean, linear.sd
        for weight, parent in linear.weights:
            weights[row, lag_of(parent.name) * count + series.index(series_of(parent.name))] += (
                weight
            )
    at_once = np.linalg.inv(np.eye(count) - weights[:, :count])
    companion = np.eye(count * lag, k=-count)
    companion[:count] = at_once @ weights[:, count:]
    if (radius := abs(np.linalg.eigvals(companion)).max()) > 1 - 1e-9:
        raise _unsettled(f"its linear equations have a root of size {radius:.4g}")
    entering = np.eye(count * lag, count) @ at_once
    mean = np.linalg.solve(np.eye(count * lag) - companion, entering @ means)
    covariance = solve_discrete_lyapunov(companion, entering * sds**2 @ entering.T)
    return _as_equations(first, mean.astype(float), covariance.astype(float))


def _as_equations(names: list[str], mean: Floats, covariance: Floats) -> list[Equation]:
    """A normal law, as each variable's regression on the earlier ones that are not determined."""
    equations, free = [], list[int]()
    for k, name in enumerate(names):
        slopes = np.linalg.solve(covariance[np.ix_(free, free)], covariance[free, k])
        terms: list[ir.Formula] = [ir.Constant(float(mean[k] - slopes @ mean[free]))]
        for j, slope in zip(free, slopes.tolist(), strict=True):
            terms.append(ir.Arithmetic((ir.Constant(slope), ir.Variable(names[j])), ("*",)))
        if (variance := covariance[k, k] - slopes @ covariance[free, k]) > 1e-10 * covariance[k, k]:
            terms.append(ir.Draw("Normal", (ir.Constant(0), ir.Constant(float(np.sqrt(variance))))))
            free.append(k)
        total = ir.Arithmetic(tuple(terms), tuple("+" for _ in terms[1:]))
        equations.append(Equation(name, total if terms[1:] else terms[0]))
    return equations


def _from_long_runs(
    model: Model, names: list[str], draws: int, seed: int
) -> Callable[[], Callable[[int], Mapping[str, Floats]]]:
    """For each pass over the draws, a function that gives the next so many values of each name."""
    latest = min(lag_of(name) for name in names if series_of(name) != name)
    lags = {name: max(lag_of(name) - latest, 0) for name in names}
    length, extra = -(-draws // _RUNS), max(lags.values())
    paths = Trajectories(model, (), seed).run(max(length + extra, BURN_IN), _RUNS, BURN_IN)
    _require_settled({name: paths[name] for name in series_in(model)})
    ends = {name: paths[series_of(name)].shape[1] - lag for name, lag in lags.items()}
    values = {n: paths[series_of(n)][:, end - length : end].ravel() for n, end in ends.items()}

    def reader() -> Callable[[int], Mapping[str, Floats]]:
        taken = 0

        def take(size: int) -> Mapping[str, Floats]:
            nonlocal taken
            taken += size
            return {name: own[taken - size : taken] for name, own in values.items()}

        return take

    return reader


def _require_settled(paths: Mapping[str, Floats]) -> None:
    """The runs must have the same mean and spread at their first step as at their last."""
    moving = []
    for name, path in paths.items():
        change, (early, late) = path[:, -1] - path[:, 0], path[:, [0, -1]].std(axis=0)
        slack = 1e-9 * abs(path[:, 0]).max()
        spreads = path[:, : len(path[0]) // 10].var(), path[:, -(len(path[0]) // 10) :].var()
        is_spreading = spreads[1] > _SPREAD * spreads[0] + slack**2 and late > early
        if abs(change.mean()) > _DRIFT * change.std() / np.sqrt(len(path)) + slack or is_spreading:
            moving.append(name)
    if moving:
        raise _unsettled(f"{listing(moving)} had not settled after {BURN_IN:,} steps")


def _unsettled(cause: str) -> UsageError:
    return UsageError(
        f"a query is about the stationary law of a process, and none was found: {cause}. "
        "simulate gives its path from where it starts; with waves, a query can be about that"
    )
