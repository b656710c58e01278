"""Witnesses for an equivalence class: each model is one of some diagram in the class.

A cyclic graph counts as the class of its acyclic parts.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, islice

from causaldsl.errors import LimitError, ProofError
from causaldsl.graphs.cpdag import close_pdag, dag_in, with_arrows
from causaldsl.graphs.equivalence import is_diagram_of
from causaldsl.graphs.graph import PATTERN_KINDS, Edge, Graph, Nodes
from causaldsl.graphs.invariance import ambiguous_nodes
from causaldsl.graphs.latent_projection import latent_projection
from causaldsl.graphs.legality import find_member, with_mark
from causaldsl.graphs.loops import components
from causaldsl.graphs.possibilities import PossibleDiagrams
from causaldsl.graphs.reach import WalkSearch, ancestors
from causaldsl.graphs.subsets import shrink
from causaldsl.identification.certificates.witness import Witness
from causaldsl.identification.certificates.witness_checker import check_witness
from causaldsl.identification.estimands.expressions import CounterfactualProbability
from causaldsl.identification.estimands.terms import Goal
from causaldsl.identification.queries.leaves import variables_named
from causaldsl.identification.refusals.certificates import find_witness
from causaldsl.identification.refusals.parity_models import find_counterexample
from causaldsl.identification.refusals.witness_search import WitnessSearch
from causaldsl.identification.solvers.answer import SolverResult, has_plan, query_terms, solve_query
from causaldsl.ir.model import Model
from causaldsl.limits import current_limits

_MEMBERS_TRIED = 64
_PAIRS_TRIED = 40
_CONFOUNDERS_TRIED = 50


def find_class_witness(result: SolverResult) -> Witness | None:
    """A witness within one diagram of the class or, failing that, across two."""
    model, query = result.model, result.asked
    possible = PossibleDiagrams(model.graph)
    if possible.selection_edge(model.graph.nodes):
        return None
    nodes, members = _relevant_nodes(result, possible), list[Graph]()
    with suppress(LimitError):
        for member in islice(_members(model.graph, nodes), _MEMBERS_TRIED):
            members.append(member)
            if model.graph.kind in PATTERN_KINDS and len(members) > 1:
                continue
            for diagram in _confounded(result, member, nodes):
                within = replace(model, graph=diagram)
                if not has_plan(within, query.formula) and (
                    witness := _of_class(result, solve_query(within, query, shorten=False))
                ):
                    return witness
    search, pairs = WitnessSearch(model, query.formula), combinations(members, 2)
    if len(nodes) > current_limits().witness_variables:
        return None
    return next(filter(None, (search.between(p, nodes) for p in islice(pairs, _PAIRS_TRIED))), None)


def find_loop_witness(result: SolverResult) -> Witness | None:
    """A witness for a cyclic graph, in one acyclic part of it or in two."""
    model, query, graph = result.model, result.asked, latent_projection(result.model.graph)
    if graph.selection or model.domains or model.interventions:
        return None
    named = variables_named(model, query.formula)
    opened = islice(_acyclic_parts(graph.subgraph(ancestors(graph, named)), named), _MEMBERS_TRIED)
    parts = [Graph.diagram(graph.nodes, edges) for edges in dict.fromkeys(opened)]
    with suppress(LimitError):
        for diagram in parts:
            within = Model(diagram, model.kinds, sources=model.sources, queries=model.queries)
            if not has_plan(within, query.formula) and (
                witness := _of_class(result, solve_query(within, query, shorten=False))
            ):
                return witness
    # Among the named variables alone, an arrow may point either way.
    inner = {part.subgraph(named).edges: part for part in parts}.values()
    search, pairs = (
        WitnessSearch(model, query.formula),
        islice(combinations(inner, 2), _PAIRS_TRIED),
    )
    if len(named) > current_limits().witness_variables:
        return None
    return next(filter(None, (search.between(pair, named) for pair in pairs)), None)


def _acyclic_parts(graph: Graph, named: Nodes) -> Iterator[tuple[Edge, ...]]:
    """The edges that are left when each loop is opened at one member, the named ones first."""
    loop_of = components(graph)
    for first in sorted(graph.nodes, key=lambda node: (node not in named, node)):
        search = WalkSearch(graph, [first], lambda came, node, link, other: link == "->")
        order = dict.fromkeys([*(node for _, node in search.arrivals()), *sorted(graph.nodes)])
        rank = {node: place for place, node in enumerate(order)}
        yield tuple(
            (a, link, b)
            for a, link, b in graph.edges
            if link == "<->" or b not in loop_of[a] or rank[a] < rank[b]
        )


def _of_class(result: SolverResult, in_diagram: SolverResult) -> Witness | None:
    if in_diagram.identified:
        return None
    witness = find_witness(in_diagram.model, result.asked.formula, find_counterexample(in_diagram))
    if witness is None:
        return None
    first, second = (replace(finite, diagram=in_diagram.model.graph) for finite in witness.pair)
    witness = replace(witness, model=result.model, pair=(first, second))
    with suppress(ProofError):
        check_witness(witness)
        return witness
    return None


def _relevant_nodes(result: SolverResult, possible: PossibleDiagrams) -> Nodes:
    """The nodes whose undecided marks can matter. In a CPDAG or PDAG, a minimal such set."""
    graph, named = possible.graph, variables_named(result.model, result.asked.formula)
    causes = possible.ancestors(named)
    terms = [term for _, term in query_terms(result.query)] if result.query is not None else []
    if graph.kind not in PATTERN_KINDS or any(
        isinstance(t, CounterfactualProbability) for t in terms
    ):
        return causes
    closed, goals = close_pdag(graph), [Goal.of(term.term) for term in terms]

    def is_open(nodes: Nodes) -> bool:
        part = closed.subgraph(nodes | named)
        smaller = PossibleDiagrams(Graph("pdag", part.nodes, part.edges))
        return any(ambiguous_nodes(smaller, *goal[:3]) for goal in goals)

    return named | shrink(sorted(causes - named), is_open) if is_open(causes) else causes


def _members(graph: Graph, nodes: Nodes) -> Iterator[Graph]:
    """DAGs or MAGs of the class that differ in their marks among the nodes."""
    if graph.kind in PATTERN_KINDS:
        yield from _orientations(close_pdag(graph), nodes)
        return
    found = [PossibleDiagrams(graph).member]
    yield Graph.diagram(graph.nodes, found[0].edges)
    circles = [(a, b) for a, link, b in graph.subgraph(nodes).edges if link.startswith("o")]
    circles += [(b, a) for a, link, b in graph.subgraph(nodes).edges if link == "o-o"]
    for near, far in circles:
        for mark in ("tail", "head"):
            pointed = with_mark(with_mark(graph, near, far, "head"), far, near, mark)
            if isinstance(member := find_member(pointed), Graph) and member not in found:
                found.append(member)
                yield Graph.diagram(graph.nodes, member.edges)


def _orientations(pdag: Graph, nodes: Nodes) -> Iterator[Graph]:
    """Either direction of an undirected edge in a closed PDAG leaves a DAG (Meek 1995)."""
    undirected = [(a, b) for a, link, b in pdag.subgraph(nodes).edges if link == "--"]
    if undirected:
        for arrow in (undirected[0], undirected[0][::-1]):
            yield from _orientations(close_pdag(with_arrows(pdag, [arrow])), nodes)
    elif dag := dag_in(pdag):
        yield Graph.diagram(dag.nodes, dag.edges)


def _confounded(result: SolverResult, member: Graph, nodes: Nodes) -> Iterator[Graph]:
    """The member, and diagrams that add hidden causes to its invisible arrows (Zhang 2008)."""
    yield member
    graph = result.model.graph
    if graph.kind in PATTERN_KINDS:
        return
    in_mag = PossibleDiagrams(Graph("mag", member.nodes, member.edges))
    named = variables_named(result.model, result.asked.formula)
    arrows = [(a, b) for a, link, b in member.edges if link == "->" and b in nodes]
    invisible = [(a, b) for a, b in arrows if not in_mag.is_unconfounded(a, b)]
    invisible.sort(key=lambda arrow: arrow[0] not in named)
    together = member
    for a, b in invisible[:_CONFOUNDERS_TRIED]:
        edge: Edge = (a, "<->", b)
        for base in dict.fromkeys([member, together]):
            diagram = Graph.diagram(base.nodes, [*base.edges, edge])
            if is_diagram_of(diagram, graph):
                together = diagram if base is together else together
                yield diagram
