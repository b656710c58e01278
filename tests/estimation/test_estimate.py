"""`estimate` on discrete data, against enumeration and known values."""

import json
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from support.commands import run
from support.worlds import Domains, Units, World, nested_napkins, random_problem

import causaldsl as cd

ATE = "E[y | do(x = 1)] - E[y | do(x = 0)]"
BACK_DOOR = "z -> x, y; x -> y"


def population(world, names, do=(), domain=None):
    """Every row that can occur, weighted by its probability."""
    table = world.table(tuple(names), tuple(do), domain)
    frame = pd.DataFrame(list(np.ndindex(table.shape)), columns=[*names, *do])
    frame["size"] = table.ravel()
    return pd.concat([frame] * 3)


def exact(model, data, query=None, **options):
    model = cd.parse(model) if isinstance(model, str) else model
    return cd.estimate(model, data, query, weights="size", bootstrap=20, **options)


def counted(rows, names="z x y"):
    return pd.DataFrame([row for row, n in rows.items() for _ in range(n)], columns=names.split())


def confounded(rows, seed=0):
    """The effect of x on y is 0.3."""
    rng = np.random.default_rng(seed)
    z = rng.random(rows) < 0.5
    x = rng.random(rows) < 0.25 + 0.5 * z
    y = rng.random(rows) < 0.1 + 0.3 * x + 0.4 * z
    return pd.DataFrame({"z": z, "x": x, "y": y}).astype(int)


def assert_table_is_true(world, result):
    assert result.table
    for row in result.table:
        at = {(name, 0): value for name, value in row.at.items()}
        assert row.estimate == pytest.approx(world.value(result.identification.query, at))


def test_random_estimands_equal_the_truth_by_enumeration():
    methods = set()
    for seed in range(35):
        model, query = random_problem(seed, (4, 6))
        if (verdict := cd.identify(model, query)).identified:
            world = World(model.graph, seed)
            data = population(world, model.graph.observed)
            assert_table_is_true(world, exact(model, data, query, estimator="discrete"))
            methods.add(verdict.method)
    assert {"adjustment", "do-calculus", "no effect"} <= methods


def test_lemmas_and_symbols_at_any_value():
    model = cd.parse(nested_napkins(4))
    world = World(model.graph, 1, dict.fromkeys(model.graph.nodes, 2))
    result = exact(model, population(world, model.graph.observed), estimator="discrete")
    assert result.identification.proof.lemmas
    assert_table_is_true(world, result)


def test_a_symbol_at_any_value_skips_the_values_without_rows():
    model = cd.parse("w -> z -> x -> y; w <-> x; w <-> y")
    world = World(model.graph, 2, {"z": 3})
    data = population(world, model.graph.observed).query("not (z == 0 and w == 1)")
    margin = data.groupby("w")["size"].transform("sum")
    data["size"] *= world.table(("w",), (), None)[data.w] / margin
    assert_table_is_true(world, exact(model, data, "P(y | do(x))"))


def test_counterfactuals_equal_the_truth_over_units():
    model = cd.parse("x -> m -> y; x -> y")
    world = Units(model.graph, 3, dict.fromkeys("xmy", 2))
    result = exact(model, population(world, "xmy"), "E[y[x = 1, m = m[x = 0]] - y[x = 0]]")
    assert result.estimate == pytest.approx(world.value(result.identification.query, {}))
    assert any("across worlds" in each for each in result.assumptions)
    assert_table_is_true(world, exact(model, population(world, "xmy"), "P(y[x = 1] | x)"))


