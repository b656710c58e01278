"""Which Q-factors the observed joint determines (Tian and Pearl 2002; Huang and Valtorta 2006).

Q[C] is P(c | do(everything else)). It follows from Q[T] if C is ancestral in T, by summing, or a
union of districts of T, by the chain rule.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.graphs.latent_projection import Margin
from causaldsl.identification.calculus import Goal

Tower: TypeAlias = tuple[Nodes, ...]
"""Ever smaller sets from the observed variables down, each a union of districts of an ancestral
subset of the one before. The Q-factor of every one is identified."""


class Obstacle(NamedTuple):
    """A district whose Q-factor is not identified, inside a larger one that it cannot leave."""

    inner: Nodes
    outer: Nodes


def causes(margin: Margin, goal: Goal) -> Nodes:
    """The variables whose mechanisms bear on the goal."""
    return margin.ancestors(goal.outcomes | goal.given, margin.visible - goal.do)


def towers(margin: Margin, targets: Iterable[Nodes]) -> Iterator[Tower | Obstacle]:
    """Towers whose last sets divide the targets between them, or what stands in the way."""
    pending: list[tuple[Nodes, Tower]] = [(target, (margin.visible,)) for target in targets]
    while pending:
        target, tower = pending.pop()
        around = margin.districts(margin.ancestors(target, tower[-1]), meeting=target)
        if settled := NO_NODES.union(*(district for district in around if district <= target)):
            yield (*tower, settled)
        for district in around:
            if district == tower[-1] and not settled:
                pieces = margin.districts(target)
                if len(pieces) == 1:
                    yield Obstacle(target, district)
                else:
                    pending += [(piece, tower) for piece in pieces]
            elif not district <= target:
                pending.append((target & district, (*tower, district)))


def find_obstacle(margin: Margin, core: Goal) -> Obstacle | None:
    """What keeps a goal in core form from being identified, if anything does."""
    found = towers(margin, [causes(margin, core)])
    return next((item for item in found if isinstance(item, Obstacle)), None)


def blocks_in_order(margin: Margin, group_of: Mapping[str, int]) -> list[Nodes]:
    """The variables in a topological order with few changes of group, cut at each change.

    Where there is a choice the lowest group goes first.
    """
    graph, hidden = margin.graph, -1
    region = margin.with_hidden_causes(frozenset(group_of))
    waiting = {node: sum(parent in region for parent in graph.parents(node)) for node in region}
    ready: defaultdict[int, list[str]] = defaultdict(list)
    for node in region:
        if not waiting[node]:
            ready[group_of.get(node, hidden)].append(node)
    blocks = []
    while ready:
        group, block = min(ready), []
        while queue := ready.pop(hidden, None) or ready.pop(group, None):
            block += queue
            for child in (c for node in queue for c in graph.children(node) if c in region):
                waiting[child] -= 1
                if not waiting[child]:
                    ready[group_of.get(child, hidden)].append(child)
        blocks.append(margin.visible.intersection(block))
    return [block for block in blocks if block]
