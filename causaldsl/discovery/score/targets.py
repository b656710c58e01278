"""The last word on which variables an experiment changes, once a search by score has ended."""

from collections.abc import Callable, Sequence

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import SearchContext
from causaldsl.discovery.pairs import Pair
from causaldsl.kernels.arrays import Flags

_DECISIVE = 3.0  # Times ln n. It is above what two variables differ by in their penalties.


def settled_targets(
    context: SearchContext,
    local: Callable[[int, Sequence[int]], float],
    allowed: Flags,
    families: Sequence[Sequence[int]],
) -> tuple[list[list[int]], set[Pair]]:
    """The families with the fewest contexts that say the same, and the arrows that are in doubt.

    If c changes only how u and v go together, c -> v <- u and c -> u <- v fit alike. Then both of
    its arrows are in doubt, and neither may direct an edge.
    """
    assert isinstance(context.data, Table)
    contexts = {context.knowledge.number[name] for name, _ in context.data.contexts}

    def cost(child: int, parents: set[int]) -> float:
        return local(child, sorted(parents))

    found = [{*own} for own in families]
    for v, own in enumerate(found):
        # A greedy search may name all the experiments that leave a mechanism alone.
        turned = {u for u in own ^ contexts if allowed[u, v]}
        turned.update(np.flatnonzero(context.required[:, v]).tolist())
        if len(turned) < len(own) and cost(v, turned) < cost(v, own):
            found[v] = turned
    rivals, margin = set[Pair](), _DECISIVE * np.log(context.data.rows)
    for v, own in enumerate(found):
        for u in (u for u in own - contexts if allowed[v, u]):
            shared = own - contexts - {u}
            if not all(w in found[u] or u in found[w] for w in shared):
                continue  # A v-structure directs the edge.
            for c in (c for c in own & contexts - found[u] if not context.required[c, v]):
                rival = cost(v, own - {u, c}) + cost(u, shared | {v, c})
                if rival < cost(v, own) + cost(u, shared) + margin:
                    rivals |= {(c, u), (c, v)}
    return [sorted(own) for own in found], rivals
