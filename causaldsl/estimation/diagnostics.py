"""What the estimators report beside their numbers.

The fields of each class are the keys of its JSON form. A field that is None has no key.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import isfinite
from typing import Any, TypeAlias


@dataclass(frozen=True)
class _Record:
    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON data, with null for an infinite number."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: _as_json(value) for name, value in values.items() if value is not None}


def _as_json(value: Any) -> Any:
    if isinstance(value, _Record):
        return value.to_dict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple):
        return [_as_json(each) for each in value]
    return None if isinstance(value, float) and not isfinite(value) else value


@dataclass(frozen=True)
class ArmOverlap(_Record):
    """The rows of one arm by their score.

    Attributes
    ----------
    arm : str
        The arm, such as "x = 1".
    rows : int
        The rows that have weight in it.
    effective_rows : float
        Kish's effective sample size (Σw)² / Σw², under the estimator's weights.
    range : tuple of float
        The least and the greatest score.
    counts : tuple of int
        The rows in each bin of the histogram.
    """

    arm: str
    rows: int
    effective_rows: float
    range: tuple[float, float]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class ScoreOverlap(_Record):
    """Histograms of the propensity score, or of the expected dose, in two arms.

    Attributes
    ----------
    score : str
        What the score is.
    edges : tuple of float
        The edges of the bins.
    arms : tuple of ArmOverlap
        The baseline arm, and then the other.
    """

    score: str
    edges: tuple[float, ...]
    arms: tuple[ArmOverlap, ...]


@dataclass(frozen=True)
class CovariateBalance(_Record):
    """A covariate's standardised mean difference between two arms.

    Attributes
    ----------
    covariate : str
        The covariate, or one of its levels.
    before, after : float
        The difference without and with the estimator's weights, over the pooled standard
        deviation without them.
    """

    covariate: str
    before: float
    after: float


@dataclass(frozen=True, kw_only=True)
class AdjustedEffect(_Record):
    """The difference in one outcome between two arms, and what would explain it away.

    Attributes
    ----------
    outcome : str
        The outcome.
    unadjusted, adjusted : float
        The raw difference (None for a continuous treatment), and the estimate.
    robustness_value, robustness_value_of_interval : float
        As in `RobustnessValue`.
    risk_ratio, e_value, e_value_of_interval : float or None
        For an outcome of 0 or 1: the ratio of the risks, and the risk ratio that a hidden
        confounder must have with both treatment and outcome to bring it, or its interval, to 1.
    """

    outcome: str
    unadjusted: float | None = None
    adjusted: float
    robustness_value: float
    robustness_value_of_interval: float
    risk_ratio: float | None = None
    e_value: float | None = None
    e_value_of_interval: float | None = None


@dataclass(frozen=True)
class ArmComparison(_Record):
    """How well the rows of one arm stand for those of another.

    Attributes
    ----------
    treatment, against : str
        The two arms.
    overlap : ScoreOverlap
        Their scores.
    balance : tuple of CovariateBalance
        One entry for each covariate, or level of one, that varies.
    effects : tuple of AdjustedEffect
        One entry for each outcome that the query averages in both arms.
    """

    treatment: str
    against: str
    overlap: ScoreOverlap
    balance: tuple[CovariateBalance, ...]
    effects: tuple[AdjustedEffect, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AdjustmentDiagnostics(_Record):
    """The diagnostics of `aipw`, `regression` and `weighting`.

    Attributes
    ----------
    treatments, mediators : tuple of str or None
        The variables in these roles, where the estimand is more than an adjustment formula.
    covariates : tuple of str
        The variables adjusted for.
    comparisons : tuple of ArmComparison
        Each level against the first; for a continuous treatment, the highest against the lowest.
        In a nested formula, each regression's rows against those at which it is read.
    """

    treatments: tuple[str, ...] | None = None
    mediators: tuple[str, ...] | None = None
    covariates: tuple[str, ...]
    comparisons: tuple[ArmComparison, ...]


@dataclass(frozen=True)
class InstrumentDiagnostics(_Record):
    """The diagnostics of two-stage least squares, and of the effect among compliers.

    Attributes
    ----------
    instruments, covariates : tuple of str
        The instruments, and the variables given which they are valid.
    first_stage_f : float
        The robust F statistic of the instruments' effects on the treatment.
    compliers : float or None
        The compliers' share of the population.
    confidence_set : tuple of (float, float) or None
        The pieces of the Anderson–Rubin confidence set, whose ends may be infinite.
    first_stage_slope : float or None
        The slope of the treatment in a single instrument, given the covariates.
    least_squares_slope : float or None
        The slope of the outcome in the treatment, given the covariates and without the instrument.
    """

    instruments: tuple[str, ...]
    covariates: tuple[str, ...]
    first_stage_f: float
    compliers: float | None = None
    confidence_set: tuple[tuple[float, float], ...] | None = None
    first_stage_slope: float | None = None
    least_squares_slope: float | None = None


@dataclass(frozen=True, kw_only=True)
class FixedEffectsDiagnostics(_Record):
    """The diagnostics of `fixed-effects`.

    Attributes
    ----------
    covariates : tuple of str
        The variables held fixed.
    absorbed : dict
        Those that have an effect for each level, with the number of their levels.
    singletons : int
        The rows that are alone in a level, and so say nothing of the slopes.
    within_share : float
        The share of the treatment's variance that the covariates leave, on which the slope rests.
    degrees_of_freedom : float or None
        Those of the interval, if the query is one difference.
    """

    covariates: tuple[str, ...]
    absorbed: Mapping[str, int]
    singletons: int
    within_share: float
    degrees_of_freedom: float | None = None


@dataclass(frozen=True, kw_only=True)
class RegressionOverlap(_Record):
    """How well the rows of one series regression cover the points at which it is read.

    Attributes
    ----------
    conditional : str
        The term of the estimand.
    rows, terms : int
        The size of the regression.
    effective_rows : float or None
        What the rows are worth under the weights that the estimate gives them.
    outside_range : float
        The share of the estimate that lies outside the range of some regressor.
    extrapolated : float
        The share at points with more leverage than any row.
    """

    conditional: str
    rows: int
    terms: int
    effective_rows: float | None = None
    outside_range: float
    extrapolated: float

    @property
    def beyond_rows(self) -> float:
        """The larger of the two shares."""
        return max(self.outside_range, self.extrapolated)


@dataclass(frozen=True)
class IteratedRegressionDiagnostics(_Record):
    """The diagnostics of `plug-in`.

    Attributes
    ----------
    regressions : tuple of RegressionOverlap
        Each term of the estimand, where its overlap is weakest.
    any_value : tuple of dict or None
        For each mean of the query, the values chosen for variables that may take any.
    """

    regressions: tuple[RegressionOverlap, ...]
    any_value: tuple[Mapping[str, float | str], ...] | None = None


@dataclass(frozen=True)
class MonteCarloDiagnostics(_Record):
    """The diagnostics of `simulation`.

    Attributes
    ----------
    conditionals : tuple of RegressionOverlap
        Each fitted conditional, where its overlap is weakest.
    simulated_rows : int
        The rows drawn in each run.
    bootstrap : int
        The runs on reweighted data.
    """

    conditionals: tuple[RegressionOverlap, ...]
    simulated_rows: int
    bootstrap: int


@dataclass(frozen=True)
class BoundsDiagnostics(_Record):
    """The diagnostics of bounds. Those from `fit` on are None unless a programme was tried.

    Attributes
    ----------
    method : str or None
        The formula or the kind of programme; None if there are no bounds.
    sharp : bool or None
        Whether some model of the data reaches each end.
    crossed : bool or None
        Whether the lower bound is above the upper.
    fit : str or None
        Whether the frequencies fit the model: see the manual's section on bounds.
    attained : tuple of (float, float) or None
        For each row of the query, the most extreme values of the models that were found.
    draws : int or None
        The bootstrap draws of a linear programme.
    variables : tuple of str or None
        The variables in the programme.
    omitted : dict or None
        Each variable left out of it, with the reason.
    """

    method: str | None = None
    sharp: bool | None = None
    crossed: bool | None = None
    fit: str | None = None
    attained: tuple[tuple[float, float], ...] | None = None
    draws: int | None = None
    variables: tuple[str, ...] | None = None
    omitted: Mapping[str, str] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON data. A solved programme has all its keys, with null for None."""
        absent = dict.fromkeys(["attained", "draws"]) if self.variables is not None else {}
        return absent | super().to_dict()


