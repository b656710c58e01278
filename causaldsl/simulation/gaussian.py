"""Exact means and probabilities in linear equations with normal noise.

The algebra is on floats, so it reaches models that are too large for symbols.
"""

from collections.abc import Callable, Sequence
from math import erfc, sqrt
from typing import TypeAlias

import numpy as np

from causaldsl.identification.algebra import NoFormulaError
from causaldsl.ir import formulas as ir
from causaldsl.ir.linear import constant_value, linear_combination
from causaldsl.ir.mechanisms import Equation
from causaldsl.kernels.arrays import Floats
from causaldsl.limits import current_limits
from causaldsl.simulation.loops import loop_slopes
from causaldsl.simulation.network import SET_BY_ACTION, WorldNetwork, WorldNode
from causaldsl.simulation.sampler import correlated_noises

_LEAST_SHARE = 1e-12  # A conditional variance below this share of the marginal one counts as 0.

NodeOf: TypeAlias = Callable[[ir.Variable], WorldNode]


class GaussianReducedForm:
    """Each node as μ + w′e, for a vector e of independent standard normal noises.

    A linear formula is held as the vector (μ, w). Whatever is not linear raises `NoFormulaError`.
    """

    def __init__(self, network: WorldNetwork, nodes: Sequence[WorldNode]) -> None:
        self._model, self._correlated = network.model, correlated_noises(network, nodes)
        self._width = 1 + len(self._correlated) + sum(len(node.draws) for node in nodes)
        if self._width * len(nodes) > current_limits().gaussian_cells:
            raise NoFormulaError("the model is too large")
        self._columns: dict[object, int] = {}
        self._vectors: dict[WorldNode, Floats] = {}
        self._conditions: list[Floats] = []
        for node in nodes:
            is_discrete = node.levels and node.policy != SET_BY_ACTION
            if is_discrete or not isinstance(node.mechanism, Equation):
                raise NoFormulaError("a variable is discrete")
            if not node.loop:
                self._vectors[node] = self._own_vector(node)
            elif node not in self._vectors:
                self._solve(node.loop)

    def _own_vector(self, node: WorldNode) -> Floats:
        assert isinstance(node.mechanism, Equation)
        return self._vector(node.mechanism.formula, _parent_of(node), node)

    def _solve(self, loop: Sequence[WorldNode]) -> None:
        """v = (I − B)⁻¹ f(0), for the members v of a linear loop."""
        if (slopes := loop_slopes(self._model, loop)) is None:
            raise NoFormulaError("a loop is not linear")
        self._vectors |= dict.fromkeys(loop, np.zeros(self._width))
        solved = np.linalg.solve(np.eye(len(loop)) - slopes, [*map(self._own_vector, loop)])
        self._vectors.update(zip(loop, solved, strict=True))

    def condition(self, event: ir.Formula, node_of: NodeOf) -> None:
        """Condition on the event that a variable has a value."""
        match event:
            case ir.Comparison(ir.Variable(), "==", ir.Constant()):
                self._conditions.append(self._standardised_difference(event, node_of))
            case _:
                raise NoFormulaError("the condition is no value of a variable")

    def mean(self, formula: ir.Formula, node_of: NodeOf) -> float:
        """The conditional mean of a linear formula, or probability of one inequality."""
        if isinstance(formula, ir.Comparison) and formula.relation not in ("==", "!="):
            score = self._standardised_difference(formula, node_of)[0] / sqrt(2)
            return erfc(score if "<" in formula.relation else -score) / 2
        return float(self._given_conditions(self._vector(formula, node_of))[0])

    def _standardised_difference(self, comparison: ir.Comparison, node_of: NodeOf) -> Floats:
        """The left side less the right, given the conditions, in units of its conditional sd."""
        marginal = self._vector(comparison.left, node_of) - self._vector(comparison.right, node_of)
        given = self._given_conditions(marginal)
        if not (variance := np.sum(given[1:] ** 2)) > _LEAST_SHARE * np.sum(marginal[1:] ** 2):
            raise NoFormulaError("the conditions fix this one")
        standardised: Floats = given / np.sqrt(variance)
        return standardised

    def _given_conditions(self, vector: Floats) -> Floats:
        """The residual v − Σ Cov(v, c)·c on the conditions c, which are orthonormal and equal 0."""
        for condition in self._conditions:
            vector = vector - np.sum(vector[1:] * condition[1:]) * condition
        return vector

    def _vector(
        self, formula: ir.Formula, node_of: NodeOf, node: WorldNode | None = None
    ) -> Floats:
        """(μ, w) of a formula. Only the equation of a `node` may hold draws."""
        vector, pending = np.zeros(self._width), [(1.0, formula)]
        while pending:
            scale, part = pending.pop()
            intercept, terms = linear_combination(self._model, part)
            vector[0] += scale * intercept
            for weight, term in terms:
                match term:
                    case ir.Variable():
                        vector += scale * weight * self._vectors[node_of(term)]
                    case ir.Draw("Normal", (mean, written)) if node:
                        if (sd := constant_value(self._model, written)) is None or sd <= 0:
                            raise NoFormulaError("the sd is no positive number")
                        pending.append((scale * weight, mean))
                        self._add_noise(vector, scale * weight * sd, node, term)
                    case _:
                        raise NoFormulaError("the formula is not linear")
        if not np.isfinite(np.sum(vector**2)):
            raise NoFormulaError("the numbers overflow")
        return vector

    def _add_noise(self, vector: Floats, sd: float, node: WorldNode, draw: ir.Draw) -> None:
        weights: dict[object, float] = {(node.name, node.policy, id(draw)): 1.0}
        correlated = self._correlated.get(node.name)
        if node.policy is None and correlated and correlated.draw is draw:
            weights = dict(correlated.weights.items())
        for source, weight in weights.items():
            vector[self._columns.setdefault(source, 1 + len(self._columns))] += sd * weight


def _parent_of(node: WorldNode) -> NodeOf:
    return lambda variable: node.parents[variable.name]
