"""The order of a rating's labels, where their English words tell it."""

import re
from collections.abc import Sequence

from causaldsl.ir.formulas import Value

_LADDERS = (
    "never, almost never, very rarely, rarely, seldom, occasionally, sometimes, often, frequently, "
    "usually, very often, most of the time, almost always, always",
    "never, yearly, monthly, weekly, daily",
    "none, very low, low, medium, moderate, high, very high",
    "none, mild, moderate, severe, very severe",
    "terrible, very poor, very bad, poor, bad, fair, average, good, very good, excellent",
    "not at all, a little, slightly, somewhat, moderately, quite a bit, very, a lot, extremely",
)
_STRENGTHS = {"slightly": 1, "somewhat": 2, "mostly": 3, "": 4, "very": 5, "strongly": 5}
_STRENGTHS |= {"extremely": 6, "completely": 6}
_POLE = re.compile(rf"(?:({'|'.join(filter(None, _STRENGTHS))}) )?(dis|un)?([a-z]+)")
_MIDDLE = re.compile(r"neutral|undecided|neither\b.*")
_NUMBERED = re.compile(r"(\d+)\W+[^\W\d].*")


def rating_order(levels: Sequence[Value]) -> list[int] | None:
    """The places of the labels from the lowest to the highest, if each has a rank of its own."""
    labels = [" ".join(str(level).casefold().split()) for level in levels]
    numbered = [_NUMBERED.fullmatch(label) for label in labels]
    rankings = [[int(each[1]) for each in numbered if each], _between_poles(labels)]
    for ladder in (each.split(", ") for each in _LADDERS):
        rankings.append([ladder.index(label) for label in labels if label in ladder])
    ranks = next((each for each in rankings if len(set(each)) == len(labels)), None)
    return sorted(range(len(labels)), key=ranks.__getitem__) if ranks else None


def _between_poles(labels: Sequence[str]) -> list[int]:
    """The ranks of labels such as "strongly disagree", "neutral" and "agree", on one stem."""
    ranks, stems = [], set()
    for label in labels:
        if _MIDDLE.fullmatch(label):
            ranks.append(0)
        elif found := _POLE.fullmatch(label):
            stems.add(found[3])
            ranks.append(_STRENGTHS[found[1] or ""] * (-1 if found[2] else 1))
    return ranks if len(stems) == 1 else []
