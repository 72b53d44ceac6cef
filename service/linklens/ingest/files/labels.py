"""Label files, which say for a backtest which windows were really abnormal."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from linklens.ingest.files.cells.dates import read_times
from linklens.ingest.files.cells.delimited import find_sheet
from linklens.ingest.files.cells.numbers import MISSING
from linklens.ingest.files.cells.sheet import Sheet
from linklens.ingest.files.cells.text import InputFile
from linklens.ingest.files.formats import timed, untimed
from linklens.ingest.files.options import InputError, ReadOptions, quoted
from linklens.ingest.table import Table

NORMAL, UNKNOWN, ABNORMAL = 1, 0, -1
_WORDS = {"normal": "1", "abnormal": "-1", "−1": "-1"} | dict.fromkeys(("unknown", *MISSING), "0")


def read_labels(path: Path, table: Table, options: ReadOptions | None = None) -> NDArray[np.int8]:
    """A label for each window of the table: 1 normal, -1 abnormal, 0 unknown.

    A window that holds several labelled rows takes the worst: abnormal, then unknown, then normal.
    """
    options = options or ReadOptions()
    read = [_read_file(file, options) for file in _files_in(path)]
    times, labels = (np.concatenate(parts) for parts in zip(*read, strict=True))
    if (labels != ABNORMAL).all() and (labels == NORMAL).sum() < (labels == UNKNOWN).sum():
        raise InputError(
            path,
            None,
            "most labels are 0 and none is -1, as if 1 meant abnormal; write 1 for normal, -1 for abnormal",
        )
    windows = times // 1000 // table.window_seconds * table.window_seconds
    inside = np.isin(windows, table.times)
    if not inside.any():
        raise InputError(
            path, None, "no label falls in a window of the traffic; check --start and --timezone"
        )
    rows = np.searchsorted(table.times, windows[inside])
    result = np.full(len(table.times), UNKNOWN, np.int8)
    result[rows] = NORMAL
    np.minimum.at(result, rows, labels[inside])
    return result


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(path.iterdir())
    weeks = [file for file in files if untimed.week_number(file, "label") is not None]
    found = weeks or [file for file in files if file.name.lower() == "labels.csv"]
    if not found:
        raise InputError(path, None, "the folder has neither WeekNlabel.dat files nor a labels.csv")
    return found


def _read_file(path: Path, options: ReadOptions) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
    file = InputFile(path)
    if sheet := find_sheet(file, timed.find_header):
        sheet, cells = timed.time_cells(sheet, timed.time_columns(sheet))
        if cells.is_empty():
            raise InputError(path, None, "the table has only rows of totals")
        column = sheet.find(("label", "labels"))
        if column is None:
            raise InputError(path, None, "the header has no column named 'label'; add it")
        return read_times(sheet, cells, options), _labels(sheet, column)
    sheet = find_sheet(file, untimed.find_header)
    if sheet is None or len(sheet.names) != 1:
        raise InputError(path, 1, "found neither the columns time and label nor one label a line")
    times, _ = untimed.row_times(path, sheet.lines, untimed.week_number(path, "label"), options)
    return times, _labels(sheet, 0)


def _labels(sheet: Sheet, column: int) -> NDArray[np.int8]:
    cells = sheet.text(column)
    numbers = cells.str.to_lowercase().replace(_WORDS).cast(pl.Float64, strict=False).to_numpy()
    wrong = ~np.isin(numbers, (NORMAL, UNKNOWN, ABNORMAL))
    if wrong.any():
        row = int(wrong.argmax())
        raise sheet.error(
            row, f"the label {quoted(cells[row])} is not 1 (normal), -1 (abnormal) or 0 (unknown)"
        )
    return numbers.astype(np.int8)
