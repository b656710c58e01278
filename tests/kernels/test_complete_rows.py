"""The kernels of single tests against NumPy."""

import numpy as np
import pytest
from support.gaussian import partial_correlation

from causaldsl.kernels.complete_rows import complete_correlation, orthonormalise
from causaldsl.kernels.partial_correlation import DETERMINED


def gappy():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(80, 7)).cumsum(axis=1)
    return np.where(rng.random(data.shape) < 0.1, np.nan, data)


def run(values, places):
    scratch = np.empty((len(places), len(values))), np.empty((len(places),) * 2)
    return complete_correlation(values, np.array(places), *scratch)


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


def naive_directions(block, basis):
    lengths = np.linalg.norm(block, axis=0)
    block = block / np.where(lengths > 0, lengths, 1)
    block -= basis @ (basis.T @ block)
    variances, axes = np.linalg.eigh(block.T @ block)
    kept = variances > DETERMINED
    return block @ (axes[:, kept] / np.sqrt(variances[kept]))


@pytest.mark.parametrize("used", [0, 1, 4])
def test_orthonormalise(used):
    rng = np.random.default_rng(used)
    basis, block = np.linalg.qr(rng.normal(size=(30, 4)))[0].T[:used].copy(), rng.random((6, 30))
    block[1], block[3], block[4] = 0, block[0] - block[2], basis.sum(axis=0)
    expected = naive_directions(block.T, basis.T)
    found = block[: orthonormalise(block, basis)]
    assert len(found) == expected.shape[1] == 3
    assert found.T @ found == pytest.approx(expected @ expected.T, abs=1e-12)
