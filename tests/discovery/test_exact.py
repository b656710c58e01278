"""`bcause` and `sat` against exhaustive search, whose separations come from the graph code."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy.stats import norm
from support.loops import linear_rows, questions, random_cyclic

import causaldsl as cd
from causaldsl.graphs.graph import Graph
from causaldsl.graphs.loops import ancestral_marks
from causaldsl.graphs.orientation import ENDS
from causaldsl.graphs.separation import is_separated

METHODS = ["bcause", "sat"]
NODES = "abcd"
ASKED = [*questions(Graph("dag", NODES, ()))]
ARROWS = [*itertools.permutations(range(4), 2)]
PAIRS = [*itertools.combinations(range(4), 2)]


@cache
def every_graph():
    """For all 2¹⁸ graphs: which relations are connections, and who reaches whom.

    By the moral graph of the ancestors (Richardson 2003), with a hidden node for each `<->`.
    """
    bits = (np.arange(2**18)[:, None] >> np.arange(18) & 1).astype(np.uint16)
    parents = np.zeros((10, 2**18), np.uint16)
    for k, (a, b) in enumerate(ARROWS):
        parents[b] |= bits[:, k] << a
    for k, pair in enumerate(PAIRS):
        parents[[*pair]] |= bits[:, 12 + k] << (4 + k)

    def above(found):
        for _, v in itertools.product(range(4), range(4)):
            found = found | parents[v] * (found >> v & 1)
        return found

    connected = []
    for x, y, given in ASKED:
        x, y, given = (sum(1 << NODES.index(v) for v in own) for own in (x, y, given))
        kept, reached = above(np.full(2**18, x | y | given, np.uint16)), np.uint16(x)
        for _, v in itertools.product(range(4), range(4)):
            family = (parents[v] | 1 << v) * (kept >> v & 1)
            reached = reached | (family & ~np.uint16(given)) * (family & reached != 0)
        connected.append(reached & y != 0)
    return np.array(connected), np.array([above(parents[v]) for v in range(4)]), bits


def exhaustive(leads, graph_class):
    """The least cost, and the connections and ancestors of the graphs that have it."""
    connected, above, bits = every_graph()
    costs = abs(leads) @ (connected != (leads > 0)[:, None])
    if "admg" not in graph_class:
        costs[bits[:, 12:].any(axis=1)] = np.inf
    if "cyclic" not in graph_class:
        costs[np.any([above[v] >> v & 1 for v in range(4)], axis=0)] = np.inf
    best = costs < costs.min() + 1e-7
    return costs.min(), connected[:, best], above[:, best]


def arbitrary_test(seed, *, ties):
    """A test with arbitrary verdicts, data that name its variables, and each verdict's log odds."""
    rng = np.random.default_rng(seed)
    truth = random_cyclic(seed, 4, 0.25, 0.15)
    z = np.array([1 + 3.0 * (not is_separated(truth, [x], {y}, given)) for x, y, given in ASKED])
    z = np.where(rng.random(len(z)) < 0.2, 5 - z, z) + (not ties) * rng.uniform(-1, 1, len(z))
    scores = dict(zip(ASKED, z, strict=True))

    def test(x, y, given):
        first, second, *rest = (NODES[round(own.mean())] for own in (x, y, *given.T))
        return 2 * norm.sf(scores[min(first, second), max(first, second), frozenset(rest)])

    rows = dict(zip(NODES, rng.normal(np.arange(4), 0.1, (50, 4)).T, strict=True))
    return test, rows, (z**2 - norm.isf(0.005) ** 2) / 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("graph_class", ["dag", "admg", "cyclic", "cyclic-admg"])
@pytest.mark.parametrize("seed", range(6))
def test_the_optimum_and_its_claims_are_those_of_exhaustive_search(method, graph_class, seed):
    test, rows, leads = arbitrary_test(seed, ties=seed % 2)
    found = cd.discover(rows, method, test=test, alpha=0.01, graph_class=graph_class)
    cost, connected, above = exhaustive(leads, graph_class)
    assert found.figures == {"violated weight": pytest.approx(cost, abs=1e-4), "proved": True}
    apart = {(x, y) for (x, y, _), own in zip(ASKED, connected, strict=True) if not own.all()}
    joined = set(itertools.combinations(NODES, 2)) - apart
    assert {tuple(sorted(edge[::2])) for edge in found.graph.edges} == joined
    for (i, a), (j, b) in itertools.permutations(enumerate(NODES), 2):
        for link in (link for link, other in found.graph.around[a] if other == b):
            mark = "circle" if (found.graph.kind, link) == ("cpdag", "--") else ENDS[link][0]
            assert {*(above[j] >> i & 1)} == {"tail": {1}, "head": {0}, "circle": {0, 1}}[mark]


@pytest.mark.parametrize("seed", range(3))
def test_both_searches_agree_on_more_variables(seed):
    rows = linear_rows(random_cyclic(seed, 6, 0.2), 1_000, seed, "normal")[1].iloc[:, :5]
    one, other = (cd.discover(rows, method, cycles=True, latents=True) for method in METHODS)
    assert (one.graph, one.figures) == (other.graph, other.figures)


@pytest.mark.parametrize("seed", range(4))
def test_with_an_oracle_nothing_is_violated_and_no_claim_is_false(seed):
    truth = random_cyclic(seed, 7 + seed // 3, 0.15, 0.04)
    found = cd.discover(truth, "bcause", cycles=True, latents=True)
    assert found.figures["violated weight"] == 0
    assert cd.compare(found, truth).shd == 0
    assert len(found.graph.edges) == len(ancestral_marks(truth).edges)


@pytest.mark.parametrize("method", METHODS)
def test_knowledge_bounds_the_graphs(method):
    chain = cd.parse("a -> b -> c")
    known = cd.discover(chain, method, cycles=True, knowledge=cd.parse("tiers a < b, c"))
    assert known.graph.edges == (("a", "->", "b"), ("b", "->", "c"))
    loop = cd.parse("graph cyclic; a -> b -> a")
    assert ("a", "--", "b") in cd.discover(chain, method, cycles=True, knowledge=loop).graph.edges
    apart = cd.discover(chain, method, latents=True, knowledge=cd.parse("forbid a -- b"))
    assert apart.figures["violated weight"] > 0


@pytest.mark.parametrize("method", METHODS)
def test_a_search_that_is_cut_says_that_it_proved_nothing(method):
    rows = linear_rows(random_cyclic(0, 8, 0.4), 300, 0, "normal", 0.1, 0.4)[1]
    with pytest.warns(cd.CausalDslWarning, match="not proved"):
        found = cd.discover(rows, method, cycles=True, latents=True, time_limit=0.5)
    assert found.figures["proved"] is False
    assert cd.is_legal(found)
