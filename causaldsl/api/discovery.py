"""Causal discovery: from a table to a graph."""

from typing import Any

from causaldsl.discovery.options import whole_number
from causaldsl.discovery.registry import METHODS
from causaldsl.discovery.result import Discovery
from causaldsl.discovery.workers import start_workers
from causaldsl.errors import UsageError, unknown
from causaldsl.lazy import resolve
from causaldsl.tables.read import read_table


def discover(
    data: Any,
    method: str = "pc",
    *,
    knowledge: object = None,
    seed: int = 0,
    threads: int | None = None,
    **options: object,
) -> Discovery:
    """Find the causal graphs that fit a table.

    `data` is a path, an open file, a pandas or Polars frame, or a 2-D array, whose columns are
    named x0, x1 and so on. "pc" takes the options `alpha` (0.01), `test` ("fisher-z") and `depth`
    (the largest conditioning set; by default no bound). It draws nothing at random, so `seed` has
    no effect on it. `threads` defaults to all cores and never changes the result.
    """
    if str(method) not in METHODS:
        raise unknown("method", str(method), METHODS)
    search = resolve(METHODS[method].reference)
    if knowledge is not None:
        raise UsageError(f"{method} cannot use knowledge yet; run it without")
    for option in options:
        if option not in search.__kwdefaults__:
            known = ", ".join(search.__kwdefaults__)
            raise UsageError(f"{method} has no option '{option}'; its options are {known}")
    whole_number("seed", seed, 0)
    threads = None if threads is None else whole_number("threads", threads, 1)
    table = read_table(data)
    with start_workers(threads) as workers:
        discovery: Discovery = search(table, workers, **options)
    return discovery
