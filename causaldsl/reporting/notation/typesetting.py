"""What the formats that typeset mathematics share: symbols, formulas and their widths."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from sympy import Basic

from causaldsl.identification.estimands.terms import Slots
from causaldsl.ir import formulas as ir
from causaldsl.ir.indices import Indexed, indexed
from causaldsl.ir.names import quote
from causaldsl.ir.queries import MeanOf, ProbabilityOf, QueryName
from causaldsl.reporting.notation.algebra import AlgebraLayout
from causaldsl.reporting.notation.layout import FormulaPrinter
from causaldsl.reporting.notation.text import TextPrinter
from causaldsl.reporting.writers.latex import GREEK
from causaldsl.reporting.writers.line_breaking import (
    HAIR,
    MARGIN,
    Break,
    unmarked,
    width_of,
)
from causaldsl.reporting.writers.page import composed

SIGNS = {
    "equals": "=",
    "==": "=",
    "!=": "≠",
    "<": "<",
    "<=": "≤",
    ">": ">",
    ">=": "≥",
    "about": "≈",
    "plus": "+",
    "+": "+",
    "minus": "−",
    "-": "−",
    "*": "⋅",
    "/": "/",
    "slash": "/",
    "and": "∧",
    "or": "∨",
    "->": "→",
    "<-": "←",
    "<->": "↔",
    "given": "∣",
    "separated": "⊥",
    "by": "×",
}
"""The templates that put a sign between two parts."""
_LETTER = re.compile(f"([A-Za-z{''.join(GREEK)}])([0-9]*)")
_NOTATION = re.compile(r'[,;|∣=()\[\]{}"]')
_UNBROKEN = frozenset(["call", "power", "ratio", "root", "square", "under"])
_SMALL = 0.75


class Typesetter(AlgebraLayout):
    """A notation for a page. With `breaks`, its formulas carry the marks where lines may break."""

    typesets = True
    width: ClassVar[float]
    """How many ems a line may take."""

    def __init__(self, symbols: Mapping[str, str] | None = None, *, breaks: bool = False) -> None:
        super().__init__(symbols)
        self.room = self.width - MARGIN if breaks else None

    @abstractmethod
    def words(self, text: str) -> str:
        """Users' text within a formula, upright."""

    def as_seen(self, text: str) -> str:
        """What the reader sees of users' text."""
        return composed(text)

    def mark(self, place: Break) -> str:
        return place if self.room else ""

    def fits(self, node: Basic) -> bool:
        return not self.room or self._one_line.measure(node) <= self.room

    @cached_property
    def _one_line(self) -> "_OneLine":
        return _OneLine(self)

    def fill(self, template: str, *parts: object) -> str:
        if template in _UNBROKEN:
            parts = tuple(unmarked(str(part)) for part in parts)
        return super().fill(template, *parts)

    def inline(self, formula: str) -> str:
        return self.fill("inline", unmarked(formula, self.templates["may break"]).strip())

    def symbol(self, variable: str, primes: int = 0) -> str:
        name = self.symbols.get(variable, variable)
        if own := indexed(name):
            is_letter = len(own.series) == 1 and _LETTER.fullmatch(own.series)
            base = self.letter(own.series) if is_letter else self.label(own.series)
            text = self.fill("indexed", base, self._time(own))
        elif found := _LETTER.fullmatch(name):
            text = self.letter(found[1])
            text = self.fill("indexed", text, self.fill("number", found[2])) if found[2] else text
        else:
            text = self.label(name)
        return self.fill("primed", text, self.templates["prime"] * primes) if primes else text

    def _time(self, own: Indexed) -> str:
        steps = self.fill("number", abs(own.time))
        if not own.is_relative:
            return steps
        return (
            unmarked(self.fill("minus", self.letter("t"), steps)) if own.time else self.letter("t")
        )

    def value(self, value: ir.Value) -> str:
        return self.label(value) if isinstance(value, str) else self._number(str(value))

    def label(self, name: str) -> str:
        """In quotation marks, if a part of the name could be read as the formula's own."""
        return self.words(quote(composed(name)) if _NOTATION.search(name) else name)

    def quantity(self, formula: ir.Formula) -> str:
        return self.formula(formula, ())

    def formula(self, formula: ir.Formula, at: Slots) -> str:
        def write(part: ir.Formula) -> str:
            return self.formula(part, at)

        def operand(part: ir.Formula) -> str:
            return write(part) if _is_atom(part) else self.fill("round", write(part))

        def chain(operands: Sequence[ir.Formula], signs: Sequence[str]) -> str:
            text, *rest = (write(x) if _binds_tighter(x, formula) else operand(x) for x in operands)
            for sign, part in zip(signs, rest, strict=True):
                text = self.fill(sign, text + self.mark(Break.ADDEND), part)
            return text

        match formula:
            case ir.Arithmetic(operands, operators):
                return chain(operands, operators)
            case ir.Logical(operator, operands):
                return chain(operands, [operator] * (len(operands) - 1))
            case ir.Comparison(left, relation, right):
                bare = ir.Arithmetic | ir.Power | ir.Negative | ir.Constant
                sides = (write(x) if isinstance(x, bare) else operand(x) for x in (left, right))
                return self.fill(relation, *sides)
            case ir.Negative(inner) | ir.Not(inner):
                return self.fill(type(formula).__name__.lower(), operand(inner))
            case ir.Power(base, exponent):
                return self.fill("power", operand(base), write(exponent))
            case ir.Conditional(condition, consequent, alternative):
                return self.fill("if", *map(operand, (condition, consequent, alternative)))
        return self._atom(formula, at)

    def _atom(self, formula: ir.Formula, at: Slots) -> str:
        def each(parts: Sequence[ir.Formula]) -> list[str]:
            return [self.formula(part, at) for part in parts]

        def actions(settings: Sequence[ir.Action]) -> list[str]:
            return [
                self.symbol(one.variable)
                if one.value is None
                else self.fill("equals", self.symbol(one.variable), self.formula(one.value, at))
                for one in settings
            ]

        match formula:
            case ir.Constant(value):
                return self.value(value)
            case ir.Variable(name, under) if under:
                return self.fill("under", self.symbol(name), self.listing(actions(under)))
            case ir.Variable(name) | ir.Coefficient(name):
                return self.operand(name, at)
            case QueryName(name):
                return self.label(name)
            case ir.Call(function, arguments) | ir.Draw(function, arguments):
                return self.label(function) + self.fill("round", self.listing(each(arguments)))
        assert isinstance(formula, MeanOf | ProbabilityOf)
        head = each([formula.formula] if isinstance(formula, MeanOf) else formula.events)
        done = [*actions(formula.do), *map(self.label, formula.policies)]
        inside = self._conditioned(head, each(formula.given), done)
        return self.fill("mean" if isinstance(formula, MeanOf) else "probability", inside, "")


