import json

import numpy as np
import pandas as pd
import pytest
from support.commands import run
from support.series import EDGES, OWN_PASTS, panel, series

import causaldsl
from causaldsl import CausalDslWarning, DataError, UsageError, parse

ROWS = series(0)
STEPS = np.arange(600)[:, None]


def discover(rows, method=None, **options):
    return causaldsl.discover(rows, method, **{"lags": 2, "threads": 1, **options})


def edges(*arguments, **options):
    return set(discover(*arguments, **options).graph.edges)


@pytest.mark.parametrize("method", [None, "pcmci+", "var-lingam"])
def test_the_result_is_the_process_in_any_order_of_columns(method):
    rows = series(1, noise="uniform")
    found = discover(rows, method)
    assert set(found.graph.edges) == EDGES == edges(rows[list("dbca")], method)
    assert parse(found.to_scm()) == found.to_model()
    assert causaldsl.identify(found, "P(c[t] | do(a[t-2]))").identified
    assert json.loads(found.render("json"))["options"]["lags"] == 2


@pytest.mark.parametrize(
    ("added", "named"),
    [
        (STEPS * np.array([0.03, -0.02, 0.01, 0.04]), "a trend"),
        (np.exp(STEPS / 150), "a trend"),
        (5 * np.sin(STEPS * 2 * np.pi / 365), "a trend"),
        (6 * (STEPS > 350), "after 351 steps"),
        (3 * (STEPS % 7 > 4), "a season of 7"),
    ],
)
def test_a_shared_course_in_time_is_named_and_makes_no_edge(added, named):
    found = discover(ROWS + added)
    assert set(found.graph.edges) == EDGES
    assert named in " ".join(found.observations)


@pytest.mark.parametrize("seed", range(5))
def test_random_walks_are_named_and_not_joined(seed):
    walks = np.random.default_rng(seed).normal(0.1, 1, (600, 4)).cumsum(axis=0)
    found = discover(pd.DataFrame(walks, columns=list("abcd")))
    assert set(found.graph.edges) == OWN_PASTS
    assert "random walk" in found.observations[0]


def test_gaps_and_absent_days():
    dated = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.05)
    dated["date"] = pd.date_range("2020-01-01", periods=600)
    assert edges(dated.sample(frac=0.9, random_state=0)) == EDGES


def test_a_curve_and_counts_are_found():
    assert edges(series(1, curve=np.square)) == EDGES
    assert edges(ROWS.round().clip(-4, 4).astype(int)) >= EDGES


def test_a_stock_that_follows_exactly_from_its_flows():
    model = causaldsl.load("examples/warehouse.scm")
    # The stock never runs out, so it does not affect the sales.
    truth = set(model.graph.edges) - {("stock[t]", "->", "sales[t]")}
    assert edges(causaldsl.simulate(model, 1_000)[100:], lags=3) == truth


def test_panels():
    assert edges(panel(8, 80, spread=1)) == edges(panel(80, 10, spread=0)) == EDGES
    with pytest.raises(DataError, match="units differ for good"):
        discover(panel(80, 10, spread=1))


def test_the_data_choose_the_lags_or_say_that_there_are_too_few():
    assert discover(ROWS, lags="auto").options["lags"] == 2
    yearly = ROWS.assign(d=ROWS.d + ROWS.a.shift(12))[12:]
    assert ("a[t-12]", "->", "d[t]") in edges(yearly, lags="auto")
    with pytest.warns(CausalDslWarning, match=r"a\[t-2\] seems to affect b\[t\].*give lags 2"):
        discover(ROWS, lags=1)


@pytest.mark.parametrize("method", [None, "pcmci+"])
def test_an_edge_that_no_past_directs_stays_open_unless_the_noise_does(method):
    noise = np.random.default_rng(0).uniform(size=(1_000, 2))
    rows = pd.DataFrame({"x": noise[:, 0], "y": noise.sum(axis=1)})
    assert edges(rows, method, lags=1) == {("x[t]", "--", "y[t]")}
    assert edges(rows, "var-lingam", lags=1) == {("x[t]", "->", "y[t]")}


def test_var_lingam_gives_equations_that_run():
    found = discover(series(1, 3_000, noise="uniform"), "var-lingam")
    assert {(a, b): w for a, b, w in found.weights}["a[t-2]", "b[t]"] == pytest.approx(
        0.5, abs=0.05
    )
    assert causaldsl.simulate(found, 5_000).a.mean() == pytest.approx(0.5 / 0.4, abs=0.05)


@pytest.mark.parametrize("test", ["rank", "mixed", "basis"])
def test_pcmci_takes_other_tests(test):
    found = discover(ROWS, test=test, alpha=0.001)
    assert (found.method, set(found.graph.edges)) == ("pcmci+", EDGES)


