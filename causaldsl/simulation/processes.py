"""A stationary process's equations, run forward from where they start."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd

from causaldsl.errors import LimitError, UsageError
from causaldsl.graphs.graph import Graph
from causaldsl.ir import formulas as ir
from causaldsl.ir.indices import Indexed, deepest_lag, indexed, lag_of, lagged, series_of
from causaldsl.ir.mechanisms import Equation, Mechanism, ProbabilityTable, renamed_mechanism
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing, print_name, shown
from causaldsl.ir.windows import series_in
from causaldsl.kernels.arrays import Floats
from causaldsl.kernels.recurrence import run_forward
from causaldsl.simulation.network import WorldNetwork, WorldNode, specified
from causaldsl.simulation.programs import Program, Register
from causaldsl.simulation.rows import blanked, typed_column
from causaldsl.simulation.sampler import AncestralSampler, correlated_noises, stream

BURN_IN = 1_000
"""The steps that are run and dropped where the model gives no values to start from."""
_FORGOTTEN = 0.05


class Change(NamedTuple):
    """A `rule` for a series at t, which takes the place of its own from step `first` to `last`."""

    rule: Mechanism
    policy: str
    first: float = 1
    last: float = inf


class Trajectories:
    """The paths of some units under some changes. Later changes act on what earlier ones give."""

    def __init__(self, model: Model, changes: Sequence[Change], seed: int) -> None:
        assert model.time is not None
        self._model, self._seed, self._network = model, seed, WorldNetwork(model)
        self._series = series_in(model)
        self._fixed = [name for name in model.graph.nodes if not indexed(name)]
        self._set = {c.rule.variable: c.rule for c in changes if c.rule.variable in self._fixed}
        self._changes = [each for each in changes if each.rule.variable not in self._set]
        self.burn_in = 0 if model.time.starts else BURN_IN
        self._own = {name: self._network.mechanisms.get(name) for name in map(lagged, self._series)}
        rules = [*filter(None, self._own.values()), *(each.rule for each in self._changes)]
        self._depth = max(deepest_lag(parent for rule in rules for parent in rule.parents), 1)
        self._program = self._compiled()

    def _stages(self, name: str) -> list[Change]:
        """A series needs no equation of its own if a change sets it at all steps."""
        own = [each for each in self._changes if each.rule.variable == name]
        is_lasting = own and own[0].first <= 1 and own[0].last == inf
        if is_lasting and self._own[name] is None and name not in own[0].rule.parents:
            return [own[0]._replace(first=-inf), *own[1:]]
        return [Change(specified(name, self._own[name]), ""), *own]

    def _compiled(self) -> Program:
        program = Program(self._model, [*self._series, *self._fixed])
        stages = {name: self._stages(name) for name in self._own}
        inputs = {
            name: {p for each in own for p in each.rule.parents if p in stages and p != name}
            for name, own in stages.items()
        }
        try:
            order = [*TopologicalSorter({k: sorted(v) for k, v in inputs.items()}).static_order()]
        except CycleError as cycle:
            raise UsageError(
                f"the interventions make a cycle of {listing(cycle.args[1][1:])}"
            ) from None
        tied = self._tied_noises(program)
        for name in order:
            for rule, policy, *steps in stages[name]:
                known = specified(name, rule)
                program.assign(
                    known, policy or None, (steps[0], steps[1]) if policy else None, tied
                )
            program.store(name)
        return program

    def _tied_noises(self, program: Program) -> dict[int, Register]:
        """The standard noises that `covariance` joins, which must be at one time."""
        stated = {each.pair for each in self._model.covariances}
        for a, link, b in self._model.graph.edges:
            if link == "<->" and (
                (a, b) not in stated or lag_of(a) or lag_of(b) or a in self._fixed
            ):
                if a in self._fixed and b in self._fixed:
                    continue
                raise UsageError(
                    f"<-> does not say how {shown(a)} and {shown(b)} go together; give a latent "
                    "series with an equation or, at one time, their covariance"
                )
        names = sorted({name for pair in stated for name in pair if indexed(name)})
        nodes = [WorldNode(specified(name, self._own[name]), None, {}, ()) for name in names]
        sources = {
            name: program.noise((name, "tied"), lambda random, size: random.standard_normal(size))
            for name in names
        }
        return {
            id(draw): program.combination(
                [(weight, sources[name]) for name, weight in weights.items()]
            )
            for draw, weights in correlated_noises(self._network, nodes).values()
        }

    def require_forgetting(self) -> None:
        """Without values to start from, the burn-in must leave no trace of the arbitrary ones."""
        if self.burn_in:
            usual, moved = (self.run(1, 1, offset=offset) for offset in (0, 1))
            if lasting := [s for s in self._series if abs(usual[s] - moved[s]).max() > _FORGOTTEN]:
                raise UsageError(
                    f"{listing(lasting)} still shows where it started after {BURN_IN:,} steps; say "
                    f"where that is, as in {print_name(lasting[0])}[0] := 0"
                )

    def run(
        self, steps: int, units: int, burn_in: int | None = None, offset: float = 0
    ) -> dict[str, Floats]:
        """(units, steps) values of each series and fixed variable, with codes for labels.

        `offset` is added to where each series of quantities starts.
        """
        program, skipped = self._program, self.burn_in if burn_in is None else burn_in
        first, length = self._depth, self._depth + skipped + steps
        try:
            cells = np.empty((units, len(program.lines) + len(program.noises), length))
        except (MemoryError, ValueError):
            raise LimitError(f"{units * steps:,} steps do not fit in memory") from None
        for name, values in self._start(units).items():
            line = cells[:, program.lines[name]]
            if name not in self._fixed and not self._model.levels_of(lagged(name)):
                values = values + offset
            line[:, : length if name in self._fixed else first] = np.reshape(values, (-1, 1))
        for number, (place, draw) in enumerate(program.noises, len(program.lines)):
            noise = draw(stream(self._seed, *place), units * (length - first))
            cells[:, number, first:] = noise.reshape(units, -1)
        with np.errstate(all="ignore"):
            run_forward(*program.arrays(), cells, first, 1 - skipped)
        self._check(cells[:, : len(self._series), first:], 1 - skipped)
        return {name: cells[:, line, length - steps :] for name, line in program.lines.items()}

    def _start(self, units: int) -> dict[str, Floats]:
        """The fixed variables, and each series at time 0, which stands for all earlier ones."""
        model, own = self._model, {each.variable: each for each in self._model.mechanisms}
        assert model.time is not None
        rules = {name: self._set.get(name, own.get(name)) for name in self._fixed}
        given = {each.variable: each for each in model.time.starts}
        read = {
            series_of(p)
            for s in self._own
            for c in self._stages(s)
            for p in c.rule.parents
            if lag_of(p)
        }
        for series in self._series:
            name = Indexed(series, 0).name
            now = self._own[lagged(series)] or self._stages(lagged(series))[0].rule
            level = next(iter(model.levels_of(lagged(series))), 0)
            rules[name] = given.get(
                name, _at_start(now) if given else Equation(name, ir.Constant(level))
            )
        kinds = tuple(replace(k, variable=_at_zero(k.variable)) for k in model.kinds)
        at_start = Model(
            Graph.diagram(rules, [e for e in model.graph.edges if {e[0], e[2]} <= {*self._fixed}]),
            kinds=kinds,
            mechanisms=tuple(filter(None, rules.values())),
            parameters=model.parameters,
            covariances=tuple(each for each in model.covariances if each.pair[0] in self._fixed),
        )
        wanted = [*self._fixed, *(Indexed(series, 0).name for series in sorted(read))]
        _require_starts(rules, wanted)
        network = WorldNetwork(at_start)
        nodes = network.world(wanted, {})
        known = AncestralSampler(network, [nodes[name] for name in wanted], self._seed).block(units)
        return {series_of(name): np.asarray(known[nodes[name]], np.float64) for name in wanted}

    def _check(self, cells: Floats, first_step: int) -> None:
        """Refuse the first value that is undefined, or that is none of its series' levels."""
        faults = []
        for line, series in enumerate(self._series):
            levels, values = self._model.levels_of(lagged(series)), cells[:, line]
            if levels:
                possible = range(len(levels)) if ir.has_labels(levels) else levels
                is_wrong = ~np.isin(values.round(9), np.array(possible, float).round(9))
            else:
                is_wrong = (
                    np.zeros((1, 1), bool) if np.isfinite(values.sum()) else ~np.isfinite(values)
                )
            if is_wrong.any():
                faults.append((int(is_wrong.any(axis=0).argmax()), series, bool(levels)))
        if faults:
            step = min(faults)[0]
            names = [series for at, series, _ in faults if at == step]
            when = f"at step {step + first_step:,}" if step + first_step > 0 else "in the burn-in"
            raise UsageError(
                f"{when}, the equation of {listing(names)} gives no finite number, or none of its "
                "levels: the process explodes, or a function or a draw is given what it cannot take"
            )


