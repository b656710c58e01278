"""The sequentially doubly robust estimator (Luedtke, Sofrygin, van der Laan and Carone 2017).

From the last stage back, Q_k is the regression, among the units that follow stage k, of

    φ_{k+1} = Q_{k+1} + (φ_{k+2} − Q_{k+1}) · follows_{k+1} / P(follows_{k+1} | past)

on the stage's history. With W_k the product of those factors, scaled to mean 1, the estimate is

    θ̂ = mean Q_0 + Σ_k mean W_k (Q_{k+1} − Q_k).

It is consistent if at each stage either Q_k or the probability is right. A unit's Q is its outcome
from its event on.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.estimation.estimators.misfit import Misfit, ReadRegression, is_adaptive
from causaldsl.estimation.estimators.nuisance import CrossFitting
from causaldsl.estimation.waves.cohort import Cohort
from causaldsl.estimation.waves.following import Passage
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.cross_fitting import HeldOut, jackknifed
from causaldsl.stats.least_squares import Whitening, weighted_gram


class RegimeMeans(NamedTuple):
    """(outcomes,) `values`, (units, outcomes) `influence`, and the last one's allowances."""

    values: Floats
    influence: Floats
    extrapolation: float = 0.0
    misfit: float = 0.0


class Outcomes(NamedTuple):
    """(units, outcomes) `values`, each known once its variable in `settled_by` is in the past.

    The last is the query's. Any others are the same event at earlier waves.
    """

    values: Floats
    settled_by: Sequence[str | None]


def sequential_means(
    cohort: Cohort,
    passages: Sequence[Passage],
    outcomes: Outcomes,
    fitting: CrossFitting,
    subgroup: Flags,
    cap: float | None = None,
) -> RegimeMeans:
    """The means under one regime. With a `cap` on the weights, the regressions are plain ones."""
    sample, partition, probes = cohort.sample, fitting.partitions[:1], fitting.probes
    # A stage that everybody follows needs no regression of its own.
    passages = [each for each in passages if (each.follows != each.at_risk).any()]

    def predict(train: Flags, held: Flags) -> Floats:
        regressions, target = [outcomes.values], outcomes.values
        for passage in reversed(passages):
            fitted = _regression(cohort, passage, outcomes, target, fitting, train)
            factor = 0.0 if cap else passage.factor[:, None]
            target = fitted + factor * (target - fitted)
            regressions.append(fitted)
        return np.stack([each[held | probes] for each in reversed(regressions)], axis=1)

    fits = jackknifed(partition, probes, fitting.each_split(predict, partition))
    means = fits.means.swapaxes(0, 1)
    parts = [(np.ones(sample.rows), means[0], 0.0)]
    for passage, earlier, later in zip(passages, means, means[1:], strict=False):
        parts.append(
            (np.minimum(passage.weights, cap or np.inf), later - earlier, passage.unsupported)
        )
    values, influence, extrapolation = np.zeros(means.shape[2]), np.zeros(means.shape[1:]), 0.0
    for weights, residuals, unsupported in parts:
        if not (total := sample.mean(weights := weights * subgroup)):
            continue
        mean = sample.weighted(weights) @ residuals / (total * sample.rows)
        values += mean
        influence += weights[:, None] / total * (residuals - mean)
        extrapolation += unsupported * float(residuals[weights > 0, -1].std())
    misfits = []
    for k, passage in enumerate(passages if is_adaptive(fitting.outcome_learner) else ()):
        before, after = (sample.weights * subgroup * parts[place][0] for place in (k, k + 1))
        residuals = parts[k + 1][1][:, -1]
        misfits.append(
            _misfit(cohort, passage, fits.column(k).column(-1), residuals, before, after)
        )
    # Each has some noise, which a plain sum would pile up over many waves.
    return RegimeMeans(values, influence, extrapolation, math.hypot(*misfits))


def _misfit(
    cohort: Cohort, passage: Passage, fit: HeldOut, residuals: Floats, before: Floats, after: Floats
) -> float:
    """The allowance of one stage's regression, given the (units,) weights on either side of it."""
    own, read = cohort.sample.weights * passage.follows, before * passage.at_risk
    if not (weighted := after * passage.follows).any():
        return 0.0
    regression = ReadRegression(fit, *(each / each.sum() for each in (own, weighted, read)))
    features = cohort.features(passage.stage.history)
    misfit = Misfit(cohort.sample, features, fit.means, residuals, passage.follows)
    return float(misfit.allowance(regression) * read.sum() / before.sum())


def _regression(
    cohort: Cohort,
    passage: Passage,
    outcomes: Outcomes,
    target: Floats,
    fitting: CrossFitting,
    train: Flags,
) -> Floats:
    """(units, outcomes) Q of one stage, learnt from the units `train`.

    The learner fits the last outcome. The earlier ones share one least-squares fit, on its
    prediction and the features, so that a whole curve costs little more than its end.
    """
    fitted, features = outcomes.values.copy(), cohort.features(passage.stage.history)
    rows, at_risk = train & passage.follows, np.flatnonzero(passage.at_risk)
    is_open = np.array([name not in passage.stage.past for name in outcomes.settled_by])
    if not (rows.any() and is_open[-1]):
        rows = passage.follows
    if not rows.any():
        return fitted
    model = fitting.fit_mean(features, target[rows, -1], rows, fitting.outcome_learner)
    fitted[at_risk, -1] = model.in_rows(at_risk)
    if len(earlier := np.flatnonzero(is_open[:-1])):
        x = np.column_stack([features.numbers(features.take(at_risk)), fitted[at_risk, -1]])
        x = np.column_stack([np.ones(len(x)), x - x.mean(axis=0)])
        weights = (cohort.sample.weights * rows)[at_risk]
        moments = x.T @ (weights[:, None] * target[np.ix_(at_risk, earlier)])
        fitted[np.ix_(at_risk, earlier)] = x @ Whitening(weighted_gram(x, weights)).solve(moments)
    return fitted
