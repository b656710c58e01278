"""Every discovery method and score, with its options, capabilities and limits.

Checks of options, the choice of a default, the command's options and help, the bootstrap, the
warm-up and the reference all follow from these entries. To add a method, write its function

    def method(context: SearchContext, *, option: ..., ...) -> Discovery

and its entry in `METHODS`. Nothing numerical is imported here, so reading the list is cheap.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from causaldsl.errors import UsageError, unknown
from causaldsl.independence.registry import TESTS, IndependenceTestName
from causaldsl.limits import current_limits
from causaldsl.options import number, significance_level, switch, whole_number

ScoreFunction: TypeAlias = Callable[[Any, Any], float]
"""A user's score: the cost of a variable y (rows,) with the parents x (rows, parents)."""


@dataclass(frozen=True)
class Option:
    """An option of a method. None, given or as the default, leaves the value to the method."""

    name: str
    type: type
    """`int`, `float`, `bool` or `str`: what the command line reads."""
    help: str
    default: object = None
    minimum: float = 0
    choices: tuple[str, ...] = ()
    noun: str | None = None
    """What an error calls one of the choices, if not by the option's name."""
    metavar: str | None = None
    check: Callable[[Any], object] | None = None
    """Returns a value in its usual form, or refuses it. The type's own check is the default."""
    takes_callable: bool = False
    """Whether a user's own function may stand in place of a choice."""
    reports_default: bool = True
    """Whether a result lists the option even where it has its default."""

    def checked(self, value: object) -> object:
        """The value in its usual form, or the default in place of None."""
        if value is None:
            return self.default
        if self.check is not None:
            return self.check(value)
        if self.choices:
            if callable(value):
                if self.takes_callable:
                    return value
                choices = ", ".join(self.choices)
                raise UsageError(f"{self.name} cannot be a function here; it is one of {choices}")
            if str(value) not in self.choices:
                raise unknown(self.noun or self.name, str(value), self.choices)
            return str(value)
        if self.type is bool:
            return switch(self.name, value)
        if self.type is int:
            return whole_number(self.name, value, int(self.minimum))
        return number(self.name, value, self.minimum) if self.type is float else value


EXACT_CLASSES = {
    "dag": (False, False),
    "admg": (True, False),
    "cyclic": (False, True),
    "cyclic-admg": (True, True),
}
"""The graphs of an exact search, with whether they have hidden causes, and loops."""


class WarmUp(NamedTuple):
    """A small search that reaches kernels which the method's defaults on four columns do not."""

    options: Mapping[str, object]
    columns: int = 4


@dataclass(frozen=True)
class DiscoveryMethod:
    """A discovery method. Every method takes background knowledge and a time limit."""

    reference: str
    """The function, as "module:name"."""
    summary: str
    options: Mapping[str, Option]
    """In the order in which a result lists them."""
    gives: tuple[str, ...]
    """The kinds of graph that it returns without knowledge or `orient`."""
    size_limit: str | None = None
    """The field of `Limits` that bounds its variables. It does not hold with `orient`."""
    latents: bool = False
    """Whether it allows for hidden common causes."""
    cycles: bool = False
    """Whether it allows for feedback loops."""
    selection: bool = False
    """Whether it allows for selection bias."""
    categorical: bool = False
    """Whether it takes columns with unordered levels."""
    covariance: bool = False
    """Whether it takes a covariance matrix in place of rows."""
    oracle: bool = False
    """Whether it takes a model in place of data, as an oracle."""
    missing_values: bool = False
    """Whether it uses incomplete rows. Other methods are given the complete ones."""
    evidence: bool = False
    """Whether its result keeps the tests that explain the graph."""
    randomised: bool = False
    """Whether it draws at random whatever its options, so that its result lists the seed."""
    window: int = 0
    """If it takes `lags`: how many times that many earlier steps it reads."""
    needs_lags: bool = False
    """Whether it is for series alone."""
    warm_up: tuple[WarmUp, ...] = ()

    @property
    def defaults(self) -> dict[str, object]:
        """Each option's default."""
        return {name: option.default for name, option in self.options.items()}

    @property
    def uses_test(self) -> bool:
        """Whether it makes tests of independence, which `test` chooses."""
        return "test" in self.options

    @property
    def uses_score(self) -> bool:
        """Whether it takes one of `SCORES`, or a user's own score."""
        return "score" in self.options and self.options["score"].takes_callable

    @property
    def fallback(self) -> str:
        """The search whose class stands where the noise supports no arrow, without `full_dag`."""
        return "ccd" if self.cycles else "fcit" if self.latents else "boss"

    def allows(self, options: Mapping[str, object]) -> tuple[bool, bool]:
        """Whether it allows for hidden causes and for loops, under these options."""
        if not (self.cycles and "graph_class" in self.options):
            return self.latents, self.cycles
        return EXACT_CLASSES[str(options.get("graph_class") or "dag")]

    @property
    def gpu(self) -> bool:
        """Whether it can run on a GPU."""
        return "device" in self.options

    @property
    def max_variables(self) -> int | None:
        """The most variables that it takes under the current limits, if there is a bound."""
        return None if self.size_limit is None else int(getattr(current_limits(), self.size_limit))