def _at_zero(name: str) -> str:
    return Indexed(series_of(name), 0).name if indexed(name) else name


def _at_start(rule: Mechanism) -> Mechanism:
    """The rule at time 0, where every earlier value is that at time 0."""
    return renamed_mechanism(rule, _at_zero)


def _require_starts(rules: Mapping[str, Mechanism | None], wanted: Sequence[str]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    pending, seen = list(wanted), set[str]()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            parents = rule.parents if (rule := rules.get(name)) else ()
            sorter.add(name, *parents)
            pending += parents
    try:
        sorter.prepare()
    except CycleError as cycle:
        series = print_name(series_of(min(cycle.args[1])))
        raise UsageError(
            f"the model says where some series start, but not {shown(series)}, which depends on "
            f"its own past; write {series}[0] := 0"
        ) from None


class ProcessSimulation:
    """A long table: a row for each step of each unit, under the columns `unit` and `t`."""

    def __init__(
        self,
        model: Model,
        changes: Sequence[Change],
        *,
        seed: int,
        units: int | None,
        latents: bool,
    ) -> None:
        self._model, self._units = model, units
        self._trajectories = Trajectories(model, changes, seed)
        self._trajectories.require_forgetting()
        nodes = model.graph.nodes if latents else model.graph.observed
        self._names = sorted(name for name in nodes if not lag_of(name))
        if taken := {"t", "unit"}.intersection(map(series_of, self._names)) - (
            {"unit"} if not units else set()
        ):
            raise UsageError(
                f"the table needs the column {shown(min(taken))} for itself; rename that variable"
            )

    def frames(self, rows: int) -> Iterator[pd.DataFrame]:
        """The whole table."""
        yield self.frame(rows)

    def frame(self, rows: int) -> pd.DataFrame:
        """So many steps of each unit."""
        units, model = self._units or 1, self._model
        paths, steps = self._trajectories.run(rows, units), np.arange(1, rows + 1)
        columns = {"t": np.tile(steps, units) if self._units else steps}
        if self._units:
            columns = {"unit": np.repeat(np.arange(1, units + 1), rows), **columns}
        own = {each.variable: each for each in model.mechanisms}
        for name in self._names:
            rule = own.get(name)
            known = (
                rule
                if isinstance(rule, Equation | ProbabilityTable)
                else Equation(name, ir.Constant(0))
            )
            node = WorldNode(known, None, {}, model.levels_of(name))
            columns[series_of(name)] = typed_column(model, node, paths[series_of(name)].ravel())
        frame = pd.DataFrame(columns, copy=False)
        for name, indicator in model.indicator_of.items():
            frame[series_of(name)] = blanked(frame[series_of(name)], frame[series_of(indicator)])
        return frame
