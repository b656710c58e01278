"""The plots of an estimate's diagnostics: overlap, balance and sensitivity."""

from collections.abc import Sequence
from math import floor, log1p, log10

from causaldsl.estimation.diagnostics import (
    AdjustmentDiagnostics,
    CovariateBalance,
    RegimeDiagnostics,
    ScoreOverlap,
)
from causaldsl.estimation.result import Estimate
from causaldsl.reporting.colours import BLUE, FAINT, GREY, VERMILION
from causaldsl.reporting.plots.canvas import (
    MARGIN,
    WIDTH,
    Bar,
    Caption,
    Dot,
    LinearScale,
    Plot,
    PlotMark,
    Polyline,
    clipped,
    x_axis,
)
from causaldsl.reporting.plots.curves import survival_plot
from causaldsl.reporting.plots.sensitivity import contour_plot

_COVARIATES_SHOWN = 40
_UNEVEN = 10  # Beyond this ratio of sizes, the larger arm has tails too thin to see as shares.
_BALANCED = 0.1  # The customary limit for a standardised mean difference.


def plots_of(result: Estimate) -> dict[str, Plot]:
    """Each plot under a name that is safe for a file: "overlap", "balance", "overlap-2" …"""
    if isinstance(result.details, RegimeDiagnostics):
        survival = survival_plot(result.details, result.level)
        return {"survival": survival} if survival else {}
    if not isinstance(result.details, AdjustmentDiagnostics):
        return {}
    found = {}
    for number, comparison in enumerate(result.details.comparisons, 1):
        suffix = f"-{number}" if number > 1 else ""
        title = comparison.treatment
        found[f"overlap{suffix}"] = overlap_plot(comparison.overlap, title)
        if comparison.balance:
            found[f"balance{suffix}"] = balance_plot(comparison.balance, title)
    if contour := contour_plot(result):
        found["sensitivity"] = contour
    return found


def svg_plots(result: Estimate) -> dict[str, str]:
    """What `Estimate.plots` returns."""
    return {name: plot.svg for name, plot in plots_of(result).items()}


def overlap_plot(overlap: ScoreOverlap, treatment: str) -> Plot:
    """Mirrored histograms of the score: the last arm above the axis, and the other below."""
    arms, edges, axis, reach = overlap.arms, overlap.edges, 140, 85
    bins = len(edges) - 1
    across = LinearScale(0, bins, 56, WIDTH - MARGIN)
    tallest = max(max(arm.counts) / arm.rows for arm in arms)
    is_log = max(arm.rows for arm in arms) > _UNEVEN * min(arm.rows for arm in arms)
    most = max(max(arm.counts) for arm in arms)
    marks: list[PlotMark] = []
    for power in range(floor(log10(most)) + 1) if is_log else ():
        height = reach * log1p(10**power) / log1p(most)
        for y in (axis - height, axis + height):
            marks.append(Polyline([(across.start, y), (across.end, y)], GREY))
            marks.append(Caption(across.start - 4, y + 4, f"{10**power:,}", "end", FAINT))
    for arm, side, colour in zip(reversed(arms), (-1, 1), (VERMILION, BLUE), strict=False):
        for index, count in enumerate(arm.counts):
            height = reach * (log1p(count) / log1p(most) if is_log else count / arm.rows / tallest)
            top = min(axis, axis + side * height)
            marks.append(Bar(across(index), top, across(1) - across(0) - 1, height, colour))
        label = f"{arm.arm} ({arm.rows:,} rows)"
        marks.append(Caption(across.start, axis + 4 + side * (reach + 12), label, colour=colour))
    ticks = [(across(index), edges[index]) for index in range(0, bins + 1, bins // 4)]
    marks.append(Polyline([(across.start, axis), (across.end, axis)]))
    marks += x_axis(ticks, 252, overlap.score)
    caption = "Overlap between the groups that are compared."
    caption += " Bars count rows, on a logarithmic scale." if is_log else ""
    return Plot(f"Overlap for {treatment}", caption, 298, marks)


def balance_plot(balance: Sequence[CovariateBalance], treatment: str) -> Plot:
    """A Love plot: absolute standardised differences before and after weighting, worst first."""
    rows = sorted(balance, key=lambda row: -abs(row.after))[:_COVARIATES_SHOWN]
    widest = max(1.5 * _BALANCED, *(max(abs(row.before), abs(row.after)) for row in rows))
    left, top, bottom = 210, 50, 56 + 16 * len(rows)
    across = LinearScale(0, widest, left, WIDTH - MARGIN)
    # The limit keeps its line where its number would run into the 0.
    ticks = [0, _BALANCED, widest] if across(_BALANCED) - left > 20 else [0, widest]
    marks: list[PlotMark] = [
        _before(left + 4, 36),
        Caption(left + 13, 40, "before weighting", colour=VERMILION),
        _after(left + 144, 36),
        Caption(left + 153, 40, "after weighting", colour=BLUE),
        *(Polyline([(across(at), top), (across(at), bottom)]) for at in (0, _BALANCED)),
        *x_axis([(across(at), at) for at in ticks], bottom, "absolute standardised difference"),
    ]
    for index, row in enumerate(rows):
        y, label = top + 12 + 16 * index, clipped(row.covariate)
        marks += [
            Polyline([(left, y), (across.end, y)], GREY),
            Caption(left - 10, y + 4, label, "end"),
            _before(across(abs(row.before)), y),
            _after(across(abs(row.after)), y),
        ]
    cut = f" (the worst {len(rows)} of {len(balance)})" if len(rows) < len(balance) else ""
    caption = "Balance of the covariates before and after weighting."
    return Plot(f"Balance for {treatment}{cut}", caption, bottom + 46, marks)


def _before(x: float, y: float) -> Dot:
    """A ring, which differs from a disc in print too, and does not hide it."""
    return Dot(x, y, 4.5, VERMILION, is_filled=False)


def _after(x: float, y: float) -> Dot:
    return Dot(x, y, 3.5, BLUE)
