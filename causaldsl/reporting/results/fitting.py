"""A fitted model as a document: an .scm file under comments that hold the statistics."""

from collections.abc import Iterator, Sequence

from causaldsl.fitting.result import (
    Fit,
    GoodnessOfFit,
    ModificationIndex,
    ParameterEstimate,
    ScaledTest,
)
from causaldsl.ir.indices import shown_name
from causaldsl.reporting.document import (
    Block,
    BlockGroup,
    Code,
    Comments,
    Document,
    Grid,
    facts,
    paragraph,
)
from causaldsl.reporting.numbers import p_text
from causaldsl.reporting.render import prints
from causaldsl.reporting.results.reading import reading_lines

_WIDTH = 98
_MODIFICATIONS_SHOWN = 20
_LONGEST_FORMULA = 40


@prints(Fit, is_scm=True)
def describe_fit(result: Fit, style: str) -> Document:
    """How the model was fitted and how well it fits, its parameters, and then the model."""
    if result.options.formulas:
        return [Comments(_formulas(result), _WIDTH), Code(result.model.to_scm())]
    notes = [*_method(result), *(_goodness(result.goodness) if result.goodness else [])]
    if result.unidentified:
        notes.append(f"Not identified, and left free: {', '.join(result.unidentified)}.")
    notes += [*result.problems, *result.assumptions, *reading_lines(result.reading)]
    # Arrows come first, then covariances, then the rest.
    ordered = sorted(result.parameters, key=lambda p: (" -> " not in p.name, " <-> " not in p.name))
    interval = f"{100 * result.options.level:g}% interval"
    header = ["", "estimate", "std. error", "z", "p", interval, "standardised"]
    comments: list[Block] = [
        facts(notes),
        Grid(header, [*map(_parameter, [*ordered, *result.defined])]),
    ]
    if result.modifications is not None:
        comments.append(_modifications(result.modifications))
    return [Comments(comments, _WIDTH), Code(result.model.to_scm())]


def _formulas(result: Fit) -> list[Block]:
    """What is in doubt, and for each variable the formulas up to the best."""
    notes = [f"Formulas chosen by description length, from {result.rows:,} rows."]
    notes += [*result.problems, *result.assumptions, *reading_lines(result.reading)]
    blocks: list[Block] = [facts(notes)]
    for name, own in result.alternatives.items():
        best = min(own, key=lambda each: each.excess)
        rows = [
            [each.formula, str(each.size), f"{each.excess:.1f}", f"{each.error:.3g}"]
            for each in own
            if each.size <= best.size
        ]
        if best.size:
            blocks.append(Grid([shown_name(name), "size", "nats above the best", "error"], rows))
    return blocks


def _method(result: Fit) -> Iterator[str]:
    rows = f"{result.rows:,} rows"
    if result.rows_incomplete:
        rows += f", {result.rows_incomplete:,} of them with gaps"
    if result.rows_dropped:
        lack = "missing values" if result.options.missing == "drop" else "no values"
        rows += f"; {result.rows_dropped:,} more have {lack}"
    sort = "full-information " if result.rows_incomplete else ""
    yield f"Fitted by {sort}maximum likelihood to {rows}."
    if result.options.robust:
        yield "Standard errors are robust (Huber-White)."


def _goodness(found: GoodnessOfFit) -> Iterator[str]:
    statistic = f"χ² {found.chi_square:.3f} on {found.degrees_of_freedom} degrees of freedom"
    if found.p_value is None:
        yield f"{statistic}: the linear equations leave nothing to test."
        return
    yield f"{statistic} (p {p_text(found.p_value)})."
    yield f"{_indices(found)}, SRMR {found.srmr:.3f}."
    if scaled := found.scaled:
        statistic = f"Scaled χ² {scaled.chi_square:.3f} (p {p_text(scaled.p_value)})"
        yield f"{statistic}, with Yuan and Bentler's factor {scaled.scaling_factor:.3f}."
        if scaled.rmsea is not None:
            yield f"Robust {_indices(scaled)}."


def _indices(found: GoodnessOfFit | ScaledTest) -> str:
    named = {"CFI": found.cfi, "TLI": found.tli, "RMSEA": found.rmsea}
    text = ", ".join(f"{name} {value:.3f}" for name, value in named.items() if value is not None)
    low, high = found.rmsea_interval or (0, 0)
    return f"{text} (90% interval {low:.3f} to {high:.3f})"


def _name(each: ParameterEstimate) -> str:
    if each.formula is not None:
        formula = each.formula if len(each.formula) <= _LONGEST_FORMULA else "…"
        return f"{shown_name(each.name)} = {formula}"
    label = each.label or ""
    factor = {1.0: "", -1.0: "-"}.get(each.factor, f"{each.factor:g}*")
    return f"{each.name} ({factor}{label})" if shown_name(label) == label else each.name


def _parameter(each: ParameterEstimate) -> list[str]:
    if each.value is None:
        return [_name(each), "not identified", *[""] * 5]
    return [
        _name(each),
        _number(each.value),
        _number(each.standard_error) if each.free else "fixed",
        "" if each.z is None else f"{each.z:.3f}",
        "" if each.p_value is None else _p(each.p_value),
        "" if each.interval is None else " to ".join(map(_number, each.interval)),
        _unitless(each.standardised),
    ]


def _modifications(found: Sequence[ModificationIndex]) -> Block:
    if not found:
        return paragraph("No modification index: no further weight would be identified.")
    rows = [
        [
            m.name,
            f"{m.index:.3f}",
            _p(m.p_value),
            _number(m.change),
            _unitless(m.standardised_change),
        ]
        for m in found[:_MODIFICATIONS_SHOWN]
    ]
    table = Grid(["if freed", "modification index", "p", "change", "standardised"], rows)
    if not (more := len(found) - len(rows)):
        return table
    return BlockGroup(
        [table, paragraph(f"… and {more:,} smaller ones, which the JSON output lists.")]
    )


def _p(value: float) -> str:
    return f"{value:.3f}" if value >= 0.001 else "<0.001"


def _unitless(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e9 else f"{value:.2e}"
