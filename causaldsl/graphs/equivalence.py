"""Markov equivalence: whether two graphs imply the same conditional independences."""

from causaldsl.errors import UsageError
from causaldsl.graphs.cpdag import dag_in
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.mag import mag_of
from causaldsl.graphs.marks import Marks
from causaldsl.graphs.members import consequences, find_member
from causaldsl.graphs.pag import pag_of
from causaldsl.graphs.zhang import ZHANG


def markov_equivalent(first: Graph, second: Graph) -> bool:
    """Whether two legal graphs, of any kinds, have the same observed nodes and separations.

    Separations are taken given the selection nodes. Verma constraints do not count.
    """
    return equivalence_class(first) == equivalence_class(second)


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
        case "pmg":
            return _class_of_pmg(graph)


def _class_of_pmg(pmg: Graph) -> Graph:
    member, closed = find_member(pmg), consequences(pmg, ZHANG)
    assert isinstance(member, Graph)
    assert isinstance(closed, Graph)
    pag = pag_of(member)
    invariant, known = Marks.of(pag), Marks.of(closed)
    for b in sorted(pmg.nodes):
        for a in sorted(known.circles[b] - invariant.circles[b]):
            raise UsageError(
                f"the equivalence class of this PMG is not settled: it leaves open the mark at {b} "
                f"on {a} {known.link(a, b)} {b}"
            )
    return pag
