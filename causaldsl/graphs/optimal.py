"""The adjustment set of least variance.

Without hidden variables it is the O-set of Henckel, Perković and Maathuis 2022. With them, which
set is best can depend on the coefficients; Runge 2021 gives the candidate and says when it cannot.
"""

from collections.abc import Iterator

from causaldsl.errors import LimitError
from causaldsl.graphs.adjustment import Adjustment
from causaldsl.graphs.graph import NO_NODES, Graph, Nodes
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.reach import Search, ancestors, district
from causaldsl.graphs.separation import is_separated, open_given
from causaldsl.graphs.subsets import depth_first

MAX_PATHS = 10_000


def optimal_set(adjustment: Adjustment, required: Nodes = NO_NODES) -> Nodes | None:
    """The valid set whose estimate has the least asymptotic variance in every linear model.

    None if no set is valid, if x has no effect on some outcome, or if no one set is always best.
    """
    effect, (x, y) = adjustment.effect, (adjustment.effect.x, adjustment.effect.y)
    if adjustment.minimal(required) is None or not y <= adjustment.forbidden:
        return None
    given, member = required | effect.selected, effect.possible.member
    graph = latent_projection(member, frozenset(member.nodes) - adjustment.allowed - x - y - given)
    causes = ancestors(graph, x | y | given) - x
    tied_to_x = Search(graph, x, open_given(causes - y)).reached()

    def blanket(colliders: Nodes) -> Nodes:
        return (colliders.union(*map(graph.parents, colliders)) - x - y) | given

    colliders = district(graph, y, causes | (frozenset(graph.nodes) - tied_to_x))
    best = blanket(colliders)
    optional = best - blanket(district(graph, y, causes))
    costly = any(not is_separated(graph, [node], x, best - {node}) for node in optional)
    if costly or _has_rival(adjustment, graph, colliders, best):
        return None
    return best - effect.selected


def _has_rival(adjustment: Adjustment, graph: Graph, colliders: Nodes, best: Nodes) -> bool:
    """Whether some valid set tells more about y, through a further collider that is tied to x."""
    effect = adjustment.effect
    further = {b for a in colliders for b in graph.linked(a, "<->")} - best - effect.x - effect.y
    required = best - effect.selected - colliders.union(*map(graph.parents, colliders))

    def usable(nodes: tuple[str, ...]) -> bool:
        return adjustment.minimal(required.union(nodes) - effect.y - effect.selected) is not None

    def longer(path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        beside_earlier = {b for a in path[:-1] for b in graph.linked(a, "<->")}
        for node in graph.linked(path[-1], "<->"):
            fresh = node in colliders and node not in beside_earlier and node not in path
            if fresh and usable((*path, node)):
                yield (*path, node)

    starts: list[tuple[str, ...]] = [(node,) for node in sorted(further) if usable((node,))]
    paths = (path for start in starts for path in depth_first(start, longer))
    for tried, path in enumerate(paths):
        if path[-1] in effect.y:
            return True
        if tried == MAX_PATHS:
            raise LimitError(f"whether one set is always best is open after {MAX_PATHS:,} paths")
    return False
