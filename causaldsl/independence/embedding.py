"""A table's variables as blocks of numbers, of which scores and tests read only the correlations.

A quantity stands as its values, its copula scores or some functions of it, and a category as the
indicators of all its levels but one (Andrews, Ramsey and Cooper 2019). Each block is orthonormal in
the rows that have it, so neither units nor the choice of that level matters. Incomplete rows enter
by EM, which is consistent if normal values are missing at random, or any completely at random.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from causaldsl.data.table import Table
from causaldsl.independence.columns import SortedColumns
from causaldsl.ir.indices import lag_of
from causaldsl.kernels.arrays import Flags, Floats, Indices
from causaldsl.limits import current_limits, limit_error
from causaldsl.stats.copula import exact_hermite, latent_correlation, latent_scores
from causaldsl.stats.covariance import centred, first_collinear, standardise
from causaldsl.stats.incomplete import shrunk_moments

Form: TypeAlias = Literal["numbers", "indicators", "copula", "curves"]
"""What the columns stand as: all as numbers; or categorical ones as indicators, and the others as
numbers; or only unordered ones as indicators, and the others as scores or by several functions."""

FEWEST_SHARED_ROWS = 10
"""A pair of incomplete columns is judged only if so many rows have both."""
_CELLS_AT_ONCE = 2**23
PRIOR_ROWS, EM_TOLERANCE = 1.0, 1e-3
# Other columns tell part of what a gap hides, so a share s of the rows is worth s to this power.
# The functions of a curve are far from normal, and EM makes less of them.
_GAP_POWER, _CURVED_GAP_POWER = 0.85, 1.4
_HALF_CORRECTED_ROWS = 500
_DEGREE, _SQUASH = 3, 2.0
_LEAST_NOISE = 1e-12, 1e-9  # Before t, and at t.
_LEAST_EIGENVALUE = 0.25


class Embedding(NamedTuple):
    """The p variables, in the order of their names, as w columns of numbers.

    Attributes
    ----------
    correlation
        (w, w), positive definite. Variable v has the columns `offsets[v]:offsets[v + 1]`.
    offsets
        (p + 1,).
    inflation
        (p,) A partial correlation of a and b has about `inflation[a] * inflation[b]` times the
        variance that it would have in `rows` complete, independent and exact rows.
    """

    correlation: Floats
    offsets: Indices
    inflation: Floats
    rows: int

    @property
    def widths(self) -> Indices:
        """(p,) The number of columns of each variable."""
        return np.diff(self.offsets)

    def block_sums(self, matrix: Floats) -> Floats:
        """(p, p) The sums of a (w, w) matrix over the columns of each pair of variables."""
        starts = self.offsets[:-1]
        return np.add.reduceat(np.add.reduceat(matrix, starts, axis=0), starts, axis=1)


class _Block(NamedTuple):
    """A variable's numbers are `table[:, places]`: (width, distinct) and (rows,)."""

    table: Floats
    places: Indices
    hermite: Floats


def embed(table: Table, form: Form, must_stop: Callable[[], bool] = bool) -> Embedding:
    """The correlations of the table's columns in that form; rougher ones if EM `must_stop`."""
    blocks, offsets = _blocks(table, form)
    widths = np.diff(offsets).tolist()
    inflation = inflation_of(table, _CURVED_GAP_POWER if form == "curves" else _GAP_POWER)
    if table.has_missing:
        numbers = np.vstack([block.table[:, block.places] for block in blocks]).T
        correlation = standardise(shrunk_moments(numbers, PRIOR_ROWS, EM_TOLERANCE, must_stop)[1])[
            0
        ]
    else:
        correlation = positive_definite(_gram(blocks, table.rows), table, widths)
    hermite = np.repeat([block.hermite for block in blocks], widths, axis=0)
    if hermite[:, 1:].any():
        correlation, noise = _disattenuated(correlation, hermite, table.rows)
        inflation = inflation * noise[offsets[:-1]]
    return Embedding(correlation, offsets, inflation, table.rows)


def embedded_rows(table: Table, form: Form) -> tuple[Floats, Indices]:
    """The (w, rows) numbers whose correlations `embed` gives, and their offsets."""
    if form == "numbers" and not table.has_missing:
        numbers = centred(table.numbers().T[table.places_of(sorted(table.names))])[0]
        return numbers, np.arange(len(numbers) + 1)
    blocks, offsets = _blocks(table, form)
    return np.vstack([block.table[:, block.places] for block in blocks]), offsets


def _blocks(table: Table, form: Form) -> tuple[list[_Block], Indices]:
    columns = SortedColumns(table, table.numbers() if form != "indicators" else table.values)
    columns.refuse_identifiers()
    nominal: Collection[str] = set(table.unordered)
    if form == "indicators":
        nominal = {each.name for each in table.columns if each.levels}
    values = (columns.take((v,), ())[:, 0] for v in range(len(columns.names)))
    blocks = [_block(own, form, n in nominal) for own, n in zip(values, columns.names, strict=True)]
    widths = [len(block.table) for block in blocks]
    _check_width(widths, columns.names)
    return blocks, np.cumsum([0, *widths])


