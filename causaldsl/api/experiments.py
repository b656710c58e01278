"""What `discover` does first with experiments: their tables are read, and their rows pooled."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from causaldsl.data.options import ReadOptions
from causaldsl.data.read import read_table
from causaldsl.data.sources import describe, file_of
from causaldsl.data.table import Table
from causaldsl.discovery.experiments.joint import JointSearch
from causaldsl.discovery.experiments.pooling import pooled_by_columns, pooled_by_sources
from causaldsl.discovery.knowledge.editing import without_variables
from causaldsl.errors import UsageError
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing


def environments_in(environment: object) -> list[str]:
    """The names of the columns."""
    names = [environment] if isinstance(environment, str) else environment
    if not (isinstance(names, Collection) and names and all(isinstance(n, str) for n in names)):
        raise UsageError(f"environment is the name of a column, or several; not {environment!r}")
    return [*dict.fromkeys(names)]


def by_columns(
    source: object, columns: list[str], targets: object, knowledge: Model | None
) -> tuple[JointSearch, Model | None]:
    """The search on a table with `environment` and `targets`, and the knowledge to use."""
    if not isinstance(source, Table):
        raise UsageError("environment is for a table of rows")
    if not isinstance(targets, Mapping | None):
        raise UsageError('targets maps experiments to what each set, as in {"knockout": ["x"]}')
    sets = {key: [own] if isinstance(own, str) else own for key, own in (targets or {}).items()}
    if not all(isinstance(own, Collection) for own in sets.values()):
        raise UsageError("the targets of an experiment are a list of the names of columns")
    pooled = pooled_by_columns(source, columns, sets)
    return JointSearch.of(pooled), without_variables(knowledge, columns)


def by_sources(
    model: Model, data: Any, knowledge: Model | None, options: ReadOptions
) -> tuple[JointSearch, Model]:
    """The search on the tables of the `data` statements, of which `data` is any without a file."""
    bare = [describe(model, source) for source in model.sources if source.file is None]
    if len(bare) != (data is not None):
        raise UsageError(
            f'{listing(bare)} needs a table; add `from "file"`'
            if bare
            else "each `data` statement names its own file, so give the model as the data"
        )
    known, tables = replace(model, sources=(), domains=()), {}
    if knowledge is not None and knowledge != model:
        if knowledge.sources:
            raise UsageError(
                "the model and the knowledge both have `data` statements; keep one set"
            )
        known = replace(knowledge, kinds=tuple({**model.kind_of, **knowledge.kind_of}.values()))
    for source in model.sources:
        given = data if source.file is None else file_of(model, source)
        table = read_table(given, known, options=options, needed=model.graph.observed)
        if not isinstance(table, Table):
            raise UsageError("experiments are pooled from rows, and this is a covariance matrix")
        tables[source] = table
    return JointSearch.of(pooled_by_sources(model, tables)), known
