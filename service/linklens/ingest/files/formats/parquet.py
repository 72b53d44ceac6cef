"""Parquet files, wide or long."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from linklens.ingest.files.cells.sheet import Sheet
from linklens.ingest.files.cells.text import MAX_COLUMNS, InputFile, too_wide
from linklens.ingest.files.formats.timed import read_table
from linklens.ingest.files.options import InputError, ReadOptions
from linklens.ingest.files.series import Series
from linklens.ingest.limits import MAX_CELLS

_CELLS_AT_ONCE = 2_000_000
_HEAD_ROWS = 1000


def read(file: InputFile, options: ReadOptions) -> list[Series] | None:
    if file.path.suffix.lower() != ".parquet":
        return None
    try:
        return read_table(_Parquet(file.path), options)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(file.path, None, f"this is not a whole Parquet file ({cause})") from error


class _Parquet:
    def __init__(self, path: Path) -> None:
        self._path, self._frame = path, pl.scan_parquet(path.absolute(), glob=False)
        types = self._frame.collect_schema()
        if len(types) > MAX_COLUMNS:
            raise too_wide(path, None, len(types))
        self._names = [
            name
            for name, kind in types.items()
            if not kind.is_nested() and kind not in (pl.Binary, pl.Duration)
        ]
        self._height: int = self._frame.select(pl.len()).collect().item()
        if self._height > MAX_CELLS:
            raise InputError(path, None, f"{self._height:,} rows are past the limit of {MAX_CELLS:,} values")
        if not self._names or (first := next(self.batches(), None)) is None:
            raise InputError(path, None, "the file has no rows")
        self.head = Sheet(path, self._names, first.cells[:_HEAD_ROWS], first.lines[:_HEAD_ROWS])

    def batches(self, numeric: Collection[int] = ()) -> Iterator[Sheet]:
        size = _CELLS_AT_ONCE // len(self._names)
        for first in range(0, self._height, size):
            cells = self._frame.slice(first, size).collect()[:, self._names]
            is_filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            if len(rows := is_filled.arg_true().to_numpy()):
                yield Sheet(self._path, self._names, cells.filter(is_filled), rows + first + 1)
