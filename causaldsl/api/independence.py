"""One test of conditional independence on a table."""

from typing import Any, Unpack
from unicodedata import normalize

from causaldsl.api.arguments import Names, as_set, check_disjoint
from causaldsl.api.models import ModelLike, as_model
from causaldsl.discovery.ci.choice import choose_test
from causaldsl.discovery.ci.result import Independence
from causaldsl.discovery.options import whole_number
from causaldsl.discovery.workers import Workers
from causaldsl.errors import UsageError
from causaldsl.tables.options import ReadKeywords, ReadOptions
from causaldsl.tables.read import read_table
from causaldsl.tables.table import Table


def independence_test(
    data: Any,
    x: str,
    y: str,
    given: Names = (),
    test: str | None = None,
    *,
    model: ModelLike | None = None,
    rows: int | None = None,
    seed: int = 0,
    **reading: Unpack[ReadKeywords],
) -> Independence:
    """Test whether the columns x and y are independent, given some others.

    Without `test`, the kinds of these columns choose one. `model` may declare the kinds, and `rows`
    is the sample size of a bare covariance matrix. Rows where one of the columns is missing are
    left out. Only "kernel" and "hsic" use `seed`. For `reading`, see docs/tables.md.
    """
    (x,), (y,), conditions = _one(x, "x"), _one(y, "y"), _columns(given, "given")
    check_disjoint(x=frozenset([x]), y=frozenset([y]), given=conditions)
    names = x, y, *sorted(conditions)
    model = None if model is None else as_model(model)
    options = ReadOptions.of(reading)
    table = read_table(data, model, rows=rows, only=names, options=options).select(names)
    chosen = choose_test(table, test, Workers(), whole_number("seed", seed, 0))
    places = [chosen.names.index(name) for name in names]
    found = chosen.measure(min(places[:2]), max(places[:2]), tuple(places[2:]))
    empty = table.rows_dropped if isinstance(table, Table) else 0
    return Independence(
        x,
        y,
        names[2:],
        chosen.name,
        found.statistic,
        found.degrees,
        found.score,
        found.effect,
        chosen.effect_name,
        tuple((column.name, column.scale) for column in table.columns),
        found.rows,
        table.rows + empty - found.rows,
        table.summary,
    )


def _columns(names: Names, role: str) -> frozenset[str]:
    return frozenset(normalize("NFC", name) for name in as_set(names, role))


def _one(name: Names, role: str) -> frozenset[str]:
    columns = _columns(name, role)
    if len(columns) != 1:
        raise UsageError(f"{role} must be one column, and it has {len(columns)}")
    return columns
