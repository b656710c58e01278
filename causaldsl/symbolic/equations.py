"""Which of a model's mechanisms are searched for, on what, and the model with those found."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.preparation.outliers import without_wild_values
from causaldsl.errors import DataError, UsageError
from causaldsl.fitting.counting import CountedTable
from causaldsl.fitting.processes import is_given
from causaldsl.fitting.result import Alternative, Fit, FitOptions
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.loops import loops_in
from causaldsl.graphs.reach import ancestors
from causaldsl.ir import formulas as ir
from causaldsl.ir.arrays import Coded, evaluate_columns
from causaldsl.ir.functions import is_unknown_function
from causaldsl.ir.indices import indexed, lag_of, lagged, series_of, shown_name
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Floats
from causaldsl.language.analysis import parse_model
from causaldsl.language.formula_printer import print_formula
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers
from causaldsl.symbolic.mechanism import Learnt, learn
from causaldsl.symbolic.memory import lag_of_memory, recurrence, within_strata
from causaldsl.symbolic.search import FormulaSearch, Rows, operations_of
from causaldsl.symbolic.shapes import is_one
from causaldsl.symbolic.writing import formula_of

_FEWEST_ROWS, _MOST_ROWS = 30, 50_000


class _Open(NamedTuple):
    """An equation, in which `call` is the unknown function. A bare arrow's is all of it."""

    equation: Equation
    call: ir.Call

    def with_call_as(self, formula: ir.Formula) -> Equation:
        own = ir.transform(
            self.equation.formula, lambda part: formula if part is self.call else None
        )
        return Equation(self.equation.variable, own)


