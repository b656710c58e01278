"""Refusals for poor overlap, and what is answered in their place."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.commands import run
from support.estimates import EFFECT, TRIANGLE, coin, covers, estimated

from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError, UsageError
from causaldsl.estimation.overlap.positivity import unsupported_region
from causaldsl.estimation.overlap.regions import emptiest_region

TWO = "a, b -> x, y; x -> y"


def contraindicated(rows=2000):
    """Nobody with both covariates above 0.6 is treated. There the effect is −2, and elsewhere 1."""
    random = np.random.default_rng(0)
    a, b = random.random((2, rows))
    is_barred = (a > 0.6) & (b > 0.6)
    x = random.integers(2, size=rows) * ~is_barred
    return {"a": a, "b": b, "x": x, "y": x * (1 - 3 * is_barred) + a + random.normal(size=rows)}


@pytest.mark.parametrize("estimator", [None, "regression", "weighting"])
def test_a_corner_without_treated_rows_is_described(estimator):
    with pytest.raises(DataError, match=r"a ≥ 0\.[56]\d* and b ≥ 0\.[56]\d*, and none") as caught:
        estimated(TWO, contraindicated(), estimator=estimator)
    offers = [f"population={name}" in str(caught.value) for name in ("treated", "untreated")]
    assert offers == [True, False]


@pytest.mark.parametrize("population", ["treated", "overlap", "trimmed"])
def test_each_offer_is_answered_as_another_quantity(population):
    result = estimated(TWO, contraindicated(), population=population)
    assert covers(result, 1)
    assert result.standard_error < 0.06
    assert not result.is_query
    assert result.quantity.startswith(f"{EFFECT}, ")
    assert result.quantity.removeprefix(f"{EFFECT}, ") in " ".join(str(result).split())


def test_the_populations_have_their_own_effects():
    random = np.random.default_rng(0)
    z = random.normal(size=20_000)
    chance = expit(z - 1)
    x = coin(random, z - 1)
    data = {"z": z, "x": x, "y": x * z + z + random.normal(size=len(z))}
    tilts = {"treated": chance, "untreated": 1 - chance, "overlap": chance * (1 - chance)}
    for population, tilt in tilts.items():
        result = estimated(TRIANGLE, data, population=population)
        assert covers(result, np.average(z, weights=tilt))
        assert result.standard_error < 0.035


def test_the_treated_are_those_of_the_counterfactual_query():
    data = contraindicated()
    asked = estimated(TWO, data, "E[y[x = 1] - y[x = 0] | x = 1]")
    assert estimated(TWO, data, population="treated").interval == pytest.approx(asked.interval)


def test_a_covariate_may_be_constant_among_the_treated():
    data = contraindicated()
    data["b"] = 1 * ((data["a"] > 0.6) & (data["b"] > 0.6))
    assert covers(estimated(TWO, data, population="treated"), 1)


def test_a_population_needs_levels_of_a_treatment():
    z, x, y = np.random.default_rng(0).normal(size=(3, 200))
    with pytest.raises(UsageError, match="discrete treatment"):
        estimated(TRIANGLE, {"z": z, "x": x, "y": y}, population="overlap")


@pytest.mark.parametrize("rows", [80, 3000])
def test_a_threshold_that_decides_the_treatment_is_refused(rows):
    a, b, noise = np.random.default_rng(0).normal(size=(3, rows))
    x = 1 * (a + b > 0)
    with pytest.raises(DataError, match=r"overlap|positivity|balance"):
        estimated(TWO, {"a": a, "b": b, "x": x, "y": x + (a + b) ** 2 + noise})


def test_weights_that_leave_imbalance_are_refused():
    random = np.random.default_rng(0)
    z = random.uniform(-2, 2, 3000)
    x = coin(random, z**2 - 1.5)
    data = {"z": z, "x": x, "y": x + z**2 + random.normal(size=3000)}
    with pytest.raises(DataError, match=r"balance fails.*spread of z.*terms"):
        estimated(TRIANGLE, data, estimator="weighting")
    assert covers(estimated(TRIANGLE, data, estimator="weighting", terms="z^2"), 1)


def test_a_dose_between_two_groups_of_rows_is_refused():
    random = np.random.default_rng(0)
    z, a, b = random.normal(size=(3, 1000))
    x = 5 * coin(random, z) - 2 + 0.4 * a
    with pytest.raises(DataError, match="another dose"):
        estimated(TRIANGLE, {"z": z, "x": x, "y": 2 * x.clip(0, 1) + z + b})


@pytest.mark.parametrize("seed", range(10))
def test_a_trial_has_no_empty_region(seed):
    random = np.random.default_rng(seed)
    table = Table(tuple(map(Column, "abcdef")), random.normal(size=(120, 6)), False)
    assert not unsupported_region(table, random.random(120) < 0.5, np.ones(120), "x = 1")


def test_the_emptiest_region_is_the_planted_box():
    random = np.random.default_rng(0)
    values = np.column_stack([random.random((4000, 4)), random.integers(3, size=4000)])
    columns = (*map(Column, "abcd"), Column("site", "discrete", ("north", "south", "west")))
    is_inside = (abs(values[:, 2] - 0.5) < 0.25) & (values[:, 4] == 1)
    own = ~is_inside & (random.random(4000) < 0.5)
    region = emptiest_region(Table(columns, values, False), own, np.ones(4000))
    assert np.mean(region.rows != is_inside) < 0.005
    assert region.description.startswith("c from 0.2")
    assert region.description.endswith("and site = south")


def three_doses():
    """The highest is given only where z is high."""
    random = np.random.default_rng(0)
    z = random.normal(size=1500)
    x = np.where(z > 0, random.integers(3, size=1500), random.integers(2, size=1500))
    return pd.DataFrame({"z": z, "x": x, "y": x + z + random.normal(size=1500)})


def test_one_refused_dose_keeps_the_others():
    result = estimated(f"discrete x; {TRIANGLE}", three_doses(), "E[y | do(x)]")
    assert [row.estimate for row in result.table] == pytest.approx([0, 1, None], abs=0.15)
    assert "z ≤" in result.table[2].refusal
    assert result.to_frame().refusal.notna().tolist() == [False, False, True]
    assert "z ≤" in str(result)


@pytest.mark.slow
def test_one_refused_query_keeps_the_others(tmp_path):
    three_doses().to_csv(tmp_path / "rows.csv", index=False)
    queries = f"query high: E[y | do(x = 2)]\nquery low: {EFFECT}"
    (tmp_path / "m.scm").write_text(f"discrete x; {TRIANGLE}\n{queries}")
    done = run("estimate", "m.scm", "rows.csv", "--format", "json", cwd=tmp_path)
    high, low = json.loads(done.stdout)
    assert done.returncode == 2
    assert (high["estimate"], "overlap fails" in high["refusal"]) == (None, True)
    assert low["estimate"] == pytest.approx(1, abs=0.15)
    report = run("report", "m.scm", "rows.csv", "--format", "markdown", cwd=tmp_path).stdout
    assert "overlap fails" in report
    assert f"{low['estimate']:.3f}" in report


def test_the_treated_are_not_chosen_by_the_alphabet():
    data, query = contraindicated(), 'E[y | do(x = "{}")] - E[y | do(x = "{}")]'
    expected = estimated(TWO, data, population="treated").estimate

    def in_words(treated, untreated, kind="discrete"):
        named = data | {"x": np.where(data["x"], treated, untreated)}
        asked = query.format(treated, untreated)
        model = f"{kind} x {{{untreated}, {treated}}}; {TWO}"
        return estimated(model, named, asked, population="treated").estimate

    assert in_words("drug", "placebo") == pytest.approx(expected, abs=0.01)
    assert in_words("new", "old", "binary") == pytest.approx(expected, abs=0.01)
    with pytest.raises(UsageError, match="name the level"):
        in_words("new", "old")


def test_cells_that_are_empty_by_chance_are_bridged():
    random = np.random.default_rng(1)
    data = pd.DataFrame(1 * (random.random((600, 4)) < [0.5, 0.3, 0.1, 0.05]), columns=[*"abcd"])
    x = coin(random, data.a.to_numpy() - 1)
    data = data.assign(x=x, y=x + data.sum(axis=1) + random.normal(size=600))
    model = "a, b, c, d -> x, y; x -> y"
    with pytest.raises(DataError, match="no row has"):
        estimated(model, data, estimator="discrete")
    assert covers(estimated(model, data), 1)
    barred = data.assign(x=data.x * (1 - data.a * data.b))
    with pytest.raises(DataError, match=r"no row with a = 1, b = 1.*population=trimmed"):
        estimated(model, barred)
    assert estimated(model, barred, population="trimmed").has_point


def test_many_categories_need_overlap_in_regions_and_not_in_every_cell():
    random = np.random.default_rng(0)
    frailty = random.normal(size=4000)
    data = pd.DataFrame({f"z{k}": coin(random, frailty - 1) for k in range(12)})
    model, count = f"{', '.join(data)} -> x, y; x -> y", data.sum(axis=1).to_numpy()
    x = coin(random, count / 3 - 1)
    data = data.assign(x=x, y=x + count / 2 + random.normal(size=4000))
    assert covers(estimated(model, data), 1)
    with pytest.raises(DataError, match="z0 = 1 and z1 = 1, and none"):
        estimated(model, data.assign(x=x * (1 - data.z0 * data.z1)))


def test_the_equation_that_a_refusal_suggests_gives_an_answer():
    with pytest.raises(DataError) as caught:
        estimated(TWO, contraindicated())
    equation = str(caught.value).split("`")[1]
    [note] = estimated(f"{TWO}; {equation}", contraindicated()).notes
    assert "extrapolates" in note
    assert "population" not in note
