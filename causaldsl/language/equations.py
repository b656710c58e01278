"""Equations: the mechanisms of the model, and of its interventions."""

from collections.abc import Iterable

from lark import Token, Tree

from causaldsl.ir.distributions import DISTRIBUTIONS
from causaldsl.ir.formulas import (
    Call,
    Coefficient,
    Constant,
    Draw,
    Formula,
    Recursion,
    Variable,
    branches_of,
    run,
)
from causaldsl.ir.functions import (
    FUNCTIONS,
    is_unknown_function,
)
from causaldsl.ir.mechanisms import Equation, Linear, Mechanism, reads_natural_value
from causaldsl.ir.names import listing, print_name, read_name, shown
from causaldsl.language.constants import value_of
from causaldsl.language.formulas import Application, ErrorNode, FormulaReader, is_name
from causaldsl.language.parser import parts
from causaldsl.language.scope import SymbolTable
from causaldsl.language.tables import read_table
from causaldsl.language.text import Syntax


class EquationReader(FormulaReader):
    """Reads the model's mechanisms or, unless `new` is set, those of its interventions.

    These can only use variables that exist, and may read their own variable's natural value.
    """

    def __init__(self, scope: SymbolTable, *, new: bool) -> None:
        super().__init__(scope)
        self._new = new
        self._resolve = scope.introduce if new else scope.existing
        self._stated = frozenset(scope.variables)
        level_lists = {id(kind.levels): kind for kind in scope.kinds.values()}.values()
        self._variable_of_level = {
            level: kind.variable for kind in level_lists for level in kind.levels
        }
        self._unknown_call_depth = 0
        self._certain_variables = set(self._stated)
        self._possible_params: dict[str, Token] = {}

    def mechanisms(self, statements: Iterable[Tree[Token]]) -> tuple[Mechanism, ...]:
        """The mechanisms of the statements, one for each variable."""
        found: dict[str, Mechanism] = {}
        for statement in statements:
            mechanism = self._mechanism(*parts(statement))
            if (first := found.setdefault(mechanism.variable, mechanism)) is not mechanism:
                line = self.text.span(first).line
                message = f"{shown(first.variable)} already has an equation, on line {line}"
                self.text.error(mechanism, message)
            elif self._new and reads_natural_value(mechanism):
                self.text.error(mechanism, f"the equation of {shown(first.variable)} uses itself")
        return tuple(found.values())

    def warn_of_forgotten_parameters(self) -> None:
        """Warn of each name that only known equations use, which may be an undeclared param."""
        for name, word in self._possible_params.items():
            if name not in self._certain_variables:
                hint = self.text.suggest(name, self._stated) if len(name) > 2 else None
                self.text.warn(
                    word,
                    f"{shown(name)} appears only inside equations, and is taken as a variable",
                    hint or f"write 'param {print_name(name)}' if it is a coefficient",
                )

    def name(self, word: Token, beside: str | None) -> Formula:
        """A level, a param or a variable, in that order."""
        name, span = read_name(word), self.text.span(word)
        if name in self.scope.levels(beside):
            return Constant(name, span=span)
        if name in self.scope.parameters:
            return Coefficient(name, span=span)
        if name not in self._stated and beside is not None and self.scope.has_labels(beside):
            self.scope.check_level(beside, name, word)
            return ErrorNode(span=span)
        if name not in self._stated and name in self._variable_of_level:
            owner = self._variable_of_level[name]
            hint = f"compare them: {print_name(owner)} == {print_name(name)}"
            return self.error_node(word, f"{shown(name)} is a level of {shown(owner)}", hint)
        if self._unknown_call_depth:
            self._certain_variables.add(name)
        else:
            self._possible_params.setdefault(name, word)
        return Variable(self._resolve(word), span=span)

    def application(self, applied: Application) -> Recursion[Formula]:
        """A draw, an unknown function or a known one."""
        name, span = read_name(applied.head), self.text.span(applied.tree)
        if applied.is_square:
            hint = "a time is t less a whole number, as in x[t-2], after the line `time t`"
            return self.error_node(span, "square brackets here hold no time", hint)
        if applied.given:
            return self.error_node(span, "a bar belongs in queries, not in equations")
        if is_unknown_function(name):
            self._unknown_call_depth += 1
            arguments = []
            for item in applied.items:
                arguments.append((yield self.read(item)))
            self._unknown_call_depth -= 1
            return Call(name, tuple(arguments), span=span)
        if name not in DISTRIBUTIONS:
            formula: Formula = yield super().application(applied)
            return formula
        given, slots = (yield self.numbers(applied.items)), DISTRIBUTIONS[name].parameters
        if name == "Categorical" and len(given) < 2:
            return self.error_node(span, "Categorical takes one probability for each level")
        if name != "Categorical" and len(given) != len(slots):
            count = "one argument" if len(slots) == 1 else "two arguments"
            return self.error_node(
                span, f"{name} takes {count}", f"write {name}({', '.join(slots)})"
            )
        return Draw(name, given, span=span)

    def unknown_function(self, applied: Application) -> Formula:
        """Report a function that does not exist."""
        name = read_name(applied.head)
        if name in ("linear", "table"):
            return self.error_node(applied.head, f"{name}(…) must be the whole right side")
        known = [*FUNCTIONS, *DISTRIBUTIONS, "linear", "table"]
        hint = "did you mean 'Normal'?" if name in ("N", "Gaussian") else None
        hint = hint or self.text.suggest(name, known) or "an unknown function is f, g, h or f_…"
        return self.error_node(applied.head, f"there is no function {shown(name)}", hint)

    def _mechanism(
        self, word: Token, sign: Token, right: Syntax, rows: Tree[Token] | None
    ) -> Mechanism:
        variable = read_name(word) if self._new else self.scope.settable(word, "an intervention")
        span, target = self.text.span(word), print_name(variable)
        if sign == "=":
            self.text.error(sign, "an equation is written with ':='", f"write {target} := …")
        table = Application.of(right, "table")
        if rows is not None and (table or right == "table"):
            return read_table(self.scope, word, self._parents(table) if table else (), rows)
        if table or rows is not None:
            hint = f"write {target} ~ table(x) {{ 0: 0.9, 0.1; 1: 0.6, 0.4 }}"
            message = "a table needs table(…) and, from the same line on, its rows in braces"
            return Equation(variable, self.error_node(right, message, hint), span=span)
        if linear := Application.of(right, "linear"):
            mechanism: Mechanism = Linear(variable, self._parents(linear), span=span)
        else:
            mechanism = Equation(variable, self._right_side(variable, right), span=span)
        if sign == "~":
            self._check_distributed(mechanism, sign)
        return mechanism

    def _parents(self, applied: Application) -> tuple[str, ...]:
        parents: dict[str, None] = {}
        if applied.given or applied.is_square:
            self.text.error(applied.tree, f"write {applied.head}(x, z)")
        for item in applied.items:
            if not is_name(item):
                self.text.error(item, f"{applied.head}(…) takes only names of variables")
            elif (name := self._resolve(item)) in parents:
                self.text.error(item, f"{shown(name)} is listed twice")
            else:
                parents[name] = None
        self._certain_variables.update(parents)
        return tuple(parents)

    def _right_side(self, variable: str, right: Syntax) -> Formula:
        formula = run(self.read(right, variable))
        value_of(self.scope, formula)
        for outcome in branches_of(formula):
            if isinstance(outcome, Constant):
                self.scope.check_level(variable, outcome.value, outcome)
            elif isinstance(outcome, Draw):
                self._check_kind(variable, outcome)
        return formula

    def _check_kind(self, variable: str, draw: Draw) -> None:
        kind, name = self.scope.kinds.get(variable), draw.distribution
        if kind is None or kind.scale == "continuous":
            return
        levels, count = kind.levels, len(draw.arguments) if name == "Categorical" else 2
        if not DISTRIBUTIONS[name].is_discrete:
            self.text.error(draw, f"{shown(variable)} is {kind.scale}, but {name} is continuous")
        elif levels and (
            name == "Poisson"
            or (name == "Categorical" and count != len(levels))
            or (name == "Bernoulli" and set(levels) != {0, 1})
        ):
            message = f"this {name} does not give the levels of {shown(variable)}"
            hint = f"Categorical takes one probability for each of {listing(levels)}"
            self.text.error(draw, message, hint)

    def _check_distributed(self, mechanism: Mechanism, sign: Token) -> None:
        if isinstance(mechanism, Equation) and isinstance(mechanism.formula, Draw | ErrorNode):
            return
        target = print_name(mechanism.variable)
        causes = ", ".join(map(print_name, mechanism.parents))
        hint = (
            f"write {target} := linear({causes}) for a regression, or {target} := … for a formula"
        )
        self.text.error(sign, "'~' needs one distribution on its right", hint)