def inflation_of(table: Table, gap_power: float = _GAP_POWER) -> Floats:
    """(p,) What series and gaps add to the variance of a correlation, as a factor for each column.

    For series that bounds Bartlett's (1935) formula. For gaps it is the rows over those that have
    both columns, which are more than by chance if whole parts of a form are skipped together.
    """
    known = dict(table.rows_per_observation)
    inflation: Floats = np.sqrt([known.get(name, 1.0) for name in sorted(table.names)])
    if not table.has_missing or len(inflation) < 2:
        return inflation
    own = (shared := _shared_rows(table)).diagonal()
    overlap = np.maximum(shared * table.rows / np.outer(own, own), 1)
    np.fill_diagonal(overlap, np.nan)
    by_gaps = (table.rows / own / np.sqrt(np.nanmedian(overlap, axis=1))).clip(1)
    return np.asarray(inflation * by_gaps**gap_power)


def positive_definite(correlation: Floats, table: Table, widths: Sequence[int] | int = 1) -> Floats:
    """The matrix itself or, if it is singular, with one more row in which nothing is related.

    That would drown what is new in a lasting series. There the least will do, and more at t, so
    that a series which follows exactly from its parents gains nothing by theirs.
    """
    if (rows := table.rows) > len(correlation) + 1 and first_collinear(correlation) is None:
        return correlation
    if table.lags:
        noise = [_LEAST_NOISE[not lag_of(name)] for name in sorted(table.names)]
        return standardise(correlation + np.diag(np.repeat(noise, widths)))[0]
    share = PRIOR_ROWS / (PRIOR_ROWS + rows)
    return (1 - share) * correlation + share * np.eye(len(correlation))


def unshared_pairs(table: Table) -> Flags:
    """(p, p) The pairs, in the order of the names, that gaps leave too few rows to judge by."""
    are_few: Flags = _shared_rows(table) < min(FEWEST_SHARED_ROWS, table.rows / 2)
    np.fill_diagonal(are_few, False)
    return are_few


def _shared_rows(table: Table) -> Floats:
    """(p, p) How many rows have both of a pair."""
    seen = (~np.isnan(table.values))[:, table.places_of(sorted(table.names))].astype(np.float32)
    return (seen.T @ seen).astype(float)


def _block(column: Floats, form: Form, is_nominal: bool) -> _Block:
    is_seen, hermite = ~np.isnan(column), exact_hermite()
    seen, places = column[is_seen], np.arange(np.count_nonzero(is_seen))
    if is_nominal:
        _, places, counts = np.unique(seen, return_inverse=True, return_counts=True)
        root = np.sqrt(counts / len(seen))
        table = np.linalg.qr(root[:, None], mode="complete")[0][:, 1:].T / root
    elif form == "curves":
        table = _curves(seen)
    elif form == "copula" and np.any((seen > seen.min()) & (seen < seen.max())):
        # Not for two values: a treatment acts as it is recorded, and not by a hidden degree.
        scores, hermite = latent_scores(seen)
        table = scores[None]
    else:
        table = centred(seen[None])[0]
    if is_seen.all():
        return _Block(table, places, hermite)
    everywhere = np.full(len(column), -1)
    everywhere[is_seen] = places
    return _Block(np.pad(table, [(0, 0), (0, 1)], constant_values=np.nan), everywhere, hermite)


def _curves(column: Floats) -> Floats:
    """(functions, rows), orthonormal: the column, and powers of its hyperbolic tangent."""
    z = centred(column[None])[0][0]
    t = np.tanh(z / _SQUASH)
    functions = [z, *(t**k for k in range(2, _DEGREE + 1))]
    basis, triangle = np.linalg.qr(np.column_stack([np.ones(len(z)), *functions]))
    is_new = abs(triangle.diagonal()) > 1e-6 * math.sqrt(len(z))
    return np.asarray(basis.T[is_new][1:] * math.sqrt(len(z)))


def _check_width(widths: list[int], names: Sequence[str]) -> None:
    if (width := sum(widths)) > (limit := current_limits().mixed_bic_columns):
        size = f"these columns and their levels make {width:,} numbers a row"
        if (most := max(widths)) > 1:
            size += f", {most:,} of them for {names[widths.index(most)]!r}"
        raise limit_error("mixed_bic_columns", f"{size}, and the limit is {limit:,}")


def _gram(blocks: Sequence[_Block], rows: int) -> Floats:
    """The correlations, summed over a few rows at a time, since indicators are large."""
    width = sum(len(block.table) for block in blocks)
    total, step = np.zeros((width, width)), _CELLS_AT_ONCE // width
    for start in range(0, rows, step):
        part = np.vstack([table[:, places[start : start + step]] for table, places, _ in blocks])
        total += part @ part.T / rows
    return total


def _disattenuated(correlation: Floats, hermite: Floats, rows: int) -> tuple[Floats, Floats]:
    """The copula's correlations, and (w,) the factor by which each column's ties add to noise.

    The correction removes a bias that is the same at any size, and adds a variance that falls with
    it, so few rows get only part of it. No direction may lose more than a fixed share of its
    variance, which keeps the matrix positive definite.
    """
    share = rows / (rows + _HALF_CORRECTED_ROWS)
    whitener = np.linalg.inv(root := np.linalg.cholesky(correlation))
    change = share * (latent_correlation(correlation, hermite) - correlation)
    values, vectors = np.linalg.eigh(whitener @ change @ whitener.T)
    values = np.maximum(1 + values, _LEAST_EIGENVALUE)
    loadings = root @ vectors
    latent = standardise((loadings * values) @ loadings.T)[0]
    # The less is left of a column given the others, the more of that is the noise of its ties.
    ridge = len(correlation) / rows * np.eye(len(correlation))
    before, after = (np.linalg.inv(each + ridge).diagonal() for each in (correlation, latent))
    return latent, (after / before).clip(1) * (1 + share * (hermite[:, 0] ** -2 - 1))
