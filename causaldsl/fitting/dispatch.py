"""Which variables get tables and which get linear equations."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import TypeAlias

import numpy as np

from causaldsl.data.table import Column, Covariance, Table
from causaldsl.errors import DataError, UsageError
from causaldsl.fitting.completions import DROP, Completions
from causaldsl.fitting.counting import CountedTable
from causaldsl.fitting.linear import SemSolution, check_size, solve
from causaldsl.fitting.result import Fit, FitOptions, ParameterEstimate
from causaldsl.fitting.sample import sample_of, usable_rows
from causaldsl.fitting.specification import Specification, specify, stated_mechanisms
from causaldsl.fitting.writing import with_weights
from causaldsl.graphs.graph import STRUCTURAL_KINDS
from causaldsl.graphs.loops import loops_in
from causaldsl.ir.formulas import has_labels, params_in
from causaldsl.ir.mechanisms import Linear
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.ir.scales import continuous_variables
from causaldsl.ir.sources import Source
from causaldsl.kernels.arrays import Floats
from causaldsl.language.analysis import parse_model

Reported: TypeAlias = Callable[[str | None, ParameterEstimate], ParameterEstimate | None]
"""What a result shows of an estimate in a variable's mechanism, or of a param; None for nothing."""


def check_fittable(model: Model, source: Source) -> None:
    """Refuse data whose likelihood is not that of the model's own mechanisms."""
    graph = model.graph
    if graph.kind not in STRUCTURAL_KINDS:
        raise UsageError(
            f"a {graph.kind.upper()} stands for many models; fit needs one diagram, so direct its "
            "open edges by hand, or give discover knowledge or a method that reads the noise"
        )
    if not graph.observed:
        raise UsageError("the model has no observed variable to fit")
    if model.time and model.time.events:
        raise UsageError(
            "fit has no likelihood for series that an event ends; estimate gives the risks"
        )
    if graph.selection:
        raise UsageError(
            f"rows selected by {listing(sorted(graph.selection))} would bias a fit; "
            "estimate answers the queries that they can"
        )
    differs = any(domain.differs for domain in model.domains if domain.name == source.domain)
    if differs or source.variables != set(graph.observed):
        raise UsageError(
            "fit needs the target population's observational joint, data P(*), and the model "
            "declares this table an experiment, a part of the joint, or from another domain"
        )
    discrete = [k.variable for k in model.kinds if k.scale != "continuous"]
    if hidden := sorted(graph.latent.intersection(discrete)):
        raise UsageError(f"fit takes only continuous latents, and not {listing(hidden)}")


def reading_kinds(model: Model, linear: bool, given: Collection[str]) -> Model:
    """The model, with the kinds that its equations or `linear` imply, unless `given` one."""
    numeric = set(model.graph.observed if linear else continuous_variables(model))
    implied = [Kind(name, "continuous") for name in sorted(numeric - {*model.kind_of, *given})]
    return replace(model, kinds=(*model.kinds, *implied))


def _with_numbers(model: Model, data: Table) -> Table:
    """Take an undeclared column as numbers if the model computes with it, and it has a `<->`.

    It could have no table, and that is how lavaan reads a dummy or a rating among its predictors.
    """
    graph, stated = model.graph, stated_mechanisms(model)
    computed = {x for y in continuous_variables(model) & stated.keys() for x in stated[y].parents}
    computed.update(name for each in model.covariances for name in each.pair)
    columns, chosen = list(data.columns), []
    for j, (name, _, levels, declared, _) in enumerate(data.columns):
        if (
            levels
            and not declared
            and name in computed - stated.keys()
            and graph.linked(name, "<->")
        ):
            if has_labels(levels):
                raise DataError(
                    f"the model computes with {name!r}, whose levels are words; code them as "
                    "columns of 0 and 1, or write only arrows out of it, in an .scm file"
                )
            columns[j] = Column(name)
            chosen.append(j)
    if not chosen:
        return data
    values = np.where(np.isin(range(len(columns)), chosen), data.numbers(), data.values)
    return replace(data, columns=tuple(columns), values=values)


def fit_model(
    model: Model,
    data: Table | Covariance,
    options: FitOptions,
    reported: Reported = lambda _, estimate: estimate,
) -> Fit:
    """The maximum likelihood fit of the model to the data.

    Categorical variables get probability tables, and the others linear equations given those.
    """
    reading, tables, completions, incomplete = data.summary, {}, None, 0
    if isinstance(data, Table):
        data = usable_rows(_with_numbers(model, data), drop=options.missing == "drop")
    categorical = {c.name: c for c in sorted(data.columns) if c.scale != "continuous"}
    if isinstance(data, Table):
        tables = _tables(model, data, categorical)
    else:
        _check_matrix(model, options)
    specification = specify(model, categorical)
    check_size(specification)
    if isinstance(data, Table) and data.has_missing:
        incomplete = data.rows - int(data.is_complete().sum())
        completions = _completions(model, data, categorical, specification.parents, options)
    fitted, solution = model, SemSolution({}, [], None, None, set(), [], None)
    if len(categorical) < len(data.names):
        sample = sample_of(data, specification, completions)
        solution = solve(specification, sample, options)
        fitted = with_weights(model, specification, solution, sample)
    elif options.robust or options.modifications:
        raise UsageError("robust errors and modification indices need linear equations to fit")
    if completions is not None:
        _revise(tables, completions, solution.logits)
    fitted = _with_tables(fitted, tables, categorical)
    estimates = [(name, each) for name in tables for each in tables[name].fitted(options.level)]
    estimates += [(slot[0], each) for slot, each in solution.fitted.items()]
    return Fit(
        replace(parse_model(fitted.to_scm(), "<fitted>"), path=model.path),
        tuple(filter(None, starmap(reported, estimates))),
        solution.goodness,
        data.rows,
        data.rows_dropped if isinstance(data, Table) else 0,
        tuple(_assumptions(model, data, specification, options)),
        tuple(solution.problems),
        tuple(filter(None, (reported(None, each) for each in solution.params))),
        None if solution.modifications is None else tuple(solution.modifications),
        incomplete,
        options,
        reading,
    )


