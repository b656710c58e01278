"""Curves over time: survival under each regime, responses over a horizon, and trajectories."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

from causaldsl.estimation.diagnostics import RegimeDiagnostics
from causaldsl.reporting.colours import BLUE, GREEN, INK, VERMILION
from causaldsl.reporting.plots.canvas import (
    MARGIN,
    WIDTH,
    Band,
    Caption,
    LinearScale,
    Plot,
    PlotMark,
    Polyline,
    clipped,
    round_ticks,
    x_axis,
    y_axis,
)

_COLOURS = (VERMILION, BLUE, GREEN, INK)
_LEFT, _LINE, _PANEL = 64, 16, 110


class Curve(NamedTuple):
    """Points (x, y) and, for a band, points (x, low, high)."""

    label: str
    points: Sequence[tuple[float, float]]
    band: Sequence[tuple[float, float, float]] = ()


def _panel(
    curves: Sequence[Curve], across: LinearScale, top: float, height: float
) -> list[PlotMark]:
    values = [y for each in curves for _, y in each.points]
    ticks = round_ticks(
        [*values, *(end for each in curves for _, *ends in each.band for end in ends)]
    )
    up = LinearScale(ticks[0], ticks[-1], top + height, top)
    marks: list[PlotMark] = []
    for curve, colour in zip(curves, cycle(_COLOURS)):
        if curve.band:
            lower = [(across(x), up(low)) for x, low, _ in curve.band]
            marks.append(
                Band([*lower, *((across(x), up(high)) for x, _, high in curve.band[::-1])], colour)
            )
    for curve, colour in zip(curves, cycle(_COLOURS)):
        marks.append(Polyline([(across(x), up(y)) for x, y in curve.points], colour))
    return [*marks, *y_axis([(up(tick), tick) for tick in ticks], _LEFT)]


def _time_axis(curves: Sequence[Curve]) -> tuple[LinearScale, list[tuple[float, float]]]:
    times = [x for each in curves for x, _ in each.points]
    first, last = min(times), max(max(times), min(times) + 1)
    across = LinearScale(first, last, _LEFT + 6, WIDTH - MARGIN)
    inside = (
        t
        for t in round_ticks([first, last])
        if first + (last - first) / 12 < t < last - (last - first) / 12
    )
    return across, [(across(t), t) for t in (first, *(t for t in inside if t == round(t)), last)]


def _key(curves: Sequence[Curve], top: float) -> list[PlotMark]:
    return [
        Caption(_LEFT, top + _LINE * k, clipped(curve.label, 70), colour=colour)
        for k, (curve, colour) in enumerate(zip(curves, cycle(_COLOURS)))
        if curve.label
    ]


def overlaid(curves: Sequence[Curve], title: str, axis: str, caption: str) -> Plot:
    """The curves on one scale, under their labels."""
    across, ticks = _time_axis(curves)
    top = 40 + _LINE * len(curves)
    marks = [*_key(curves, 40), *_panel(curves, across, top, 200), *x_axis(ticks, top + 206, axis)]
    return Plot(clipped(title, 80), caption, top + 254, marks)


def stacked(panels: Mapping[str, Sequence[Curve]], axis: str, caption: str) -> Plot:
    """A panel with its own scale for each name, over one axis of time."""
    across, ticks = _time_axis([curve for own in panels.values() for curve in own])
    marks = _key(next(iter(panels.values())), 20)
    first = 32 + _LINE * len(marks)
    for k, (name, curves) in enumerate(panels.items()):
        top = first + k * (_PANEL + 36)
        marks += [Caption(_LEFT, top - 10, clipped(name, 70)), *_panel(curves, across, top, _PANEL)]
    bottom = first - 30 + len(panels) * (_PANEL + 36)
    return Plot("", caption, bottom + 48, [*marks, *x_axis(ticks, bottom, axis)])


def survival_plot(details: RegimeDiagnostics, level: float) -> Plot | None:
    """The share without the event by wave, with the bands that hold for all waves at once."""
    curves = []
    for regime in details.regimes:
        if risks := regime.risks:
            start = risks[0].wave - 1
            points = [(start, 1.0), *((each.wave, 1 - each.risk) for each in risks)]
            band = [(start, 1.0, 1.0), *((e.wave, 1 - e.band[1], 1 - e.band[0]) for e in risks)]
            curves.append(Curve(f"without {regime.event}, under {regime.regime}", points, band))
    caption = f"Survival under each regime, with {100 * level:g}% bands for all waves at once."
    return overlaid(curves, "Survival", "wave", caption) if curves else None
