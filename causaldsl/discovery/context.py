"""What every discovery method is given, and how it hands back its result."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from causaldsl.data.table import Covariance, Table
from causaldsl.discovery.knowledge.apply import apply_knowledge
from causaldsl.discovery.knowledge.background import Knowledge
from causaldsl.discovery.knowledge.conflicts import EquivalenceClass
from causaldsl.discovery.pairs import Pair
from causaldsl.discovery.result import DataUsed, Discovery
from causaldsl.errors import DataError
from causaldsl.graphs.graph import Graph
from causaldsl.ir.indices import lag_of
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Flags
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers

DataOrOracle: TypeAlias = Table | Covariance | Model
"""What a search reads: data, or a model whose separations serve as an oracle."""


@dataclass(frozen=True)
class SearchContext:
    """One run of one method, which `dispatch.search_context` has checked against the registry.

    Variables are numbered by their places in `names`, which are sorted, so that the order of the
    columns never changes a result.
    """

    method: str
    source: DataOrOracle
    """Without its incomplete rows, unless the method takes missing values."""
    knowledge: Knowledge
    options: dict[str, object]
    """What the result will list. A method fills in the defaults that depend on the data."""
    seed: int
    workers: Workers
    monitor: ProgressMonitor
    notes: list[str] = field(default_factory=list)
    """What the result will say about where the search fell short."""
    untested: set[Pair] = field(default_factory=set)
    """The pairs that the rows say nothing about. No edge joins them."""

    @property
    def data(self) -> Table | Covariance:
        """The source, for a method that takes no oracle."""
        assert not isinstance(self.source, Model)
        return self.source

    @property
    def nodes(self) -> tuple[str, ...]:
        """The variables in the data's order, which is that of the result's graph."""
        return variables_of(self.source)

    @property
    def names(self) -> tuple[str, ...]:
        """The variables in the order of their numbers."""
        return self.knowledge.names

    @cached_property
    def allowed(self) -> Flags:
        """`[a, b]`: whether knowledge leaves a -> b open. In series, b is at t."""
        allowed = self.knowledge.allowed_arrows()
        if isinstance(self.source, Table) and self.source.lags:
            allowed[:, [lag_of(name) > 0 for name in self.names]] = False
        return allowed

    @cached_property
    def required(self) -> Flags:
        """`[a, b]`: whether knowledge has a -> b."""
        required = np.zeros((len(self.names),) * 2, bool)
        for arrow in self.knowledge.required:
            required[arrow] = True
        return required

    def dag(self, arrows: Iterable[Pair]) -> Graph:
        """The DAG with these arrows between numbered variables."""
        edges = sorted((self.names[a], self.names[b]) for a, b in arrows)
        return Graph("dag", self.nodes, [(a, "->", b) for a, b in edges])

    def result(
        self,
        found: Graph | EquivalenceClass,
        figures: Mapping[str, object],
        if_cut: str = "this is the best that it had found",
        **fields: Any,
    ) -> Discovery:
        """What the method returns, with any further `fields` of `Discovery`.

        `if_cut` ends the note that says that the search was cut short, if it was.
        """
        if 0 < len(self.untested) == math.comb(len(self.names), 2):
            raise DataError(
                f"no pair of {listing(self.names)} can be tested, as when too few rows have both"
            )
        if isinstance(found, Graph):
            found = EquivalenceClass(found)
        notes = [*self.notes, *found.notes]
        if self.monitor.cut:
            notes.insert(0, f"{self.monitor.why_cut()}, so {if_cut}")
        return Discovery(
            found.graph,
            self.method,
            dict(self.options),
            data_used(self.source),
            cut=self.monitor.cut,
            notes=tuple(notes),
            figures=dict(figures),
            untested=tuple((self.names[a], self.names[b]) for a, b in sorted(self.untested)),
            **{"conflicts": found.conflicts, "ambiguous": found.ambiguous, **fields},
        )

    def class_result(
        self, member: Graph, figures: Mapping[str, object], **fields: Any
    ) -> Discovery:
        """`result` for the equivalence class of a DAG or MAG under the knowledge."""
        return self.result(apply_knowledge(member, self.knowledge), figures, **fields)


def variables_of(source: DataOrOracle) -> tuple[str, ...]:
    """The data's columns, or the model's observed variables."""
    return source.graph.observed if isinstance(source, Model) else source.names


def data_used(source: DataOrOracle) -> DataUsed:
    """What a result says about its data."""
    if isinstance(source, Model):
        return DataUsed()
    kinds = tuple((column.name, column.scale) for column in source.columns)
    if isinstance(source, Covariance):
        return DataUsed(source.rows, kinds=kinds, reading=source.summary)
    incomplete = source.rows - int(source.is_complete().sum())
    return DataUsed(source.rows, source.rows_dropped, incomplete, kinds, source.summary)
