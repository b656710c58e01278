"""What `estimate` makes of real samples when it bounds a query by programming."""

import json

import numpy as np
import pandas as pd
import pytest
from support.response_models import Population

import causaldsl as cd

GRAPH = "z -> x -> y; x <-> y"
INSTRUMENT = f"binary z, x, y; {GRAPH}"
ATE = "E[y | do(x = 1)] - E[y | do(x = 0)]"
COMPLIERS = "E[y[x = 1] - y[x = 0] | x[z = 1] > x[z = 0]]"


def counted(counts):
    """Rows of z, x and y with these counts, y changing fastest."""
    settings = pd.DataFrame(np.ndindex(2, 2, 2), columns=list("zxy"))
    return settings.loc[settings.index.repeat(counts)].reset_index(drop=True)


TRIAL = counted([500, 300, 80, 120, 150, 100, 200, 550])


def bounded(text, data, query=COMPLIERS, **options):
    return cd.estimate(cd.parse(text), data, query, **{"bootstrap": 100} | options)


def test_compliers_are_bounded_without_monotonicity_around_the_wald_ratio():
    result, means = bounded(INSTRUMENT, TRIAL), TRIAL.groupby("z").mean().diff().iloc[1]
    low, high = result.bounds
    assert result.interval[0] < low < means.y / means.x < high < result.interval[1]
    assert result.estimate is None
    assert "Bounds (linear programming; sharp): " in str(result)
    assert "Bounds (linear programming; sharp):" in result.render("html")


def test_the_result_is_plain_json_even_with_an_infinite_end():
    data = counted([500, 0, 80, 120, 150, 0, 200, 550])
    result = bounded(INSTRUMENT, data, "E[y | do(x = 1)] / E[y | do(x = 0)]")
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert saved["bounds"] == [result.bounds[0], None]
    assert saved["diagnostics"]["sharp"] is True
    assert " to inf" in str(result)


def test_monotone_narrows_the_bounds_of_a_formula():
    plain, assumed = (bounded(INSTRUMENT + more, TRIAL, ATE) for more in ("", "; monotone x -> y"))
    assert plain.diagnostics["method"] == "Balke-Pearl"
    assert assumed.diagnostics["method"] == "linear programming"
    assert assumed.bounds[0] == pytest.approx(0.65 - 0.42)  # The effect of z, all of it through x.
    assert plain.bounds[0] < assumed.bounds[0] < assumed.bounds[1] <= plain.bounds[1]


def test_columns_with_few_values_need_no_declaration():
    declared, result = bounded(INSTRUMENT, TRIAL), bounded(GRAPH, TRIAL)
    assert result.bounds == pytest.approx(declared.bounds)
    assert "y takes no values but 0, 1, under any action" in result.assumptions
    assert not any("takes no values" in each for each in declared.assumptions)


def test_a_declared_level_that_no_row_has_widens_the_bounds():
    two, three = (
        bounded(f"{GRAPH}; discrete y {{{at}}}", TRIAL, ATE) for at in ("0, 1", "0, 1, 5")
    )
    assert three.bounds[0] < two.bounds[0] - 0.5
    assert three.bounds[1] > two.bounds[1] + 0.5


def test_an_outcome_that_never_varies_needs_its_levels():
    result = bounded(GRAPH, TRIAL.assign(y=0), ATE)
    assert not result.answers
    assert "'y' has only the value 0, so its levels must be declared" in str(result)


def test_units_origin_and_labels_of_the_levels_do_not_matter():
    expected = np.array(bounded(GRAPH, TRIAL, ATE).bounds)
    for origin, unit in [(1e9, 1), (0, 1e-12), (3, -1e7)]:
        result = bounded(GRAPH, TRIAL.assign(y=origin + unit * TRIAL.y), ATE)
        assert np.sort(np.array(result.bounds) / unit) == pytest.approx(expected, abs=1e-6)
    worded = TRIAL.replace({"y": {0: "worse", 1: "better"}, "x": {0: "pill", 1: "drug"}})
    query = "P(y = better | do(x = drug)) - P(y = better | do(x = pill))"
    text = f"binary y {{worse, better}}; binary x {{pill, drug}}; {GRAPH}; monotone x -> y"
    numbered = bounded(INSTRUMENT + "; monotone x -> y", TRIAL, ATE)
    assert bounded(text, worded, query).bounds == pytest.approx(numbered.bounds)


