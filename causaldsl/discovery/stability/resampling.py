"""One resample of the data. Its columns keep the kinds and levels of the full data."""

from dataclasses import replace

import numpy as np

from causaldsl.data.table import Covariance, Table
from causaldsl.errors import DataError, UsageError
from causaldsl.ir.model import Model
from causaldsl.kernels.arrays import Indices
from causaldsl.stats.resampling import wishart_factor

_FEWEST_ROWS = 4


def resamplable(data: Table | Covariance | Model, scheme: str) -> Table | Covariance:
    """The data, if the scheme can resample them."""
    if isinstance(data, Model):
        raise UsageError("bootstrap needs data to resample, and a model is an oracle")
    if isinstance(data, Covariance) and scheme != "half":
        raise UsageError("a covariance matrix has no rows to draw with replacement")
    fewest = 2 * len(data.names) + 2 if isinstance(data, Covariance) else _FEWEST_ROWS
    if data.rows < fewest:
        raise DataError(f"bootstrap needs {fewest:,} rows for these data, and has {data.rows:,}")
    return data


def rows_in_resample(rows: int, scheme: str) -> int:
    """How many rows each resample has."""
    return rows // 2 if scheme == "half" else rows


def resample(
    data: Table | Covariance, scheme: str, random: np.random.Generator
) -> Table | Covariance:
    """Half of the rows (Meinshausen and Bühlmann 2010), or all of them drawn with replacement.

    A half is itself a sample of the population, so tests keep their level on it. Drawing with
    replacement doubles the variance of a test's statistic, and repeated rows look like dependence.
    """
    size = rows_in_resample(data.rows, scheme)
    if isinstance(data, Covariance):
        return _covariance_of_part(data, size, random)
    values = data.values[_rows_drawn(data, size, scheme, random)]
    missing = data.has_missing and bool(np.isnan(values).any())
    return replace(data, values=values, has_missing=missing)


def _rows_drawn(data: Table, size: int, scheme: str, random: np.random.Generator) -> Indices:
    """In order. Series give blocks of consecutive rows, round a circle from a random start."""
    length = data.block_rows
    blocks = random.choice(data.rows // length, -(-size // length), replace=scheme != "half")
    start = random.integers(data.rows) if length > 1 else 0
    return np.sort(
        (start + length * blocks[:, None] + np.arange(length)).ravel()[:size] % data.rows
    )


def _covariance_of_part(data: Covariance, size: int, random: np.random.Generator) -> Covariance:
    """The covariance of `size` of the rows, if they are Gaussian, given that of them all.

    The part's share of the scatter has a matrix beta distribution, which two Wishart draws give.
    One Wishart draw around the matrix would add its noise to the sample's, and inflate false edges.
    """
    ordered = data.select(sorted(data.names))
    count = len(ordered.names)
    # The draw is then the same in any units, also those with the opposite sign.
    scale = np.sqrt(ordered.matrix.diagonal()) * np.where(ordered.matrix[0] < 0, -1, 1)
    try:
        root = np.linalg.cholesky(ordered.matrix / scale / scale[:, None])
    except np.linalg.LinAlgError:
        raise DataError("a singular covariance matrix cannot be resampled") from None
    part, rest = (wishart_factor(random, count, free) for free in (size - 1, data.rows - size))
    share = np.linalg.solve(np.linalg.cholesky(part @ part.T + rest @ rest.T), part)
    factor = scale[:, None] * (root @ share)
    matrix = factor @ factor.T * ((data.rows - 1) / (size - 1))
    return Covariance(matrix, size, ordered.names).select(data.names)
