"""The nuisance functions of iterated expectations, each row's from the folds that it is not in.

Step k has a regression m_k(H_k), and a ratio of the densities of H_k in two groups of rows. No
density is fitted: by Bayes' rule the ratio is, up to a constant, the odds of being in one group
against the other, which a classifier gives.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.estimators.nuisance import (
    CrossFitting,
    StackedSamples,
    features_of,
    shared_features,
)
from causaldsl.estimation.lowering.iterated_expectations import (
    ExpectationStep,
    Integrand,
    IteratedExpectation,
    RowGroup,
)
from causaldsl.estimation.overlap.positivity import propensity_floor
from causaldsl.ir.formulas import Formula
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.stats.cross_fitting import HeldOut, jackknifed, observed_floor, out_of_fold
from causaldsl.stats.features import Features
from causaldsl.stats.learners import FittedLearner
from causaldsl.stats.strata import first_rows, number_strata

Steps = tuple[ExpectationStep, ...]
Regression = tuple[Steps, Integrand]
"""That of the first of the steps, with the others inside it."""

# An arm with at most so many rows is guided by one that has several times as many.
_SCARCE_ROWS, _TIMES_AS_MANY = 1_000, 2


class DensityRatio(NamedTuple):
    """The density of `history` in the rows of `numerator`, over that in those of `denominator`."""

    numerator: RowGroup
    denominator: RowGroup
    history: tuple[str, ...]

    @property
    def classifier(self) -> Hashable:
        """Equal for ratios that one classifier serves, such as those of a treatment's levels."""
        samples = frozenset([self.numerator.sample, self.denominator.sample])
        return self.history, samples, self.numerator.stratum & self.denominator.stratum


def ratios_between(outer: ExpectationStep, inner: ExpectationStep) -> Iterator[DensityRatio]:
    """The ratios whose product carries the inner step's rows to the outer's.

    Between two samples, being in the sample and having the treatment get a model each.
    """
    path = [outer.group, inner.group]
    if outer.group.sample is not inner.group.sample:
        path.insert(1, RowGroup(inner.group.sample, outer.group.stratum & inner.group.stratum))
    for numerator, denominator in pairwise(path):
        if numerator != denominator:
            yield DensityRatio(numerator, denominator, inner.history)


class GroupedRows:
    """Stacked samples, with the rows of each group and the features of each history.

    `terms` are further features in every history.
    """

    def __init__(self, stack: StackedSamples, terms: Sequence[Formula] = ()) -> None:
        self.stack, self.sample, self._terms = stack, stack.joined, terms
        self.rows, self.features = cache(self._rows), cache(self._features)
        self.integrand = cache(self._integrand)

    def _rows(self, group: RowGroup) -> Flags:
        return self.stack.spread(group.sample, group.rows())

    def _features(self, history: tuple[str, ...]) -> Floats:
        return features_of(self.sample, history, self._terms)

    def shared_features(self, history: tuple[str, ...], groups: Iterable[RowGroup]) -> Features:
        """A history's features, for all the models that learn from or are read in these groups."""
        support = np.logical_or.reduce([self.rows(group) for group in groups])
        return shared_features(self.sample, history, self._terms, support=support)

    def _integrand(self, integrand: Integrand, group: RowGroup) -> Floats:
        return self.stack.spread(group.sample, integrand.in_rows(group.sample))

    def strata(self, groups: Sequence[RowGroup]) -> Indices:
        """Each row's cell in the partition that the groups make."""
        return number_strata(map(self.rows, groups), self.stack.size)


