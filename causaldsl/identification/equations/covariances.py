"""A query about means in a linear model, in the means and covariances of the declared data."""

from collections.abc import Iterator, Sequence
from typing import Any

from sympy import Add, Dummy, Expr

from causaldsl.graphs.graph import NO_NODES, Nodes
from causaldsl.identification.equations.budget import (
    Budget,
    NoFormulaError,
    denominators,
    require_defined,
)
from causaldsl.identification.equations.findings import Finding
from causaldsl.identification.equations.linear_effects import LinearEffects
from causaldsl.identification.equations.queries import actions_on, listed, quantities_in
from causaldsl.identification.equations.symbols import Label, Legend, Noise
from causaldsl.identification.equations.system import System
from causaldsl.identification.equations.translation import Translator
from causaldsl.ir.formulas import Action, Formula, Variable, parts_of
from causaldsl.ir.model import Model
from causaldsl.ir.queries import MeanOf


def in_covariances(model: Model, query: Formula) -> Iterator[Finding]:
    """The query from observations of the whole target population, if its effects are linear."""
    quantities = [*quantities_in(model, query)]
    if not all(isinstance(q, MeanOf) and not (q.given or q.policies) for q in quantities):
        return
    kinds = model.kinds
    labelled = {k.variable for k in kinds if any(isinstance(each, str) for each in k.levels)}
    plain = (source for source in model.data if not (source.given or source.do or source.domain))
    tables = sorted({source.variables - labelled for source in plain}, key=sorted)
    parts = [part for quantity in quantities for part in parts_of(quantity)]
    named = {part.name for part in parts if isinstance(part, Variable)}
    named |= {part.variable for part in parts if isinstance(part, Action)}
    measured = NO_NODES.union(*tables)
    if not tables or not named <= measured:
        return
    system = System(Translator(model, Legend(), Budget()))
    effects = LinearEffects(system, tables, measured)
    formula = _Means(system, effects).answer(query)
    if effects.where:
        where = tuple(effects.where.values())
        equations = effects.diagram.equations(frozenset(effects.linear))
        used = formula.free_symbols.union(*(d.formula.free_symbols | {d.symbol} for d in where))
        yield Finding(
            "covariances",
            query,
            True,
            formula,
            (f"the linearity of the equations of {listed(equations)}",),
            where=where,
            nonzero=(*dict.fromkeys(each.nonzero for each in where), *denominators(formula)),
            symbols={symbol: system.translate.legend[symbol] for symbol in used},
        )


class _Means:
    """An action moves a mean by its effect times its distance from the variable's own mean."""

    def __init__(self, system: System, effects: LinearEffects) -> None:
        self._system, self._effects = system, effects
        self._symbol = system.translate.legend.symbol
        self._pending: dict[tuple[str, str, Nodes], Dummy] = {}

    def answer(self, query: Formula) -> Expr:
        budget = self._system.budget
        formula = budget.tidy(self._system.translate(query, self._quantity))
        # Only the effects that have not cancelled need to be identified.
        left = {s: self._effects.effect(*key) for key, s in self._pending.items() if formula.has(s)}
        formula = budget.tidy(formula.xreplace(left))
        require_defined(formula)
        if formula.has(Label):
            raise NoFormulaError("labels have no mean")
        return formula

    def _quantity(self, quantity: Any, arguments: Sequence[Expr]) -> Expr:
        read: dict[Variable, Noise] = {}
        formula = self._system.translate(quantity.formula, lambda v, _: read.setdefault(v, Noise()))
        formula = self._system.budget.expand(formula)
        if any(self._system.slope(formula, symbol) is None for symbol in read.values()):
            raise NoFormulaError("the formula is not linear")
        return formula.xreplace({s: self._mean(v, quantity.do) for v, s in read.items()})

    def _mean(self, variable: Variable, outer: Sequence[Action]) -> Expr:
        actions = actions_on(variable, outer, lambda name: self._symbol("value", name), self._mean)
        y, shifts = variable.name, []
        if y in actions:
            return actions[y]
        for x in sorted(actions):
            held = frozenset(actions) - {x}
            if self._effects.paths(x, y, held):
                self._effects.linear |= self._effects.paths(x, y, held)
                effect = self._pending.setdefault((x, y, held), Dummy())
                shifts.append(effect * (actions[x] - self._symbol("mean", x)))
        return Add(self._symbol("mean", y), *shifts)
