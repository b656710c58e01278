"""`exact` against every DAG, and the searches that start from an estimated skeleton."""

from functools import cache
from itertools import combinations, permutations

import numpy as np
import pytest

import causaldsl as cd
from causaldsl.data.read import read_table
from causaldsl.discovery.constraint.max_min import max_min_skeleton
from causaldsl.discovery.constraint.search import ConstraintSearch
from causaldsl.discovery.dispatch import checked_options, search_context
from causaldsl.discovery.registry import SCORES
from causaldsl.discovery.score.choice import choose_score
from causaldsl.graphs.cpdag import dag_in
from causaldsl.limits import limited
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import start_workers


def linear(seed, count, rows=300, degree=3):
    random = np.random.default_rng(seed)
    weights = np.triu(random.random((count, count)) < degree / (count - 1), 1)
    weights = (
        weights * random.uniform(0.4, 0.9, weights.shape) * random.choice([-1, 1], weights.shape)
    )
    weights = weights[np.ix_(*[random.permutation(count)] * 2)]
    names = [f"x{k}" for k in range(count)]
    truth = cd.Graph("dag", names, [(names[a], "->", names[b]) for a, b in np.argwhere(weights)])
    return random.normal(size=(rows, count)) @ np.linalg.inv(np.eye(count) - weights), truth


def context_of(method, source, knowledge=None):
    with start_workers(1) as workers:
        options = checked_options(method, {})
        return search_context(method, source, options, knowledge, 0, workers, ProgressMonitor())


def subsets(members):
    return [own for size in range(len(members) + 1) for own in combinations(members, size)]


def least_cost(score):
    """Every DAG has an order, and in it each variable any set of earlier ones."""
    context = score.context

    @cache
    def best(child, earlier):
        required = {*np.flatnonzero(context.required[:, child])}
        allowed = [v for v in earlier if context.allowed[v, child]]
        costs = (score.local(child, own) for own in subsets(allowed) if required <= {*own})
        return min(costs, default=np.inf)

    before = np.argwhere(context.knowledge.precedence())
    return min(
        sum(best(v, frozenset(order[:k])) for k, v in enumerate(order))
        for order in permutations(range(len(context.names)))
        if all(order.index(a) < order.index(b) for a, b in before)
    )


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("seed", range(4))
def test_exact_equals_enumeration_on_five_variables(name, seed):
    rows = linear(seed, 5)[0]
    if SCORES[name].counts or name == "mixed-bic":
        few = 3 if name in ("conditional-bic", "mixed-bic") else 5
        rows[:, :few] = np.digitize(rows[:, :few], [-0.5, 0.5])
    known = cd.parse("x3 -> x1; tiers x0 < x2; forbid x4 -> x0") if seed % 2 else None
    [cost] = cd.discover(rows, "exact", score=name, knowledge=known).figures.values()
    score = choose_score(context_of("exact", read_table(rows, known), known), name, None)
    assert cost == pytest.approx(least_cost(score))


