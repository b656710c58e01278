"""One legal graph from many. A vote on each edge alone can give cycles, or a class of nothing."""

from collections import Counter
from collections.abc import Sequence, Set
from typing import Literal

import numpy as np

from causaldsl.discovery.cyclic.marks import AncestralMarks
from causaldsl.discovery.knowledge.apply import apply_knowledge
from causaldsl.discovery.knowledge.arrows import AcyclicArrows
from causaldsl.discovery.knowledge.background import Knowledge
from causaldsl.discovery.knowledge.marks import SELECTION_LINKS
from causaldsl.discovery.knowledge.pags import orient_pag
from causaldsl.discovery.knowledge.patterns import known_arrows, orient_pattern, without_edges
from causaldsl.discovery.knowledge.triples import Triples, unshielded
from causaldsl.discovery.pairs import Pair, adjacency_arrays
from causaldsl.discovery.stability.votes import Votes
from causaldsl.graphs.cpdag import dag_in
from causaldsl.graphs.graph import LOOP_KINDS, Edge, Graph, Link
from causaldsl.ir.model import Model


def consensus(
    graphs: Sequence[Graph], votes: Votes, knowledge: Model | None, *, of_series: bool = False
) -> Graph:
    """A graph of their kind on the pairs that most of the graphs join.

    A class is oriented as PC or FCI would do it, with votes on colliders in place of tests.
    """
    commonest, times = Counter(graphs).most_common(1)[0]
    if 2 * times > len(graphs):
        return commonest
    kinds, nodes = {graph.kind for graph in graphs}, commonest.nodes
    if not kinds.isdisjoint(LOOP_KINDS):
        return _with_loops(nodes, votes, Knowledge(knowledge, sorted(nodes), False, True), kinds)
    is_ancestral = not kinds.isdisjoint(("pag", "pmg"))
    builder = _Consensus(nodes, votes, Knowledge(knowledge, sorted(nodes), is_ancestral))
    if of_series:
        return builder.repeated("pag" if is_ancestral else "pdag")
    if is_ancestral:
        return builder.pag()
    if all(map(builder.is_class, set(graphs))):
        return builder.pattern(with_arrows=False)
    links = {link for _, link, _ in builder.favourites}
    if kinds == {"pdag"} or ("--" in links and "<->" not in links):
        return Graph("pdag", nodes, builder.pattern(with_arrows=True).edges)
    diagram = builder.diagram()
    return Graph("admg", diagram.nodes, diagram.edges) if kinds == {"admg"} else diagram


def _with_loops(nodes: Sequence[str], votes: Votes, known: Knowledge, kinds: Set[str]) -> Graph:
    """The favourite arrows or, if some graphs are CPAGs, the marks that most graphs have."""
    number, favourites = known.number, votes.favourites()
    marks = AncestralMarks(known, ((number[a], number[b]) for a, _, b in favourites))
    if kinds == {"cyclic"}:
        kept = (edge for edge in favourites if marks.claim(number[edge[0]], number[edge[2]], True))
        return Graph("cyclic", nodes, kept)
    for a, b in (pair for edge in favourites for pair in (edge[::2], edge[::-2])):
        for mark in ("tail", "head"):
            # In a cyclic graph an arrowhead denies no ancestry.
            voters = votes.marked(b, a, mark) & (votes.summaries if mark == "head" else -1)
            if 2 * voters.bit_count() > votes.total:
                marks.claim(number[a], number[b], mark == "tail")
    return marks.graph(nodes)


class _Consensus:
    """The graphs of each kind that can be built on the edges which won the vote."""

    def __init__(self, nodes: Sequence[str], votes: Votes, knowledge: Knowledge) -> None:
        self._nodes, self._votes, self._knowledge = nodes, votes, knowledge
        self.favourites = votes.favourites()
        number = knowledge.number
        pairs = [(number[a], number[b]) for a, _, b in self.favourites]
        self._edges = sorted({(min(pair), max(pair)) for pair in pairs})
        self._arrows = [(number[a], number[b]) for a, link, b in self.favourites if link == "->"]

    def diagram(self) -> Graph:
        """The favourites, without each arrow that would close a cycle with commoner ones."""
        names = self._knowledge.names
        edges: list[Edge] = [(names[a], "->", names[b]) for a, b in self._acyclic(self._arrows)]
        return Graph.diagram(self._nodes, edges + [e for e in self.favourites if e[1] == "<->"])

    def repeated(self, kind: Literal["pag", "pdag"]) -> Graph:
        """The favourites among edges that repeat. An arrow that closes a cycle is left open."""
        number, kept = self._knowledge.number, set(self._acyclic(self._arrows))
        open_link: Link = "o-o" if kind == "pag" else "--"
        edges = (
            (a, open_link if link == "->" and (number[a], number[b]) not in kept else link, b)
            for a, link, b in self.favourites
        )
        return Graph(kind, self._nodes, edges)

    def is_class(self, graph: Graph) -> bool:
        """Whether the graph directs only what its colliders and the knowledge imply."""
        if graph.kind != "pdag" or not self._knowledge or (dag := dag_in(graph)) is None:
            return graph.kind == "cpdag"
        return apply_knowledge(dag, self._knowledge).graph.edges == graph.edges

    def pattern(self, with_arrows: bool) -> Graph:
        """A CPDAG or PDAG. `with_arrows` keeps favourite arrows that no collider implies."""
        known, dropped = known_arrows(self._edges, self._knowledge)
        edges = without_edges(self._edges, dropped)
        if with_arrows:
            known = self._acyclic([*known, *without_edges(self._arrows, dropped)])
        triples = self._triples(edges)
        return orient_pattern(edges, triples, known, dropped, self._knowledge, self._nodes).graph

    def pag(self) -> Graph:
        """A PAG, or a PMG if knowledge says more.

        Graphs that put a cycle's collider at different places outvote each other at every one, and
        that would look like selection. So selection is shown only if some favourite shows it.
        """
        selection = any(link in SELECTION_LINKS for _, link, _ in self.favourites)
        triples = self._triples(self._edges)
        return orient_pag(
            self._edges, triples, self._is_non_collider, self._knowledge, self._nodes, selection
        ).graph

    def _acyclic(self, candidates: list[Pair]) -> list[Pair]:
        arrows = AcyclicArrows(self._knowledge)
        for a, b in candidates:
            arrows.add(a, b)
        return arrows.pairs()

    def _triples(self, edges: list[Pair]) -> Triples:
        """The graphs that have both edges of a triple vote on it. Its support is the margin."""
        votes, names = self._votes, self._knowledge.names
        paths, margins = unshielded(len(names), *adjacency_arrays(edges)), []
        for a, b, c in zip(*([names[v] for v in at] for at in paths), strict=True):
            voters = votes.adjacent(a, b) & votes.adjacent(b, c)
            colliders = votes.marked(a, b, "head") & votes.marked(c, b, "head")
            margins.append(2 * colliders.bit_count() - voters.bit_count())
        margin = np.array(margins, np.float64)
        return Triples.ranked(paths, margin > 0, margin == 0, abs(margin))

    def _is_non_collider(self, start: str, middle: str, end: str) -> bool | None:
        """A discriminating path has a collider if its last edge more often has a head there."""
        tails = self._votes.marked(end, middle, "tail").bit_count()
        heads = self._votes.marked(end, middle, "head").bit_count()
        return None if tails == heads else tails > heads
