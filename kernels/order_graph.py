"""The least cost of each subset of the variables as the start of an order.

    paid(U) = min over v in U of paid(U − v) + best(v, U − v),

where best(v, U) is v's cheapest parent set within U (Silander and Myllymäki 2006). Subsets are
bits. They go in blocks that share their high bits, and best is spread over one block at a time, so
only paid takes 2^p numbers.
"""

from typing import NamedTuple

import numpy as np

from causaldsl.kernels.arrays import Floats, Indices
from causaldsl.kernels.jit import kernel
from causaldsl.kernels.linear_algebra import fill
from causaldsl.kernels.separations import lowest


class Families(NamedTuple):
    """Each variable's n parent sets, in the order of what they need.

    Attributes:
        starts: (p + 1,) Where each variable's begin.
        needs: (n,) What must be placed first: the parents, and whatever knowledge puts before.
        costs: (n,)
        ends: (n,) The end of the run of the variable's sets that need the same high bits.
    """

    starts: Indices
    needs: Indices
    costs: Floats
    ends: Indices


@kernel
def extend_orders(families: Families, paid: Floats, best: Floats, first: int, last: int) -> None:
    """Finish these blocks, and pass on what they offer. `best` is (low bits + 1, block) scratch."""
    count, low, size = len(families.starts) - 1, len(best) - 1, best.shape[1]
    for high in range(first, last):
        own = paid[high * size : (high + 1) * size]
        for v in range(low):
            _spread(families, v, high * size, best[v])
        for subset in range(1, size):
            least, rest = own[subset], subset
            while rest:
                before = subset ^ (rest & -rest)
                least, rest = min(least, own[before] + best[lowest(rest), before]), rest & rest - 1
            own[subset] = least
        for v in range(low, count):
            if not high * size >> v & 1:
                offers, onward = best[low], paid[high * size + (1 << v) :]
                _spread(families, v, high * size, offers)
                for subset in range(size):
                    onward[subset] = min(onward[subset], own[subset] + offers[subset])


@kernel
def _spread(families: Families, child: int, placed: int, best: Floats) -> None:
    """Set best(child, U) for the block whose high bits are `placed`."""
    size, k = len(best), families.starts[child]
    fill(best, np.inf)
    while k < families.starts[child + 1]:
        if not families.needs[k] & ~placed & -size:
            for j in range(k, families.ends[k]):
                subset = families.needs[j] & size - 1
                best[subset] = min(best[subset], families.costs[j])
        k = families.ends[k]
    bit = 1
    if size >= 8:  # Runs this short do not vectorise, so three bits share a pass.
        for start in range(0, size, 8):
            eight = best[start : start + 8]
            for step in 1, 2, 4:
                for j in range(8):
                    eight[j] = min(eight[j], eight[j & ~step])
        bit = 8
    while bit < size:
        for start in range(0, size, 2 * bit):
            without, having = best[start : start + bit], best[start + bit : start + 2 * bit]
            for j in range(bit):
                having[j] = without[j] if without[j] < having[j] else having[j]
        bit *= 2
