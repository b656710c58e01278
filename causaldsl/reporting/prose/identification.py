"""What is said about an identification, in any notation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from causaldsl.display import Level
from causaldsl.identification.estimands.derivation import Proof
from causaldsl.identification.estimands.expressions import Expression, LemmaReference, terms_in
from causaldsl.identification.estimands.terms import symbols_in
from causaldsl.identification.result import Identification
from causaldsl.ir.indices import shown_name
from causaldsl.options import one_of
from causaldsl.reporting.document import Display, MathLine
from causaldsl.reporting.notation.layout import FormulaPrinter
from causaldsl.reporting.notation.means import with_outer_means
from causaldsl.reporting.notation.sets import named_sets
from causaldsl.reporting.prose.findings import finding_passages
from causaldsl.reporting.prose.narration import (
    NAMES_SHOWN,
    Equality,
    Narrator,
    Passage,
    narrators,
    rules_only,
)
from causaldsl.reporting.prose.refusals import refusal_passages
from causaldsl.reporting.prose.repeats import without_repeats


def check_level(level: str) -> Level:
    """Refuse a level of detail that does not exist."""
    return cast(Level, one_of("level", level, Level))


def passages(result: Identification, narrator: Narrator, level: Level) -> Iterator[Passage]:
    """The verdict, then the estimand and its derivation or what stands in the way."""
    if result.with_assumptions:  # Or their formulas would seem to answer the query before.
        yield [_title(result, narrator)]
    yield from finding_passages(result.with_assumptions, narrator)
    yield from verdict_passages(result, narrator)
    for place, (lines, repeats) in enumerate(distinct_derivations(result, narrator, level)):
        heading = ["Derivation:"] if narrator.printer.typesets and not place else []
        yield [*heading, _display(lines, narrator.printer)]
        yield [*same_steps(repeats, narrator)]
    if not result.identified:
        yield from refusal_passages(result, narrator)
    yield [_footer(result, narrator)]


def verdict_passages(result: Identification, narrator: Narrator) -> Iterator[Passage]:
    """The verdict, the estimand and the remarks on it."""
    name_sets(result, narrator.printer)
    yield [_headline(result, narrator)]
    if result.proof:
        yield [Display([*estimand_lines(result, result.proof, narrator.printer)])]
    yield [*narrator.remarks(result)]


def name_sets(result: Identification, printer: FormulaPrinter) -> None:
    """From here on, write the variables that occur together in the estimand as one symbol."""
    if result.proof:
        printer.sets.update(named_sets(result.model, result.proof))


def distinct_derivations(
    result: Identification, narrator: Narrator, level: Level
) -> Iterator[tuple[list[Equality], list[Expression]]]:
    """The lines of each derivation, and the terms whose lines would repeat them."""
    name_sets(result, narrator.printer)
    return map(without_repeats, filter(None, _derivations(result, narrator, level)))


def same_steps(repeats: Sequence[Expression], narrator: Narrator) -> Iterator[str]:
    """The sentence that stands for the derivations that are left out."""
    if terms := [narrator.math(narrator.printer.doprint(term)) for term in dict.fromkeys(repeats)]:
        yield f"The same steps give {'; '.join(terms)}."


def _derivations(
    result: Identification, narrator: Narrator, level: Level
) -> Iterator[list[Equality]]:
    """The lines of the main derivation, then those of each lemma."""
    if result.proof and level != "result":
        for derivation in (result.proof.main, *reversed(result.proof.lemmas)):
            lines = narrator.lines(derivation)
            yield list(rules_only(lines) if level == "rules" else lines)


def step_displays(
    result: Identification, style: str, level: Level
) -> list[tuple[Equality, Display]]:
    """Every step of the derivations, each with a display of its own."""

    def steps(narrator: Narrator) -> Iterator[Equality]:
        return chain.from_iterable(_derivations(result, narrator, level))

    return _displayed(steps, *narrators(result.model, style))


def distinct_step_displays(
    result: Identification, style: str
) -> tuple[list[tuple[Equality, Display]], list[str]]:
    """The same with named sets and without repeats, and the sentences that stand for those."""

    def steps(narrator: Narrator) -> Iterator[Equality]:
        derivations = distinct_derivations(result, narrator, "all")
        return chain.from_iterable(lines for lines, _ in derivations)

    narrator, ruler = narrators(result.model, style)
    repeats = [term for _, terms in distinct_derivations(result, narrator, "all") for term in terms]
    return _displayed(steps, narrator, ruler), [*same_steps(repeats, narrator)]


def _displayed(
    steps: Callable[[Narrator], Iterable[Equality]], narrator: Narrator, ruler: Narrator | None
) -> list[tuple[Equality, Display]]:
    displays = [(step, _display([step], narrator.printer)) for step in steps(narrator)]
    if ruler is None:
        return displays
    return [
        (step, replace(display, ruled=_display([ruled], ruler.printer).lines))
        for (step, display), ruled in zip(displays, steps(ruler), strict=True)
    ]


def estimand_text(result: Identification, printer: FormulaPrinter) -> str:
    """The estimand on one line, with its lemmas and its sets."""
    name_sets(result, printer)
    lines = estimand_lines(result, result.proof, printer) if result.proof else ()
    return ", ".join(line.formula for line in lines)


def _display(steps: Iterable[Equality], printer: FormulaPrinter) -> Display:
    """Each step on a line, below its left side if it has one."""
    lines = []
    for left, right, reason, *_ in steps:
        if left is not None:
            lines.append(MathLine(printer.doprint(left)))
        lines.append(MathLine(printer.equation("", printer.doprint(right)), reason, continues=True))
    return Display(lines, steps=True)


def _headline(result: Identification, narrator: Narrator) -> str:
    is_assumed = any(each.is_query and each.formula is not None for each in result.with_assumptions)
    end = ":" if result.proof else " from the graph alone." if is_assumed else "."
    return f"{_title(result, narrator)} {narrator.verdict(result)}{end}"


def _title(result: Identification, narrator: Narrator) -> str:
    printer = narrator.printer
    name, asked = result.name and shown_name(result.name), result.text
    if printer.typesets:
        name = result.name and printer.escape(result.name)
        asked = narrator.math(printer.quantity(result.asked.formula))
    return f"{name}: {asked}" if name else asked


def estimand_lines(
    result: Identification, proof: Proof, printer: FormulaPrinter
) -> Iterator[MathLine]:
    """The estimand, its lemmas, and the members of each set that it names."""
    write, query = printer.doprint, result.asked.formula
    end = write(with_outer_means(proof.main.end))
    yield MathLine(printer.equation(printer.quantity(query), end) if printer.typesets else end)
    for number, lemma in reversed(list(enumerate(proof.lemmas, 1))):
        equation = printer.equation(
            write(LemmaReference.of(number, lemma.start.term)), write(lemma.end)
        )
        yield MathLine(printer.fill("labelled", "where", equation))
    yield from set_definitions(proof, printer)


def set_definitions(proof: Proof, printer: FormulaPrinter) -> Iterator[MathLine]:
    """The members of each named set that the estimand lists whole."""
    terms = [term for each in (proof.main, *proof.lemmas) for term in terms_in(each.end)]
    lists = [set(dict(symbols_in(side))) for term in terms for side in term[:3]]
    for name, members in reversed(printer.sets.items()):
        if any(members <= listed for listed in lists):
            yield MathLine(printer.fill("labelled", "with", printer.definition(name)))


def _footer(result: Identification, narrator: Narrator) -> str:
    graph = result.model.graph
    groups = {"Observed": graph.observed, "Hidden": graph.latent, "Selection": graph.selection}
    sentences = [
        f"{title}: {narrator.names(nodes)}."
        if len(narrator.printer.variables(nodes)) <= NAMES_SHOWN
        else f"{title}: {len(nodes):,} variables."
        for title, nodes in groups.items()
        if nodes
    ]
    return " ".join(["Derivation checked.", *sentences] if result.proof else sentences)
