"""Running a method by name: the checks that its registry entry calls for, and then its function."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from causaldsl.data.table import Table
from causaldsl.discovery.context import DataOrOracle, SearchContext, variables_of
from causaldsl.discovery.derived import (
    arrows_into_derived,
    search_with_merged_dummies,
    search_without_derived,
    takes_derived,
)
from causaldsl.discovery.knowledge.background import Knowledge, check_knowledge
from causaldsl.discovery.knowledge.editing import with_required
from causaldsl.discovery.registry import METHODS, DiscoveryMethod
from causaldsl.discovery.result import Discovery
from causaldsl.errors import DataError, UsageError
from causaldsl.ir.model import Model
from causaldsl.ir.names import listing
from causaldsl.lazy import resolve
from causaldsl.limits import limit_error
from causaldsl.runtime.device import require_gpu
from causaldsl.runtime.progress import ProgressMonitor
from causaldsl.runtime.threads import Workers


def checked_options(method: str, given: Mapping[str, object]) -> dict[str, Any]:
    """Each of the method's options in its usual form, with its default if it is not given."""
    declared = METHODS[method].options
    for name in given:
        if name not in declared:
            known = ", ".join([*declared, "time_limit"])
            raise UsageError(f"{method} has no option '{name}'; its options are {known}")
    options = {name: option.checked(given.get(name)) for name, option in declared.items()}
    if options.get("device") == "cuda":
        require_gpu()
    return options


def run_method(
    method: str,
    source: DataOrOracle,
    options: Mapping[str, object],
    knowledge: Model | None,
    seed: int,
    workers: Workers,
    monitor: ProgressMonitor,
) -> Discovery:
    """Run one search. Its `orient` is a model, an earlier result, or "pc" to run PC first."""

    def search(table: Table, known: Model | None) -> Discovery:
        return run_method(method, table, options, known, seed, workers, monitor)

    if isinstance(source, Table) and source.dummies:
        return search_with_merged_dummies(search, source, knowledge)
    if isinstance(source, Table) and source.derived:
        if not takes_derived(method, options, source):
            return search_without_derived(search, source, knowledge)
        knowledge = with_required(knowledge, arrows_into_derived(source))
    options = checked_options(method, options)
    context = search_context(method, source, options, knowledge, seed, workers, monitor)
    earlier = options.get("orient")
    if isinstance(earlier, str):
        device = {"device": options.get("device")}
        earlier = run_method(earlier, source, device, knowledge, seed, workers, monitor)
    if earlier is not None:
        options["orient"] = earlier.graph
        context.options["orient"] = earlier.method if isinstance(earlier, Discovery) else True
    found: Discovery = resolve(METHODS[method].reference)(context, **options)
    if not isinstance(earlier, Discovery):
        return found
    # What was in doubt about the earlier graph's adjacencies and colliders still is.
    return replace(
        found,
        conflicts=earlier.conflicts,
        untested=earlier.untested,
        ambiguous=earlier.ambiguous,
        notes=(*found.notes, *(f"{earlier.method}: {note}" for note in earlier.notes)),
    )


def search_context(
    method: str,
    source: DataOrOracle,
    options: Mapping[str, object],
    knowledge: Model | None,
    seed: int,
    workers: Workers,
    monitor: ProgressMonitor,
) -> SearchContext:
    """The context of a method with `checked_options`, if it can take the data and knowledge."""
    entry, names = METHODS[method], sorted(variables_of(source))
    only_orients = options.get("orient") is not None
    if isinstance(source, Model) and not entry.oracle:
        raise UsageError(
            f"{method} needs data, and cannot use a model as an oracle; {_fallback(entry)} can"
        )
    if isinstance(source, Model) and source.missing:
        raise UsageError(
            "a model that stands for a perfect test cannot honour 'missing' statements; drop "
            "them to search among the true values"
        )
    if not only_orients:
        _check_size(method, len(names))
    latents, cycles = entry.allows(options)
    if knowledge is not None:
        check_knowledge(knowledge, names, method, cycles)
    background = Knowledge(knowledge, names, latents and not only_orients, cycles)
    takes_gaps = entry.missing_values and not (
        callable(options.get("score")) and not entry.uses_test
    )
    if isinstance(source, Table) and not takes_gaps:
        source = _complete_cases(source, method)
    listed = {
        name: value
        for name, value in options.items()
        if entry.options[name].reports_default or value != entry.options[name].default
    }
    if isinstance(source, Table) and source.lags:
        listed["lags"] = source.lags
    if entry.randomised:
        listed["seed"] = seed
    listed |= {"time_limit": monitor.time_limit, "knowledge": bool(background)}
    return SearchContext(method, source, background, listed, seed, workers, monitor)


def _fallback(entry: DiscoveryMethod) -> str:
    """The method with the same view of hidden causes that takes any source of any size."""
    if entry.cycles and "graph_class" not in entry.options:
        return "cyclic-fci" if entry.latents else "ccd"
    return "fci" if entry.latents else "pc"


def _check_size(method: str, count: int) -> None:
    entry = METHODS[method]
    if entry.size_limit and (most := entry.max_variables) and count > most:
        message = f"{method} takes at most {most:,} variables, and there are {count:,}"
        message += f"; {_fallback(entry)} takes more"
        if "orient" in entry.options:
            message += f", and with orient 'pc' {method} directs the edges of a larger graph"
        raise limit_error(entry.size_limit, message)


def _complete_cases(table: Table, method: str) -> Table:
    """Listwise deletion, unless it leaves too few rows or makes a column constant."""
    if not table.has_missing:
        return table
    complete, missing = table.complete_cases(), np.isnan(table.values)
    if complete.rows < 2:
        fault = f"there are {complete.rows}"
    else:
        constant = np.flatnonzero((complete.values == complete.values[0]).all(axis=0))
        varied = [table.names[j] for j in constant if np.ptp(table.values[~missing[:, j], j])]
        if not varied:
            return complete
        fault = f"in those {complete.rows:,} these columns are constant: {listing(varied)}"
    incomplete = [table.names[j] for j in np.argsort(-missing.sum(axis=0)) if missing[:, j].any()]
    raise DataError(
        f"{method} needs complete rows, and {fault}; values are missing in "
        f"{listing(incomplete)}. With no method named, the search uses every row"
    )