@pytest.mark.parametrize("seed", range(6))
def test_the_bound_on_parent_sets_loses_no_optimum(seed):
    """A score in Python has no bound, so every set is tried."""
    rows = linear(seed, 8, rows=40, degree=5)[0]

    def bic(y, x):
        design = np.column_stack([np.ones(len(y)), x])
        left = y - design @ np.linalg.lstsq(design, y)[0]
        return len(y) * np.log(left.var() / y.var()) + 0.5 * np.log(len(y)) * x.shape[1]

    pruned = cd.discover(rows, "exact", score="gaussian-bic", penalty=0.5)
    assert pruned.figures["bic"] == pytest.approx(
        cd.discover(rows, "exact", score=bic).figures["score"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_orders_over_several_blocks_are_the_best(seed):
    """Turning the columns round puts other variables among the low bits."""
    rows = linear(seed, 16, rows=80, degree=5)[0]
    found = cd.discover(rows, "exact", score="gaussian-bic")
    rivals = (cd.discover(rows, each, score="gaussian-bic") for each in ("boss", "ges"))
    assert found.figures["bic"] <= min(each.figures["bic"] for each in rivals) + 1e-6
    turned = cd.discover(rows[:, ::-1], "exact", score="gaussian-bic")
    assert turned.figures["bic"] == pytest.approx(found.figures["bic"])


def test_exact_is_the_default_on_small_tables_alone():
    assert cd.discover(linear(0, 12)[0]).method == "exact"
    assert cd.discover(linear(0, 13)[0]).method == "boss"
    assert cd.discover(linear(0, 6)[0], restarts=2).method == "boss"


def test_exact_refuses_past_its_limits_and_can_be_cut():
    rows = linear(0, 24)[0]
    with pytest.raises(cd.LimitError, match="every set of parents"):
        cd.discover(rows, "exact", score="basis-bic")
    with limited(exact_variables=10), pytest.raises(cd.LimitError, match="at most 10"):
        cd.discover(rows, "exact")
    with pytest.warns(cd.CausalDslWarning):
        assert cd.is_legal(cd.discover(rows, "exact", time_limit=1e-6).graph)


@pytest.mark.parametrize("seed", range(15))
def test_with_an_oracle_max_min_finds_the_skeleton(seed):
    truth = linear(seed, 9, rows=1)[1]
    search = ConstraintSearch.start(context_of("pc", cd.Model(truth)), None, 0.05, None)
    found = {frozenset(f"x{v}" for v in edge) for edge in max_min_skeleton(search).edges}
    assert found == {frozenset(edge[::2]) for edge in truth.edges}


@pytest.mark.parametrize("seed", range(5))
def test_tabu_search_reports_the_cost_of_its_graph_and_keeps_no_idle_arrow(seed):
    """With the level at nearly 1, every pair is open."""
    rows = linear(seed, 6, degree=4)[0]
    found = cd.discover(rows, "mmhc", alpha=1 - 1e-9, depth=0, score="gaussian-bic")
    score = choose_score(context_of("mmhc", read_table(rows)), "gaussian-bic", None)

    def cost(arrows):
        return score.total([[int(a[1]) for a, b in arrows if b == f"x{v}"] for v in range(6)])

    arrows = {edge[::2] for edge in dag_in(found.graph).edges}
    assert cost(arrows) == pytest.approx(found.figures["bic"])
    assert cost(arrows) >= least_cost(score) - 1e-6
    compelled = {edge[::2] for edge in found.graph.edges if edge[1] == "->"}
    assert all(cost(arrows - {each}) > cost(arrows) for each in compelled)


@pytest.mark.parametrize(
    ("method", "options"),
    [("mmhc", {}), ("arges", {}), ("arges", {"screen": "skeleton"}), ("m3hc", {})],
)
def test_many_rows_give_the_class(method, options):
    model = cd.parse(
        "a ~ Normal(0, 1); b := a + Normal(0, 1); c ~ Normal(0, 1); d := b + c + Normal(0, 1)\n"
        "e := 0.5*d + Normal(0, 1); f := 0.5*e + 0.8*a + Normal(0, 1)"
    )
    assert cd.compare(cd.discover(cd.simulate(model, 20_000), method, **options), model).shd == 0


@pytest.mark.parametrize("screen", ["cig", "skeleton"])
def test_arges_shields_a_false_collider(screen):
    """Nandy, Hauser and Maathuis's example 1, on which a fixed restriction leaves a wrong class."""
    model = cd.parse(
        "a ~ Normal(0, 1); b ~ Normal(0, 1)\n"
        "c := 1.4*a + 1.3*b + Normal(0, 1); d := 1.2*b + 0.9*c + Normal(0, 1)"
    )
    found = cd.discover(cd.simulate(model, 100_000), "arges", screen=screen)
    assert cd.compare(found, model).shd == 0


def test_arges_refuses_a_level_that_it_would_not_use():
    with pytest.raises(cd.UsageError, match="screen skeleton"):
        cd.discover(linear(0, 4)[0], "arges", alpha=0.01)


def test_m3hc_finds_a_hidden_cause():
    model = cd.parse(
        "latent u; u ~ Normal(0, 1); a ~ Normal(0, 1); d ~ Normal(0, 1)\n"
        "b := a + u + Normal(0, 1); c := d + u + Normal(0, 1)"
    )
    assert ("b", "<->", "c") in cd.discover(cd.simulate(model, 2_000), "m3hc").graph.edges


def hidden_model(seed, selected):
    """Around the smallest graph whose pair a, e only a set beyond its neighbours separates."""
    random = np.random.default_rng(seed)
    extra = [f"{u} -> {v}" for u in "fg" for v in "abcde" if random.random() < 0.25]
    extra += [f"{v} -> h" for v in "abcdefg" if random.random() < 0.3]
    text = "latent k, l; k -> a, b; l -> d, e; c -> b, d; b -> e; d -> a"
    return cd.parse("; ".join([text, *extra, *["selection s; f, g -> s"] * selected]))


@pytest.mark.parametrize("selected", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_with_an_oracle_fci_plus_gives_the_pag(seed, selected):
    model = hidden_model(seed, selected)
    assert cd.discover(model, "fci+").graph == cd.project(model, "pag")


def test_fci_plus_separates_beyond_the_neighbours_in_data():
    model = cd.parse(
        "latent k, l; k ~ Normal(0, 1); l ~ Normal(0, 1); c ~ Normal(0, 1)\n"
        "b := k + c + Normal(0, 1); d := l + c + Normal(0, 1)\n"
        "e := l + 0.7*b + Normal(0, 1); a := k + 0.7*d + Normal(0, 1)"
    )
    found = cd.discover(cd.simulate(model, 50_000), "fci+")
    assert found.graph == cd.project(model, "pag")
    assert found.evidence("a", "e").given == ("b", "c", "d")
