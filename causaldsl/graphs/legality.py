"""Whether a graph is legal for its kind and, if it is not, the cycle or path at fault.

A PDAG or PMG is legal if it has a member, so the search for one is here too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from causaldsl.graphs.cpdag import MEEK, cpdag_of, dag_in, sinks_first
from causaldsl.graphs.graph import STRUCTURAL_KINDS, Edge, Graph, GraphKind, Link, canonical
from causaldsl.graphs.mag import InducedPairs, inducing_path
from causaldsl.graphs.orientation import (
    LINKS,
    Clash,
    EdgeMarks,
    Mark,
    Orientation,
    OrientationRules,
)
from causaldsl.graphs.pag import ZHANG, as_pdag, mag_in, pag_of
from causaldsl.graphs.reach import (
    Ancestry,
    Path,
    WalkSearch,
    chordless_cycle,
    directed_cycle,
    directed_path,
)
from causaldsl.limits import current_limits, limit_error

_ALL_LINKS: tuple[Link, ...] = ("->", "<->", "--", "o->", "o-o", "o--")
_ALLOWED: Mapping[GraphKind, tuple[Link, ...]] = {
    "dag": ("->",),
    "admg": ("->", "<->"),
    "cpdag": ("->", "--"),
    "pdag": ("->", "--"),
    "mag": ("->", "<->", "--"),
    "pag": _ALL_LINKS,
    "pmg": _ALL_LINKS,
    "cyclic": ("->", "<->"),
    "cpag": _ALL_LINKS,
}


@dataclass(frozen=True, slots=True)
class Flaw:
    """Why a graph is not legal, and those of its edges that are at fault."""

    message: str
    edges: tuple[Edge, ...]

    @classmethod
    def along(cls, path: Path, message: str) -> "Flaw":
        """The flaw whose edges are those of a path."""
        steps = zip(path.nodes, path.links, path.nodes[1:], strict=False)
        return cls(message, tuple(canonical(*step) for step in steps))

    def as_written(self, graph: Graph, preface: str) -> "Flaw":
        """A flaw of some orientation of the graph, stated in the graph's own edges."""
        return Flaw(preface + self.message, edges_between(graph, (e[::2] for e in self.edges)))


def edges_between(graph: Graph, pairs: Iterable[tuple[str, str]]) -> tuple[Edge, ...]:
    """The graph's edges between the given pairs of nodes."""
    wanted = set(map(frozenset, pairs))
    return tuple(edge for edge in graph.edges if frozenset(edge[::2]) in wanted)


def format_edge(edge: Edge) -> str:
    """An edge as users write it."""
    return " ".join(edge)


def edge_flaw(graph: Graph) -> Flaw | None:
    """A self-loop, an edge that the kind does not have, or a second edge on a pair."""
    kind, allowed = graph.kind.upper(), _ALLOWED[graph.kind]
    first: dict[frozenset[str], Edge] = {}
    for edge in graph.edges:
        a, link, b = edge
        if a == b:
            return Flaw(f"{format_edge(edge)} joins a variable to itself", (edge,))
        if link not in allowed:
            return Flaw(f"{format_edge(edge)} is not allowed: {_edges_of_kind(graph)}", (edge,))
        # In a diagram the only illegal pair of edges is a cycle, and is shown as one.
        is_summary = graph.kind not in STRUCTURAL_KINDS
        if is_summary and (other := first.setdefault(frozenset((a, b)), edge)) != edge:
            twice = f"{format_edge(other)} and {format_edge(edge)} join the same two variables"
            return Flaw(f"{twice}, which a {kind} does with one edge at most", (other, edge))
    return None


def _edges_of_kind(graph: Graph) -> str:
    name = {"admg": "an ADMG", "cyclic": "a cyclic graph"}.get(
        graph.kind, f"a {graph.kind.upper()}"
    )
    return f"the edges of {name} are {', '.join(_ALLOWED[graph.kind])}"


def cycle_flaw(graph: Graph) -> Flaw | None:
    """A directed cycle."""
    cycle = directed_cycle(graph)
    return Flaw.along(cycle, f"the arrows form a cycle: {cycle}") if cycle else None


def mag_flaw(graph: Graph) -> Flaw | None:
    """A violation of ancestrality or maximality among the edges without circles."""
    flaw = cycle_flaw(graph) or head_at_undirected(graph)
    if flaw:
        return flaw
    induced = InducedPairs(graph)
    return almost_directed_cycle(graph, induced.ancestry) or not_maximal(graph, induced)


