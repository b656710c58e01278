"""Formulas as plain text."""

from collections.abc import Mapping
from typing import ClassVar

from sympy import Basic

from causaldsl.identification.estimands.expressions import Expression, Operation
from causaldsl.identification.estimands.terms import Slots
from causaldsl.ir.formulas import Constant, Formula, Value
from causaldsl.ir.indices import shown_name, with_bare_indices
from causaldsl.ir.queries import Query
from causaldsl.language.formula_printer import print_formula
from causaldsl.language.printer import print_query
from causaldsl.reporting.document import MathLine
from causaldsl.reporting.notation.algebra import AlgebraText
from causaldsl.reporting.notation.layout import FormulaPrinter

_WIDTH = 88


class TextPrinter(FormulaPrinter):
    """Σ_z P(y | x, z) P(z)."""

    typesets = False
    templates: ClassVar[Mapping[str, str]] = {
        "->": "{} -> {}",
        "<-": "{} <- {}",
        "<->": "{} <-> {}",
        "about": "{} ≈ {}",
        "at": "{}    at {}",
        "call": "{}({})",
        "comma": ", ",
        "do": "do({})",
        "domain": "^{}",
        "dot": " · ",
        "equals": "{} = {}",
        "given": "{} | {}",
        "indicator": "1[{}]",
        "inline": "{}",
        "integral": "∫ {} d{}",
        "labelled": "{} {}",
        "lemma": "Q{}({})",
        "mean": "E{1}[{0}]",
        "minus": "{} − {}",
        "plus": "{} + {}",
        "power": "{}^{}",
        "probability": "P{1}({0})",
        "round": "({})",
        "separated": "{} ⊥ {}",
        "outer forest": "F = {{{}}}",
        "inner forest": "F′ = {{{}}}",
        "set": "{{{}}}",
        "slash": "{} / {}",
        "square": "[{}]",
        "sum": "Σ_{} {}",
        "sums": "Σ_{{{}}} {}",
        "times": " ",
        "under": "{}[{}]",
        "wide integral": "∫ {} d({})",
    }

    def symbol(self, variable: str, primes: int = 0) -> str:
        return shown_name(self.symbols.get(variable, variable)) + "′" * primes

    def value(self, value: Value) -> str:
        return print_formula(Constant(value))

    def label(self, name: str) -> str:
        return shown_name(name)

    def formula(self, formula: Formula, at: Slots) -> str:
        return print_formula(formula, lambda name: self.operand(name, at))

    def quantity(self, formula: Formula) -> str:
        return with_bare_indices(print_query(Query(formula)))

    def escape(self, text: str) -> str:
        return text

    def algebra(self, node: Basic) -> str:
        printer = self if isinstance(node, Expression) else AlgebraText(self.meaning)
        return str(printer.doprint(node))

    def bound(self, words: str, node: Expression) -> list[MathLine]:
        """A long maximum or minimum gets a line for each of its operands."""
        lines: list[str] = []
        extremes = _signed_extremes(node) if len(self.doprint(node)) > _WIDTH else []
        for sign, term in extremes:
            head = f"{self.fill(sign, '', '').lstrip() if lines else ''}{term.operator}("
            operands = f",\n{' ' * len(head)}".join(map(self.doprint, term.parts))
            lines += f"{head}{operands})".split("\n")
        return [
            MathLine(f"{'' if place else words:9}{line}")
            for place, line in enumerate(lines or [self.doprint(node)])
        ]


def _is_extreme(node: Expression) -> bool:
    return isinstance(node, Operation) and node.operator in ("max", "min")


def _signed_extremes(node: Expression) -> list[tuple[str, Expression]]:
    """The terms of a sum of maxima and minima, with their signs; none for any other formula."""
    is_sum = isinstance(node, Operation) and node.operator == "+"
    terms = [
        ("minus", t.parts[0]) if isinstance(t, Operation) and t.operator == "-" else ("plus", t)
        for t in (node.parts if is_sum else [node])
    ]
    return terms if terms[0][0] == "plus" and all(_is_extreme(t) for _, t in terms) else []