def test_monotone_follows_the_numbers_and_not_the_order_of_their_declaration():
    texts = (f"discrete x {{{at}}}; {GRAPH}; monotone x -> y" for at in ("0, 1", "1, 0"))
    first, second = (bounded(text, TRIAL, ATE).bounds for text in texts)
    assert first == pytest.approx(second)


def test_a_query_with_free_variables_has_a_row_for_each_setting():
    table = bounded(GRAPH, TRIAL, "P(y | do(x))").table
    assert [row.at for row in table] == [{"x": x, "y": y} for x in (0, 1) for y in (0, 1)]
    assert table[3].bounds == pytest.approx(bounded(INSTRUMENT, TRIAL, "E[y | do(x = 1)]").bounds)


def test_an_event_on_a_continuous_outcome_is_bounded_by_its_classes():
    data = TRIAL.assign(y=TRIAL.y + np.random.default_rng(0).random(len(TRIAL)))
    given = "| x[z = 1] > x[z = 0])"
    result = bounded(GRAPH, data, f"P(y[x = 1] >= 1 {given} - P(y[x = 0] >= 1 {given}")
    assert result.bounds == pytest.approx(bounded(GRAPH, TRIAL).bounds)
    assert not result.diagnostics["sharp"]
    assert "'y' is continuous" in bounded(GRAPH, data).notes[0]


def test_selection_on_a_continuous_outcome_is_not_taken_for_selection_on_its_class():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, 40_000)
    y = np.where(x == 1, 1, 2) * np.where(random.random(len(x)) < 0.3 + 0.4 * x, 1, -1)
    kept = random.random(len(x)) < np.where((y == 1) | (y == -2), 0.05, 1)
    data = pd.DataFrame({"x": x, "y": y + random.uniform(-0.1, 0.1, len(x))})[kept]
    query = "P(y > 0 | do(x = 1)) - P(y > 0 | do(x = 0))"
    low, high = bounded("selection s; x -> y -> s", data, query).bounds
    assert low < 0.4 < high  # The odds ratio of the classes has the other sign.


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (np.linspace(0, 1, len(TRIAL)), "is continuous"),
        ([f"site {n % 40}" for n in range(len(TRIAL))], "has over 32 levels"),
        ([0, 1, None, 1] * (len(TRIAL) // 4), "too many rows lack a value"),
        (None, "column"),
    ],
)
def test_a_covariate_that_cannot_be_used_is_left_out(column, reason):
    data = TRIAL if column is None else TRIAL.assign(c=column)
    result = bounded(INSTRUMENT + "; c -> x, y", data)
    assert result.bounds == pytest.approx(bounded(INSTRUMENT, TRIAL).bounds)
    assert reason in result.diagnostics["omitted"]["c"]
    assert (result.rows, result.diagnostics["sharp"]) == (len(TRIAL), False)


@pytest.mark.slow
def test_of_many_covariates_the_instrument_is_kept():
    names = [f"a{n}" for n in range(20)]
    noise = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (len(TRIAL), 20)), columns=names)
    text = f"{GRAPH}; {', '.join(names)} -> x, y"
    result, alone = bounded(text, TRIAL.join(noise), ATE), bounded(GRAPH, TRIAL, ATE)
    assert "z" in result.diagnostics["variables"]
    assert result.bounds == pytest.approx(alone.bounds, abs=0.06)
    assert result.interval[0] < alone.bounds[0] < alone.bounds[1] < result.interval[1]


def test_variables_that_say_nothing_are_not_read_and_cost_no_sharpness():
    result = bounded(INSTRUMENT + "; y -> later; other -> another", TRIAL)
    assert result.diagnostics["variables"] == ["x", "y", "z"]
    assert result.diagnostics["sharp"]


