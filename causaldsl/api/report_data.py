"""What data add to a report: the tests, the sample by arm, and the estimates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from causaldsl.api.estimate_options import chosen_keywords, options_for
from causaldsl.api.estimation import estimate_each
from causaldsl.api.fitting import falsify
from causaldsl.data.description import SampleDescription, describe_sample
from causaldsl.data.options import KEYWORDS, ReadOptions
from causaldsl.data.read import RowsOverTime, header_of, open_cells, open_table, read_table
from causaldsl.data.sources import describe, file_of, is_same_table, tables_for
from causaldsl.data.table import Table
from causaldsl.errors import UsageError
from causaldsl.falsification.bearing import bears_on
from causaldsl.falsification.result import Check, Falsification
from causaldsl.identification.result import Identification
from causaldsl.ir.indices import lag_of
from causaldsl.ir.model import Model, roles_in
from causaldsl.ir.queries import Query
from causaldsl.ir.sources import Source
from causaldsl.limits import current_limits
from causaldsl.reporting.report import QueryReport, Report, attempt


def with_data(
    report: Report, data: Any, queries: Sequence[Query], keywords: Mapping[str, Any]
) -> Report:
    """The report with all that its tables give. `keywords` are those of `estimate`."""
    model, chosen = report.model, chosen_keywords(keywords)
    options = [options_for(model, query, chosen) for query in queries]
    readings = [each.reading for each in options]
    reading, *others = readings or [ReadOptions.of({k: chosen[k] for k in {*chosen} & {*KEYWORDS}})]
    if any(other != reading for other in others):
        raise UsageError(
            "the queries' `using` read the table in different ways, and a report reads it once; "
            "give each the same na, zero, decimal, separator, encoding and totals"
        )
    settings = [each.settings for each in options]
    design = {name for s in settings for name in (s.weights, s.clusters, s.frequencies) if name}
    tables, absent = _open_tables(model, data, design, reading)
    given = {describe(model, source): table for source, table in tables.items()}

    tests: dict[str, Falsification | str] = {describe(model, s): why for s, why in absent.items()}
    for source, table in tables.items():
        alone = replace(model, sources=(source,))
        tests[describe(model, source)] = attempt(partial(falsify, alone, table))
    checks = (
        check for each in tests.values() if not isinstance(each, str) for check in each.checks
    )
    failed = [check for check in checks if check.status == "rejected"]

    bare = replace(model, sources=tuple(replace(each, file=None) for each in model.sources))
    answers = [
        _with_objections(replace(_estimated(answer, bare, given, chosen), settings=own), failed)
        for answer, own in zip(report.answers, settings, strict=True)
    ]
    frequencies = next((each.frequencies for each in settings if each.frequencies), None)
    described = {
        name: attempt(partial(_sample, model, table, queries, frequencies))
        for name, table in sorted(given.items())
    }
    samples = {name: s for name, s in described.items() if isinstance(s, SampleDescription)}
    return replace(
        report, tests=dict(sorted(tests.items())), answers=tuple(answers), samples=samples
    )


def _estimated(
    answer: QueryReport, model: Model, tables: Mapping[str, Any], chosen: Mapping[str, Any]
) -> QueryReport:
    if not (tables and isinstance(verdict := answer.identification, Identification)):
        return answer
    found = attempt(lambda: estimate_each(model, tables, [verdict.asked], chosen)[0])
    return replace(answer, estimate=found)


def _with_objections(answer: QueryReport, failed: Sequence[Check]) -> QueryReport:
    """Failed tests beyond the report's limit are not looked into, and so count against it."""
    if not isinstance(verdict := answer.identification, Identification):
        return answer
    most = current_limits().report_entries
    bearing = [check for check in failed[:most] if bears_on(check, verdict, answer.adjusted)]
    return replace(answer, objections=(*bearing, *failed[most:]))


def _sample(
    model: Model, opened: Any, queries: Sequence[Query], frequencies: str | None
) -> SampleDescription | None:
    """The outcomes last. The arms are those of the queries' treatment, if they share one."""
    roles = [roles_in(model, query.formula) for query in queries]
    treatments = frozenset.intersection(*(x for x, _ in roles)) if roles else frozenset[str]()
    outcomes = {name for x, y in roles for name in y - x}
    if isinstance(opened, RowsOverTime):
        now = [name for name in model.graph.observed if not lag_of(name)]
        opened = open_table(opened, model, now, opened.cells.options)
    present = set(header_of(opened))
    wanted = present.intersection([*model.graph.observed, frequencies])
    table = read_table(opened, model, only=wanted)
    if not isinstance(table, Table):
        return None
    units = np.ones(table.rows)
    if frequencies in table.names:
        units = np.nan_to_num(table.select([str(frequencies)]).numbers()[:, 0])
    names = [name for name in model.graph.observed if name in table.names]
    treatment = min(treatments) if len(treatments) == 1 else None
    return describe_sample(table, sorted(names, key=outcomes.__contains__), treatment, units)


def _open_tables(
    model: Model, data: Any, design: Collection[str], options: ReadOptions
) -> tuple[dict[Source, Any], dict[Source, str]]:
    """Each table, read once. Without `data`, a file that the model names may be absent."""
    wanted, columns = tables_for(model, data), {*model.graph.nodes, *design}
    tables: dict[Source, Any] = {}
    absent: dict[Source, str] = {}
    for source, table in wanted.items():
        named = file_of(model, source)
        if data is None and named and not named.exists():
            absent[source] = "the file that the model names is not there"
        elif model.time:
            tables[source] = RowsOverTime(
                open_cells(table, options, options.kinds_with(model.kind_of).values())
            )
        else:
            twins = (tables[other] for other in tables if is_same_table(wanted[other], table))
            tables[source] = next(twins, None) or open_table(table, model, columns, options)
    return tables, absent
