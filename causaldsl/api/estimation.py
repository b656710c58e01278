"""`estimate`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Unpack

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from causaldsl.api.arguments import Names, TableLike, read_options
from causaldsl.api.estimate_options import chosen_keywords, options_for
from causaldsl.api.models import ModelLike, as_causal_model, as_query
from causaldsl.data.dataset import Dataset
from causaldsl.data.options import ReadKeywords, ReadOptions
from causaldsl.data.timed import BLOCK
from causaldsl.data.unselected import WithUnselected, with_unselected_rows
from causaldsl.errors import DataError, LimitError, UsageError
from causaldsl.estimation.dispatch import estimate_query, open_dataset, refused
from causaldsl.estimation.registry import EstimatorName
from causaldsl.estimation.result import Estimate
from causaldsl.estimation.settings import LearnerLike, MissingPolicy, Population, Settings
from causaldsl.identification.processes import answer_in_time
from causaldsl.ir.model import Model
from causaldsl.ir.queries import OPTION_FORMS, Query
from causaldsl.options import Seed


def estimate(
    model: ModelLike,
    data: "TableLike | Mapping[str, TableLike] | None" = None,
    query: str | Query | None = None,
    *,
    estimator: EstimatorName | None = None,
    learner: LearnerLike | None = None,
    treatment_learner: LearnerLike | None = None,
    terms: str | None = None,
    adjust: Names | None = None,
    population: Population | None = None,
    benchmark: Names | None = None,
    missing: MissingPolicy | None = None,
    weights: str | None = None,
    clusters: str | None = None,
    frequencies: str | None = None,
    level: float | None = None,
    folds: int | None = None,
    bootstrap: int | None = None,
    seed: "Seed | None" = None,
    threads: int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Estimate:
    """The query's value in the data with an interval, or bounds if it is not identified.

    An option that is not given here is taken from the query's `using`, if that has it.

    Parameters
    ----------
    model
        A model, its file, or the result of `discover`.
    data
        One table, or a mapping from sources to tables. Without it, the files that the model's
        `data` statements name are read.
    query
        A query's text or name. It may be left out if the model has only one.
    estimator
        By default, the first that suits the estimand and the columns.
    learner
        The model of outcomes: `"splines"` (the default), `"linear"`, `"forest"`, `"boosting"` or a
        scikit-learn estimator. A name serves for the treatments too.
    treatment_learner
        The model of the treatments, if it is to be another.
    terms
        A sum of formulas to add to the covariates, such as `"age^2 + age*sex"`. It makes
        `"linear"` the default learner.
    adjust
        The covariates to adjust for, which must be a valid set. By default they are the valid set
        of least variance among the table's columns.
    population
        Answer the query for another population: the `"treated"` or `"untreated"`, the `"overlap"`
        population, or the rows that are left once those without overlap are `"trimmed"`.
    benchmark
        Covariates against which to measure the strength of a hidden confounder.
    missing
        `"random"`, the default, takes gaps as missing at random given the model's other variables.
        `"drop"` uses the complete rows alone.
    weights
        The column of sampling weights. Their scale has no effect.
    clusters
        The column that names each row's cluster.
    frequencies
        The column that says how many identical units each row stands for.
    level
        The confidence level; by default 0.95.
    folds
        The folds of cross-fitting; by default 5.
    bootstrap
        The draws of an estimator that resamples; by default up to 1,000.
    seed
        Decides the folds and the draws; by default 0.
    threads
        The most threads to use; by default all cores. The result does not depend on it.
    **reading
        How to read the tables: `na`, `decimal`, `separator` and the others.

    Returns
    -------
    Estimate

    Raises
    ------
    DataError
        If the data cannot answer the query, as when an arm has no rows like the other's.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse('''
    ... z ~ Bernoulli(0.5)
    ... x ~ Bernoulli(0.2 + 0.6*z)
    ... y ~ Bernoulli(0.1 + 0.3*x + 0.4*z)
    ... ''')
    >>> rows = causaldsl.simulate(model, 5000)
    >>> result = causaldsl.estimate(model, rows, "E[y | do(x = 1)] - E[y | do(x = 0)]")
    >>> result.estimator, result.interval[0] < 0.3 < result.interval[1]
    ('discrete', True)
    """
    keywords = {name: value for name, value in locals().items() if name in OPTION_FORMS}
    read_options(**reading)
    return estimate_each(as_causal_model(model), data, [query], keywords | dict(reading))[0]


def estimate_each(
    model: Model, data: Any, queries: Sequence[str | Query | None], keywords: Mapping[str, Any]
) -> list[Estimate]:
    """Several queries, from one reading of the data. `keywords` are those of `estimate`.

    One that the data cannot answer gets its refusal, unless all are refused for one reason.
    """
    model, chosen = model.as_diagram(), chosen_keywords(keywords)
    asked = [as_query(model, each) for each in queries]
    options = [options_for(model, query, chosen) for query in asked]
    tables = _Tables(model, data)
    results, errors = [], []
    for query, (settings, reading) in zip(asked, options, strict=True):
        unselected = tables.with_unselected(reading)
        verdict, notes = answer_in_time(model, query), list[str]()
        if model.is_process:
            settings = _in_blocks(settings)
        if unselected and (unselected.is_declared or not verdict.identified):
            verdict, notes = (
                answer_in_time(unselected.model, unselected.query(query)),
                [unselected.note],
            )
        dataset = tables.dataset(verdict.model, settings, reading)
        try:
            with threadpool_limits(settings.threads) if settings.threads else nullcontext():
                found = estimate_query(verdict, dataset, settings)
            results.append(replace(found, notes=(*found.notes, *notes)))
        except (DataError, LimitError, UsageError) as error:
            errors.append(error)
            results.append(refused(verdict, settings, error))
    if len(errors) == len(results) and len(set(map(str, errors))) == 1:
        raise errors[0]
    return results


def _in_blocks(settings: Settings) -> Settings:
    """A process's rows depend on their neighbours, so blocks of them count as clusters."""
    if settings.frequencies:
        raise UsageError("each row of a series is one time, so it takes no frequencies")
    return replace(settings, clusters=settings.clusters or BLOCK)


class _Tables:
    """The user's tables, opened once for each way in which the queries read them."""

    def __init__(self, model: Model, data: Any) -> None:
        self._model, self._data = model, data
        self._unselected: dict[str, WithUnselected | None] = {}
        self._datasets: dict[object, Dataset] = {}

    def with_unselected(self, reading: ReadOptions) -> WithUnselected | None:
        if (key := repr(reading)) not in self._unselected:
            self._unselected[key] = with_unselected_rows(self._model, self._data, reading)
        return self._unselected[key]

    def dataset(self, model: Model, settings: Settings, reading: ReadOptions) -> Dataset:
        design = settings.weights, settings.clusters, settings.frequencies, settings.missing
        if (key := (model, design, repr(reading))) not in self._datasets:
            unselected = self.with_unselected(reading)
            tables = unselected.table if unselected else self._data
            self._datasets[key] = open_dataset(model, tables, settings, reading)
        return self._datasets[key]
