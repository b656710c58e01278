"""From the data as they were read to one search: its table, knowledge, method and options."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from causaldsl.data.table import Derived, Table
from causaldsl.discovery.context import DataOrOracle
from causaldsl.discovery.default import MethodChoice, Requirements, default_method
from causaldsl.discovery.preparation.columns import participants
from causaldsl.discovery.preparation.serial import RowOrder, copies_of_a_row, row_order
from causaldsl.discovery.preparation.survey import listed, survey, survey_of_regimes, tamed
from causaldsl.discovery.registry import METHODS, SCORE_BY_MAKEUP, SCORES
from causaldsl.discovery.result import Discovery
from causaldsl.independence.registry import DEFAULT_TESTS
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Flags
from causaldsl.runtime.progress import ProgressMonitor


class SearchPlan(NamedTuple):
    """What to run on what, and what its result will say about the data.

    `warnings` are the observations that the data go against what the method assumes. `finish`
    turns the search's result into the user's.
    """

    choice: MethodChoice
    source: DataOrOracle
    knowledge: Model | None
    observations: tuple[str, ...] = ()
    derived: tuple[Derived, ...] = ()
    warnings: Sequence[str] = ()
    finish: Callable[[Discovery], Discovery] | None = None


def plan_search(
    source: DataOrOracle,
    knowledge: Model | None,
    needed: Collection[str],
    required: Requirements,
    named: MethodChoice | None,
    monitor: ProgressMonitor,
    regimes: Sequence[Flags] = (),
) -> SearchPlan:
    """The `named` method or the default. The `needed` columns stay in the search in any case.

    The data decide the score unless a score or test is given, and the test too if no method is.
    Rows that are pooled from `regimes` are judged by the first, since a mixture looks like skew,
    curves and serial dependence.
    """
    if not isinstance(source, Table):
        return SearchPlan(named or default_method(source, required, None), source, knowledge)
    # To a method that reads the noise, a column with few values is a number like any other.
    takes_levels = named is None or METHODS[named.method].categorical
    table, knowledge, derived, boxes = participants(source, knowledge, needed, takes_levels)
    typical = replace(table.where(regimes[0]), groups=()) if regimes else table
    order, copies, given = row_order(typical), copies_of_a_row(typical), required.options
    table = replace(table, groups=(), dummies=() if required.evidence else table.dummies)
    if str(given.get("orient", "pc")) != "pc":  # The graph to orient has its own arrows.
        table, derived = replace(table, derived=()), ()
    is_open = given.keys().isdisjoint(["score", "test"]) and str(given.get("device")) != "cuda"
    score, seen = None, list[str]()
    needs_score = is_open and (named is None or METHODS[named.method].uses_score)
    if is_open and regimes:
        table, score, seen = survey_of_regimes(table, regimes, monitor, needs_score=needs_score)
    elif needs_score:
        table, score, seen = survey(table, monitor)
    elif is_open:
        table, seen = _without_wild_rows(table)
    choice = named or default_method(table.without(dict(table.derived)), required, score)
    if score:
        choice = choice._replace(options=with_score(choice, score, table))
    entry = METHODS[choice.method]
    reads_loops = entry.cycles and "full_dag" in entry.options
    if is_allowed_for := bool(score and entry.uses_score) or reads_loops:
        series = dict(order.series)
        worth = ((name, max(series.get(name, 1.0), copies)) for name in sorted(table.names))
        table = replace(table, rows_per_observation=tuple(own for own in worth if own[1] > 1))
    warnings = [*_about_dependence(order, copies, is_allowed_for)]
    observations = (*warnings, *_remarks(table, order, boxes), *seen)
    return SearchPlan(choice, table, knowledge, observations, derived, warnings)


def _without_wild_rows(table: Table) -> tuple[Table, list[str]]:
    """Whole rows go if there are no other gaps, since one gap would slow every test."""
    with_gaps, seen = tamed(table)
    return with_gaps if table.has_missing else with_gaps.complete_cases(), seen


def with_score(choice: MethodChoice, score: str, table: Table) -> dict[str, object]:
    """The options with the score and its test, where the columns' kinds would give others."""
    entry, options, makeup = METHODS[choice.method], dict(choice.options), table.makeup
    if entry.uses_score and (score != SCORE_BY_MAKEUP[makeup] or table.derived):
        options["score"] = score
    # fcit tests in its score's own model, and arges only for a skeleton.
    is_apart = choice.method == "fcit" or (
        choice.method == "arges" and options.get("screen") != "skeleton"
    )
    if entry.uses_test and not is_apart and SCORES[score].test != DEFAULT_TESTS[makeup]:
        options["test"] = SCORES[score].test
    return options


def _about_dependence(order: RowOrder, copies: float, is_allowed_for: bool) -> Iterator[str]:
    remedy = (
        "Edges had to be that much stronger"
        if is_allowed_for
        else "This search takes all rows as independent, so it may find false edges; with no "
        "method, score or test named, it allows for that"
    )
    if order.series:
        most = math.ceil(max(rows for _, rows in order.series))
        yield (
            f"rows depend on their neighbours, as in a series or a cluster, in "
            f"{listed(dict(order.series))}: up to {most:,} rows are worth one. {remedy}. Effects "
            "that take time are not shown: for those, give lags (--lags auto)"
        )
    if copies > 1:
        yield f"rows are repeated, so that {copies:g} are worth one. {remedy}"


def _remarks(table: Table, order: RowOrder, boxes: Sequence[str]) -> Iterator[str]:
    if order.drifting:
        yield (
            f"a drift from the first rows to the last, in {listed(order.drifting)}: time or batch "
            "may be a hidden common cause, so give it as a column of numbers if it is known"
        )
    if boxes:
        yield f"ticks and blanks, taken as 1 and 0: {listed(boxes)}"
    for names in table.dummies:
        yield f"dummies of one category, which share its edges: {listed(names)}"
