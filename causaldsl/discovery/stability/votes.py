"""Which of the replicates' graphs have each edge and each mark."""

from collections import defaultdict
from collections.abc import Sequence

from causaldsl.discovery.result import Departure, PairFrequencies
from causaldsl.graphs.graph import Edge, Ends, Graph, edges_by_pair, ends_of
from causaldsl.graphs.orientation import ENDS, Mark


class Votes:
    """The tally of some graphs' edges and marks. A set of graphs is an integer, a bit for each."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.total = len(graphs)
        self.summaries = sum(1 << k for k, graph in enumerate(graphs) if graph.kind != "cyclic")
        """The graphs that are not cyclic ones."""
        self._with_edge: dict[Edge, int] = defaultdict(int)
        for place, graph in enumerate(graphs):
            for edge in graph.edges:
                self._with_edge[edge] |= 1 << place
        self.edges: dict[Ends, list[Edge]] = {}
        """Each pair's edges, the commonest first. In a tie, one that claims no direction leads."""
        self._with_pair: dict[Ends, int] = defaultdict(int)
        self._with_mark: dict[tuple[str, str, Mark], int] = defaultdict(int)
        for edge in sorted(self._with_edge, key=self.rank):
            (a, link, b), having = edge, self._with_edge[edge]
            self.edges.setdefault(ends_of(edge), []).append(edge)
            self._with_pair[ends_of(edge)] |= having
            self._with_mark[b, a, ENDS[link][0]] |= having
            self._with_mark[a, b, ENDS[link][1]] |= having

    def count(self, edge: Edge) -> int:
        """How many graphs have the edge."""
        return self._with_edge.get(edge, 0).bit_count()

    def rank(self, edge: Edge) -> tuple[int, bool, Edge]:
        """A key that sorts the commonest edge first."""
        return -self.count(edge), edge[1] not in ("--", "o-o"), edge

    def adjacent(self, a: str, b: str) -> int:
        """The set of graphs that join the pair."""
        return self._with_pair.get((min(a, b), max(a, b)), 0)

    def marked(self, a: str, b: str, mark: Mark) -> int:
        """The set of graphs with that mark at b on an edge from a."""
        return self._with_mark.get((a, b, mark), 0)

    def favourites(self) -> list[Edge]:
        """The commonest edge of each pair that most graphs join, and any other that most have."""
        chosen = (
            edge
            for pair, edges in self.edges.items()
            if 2 * self.adjacent(*pair).bit_count() > self.total
            for edge in edges
            if edge == edges[0] or 2 * self.count(edge) > self.total
        )
        return sorted(chosen, key=self.rank)

    def frequencies(self) -> tuple[PairFrequencies, ...]:
        """Those of each pair that any graph joins, by name."""
        return tuple(
            PairFrequencies(
                pair,
                self.adjacent(*pair).bit_count() / self.total,
                tuple((edge, self.count(edge) / self.total) for edge in edges),
            )
            for pair, edges in sorted(self.edges.items())
        )

    def departures(self, graph: Graph) -> tuple[Departure, ...]:
        """Each pair on which the graph has other edges than the vote gave, if there was a vote."""
        if not self.total:
            return ()
        voted, kept = edges_by_pair(self.favourites()), edges_by_pair(graph.edges)
        both = (Departure(voted.get(at, ()), kept.get(at, ())) for at in sorted(voted | kept))
        return tuple(each for each in both if each.voted != each.kept)
