"""From series as they were read to one search: its lags, columns, knowledge and method."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from causaldsl.data.series import Series
from causaldsl.data.stationarity import rows_per_block
from causaldsl.data.summary import SetAside
from causaldsl.data.table import Table
from causaldsl.discovery.default import MethodChoice, Requirements, default_method, named_method
from causaldsl.discovery.knowledge.editing import without_variables
from causaldsl.discovery.plan import SearchPlan, with_score
from causaldsl.discovery.preparation.columns import participants
from causaldsl.discovery.preparation.survey import listed, tamed
from causaldsl.discovery.registry import METHODS
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.series.calendar import with_calendar_arrows
from causaldsl.discovery.series.detrending import as_numbers, detrended
from causaldsl.discovery.series.screening import most_lags, screen
from causaldsl.discovery.series.window import as_process, known_in_window
from causaldsl.errors import UsageError
from causaldsl.ir.indices import series_of, shown_name
from causaldsl.ir.model import Model
from causaldsl.limits import current_limits, limit_error
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers

_MOST_LEVELS, _USUAL_LAGS = 4, 2


def series_method(required: Requirements, named: MethodChoice | None) -> MethodChoice:
    """The `named` method if it takes lags, or else the default for what is asked."""
    if named is None:
        method, reason = (
            "boss",
            "it makes the fewest errors on series, if no common cause is hidden",
        )
        if required.latents:
            method, reason = "svar-gfci", "it allows for hidden common causes in series"
        elif not required.options.keys() <= METHODS["boss"].options.keys():
            method, reason = "pcmci+", "the options are those of a search by tests"
        if required.evidence:
            method, reason = (
                "fci" if required.latents else "pc",
                "it keeps the tests that explain it",
            )
        return named_method(method, required)._replace(reason=reason)
    if not METHODS[named.method].window:
        able = ", ".join(name for name, each in METHODS.items() if each.window)
        raise UsageError(f"{named.method} takes no lags; name no method, or one of {able}")
    return named


def plan_series_search(
    series: Series,
    lags: int | None,
    knowledge: Model | None,
    needed: Collection[str],
    choice: MethodChoice,
    running: tuple[int, Workers, ProgressMonitor],
    *,
    is_resampled: bool,
) -> SearchPlan:
    """A search for edges that span up to `lags` steps. With None, the data choose how many."""
    entry = METHODS[choice.method]
    if knowledge and knowledge.forbidden and entry.latents:
        raise UsageError(f"{choice.method} cannot honour 'forbid'; it takes arrows and tiers")
    _check_size(series, entry.window * (lags or 1))
    series, seen = _participants(
        series, needed, is_open=choice.options.keys().isdisjoint(["score", "test"])
    )
    if knowledge:  # What it says of a column is left to the search.
        needed = {*needed, *map(series_of, knowledge.graph.nodes)}
    source, taken_out = detrended(
        series, lags or min(most_lags(series), _USUAL_LAGS), needed, latents=entry.latents
    )
    seen, score, warnings = [*seen, *taken_out], None, list[str]()
    if lags is None or (entry.uses_score and "score" not in choice.options):
        found = screen(source, lags, *running)
        if lags is None:
            seen.append(f"no clear effect that takes over {found.lags} steps, so lags is that")
        elif found.longest and found.lags > lags and not entry.latents:
            warnings.append(
                f"{' seems to affect '.join(map(shown_name, found.longest))}, which is beyond the "
                f"lags searched, so some edges may only stand in for it; give lags {found.lags}"
            )
        lags, score, seen = lags or found.lags, found.score, [*seen, *found.seen]
        source = source.with_worth(found.volatile)
    table = source.table(lags, entry.window * lags)
    if is_resampled:
        table = replace(
            table, block_rows=min(rows_per_block(source.series, lags), table.rows // 10)
        )
    if choice.reason and entry.uses_score:
        choice = choice._replace(options=_by_size(table, score) | choice.options)
    if score and choice.options.keys().isdisjoint(["score", "test"]):
        choice = choice._replace(options=with_score(choice, score, table))
    gone = dict(table.set_aside)
    if knowledge:
        knowledge = without_variables(
            knowledge, [n for n in knowledge.graph.nodes if series_of(n) in gone]
        )
    known = known_in_window(knowledge, table)

    def finish(found: Discovery) -> Discovery:
        return with_calendar_arrows(as_process(found), source)

    return SearchPlan(choice, table, known, (*warnings, *seen), (), warnings, finish)


def _check_size(series: Series, depth: int) -> None:
    if (count := len(series.table.names) * (depth + 1)) > (most := current_limits().boss_variables):
        message = f"these series and lags make {count:,} columns, and a search takes {most:,}"
        raise limit_error("boss_variables", message)


def _participants(
    series: Series, needed: Collection[str], *, is_open: bool
) -> tuple[Series, list[str]]:
    """Without the columns that cannot take part and, if the data choose, without wild values."""
    table = participants(series.table, None, needed, takes_levels=False).table
    aside = [SetAside(name, f"follows exactly from {listed(own)}") for name, own in table.derived]
    table = replace(table.without(dict(aside)), derived=(), set_aside=(*table.set_aside, *aside))
    # A table of counts at several lags would be nearly empty. If they are codes, a curve shows it.
    is_count = [
        len(c.levels) > _MOST_LEVELS and not (c.declared or c.is_category) for c in table.columns
    ]
    if is_open and any(is_count):
        table = as_numbers(table, np.array(is_count), table.numbers())
    table, seen = tamed(table) if is_open else (table, [])
    return replace(series, table=table), seen


def _by_size(table: Table, score: str | None) -> dict[str, object]:
    """The penalty and restarts that so many columns call for."""
    options = default_method(table, Requirements({}, may_be_exact=False), score)
    return options.options if options.method == "boss" else {**options.options, "restarts": 0}
