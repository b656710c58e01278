"""From any kind of graph to another, with the paths behind the edges that this adds."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from types import MappingProxyType

from causaldsl.errors import UsageError
from causaldsl.graphs.cpdag import close_pdag, cpdag_of
from causaldsl.graphs.equivalence import equivalence_class
from causaldsl.graphs.graph import PATTERN_KINDS, STRUCTURAL_KINDS, Edge, Graph, Link
from causaldsl.graphs.latent_projection import hidden_path, latent_projection
from causaldsl.graphs.legality import close_under_rules, format_edge
from causaldsl.graphs.loops import acyclification
from causaldsl.graphs.mag import inducing_path, mag_of
from causaldsl.graphs.pag import ZHANG
from causaldsl.graphs.possibilities import PossibleDiagrams
from causaldsl.graphs.reach import Path

CLASS_KINDS = (*PATTERN_KINDS, "pag", "pmg")


class Projection(Graph):
    """A `Graph` that was projected from another. It equals any graph with the same edges.

    Attributes
    ----------
    source
        The graph that was projected.
    paths
        For each edge that the source lacks, the hidden or inducing path that put it there.
    indicator_of
        For each variable that the model's `missing` statements name, its indicator.
    """

    source: Graph
    indicator_of: Mapping[str, str]

    def __init__(
        self, graph: Graph, source: Graph, indicator_of: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(graph.kind, graph.nodes, graph.edges, graph.latent, graph.selection)
        vars(self).update(source=source, indicator_of=dict(indicator_of or {}))

    @cached_property
    def _paths(self) -> dict[Edge, Path]:
        if not (self.source.is_diagram or self.source.kind == self.kind == "cyclic"):
            return {}
        finder = _PathFinder(self.source)
        if self.kind in STRUCTURAL_KINDS:
            drawn = set(self.source.edges)
            return {edge: finder.hidden(edge) for edge in self.edges if edge not in drawn}
        joined = {frozenset(edge[::2]) for edge in self.source.edges}
        return {e: finder.inducing(e) for e in self.edges if frozenset(e[::2]) not in joined}

    @property
    def paths(self) -> Mapping[Edge, Path]:
        """For each edge that the source lacks, the hidden or inducing path that put it there."""
        return MappingProxyType(self._paths)

    def to_dict(self) -> dict[str, object]:
        """The graph as JSON data, with the path behind each new edge."""
        paths = [{"edge": list(edge), **path_data(path)} for edge, path in self.paths.items()]
        gaps = {"missing": dict(self.indicator_of)} if self.indicator_of else {}
        return super().to_dict() | {"paths": paths} | gaps


def path_data(path: Path) -> dict[str, object]:
    """A path as JSON data."""
    return {"nodes": list(path.nodes), "links": list(path.links)}


class _PathFinder:
    """Finds the path behind an edge, first among the latent ancestors of its two ends.

    That avoids visiting the other children of a latent that has many.
    """

    def __init__(self, diagram: Graph) -> None:
        self._diagram = diagram
        links: tuple[Link, ...] = ("<-", "<->")
        self._into = {k: {v: set(diagram.linked(v, k)) for v in diagram.nodes} for k in links}

    def hidden(self, edge: Edge) -> Path:
        path = hidden_path(self._near(edge), edge, self._diagram.latent)
        assert path is not None
        return path

    def inducing(self, edge: Edge) -> Path:
        a, _, b = edge
        path = inducing_path(self._near(edge), a, b) or inducing_path(self._diagram, a, b)
        assert path is not None
        return path

    def _near(self, edge: Edge) -> Graph:
        latent, near = self._diagram.latent, set(edge[::2])
        layer = set(near)
        while layer := {p for node in layer for p in self._into["<-"][node] & latent} - near:
            near |= layer
        edges = [(v, k, p) for k, into in self._into.items() for v in near for p in into[v] & near]
        return Graph("admg", near, edges, latent & near)


def as_admg(graph: Graph) -> Graph:
    """The latent projection of a diagram, or of the only DAG of a class. It keeps any loops."""
    if graph.kind in PATTERN_KINDS:
        graph = _only_member(graph, "ADMG")
    if graph.kind not in STRUCTURAL_KINDS:
        raise UsageError(
            f"a {graph.kind.upper()} has no one ADMG: it does not say which of its edges are "
            "direct causes, and which stand for confounding or inducing paths"
        )
    return latent_projection(graph)


def as_mag(graph: Graph) -> Graph:
    """The MAG of a diagram, or of the only member of a class."""
    if graph.kind in CLASS_KINDS:
        graph = _only_member(graph, "MAG")
    if graph.kind == "cyclic":
        graph = acyclification(graph)
    return mag_of(graph) if graph.is_diagram else graph


def as_cpdag(graph: Graph) -> Graph:
    """The class of the DAGs on the observed nodes that have exactly the graph's separations."""
    if graph.kind == "dag" and not (graph.latent or graph.selection):
        return cpdag_of(graph)
    if graph.kind in PATTERN_KINDS:
        return cpdag_of(member_of(graph))
    pag = equivalence_class(graph)
    for edge in pag.edges:
        if edge[1] in ("<->", "--"):
            cause = "a hidden common cause" if edge[1] == "<->" else "selection"
            raise UsageError(
                "there is no CPDAG: no DAG on the observed variables has the same separations, "
                f"since they force {format_edge(edge)}, which takes {cause}; the PAG can show that"
            )
    # This member has no bidirected or undirected edge that the PAG lacks, so it is a DAG.
    return cpdag_of(member_of(pag))


PROJECTIONS = {"admg": as_admg, "mag": as_mag, "cpdag": as_cpdag, "pag": equivalence_class}


def member_of(graph: Graph) -> Graph:
    """A diagram or MAG with the separations of a legal graph: the graph itself if it is one."""
    return _member(graph) if graph.kind in (*CLASS_KINDS, "cyclic") else graph


@lru_cache(maxsize=4)  # Users ask many questions of one graph in a row.
def _member(graph: Graph) -> Graph:
    if graph.kind == "cyclic":
        return acyclification(graph)
    if graph.kind == "pmg":
        equivalence_class(graph)  # Refuses one whose members differ in their separations.
    return PossibleDiagrams(graph).member


def _only_member(graph: Graph, wanted: str) -> Graph:
    is_pattern = graph.kind in PATTERN_KINDS
    closed = close_pdag(graph) if is_pattern else close_under_rules(graph, ZHANG)
    assert isinstance(closed, Graph)
    for edge in closed.edges:
        is_undecided = edge[1] == "--" if is_pattern else "o" in edge[1]
        if is_undecided:
            raise UsageError(
                f"this {graph.kind.upper()} has no one {wanted}: it stands for several graphs, "
                f"and leaves {format_edge(edge)} open"
            )
    return Graph("dag" if is_pattern else "mag", graph.nodes, closed.edges)
