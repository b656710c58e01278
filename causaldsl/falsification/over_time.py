"""Tests of a model with `time`: in the units that no event has ended, or in dependent rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from causaldsl.data.serial import autocorrelations, bartlett_factor, linear_residuals
from causaldsl.data.table import Table
from causaldsl.falsification.result import Check
from causaldsl.independence.interface import z_from_p
from causaldsl.ir.indices import time_of
from causaldsl.ir.model import Model
from causaldsl.ir.timed_independences import events_until


def tested_over_time(
    model: Model,
    table: Table,
    claims: list[Check],
    tested: Callable[[list[Check], Table], list[Check]],
) -> list[Check]:
    """The claims about waves with events, or about a window, as `tested` finds them in rows."""
    assert model.time is not None
    if not model.time.waves:
        return [_in_dependent_rows(check, table) for check in tested(claims, table)]
    found: dict[Check, Check] = {}
    for rows, own in _by_survivors(model, table, claims):
        found |= dict(zip(own, tested([*own.values()], rows), strict=True))
    return [replace(found[claim], given=claim.given) for claim in claims]


def _by_survivors(
    model: Model, table: Table, claims: Iterable[Check]
) -> Iterator[tuple[Table, dict[Check, Check]]]:
    """The rows that are left at each wave, with each claim about them and its form there.

    The events before that wave are 0 in those rows, so they are no conditions.
    """
    groups: dict[frozenset[str], dict[Check, Check]] = defaultdict(dict)
    for claim in claims:
        last = max(time_of(name) or 0 for name in (claim.x, claim.y, *claim.given))
        ended = events_until(model, frozenset(n for n in claim.given if (time_of(n) or 0) < last))
        given = tuple(name for name in claim.given if name not in ended)
        groups[ended][claim] = replace(claim, given=given)
    for ended, own in groups.items():
        rows = table.where((table.select(sorted(ended)).values == 0).all(axis=1))
        read = {name for each in own.values() for name in (each.x, each.y, *each.given)}
        yield rows.select(sorted(read)), own


def _in_dependent_rows(check: Check, table: Table) -> Check:
    """The check with its z divided by the root of Bartlett's factor for the two residual series."""
    if check.p_value is None:
        return check
    values = table.select([check.x, check.y, *check.given]).values
    factor = bartlett_factor(*autocorrelations(linear_residuals(values[:, :2], values[:, 2:])).T)
    if factor == 1:
        return check
    return replace(check, p_value=math.erfc(z_from_p(check.p_value) / math.sqrt(2 * factor)))
