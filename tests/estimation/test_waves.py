from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from support.series import ARROWS, COHORT, cohort, series, true_risks

from causaldsl import DataError, UsageError, compute, estimate, parse, plot, report, simulate

MODEL, ROWS = parse(COHORT), cohort(6_000)
ALWAYS = "P(y[3] = 1 | do(a[*] = 1))"
WIDE = ROWS.pivot(index="id", columns="visit")


def is_near(found, truth):
    return abs(found.estimate - truth) < 3 * found.standard_error


@pytest.fixture(scope="module")
def always():
    return estimate(MODEL, ROWS, ALWAYS)


def test_a_static_regime_gives_the_risk_at_each_wave_despite_dropout(always):
    truth = true_risks(np.ones_like)
    assert is_near(always, truth[-1])
    [regime] = always.details.regimes
    for found, risk in zip(regime.risks, truth, strict=True):
        assert found.risk == pytest.approx(risk, abs=3 * found.standard_error)
        assert found.band[0] < found.interval[0] < found.interval[1] < found.band[1]
    assert plot(always).svg.count("<polygon") == 1


def test_a_dynamic_regime():
    found = estimate(MODEL, ROWS, "P(y[3] = 1 | do(guided))")
    assert is_near(found, true_risks(lambda marker: marker > 0)[-1])


def test_a_mechanism_that_repeats_is_pooled(always):
    pooled = estimate(parse(COHORT + "; repeated a"), ROWS, ALWAYS)
    assert 0 < abs(pooled.estimate - always.estimate) < always.standard_error


@pytest.mark.parametrize("name", ["{}[{}]", "{}_{}", "{}{}", "{}.w{}"])
def test_a_wide_table_gives_what_the_long_one_does(always, name):
    wide = WIDE.set_axis([name.format(*each) for each in WIDE], axis=1)
    assert estimate(MODEL, wide, ALWAYS).estimate == pytest.approx(always.estimate)


@pytest.mark.parametrize(
    "visits",
    [
        {1: 0, 2: 6, 3: 12},
        {1: "V1", 2: "V2", 3: "V3"},
        {1: "2019-05-01", 2: "2020-05-01", 3: "2022-01-01"},
    ],
)
def test_a_long_table_may_be_in_any_order_with_its_own_names_for_the_waves(always, visits):
    rows = ROWS.assign(visit=ROWS.visit.map(visits)).rename(columns={"id": "who", "visit": "when"})
    found = estimate(MODEL, rows.sample(frac=1, random_state=0), ALWAYS, unit="who", time="when")
    assert found.estimate == pytest.approx(always.estimate)


def test_whole_numbers_may_be_written_with_a_point(always, tmp_path):
    ROWS.astype(float).to_csv(file := tmp_path / "visits.csv", index=False)
    assert estimate(MODEL, file, ALWAYS).estimate == pytest.approx(always.estimate)


def test_competing_events_each_end_the_other():
    model = parse(
        """time t in 1..2; binary a; event y, d; l[t] ~ Normal(0, 1)
        a[t] ~ Bernoulli(logistic(l[t])); d[t] ~ Bernoulli(logistic(l[t] + a[t] - 2))
        y[t] ~ Bernoulli((1 - d[t]) * logistic(l[t] - a[t] - 1))"""
    )
    query = "P(y[2] = 1 | do(a[*] = 1))"
    assert is_near(
        estimate(model, simulate(model, 5_000), query), compute(model, query, draws=200_000).value
    )


def test_a_regime_that_few_follow_is_refused_and_a_structural_model_answers_with_its_label():
    model = parse(
        """time t in 1..8; binary a; l[0] := 0; a[0] := 0; n[0] := 0; latent n
        l[t] := 0.5*l[t-1] - 0.3*a[t-1] + Normal(0, 1); a[t] ~ Bernoulli(logistic(0.4*l[t]))
        n[t] := n[t-1] + a[t]; y := n[8] + l[1] + Normal(0, 1)"""
    )
    rows, query = simulate(model, 1_500), "E[y | do(a[*] = 1)] - E[y | do(a[*] = 0)]"
    with pytest.raises(DataError, match="'msm' fits a marginal structural model"):
        estimate(model, rows, query)
    found = estimate(model, rows, query, estimator="msm")
    assert is_near(found, 8)
    assert "marginal structural model" in str(found)


