"""The names of a series at its times: `dose[2]` at a wave, and `stock[t-1]` in a process."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import inf
from typing import NamedTuple

from causaldsl.ir.names import QUOTED, print_name, read_name

_INDEXED = re.compile(r"(.+)\[(?:(0|[1-9]\d*)|t(?:-([1-9]\d*))?)\]", re.DOTALL)
_MOST_TIMES = 100_000
_QUOTED = re.compile(QUOTED)
_SETTING = r"(?P<series>[\w.]+)\[\d+\](?P<value>(?: = [\w.]+)?)"
_SETTINGS = re.compile(rf"(?<![\w.]){_SETTING}(?:, (?P=series)\[\d+\](?P=value)(?=[,)\]])){{2,}}")


class Indexed(NamedTuple):
    """A series at one time: a wave or, if `is_relative`, so many steps after t (at most 0)."""

    series: str
    time: int
    is_relative: bool = False

    @property
    def name(self) -> str:
        """The variable's name."""
        if not self.is_relative:
            return f"{self.series}[{self.time}]"
        return f"{self.series}[t{self.time:+}]" if self.time else f"{self.series}[t]"

    def later(self, steps: int) -> "Indexed":
        """The same series so many steps later."""
        return self._replace(time=self.time + steps)


def lagged(series: str, lag: int = 0) -> str:
    """The name of a series so many steps before t."""
    return Indexed(series, -lag, True).name


@lru_cache(maxsize=2**16)
def indexed(name: str) -> Indexed | None:
    """The series and the time in a name; None for a variable that is the same at all times."""
    if (found := _INDEXED.fullmatch(name)) is None:
        return None
    if found[2] is not None:
        return Indexed(found[1], int(found[2]))
    return Indexed(found[1], -int(found[3] or 0), True)


def series_of(name: str) -> str:
    """The name without its time."""
    return own.series if (own := indexed(name)) else name


def time_of(name: str) -> int | None:
    """The wave, or the steps after t; None without an index."""
    return own.time if (own := indexed(name)) else None


def lag_of(name: str) -> int:
    """How many steps before t it is; 0 without an index."""
    return -own.time if (own := indexed(name)) and own.is_relative else 0


def deepest_lag(names: Iterable[str]) -> int:
    """The lag of the earliest."""
    return max(map(lag_of, names), default=0)


def shifted(name: str, steps: int) -> str:
    """The name so many steps later. One without an index stays."""
    return own.later(steps).name if (own := indexed(name)) else name


def with_bare_indices(text: str) -> str:
    """Text in which `"a[1]"` is `a[1]`, as a model with `time` writes it."""

    def bare(quoted: re.Match[str]) -> str:
        if (own := indexed(read_name(quoted[0]))) is None:
            return quoted[0]
        return print_name(own.series) + own.name[len(own.series) :]

    return _QUOTED.sub(bare, text)


def with_ranges(text: str) -> str:
    """Text in which `a[1] = 0, a[2] = 0, a[3] = 0` is `a[1..3] = 0`."""

    def joined(run: re.Match[str]) -> str:
        waves = [*map(int, re.findall(r"\[(\d+)\]", run[0]))]
        if waves != [*range(waves[0], waves[-1] + 1)]:
            return run[0]
        return f"{run['series']}[{waves[0]}..{waves[-1]}]{run['value']}"

    return _SETTINGS.sub(joined, text)


def shown_name(name: str) -> str:
    """The name for a reader: as in a model, but never in quotes for its index alone."""
    return with_bare_indices(print_name(name))


def names_at(written: str, known: Iterable[str]) -> list[str]:
    """The variables that an argument stands for: `a[1..3]`, `x[t - 1]`, or `a[*]` and `a`.

    The last two are all the waves that are `known`. Any other name stands for itself.
    """
    series, bracket, index = written.removesuffix("]").rpartition("[")
    ends = [indexed(f"{series}[{end}]") for end in "".join(index.split()).split("..")]
    if bracket and (first := ends[0]) and (last := ends[-1]) and first.time <= last.time:
        return [first.later(k).name for k in range(min(last.time - first.time + 1, _MOST_TIMES))]
    whole = series if index == "*" else written
    waves = [
        n for n in known if (own := indexed(n)) and own.series == whole and not own.is_relative
    ]
    return waves or [written]


def in_time_order(names: Iterable[str]) -> list[str]:
    """Those without an index first, and then by time and name."""
    return sorted(names, key=lambda name: (own.time if (own := indexed(name)) else -inf, name))
