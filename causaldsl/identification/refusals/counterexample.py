"""Two models that agree on the data and differ on the query, and the exact check of that."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

from causaldsl.errors import ProofError
from causaldsl.graphs.graph import Edge
from causaldsl.graphs.latent_projection import hidden_path
from causaldsl.identification.expressions import Expectation, Probability
from causaldsl.identification.refusals.parity import Bit, Coins, ParityModel
from causaldsl.identification.terms import Fixed, Goal
from causaldsl.ir.formulas import Comparison, Constant, Formula, Value, Variable, variables_in
from causaldsl.ir.functions import RELATIONS
from causaldsl.ir.model import Model
from causaldsl.ir.scales import continuous_variables
from causaldsl.lazy import resolve

LEAST_GAP = Fraction(1, 10_000)
Codes: TypeAlias = Mapping[Value, int]
"""The code of each level. Levels that share a code are equally likely, and act alike."""


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """Two positive models of the graph's latent projection.

    `equations` and `codes` cover the variables that matter; the others are uniform and
    independent, as is selection. In another domain, whatever differs there follows the first
    model in both. `at` holds the values at which the query is asked.
    """

    model: Model
    query: Probability | Expectation
    equations: tuple[ParityModel, ParityModel]
    codes: Mapping[str, Codes]
    at: Mapping[str, Value]

    @cached_property
    def values(self) -> tuple[Fraction, Fraction]:
        """What each model gives for the query, exactly."""
        return self._value(self.equations[0]), self._value(self.equations[1])

    @property
    def models(self) -> tuple[Model, Model]:
        """The two models of the target population, with an equation for every variable."""
        models: tuple[Model, Model] = resolve("identification.refusals.forms:as_models")(self)
        return models

    @cached_property
    def hidden(self) -> tuple[str, ...]:
        """The hidden bits, each of which confounds some variables."""
        return tuple(sorted({name for name, _ in self.equations[0]}.difference(self.codes)))

    @cached_property
    def other_levels(self) -> tuple[str, ...]:
        """The variables that do not have the levels, or the continuous scale, of the model."""
        changed = (
            kind.variable
            for kind in self.model.kinds
            if kind.levels and set(kind.levels) != set(self.codes_of(kind.variable))
        )
        names = continuous_variables(self.model).union(changed)
        return tuple(sorted(names.intersection(self.model.graph.observed)))

    @property
    def keeps_levels(self) -> bool:
        """Whether every variable whose levels are declared has just those."""
        kinds = self.model.kind_of
        return not any(name in kinds and kinds[name].levels for name in self.other_levels)

    def codes_of(self, name: str) -> Codes:
        """The levels of any variable, in the order of its table's axis, with their codes."""
        if name in self.codes:
            return self.codes[name]
        if (name, 0) in self.equations[0]:
            return {0: 0, 1: 1}
        kind = self.model.kind_of.get(name)
        return dict.fromkeys(kind.levels if kind and kind.levels else (0, 1), 0)

    def bits_of(self, name: str) -> list[Bit]:
        """The bits of a variable's code, lowest first."""
        return [bit for bit in ((name, 0), (name, 1)) if bit in self.equations[0]]

    def check(self) -> None:
        """Raise a ProofError unless this is a counterexample."""
        self._check_form()
        coins, (first, second) = Coins(*self.equations), self.equations
        for equations in self.equations:
            self._check_edges(equations)
            sums = coins.sums(equations)
            if not coins.is_positive(sums[bit] for bit in sums if bit[0] in self.codes):
                raise ProofError("a model of the counterexample is not strictly positive")
        differs = {domain.name: domain.differs for domain in self.model.domains}
        for source in self.model.data:
            changed = differs[source.domain] if source.domain else frozenset()
            there = {bit: (first if bit[0] in changed else second)[bit] for bit in first}
            seen = [b for b in first if b[0] in source.variables or b[0] in source.given]
            one, other = coins.sums(first, source.do), coins.sums(there, source.do)
            if not coins.agree([one[bit] for bit in seen], [other[bit] for bit in seen]):
                raise ProofError("the models of the counterexample differ on the data")
        if abs(self.values[0] - self.values[1]) <= LEAST_GAP:
            raise ProofError("the models of the counterexample agree on the query")

    def _check_form(self) -> None:
        graph, (first, second) = self.model.graph, self.equations
        known: set[Bit] = set()
        for bit in first:
            for reads, flip in (first[bit], second[bit]):
                if not (0 <= flip < 1 and known.issuperset(reads) and bit in self.bits_of(bit[0])):
                    raise ProofError(f"the counterexample's equation for '{bit[0]}' is not legal")
            known.add(bit)
        observed = set(graph.observed)
        for name, codes in self.codes.items():
            whole = set(codes.values()) == set(range(2 ** len(self.bits_of(name))))
            if not (name in observed and (name, 0) in first and whole):
                raise ProofError(f"the counterexample's levels for '{name}' are not legal")
        for name in self.hidden:
            if name in graph or (name, 1) in first or first[name, 0].reads or second[name, 0].reads:
                raise ProofError(f"'{name}' cannot be a hidden bit of the counterexample")
        if any(
            isinstance(s, Fixed) and self.at.get(n, 1) != s.value for n, s in self.query.term.slots
        ):
            raise ProofError("the counterexample is for other values than the query's")

    def _check_edges(self, equations: ParityModel) -> None:
        graph, edges = self.model.graph, set[Edge]()
        children = defaultdict[str, set[str]](set)
        for (name, _), parity in equations.items():
            for parent, _ in parity.reads:
                children[parent].add(name)
        for parent, names in children.items():
            if parent in self.codes:
                edges.update((parent, "->", name) for name in names)
            else:
                edges.update((a, "<->", b) for a, b in combinations(sorted(names), 2))
        for edge in sorted(edges.difference(graph.edges)):
            if not hidden_path(graph, edge, graph.latent):
                raise ProofError(f"the counterexample needs {' '.join(edge)}, which is no edge")

    def _value(self, equations: ParityModel) -> Fraction:
        coins, goal = Coins(equations), Goal.of(self.query.term)

        def chance(levels: Mapping[str, Value]) -> Fraction:
            event, share = dict[Bit, int](), Fraction(1)
            for name, level in levels.items():
                code = self.codes[name][level]
                event |= {bit: code >> bit[1] & 1 for bit in self.bits_of(name)}
                share /= 1 if name in goal.do else list(self.codes[name].values()).count(code)
            return share * coins.chance(equations, event, goal.do)

        named = goal.variables - self.model.graph.selection
        evidence = chance({name: self.at[name] for name in named - goal.outcomes})
        if isinstance(self.query, Probability):
            return chance({name: self.at[name] for name in named}) / evidence
        formula = self.query.formula
        [averaged] = variables_in(formula)
        rest = {name: self.at[name] for name in named - {averaged}}
        terms = (
            weight(self.model, formula, v) * chance(rest | {averaged: v})
            for v in self.codes[averaged]
        )
        return sum(terms, Fraction(0)) / evidence

    def __repr__(self) -> str:
        return f"<Counterexample: {float(self.values[0]):.4g} or {float(self.values[1]):.4g}>"


def weight(model: Model, formula: Formula, level: Value) -> Fraction:
    """The value of `y`, or of a comparison of `y` with a constant, at one level."""
    match formula:
        case Variable() if not isinstance(level, str):
            return Fraction(level)
        case Comparison(Variable(name), relation, Constant(value)):
            if not (isinstance(level, str) or isinstance(value, str)) or relation in ("==", "!="):
                return Fraction(RELATIONS[relation](level, value))
            order = model.kind_of[name].levels if name in model.kind_of else ()
            if level in order and value in order:
                return Fraction(RELATIONS[relation](order.index(level), order.index(value)))
    raise ProofError("a counterexample cannot evaluate this mean")
