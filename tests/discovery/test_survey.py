"""The default's look at the data: each spoilt table gives the graph that it was drawn from."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support.searches import adjacencies, moved
from support.tables import ARROWS, NAMES, arrows_among, known, known_categories, rated, with_gaps

from causaldsl import CausalDslWarning, discover

WORDS = np.array(["", "never", "seldom", "at times", "often", "always"])
NOISE = np.random.default_rng(5).normal(size=6000)


def slipped(frame):
    frame = frame + 10
    frame.iloc[5], frame.iloc[50, 2] = 1e4, -300
    return frame


TABLES = {
    "clean": (known, "gaussian-bic", None),
    "skewed noise": (lambda: known(20_000, noise="exponential"), "gaussian-bic", None),
    "ratings": (lambda: rated(known(30_000)), "copula-bic", "levels in an order"),
    "words": (lambda: rated(known()).map(WORDS.__getitem__), "copula-bic", "levels in an order"),
    "ratings with gaps": (lambda: with_gaps(rated(known(4000)), 0.2), "copula-bic", "in an order"),
    "skewed": (lambda: np.exp(1.5 * known()), "copula-bic", "far from normal"),
    "floors": (lambda: known(20_000).clip(-0.3), "copula-bic", "far from normal"),
    "slips": (lambda: slipped(known()), "gaussian-bic", "b (1), c (2)"),
    "gaps": (lambda: with_gaps(known(), 0.35), "gaussian-bic", None),
    "curves": (lambda: known(curve=np.cos), "basis-bic", "curved relations"),
    "curves with gaps": (lambda: with_gaps(known(curve=np.abs), 0.1), "basis-bic", "curved"),
    "codes": (known_categories, "bdeu", None),
    "codes with gaps": (lambda: with_gaps(known_categories(), 0.2), "bdeu", None),
    "codes read with noise": (
        lambda: known_categories().eval("c = c + @NOISE / 8"),
        "conditional-bic",
        None,
    ),
    "many codes": (lambda: known_categories(20_000), "bdeu", None),
    "codes and a number": (
        lambda: known_categories().eval("g = g + @NOISE"),
        "conditional-bic",
        None,
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_score_fits_and_the_graph_is_true(name):
    draw, score, words = TABLES[name]
    found = discover(frame := draw())
    assert (found.options["score"], arrows_among(found)) == (score, ARROWS)
    assert found.data.rows >= 0.99 * len(frame)
    assert (words in found.observations[0]) if words else not found.observations
    assert all(f"# seen: {each}" in found.to_scm() for each in found.observations)
    assert discover(frame.iloc[:, ::-1], threads=1).graph.edges == found.graph.edges


@pytest.mark.parametrize("name", ["ratings", "gaps", "curves", "codes with gaps"])
@pytest.mark.parametrize("options", [{"latents": True}, {"method": "ges"}, {"method": "gfci"}])
def test_the_other_searches_by_score_take_the_same_one(name, options):
    found = discover(TABLES[name][0](), **options)
    assert found.options["score"] == TABLES[name][1]
    assert adjacencies(found.graph) == set(map(frozenset, ARROWS))


@pytest.mark.parametrize(("name", "test"), [("ratings", "copula"), ("curves", "basis")])
def test_a_search_by_tests_gets_the_matching_test(name, test):
    found = discover(TABLES[name][0](), alpha=0.001)
    assert (found.method, found.options["test"]) == ("pc", test)
    assert arrows_among(found) >= ARROWS
    assert len(found.graph.edges) <= len(ARROWS) + 1


@pytest.mark.parametrize("name", ["skewed", "slips", "curves"])
def test_units_change_nothing(name):
    frame = TABLES[name][0]()
    assert arrows_among(discover(moved(frame, 0))) == ARROWS


def saturating(seed, rows, curve):
    """In a chain below a collider, each parent's relatives can make up for its bend."""
    random, frame = np.random.default_rng(seed), pd.DataFrame()
    for name, parents in {"a": "", "b": "", "c": "ab", "d": "c", "e": "d", "f": "e"}.items():
        frame[name] = random.normal(size=rows) + sum(curve(frame[each]) for each in parents)
    return frame


@pytest.mark.parametrize("scale", [np.positive, lambda frame: np.exp(frame / 2)])
@pytest.mark.parametrize("seed", range(3))
def test_effects_that_saturate_make_no_edges(seed, scale):
    found = discover(scale(saturating(seed, 30_000, lambda x: 1.6 * np.tanh(x))))
    assert {"".join(sorted(edge[::2])) for edge in found.graph.edges} == {
        "ac",
        "bc",
        "cd",
        "de",
        "ef",
    }


