"""Every estimator, in order of preference. It imports none of them, so reading it is cheap."""

from typing import Literal, NamedTuple, TypeAlias, get_args

from causaldsl.estimation.settings import ADJUSTMENT, CROSS_FITTING, RESAMPLING

EstimatorName: TypeAlias = Literal[
    "aipw",
    "regression",
    "weighting",
    "fixed-effects",
    "2sls",
    "front-door",
    "mediation",
    "sequential",
    "transport",
    "selection",
    "policy",
    "plug-in",
    "simulation",
    "discrete",
    "msm",
    "truncated",
]
ESTIMATOR_NAMES: tuple[str, ...] = get_args(EstimatorName)
_NESTED_FORMS = ("front-door", "mediation", "sequential", "transport", "selection")


class EstimatorEntry(NamedTuple):
    """One estimator.

    Attributes:
        reference: Its "module:function", which is an `Estimator`.
        names: The values of the option `estimator` that ask for it.
        options: Those that it takes. It is passed over if the user chose another.
        summary: What it is, in one line.
        identified: Whether it is for identified queries, or only for the others.
    """

    reference: str
    names: tuple[str, ...]
    options: frozenset[str]
    summary: str
    identified: bool = True


ESTIMATORS = (
    EstimatorEntry(
        "estimation.estimators.fixed_effects:by_fixed_effects",
        ("fixed-effects",),
        frozenset({"terms", "learner"}),
        "least squares on a declared linear equation that has a category",
    ),
    EstimatorEntry(
        "estimation.estimators.adjustment.estimator:by_efficient_adjustment",
        ("aipw", "regression"),
        CROSS_FITTING | {"benchmark"},
        "adjustment for the set of least variance, where that is not the smallest set",
    ),
    EstimatorEntry(
        "estimation.estimators.counting.estimator:when_strata_are_full",
        (),
        RESAMPLING,
        "counting, where every column is discrete and the strata are few for the rows",
    ),
    EstimatorEntry(
        "estimation.estimators.adjustment.estimator:by_adjustment",
        ("aipw", "regression", "weighting"),
        CROSS_FITTING | ADJUSTMENT,
        "adjustment for covariates: doubly robust, by standardisation or by weighting",
    ),
    EstimatorEntry(
        "estimation.estimators.instruments.estimator:by_instrument",
        ("2sls",),
        CROSS_FITTING | RESAMPLING,
        "two-stage least squares or its jackknife, or the effect among compliers",
        identified=False,
    ),
    EstimatorEntry(
        "estimation.estimators.one_step.estimator:by_one_step",
        ("aipw", *_NESTED_FORMS),
        CROSS_FITTING - {"terms"},
        "the doubly robust one-step estimator of nested means, for discrete treatments",
    ),
    EstimatorEntry(
        "estimation.estimators.iterated_regression.estimator:by_iterated_regression",
        (*_NESTED_FORMS, "policy", "plug-in"),
        frozenset({"learner"}),
        "any estimand with continuous variables, by iterated series regressions",
    ),
    EstimatorEntry(
        "estimation.estimators.monte_carlo.estimator:by_monte_carlo",
        ("simulation", "policy", "plug-in"),
        RESAMPLING | {"learner"},
        "any estimand, by drawing rows from its fitted conditionals",
    ),
    EstimatorEntry(
        "estimation.estimators.counting.estimator:by_counting",
        ("discrete",),
        RESAMPLING,
        "the estimand on the observed frequencies",
    ),
)

OPTIONS_WHEN_UNIDENTIFIED = {
    "2sls": frozenset({"terms", "learner"}),
    "jackknife": frozenset({"terms", "learner"}),
    "complier effect": CROSS_FITTING,
    "moments": frozenset[str](),
    "discrete": RESAMPLING,
    "bounds": RESAMPLING,
    "cross-fitted bounds": frozenset({"learner", "folds"}),
}
"""The options of each estimator that a result may name if the graph does not identify its query."""
