"""What a graph alone can tell: projections, legality, comparison, separation and implications."""

from functools import lru_cache
from typing import TYPE_CHECKING, TypeAlias

from causaldsl.api.arguments import Names, check_disjoint, variables
from causaldsl.api.models import ModelLike, as_causal_model
from causaldsl.discovery.result import Discovery
from causaldsl.errors import UsageError
from causaldsl.graphs import properties
from causaldsl.graphs.comparison import AS_DRAWN, Comparison, compare_graphs
from causaldsl.graphs.connection import SeparationTest, open_path
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.projection import PROJECTIONS, Projection
from causaldsl.graphs.properties import Verdict
from causaldsl.ir.model import Model

if TYPE_CHECKING:
    from causaldsl.identification.implications import Implications

GraphLike: TypeAlias = ModelLike | Discovery


def project(model: GraphLike, to: str) -> Projection:
    """The model's graph as an "admg", "mag", "cpdag" or "pag". Nothing but the graph is kept.

    The result is a `Graph`; its `paths` show what put each new edge there.
    """
    kind, graph = _choice(to, list(PROJECTIONS)), legal_model(model).graph
    return Projection(PROJECTIONS[kind](graph), graph)


def is_legal(model: GraphLike, kind: str | None = None) -> Verdict:
    """Whether the graph, as drawn, is a legal graph of the kind: by default its own."""
    graph = _drawn(model)
    return properties.legality(graph, graph.kind if kind is None else str(kind).lower())


def is_ancestral(model: GraphLike) -> Verdict:
    """Whether a diagram or mixed graph, as drawn, is ancestral (Richardson and Spirtes 2002)."""
    return properties.ancestrality(_drawn(model))


def is_maximal(model: GraphLike) -> Verdict:
    """Whether, in a diagram or mixed graph as drawn, some set separates each non-adjacent pair."""
    return properties.maximality(_drawn(model))


def markov_equivalent(first: GraphLike, second: GraphLike) -> Verdict:
    """Whether two graphs of any kinds have the same separations among their observed variables."""
    return properties.equivalence(legal_model(first).graph, legal_model(second).graph)


def compare(found: GraphLike, truth: GraphLike, kind: str | None = None) -> Comparison:
    """The differing edges, SHD, and precision and recall for adjacencies and arrowheads.

    Both graphs are first brought to `kind`, which is one that `project` takes, or "drawn" for no
    change. By default a CPDAG or PAG is compared with the other graph's CPDAG or PAG.
    """
    level = None if kind is None else _choice(kind, [*PROJECTIONS, AS_DRAWN])
    return compare_graphs(legal_model(found).graph, legal_model(truth).graph, level)


def separated(model: GraphLike, x: Names, y: Names, given: Names = ()) -> SeparationTest:
    """Whether `given` m-separates `x` from `y`. If not, the result is false and has an open `path`.

    Selection nodes are always conditioned on, as they are in the data.
    """
    checked = legal_model(model)
    graph = checked.graph
    left, right = variables(checked, x, "x", latent=True), variables(checked, y, "y", latent=True)
    known = variables(checked, given, "given", empty=True, latent=True, selection=True)
    check_disjoint(x=left, y=right, given=known)
    path = open_path(graph, left, right, known | graph.selection)
    return SeparationTest(left, right, known - graph.selection, graph.selection, path)


def implications(model: GraphLike, *, limit: int | None = None) -> "Implications":
    """One minimal separation for each missing edge that has one, and the Verma constraints.

    Each list ends after `limit` entries or, by default, when its budget is spent; `cut` says so.
    """
    from causaldsl.identification.implications import find_implications  # It loads sympy.

    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise UsageError(f"limit must be a whole number of at least 1, not {limit!r}")
    return find_implications(legal_model(model), limit)


def _choice(kind: str, known: list[str]) -> str:
    if str(kind).lower() not in known:
        raise UsageError(f"'{kind}' is no kind to project to; choose from {', '.join(known)}")
    return kind.lower()


def _drawn(model: GraphLike) -> Graph:
    graph = model.graph if isinstance(model, Discovery) else as_causal_model(model).graph
    properties.check_well_formed(graph)
    return graph


def legal_model(model: GraphLike) -> Model:
    """The compiler, the searches and `project` give legal graphs; a hand-built one is checked."""
    if isinstance(model, Graph) and not isinstance(model, Projection):
        _check_legal(model, model.kind, len(model.nodes))
    return as_causal_model(model.graph if isinstance(model, Discovery) else model)


@lru_cache(maxsize=4)
def _check_legal(graph: Graph, kind: str, size: int) -> None:
    """`kind` and `size` are in the cache's key because equal graphs can differ in them."""
    properties.check_well_formed(graph)
    if not (verdict := properties.legality(graph, kind)):
        raise UsageError(f"the graph is not a legal {kind.upper()}: {verdict.reason}")
