"""What the cross-fitted estimators share: features, folds and learners, on one or more samples."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from causaldsl.data.sample import Sample
from causaldsl.data.table import Table
from causaldsl.errors import DataError, ModelError, UsageError
from causaldsl.estimation.settings import Settings
from causaldsl.ir.formulas import Arithmetic, Formula, variables_in
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.ir.queries import MeanOf
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.language.compiler import parse_query
from causaldsl.runtime.threads import start_workers
from causaldsl.stats.adaptive import TrainingRows
from causaldsl.stats.codes import looks_like_codes
from causaldsl.stats.cross_fitting import HeldOut, assign_folds, jackknifed, out_of_fold, splits
from causaldsl.stats.features import Features, encode
from causaldsl.stats.learners import (
    FittedLearner,
    Learner,
    fit_classes,
    fit_mean,
    is_built_in,
    is_worth_threads,
)
from causaldsl.stats.ridge import Predictor
from causaldsl.stats.strata import thinned, varies_within

_Result = TypeVar("_Result")

# Cross-fitting is repeated while the partitions together hold at most this many rows.
_PARTITIONED_ROWS = 5_000
_PARTITIONS, _PARTITIONS_OF_SLOW_LEARNERS = 5, 3
# With fewer rows than this, intervals in simulated linear studies covered under 90% of the time.
_ROWS_PER_COVARIATE, _SPARE_ROWS = 4, 15
_PROBES, _FEWEST_PROBES_PER_STRATUM = 128, 8


def features_of(sample: Sample, names: Sequence[str], terms: Sequence[Formula] = ()) -> Floats:
    """(rows, features): the named columns, with categories as indicators, and then the terms."""
    places = sample.table.places_of(names)
    is_plain = not terms and not any(map(sample.levels, names))
    if is_plain and len(places) and (np.diff(places) == 1).all():
        return np.asfortranarray(sample.table.values[:, places[0] : places[-1] + 1])
    columns = [(sample.values(name), len(sample.levels(name))) for name in names]
    return encode(sample.rows, [*columns, *((sample.evaluate(term), 0) for term in terms)])


def shared_features(
    sample: Sample,
    names: Sequence[str],
    terms: Sequence[Formula] = (),
    doses: Sequence[Floats] = (),
    support: Flags | None = None,
) -> Features:
    """The named columns, the terms and any `doses`, for learners to share between folds and arms.

    A category with many levels stays one column. `support` is as for `Features`.
    """
    if not terms and not len(doses) and not any(map(sample.levels, names)):
        return Features(features_of(sample, names), support=support)
    columns = [(sample.values(name), len(sample.levels(name))) for name in names]
    return Features.of(sample.rows, columns, [*map(sample.evaluate, terms), *doses], support)


def parse_terms(model: Model, text: str | None, allowed: Sequence[str]) -> tuple[Formula, ...]:
    """The parts of a sum such as `age^2 + age*sex`, which may read the `allowed` variables."""
    if text is None:
        return ()
    try:
        mean = parse_query(model, f"E[{text}]", "<terms>").formula
    except ModelError as error:
        problem = error.diagnostics[0].message
        raise UsageError(f"terms are a sum such as 'age^2 + age*sex': {problem}") from error
    if not isinstance(mean, MeanOf) or mean != MeanOf(mean.formula):
        raise UsageError(f"terms are a sum such as 'age^2 + age*sex', and not {text!r}")
    whole = mean.formula
    if others := sorted(set(variables_in(whole)) - set(allowed)):
        raise UsageError(
            f"the terms read {listing(others)}, and may read only {listing(allowed) or 'nothing'}"
        )
    if not isinstance(whole, Arithmetic) or "*" in whole.operators or "/" in whole.operators:
        return (whole,)
    if "-" in whole.operators:
        raise UsageError("terms are joined by +; put a difference in brackets")
    return whole.operands


class StackedSamples:
    """Samples end to end, so that a classifier can tell any two groups of their rows apart.

    Attributes:
        joined: All rows as one sample. A column is 0 in the rows of a sample that lacks it.
        places: Where each sample's rows are.
    """

    def __init__(self, samples: Sequence[Sample]) -> None:
        ends = np.cumsum([0, *(sample.rows for sample in samples)]).tolist()
        self.places = dict(zip(samples, map(slice, ends, ends[1:]), strict=True))
        self.size: int = ends[-1]
        self.joined = samples[0] if len(samples) == 1 else self._join(samples)

    def _join(self, samples: Sequence[Sample]) -> Sample:
        columns = {column.name: column for sample in samples for column in sample.table.columns}
        names = sorted(columns)
        values, units = np.zeros((self.size, len(names))), np.arange(self.size)
        for sample, rows in self.places.items():
            values[rows, [names.index(name) for name in sample.table.names]] = sample.table.values
            if sample.clusters is not None:
                units[rows] = rows.start + sample.clusters
        return replace(
            samples[0],
            table=Table(tuple(columns[name] for name in names), values, False),
            weights=np.concatenate([sample.weights for sample in samples]),
            is_weighted=any(sample.is_weighted for sample in samples),
            clusters=units if any(sample.clusters is not None for sample in samples) else None,
        )

    def spread(self, sample: Sample, values: NDArray[Any]) -> NDArray[Any]:
        """One sample's values in its rows, and 0 or False in the others."""
        if len(self.places) == 1:
            return values
        spread = np.zeros(self.size, values.dtype)
        spread[self.places[sample]] = values
        return spread

    def wherever(self, names: Collection[str], read: Callable[[Sample], Floats | Flags]) -> Floats:
        """What `read` gives in each sample that has all these columns, and 0 in the others."""
        values = np.zeros(self.size)
        for sample, rows in self.places.items():
            if set(names) <= set(sample.table.names):
                values[rows] = read(sample)
        return values

    def by_sample(self, errors: Floats) -> Mapping[Sample, Floats]:
        """Each sample's influence values, from (rows, targets) errors whose weighted sum counts."""
        return {sample: errors[rows] * sample.rows for sample, rows in self.places.items()}