@pytest.mark.parametrize(
    ("query", "truth"),
    [
        ("P(y = 1 | do(x = 1))", 0.70),
        ("P(y = 1 | m = 1, do(x = 1))", 0.90),
        ("P(y = 1 | do(x = 1, z = 1))", 0.85),
        ("P(z = 1 | do(x = 1))", 0.5),
        ("E[y | m > 0, do(x = 1)]", 0.90),
        ("E[2 * y + 1 | do(x = 1)]", 2.4),
        ("log(P(y = 1 | do(x = 1)) / P(y = 1 | do(x = 0)))", np.log(0.7 / 0.4)),
        ("P(y = 1 | do(coin))", 0.4 + 0.3 * 0.35),
        ("P(y = 1 | do(listed))", 0.4 + 0.3 * 0.35),
        ("P(y = 1 | do(follow))", 0.4 + 0.3 * 0.5),
    ],
)
def test_actions_conditions_and_policies(query, truth):
    def chance(value, p):
        return p if value else 1 - p

    data = pd.DataFrame(product([0, 1], repeat=4), columns=[*"zxmy"])
    data["size"] = [
        chance(x, 0.2 + 0.6 * z) * chance(m, 0.3 + 0.6 * z) * chance(y, 0.1 + 0.3 * x + 0.5 * m)
        for z, x, m, y in data.to_numpy()
    ]
    model = """z -> x, m; x, m -> y; binary x, z
        intervention coin { x ~ Bernoulli(0.1 + 0.5 * z) }
        intervention listed { x ~ table(z) { 0: 0.9, 0.1; 1: 0.4, 0.6 } }
        intervention follow { x := if z > 0 then 1 else 0 }"""
    assert exact(model, data, query).estimate == pytest.approx(truth)


def test_a_policy_beyond_the_data_loses_no_mass():
    model = cd.parse(f"{BACK_DOOR}; intervention more {{ x := 2 * z }}")
    with pytest.raises(cd.DataError, match="at z = 1, the intervention gives 'x' a value other"):
        cd.estimate(model, confounded(500), "P(y = 1 | do(more))")


def test_a_misspelt_column_never_makes_a_variable_latent():
    data = confounded(100).rename(columns={"z": "hh"})
    with pytest.raises(cd.DataError, match=r"no column for 'h'.*did you mean 'hh'"):
        cd.estimate(cd.parse("h -> x, y; x -> y"), data, ATE)


@pytest.mark.parametrize(("high", "low", "truth"), [(2, 1, 5), (3, 2, -4)])
def test_levels_are_not_a_line_and_the_interval_is_for_the_contrast(high, low, truth):
    rows = {(x, mean + e): 200 for x, mean in {1: 0, 2: 5, 3: 1}.items() for e in (-1, 1)}
    model = cd.parse("discrete x {1, 2, 3}; x -> y")
    query = f"E[y | do(x = {high})] - E[y | do(x = {low})]"
    result = cd.estimate(model, counted(rows, "x y"), query)
    error = (2 / 400) ** 0.5
    assert result.estimate == pytest.approx(truth)
    assert result.standard_error == pytest.approx(error, rel=0.1)
    assert result.interval == pytest.approx((truth - 1.96 * error, truth + 1.96 * error), abs=0.02)


def test_an_empty_stratum_is_named_unless_it_has_no_weight():
    data = confounded(400).query("not (z == 1 and x == 0)")
    model = cd.parse(BACK_DOOR)
    with pytest.raises(cd.DataError, match="positivity fails: no row with z = 1 has x = 0"):
        cd.estimate(model, data, ATE)
    on_untreated = cd.estimate(model, data, "E[y[x = 1] | x = 0]").estimate
    assert on_untreated == pytest.approx(data.query("z == 0 and x == 1").y.mean())
    unseen = cd.parse(f"{BACK_DOOR}; discrete z {{0, 1, 2}}")
    found, plain = (cd.estimate(each, confounded(400), ATE) for each in (unseen, model))
    assert (found.answers, found.diagnostics) == (plain.answers, plain.diagnostics)


def test_intervals_cover():
    """Each of 100 groups is a data set of its own."""
    model = cd.parse(f"{BACK_DOOR}; group -> x, y, z; discrete group")
    data = confounded(30_000).assign(group=np.arange(30_000) % 100)
    query = "E[y | group, do(x = 1)] - E[y | group, do(x = 0)]"
    table = cd.estimate(model, data, query, level=0.8, bootstrap=200).table
    assert 70 <= sum(row.interval[0] < 0.3 < row.interval[1] for row in table) <= 90


@pytest.mark.parametrize("estimator", ["discrete", "aipw"])
def test_copies_within_a_cluster_add_no_precision(estimator):
    model, data = cd.parse(BACK_DOOR), confounded(500).assign(id=[f"p{i}" for i in range(500)])
    ratio = "E[y | do(x = 1)] / E[y | do(x = 0)]"
    once = cd.estimate(model, data, ratio)
    copies = cd.estimate(model, pd.concat([data] * 4), ratio, clusters="id", estimator=estimator)
    assert copies.estimate == pytest.approx(once.estimate, rel=0.03)
    assert copies.standard_error == pytest.approx(once.standard_error, rel=0.15)