class ScoreEntry(NamedTuple):
    """A score: what makes it as "module:name", what it is for, and its usual `penalty`."""

    reference: str
    summary: str
    default_penalty: float
    test: IndependenceTestName
    """The test of independence that assumes the same."""
    counts: bool = False
    """Whether it counts rows in cells, so that their gaps must be filled first."""


_GAUSSIAN, _CATEGORICAL = "discovery.score.gaussian", "discovery.score.categorical"
SCORES = {
    "gaussian-bic": ScoreEntry(
        f"{_GAUSSIAN}:gaussian_bic", "for linear relations", 2.0, "fisher-z"
    ),
    "copula-bic": ScoreEntry(
        f"{_GAUSSIAN}:copula_bic", "for ratings and skewed columns", 2.0, "copula"
    ),
    "basis-bic": ScoreEntry(f"{_GAUSSIAN}:basis_bic", "for curved relations", 1.0, "basis"),
    "mixed-bic": ScoreEntry(f"{_GAUSSIAN}:mixed_bic", "for columns of any kinds", 2.0, "mixed"),
    "discrete-bic": ScoreEntry(
        f"{_CATEGORICAL}:DiscreteBic", "for categorical columns", 1.0, "g2", counts=True
    ),
    "bdeu": ScoreEntry(
        f"{_CATEGORICAL}:Bdeu", "Bayesian, for categorical columns", 1.0, "g2", counts=True
    ),
    "conditional-bic": ScoreEntry(
        f"{_CATEGORICAL}:ConditionalGaussianBic",
        "for categories with a few continuous columns",
        1.0,
        "mixed",
        counts=True,
    ),
}


SCORE_BY_MAKEUP = {"continuous": "gaussian-bic", "mixed": "mixed-bic", "categorical": "bdeu"}
"""The score that the columns' kinds alone suggest."""


def _by_name(*options: Option) -> dict[str, Option]:
    return {option.name: option for option in options}


def _summaries(entries: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} ({entry.summary})" for name, entry in entries.items())


_TEST = Option(
    "test",
    str,
    f"The test of independence, by default one that suits the columns: {_summaries(TESTS)}.",
    choices=tuple(TESTS),
    check=lambda test: test,  # The data decide which tests can be used.
    takes_callable=True,
)
_ALPHA = Option("alpha", float, "The level of each test.", 0.01, check=significance_level)
_LENIENT_ALPHA = replace(_ALPHA, default=0.05)
_DEPTH = Option("depth", int, "The size of the largest conditioning set.")
_COLLIDERS = Option(
    "colliders",
    str,
    "How a collider is decided: max-p, majority or conservative.",
    "max-p",
    choices=("max-p", "majority", "conservative"),
    noun="rule for colliders",
)
_DEVICE = Option(
    "device",
    str,
    "cpu, or cuda for an NVIDIA GPU.",
    "cpu",
    choices=("cpu", "cuda"),
    reports_default=False,
)
_SCORE = Option(
    "score",
    str,
    f"The score, by default one that fits the data: {_summaries(SCORES)}.",
    choices=tuple(SCORES),
    takes_callable=True,
)
_PENALTY = Option("penalty", float, "The weight of the penalty on edges. A higher one keeps fewer.")
_RESTARTS = Option("restarts", int, "How many further starts to try.")
_STARTS = Option("restarts", int, "How many starts to try.", minimum=1)
_START = Option("start", str, "The first search: boss or ges.", "boss", choices=("boss", "ges"))
_ORIENT = Option(
    "orient",
    str,
    "Direct only the undirected edges of this CPDAG; pc finds one first.",
    metavar="FILE",
    reports_default=False,
)
_FULL_DAG = Option(
    "full_dag",
    bool,
    "Keep the arrows that the data do not support, as the method's paper does.",
    False,
    reports_default=False,
)
_THRESHOLD = Option("threshold", float, "The smallest weight to keep.")
_POLISH = Option("polish", bool, "Follow the gradient search with a discrete one.")