def test_a_formula_is_kept_where_it_uses_more_than_the_programme():
    random = np.random.default_rng(0)
    c = random.normal(size=3000)
    z = 1 * (random.random(3000) < 1 / (1 + np.exp(-c)))
    x = np.where(random.random(3000) < 0.8, z, 1 - z)
    data = pd.DataFrame({"c": c, "z": z, "x": x, "y": 1 * (random.random(3000) < 0.3 + 0.4 * x)})
    result = cd.estimate(cd.parse(INSTRUMENT + "; c -> z, x, y"), data, ATE)
    assert (result.estimator, result.diagnostics["method"]) == (
        "cross-fitted bounds",
        "Balke-Pearl",
    )
    assert result.bounds[1] - result.bounds[0] < 0.6
    undeclared = cd.estimate(cd.parse(GRAPH + "; c -> z, x, y"), data, ATE)
    assert undeclared.bounds == pytest.approx(result.bounds)
    assert "z takes no values but 0, 1, under any action" in undeclared.assumptions
    decided = cd.estimate(cd.parse(INSTRUMENT + "; c -> z, x, y"), data.assign(z=1 * (c > 0)), ATE)
    assert decided.bounds[1] - decided.bounds[0] == pytest.approx(1)
    assert "The formula is not used: positivity fails" in str(decided)


def test_an_empty_stratum_constrains_nothing():
    text = "binary x, m, y; x -> m -> y; x -> y; m <-> y"
    data = TRIAL.rename(columns={"x": "m", "z": "x"}).query("x == 0")
    result = bounded(text, data, "E[y[x = 1, m = m[x = 0]] - y[x = 0]]")
    assert result.bounds == pytest.approx((-data.y.mean(), 1 - data.y.mean()))


def test_the_interval_allows_for_a_cell_that_happens_to_be_empty():
    result = bounded(INSTRUMENT, counted([30, 0, 0, 0, 0, 0, 0, 30]), ATE, bootstrap=1000)
    assert result.bounds == pytest.approx((1, 1))
    assert result.interval[0] < 1 - 2 * 0.05
    assert result.interval[1] == pytest.approx(1)


def test_a_small_violation_is_put_down_to_sampling():
    # The instrumental inequality asks that 0.52 + 0.5 be at most 1.
    result = bounded(INSTRUMENT, counted([104, 36, 30, 30, 20, 100, 40, 40]), ATE)
    assert result.diagnostics["fit"] == "adjusted"
    assert result.interval[0] < result.bounds[0] <= result.bounds[1] < result.interval[1]
    assert "sampling error can explain" in str(result)


def test_the_interval_keeps_to_the_sign_that_monotone_gives():
    data = counted([400, 400, 100, 100, 120, 130, 365, 385])
    result = bounded(INSTRUMENT + "; monotone x -> y", data, ATE)
    assert result.bounds[0] == pytest.approx(0.515 - 0.5)
    assert result.interval[0] == pytest.approx(0, abs=1e-7)


def test_the_same_violation_in_many_rows_contradicts_the_graph():
    result = bounded(INSTRUMENT, counted(1000 * np.array([104, 36, 30, 30, 20, 100, 40, 40])))
    assert not result.answers
    assert result.diagnostics["fit"] == "contradictory"
    assert "The data contradict the graph:" in str(result)


def test_data_can_contradict_monotone():
    result = bounded(
        INSTRUMENT + "; monotone x -> y", pd.concat([TRIAL.assign(y=1 - TRIAL.y)] * 20)
    )
    assert "The data contradict the graph and `monotone`" in str(result)


def test_a_condition_that_no_unit_meets_gives_no_bounds():
    result = bounded(INSTRUMENT + "; monotone z -> x", TRIAL, COMPLIERS.replace(">", "<"))
    assert not result.answers
    assert "a condition that no unit meets" in str(result)


def test_an_action_outside_the_values_of_an_undeclared_column_gives_no_bounds():
    result = bounded(GRAPH, TRIAL, "E[y | do(x = 2)]")
    assert not result.answers
    assert "'x' is set to 2, which is none of its levels" in str(result)


def test_an_event_that_no_row_shows_is_not_taken_for_impossible():
    low, high = bounded(GRAPH, TRIAL, "P(y > 5 | do(x = 1))").bounds
    assert (low, high) == pytest.approx((0, 0.25))  # A quarter decline the treatment on offer.


