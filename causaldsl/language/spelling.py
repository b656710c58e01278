"""Names that are probably one name typed in two ways."""

import re
from collections.abc import Iterable, Iterator

from causaldsl.ir.indices import series_of
from causaldsl.ir.names import print_name, shown
from causaldsl.language.scope import SymbolTable

_NUMBERING = re.compile(r"\d+|(?<=[_. ])[^\W\d_]$")
_LONGEST = 40


def warn_of_near_duplicates(scope: SymbolTable) -> None:
    """Warn of each pair of look-alike names, unless the file declares both."""
    if scope.is_closed:
        return
    names = sorted(scope.variables, key=scope.variables.__getitem__)
    first_times = {series_of(name): name for name in reversed(names)}  # A series counts once.
    for stems, difference in _near_duplicates(dict.fromkeys(map(series_of, names))):
        pair = [first_times[stem] for stem in stems]
        first, second = sorted(pair, key=scope.variables.__getitem__)
        if not scope.declared.issuperset(pair):
            start, text = scope.variables[second], scope.text
            either = (second, first), (first, second)
            text.warn(
                text.word_at(start),
                f"{shown(second)} and {shown(first)} differ {difference}",
                "if they are two variables, declare both",
                [text.respelling(scope.variables[a], print_name(series_of(b))) for a, b in either],
            )


def _near_duplicates(names: Iterable[str]) -> Iterator[tuple[tuple[str, str], str]]:
    """Look-alike pairs, found by looking up each name's typos and never by comparing all pairs."""
    by_case: dict[str, str] = {}
    by_stem: dict[str, str] = {}
    for name in names:
        folded = name.casefold()
        if (other := by_case.setdefault(folded, name)) != name:
            yield (other, name), "only in case"
        elif len(name) <= _LONGEST:
            by_stem.setdefault(_NUMBERING.sub("", folded).rstrip("_. "), name)
    by_gap: dict[tuple[str, str], str] = {}
    for stem, name in by_stem.items():
        others = [by_stem[typo] for typo in _typos(stem) if typo in by_stem]
        # A different first letter makes a different word: height and weight.
        gaps = range(1, len(stem)) if len(stem) >= 5 else ()
        others += [by_gap.setdefault((stem[:i], stem[i + 1 :]), name) for i in gaps]
        if (twin := next((other for other in others if other != name), None)) is not None:
            yield (twin, name), "by one slip of the finger"


def _typos(stem: str) -> Iterator[str]:
    """The stem with a letter dropped, or two swapped. Short names are alike by chance."""
    if len(stem) >= 4:
        for i in range(len(stem)):
            yield stem[:i] + stem[i + 1 :]
            yield stem[:i] + stem[i : i + 2][::-1] + stem[i + 2 :]
