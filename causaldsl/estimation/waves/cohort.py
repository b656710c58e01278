"""The units of a study with waves: who is at risk at each stage, who is recorded, who has ended."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from causaldsl.data.sample import Sample
from causaldsl.errors import DataError
from causaldsl.estimation.estimators.nuisance import shared_features
from causaldsl.ir.indices import in_time_order, series_of, time_of
from causaldsl.ir.names import shown
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.features import Features

_FEWEST_EVENTS = 20


class Cohort:
    """A sample with gaps, in which an event is carried forward and nothing counts after it.

    Attributes:
        sample: The same rows, with a placeholder in each gap.
        events: The events' columns, in order of time.
        with_gaps: The units that lack a value before any event.
    """

    def __init__(self, raw: Sample) -> None:
        marked = raw.model.time.events if raw.model.time else ()
        self.events = in_time_order(name for name in raw.table.names if series_of(name) in marked)
        self._place = {name: j for j, name in enumerate(raw.table.names)}
        values, has_ended = np.array(raw.table.values, order="F"), np.zeros(raw.rows, np.bool_)
        self.with_gaps = np.zeros(raw.rows, np.bool_)
        latest: dict[str, Floats] = {}
        for wave in sorted({time_of(name) or 0 for name in raw.table.names}):
            names = [name for name in raw.table.names if (time_of(name) or 0) == wave]
            events = {name: values[:, self._place[name]] for name in names if name in self.events}
            ends = has_ended | np.any([own == 1 for own in events.values()], axis=0)
            for name, own in events.items():
                before = latest.get(series_of(name), np.zeros(raw.rows))
                _require_absorbing(name, own, before)
                np.copyto(own, before, where=has_ended | (ends & np.isnan(own)))
                # A blank is no news, so an earlier value stands until there is a later one.
                latest[series_of(name)] = np.where(np.isnan(own), before, own)
            has_ended = ends
            self.with_gaps |= (
                np.isnan(values[:, [self._place[n] for n in names]]).any(axis=1) & ~ends
            )
        self._require_timed_events(raw, values)
        self._is_blank = np.isnan(values)
        least = np.nan_to_num(np.fmin.reduce(values))
        table = replace(
            raw.table, values=np.where(self._is_blank, least, values), has_missing=False
        )
        self.sample = replace(raw, table=table)
        self.features = cache(self._features)

    def status(self, event: str) -> tuple[Flags, Flags]:
        """The units known to have had an event by its wave, and those that may have had it.

        A later 0 rules it out. No estimate may fill a blank so, since only the blanks of those
        without the event would be filled, and the gaps that are left would depend on it.
        """
        later = self.events[self.events.index(event) :]
        is_free = [
            self.has([name]) & (self.sample.numbers(name) == 0)
            for name in later
            if series_of(name) == series_of(event)
        ]
        return self.has([event]) & (self.sample.numbers(event) == 1), ~np.any(is_free, axis=0)

    def _require_timed_events(self, raw: Sample, values: Floats) -> None:
        """Refuse a final status that stands on all of a unit's rows."""
        for series in sorted({*map(series_of, self.events)}):
            first, *later = (self._place[name] for name in self.events if series_of(name) == series)
            early, written = values[:, first] == 1, raw.table.values[:, later]
            is_repeated = np.count_nonzero(early & (written == 1).any(axis=1)) >= _FEWEST_EVENTS
            if is_repeated and not (written[~early] == 1).any():
                raise DataError(
                    f"every unit with the event {shown(series)} has it from the first wave on, as "
                    "if the column held the final status; write 0 at the waves before it happens"
                )

    def has(self, names: Iterable[str]) -> Flags:
        """The units with all of these recorded."""
        return np.asarray(~self._is_blank[:, [self._place[name] for name in names]].any(axis=1))

    def has_ended(self, past: Collection[str]) -> Flags:
        """The units with an event among these variables."""
        events = [name for name in self.events if name in past]
        return np.asarray(
            (self.sample.table.values[:, [self._place[n] for n in events]] == 1).any(axis=1)
        )

    def is_at_risk(self, past: Collection[str], needed: Iterable[str]) -> Flags:
        """The units that are known to have had no event so far, and have the `needed` variables."""
        return self.has(
            [*needed, *(name for name in self.events if name in past)]
        ) & ~self.has_ended(past)

    def _features(self, names: frozenset[str]) -> Features:
        support = self.has(names)
        return shared_features(
            self.sample, sorted(names), support=support if support.any() else None
        )


def _require_absorbing(name: str, own: Floats, before: Floats) -> None:
    if count := np.count_nonzero((before == 1) & (own == 0)):
        raise DataError(
            f"an event stays 1 once it is, and in {count:,} units {shown(name)} is 0 after a 1; "
            "leave the waves after an event blank or, if it can recur, remove the line 'event'"
        )
