"""What a result says about the reading of its table."""

from typing import NamedTuple


class Gap(NamedTuple):
    """How many rows lack a value in one column, and the token that stood there.

    The token is "" for a blank cell, and None where the format has its own mark, such as NaN.
    """

    column: str
    token: str | None
    rows: int


class SetAside(NamedTuple):
    """A `column` that cannot take part in a search, and the `reason`, such as "constant"."""

    column: str
    reason: str


class ReadSummary(NamedTuple):
    """The kinds that were inferred, where values are missing, and what else the reader did."""

    inferred: tuple[tuple[str, str], ...] = ()
    """The name and kind of each column whose kind neither the model nor an option gave."""
    gaps: tuple[Gap, ...] = ()
    """A row with several gaps counts in each."""
    totals_dropped: int = 0
    encoding: str | None = None
    """The code page that was inferred for a file that is not Unicode."""
    zero_rows: tuple[tuple[str, int], ...] = ()
    """The columns of selection or weights, and how many complete rows their 0 left out."""
    set_aside: tuple[SetAside, ...] = ()
    order: str | None = None
    """For rows over time, what put them in order."""

    def to_dict(self) -> dict[str, object]:
        """The summary as JSON data."""
        return {
            "inferred_kinds": dict(self.inferred),
            "missing": [gap._asdict() for gap in self.gaps],
            "dropped_for_zero": dict(self.zero_rows),
            "totals_dropped": self.totals_dropped,
            "inferred_encoding": self.encoding,
            **({"set_aside": dict(self.set_aside)} if self.set_aside else {}),
            **({"order": self.order} if self.order else {}),
        }
