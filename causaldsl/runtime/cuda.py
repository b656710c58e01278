"""Memory on the GPU, and launches."""

import threading
import warnings
from typing import Any, TypeAlias

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike, NDArray

from causaldsl.errors import LimitError

DeviceArray: TypeAlias = Any
Extent: TypeAlias = int | tuple[int, ...]

THREADS = 256
"""The threads of a block, for kernels that take any power of two up to this."""

# Searches may run side by side, and the simulator holds one launch at a time.
_ONE_LAUNCH = threading.Lock()


def allocate(shape: Extent, dtype: DTypeLike = np.float64) -> DeviceArray:
    """An array on the device, not cleared, or a `LimitError` if there is no room."""
    try:
        return cuda.device_array(shape, dtype)
    except Exception as error:  # The class depends on the version of CUDA's bindings.
        if "OUT_OF_MEMORY" not in str(error):
            raise
        gigabytes = np.prod(shape) * np.dtype(dtype).itemsize / 1e9
        raise LimitError(
            f"the GPU has too little free memory for a further {gigabytes:.2g} GB; "
            "free some, or use device cpu"
        ) from None


def upload(array: NDArray[Any]) -> DeviceArray:
    """A copy on the device, row by row."""
    copy = allocate(array.shape, array.dtype)
    copy.copy_to_device(np.require(array, requirements=["C", "W"]))
    return copy


class Mailbox:
    """An array in the host's memory that kernels use in place, for a few numbers at each launch.

    Allocating and copying them would take several times as long as the launch.

    Attributes:
        host, device: The array as NumPy reads it, and as a kernel's argument.
    """

    def __init__(self, shape: Extent, dtype: DTypeLike = np.float64) -> None:
        self.device: DeviceArray = cuda.mapped_array(shape, dtype)
        self.host: NDArray[Any] = np.asarray(self.device)


def launch(kernel: Any, grid: Extent, block: Extent, *arguments: object) -> None:
    """Run a kernel and wait, so that no queue of work stands between Ctrl-C and the search."""
    with _ONE_LAUNCH:
        with warnings.catch_warnings():  # A search's last rounds are small, which is no fault.
            warnings.filterwarnings("ignore", ".*Grid size")  # After codes for a bold font.
            configured = kernel[grid, block]
        configured(*arguments)
        cuda.synchronize()


def launch_each(kernel: Any, count: int, *arguments: object) -> None:
    """`launch` with at least `count` threads in a line."""
    launch(kernel, *blocks_for(count), *arguments)


def launch_blocks(kernel: Any, count: int, *arguments: object) -> None:
    """`launch` with a block for each of `count` items."""
    launch(kernel, count, THREADS, *arguments)


def blocks_for(count: int) -> tuple[int, int]:
    """How many blocks, of how many threads, cover `count` items."""
    return -(-count // THREADS), THREADS
