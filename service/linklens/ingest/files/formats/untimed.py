"""Matrices without times or names, such as Week1.dat: a row per window and a column per link."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.files.cells.delimited import Header, find_table
from linklens.ingest.files.cells.numbers import Numbers, is_number
from linklens.ingest.files.cells.text import InputFile, Row
from linklens.ingest.files.options import InputError, ReadOptions
from linklens.ingest.files.series import DAY_MS, REFERENCE_STEP_MS, Series
from linklens.ingest.table import numbered_links

# Monday 2001-01-01, 00:00 UTC: plainly made up, and too early to overlap anyone's real history.
DEFAULT_START = 978_307_200
WEEK_MS = 7 * DAY_MS


def week_number(path: Path, kind: str = "") -> int | None:
    """The N of WeekN.dat, or of WeekNlabel.dat for the kind "label"."""
    match = re.fullmatch(rf"week[-_ ]?([0-9]{{1,4}})[-_ ]?{kind}\.dat(?:\.gz)?", path.name, re.IGNORECASE)
    return int(match[1]) if match else None


def find_header(rows: Iterable[Row]) -> Header | None:
    """Numbers start below any titles. A row of names is no title: its links would lose them."""
    above: list[str] = []
    for line, cells in rows:
        while cells and not cells[-1]:
            cells = cells[:-1]
        # Several numbers in one cell mean that this is the wrong separator.
        if (
            len(cells) == 1
            and len(parts := re.split(r"[\s,;|]+", cells[0])) > 1
            and all(map(is_number, parts))
        ):
            return None
        # A row of mostly numbers is data with a bad cell. Passing over it would move every time.
        if sum(map(is_number, cells)) > len(cells) / 2 and not cells[0].startswith("#"):
            if len(cells) > 1 and len(above) == len(cells):
                return None
            return Header(list(numbered_links(len(cells))), line)
        above = [] if cells and cells[0].startswith("#") else cells
    return None


def row_times(
    path: Path, lines: NDArray[np.uint32], week: int | None, options: ReadOptions
) -> tuple[NDArray[np.int64], int]:
    """The made-up time of each row, and the step between them."""
    step = options.step_seconds * 1000 if options.step_seconds else REFERENCE_STEP_MS
    if week is not None and len(lines) * step > WEEK_MS:
        raise InputError(
            path,
            int(lines[WEEK_MS // step]),
            f"{len(lines)} rows of {step // 1000} seconds are more than a week; "
            "give the seconds between rows with --step",
        )
    start = (DEFAULT_START if options.start is None else options.start) * 1000 // step * step
    return start + (0 if week is None else week - 1) * WEEK_MS + np.arange(len(lines)) * step, step


def read(file: InputFile, options: ReadOptions) -> list[Series] | None:
    table = find_table(file, find_header)
    if table is None:
        return None
    numbers, columns = Numbers(table.batches, options), range(len(table.header.names))
    batches = table.batches(() if options.decimal == "comma" else columns)
    parts = [(sheet.lines, numbers.read(sheet, columns)) for sheet in batches]
    lines, values = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    times, step = row_times(file.path, lines, week_number(file.path), options)
    return [
        Series(link, file.path, times, readings, lines, step)
        for link, readings in zip(table.header.names, values, strict=True)
    ]
