"""DirectLiNGAM's passes over the rows, on the GPU."""

from functools import cached_property
from typing import Any

import numpy as np

from causaldsl.discovery.lingam.direct import Remainder
from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.cuda_entropies import residual_negentropies, residualise
from causaldsl.runtime.cuda import DeviceArray, Mailbox, launch_blocks, upload
from causaldsl.stats.least_squares import row_blocks

_CELLS_AT_ONCE, _PAIRS_AT_ONCE = 10**9, 2**16  # The search looks at the clock between launches.


class CudaRemainder(Remainder):
    """The rows go to the device once, and are regressed there. `columns` stays as it was."""

    @cached_property
    def on_device(self) -> DeviceArray:
        """The device's copy of `columns`, which is the one that is updated."""
        return upload(self.columns)

    @cached_property
    def _mail(self) -> tuple[Mailbox, Mailbox, Mailbox]:
        """For the pairs, the slopes and the results of one launch."""
        variables, rows = self.columns.shape
        room = max(min(_CELLS_AT_ONCE // rows, _PAIRS_AT_ONCE), variables)
        return Mailbox((2, room), np.int64), Mailbox(room), Mailbox(room)

    def negentropies(self, targets: Indices, regressors: Indices, slopes: Floats) -> Floats:
        """J(r(target|regressor)) for each pair, with one block of threads for each."""
        found, out = np.zeros(len(targets)), self._mail[2]
        for part in row_blocks(len(found), len(out.host)):
            if self.context.monitor.must_stop():
                break
            pairs = self.variables[targets[part]], self.variables[regressors[part]]
            self._launch(residual_negentropies, *pairs, slopes[part], out.device)
            found[part] = out.host[: part.stop - part.start]
        return found

    def _regress_out(self, targets: Indices, regressor: int, slopes: Floats) -> None:
        self._launch(residualise, targets, regressor, slopes)

    def _launch(
        self,
        kernel: Any,
        targets: Indices,
        regressors: Indices | int,
        slopes: Floats,
        *out: DeviceArray,
    ) -> None:
        (pairs, sent, _), count = self._mail, len(targets)
        pairs.host[0, :count], pairs.host[1, :count], sent.host[:count] = (
            targets,
            regressors,
            slopes,
        )
        launch_blocks(kernel, count, self.on_device, pairs.device, sent.device, *out)
