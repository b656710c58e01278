"""Identification results for a terminal."""

from collections.abc import Iterator

from causaldsl.identification.derivation import Derivation, Proof
from causaldsl.identification.expressions import Named
from causaldsl.identification.hedge import Hedge
from causaldsl.identification.result import Identification, Verification
from causaldsl.language.printer import print_name
from causaldsl.reporting.assumptions import text_paragraphs
from causaldsl.reporting.bounds_text import bounds_as_text
from causaldsl.reporting.formula_layout import shown_symbols
from causaldsl.reporting.formula_text import TextPrinter
from causaldsl.reporting.narration import Narrator
from causaldsl.reporting.refusal_words import refusal_paragraphs


def print_identification(result: Identification) -> str:
    """The verdict, then the estimand and its derivation or what stands in the way."""
    narrator = Narrator(TextPrinter(shown_symbols(result.model)))
    label = f"{print_name(result.name)}: " if result.name else ""
    headline = f"{label}{result.text} {narrator.verdict(result)}{':' if result.proof else '.'}"
    paragraphs = [*text_paragraphs(result.with_assumptions, narrator), [headline]]
    if result.proof:
        paragraphs.append([f"    {line}" for line in _estimand(result.proof, narrator)])
    paragraphs.append(list(narrator.remarks(result)))
    if result.proof:
        derivations = (result.proof.main, *reversed(result.proof.lemmas))
        paragraphs += [list(_derivation(derivation, narrator)) for derivation in derivations]
    if result.hedge:
        paragraphs.append(list(_hedge(result.hedge, narrator)))
    if not result.identified:
        paragraphs.append(list(bounds_as_text(result, narrator)))
        paragraphs += refusal_paragraphs(result, narrator)
    paragraphs.append([_footer(result, narrator)])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def print_verification(verification: Verification) -> str:
    """One line for each result that was checked."""
    return "".join(f"{query}: {detail}.\n" for query, detail in verification.checked)


def _estimand(proof: Proof, narrator: Narrator) -> Iterator[str]:
    write = narrator.printer.doprint
    yield write(proof.main.end)
    for number, lemma in reversed(list(enumerate(proof.lemmas, 1))):
        yield f"where {write(Named.of(number, lemma.start.term))} = {write(lemma.end)}"


def _derivation(derivation: Derivation, narrator: Narrator) -> Iterator[str]:
    write = narrator.printer.doprint
    for left, right, reason in narrator.lines(derivation):
        if left is not None:
            yield f"  {write(left)}"
        yield f"  = {write(right)}"
        yield f"        {reason}"


def _hedge(hedge: Hedge, narrator: Narrator) -> Iterator[str]:
    symbol = narrator.printer.symbol
    yield "  The confounding at fault:"
    for path in hedge.confounding:
        steps = zip(path.links, path.nodes[1:], strict=True)
        yield f"    {symbol(path.nodes[0])}" + "".join(f" {link} {symbol(n)}" for link, n in steps)
    arrows = "; ".join(f"{symbol(a)} -> {symbol(b)}" for a, link, b in hedge.edges if link == "->")
    outer, inner = narrator.names(hedge.outer), narrator.names(hedge.inner)
    yield f"  The hedge: F = {{{outer}}} with {arrows}, and F′ = {{{inner}}}."


def _footer(result: Identification, narrator: Narrator) -> str:
    graph = result.model.graph
    groups = {"Observed": graph.observed, "Hidden": graph.latent, "Selection": graph.selection}
    sentences = [f"{title}: {narrator.names(nodes)}." for title, nodes in groups.items() if nodes]
    return " ".join(["Derivation checked."] * bool(result.proof) + sentences)
