"""A plot as a list of marks, from which both its SVG and its TikZ are written.

Lengths are in SVG pixels from the top left corner, with y growing downwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from math import ceil, floor, log10
from typing import Literal, NamedTuple, TypeAlias

from causaldsl.errors import printable
from causaldsl.reporting.colours import FAINT, INK, tikz_colour
from causaldsl.reporting.numbers import told_apart
from causaldsl.reporting.writers.latex import escape_prose

WIDTH, MARGIN = 560, 24
_POINTS_PER_PIXEL = 0.7
_RING_WIDTH, _BAND_OPACITY = 1.5, 0.18
_TIKZ_ANCHORS = {"start": "base west", "middle": "base", "end": "base east"}


class Bar(NamedTuple):
    """A filled rectangle, from its top left corner."""

    x: float
    y: float
    width: float
    height: float
    colour: str


class Polyline(NamedTuple):
    """A thin line through two or more points."""

    points: Sequence[tuple[float, float]]
    colour: str = FAINT


class Band(NamedTuple):
    """A translucent area, by the points of its outline."""

    points: Sequence[tuple[float, float]]
    colour: str


class Dot(NamedTuple):
    """A disc or, if it is not filled, a ring."""

    x: float
    y: float
    radius: float
    colour: str
    is_filled: bool = True


class Caption(NamedTuple):
    """Text whose baseline starts, has its middle or ends at a point."""

    x: float
    y: float
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = INK


PlotMark: TypeAlias = Band | Bar | Polyline | Dot | Caption


class LinearScale(NamedTuple):
    """The map that takes the values `low` and `high` to the coordinates `start` and `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        """The coordinate of a value."""
        return self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low)


def x_axis(ticks: Sequence[tuple[float, float]], y: float, label: str) -> list[PlotMark]:
    """An axis with its numbers and label below. `ticks` are (x, value), from left to right."""
    left, right = ticks[0][0], ticks[-1][0]
    numbers = told_apart([value for _, value in ticks])
    return [
        Polyline([(left, y), (right, y)]),
        *(Polyline([(x, y), (x, y + 4)]) for x, _ in ticks),
        *(Caption(x, y + 17, text, "middle") for (x, _), text in zip(ticks, numbers, strict=True)),
        Caption((left + right) / 2, y + 34, label, "middle"),
    ]


def y_axis(ticks: Sequence[tuple[float, float]], x: float) -> list[PlotMark]:
    """An upright axis with its numbers to the left. `ticks` are (y, value)."""
    numbers = told_apart([value for _, value in ticks])
    return [
        Polyline([(x, ticks[0][0]), (x, ticks[-1][0])]),
        *(Polyline([(x - 4, y), (x, y)]) for y, _ in ticks),
        *(Caption(x - 7, y + 4, text, "end") for (y, _), text in zip(ticks, numbers, strict=True)),
    ]


def round_ticks(values: Sequence[float]) -> list[float]:
    """A few multiples of 1, 2 or 5 times a power of ten, which span the values."""
    low, high = min(values), max(values)
    span = high - low or abs(high) or 1.0
    steps = (factor * 10.0 ** floor(log10(span / 5)) for factor in (1, 2, 5, 10))
    step = next(step for step in steps if span / step <= 6)
    first = floor(low / step)
    return [step * count for count in range(first, max(ceil(high / step), first + 1) + 1)]


def clipped(label: str, length: int = 28) -> str:
    """A label that is cut to fit, and says so."""
    return label if len(label) <= length else label[: length - 1] + "…"


@dataclass(frozen=True, repr=False)
class Plot:
    """A plot, which Jupyter shows.

    Attributes
    ----------
    title
        What stands above it.
    caption
        What a document may put below it.
    height, marks
        Its height in pixels, and what is drawn, from back to front.
    svg, tikz
        The plot in each format.
    """

    title: str
    caption: str
    height: int
    marks: Sequence[PlotMark]

    @property
    def svg(self) -> str:
        """A self-contained `svg` element on a white ground."""
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{self.height}" '
            f'viewBox="0 0 {WIDTH} {self.height}" role="img" font-family="sans-serif" '
            f'font-size="12"><title>{_xml(self.title or self.caption)}</title>'
            '<rect width="100%" height="100%" fill="white"/>'
            f"{''.join(map(_svg, self._titled))}</svg>"
        )

    @property
    def tikz(self) -> str:
        """A `tikzpicture` that needs no library."""
        unit = f"{_POINTS_PER_PIXEL}pt"
        options = rf"x={unit}, y=-{unit}, line width={unit}, inner sep=0pt"
        opening = rf"\begin{{tikzpicture}}[{options}, font=\sffamily\footnotesize]"
        return "\n".join([opening, *map(_tikz, self._titled), r"\end{tikzpicture}", ""])

    def __repr__(self) -> str:
        return f"<Plot: {self.title or self.caption}>"

    def _repr_svg_(self) -> str:
        return self.svg

    @property
    def _titled(self) -> list[PlotMark]:
        return [Caption(MARGIN, 20, self.title), *self.marks] if self.title else [*self.marks]


def _svg(mark: PlotMark) -> str:
    match mark:
        case Bar(x, y, width, height, colour):
            size = f'width="{width:.1f}" height="{height:.1f}"'
            return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'
        case Polyline(points, colour):
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            return f'<polyline points="{path}" fill="none" stroke="{colour}"/>'
        case Band(points, colour):
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            return f'<polygon points="{path}" fill="{colour}" fill-opacity="{_BAND_OPACITY}"/>'
        case Dot(x, y, radius, colour, is_filled):
            ring = f'fill="none" stroke="{colour}" stroke-width="{_RING_WIDTH}"'
            paint = f'fill="{colour}"' if is_filled else ring
            return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>'
        case Caption(x, y, text, anchor, colour):
            place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
            return f'<text {place} fill="{colour}">{_xml(text)}</text>'


def _xml(text: str) -> str:
    """XML has no way to write a control character."""
    return escape(printable(text))


def _tikz(mark: PlotMark) -> str:
    colour = tikz_colour(mark.colour)
    match mark:
        case Bar(x, y, width, height):
            return rf"\path[fill={colour}] {_at(x, y)} rectangle ++{_at(width, height)};"
        case Polyline(points):
            return rf"\path[draw={colour}] {' -- '.join(_at(x, y) for x, y in points)};"
        case Band(points):
            outline = " -- ".join(_at(x, y) for x, y in points)
            return rf"\path[fill={colour}, opacity={_BAND_OPACITY}] {outline} -- cycle;"
        case Dot(x, y, radius, _, is_filled):
            ring = f"draw={colour}, line width={_POINTS_PER_PIXEL * _RING_WIDTH:.2f}pt"
            paint = f"fill={colour}" if is_filled else ring
            return rf"\path[{paint}] {_at(x, y)} circle[radius={radius}];"
        case Caption(x, y, text, anchor):
            options = f"text={colour}, anchor={_TIKZ_ANCHORS[anchor]}"
            return rf"\node[{options}] at {_at(x, y)} {{{escape_prose(text)}}};"


def _at(x: float, y: float) -> str:
    return f"({x:.1f},{y:.1f})"
