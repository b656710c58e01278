"""Exact means in a network of finite variables, by variable elimination."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod

import numpy as np

from causaldsl.identification.estimands.terms import Slot
from causaldsl.ir.arrays import Numbers
from causaldsl.ir.distributions import DISTRIBUTIONS
from causaldsl.ir.formulas import Draw
from causaldsl.ir.mechanisms import ProbabilityTable
from causaldsl.limits import Budget, current_limits, limit_error
from causaldsl.simulation.network import WorldNetwork, WorldNode
from causaldsl.stats.factors import Factor, contract, times


def is_finite(nodes: Sequence[WorldNode]) -> bool:
    """Whether all draws have few outcomes, no two nodes share one across worlds, and none loop."""
    random = [n for n in nodes if n.draws or isinstance(n.mechanism, ProbabilityTable)]
    few = all(d.distribution in ("Bernoulli", "Categorical") for n in random for d in n.draws)
    few = few and not any(node.loop for node in nodes)
    return few and len({(node.name, node.policy) for node in random}) == len(random)


class VariableElimination:
    """A Bayesian network: the factor P(node | parents) of each node. They are listed parents first.

    Raises a `LimitError` where the factors grow too large.
    """

    def __init__(self, network: WorldNetwork, nodes: Sequence[WorldNode]) -> None:
        self._network, self._most_cells = network, current_limits().factor_cells
        self._budget = Budget.of("elimination_cells", "variable elimination")
        self._support: dict[WorldNode, Numbers] = {}
        self._axis: dict[WorldNode, Slot] = {node: (node.name, i) for i, node in enumerate(nodes)}
        self._factors = [self._conditional(node) for node in nodes]

    def tabulate(
        self, nodes: Iterable[WorldNode], formula: Callable[[Mapping[WorldNode, Numbers]], Numbers]
    ) -> Factor:
        """A function of the nodes, at every setting of them."""
        axes, known, shape = self._grid(nodes, [])
        return self._factor(axes, np.broadcast_to(formula(known), shape))

    def mean(self, extra: Sequence[Factor]) -> tuple[float, int]:
        """E[Π extra] = Σ Π P(node | parents) Π extra, as (m, e) in m·2^e against underflow."""
        factors, exponent = [*self._factors, *extra], 0

        def rescaled(first: Factor, second: Factor) -> Factor:
            nonlocal exponent
            self._spend(prod((first.sizes | second.sizes).values()))
            product = times(first, second)
            shift = int(np.frexp(abs(product.values).max())[1])
            exponent += shift
            return product._replace(values=np.ldexp(product.values, -shift))

        total, _ = contract(factors, {axis for each in factors for axis in each.axes}, rescaled)
        return float(total.values[0]), exponent

    def _factor(self, nodes: Iterable[WorldNode], cells: Numbers) -> Factor:
        return Factor.full([self._axis[node] for node in nodes], np.asarray(cells, float)[None])

    def _size(self, node: WorldNode) -> int:
        return len(self._support[node])

    def _spend(self, cells: int) -> None:
        if cells > self._most_cells:
            raise limit_error("factor_cells", f"a factor would have {cells:,} cells")
        self._budget.spend(cells)

    def _grid(
        self, nodes: Iterable[WorldNode], widths: Sequence[int]
    ) -> tuple[tuple[WorldNode, ...], dict[WorldNode, Numbers], tuple[int, ...]]:
        """A grid with an axis for each node that has several values, and then one for each width.

        Returns the nodes that have an axis, every node's values shaped to broadcast, and the shape.
        """
        known = {node: self._support[node][0] for node in nodes}
        axes = tuple(node for node in known if self._size(node) > 1)
        shape = (*map(self._size, axes), *widths)
        self._spend(prod(shape))
        for i, node in enumerate(axes):
            known[node] = _along(self._support[node], i, len(shape))
        return axes, known, shape

    def _conditional(self, node: WorldNode) -> Factor:
        """P(node | parents), by running the mechanism at every setting and outcome of its draws."""
        widths = [max(2, len(draw.arguments)) for draw in node.draws]
        if isinstance(node.mechanism, ProbabilityTable):
            widths = [len(node.levels)]
        axes, known, shape = self._grid(node.parents.values(), widths)
        axis_of, weights = {id(draw): i for i, draw in enumerate(node.draws)}, np.ones(shape)

        def every_outcome(draw: Draw, arguments: Sequence[Numbers], _: object) -> Numbers:
            masses_of = DISTRIBUTIONS[draw.distribution].masses
            assert masses_of is not None
            masses = masses_of(*arguments)
            axis = len(axes) + axis_of.get(id(draw), 0)
            outcome, total = _along(np.arange(float(len(masses))), axis, len(shape)), sum(masses)
            weights[...] *= sum((outcome == i) * each for i, each in enumerate(masses)) / total
            return outcome

        values = np.broadcast_to(self._network.values(node, known, every_outcome), shape)
        possible = weights > 0
        self._support[node], places = np.unique(values[possible], return_inverse=True)
        settings, size = prod(shape[: len(axes)]), self._size(node)
        if size == 1:
            return self._factor((), np.float64(1))
        self._spend(settings * size)
        rows = np.flatnonzero(possible) // prod(widths)
        cells = np.bincount(rows * size + places, weights[possible], settings * size)
        return self._factor((*axes, node), cells.reshape(*shape[: len(axes)], size))


def _along(values: Numbers, axis: int, rank: int) -> Numbers:
    return values.reshape([-1 if i == axis else 1 for i in range(rank)])
