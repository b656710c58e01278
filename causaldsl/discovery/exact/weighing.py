"""Every test of independence among a few variables, weighted (Hyttinen, Eberhardt, Järvisalo 2014).

A test with the score z, against the threshold t, has the weight |z² − t²| / 2. With t² = log n that
is BIC's approximation to the log Bayes factor. A graph costs the weight of those it contradicts.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from causaldsl.discovery.constraint.search import ConstraintSearch
from causaldsl.discovery.context import SearchContext
from causaldsl.graphs.graph import Edge, Graph
from causaldsl.independence.interface import PADDING
from causaldsl.independence.registry import IndependenceTestLike
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Flags, Indices
from causaldsl.kernels.separations import CHILDREN, SPOUSES, Constraints, toggle

UNITS_PER_NAT = 1_000_000
"""Weights are whole numbers, so that ties are exact."""
_LARGEST_SCORE, _ORACLE_ROWS = 1e3, 1_000


class WeightedTests(NamedTuple):
    """The kernels' `constraints`, the `required` graph, and where each pair's edges start."""

    constraints: Constraints
    required: Indices
    pairs: Indices


def members_of_sets(count: int) -> Flags:
    """(x, set, v) Whether each numbered set of the nodes other than x holds v."""
    bits = np.arange(2 ** (count - 1))[:, None] >> np.arange(count - 1) & 1
    return np.array([np.insert(bits, x, 0, axis=1) for x in range(count)], bool)


def weigh(
    context: SearchContext,
    test: IndependenceTestLike | None,
    alpha: float | None,
    depth: int | None,
    graph_class: str,
) -> WeightedTests:
    """Make the tests, and list the edges that the class and the knowledge leave open."""
    rows = _ORACLE_ROWS if isinstance(context.source, Model) else context.data.rows
    alpha = alpha or float(f"{math.erfc(math.sqrt(math.log(max(rows, 8)) / 2)):.2g}")
    search = ConstraintSearch.start(context, test, alpha, depth, d_separation=True)
    count, members = search.count, members_of_sets(search.count)
    most = min(count if depth is None else depth, search.test.largest_set)
    is_asked = ~members & (members.sum(axis=2, keepdims=True) <= most)
    x, numbers, y = np.nonzero(is_asked & np.triu(np.ones((count, count), bool), 1)[:, None])
    sets = np.where(members[x, numbers], np.arange(count), PADDING)
    context.monitor.begin("tests", len(x))
    with context.monitor.finishing():
        scores = search.test_each(x, y, sets)
    lead = np.zeros(members.shape)
    lead[x, numbers, y] = np.where(
        np.isfinite(scores), np.minimum(scores, _LARGEST_SCORE) ** 2 - search.threshold**2, 0
    )
    for a, b in context.untested:
        lead[a, :, b] = 0
    edges, required, pairs = _edges(context, "admg" in graph_class)
    before = context.knowledge.precedence()
    barred = before.T | (np.eye(count, dtype=bool) & ("cyclic" not in graph_class))
    weights = _by_word(np.ceil(abs(lead) * UNITS_PER_NAT / 2).astype(np.int64))
    holds, independent, dependent = map(as_words, (members, lead < 0, lead > 0))
    unreachable = barred @ 2 ** np.arange(count)
    constraints = Constraints(holds, independent, dependent, weights, edges, unreachable)
    return WeightedTests(constraints, required, pairs)


def _by_word(values: np.ndarray) -> np.ndarray:
    """From (x, set, v) to (x, word, v, bit)."""
    padded = np.pad(values, [(0, 0), (0, -values.shape[1] % 64), (0, 0)])
    return np.ascontiguousarray(padded.reshape(len(values), -1, 64, len(values)).swapaxes(2, 3))


def as_words(flags: Flags) -> Indices:
    """From (x, set, v) to (x, word, v), with a bit for each set."""
    return np.packbits(_by_word(flags), axis=3, bitorder="little").view("<i8")[..., 0].copy()


def as_flags(words: Indices) -> Flags:
    """From (x, word, v) to (x, word, v, bit)."""
    return np.asarray(words[..., None] >> np.arange(64) & 1, bool)


def _edges(context: SearchContext, has_latents: bool) -> tuple[Indices, Indices, Indices]:
    knowledge, count = context.knowledge, len(context.names)
    allowed = context.allowed & ~context.required
    for a, b in knowledge.forbidden:
        allowed[a, b] = False
    edges, starts = list[tuple[int, int, int]](), [0]
    for pair in combinations(range(count), 2):
        if pair not in knowledge.non_adjacent_in_dag | context.untested:
            edges += [(a, b, CHILDREN) for a, b in (pair, pair[::-1]) if allowed[a, b]]
            edges += [(*pair, SPOUSES)] * has_latents
            starts.append(len(edges))
    required = np.zeros((3, count), np.int64)
    for a, b in knowledge.required:
        toggle(required, np.array([[a, b, CHILDREN]]), 0)
    return np.array(edges, np.int64).reshape(-1, 3), required, np.array(starts)


def as_graph(context: SearchContext, bits: Indices) -> Graph:
    """The diagram that the kernels' bit sets stand for. It may have cycles."""
    names = context.names
    edges: list[Edge] = [
        (a, "->" if role == CHILDREN else "<->", b)
        for role in (CHILDREN, SPOUSES)
        for a, own in zip(names, bits[role].tolist(), strict=True)
        for place, b in enumerate(names)
        if own >> place & 1
    ]
    return Graph.diagram(context.nodes, edges)