@dataclass(frozen=True)
class EquationDiagnostics(_Record):
    """The diagnostics of a formula that equations or `monotone` give.

    Attributes
    ----------
    method : str
        How `identify` found the formula.
    """

    method: str


@dataclass(frozen=True)
class StageFollowing(_Record):
    """The units that have kept to a regime so far, or had an event while they did.

    Attributes
    ----------
    stage : str
        The treatment, or "the end".
    units : int
        How many they are.
    effective : float
        Kish's effective sample size under their weights.
    """

    stage: str
    units: int
    effective: float


@dataclass(frozen=True)
class RiskAtWave(_Record):
    """The risk of an event by one wave. One less that risk is survival.

    Attributes
    ----------
    wave : int
        The wave.
    risk, standard_error : float
        The share who have had the event by then.
    interval : tuple of float
        Its confidence interval.
    band : tuple of float
        The wider limits that hold at all waves at once.
    """

    wave: int
    risk: float
    standard_error: float
    interval: tuple[float, float]
    band: tuple[float, float]


@dataclass(frozen=True)
class RegimeFollowing(_Record):
    """One regime over the waves.

    Attributes
    ----------
    regime : str
        As it stands in `do(…)`.
    followers : tuple of StageFollowing
        After each treatment, and at the end.
    event : str or None
        The event that the query is about.
    risks : tuple of RiskAtWave or None
        Its risk by each wave up to the query's.
    """

    regime: str
    followers: tuple[StageFollowing, ...]
    event: str | None
    risks: tuple[RiskAtWave, ...] | None