class FormulaFitter:
    """Fits one model to one table."""

    def __init__(
        self,
        model: Model,
        table: Table,
        operators: Collection[str] | None,
        seed: int,
        workers: Workers,
        monitor: ProgressMonitor,
    ) -> None:
        self._model, self._table, self._seed = model, table, seed
        self._operations, self._workers, self._monitor = operations_of(operators), workers, monitor
        self._mechanisms = {each.variable: each for each in model.mechanisms}
        self._kinds, self._problems = dict(model.kind_of), list[str]()
        self._counters: dict[str, Mechanism] = {}
        self._alternatives: dict[str, tuple[Alternative, ...]] = {}

    def fit(self) -> Fit:
        """Each variable that can be fitted is, and the others keep their unknown mechanisms."""
        wanted, started = [*self._open_mechanisms()], time.monotonic()
        if not wanted:
            raise UsageError(
                " ".join(self._problems) or "the model has no unknown mechanism to fit"
            )
        wanted.sort(key=lambda each: len(each.call.arguments))
        for done, each in enumerate(wanted):
            limit, now = self._monitor.time_limit, time.monotonic()
            share = np.inf if limit is None else (started + limit - now) / (len(wanted) - done)
            self._fit(each, now + share)
        model, table = self._with_mechanisms(), self._table
        incomplete = table.rows - int(table.is_complete().sum())
        assumptions = ["Each variable's noise is independent of its parents."]
        if incomplete:
            assumptions.append("Each equation uses the rows that have all its variables.")
        return Fit(
            replace(parse_model(model.to_scm(), "<fitted>"), path=model.path),
            (),
            None,
            table.rows,
            table.rows_dropped,
            tuple(assumptions),
            tuple(self._problems),
            (),
            None,
            incomplete,
            FitOptions("drop", formulas=True),
            table.summary,
            self._alternatives,
        )

    def _open_mechanisms(self) -> Iterator[_Open]:
        model = self._model
        if free := [each.name for each in model.parameters if each.value is None]:
            raise UsageError(f"formulas fits no params, and {listing(free)} is free; write f(…)")
        for name in model.graph.observed:
            if model.is_process and is_given(name):
                continue
            stated = self._mechanisms.get(name)
            if stated is None or isinstance(stated, Linear):
                parents = tuple(map(ir.Variable, sorted(model.graph.parents(name))))
                stated = Equation(name, ir.Call("f", parents))
            parts = ir.parts_of(stated)
            calls = [p for p in parts if isinstance(p, ir.Call) and is_unknown_function(p.function)]
            if not calls:
                continue
            assert isinstance(stated, Equation)
            if calls[1:] or any(isinstance(part, ir.Draw) for part in ir.parts_of(stated)):
                raise UsageError(
                    f"the equation of {shown_name(name)} must have one unknown function and no "
                    "draw, as in y := 2*x + f(z); its noise is fitted too"
                )
            if obstacle := _obstacle(model.graph, name):
                self._problems.append(f"{shown_name(name)} stays unknown: {obstacle}.")
            else:
                yield _Open(stated, calls[0])

    def _fit(self, wanted: _Open, deadline: float) -> None:
        name = wanted.equation.variable
        family = self._table.select([name, *wanted.equation.parents])
        family, wild = without_wild_values(family)
        for column_name, count in wild.items():
            self._note(f"Left out, as far from all others: {count} of {shown_name(column_name)}.")
        family = family.complete_cases()
        if family.rows < _FEWEST_ROWS:
            raise DataError(
                f"a formula for {shown_name(name)} needs {_FEWEST_ROWS} rows with it and its "
                f"parents, and there are {family.rows}"
            )
        column, *parents = family.columns
        if self._model.is_process and not parents and (counter := recurrence(family)):
            self._mechanisms[name], self._counters[series_of(name)] = counter
            self._declare(family, name)
            return
        is_bare = wanted.call is wanted.equation.formula
        is_category = bool(column.is_category or ir.has_labels(column.levels))
        is_binary = is_bare and len(column.levels) == 2
        is_table = is_category or (is_bare and len(column.levels) > 1 and not parents)
        if is_table and (not is_binary or all(each.levels for each in parents)):
            self._count(family)
            return
        random = np.random.default_rng([self._seed, *name.encode()])
        # A process keeps consecutive rows, in which the memory of its noise can be seen.
        order = random.permutation(
            min(family.rows, _MOST_ROWS) if self._model.is_process else family.rows
        )
        family = replace(family, values=family.values[(order := order[:_MOST_ROWS])])
        inputs, rows = self._rows(wanted, family, is_binary=is_binary)

        def goes_on(best: Floats) -> bool:
            if self._monitor.is_showing:
                best_text = print_formula(formula_of(best, inputs, simplifies=False))
                self._monitor.begin(f"{shown_name(name)} := {best_text}"[:70], 0)
            self._monitor.advance(0)
            if (is_late := time.monotonic() > deadline) or self._monitor.must_stop():
                why = "its time ran out" if is_late else self._monitor.why_cut()
                self._note(f"The search for {shown_name(name)} was cut, as {why}.")
                return False
            return True

        search = FormulaSearch(self._operations, random, self._workers, goes_on)
        learnt = learn(search, inputs, rows, family.values[:, 1:], is_whole=is_bare)
        if learnt.errors is not None and self._remembers(name, learnt.errors[order.argsort()]):
            self._alternatives[name] = learnt.alternatives
            return
        if is_binary and column.levels != (0, 1) and isinstance(learnt.formula, ir.Draw):
            first, second = map(ir.Constant, column.levels)
            learnt = learnt._replace(formula=ir.Conditional(is_one(learnt.formula), second, first))
            self._declare(family, name)
        self._keep(wanted, learnt)

    def _remembers(self, name: str, errors: Floats) -> bool:
        """Whether a process's noise, in the order of time, is not fresh at each step."""
        if self._model.is_process and (lag := lag_of_memory(errors)):
            earlier = shown_name(lagged(series_of(name), lag))
            self._note(
                f"{shown_name(name)} stays unknown: its noise depends on its past, most of all on "
                f"{earlier}. If it follows the calendar, write its equation or set it with do; "
                "otherwise add that or another missing cause."
            )
            return True
        return False

    def _note(self, problem: str) -> None:
        if problem not in self._problems:
            self._problems.append(problem)

    def _rows(
        self, wanted: _Open, family: Table, *, is_binary: bool
    ) -> tuple[list[ir.Formula], Rows]:
        """The inputs, with one for each level of a category but its first, and what f must be."""
        columns = {
            each.name: Coded(own.astype(np.int64), each.levels)
            if ir.has_labels(each.levels)
            else own
            for each, own in zip(family.columns, family.numbers().T, strict=True)
        }
        levels = {
            each.name: each.levels
            for each in family.columns
            if each.is_category or ir.has_labels(each.levels)
        }

        def values_of(formula: ir.Formula) -> Floats:
            return np.broadcast_to(evaluate_columns(self._model, formula, columns), family.rows)

        inputs = list[ir.Formula]()
        for argument in wanted.call.arguments:
            if isinstance(argument, ir.Variable) and argument.name in levels:
                inputs += [ir.equals(argument, level) for level in levels[argument.name][1:]]
                self._declare(family, argument.name)
            else:
                inputs.append(argument)
        at_0, at_1, at_2 = (
            values_of(wanted.with_call_as(ir.Constant(k)).formula) for k in range(3)
        )
        if not (np.allclose(at_2 - at_1, at_1 - at_0) and (at_1 != at_0).all()):
            raise UsageError(
                f"in the equation of {shown_name(wanted.equation.variable)}, the unknown function "
                "may only be added to the rest, or multiplied by a part that is never 0"
            )
        outcomes = (family.values if is_binary else family.numbers())[:, 0]
        target = (outcomes - at_0) / (at_1 - at_0)
        values = np.array([*map(values_of, inputs)]).reshape(-1, family.rows)
        return inputs, Rows(values, target, np.ones(family.rows), is_binary)

    def _declare(self, family: Table, name: str) -> None:
        column = family.columns[family.names.index(name)]
        if len(column.levels) > 1:
            self._kinds.setdefault(name, Kind(name, column.scale, column.levels))

    def _count(self, family: Table) -> None:
        """A category gets a table, if its parents are categories too."""
        name, *parents = family.names
        if all(column.levels for column in family.columns):
            if self._model.is_process and self._remembers(name, within_strata(family)):
                return
            self._mechanisms[name] = CountedTable(family, name, parents).mechanism()
            for each in family.names:
                self._declare(family, each)
        else:
            self._problems.append(
                f"{shown_name(name)} stays unknown: it is a category with a continuous parent, and "
                "only one of two levels gets a formula."
            )

    def _keep(self, wanted: _Open, learnt: Learnt) -> None:
        name = wanted.equation.variable
        self._alternatives[name], shown = learnt.alternatives, shown_name(name)
        if learnt.formula is None:
            self._problems.append(f"{shown} stays unknown, as no formula fits: {learnt.fault}.")
            return
        self._mechanisms[name] = equation = wanted.with_call_as(learnt.formula)
        if idle := [v for v in wanted.equation.parents if v not in equation.parents]:
            self._problems.append(f"{shown} does not need {', '.join(map(shown_name, idle))}.")

    def _with_mechanisms(self) -> Model:
        """The model without the arrows that no formula needs. A process starts as the data do."""
        model, old, stated = self._model, self._model.graph, self._mechanisms
        edges = [
            e
            for e in old.edges
            if e[1] != "->" or e[2] not in stated or e[0] in stated[e[2]].parents
        ]
        time_of = model.time
        if time_of and model.is_process:
            begun = {series_of(each.variable) for each in time_of.starts}
            starts = (
                *self._starts(begun),
                *(m for s, m in self._counters.items() if s not in begun),
            )
            time_of = replace(time_of, starts=(*time_of.starts, *starts))
        return replace(
            model,
            graph=Graph(old.kind, old.nodes, edges, old.latent, old.selection),
            mechanisms=tuple(stated[name] for name in sorted(stated)),
            kinds=tuple(self._kinds.values()),
            time=time_of,
        )

    def _starts(self, begun: Collection[str]) -> Iterator[Mechanism]:
        """The first value of each series that is read at a lag, since 0 may be out of its range."""
        earlier = {
            series_of(name): name
            for name in sorted(self._table.names, key=lag_of)
            if indexed(name) and lag_of(name)
        }
        for series, name in earlier.items():
            own = self._table.select([name]).complete_cases()
            levels, first = own.columns[0].levels, own.values[0, 0]
            is_readable = lagged(series) in self._kinds or not ir.has_labels(levels)
            if is_readable and series not in begun and series not in self._counters:
                yield Equation(
                    f"{series}[0]", ir.Constant(levels[int(first)] if levels else float(first))
                )


def _obstacle(graph: Graph, name: str) -> str:
    """Why a regression on its parents is not the variable's mechanism, if it is not."""
    if any(name in loop for loop in (loops_in(graph) if graph.kind == "cyclic" else ())):
        return "it is in a loop, so its noise reaches its parents"
    hidden = {*graph.linked(name, "<->"), *graph.latent.intersection(graph.parents(name))}
    above = ancestors(graph, set(graph.parents(name)) - graph.latent)
    if ancestors(graph, hidden & graph.latent) & above or hidden & above:
        return (
            "it shares a hidden cause with a parent, so its regression is not its mechanism; "
            "estimate answers the queries that are identified"
        )
    return "it has a hidden cause, which a formula would leave out" if hidden else ""
