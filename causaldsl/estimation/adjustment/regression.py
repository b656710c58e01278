"""Standardisation by a linear or logistic model of the outcome."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.adjustment.basis import Floats, Lines
from causaldsl.estimation.adjustment.learners import is_binary, regress
from causaldsl.estimation.adjustment.ridge import Predictor, blocks, fit_logistic
from causaldsl.estimation.adjustment.study import Arm, Mean, Means, Method, Study

# The share of a feature's variance below which it is taken to copy the others.
COLLINEAR = 1e-11


def regression(study: Study) -> Method:
    """The parametric g-formula (Robins 1986), with a model of its own for each level."""

    def by_level(y: Floats) -> Means:
        x, residuals = study.features, np.zeros(len(study))
        each: dict[Arm, Mean] = {}
        for at in dict.fromkeys(arm.at for arm in study.arms):
            arms = [arm for arm in study.arms if arm.at == at]
            fit = standardise(study, x, y, study.has(at), [(x, study.has(a.among)) for a in arms])
            each.update(zip(arms, fit.each, strict=True))
            np.copyto(residuals, fit.residuals, where=study.has(at) > 0)
        return Means([each[arm] for arm in study.arms], residuals)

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
    is_logistic = is_binary(y)
    if is_logistic:
        predict = _logistic(x, y, weights)
        fitted = predict(x)
        fit = _Moments(x, y, weights * np.maximum(fitted * (1 - fitted), 1e-12))
    else:
        fit = _Moments(x, y, weights)
        predict = partial(fit.line, fit.level, fit.inverse @ fit.cross)
        fitted = predict(x)
    if (rows := np.count_nonzero(weights)) <= fit.rank:
        raise DataError(f"{rows} rows are too few for a regression with {fit.rank} coefficients")
    residuals = y - fitted
    residuals *= np.sqrt(rows / (rows - fit.rank))

    def mean(new: Floats, population: Floats) -> Mean:
        predicted = fitted if new is x else predict(new)
        size = study.mean(population)
        pull = study.weights * population
        pull /= size
        value = float(pull @ predicted) / len(y)
        if is_logistic:
            pull *= predicted * (1 - predicted)
        total = pull.sum()
        representer = fit.line(total / fit.total, fit.solve(pull @ new - total * fit.centre), x)
        representer *= share
        influence = pull  # Its memory is free now, and a fresh array costs more than the sums.
        for part in blocks(len(y)):
            averaging = population[part] * (predicted[part] - value) / size
            influence[part] = averaging + representer[part] * residuals[part]
        return Mean(value, influence, representer)

    return Means([mean(*world) for world in worlds], residuals)


class _Moments:
    """Weighted cross products about the means, inverted where the features are not copies."""

    def __init__(self, x: Floats, y: Floats, weights: Floats) -> None:
        self.total, width = float(weights.sum()), x.shape[1]
        self.centre, self.level = weights @ x / self.total, float(weights @ y) / self.total
        self.gram, self.cross = np.zeros((width, width)), np.zeros(width)
        for rows in blocks(len(y)):
            centred = x[rows] - self.centre
            weighted = centred.T * weights[rows]
            self.gram += weighted @ centred
            self.cross += weighted @ (y[rows] - self.level)
        # The second part keeps rounding errors in a constant feature from counting as variation.
        scale = np.sqrt(self.gram.diagonal() + 1e-12 * self.total * self.centre**2)
        scale[scale == 0] = 1
        scales = np.outer(scale, scale)
        self.inverse = np.linalg.pinv(self.gram / scales, COLLINEAR, hermitian=True) / scales
        self.rank = 1 + round(float(np.sum(self.inverse * self.gram)))
        self._tolerance = 1e-4 * scale * np.sqrt(len(y))

    def line(self, level: float, slopes: Floats, x: Floats) -> Floats:
        values = x @ slopes
        values += level - self.centre @ slopes
        return values

    def solve(self, gradient: Floats) -> Floats:
        direction: Floats = self.inverse @ gradient
        if (np.abs(self.gram @ direction - gradient) > self._tolerance).any():
            raise DataError(
                "positivity fails: the treatment is a linear function of the covariates, or some "
                "of these vary only at its other levels"
            )
        return direction


def _logistic(x: Floats, y: Floats, weights: Floats) -> Predictor:
    used = weights > 0
    if y[used].min() == y[used].max() or not x.shape[1]:
        return regress(x[used], y[used], weights[used])
    return fit_logistic(Lines(x[used]), x[used], y[used], weights[used] / weights[used].mean())
