"""Whether a graph that knowledge has oriented further still has a member, and why not."""

from causaldsl.errors import LimitError
from causaldsl.graphs.cpdag import sinks_first
from causaldsl.graphs.cycles import chordless_cycle
from causaldsl.graphs.flaws import Flaw, cycle_flaw, edges_between, mag_flaw, show
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.marks import LINKS, Mark, Marks
from causaldsl.graphs.meek import MEEK
from causaldsl.graphs.orientation import Clash, Orientation, Rules
from causaldsl.graphs.pag import as_pdag, mag_in
from causaldsl.graphs.zhang import ZHANG

_FORCED = "the marks force others, and then "
_SEARCH_BUDGET = 500_000
"""How many edges the search for a MAG may look at, over all the graphs that it tries."""


def consequences(graph: Graph, rules: Rules) -> Graph | Flaw:
    """The graph closed under the rules, unless that overturns a mark or makes a new collider."""
    marks = Marks.of(graph)
    state = Orientation(
        marks, allows=lambda a, b, mark: mark != "head" or not marks.makes_collider(a, b)
    )
    state.close(rules)
    return _explain(graph, marks, state.clashes[0]) if state.clashes else marks.to_graph(graph.kind)


def _explain(graph: Graph, marks: Marks, clash: Clash) -> Flaw:
    a, b, mark = clash.blocked
    if marks.mark(a, b) != "circle":
        edges = edges_between(graph, [(a, b)])
        need = "an arrowhead" if mark == "head" else "a tail"
        return Flaw(f"the edges around it force {need} at {b} on {show(edges[0])}", edges)
    c = min(marks.heads[b] - marks.adjacent[a])
    collider = f"{a} {LINKS[marks.mark(b, a), 'head']} {b} {marks.link(b, c)} {c}"
    if graph.kind in ("cpdag", "pdag"):
        collider = f"{a} -> {b} <- {c}"
    message = f"the other edges force the collider {collider}, which the graph does not have"
    return Flaw(message, edges_between(graph, [(a, b), (b, c)]))


def why_no_dag(pdag: Graph) -> Flaw:
    """What is wrong with a PDAG or CPDAG that has no DAG."""
    if flaw := chordless_flaw(pdag):
        return flaw
    closed = consequences(pdag, MEEK)
    if isinstance(closed, Flaw):
        return closed
    if flaw := cycle_flaw(closed):
        return flaw.as_written(pdag, _FORCED)
    stuck = _stuck_edges(pdag)
    listing = ", ".join(map(show, stuck[:12])) + ", …" * (len(stuck) > 12)
    return Flaw(
        f"these edges cannot be directed without a cycle or a new collider: {listing}", stuck
    )


def chordless_flaw(graph: Graph) -> Flaw | None:
    """A cycle of undecided edges in which no two nodes but the neighbours are adjacent."""
    cycle = chordless_cycle(graph, "o-o" if graph.kind == "pag" else "--")
    if cycle is None or len(graph.subgraph(cycle.nodes).edges) > len(cycle.links):
        return None
    why = "it cannot be directed without a directed cycle or a new collider"
    return Flaw.along(cycle, f"the cycle {cycle} has no chord, so {why}")


def _stuck_edges(pdag: Graph) -> tuple[Edge, ...]:
    return pdag.subgraph(set(pdag.nodes).difference(sinks_first(pdag))).edges


def find_member(pmg: Graph) -> Graph | Flaw:
    """A MAG with all of a PMG's heads and tails and no new unshielded collider, or why not.

    The rules are not complete under knowledge, so where the usual choice of marks fails, both
    marks are tried for a circle at fault. That search has a budget: past it, a LimitError.
    """
    untried, first_flaw = [pmg], None
    for _ in range(10 + _SEARCH_BUDGET // (len(pmg.edges) + 50)):
        outcome, alternatives = _try(untried.pop())
        if isinstance(outcome, Graph):
            return outcome
        if first_flaw is None:
            preface = "no choice of marks for the circles gives a MAG; in the first one tried, "
            first_flaw = outcome.as_written(pmg, preface if alternatives else "")
        untried += alternatives
        if not untried:
            return first_flaw
    raise LimitError(
        "the search for a MAG that fits these marks was cut short; settle more circles"
    )


def _try(pmg: Graph) -> tuple[Graph | Flaw, list[Graph]]:
    """A member; or a flaw, and graphs with fewer circles among which any member must be."""
    closed = consequences(pmg, ZHANG)
    if isinstance(closed, Flaw):
        return closed, []
    if flaw := mag_flaw(closed):
        return flaw.as_written(pmg, _FORCED), []
    guess = mag_in(closed)
    flaw = mag_flaw(guess) if guess else cycle_flaw(as_pdag(closed)) or why_no_dag(as_pdag(closed))
    if flaw is None:
        assert guess is not None
        return guess, []
    suspects = (*flaw.as_written(closed, "").edges, *closed.edges)
    a, _, b = next(edge for edge in suspects if edge[1].startswith("o"))
    return flaw, [with_mark(closed, b, a, "tail"), with_mark(closed, b, a, "head")]


def with_mark(pmg: Graph, a: str, b: str, mark: Mark) -> Graph:
    """The graph with the mark at b on the edge from a."""
    marks = Marks.of(pmg)
    marks.put(a, b, mark)
    return marks.to_graph("pmg")
