"""What a document is made of, in any format. All text is plain, except that of `Typeset`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

MAX_LISTED = 100


class Picture(Protocol):
    """A drawing or a plot."""

    @property
    def svg(self) -> str:
        """The picture for a page."""

    @property
    def tikz(self) -> str:
        """The picture for LaTeX."""


@dataclass(frozen=True)
class Heading:
    """A title: 1 for a section, and 2 for a part of one."""

    level: int
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str


@dataclass(frozen=True)
class Items:
    """A list with bullets."""

    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """Rows under a header. The first `labels` columns hold words, and the others numbers."""

    header: "Sequence[str | Typeset]"
    rows: Sequence[Sequence[str]]
    labels: int = 1


@dataclass(frozen=True)
class Figure:
    """A picture. Its `name` is safe in a file's, and no other figure of the document has it."""

    name: str
    picture: Picture
    caption: str


@dataclass(frozen=True)
class Typeset:
    """What another printer has already written in the document's format."""

    text: str

    def __html__(self) -> str:
        """Tells a template not to escape it again."""
        return self.text


@dataclass(frozen=True)
class Fold:
    """A figure that is one click away, where the format can hide it."""

    summary: str
    figure: Figure


Part: TypeAlias = Heading | Paragraph | Items | Table | Figure | Typeset | Fold


def listed(items: Sequence[str], whole: str) -> Iterator[Part]:
    """A list, if there is anything in it. A long one is cut, and names the `whole`."""
    if items:
        yield Items(items[:MAX_LISTED])
    yield from cut_note(len(items), whole)


def cut_note(count: int, whole: str) -> Iterator[Part]:
    """What follows the first `MAX_LISTED` of `count` entries."""
    if count > MAX_LISTED:
        yield Paragraph(f"These are the first {MAX_LISTED} of {count:,}; {whole} gives them all.")
