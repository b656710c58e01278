"""A model against data: testing what it implies, and putting numbers in it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal, TypeAlias, Unpack

from causaldsl.api.arguments import TableLike, read_options
from causaldsl.api.graphs import implications
from causaldsl.api.models import ModelLike, as_legal_model
from causaldsl.data.declared import graph_of, source_of
from causaldsl.data.indicators import read_with_indicators, require_gaps
from causaldsl.data.options import ReadKeywords
from causaldsl.data.read import open_table, read_table
from causaldsl.data.table import Table
from causaldsl.errors import UsageError
from causaldsl.falsification.implications import check_implications
from causaldsl.falsification.result import Falsification
from causaldsl.fitting.dispatch import check_fittable, fit_model, reading_kinds
from causaldsl.fitting.processes import check_process, fit_process
from causaldsl.fitting.result import Fit, FitOptions
from causaldsl.graphs.missingness import is_missing_at_random
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.ir.groups import refuse_groups
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.ir.timed_independences import window_to_test
from causaldsl.lazy import resolve
from causaldsl.options import (
    Seed,
    confidence_level,
    one_of,
    random_seed,
    seconds,
    significance_level,
    switch,
    whole_number,
)
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import start_workers

Missing: TypeAlias = Literal["fiml", "drop"]


def falsify(
    model: ModelLike,
    data: TableLike,
    *,
    alpha: float = 0.05,
    test: IndependenceTestLike | None = None,
    rows: int | None = None,
    limit: int | None = None,
    seed: Seed = 0,
    **reading: Unpack[ReadKeywords],
) -> Falsification:
    """Test each independence and Verma constraint of a model against data.

    Parameters
    ----------
    model
        A model, a graph, a discovery, or the path of a model file.
    data
        A table: a path, an open file, a pandas or Polars frame, a dict of columns, a 2-D array, or
        a `Covariance`.
    alpha
        The probability of rejecting a true model, which Holm's correction holds over all tests.
    test
        A test's name, or a function `test(x, y, z)` that returns a p-value; see
        `independence_test`. By default the kinds of each independence's columns choose, and
        a rejection stands only if a test that allows for curves and gaps confirms it.
    rows
        The sample size of a bare covariance matrix.
    limit
        The most implications of each sort, as for `implications`.
    seed
        For the kernel tests and the constraints' bootstrap: a whole number or a numpy Generator.
    **reading
        How to read the table: `na`, `zero`, `decimal`, `separator`, `encoding`, `columns`,
        `exclude`, `kinds`, `totals`, `time` and `unit`.

    Returns
    -------
    Falsification
        Each test, and whether the model is rejected.

    Examples
    --------
    >>> import causaldsl
    >>> causaldsl.falsify("examples/crops.scm", "examples/crops.csv").rejected
    False
    >>> wrong = causaldsl.parse("harvest -> moisture -> income")
    >>> causaldsl.falsify(wrong, "examples/crops.csv").rejected
    True
    """
    model, options = as_legal_model(model), read_options(**reading)
    alpha, seed = significance_level(alpha), random_seed(seed)
    model = window_to_test(model) if model.is_process else model
    source = source_of(model, data)
    graph = graph_of(model, source)
    gaps = tuple(each for each in model.missing if each.variable in source.variables)
    tested = replace(model, graph=graph, sources=(), missing=gaps)
    implied = implications(tested, limit=limit)
    table = read_with_indicators(data, tested, graph.observed, options, rows)
    checks = check_implications(implied, table, test, alpha, seed)
    return Falsification(implied, source, checks, alpha, table.rows, table.summary)


def fit(
    model: ModelLike,
    data: TableLike,
    *,
    rows: int | None = None,
    linear: bool = False,
    missing: Missing = "fiml",
    robust: bool = False,
    modifications: bool = False,
    level: float = 0.95,
    formulas: bool = False,
    operators: Collection[str] | None = None,
    time_limit: float | None = None,
    seed: Seed = 0,
    threads: int | None = None,
    **reading: Unpack[ReadKeywords],
) -> Fit:
    """Fit a model's linear equations by maximum likelihood, and its probability tables by counting.

    A continuous variable without an equation is taken as linear in its parents.

    Parameters
    ----------
    model
        A model, a graph, a discovery or a path. A CPDAG must have exactly one member.
    data
        A table: a path, an open file, a pandas or Polars frame, a dict of columns, a 2-D array, or
        a `Covariance`.
    rows
        The sample size of a bare covariance matrix.
    linear
        Read every column of no declared kind as continuous, as lavaan does.
    missing
        "fiml" lets a row with gaps count with the values that it has, and "drop" leaves it out.
    robust
        Give sandwich standard errors and a scaled χ², for noise that is not normal.
    modifications
        Add modification indices.
    level
        The confidence level of the intervals.
    formulas
        Search for a formula and a noise in place of each unknown mechanism.
    operators
        Those that such a formula may use, such as `["*", "/", "exp"]`. A sum of terms with
        coefficients is always allowed.
    time_limit
        Seconds after which the search for formulas keeps the best that it has.
    seed
        For that search: a whole number or a numpy Generator.
    threads
        The most threads for it, by default one for each core. It never changes the result.
    **reading
        How to read the table: `na`, `zero`, `decimal`, `separator`, `encoding`, `columns`,
        `exclude`, `kinds`, `totals`, `time` and `unit`.

    Returns
    -------
    Fit
        The model with numbers in it, each parameter with its error, and the goodness of fit.

    Examples
    --------
    >>> import causaldsl
    >>> fitted = causaldsl.fit(causaldsl.parse("harvest -> income"), "examples/crops.csv")
    >>> {each.name: round(each.value) for each in fitted.parameters}["harvest -> income"]
    189
    """
    model, options = as_legal_model(model).as_diagram(), read_options(**reading)
    one_of("way to treat missing values", missing, Missing)
    level = confidence_level(level)
    robust, modifications = switch("robust", robust), switch("modifications", modifications)
    refuse_groups(model, "a fit")
    check_fittable(model, source_of(model, data))
    if model.is_process:
        check_process(model)
    if switch("formulas", formulas):
        if robust or modifications or rows is not None or model.missing:
            raise UsageError("formulas goes with none of robust, modifications, rows and `missing`")
        kinds = reading_kinds(model, switch("linear", linear), options.kinds)
        table = read_table(data, kinds, only=model.graph.observed, options=options)
        return _with_formulas(model, table, operators, time_limit, seed, threads)
    if operators is not None or time_limit is not None:
        raise UsageError(
            "operators and time_limit are for the search of formulas; ask for that too"
        )
    stated, model = model, _with_ignorable_gaps(model, missing)
    kinds = reading_kinds(model, switch("linear", linear), options.kinds)
    opened: object = data
    if stated.missing and rows is None:
        opened = open_table(data, kinds, stated.graph.observed, options)
        require_gaps(opened, stated, options)
    table = read_table(opened, kinds, rows=rows, only=model.graph.observed, options=options)
    with start_workers(1):  # The digits must not depend on how BLAS splits its sums.
        how = FitOptions(missing, robust, modifications, float(level))
        if model.is_process and isinstance(table, Table):
            return fit_process(model, table, how)
        return fit_model(model, table, how)


def _with_formulas(
    model: Model,
    table: object,
    operators: Collection[str] | None,
    time_limit: float | None,
    seed: Seed,
    threads: int | None,
) -> Fit:
    if not isinstance(table, Table):
        raise UsageError("formulas needs the rows, and not their covariance matrix")
    if isinstance(operators, str):
        operators = operators.replace(",", " ").split()
    monitor = ProgressMonitor(None if time_limit is None else seconds(time_limit))
    threads = None if threads is None else whole_number("threads", threads, 1)
    with start_workers(threads) as workers, monitor.running():
        fitter = resolve("symbolic.equations:FormulaFitter")
        found: Fit = fitter(model, table, operators, random_seed(seed), workers, monitor).fit()
    return found


def _with_ignorable_gaps(model: Model, missing: Missing) -> Model:
    """The model of the true values alone, if the likelihood may ignore why they are missing.

    It may if they are missing at random (Rubin 1976), and no indicator affects or is confounded
    with anything.
    """
    if not model.missing:
        return model
    graph, indicators, partial = model.graph, model.indicators, listing(sorted(model.indicator_of))
    advice = "estimate answers the queries that the recorded data can"
    if not is_missing_at_random(graph, model.indicator_of):
        raise UsageError(
            f"fit takes gaps to be missing at random, and by the model those in {partial} are "
            f"not; {advice}"
        )
    if any(not indicators.issuperset(graph.linked(name, "->", "<->")) for name in indicators):
        raise UsageError(f"fit takes only indicators that affect no other variable; {advice}")
    causes = {parent for name in indicators for parent in graph.parents(name)} - indicators
    if missing == "drop" and causes:
        raise UsageError(
            f"by the model the gaps depend on {listing(sorted(causes))}, so the complete rows "
            "would bias a fit; leave the option missing at fiml"
        )
    return replace(
        model,
        graph=graph.subgraph(frozenset(graph.nodes) - indicators),
        kinds=tuple(each for each in model.kinds if each.variable not in indicators),
        appearances=tuple(each for each in model.appearances if each.variable not in indicators),
        mechanisms=tuple(each for each in model.mechanisms if each.variable not in indicators),
        sources=tuple(replace(s, variables=s.variables - indicators) for s in model.sources),
        missing=(),
    )
