"""Standardisation by a linear or logistic model of the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.errors import DataError
from causaldsl.estimation.adjustment.basis import Floats, Lines
from causaldsl.estimation.adjustment.learners import is_binary, regress
from causaldsl.estimation.adjustment.ridge import BLOCK_ROWS, Predictor, blocks, fit_logistic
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
            worlds = [(x, study.has(arm.among)) for arm in arms]
            fit = standardise(study, x, y, study.has(at), worlds, residuals)
            each.update(zip(arms, fit.each, strict=True))
        return Means([each[arm] for arm in study.arms], residuals)

    def by_dose(y: Floats) -> Means:
        def design(dose: float | str | None) -> Floats:
            return np.hstack([study.features, study.dose_features(dose)])

        everyone = study.has(None)
        worlds = [(design(arm.at[0]), everyone) for arm in study.arms]
        return standardise(study, design(None), y, everyone, worlds)

    return Method(
        by_dose if study.is_continuous else by_level,
        "the outcome is linear in the covariates and terms (logistic, if it is 0 or 1)"
        + (" and in the treatment" if study.is_continuous else ", at each level of the treatment"),
    )


def standardise(
    study: Study,
    x: Floats,
    y: Floats,
    share: Floats,
    worlds: Sequence[tuple[Floats, Floats]],
    residuals: Floats | None = None,
) -> Means:
    """Fit y on x with rows weighted by `share`; average over each world's features and rows.

    The influence values are the sandwich of the fit and the average together. The errors of
    the fitted rows are added to `residuals`, which the fits of several levels can share.
    """
    weights = study.weighted(share)
    if is_logistic := is_binary(y):
        predict = _logistic(x, y, weights)
        fitted = predict(x)
        fit = _Moments(x, y, weights * np.maximum(fitted * (1 - fitted), 1e-12))
    else:
        fit = _Moments(x, y, weights)
        predict = fit.line(fit.level, fit.inverse @ fit.cross)
    if fit.rows <= fit.rank:
        raise DataError(
            f"{fit.rows} rows are too few for a regression with {fit.rank} coefficients"
        )

    def average(new: Floats, population: Floats) -> _Average:
        pull = study.weighted(population)
        size = total = len(y) if population is study.has(None) else float(pull.sum())
        if is_logistic:
            predicted = predict(new)
            value, pull = pull @ predicted / size, pull * predicted * (1 - predicted)
            total = float(pull.sum())
        is_plain = new is study.features and population is study.has(None) and not is_logistic
        moment = study.feature_sums if is_plain else pull @ new
        if not is_logistic:
            [value] = predict(moment[None] / size)
        scale = len(y) / size
        slopes = fit.solve(scale * (moment - total * fit.centre))
        return _Average(float(value), scale, fit.line(scale * total / fit.total, slopes))

    averages = [average(*world) for world in worlds]
    means = [Mean(each.value, np.empty(len(y)), np.empty(len(y))) for each in averages]
    residuals = np.zeros(len(y)) if residuals is None else residuals
    freedom = np.sqrt(fit.rows / (fit.rows - fit.rank))
    # One pass in blocks that stay in the cache: whole columns would cost more than the sums.
    for rows in blocks(len(y)):
        fitted = predict(x[rows])
        errors = y[rows] - fitted
        errors *= freedom
        errors *= np.sign(share[rows])
        residuals[rows] += errors
        for (new, population), each, mean in zip(worlds, averages, means, strict=True):
            representer, influence = mean.representer[rows], mean.influence[rows]
            np.multiply(each.representer(x[rows]), share[rows], out=representer)
            np.subtract(fitted if new is x else predict(new[rows]), each.value, out=influence)
            if population is not study.has(None):  # For everyone, both factors are 1.
                influence *= each.scale * population[rows]
            influence += representer * errors
    return Means(means, residuals)


class _Average(NamedTuple):
    """The model's mean over a population, which is one in `scale` of the rows."""

    value: float
    scale: float
    representer: Predictor


class _Moments:
    """Weighted cross products about the means, inverted where the features are not copies."""

    def __init__(self, x: Floats, y: Floats, weights: Floats) -> None:
        # Sums about one of the rows need one pass, and lose no digits to a distant origin.
        first = next(r.start + w.argmax() for r in blocks(len(y)) if (w := weights[r]).any())
        sums, self.total, self.rows = np.zeros((x.shape[1] + 1, x.shape[1] + 2)), 0.0, 0
        buffer = np.empty((x.shape[1] + 2, min(len(y), BLOCK_ROWS)))
        for rows in blocks(len(y)):
            block = buffer[:, : len(y[rows])]
            root = np.sqrt(weights[rows], out=block[0])
            np.subtract(x[rows].T, x[first, :, None], out=block[1:-1])
            np.subtract(y[rows], y[first], out=block[-1])
            block[1:] *= root
            sums += block[1:] @ block.T
            self.total += float(root @ root)
            self.rows += int(np.count_nonzero(root > 0))
        shift = sums[:, 0] / self.total
        self.centre, self.level = x[first] + shift[:-1], float(y[first] + shift[-1])
        about_means = sums[:, 1:] - self.total * np.outer(shift, shift)
        self.gram, self.cross = about_means[:-1, :-1], about_means[-1, :-1]
        # The second part keeps rounding errors in a constant feature from counting as variation.
        scale = np.sqrt(abs(self.gram.diagonal()) + 1e-12 * self.total * self.centre**2)
        scale[scale == 0] = 1
        scales = np.outer(scale, scale)
        self.inverse = np.linalg.pinv(self.gram / scales, COLLINEAR, hermitian=True) / scales
        self.rank = 1 + round(float(np.sum(self.inverse * self.gram)))
        self._tolerance = 1e-4 * scale * np.sqrt(len(y))

    def line(self, level: float, slopes: Floats) -> Predictor:
        intercept = level - self.centre @ slopes

        def predict(x: Floats) -> Floats:
            values = x @ slopes
            values += intercept
            return values

        return predict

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
