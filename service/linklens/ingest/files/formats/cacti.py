"""The CSV export of a Cacti graph, in any language."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from linklens.ingest.files.cells.columns import note_words
from linklens.ingest.files.cells.dates import Clock, is_date, is_serial, read_times
from linklens.ingest.files.cells.delimited import Header, find_sheet
from linklens.ingest.files.cells.numbers import read_numbers, text_columns
from linklens.ingest.files.cells.sheet import Sheet
from linklens.ingest.files.cells.text import InputFile, Row
from linklens.ingest.files.options import ReadOptions
from linklens.ingest.files.series import Series, interval_means, legend_names
from linklens.naming.units import BITS_PER_SECOND, SPELLING

# Cacti's name for a line without a legend: the maximum, or the outline, of one that has a legend.
_UNLABELLED = r"(?i)col[0-9]+[- ]\S+"
_UNIT = rf"[-(\[]?(?:{SPELLING}|UTC)?[)\]]?"
# No legend is left with a colon at its end.
_TIME = "time:"
# Templates come with English labels, whatever the user's language.
_UNITS = {"bits per second": (1, BITS_PER_SECOND), "bytes per second": (8, BITS_PER_SECOND)}


def read(file: InputFile, options: ReadOptions) -> list[Series] | None:
    sheet = find_sheet(file, _find_header)
    if sheet is None:
        return None
    rows = file.head_rows(sheet.separator)
    first = _details(rows)[0]
    step = int(rows[first + 2][1][1]) * 1000
    dates = sheet.names.index(_TIME)
    ends = read_times(sheet, sheet.text(dates), options)
    # Up to release 1.2.25, rows are stamped one step after the "Start Date", which is right.
    if _is_one_step_late(sheet, dates, rows[first][1][1], step, options):
        ends = ends - step
    factor, unit = _UNITS.get("".join(rows[first - 1][1][1:2]).lower().replace("/", " per "), (1, None))
    lines = [column for column in range(len(sheet.names)) if column != dates]
    words = text_columns(sheet, lines)
    for column in words:
        note_words(sheet, column)
    every = [column for column in lines if column not in words]
    labelled = [column for column in every if not re.fullmatch(_UNLABELLED, sheet.names[column])]
    chosen = sheet.named(options.columns) or labelled or every
    return [
        interval_means(sheet.names[column], file.path, ends, means * factor, sheet.lines, step, unit)
        for column, means in zip(chosen, read_numbers(sheet, chosen, options), strict=True)
    ]


def _is_one_step_late(sheet: Sheet, dates: int, start: str, step: int, options: ReadOptions) -> bool:
    first, rows = pl.Series([start]), sheet.text(dates)
    # The rows settle the order of day and month, if a spreadsheet has rewritten the dates.
    clock = Clock(sheet.path, lambda: [first, rows], replace(options, timezone=options.timezone or "UTC"))
    top = sheet.rows(pl.Series(np.arange(len(rows)) == 0))
    return bool(clock.read(sheet, rows).min() - clock.read(top, first)[0] == step)


def _is_time(cell: str) -> bool:
    return is_date(cell) or is_serial(cell)


def _is_detail(cells: Sequence[str]) -> bool:
    """A label in words and one number. Traffic of some tens of thousands would pass for dates otherwise."""
    is_label = any(map(str.isalpha, cells[0])) and not is_date(cells[0])
    return is_label and len(cells) > 1 and not re.search("[0-9]", "".join(cells[2:]))


def _details(rows: list[Row]) -> list[int]:
    """Where start, end, step, row count, graph and host follow each other. Their labels are translated."""
    values = [cells[1] if _is_detail(cells) else "-" for _, cells in rows]
    return [
        index
        for index in range(len(values))
        if re.fullmatch(r"[1-9][0-9]{0,8}(?: [0-9]*){3}", " ".join(values[index + 2 : index + 6]))
        and all(map(_is_time, values[index : index + 2]))
    ]


def _find_header(rows: list[Row]) -> Header | None:
    for index in _details(rows)[:1]:
        # A row of units or dashes may have been put below the legends.
        below = [row for row in rows[index + 6 :] if not all(re.fullmatch(_UNIT, cell) for cell in row[1])]
        for (_, legends), (line, cells) in pairwise(below):
            # Traffic can look like a spreadsheet's date, so that is trusted only at either end.
            filled = [at for at, cell in enumerate(cells[: len(legends)]) if cell]
            dated = [at for at in filled if is_date(cells[at]) and not cells[at].isdecimal()]
            if dated := dated or [at for at in filled[:1] + filled[-1:] if _is_time(cells[at])]:
                # A legend may be empty, but a column with neither legend nor value is a stray separator.
                while len(legends) > 2 and not legends[-1] and not any(cells[len(legends) - 1 :]):
                    legends = legends[:-1]
                names = legend_names(legends[: dated[0]] + legends[dated[0] + 1 :])
                return Header([*names[: dated[0]], _TIME, *names[dated[0] :]], line)
    return None
