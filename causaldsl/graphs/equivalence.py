"""Markov equivalence: whether two graphs imply the same conditional independences."""

from causaldsl.errors import UsageError
from causaldsl.graphs.cpdag import dag_in
from causaldsl.graphs.graph import PATTERN_KINDS, Graph
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.legality import close_under_rules, find_flaw, find_member
from causaldsl.graphs.loops import acyclification
from causaldsl.graphs.mag import mag_of
from causaldsl.graphs.orientation import EdgeMarks
from causaldsl.graphs.pag import ZHANG, pag_of
from causaldsl.graphs.possibilities import PossibleDiagrams


def markov_equivalent(first: Graph, second: Graph) -> bool:
    """Whether two legal graphs, of any kinds, have the same observed nodes and separations.

    Separations are taken given the selection nodes. Verma constraints do not count.
    """
    return equivalence_class(first) == equivalence_class(second)


def is_member(diagram: Graph, graph: Graph) -> bool:
    """Whether the diagram, as it is drawn, is one of the DAGs or MAGs that the graph stands for."""
    as_mag = Graph("mag", diagram.nodes, diagram.edges)
    if set(diagram.nodes) != set(graph.nodes) or diagram.latent or find_flaw(as_mag):
        return False
    own, summary = EdgeMarks.of(as_mag), EdgeMarks.of(graph)
    pairs = [(a, b) for b in graph.nodes for a in summary.adjacent[b]]
    fits = own.adjacent == summary.adjacent and all(
        summary.mark(a, b) in ("circle", own.mark(a, b)) for a, b in pairs
    )
    return fits and pag_of(as_mag) == pag_of(PossibleDiagrams(graph).member)


def is_diagram_of(diagram: Graph, graph: Graph) -> bool:
    """Whether the diagram is a DAG of the CPDAG or PDAG, or projects to a MAG of the class.

    For a cyclic graph: whether it is an acyclic part of the latent projection.
    """
    if graph.kind == "cyclic":
        whole = latent_projection(graph)
        is_part = {*diagram.nodes} == {*whole.nodes} and {*diagram.edges} <= {*whole.edges}
        return is_part and not find_flaw(diagram)
    known = all(link in ("->", "<->") and a in graph and b in graph for a, link, b in diagram.edges)
    if not known or set(diagram.nodes) != set(graph.nodes) or find_flaw(diagram):
        return False
    if graph.kind in PATTERN_KINDS:
        return diagram.kind == "dag" and is_member(diagram, graph)
    return is_member(mag_of(diagram), graph)


def equivalence_class(graph: Graph) -> Graph:
    """The PAG of a legal graph of any kind. Orientations that came from knowledge are dropped."""
    match graph.kind:
        case "dag" | "admg":
            return pag_of(mag_of(graph))
        case "cpdag" | "pdag":
            dag = dag_in(graph)
            assert dag is not None
            return pag_of(dag)
        case "mag":
            return pag_of(graph)
        case "pag":
            return graph
        case "cyclic":
            return pag_of(mag_of(acyclification(graph)))
        case "cpag":
            raise UsageError("a CPAG shows ancestors, and does not settle all separations")
        case "pmg":
            return _class_of_pmg(graph)


def _class_of_pmg(pmg: Graph) -> Graph:
    member, closed = find_member(pmg), close_under_rules(pmg, ZHANG)
    assert isinstance(member, Graph)
    assert isinstance(closed, Graph)
    pag = pag_of(member)
    invariant, known = EdgeMarks.of(pag), EdgeMarks.of(closed)
    for b in sorted(pmg.nodes):
        if undecided := known.circles[b] - invariant.circles[b]:
            a = min(undecided)
            raise UsageError(
                f"the equivalence class of this PMG is not settled: it leaves open the mark at {b} "
                f"on {a} {known.link(a, b)} {b}"
            )
    return pag
