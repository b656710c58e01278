"""A total effect in a graph, with the variables that the data offer for working it out."""

from dataclasses import dataclass
from functools import cached_property

from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes
from causaldsl.graphs.possibilities import POSSIBLY_CAUSAL, Possibilities


@dataclass(frozen=True)
class Effect:
    """The effect of x on y, from a joint with `covariates` in the rows that `selected` keeps."""

    possible: Possibilities
    x: Nodes
    y: Nodes
    covariates: Nodes
    selected: Nodes = NO_NODES

    @cached_property
    def affected(self) -> Nodes:
        """x, and all that it may affect."""
        return self.possible.descendants(self.x)

    @cached_property
    def first_steps(self) -> tuple[tuple[str, Link, str], ...]:
        """The edges with which a causal path from x to y may start."""
        onward, around = self.possible.ancestors(self.y, self.x), self.possible.marked.around
        steps = ((a, link, b) for a in sorted(self.x) for link, b in around[a] if b in onward)
        return tuple(
            step for step in steps if step[1] in POSSIBLY_CAUSAL and self._may_start(*step)
        )

    def _may_start(self, a: str, link: Link, b: str) -> bool:
        """Under knowledge, directing the edge can force others that turn away from y."""
        graph = self.possible.graph
        if graph.kind != "pdag" or link == "->":
            return True
        others = (edge for edge in graph.edges if {a, b} != {edge[0], edge[2]})
        directed = Possibilities(Graph("pdag", graph.nodes, [*others, (a, "->", b)]))
        return b in directed.ancestors(self.y, self.x)
