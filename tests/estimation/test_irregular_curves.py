"""Series regressions on curves that jump or bend, in holes of overlap, and with rare events."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import causaldsl as cd
from causaldsl.estimation.estimators.monte_carlo import estimator as simulated

TRIANGLE = "z -> x, y; x -> y"
RULE = f"{TRIANGLE}; g -> y; intervention rule {{ x := if g > 0 then 1 else 0 }}"
UNDER_RULE = "E[y | do(rule)] - E[y | do(x = 0)]"
BOTH = pytest.mark.parametrize(
    "options", [{}, {"estimator": "simulation", "bootstrap": 30}], ids=["plug-in", "simulation"]
)


def estimate(model, columns, query, **options):
    return cd.estimate(cd.parse(model), pd.DataFrame(columns), query, **options)


def assert_finds(result, truth, error):
    """The truth is within three standard errors, and those are small enough to mean something."""
    assert abs(result.estimate - truth) < 3 * result.standard_error < 3 * error


def doses(high, low):
    return f"E[y | do(x = {high}), z = 0] - E[y | do(x = {low}), z = 0]"


def coin(random, chance):
    return 1 * (random.random(len(chance)) < chance)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@BOTH
def test_a_saturating_curve_on_twelve_doses(random, options):
    x = random.choice([0, 5, 10, 20, 40, 50, 60, 80, 100, 150, 200, 400], 4000)
    z, noise = random.normal(size=(2, 4000))
    rows = {"z": z, "x": x, "y": 3 * x / (x + 5) + z + noise}
    assert_finds(estimate(TRIANGLE, rows, doses(5, 0), **options), 1.5, 0.15)


def test_a_parabola_between_its_few_doses(random):
    x, (z, noise) = random.integers(0, 7, 4000), random.normal(size=(2, 4000))
    rows = {"z": z, "x": x, "y": 3 * x**2 + z + noise}
    assert_finds(estimate(f"continuous x; {TRIANGLE}", rows, doses(2.5, 1)), 3 * (2.5**2 - 1), 0.1)


def test_a_saturating_curve_on_a_skewed_dose(random):
    x, (z, noise) = random.lognormal(3, 1.3, 8000), random.normal(size=(2, 8000))
    rows = {"z": z, "x": x, "y": 3 * x / (x + 5) + z + noise}
    assert_finds(estimate(TRIANGLE, rows, doses(10, 3)), 2 - 9 / 8, 0.1)


def test_any_dose_against_none(random):
    x = random.gamma(2, 5, 1500) * (random.random(1500) < 0.8)
    z, noise = random.normal(size=(2, 1500))
    rows = {"z": z, "x": x, "y": (x > 0) + z + noise}
    assert_finds(estimate(TRIANGLE, rows, doses(1, 0)), 1, 0.25)


def test_a_direct_effect_of_the_year_that_earns_a_diploma(random):
    x, (z, a, b) = random.integers(8, 21, 4000), random.normal(size=(3, 4000))
    m = 0.1 * x + a
    rows = {"z": z, "x": x, "m": m, "y": 1.0 * (x >= 12) + (x >= 16) + m + z + b}
    query = "E[y[x = 12, m = m[x = 11]] - y[x = 11]]"
    assert_finds(estimate("z -> x, m, y; x -> m, y; m -> y", rows, query), 1, 0.12)


@BOTH
def test_a_confounder_that_jumps(random, options):
    z, (g, noise) = random.uniform(40, 90, 8000), random.normal(size=(2, 8000))
    x = coin(random, 0.1 + 0.8 * (z >= 65))
    rows = {"z": z, "g": g, "x": x, "y": x + 3 * (z >= 65) + g + noise / 2}
    query = "E[y | do(x = 1), g = 0] - E[y | do(x = 0), g = 0]"
    assert_finds(estimate(RULE, rows, query, **options), 1, 0.08)


def test_a_jump_that_only_the_treatment_shows_plainly(random):
    errors = []
    for _ in range(40):
        z, (g, noise) = random.uniform(40, 90, 1000), random.normal(size=(2, 1000))
        x = coin(random, 0.12 + 0.76 * (z >= 65))
        rows = {"z": z, "g": g, "x": x, "y": x + 2 * (z >= 65) + noise}
        errors.append(estimate(RULE, rows, UNDER_RULE).estimate - 0.5)
    assert abs(np.mean(errors)) < 0.03


def test_the_input_of_a_rule_is_averaged_over_with_the_covariates():
    found = cd.identify(cd.parse(RULE), "E[y | do(rule)]")
    assert "Σ_z E[y | g, x, z] P(g, z)" in str(found.estimand)


def test_a_confounder_that_oscillates(random):
    z, g, noise = random.normal(size=(3, 5000))
    x = coin(random, expit(np.sin(5 * z)))
    rows = {"z": z, "g": g, "x": x, "y": x + 2 * np.sin(5 * z) + noise}
    assert_finds(estimate(RULE, rows, UNDER_RULE), 0.5, 0.06)


def test_a_confounder_with_very_long_tails(random):
    log, g, noise = random.normal(size=(3, 5000))
    x = coin(random, expit(log))
    rows = {"z": np.exp(2 * log), "g": g, "x": x, "y": x + 2 * log + noise}
    assert_finds(estimate(RULE, rows, UNDER_RULE), 0.5, 0.15)


def test_a_product_among_too_many_covariates_for_all_products(random):
    z, (g, noise) = random.normal(size=(20, 4000)), random.normal(size=(2, 4000))
    x = coin(random, expit(np.tanh(z[0] * z[1])))
    covariates = {f"z{k}": each for k, each in enumerate(z)}
    rows = covariates | {"g": g, "x": x, "y": x * (1 + g) + z[0] * z[1] + noise}
    model = RULE.replace("z ->", f"{', '.join(covariates)} ->")
    assert_finds(estimate(model, rows, UNDER_RULE), 0.5 + 1 / np.sqrt(2 * np.pi), 0.06)


def test_a_curve_beyond_any_series_is_refused(random):
    x, z = random.uniform(-1, 1, (2, 20_000))
    rows = {"z": z, "x": x, "y": np.floor(60 * x) % 2 * np.exp(4 * x) + z}
    with pytest.raises(cd.DataError, match=r"too irregular.*boosting"):
        estimate(TRIANGLE, rows, doses(0.51, 0.01))


def with_a_corner(random, treatment):
    """The treatment is 0 in 15% of the rows, where its effect would be −1, and elsewhere is 1."""
    z, w, noise = random.normal(size=(3, len(treatment)))
    x = np.where((z > 0.3) & (w > 0.3), 0, treatment)
    return {"z": z, "w": w, "x": x, "y": x + z + w + noise}


@BOTH
@pytest.mark.parametrize("rule", ["x := if z > 0 then 1 else 0", "x ~ Bernoulli(0.9)"])
def test_a_policy_that_treats_a_corner_without_treated_rows_is_refused(random, rule, options):
    rows = with_a_corner(random, random.integers(0, 2, 6000))
    model = f"z, w -> x, y; x -> y; intervention rule {{ {rule} }}"
    with pytest.raises(cd.DataError, match=r"overlap fails: 1\d% .* x = 1 at w ≥ 0\.\d+ and z ≥"):
        estimate(model, rows, UNDER_RULE, **options)


def test_a_policy_that_keeps_out_of_the_corner_is_answered(random):
    rows = with_a_corner(random, random.integers(0, 2, 6000))
    model = "z, w -> x, y; x -> y; intervention rule { x := if z < 0 then 1 else 0 }"
    assert_finds(estimate(model, rows, UNDER_RULE), 0.5, 0.04)


@pytest.mark.parametrize("is_dose", [False, True])
def test_an_interval_allows_for_a_corner_without_rows(random, is_dose):
    treatment = random.uniform(0, 1.2, 10_000) if is_dose else random.integers(0, 2, 10_000)
    rows = with_a_corner(random, treatment)
    query = f"E[y | do(x = 1)] - E[y | do(x = {0.1 * is_dose:g})]"
    result = estimate("z, w -> x, y; x -> y", rows, query, estimator="plug-in")
    assert 0.12 < result.standard_error < 0.25
    assert any("extrapolated" in note for note in result.notes)


def test_a_rounded_dose_is_shown_by_the_rows_near_it(random):
    z, a, b = random.normal(size=(3, 10_000))
    x = (z / 2 + a).round(2)
    assert_finds(estimate(TRIANGLE, {"z": z, "x": x, "y": x + z + b}, doses(1, 0)), 1, 0.05)


def test_a_ratio_of_rare_risks_at_two_doses_is_positive():
    covered = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        z, noise = random.normal(size=(2, 1500))
        rows = {"z": z, "x": z + noise, "y": coin(random, expit(-5 + z + noise / 2))}
        low, high = estimate(TRIANGLE, rows, "E[y | do(x = 1)] / E[y | do(x = -1)]").interval
        assert 0 < low < high < np.inf
        covered += low < 2.69 < high
    assert covered >= 10


def test_a_ratio_to_an_arm_without_events_says_what_to_ask(random):
    x = random.integers(0, 2, 400)
    rows = {"x": x, "y": coin(random, 0.1 * x)}
    with pytest.raises(cd.DataError, match="ask for a difference"):
        estimate("x -> y", rows, "E[y | do(x = 1)] / E[y | do(x = 0)]")


@pytest.mark.slow
def test_a_wave_that_interacts_with_a_hidden_confounder(random, monkeypatch):
    monkeypatch.setattr(simulated, "REPEATS", 1)  # One run has the bias of many.
    monkeypatch.setattr(simulated, "BOOTSTRAP", 2)
    model = "w -> z -> x -> y; w <-> x; w <-> y; intervention p { x ~ Normal(1, 0.5) }"
    truth, errors = np.sqrt(8 / np.pi) * np.sin(1.5) * np.exp(-(0.75**2) / 2), []
    for _ in range(3):
        u, v, *noise = random.normal(size=(6, 30_000))
        w = 0.7 * (u + v) + noise[0]
        z = 0.3 * w + noise[1]
        x = 0.5 * z + u + noise[2]
        rows = {"w": w, "z": z, "x": x, "y": 2 * np.sin(1.5 * x) * abs(v) + 0.3 * noise[3]}
        errors.append(estimate(model, rows, "E[y | do(p)]").estimate - truth)
    assert abs(np.mean(errors)) < 0.012


CONFOUNDERS = {
    "a tree": lambda u, v, w: np.where(u > 0, np.sign(w - 0.3), np.sign(v * w)),
    "two of three": lambda u, v, w: 2.0 * (1 * (u > 0) + (v > 0.3) + (w > -0.3) >= 2),
    "a cut in a score": lambda u, v, w: np.sign(u + v - w),
}


@pytest.mark.parametrize("name", CONFOUNDERS)
def test_a_shift_of_a_dose_that_follows_a_guideline(random, name):
    u, v, w, a, b = random.normal(size=(5, 4000))
    rule = CONFOUNDERS[name](u, v, w)
    rows = {"u": u, "v": v, "w": w, "x": 0.7 * rule + a, "y": 1.7 * rule + a + b}
    model = "u, v, w -> x, y; x -> y; intervention more { x := x + 0.5 }"
    assert_finds(estimate(model, rows, "E[y | do(more)] - E[y]"), 0.5, 0.015)
