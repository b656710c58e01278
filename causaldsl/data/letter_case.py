"""Columns that are named as a model's variables are, but for upper and lower case."""

from collections import Counter
from collections.abc import Collection, Iterable

from causaldsl.ir.indices import series_of
from causaldsl.ir.model import Model


def case_variants(
    header: Collection[str], names: Iterable[str], taken: Iterable[str] = ()
) -> dict[str, str]:
    """The name that each column stands for, where that name has no column of its own.

    Nothing is matched where two columns or two names would do. The `taken` columns keep their own.
    """
    names = set(names)
    if not (absent := names.difference(header)):
        return {}
    spare = set(header).difference(names, taken)
    name_of, column_of = _unambiguous(absent), _unambiguous(spare)
    return {column_of[folded]: name for folded, name in name_of.items() if folded in column_of}


def variables_in(
    header: Collection[str], model: Model, taken: Iterable[str] = ()
) -> dict[str, str]:
    """`case_variants` of the observed variables, or of their series.

    Selection nodes and indicators of gaps need no column, so a near match is no sign of one.
    """
    observed = (name for name in model.graph.observed if name not in model.indicators)
    others = map(series_of, model.graph.nodes)
    return case_variants(header, map(series_of, observed), [*others, *taken])


def _unambiguous(names: Collection[str]) -> dict[str, str]:
    counts = Counter(map(str.casefold, names))
    return {name.casefold(): name for name in names if counts[name.casefold()] == 1}
