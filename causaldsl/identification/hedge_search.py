"""A small hedge, from the obstacle at which the ID algorithm stops."""

from causaldsl.graphs.graph import Edge, Graph, Link, Nodes
from causaldsl.graphs.latent_projection import Margin, hidden_path, latent_projection
from causaldsl.graphs.reach import Search
from causaldsl.graphs.subsets import shrink
from causaldsl.identification.districts import Obstacle, causes
from causaldsl.identification.hedge import Hedge
from causaldsl.identification.terms import Goal

_SHRINKING_EFFORT = 30_000


def small_hedge(margin: Margin, core: Goal, obstacle: Obstacle) -> Hedge:
    """A hedge inside the obstacle with no node to spare, so that it points at the fault."""
    needed = causes(margin, core)
    trials = _SHRINKING_EFFORT // len(margin.graph.nodes)
    if any(len(margin.graph.around[node]) ** 2 > _SHRINKING_EFFORT for node in margin.hidden):
        # Projecting a latent with many children costs more than the trials that drop them.
        trials += 4 * len(obstacle.outer).bit_length()
    kept = shrink(sorted(obstacle.outer), lambda s: bool(_obstacle_in(margin, s, needed)), trials)
    inner, outer = _obstacle_in(margin, kept, needed) or obstacle
    region = margin.graph.subgraph(margin.with_hidden_causes(outer))
    projected = latent_projection(region, frozenset(region.nodes) - outer)
    arrows = [(b, a) for a, b in _spanning(projected, inner, "<-", outer)]
    confounded = _spanning(projected, frozenset([min(inner)]), "<->", inner)
    confounded += _spanning(projected, inner, "<->", outer)
    bidirected: list[Edge] = [(b, "<->", a) for a, b in confounded]
    paths = (hidden_path(region, edge, margin.hidden) for edge in bidirected)
    directed: list[Edge] = [(a, "->", b) for a, b in arrows]
    effect = Goal(core.outcomes | core.given, do=core.do)
    return Hedge(effect, outer, inner, (*directed, *bidirected), tuple(filter(None, paths)))


def _obstacle_in(margin: Margin, nodes: Nodes, needed: Nodes) -> Obstacle | None:
    for district in margin.districts(nodes):
        if district <= needed:
            continue
        for inner in margin.districts(district & needed):
            outer = district
            while True:
                smaller = margin.districts(margin.ancestors(inner, outer), meeting=inner)[0]
                if smaller == outer:
                    break
                outer = smaller
            if outer != inner:
                return Obstacle(inner, outer)
    return None


def _spanning(graph: Graph, roots: Nodes, along: Link, within: Nodes) -> list[tuple[str, str]]:
    """The steps of a forest that grows from the roots along one kind of link."""
    reached_from: dict[str, str] = {}

    def grows(came: Link | None, node: str, link: Link, other: str) -> bool:
        fresh = link == along and other in within and other not in roots
        return fresh and reached_from.setdefault(other, node) == node

    Search(graph, roots, grows).reached()
    return [(node, other) for other, node in reached_from.items()]