def test_a_hidden_common_cause_is_not_taken_for_an_arrow():
    model = parse(
        """time t; latent u; u[t] ~ Normal(0, 1)
        x[t] := 0.7*x[t-1] + u[t] + Normal(0, 1); y[t] := 0.7*y[t-1] + u[t-1] + Normal(0, 1)
        z[t] := 0.7*z[t-1] + 0.6*y[t-1] + Normal(0, 1)"""
    )
    rows = causaldsl.simulate(model, 4_000)
    found = discover(rows, latents=True)
    assert ("x[t-1]", "->", "y[t]") in edges(rows)
    assert {("x[t-1]", "<->", "y[t]"), ("y[t-1]", "->", "z[t]")} <= set(found.graph.edges)
    assert parse(found.to_scm()).graph == found.graph


@pytest.mark.parametrize("method", ["boss", "pcmci+", "var-lingam", "svar-gfci"])
def test_knowledge_holds(method):
    found = edges(ROWS, method, knowledge=parse("time t; d[t-2] -> a[t]; tiers c < b"))
    assert ("d[t-2]", "->", "a[t]") in found
    assert found.isdisjoint([("b[t]", "->", "c[t]"), ("b[t]", "o->", "c[t]")])


@pytest.mark.parametrize("method", ["pc", "ges", "gsp", "fci", "fcit"])
def test_searches_for_independent_rows_take_lags_too(method):
    found = discover(series(1), method, **({} if method == "ges" else {"alpha": 0.001}))
    assert {frozenset(e[::2]) for e in found.graph.edges} == {frozenset(e[::2]) for e in EDGES}
    assert parse(found.to_scm()).graph == found.graph


def test_tiers_with_times_order_one_step():
    assert edges(ROWS, knowledge=parse("time t; tiers b[t] < a[t]")) == EDGES


@pytest.mark.parametrize("text", ["forbid a -> b", "tiers b < a"])
def test_a_cause_that_is_ruled_out_without_a_time_is_so_at_every_lag(text):
    found = edges(ROWS, knowledge=parse(text))
    assert not any((a[0], b[0]) == ("a", "b") for a, _, b in found)


@pytest.mark.parametrize("options", [{}, {"latents": True}, {"resampling": "replacement"}])
def test_a_bootstrap_draws_blocks(options, tmp_path):
    options = {"bootstrap": 4, "restarts": 0, "checkpoint": tmp_path / "kept", **options}
    found = discover(series(0, 2_000), **options)
    assert {edge[::2] for edge in found.graph.edges} >= {edge[::2] for edge in OWN_PASTS}
    assert "in blocks" in found.to_scm()
    assert dict(parse(found.to_scm()).stability) == found.stability.of_edges(found.graph)
    assert discover(series(0, 2_000), **options).stability.graphs == found.stability.graphs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "notears"}, "notears takes no lags"),
        ({"lags": 0}, "lags"),
        ({"lags": "many"}, "'auto'"),
        ({"knowledge": parse("a -> b")}, "say when 'a' acts"),
        ({"knowledge": parse("time t; a[t-3] -> b[t]")}, "lags is 2"),
        ({"knowledge": parse("forbid a -> b"), "latents": True}, "cannot honour 'forbid'"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        discover(ROWS, **options)


def test_the_command(tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    assert (
        set(parse(run("discover", tmp_path / "rows.csv", "--lags", "auto").stdout).graph.edges)
        == EDGES
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_very_short_panel_of_different_units_is_refused_whatever_the_lags(seed):
    random, rows = np.random.default_rng(seed), []
    level, now = 2 * random.normal(size=(500, 1)), np.zeros((500, 2))
    for year in range(20):
        now = 0.6 * now + random.normal(size=(500, 2))
        rows.append(pd.DataFrame(now + level, columns=["x", "y"]).assign(id=range(500), year=year))
    with pytest.raises(DataError, match="units differ for good"):
        discover(pd.concat(rows[-6:]), lags="auto")


@pytest.mark.parametrize(
    "column",
    [
        STEPS[:, 0] + 1,
        1 * (STEPS[:, 0] % 7 > 4),
        1 * (STEPS[:, 0] > 350),
        np.array([*"uvwxyz"])[STEPS[:, 0] // 30 % 6],
    ],
)
def test_a_column_that_follows_from_the_time_is_a_cause_of_just_its_effects(column):
    effect = pd.factorize(column)[0]
    rows = series(0).assign(dated=column, e=3 * effect / effect.std() + series(5).a)
    found = discover(rows[(STEPS[:, 0] % 97) > 0].rename_axis("t").reset_index())
    assert {edge for edge in found.graph.edges if "dated" in str(edge)} - {
        ("dated[t-1]", "->", "e[t]")
    } == {("dated[t]", "->", "e[t]")}
    assert set(found.graph.edges) >= EDGES
    assert parse(found.to_scm()) == found.to_model()
