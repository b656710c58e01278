"""Every estimator, in order of preference."""

from typing import NamedTuple


class Entry(NamedTuple):
    """An estimator's "module:function", and the names under which a user can ask for it.

    Without `identified`, it is tried on queries that are not identified, and only on those.
    """

    function: str
    names: tuple[str, ...]
    identified: bool = True


ESTIMATORS = (
    Entry("estimation.estimate.discrete:when_strata_are_full", ()),
    Entry("estimation.adjustment.adjust:adjust", ("aipw", "regression", "weighting")),
    Entry("estimation.adjustment.instruments:instrumental", ("2sls",), identified=False),
    Entry(
        "estimation.general.estimator:by_regressions",
        ("front-door", "mediation", "sequential", "transport", "selection", "policy", "plug-in"),
    ),
    Entry("estimation.estimate.discrete:by_counting", ("discrete",)),
)
