"""What a search returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from causaldsl.display import Displayable
from causaldsl.graphs.graph import Graph


class Conflict(NamedTuple):
    """An unshielded triple on which the graph overrules the tests, in order to be legal."""

    left: str
    middle: str
    right: str
    tested_collider: bool
    """What the tests say of the middle. The graph says the opposite."""

    def to_dict(self) -> dict[str, object]:
        """The conflict as JSON data."""
        words = ("non-collider", "collider")
        return {
            "triple": [self.left, self.middle, self.right],
            "tests": words[self.tested_collider],
            "graph": words[not self.tested_collider],
        }


@dataclass(frozen=True, repr=False)
class Discovery(Displayable):
    """A graph found in data, with every option that it was found under."""

    graph: Graph
    method: str
    settings: tuple[tuple[str, object], ...]
    rows: int
    conflicts: tuple[Conflict, ...] = ()

    @property
    def options(self) -> Mapping[str, object]:
        """The options by name, defaults included."""
        return dict(self.settings)

    def to_dict(self) -> dict[str, object]:
        """The result as JSON data."""
        return {
            "graph": self.graph.to_dict(),
            "method": self.method,
            "options": self.options,
            "rows": self.rows,
            "conflicts": [conflict.to_dict() for conflict in self.conflicts],
        }

    def to_scm(self) -> str:
        """The graph as .scm text, with how it was found in comments."""
        return self.render("scm")

    def __repr__(self) -> str:
        return f"<Discovery by {self.method}: {self.graph!r}, {len(self.conflicts)} conflicts>"