def test_only_needed_columns_count_and_their_order_does_not():
    model, data = cd.parse(f"{BACK_DOOR}; y -> w"), confounded(300).astype(float)
    data.loc[:9, "z"] = np.nan
    result = cd.estimate(model, data.assign(w=np.nan, note="2020-01-01"), ATE)
    assert (result.rows, result.rows_dropped) == (300, 0)
    complete = cd.estimate(model, data, ATE, missing="drop")
    assert (complete.rows, complete.rows_dropped) == (290, 10)
    assert complete == cd.estimate(model, data.iloc[::-1, ::-1], ATE, missing="drop")
    assert result.estimate == pytest.approx(cd.estimate(model, data.iloc[::-1, ::-1], ATE).estimate)
    assert result.interval != cd.estimate(model, data, ATE, seed=1).interval


def test_labels_and_their_order():
    model = cd.parse("ordinal y {low, mid, high}; discrete x {pill, none}; x -> y")
    rows = {("pill", "low"): 2, ("pill", "mid"): 3, ("pill", "high"): 5, ("none", "low"): 10}
    result = cd.estimate(model, counted(rows, "x y"), "P(y >= mid | do(x))")
    assert {row.at["x"]: row.estimate for row in result.table} == {"pill": 0.8, "none": 0}
    assert "is 0 in every row with x = none" in result.notes[0]


TRANSPORT = """z -> x, y; x -> y; x <-> y; domain lab differs z
data P(* | do(x)) in lab from "trial.csv"; data P(z) from "census.csv"
query P(y | do(x))"""


def test_several_sources_from_files_or_a_mapping(tmp_path):
    (tmp_path / "m.scm").write_text(TRANSPORT)
    model = cd.load(tmp_path / "m.scm")
    world = Domains(model, 1)
    trial, census = population(world, "zy", "x", "lab"), population(world, "z")
    assert_table_is_true(world, exact(model, {"lab": trial, "P( z )": census}))
    trial.to_csv(tmp_path / "trial.csv", index=False)
    census.to_csv(tmp_path / "census.csv", index=False)
    assert_table_is_true(world, result := exact(model, None))
    assert [source.rows for source in result.sources] == [len(trial), len(census)]
    for data, message in [
        (trial, "one table cannot stand for the model's 2 sources"),
        ({"lab": trial, "census.csv": trial}, "one table is given for both"),
        ({"P(y)": trial}, "names no source"),
    ]:
        with pytest.raises(cd.UsageError, match=message):
            exact(model, data)


def test_a_level_that_only_the_target_has_is_an_empty_stratum():
    tables = {"lab": confounded(200), "P(z)": pd.DataFrame({"z": [1, 2] * 20})}
    with pytest.raises(cd.DataError, match=r"with z = 2 has x = 0 in .* lab"):
        cd.estimate(cd.parse(TRANSPORT), tables)


def test_rows_marked_as_not_selected_are_dropped():
    data = confounded(400).assign(s=[0, 1] * 200)
    result = cd.estimate(cd.parse("selection s; x -> y, s"), data, "E[y | do(x = 1)]")
    assert result.estimate == pytest.approx(data.query("s == 1 and x == 1").y.mean())
    assert result.rows_dropped == 200


def test_without_identification_there_are_bounds_and_no_point():
    data = confounded(500).assign(y=np.random.default_rng(0).normal(size=500))
    result = cd.estimate(cd.parse("binary x; x -> y; x <-> y"), data, "P(y > 1 | do(x = 1))")
    seen = ((data.x == 1) & (data.y > 1)).mean()
    assert result.estimate is None
    assert result.bounds == pytest.approx((seen, seen + (data.x == 0).mean()))
    assert result.interval[0] < result.bounds[0] < result.bounds[1] < result.interval[1]
    assert not cd.estimate(cd.parse("x -> y; x <-> y"), data, ATE).answers


def test_bounds_with_an_instrument_equal_their_formulas():
    model = cd.parse("binary x, y, z; z -> x -> y; x <-> y")
    world = World(model.graph, 4, dict.fromkeys("xyz", 2))
    result = exact(model, population(world, "xyz"), ATE)
    ends = result.identification.bounds
    assert result.bounds == pytest.approx([world.value(e, {}) for e in (ends.lower, ends.upper)])
    assert result.bounds[0] < world.value(result.identification.query, {}) < result.bounds[1]


