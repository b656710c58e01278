"""Refusals to estimate what no comparable rows show.

Every estimator fits regressions on some rows and reads them at other points: the treated rows'
outcomes, say, at everybody's covariates. Each check here compares the two. A point counts by its
`bearing`, the weight that it has in the estimate.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causaldsl.data.sample import print_stratum
from causaldsl.data.table import Column, Table
from causaldsl.errors import DataError, OverlapError
from causaldsl.estimation.overlap.regions import (
    LARGEST_SHARE,
    Region,
    emptiest_region,
    most_rows_per_row,
)
from causaldsl.ir.formulas import Value
from causaldsl.ir.names import listing
from causaldsl.kernels.arrays import Flags, Floats
from causaldsl.stats.strata import number_strata

MIN_ARM_ROWS = 5
NEGLIGIBLE = 0.002
"""The share of the average probability, or weight, below which one counts as none."""
_MOST_UNMATCHED = 0.05
_FEW_CELLS = 32
_MOST_OUTSIDE_RANGE = 0.1
_MOST_EXTRAPOLATED = 0.5
_BEYOND_CHANCE = 3  # A cell that should have this many rows more is empty once in 20 tables.
# A value that has this share of an estimate is shown by so large a share of the rows, the nearest.
_ATOM, _NEAR_SHARE = 0.02, 0.25
# Unless rows have that very value, and under MIN_ARM_ROWS are within so many standard deviations.
_ISOLATED = 0.25
# A stratum with this share of the rows needs MIN_ARM_ROWS too, once each would stand for so many.
_LARGE_SHARE, _MOST_ROWS_PER_ROW = 0.1, 20


class Regressor(NamedTuple):
    """One condition of a regression: in its own rows, and at the points where it is read.

    A regressor with `levels` holds codes.
    """

    name: str
    levels: tuple[Value, ...]
    own: Floats
    asked: Floats

    def shown(self, point: int) -> Value:
        """Its value at one point, for a message."""
        value = self.asked[point]
        return self.levels[int(value)] if self.levels else f"{value:.4g}"

    def among(self, rows: Flags | slice, points: Flags) -> "Regressor":
        """The same in some of its rows, and at some of the points."""
        return self._replace(own=self.own[rows], asked=self.asked[points])


def point_of(regressors: Sequence[Regressor], point: int) -> dict[str, Value]:
    """The regressors' values at one point."""
    return {each.name: each.shown(point) for each in regressors}


def require_rows(count: int, arm: str) -> None:
    """Refuse an arm with too few rows for an interval."""
    if not count:
        raise DataError(f"positivity fails: no row has {arm}")
    if count < MIN_ARM_ROWS:
        raise DataError(f"too few rows have {arm}: {count}, and an interval needs {MIN_ARM_ROWS}")


def require_strata(covariates: Table, own: Flags, asked: Flags, arm: str) -> None:
    """The arm's `own` rows must occur in each category that the `asked` rows have.

    If all covariates are categorical, the same holds for each of their joint cells, but for a few
    small ones that chance would leave empty. A model carries the other cells' effects to those.
    Among many cells only a large one counts, since the search for regions sees the others together.
    """
    discrete = [place for place, column in enumerate(covariates.columns) if column.levels]
    margins = [[place] for place in discrete]
    if 1 < len(discrete) == len(covariates.columns):
        margins.append(discrete)
    for places in margins:
        codes = [covariates.values[:, place].astype(np.int64) for place in places]
        strata = number_strata(codes, covariates.rows)
        counts, sizes = np.bincount(strata, own), np.bincount(strata, asked)
        is_empty = (counts == 0) & (sizes > 0)
        if is_sparse := len(places) > 1 and len(sizes) > _FEW_CELLS:
            is_empty &= sizes > _ATOM * sizes.sum()
        if is_sparse or (places[1:] and sizes @ is_empty <= _MOST_UNMATCHED * sizes.sum()):
            is_empty &= sizes * counts.sum() / sizes.sum() > np.log(len(sizes)) + _BEYOND_CHANCE
        is_large = sizes > np.maximum(_LARGE_SHARE * sizes.sum(), _MOST_ROWS_PER_ROW * counts)
        is_scarce = is_large & (counts < MIN_ARM_ROWS)
        if is_empty.any() or is_scarce.any():
            worst = (sizes * (is_empty if is_empty.any() else is_scarce)).argmax()
            row, columns = (strata == worst).argmax(), (covariates.columns[p] for p in places)
            levels = {c.name: c.levels[each[row]] for c, each in zip(columns, codes, strict=True)}
            raise _scarcity_error(int(counts[worst]), print_stratum(levels), arm)


