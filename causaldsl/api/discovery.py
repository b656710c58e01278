"""Causal discovery: from a table to a graph."""

import os
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias, Unpack

from causaldsl.api.arguments import TableLike, read_options
from causaldsl.api.discovery_input import read_input
from causaldsl.api.models import ModelLike, as_model
from causaldsl.data.options import KEYWORDS, ReadKeywords
from causaldsl.discovery.default import Requirements, named_method
from causaldsl.discovery.dispatch import run_method
from causaldsl.discovery.registry import BOOTSTRAP_OPTIONS, METHOD_OPTIONS, METHODS, ScoreFunction
from causaldsl.discovery.result import Discovery
from causaldsl.errors import CausalDslWarning, UsageError
from causaldsl.estimation.registry import EstimatorName
from causaldsl.files import one_run
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.ir.groups import refuse_groups
from causaldsl.ir.model import Model
from causaldsl.ir.queries import Query
from causaldsl.lazy import resolve
from causaldsl.options import Seed, random_seed, seconds, switch, whole_number
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import start_workers

# An editor cannot read the registry, so these names and the keywords of `discover` are written
# out. A test holds them equal to the registry's.
MethodName: TypeAlias = Literal[
    "pc",
    "fci",
    "rfci",
    "fci+",
    "boss",
    "ges",
    "exact",
    "mmhc",
    "arges",
    "m3hc",
    "gsp",
    "gfci",
    "fcit",
    "gspo",
    "direct-lingam",
    "ica-lingam",
    "lv-lingam",
    "anm",
    "pnl",
    "cam",
    "notears",
    "dagma",
    "notears-admg",
    "ccd",
    "cyclic-fci",
    "two-step",
    "ling",
    "fask",
    "bcause",
    "sat",
    "pcmci+",
    "var-lingam",
    "svar-gfci",
]
ScoreName: TypeAlias = Literal[
    "gaussian-bic",
    "copula-bic",
    "basis-bic",
    "mixed-bic",
    "discrete-bic",
    "bdeu",
    "conditional-bic",
    "least-squares",
    "logistic",
]


