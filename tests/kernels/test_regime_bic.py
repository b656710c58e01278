"""The score of pooled experiments, against regressions on the rows."""

from itertools import combinations

import numpy as np
import pytest

import causaldsl
from causaldsl.kernels.regime_bic import RegimeFits, regime_cost
from causaldsl.kernels.set_scores import new_score_cache

PENALTY, CELL_PENALTY, TAILS = 5.0, 7.0, 1.5
FIRSTS = np.array([0, 1, 3, 4, 5, 6])  # Variable 1 has two columns, and 3 and 4 are contexts.
IS_ON = np.array([[0] * 4, [0] * 4, [0] * 4, [0, 1, 0, 1], [0, 0, 1, 1]], bool)
IS_FREE = np.array([[1] * 4, [1] * 4, [1, 0, 1, 0], [1] * 4, [1] * 4], bool)


def deviance(y, x):
    left = y - x @ np.linalg.lstsq(x, y)[0]
    return len(y) * np.linalg.slogdet(left.T @ left / len(y))[1]


def naive_cost(rows, regime, child, parents):
    is_kept = IS_FREE[child, regime]
    rows, regime = rows[is_kept], regime[is_kept]
    cell = sum((2**v * IS_ON[v, regime] for v in parents if v > 2), 0 * regime)
    is_in = cell[:, None] == np.unique(cell)
    x = rows[:, [k for v in parents if v < 3 for k in range(FIRSTS[v], FIRSTS[v + 1])]]
    y, others = rows[:, FIRSTS[child] : FIRSTS[child + 1]], is_in.shape[1] - 1
    apart = sum(deviance(y[own], np.column_stack([x, own])[own]) for own in is_in.T)
    apart += y.shape[1] * others * (CELL_PENALTY * TAILS + PENALTY * x.shape[1] / 2)
    shifted = deviance(y, np.column_stack([x, is_in]))
    return min(shifted, apart) + y.shape[1] * (CELL_PENALTY * others + PENALTY * x.shape[1])


@pytest.mark.parametrize("seed", range(3))
def test_each_family_costs_what_its_regressions_do(seed):
    random = np.random.default_rng(seed)
    regime = np.repeat(np.arange(4), 40)
    rows = random.normal(size=(160, 7)) @ random.normal(size=(7, 7)) + regime[:, None]
    rows[:, 0] *= 1 + 3 * (regime == 2)
    rows[:, -1] = 1
    sums = np.array([rows[regime == k].T @ rows[regime == k] for k in range(4)])
    moments = np.vstack([sums, np.tensordot(1.0 * IS_FREE, sums, 1)])
    data = moments, 4 + np.arange(5), FIRSTS, np.diff(FIRSTS), np.arange(5) > 2, IS_ON, IS_FREE
    weights = np.full(5, TAILS), np.ones(5), PENALTY, CELL_PENALTY
    scratch = np.empty(7, np.int64), np.empty(4, np.int64), *np.empty((3, 7, 7))
    fits = RegimeFits(new_score_cache(10), *data, *weights, *scratch)
    for child in range(3):
        others = [v for v in range(5) if v != child]
        for parents in (own for size in range(5) for own in combinations(others, size)):
            cost = regime_cost(fits, 0, child, np.array(parents, np.int64), len(parents))
            assert cost == pytest.approx(naive_cost(rows, regime, child, parents), abs=1e-3)


def test_the_scratch_holds_a_family_of_all_the_columns():
    # As plain Python, an index beyond it is an error.
    is_on, (a, b) = np.arange(400) % 2, np.random.default_rng(0).normal(size=(2, 400))
    rows = {"u": is_on, "a": a + is_on, "b": a + is_on + b}
    assert causaldsl.discover(rows, "arges", environment="u").targets == (("u", ("a",)),)