@dataclass(frozen=True)
class RegimeDiagnostics(_Record):
    """Of an estimate over waves.

    Attributes
    ----------
    regimes : tuple of RegimeFollowing
        Each regime of the query.
    """

    regimes: tuple[RegimeFollowing, ...]


Diagnostics: TypeAlias = (
    RegimeDiagnostics
    | AdjustmentDiagnostics
    | InstrumentDiagnostics
    | FixedEffectsDiagnostics
    | IteratedRegressionDiagnostics
    | MonteCarloDiagnostics
    | BoundsDiagnostics
    | EquationDiagnostics
)


def adjusted_effects(details: Diagnostics | None) -> list[AdjustedEffect]:
    """The differences between arms in all comparisons; none unless the estimator adjusts."""
    comparisons = details.comparisons if isinstance(details, AdjustmentDiagnostics) else ()
    return [effect for comparison in comparisons for effect in comparison.effects]


@dataclass(frozen=True)
class RobustnessValue(_Record):
    """How strong a hidden confounder must be to bring one difference to 0.

    Attributes
    ----------
    contrast : str
        What the difference is.
    difference : float
        Its estimate.
    robustness_value : float
        The share that the confounder must explain, both of the outcome's residual variance and of
        the mean square of the Riesz representer.
    robustness_value_of_interval : float
        The same for the end of the interval that is nearer to 0.
    """

    contrast: str
    difference: float
    robustness_value: float
    robustness_value_of_interval: float


@dataclass(frozen=True)
class SensitivityBenchmark(_Record):
    """What a hidden confounder as strong as an observed covariate could do to one difference.

    Attributes
    ----------
    contrast, covariate : str
        The difference, and the covariate.
    outcome_share, treatment_share : float
        The shares that such a confounder would explain, of the outcome's residual variance and of
        the mean square of the Riesz representer. They are on the scale of a robustness value.
    bounds : (float, float)
        The least and the greatest that the difference could then be.
    interval : (float, float)
        The confidence interval, widened by as much.
    """

    contrast: str
    covariate: str
    outcome_share: float
    treatment_share: float
    bounds: tuple[float, float]
    interval: tuple[float, float]


@dataclass(frozen=True)
class Sensitivity:
    """The robustness values of an estimate, beyond those in `AdjustedEffect`.

    Attributes
    ----------
    values : tuple of RobustnessValue
        One for each difference of means.
    reason : str or None
        Why the query itself has none.
    benchmarks : tuple of SensitivityBenchmark
        One for each difference and each covariate named in `benchmark`.
    """

    values: tuple[RobustnessValue, ...] = ()
    reason: str | None = None
    benchmarks: tuple[SensitivityBenchmark, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The keys `sensitivity`, `benchmarks` and `no_sensitivity`, where they apply."""
        found: dict[str, Any] = {}
        if self.values:
            found["sensitivity"] = _as_json(self.values)
        if self.benchmarks:
            found["benchmarks"] = _as_json(self.benchmarks)
        if self.reason:
            found["no_sensitivity"] = self.reason
        return found