def _scarcity_error(count: int, stratum: str, arm: str) -> OverlapError:
    if not count:
        return OverlapError(f"positivity fails: no row with {stratum} has {arm}")
    return OverlapError(
        f"positivity all but fails: of the many rows with {stratum}, those with {arm} number "
        f"{count}, and an interval needs {MIN_ARM_ROWS}"
    )


def require_propensity(
    propensity: Floats, average: float, bearing: Floats, covariates: Sequence[str], arm: str
) -> None:
    """Refuse an arm whose fitted probability, or density, is negligible for many of the rows.

    In a small sample the model's tails are rough, which the limit allows for.
    """
    share = bearing @ (propensity <= NEGLIGIBLE * average) / bearing.sum()
    if share > _MOST_UNMATCHED + 2 / np.sqrt(len(bearing)):
        raise OverlapError(
            f"positivity fails: given {listing(covariates)}, {share:.0%} of the rows have "
            f"next to no chance of {arm}"
        )


def unsupported_region(
    covariates: Table, own: Flags, bearing: Floats, arm: str, limit: float | None = None
) -> Region | None:
    """The part of an estimate for which the arm's own rows cannot stand; an error if too large.

    Without `limit`, the region's own applies.
    """
    region = emptiest_region(covariates, own, bearing)
    if region and region.unsupported > (limit or region.limit):
        raise OverlapError(f"overlap fails: {region.fault()} {arm}")
    return region if region and region.beyond_noise else None


def propensity_floor(rows: int, share: float) -> float:
    """The least probability that a weight may rest on, for an arm with this share of the rows.

    It is 5 / (√n log n) (Gruber, Phillips, Lee and van der Laan 2022), and less for a rare arm.
    """
    return float(max(min(0.1, 5 / np.sqrt(rows) / np.log(rows)) * min(1, 2 * share), 1e-12))


def require_range(regressors: Sequence[Regressor], bearing: Floats, rows: int, whose: str) -> float:
    """The share of the estimate beyond the rows' range in some regressor; an error if too large.

    Of n rows, about 2 / (n + 1) of the population lie beyond by chance, which the limit allows for.
    `whose` follows "the rows" in the message.
    """
    outside = np.zeros(len(bearing), np.bool_)
    for name, levels, own, asked in regressors:
        if levels:
            continue
        beyond = (asked < own.min()) | (asked > own.max())
        outside |= beyond
        share = bearing @ beyond / bearing.sum()
        if share > _MOST_OUTSIDE_RANGE + 5 / (rows + 10):
            typical = np.quantile(
                asked[beyond], 0.5, method="inverted_cdf", weights=bearing[beyond]
            )
            raise OverlapError(
                f"overlap fails: {share:.0%} of the estimate is at values such as {name} = "
                f"{typical:.4g}, and the rows {whose} have {name} from {own.min():.4g} to "
                f"{own.max():.4g}"
            )
    return float(bearing @ outside / bearing.sum())


def require_leverage(
    regressors: Sequence[Regressor], bearing: Floats, own: Floats, asked: Floats, conditional: str
) -> float:
    """The share of the estimate at points with more leverage than any row; an error if too large.

    This finds points in a gap between the rows, and unseen combinations of values.
    """
    is_far = asked > own.max() * (1 + 1e-6)
    if (share := float(bearing @ is_far / bearing.sum())) > _MOST_EXTRAPOLATED:
        point = print_stratum(point_of(regressors, int((bearing * is_far).argmax())))
        raise OverlapError(
            f"overlap fails: {share:.0%} of the estimate needs {conditional} at points such as "
            f"{point}, which are far from all of its rows"
        )
    return share


