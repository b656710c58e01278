"""The score that fits a table, from the order of its levels, its outliers, skew and curves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causaldsl.data.table import Column, Table
from causaldsl.discovery.preparation.levels import with_ordered_levels
from causaldsl.discovery.preparation.outliers import without_wild_values
from causaldsl.discovery.preparation.shape import (
    RelationShape,
    line_means,
    shape_of,
    straightest_when_pooled,
)
from causaldsl.discovery.registry import SCORE_BY_MAKEUP
from causaldsl.errors import first_few
from causaldsl.ir.names import print_name
from causaldsl.kernels.arrays import Flags
from causaldsl.runtime.progress import ProgressMonitor

_SAMPLED_CELLS, _SAMPLED_ROWS = 600_000, (1_000, 6_000)
_SAMPLED_COLUMNS, _LISTED, _FEW_LEVELS = 300, 8, 4
# With a greater share of quantities, additive effects serve better than full tables.
_FEW_QUANTITIES = {"conditional-bic": 1 / 3, "bdeu": 1 / 2}
_MANY_SCALES = 1 / 4


class Survey(NamedTuple):
    """The table to search, the score that fits it, and what was seen."""

    table: Table
    score: str
    observations: list[str]


def survey(table: Table, monitor: ProgressMonitor) -> Survey:
    """Look at the data. Wild values become gaps, and ordered levels ordinal."""
    monitor.begin("looking at the data", 1)
    if not (derived := dict(table.derived)):
        return _survey(table, monitor)
    rest, score, seen = _survey(table.without(derived), monitor)
    columns, values = [*table.columns], table.values.copy(order="F")
    values[:, places := table.places_of(rest.names)] = rest.values
    for place, column in zip(places, rest.columns, strict=True):
        columns[place] = column
    has_missing = table.has_missing or rest.has_missing
    whole = replace(table, columns=tuple(columns), values=values, has_missing=has_missing)
    return Survey(whole, score, seen)


def survey_of_regimes(
    table: Table, regimes: Sequence[Flags], monitor: ProgressMonitor, *, needs_score: bool
) -> tuple[Table, str | None, list[str]]:
    """The table with gaps for what is wild within a regime, and the score that fits the first."""
    standard = np.zeros(table.values.shape)
    for rows in regimes:
        own = table.values[rows]
        own -= line_means(own.T)
        own /= np.maximum(line_means(abs(own).T), 1e-300)
        standard[rows] = own
    tame, wild = without_wild_values(replace(table, values=standard))
    if wild:
        values = np.where(np.isnan(tame.values), np.nan, table.values)
        table = replace(table, values=values, has_missing=True)
    if not needs_score:
        return table, None, _about_wild(wild)
    typical = table.where(regimes[0])
    is_constant = np.fmax.reduce(typical.values) == np.fmin.reduce(typical.values)
    typical = typical.without([*np.array(table.names)[is_constant], *dict(table.derived)])
    _, score, seen = _survey(typical, monitor)
    # Only full tables show a change that leaves a category's shares as they were.
    has_few_levels = all(0 < len(column.levels) <= _FEW_LEVELS for column in table.columns)
    is_ranked = score == "copula-bic" and table.makeup == "continuous" and not table.derived
    if typical.makeup != table.makeup or has_few_levels:
        score, seen = SCORE_BY_MAKEUP[table.makeup], []
    elif is_ranked and (straight := straightest_when_pooled(table, regimes)):
        seen = ["skewed amounts, which are taken in logarithms"] * (straight is not table)
        table, score = straight, "gaussian-bic"
    return table, score, [*_about_wild(wild), *seen]


def _survey(table: Table, monitor: ProgressMonitor) -> Survey:
    table, seen = tamed(table)
    counting = "bdeu" if table.makeup == "categorical" else "conditional-bic"
    if _are_few([c for c in table.columns if len(c.levels) not in (1, 2)], table, counting):
        return Survey(table, counting, seen)  # Whichever of them have an order.
    typed, ordered = with_ordered_levels(table, _sample(table))
    unordered = set(typed.unordered)
    quantities = [
        c for c in typed.columns if len(c.levels) not in (1, 2) and c.name not in unordered
    ]
    if _are_few(quantities, table, counting):
        return Survey(table, counting, seen)
    continuous = sum(not column.levels for column in table.columns)
    is_counted = continuous <= _FEW_QUANTITIES["conditional-bic"] * len(table.names)
    shape, is_narrow = RelationShape("straight"), len(table.names) <= _SAMPLED_COLUMNS
    if len(sample := sorted(c.name for c in quantities)[:_SAMPLED_COLUMNS]) > 1:
        shape = shape_of(
            _sample(typed).select(sample), monitor, slight_curves=is_narrow and not is_counted
        )
    if shape.form == "curved" and is_counted:
        return Survey(table, counting, seen)
    if ordered:
        seen.append(f"levels in an order, like ratings: {listed(ordered)}")
    if shape.form == "curved" and is_narrow:
        seen.append(
            f"curved relations, most of all between {' and '.join(map(print_name, shape.columns))}"
        )
        return Survey(typed, "basis-bic", seen)
    if shape.form == "skewed":
        seen.append(
            f"far from normal, with relations that are straighter in ranks: {listed(shape.columns)}"
        )
    if shape.form != "straight" or any(c.scale == "ordinal" for c in typed.columns):
        return Survey(typed, "copula-bic", seen)
    return Survey(table, "gaussian-bic" if table.makeup == "continuous" else "mixed-bic", seen)


def _are_few(quantities: list[Column], table: Table, counting: str) -> bool:
    """Whether the score that counts suits the table in spite of them."""
    # Full tables over several long scales are too sparse to show which way an arrow points.
    scales = sum(len(column.levels) > _FEW_LEVELS for column in quantities)
    has_scales = counting == "bdeu" and scales >= max(2, _MANY_SCALES * len(table.names))
    return len(quantities) <= _FEW_QUANTITIES[counting] * len(table.names) and not has_scales


def tamed(table: Table) -> tuple[Table, list[str]]:
    """The table with gaps for its wild values, and the observation if it had any."""
    table, wild = without_wild_values(table)
    return table, _about_wild(wild)


def _about_wild(wild: Mapping[str, int]) -> list[str]:
    counted = first_few([f"{print_name(name)} ({n})" for name, n in sorted(wild.items())], _LISTED)
    return [f"values far from all others, taken as missing: {counted}"] if wild else []


def listed(names: Iterable[str]) -> str:
    """The first few names, for an observation."""
    return first_few([*map(print_name, sorted(names))], _LISTED)


def _sample(table: Table) -> Table:
    """Rows from all through the table."""
    rows = int(np.clip(_SAMPLED_CELLS // len(table.names), *_SAMPLED_ROWS))
    if table.rows <= rows:
        return table
    return replace(table, values=table.values[np.linspace(0, table.rows - 1, rows).astype(int)])
