"""From a DAG to its Markov equivalence class, and from a class to one of its DAGs."""

from collections import deque

from causaldsl.graphs.graph import NO_NODES, Edge, Graph, Nodes
from causaldsl.graphs.marks import Marks
from causaldsl.graphs.reach import topological_order


def cpdag_of(dag: Graph) -> Graph:
    """The CPDAG of a DAG, all of whose nodes count as observed.

    Compelled edges are labelled as in Chickering (1995), "A transformational characterization of
    equivalent Bayesian network structures".
    """
    rank = {node: i for i, node in enumerate(topological_order(dag))}
    parents: dict[str, set[str]] = {node: set() for node in rank}
    for a, _, b in dag.edges:
        parents[b].add(a)
    compelled: dict[str, set[str] | Nodes] = dict.fromkeys(rank, NO_NODES)
    for node, own in parents.items():
        if own:
            last = max(own, key=rank.__getitem__)
            reversible = compelled[last] <= own and len(own - parents[last]) == 1
            compelled[node] = compelled[last] if reversible else own
    edges: list[Edge] = [(a, "->" if a in compelled[b] else "--", b) for a, _, b in dag.edges]
    return Graph("cpdag", dag.nodes, edges)


def dag_in(pdag: Graph) -> Graph | None:
    """A DAG with the adjacencies, arrows and unshielded colliders of a PDAG or CPDAG, if any."""
    rank = {node: i for i, node in enumerate(sinks_first(pdag))}
    if len(rank) < len(pdag.nodes):
        return None
    edges: list[Edge] = [(a, "->" if rank[a] > rank[b] else "<-", b) for a, _, b in pdag.edges]
    return Graph("dag", pdag.nodes, edges)


def sinks_first(pdag: Graph) -> list[str]:
    """The nodes, children first in some DAG of the PDAG. If it has none, some are left out.

    Dor and Tarsi (1992), "A simple algorithm to construct a consistent extension of a partially
    oriented graph". A node is looked at again only when it has lost a neighbour.
    """
    marks = Marks.of(pdag)
    adjacent, children, undirected = marks.adjacent, marks.tails, marks.circles
    order = []
    queue = deque(sorted(adjacent, reverse=True))
    queued = set(queue)
    while queue:
        node = queue.popleft()
        queued.remove(node)
        near = adjacent[node]
        if children[node] or any(
            len(near & adjacent[other]) < len(near) - 1 for other in undirected[node]
        ):
            continue
        order.append(node)
        for other in near:
            adjacent[other].remove(node)
            children[other].discard(node)
            undirected[other].discard(node)
        queue.extend(sorted(near - queued))
        queued |= near
    return order
