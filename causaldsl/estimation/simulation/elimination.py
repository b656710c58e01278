"""Exact means in a network of finite variables, by variable elimination (Zhang and Poole 1994)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from math import prod
from typing import NamedTuple

import numpy as np

from causaldsl.errors import CausalDslError
from causaldsl.estimation.simulation.arithmetic import Values
from causaldsl.estimation.simulation.network import Network, Node
from causaldsl.ir.formulas import Draw
from causaldsl.ir.mechanisms import ProbabilityTable

MOST_CELLS = 2**22
BUDGET = 2**28


class TooManyCellsError(CausalDslError):
    """Elimination has spent its budget."""


class Factor(NamedTuple):
    """Numbers with one axis for each node."""

    nodes: tuple[Node, ...]
    cells: Values


def is_finite(nodes: Sequence[Node]) -> bool:
    """Whether all draws have few values, and no two of the nodes share one."""
    random = [n for n in nodes if n.draws or isinstance(n.mechanism, ProbabilityTable)]
    few = all(d.distribution in ("Bernoulli", "Categorical") for n in random for d in n.draws)
    return few and len({(node.name, node.policy) for node in random}) == len(random)


class Elimination:
    """The conditional distributions of the nodes, which are listed parents first."""

    def __init__(self, network: Network, nodes: Sequence[Node]) -> None:
        self._network, self._left = network, BUDGET
        self._support: dict[Node, Values] = {}
        self._factors = [self._conditional(node) for node in nodes]

    def tabulate(
        self, nodes: Iterable[Node], formula: Callable[[Mapping[Node, Values]], Values]
    ) -> Factor:
        """A formula of the nodes, at all their values."""
        axes, known, shape = self._grid(nodes, [])
        return Factor(axes, np.broadcast_to(formula(known), shape))

    def mean(self, extra: Sequence[Factor]) -> tuple[float, int]:
        """The mean of the factors' product, as m and e in m·2^e, which cannot underflow."""
        factors = dict(enumerate([*self._factors, *extra]))
        holding: dict[Node, set[int]] = defaultdict(set)
        for key, factor in factors.items():
            for node in factor.nodes:
                holding[node].add(key)
        nodes = sorted(holding, key=lambda node: node.name)
        place = {node: i for i, node in enumerate(nodes)}

        def cost(node: Node) -> int:
            return prod(map(self._size, {n for key in holding[node] for n in factors[key].nodes}))

        heapify(queue := [(cost(node), place[node]) for node in nodes])
        exponent, fresh = 0, len(factors)
        while queue:
            cells, i = heappop(queue)
            if (node := nodes[i]) not in holding or cells != cost(node):
                continue
            keys = holding.pop(node)
            self._spend(cells, len(keys))
            factors[fresh], shift = _sum_out(node, [factors.pop(key) for key in sorted(keys)])
            for other in factors[fresh].nodes:
                holding[other] = holding[other] - keys | {fresh}
                heappush(queue, (cost(other), place[other]))
            exponent, fresh = exponent + shift, fresh + 1
        total, shift = _sum_out(None, list(factors.values()))
        return float(total.cells), exponent + shift

    def _size(self, node: Node) -> int:
        return len(self._support[node])

    def _spend(self, cells: int, times: int = 1) -> None:
        self._left -= cells * times
        if cells > MOST_CELLS or self._left < 0:
            raise TooManyCellsError("variable elimination spent its budget")

    def _grid(
        self, nodes: Iterable[Node], widths: Sequence[int]
    ) -> tuple[tuple[Node, ...], dict[Node, Values], tuple[int, ...]]:
        """An axis for each node with several values, and then one for each width."""
        known = {node: self._support[node][0] for node in nodes}
        axes = tuple(node for node in known if self._size(node) > 1)
        shape = (*map(self._size, axes), *widths)
        self._spend(prod(shape))
        for i, node in enumerate(axes):
            known[node] = _along(self._support[node], i, len(shape))
        return axes, known, shape

    def _conditional(self, node: Node) -> Factor:
        """Run the mechanism on each setting of the parents and each outcome of its draws."""
        widths = [max(2, len(draw.arguments)) for draw in node.draws]
        if isinstance(node.mechanism, ProbabilityTable):
            widths = [len(node.levels)]
        axes, known, shape = self._grid(node.parents.values(), widths)
        axis_of, weights = {id(draw): i for i, draw in enumerate(node.draws)}, np.ones(shape)

        def every_outcome(draw: Draw | None, distribution: str, p: Sequence[Values]) -> Values:
            chances = [1 - p[0], p[0]] if distribution == "Bernoulli" else p
            axis = len(axes) + axis_of.get(id(draw), 0)
            outcome, total = _along(np.arange(float(len(chances))), axis, len(shape)), sum(chances)
            weights[...] *= sum((outcome == i) * each for i, each in enumerate(chances)) / total
            return outcome

        values = np.broadcast_to(self._network.values(node, known, every_outcome), shape)
        possible = weights > 0
        self._support[node], places = np.unique(values[possible], return_inverse=True)
        settings, size = prod(shape[: len(axes)]), self._size(node)
        if size == 1:
            return Factor((), np.float64(1))
        self._spend(settings * size)
        rows = np.flatnonzero(possible) // prod(widths)
        cells = np.bincount(rows * size + places, weights[possible], settings * size)
        return Factor((*axes, node), cells.reshape(*shape[: len(axes)], size))


def _along(values: Values, axis: int, rank: int) -> Values:
    return values.reshape([-1 if i == axis else 1 for i in range(rank)])


def _sum_out(node: Node | None, factors: Sequence[Factor]) -> tuple[Factor, int]:
    """The product summed over the node, and the power of 2 that was taken out of it."""
    axis = {n: i for i, n in enumerate(dict.fromkeys(n for f in factors for n in f.nodes))}
    cells: Values = np.float64(1)
    held: list[int] = []
    exponent = 0
    for factor in factors:
        own = [axis[each] for each in factor.nodes]
        joined = sorted({*held, *own})
        cells, held = np.einsum(cells, held, factor.cells, own, joined), joined
        shift = int(np.frexp(abs(cells).max())[1])
        cells, exponent = np.ldexp(cells, -shift), exponent + shift
    cells = cells if node is None else cells.sum(axis=axis[node])
    return Factor(tuple(each for each in axis if each is not node), cells), exponent