def head_at_undirected(graph: Graph) -> Flaw | None:
    """An arrowhead at an end of an undirected edge."""
    for b in sorted({node for edge in graph.edges if edge[1] == "--" for node in edge[::2]}):
        for link, c in graph.around[b]:
            if link in ("<-", "<->", "<-o"):
                path = Path((graph.linked(b, "--")[0], b, c), ("--", link))
                return Flaw.along(path, f"an arrowhead meets an undirected edge: {path}")
    return None


def almost_directed_cycle(graph: Graph, ancestry: Ancestry) -> Flaw | None:
    """A bidirected edge between a node and one of its ancestors."""
    for a in ancestry.nodes:
        for b in graph.linked(a, "<->"):
            if ancestry.is_ancestor(a, b) and (path := directed_path(graph, a, {b})):
                cycle = Path((*path.nodes, a), (*path.links, "<->"))
                message = f"{a} <-> {b} says that {a} is no ancestor of {b}, but it is: {cycle}"
                return Flaw.along(cycle, message)
    return None


def not_maximal(graph: Graph, induced: InducedPairs) -> Flaw | None:
    """An inducing path between two nodes that are not adjacent."""
    for a, b in map(sorted, induced):
        if path := inducing_path(graph, a, b):
            why = f"nothing blocks the inducing path {path}"
            return Flaw.along(path, f"{a} and {b} must be adjacent, since {why}")
    return None


def find_flaw(graph: Graph) -> Flaw | None:
    """The first reason why the graph is not legal for its kind, or None if it is legal.

    - A DAG or ADMG has no directed cycle, and a MAG is ancestral and maximal.
    - A CPDAG is the class of some DAG, and a PAG that of some MAG, mark for mark.
    - A PDAG has a DAG, and a PMG a MAG, with the same adjacencies and unshielded colliders that
      keeps every mark already decided. Neither needs to be closed under the orientation rules,
      and a PMG may leave open whether a discriminating path has a collider.
    - Any cyclic graph is legal. Of a CPAG it is checked only that its marks agree on ancestry.

    A PMG or an illegal PAG can need a search, which raises a LimitError if its budget is spent.
    """
    if flaw := edge_flaw(graph):
        return flaw
    match graph.kind:
        case "dag" | "admg":
            return cycle_flaw(graph)
        case "cpdag" | "pdag":
            return cycle_flaw(graph) or _pattern_flaw(graph)
        case "mag":
            return mag_flaw(graph)
        case "pag":
            return mag_flaw(graph) or _pag_flaw(graph)
        case "pmg":
            outcome = mag_flaw(graph) or find_member(graph)
            return outcome if isinstance(outcome, Flaw) else None
        case "cyclic":
            return None
        case "cpag":
            return _ancestry_flaw(graph)


def _ancestry_flaw(cpag: Graph) -> Flaw | None:
    """An arrowhead that denies what a chain of tails says."""
    tails: tuple[Link, ...] = ("->", "--", "--o")
    for a in sorted(cpag.nodes):
        search = WalkSearch(cpag, [a], lambda came, node, link, other: link in tails)
        if path := search.walk_to(cpag.linked(a, "<-", "<->", "<-o")):
            b = path.nodes[-1]
            message = f"an arrowhead says that {a} is no ancestor of {b}, but it is: {path}"
            return Flaw(message, edges_between(cpag, [*pairwise(path.nodes), (a, b)]))
    return None


def _pattern_flaw(graph: Graph) -> Flaw | None:
    dag = dag_in(graph)
    if dag is None:
        return why_no_dag(graph)
    return _differs_from_class(graph, cpdag_of(dag)) if graph.kind == "cpdag" else None


def _pag_flaw(pag: Graph) -> Flaw | None:
    member = chordless_flaw(pag) or find_member(pag)
    return member if isinstance(member, Flaw) else _differs_from_class(pag, pag_of(member))


def _differs_from_class(graph: Graph, proper: Graph) -> Flaw | None:
    """The first edge that is not as in the graph's equivalence class."""
    right = min(set(proper.edges).difference(graph.edges), default=None)
    if right is None:
        return None
    edges = edges_between(graph, [right[::2]])
    loose = "pdag" if graph.kind == "cpdag" else "pmg"
    drawn, implied = format_edge(edges[0]), format_edge(right)
    return Flaw(
        f"{drawn} must be {implied} in a {graph.kind.upper()}, which shows exactly "
        f"what its adjacencies and colliders imply; for other orientations write 'graph {loose}'",
        edges,
    )


_FORCED = "the marks force others, and then "