class _Classes:
    """The classes that one classifier tells apart: the cells that some groups make of their rows.

    Attributes:
        rows: The rows of any of the groups.
        codes: (rows,) each row's class.
        history: What the classifier reads.
        columns: For each group, (classes,) flags of the classes that lie in it.
    """

    def __init__(self, data: GroupedRows, ratios: Sequence[DensityRatio]) -> None:
        groups = list(dict.fromkeys(group for ratio in ratios for group in ratio[:2]))
        self.rows: Flags = np.logical_or.reduce([data.rows(group) for group in groups])
        self.codes = data.strata(groups[::-1])
        examples = first_rows(self.codes)
        self.columns = {group: data.rows(group)[examples].astype(float) for group in groups}
        self.history = ratios[0].history
        weights, count = data.sample.weights, int(np.count_nonzero(self.rows))
        self.shares = {g: weights @ data.rows(g) / (weights @ self.rows) for g in groups}
        self._floors = {g: propensity_floor(count, share) for g, share in self.shares.items()}

    def raise_floors(self, data: GroupedRows, probabilities: Floats) -> None:
        """Let no floor be below what the rows with the least out-of-fold probabilities show."""
        for group, columns in self.columns.items():
            own = probabilities @ columns
            low = self.rows & (own < self.shares[group] / 2)
            shown = observed_floor(own[low], data.rows(group)[low], data.sample.weights[low])
            self._floors[group] = max(self._floors[group], shown)

    def odds(self, ratio: DensityRatio, probabilities: Floats) -> Floats:
        """P(numerator | H) / P(denominator | H), from (rows, classes) probabilities."""
        above, below = (probabilities @ self.columns[group] for group in ratio[:2])
        return np.asarray(above / np.maximum(below, self._floors[ratio.denominator]))


class CrossFits:
    """Out-of-fold predictions, averaged over the partitions, for some iterated expectations.

    Attributes:
        features: Those of each history.
        regressions: That of every step but the first.
    """

    def __init__(
        self,
        data: GroupedRows,
        expectations: Sequence[IteratedExpectation],
        fitting: CrossFitting,
        partitions: Sequence[Indices],
    ) -> None:
        served: dict[Hashable, list[DensityRatio]] = {}
        for steps, _, _ in expectations:
            for ratio in (each for pair in pairwise(steps) for each in ratios_between(*pair)):
                served.setdefault(ratio.classifier, []).append(ratio)
        self._classes = {key: _Classes(data, ratios) for key, ratios in served.items()}
        self.features = features = _features_by_history(data, expectations)
        inner = (
            (steps[k:], integrand)
            for steps, integrand, _ in expectations
            for k in range(1, len(steps))
        )
        regressions = [*dict.fromkeys(inner)]
        guides = _guides(data, regressions) if fitting.outcome_learner == "splines" else {}
        probes = fitting.probes

        def predict(train: Flags, held: Flags) -> list[Floats]:
            fold = _Fold(data, features, guides, fitting, self._classes, train)
            rows, with_probes = np.flatnonzero(held), np.flatnonzero(held | probes)
            found = [fold.classifier(key).in_rows(rows) for key in self._classes]
            return found + [fold.regression(*each).in_rows(with_probes) for each in regressions]

        by_model = zip(*fitting.each_split(predict, partitions), strict=True)
        self._probabilities = {
            key: out_of_fold(partitions, next(by_model)) for key in self._classes
        }
        self.regressions: dict[Regression, HeldOut] = {
            each: jackknifed(partitions, probes, next(by_model)) for each in regressions
        }
        for key, classes in self._classes.items():
            classes.raise_floors(data, self._probabilities[key])

    def regression(self, steps: Steps, integrand: Integrand) -> Floats:
        """(rows,): m(H) of the first of these steps, with the others inside it."""
        return self.regressions[steps, integrand].means

    def odds(self, ratio: DensityRatio) -> Floats:
        """(rows,): the ratio up to a constant, with a floor under its denominator."""
        return self._classes[ratio.classifier].odds(ratio, self._probabilities[ratio.classifier])

    def propensity(self, ratio: DensityRatio) -> Floats:
        """(rows,): the probability of being in the denominator's group, given the history."""
        columns = self._classes[ratio.classifier].columns[ratio.denominator]
        return np.asarray(self._probabilities[ratio.classifier] @ columns)

    def share(self, ratio: DensityRatio) -> float:
        """The average of `propensity`."""
        return float(self._classes[ratio.classifier].shares[ratio.denominator])


