"""Hedges (Shpitser and Pearl 2006): the proof that an effect is not identifiable."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from causaldsl.graphs.graph import Edge, Nodes
from causaldsl.graphs.reach import Path
from causaldsl.identification.terms import Goal


@dataclass(frozen=True)
class Hedge:
    """Two confounded forests with the same roots: `outer` has a treatment and `inner` has none.

    Every node of `inner` is a root, and a cause of the outcomes of `effect` by a path that
    avoids its treatments. `edges` are the latent projection's, within `outer`.
    """

    effect: Goal
    outer: Nodes
    inner: Nodes
    edges: tuple[Edge, ...]
    confounding: tuple[Path, ...]
    """For each bidirected edge, the path in the model that it stands for."""

    @property
    def treatments(self) -> Nodes:
        """The treatments that are confounded."""
        return self.outer & self.effect.do

    def to_dict(self) -> dict[str, object]:
        """The hedge as JSON data."""
        return {
            "outcomes": sorted(self.effect.outcomes),
            "treatments": sorted(self.effect.do),
            "forest": sorted(self.outer),
            "subforest": sorted(self.inner),
            "roots": sorted(self.inner),
            "edges": [list(edge) for edge in self.edges],
            "confounding": [str(path) for path in self.confounding],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Hedge":
        """The hedge in JSON data, unchecked. Malformed data raise a lookup or value error."""
        words: list[Any] = [re.split(" (<->|->|<-) ", text) for text in data["confounding"]]
        hedge = cls(
            Goal(frozenset(data["outcomes"]), do=frozenset(data["treatments"])),
            frozenset(data["forest"]),
            frozenset(data["subforest"]),
            tuple((a, link, b) for a, link, b in data["edges"]),
            tuple(Path(tuple(each[::2]), tuple(each[1::2])) for each in words),
        )
        if hedge.to_dict() != data:
            raise ValueError("a hedge's roots are its subforest, and its sets are sorted lists")
        return hedge
