"""The kernels of single tests against NumPy."""

import numpy as np
import pytest
from support.gaussian import partial_correlation

from causaldsl.kernels.complete_rows import (
    complete_partial_correlation,
    gather_complete,
    partial_correlations,
)
from causaldsl.kernels.stratified_regression import orthonormalise, residual_sum_of_squares
from causaldsl.kernels.tolerances import DETERMINED


def gappy():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(80, 7)).cumsum(axis=1)
    return np.where(rng.random(data.shape) < 0.1, np.nan, data)


def run(values, places):
    columns = np.empty((len(places), len(values)))
    rows = gather_complete(values, np.array(places), columns)
    return complete_partial_correlation(columns, rows, np.empty((len(places),) * 2)), rows


def test_correlations_given_sets_of_several_sizes():
    matrix, found = np.corrcoef(np.nan_to_num(gappy()).T), np.empty(3)
    runs, starts = np.array([3, 1, 2, 0, 4, 6, 5, 2, 2, 0, 1]), np.array([0, 2, 7, 11])
    partial_correlations(matrix, runs, starts, np.empty((5, 5)), found)
    truth = [matrix[3, 1], partial_correlation(matrix, 6, 5, (2, 0, 4)), np.nan]
    assert found == pytest.approx(truth, nan_ok=True)


@pytest.mark.parametrize("places", [[3, 1], [0, 6, 2], [5, 2, 6, 0, 3]])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1, 1e6), (1e200, 0), (1e-200, 0)])
def test_complete_correlation(places, unit, origin):
    kept = gappy()[:, places]
    kept = kept[~np.isnan(kept).any(axis=1)]
    r = partial_correlation(np.corrcoef(kept.T), 0, 1, tuple(range(2, len(places))))
    assert run(gappy() * unit + origin, places) == (pytest.approx(r, abs=1e-8), len(kept))


@pytest.mark.parametrize("column", [np.nan, 3.0, gappy()[:, 2] - gappy()[:, 3]])
def test_a_degenerate_column_has_no_correlation(column):
    data = gappy()
    data[:, 0] = column
    assert np.isnan(run(data, [0, 1, 2, 3])[0])


def test_the_pair_may_determine_each_other():
    data = gappy()
    data[:, 0] = data[:, 2] - data[:, 1]
    assert run(data, [0, 1, 2])[0] == pytest.approx(-1)


def naive_directions(block, basis):
    lengths = np.linalg.norm(block, axis=0)
    block = block / np.where(lengths > 0, lengths, 1)
    block -= basis @ (basis.T @ block)
    variances, axes = np.linalg.eigh(block.T @ block)
    kept = variances > DETERMINED
    return block @ (axes[:, kept] / np.sqrt(variances[kept]))


@pytest.mark.parametrize("used", [0, 1, 4])
@pytest.mark.parametrize("sizes", [[30], [1, 20, 9]])
def test_orthonormalise_and_unexplained(used, sizes):
    rng, starts = np.random.default_rng(used), np.cumsum([0, *sizes])
    stretches = np.eye(len(sizes)).repeat(sizes, axis=0)
    span = np.linalg.qr(np.hstack([stretches, rng.normal(size=(30, used))]))[0]
    basis, block = span.T[len(sizes) :].copy(), rng.random((6, 30))
    block[1], block[3], block[4] = 0, block[0] - block[2], span.sum(axis=1)
    squares = np.linalg.lstsq(span, block[0])[1][0]
    assert residual_sum_of_squares(block[0].copy(), starts, basis) == pytest.approx(squares)
    expected = naive_directions(block.T, span)
    found = block[: orthonormalise(block, starts, basis)]
    assert len(found) == expected.shape[1] == 3
    assert found.T @ found == pytest.approx(expected @ expected.T, abs=1e-12)
