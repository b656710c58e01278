"""A marginal structural model, fitted with stabilised weights (Robins, Hernán and Brumback 2000).

With n the number of treated waves so far and a the latest treatment, it assumes

    E[outcome] = α + β n + γ a,    or, for an event,    logit hazard at wave j = α_j + β n + γ a.

So units that follow no one regime for long still inform it. With competing events each has such a
hazard. The interval takes the weights as known, which makes it conservative.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from causaldsl.errors import DataError, UsageError
from causaldsl.estimation.waves.following import Following, Regime
from causaldsl.estimation.waves.sequential import Outcomes, RegimeMeans
from causaldsl.ir.formulas import Constant
from causaldsl.ir.indices import series_of
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.least_squares import Whitening, weighted_gram
from causaldsl.stats.strata import number_strata, stratum_means

_STEPS, _STEP = 50, 1e-5


class _Exposure(NamedTuple):
    """The units' (units,) stabilised `weights` after a stage, and the `treatments` up to it."""

    weights: Floats
    treatments: list[str]


class MarginalModel:
    """The fit for one binary series. Others that a regime sets, such as censoring, are held."""

    def __init__(
        self, following: Following, regimes: Sequence[Regime], outcomes: Outcomes, subgroup: Flags
    ) -> None:
        self._following, self._sample = following, following.cohort.sample
        self._series = _varied_series(following, regimes)
        exposures = self._exposures(regimes[0], subgroup)
        cohort, stages = following.cohort, following.stages
        self._events = cohort.events if outcomes.settled_by[-1] else []
        self._asked = outcomes.settled_by
        self._treatments, designs, responses, weights = [], [], [], []
        for k, name in enumerate(self._events or [None]):
            place = max((p for p, s in enumerate(stages) if name not in s.past), default=0)
            own = exposures[place]
            earlier = self._events[:k]
            self._treatments.append(own.treatments)
            designs.append(self._design(k, [self._sample.codes(t) for t in own.treatments]))
            responses.append(self._sample.numbers(name) if name else outcomes.values[:, -1])
            weights.append(self._sample.weights * own.weights * ~cohort.has_ended(earlier))
        self._fit(np.array(designs), np.array(responses), np.array(weights))

    def _exposures(self, regime: Regime, subgroup: Flags) -> list[_Exposure]:
        following, sample = self._following, self._sample
        weights, treatments, found = subgroup.astype(float), list[str](), []
        for place, stage in enumerate(following.stages):
            at_risk, goes_on = following.at_risk(place), following.goes_on(place)
            factor = (at_risk & goes_on).astype(float)
            if name := stage.treatment:
                codes = sample.codes(name)
                factor /= np.maximum(
                    np.take_along_axis(following.chances(place), codes[:, None], 1)[:, 0], 1e-3
                )
                if series_of(name) == self._series:
                    # The numerator may read only what the model of the outcome does.
                    strata = number_strata([sample.codes(t) for t in treatments[-1:]], sample.rows)
                    treated = stratum_means(strata, codes.astype(float), sample.weights * at_risk)[
                        strata
                    ]
                    factor *= np.where(codes == 1, treated, 1 - treated)
                    treatments = [*treatments, name]
                else:
                    rule = regime[name]
                    assert isinstance(rule, Constant)
                    factor *= codes == sample.code_of(name, rule.value)
            if (at_risk & ~goes_on & (factor == 0)).any():
                factor /= np.maximum(following.staying(place), 1e-2)
            weights = weights * np.where(following.cohort.has_ended(stage.past), 1.0, factor)
            found.append(_Exposure(weights, treatments))
        return found

    def _design(self, place: int, codes: Sequence[Floats | int | np.ndarray]) -> Floats:
        """(units, terms): an intercept for each of the outcomes, and n and a for each series."""
        kinds = sorted({*map(series_of, self._events)})
        count = max(len(self._events), 1)
        x = np.zeros((self._sample.rows, count + 2 * max(len(kinds), 1)))
        first = count + 2 * (kinds.index(series_of(self._events[place])) if kinds else 0)
        x[:, place], x[:, first], x[:, first + 1] = 1, sum(codes), codes[-1] if codes else 0
        return x

    def _fit(self, x: Floats, y: Floats, weights: Floats) -> None:
        """By Newton's method, from (outcomes, units, …) arrays."""
        flat, self._coefficients = x.reshape(-1, x.shape[2]), np.zeros(x.shape[2])
        for _ in range(_STEPS):
            means = self._link(x @ self._coefficients)
            variances = means * (1 - means) if self._events else 1.0
            self._information = Whitening(weighted_gram(flat, (weights * variances).ravel()))
            scores = np.einsum("ou,ouk->uk", weights * (y - means), x)
            self._coefficients += (step := self._information.solve(scores.sum(axis=0)))
            if abs(scores.sum(axis=0) @ step) < 1e-10 * weights.sum() * (y.var() or 1):
                break
        self._influence = (
            self._information.solve(scores.T).T
            * (self._sample.rows / self._sample.weights)[:, None]
        )

    def _link(self, predictor: Floats) -> Floats:
        return np.asarray(expit(predictor)) if self._events else predictor

    def means(self, regime: Regime) -> RegimeMeans:
        """The model's value of each outcome under a regime, by the delta method."""
        rows = []
        for k, treatments in enumerate(self._treatments):
            rules = [(name, regime[name]) for name in treatments]
            codes = [self._sample.code_of(n, r.value) for n, r in rules if isinstance(r, Constant)]
            rows.append(self._design(k, codes)[0])
        x = np.array(rows)
        if not self._information.is_estimable(x[-1:]).all():
            raise DataError(
                f"the units vary too little in {self._series} for a marginal structural model"
            )

        def values(coefficients: Floats) -> Floats:
            means = self._link(x @ coefficients)
            if not self._events:
                return means
            first = means * np.append(1, np.cumprod(1 - means)[:-1])
            is_own = [series_of(name) == series_of(str(self._asked[-1])) for name in self._events]
            return np.asarray(
                (first * is_own).cumsum()[[self._events.index(str(n)) for n in self._asked]]
            )

        steps = _STEP * np.eye(len(self._coefficients))
        slopes = [
            (values(self._coefficients + h) - values(self._coefficients - h)) / (2 * _STEP)
            for h in steps
        ]
        return RegimeMeans(values(self._coefficients), self._influence @ np.array(slopes))


def _varied_series(following: Following, regimes: Sequence[Regime]) -> str:
    """The one treatment that is recorded on at both of its levels."""
    sample, found = following.cohort.sample, set()
    for place, stage in enumerate(following.stages):
        if name := stage.treatment:
            seen = np.unique(
                sample.codes(name)[following.at_risk(place) & following.goes_on(place)]
            )
            if len(seen) > 1:
                found.add((series_of(name), len(sample.levels(name))))
    is_static = all(isinstance(rule, Constant) for regime in regimes for rule in regime.values())
    if len(found) != 1 or min(found)[1] != 2 or not is_static:
        raise UsageError(
            "the estimator 'msm' takes regimes that fix one binary series, and any censoring; "
            "'truncated' takes any regime"
        )
    return min(found)[0]
