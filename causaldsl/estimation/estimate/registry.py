"""Every estimator, in order of preference."""

from typing import NamedTuple

from causaldsl.estimation.estimate.contract import CROSS_FITTING, OPTIONS, RESAMPLING


class Entry(NamedTuple):
    """An estimator's "module:function", and the names under which a user can ask for it.

    It is passed over if the user chose an option that is not among its `options`.
    Without `identified`, it is tried on queries that are not identified, and only on those.
    """

    function: str
    names: tuple[str, ...]
    options: frozenset[str]
    identified: bool = True


ESTIMATORS = (
    Entry("estimation.estimate.discrete:when_strata_are_full", (), RESAMPLING),
    Entry(
        "estimation.adjustment.adjust:adjust", ("aipw", "regression", "weighting"), CROSS_FITTING
    ),
    Entry("estimation.adjustment.instruments:instrumental", ("2sls",), OPTIONS, identified=False),
    Entry(
        "estimation.general.estimator:by_regressions",
        ("front-door", "mediation", "sequential", "transport", "selection", "policy", "plug-in"),
        frozenset({"learner"}),
    ),
    Entry("estimation.estimate.discrete:by_counting", ("discrete",), RESAMPLING),
)
