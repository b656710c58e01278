"""What a reader may want to check: the derivations, the tests of the model, and the model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from string import ascii_uppercase

from causaldsl.identification.estimands.derivation import Separation
from causaldsl.identification.result import Identification
from causaldsl.limits import current_limits
from causaldsl.reporting.document import Block, Code, Display, Figure, Heading, Markup, paragraph
from causaldsl.reporting.paper.diagnostics import lengthy_diagnostics
from causaldsl.reporting.paper.methods import is_in_appendix, verdict_blocks
from causaldsl.reporting.prose.assumptions import assumptions
from causaldsl.reporting.prose.identification import (
    distinct_step_displays,
    name_sets,
    set_definitions,
)
from causaldsl.reporting.prose.narration import Narrator, Passage, narrate
from causaldsl.reporting.render import document_of
from causaldsl.reporting.report import QueryReport, Report

_LINES_OF_MODEL, _NODES_IN_A_SMALL_FIGURE = 150, 15


def appendices(report: Report, style: str) -> Iterator[Block]:
    """Those that have something in them, by letter."""
    parts = {
        "Derivations": [*_derivations(report, style)],
        "Overlap and balance": [*lengthy_diagnostics(report, style)],
        "Testable implications": [*_tests(report, style)],
        "The model": [*_model(report, style)],
    }
    for letter, title in zip(ascii_uppercase, filter(parts.get, parts), strict=False):
        yield from (Heading(1, f"Appendix {letter}: {title}"), *parts[title])


def _derivations(report: Report, style: str) -> Iterator[Block]:
    drawn: set[Separation] = set()
    for number, (label, answer) in enumerate(report.labelled, 1):
        verdict = answer.identification
        if isinstance(verdict, str):
            continue
        blocks = (
            [*verdict_blocks(verdict, answer, number, style)] if is_in_appendix(verdict) else []
        )
        if not blocks:  # Another query may use the same letter for another set.
            blocks += narrate(verdict.model, style, partial(_sets, verdict))
        blocks += _steps(verdict, answer, f"query{number}-", drawn, style)
        if blocks and len(report.answers) > 1:
            yield Heading(2, label)
        yield from blocks


def _sets(verdict: Identification, narrator: Narrator) -> Iterator[Passage]:
    name_sets(verdict, narrator.printer)
    if verdict.proof and (lines := [*set_definitions(verdict.proof, narrator.printer)]):
        yield ["The steps are written", Display(lines)]


def _steps(
    verdict: Identification, answer: QueryReport, prefix: str, drawn: set[Separation], style: str
) -> Iterator[Block]:
    """The steps, each rule with its cut graph unless that is in `drawn`, which gets it."""
    steps, remarks = distinct_step_displays(verdict, style)
    most, undrawn = current_limits().report_steps, 0
    for number, (equality, display) in enumerate(steps[:most], 1):
        yield display
        if not (separation := equality.step.separation) or separation in drawn:
            continue
        if drawing := answer.cut_graphs.get(separation):
            drawn.add(separation)
            caption = f"The graph that licenses the step above ({equality.step.rule})."
            yield Figure(f"{prefix}step{number}", drawing, caption, summary="Cut graph")
        else:
            undrawn += 1
    if remarks:
        yield paragraph(*map(Markup, remarks))
    if len(steps) > most:
        shown = f"the first {most} of {len(steps):,} steps"
        yield paragraph(f"These are {shown}; causaldsl identify gives them all.")
    if undrawn and (verdict.model.graph.is_diagram or (verdict.proof and verdict.proof.member)):
        yield paragraph(f"For their size, the cut graphs of {undrawn:,} steps are left out.")


def _tests(report: Report, style: str) -> Iterator[Block]:
    yield paragraph("This is what must hold in the data if the diagram is right.")
    if report.model.graph.kind != "cpag":  # It settles none.
        yield from document_of(report.implications, style)
    for source, tests in report.tests.items():
        yield Heading(2, f"Tests against {source if report.model.data[1:] else 'the data'}")
        if isinstance(tests, str):
            yield paragraph(f"Not tested: {tests}.")
        else:
            yield from document_of(tests, style)
    designs = (each.settings for each in report.answers if each.settings)
    if any(each.clusters or each.weights or each.frequencies for each in designs):
        yield paragraph("The tests do not use the clusters, frequencies or sampling weights.")


def _model(report: Report, style: str) -> Iterator[Block]:
    is_large = len(report.model.graph.nodes) > _NODES_IN_A_SMALL_FIGURE and not report.model.groups
    if is_large and not isinstance(report.diagram, str):
        yield Figure("diagram-large", report.diagram, "The diagram at its full size.")
    if report.answers:
        yield from assumptions(report.model, style)
    without_paths = (replace(source, file=None) for source in report.model.sources)
    text = replace(report.model, sources=tuple(without_paths)).to_scm()
    if text.count("\n") <= _LINES_OF_MODEL:
        yield Code(text)
    else:
        yield paragraph("The report's JSON form has the model's text.")
