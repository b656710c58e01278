"""Small searches that between them call every CPU kernel in every signature.

They follow from the registries: each method with each test and score that it takes, and the further
searches that its entry lists under `warm_up`. The search for formulas is rehearsed too.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np

from causaldsl.data.read import read_table
from causaldsl.data.series import Series
from causaldsl.data.table import Table
from causaldsl.discovery.dispatch import run_method
from causaldsl.discovery.registry import METHODS, SCORES
from causaldsl.discovery.series.detrending import Detrended
from causaldsl.discovery.series.window import known_in_window
from causaldsl.errors import DataError, UsageError
from causaldsl.independence.registry import TESTS
from causaldsl.kernels.arrays import Floats
from causaldsl.language.analysis import parse_model
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers, start_workers
from causaldsl.simulation.processes import Trajectories
from causaldsl.symbolic.equations import FormulaFitter

_FORMULAS = "formulas"
SEARCHES = (*METHODS, _FORMULAS)
"""All that can be rehearsed."""

_ROWS = 200
_PROCESS = "time t; x[t] := Normal(0, 1)"  # Who searches series may well simulate them.
# The levels of the columns, in turn, with 0 for continuous.
_KINDS = {"continuous": [0], "binary": [2], "categorical": [2, 3], "mixed": [0, 8, 0, 2]}
# A table is not copied on entry, and Numba compiles a kernel anew for each memory layout.
_FORMS = list(product(["C", "F", "strided"], [False, True]))  # With missing values, and without.


class Rehearsal(NamedTuple):
    """One search on a made-up table."""

    method: str
    options: Mapping[str, object]
    kind: str = "continuous"
    layout: str = "C"
    missing: bool = False
    columns: int = 4
    knowledge: str = ""
    is_pooled: bool = False


def plan(methods: Iterable[str]) -> dict[str, list[Rehearsal]]:
    """Named jobs, the longest first. Rehearsals that need the same kernels are in one job."""
    scores: dict[str, list[Rehearsal]] = {}
    others: dict[str, list[Rehearsal]] = {}
    tests: dict[str, list[Rehearsal]] = {}
    methods = [*methods]
    formulas = {_FORMULAS: [Rehearsal(_FORMULAS, {}, columns=2)]} if _FORMULAS in methods else {}
    methods = [each for each in methods if each in METHODS]
    fall_back = (METHODS[each] for each in methods if "full_dag" in METHODS[each].options)
    for method in dict.fromkeys([*methods, *(each.fallback for each in fall_back)]):
        entry = METHODS[method]
        if entry.uses_score:
            starts = entry.options["start"].choices if "start" in entry.options else ()
            for start in [{"start": each} for each in starts] or [{}]:
                for score in SCORES:
                    job = scores.setdefault(_sharing_a_module(score, SCORES), [])
                    job += _on_each_table(method, {"score": score, **start}, job)
                if not entry.latents:
                    job = scores.setdefault("experiments", [])
                    job.append(Rehearsal(method, {}, is_pooled=True))
                job = scores.setdefault("a score in Python", [])
                job.append(Rehearsal(method, {"score": _count_parents, **start}))
        if entry.uses_test:
            for test in TESTS:
                job = tests.setdefault(_sharing_a_module(test, TESTS), [])
                job += _on_each_table(method, {"test": test}, job)
        if entry.warm_up or not (entry.uses_score or entry.uses_test):
            job = others.setdefault(_sharing_a_module(method, METHODS), [])
            job.append(Rehearsal(method, {}))
            for options, columns in entry.warm_up:
                kinds = _KINDS if "score" in options else ["continuous"]
                job += [Rehearsal(method, options, kind, columns=columns) for kind in kinds]
    return formulas | scores | others | tests


def _on_each_table(
    method: str, options: Mapping[str, object], earlier: list[Rehearsal]
) -> list[Rehearsal]:
    """A test or score on each kind of column, and on the tables that reach its rare kernels."""
    # It reads the table alike for all methods, so only the first tries every form of table.
    is_first = all(each.options != options for each in earlier)
    forms = _FORMS if is_first else _FORMS[:1]
    usual = [Rehearsal(method, options, kind, *form) for kind, form in product(_KINDS, forms)]
    return [*usual, *rare_cases(method, options)]


def rare_cases(method: str, options: Mapping[str, object]) -> Iterator[Rehearsal]:
    """Rehearsals for those kernels of a test or score that a small table alone never reaches."""
    if options.get("test") == "g2" and "colliders" in METHODS[method].options:
        # Large conditioning sets are counted by `kernels.margins`.
        yield Rehearsal(method, {**options, "alpha": 0.9, "depth": 3}, "binary", columns=8)
    if options.get("test") == "fisher-z":  # Without knowledge, a small PC is one kernel.
        yield Rehearsal(method, options, knowledge="x0 -> x1")
    if options.get("test") == "mixed":
        yield Rehearsal(method, options, "mixed", knowledge="discrete x1")
    if options.get("score") == "gaussian-bic":
        yield Rehearsal(method, options, knowledge="x0 -> x1")


def _sharing_a_module(name: str, registry: Mapping[str, Any]) -> str:
    """The names of all the entries that one module implements."""
    modules = {each: entry.reference.partition(":")[0] for each, entry in registry.items()}
    return ", ".join(each for each in registry if modules[each] == modules[name])


def _count_parents(child: Floats, parents: Floats) -> float:
    """Stands in for a user's score. All such functions share one set of kernels."""
    return float(parents.shape[1])


