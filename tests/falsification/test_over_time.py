from support.series import ARROWS, COHORT, cohort, series

from causaldsl import falsify, parse


def test_a_true_process_stands_and_one_with_a_wrong_lag_falls():
    assert not falsify(parse(ARROWS), series(0)).rejected
    wrong = parse(ARROWS.replace("a[t-2] -> b[t]", "a[t-1] -> b[t]"))
    assert ("a[t-2]", "b[t]") in falsify(wrong, series(0)).objections


def test_tests_keep_their_level_where_no_condition_removes_the_memory():
    model = parse("time t; latent u, v; u[t-1] -> u[t] -> a[t]; v[t-1] -> v[t] -> d[t]")
    smooth = (series(seed, 400).rolling(8).mean()[8:] for seed in range(40))
    p_values = [falsify(model, rows, test="fisher-z").checks[0].p_value for rows in smooth]
    assert sum(p < 0.05 for p in p_values) <= 5


def test_claims_about_waves_are_tested_among_those_without_an_event():
    rows = cohort(4_000)
    found = falsify(parse(COHORT), rows)
    assert found.status == "not rejected"
    assert all("y[2]" in check.given for check in found.checks if "[3]" in check.x + check.y)
    assert falsify(parse(COHORT.replace("l[t] -> a[t], y[t]", "l[t] -> a[t]")), rows).rejected