class Ruler(Typesetter):
    """Writes what another typesetter does, as characters that take the same width."""

    templates: ClassVar[Mapping[str, str]] = {
        **TextPrinter.templates,
        **{name: f"{{}} {sign} {{}}" for name, sign in SIGNS.items()},
        **dict.fromkeys(("call", "long call"), "{} ({}) "),
        **dict.fromkeys(("square", "long square"), " [{}] "),
        **dict.fromkeys(("letter", "number", "domain"), "{}"),
        **dict.fromkeys(("indexed", "primed", "long power", "power", "under"), "{}{}"),
        **dict.fromkeys(("negative", "not", "root"), "−{}"),
        **dict.fromkeys(("integral", "wide integral"), "MM{} d {}"),
        "comma": f",{HAIR * 2}",
        "if": "if {} then {} else {}",
        "labelled": "{}    {}",
        "may break": "",
        "prime": "′",
        "times": HAIR * 2,
    }

    def __init__(self, measured: Typesetter) -> None:
        FormulaPrinter.__init__(self, measured.symbols)
        self.room, self.meanings, self.measured = measured.room, measured.meanings, measured
        self.sets = measured.sets

    def as_seen(self, text: str) -> str:
        return self.measured.as_seen(text)

    def words(self, text: str) -> str:
        return self.as_seen(text)

    def escape(self, text: str) -> str:
        return self.as_seen(text)

    def letter(self, letter: str) -> str:
        return letter + HAIR

    def fill(self, template: str, *parts: object) -> str:
        texts = [*map(str, parts)]
        if template == "ratio":
            return _space(max(map(width_of, texts)) + 0.5)
        if template in ("sum", "sums"):
            return _space(max(1.5, _SMALL * width_of(texts[0])) + 0.3) + texts[1]
        if template in ("under", "power", "domain"):
            texts[-1] = _space(_SMALL * width_of(texts[-1]))
        return super().fill(template, *texts)


class _OneLine(Ruler):
    """A ruler that never breaks a line. Steps share most of their parts, so it remembers them."""

    def __init__(self, measured: Typesetter) -> None:
        super().__init__(measured)
        self.room = None
        self.widths: dict[Basic, float] = {}

    def measure(self, node: Basic) -> float:
        if node not in self.widths:
            self.widths[node] = width_of(super()._print(node))
        return self.widths[node]

    def _print(self, node: Basic) -> str:
        return _space(self.measure(node))


def _space(width: float) -> str:
    return HAIR * round(width / width_of(HAIR))


def _binds_tighter(part: ir.Formula, whole: ir.Formula) -> bool:
    if isinstance(whole, ir.Logical):
        return isinstance(part, ir.Comparison | ir.Not)
    return isinstance(part, ir.Power) or (_is_chain(part, "*/") and _is_chain(whole, "+-"))


def _is_chain(formula: ir.Formula, signs: str) -> bool:
    return isinstance(formula, ir.Arithmetic) and formula.operators[0] in signs


def _is_atom(formula: ir.Formula) -> bool:
    if isinstance(formula, ir.Constant):
        return isinstance(formula.value, str) or not re.search("[-e]", str(formula.value))
    atoms = ir.Variable | ir.Coefficient | ir.Call | QueryName | MeanOf | ProbabilityOf
    return isinstance(formula, atoms)
