"""Whether undeclared levels have an order, as ratings do, or are mere codes.

A column's relations to the others are split into the part along its levels' order and the rest, as
Cochran (1954) splits χ². Ratings have almost all in the first.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from causaldsl.data.ratings import rating_order
from causaldsl.data.table import Table
from causaldsl.ir.formulas import has_labels
from causaldsl.kernels.arrays import Floats
from causaldsl.stats.copula import mean_scores

# The share along the order, of all such columns together, and of each.
_POOLED_SHARE, _OWN_SHARE = 0.85, 0.6
_DEVIATIONS = 4.0
# Among codes many columns look ordered by chance, so none counts unless this share does.
_MOST_COLUMNS = 2 / 3
# So many columns with the same labels may be a battery of questions.
_BATTERY, _MOST_LABELS = 4, 11
_LEAST_LEVEL_ROWS = 3


def with_ordered_levels(table: Table, sample: Table) -> tuple[Table, list[str]]:
    """The table with each undeclared category as ordinal or as unordered, and the ordinal ones.

    `sample` has some of its rows.
    """
    open_to = [
        j
        for j, c in enumerate(table.columns)
        if c.scale == "discrete" and not (c.declared or c.is_unordered)
    ]
    if not open_to:
        return table, []
    worded = (j for j in open_to if has_labels(table.columns[j].levels))
    orders = {j: own for j in worded if (own := rating_order(table.columns[j].levels))}
    orders = _battery_orders(table, sample, open_to) | orders
    open_to = [j for j in open_to if j in orders or not has_labels(table.columns[j].levels)]
    values = np.asfortranarray(_recoded(sample, orders))
    scores = np.empty(values.T.shape)
    for line, column in zip(scores, values.T, strict=True):
        line[:] = _scores(column)
    along, across, dof = (
        np.array([_split(values[:, j], scores, j) for j in open_to]).reshape(-1, 3).T
    )
    is_ordered = (across < _DEVIATIONS * np.sqrt(2 * dof)) | (along > _OWN_SHARE * (along + across))
    pooled = along.sum() + max(across[is_ordered].sum(), 0)
    if along.sum() <= _POOLED_SHARE * pooled or is_ordered.sum() < _MOST_COLUMNS * len(open_to):
        is_ordered[:] = False
    columns, ordinal = [*table.columns], [*compress(open_to, is_ordered)]
    for j in open_to:
        columns[j] = columns[j]._replace(is_unordered=j not in ordinal)
    for j in ordinal:
        levels = columns[j].levels
        levels = tuple(levels[k] for k in orders.get(j, range(len(levels))))
        columns[j] = columns[j]._replace(scale="ordinal", levels=levels)
    recoded = _recoded(table, {j: order for j, order in orders.items() if j in ordinal})
    return replace(table, columns=tuple(columns), values=recoded), [table.names[j] for j in ordinal]


def _recoded(table: Table, orders: dict[int, list[int]]) -> Floats:
    """The values, with each of these columns' codes as their places in its order."""
    values = table.values.copy(order="F") if orders else table.values
    for j, order in orders.items():
        values[:, j] = np.append(np.argsort(order), np.nan)[np.fmax(values[:, j], -1).astype(int)]
    return values


def _scores(column: Floats) -> Floats:
    """Copula scores, with 0 in the gaps and a mean square of 1; all 0 if it does not vary."""
    if np.ptp(column) > 0:  # So it has no gaps.
        return mean_scores(column)
    scores, is_seen = np.zeros(len(column)), ~np.isnan(column)
    if len(seen := column[is_seen]) and np.ptp(seen):
        scores[is_seen] = mean_scores(seen) * np.sqrt(len(column) / len(seen))
    return scores


def _indicators(column: Floats, levels: int) -> Floats:
    """(levels, rows): centred indicators over the roots of their counts, and 0 in the gaps."""
    is_level = column == np.arange(levels)[:, None]
    counts = is_level.sum(axis=1, keepdims=True)
    centred: Floats = is_level - counts / max(counts.sum(), 1)
    centred[:, np.isnan(column)] = 0
    centred *= (counts >= _LEAST_LEVEL_ROWS) / np.sqrt(np.maximum(counts, 1))
    return centred


def _split(column: Floats, scores: Floats, own: int) -> tuple[float, float, float]:
    """χ² above chance along the order and across it, and the degrees of freedom of the second.

    Only the columns that it is plainly related to count.
    """
    indicators = _indicators(column, int(np.fmax.reduce(np.append(column, 0))) + 1)
    dof = max(int(indicators.any(axis=1).sum()) - 1, 1)
    products = np.vstack([indicators, scores[own]]) @ scores.T
    whole, along = np.sum(products[:-1] ** 2, axis=0), products[-1] ** 2 / len(column)
    is_related = whole > dof + _DEVIATIONS * np.sqrt(2 * dof)
    is_related[own] = False
    across = (whole - along - (dof - 1))[is_related].sum()
    return (along - 1)[is_related].sum(), across, max((dof - 1) * is_related.sum(), 1)


def _battery_orders(table: Table, sample: Table, places: list[int]) -> dict[int, list[int]]:
    """An order of the codes for each column of words that shares its labels with several others.

    It is that of the first axis of a correspondence analysis of the columns' pooled cross tables.
    """
    batteries = defaultdict(list)
    for j in places:
        if has_labels(levels := table.columns[j].levels) and len(levels) <= _MOST_LABELS:
            batteries[frozenset(levels)].append(j)
    for labels in sorted(batteries, key=len):  # An item may lack a level.
        if larger := [other for other in batteries if labels < other]:
            batteries[max(larger, key=len)] += batteries.pop(labels)
    orders = {}
    for labels, own in batteries.items():
        if len(own) < _BATTERY:
            continue
        named = sorted(labels, key=str)
        numbers = [np.array([*map(named.index, table.columns[j].levels), np.nan]) for j in own]
        codes = [
            n[np.fmax(sample.values[:, j], -1).astype(int)]
            for n, j in zip(numbers, own, strict=True)
        ]
        blocks = np.vstack([_indicators(each, len(named)) for each in codes])
        cross = (blocks @ blocks.T).reshape(len(own), len(named), len(own), len(named))
        cross[range(len(own)), :, range(len(own))] = 0
        axes = np.linalg.eigh(np.einsum("aibk,ajbk->aij", cross, cross))
        counts = np.array([[np.sum(each == k) for k in range(len(named))] for each in codes])
        scores = axes.eigenvectors[:, :, -1] / np.sqrt(np.maximum(counts, 1))
        scores = (scores - scores.mean(axis=1, keepdims=True)) * axes.eigenvalues[:, -1:] ** 0.5
        common = np.linalg.svd(scores)[2][0]
        common *= np.sign(common[0]) or 1
        for j, number in zip(own, numbers, strict=True):
            orders[j] = np.argsort(common[number[:-1].astype(int)]).tolist()
    return orders