def test_truncated_weights_are_labelled(always):
    found = estimate(MODEL, ROWS, ALWAYS, estimator="truncated")
    assert "with truncated weights" in str(found)
    assert is_near(found, always.estimate)


def test_what_an_event_leaves_undefined_or_contradicts_is_refused():
    with pytest.raises(UsageError, match="nothing is measured after an event"):
        estimate(MODEL, ROWS, "E[l[3] | do(a[1] = 1)]")
    recurring = WIDE.set_axis([f"{a}{k}" for a, k in WIDE], axis=1).fillna({"y3": 0})
    with pytest.raises(DataError, match="an event stays 1"):
        estimate(MODEL, recurring, ALWAYS)


def test_an_interval_for_a_series_allows_for_dependent_rows():
    found = estimate(parse(ARROWS), series(0, 4_000), "E[a[t]]")
    # The mean of an autoregression has the variance 1 / ((1 − φ)² n), four times that of iid rows.
    assert found.standard_error == pytest.approx(1 / (0.4 * 4_000**0.5), rel=0.2)


def test_a_lagged_effect():
    query = "E[c[t] | do(a[t-2] = 1)] - E[c[t] | do(a[t-2] = -1)]"
    assert is_near(estimate(parse(ARROWS), series(0, 3_000), query), 0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.cumsum(), "random walk"),
        (lambda rows: rows.add(rows.index / 50, axis=0), "a trend"),
        (lambda rows: rows.add(5 * (rows.index > 300), axis=0), "shifts after 301 steps"),
        (lambda rows: rows.add(3 * (rows.index % 7 > 4), axis=0), "share a season"),
    ],
)
def test_a_series_that_is_not_stationary_is_refused(change, message):
    with pytest.raises(DataError, match=message):
        estimate(parse(ARROWS), change(series(0)), "E[b[t] | do(a[t-2] = 0)]")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(l=rows.l.where(rows.y == 0)), "the gaps depend on it"),
        (
            lambda rows: rows.assign(l=rows.l.mask((rows.y == 1) & (rows.id % 3 == 0))),
            "depend on it",
        ),
        (lambda rows: rows.assign(y=rows.y.where(rows.y == 1)), "write 1 at the wave"),
        (lambda rows: rows.assign(y=rows.y.map({0: "alive", 1: "dead"})), "write 1 at the wave"),
        (lambda rows: rows.assign(y=rows.groupby("id").y.transform("max")), "the final status"),
        (lambda rows: rows[rows.visit < 3], "has a wave 3"),
    ],
)
def test_a_table_that_would_give_a_wrong_risk_is_refused(change, message):
    with pytest.raises(DataError, match=message):
        estimate(MODEL, change(ROWS), ALWAYS)


def test_an_event_that_comes_before_the_visit_needs_no_measurement_there():
    model = parse(
        "time t in 1..3; binary a; event y; l[t] -> a[t]; l[t-1], a[t-1] -> y[t], l[t], a[t]"
    )
    shifted = ROWS.assign(visit=ROWS.visit + 1)[["id", "visit", "y"]]
    rows = ROWS.drop(columns="y").merge(shifted, how="outer").query("visit < 4")
    rows.loc[rows.visit == 1, "y"] = 0
    found = estimate(model, rows, "P(y[3] = 1 | do(a[1..2] = 1))")
    assert is_near(found, true_risks(np.ones_like)[1])


def test_visits_that_are_missed_at_random_are_no_obstacle():
    rows = ROWS[(ROWS.visit != 2) | (ROWS.id % 3 > 0)]
    assert is_near(estimate(MODEL, rows, ALWAYS), true_risks(np.ones_like)[-1])


