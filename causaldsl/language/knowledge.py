"""Knowledge for discovery: `tiers` and `forbid`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from lark import Token, Tree

from causaldsl.graphs.graph import Edge, Graph, canonical
from causaldsl.graphs.loops import components
from causaldsl.ir.model import Forbidden, Tiers
from causaldsl.ir.names import listing, shown
from causaldsl.language.parser import parts
from causaldsl.language.scope import SymbolTable
from causaldsl.language.structure import Edges, expand
from causaldsl.language.text import Text


def read_tiers(scope: SymbolTable, statements: Iterable[Tree[Token]]) -> tuple[Tiers, ...]:
    """Read `tiers a, b < c`."""
    found: dict[Tiers, None] = {}
    for statement in statements:
        seen: set[str] = set()
        tiers: list[set[str]] = []
        for tier in parts(statement):
            tiers.append(set())
            for word in parts(tier):
                if (name := scope.introduce(word)) in seen:
                    scope.text.error(word, f"{shown(name)} is listed twice in these tiers")
                else:
                    seen.add(name)
                    tiers[-1].add(name)
        if len(tiers) < 2:
            scope.text.error(statement, "there is only one tier", "part tiers with '<'")
        found[Tiers(tuple(map(frozenset, tiers)), span=scope.text.span(statement))] = None
    return tuple(found)


def read_forbidden(scope: SymbolTable, statements: Iterable[Tree[Token]]) -> tuple[Forbidden, ...]:
    """Read `forbid a -> b` and `forbid a -- b`."""
    found: dict[Forbidden, None] = {}
    for statement in statements:
        for (a, link, b), word in expand(scope, statement):
            if link == "->" or link == "--":
                found[Forbidden(a, link, b, span=scope.text.span(word))] = None
            else:
                hint = "forbid a -> b rules out a direct cause, and forbid a -- b any edge"
                scope.text.error(word, f"'{word}' cannot be forbidden", hint)
    return tuple(found)


def check_forbidden(text: Text, edges: Edges, forbidden: Sequence[Forbidden]) -> None:
    """Report edges that the file both has and forbids."""
    if not forbidden:
        return
    rules: dict[Edge, Forbidden] = {
        (rule.first, rule.link, rule.second): rule for rule in forbidden
    }
    for (a, link, b), place in edges.items():
        rule = rules.get(canonical(a, "--", b))
        if link == "->" or (link == "--" and (b, "->", a) in rules):
            rule = rule or rules.get((a, "->", b))
        if rule:
            line = text.span(rule).line
            text.error(place, f"line {line} forbids this edge between {shown(a)} and {shown(b)}")


def check_tiers(text: Text, graph: Graph, edges: Edges, orders: Sequence[Tiers]) -> None:
    """Report arrows that lead into an earlier tier, and tiers that contradict each other."""
    if not orders:
        return
    ranks: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for index, order in enumerate(orders):
        for rank, tier in enumerate(order.tiers):
            for name in tier:
                ranks[name][index] = rank
    consistent = []
    for a, link, b in graph.edges:
        shared = sorted(ranks[a].keys() & ranks[b].keys()) if link == "->" else []
        if broken := [index for index in shared if ranks[a][index] > ranks[b][index]]:
            line = text.span(orders[broken[0]]).line
            message = (
                f"{shown(a)} cannot cause {shown(b)}, which line {line} puts in an earlier tier"
            )
            text.error(edges[a, link, b], message)
        elif link == "->":
            consistent.append((a, b))
    if graph.kind == "cyclic":  # One member stands for each loop.
        first = {name: min(own) for name, own in components(graph).items()}
        consistent = [(first[a], first[b]) for a, b in consistent if first[a] != first[b]]
        orders = [
            replace(each, tiers=tuple(frozenset(first[v] for v in tier) for tier in each.tiers))
            for each in orders
        ]
    _check_one_order(text, consistent, orders)


def _check_one_order(text: Text, arrows: list[tuple[str, str]], orders: Sequence[Tiers]) -> None:
    # A node for each '<' keeps this linear, where joining the tiers pairwise would not be.
    sorter: TopologicalSorter[str | tuple[int, int]] = TopologicalSorter()
    for cause, effect in arrows:
        sorter.add(effect, cause)
    for index, order in enumerate(orders):
        for rank, tier in enumerate(map(sorted, order.tiers)):
            sorter.add((index, rank + 1), *tier)
            for name in tier:
                sorter.add(name, (index, rank))
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        if involved := [node[0] for node in cycle if isinstance(node, tuple)]:
            names = [node for node in cycle[:-1] if isinstance(node, str)]
            message = "these tiers contradict other tiers or arrows"
            hint = f"each of these would come before the next: {listing([*names, names[0]])}"
            text.error(orders[max(involved)], message, hint)
