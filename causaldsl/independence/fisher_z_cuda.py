"""Fisher's z with the correlation matrix on the GPU."""

import math

import numpy as np

from causaldsl.data.table import Covariance, Table
from causaldsl.errors import DataError
from causaldsl.independence.correlation import collinearity_error
from causaldsl.independence.fisher_z import FisherZ
from causaldsl.independence.interface import Batch
from causaldsl.ir.names import listing
from causaldsl.kernels import cuda_gram as gram
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.kernels.cuda_partial_correlation import FIRST, NO_FAULT, merge_chunks, search_chunks
from causaldsl.runtime.cuda import allocate, blocks_for, launch, launch_each, upload
from causaldsl.runtime.threads import Workers

_PRODUCTS_AT_ONCE = 10**11
# With fewer, most of a GPU stays idle, and sending the rows takes longer than the product.
_FEWEST_COLUMNS = 256
_RESIDENT_THREADS = 2**18  # About as many as a large GPU holds at once.
_SHORTEST_STRETCH = 16  # Enough sets to repay finding and factoring the first.
_SCRATCH_CELLS = 2**25


class CudaFisherZ(FisherZ):
    """The same tests, for complete rows. Only the cells that are asked for come back to the host.

    `cost` stays the CPU's, so that a search makes the same tests and meets the same limits.
    """

    speed_up = 16.0  # Less than a large GPU gains, so that a small one's launches stay short too.

    def __init__(self, data: Table | Covariance, workers: Workers, seed: int = 0) -> None:
        if isinstance(data, Table) and data.has_missing:
            names = [data.names[j] for j in np.flatnonzero(np.isnan(data.values).any(axis=0))]
            raise DataError(
                f"device cuda needs complete rows, and values are missing in {listing(names)}; "
                "drop those rows, or use device cpu"
            )
        super().__init__(data, workers, seed)

    @property
    def shared_correlation(self) -> None:
        """The matrix stays on the device."""

    def _store_correlation(self, correlation: Floats) -> None:
        self._matrix = upload(correlation)

    def _compute_correlation(self, centred: Floats) -> None:
        if centred.shape[1] < _FEWEST_COLUMNS:
            super()._compute_correlation(centred)
            return
        count, tiles = centred.shape[1], -(-centred.shape[1] // gram.TILE)
        self._matrix, columns, scale = allocate((count, count)), upload(centred), allocate(count)
        launch_each(gram.inverse_norms, count, columns, scale)
        band = max(_PRODUCTS_AT_ONCE // (centred.size * gram.TILE), 1)
        for first in range(0, tiles, band):
            last, block = min(first + band, tiles), (gram.SIDE, gram.SIDE)
            launch(gram.correlate, (last, last - first), block, columns, scale, first, self._matrix)

    def _correlations_at(self, rows: Indices, columns: Indices) -> Floats:
        rows, columns = np.broadcast_arrays(rows, columns)
        found = np.empty(rows.size)
        if rows.size:
            places, out = (upload(rows.flatten()), upload(columns.flatten())), allocate(rows.size)
            launch_each(gram.gather, rows.size, self._matrix, *places, out)
            out.copy_to_host(found)
        return found.reshape(rows.shape)

    def _exceeds(self, bound: float) -> Flags:
        count = len(self.names)
        out, (blocks, threads) = allocate((count, count), np.bool_), blocks_for(count)
        launch(gram.mark_beyond, (blocks, count), threads, self._matrix, bound, out)
        beyond: Flags = out.copy_to_host()
        return beyond

    def _least_correlations(
        self, batch: Batch, choices: Indices, least: Floats, sets: Indices
    ) -> None:
        size = sets.shape[1]
        plan, length = _plan(batch, choices, size)
        if not (jobs := int(plan[FIRST, -1])):
            return
        threads = max(min(jobs, _RESIDENT_THREADS, _SCRATCH_CELLS // (size * (size + 3))), 1)
        groups = upload(plan), upload(batch.members), batch.pinned
        faults = upload(np.full(len(choices), NO_FAULT))
        found = allocate(jobs), allocate(jobs, np.int64), faults
        scratch = allocate((size + 2, size, threads)), allocate((size, threads), np.int64)
        launch_each(search_chunks, threads, self._matrix, *groups, length, *found, *scratch)
        best, winners = allocate(least.shape), allocate(sets.shape, np.int64)
        launch_each(merge_chunks, len(least), *groups, *found, best, winners)
        best.copy_to_host(least)
        winners.copy_to_host(sets)
        self._refuse_faults(batch, faults.copy_to_host(), sets)

    def _refuse_faults(self, batch: Batch, faults: Indices, sets: Indices) -> None:
        """Raise for the first group in which the kernel met collinear columns, if any."""
        group = int(np.argmax(faults != NO_FAULT))
        if faults[group] == NO_FAULT:
            return
        start, end = batch.starts[group : group + 2]
        suspects = [*batch.members[start:end][::-1], batch.centres[group]]
        step, back = divmod(int(faults[group]), len(suspects))
        involved = np.append(sets[start, : step % sets.shape[1] + 1], suspects[back])
        names, last = [self.names[v] for v in involved], len(involved) - 1
        raise collinearity_error(
            self._correlations_at(involved[:, None], involved), names, last, [*range(last)]
        )


def _plan(batch: Batch, choices: Indices, size: int) -> tuple[Indices, int]:
    """The kernels' table of groups, and how many consecutive sets (a stretch) make one job.

    The stretches are short enough to give every thread a job.
    """
    distinct, kinds = np.unique(choices, return_inverse=True)
    pinned = batch.pinned
    subsets = [math.comb(n - pinned, size - pinned) if n >= size else 0 for n in distinct.tolist()]
    counts = np.array(subsets, np.int64)[kinds]
    length = max(int(counts @ batch.sizes) // _RESIDENT_THREADS, _SHORTEST_STRETCH)
    firsts = np.append(0, np.cumsum(-(-counts // length) * batch.sizes))
    centres, choices, counts = (np.append(row, 0) for row in (batch.centres, choices, counts))
    return np.array([centres, batch.starts, choices, counts, firsts], np.int64), length
