"""Which table stands for which declared source."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from causaldsl.data.options import is_mapping_of_columns
from causaldsl.errors import ModelError, UsageError
from causaldsl.identification.estimands.terms import Term
from causaldsl.ir.model import Model
from causaldsl.ir.sources import Source
from causaldsl.language.analysis import parse_model
from causaldsl.language.printer import print_model


def tables_for(model: Model, data: Any) -> dict[Source, Any]:
    """Each source's table, where it has one. What is given replaces what the model names."""
    named: dict[Source, Any] = {source: file_of(model, source) for source in model.data}
    if isinstance(data, Mapping) and not _is_one_table(model, data):
        given = {_source_called(model, key): table for key, table in data.items()}
        if len(given) < len(data):
            raise UsageError("two of the tables are given for the same source")
        named |= given
    elif data is not None:
        named[_only_source(model)] = data
    return {source: table for source, table in named.items() if table is not None}


def source_of_term(model: Model, term: Term) -> Source:
    """The declared source that gives a term: of several, the one with the fewest conditions."""
    outcomes, given, do = (frozenset(dict(slots)) for slots in term[:3])
    offering = [
        source
        for source in model.data
        if (source.do, source.domain) == (do, term.domain)
        and source.given <= given
        and outcomes | (given - source.given) <= source.variables
    ]
    return min(offering, key=preference)


def preference(source: Source) -> tuple[object, ...]:
    """An order of sources that does not depend on that of the statements."""
    sizes = (source.file is None, len(source.given), -len(source.variables))
    return *sizes, sorted(source.given), sorted(source.variables), source.file or ""


def file_of(model: Model, source: Source) -> Path | None:
    """The file that a source names, which is relative to the model's own."""
    folder = model.path.parent if model.path else Path()
    return None if source.file is None else folder / source.file


def describe(model: Model, source: Source) -> str:
    """The source as it is declared, without its file."""
    bare = Model(model.graph, sources=(replace(source, file=None),))
    return print_model(bare).splitlines()[-1].removeprefix("data ")


def is_same_table(first: Any, second: Any) -> bool:
    """Whether two arguments are one frame or one file."""
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return os.path.realpath(first) == os.path.realpath(second)
    return first is second


def _is_one_table(model: Model, data: Mapping[Any, Any]) -> bool:
    """Whether the keys name columns. If so the reader says what is wrong with their values."""
    of_sources = {name for source in model.data for name in (source.file, source.domain)}
    return is_mapping_of_columns(data) or not (data.keys() - of_sources).isdisjoint(
        model.graph.nodes
    )


def _only_source(model: Model) -> Source:
    unfiled = [source for source in model.data if source.file is None]
    for candidates in (model.data, unfiled):
        if len(candidates) == 1:
            return candidates[0]
    raise UsageError(
        f"one table cannot stand for the model's {len(model.data)} sources, {_listed(model)}; "
        "name each one's file with `from`, or give a table for each source"
    )


def _source_called(model: Model, key: object) -> Source:
    """A source goes by its file, its domain or its term."""
    found = [source for source in model.data if key and key in (source.file, source.domain)]
    if not found and isinstance(key, str):
        context = print_model(Model(model.graph, kinds=model.kinds, domains=model.domains))
        try:
            written = parse_model(f"{context}\ndata {key}", "source").sources
        except ModelError:
            written = ()
        found = [source for source in model.data if (replace(source, file=None),) == written]
    if len(found) != 1:
        fault = "more than one source" if found else "no source"
        raise UsageError(f"{key!r} names {fault} of the model; choose from {_listed(model)}")
    return found[0]


def _listed(model: Model) -> str:
    return ", ".join(sorted(f"'{describe(model, source)}'" for source in model.data))
