"""The cross-fitted one-step estimator of iterated expectations (Chernozhukov et al. 2018).

With the regressions m_1 … m_K of the steps, and m_{K+1} the integrand, the estimate is

    θ̂ = Σ_k mean over the rows of step k, weighted by ω_k, of (m_{k+1} − m_k),    m_0 = 0,

where ω_0 = 1, and ω_k is ω_{k−1} times the density ratio of the history between the rows of steps
k − 1 and k. Each mean is normalised by its weights. For two steps this is augmented inverse
probability weighting (Robins, Rotnitzky and Zhao 1994):

    θ̂ = mean m(Z) + mean of (Y − m(Z)) among the treated, weighted by 1 / P(X = x | Z).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Table
from causaldsl.estimation.estimators.misfit import Misfit, ReadRegression, is_adaptive
from causaldsl.estimation.estimators.nuisance import CrossFitting
from causaldsl.estimation.estimators.one_step.cross_fits import (
    CrossFits,
    GroupedRows,
    Steps,
    ratios_between,
)
from causaldsl.estimation.lowering.iterated_expectations import (
    Component,
    Integrand,
    IteratedExpectation,
    RowGroup,
)
from causaldsl.estimation.overlap.positivity import (
    NEGLIGIBLE,
    Regressor,
    require_propensity,
    require_range,
    require_rows,
    require_strata,
    unsupported_region,
)
from causaldsl.estimation.overlap.regions import LARGEST_SHARE
from causaldsl.estimation.task import RieszRepresenter
from causaldsl.kernels.arrays import Flags, Floats

# With more expectations than this, cross-fitting is not repeated.
_MOST_REPEATED = 8


class LinearisedMean(NamedTuple):
    """An estimate whose error is about Σᵢ wᵢ `errors`ᵢ over the stacked rows."""

    value: float
    errors: Floats
    extrapolation: float = 0.0
    """A further standard error, for the rows that have none like them in some step."""
    misfit: float = 0.0
    """Another, for confounding that the regressions have not wholly found."""


class StepWeights(NamedTuple):
    """What one step makes of each of the stacked rows.

    Attributes:
        odds: The product of the density ratios so far, in all rows.
        weights: ω, which is 0 outside the step's group and has Σ w ω = 1.
        propensity: The probability of being in the group, given the history.
        bearing: The outer step's w ω, with 0 for a negligible one: where this regression is read.
        unsupported: The share of that for which the group's rows cannot stand.
    """

    odds: Floats
    weights: Floats
    propensity: Floats
    bearing: Floats
    unsupported: float = 0.0


class OneStep:
    """Fits the nuisance functions of some expectations, and refuses those that lack overlap.

    With `checks_regions`, it also looks for regions of each history that a step's rows leave empty.

    Attributes:
        steps: The weights of each expectation's first k steps, for every k.
    """

    def __init__(
        self,
        data: GroupedRows,
        expectations: Sequence[IteratedExpectation],
        fitting: CrossFitting,
        *,
        checks_regions: bool = False,
    ) -> None:
        self._checks_regions = checks_regions
        self._data, self._sampling = data, data.sample.weights
        for group in dict.fromkeys(step.group for each in expectations for step in each.steps):
            require_rows(int(np.count_nonzero(data.rows(group))), group.describe())
        # A learner may fail on an empty stratum, with a message that does not name it.
        for steps in dict.fromkeys(each.steps[:2] for each in expectations if each.steps[1:]):
            self._require_strata(steps, data.rows(steps[0].group))
        fitting.require_rows_for(max(len(each.steps[-1].history) for each in expectations))
        partitions = fitting.partitions
        if len({each.steps for each in expectations}) > _MOST_REPEATED:
            partitions = partitions[:1]
        self._fits = CrossFits(data, expectations, fitting, partitions)
        self._is_adaptive = is_adaptive(fitting.outcome_learner)
        self._misfits: dict[tuple[tuple[str, ...], Integrand], Misfit] = {}
        self.steps: dict[Steps, StepWeights] = {}
        for steps, _, _ in expectations:
            for depth in range(1, len(steps) + 1):
                if steps[:depth] not in self.steps:
                    self.steps[steps[:depth]] = self._weigh(steps[:depth])

    def estimate(self, components: Sequence[Component]) -> LinearisedMean:
        """The sum of the components."""
        value, errors, extrapolation = 0.0, np.zeros(self._data.stack.size), 0.0
        misfit = 0.0
        for component in components:
            share = self._share(component)
            misfit += share.value * self._misfit(component.expectation)
            for depth, residuals in enumerate(self._residuals(component.expectation), 1):
                step = self.steps[component.expectation.steps[:depth]]
                mean = self._weighted_mean(residuals, step.weights)
                if step.unsupported:
                    extrapolation += (
                        share.value * step.unsupported * residuals[step.weights > 0].std()
                    )
                value += share.value * mean.value
                errors += share.value * mean.errors
                if component.population:
                    errors += share.errors * mean.value
        return LinearisedMean(value, errors, extrapolation, misfit)

    def representer(self, component: Component) -> RieszRepresenter:
        """The component's weights on the outcomes, and the residuals of their regression."""
        steps, integrand, _ = component.expectation
        rows = self._data.rows(steps[-1].group)
        sampling, residuals = self._sampling[rows], self._residuals(component.expectation)[-1][rows]
        residuals = residuals - np.average(residuals, weights=sampling)
        weights = self._share(component).value * self.steps[steps].weights[rows]
        return RieszRepresenter(
            (steps[-1], integrand), weights * np.sqrt(sampling), float(sampling @ residuals**2)
        )

    def history(self, steps: Steps) -> Table:
        """The columns that the last of these steps conditions on."""
        return self._data.sample.table.select(steps[-1].history)

    def _share(self, component: Component) -> LinearisedMean:
        if component.population is None:
            return LinearisedMean(1.0, np.zeros(()))
        population = self._normalised(self._data.rows(component.population))
        return self._weighted_mean(self._data.rows(component.first_group), population)

    def _residuals(self, expectation: IteratedExpectation) -> list[Floats]:
        """m_{k+1} − m_k for each step."""
        steps, integrand, _ = expectation
        means = [self._inner(steps[k:], integrand) for k in range(len(steps))]
        return [means[0], *(inner - outer for outer, inner in pairwise(means))]

    def _misfit(self, expectation: IteratedExpectation) -> float:
        """The allowances of the regressions that are read in other rows than their own."""
        (steps, integrand, _), total = expectation, 0.0
        for k in range(1, len(steps) if self._is_adaptive else 0):
            if steps[k].group == steps[k - 1].group:
                continue
            own = self._normalised(self._data.rows(steps[k].group))
            weighted, read = (self.steps[steps[:depth]].weights for depth in (k + 1, k))
            regression = ReadRegression(
                self._fits.regressions[steps[k:], integrand],
                *(self._sampling * each for each in (own, weighted, read)),
            )
            total += self._pooled(steps[k].history, integrand).allowance(regression)
        return total

    def _pooled(self, history: tuple[str, ...], integrand: Integrand) -> Misfit:
        """Of all the arms that have this history, since a row's neighbours may be in any."""
        if (history, integrand) not in self._misfits:
            fitted, residuals = np.zeros((2, self._data.stack.size))
            is_fitted = np.zeros(len(fitted), np.bool_)
            for (steps, own), fit in self._fits.regressions.items():
                if (steps[0].history, own) == (history, integrand):
                    rows, inner = self._data.rows(steps[0].group), self._inner(steps, integrand)
                    np.copyto(fitted, fit.means, where=rows)
                    np.copyto(residuals, inner - fit.means, where=rows)
                    is_fitted |= rows
            self._misfits[history, integrand] = Misfit(
                self._data.sample, self._fits.features[history], fitted, residuals, is_fitted
            )
        return self._misfits[history, integrand]

    def _inner(self, steps: Steps, integrand: Integrand) -> Floats:
        """What the first of these steps regresses: the next one's regression, or the integrand."""
        if steps[1:]:
            return self._fits.regression(steps[1:], integrand)
        return self._data.integrand(integrand, RowGroup(steps[0].group.sample))

    def _normalised(self, weights: Floats | Flags) -> Floats:
        return np.asarray(weights / (self._sampling @ weights))

    def _weighted_mean(self, values: Floats | Flags, weights: Floats) -> LinearisedMean:
        value = float(self._sampling @ (weights * values))
        return LinearisedMean(value, weights * (values - value))

    def _weigh(self, steps: Steps) -> StepWeights:
        rows, ones = self._data.rows(steps[-1].group), np.ones(self._data.stack.size)
        if len(steps) == 1:
            return StepWeights(ones, self._normalised(rows), ones, ones)
        outer = self.steps[steps[:-1]]
        odds, propensity, average = outer.odds, ones, 1.0
        for ratio in ratios_between(*steps[-2:]):
            odds = odds * self._fits.odds(ratio)
            propensity = propensity * self._fits.propensity(ratio)
            average *= self._fits.share(ratio)
        usual = 1 / (self._sampling @ self._data.rows(steps[-2].group))
        bearing = self._sampling * outer.weights * (outer.weights > NEGLIGIBLE * usual)
        unsupported = 0.0
        if steps[-1].history and steps[-2].group != steps[-1].group:
            unsupported = self._require_overlap(steps, bearing, propensity, average)
        return StepWeights(odds, self._normalised(odds * rows), propensity, bearing, unsupported)

    def _require_strata(self, steps: Steps, bearing: Floats | Flags) -> None:
        group = steps[-1].group
        require_strata(self.history(steps), self._data.rows(group), bearing > 0, group.describe())

    def _require_overlap(
        self, steps: Steps, bearing: Floats, propensity: Floats, average: float
    ) -> float:
        """The last step's rows must cover the points at which the step before reads it.

        Returns the share of those points that they leave unsupported.
        """
        if len(steps) > 2:
            self._require_strata(steps, bearing)
        history, arm = self.history(steps), steps[-1].group.describe()
        own, unsupported = self._data.rows(steps[-1].group), 0.0
        # A smooth classifier gives some probability to values that the rows never come near.
        if self._checks_regions:
            for column, values in zip(history.columns, history.values.T, strict=True):
                regressor = Regressor(column.name, column.levels, values[own], values)
                require_range([regressor], bearing, len(regressor.own), f"that have {arm}")
            # No other population is on offer here, so a wider interval serves for longer.
            if region := unsupported_region(history, own, bearing, arm, LARGEST_SHARE):
                unsupported = region.beyond_noise
        require_propensity(propensity, average, bearing, history.names, arm)
        return unsupported