def _check_matrix(model: Model, options: FitOptions) -> None:
    if counted := sorted(k.variable for k in model.kinds if k.scale != "continuous"):
        raise DataError(f"the table of a categorical variable needs rows: {listing(counted)}")
    if options.robust:
        raise DataError("robust errors need the rows, and not their covariance matrix")


def _tables(
    model: Model, data: Table, categorical: Mapping[str, Column]
) -> dict[str, CountedTable]:
    graph, stated, tables = model.graph, stated_mechanisms(model), {}
    free = {p.name for p in model.parameters if p.value is None}
    for loop in loops_in(graph) if graph.kind == "cyclic" else ():
        if inside := sorted(loop.intersection(categorical)):
            raise DataError(
                f"{inside[0]!r} is categorical, and fit takes only linear loops; to treat its "
                "values as numbers, declare it continuous, or use linear (--linear)"
            )
    for name in categorical:
        others = {*graph.parents(name)}.difference(categorical).union(graph.linked(name, "<->"))
        if others:
            raise DataError(
                f"{name!r} is categorical, and a table cannot hold its link to "
                f"{listing(sorted(others))}; to treat its values as numbers, declare it "
                "continuous, or use linear (--linear) for all undeclared columns"
            )
        if name not in stated:
            tables[name] = CountedTable(data, name, graph.parents(name))
        elif isinstance(stated[name], Linear) or free.intersection(params_in(stated[name])):
            raise UsageError(
                f"{name!r} is categorical, so its equation cannot be fitted; write only arrows "
                "into it to count its table, or declare it continuous"
            )
    return tables


def _completions(
    model: Model,
    data: Table,
    categorical: Collection[str],
    joint: Sequence[str],
    options: FitOptions,
) -> Completions | None:
    """What EM needs for the tables that meet gaps; None if no categorical column has any."""
    with_gaps = {name for name in categorical if data.select([name]).has_missing}
    if (parents := sorted(with_gaps.intersection(joint))) and (
        options.robust or options.modifications
    ):
        raise DataError(
            "robust errors and modification indices need the categorical parents to be complete, "
            f"unlike {listing(parents)}; read those as numbers with linear (--linear), or {DROP}"
        )
    families = {name: [*model.graph.parents(name), name] for name in categorical}
    met = {name: family for name, family in families.items() if with_gaps.intersection(family)}
    return Completions(data, met, joint) if met else None


def _revise(tables: Mapping[str, CountedTable], found: Completions, logits: Floats | None) -> None:
    """Give the tables that meet gaps their estimates from all rows."""
    if logits is None:
        found.maximise()
        logits = found.inverse_information()
    variances = found.variances(logits)
    for name in tables.keys() & found.cells.keys():
        tables[name].revise(found.probabilities[found.cells[name]], variances[found.cells[name]])


def _with_tables(
    model: Model, tables: Mapping[str, CountedTable], columns: Mapping[str, Column]
) -> Model:
    mechanisms, kinds = {m.variable: m for m in model.mechanisms}, dict(model.kind_of)
    for name, table in tables.items():
        mechanisms[name] = table.mechanism()
        kinds[name] = Kind(name, columns[name].scale, columns[name].levels)
    ordered = tuple(mechanisms[name] for name in sorted(mechanisms))
    return replace(model, mechanisms=ordered, kinds=tuple(kinds.values()))


def _assumptions(
    model: Model, data: Table | Covariance, specification: Specification, options: FitOptions
) -> Iterator[str]:
    """What the fit took for granted, in sentences."""
    linear = {slot[0] for slot in specification.weights}
    if plain := sorted(linear - stated_mechanisms(model).keys()):
        yield f"Taken as linear with normal noise, for want of an equation: {listing(plain)}."
    numbers = {name for name, level in specification.regressors.values() if level is None}
    if coded := sorted(c.name for c in data.columns if c.name in numbers and len(c.levels) > 2):
        yield (
            f"The levels of {listing(coded)} count as numbers. In linear(…), each level of a "
            "variable that is declared discrete has a coefficient."
        )
    if scaled := sorted(specification.scaled):
        yield f"A noise variance of 1 and a positive first loading scale {listing(scaled)}."
    if model.monotone:
        yield "The monotone statements are neither imposed nor checked."
    if isinstance(data, Covariance):
        yield "A matrix has no means, so intercepts are neither estimated nor tested."
        if np.allclose(data.matrix.diagonal(), 1):
            yield "The correlations are treated as covariances, which can distort standard errors."
    elif data.has_missing:
        yield "The gaps are taken to be missing at random, given the values that were recorded."
    elif data.rows_dropped and options.missing == "drop":
        yield "The complete rows are taken as a random sample of all rows."
