"""What `draw` returns."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from causaldsl.errors import UsageError
from causaldsl.files import File, replacing
from causaldsl.options import one_of
from causaldsl.reporting.drawing import images
from causaldsl.reporting.drawing.geometry import Shape
from causaldsl.reporting.drawing.layout import Layout
from causaldsl.reporting.writers.json import as_json

ImageFormat: TypeAlias = Literal["svg", "png", "pdf", "tikz", "json"]
FORMAT_OF_SUFFIX: dict[str, ImageFormat] = {
    ".svg": "svg",
    ".png": "png",
    ".pdf": "pdf",
    ".tex": "tikz",
    ".tikz": "tikz",
    ".json": "json",
}


class NodeBox(NamedTuple):
    """A rectangle, in shares of a drawing's width and height."""

    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True, eq=False, repr=False)
class Drawing:
    """A diagram. Every format comes from one layout, and the same input gives the same bytes.

    Attributes
    ----------
    title
        What the diagram shows, in one line.
    description
        The edges in words, for readers who cannot see them.
    svg, png, pdf, tikz
        The diagram in each format, made on first use.
    positions, boxes
        Where each variable stands, and the part of the image that its node takes.
    """

    title: str
    description: str
    _layout: Layout
    _variables: dict[str, Shape]
    _inputs: tuple[File, ...] = ()

    @cached_property
    def svg(self) -> str:
        """An `svg` element, both a whole file and a fragment to inline any number of times."""
        return images.svg(self._layout, self.title, self.description)

    @cached_property
    def png(self) -> bytes:
        """A PNG file's contents."""
        return images.png(self._layout)

    @cached_property
    def pdf(self) -> bytes:
        """A PDF file's contents: one page, the size of the drawing."""
        return images.pdf(self._layout)

    @cached_property
    def tikz(self) -> str:
        r"""A fragment to \input in a document that loads the tikz package."""
        from causaldsl.reporting.drawing.tikz import tikz  # LaTeX's symbols load sympy.

        return tikz(self._layout)

    @property
    def positions(self) -> dict[str, tuple[float, float]]:
        """Each variable's centre, in points to the right of and above the first one by name."""
        origin = next((shape.centre for shape in self._variables.values()), 0)
        offsets = {name: shape.centre - origin for name, shape in self._variables.items()}
        return {name: (round(at.real, 2), round(at.imag, 2)) for name, at in offsets.items()}

    @property
    def boxes(self) -> dict[str, NodeBox]:
        """Each variable's rectangle, from the top left corner. A group's members share one."""
        origin, size = images.frame_of(self.svg)
        boxes = {}
        for name, shape in self._variables.items():
            corner = origin + (shape.centre - self._layout.low).conjugate() - shape.half
            left, top, whole = corner.real / size.real, corner.imag / size.imag, 2 * shape.half
            boxes[name] = NodeBox(left, top, whole.real / size.real, whole.imag / size.imag)
        return boxes

    def to_dict(self) -> dict[str, object]:
        """The drawing as JSON data."""
        positions = {name: list(position) for name, position in self.positions.items()}
        return {"title": self.title, "positions": positions, "svg": self.svg}

    def to_bytes(self, style: ImageFormat) -> bytes:
        """A file's contents in "svg", "png", "pdf", "tikz" or "json"."""
        one_of("format", style, ImageFormat)
        data: str | bytes = as_json(self.to_dict()) if style == "json" else getattr(self, style)
        return data if isinstance(data, bytes) else data.encode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file in the format that its extension implies, unless it is an input."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"save takes the path of a file, not {path!r}")
        data = self.to_bytes(format_of(path))
        with replacing(Path(path), self._inputs) as file:
            file.write(data)

    def __repr__(self) -> str:
        return f"<Drawing: {self.title}>"

    def _repr_svg_(self) -> str:
        return self.svg


def format_of(path: str | os.PathLike[str]) -> ImageFormat:
    """The format that a file's extension implies."""
    if (suffix := Path(path).suffix.lower()) not in FORMAT_OF_SUFFIX:
        raise UsageError(
            f"cannot tell a format from {path}; end it in {', '.join(FORMAT_OF_SUFFIX)}"
        )
    return FORMAT_OF_SUFFIX[suffix]
