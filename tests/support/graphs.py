"""Small graphs to test on, and truths about them found by brute force from the definitions."""

from collections import defaultdict
from functools import cache
from itertools import combinations, pairwise, product

from causaldsl.graphs.graph import Graph

ENDS = {"->": "->", "<-": ">-", "<->": ">>", "--": "--", "o->": "o>", "<-o": ">o", "o-o": "oo"}
ENDS |= {"o--": "o-", "--o": "-o"}
LINK_WITH = {ends: link for link, ends in ENDS.items()}
DAG_LINKS = ("->", "<-")
PDAG_LINKS = (*DAG_LINKS, "--")
MAG_LINKS = (*PDAG_LINKS, "<->")
PAG_LINKS = tuple(ENDS)


def graph(kind, text, latent="", selection="", isolated=""):
    """A graph from chains such as "a -> b <-> c; d o-o a". Names are parted by spaces."""
    chains = [chain.split() for chain in text.split(";")]
    edges = [tuple(chain[i : i + 3]) for chain in chains for i in range(0, len(chain) - 2, 2)]
    nodes = sorted({name for chain in chains for name in chain[::2]} | set(isolated.split()))
    return Graph(kind, nodes, edges, latent.split(), selection.split())


def with_kind(kind, g):
    return Graph(kind, g.nodes, g.edges)


def renamed(g, names):
    """The graph with each node under the name that `names` maps it to."""
    edges = [(names[a], link, names[b]) for a, link, b in g.edges]
    hidden = [[names[node] for node in group] for group in (g.latent, g.selection)]
    return Graph(g.kind, sorted(names.values()), edges, *hidden)


def subsets(items):
    items = list(items)
    return [frozenset(c) for size in range(len(items) + 1) for c in combinations(items, size)]


def all_graphs(kind, size, links):
    """Every graph with one of the links, or none, on each pair; legal or not."""
    nodes = "abcdefg"[:size]
    pairs = list(combinations(nodes, 2))
    for choice in product((None, *links), repeat=len(pairs)):
        yield Graph(kind, nodes, [(a, k, b) for (a, b), k in zip(pairs, choice, strict=True) if k])


def random_diagram(rng, size, density=0.4, confounding=0.0, latents=0, selected=0):
    """A DAG or ADMG on `size` nodes in all, whose names say nothing about their order."""
    order = [f"v{i}" for i in range(size)]
    rng.shuffle(order)
    pairs = list(combinations(order, 2))
    edges = [(a, "->", b) for a, b in pairs if rng.random() < density]
    edges += [(a, "<->", b) for a, b in pairs if rng.random() < confounding]
    unseen = rng.sample(order, latents + selected)
    return Graph.diagram(sorted(order), edges, unseen[:latents], unseen[latents:])


def random_graph(rng, kind, size, links, density=0.5):
    """A graph with random links; legal or not."""
    nodes = "abcdefghijkl"[:size]
    pairs = [pair for pair in combinations(nodes, 2) if rng.random() < density]
    return Graph(kind, nodes, [(a, rng.choice(links), b) for a, b in pairs])


def marks(g):
    """The mark at b on the edge from a, as "-", ">" or "o", by (a, b)."""
    return {(a, b): ENDS[link][1] for a in g.nodes for link, b in g.around[a]}


def ancestors_of(g, nodes):
    found = set(nodes)
    while more := {a for a, link, b in g.edges if link == "->" and b in found} - found:
        found |= more
    return found


def paths(g, start, end, visited=()):
    """Every path, as a list of steps (from, link, to)."""
    if start == end:
        yield []
        return
    for link, node in g.around[start]:
        if node not in visited:
            for rest in paths(g, node, end, (*visited, start)):
                yield [(start, link, node), *rest]


def inner_nodes(path):
    """The colliders and the non-colliders of a path."""
    colliders, others = set(), set()
    for (_, came, node), (_, goes, _) in pairwise(path):
        (colliders if came[-1] == ">" and goes[0] == "<" else others).add(node)
    return colliders, others


def separating_sets(g, a, b):
    """Every set of observed nodes that, with the selection nodes, blocks all paths from a to b."""
    routes = [inner_nodes(path) for path in paths(g, a, b)]
    if (set(), set()) in routes:
        return
    for chosen in subsets(node for node in g.observed if node not in (a, b)):
        given = chosen | g.selection
        above = ancestors_of(g, given)
        if not any(colliders <= above and not others & given for colliders, others in routes):
            yield chosen


def separations(g):
    """Every (a, b, given) that holds in a diagram or an ancestral graph."""
    pairs = combinations(sorted(g.observed), 2)
    return frozenset((a, b, given) for a, b in pairs for given in separating_sets(g, a, b))


def is_acyclic(g):
    return not any(link == "->" and b in ancestors_of(g, [a]) for a, link, b in g.edges)


def is_mag(g):
    """Ancestral, and each pair without an edge has a separating set."""
    mark = marks(g)
    undirected = {node for a, link, b in g.edges if link == "--" for node in (a, b)}
    heads = [pair for pair in mark if mark[pair] == ">"]
    if any(b in undirected or b in ancestors_of(g, [a]) for a, b in heads):
        return False
    apart = [pair for pair in combinations(g.nodes, 2) if pair not in mark]
    return all(any(True for _ in separating_sets(g, a, b)) for a, b in apart)


def unshielded_colliders(g):
    mark = marks(g)
    heads = [pair for pair in mark if mark[pair] == ">"]
    return {
        (a, b, c) for a, b in heads for c, d in heads if d == b and a < c and (a, c) not in mark
    }


def summary(kind, members):
    """The marks on which all members agree, with circles (or a PDAG's `--`) elsewhere."""
    each = [marks(member) for member in members]
    mark = {pair: m if all(o[pair] == m for o in each) else "o" for pair, m in each[0].items()}
    edges = [(a, LINK_WITH[mark[b, a] + mark[a, b]], b) for a, b in mark]
    if kind in ("cpdag", "pdag"):
        edges = [(a, "--" if link == "o-o" else link, b) for a, link, b in edges]
    return Graph(kind, members[0].nodes, edges)


def members_of(g):
    """The DAGs of a PDAG, or the MAGs of a PMG: the same decided marks and unshielded colliders."""
    directed = g.kind in ("cpdag", "pdag")

    def choices(link):
        if directed:
            return DAG_LINKS if link == "--" else [link]
        fits = product(*(("-", ">") if end == "o" else end for end in ENDS[link]))
        return [LINK_WITH["".join(ends)] for ends in fits]

    colliders = unshielded_colliders(g)
    for choice in product(*(choices(link) for _, link, _ in g.edges)):
        edges = [(a, k, b) for (a, _, b), k in zip(g.edges, choice, strict=True)]
        member = Graph("dag" if directed else "mag", g.nodes, edges)
        if unshielded_colliders(member) == colliders and is_mag(member):
            yield member


def _classes(graphs):
    classes = defaultdict(list)
    for g in graphs:
        classes[separations(g)].append(g)
    return list(classes.values())


@cache
def dag_classes(size):
    """All DAGs on that many nodes, grouped by their separations."""
    return _classes(filter(is_acyclic, all_graphs("dag", size, DAG_LINKS)))


@cache
def mag_classes(size):
    """All MAGs on that many nodes, undirected edges included, grouped by their separations."""
    return _classes(filter(is_mag, all_graphs("mag", size, MAG_LINKS)))


def steps(path):
    """A `reach.Path` as a list of steps (from, link, to)."""
    return list(zip(path.nodes, path.links, path.nodes[1:], strict=False))
