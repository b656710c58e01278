"""Standardisation by a linear or logistic model of the outcome."""

from collections.abc import Sequence

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.adjustment.basis import Floats, Lines
from causaldsl.estimation.adjustment.learners import regress
from causaldsl.estimation.adjustment.ridge import Predictor, fit_logistic
from causaldsl.estimation.adjustment.study import Mean, Means, Method, Study

# The share of a feature's variance below which it is taken to copy the others.
COLLINEAR = 1e-11


def regression(study: Study) -> Method:
    """The parametric g-formula (Robins 1986), with a model of its own for each level."""

    def by_level(y: Floats) -> Means:
        x, residuals = study.features, np.zeros(len(study))
        each: list[Mean] = []
        for arm in study.arms:
            rows = study.has(arm.at)
            fit = standardise(study, x, y, rows, [(x, study.has(arm.among))])
            each += fit.each
            residuals = np.where(rows, fit.residuals, residuals)
        return Means(each, residuals)

    def by_dose(y: Floats) -> Means:
        def design(dose: float | str | None) -> Floats:
            return np.hstack([study.features, study.dose_features(dose)])

        everyone = np.ones(len(study))
        worlds = [(design(arm.at[0]), everyone) for arm in study.arms]
        return standardise(study, design(None), y, everyone, worlds)

    return Method(
        by_dose if study.is_continuous else by_level,
        "the outcome is linear in the covariates and terms (logistic, if it is 0 or 1)"
        + (" and in the treatment" if study.is_continuous else ", at each level of the treatment"),
    )


def standardise(
    study: Study, x: Floats, y: Floats, share: Floats, worlds: Sequence[tuple[Floats, Floats]]
) -> Means:
    """Fit y on x with rows weighted by `share`; average over each world's features and rows.

    The influence values are the sandwich of the fit and the average together.
    """
    weights = study.weights * share
    is_logistic = bool(((y == 0) | (y == 1)).all())
    if is_logistic:
        predict = _logistic(x, y, weights)
        fitted = predict(x)
        curvature = weights * np.maximum(fitted * (1 - fitted), 1e-12)
    else:
        curvature = weights
    centre = curvature @ x / curvature.sum()
    centred = x - centre
    scaled = centred * curvature[:, None]
    gram = scaled.T @ centred
    # The second part keeps rounding errors in a constant feature from counting as variation.
    scale = np.sqrt(gram.diagonal() + 1e-12 * curvature.sum() * centre**2)
    scale[scale == 0] = 1
    correlation = gram / np.outer(scale, scale)
    inverse = np.linalg.pinv(correlation, COLLINEAR, hermitian=True) / np.outer(scale, scale)
    if not is_logistic:
        level = weights @ y / weights.sum()
        slopes = inverse @ (scaled.T @ (y - level))
        fitted = level + centred @ slopes
    rows, parameters = np.count_nonzero(weights), 1 + round(float(np.sum(inverse * gram)))
    if rows <= parameters:
        raise DataError(f"{rows} rows are too few for a regression with {parameters} coefficients")
    residuals = (y - fitted) * np.sqrt(rows / (rows - parameters))

    def mean(new: Floats, population: Floats) -> Mean:
        predicted = fitted
        if new is not x:
            predicted = predict(new) if is_logistic else level + (new - centre) @ slopes
        population = population / study.mean(population)
        pull = study.weights * population * (predicted * (1 - predicted) if is_logistic else 1)
        gradient = pull @ new - pull.sum() * centre
        direction = inverse @ gradient
        if (np.abs(gram @ direction - gradient) > 1e-4 * scale * np.sqrt(len(y))).any():
            raise DataError(
                "positivity fails: the treatment is a linear function of the covariates, or some "
                "of these vary only at its other levels"
            )
        representer = share * (pull.sum() / curvature.sum() + centred @ direction)
        value = study.mean(population * predicted)
        return Mean(value, population * (predicted - value) + representer * residuals, representer)

    return Means([mean(*world) for world in worlds], residuals)


def _logistic(x: Floats, y: Floats, weights: Floats) -> Predictor:
    used = weights > 0
    if y[used].min() == y[used].max() or not x.shape[1]:
        return regress(x[used], y[used], weights[used])
    return fit_logistic(Lines(x[used]), x[used], y[used], weights[used] / weights[used].mean())