@pytest.mark.parametrize("slope", [-0.3, -0.5, 0.4])
def test_a_line_with_skewed_noise_is_no_curve(slope):
    a, b, c = np.random.default_rng(0).exponential(size=(3, 6_000))
    frame = pd.DataFrame({"a": a, "b": slope * a + b, "c": 0.7 * a - 0.8 * (slope * a + b) + c})
    for columns in ["a", "b"], ["a", "b", "c"]:
        assert discover(frame[columns]).options["score"] == "gaussian-bic"


def test_a_named_score_gets_the_table_as_it_is():
    found = discover(slipped(known()), score="gaussian-bic")
    assert (found.observations, found.data.rows_incomplete) == ((), 0)


def test_a_declared_category_has_no_order():
    found = discover(rated(known()), kinds=dict.fromkeys("abcdefgh", "discrete"))
    assert found.options["score"] == "bdeu"


def test_more_columns_than_rows():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(150, 250))).add_prefix("n")
    found = discover(pd.concat([known(150), noise], axis=1))
    assert found.method == "boss"
    assert len(adjacencies(found.graph) ^ set(map(frozenset, ARROWS))) <= 8


def test_gaps_that_depend_on_a_column_make_no_edge():
    frame = known(10_000)
    frame.loc[frame.c > 0.3, ["a", "e"]] = np.nan
    assert arrows_among(discover(frame)) == ARROWS


@pytest.mark.parametrize("rows", [80, 300, 5000])
def test_independent_random_walks_get_no_edge(rows):
    for seed in range(5):
        walks = np.random.default_rng(seed).normal(size=(rows, 6)).cumsum(axis=0)
        with pytest.warns(CausalDslWarning, match="rows depend on their neighbours"):
            assert not discover(walks).graph.edges


def test_relations_among_series_are_found_and_a_named_method_is_warned():
    frame = known(5000).ewm(alpha=0.2).mean()
    with pytest.warns(CausalDslWarning, match="Edges had to be that much stronger"):
        assert arrows_among(discover(frame)) == ARROWS
    with pytest.warns(CausalDslWarning, match="takes all rows as independent"):
        discover(frame, "pc")


@pytest.mark.parametrize("keys", [["c"], ["c", "e"], list("abcdefgh")])
@pytest.mark.parametrize("draw", [known, known_categories, lambda: rated(known())])
def test_a_sorted_table_is_no_series(draw, keys):
    found = discover(draw().sort_values(keys, ascending=False))
    assert arrows_among(found) == ARROWS
    assert not any("neighbours" in each or "drift" in each for each in found.observations)


def test_a_drift_that_no_column_explains_is_named():
    found = discover(known().sort_values("c").drop(columns="c"))
    assert "a drift from the first rows to the last" in found.observations[0]


def test_the_effect_of_a_rare_cause_is_not_wild():
    rng = np.random.default_rng(0)
    rare = rng.random(1000) < 0.015
    found = discover({"t": rare, "y": 12 * rare + rng.normal(size=1000)})
    assert (found.graph.edges, found.observations) == ((("t", "--", "y"),), ())


@pytest.mark.parametrize("method", ["pc", "direct-lingam"])
def test_a_named_method_leaves_out_the_rows_with_wild_values(method):
    found = discover(slipped(known(noise="uniform")), method)
    assert (arrows_among(found), found.data.rows_dropped) == (ARROWS, 2)


@pytest.mark.parametrize(("rows", "share"), [(5000, 0.1), (500, 0.1), (60, 1)])
def test_unrelated_costs_get_hardly_an_edge(rows, share):
    edges = 0
    for rng in map(np.random.default_rng, range(4)):
        costs = (rng.random((rows, 20)) < share) * np.exp(5 + 1.5 * rng.normal(size=(rows, 20)))
        edges += len(discover(costs).graph.edges)
    assert edges <= 8  # Among 760 pairs.


@pytest.mark.parametrize(("firms", "years"), [(30, 30), (150, 8)])
def test_firms_make_no_edges_in_a_panel_sorted_by_year(firms, years):
    rng, firm = np.random.default_rng(0), np.tile(np.arange(firms), years)
    values = rng.normal(size=(firms, 8))[firm] + rng.normal(size=(len(firm), 8))
    frame = pd.DataFrame(values, columns=NAMES).assign(firm_id=firm + 100)
    with warnings.catch_warnings(action="ignore"):
        assert not arrows_among(discover(frame))


def test_repeated_rows_count_once():
    noise = np.random.default_rng(0).normal(size=(200, 12))
    with pytest.warns(CausalDslWarning, match="rows are repeated, so that 5 are worth one"):
        assert not discover(np.tile(noise, (5, 1))).graph.edges


def test_a_factorial_design_in_its_standard_order_is_no_series():
    frame = pd.DataFrame([*product([0, 1], repeat=4)] * 4, columns=list("ABCD"))
    found = discover(frame.eval("y = 2 * A + 2 * B + @NOISE[:64]"))
    assert (arrows_among(found, "ABCDy"), found.observations) == ({("A", "y"), ("B", "y")}, ())
