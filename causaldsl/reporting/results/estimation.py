"""An estimate as a document: the answer first, then how it was found and what it rests on."""

from collections.abc import Iterator
from dataclasses import replace
from math import floor, isfinite, log10

from causaldsl.estimation.diagnostics import BoundsDiagnostics, EquationDiagnostics
from causaldsl.estimation.result import Estimate, EstimateRow, Interval, SourceUsage
from causaldsl.ir.indices import shown_name
from causaldsl.language.formula_printer import print_value
from causaldsl.limits import current_limits
from causaldsl.reporting.document import (
    Block,
    BlockGroup,
    Figure,
    Grid,
    Markup,
    facts,
    paragraph,
    titled,
)
from causaldsl.reporting.notation.layout import FormulaPrinter
from causaldsl.reporting.notation.registry import printer_for
from causaldsl.reporting.numbers import plain
from causaldsl.reporting.plots.diagnostics import plots_of
from causaldsl.reporting.prose.identification import estimand_text
from causaldsl.reporting.prose.refusals import bounds_title
from causaldsl.reporting.render import prints
from causaldsl.reporting.results.diagnostics import describe_diagnostics
from causaldsl.reporting.results.reading import reading_lines

_COMMAND = "causaldsl estimate"


@prints(Estimate, in_notebook=True)
def describe_estimate(result: Estimate, style: str) -> Iterator[Block]:
    """The answer and its grounds, and then the same for what further assumptions give."""
    printer = _printer(result, style)
    if result.refusals and result.table is None:
        yield from _answer(result, printer)
        return
    yield BlockGroup([*_answer(result, printer), *_grounds(result, printer, "")])
    for number, other in enumerate(result.with_assumptions, 1):
        what = "the query" if other.is_query else "another quantity"
        if other.estimator == "complier effect" and not other.is_query:
            what += ", the effect among compliers"
        blocks = [
            *_numbers(other, _quantity(other, printer), printer),
            *_grounds(other, printer, f"assumed{number}-"),
        ]
        yield BlockGroup(
            [paragraph(f"Further assumptions give {what}:"), BlockGroup(blocks, indent=2)]
        )


def _printer(result: Estimate, style: str) -> FormulaPrinter:
    """A terminal shows the names in the data, and a page the model's symbols."""
    model = result.identification.model
    return printer_for(replace(model, appearances=()) if style == "text" else model, style)


def answer_blocks(result: Estimate, style: str) -> Iterator[Block]:
    """The numbers alone, without their grounds."""
    return _answer(result, _printer(result, style))


def other_quantity(result: Estimate) -> str:
    """What an estimate under further assumptions is of."""
    if result.is_query:
        return "the query"
    is_local = result.estimator == "complier effect"
    return (
        f"{'the effect among compliers' if is_local else result.quantity}, which is not the query,"
    )


def _answer(result: Estimate, printer: FormulaPrinter) -> Iterator[Block]:
    verdict = result.identification
    if result.refusals and result.table is None:
        name = f"{shown_name(verdict.name)}: " if verdict.name else ""
        yield paragraph(f"{name}{result.quantity} has no estimate: {result.refusals[0]}")
        return
    name = printer.escape(f"{shown_name(verdict.name)}: ") if verdict.name else ""
    if verdict.identified:
        yield from _numbers(result, name + _quantity(result, printer), printer)
        yield facts(caveats(result))
        return
    asked = verdict.text
    if printer.typesets:
        asked = printer.inline(printer.quantity(verdict.asked.formula))
    yield paragraph(Markup(f"{name}{asked} is not identified from the graph and the data alone."))
    if result.possible:
        yield from _possible_effects(result, printer)
    elif result.has_point:
        yield paragraph("The assumptions below give it:")
        yield from _numbers(result, _quantity(result, printer), printer)
    elif result.answers and isinstance(details := result.details, BoundsDiagnostics):
        title = bounds_title(str(details.method), bool(details.sharp))
        yield from _numbers(result, printer.escape(title), printer, ":")
    elif not result.notes:
        names = ", ".join(shown_name(kind.variable) for kind in verdict.bounding.undeclared)
        yield paragraph(
            f"Declare the levels of {names} to get bounds." if names else "No bounds are known.",
            "`causaldsl identify` says why, and what would help.",
        )


def caveats(result: Estimate) -> Iterator[str]:
    """What a reader must know before using the numbers."""
    if not result.is_query:
        yield "This is another quantity than the query, which is about everybody."
    for row in result.answers:
        where = ", ".join(f"{name} = {print_value(value)}" for name, value in row.at.items())
        if row.refusal:
            yield f"No estimate at {where}: {row.refusal}"
        if row.ruled_out:
            low, high = (plain(end, 4) for end in row.ruled_out)
            yield f"{f'At {where}, the' if where else 'The'} data rule out {low} to {high}."


