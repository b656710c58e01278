"""Finding separating sets in linear time (van der Zander, Liśkiewicz and Textor 2019)."""

from dataclasses import dataclass

from causaldsl.graphs.graph import NO_NODES, Graph, Link, Nodes
from causaldsl.graphs.reach import Search, closure
from causaldsl.graphs.separation import INTO_FAR_END, INTO_NEAR_END


@dataclass(frozen=True)
class Separators:
    """The sets that separate `left` from `right` in a diagram or a MAG, with `cut` arrows gone.

    The tail of every cut arrow must be in `left` or `right`.
    """

    graph: Graph
    left: Nodes
    right: Nodes
    cut: frozenset[tuple[str, str]] = frozenset()

    def minimal(self, allowed: Nodes, required: Nodes = NO_NODES) -> Nodes | None:
        """A minimal separator between `required` and `allowed`, as near to `right` as can be."""
        region = self._region(required)
        candidates = ((allowed & region) | required) - self.left - self.right
        near_right = self._reach(self.right, candidates, region)
        if near_right & self.left:
            return None
        candidates &= near_right
        return (candidates & self._reach(self.left, candidates, region)) | required

    def _region(self, required: Nodes) -> Nodes:
        return closure(self.graph, self.left | self.right | required, ("<-", "--"))

    def _reach(self, starts: Nodes, blocking: Nodes, region: Nodes) -> Nodes:
        """Within an anterior region every collider is as good as open."""
        cut = self.cut

        def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
            if node in blocking and not (came in INTO_FAR_END and link in INTO_NEAR_END):
                return False
            arrow = (node, other) if link == "->" else (other, node)
            return other in region and (link == "<->" or arrow not in cut)

        return Search(self.graph, starts, passes).reached()