class CrossFitting:
    """The learners and the folds for the nuisance functions on one sample's rows.

    Args:
        strata: Each row's stratum, which the folds spread evenly.
        split: False if there is nothing to overfit, or the method fits the rows that it predicts.

    Attributes:
        outcome_learner, treatment_learner: Terms spell out a parametric model, so they make
            "linear" the default. A name serves for both, and a scikit-learn regressor does not.
    """

    def __init__(
        self,
        sample: Sample,
        settings: Settings,
        strata: Indices | None = None,
        *,
        split: bool = True,
    ) -> None:
        self._sample, self._settings, self._strata, self._split = sample, settings, strata, split
        self.outcome_learner: Learner = settings.learners[0]
        self.treatment_learner: Learner = settings.learners[1]

    def require_rows_for(self, covariates: int) -> None:
        """Refuse too many covariates for the default learner, which gives each a slope."""
        sample, needed = self._sample, _ROWS_PER_COVARIATE * covariates + _SPARE_ROWS
        if self.outcome_learner != "splines" or not covariates or sample.rows >= needed:
            return
        shortage, remedy = f"there are {sample.rows} rows", ""
        if sample.gaps:
            shortage = f"only {sample.rows} of the {sample.everyone.rows} rows are complete"
            remedy = "; or impute the gaps several times, and pool the estimates"
        raise DataError(
            f"{shortage}, and flexible models of {covariates} covariates need {needed}. Assume a "
            f"linear outcome, with the estimator 'regression' or 'plug-in'; or pass a learner that "
            f"selects covariates, such as scikit-learn's LassoCV{remedy}"
        )

    @cached_property
    def partitions(self) -> Sequence[Indices]:
        """Each row's fold, in several partitions where rows are so few that one would add noise."""
        sample, settings = self._sample, self._settings
        if not self._split:
            return [np.zeros(sample.rows, np.int64)]
        is_quick = is_built_in(self.outcome_learner) and is_built_in(self.treatment_learner)
        most = _PARTITIONS if is_quick else _PARTITIONS_OF_SLOW_LEARNERS
        random = np.random.default_rng(settings.seed)
        return [
            assign_folds(sample.rows, settings.fold_count, random, self._clusters, self._strata)
            for _ in range(min(most, max(1, _PARTITIONED_ROWS // sample.rows)))
        ]

    @cached_property
    def _clusters(self) -> Indices | None:
        """The clusters that the folds keep whole.

        None are if a column names them and the strata vary within them, as in a panel that adjusts
        for the unit: each unit's effect can be learnt only from its own rows.
        """
        sample, strata = self._sample, self._strata
        if (clusters := sample.clusters) is None or strata is None or not self._split:
            return clusters
        is_mixed = varies_within(clusters, strata)[clusters]
        if is_mixed.mean() > 0.5:
            for column, values in zip(sample.table.columns, sample.table.values.T, strict=True):
                if len(column.levels) > 2 or looks_like_codes(values):
                    codes = np.unique(values, return_inverse=True)[1]
                    if varies_within(codes, clusters)[codes].mean() < 0.5:
                        return None
        return clusters

    @cached_property
    def probes(self) -> Flags:
        """A few rows of each stratum, in which all folds' predictions are compared."""
        is_probe = np.zeros(self._sample.rows, np.bool_)
        strata = is_probe.astype(np.int64) if self._strata is None else self._strata
        count = int(strata.max()) + 1
        for stratum in range(count):
            rows = np.flatnonzero(strata == stratum)
            is_probe[thinned(rows, max(_PROBES // count, _FEWEST_PROBES_PER_STRATUM))] = True
        return is_probe

    def each_split(
        self, job: Callable[[Flags, Flags], _Result], partitions: Sequence[Indices]
    ) -> list[_Result]:
        """`job(train, held)` for each fold of each partition, in order, on the user's threads.

        BLAS gets one thread in each job, so that no sum depends on how many there are.
        """
        learners, rows = (self.outcome_learner, self.treatment_learner), self._sample.rows
        is_parallel = all(is_worth_threads(each, rows) for each in learners)
        folds = [split for partition in partitions for split in splits(partition)]
        threads = self._settings.threads if is_parallel else 1
        with start_workers(threads) as workers, start_workers(1):
            return workers.each(lambda split: job(*split), folds)

    def cross_fit(self, predict: Callable[[Flags, Flags], Floats]) -> Floats:
        """Each row's mean over the partitions of `predict(train, held)`: (held rows, …) values."""
        return out_of_fold(self.partitions, self.each_split(predict, self.partitions))

    def jackknife(self, predict: Callable[[Flags, Flags], Floats]) -> HeldOut:
        """As `cross_fit`, with the predictions' variances in the `probes`."""
        probes, partitions = self.probes, self.partitions
        found = self.each_split(lambda train, held: predict(train, held | probes), partitions)
        return jackknifed(partitions, probes, found)

    def fit_mean(
        self, x: Features, y: Floats, rows: Flags, learner: Learner, group: Flags | None = None
    ) -> FittedLearner:
        """E[y | x] from these rows of a `group`, by default of all. `y` has only these rows."""
        training = self._training(rows)._replace(group=group)
        return fit_mean(x, training, y, learner, self._settings.seed)

    def fit_guided_mean(
        self, x: Features, y: Floats, rows: Flags, guide: FittedLearner
    ) -> FittedLearner:
        """As `fit_mean` for the outcome, with another model's prediction as one more feature.

        A few rows cannot find curves and products by themselves, but they can weigh the surface
        that a larger arm has found.
        """
        extended = x.extended(guide.in_rows(np.arange(len(rows))), rows)
        model = self.fit_mean(extended, y, rows, self.outcome_learner)
        return FittedLearner(lambda new: model(np.column_stack([new, guide(new)])), model.in_rows)

    def fit_classes(self, x: Features, classes: Indices, rows: Flags) -> FittedLearner:
        """P(class | x) from these rows, by the treatment's learner. `classes` has all rows."""
        count, learner, seed = int(classes.max()) + 1, self.treatment_learner, self._settings.seed
        return fit_classes(x, self._training(rows), classes[rows], count, learner, seed)

    def regress(self, x: Floats, y: Floats, rows: Flags, learner: Learner) -> Predictor:
        """As `fit_mean`, for a model that shares no features. `x` has all rows."""
        return self.fit_mean(Features(x, support=rows, is_shared=False), y, rows, learner)

    def classify(self, x: Floats, classes: Indices, rows: Flags) -> Predictor:
        """As `fit_classes`, for a model that shares no features."""
        return self.fit_classes(Features(x, support=rows, is_shared=False), classes, rows)

    def out_of_fold_means(self, x: Floats | Features, y: Floats, learner: Learner) -> Floats:
        """(rows,): E[y | x] from the folds that each row is not in."""
        features = x if isinstance(x, Features) else Features(x)

        def predict(train: Flags, held: Flags) -> Floats:
            return self.fit_mean(features, y[train], train, learner).in_rows(np.flatnonzero(held))

        return self.cross_fit(predict)

    def out_of_fold_probabilities(
        self, x: Floats | Features, classes: Indices, rows: Flags
    ) -> Floats:
        """(rows, classes): P(class | x) among `rows`, from the folds that each row is not in."""
        features = x if isinstance(x, Features) else Features(x, support=rows)

        def predict(train: Flags, held: Flags) -> Floats:
            return self.fit_classes(features, classes, train & rows).in_rows(np.flatnonzero(held))

        return self.cross_fit(predict)

    def _training(self, rows: Flags) -> TrainingRows:
        """A learner need not accept weights if there are none."""
        sample, places = self._sample, np.flatnonzero(rows)
        return TrainingRows(
            places,
            sample.weights[places] if sample.is_weighted else None,
            None if self._clusters is None else self._clusters[places],
        )
