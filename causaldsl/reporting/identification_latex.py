"""Identification results as a LaTeX fragment, for amsmath and amssymb."""

from causaldsl.identification.derivation import Derivation
from causaldsl.identification.expressions import Named
from causaldsl.identification.result import Identification
from causaldsl.reporting.assumptions import latex_paragraphs
from causaldsl.reporting.bounds_text import bounds_as_latex
from causaldsl.reporting.formula_latex import LatexPrinter, escape
from causaldsl.reporting.formula_layout import shown_symbols
from causaldsl.reporting.narration import Narrator
from causaldsl.reporting.refusal_words import refusal_latex


def print_identification(result: Identification) -> str:
    """The verdict, then the estimand and its derivation or what stands in the way."""
    narrator = Narrator(LatexPrinter(shown_symbols(result.model)), "${}$")
    write = narrator.printer.doprint
    query = escape(result.text) if result.query is None else narrator.math(write(result.query))
    parts = [*latex_paragraphs(result.with_assumptions, narrator)]
    parts += [f"{query} {narrator.verdict(result)}{':' if result.proof else '.'}"]
    if proof := result.proof:
        rows = [f"{write(proof.main.start)} &= {write(proof.main.end)}"]
        for number, lemma in reversed(list(enumerate(proof.lemmas, 1))):
            rows.append(f"{write(Named.of(number, lemma.start.term))} &= {write(lemma.end)}")
        parts.append(_aligned(rows))
    parts += narrator.remarks(result)
    if not result.identified:
        parts += bounds_as_latex(result, narrator)
        parts += refusal_latex(result, narrator)
    if proof and proof.main.steps:
        parts.append("Derivation:")
        parts += [_derivation(each, narrator) for each in (proof.main, *reversed(proof.lemmas))]
    return "\n".join(parts) + "\n"


def _derivation(derivation: Derivation, narrator: Narrator) -> str:
    write, rows = narrator.printer.doprint, []
    for left, right, reason in narrator.lines(derivation):
        rows += [] if left is None else [f"& {write(left)}"]
        rows += [f"&= {write(right)}", rf"&\qquad \text{{\small {reason}}}"]
    return _aligned(rows)


def _aligned(rows: list[str]) -> str:
    return "\\begin{align*}\n" + " \\\\\n".join(f"  {row}" for row in rows) + "\n\\end{align*}"
