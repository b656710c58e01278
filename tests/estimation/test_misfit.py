"""Intervals where the rows are too few to reveal the confounding in full."""

import numpy as np
import pytest
from scipy.special import expit

import causaldsl as cd
from causaldsl.stats.cross_fitting import assign_folds, jackknifed, splits

NAMES = [f"z{k}" for k in range(5)]
MODEL = cd.parse(f"{', '.join(NAMES)} -> x, y; x -> y; query E[y | do(x = 1)] - E[y | do(x = 0)]")


def tree(z):
    left = np.where(z[1] > 0.3, np.sign(z[2]), -np.sign(z[3] + 0.4))
    return np.where(z[0] > 0, left, np.where(z[4] > 0.2, -np.sign(z[1] + 0.5), np.sign(z[2] - 0.5)))


def study(risk_of, rows, seed, dose=False):
    random = np.random.default_rng(seed)
    z = random.normal(size=(5, rows))
    risk = risk_of(z)
    x = 1 * (random.random(rows) < expit(risk))
    if dose:
        x = 0.5 + risk / 2 + random.normal(size=rows)
    return dict(zip(NAMES, z, strict=True), x=x, y=x + 1.5 * risk + random.normal(size=rows))


@pytest.mark.parametrize(
    ("options", "dose"), [({}, False), ({"population": "overlap"}, False), ({}, True)]
)
def test_a_rule_that_is_not_found_widens_the_interval(options, dose):
    found = cd.estimate(MODEL, study(tree, 600, 7 if dose else 0, dose), **options)
    assert found.estimate > 1.2
    assert found.interval[0] < 1 < found.interval[1]
    assert any("reveal only in part" in note for note in found.notes)


def test_a_rule_that_is_found_in_part_widens_it_too():
    found = cd.estimate(MODEL, study(lambda z: np.sign((z[:3] ** 2).sum(axis=0) - 2.4), 6000, 1))
    assert found.estimate > 1.08
    assert found.interval[0] < 1 < found.interval[1]


def test_straight_confounding_costs_nothing():
    data = study(lambda z: (z[0] + z[1] - z[2]) / 2, 600, 0)
    found, linear = cd.estimate(MODEL, data), cd.estimate(MODEL, data, learner="linear")
    assert found.standard_error < 1.05 * linear.standard_error
    assert not found.notes


def test_a_trial_has_no_confounding_to_allow_for():
    data = study(tree, 600, 0)
    data["x"] = np.arange(600) % 2
    trial = cd.parse(f"{', '.join(NAMES)}, x -> y; query E[y | do(x = 1)] - E[y | do(x = 0)]")
    found = cd.estimate(trial, data)
    assert found.diagnostics["covariates"] == NAMES
    assert not found.notes
    assert found.standard_error < cd.estimate(MODEL, data).standard_error


def test_the_jackknife_gives_the_variance_of_a_mean():
    y = np.random.default_rng(0).normal(size=(1000, 400))
    partition, is_probe = assign_folds(1000, 5, 0), np.arange(1000) < 3
    predictions = [
        np.tile(y[train].mean(axis=0), (np.count_nonzero(held | is_probe), 1))
        for train, held in splits(partition)
    ]
    found = jackknifed([partition], is_probe, predictions)
    assert found.variances.mean() == pytest.approx(1 / 1000, rel=0.1)
    np.testing.assert_allclose(found.means[7], y[partition != partition[7]].mean(axis=0))


def test_a_bend_that_only_the_treated_show_widens_the_interval():
    random = np.random.default_rng(0)
    a = np.r_[random.uniform(-3, 1.5, 4000), random.uniform(-1, 1, 180), random.uniform(2, 3, 20)]
    x, noise = 1 * (np.arange(len(a)) >= 4000), random.normal(size=len(a))
    model, query = cd.parse("binary x; a -> x, y; x -> y"), "E[y[x = 1] - y[x = 0] | x = 1]"
    straight, bent = (
        cd.estimate(model, {"a": a, "x": x, "y": x + a + bend * (a > 1.8) + noise}, query)
        for bend in (0, 5)
    )
    assert straight.standard_error < 0.15
    assert bent.estimate > 1.35
    assert bent.interval[0] < 1
