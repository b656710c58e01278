"""The decorators that compile for a GPU. Without fastmath, sums keep the order they are given."""

from importlib.metadata import version
from inspect import unwrap
from typing import Any, cast

from numba import config, cuda

from causaldsl.kernels.jit import Function
from causaldsl.kernels.store import KernelCache, toolchain


def cuda_kernel(function: Function) -> Function:
    """Compile `function` on first use and keep it on disk. Launch it as `function[grid, block]`."""
    dispatcher = cuda.jit(function)
    if not config.ENABLE_CUDASIM:
        _CudaCache(function).attach(dispatcher)
    return cast(Function, dispatcher)


def cuda_step(function: Function) -> Function:
    """Let GPU kernels call `function`, which may be one of the CPU's kernels."""
    return cast(Function, cuda.jit(unwrap(function), device=True))


class _CudaCache(KernelCache):
    """Keeps a kernel for each compiler and generation of GPU."""

    @staticmethod
    def _converter() -> Any:
        from numba.cuda.dispatcher import CUDACacheImpl

        return CUDACacheImpl

    def _toolchain(self) -> str:
        capability = tuple(cuda.get_current_device().compute_capability)
        return repr((toolchain(), version("numba-cuda"), cuda.runtime.get_version(), capability))