_PC = DiscoveryMethod(
    "discovery.constraint.pc:pc",
    "PC-stable: a CPDAG, assuming no hidden common causes",
    _by_name(_TEST, _ALPHA, _DEPTH, _COLLIDERS, _DEVICE),
    ("cpdag",),
    categorical=True,
    covariance=True,
    oracle=True,
    missing_values=True,
    evidence=True,
    window=1,
)
_FCI = replace(
    _PC,
    reference="discovery.constraint.fci:fci",
    summary="a PAG, allowing for hidden common causes and selection",
    gives=("pag",),
    latents=True,
    selection=True,
)
_GES = DiscoveryMethod(
    "discovery.score.ges:ges",
    "a CPDAG by greedy changes of one edge",
    _by_name(_SCORE, _PENALTY),
    ("cpdag",),
    "ges_variables",
    categorical=True,
    covariance=True,
    missing_values=True,
    window=1,
)
_GSP = DiscoveryMethod(
    "discovery.permutation.methods:gsp",
    "the sparsest CPDAG that tests allow",
    _by_name(
        _TEST,
        replace(_ALPHA, default=None, help="The level, by default about 1 / pairs up to 0.01."),
        _DEPTH,
        Option("moves", int, "How many moves to look ahead.", 4, minimum=1),
        replace(_RESTARTS, default=10),
    ),
    ("cpdag",),
    "gsp_variables",
    categorical=True,
    covariance=True,
    oracle=True,
    missing_values=True,
    randomised=True,
    window=1,
)
_ANM = DiscoveryMethod(
    "discovery.additive_noise.methods:anm",
    "nonlinear relations with additive noise",
    _by_name(_ALPHA, _ORIENT, _FULL_DAG),
    ("dag", "pdag"),
    "anm_variables",
)
_CONTINUOUS_SCORES = ("gaussian-bic", "least-squares", "logistic")
_NOTEARS = DiscoveryMethod(
    "discovery.continuous.dags:notears",
    "a CPDAG, by gradient descent on a score",
    _by_name(
        Option(
            "score",
            str,
            "The loss, by default by the columns: gaussian-bic, least-squares or logistic.",
            choices=_CONTINUOUS_SCORES,
        ),
        Option("equal_variances", bool, "Assume that all noise has one variance.", False),
        Option("l1", float, "The weight of the penalty that pulls weights to 0."),
        _THRESHOLD,
        replace(_PENALTY, default=2.0),
        _STARTS,
        _POLISH,
    ),
    ("cpdag", "dag"),
    "continuous_variables",
    covariance=True,
    randomised=True,
    warm_up=(
        *(WarmUp({"score": score}) for score in _CONTINUOUS_SCORES),
        WarmUp({"equal_variances": True}),
    ),
)
_GRAPH_CLASSES = ("ancestral", "arid", "bow-free")
_CCD = DiscoveryMethod(
    "discovery.cyclic.ccd:ccd",
    "a CPAG by tests, for linear or discrete loops",
    _by_name(
        _TEST,
        _ALPHA,
        _DEPTH,
        Option(
            "cautious",
            bool,
            "Draw only the surest tails, and no arrowhead: tests often miss weak feedback.",
            False,
            reports_default=False,
        ),
    ),
    ("cpag",),
    "ccd_variables",
    cycles=True,
    categorical=True,
    covariance=True,
    oracle=True,
    missing_values=True,
    evidence=True,
)
_TWO_STEP = DiscoveryMethod(
    "discovery.cyclic.lingam:two_step",
    "a graph with loops, for linear relations and non-Gaussian noise",
    _by_name(replace(_PENALTY, default=1.0), replace(_THRESHOLD, default=0.1), _FULL_DAG),
    ("cyclic", "cpag"),
    "two_step_variables",
    cycles=True,
)
_BCAUSE = replace(
    _CCD,
    reference="discovery.exact.optima:bcause",
    summary="the graphs that violate the least weight of tests, by branch and bound",
    options=_by_name(
        _TEST,
        replace(_ALPHA, default=None, help="The level at which a test weighs 0, by default BIC's."),
        _DEPTH,
        Option(
            "graph_class",
            str,
            "The graphs to search: dag, admg, cyclic or cyclic-admg. latents and cycles set it.",
            "dag",
            choices=tuple(EXACT_CLASSES),
            noun="graph class",
        ),
    ),
    gives=("cpdag", "pag", "cpag"),
    size_limit="bcause_variables",
    latents=True,
    evidence=False,
)