def close_under_rules(graph: Graph, rules: OrientationRules) -> Graph | Flaw:
    """The graph closed under the rules, or the flaw if they overturn a mark or add a collider."""
    marks = EdgeMarks.of(graph)
    state = Orientation(
        marks, allows=lambda a, b, mark: mark != "head" or not marks.makes_collider(a, b)
    )
    state.close(rules)
    return _explain(graph, marks, state.clashes[0]) if state.clashes else marks.to_graph(graph.kind)


def _explain(graph: Graph, marks: EdgeMarks, clash: Clash) -> Flaw:
    a, b, mark = clash.blocked
    if marks.mark(a, b) != "circle":
        edges = edges_between(graph, [(a, b)])
        need = "an arrowhead" if mark == "head" else "a tail"
        return Flaw(f"the edges around it force {need} at {b} on {format_edge(edges[0])}", edges)
    c = min(marks.heads[b] - marks.adjacent[a])
    collider = f"{a} {LINKS[marks.mark(b, a), 'head']} {b} {marks.link(b, c)} {c}"
    if graph.kind in ("cpdag", "pdag"):
        collider = f"{a} -> {b} <- {c}"
    message = f"the other edges force the collider {collider}, which the graph does not have"
    return Flaw(message, edges_between(graph, [(a, b), (b, c)]))


def why_no_dag(pdag: Graph) -> Flaw:
    """Why a PDAG or CPDAG has no consistent extension."""
    if flaw := chordless_flaw(pdag):
        return flaw
    closed = close_under_rules(pdag, MEEK)
    if isinstance(closed, Flaw):
        return closed
    if flaw := cycle_flaw(closed):
        return flaw.as_written(pdag, _FORCED)
    stuck = _unorientable_edges(pdag)
    listing = ", ".join(map(format_edge, stuck[:12]))
    if len(stuck) > 12:
        listing += ", …"
    return Flaw(
        f"these edges cannot be directed without a cycle or a new collider: {listing}", stuck
    )


def chordless_flaw(graph: Graph) -> Flaw | None:
    """A chordless cycle of undecided edges, which no member can orient."""
    cycle = chordless_cycle(graph, "o-o" if graph.kind == "pag" else "--")
    if cycle is None or len(graph.subgraph(cycle.nodes).edges) > len(cycle.links):
        return None
    why = "it cannot be directed without a directed cycle or a new collider"
    return Flaw.along(cycle, f"the cycle {cycle} has no chord, so {why}")


def _unorientable_edges(pdag: Graph) -> tuple[Edge, ...]:
    return pdag.subgraph(set(pdag.nodes).difference(sinks_first(pdag))).edges


def find_member(pmg: Graph) -> Graph | Flaw:
    """A MAG with all of a PMG's heads and tails and no new unshielded collider, or why not.

    Zhang's rules are not complete under background knowledge. So where his construction of a MAG
    fails, the search backtracks over both marks for a circle of the flaw. Past the limit
    `mag_search_edges` it raises a LimitError.
    """
    untried, first_flaw = [pmg], None
    for _ in range(10 + current_limits().mag_search_edges // (len(pmg.edges) + 50)):
        outcome, alternatives = _member_or_branches(untried.pop())
        if isinstance(outcome, Graph):
            return outcome
        if first_flaw is None:
            preface = "no choice of marks for the circles gives a MAG; in the first one tried, "
            first_flaw = outcome.as_written(pmg, preface if alternatives else "")
        untried += alternatives
        if not untried:
            return first_flaw
    raise limit_error(
        "mag_search_edges",
        "the search for a MAG that fits these marks was cut short; settle more circles",
    )


def _member_or_branches(pmg: Graph) -> tuple[Graph | Flaw, list[Graph]]:
    """A member; or a flaw, and the PMGs with one more mark in which any member must lie."""
    closed = close_under_rules(pmg, ZHANG)
    if isinstance(closed, Flaw):
        return closed, []
    if flaw := mag_flaw(closed):
        return flaw.as_written(pmg, _FORCED), []
    guess = mag_in(closed)
    if guess is None:
        flaw = cycle_flaw(as_pdag(closed)) or why_no_dag(as_pdag(closed))
    elif (flaw := mag_flaw(guess)) is None:
        return guess, []
    suspects = (*flaw.as_written(closed, "").edges, *closed.edges)
    a, _, b = next(edge for edge in suspects if edge[1].startswith("o"))
    return flaw, [with_mark(closed, b, a, "tail"), with_mark(closed, b, a, "head")]


def with_mark(pmg: Graph, a: str, b: str, mark: Mark) -> Graph:
    """The graph with the mark at b on the edge from a."""
    marks = EdgeMarks.of(pmg)
    marks.put(a, b, mark)
    return marks.to_graph("pmg")
