"""Graphs with feedback loops: σ-separation, and the acyclic graphs that stand for them.

A loop is a strongly connected component of two or more nodes. In a simple structural causal model
(Bongers, Forré, Peters and Mooij 2021) every subset of the equations has one solution, so each
member of a loop is a function of the loop's outside parents and of all its noises.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise, product

from causaldsl.graphs.graph import NO_NODES, REVERSED, Edge, Graph, Link, Nodes, canonical
from causaldsl.graphs.latent_projection import hidden_path
from causaldsl.graphs.reach import (
    Path,
    StepRule,
    WalkSearch,
    ancestors,
    directed_path,
    strong_components,
)
from causaldsl.graphs.separation import HEAD_AT_FAR_END, HEAD_AT_NEAR_END, Separators


def components(graph: Graph, cut_into: Nodes = NO_NODES) -> Mapping[str, Nodes]:
    """Each node's strongly connected component, causes first, without the arrows into some."""
    parents = {v: [] if v in cut_into else graph.parents(v) for v in sorted(graph.nodes)}
    return {v: own for own in map(frozenset, strong_components(parents)) for v in sorted(own)}


def loops_in(graph: Graph) -> list[Nodes]:
    """The loops, causes first."""
    return [own for own in dict.fromkeys(components(graph).values()) if len(own) > 1]


def sigma_open(graph: Graph, given: Nodes, opened: Nodes, cut_into: Nodes = NO_NODES) -> StepRule:
    """The rule for σ-connecting walks (Forré and Mooij 2017), without the edges into `cut_into`.

    Every collider is in `opened`: the `given` nodes, or their ancestors. A given non-collider
    blocks only if it points along the walk to a node outside its own loop.
    """
    loop_of = components(graph, cut_into)

    def passes(came: Link | None, node: str, link: Link, other: str) -> bool:
        into_node = link in HEAD_AT_NEAR_END
        if (into_node and node in cut_into) or (link in HEAD_AT_FAR_END and other in cut_into):
            return False
        if into_node and came in HEAD_AT_FAR_END and node not in opened:
            return False
        tail = node if link == "->" else other
        return link == "<->" or tail not in given or other in loop_of[node]

    return passes


def is_sigma_separated(
    graph: Graph, left: Nodes, right: Nodes, given: Nodes, cut_into: Nodes = NO_NODES
) -> bool:
    """Whether left ⊥σ right | given, without the edges into `cut_into`."""
    return WalkSearch(graph, left, sigma_open(graph, given, given, cut_into)).walk_to(right) is None


def solved_together(graph: Graph, acted: Nodes) -> Mapping[str, Nodes]:
    """The equations whose solution gives each node, with and without an action on `acted`.

    A node of `acted` takes its natural value from its whole loop. Any other is solved with those
    that stay in a loop with it once `acted` are given.
    """
    whole, cut = components(graph), components(graph, acted)
    return {node: (whole if node in acted else cut)[node] for node in graph.nodes}


def acyclification(graph: Graph, acted: Nodes = NO_NODES) -> Graph:
    """The diagram of the model whose equations are the solutions of `solved_together`.

    That model is acyclic. It has the cyclic one's observed distribution, and its distribution under
    any action that sets, of each loop, all members in `acted` or none. With nothing in `acted`,
    m-separation in it is σ-separation in the graph.
    """
    solved, users = solved_together(graph, acted), {node: list[str]() for node in graph.nodes}
    edges: set[Edge] = set()
    for node, own in solved.items():
        for member in own:
            users[member].append(node)
            edges.update((p, "->", node) for p in graph.parents(member) if p not in own)
    for sharing in {*map(tuple, users.values())}:
        edges.update((a, "<->", b) for a, b in combinations(sharing, 2))
    for first, link, second in graph.edges:
        if link == "<->":
            edges.update((a, link, b) for a, b in product(users[first], users[second]) if a != b)
    return Graph.diagram(graph.nodes, edges, graph.latent, graph.selection)


def ancestral_marks(graph: Graph) -> Graph:
    """The CPAG that joins the observed pairs which no set d-separates, with every mark decided."""
    observed = frozenset(graph.observed)
    above = {node: ancestors(graph, [node]) for node in observed}
    links: Mapping[tuple[bool, bool], Link] = {
        (True, True): "--",
        (True, False): "->",
        (False, True): "<-",
        (False, False): "<->",
    }
    edges = [
        (a, links[a in above[b], b in above[a]], b)
        for a, b in combinations(graph.observed, 2)
        if Separators(graph, frozenset([a]), frozenset([b])).nearest(observed, graph.selection)
        is None
    ]
    return Graph("cpag", graph.observed, edges)


def walk_behind(path: Path, graph: Graph) -> Path:
    """The walk in a cyclic graph for which a path in its acyclification stands."""
    nodes, links = [path.nodes[0]], list[Link]()
    for (a, b), link in zip(pairwise(path.nodes), path.links, strict=True):
        step = next(filter(None, _walks_for(graph, a, link, b)))
        nodes, links = [*nodes, *step.nodes[1:]], [*links, *step.links]
    return Path(tuple(nodes), tuple(links))


def _walks_for(graph: Graph, a: str, link: Link, b: str) -> Iterator[Path | None]:
    if canonical(a, link, b) in graph.edges:
        yield Path((a, b), (link,))
    if link == "->":
        yield directed_path(graph, a, {b})
    if link == "<->":
        yield hidden_path(graph, (a, link, b), frozenset(graph.nodes) - {a, b})
    if back := directed_path(graph, b, {a}):
        yield Path(back.nodes[::-1], tuple(REVERSED[each] for each in back.links))
    yield directed_path(graph, a, {b})
