"""The table of a model with waves, with a row for each unit and columns such as `dose[2]`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from causaldsl.data.cells import Cells
from causaldsl.data.letter_case import case_variants
from causaldsl.data.series import Series, read_series
from causaldsl.data.table import Column, Table
from causaldsl.data.times import moments_of
from causaldsl.errors import DataError
from causaldsl.ir.indices import Indexed, indexed, series_of
from causaldsl.ir.model import Kind, Model
from causaldsl.ir.names import listing, print_name, shown
from causaldsl.kernels.arrays import Floats, Indices

_NO_EVENT = ("0", "no", "n", "false", "f")
_SUFFIX = r"(?:\[(\d+)\]|[._ ]?(?i:w|t|v|wave|visit)?[._ ]?(\d+))"


def by_unit(
    cells: Cells, model: Model, wanted: Collection[str], kinds: Mapping[str, Kind]
) -> Cells | Table:
    """A wide table with its columns renamed, or a long one turned round."""
    assert model.time is not None
    assert model.time.waves is not None
    series = {own.series for own in map(indexed, model.graph.observed) if own}
    cells = cells.renamed(_in_case_of_model(cells.names, series, model, wanted))
    waves, options = model.time.waves, cells.options
    _check_coding(cells, model.time.events)
    if options.time or options.unit or not series.isdisjoint(cells.names):
        names = {*map(series_of, wanted)}.intersection(cells.names)
        long = read_series(cells, kinds, names, numbering=partial(_wave_numbers, waves))
        if not (long.time and long.unit):
            column = shown(min(series.intersection(cells.names) or series))
            raise DataError(
                f"the table has the column {column} "
                "and so a row for each wave; name its columns of units and of times, with --unit "
                "and --time (unit=, time=)"
            )
        return _turned(_within(long, waves), wanted, waves)
    return cells.renamed(_wide_names(cells.names, series, model, waves))


def _in_case_of_model(
    header: Sequence[str], series: Collection[str], model: Model, wanted: Collection[str]
) -> dict[str, str]:
    """New names for the columns, wide or long, that differ from the model's in letter case."""
    spellings, taken = {*model.graph.observed}.difference(model.indicators), {*wanted}
    for each in series:
        pattern = f"{re.escape(each)}(?:{_SUFFIX})?"
        if exact := [column for column in header if re.fullmatch(pattern, column)]:
            taken.update(exact)
        else:
            near = (column for column in header if re.fullmatch(pattern, column, re.IGNORECASE))
            spellings.update(each + column[len(each) :] for column in near)
    return case_variants(header, spellings, [*taken, *model.graph.nodes])


def _check_coding(cells: Cells, events: Collection[str]) -> None:
    """Refuse an event that is not 0 and 1. Which of two other codes is the event cannot be told."""
    for event in sorted(events):
        pattern = re.compile(f"{re.escape(event)}(?:{_SUFFIX})?")
        places = [j for j, name in enumerate(cells.names) if pattern.fullmatch(name)]
        found: set[str] = set()
        for j in places:
            labels, values = cells.labels.get(cells.names[j]), cells.values[:, j]
            numbers = (f"{each:g}" for each in np.unique(values[~np.isnan(values)]))
            texts = labels.texts if labels else numbers
            found.update(re.sub(r"[.,]0+$", "", each.casefold()) for each in texts)
        if found in ({"1"}, {"1", "2"}) or (len(found) == 2 and found.isdisjoint(_NO_EVENT)):
            raise DataError(
                f"the event {shown(event)} has the values {listing(sorted(found))}; write 1 at the "
                "wave at which it happens, 0 where it has not yet, and a blank where unknown"
            )


def _within(long: Series, waves: range) -> Series:
    """Without the rows of other times, and so without the units that have only those."""
    if (is_kept := long.steps < len(waves)).all():
        return long
    order = f"{long.table.order}; {np.count_nonzero(~is_kept):,} rows of other times are not read"
    table = replace(long.table, values=long.table.values[is_kept], order=order)
    units = np.unique(long.units[is_kept], return_inverse=True)[1]
    return replace(long, table=table, steps=long.steps[is_kept], units=units)


def _matched(found: Sequence[float], waves: range, where: str) -> dict[float, int]:
    """The wave of each of a table's times: its own number or else, with as many, its rank."""
    if set(found) <= set(waves) or set(waves) <= set(found):
        return {each: int(each) for each in found if each in waves}
    if len(found) == len(waves):
        return dict(zip(sorted(found), waves, strict=True))
    raise DataError(
        f"the model has the waves {waves[0]} to {waves[-1]}, and {where} {len(found):,} other "
        "times; number the table's waves as the model does"
    )


def _wave_numbers(waves: range, cells: Cells, name: str) -> Indices:
    """Each row's place among the waves. Other times come after them, and are not read."""
    distinct, places = np.unique(moments_of(cells, name)[0], return_inverse=True)
    wave_of = _matched(distinct.tolist(), waves, f"column {shown(name)} has")
    numbers = [
        wave_of.get(each, waves.stop + k) - waves[0] for k, each in enumerate(distinct.tolist())
    ]
    return np.array(numbers, np.int64)[places]


def _turned(long: Series, wanted: Collection[str], waves: range) -> Table:
    table, columns, values = long.table, list[Column](), list[Floats]()
    for name in sorted(wanted):
        if series_of(name) not in table.names:
            continue
        [place] = table.places_of([series_of(name)])
        own, turned = table.values[:, place], np.full(long.unit_count, np.nan)
        rows = long.steps == at.time - waves[0] if (at := indexed(name)) else ~np.isnan(own)
        if at and not rows.any():
            raise DataError(f"the model has a wave {at.time}, and no row of the table does")
        turned[long.units[rows]] = own[rows]
        if at is None and (turned[long.units[rows]] != own[rows]).any():
            raise DataError(
                f"{shown(name)} changes within a unit, and the model takes it as the same at all "
                f"times; write {print_name(name)}[t] there, or keep only its first value"
            )
        columns.append(table.columns[place]._replace(name=name))
        values.append(turned)
    wide = np.array(values).T
    return replace(
        table,
        columns=tuple(columns),
        values=wide,
        has_missing=bool(np.isnan(wide).any()),
        groups=(),
    )


def _wide_names(
    header: Sequence[str], series: Collection[str], model: Model, waves: range
) -> dict[str, str]:
    """The variable that each of a series' columns holds."""
    found: dict[str, tuple[str, int]] = {}
    for each in sorted(series, key=len):  # `x11` is wave 1 of x1, if there is such a series.
        pattern = re.compile(re.escape(each) + _SUFFIX)
        for column in header:
            if (match := pattern.fullmatch(column)) and (
                indexed(column) or column not in model.graph
            ):
                found[column] = each, int(match[1] or match[2])
    wave_of = _matched(sorted({number for _, number in found.values()}), waves, "the columns have")
    names = {c: Indexed(each, wave_of[k]).name for c, (each, k) in found.items() if k in wave_of}
    for name in set(names.values()):
        if (twins := [column for column in names if names[column] == name])[1:]:
            raise DataError(f"the columns {listing(twins)} may each be {shown(name)}; keep one")
    return names
