"""The argument types of every CUDA kernel. Run as a script, it compiles each for an H100."""

from importlib import import_module
from types import SimpleNamespace
from unittest.mock import patch

# A letter for the type and, for an array, its number of dimensions.
SIGNATURES = {
    "cuda_gram.inverse_norms": "f2 f1",
    "cuda_gram.correlate": "f2 f1 i f2",
    "cuda_gram.mark_beyond": "f2 f b2",
    "cuda_gram.gather": "f2 i1 i1 f1",
    "cuda_partial_correlation.search_chunks": "f2 i2 i1 i i f1 i1 i1 f3 i2",
    "cuda_partial_correlation.merge_chunks": "i2 i1 i f1 i1 i1 f1 i2",
    "cuda_entropies.residual_negentropies": "f2 i2 f1 f1",
    "cuda_entropies.residualise": "f2 i2 f1",
}


def ptx_of(name):
    from numba import cuda, types

    scalars = {"f": types.float64, "i": types.int64, "b": types.boolean}
    signature = tuple(
        types.Array(scalars[code[0]], int(code[1]), "C") if code[1:] else scalars[code]
        for code in SIGNATURES[name].split()
    )
    module, function = name.split(".")
    kernel = getattr(import_module(f"causaldsl.kernels.{module}"), function)
    # The functions that a kernel calls are compiled for the current device, so one is made up.
    device = SimpleNamespace(compute_capability=(9, 0))
    with patch("numba.cuda.dispatcher.get_current_device", return_value=device):
        return cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))[0]


if __name__ == "__main__":
    print(*map(ptx_of, SIGNATURES))
