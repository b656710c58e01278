"""Estimands as LaTeX, for amsmath and amssymb."""

import re
import unicodedata
from collections.abc import Mapping
from typing import ClassVar

from causaldsl.identification.terms import Slots
from causaldsl.ir import formulas as ir
from causaldsl.reporting.formula_layout import FormulaPrinter

_ESCAPES = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_GREEK = {
    letter: "\\" + (name if letter.islower() else name.title())
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_RELATIONS = {"==": "=", "!=": r"\neq", "<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq"}
_OPERATORS = {"+": "+", "-": "-", "*": r"\cdot", "/": "/", "and": r"\land", "or": r"\lor"}


def escape(text: str) -> str:
    """Users' text, safe in LaTeX's text mode."""
    return "".join(
        rf"\ensuremath{{{_GREEK[c]}}}"
        if c in _GREEK
        else _ESCAPES.get(c, c if c.isprintable() else " ")
        for c in text
    )


class LatexPrinter(FormulaPrinter):
    r"""\sum_{z} P(y \mid x, z)\, P(z)."""

    fractions_stack = True
    templates: ClassVar[Mapping[str, str]] = {
        "call": r"\operatorname{{{}}}\left({}\right)",
        "comma": ", ",
        "differences": r"\mathrm{{differences}}({})",
        "do": r"\mathrm{{do}}({})",
        "domain": "^{{{}}}",
        "dot": r" \cdot ",
        "equals": "{} = {}",
        "given": r"{} \mid {}",
        "indicator": r"\mathbf{{1}}[{}]",
        "integral": r"\int {}\, \mathrm{{d}}{}",
        "lemma": "Q_{{{}}}({})",
        "mean": r"\mathbb{{E}}{1}[{0}]",
        "minus": "{} - {}",
        "plus": "{} + {}",
        "power": "{{{}}}^{{{}}}",
        "probability": "P{1}({0})",
        "ratio": r"\frac{{{}}}{{{}}}",
        "round": "({})",
        "separated": r"{} \perp {}",
        "square": r"\left[{}\right]",
        "sum": r"\sum_{{{}}} {}",
        "sums": r"\sum_{{{}}} {}",
        "times": r"\, ",
        "under": "{{{}}}_{{{}}}",
        "wide integral": r"\int {}\, \mathrm{{d}}\,{}",
    }

    def symbol(self, variable: str, primes: int = 0) -> str:
        name = self.symbols.get(variable, variable)
        letter = re.fullmatch(rf"([A-Za-z{''.join(_GREEK)}])([0-9]*)", name)
        if letter is None:
            return rf"\text{{{escape(name)}}}" + "'" * primes
        index = f"_{{{letter[2]}}}" if letter[2] else ""
        return _GREEK.get(letter[1], letter[1]) + index + "'" * primes

    def value(self, value: ir.Value) -> str:
        if isinstance(value, str):
            return rf"\text{{{escape(value)}}}"
        digits, _, exponent = str(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def label(self, name: str) -> str:
        return self.value(name)

    def formula(self, formula: ir.Formula, at: Slots) -> str:
        def operand(part: ir.Formula) -> str:
            text = self.formula(part, at)
            plain = isinstance(part, ir.Constant | ir.Variable | ir.Coefficient | ir.Call)
            return text if plain and not text.startswith("-") else f"({text})"

        match formula:
            case ir.Constant(value):
                return self.value(value)
            case ir.Variable(name) | ir.Coefficient(name):
                return self.operand(name, at)
            case ir.Arithmetic(operands, operators):
                signs = ["", *(f" {_OPERATORS[sign]} " for sign in operators)]
                return "".join(s + operand(x) for s, x in zip(signs, operands, strict=True))
            case ir.Logical(operator, operands):
                return f" {_OPERATORS[operator]} ".join(map(operand, operands))
            case ir.Comparison(left, relation, right):
                return f"{self.formula(left, at)} {_RELATIONS[relation]} {self.formula(right, at)}"
            case ir.Negative(inner) | ir.Not(inner):
                return ("-" if isinstance(formula, ir.Negative) else r"\lnot ") + operand(inner)
            case ir.Power(base, exponent):
                return self.fill("power", operand(base), self.formula(exponent, at))
            case ir.Call(function, arguments) | ir.Draw(function, arguments):
                inside = self.listing([self.formula(argument, at) for argument in arguments])
                return self.fill("call", escape(function), inside)
        assert isinstance(formula, ir.Conditional)
        parts = map(operand, (formula.condition, formula.consequent, formula.alternative))
        return r"\text{{if }} {} \text{{ then }} {} \text{{ else }} {}".format(*parts)
