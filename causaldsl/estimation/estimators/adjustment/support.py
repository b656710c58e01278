"""Whether each arm of an adjustment has rows that can stand for its whole population."""

import numpy as np

from causaldsl.data.table import Column, Table
from causaldsl.errors import OverlapError
from causaldsl.estimation.estimators.adjustment.problem import (
    AdjustmentProblem,
    Arm,
    TreatmentModel,
)
from causaldsl.estimation.overlap.balance import WeightedArm, require_balance
from causaldsl.estimation.overlap.positivity import unsupported_region
from causaldsl.estimation.overlap.regions import Region
from causaldsl.ir.formulas import Formula
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.least_squares import WeightedLeastSquares

# In standard deviations. The outcome's model makes up for some imbalance; weights alone cannot.
_DOUBLY_ROBUST_IMBALANCE, _WEIGHTING_IMBALANCE = 0.25, 0.1


class Unsupported:
    """The regions of each arm's population that the arm's rows leave empty; an error if large.

    Those of a discrete treatment are sought in the covariates before any model is fitted.
    """

    def __init__(self, problem: AdjustmentProblem) -> None:
        self._problem = problem
        self._treatment: TreatmentModel | None = None
        self._regions: dict[Arm, list[Region]] = {a: [] for a in problem.arms if a.at != a.among}
        if not problem.is_continuous:
            for arm in self._regions:
                self._search(arm, problem.covariate_table)

    def search_scores(self, treatment: TreatmentModel) -> None:
        """Look along the fitted score too, which finds regions that lie askew to the covariates.

        For a continuous treatment, an arm's rows are those near its dose, and both kinds are
        sought.
        """
        problem, self._treatment = self._problem, treatment
        for arm in self._regions if problem.covariates else ():
            name = f"a chance of {problem.describe(arm.at)}"
            if problem.is_continuous:
                name = f"an expected {problem.treatments[0]}"
                self._search(arm, problem.covariate_table)
            self._search(arm, Table((Column(name),), treatment.score(arm)[:, None], False))

    def allowance(self, arm: Arm, outcome: Formula) -> float:
        """A further standard error: the region's share, times how far off a model may be there.

        What the covariates do along straight lines is taken to go on, and curvature is not. So that
        is the outcome's scatter about a plane, and any bend that another arm shows in the region.
        """
        if not (regions := self._regions.get(arm)):
            return 0.0
        problem, own = self._problem, self._own_rows(arm)
        y = problem.sample.evaluate(outcome)
        plane = WeightedLeastSquares(problem.features, y, own)
        scatter = np.std(y[own] - plane.predict(problem.features[own]))
        return max(
            each.beyond_noise * float(np.hypot(scatter, _bend(problem, y, each.rows, own)))
            for each in regions
        )

    def _search(self, arm: Arm, table: Table) -> None:
        problem, at = self._problem, self._problem.describe(arm.at)
        what = f"a value near {at}" if problem.is_continuous else at
        if region := unsupported_region(
            table, self._own_rows(arm), _population(problem, arm), what
        ):
            self._regions[arm].append(region)

    def _own_rows(self, arm: Arm) -> Flags:
        """The rows that show the arm. A curve in the dose learns from twice its weights' window."""
        if not self._problem.is_continuous:
            return self._problem.received(arm.at)
        assert self._treatment is not None
        distances = abs(self._problem.dose - float(arm.at[0]))
        return np.asarray(distances <= 2 * distances[self._treatment.weights(arm) > 0].max())


def _bend(problem: AdjustmentProblem, y: Floats, region: Flags, own: Flags) -> float:
    """How far its commonest other arm is in the region from its plane outside, less chance."""
    if problem.is_continuous:
        return 0.0
    arms = (problem.received(arm.at) & ~own for arm in problem.arms)  # Only these have outcomes.
    level = max(arms, key=lambda rows: np.count_nonzero(rows & region))
    inside, outside = level & region, level & ~region
    if np.count_nonzero(outside) <= 2 * problem.features.shape[1] or np.count_nonzero(inside) < 2:
        return 0.0
    plane = WeightedLeastSquares(problem.features, y, outside)
    gaps = y[inside] - plane.predict(problem.features[inside])
    return float(np.sqrt(max(0, gaps.mean() ** 2 - gaps.var(ddof=1) / len(gaps))))


def _population(problem: AdjustmentProblem, arm: Arm) -> Floats:
    weights = problem.sample.weights
    return weights if arm.among is None else weights * problem.received(arm.among)


def require_balanced_weights(
    problem: AdjustmentProblem, treatment: TreatmentModel, *, has_outcome_model: bool
) -> None:
    """Refuse a model of a discrete treatment whose weights leave the covariates out of balance."""
    settings = problem.settings
    # A user who chose the learners may mean to rely on that of the outcome alone.
    if problem.is_continuous or (has_outcome_model and settings.chosen - {"adjust", "folds"}):
        return
    tolerance = _DOUBLY_ROBUST_IMBALANCE if has_outcome_model else _WEIGHTING_IMBALANCE
    for arm in problem.arms:
        weights = problem.sample.weighted(treatment.weights(arm))
        weighted = WeightedArm(problem.describe(arm.at), weights, weights)
        try:
            require_balance(
                problem.covariate_table,
                _population(problem, arm),
                weighted,
                tolerance,
                squares=not has_outcome_model,
            )
        except OverlapError as error:
            remedy = "" if has_outcome_model else "; add `terms` such as squares, or use aipw"
            raise OverlapError(f"{error}{remedy}") from None
