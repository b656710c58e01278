"""What further assumptions give, as text and as LaTeX."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby

from sympy import Expr, Function, Pow, Rational, S, Symbol
from sympy.printing.latex import LatexPrinter as SympyLatex
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from causaldsl.identification.equations.findings import Definition, Finding
from causaldsl.identification.equations.symbols import Meaning
from causaldsl.identification.symbolic import Expression
from causaldsl.reporting.formula_latex import escape
from causaldsl.reporting.narration import Narrator

_OPENINGS = {
    "closed form": "In closed form",
    "covariances": "In the moments of the data",
    "monotonicity": "From the data",
    "odds ratio": "By the symmetry of the odds ratio",
    "complier effect": "The effect among compliers",
}
_CRITERIA = {
    "regression": "by regression",
    "instrument": "by the instrument {}",
    "conditional instrument": "by the conditional instrument {}",
    "half-trek": "by half-treks from {}",
}
_LONGEST_NUMBER = 40
_RELATIONS = {"is_zero": "=", "is_positive": ">"}


def text_paragraphs(findings: Sequence[Finding], narrator: Narrator) -> Iterator[list[str]]:
    """One paragraph for each method that has something to say."""
    for group in _groups(findings):
        first, write = group[0], _writer(_Text, group, narrator)
        lines = [_opening(first, str)]
        if first.formula is not None:
            lines.append(f"    {first.text}")
            for each in group:
                case = narrator.printer.listing([*map(narrator.printer.slot, each.at)])
                lines.append(
                    f"    {_value(each.formula, write, '≈')}" + f"    at {case}" * bool(case)
                )
            for part in first.where:
                reason = _criterion(part, narrator)
                lines.append(f"    where {write(part.symbol)} = {write(part.formula)}, {reason}")
        yield [*lines, *_provisos(group, narrator, write)]


def latex_paragraphs(findings: Sequence[Finding], narrator: Narrator) -> Iterator[str]:
    """The same, for amsmath."""
    for group in _groups(findings):
        first, write = group[0], _writer(_Latex, group, narrator)
        lines = [_opening(first, escape)]
        if first.formula is not None:
            rows = [rf"& \text{{{escape(first.text)}}}"]
            for each in group:
                case = narrator.printer.listing([*map(narrator.printer.slot, each.at)])
                rows.append(
                    "&"
                    + _value(each.formula, write, r"\approx")
                    + rf" \quad\text{{at }} {case}" * bool(case)
                )
            for part in first.where:
                reason = rf"\quad\text{{{_criterion(part, narrator)}}}"
                rows.append(f"{write(part.symbol)} &= {write(part.formula)} {reason}")
            lines += [r"\begin{align*}", " \\\\\n".join(f"  {r}" for r in rows), r"\end{align*}"]
        yield "\n".join([*lines, *_provisos(group, narrator, write)]) + "\n"


def _value(formula: Expr, write: Callable[[Expr], str], about: str) -> str:
    """The right side. A number also shows its first digits, and only those if it is long."""
    exactly = f"= {write(formula)}"
    if not formula.is_number or (formula.is_Rational and _decimal(formula)):
        return exactly
    rounded = f"{about} {write(formula.evalf(6))}"
    return rounded if len(exactly) > _LONGEST_NUMBER else f"{exactly} {rounded}"


def _groups(findings: Sequence[Finding]) -> Iterator[list[Finding]]:
    """The cases of one closed form go together."""
    runs = groupby(findings, lambda each: each.method if each.at else id(each))
    return (list(run) for _, run in runs)


def _opening(finding: Finding, quote: Callable[[str], str]) -> str:
    opening = _OPENINGS[finding.method]
    if finding.formula is None:
        return f"{opening}: no result, as {quote(str(finding.note))}."
    if finding.method == "complier effect" and not finding.is_query:
        opening += " (not the average effect, and not the query)"
    elif not finding.is_query:
        opening = "A conditional odds ratio (not the query)"
    assumed = " and ".join(map(quote, finding.assumptions))
    return f"{opening}, assuming {assumed}:" if assumed else f"{opening}, from the graph alone:"


def _criterion(definition: Definition, narrator: Narrator) -> str:
    return _CRITERIA[definition.criterion].format(narrator.names(definition.instruments))


def _provisos(
    group: Sequence[Finding], narrator: Narrator, write: Callable[[Expr], str]
) -> Iterator[str]:
    below = dict.fromkeys(narrator.math(write(part)) for each in group for part in each.nonzero)
    if below:
        yield f"This holds generically: {' and '.join(below)} must not be 0."


def _writer(
    notation: type["_Text | _Latex"], group: Sequence[Finding], narrator: Narrator
) -> Callable[[Expr], str]:
    printer = notation()
    meanings = {symbol: meaning for each in group for symbol, meaning in each.symbols.items()}
    printer.names = {s: _name(meaning, narrator, notation.arrow) for s, meaning in meanings.items()}
    return lambda node: str(
        (narrator.printer if isinstance(node, Expression) else printer).doprint(node)
    )


def _name(meaning: Meaning, narrator: Narrator, arrow: str) -> str:
    printer = narrator.printer
    names = [*map(printer.symbol, meaning.names)]
    if meaning.kind in ("param", "value"):
        return names[0]
    inside = arrow.join(names) if meaning.kind in ("coef", "effect") else printer.listing(names)
    if meaning.given:
        inside = printer.fill(
            "given", inside, printer.listing([*map(printer.symbol, meaning.given)])
        )
    return printer.fill("call", printer.label(meaning.kind), inside)


def _decimal(number: Rational) -> str | None:
    """The number's digits, if they are few and exact."""
    if 10**12 % number.q or abs(number.p) > 10**15:
        return None
    return f"{Decimal(number.p) / Decimal(number.q):f}"


class _Text(StrPrinter):  # type: ignore[misc]
    arrow = " -> "
    names: Mapping[Symbol, str]

    def _print_Symbol(self, symbol: Symbol) -> str:  # noqa: N802
        return self.names[symbol]

    def _print_Rational(self, number: Rational) -> str:  # noqa: N802
        return _decimal(number) or str(number)

    def _print_Function(self, call: Function) -> str:  # noqa: N802
        if relation := _RELATIONS.get(type(call).__name__):
            return f"1[{self._print(call.args[0])} {relation} 0]"
        return str(super()._print_Function(call))

    def _print_Pow(self, power: Pow, rational: bool = False) -> str:  # noqa: N802
        if power.exp.is_negative or power.exp == S.Half:
            return str(super()._print_Pow(power, rational))
        return "^".join(self.parenthesize(part, PRECEDENCE["Pow"]) for part in power.args)

    # A model may have its own E or pi.
    def _print_Exp1(self, number: Expr) -> str:  # noqa: N802
        return "exp(1)"

    def _print_Pi(self, number: Expr) -> str:  # noqa: N802
        return "π"


class _Latex(SympyLatex):  # type: ignore[misc]
    arrow = r" \to "
    names: Mapping[Symbol, str]

    def _print_Symbol(self, symbol: Symbol, style: str = "plain") -> str:  # noqa: N802
        return f"{{{self.names[symbol]}}}"

    def _print_Function(self, call: Function, exp: str | None = None) -> str:  # noqa: N802
        if relation := _RELATIONS.get(type(call).__name__):
            return rf"\mathbf{{1}}[{self._print(call.args[0])} {relation} 0]"
        return str(super()._print_Function(call, exp))
