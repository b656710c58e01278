"""The user's tables bound to a model's sources, from which estimators take their samples."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from causaldsl.data.design import DesignColumns, require_design, sampled_rows
from causaldsl.data.gaps import EVERY_ROW, IncompleteRows, Strata, find_gaps
from causaldsl.data.indicators import read_with_indicators, require_gaps
from causaldsl.data.mechanism import (
    GapRemedy,
    check_droppable,
    read_beyond_their_records,
    weighting_for,
    with_propensities,
)
from causaldsl.data.options import DEFAULTS, ReadOptions
from causaldsl.data.read import header_of, open_table
from causaldsl.data.sample import Sample
from causaldsl.data.sources import describe, is_same_table, preference, source_of_term, tables_for
from causaldsl.data.stacking import common_columns, recoded
from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError, UsageError
from causaldsl.graphs.missingness import indicators_of
from causaldsl.identification.estimands.terms import Term, values_in
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing
from causaldsl.ir.scales import continuous_variables
from causaldsl.ir.sources import Source

Needs = Collection[str] | Mapping[str, Strata]
"""Some columns: each in all rows, or in the rows of some strata."""


class Dataset:
    """The tables behind a model's sources. Each is opened once, when it is first needed.

    Args:
        design: The columns of weights and clusters. They apply in each table that has them.
        weigh_gaps: Makes the complete rows stand for those that lack a value which is read. Without
            it, a row is dropped if it has any gap in the columns that are read.
    """

    def __init__(
        self,
        model: Model,
        data: Any,
        design: DesignColumns | None = None,
        options: ReadOptions = DEFAULTS,
        weigh_gaps: Callable[[IncompleteRows], Sample] | None = None,
    ) -> None:
        self.model, self._design = model, design or DesignColumns()
        self._options, self._weigh_gaps = options, weigh_gaps
        self._given = tables_for(model, data)
        self._at_random = True
        self._opened: dict[Source, Any] = {}
        self._samples: dict[object, Sample] = {}

    def samples(self, terms: Iterable[Term]) -> tuple[Sample, ...]:
        """The rows that these terms read. A term reads its variables where its conditions hold."""
        needed: dict[Source, dict[str, Strata]] = {}
        for term in terms:
            own = needed.setdefault(source_of_term(self.model, term), {})
            stratum = frozenset(values_in(term.given + term.do).items())
            for name, _ in term.slots:
                others = frozenset(pair for pair in stratum if pair[0] != name)
                own[name] = own.get(name, frozenset()) | {others}
        return self.together(needed)

    def by_any_mechanism(self) -> "Dataset":
        """The same tables, in which whole columns can be read though their gaps are not at random.

        The complete rows are then weighted by the propensity scores that the graph gives.
        """
        other = copy(self)
        other._at_random, other._samples = False, {}
        return other

    def has(self, source: Source) -> bool:
        """Whether there is a table for the source."""
        return source in self._given

    def together(self, needed: Mapping[Source, Needs]) -> tuple[Sample, ...]:
        """These columns of these sources, with the same levels for a variable in all of them."""
        sources = sorted(needed, key=lambda source: describe(self.model, source))
        samples = [self.sample(source, needed[source]) for source in sources]
        for first, second in combinations(sources, 2):
            if is_same_table(self._given[first], self._given[second]):
                both = " and ".join(describe(self.model, source) for source in (first, second))
                raise UsageError(
                    f"{both} are separate samples, and one table is given for both; "
                    "if they are the same rows, declare them in one `data` statement"
                )
        return _harmonised(samples) if len(samples) > 1 else tuple(samples)

    def observed(self, needs: Needs) -> Sample:
        """These columns, from an observational source of the whole target population."""
        return self.sample(self._observational(needs), needs)

    def with_gaps(self, names: Collection[str]) -> Sample:
        """These columns of an observational source, in all of its rows, with NaN in the gaps."""
        design = self._design_in(source := self._observational(names))
        kinds = [kind for kind in design.kinds if kind.variable not in names]
        table = self._table(source, {*names, *design.names}, kinds)
        require_design(table, design, ())
        return sampled_rows(self.model, source, table, sorted(names), (), design, ())

    def complete_columns(self, beside: Collection[str], names: Iterable[str]) -> frozenset[str]:
        """Those of `names` that vary and have no gap, in the table of the columns `beside`."""
        source = self._observational(beside)
        table = self._optional_columns(source, source.variables.intersection(names))
        spans = np.ptp(table.values, axis=0) if table.rows else np.zeros(len(table.names))
        return frozenset(name for name, span in zip(table.names, spans, strict=True) if span > 0)

    def _observational(self, names: Collection[str]) -> Source:
        plain = [s for s in self.model.data if not (s.do or s.given or s.domain)]
        if not (offering := [source for source in plain if source.variables.issuperset(names)]):
            raise UsageError(f"no observational source has all of {listing(sorted(names))}")
        return min(offering, key=preference)

    def holding(self, name: str) -> Sample:
        """One variable's recorded values, from any source that has it."""
        offering = [s for s in self.model.data if name in s.variables | s.given | s.do]
        if not offering:
            raise UsageError(f"no source has '{name}'; declare its levels, or give it a value")
        source = min(offering, key=lambda s: (s not in self._given, preference(s)))
        return self.sample(source, [name], drop_gaps=True)

    def sample(self, source: Source, needs: Needs, *, drop_gaps: bool = False) -> Sample:
        """The rows of one source, with these columns."""
        strata = needs if isinstance(needs, Mapping) else dict.fromkeys(needs, EVERY_ROW)
        strata = {
            name: EVERY_ROW if own >= EVERY_ROW else own
            for name, own in strata.items()
            if name not in self.model.graph.selection
        }
        key = source, frozenset(strata.items()), drop_gaps
        if key not in self._samples:
            try:
                self._samples[key] = self._read(source, strata, drop_gaps)
            except DataError as error:
                if len(self.model.data) == 1:
                    raise
                raise type(error)(f"in {describe(self.model, source)}: {error}") from None
        return self._samples[key]

    def open_all(self) -> None:
        """Refuse a table that cannot be read, though no formula needs it."""
        for source in sorted(self._given, key=lambda source: describe(self.model, source)):
            self._open(source)

    def _open(self, source: Source) -> Any:
        if source not in self._given:
            raise UsageError(
                f"there are no rows for the source {describe(self.model, source)}; "
                "give a table, or name a file with `data … from`"
            )
        if source not in self._opened:
            wanted = {*source.variables, *source.given, *source.do, *self._design.names}
            typed, clusters = self.model, self._design.clusters
            if clusters and clusters not in (*typed.graph.nodes, *typed.kind_of):
                typed = replace(typed, kinds=(*typed.kinds, Kind(clusters, "discrete")))
            opened = open_table(self._given[source], typed, wanted, self._options)
            require_gaps(opened, typed, self._options)
            self._opened[source] = opened
        return self._opened[source]

    def _design_in(self, source: Source) -> DesignColumns:
        """A name that no table has is kept, so that the reader refuses it."""

        def own(name: str | None) -> str | None:
            if name is None or name in header_of(self._open(source)):
                return name
            is_elsewhere = any(name in header_of(self._open(other)) for other in self._given)
            return None if is_elsewhere else name

        return DesignColumns(*map(own, self._design))

    def _table(self, source: Source, names: Collection[str], kinds: Iterable[Kind] = ()) -> Table:
        """Some columns. `kinds` are for those whose kinds the model does not give."""
        model = self.model
        smooth = (Kind(name, "continuous") for name in continuous_variables(model))
        known = {kind.variable: kind for kind in (*kinds, *smooth, *model.kinds)}
        typed = replace(model, kinds=tuple(known.values()))
        table = read_with_indicators(self._open(source), typed, set(names), self._options)
        if not isinstance(table, Table):
            raise DataError("estimate needs rows, and not a covariance matrix; fit takes one")
        return table

    def _optional_columns(self, source: Source, names: Collection[str]) -> Table:
        """Those of the columns that the table has, and that can be read."""
        header = self._options.kept(header_of(self._open(source)))
        off_the_gaps = sorted(indicators_of(self.model.indicator_of, header).difference(header))
        present = [name for name in (*header, *off_the_gaps) if name in names]
        with suppress(DataError):
            return self._table(source, present)
        readable: list[str] = []
        for name in present:
            with suppress(DataError):
                readable += self._table(source, [name]).names
        return self._table(source, readable)

    def _read(self, source: Source, strata: Mapping[str, Strata], drop_gaps: bool) -> Sample:
        design, header = self._design_in(source), header_of(self._open(source))
        flags = sorted(self.model.graph.selection.intersection(source.given, header))
        kinds = [Kind(name, "binary", (0, 1)) for name in flags]
        kinds += [kind for kind in design.kinds if kind.variable not in strata]
        table = self._table(source, {*strata, *flags, *design.names}, kinds)
        names = [name for name in table.names if name in strata]
        has_declared_gaps = not self.model.indicator_of.keys().isdisjoint(names)
        is_dropping = drop_gaps or not (self._weigh_gaps or has_declared_gaps)
        if self._weigh_gaps and not drop_gaps:
            require_design(table, design, flags)
        if is_dropping or not table.select(names).has_missing:
            return sampled_rows(self.model, source, table, names, names, design, flags)
        auxiliary, propensities = self._remedy(source, strata, flags)
        wider = self._table(source, {*table.names, *auxiliary}, kinds)
        wider = replace(wider, gaps=table.gaps)
        everyone = sampled_rows(
            self.model, source, wider, [*names, *sorted(auxiliary)], (), design, flags
        )
        everyone = replace(
            everyone, reading=everyone.reading._replace(inferred=table.summary.inferred)
        )
        rows = find_gaps(everyone, {name: strata[name] for name in names})
        if propensities:
            rows = with_propensities(rows, propensities)
        return (
            self._weigh_gaps(rows) if rows.lacking and self._weigh_gaps else rows.complete_cases()
        )

    def _remedy(
        self, source: Source, strata: Mapping[str, Strata], flags: Collection[str]
    ) -> GapRemedy:
        """Any other variable may explain who has gaps, unless the model says what does."""
        read, partial = frozenset(strata), read_beyond_their_records(self.model, strata)
        if self._weigh_gaps is None:
            if partial:
                check_droppable(self.model, source, read, partial)
            return GapRemedy(frozenset())
        others = {*source.variables, *source.given, *source.do}.difference(strata, flags)
        table = self._optional_columns(source, others)
        if not partial:
            return GapRemedy(frozenset(table.names))
        return weighting_for(self.model, source, read, partial, table, at_random=self._at_random)


def _harmonised(samples: Sequence[Sample]) -> tuple[Sample, ...]:
    common = common_columns(sample.table for sample in samples)
    return tuple(_recoded(sample, [common[n] for n in sample.table.names]) for sample in samples)


def _recoded(sample: Sample, columns: Sequence[Column]) -> Sample:
    if tuple(columns) == sample.table.columns:
        return sample
    scale_of = {column.name: column.scale for column in columns}
    inferred = tuple((name, scale_of.get(name, scale)) for name, scale in sample.reading.inferred)
    table = Table(tuple(columns), recoded(sample.table, columns), False)
    return replace(sample, table=table, reading=sample.reading._replace(inferred=inferred))
