"""Files of any format, told apart by their first bytes so that names and pipes do not matter."""

import bz2
import gzip
import io
import lzma
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.stata import StataReader

from causaldsl.errors import CausalDslError, DataError, FileError
from causaldsl.tables.cells import Cells, Labels
from causaldsl.tables.frames import from_columns
from causaldsl.tables.sheets import from_sheets
from causaldsl.tables.table import Covariance, check_width
from causaldsl.tables.text import from_text

_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)
_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    rb"\x1f\x8b": gzip.decompress,
    rb"BZh\d1AY": bz2.decompress,
    rb"\xfd7zXZ": lzma.decompress,
}


def from_file(file: Any, levels: Collection[object], rows: int | None) -> Cells | Covariance:
    """What a path or an open file holds. `book.xlsx#name` is one sheet of a workbook."""
    sheet = None
    if isinstance(file, str | os.PathLike) and (parts := _SHEET.fullmatch(str(file))):
        file, sheet = parts.groups()
    content = _content(file)
    if isinstance(content, str):
        return from_text(content, levels, rows)
    with _decoding("a compressed file"):
        content = _unpacked(content)
    if content.startswith(b"PAR1") and not content[4:5].isalnum() and b"\0" in content:
        with _decoding("Parquet"):
            frame = pd.read_parquet(io.BytesIO(content))
        # A named index is a column of the file, as it is in a CSV file.
        named = [name for name in frame.index.names if name and name not in frame.columns]
        return _from_records(frame.reset_index(named) if named else frame)
    if _STATA.match(content):
        return _from_stata(content)
    if _WORKBOOK.match(content):
        with _decoding("a workbook"), warnings.catch_warnings():
            # pandas has no way to pass calamine this option, on which no cell's value depends.
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            sheets = pd.read_excel(
                io.BytesIO(content),
                sheet_name=None,
                header=None,
                dtype=object,
                na_filter=False,
                engine="calamine",
            )
        return from_sheets(sheets, sheet)
    return from_text(content, levels, rows)


def _content(file: Any) -> bytes | str:
    is_path = isinstance(file, str | os.PathLike)
    try:
        return Path(file).expanduser().read_bytes() if is_path else file.read()
    except (OSError, ValueError, RuntimeError) as error:
        name = repr(str(file)) if is_path else "the data"
        raise FileError(
            f"cannot read {name}: {getattr(error, 'strerror', None) or error}"
        ) from None


@contextmanager
def _decoding(what: str) -> Iterator[None]:
    """These libraries share no class of errors: a damaged file can raise any."""
    try:
        yield
    except (CausalDslError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"the file begins like {what}, but cannot be read: {error}") from None


def _unpacked(content: bytes) -> bytes:
    if content.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        files = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(files) == 1:
            return archive.read(files[0])
        if not {"[Content_Types].xml", "mimetype"}.intersection(files):
            raise DataError(f"the zip archive holds {len(files)} files; unpack the one to read")
    for signature, unpack in _UNPACKERS.items():
        if re.match(signature, content):
            return unpack(content)
    return content


def _from_records(frame: pd.DataFrame) -> Cells:
    check_width(frame.shape[1])
    return from_columns(list(map(str, frame.columns)), frame, lambda row: f"row {row + 1}")


def _from_stata(content: bytes) -> Cells:
    """Value labels are a column's levels, if each of its values has one of its own."""
    with _decoding("a Stata file"):
        stored = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
        with StataReader(io.BytesIO(content)) as reader:
            label_sets = reader.value_labels()
            # pandas' own conversion fails on a whole file if one label anywhere is repeated.
            set_names = reader._lbllist  # type: ignore[attr-defined]
    cells = _from_records(stored)
    values, labels = np.array(cells.values, order="F"), dict(cells.labels)
    for j, (name, set_name) in enumerate(zip(cells.names, set_names, strict=True)):
        if label_of := label_sets.get(set_name):
            codes, numbers = pd.factorize(values[:, j], sort=True)
            texts = [label_of[number] for number in numbers.tolist() if number in label_of]
            if len(set(texts)) == len(numbers):
                labels[name] = Labels(texts, "discrete", numbers.tolist())
                values[:, j] = np.where(codes < 0, np.nan, codes)
    return replace(cells, values=values, labels=labels)
