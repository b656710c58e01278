"""The parameters that lavaan's `sem()` adds to those that are written."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations

from causaldsl.formats.draft import Draft
from causaldsl.formats.lavaan_syntax import Row, Rows
from causaldsl.ir.weights import Slot


def add_defaults(draft: Draft, rows: Rows) -> None:
    """Fix each factor's first loading, and add every variance, covariance and intercept."""
    latent, loading = draft.marked["latent"], indicators(rows)
    for factor, names in loading.items():
        first = rows[factor, "=~", names[0]]
        if first.value is None and not first.is_freed:
            first.value = 1.0
    for row in rows.values():
        if row.value is not None and row.start is not None:  # lavaan holds both in one column.
            row.value, row.start = row.start, None
    for group in covarying(rows, latent):
        draft.check_count(len(group) * (len(group) - 1) // 2, draft.nodes[group[0]])
        for a, b in combinations(group, 2):
            rows.setdefault((a, "~~", b), Row(draft.nodes[b]))
    exact = set(sole_indicators(loading))
    for name, span in draft.nodes.items():
        variance, mean = (0.0 if name in fixed else None for fixed in (exact, latent))
        rows.setdefault((name, "~~", name), Row(span, variance))
        rows.setdefault((name, "~1", ""), Row(span, mean))


def simulated_as(slot: Slot) -> float | None:
    """The value that lavaan's `simulateData` gives a free variance, covariance or intercept."""
    a, operator, b = slot
    return float(a == b) if operator in ("~~", "~1") else None


def indicators(rows: Iterable[Slot]) -> dict[str, list[str]]:
    """Those of each factor, in the order written."""
    found = defaultdict(list)
    for factor, operator, name in rows:
        if operator == "=~":
            found[factor].append(name)
    return found


def sole_indicators(loading: dict[str, list[str]]) -> list[str]:
    """The variables that `sem()` takes to measure a factor without error."""
    loads: defaultdict[str, list[int]] = defaultdict(list)
    for names in loading.values():
        for name in names:
            loads[name].append(len(names))
    return [name for name, sizes in loads.items() if sizes == [1] and loading.get(name) != [name]]


def covarying(rows: Collection[Slot], latent: Collection[str]) -> list[list[str]]:
    """The groups within which `sem()` frees every covariance that is not written.

    They are the exogenous factors, the terminal outcomes, and the exogenous observed variables
    that have no variance, covariance or intercept written.
    """
    measures = {b for _, operator, b in rows if operator == "=~"}
    outcomes = {a for a, operator, _ in rows if operator == "~"}
    predictors = {b for _, operator, b in rows if operator == "~"}
    random = {name for a, operator, b in rows if operator in ("~~", "~1") for name in (a, b)}
    groups = (
        set(latent) - measures - outcomes,
        outcomes - measures - predictors,
        predictors.difference(measures, outcomes, latent, random),
    )
    return [sorted(group) for group in groups if group]
