"""From a MAG to its Markov equivalence class, and from a class to one of its MAGs."""

from collections.abc import Mapping

from causaldsl.graphs.cpdag import dag_in
from causaldsl.graphs.graph import Graph, Link
from causaldsl.graphs.marks import Marks
from causaldsl.graphs.orientation import Orientation, Rules
from causaldsl.graphs.zhang import ZHANG

_AS_PDAG: Mapping[Link, Link] = {"->": "->", "o->": "->", "o--": "<-", "o-o": "--"}


def pag_of(mag: Graph, rules: Rules = ZHANG) -> Graph:
    """The PAG of a MAG: its unshielded colliders, closed under the rules of Zhang (2008)."""
    truth = Marks.of(mag)
    marks = Marks(mag.nodes, ((a, "o-o", b) for a, _, b in mag.edges))
    for b, heads in truth.heads.items():
        for a in heads:
            if truth.makes_collider(a, b):
                marks.put(a, b, "head")
    Orientation(marks, separates=lambda d, b, c: truth.is_parent(b, c)).close(rules)
    return marks.to_graph("pag")


def mag_in(pag: Graph) -> Graph | None:
    """A MAG of a legal PAG, with no bidirected or undirected edge that the PAG lacks.

    Zhang (2008), theorem 2: each edge with one circle becomes an arrow, and those with two are
    directed without a new collider. Any other graph gives None or a guess that needs checking.
    """
    dag = dag_in(as_pdag(pag))
    if dag is None:
        return None
    settled = [edge for edge in pag.edges if edge[1] not in _AS_PDAG]
    return Graph("mag", pag.nodes, [*dag.edges, *settled])


def as_pdag(pag: Graph) -> Graph:
    """The edges that `mag_in` directs: those with two circles undirected, the others as arrows."""
    edges = ((a, _AS_PDAG[link], b) for a, link, b in pag.edges if link in _AS_PDAG)
    return Graph("pdag", pag.nodes, edges)
