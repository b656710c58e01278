"""What `discover` is given to search: a table, a model as an oracle, or experiments."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from causaldsl.api.models import as_causal_model, parse
from causaldsl.data.options import DEFAULTS, ReadOptions
from causaldsl.data.read import read_table
from causaldsl.data.table import Covariance, Table
from causaldsl.discovery.context import DataOrOracle
from causaldsl.discovery.result import Discovery
from causaldsl.errors import UsageError
from causaldsl.formats.registry import COMMENTS, FORMAT_OF_SUFFIX, FORMATS
from causaldsl.graphs.graph import Graph
from causaldsl.ir.model import Model
from causaldsl.lazy import resolve

if TYPE_CHECKING:
    from causaldsl.discovery.experiments.joint import JointSearch

_OPENING_BYTES = 4096


def read_input(
    data: Any,
    knowledge: Model | None,
    arguments: Mapping[str, Any],
    options: ReadOptions,
    needed: set[str],
) -> tuple[DataOrOracle, "JointSearch | None", Model | None]:
    """What to search, its experiments if it has any, and the knowledge."""
    columns, declared = list[str](), knowledge if knowledge and knowledge.sources else None
    if arguments["environment"] is not None:
        columns = resolve("api.experiments:environments_in")(arguments["environment"])
        if options.columns:
            options = replace(options, columns=tuple(dict.fromkeys([*options.columns, *columns])))
    if declared is None or _is_model(data):
        source = _read(data, knowledge, arguments["rows"], options, {*needed, *columns})
        if isinstance(source, Model) and _stands_for_its_files(source, knowledge):
            declared, data = source, None
        elif isinstance(source, Model) and options != DEFAULTS:
            raise UsageError("the options for reading a table do not apply to a model")
        if data is not None and not columns:
            return source, None, _with_own_knowledge(source, data, knowledge)
    if arguments["query"] is not None:
        raise UsageError("with experiments a bootstrap takes no query; give the result to estimate")
    if declared and columns:
        raise UsageError("give environment or `data` statements, not both")
    if declared:
        joint, known = resolve("api.experiments:by_sources")(declared, data, knowledge, options)
    else:
        pooled = resolve("api.experiments:by_columns")
        joint, known = pooled(source, columns, arguments["targets"], knowledge)
    return joint.pooled.table, joint, known


def _stands_for_its_files(model: Model, knowledge: Model | None) -> bool:
    """A model with edges is an oracle, unless it is given as the knowledge too."""
    is_knowledge = model == knowledge or not model.graph.edges
    return is_knowledge and any(source.file for source in model.sources)


def _is_model(data: Any) -> bool:
    is_model_file = isinstance(data, str | os.PathLike) and _holds_model(Path(data))
    return is_model_file or isinstance(data, Model | Graph | Discovery)


def _read(
    data: Any, knowledge: Model | None, rows: int | None, options: ReadOptions, needed: set[str]
) -> Table | Covariance | Model:
    if knowledge and knowledge.is_process:
        raise UsageError("the knowledge is about a process, so give lags too")
    if not _is_model(data):
        return read_table(data, knowledge, rows=rows, options=options, needed=needed)
    if rows is not None:
        raise UsageError("rows is the sample size of a covariance matrix, and a model has none")
    model = as_causal_model(data)
    if not model.graph.observed:
        raise UsageError("the model has no observed variable")
    return model


def _with_own_knowledge(source: object, data: Any, given: Model | None) -> Model | None:
    """The knowledge to search with: Tetrad's searches obey what follows a covariance matrix."""
    if not (isinstance(source, Covariance) and source.knowledge):
        return given
    name = str(data) if isinstance(data, str | os.PathLike) else "<data>"
    own = parse(source.knowledge, name=name, format="tetrad-knowledge")
    if not (own.tiers or own.forbidden or own.graph.edges):
        return given
    if given is not None:
        raise UsageError(f"{name} holds knowledge of its own; merge the two, or give only that")
    return own


def _holds_model(file: Path) -> bool:
    """Whether a file's extension or opening is a model's. A pipe can be read only once."""
    if (suffix := file.suffix.lower()) in (".csv", ".tsv"):
        return False
    if suffix == ".scm" or suffix in FORMAT_OF_SUFFIX:
        return True
    start = ""
    with suppress(OSError, ValueError):  # The table reader says what is wrong.
        if file.is_file():
            with file.open(encoding="utf-8", errors="replace") as stream:
                start = stream.read(_OPENING_BYTES)
    # A header such as "a~b" opens like lavaan.
    openings = (each.opening for name, each in FORMATS.items() if name != "lavaan")
    return any(re.match(f"{COMMENTS}(?:{opening})", start) for opening in openings if opening)