def _possible_effects(result: Estimate, printer: FormulaPrinter) -> Iterator[Block]:
    yield paragraph(
        "Its possible values, by the direction of the edges that the graph leaves open:"
    )
    count = len(result.possible)
    shown = current_limits().report_entries if printer.typesets else count
    for each in result.possible[:shown]:
        arrows = (printer.fill("->", *map(printer.symbol, edge)) for edge in each.edges)
        title = f"if {', '.join(map(printer.inline, arrows))} ({each.estimator})"
        yield BlockGroup([*_numbers(each, title, printer, ":")], indent=2)
    if count > shown:
        yield paragraph(f"These are the first {shown} of {count:,}; {_COMMAND} gives them all.")


def _quantity(result: Estimate, printer: FormulaPrinter) -> str:
    """The query, or the other quantity that further assumptions give, as markup."""
    if not printer.typesets:
        return result.quantity
    verdict = result.identification
    known = {each.text: each.quantity for each in verdict.with_assumptions}
    formula = verdict.asked.formula if result.is_query else known.get(result.quantity)
    return printer.inline(printer.quantity(formula)) if formula else printer.escape(result.quantity)


def _numbers(
    result: Estimate, title: str, printer: FormulaPrinter, sign: str = " ="
) -> Iterator[Block]:
    """A table under `title`, which is markup. A terminal gives a single answer one line."""
    level = f"{100 * result.level:g}% interval"
    if result.table is None and not printer.typesets:
        value, error, interval = cells_of(result.answers[0])
        details = f"{level} {interval}; standard error {error}" if error else f"{level} {interval}"
        yield paragraph(f"{title}{sign} {value}  ({details})")
        return
    free = [_free_variable(symbol, printer) for symbol in result.answers[0].at]
    heads = ["estimate", "standard error", level] if result.has_point else ["bounds", "", level]
    rows = [[*map(print_value, row.at.values()), *cells_of(row)] for row in result.answers]
    yield paragraph(Markup(f"{title}:"))
    yield BlockGroup([Grid([*free, *heads], rows, labels=0, command=_COMMAND)], indent=2)


def _free_variable(symbol: str, printer: FormulaPrinter) -> Markup:
    name = symbol.rstrip("'")
    return Markup(printer.inline(printer.symbol(name, len(symbol) - len(name))))


def cells_of(row: EstimateRow) -> tuple[str, str, str]:
    """The value or bounds, the error and the interval, to three digits of the interval's width."""
    width = row.interval[1] - row.interval[0] if row.interval else 0.0
    width = width if isfinite(width) else row.standard_error or 0.0
    style = f"z,.{max(0, 2 - floor(log10(width)))}f" if 1e-9 < width < 1e12 else "z.6g"

    def span(ends: Interval | None) -> str:
        return " to ".join(format(end, style) for end in ends) if ends else "empty"

    if row.refusal:
        return "refused", "", ""
    if row.estimate is None:
        return span(row.bounds), "", span(row.interval)
    return format(row.estimate, style), format(row.standard_error, style), span(row.interval)


def _grounds(result: Estimate, printer: FormulaPrinter, figure_prefix: str) -> Iterator[Block]:
    """The estimator, the rows used, the diagnostics and the assumptions; on a page, the plots."""
    verdict, lines = result.identification, []
    if verdict.identified and not printer.typesets:  # A report sets the estimand as a formula.
        free = ", ".join(map(shown_name, verdict.any_value))
        estimand = estimand_text(verdict, printer)
        lines.append(f"Estimand: {estimand}" + (f", at any value of {free}" if free else ""))
    if result.has_point:
        details = result.details
        method = (
            details.method if isinstance(details, EquationDiagnostics | BoundsDiagnostics) else None
        )
        method = method or (result.engine if result.engine != result.estimator else None)
        lines.append(f"Estimator: {result.estimator}" + (f", by {method}" if method else ""))
    for usage in result.sources:
        lines += [
            _usage(usage, is_named=len(verdict.model.data) > 1),
            *reading_lines(usage.reading),
        ]
    yield facts(lines)
    yield from describe_diagnostics(result)
    yield titled("Assumes:", result.assumptions, "  - ", _COMMAND)
    yield facts(result.notes)
    if printer.typesets:
        yield from figures_of(result, figure_prefix)


def _usage(usage: SourceUsage, *, is_named: bool) -> str:
    parts = [f"{usage.rows:,} used", f"{usage.rows_dropped:,} dropped"]
    if usage.rows_with_gaps:
        parts[0] += f" ({usage.rows_with_gaps:,} with gaps)"
    if usage.clusters:
        parts.append(f"in {usage.clusters:,} clusters")
    if usage.weighted:
        parts.append("weighted")
    return f"Rows{f' of {usage.source}' if is_named else ''}: {', '.join(parts)}"


def figures_of(result: Estimate, prefix: str) -> Iterator[Block]:
    """The plots of the diagnostics, whose names start with `prefix`."""
    plots, most = list(plots_of(result).items()), current_limits().report_plots
    for name, plot in plots[:most]:
        yield Figure(prefix + name, plot, plot.caption)
    if len(plots) > most:
        yield paragraph(f"These are the first {most} of {len(plots):,} plots.")
