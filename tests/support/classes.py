"""Random effects in every kind of graph, and the diagrams that such a graph stands for."""

import random

from support.graphs import members_of, random_diagram, subsets

from causaldsl.graphs.cpdag import cpdag_of
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.mag import mag_of
from causaldsl.graphs.pag import pag_of
from causaldsl.graphs.reach import topological_order


def diagrams_of(g):
    """Every DAG of a class; for a MAG, itself and each with one arrow confounded."""
    if g.is_diagram:
        return [g]
    members = list(members_of(g))
    if g.kind in ("cpdag", "pdag"):
        return members
    found = []
    for mag in (m for m in members if all(link != "--" for _, link, _ in m.edges)):
        extras = [[], *([(a, "<->", b)] for a, link, b in mag.edges if link == "->")]
        diagrams = (Graph.diagram(mag.nodes, [*mag.edges, *extra]) for extra in extras)
        found += [diagram for diagram in diagrams if mag_of(diagram) == mag]
    return found


def problem(kind, seed):
    rng = random.Random(seed)
    if kind == "diagram":
        g = source = random_diagram(rng, 6, 0.4, rng.choice([0, 0.15]), latents=seed % 2)
    elif kind in ("mag", "pag"):
        source = random_diagram(rng, 5, 0.35, 0.15)
        g = mag_of(source) if kind == "mag" else pag_of(mag_of(source))
    else:
        source = random_diagram(rng, 5, 0.55)
        g = cpdag_of(source)
        if kind == "pdag":
            known = [edge for edge in source.edges if rng.random() < 0.3]
            rest = [e for e in g.edges if {e[0], e[2]} not in [{a, b} for a, _, b in known]]
            g = Graph("pdag", g.nodes, known + rest)
    *earlier, last = (node for node in topological_order(source) if node in g.observed)
    x = frozenset(rng.sample(earlier, rng.choice([1, 1, 2])))
    return g, x, frozenset([last]), subsets(set(earlier) - x)