def require_regions(
    regressors: Sequence[Regressor], bearing: Floats, conditional: str, treatments: Collection[str]
) -> float:
    """The share of the estimate in boxes that a regression's rows leave empty; an error if large.

    A series would smooth over them. The rows at each level of a treatment are an arm, which has the
    limit of an adjustment. Otherwise the limit is `LARGEST_SHARE`.
    """
    return _unsupported(regressors, bearing / bearing.sum(), conditional, treatments, is_arm=False)


def _unsupported(
    regressors: Sequence[Regressor],
    shares: Floats,
    conditional: str,
    treatments: Collection[str],
    is_arm: bool,
) -> float:
    """The points at one level or dose are compared with the rows that show it."""
    for place, regressor in enumerate(regressors):
        if not (atoms := [*_atoms(regressor, shares, regressor.name in treatments)]):
            continue
        others, total = [*regressors[:place], *regressors[place + 1 :]], 0.0
        for points, rows, is_exact in atoms:
            value = regressor.shown(int(points.argmax()))
            where = f"{conditional} {'with' if is_exact else 'near'} {regressor.name} = {value}"
            part = [each.among(rows, points) for each in others]
            total += _unsupported(part, shares[points], where, treatments, is_exact)
        rest = ~np.logical_or.reduce([atom.points for atom in atoms])
        if shares[rest].sum() > _ATOM:
            part = [each.among(slice(None), rest) for each in regressors]
            total += _unsupported(part, shares[rest], conditional, treatments, is_arm)
        return total
    return _unsupported_box(regressors, shares, conditional, is_arm) if regressors else 0.0


def _unsupported_box(
    regressors: Sequence[Regressor], shares: Floats, conditional: str, is_arm: bool
) -> float:
    columns = tuple(
        Column(r.name, "discrete" if r.levels else "continuous", r.levels) for r in regressors
    )
    values = np.array([np.concatenate([each.own, each.asked]) for each in regressors]).T
    rows, whole = len(regressors[0].own), float(shares.sum())
    is_own, bearing = np.arange(len(values)) < rows, np.append(np.zeros(rows), shares)
    if (region := emptiest_region(Table(columns, values, False), is_own, bearing)) is None:
        return 0.0
    if whole * region.unsupported > (region.limit if is_arm else LARGEST_SHARE):
        raise OverlapError(
            f"overlap fails: {whole * region.share:.0%} of the estimate needs {conditional} at "
            f"{region.description}, where it has {region.own_rows or 'no'} rows; ask about a "
            "rule, a dose or a subgroup that does not need them"
        )
    return whole * region.beyond_noise


class _Atom(NamedTuple):
    """The points at one value of a regressor, the rows that show it, and whether those have it."""

    points: Flags
    rows: Flags
    is_exact: bool


def _atoms(regressor: Regressor, shares: Floats, is_treatment: bool) -> Iterator[_Atom]:
    """The much-read values of a treatment, and of a number whose rows seldom have just that one."""
    _, levels, own, asked = regressor
    values, places = np.unique(asked, return_inverse=True)
    masses = np.bincount(places, shares)
    for place in np.flatnonzero(masses > _ATOM):
        distances = abs(own - values[place])
        count = np.count_nonzero(distances == 0)
        if count * most_rows_per_row(len(own)) >= masses[place] * len(own):
            if is_treatment:
                yield _Atom(places == place, distances == 0, is_exact=True)
        elif not levels:
            is_isolated = np.count_nonzero(distances <= _ISOLATED * own.std()) < MIN_ARM_ROWS
            if not (count and is_isolated):
                near = distances <= np.quantile(distances, _NEAR_SHARE)
                yield _Atom(places == place, near, is_exact=False)


def undetermined_error(conditional: str, point: Mapping[str, Value]) -> OverlapError:
    """The error for a point at which a regression's rows leave its prediction open."""
    return OverlapError(
        f"positivity fails: {conditional} is needed at {print_stratum(point)}, and no row is like "
        "that"
    )


def require_regression_rows(conditional: str, rows: int, stratum: Mapping[str, Value]) -> None:
    """Refuse a conditional whose stratum is empty."""
    if not rows:
        raise DataError(
            f"positivity fails: {conditional} is needed, and no row has {print_stratum(stratum)}"
        )
