"""Reading models and queries from whatever form users have them in."""

import os
import re
import warnings
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from charset_normalizer import from_bytes

from causaldsl.errors import CausalDslWarning, FileError, UsageError
from causaldsl.files import note_input
from causaldsl.formats.registry import format_named, format_of
from causaldsl.graphs import properties
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.projection import Projection
from causaldsl.graphs.reach import directed_cycle
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.ir.queries import Query, QueryName
from causaldsl.ir.sources import Missingness
from causaldsl.language.analysis import Analysis, parse_model
from causaldsl.language.compiler import check_size, parse_query
from causaldsl.language.printer import print_query
from causaldsl.language.stability import read_stability
from causaldsl.limits import current_limits


@runtime_checkable
class HasModel(Protocol):
    """A result that stands for a model, as a `Discovery` does."""

    @property
    def graph(self) -> Graph:
        """The graph that was found."""

    def to_model(self) -> Model:
        """That graph, with its equations where it has any."""


ModelLike: TypeAlias = Model | Graph | HasModel | str | os.PathLike[str]
Convention: TypeAlias = Literal["pcalg-cpdag", "pcalg-pag", "causal-learn", "gcastle"]
FormatName: TypeAlias = Literal[
    "scm",
    "dagitty",
    "dot",
    "gml",
    "tetrad",
    "tetrad-knowledge",
    "lavaan",
    "bif",
    "hugin",
    "xmlbif",
    Convention,
]

# With code pages among the candidates, some short UTF-8 files would be misread as one of them.
_ENCODINGS = ["utf_8", "utf_16", "utf_32"]
_MODEL_TEXT = re.compile(r"\n|->|<-|:=")


def parse(text: str, *, name: str = "<text>", format: FormatName = "scm") -> Model:
    """Compile a model's text.

    Parameters
    ----------
    text
        The model, in the .scm language or in another tool's format.
    name
        What stands for the file in messages.
    format
        The text's format.

    Returns
    -------
    Model
        The checked model.

    Raises
    ------
    ModelError
        With every error in the text. What is only doubtful issues a `CausalDslWarning`.

    Examples
    --------
    >>> import causaldsl
    >>> model = causaldsl.parse("latent u; u -> x, y; x -> y")
    >>> sorted(model.graph.observed)
    ['x', 'y']
    """
    if not isinstance(text, str):
        raise UsageError(f"parse takes a model's text, not {_kind(text)}; load reads a file")
    return _announced(_compile(text, name, format))


def analyse(text: str, *, name: str = "<text>") -> Analysis:
    """Read a model's text as far as it can be read. Whatever is wrong with it, nothing is raised.

    Parameters
    ----------
    text
        The model, in the .scm language.
    name
        What stands for the file in messages.

    Returns
    -------
    Analysis
        The model so far, its symbols, and all errors and warnings with their places.

    Examples
    --------
    >>> import causaldsl
    >>> found = causaldsl.analyse("x -> y; y -> (; query P(z)")
    >>> [each.message for each in found.diagnostics], found.model.graph.edges
    (["this '(' is never closed", "the model has no variable 'z'"], (('x', '->', 'y'),))
    """
    if not isinstance(text, str):
        raise UsageError(f"analyse takes a model's text, not {_kind(text)}")
    return Analysis(text, name)


def load(path: str | os.PathLike[str], format: FormatName | None = None) -> Model:
    """Read a model from an .scm file, or from another tool's.

    Parameters
    ----------
    path
        The file. Tables that the model names are found relative to its folder.
    format
        By default the file's opening or its extension tells. An adjacency matrix always needs it.

    Returns
    -------
    Model
        The checked model. Errors and warnings are those of `parse`.

    Examples
    --------
    >>> import causaldsl
    >>> sorted(causaldsl.load("examples/smoking.scm").graph.observed)
    ['cancer', 'smoking', 'tar']
    """
    return _announced(_read(path, format))


def load_bytes(data: bytes, name: str, format: str | None = None) -> Model:
    """The model in a file's contents. Its warnings are only kept in `Model.warnings`."""
    check_size(len(data), name)
    decoded = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise FileError(
            f"{name} is not text, or its encoding is neither UTF-8 nor UTF-16 with a byte order "
            "mark; save the model as UTF-8"
        )
    return _compile(text, name, format_of(text, name) if format is None else format)


def _compile(text: str, name: str, format: str) -> Model:
    if (style := format_named(format)) == "scm":
        model = parse_model(text, name)
        return replace(model, stability=read_stability(text, model.graph))
    from causaldsl.formats.exchange import read_as

    return read_as(style, text, name)


