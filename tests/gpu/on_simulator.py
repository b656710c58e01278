"""The GPU path beside the CPU's. `test_cuda.py` runs these on the simulator.

On a machine with a GPU, `pytest tests/gpu/on_simulator.py` runs them on that.
"""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numba import config, cuda
from support.cuda import SIGNATURES
from support.lingams import naive_negentropy, naive_residual, standard
from support.scores import context_of

from causaldsl import discover, parse
from causaldsl.data.read import read_table
from causaldsl.discovery.constraint import search
from causaldsl.discovery.lingam import direct_cuda as remainder
from causaldsl.errors import CausalDslWarning, DataError, LimitError, UsageError
from causaldsl.independence import fisher_z_cuda as fisher_z
from causaldsl.independence.fisher_z import FisherZ
from causaldsl.independence.fisher_z_cuda import CudaFisherZ
from causaldsl.independence.interface import Batch
from causaldsl.kernels import cuda_gram, entropies
from causaldsl.runtime import cuda as device
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers

pytestmark = pytest.mark.filterwarnings("error:.*Grid size", "error::RuntimeWarning")

FULL_BLOCK = device.THREADS
sys.setswitchinterval(1e-4)  # The simulator's threads wait for each other by polling.


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Small blocks and stretches, so that small data cross their ends; and the kernels launched."""
    monkeypatch.setattr(device, "THREADS", 4)
    monkeypatch.setattr(fisher_z, "_SHORTEST_STRETCH", 3)
    monkeypatch.setattr(fisher_z, "_SCRATCH_CELLS", 70)
    monkeypatch.setattr(fisher_z, "_FEWEST_COLUMNS", 4)
    launched, launch = [], device.launch

    def checked(kernel, grid, block, *arguments):
        launched.append(f"{kernel.py_func.__module__.split('.')[-1]}.{kernel.py_func.__name__}")
        assert " ".join(map(type_code, arguments)) == SIGNATURES[launched[-1]]
        assert all(type(n) is int and n > 0 for n in (*flat(grid), *flat(block)))
        launch(kernel, grid, block, *arguments)

    for module in device, fisher_z:
        monkeypatch.setattr(module, "launch", checked)
    return launched


@pytest.fixture
def small_tiles(monkeypatch):
    if config.ENABLE_CUDASIM:  # A compiled kernel keeps the sizes that it first saw.
        monkeypatch.setattr(cuda_gram, "SIDE", 2)
        monkeypatch.setattr(cuda_gram, "TILE", 8)


def flat(extent):
    return extent if isinstance(extent, tuple) else (extent,)


def type_code(argument):
    assert type(argument) is not np.ndarray, "a launch would copy this there and back"
    if hasattr(argument, "copy_to_host"):
        return f"{argument.dtype.kind}{argument.ndim}"
    return np.dtype(type(argument)).kind


def linear(count, rows, seed, noise="normal"):
    rng = np.random.default_rng(seed)
    data = getattr(rng, noise)(size=(rows, count))
    for j in range(1, count):
        data[:, j] += data[:, :j] @ (rng.uniform(0.5, 1, j) * (rng.random(j) < 2 / j))
        data[:, j] /= data[:, j].std()
    return data[:, rng.permutation(count)]


def covariance(matrix, rows=500):
    names = [f"x{v}" for v in range(len(matrix))]
    return read_table(pd.DataFrame(matrix, names, names), None, rows=rows)


def everyone_around(centres, count, choices, pinned=0):
    members = np.array([v for centre in centres for v in range(count) if v != centre])
    starts = np.arange(len(centres) + 1) * (count - 1)
    wanted = np.ones(len(members), bool)
    return Batch(np.array(centres), starts, np.array(choices), members, wanted, pinned)


def assert_same_outcomes(data, batch, size):
    ours, theirs = (test(data, Workers()).max_p(batch, size) for test in (CudaFisherZ, FisherZ))
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-9)
    np.testing.assert_array_equal(ours.sets, theirs.sets)
    return ours


def test_correlations_across_tiles_slabs_and_launches(monkeypatch, launches):
    monkeypatch.setattr(fisher_z, "_PRODUCTS_AT_ONCE", 1)
    monkeypatch.setattr(device, "THREADS", 1)
    data = linear(cuda_gram.TILE + 3, cuda_gram.SIDE + 3, 0)
    names = [f"x{v:02}" for v in range(data.shape[1])]
    test = CudaFisherZ(read_table(pd.DataFrame(data * 1e-3 + 7, columns=names), None), Workers())
    found = test._matrix.copy_to_host()
    np.testing.assert_allclose(found, np.corrcoef(data.T), atol=1e-10)
    np.testing.assert_array_equal(found, found.T)
    assert launches.count("cuda_gram.correlate") == 2


@pytest.mark.parametrize(("size", "pinned"), [(1, 0), (1, 1), (2, 0), (3, 0), (4, 1), (4, 2)])
def test_the_weakest_sets_are_the_cpus_and_those_of_enumeration(size, pinned):
    matrix, batch = np.cov(linear(8, 50, size).T), everyone_around([0, 3, 7], 8, [7, 0, 5], pinned)
    found = assert_same_outcomes(covariance(matrix), batch, size)

    def partial(y, given):
        inverse = np.linalg.inv(matrix[np.ix_(*[[0, y, *given]] * 2)])
        return inverse[0, 1] ** 2 / inverse[0, 0] / inverse[1, 1]

    sets = [s for s in combinations(range(1, 8), size) if s[:pinned] == (1, 2)[:pinned]]
    for y in range(pinned + 1, 8):
        assert tuple(found.sets[y - 1]) == min((partial(y, s), s) for s in sets if y not in s)[1]


@pytest.mark.parametrize("decay", [False, True])
def test_ties_go_to_the_first_set(decay):
    distance = np.abs(np.subtract.outer(*[np.arange(7)] * 2))
    matrix = 0.6 ** (distance if decay else distance > 0)
    found = assert_same_outcomes(covariance(matrix), everyone_around([0, 6], 7, [6, 6]), 2)
    assert found.sets[5].tolist() == [1, 2]


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    "sums", [{0: [4]}, {5: [2]}, {0: [3, 5]}, {1: [3, 4]}, {5: [2, 4], 3: [1, 2]}, {2: [1], 4: [1]}]
)
def test_dependent_columns_get_the_cpus_error(sums):
    data, messages = linear(6, 12, 1), []
    for column, parts in sums.items():
        data[:, column] = data[:, parts].sum(axis=1)
    for test in CudaFisherZ, FisherZ:
        with pytest.raises(DataError, match="exact linear function") as error:
            test(read_table(data, None), Workers()).max_p(everyone_around([0, 2], 6, [5, 5]), 3)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("pc", {"knowledge": parse("forbid x0 -- x1; tiers x2 < x3")}),
        ("fci", {"colliders": "conservative"}),
        ("rfci", {}),
    ],
)
def test_searches_give_the_cpus_graph_and_evidence(method, options, launches):
    data = linear(7, 60, 2)
    ours, theirs = (
        discover(data, method, alpha=0.2, device=where, **options).explained("x0", "x1", "x2")
        for where in ("cuda", "cpu")
    )
    assert_same_result(ours, theirs)
    assert len(ours.graph.edges) > 4
    assert launches.count("cuda_partial_correlation.search_chunks") > 2


def assert_same_result(ours, theirs):
    ours, theirs = ours.to_dict(), theirs.to_dict()
    assert ours["options"].pop("device") == "cuda"
    assert rounded(ours) == rounded(theirs)


def rounded(data):
    if isinstance(data, dict | list):
        return [rounded(each) for each in (data.items() if isinstance(data, dict) else data)]
    if isinstance(data, tuple):
        return rounded(list(data))
    return round(data, 8) if isinstance(data, float) else data


def test_a_round_in_pieces_gives_the_same_and_stops_between_them(monkeypatch, launches):
    monkeypatch.setattr(search, "_PIECE", 150 / CudaFisherZ.speed_up)
    data, batch = covariance(np.cov(linear(7, 50, 3).T)), everyone_around([0], 7, [6])
    ours = search.ConstraintSearch(
        CudaFisherZ(data, Workers()), 0.01, None, None, ProgressMonitor()
    )
    expected = FisherZ(data, Workers()).max_p(batch, 3)
    np.testing.assert_array_equal(ours.max_p(batch, 3).sets, expected.sets)
    assert launches.count("cuda_partial_correlation.search_chunks") > 2
    launches.clear()
    monkeypatch.setattr(ProgressMonitor, "must_stop", lambda _: bool(launches))
    replace(ours, monitor=ProgressMonitor()).max_p(batch, 3)
    assert launches.count("cuda_partial_correlation.search_chunks") == 1


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("method", ["pc", "direct-lingam"])
def test_a_time_limit_cuts_the_search(method):
    with pytest.warns(CausalDslWarning, match="time limit"):
        found = discover(linear(4, 40, 0), method, device="cuda", time_limit=1e-6)
    assert found.cut == "time_limit"


def remainder_of(columns):
    context, count = context_of(columns.T), len(columns)
    correlation = np.corrcoef(columns)
    return remainder.CudaRemainder(context, columns, np.arange(count), correlation, 0 * correlation)


@pytest.mark.parametrize(("threads", "rows"), [(FULL_BLOCK, 300), (2, 2_101), (8, 5)])
def test_negentropies_across_blocks_and_launches(monkeypatch, launches, threads, rows):
    monkeypatch.setattr(device, "THREADS", threads)
    monkeypatch.setattr(remainder, "_CELLS_AT_ONCE", rows)
    columns = np.array([standard(row) for row in linear(3, rows, 0, "standard_cauchy").T])
    left, targets, regressors = (
        remainder_of(columns),
        np.array([0, 2, 1, 2]),
        np.array([1, 0, 2, 1]),
    )
    slopes, on_cpu = left.correlation[targets, regressors], np.empty(4)
    found = left.negentropies(targets, regressors, slopes)
    entropies.residual_negentropies(columns, targets, regressors, slopes, on_cpu)
    np.testing.assert_allclose(found, on_cpu, rtol=1e-10)
    naive = naive_negentropy(naive_residual(columns[0], columns[1]))
    assert found[0] == pytest.approx(naive, abs=1e-8)
    assert len(launches) == 2


def test_a_removed_variable_is_regressed_out():
    columns = np.array([standard(row) for row in linear(3, 11, 0).T])
    expected = [naive_residual(columns[0], columns[1]), columns[1], naive_residual(*columns[:0:-1])]
    (left := remainder_of(columns)).remove(1)
    np.testing.assert_allclose(left.on_device.copy_to_host(), expected, atol=1e-12)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("options", [{}, {"orient": "pc"}])
def test_direct_lingam_gives_the_cpus_result(options, launches):
    data = linear(4, 80, 4, "exponential")
    ours, theirs = (discover(data, "direct-lingam", device=d, **options) for d in ("cuda", "cpu"))
    assert_same_result(ours, theirs)
    assert "cuda_entropies.residual_negentropies" in launches
    assert ("cuda_gram.correlate" in launches) == bool(options)


def test_direct_lingam_breaks_a_tie_by_name():
    half = linear(2, 20, 0, "exponential")
    data = np.vstack([half, half[:, ::-1]])
    assert discover(data, "direct-lingam", device="cuda").figures["order"] == ("x0", "x1")


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (linear(3, 20, 0), {"test": "rank"}, UsageError, "only the test fisher-z, not rank"),
        (linear(3, 40, 0) > 0, {}, UsageError, "only the test fisher-z, not g2"),
        (parse("a -> b"), {}, UsageError, "device cuda needs data"),
        (np.vstack([linear(2, 20, 0), [1, np.nan]]), {}, DataError, "missing in .?x1"),
    ],
)
def test_what_the_gpu_does_not_cover_is_refused(data, options, error, message):
    with pytest.raises(error, match=message):
        discover(data, "pc", device="cuda", **options)


@pytest.mark.parametrize("method", ["pc", "direct-lingam"])
def test_a_full_device_is_a_limit(monkeypatch, method):
    def full(*_):
        raise RuntimeError("Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY")

    monkeypatch.setattr(cuda, "device_array", full)
    with pytest.raises(LimitError, match="too little free memory"):
        discover(linear(3, 40, 0), method, device="cuda")


@pytest.mark.skipif(config.ENABLE_CUDASIM, reason="the simulator compiles nothing")
def test_a_second_process_loads_the_kernels(tmp_path):
    script = (
        "import numpy, causaldsl\n"
        "from causaldsl.kernels.cuda_partial_correlation import search_chunks\n"
        "rows = numpy.random.default_rng(0).normal(size=(500, 6)).cumsum(axis=1)\n"
        "print(causaldsl.discover(rows, 'pc', device='cuda').graph.edges)\n"
        "print(len(search_chunks._cache_hits), len(search_chunks._cache_misses))"
    )
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=settings, cwd=tmp_path).split(
            b"\n"
        )
        for _ in range(2)
    )
    assert (first[1], second[1]) == (b"0 1", b"1 0")
    assert len(first[0]) == len(second[0]) > 20