def test_crossed_bounds_are_reported():
    rows = {(0, 1, 1): 90, (1, 1, 0): 90, (0, 0, 0): 10, (1, 0, 1): 10}
    model = cd.parse("binary x, y, z; z -> x -> y; x <-> y")
    result = cd.estimate(model, counted(rows), "P(y = 1 | do(x = 1))")
    assert result.bounds[0] > result.bounds[1]
    assert "contradict the graph" in str(result)


def test_another_quantity_never_stands_for_the_query():
    z, u, noise = np.random.default_rng(0).integers(2, size=(3, 900))
    data = pd.DataFrame({"z": z, "x": z & u, "y": z & u | noise})
    model = "binary x, y, z; z -> x -> y; x <-> y; monotone z -> x"
    result = cd.estimate(cd.parse(model), data, ATE)
    [compliers], means = result.with_assumptions, data.groupby("z").mean().diff().iloc[1]
    assert result.estimate is None
    assert not compliers.is_query
    assert compliers.estimate == pytest.approx(means.y / means.x, rel=0.02)
    assert "monotone z -> x" in compliers.assumptions


def test_monotonicity_gives_the_probability_of_necessity():
    data = confounded(500)
    model = cd.parse("binary x, y; x -> y; monotone x -> y")
    result = cd.estimate(model, data, "P(y[x = 0] = 0 | x = 1, y = 1)")
    risks = data.groupby("x").y.mean()
    assert result.estimate == pytest.approx(1 - risks[0] / risks[1])
    assert result.status != "identified"
    assert "monotone x -> y" in result.assumptions


def test_linear_equations_give_a_joint_effect_from_two_instruments():
    a, b, u, e = np.random.default_rng(0).normal(size=(4, 4000))
    x, w = a + u + e / 2, b - u
    data = pd.DataFrame({"a": a, "b": b, "x": x, "w": w, "y": 2 * x + 3 * w + u})
    model = cd.parse("x := linear(a); w := linear(b); y := linear(x, w); x, w <-> y; x <-> w")
    result = cd.estimate(model, data, "E[y | do(x = 1, w = 1)] - E[y | do(x = 0, w = 0)]")
    assert result.estimator == "moments"
    assert result.interval[0] < 5 < result.interval[1] < result.interval[0] + 0.6


def test_a_class_gives_the_effects_of_its_members():
    data = confounded(600)
    result = cd.estimate(cd.parse("graph cpdag; z -- x -- y; z -- y"), data, ATE)
    members = (" ; ".join([f"{a} -> {b}, {c}", f"{b} -> {c}"]) for a, b, c in permutations("xyz"))
    truths = {round(cd.estimate(cd.parse(each), data, ATE).estimate, 9) for each in members}
    assert result.estimate is None
    assert sorted(round(each.estimate, 9) for each in result.possible) == sorted(truths)


