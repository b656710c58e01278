"""One P(…) or E[…] of a fully specified model, by the most exact method that reaches it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from math import ldexp
from typing import NamedTuple

import numpy as np

from causaldsl.errors import LimitError, UsageError
from causaldsl.identification.algebra import NoFormulaError
from causaldsl.identification.equations.closed_form import closed_forms
from causaldsl.ir import formulas as ir
from causaldsl.ir.arrays import Column, Numbers, finite_numbers
from causaldsl.ir.distributions import DISTRIBUTIONS
from causaldsl.ir.linear import linear_combination
from causaldsl.ir.mechanisms import ProbabilityTable
from causaldsl.ir.names import shown
from causaldsl.ir.queries import MeanOf, ProbabilityOf
from causaldsl.language.formula_printer import print_formula
from causaldsl.limits import BudgetSpentError
from causaldsl.simulation.elimination import VariableElimination, is_finite
from causaldsl.simulation.gaussian import GaussianReducedForm
from causaldsl.simulation.network import WorldNetwork, WorldNode
from causaldsl.simulation.sampler import AncestralSampler

JACKKNIFE_GROUPS = 200
FEWEST_UNITS = 1_000
"""Monte Carlo needs this many units that meet the conditions."""
_LARGEST_SHARE = 0.2  # Of the squared deviations, in one unit. More suggests an infinite variance.


class QuantityValue(NamedTuple):
    """A quantity's value, which is NaN if its conditions are impossible, and the method used.

    From Monte Carlo, `values` has shape (1 + JACKKNIFE_GROUPS,): the mean of all units, and then
    the mean without each group of them.
    """

    values: Numbers
    method: str


class QuantitySolver:
    """A P(…) or E[…] without free variables, as Σ weight · E[Π factors | conditions]."""

    def __init__(self, network: WorldNetwork, quantity: MeanOf | ProbabilityOf) -> None:
        self._network, self._quantity, self._text = network, quantity, print_formula(quantity)
        self._nodes: dict[ir.Variable, WorldNode] = {}
        self._terms: list[tuple[float, Sequence[ir.Formula]]]
        if isinstance(quantity, ProbabilityOf):
            self._terms = [(1.0, quantity.events)]
        else:
            # The mean of a sum needs each term's distribution, and not the joint one.
            intercept, terms = linear_combination(network.model, quantity.formula)
            self._terms = [(weight, [term]) for weight, term in terms]
            if intercept or not terms:
                self._terms.append((intercept, [ir.Constant(1)]))

    def solve(self, draws: int, seed: int) -> QuantityValue:
        """By variable elimination, by algebra or by Monte Carlo: the first that reaches it."""
        needs = [self._ancestors([*factors, *self._quantity.given]) for _, factors in self._terms]
        if self._network.past is None and (exact := self._exactly(needs)):
            return exact
        for nodes in needs:
            self._require_known_coupling(nodes)
        return QuantityValue(self._by_monte_carlo([*chain(*needs)], draws, seed), "monte carlo")

    def _exactly(self, needs: Sequence[Sequence[WorldNode]]) -> QuantityValue | None:
        if all(map(is_finite, needs)):
            # A mechanism may be undefined at values of its parents that never occur together.
            with suppress(LimitError, UsageError):
                parts = zip(self._terms, needs, strict=True)
                total = sum(self._by_elimination(*term, nodes) for term, nodes in parts)
                return QuantityValue(total, "variable elimination")
        with suppress(NoFormulaError, UsageError), np.errstate(all="ignore"):
            return QuantityValue(self._by_reduced_form(needs), "algebra")
        if self._network.model.graph.kind == "cyclic":
            return None
        with suppress(BudgetSpentError, NoFormulaError):
            for finding in closed_forms(self._network.model, self._quantity):
                if (formula := finding.formula) is not None and formula.is_number:
                    return QuantityValue(float(formula.evalf(30)), "algebra")
        return None

    def _node(self, variable: ir.Variable, outer: Sequence[ir.Action]) -> WorldNode:
        """The node of `y[…]` in a quantity whose `do(…)` has the `outer` actions."""
        plain = [action for action in outer if not isinstance(action.value, ir.Variable)]
        actions = {}
        for action in (*outer, *variable.under):
            if isinstance(action.value, ir.Variable):
                actions[action.variable] = self._node(action.value, plain)
            elif action.value is not None:
                actions[action.variable] = self._network.fixed(action.variable, action.value.value)
        return self._network.world([variable.name], actions, self._quantity.policies)[variable.name]

    def _read_by(self, formula: ir.Formula) -> list[WorldNode]:
        variables = ir.read_by([formula])
        for variable in variables:
            if variable not in self._nodes:
                self._nodes[variable] = self._node(variable, self._quantity.do)
        return [self._nodes[variable] for variable in variables]

    def _ancestors(self, formulas: Sequence[ir.Formula]) -> list[WorldNode]:
        return self._network.ancestors([node for each in formulas for node in self._read_by(each)])

    def _evaluate(self, formula: ir.Formula, known: Mapping[WorldNode, Numbers]) -> Numbers:
        def leaf(variable: ir.Variable) -> Column:
            node = self._nodes[variable]
            return node.column(known[node])

        return finite_numbers(self._network.evaluator.evaluate(formula, leaf))

    def _by_elimination(
        self, weight: float, factors: Sequence[ir.Formula], nodes: Sequence[WorldNode]
    ) -> float:
        engine = VariableElimination(self._network, nodes)
        given, asked = (
            [engine.tabulate(self._read_by(f), partial(self._evaluate, f)) for f in formulas]
            for formulas in (self._quantity.given, factors)
        )
        joint, joint_exponent = engine.mean([*given, *asked])
        evidence, exponent = engine.mean(given)
        return weight * ldexp(joint / evidence, joint_exponent - exponent) if evidence else np.nan

    def _by_reduced_form(self, needs: Sequence[Sequence[WorldNode]]) -> float:
        if any(len(factors) > 1 for _, factors in self._terms):
            raise NoFormulaError("several events have no closed form")
        if isinstance(self._quantity, ProbabilityOf) and not isinstance(
            self._quantity.events[0], ir.Comparison
        ):
            raise NoFormulaError("the event is no inequality")
        node_of = self._nodes.__getitem__
        form = GaussianReducedForm(self._network, self._network.ancestors(chain(*needs)))
        for event in self._quantity.given:
            form.condition(event, node_of)
        return sum(weight * form.mean(factors[0], node_of) for weight, factors in self._terms)

    def _require_known_coupling(self, nodes: Sequence[WorldNode]) -> None:
        """Refuse a draw without a standard noise that has other arguments in two worlds."""
        seen: dict[tuple[str, str | None], list[WorldNode]] = {}
        for node in nodes:
            loose = [d for d in node.draws if not DISTRIBUTIONS[d.distribution].has_standard_noise]
            names = [name for draw in loose for name in ir.variables_in(draw)]
            if isinstance(node.mechanism, ProbabilityTable):
                names = list(node.parents)
            inputs = [node.parents[name] for name in names]
            if seen.setdefault((node.name, node.policy), inputs) != inputs:
                raise UsageError(
                    f"the model does not settle {self._text}: the equation of {shown(node.name)} "
                    "does not say how one unit's values under different parents go together; "
                    "identify gives bounds"
                )

    def _by_monte_carlo(self, nodes: Sequence[WorldNode], draws: int, seed: int) -> Numbers:
        """Rejection sampling: the mean of the units that meet the conditions, and its jackknife."""
        sampler = AncestralSampler(self._network, nodes, seed)
        sums, counts = np.zeros((2, JACKKNIFE_GROUPS))
        squares, largest, centre = 0.0, 0.0, None
        for start in range(0, draws, sampler.block_rows):
            size = min(sampler.block_rows, draws - start)
            known, kept = sampler.block(size), np.arange(size)
            for condition in self._quantity.given:
                kept = kept[self._in_rows(condition, known, size, kept) != 0]
            values = np.zeros(len(kept))
            for weight, factors in self._terms:
                values += weight * np.prod(
                    [self._in_rows(f, known, size, kept) for f in factors], 0
                )
            groups = (start + kept) % JACKKNIFE_GROUPS
            if self._network.past:  # Neighbours in a run are alike, so they stay together.
                groups = (start + kept) * JACKKNIFE_GROUPS // draws
            sums += np.bincount(groups, values, JACKKNIFE_GROUPS)
            counts += np.bincount(groups, minlength=JACKKNIFE_GROUPS)
            if kept.size:
                centre = np.median(values) if centre is None else centre
                deviations = (values - centre) ** 2
                squares, largest = squares + deviations.sum(), max(largest, deviations.max())
        if squares or not counts.any() or not self._network.is_certain:
            self._require_reliable(int(counts.sum()), draws, squares, largest)
        return (sums.sum() - np.append(0, sums)) / (counts.sum() - np.append(0, counts))

    def _in_rows(
        self, formula: ir.Formula, known: Mapping[WorldNode, Numbers], size: int, kept: Numbers
    ) -> Numbers:
        read = {node: np.broadcast_to(known[node], size)[kept] for node in self._read_by(formula)}
        return np.broadcast_to(self._evaluate(formula, read), len(kept))

    def _require_reliable(self, units: int, draws: int, squares: float, largest: float) -> None:
        """`squares` is the sum of the units' squared deviations, and `largest` the greatest."""
        if units < FEWEST_UNITS:
            raise LimitError(
                f"the conditions of {self._text} hold in {units:,} of {draws:,} draws, and Monte "
                f"Carlo needs {FEWEST_UNITS:,}; raise draws, or give a continuous variable a range"
            )
        if squares == 0:
            raise LimitError(
                f"all {units:,} draws agree on {self._text}, so Monte Carlo cannot state its "
                "error: an event is certain, impossible, or too rare for this many draws"
            )
        if not largest <= _LARGEST_SHARE * squares:
            raise LimitError(
                f"a single draw dominates {self._text}, so Monte Carlo cannot state its error: "
                "the event is too rare for this many draws, or the mean may not exist"
            )
