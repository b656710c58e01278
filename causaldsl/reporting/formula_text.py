"""Estimands as plain text."""

from collections.abc import Mapping
from typing import ClassVar

from causaldsl.identification.terms import Slots
from causaldsl.ir.formulas import Constant, Formula, Value
from causaldsl.language.printer import print_formula, print_name
from causaldsl.reporting.formula_layout import FormulaPrinter


class TextPrinter(FormulaPrinter):
    """Σ_z P(y | x, z) P(z)."""

    fractions_stack = False
    templates: ClassVar[Mapping[str, str]] = {
        "call": "{}({})",
        "comma": ", ",
        "differences": "differences({})",
        "do": "do({})",
        "domain": "^{}",
        "dot": " · ",
        "equals": "{} = {}",
        "given": "{} | {}",
        "indicator": "1[{}]",
        "integral": "∫ {} d{}",
        "lemma": "Q{}({})",
        "mean": "E{1}[{0}]",
        "minus": "{} − {}",
        "plus": "{} + {}",
        "power": "{}^{}",
        "probability": "P{1}({0})",
        "ratio": "{} / {}",
        "round": "({})",
        "separated": "{} ⊥ {}",
        "square": "[{}]",
        "sum": "Σ_{} {}",
        "sums": "Σ_{{{}}} {}",
        "times": " ",
        "under": "{}[{}]",
        "wide integral": "∫ {} d({})",
    }

    def symbol(self, variable: str, primes: int = 0) -> str:
        return print_name(self.symbols.get(variable, variable)) + "′" * primes

    def value(self, value: Value) -> str:
        return print_formula(Constant(value))

    def label(self, name: str) -> str:
        return print_name(name)

    def formula(self, formula: Formula, at: Slots) -> str:
        return print_formula(formula, lambda name: self.operand(name, at))
