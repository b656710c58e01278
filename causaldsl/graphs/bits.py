"""Sets of nodes as the bits of an integer, for asking about many pairs at once."""

from collections.abc import Container, Iterable, Iterator

from causaldsl.graphs.graph import Graph
from causaldsl.graphs.reach import topological_order


class Bits:
    """One bit for each of some nodes, in the order given."""

    def __init__(self, nodes: Iterable[str]) -> None:
        self.nodes = list(nodes)
        self.place = {node: i for i, node in enumerate(self.nodes)}

    def of(self, nodes: Iterable[str]) -> int:
        """The set of those of the nodes that have a bit."""
        bits = 0
        for node in nodes:
            if node in self.place:
                bits |= 1 << self.place[node]
        return bits

    def has(self, bits: int, node: str) -> bool:
        """Whether the node is in the set."""
        return bool(bits >> self.place[node] & 1)

    def members(self, bits: int) -> Iterator[str]:
        """The nodes in the set."""
        while bits:
            highest = bits.bit_length() - 1
            yield self.nodes[highest]
            bits ^= 1 << highest


class Ancestry(Bits):
    """Who descends from whom `among` some nodes of an acyclic graph. Ancestors get lower bits."""

    def __init__(self, graph: Graph, among: Container[str]) -> None:
        order = topological_order(graph)
        super().__init__(node for node in order if node in among)
        self.below: dict[str, int] = {}
        for node in reversed(order):
            children = graph.children(node)
            self.below[node] = self.of(children)
            for child in children:
                self.below[node] |= self.below[child]

    def is_ancestor(self, a: str, b: str) -> bool:
        """Whether a directed path of one edge or more leads from a to b."""
        return self.has(self.below[a], b)
