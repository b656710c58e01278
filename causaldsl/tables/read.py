"""The one table reader: whatever the user has, as a `Table`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from causaldsl.errors import DataError, FileError, UsageError
from causaldsl.lazy import resolve
from causaldsl.tables.table import Table, check_width, make_table


def read_table(data: Any) -> Table:
    """Read a path, an open file, a pandas or Polars frame, or a 2-D array."""
    # Files and frames go through pandas, which arrays should not wait for.
    if isinstance(data, np.ndarray):
        table = _from_array(data)
    elif hasattr(data, "columns"):
        table = resolve("tables.frames:from_frame")(data)
    elif isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        table = resolve("tables.text:from_text")(_content(data))
    else:
        raise UsageError(
            "data must be a path, an open file, a pandas or Polars frame or a 2-D array, "
            f"not a {type(data).__name__}"
        )
    return table


def _content(file: Any) -> bytes | str:
    is_path = isinstance(file, str | os.PathLike)
    try:
        return Path(file).expanduser().read_bytes() if is_path else file.read()
    except (OSError, ValueError, RuntimeError) as error:
        name = repr(str(file)) if is_path else "the data"
        raise FileError(
            f"cannot read {name}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _from_array(array: np.ndarray[Any, Any]) -> Table:
    if array.ndim != 2:
        raise DataError(f"an array needs rows and columns, and this one has shape {array.shape}")
    check_width(array.shape[1])
    if array.dtype.kind not in "biuf":
        raise DataError(f"an array must hold real numbers, and this one has dtype {array.dtype}")
    values = np.asarray(array, np.float64)
    if hasattr(array, "mask"):
        values = np.where(array.mask, np.nan, values)
    return make_table([f"x{j}" for j in range(array.shape[1])], values, "row {}".format)