@one_run()
def discover(
    data: "TableLike | ModelLike",
    method: MethodName | None = None,
    *,
    latents: bool = False,
    cycles: bool = False,
    lags: int | Literal["auto"] | None = None,
    environment: str | Sequence[str] | None = None,
    targets: Mapping[Any, str | Collection[str]] | None = None,
    evidence: bool = False,
    knowledge: ModelLike | None = None,
    test: IndependenceTestLike | None = None,
    alpha: float | None = None,
    depth: int | None = None,
    colliders: Literal["max-p", "majority", "conservative"] | None = None,
    score: ScoreName | ScoreFunction | None = None,
    penalty: float | None = None,
    restarts: int | None = None,
    moves: int | None = None,
    start: Literal["boss", "ges"] | None = None,
    screen: Literal["cig", "skeleton"] | None = None,
    orient: ModelLike | Discovery | None = None,
    latent_count: int | None = None,
    equal_variances: bool | None = None,
    l1: float | None = None,
    threshold: float | None = None,
    polish: bool | None = None,
    full_dag: bool | None = None,
    cautious: bool | None = None,
    graph_class: Literal["ancestral", "arid", "bow-free", "dag", "admg", "cyclic", "cyclic-admg"]
    | None = None,
    device: Literal["cpu", "cuda"] | None = None,
    bootstrap: int | None = None,
    resampling: Literal["half", "replacement"] | None = None,
    query: str | Query | None = None,
    estimator: EstimatorName | None = None,
    scheduler: str | Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    rows: int | None = None,
    seed: Seed = 0,
    threads: int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Discovery:
    """Find the causal graphs that fit a table.

    The options from `test` to `device` each belong to some methods, and None leaves one at the
    method's default. A named method refuses an option that it lacks. Without a name, the options
    steer the choice.

    Parameters
    ----------
    data
        A path, an open file, a pandas or Polars frame, a dict of columns, a `Covariance`, or a 2-D
        array, whose columns are named x0, x1 and so on. A model, a discovery or a model's file in
        its place is an oracle: its separations answer the tests. But one without edges, whose
        `data` statements name files, stands for those experiments.
    method
        The search. By default one is chosen for the data and the options, and `.reason` says why.
    latents
        Whether hidden common causes may exist.
    cycles
        Whether feedback loops may exist, with each row at its equilibrium.
    lags
        For series, with a row for each time: the most steps that an effect may take, or `"auto"` to
        let the data choose. The result is then a process, with each repeated edge once, into `[t]`.
        `time` and `unit` name the columns of dates and, in a panel, of units.
    environment
        For rows that are pooled from experiments: the column that says which each is from, or
        several columns of 0 and 1. The result's `targets` are what each was found to change.
    targets
        The variables that each experiment set, where that is known, as in `{"knockout": ["x"]}`.
    evidence
        Whether the method must keep its tests, for `.evidence` and `.explained`.
    knowledge
        A model or its file. Its arrows are required, and its tiers, `forbid` statements and kinds
        hold. Its `data` statements add experiments to `data`.
    test
        The test of independence, by default one that suits the columns' kinds. It may be a function
        `test(x, y, z)` that returns a p-value, as for `independence_test`.
    alpha
        The level of each test.
    depth
        The size of the largest conditioning set.
    colliders
        How separating sets decide a collider.
    score
        The score, by default one that a look at the data chooses. `notears` and `dagma` take
        `"gaussian-bic"`, `"least-squares"` or `"logistic"`.

        For the other methods it may be a function `score(y, x)` that returns the
        cost of one variable, `y` of shape (rows,), given its parents, `x` of shape (rows, parents).
        Both are floats from the complete rows, with labels as the codes 0, 1, and so on. The cost
        is finite, is on the scale of −2 log L so that lower is better, and includes its own
        penalty. Markov equivalent DAGs must cost the same, since the result is a class. The
        function may be called from several threads at once, unless `threads` is 1.
    penalty
        The weight of the penalty on edges. A higher one keeps fewer.
    restarts
        How many starts to try.
    moves
        How many moves `gsp` and `gspo` look ahead.
    start
        The score search from which `fcit` or `gfci` starts.
    screen
        The first estimate to which `arges` keeps: the conditional independence graph, by the score,
        or the skeleton, by tests.
    orient
        For the methods that read the noise: a CPDAG, as a result, graph, model or file, or `"pc"`
        to find one. They then direct only its undirected edges.
    latent_count
        The hidden common causes that `lv-lingam` fits. By default BIC decides.
    equal_variances
        Whether `notears` and `dagma` assume that all noise has one variance.
    l1
        The weight of their penalty that pulls weights to 0.
    threshold
        The smallest weight that a gradient search keeps.
    polish
        Whether a discrete search follows the gradient search.
    full_dag
        For the methods that read the noise: whether to keep the arrows that the data do not
        support, as their papers do. By default such an edge is as in the equivalence class.
    cautious
        For ccd and cyclic-fci: whether to draw only the surest tails, and no arrowhead, since tests
        often miss weak feedback. They do so when they are chosen by default.
    graph_class
        The graphs that `notears-admg`, `sat` or `bcause` searches.
    device
        `"cuda"` runs `pc`, `fci`, `rfci` or `direct-lingam` on an NVIDIA GPU.
    bootstrap
        Repeat the search on so many resamples, and give their consensus with `.stability`.
    resampling
        Whether a resample is half of the rows, the default, or drawn with replacement.
    query
        A query to identify and estimate in each resample's graph.
    estimator
        The estimator of that query, as for `estimate`.
    scheduler
        Where the resamples run, if not on this process's threads: the address of a Dask scheduler,
        or any `concurrent.futures.Executor`.
    checkpoint
        A file that keeps finished resamples, from which the same call resumes. It cannot be used
        with a test or score that is a function.
    time_limit
        Seconds after which, as after Ctrl-C, the search returns what it has and says so in `.cut`.
    rows
        The sample size, if the data are a bare covariance matrix.
    seed
        For restarts, resamples and tests that draw at random: an integer or a numpy `Generator`.
    threads
        The most threads to use, by default one for each core. It never changes the result.
    **reading
        How to read the table: `na`, `columns`, `kinds` and the others in docs/reference/tables.md.

    Returns
    -------
    Discovery
        The graph, with the options that it was found under.

    Examples
    --------
    >>> import causaldsl
    >>> found = causaldsl.discover("examples/crops.csv")
    >>> found.method, found.graph.kind
    ('exact', 'cpdag')
    >>> found = causaldsl.discover("examples/crops.csv", "pc", alpha=0.05)
    >>> found.evidence("rainfall", "harvest").adjacent
    False
    """
    arguments: dict[str, Any] = {**locals(), **reading}
    monitor = ProgressMonitor(None if time_limit is None else seconds(time_limit))
    names = [*METHOD_OPTIONS, *_remove_other_keywords(reading)]
    how_to_read = read_options(**reading)
    options = {name: arguments[name] for name in names if arguments[name] is not None}
    _check_combination(arguments)
    switches = (switch(name, arguments[name]) for name in ("latents", "evidence", "cycles"))
    required = Requirements(options, *switches)._replace(may_be_exact=bootstrap is None)
    named = None if method is None else named_method(str(method), required)
    seed = random_seed(seed)
    threads = None if threads is None else whole_number("threads", threads, 1)
    model = None if knowledge is None else as_model(knowledge)
    if model:
        refuse_groups(model, "knowledge for discover")
    if not (orient is None or isinstance(orient, Discovery) or str(orient) == "pc"):
        orient = as_model(orient)
    needed = _needed_columns(model, orient, query)
    is_series = lags is not None or bool(named and METHODS[named.method].needs_lags)
    joint = None
    if is_series:
        request = resolve("api.series:SeriesRequest").checked(lags, required, named, rows, query)
        planned = partial(request.plan, data, how_to_read, model, needed, bootstrap is not None)
    else:
        source, joint, model = read_input(data, model, arguments, how_to_read, needed)
    with start_workers(threads) as workers, monitor.running():
        if is_series:
            plan = planned((seed, workers, monitor))
        elif joint:
            plan = joint.plan(model, needed, required, named, monitor)
        else:
            plan = resolve("discovery.plan:plan_search")(
                source, model, needed, required, named, monitor
            )
        (chosen, options, reason), source, known = plan[:3]
        if isinstance(orient, Model):
            options["orient"] = orient
        run = run_method
        if bootstrap is not None:
            effect = None
            if query is not None and not isinstance(source, Model):
                about = resolve("api.stability:QueryInAnyGraph").about
                effect = about(source, model, query, estimator)
            run = partial(
                resolve("discovery.stability.run:run_bootstrap"),
                bootstrap=bootstrap,
                resampling=resampling,
                effect=effect,
                scheduler=scheduler,
                checkpoint=checkpoint,
            )
        found = run(chosen, source, options, known, seed, workers, monitor)
    for message in (*found.notes[: bool(found.cut)], *plan.warnings):
        warnings.warn(message, CausalDslWarning, stacklevel=3)
    found = plan.finish(found) if plan.finish else found
    found = joint.result(found) if joint else found
    if plan.derived or is_series or joint:  # What they require is not the user's.
        has_own = model is not None and bool(model.graph.edges or model.tiers or model.forbidden)
        found = replace(found, options={**found.options, "knowledge": has_own})
    return replace(found, reason=reason, observations=plan.observations, derived=plan.derived)


def _needed_columns(knowledge: Model | None, orient: object, query: object) -> set[str]:
    """Those in a required arrow, a graph to orient or a query, which are never set aside."""
    needed = set(re.findall(r"\w+", query)) if isinstance(query, str) else set[str]()
    if knowledge is not None:
        needed.update(name for edge in knowledge.graph.edges for name in edge[::2])
    if isinstance(orient, Model | Discovery):
        needed.update(orient.graph.nodes)
    return needed


def _remove_other_keywords(reading: Any) -> list[str]:
    """Take out the names that are not for reading. They count as options of the method."""
    others = [name for name in reading if name not in KEYWORDS]
    for name in others:
        del reading[name]
    return others


def _check_combination(arguments: Mapping[str, object]) -> None:
    if arguments["cycles"] and arguments["lags"] is not None:
        raise UsageError("with lags, feedback that takes a step is found anyway; leave out cycles")
    if arguments["environment"] is None and arguments["targets"] is not None:
        raise UsageError("targets needs environment, the column that names each row's experiment")
    if arguments["environment"] is not None and arguments["lags"] is not None:
        raise UsageError("series take no environment; for a panel, name its column as the unit")
    given = [name for name in BOOTSTRAP_OPTIONS if arguments[name] is not None]
    if given and "bootstrap" not in given:
        raise UsageError(f"{given[0]} needs bootstrap, a number of resamples")
    if given and arguments["evidence"]:
        raise UsageError("tests explain one search, not a consensus; leave out bootstrap")
    if "estimator" in given and "query" not in given:
        raise UsageError("estimator needs a query")
