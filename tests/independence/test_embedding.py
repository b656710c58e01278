"""Copula correlations, EM and the tests on them, against known values."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from causaldsl import independence_test
from causaldsl.data.read import read_table
from causaldsl.independence.embedding import embed
from causaldsl.stats.copula import latent_correlation, latent_scores

TRUTH = np.array([[1, 0.7, -0.4], [0.7, 1, -0.28], [-0.4, -0.28, 1]])


def normal(rows, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(3), TRUTH, rows)


@pytest.mark.parametrize("rho", [-0.8, 0.3, 0.9])
def test_the_exact_cross_table_of_two_ratings_gives_its_polychoric_correlation(rho):
    cuts = norm.ppf([0, 0.1, 0.5, 0.8, 1]).clip(-9, 9), norm.ppf([0, 0.6, 0.9, 1]).clip(-9, 9)
    cdf = [
        [multivariate_normal.cdf([a, b], cov=[[1, rho], [rho, 1]]) for b in cuts[1]]
        for a in cuts[0]
    ]
    counts = (np.diff(np.diff(cdf, axis=0), axis=1) * 1e5).round().astype(int)
    columns = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    scores, hermite = zip(*map(latent_scores, columns), strict=True)
    found = latent_correlation(np.corrcoef(scores), np.array(hermite))
    assert found[0, 1] == pytest.approx(rho, abs=0.005)


def test_skew_ties_and_gaps_together_leave_the_latent_correlations():
    z = normal(100_000)
    values = np.column_stack([np.exp(z[:, 0]), np.digitize(z[:, 1], [-1, 0.5]), z[:, 2].clip(0)])
    values[np.random.default_rng(1).random(z.shape) < 0.2] = np.nan
    assert embed(read_table(values), "copula").correlation == pytest.approx(TRUTH, abs=0.015)


def test_em_undoes_gaps_that_depend_on_another_column():
    values = normal(50_000)
    values[values[:, 0] > 0, 1] = np.nan
    assert embed(read_table(values), "numbers").correlation == pytest.approx(TRUTH, abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize("test", ["copula", "basis"])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_tests_keep_their_level_and_have_power(test, gaps):
    p_values = []
    for seed in range(150):
        z = normal(400, seed)
        values = np.digitize(z, [-1, -0.3, 0.3, 1]) * 1.0 if test == "copula" else z
        if test == "basis":
            values[:, 2] += np.cos(z[:, 0])
        values[np.random.default_rng(seed).random(z.shape) < gaps] = np.nan
        asked = ("x1", "x2", "x0"), ("x0", "x2", "x1")
        p_values.append([independence_test(values, *each, test).p_value for each in asked])
    false, true = np.mean(np.array(p_values) < 0.05, axis=0)
    assert 0.01 <= false <= 0.1
    assert true > 0.9
