"""Doubly robust, cross-fitted means."""

from functools import partial

import numpy as np

from causaldsl.estimation.adjustment.basis import Floats
from causaldsl.estimation.adjustment.learners import Mask, cross_fit, regress
from causaldsl.estimation.adjustment.study import Mean, Means, Method, Study
from causaldsl.estimation.adjustment.treatment import DoseDensity, Propensity


def doubly_robust(study: Study) -> Method:
    """Augmented weighting (Robins, Rotnitzky and Zhao 1994; Chernozhukov et al. 2018).

    For a dose, the rows near it correct the outcome model (Colangelo and Lee 2020). Each row's
    predictions are averaged over the partitions, which keeps them out of sample and steadies them.
    """
    fit = DoseDensity if study.is_continuous else partial(Propensity, floor=True)
    treatment = fit(study, study.treatment_learner, study.partitions)
    representers = [treatment.weights(arm) for arm in study.arms]

    def means(y: Floats) -> Means:
        predictions, residuals = (_by_dose if study.is_continuous else _by_level)(study, y)
        each = []
        for arm, predicted, weights in zip(study.arms, predictions, representers, strict=True):
            population = study.has(arm.among) / study.mean(study.has(arm.among))
            plain, correction = study.mean(population * predicted), study.mean(weights * residuals)
            influence = population * (predicted - plain) + weights * (residuals - correction)
            each.append(Mean(plain + correction, influence, weights))
        return Means(each, residuals)

    return Method(
        means,
        "the learners approximate the outcome and the treatment given the covariates "
        "(the value needs one of the two, the interval both)",
        treatment,
    )


def _by_level(study: Study, y: Floats) -> tuple[list[Floats], Floats]:
    x, predictions, residuals = study.features, {}, np.zeros(len(study))

    def predict(rows: Mask, train: Mask, held: Mask) -> Floats:
        train = train & rows
        return regress(x[train], y[train], learner=study.learner, **study.training(train))(x[held])

    for at in dict.fromkeys(arm.at for arm in study.arms):
        rows = study.has(at) > 0
        predictions[at] = cross_fit(study.partitions, partial(predict, rows))
        residuals[rows] = (y - predictions[at])[rows]
    return [predictions[arm.at] for arm in study.arms], residuals


def _by_dose(study: Study, y: Floats) -> tuple[list[Floats], Floats]:
    x = study.features
    seen, *worlds = (study.dose_features(at) for at in (None, *(a.at[0] for a in study.arms)))

    def predict(train: Mask, held: Mask) -> Floats:
        known = np.hstack([x[train], seen[train]])
        fit = regress(known, y[train], learner=study.learner, **study.training(train))
        return np.column_stack([fit(np.hstack([x[held], dose[held]])) for dose in (seen, *worlds)])

    fitted, *predictions = cross_fit(study.partitions, predict).T
    return predictions, y - fitted
