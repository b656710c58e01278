"""Doubly robust, cross-fitted adjustment.

For discrete treatments this is the one-step estimator with two steps. For a continuous treatment A,
a weighted spline s through the residuals of the outcome model m corrects it at each dose a:

    θ̂(a) = mean m(a, Z) + s(a)

That is a second stage as in Kennedy, Ma, McHugh and Small (2017).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.estimation.estimators.adjustment.problem import (
    AdjustedMeans,
    AdjustmentProblem,
    Arm,
    ArmMeans,
    Levels,
    representer_of,
)
from causaldsl.estimation.estimators.adjustment.treatment import DoseDensity, covariate_features
from causaldsl.estimation.estimators.misfit import Misfit, ReadRegression, is_adaptive
from causaldsl.estimation.estimators.nuisance import CrossFitting, StackedSamples
from causaldsl.estimation.estimators.one_step.cross_fits import GroupedRows
from causaldsl.estimation.estimators.one_step.estimator import DOUBLY_ROBUST
from causaldsl.estimation.estimators.one_step.means import OneStep, StepWeights
from causaldsl.estimation.lowering.iterated_expectations import (
    Component,
    ExpectationStep,
    Integrand,
    IteratedExpectation,
    RowGroup,
)
from causaldsl.ir.formulas import Formula
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.cross_fitting import HeldOut
from causaldsl.stats.learners import is_built_in

_ASSUMPTION = (
    f"the learners approximate the outcome and the treatment given the covariates {DOUBLY_ROBUST}"
)
_SMOOTHED_DOSES = 64


def aipw(problem: AdjustmentProblem, outcomes: Sequence[Formula]) -> AdjustedMeans:
    """Augmented inverse probability weighting."""
    return (_by_dose if problem.is_continuous else _by_level)(problem, outcomes)


class _OneStepTreatment(NamedTuple):
    """The one-step estimator's own model of the treatment."""

    by_arm: Mapping[Arm, StepWeights]

    def score(self, arm: Arm) -> Floats:
        own = self.by_arm[arm].propensity
        if arm.at != arm.among:
            return own
        # The treated need no model of their own; their probability is what the others leave.
        others = (each for other, each in self.by_arm.items() if other.among == arm.at != other.at)
        return own - sum(each.propensity for each in others)

    def weights(self, arm: Arm) -> Floats:
        weights = self.by_arm[arm].weights
        return weights * len(weights)


def _by_level(problem: AdjustmentProblem, outcomes: Sequence[Formula]) -> AdjustedMeans:
    sample = problem.sample

    def group(at: Levels | None) -> RowGroup:
        return RowGroup(sample, frozenset(problem.stratum(at).items() if at else ()))

    steps = {
        arm: (ExpectationStep(group(arm.among)), ExpectationStep(group(arm.at), problem.covariates))
        for arm in problem.arms
    }
    components = {
        outcome: [Component(IteratedExpectation(s, Integrand.of(outcome))) for s in steps.values()]
        for outcome in outcomes
    }
    fitted = OneStep(
        GroupedRows(StackedSamples([sample]), problem.terms),
        [component.expectation for own in components.values() for component in own],
        problem.cross_fitting(),
    )
    by_outcome = {}
    for outcome, own in components.items():
        means = [fitted.estimate([component]) for component in own]
        by_outcome[outcome] = ArmMeans(
            np.array([mean.value for mean in means]),
            np.array([mean.errors for mean in means]) * sample.rows,
            [fitted.representer(component) for component in own],
            [mean.misfit for mean in means],
        )
    treatment = _OneStepTreatment({arm: fitted.steps[each] for arm, each in steps.items()})
    return AdjustedMeans(by_outcome, _ASSUMPTION, treatment)


def _by_dose(problem: AdjustmentProblem, outcomes: Sequence[Formula]) -> AdjustedMeans:
    sample, is_high = problem.sample, problem.dose > np.median(problem.dose)
    fitting = CrossFitting(sample, problem.settings, is_high.astype(np.int64))
    fitting.require_rows_for(len(problem.covariates))
    treatment = DoseDensity(problem, fitting)
    weights = treatment.spline_weights()
    by_outcome = {}
    for outcome in outcomes:
        y = sample.evaluate(outcome)
        model = _outcome_model(problem, fitting, y, weights)
        fitted, *predictions = model.means.T
        residuals, values, influence = y - fitted, [], []
        for predicted, own in zip(predictions, weights, strict=True):
            plug_in, correction = sample.mean(predicted), sample.mean(own * residuals)
            values.append(plug_in + correction)
            influence.append(predicted - plug_in + own * (residuals - correction))
        representers = [representer_of(sample, outcome, own, residuals) for own in weights]
        misfit = (
            _dose_misfit(problem, model, y, weights) if is_adaptive(fitting.outcome_learner) else []
        )
        by_outcome[outcome] = ArmMeans(np.array(values), np.array(influence), representers, misfit)
    return AdjustedMeans(by_outcome, _ASSUMPTION, treatment)


def _dose_misfit(
    problem: AdjustmentProblem, model: HeldOut, y: Floats, weights: Floats
) -> list[float]:
    """Each dose's allowance. Its own rows are those in the window of its (arms, rows) `weights`."""
    sample, fitted = problem.sample, model.means[:, 0]
    misfit = Misfit(sample, covariate_features(problem), fitted, y - fitted, problem.received(None))
    everybody, allowances = sample.weights / sample.rows, []
    for place, own in enumerate(weights, 1):
        near = everybody * (own > 0)
        regression = ReadRegression(
            model.column(place), near / near.sum(), everybody * own, everybody
        )
        allowances.append(misfit.allowance(regression))
    return allowances


def _outcome_model(
    problem: AdjustmentProblem, fitting: CrossFitting, y: Floats, weights: Floats
) -> HeldOut:
    """(rows, 1 + arms): out-of-fold predictions at the row's own dose, and at each arm's."""
    observed = covariate_features(problem, [*problem.dose_features().T])
    doses, shares = _doses_read(problem, fitting, weights)
    set_doses = [problem.dose_features(at) for at in doses]

    def predict(train: Flags, held: Flags) -> Floats:
        model = fitting.fit_mean(observed, y[train], train, fitting.outcome_learner)
        x, at_doses = observed.take(rows := np.flatnonzero(held)), []
        for dose in set_doses:
            x[:, -dose.shape[1] :] = dose[rows]
            at_doses.append(model(x))
        return np.column_stack([model.in_rows(rows), (shares @ at_doses).T])

    return fitting.jackknife(predict)


def _doses_read(
    problem: AdjustmentProblem, fitting: CrossFitting, weights: Floats
) -> tuple[list[float], Floats]:
    """The doses at which to read the outcome model, and the (arms, doses) shares of each.

    A learner such as a forest has steps that the spline cannot undo, so the spline smooths it.
    """
    if is_built_in(fitting.outcome_learner):
        return [float(arm.at[0]) for arm in problem.arms], np.eye(len(problem.arms))
    doses = np.unique(np.quantile(problem.dose, np.linspace(0, 1, _SMOOTHED_DOSES)))
    hats = (np.interp(problem.dose, doses, peak) for peak in np.eye(len(doses)))
    shares = [weights @ problem.sample.weighted(hat) / problem.sample.rows for hat in hats]
    return doses.tolist(), np.array(shares).T
