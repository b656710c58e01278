"""From a DAG to its Markov equivalence class, and from a class to one of its DAGs."""

from causaldsl.graphs.graph import Edge, Graph
from causaldsl.graphs.peeling import peel


def cpdag_of(dag: Graph) -> Graph:
    """The CPDAG of a DAG, all of whose nodes count as observed.

    Compelled edges are labelled as in Chickering (1995), "A transformational characterization of
    equivalent Bayesian network structures".
    """
    parents: dict[str, set[str]] = {node: set() for node in dag.nodes}
    children: dict[str, list[str]] = {node: [] for node in dag.nodes}
    for a, _, b in dag.edges:
        parents[b].add(a)
        children[a].append(b)
    compelled = dict(parents)
    waiting = {node: len(own) for node, own in parents.items()}
    # A topological sort of its own, since each node is labelled from the parent that frees it.
    order = [node for node, count in waiting.items() if count == 0]
    for last in order:
        for node in children[last]:
            waiting[node] -= 1
            if waiting[node] == 0:
                order.append(node)
                if compelled[last] <= parents[node] and len(parents[node] - parents[last]) == 1:
                    compelled[node] = compelled[last]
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
    oriented graph".
    """
    adjacent = {node: {other for _, other in pdag.around[node]} for node in pdag.nodes}
    children = {node: set(pdag.children(node)) for node in pdag.nodes}
    undirected = {node: set(pdag.linked(node, "--")) for node in pdag.nodes}

    def can_be_sink(node: str) -> bool:
        near = adjacent[node]
        return near.isdisjoint(children[node]) and all(
            len(near & adjacent[other]) == len(near) - 1 for other in near & undirected[node]
        )

    return peel(adjacent, can_be_sink)