METHODS = {
    "pc": _PC,
    "fci": _FCI,
    "rfci": replace(
        _FCI,
        reference="discovery.constraint.rfci:rfci",
        summary="like fci with fewer tests, and at times more edges",
    ),
    "fci+": replace(
        _FCI,
        reference="discovery.constraint.fci_plus:fci_plus",
        summary="fci's PAG, by polynomially many tests if the graph is sparse",
        options=_by_name(_TEST, _ALPHA, _DEPTH, _COLLIDERS),
    ),
    "boss": DiscoveryMethod(
        "discovery.score.boss:boss",
        "a CPDAG by order search, even of dense graphs",
        _by_name(_SCORE, _PENALTY, replace(_RESTARTS, default=20)),
        ("cpdag",),
        "boss_variables",
        categorical=True,
        covariance=True,
        missing_values=True,
        randomised=True,
        window=1,
    ),
    "ges": _GES,
    "exact": replace(
        _GES,
        reference="discovery.score.exact:exact",
        summary="the CPDAG of the best score of all, on few variables",
        size_limit="exact_variables",
        window=0,
    ),
    "mmhc": replace(
        _GES,
        reference="discovery.hybrid.mmhc:mmhc",
        summary="a CPDAG by tabu search, on the pairs that tests leave joined",
        options=_by_name(_TEST, _LENIENT_ALPHA, _DEPTH, _SCORE, _PENALTY),
    ),
    "arges": replace(
        _GES,
        reference="discovery.hybrid.arges:arges",
        summary="like ges, within a first estimate of the edges",
        options=_by_name(
            Option(
                "screen",
                str,
                "The first estimate: cig, by the score, or skeleton, by tests.",
                "cig",
                choices=("cig", "skeleton"),
            ),
            _TEST,
            _LENIENT_ALPHA,
            _DEPTH,
            _SCORE,
            _PENALTY,
        ),
    ),
    "m3hc": DiscoveryMethod(
        "discovery.hybrid.m3hc:m3hc",
        "a PAG by tabu search over linear MAGs, on the pairs that tests leave joined",
        _by_name(_LENIENT_ALPHA, _DEPTH, replace(_PENALTY, default=2.0)),
        ("pag",),
        "m3hc_variables",
        latents=True,
        covariance=True,
        randomised=True,
    ),
    "gsp": _GSP,
    "gfci": DiscoveryMethod(
        "discovery.constraint.gfci:gfci",
        "a PAG, by a score search and then fci's tests",
        _by_name(
            _TEST,
            _ALPHA,
            _DEPTH,
            _COLLIDERS,
            _START,
            _SCORE,
            _PENALTY,
            _RESTARTS,
        ),
        ("pag",),
        latents=True,
        categorical=True,
        covariance=True,
        missing_values=True,
        evidence=True,
        window=1,
    ),
    "fcit": DiscoveryMethod(
        "discovery.constraint.fcit:fcit",
        "a PAG, by a score search and the few tests that its graph suggests",
        _by_name(_TEST, _LENIENT_ALPHA, _DEPTH, _START, _SCORE, _PENALTY, _RESTARTS),
        ("pag",),
        latents=True,
        categorical=True,
        covariance=True,
        missing_values=True,
        evidence=True,
        window=1,
    ),
    "gspo": replace(
        _GSP,
        reference="discovery.permutation.methods:gspo",
        summary="the sparsest PAG that tests allow",
        gives=("pag",),
        size_limit="gspo_variables",
        latents=True,
    ),
    "direct-lingam": DiscoveryMethod(
        "discovery.lingam.direct:direct_lingam",
        "a DAG, for linear relations and non-Gaussian noise",
        _by_name(replace(_PENALTY, default=1.0), _ORIENT, _FULL_DAG, _DEVICE),
        ("dag", "pdag"),
        "lingam_variables",
    ),
    "ica-lingam": DiscoveryMethod(
        "discovery.lingam.ica:ica_lingam",
        "like direct-lingam, by independent components",
        _by_name(replace(_PENALTY, default=1.0), _ORIENT, _FULL_DAG),
        ("dag", "pdag"),
        "lingam_variables",
    ),
    "lv-lingam": DiscoveryMethod(
        "discovery.latent_lingam.method:lv_lingam",
        "every LiNGAM with hidden causes that fits",
        _by_name(
            Option("latent_count", int, "The hidden common causes to fit. By default BIC decides."),
            replace(_ALPHA, default=0.001),
            replace(_STARTS, default=12),
            _ORIENT,
            _FULL_DAG,
        ),
        ("dag", "admg", "pdag", "pag", "pmg"),
        "lv_lingam_variables",
        latents=True,
        randomised=True,
        warm_up=(WarmUp({"latent_count": 1}, columns=2), WarmUp({"latent_count": 1})),
    ),
    "anm": _ANM,
    "pnl": replace(
        _ANM,
        reference="discovery.additive_noise.methods:pnl",
        summary="like anm, with a distortion of each effect",
        size_limit="pnl_variables",
    ),
    "cam": replace(
        _ANM,
        reference="discovery.additive_noise.methods:cam",
        summary="a DAG of sums of curves, for many variables",
        size_limit="cam_variables",
        warm_up=(WarmUp({}, columns=12),),
    ),
    "notears": _NOTEARS,
    "dagma": replace(
        _NOTEARS,
        reference="discovery.continuous.dags:dagma",
        summary="like notears, with a faster constraint",
    ),
    "notears-admg": DiscoveryMethod(
        "discovery.continuous.admg:notears_admg",
        "a PAG or ADMG, by gradients, with hidden causes",
        _by_name(
            Option(
                "graph_class",
                str,
                "The graphs to search: ancestral, arid or bow-free.",
                "ancestral",
                choices=_GRAPH_CLASSES,
                noun="graph class",
            ),
            replace(_PENALTY, default=1.0, minimum=0.01),
            replace(_THRESHOLD, default=0.05),
            replace(_STARTS, default=8),
            replace(_POLISH, default=True),
        ),
        ("pag", "admg"),
        "admg_variables",
        latents=True,
        covariance=True,
        randomised=True,
        warm_up=tuple(WarmUp({"graph_class": each}) for each in _GRAPH_CLASSES),
    ),
    "ccd": _CCD,
    "cyclic-fci": replace(
        _CCD,
        reference="discovery.cyclic.ccd:cyclic_fci",
        summary="a CPAG by fci, for any loops and hidden common causes",
        size_limit=None,
        latents=True,
    ),
    "two-step": _TWO_STEP,
    "ling": replace(
        _TWO_STEP,
        reference="discovery.cyclic.lingam:ling",
        summary="like two-step, with every equivalent model",
        size_limit="ling_variables",
    ),
    "fask": replace(
        _TWO_STEP,
        reference="discovery.cyclic.fask:fask",
        summary="a graph with loops, for skewed variables",
        options=_by_name(
            replace(_PENALTY, default=2.0),
            replace(_THRESHOLD, default=0.3),
            replace(_ALPHA, default=1e-6),
            _FULL_DAG,
        ),
        size_limit="ccd_variables",
    ),
    "bcause": _BCAUSE,
    "sat": replace(
        _BCAUSE,
        reference="discovery.exact.sat:sat",
        summary="like bcause, by a SAT solver",
        size_limit="sat_variables",
    ),
    "pcmci+": DiscoveryMethod(
        "discovery.series.pcmci:pcmci_plus",
        "lagged and simultaneous edges of series, by tests",
        _by_name(
            _TEST,
            _ALPHA,
            _DEPTH,
            replace(
                _COLLIDERS,
                help="How a collider is decided: majority or conservative.",
                default="majority",
                choices=("majority", "conservative"),
            ),
        ),
        ("dag", "pdag"),
        categorical=True,
        missing_values=True,
        window=2,
        needs_lags=True,
    ),
    "var-lingam": DiscoveryMethod(
        "discovery.series.var_lingam:var_lingam",
        "the equations of linear series with non-Gaussian noise",
        _by_name(replace(_PENALTY, default=2.0), _FULL_DAG),
        ("dag", "pdag"),
        window=1,
        needs_lags=True,
    ),
    "svar-gfci": DiscoveryMethod(
        "discovery.series.gfci:svar_gfci",
        "a PAG of series, allowing for hidden common causes",
        _by_name(_TEST, _LENIENT_ALPHA, _SCORE, _PENALTY, replace(_RESTARTS, default=20)),
        ("pag",),
        latents=True,
        categorical=True,
        missing_values=True,
        randomised=True,
        window=2,
        needs_lags=True,
    ),
}

METHOD_OPTIONS = tuple(dict.fromkeys(name for each in METHODS.values() for name in each.options))
"""The name of every option that some method has."""

BOOTSTRAP_OPTIONS = _by_name(
    Option("bootstrap", int, "Repeat on so many resamples, and give the consensus.", minimum=1),
    Option(
        "resampling",
        str,
        "How a resample is drawn: half of the rows, or with replacement.",
        "half",
        choices=("half", "replacement"),
    ),
    Option("query", str, "Estimate this query in each resample's graph."),
    Option("estimator", str, "The estimator of the query, as in estimate. regression is quickest."),
    Option("scheduler", str, "Run the resamples on this Dask cluster.", metavar="ADDRESS"),
    Option("checkpoint", str, "Keep finished resamples in this file, and resume.", metavar="FILE"),
)