def test_visits_that_only_those_without_the_event_miss_are_refused():
    rows = cohort(6_000, lambda marker: np.arange(len(marker)) % 3 > 0)
    rows = rows[(rows.visit != 2) | (rows.id % 2 > 0) | (rows.y == 1)]
    with pytest.raises(DataError, match=r"at most .* the gaps depend on it"):
        estimate(MODEL, rows, ALWAYS)


def test_a_blank_event_is_not_filled_from_later_waves():
    rows = ROWS.assign(y=ROWS.y.mask((ROWS.visit == 2) & (ROWS.id % 2 > 0)))
    assert is_near(estimate(MODEL, rows, ALWAYS), true_risks(np.ones_like)[-1])


def test_units_with_no_row_in_the_waves_are_not_in_the_cohort():
    model = parse(COHORT.replace("1..3", "1..2"))
    found = estimate(model, ROWS.assign(visit=ROWS.visit - 1), "P(y[1] = 1)")
    assert found.estimate == pytest.approx(ROWS.y[ROWS.visit == 2].mean())
    assert "rows of other times are not read" in str(found)


def test_lasting_differences_between_units_are_refused_until_the_model_has_them():
    random, rows = np.random.default_rng(0), []
    level = random.normal(size=40)
    x, y = 0 * level, 2 * level
    for year in range(150):
        y = 0.3 * y - 0.3 * x + level + random.normal(size=40)
        x = 1 * (random.normal(size=40) < 0.5 * level)
        rows.append(pd.DataFrame({"id": range(40), "year": year, "x": x, "y": y}))
    text = "time t; x[t-1], y[t-1] -> y[t]"
    query = "E[y[t] | do(x[t-1] = 1)] - E[y[t] | do(x[t-1] = 0)]"
    with pytest.raises(DataError, match=r"`id -> x\[t\], y\[t\]`"):
        estimate(parse(text), pd.concat(rows), query)
    assert is_near(
        estimate(parse(f"{text}; discrete id; id -> x[t], y[t]"), pd.concat(rows), query), -0.3
    )


def test_a_season_that_the_model_adjusts_for_is_no_obstacle():
    random, weekend = np.random.default_rng(0), 1 * (np.arange(2_100) % 7 > 4)
    x = 1 * (random.random(2_100) < 0.2 + 0.6 * weekend)
    rows = pd.DataFrame({"w": weekend, "x": x, "y": 3 * weekend + random.normal(size=2_100)})
    model = parse("time t; w[t] -> x[t], y[t]; x[t] -> y[t]")
    assert is_near(estimate(model, rows, "E[y[t] | do(x[t] = 1)] - E[y[t] | do(x[t] = 0)]"), 0)


def test_a_report_estimates_over_time():
    query = "E[b[t] | do(a[t-2] = 1)]"
    for model, rows, asked in (
        (parse(ARROWS), series(0), query),
        (MODEL, ROWS[ROWS.id < 2_000], ALWAYS),
    ):
        [answer] = report(model, rows, query=asked).answers
        assert answer.estimate.estimate == estimate(model, rows, asked).estimate


@pytest.mark.slow
def test_a_guideline_that_few_rows_cannot_reveal_widens_the_interval():
    model = parse("""time t in 1..2; binary a; u, v, w, l[t] -> a[t], y
        l[t-1], a[t-1] -> l[t], a[t]; a[t] -> y""")
    query, found = "E[y | do(a[*] = 1)] - E[y | do(a[*] = 0)]", []
    for seed in range(6):
        random = np.random.default_rng(seed)
        rows = pd.DataFrame(random.normal(size=(600, 6)), columns=[*"uvwy", "l1", "l2"])
        for wave in "12":
            rule = np.where(rows.u > 0, np.sign(rows["l" + wave] - 0.3), np.sign(rows.v * rows.w))
            rows["a" + wave] = 1 * (rule + random.logistic(size=600) > 0)
            rows["y"] += rule + rows["a" + wave]
        with suppress(DataError):
            found.append(estimate(model, rows, query))
    assert len(found) > 3
    assert np.mean([each.estimate for each in found]) > 2.3
    assert all(each.interval[0] < 2 < each.interval[1] for each in found)
