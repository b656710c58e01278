"""Offer a query to the estimators in turn, and turn the first answer into a result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from causaldsl.data.dataset import Dataset
from causaldsl.data.sample import Sample
from causaldsl.errors import DataError, OverlapError, UsageError
from causaldsl.estimation.assembly import assembled, rows_of, without_answers
from causaldsl.estimation.inference.intervals import Intervals
from causaldsl.estimation.inference.queries import TargetInference
from causaldsl.estimation.inference.sampling import arms_of, fewest_clusters
from causaldsl.estimation.lowering.estimands import data_terms, parts_in
from causaldsl.estimation.registry import ESTIMATORS, EstimatorEntry
from causaldsl.estimation.result import Estimate, EstimateRow
from causaldsl.estimation.sensitivity import sensitivity_of, with_effects
from causaldsl.estimation.settings import Settings
from causaldsl.estimation.targets import QueryLeaves, Target, by_symbol_name, cells_of
from causaldsl.estimation.task import Estimator, IntervalEstimate, MeanEstimates, Task
from causaldsl.identification.queries.leaves import Cell, leaves_of
from causaldsl.identification.result import Identification
from causaldsl.ir.evaluation import number_at
from causaldsl.ir.queries import ProbabilityOf
from causaldsl.lazy import resolve

_CANCELS = "All the terms of the query cancel, so the graph alone gives its value."
_MOST_TRIED_ROWS = 200
_UNBOUNDED = "The query divides by something that may be 0, so its confidence set has no ends."
_EXTRAPOLATES = (
    "Some rows have none like them in an arm, so the outcome's model is extrapolated there. The "
    "interval is wider for that."
)
_MISFIT = (
    "The outcome follows the covariates in a way that these rows reveal only in part, so some "
    "confounding may be left. The interval is wider for that. If a rule or a score decided the "
    "treatment, a column that holds it would narrow the interval."
)
_NO_WIDTH = "An interval has no width because the rows fit the formula exactly."


def estimate_identified(verdict: Identification, dataset: Dataset, settings: Settings) -> Estimate:
    """The estimate of an identified query."""
    if verdict.restated is not None and not leaves_of(verdict.restated):
        value = number_at(verdict.model, verdict.restated, {})
        return replace(
            without_answers(verdict, settings.level),
            answers=(EstimateRow({}, value, 0.0, (value, value)),),
            estimator="graph",
            assumptions=("the graph is right",),
            notes=(_CANCELS,),
        )
    if found := by_first_estimator(verdict, dataset, settings):
        return found
    raise _no_estimator_error(verdict, settings)


def _no_estimator_error(verdict: Identification, settings: Settings) -> UsageError:
    name = f"the estimator '{settings.estimator}'"
    named = [e for e in ESTIMATORS if e.identified and settings.estimator in e.names]
    if named:
        settings.refuse_all_but(frozenset().union(*(entry.options for entry in named)), name)
    message = f"{name} does not take" if settings.estimator else "no estimator takes"
    message += f" {verdict.estimand} on these columns"
    if settings.chosen:
        message += f" with {' and '.join(sorted(settings.chosen))}"
    if verdict.method == "no effect":
        message += "; the graph says that the action has no effect"
    return UsageError(message)


def by_first_estimator(
    verdict: Identification, dataset: Dataset, settings: Settings
) -> Estimate | None:
    """The result of the first estimator that takes the query."""
    if not _entries(verdict, settings):
        return None
    query = _Query(verdict, dataset, settings)
    return query.at(query.cells)


def answerable_rows(
    verdict: Identification, dataset: Dataset, settings: Settings
) -> Estimate | None:
    """For a table that cannot be estimated whole: the rows that can, and each other's refusal.

    None if the query is no table, or no row of it has an answer.
    """
    try:
        query = _Query(verdict, dataset, settings)
    except DataError:
        query = _Query(verdict, dataset, settings, reads_by_cell=True)
    if not 1 < len(query.cells) <= _MOST_TRIED_ROWS:
        return None
    refusals: dict[int, str] = {}
    parts: list[tuple[range, Estimate]] = []
    middle = len(query.cells) // 2
    pending = [range(middle, len(query.cells)), range(middle)]
    while pending:
        places = pending.pop()
        try:
            if found := query.at([query.cells[place] for place in places]):
                parts.append((places, found))
        except DataError as error:
            if len(places) == 1:
                refusals[places[0]] = str(error)
            else:
                pending += [places[len(places) // 2 :], places[: len(places) // 2]]
    answered = [place for places, _ in parts for place in places]
    if not (answered and refusals) or len(answered) + len(refusals) < len(query.cells):
        return None
    result, rows = parts[0][1], [row for _, part in parts for row in part.answers]
    # Fitted together, the rows share their models and have diagnostics that compare them.
    with suppress(DataError):
        if parts[1:] and (together := query.at([query.cells[place] for place in answered])):
            result, rows = together, list(together.answers)
    by_place = dict(zip(answered, rows, strict=True))
    for place, reason in refusals.items():
        by_place[place] = EstimateRow(by_symbol_name(query.cells[place]), refusal=reason)
    return replace(result, answers=tuple(by_place[place] for place in sorted(by_place)))


def _entries(verdict: Identification, settings: Settings) -> list[EstimatorEntry]:
    return [
        entry
        for entry in ESTIMATORS
        if entry.identified == verdict.identified and settings.chosen <= entry.options
        if settings.estimator is None or settings.estimator in entry.names
    ]


class _Query:
    """A query with its samples and its cells, any of which can be estimated.

    With `reads_by_cell`, only the gaps in the rows that the chosen cells read are dealt with.
    """

    def __init__(
        self,
        verdict: Identification,
        dataset: Dataset,
        settings: Settings,
        *,
        reads_by_cell: bool = False,
    ) -> None:
        self._verdict, self._dataset, self._settings = verdict, dataset, settings
        self._leaves = QueryLeaves(verdict)
        self._reads_by_cell, is_read = reads_by_cell, verdict.identified and not reads_by_cell
        self._samples = dataset.samples(self._leaves.terms if is_read else ())
        self.cells = cells_of(verdict, self._samples, dataset)

    def at(self, cells: Sequence[Cell]) -> Estimate | None:
        targets, combine = self._leaves.targets(cells)
        if not targets:
            raise UsageError("the query reads no data")
        samples = self._samples
        if self._reads_by_cell:
            samples = self._dataset.samples(data_terms(parts_in([t.estimand for t in targets])))
        _refuse_numbers_for_labels(targets, samples)
        task = Task(self._verdict, targets, combine, samples, self._dataset, self._settings)
        clusters = fewest_clusters(samples, arms_of(targets))
        for entry in _entries(self._verdict, self._settings):
            estimator: Estimator = resolve(entry.reference)
            try:
                found = estimator(task)
            except OverlapError as error:
                offers = resolve("estimation.estimators.adjustment.estimator:answerable_instead")
                raise OverlapError(f"{error}{offers(task)}") from error
            if isinstance(found, MeanEstimates):
                return from_means(task, cells, found, clusters)
            if found:
                return _from_interval(task, found)
        return None


def _refuse_numbers_for_labels(targets: Sequence[Target], samples: Sequence[Sample]) -> None:
    """A number asked of a column of labels is a mismatch of codings, and no lack of overlap."""
    asked = {item for target in targets for item in (*target.do.items(), *target.given.items())}
    for sample, (name, value) in product(samples, sorted(asked, key=repr)):
        if name in sample.table.names:
            sample.refuse_number_for_label(name, value)


def from_means(
    task: Task, cells: Sequence[Cell], means: MeanEstimates, clusters: int | None
) -> Estimate:
    """The result for these cells, from the estimates of the task's targets."""
    verdict, inference = task.identification, TargetInference(task, means, clusters)
    query, notes = task.combine.function, [*means.notes, *inference.marginals.notes]
    found = inference.intervals(query)
    if isinstance(verdict.asked.formula, ProbabilityOf):
        found = Intervals(found.values.clip(0, 1), found.errors, *np.clip(found[2:], 0, 1))
    rows = rows_of(cells, found)
    for cell, low, high in inference.ruled_out(query, found):
        rows[cell] = rows[cell]._replace(ruled_out=(low, high))
    if np.isinf(found.lower).any():
        notes.append(_UNBOUNDED)
    for further, note in (means.extrapolation, _EXTRAPOLATES), (means.misfit, _MISFIT):
        if further is not None and (further > found.errors.min() / 4).any():
            notes.append(note)
    has_no_width = (found.errors <= 1e-13 * abs(found.values)).any()
    if has_no_width and inference.samples and len(task.targets) == len(cells):
        notes.append(_NO_WIDTH)
    name = means.form or means.engine
    return replace(
        assembled(verdict, task.settings.level, inference.samples, name, rows, means.assumptions),
        quantity=means.quantity or verdict.text,
        is_query=means.quantity is None,
        engine=means.engine,
        details=with_effects(task, means, inference),
        sensitivity=sensitivity_of(task, means, inference),
        notes=tuple(notes),
    )


def _from_interval(task: Task, found: IntervalEstimate) -> Estimate:
    verdict, level = task.identification, task.settings.level
    row = EstimateRow({}, found.value, found.standard_error, found.interval)
    return replace(
        assembled(verdict, level, [found.sample], found.engine, [row], found.assumptions),
        quantity=found.quantity or verdict.text,
        is_query=found.quantity is None,
        details=found.diagnostics,
        sensitivity=found.sensitivity,
        notes=found.notes,
    )