def _features_by_history(
    data: GroupedRows, expectations: Sequence[IteratedExpectation]
) -> dict[tuple[str, ...], Features]:
    groups: dict[tuple[str, ...], set[RowGroup]] = {}
    for steps, _, _ in expectations:
        for outer, inner in pairwise(steps):
            own = groups.setdefault(inner.history, {outer.group})
            own.update([inner.group], *(ratio[:2] for ratio in ratios_between(outer, inner)))
    return {history: data.shared_features(history, own) for history, own in groups.items()}


def _guides(data: GroupedRows, regressions: Sequence[Regression]) -> dict[Regression, Regression]:
    """For each outcome model of a scarce arm, that of the largest arm with the same history."""
    rows = {each: np.count_nonzero(data.rows(each[0][0].group)) for each in regressions}
    largest: dict[Hashable, Regression] = {}
    guides = {}
    for regression in sorted(regressions, key=lambda each: -rows[each]):
        [step, *later], integrand = regression
        if step.history and not later:
            guide = largest.setdefault((step.history, integrand), regression)
            is_apart = not (data.rows(step.group) & data.rows(guide[0][0].group)).any()
            if is_apart and rows[regression] <= min(_SCARCE_ROWS, rows[guide] / _TIMES_AS_MANY):
                guides[regression] = guide
    return guides


class _Fold:
    """The models that learn from the rows `train`. Each is fitted once."""

    def __init__(
        self,
        data: GroupedRows,
        features: Mapping[tuple[str, ...], Features],
        guides: Mapping[Regression, Regression],
        fitting: CrossFitting,
        classes: dict[Hashable, _Classes],
        train: Flags,
    ) -> None:
        self._data, self._fitting, self._classes, self._train = data, fitting, classes, train
        self._features, self._guides = features, guides
        self._classifiers: dict[Hashable, FittedLearner] = {}
        self._regressions: dict[Regression, FittedLearner] = {}
        self._pseudo_outcomes: dict[Regression, Floats] = {}

    def _training_rows(self, group: RowGroup) -> Flags:
        if not (rows := self._train & self._data.rows(group)).any():
            raise DataError(f"the rows that have {group.describe()} all fall in one fold")
        return rows

    def classifier(self, key: Hashable) -> FittedLearner:
        if key not in self._classifiers:
            classes = self._classes[key]
            rows = np.logical_or.reduce([self._training_rows(group) for group in classes.columns])
            features = self._features[classes.history]
            self._classifiers[key] = self._fitting.fit_classes(features, classes.codes, rows)
        return self._classifiers[key]

    def regression(self, steps: Steps, integrand: Integrand) -> FittedLearner:
        if (steps, integrand) not in self._regressions:
            group, history = steps[0]
            x, y = self._features[history], self._pseudo_outcome(steps, integrand)
            fitting, rows = self._fitting, self._training_rows(group)
            if guide := self._guides.get((steps, integrand)):
                model = fitting.fit_guided_mean(x, y, rows, self.regression(*guide))
            else:
                model = fitting.fit_mean(
                    x, y, rows, fitting.outcome_learner, self._data.rows(group)
                )
            self._regressions[steps, integrand] = model
        return self._regressions[steps, integrand]

    def _pseudo_outcome(self, steps: Steps, integrand: Integrand) -> Floats:
        """What the first step regresses, in its training rows.

        It is the next step's regression plus, where that step's rows are among these, its weighted
        residual. That makes each regression doubly robust in turn (Luedtke, Sofrygin, van der Laan
        and Carone 2017).
        """
        if (steps, integrand) not in self._pseudo_outcomes:
            data, outer, later = self._data, steps[0], steps[1:]
            rows = self._training_rows(outer.group)
            if not later:
                return data.integrand(integrand, RowGroup(outer.group.sample))[rows]
            places = np.flatnonzero(rows)
            values = self.regression(later, integrand).in_rows(places)
            if outer.group.contains(later[0].group):
                [ratio], inner = ratios_between(outer, later[0]), data.rows(later[0].group)[rows]
                probabilities = self.classifier(ratio.classifier).in_rows(places[inner])
                odds = self._classes[ratio.classifier].odds(ratio, probabilities)
                values[inner] += odds * (self._pseudo_outcome(later, integrand) - values[inner])
            self._pseudo_outcomes[steps, integrand] = values
        return self._pseudo_outcomes[steps, integrand]
