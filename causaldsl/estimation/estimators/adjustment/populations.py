"""Effects in the parts of a population for which the data have overlap.

With e_k(Z) the probability of level k, the variance of an adjusted mean grows with g = Σ_k 1 / e_k.
The overlap population weights everybody by h = 1 / g (Li, Morgan and Zaslavsky 2018; Li and Li
2019). Trimming keeps the rows whose g is below the threshold that makes the variance least (Crump,
Hotz, Imbens and Mitnik 2009).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.estimation.estimators.adjustment.problem import (
    AdjustedMeans,
    AdjustmentProblem,
    Arm,
    ArmMeans,
    representer_of,
)
from causaldsl.estimation.estimators.adjustment.treatment import covariate_features
from causaldsl.estimation.estimators.misfit import Misfit, ReadRegression, is_adaptive
from causaldsl.estimation.overlap.regions import emptiest_region
from causaldsl.ir.formulas import Formula
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.strata import number_strata

_MOST_REGIONS = 8


def _propensities(problem: AdjustmentProblem) -> Floats:
    """(rows, levels) out-of-fold probabilities of the levels that the arms name."""
    fitting = problem.cross_fitting()
    fitting.require_rows_for(len(problem.covariates))
    probabilities = fitting.out_of_fold_probabilities(
        problem.features, problem.treatment_codes, problem.received(None)
    )
    return np.asarray(probabilities[:, : len(problem.levels)].clip(1e-9, 1))


def _covered(problem: AdjustmentProblem, kept: Flags) -> Flags:
    """Those rows, less the categories and regions in which some level is absent.

    A smooth model gives a level some probability just inside a region that it never reaches.
    """
    table, sample, kept = problem.covariate_table, problem.sample, kept.copy()
    categories = [sample.codes(name) for name in problem.covariates if sample.levels(name)]
    if 1 < len(categories) == len(problem.covariates):
        categories.append(number_strata(categories, sample.rows))
    for _ in range(_MOST_REGIONS):
        before = np.count_nonzero(kept)
        for at in problem.levels:
            for codes in categories:
                kept &= np.isin(codes, codes[kept & problem.received(at)])
            if not kept.any():
                return kept
            if region := emptiest_region(table, kept & problem.received(at), sample.weights * kept):
                kept &= ~region.rows
        if np.count_nonzero(kept) == before:
            break
    return kept


def trimmed_rows(problem: AdjustmentProblem) -> Flags:
    """The rows that are left after trimming."""
    costs, weights = (1 / _propensities(problem)).sum(axis=1), problem.sample.weights
    order = np.argsort(costs)
    variances = (weights * costs)[order].cumsum() / weights[order].cumsum() ** 2
    return _covered(problem, costs <= costs[order[variances.argmin()]])


class _OverlapWeights(NamedTuple):
    problem: AdjustmentProblem
    propensities: Floats
    tilt: Floats

    def score(self, arm: Arm) -> Floats:
        return self.propensities[:, self.problem.levels.index(arm.at)]

    def weights(self, arm: Arm) -> Floats:
        weights = self.problem.received(arm.at) * self.tilt / self.score(arm)
        return np.asarray(weights / self.problem.sample.mean(weights))


def in_overlap_population(problem: AdjustmentProblem, outcomes: Sequence[Formula]) -> AdjustedMeans:
    """θ_k = E[h μ_k] / E[h], by its efficient influence function.

        φ = (h / e_k · 1{X = k} (Y − μ_k) + h² / e_X² · (μ_k − θ_k)) / E[h]

    The second part allows for the estimation of h. Its factor h² / e_X² has the mean h given Z.
    """
    sample, x, fitting = problem.sample, problem.features, problem.cross_fitting()
    propensities = _propensities(problem)
    tilt = _covered(problem, problem.received(None)) / (1 / propensities).sum(axis=1)
    treatment = _OverlapWeights(problem, propensities, tilt)
    population = sum(
        problem.received(a.at) * (tilt / treatment.score(a)) ** 2 for a in problem.arms
    )
    population = population / sample.mean(np.asarray(population))
    by_outcome = {}
    for outcome in outcomes:
        y, values, influence, representers = sample.evaluate(outcome), [], [], []
        fitted, is_fitted, regressions = np.zeros(sample.rows), np.zeros(sample.rows, np.bool_), []
        for arm in problem.arms:
            own, weights = problem.received(arm.at), treatment.weights(arm)

            def predict(train: Flags, held: Flags, own: Flags = own, y: Floats = y) -> Floats:
                rows = train & own
                return fitting.regress(x, y[rows], rows, fitting.outcome_learner)(x[held])

            means = (fit := fitting.jackknife(predict)).means
            fitted[own], is_fitted[own] = means[own], True
            shares = (sample.weighted(each) for each in (own * tilt, weights, tilt))
            regressions.append(ReadRegression(fit, *(each / each.sum() for each in shares)))
            plug_in, correction = (
                sample.mean(population * means),
                sample.mean(weights * (y - means)),
            )
            values.append(plug_in + correction)
            influence.append(population * (means - plug_in) + weights * (y - means - correction))
            representers.append(representer_of(sample, (outcome, arm), weights, own * (y - means)))
        misfit = Misfit(sample, covariate_features(problem), fitted, y - fitted, is_fitted)
        allowances = [
            *map(misfit.allowance, regressions if is_adaptive(fitting.outcome_learner) else ())
        ]
        by_outcome[outcome] = ArmMeans(
            np.array(values), np.array(influence), representers, allowances
        )
    assumption = "the learners approximate the outcome and the treatment given the covariates"
    return AdjustedMeans(by_outcome, assumption, treatment)
