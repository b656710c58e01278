"""Sets of rows as bits, 64 to a word."""

from typing import Any

from numba.extending import intrinsic, overload

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel


def popcount(word: int) -> int:
    """The number of bits that are set in a 64-bit word."""
    return (int(word) % 2**64).bit_count()


def _instruction(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_ctpop = intrinsic(_instruction)
overload(popcount)(lambda word: lambda word: _ctpop(word))


@kernel
def pack_levels(codes: Floats, columns: Indices, firsts: Indices, bits: Indices) -> None:
    """Mark in `bits[firsts[j] + level]` the rows where `columns[j]` has that level, if any."""
    for row in range(len(codes)):
        word, bit = row >> 6, 1 << (row & 63)
        for j in range(len(firsts)):
            code = codes[row, columns[j]]
            if code >= 0:
                bits[firsts[j] + int(code), word] |= bit
