"""Which rows come from which experiment: by a table's columns, or a model's `data` statements."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from causaldsl.data.stacking import stacked
from causaldsl.data.summary import SetAside
from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError, UsageError, unknown
from causaldsl.ir.formulas import has_labels
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.ir.sources import Source
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.limits import current_limits, limit_error

_UNTREATED = (
    *("control", "ctrl", "baseline", "obs", "observational", "untreated", "none", "0"),
    *("placebo", "sham", "vehicle", "wt", "wildtype"),
)


class Experiment(NamedTuple):
    """Its `rows`, the variables that it `sets`, and others that it is known to affect directly."""

    name: str
    rows: Flags
    sets: frozenset[str] = frozenset()
    differs: frozenset[str] = frozenset()


class Pooled(NamedTuple):
    """The variables, and the experiments. The rows in none are the `baseline`, if it has a name."""

    table: Table
    experiments: list[Experiment]
    baseline: str | None = None


def pooled_by_columns(
    table: Table, columns: Sequence[str], targets: Mapping[str, Collection[str]]
) -> Pooled:
    """One column has a value for each experiment. Of several, each has 1 in its own rows."""
    labels, rest = table.select(columns), table.without(columns)
    if labels.has_missing:
        blank = [name for name in columns if not labels.is_complete([name]).all()]
        raise DataError(
            f"the environment {listing(blank)} is blank in {(~labels.is_complete()).sum():,} rows; "
            "if those had no experiment, give them a value such as control or 0"
        )
    is_named = set(map(str, targets)) <= set(columns)  # A lone flag may go by its values instead.
    are_flags = len(columns) > 1 or (is_named and _is_flag(labels.columns[0], labels.numbers()))
    rows_of = _by_flag(labels) if are_flags else _by_value(labels)
    known = {_level_called(key, rows_of): frozenset(own) for key, own in targets.items()}
    if strangers := set().union(*known.values()).difference(rest.names):
        raise UsageError(f"in the targets: {unknown('column', min(strangers), rest.names)}")
    experiments = [Experiment(k, rows, known.get(k, frozenset())) for k, rows in rows_of.items()]
    if are_flags:
        return Pooled(rest, experiments)
    return _with_baseline(rest, experiments, [name for name, own in known.items() if not own])


def _by_value(labels: Table) -> dict[str, Flags]:
    [column], codes = labels.columns, labels.values[:, 0]
    values = np.unique(codes).tolist()
    if len(values) == 1:
        raise DataError(f"the environment {column.name!r} has one value; leave the option out")
    if len(values) > (most := current_limits().environments):
        message = f"the environment {column.name!r} has {len(values):,} values"
        raise limit_error("environments", f"{message}, and the limit is {most:,}")
    names = (column.levels[int(each)] if column.levels else each for each in values)
    rows_of = {_spelt(name): codes == value for name, value in zip(names, values, strict=True)}
    if lone := [name for name, rows in rows_of.items() if rows.sum() == 1]:
        raise DataError(
            f"the environment {listing(lone)} has one row; correct its spelling, or drop the row"
        )
    return rows_of


def _by_flag(labels: Table) -> dict[str, Flags]:
    for column, values in zip(labels.columns, labels.numbers().T, strict=True):
        if not _is_flag(column, values):
            raise DataError(
                f"each of several environments must hold both 0 and 1, and {column.name!r} does "
                "not; or give one column, with a value for each experiment"
            )
    flags = dict(zip(labels.names, labels.numbers().T == 1, strict=True))
    for a, b in combinations(flags, 2):
        if (flags[a] == flags[b]).all():
            raise DataError(
                f"the environments {a!r} and {b!r} have the same rows; give one of them"
            )
    return flags


def _is_flag(column: Column, values: Floats) -> bool:
    return not has_labels(column.levels) and {*np.unique(values)} == {0, 1}


def _spelt(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _level_called(key: object, levels: Collection[str]) -> str:
    if (name := _spelt(key)) not in levels:  # A column of true and false is read as 1 and 0.
        name = {"true": "1", "false": "0"}.get(name.casefold(), name)
    if name not in levels:
        raise UsageError(f"in the targets: {unknown('environment', name, sorted(levels))}")
    return name


def _with_baseline(table: Table, experiments: list[Experiment], stated: Sequence[str]) -> Pooled:
    """That which is `stated` to set nothing, or is named so, or is alone in having no targets.

    Of more than two that could be it, a score finds the one that needs no targets. Tests cannot,
    and take the last, so that is made the nearest to all the others.
    """
    plain = sorted((each for each in experiments if not each.sets), key=lambda e: -e.rows.sum())
    named = [each for each in plain if each.name.casefold() in _UNTREATED]
    marked = [each for each in plain if each.name in stated] or named
    if not plain:
        return Pooled(table, experiments)
    is_known = bool(marked) or len(plain) == 1 or len(experiments) == 2
    baseline = (marked or plain)[0] if is_known else _medoid(table, plain)
    others = [each for each in experiments if each is not baseline]
    return Pooled(table, others, baseline.name) if is_known else Pooled(table, [*others, baseline])


def _medoid(table: Table, experiments: Sequence[Experiment]) -> Experiment:
    """By Mahalanobis distances between their means."""
    values = np.nan_to_num(table.values - np.nanmean(table.values, axis=0))
    whitened = np.linalg.qr(values)[0]
    means = np.array([whitened[each.rows].mean(axis=0) for each in experiments])
    distances = np.linalg.norm(means[:, None] - means, axis=2).sum(axis=1)
    return experiments[int(np.argmin(distances.round(9)))]


def pooled_by_sources(model: Model, tables: Mapping[Source, Table]) -> Pooled:
    """Sources with the same actions and domain are one experiment."""
    names = [
        n for n in next(iter(tables.values())).names if all(n in t.names for t in tables.values())
    ]
    if any(source.given for source in tables):
        raise UsageError("discover takes no data that are given a condition or a selection")
    whole = stacked([table.select(names) for table in tables.values()])
    partial = sorted({name for table in tables.values() for name in table.names}.difference(names))
    aside = (SetAside(name, "not in every source") for name in partial)
    whole = replace(whole, set_aside=(*whole.set_aside, *aside))
    place = np.repeat(np.arange(len(tables)), [table.rows for table in tables.values()])
    differs, experiments = {each.name: each.differs for each in model.domains}, []
    for domain, do in dict.fromkeys((source.domain, source.do) for source in tables):
        own = [k for k, source in enumerate(tables) if (source.domain, source.do) == (domain, do)]
        action = f"do({', '.join(sorted(do))})" if do else ""
        if name := f"{domain or ''} {action}".strip():
            known = differs.get(domain or "", frozenset())
            experiments.append(Experiment(name, np.isin(place, own), do, known))
    if len(experiments) + any(not (s.do or s.domain) for s in tables) < 2:
        raise UsageError("the model's data are from one regime; give that table, with no model")
    return Pooled(whole, experiments)