def test_a_product_across_worlds_is_the_probability_of_both():
    product, both = "E[y[x = 1] * y[x = 0]]", "P(y[x = 1] = 1, y[x = 0] = 1)"
    expected = bounded(INSTRUMENT, TRIAL, both).bounds
    assert bounded(INSTRUMENT, TRIAL, product).bounds == pytest.approx(expected)


def test_weights_stand_for_rows_that_were_not_drawn():
    thinned = pd.concat([TRIAL[TRIAL.y == 0][::10], TRIAL[TRIAL.y == 1]])
    result = bounded(INSTRUMENT, thinned.assign(w=np.where(thinned.y, 1, 10)), weights="w")
    assert result.bounds == pytest.approx(bounded(INSTRUMENT, TRIAL).bounds)


@pytest.mark.parametrize("text", [INSTRUMENT, "binary x, y; selection s; x -> y -> s"])
def test_copies_of_a_row_in_one_cluster_add_nothing(text):
    def margins(data, **options):
        result = bounded(text, data, ATE, bootstrap=400, **options)
        return np.abs(np.subtract(result.interval, result.bounds)).sum()

    copies = pd.concat([TRIAL] * 9).reset_index(names="unit")
    assert margins(copies, clusters="unit") == pytest.approx(margins(TRIAL), rel=0.25)
    assert margins(copies) < margins(TRIAL) / 2


def test_past_the_limits_a_note_says_so():
    levels = ", ".join(map(str, range(20)))
    model = f"discrete z, x, y {{{levels}}}; {GRAPH}; monotone x -> y"
    [note, _] = bounded(model, TRIAL).notes
    assert note.startswith("There are no bounds: it takes over 20,000 conjunctions of responses (")


def test_a_source_without_a_table_is_left_out():
    text = f"{INSTRUMENT}; data P(*); data P(y | do(x))"
    result = bounded(text, {"P(*)": TRIAL})
    assert result.bounds == pytest.approx(bounded(INSTRUMENT, TRIAL).bounds)
    assert result.diagnostics["omitted"] == {"P(y | do(x))": "it has no table"}


def test_identify_points_to_estimate_only_where_that_can_help():
    assert "'estimate' computes bounds" in str(cd.identify(cd.parse(INSTRUMENT), COMPLIERS))
    for text in (INSTRUMENT, f"continuous y; {GRAPH}"):
        assert "'estimate'" not in str(cd.identify(cd.parse(text), ATE))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "query"), [(INSTRUMENT, COMPLIERS), ("binary x, y; selection s; x -> y -> s", ATE)]
)
def test_the_interval_covers_each_true_bound(text, query):
    population = Population(text, 1)
    low, high = population.bounds(query).diagnostics["attained"][0]
    samples = (population.tables(500, seed) for seed in range(60))
    found = np.array([bounded(text, data, query, bootstrap=200).interval for data in samples])
    assert np.mean(found[:, 0] <= low) >= 0.92
    assert np.mean(found[:, 1] >= high) >= 0.92


@pytest.mark.slow
def test_the_interval_of_a_formula_covers_where_all_its_terms_tie(monkeypatch):
    """The instrument is useless, so the true bounds are Manski's. Percentiles cover in 0 of 80."""
    monkeypatch.setattr(
        "causaldsl.estimation.estimators.bounds.estimator.by_programme", lambda *_: None
    )
    model = cd.parse("binary z, x, y, a, b, c; z -> x -> y; x <-> y; a, b, c -> x, y")
    covered = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        u, *others = rng.integers(0, 2, (5, 1000))
        x = 1 * (rng.random(1000) < 0.1 + 0.3 * u)
        y = 1 * (rng.random(1000) < 0.2 + 0.3 * u + 0.3 * x)
        rows = pd.DataFrame({"x": x, "y": y, **dict(zip("zabc", others, strict=True))})
        query = "E[y | do(x = 1)] - E[y | do(x = 0)]"
        low, high = cd.estimate(model, rows, query, bootstrap=200).interval
        covered += low <= -0.305 and high >= 0.695
    assert covered >= 36