def test_counting_stops_at_its_budget():
    names = [f"z{i}" for i in range(24)]
    data = pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 26)), None, [*names, *"xy"])
    model = cd.parse(f"{', '.join(names)} -> x, y; x -> y")
    with pytest.raises(cd.LimitError, match="cells"):
        cd.estimate(model, data, ATE, estimator="discrete")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"estimator": "aipv"}, "did you mean 'aipw'"),
        ({"bootstrap": 0}, "whole number"),
        ({"weights": "minus"}, "not negative"),
        ({"weights": "absent"}, "no column for 'absent'"),
        ({"clusters": "minus"}, "one cluster"),
        ({"data": None}, "no rows for the source"),
        ({"query": "P(y | do(x = 2))"}, "no row has x = 2"),
        ({"query": "E[y] / (E[x] - E[x])"}, "no finite value"),
        ({"query": "P(y | do(x))", "data": confounded(50).assign(y=range(50))}, "is continuous"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    arguments = {"data": confounded(200).assign(minus=-1), "query": ATE} | options
    with pytest.raises(cd.CausalDslError, match=message):
        cd.estimate(cd.parse(BACK_DOOR), **arguments)


def test_the_command_answers_each_query_from_standard_input(tmp_path):
    (tmp_path / "m.scm").write_text(f"{BACK_DOOR}; query {ATE}; query P(y | do(x))")
    data = confounded(300)
    done = run("estimate", tmp_path / "m.scm", "-", "--format", "json", stdin=data.to_csv())
    effect, table = json.loads(done.stdout)
    assert effect == cd.estimate(cd.parse(BACK_DOOR), data, ATE).to_dict()
    assert [row["at"] for row in table["table"]] == [
        {"x": x, "y": y} for x in (0, 1) for y in (0, 1)
    ]


def test_a_free_continuous_action_is_shown_on_a_grid():
    x = np.linspace(0, 10, 501)
    data = pd.DataFrame({"x": x, "y": 2 * x + np.random.default_rng(0).normal(0, 0.1, 501)})
    table = cd.estimate(cd.parse("x -> y"), data, "E[y | do(x)]").table
    assert [row.at["x"] for row in table] == [1, 3, 5, 7, 9]
    assert [row.estimate for row in table] == pytest.approx([2, 6, 10, 14, 18], abs=0.1)


def test_an_action_without_effect_is_named_as_the_reason():
    model = cd.parse("y ~ Normal(0, 1); x := y + Normal(0, 1)")
    asked = (model, cd.simulate(model, 200), "E[y | do(x = 1)] - E[y | do(x = 0)]")
    result = cd.estimate(*asked)
    assert result.estimate == 0
    assert "has no effect" in result.diagnostics["no_sensitivity"]
    with pytest.raises(cd.UsageError, match="has no effect"):
        cd.estimate(*asked, estimator="regression")


def test_a_number_asked_of_a_labelled_column_names_the_declaration_that_settles_it(tmp_path):
    rows, path = pd.DataFrame({"x": [0, 1] * 50}), tmp_path / "rows.dta"
    rows["y"] = 2.0 * rows["x"] + np.tile([0.1, 0.1, -0.1, -0.1], 25)
    rows.to_stata(path, write_index=False, value_labels={"x": {0: "no", 1: "yes"}})
    query = "E[y | do(x = 1)] - E[y | do(x = 0)]"
    with pytest.raises(cd.DataError, match=r"labels 'no', 'yes'.*binary x"):
        cd.estimate(cd.parse("x -> y"), path, query)
    declared = cd.estimate(cd.parse("x -> y; discrete x {0, 1}"), path, query)
    assert declared.estimate == pytest.approx(2)


def test_a_class_with_one_member_is_estimated_as_that_diagram():
    data, query = confounded(600), "E[y[x = 1] - y[x = 0] | x = 1]"
    result = cd.estimate(cd.parse(f"graph pdag; {BACK_DOOR}"), data, query)
    assert result.estimate == cd.estimate(cd.parse(BACK_DOOR), data, query).estimate is not None


@pytest.mark.parametrize(
    "options",
    [{"estimator": "regression"}, {"estimator": "weighting"}, {"estimator": "aipw", "folds": 3}],
)
def test_a_named_estimator_leaves_the_zero_of_a_member_without_an_effect(options):
    data = confounded(600)
    result = cd.estimate(cd.parse("graph cpdag; x -- y"), data, ATE, **options)
    found = {each.edges: each for each in result.possible}
    alone = cd.estimate(cd.parse("x -> y"), data, ATE, **options)
    assert found[("x", "y"),].answers == alone.answers
    assert found[("x", "y"),].estimator == options["estimator"]
    assert found[("y", "x"),].estimate == 0


def test_a_refusal_in_one_member_of_a_class_names_its_arrows():
    with pytest.raises(cd.UsageError, match="in the diagrams with x -> y: the estimator"):
        cd.estimate(cd.parse("graph cpdag; x -- y"), confounded(200), ATE, estimator="front-door")


def test_a_faulty_dict_of_columns_is_not_taken_for_a_mapping_of_sources():
    data, model = confounded(200), cd.parse(BACK_DOOR)
    with pytest.raises(cd.DataError, match="column 'z' must be a list"):
        cd.estimate(model, {"x": data.x, "y": data.y, "z": 1}, ATE)
    with pytest.raises(cd.DataError, match=r"dict; .* pandas\.DataFrame\(data\)"):
        cd.estimate(model, data.to_dict(), ATE)
