"""A table as its source gives it, before any column has a kind."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from causaldsl.kernels.arrays import Floats

# None: a point, with nothing to show that a comma would group thousands.
DecimalMark: TypeAlias = Literal[".", ","] | None

MISSING = frozenset(
    {"", "*", "?", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
)
# Among words these are levels, as in None, Mild, Severe.
MISSING_AMONG_NUMBERS = frozenset({"None", "none", "na", "NAN", "-", "–", "—", "#NULL!"})

_TRUTHS = {"false": 0.0, "true": 1.0}
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}(['’\xa0\u202f ]\d{3})+(\.\d*)?")
_SWAP_MARKS = str.maketrans(".,", ",.")


@dataclass(frozen=True)
class Labels:
    """What the codes 0, 1, … of a column of text stand for.

    `scale` is set where the source calls the column categorical. `stored` are the numbers that a
    Stata file keeps behind its labels.
    """

    texts: list[str]
    scale: Literal["discrete", "ordinal"] | None = None
    stored: list[float] | None = None


@dataclass(frozen=True)
class Cells:
    """Numbers, or codes in the columns that `labels` has by name; NaN is missing.

    `locate` words a row's position as its author would know it.
    """

    names: list[str]
    values: Floats
    locate: Callable[[int], str]
    labels: Mapping[str, Labels] = field(default_factory=dict)
    decimal: DecimalMark = None


def as_number(text: str, decimal: DecimalMark = None) -> float | None:
    """The number that a cell spells, if it spells one. False and true are 0 and 1."""
    text = text.replace("−", "-")
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    if _NUMBER.fullmatch(text):
        return float(text)
    is_clear = decimal or "." in text or text.count(",") > 1
    if _SPACED.fullmatch(text) or (is_clear and _GROUPED.fullmatch(text)):
        return float(re.sub(r"[^-\d.]", "", text))
    return _TRUTHS.get(text.lower())
