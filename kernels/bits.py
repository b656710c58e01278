"""Sets of rows as bits, 64 to a word."""

from typing import Any

import numpy as np
from numba.extending import intrinsic, overload

from causaldsl.kernels.arrays import Codes, Indices
from causaldsl.kernels.jit import kernel


def popcount(word: int) -> int:
    """The number of bits that are set in a 64-bit word."""
    return (int(word) % 2**64).bit_count()


def _instruction(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_ctpop = intrinsic(_instruction)
overload(popcount)(lambda word: lambda word: _ctpop(word))


@kernel
def pack_levels(codes: Codes, firsts: Indices, bits: Indices) -> None:
    """Mark in `bits[firsts[v] + level]` the rows where variable v has that level, if any."""
    for v in range(len(codes)):
        column, levels = codes[v], bits[firsts[v] : firsts[v + 1]]
        for row in range(len(column)):
            if column[row] < len(levels):
                levels[column[row], row >> 6] |= np.int64(1) << (row & 63)