def rehearse(rehearsals: Iterable[Rehearsal]) -> None:
    """Run the searches, for the sake of what they compile."""
    for each in rehearsals:
        # Not every test and score suits every kind of column and search, and they know which.
        with (
            suppress(DataError, UsageError),
            warnings.catch_warnings(action="ignore"),
            start_workers(1) as workers,
        ):
            search = _fit_formulas if each.method == _FORMULAS else _discover
            search(each, workers, ProgressMonitor(silent=True))


def _discover(rehearsal: Rehearsal, workers: Workers, monitor: ProgressMonitor) -> None:
    entry, options = METHODS[rehearsal.method], dict(rehearsal.options)
    if "restarts" in entry.options:
        options["restarts"] = 1
    knowledge = parse_model(rehearsal.knowledge, "<rehearsal>") if rehearsal.knowledge else None
    table = read_table(_values(rehearsal), knowledge)
    if rehearsal.is_pooled and isinstance(table, Table):
        table = replace(table, contexts=(("x0", frozenset()),))
    if entry.needs_lags and isinstance(table, Table):
        Trajectories(parse_model(_PROCESS, "<rehearsal>"), (), 0).run(steps=1, units=1)
        series = Series(table, np.arange(_ROWS), np.zeros(_ROWS, np.int64))
        table = Detrended(series).table(1, entry.window)
        knowledge = known_in_window(None, table)
    run_method(rehearsal.method, table, options, knowledge, 0, workers, monitor)


def _fit_formulas(rehearsal: Rehearsal, workers: Workers, monitor: ProgressMonitor) -> None:
    model = parse_model("x0 -> x1", "<rehearsal>")
    if isinstance(table := read_table(_values(rehearsal), model), Table):
        FormulaFitter(model, table, None, 0, workers, monitor).fit()


def _values(rehearsal: Rehearsal) -> Floats:
    """Columns with one hidden cause and non-Gaussian noise."""
    rng = np.random.default_rng(0)
    values = rng.laplace(size=(_ROWS, rehearsal.columns)) + rng.laplace(size=(_ROWS, 1))
    for column, levels in zip(values.T, cycle(_KINDS[rehearsal.kind])):
        if levels:
            column[:] = column.argsort().argsort() * levels // _ROWS
    if rehearsal.missing:
        values[0, 0] = np.nan
    if rehearsal.layout == "strided":
        return np.repeat(values, 2, axis=1)[:, ::2]
    return np.asfortranarray(values) if rehearsal.layout == "F" else values