def as_model(model: ModelLike) -> Model:
    """A model from a model, a graph, a discovery or the path of a file."""
    if isinstance(model, Model):
        note_input(*files_of(model))
        return model
    if isinstance(model, Projection) and model.is_diagram and model.indicator_of:
        kinds = (Kind(name, "binary", (0, 1)) for name in sorted({*model.indicator_of.values()}))
        missing = (Missingness(*pair) for pair in model.indicator_of.items())
        return Model(model, kinds=tuple(kinds), missing=tuple(missing))
    if isinstance(model, Graph):
        return Model(model)
    if isinstance(model, HasModel):
        return model.to_model()
    if not isinstance(model, str | os.PathLike):
        raise UsageError(f"expected a model, a graph or the path of a file, not {_kind(model)}")
    return _announced(_read(model))


def files_of(model: Model) -> list[Path]:
    """The model's own file, and the tables that it names."""
    folder = model.path.parent if model.path else Path()
    tables = [folder / source.file for source in model.sources if source.file]
    return [model.path, *tables] if model.path else tables


def as_causal_model(model: ModelLike) -> Model:
    """A model whose missing edges are claims, which those of a knowledge file are not."""
    model = as_model(model)
    if (model.tiers or model.forbidden) and not model.graph.edges:
        raise UsageError("this model holds knowledge for discover, and no graph to reason from")
    graph = model.graph
    if graph.kind == "cpag":
        raise UsageError(
            "a CPAG says who is an ancestor of whom, and settles no effect or separation; choose "
            "a graph that agrees with it, and write that under the line `graph cyclic`"
        )
    if graph.kind == "cyclic" and not (model.interventions or directed_cycle(graph)):
        plain = Graph.diagram(graph.nodes, graph.edges, graph.latent, graph.selection)
        return replace(model, graph=plain)
    return model


def as_diagram(model: ModelLike) -> Model:
    """A model for work that needs one causal diagram. A class with one member is that member."""
    return as_causal_model(model).as_diagram()


def as_legal_model(model: ModelLike) -> Model:
    """A model whose graph is legal. Of a discovery only the graph and the domains are kept.

    The compiler, the searches and `project` give legal graphs, so only a hand-built one is checked.
    """
    if isinstance(model, Graph) and not isinstance(model, Projection):
        _check_legal(model, model.kind, len(model.nodes))
    if isinstance(model, HasModel) and not (own := model.to_model()).is_process:
        return replace(as_causal_model(model.graph), domains=own.domains)
    return as_causal_model(model)


@lru_cache(maxsize=4)
def _check_legal(graph: Graph, kind: str, size: int) -> None:
    """`kind` and `size` are in the cache's key because equal graphs can differ in them."""
    properties.check_well_formed(graph)
    if not (verdict := properties.legality(graph, kind)):
        raise UsageError(f"the graph is not a legal {kind.upper()}: {verdict.reason}")


def as_query(model: Model, query: str | Query | None) -> Query:
    """A checked query from its text or its name. None stands for the model's only one."""
    if query is None:
        return _only_query(model)
    if isinstance(query, Query):
        if query not in model.queries:
            parse_query(model, print_query(query))
        return query
    if not isinstance(query, str):
        raise UsageError(f"a query is text such as 'P(y | do(x))', not {_kind(query)}")
    if query in model.query_named:
        return model.query_named[query]
    parsed = parse_query(model, query)
    if isinstance(parsed.formula, QueryName) and parsed.name is None:
        named = model.query_named[parsed.formula.name]
        options = tuple(sorted(dict(named.options + parsed.options).items()))
        return replace(named, options=options) if parsed.options else named
    return parsed


def _only_query(model: Model) -> Query:
    if not model.queries:
        raise UsageError("the model has no query; give one, such as 'P(y | do(x))'")
    if len(model.queries) > 1:
        choices = listing(query.name or print_query(query) for query in model.queries)
        raise UsageError(f"the model has {len(model.queries)} queries; choose from {choices}")
    return model.queries[0]


def _read(path: str | os.PathLike[str], format: str | None = None) -> Model:
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load takes the path of a file, not {_kind(path)}")
    file = Path(path)
    try:
        check_size(file.stat().st_size, str(file))
        with file.open("rb") as stream:
            # A pipe or a device has no size to check beforehand.
            data = stream.read(current_limits().model_bytes + 1)
    except (OSError, ValueError) as error:
        if isinstance(path, str) and _MODEL_TEXT.search(path):
            raise UsageError("this is a model's text, not a path; read it with parse") from None
        reason = getattr(error, "strerror", None) or str(error)
        raise FileError(f"cannot read {file}: {reason.lower()}") from None
    model = replace(load_bytes(data, str(file), format), path=file)
    note_input(*files_of(model))
    return model


def _announced(model: Model) -> Model:
    for warning in model.warnings:
        warnings.warn(str(warning), CausalDslWarning, stacklevel=3)
    return model


def _kind(value: object) -> str:
    return f"an object of type {type(value).__name__}"
