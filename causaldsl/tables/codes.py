"""Numbers that may not be quantities: codes for a missing value, and labels made of digits."""

import re
from collections.abc import Mapping
from unicodedata import normalize

import numpy as np

from causaldsl.kernels.arrays import Flags, Floats

LARGEST_EXACT = 2**53
"""From here on, floats skip whole numbers."""

# As surveys and instruments write them: 99, 998, 7777, 999.9, -99.99 and so on.
_CODES = [
    *(10**digits - less for digits in range(2, 10) for less in (1, 2, 3)),
    *(float(digit * count) for digit in "78" for count in range(2, 6)),
    *(float(f"{'9' * count}.{tail}") for count in range(2, 6) for tail in ("9", "99")),
]
_MISSING_CODES = np.array([-1, -9, 9, *_CODES, *(-code for code in _CODES)], np.float64)
_MANY_VALUES = 10
_PADDED = re.compile(r"0\d+")
_NEEDLESS = re.compile(r"[.,]0*$|^[-+−]?0(?=[.,])")


def may_hold_codes(values: Floats) -> Flags:
    """For each column, whether its least or greatest value is a usual code, such as -99 or 999."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    return np.asarray((ends[..., None] == _MISSING_CODES).any(axis=(0, 2)))


def missing_code(numbers: Floats, labelled: Mapping[float, str]) -> float | None:
    """A usual code or a labelled value that lies apart from the other numbers.

    It lies apart if it is farther from them than they are wide, or is negative where they are not.
    """
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_labelled = np.isin(distinct, list(labelled))
    is_labelled &= not is_labelled.all()
    is_code = is_labelled | (np.isin(distinct, _MISSING_CODES) & (abs(distinct) > 9))
    # One digit is a code only below many counts or amounts, or above a short scale such as 1, 2, 3.
    rest = distinct[~is_code]
    if len(rest) > _MANY_VALUES:
        is_code |= np.isin(distinct, (-1, -9)) & (rest[1] >= 0)
    elif len(rest) > 2 and (np.diff(rest[:-1]) == 1).all():
        is_code |= distinct == 9
    elif len(rest) > 2 and (np.diff(rest[1:]) == 1).all():
        is_code |= distinct == -9
    if len(others := distinct[~is_code]) < 2:
        return None
    least, most = others[0], others[-1]
    distance = np.maximum(least - distinct, distinct - most)
    apart = (distance > most - least) | ((distinct < 0) & (least >= 0))
    # A lone 99 or -9 may well be an outlier.
    is_telling = is_labelled | (counts > 1) | (abs(distinct) > 100) | (distinct == -99)
    suspect = is_code & apart & is_telling
    return float(distinct[suspect][counts[suspect].argmax()]) if suspect.any() else None


def looks_grouped(numbers: Floats) -> bool:
    """Whether numbers read with three decimals could be 950 and 1.234, meaning 950 and 1234."""
    sizes = abs(numbers[~np.isnan(numbers) & (numbers != 0)])
    whole = int(np.count_nonzero((sizes >= 10) & (sizes % 1 == 0)))
    # By chance, one in a thousand is whole.
    return whole >= max(5, len(sizes) / 50) and bool(((sizes >= 1) & (sizes < 1000)).all())


def merged_labels(texts: Mapping[int, str], numbers: Mapping[int, float]) -> tuple[int, int] | None:
    """Two labels that would merge as numbers: 1.1 and 1.10, or 7 and 007, but not 1 and 1.0."""
    first: dict[float, int] = {}
    for code, number in numbers.items():
        if not re.search(r"[a-zA-Z]", texts[code]):
            other = first.setdefault(number, code)
            if other != code and _digits(texts[other]) != _digits(texts[code]):
                return other, code
    return None


def is_padded(text: str) -> bool:
    """Whether it is a whole number with zeros in front, as postcodes are."""
    return bool(_PADDED.fullmatch(text))


def _digits(text: str) -> str:
    text = normalize("NFKC", text)
    bare = (
        text if re.fullmatch(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+", text) else _NEEDLESS.sub("", text)
    )
    return re.sub(r"\D", "", bare) or "0"
