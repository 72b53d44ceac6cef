"""Tables with a column of times: wide, with a column per link, or long, with a row per link and time."""

import logging
from collections import Counter
from collections.abc import Iterable

import polars as pl

from linklens.ingest.files.dates import TIME_NAMES, is_date, is_epoch, read_times
from linklens.ingest.files.keys import key_columns, link_names, rows_by_owner
from linklens.ingest.files.numbers import check_loads, is_number, read_numbers, text_columns
from linklens.ingest.files.options import InputError, ReadOptions, quoted
from linklens.ingest.files.series import Series, file_step
from linklens.ingest.files.sheet import Header, Row, Sheet, find_column, plain
from linklens.ingest.formulas import unguarded
from linklens.ingest.table import numbered_links

logger = logging.getLogger(__name__)

# What pandas, R and spreadsheets call the row numbers in a first column.
_ROW_NUMBER_NAMES = ("", "index", "unnamed0", "row")
# What spreadsheets add below a table.
_SUMMARY_ROW = r"(?i)^(?:grand |sub)?(?:totals?|sums?|averages?|avg|mean|min(?:imum)?|max(?:imum)?):?$"


def find_header(head: Iterable[Row]) -> Header | None:
    """The header of a table with times, below any titles."""
    rows = [(line, cells) for line, cells in head if len(cells) > 1]
    for index, (line, cells) in enumerate(rows):
        column = find_column(cells, TIME_NAMES)
        if column is None or any(map(is_date, cells[column : column + 2])):
            continue
        # A row of units may come between the header and the first time.
        for first_line, below in rows[index + 1 : index + 3]:
            if find_column(below, TIME_NAMES) is not None and not _holds_time(below, column):
                break
            if _holds_time(below, column) or any(cell and is_number(cell) for cell in below if cell != "-"):
                # numpy starts its header with "# ", which is no column.
                names = cells[1:] if cells[0] == "#" and len(cells) > len(below) else cells
                return Header(_with_clock(names, below), first_line)
        if index == len(rows) - 1:
            return Header(cells, line + 1)
    return _header_above_times([row for row in rows if not row[1][0].startswith("#")])


def _starts_with_clock(cells: list[str]) -> bool:
    """Whether a separator, usually a blank, has cut the first time into a date and a time of day."""
    return ":" not in cells[0] and ":" in cells[1] and is_date(f"{cells[0]} {cells[1]}")


def _with_clock(names: list[str], below: list[str]) -> list[str]:
    if not _starts_with_clock(below):
        return names
    return ["date", "time", *names[1 if len(names) < len(below) else 2 :]]


def _holds_time(cells: list[str], column: int) -> bool:
    return column < len(cells) and (is_date(cells[column]) or is_epoch(cells[column]))


def _header_above_times(rows: list[Row]) -> Header | None:
    """For a first column of times under a name in another language, or under no header at all."""
    timed = [_holds_time(cells, 0) for _, cells in rows]
    if not any(timed):
        return None
    first = timed.index(True)
    line, cells = rows[first]
    if not is_date(cells[0]):
        # A link's load can look like a Unix time, but it does not climb from row to row.
        stamps = [below[0] for _, below in rows[first:]]
        if not all(timed[first:]) or stamps != sorted(stamps) or (first == 0 and len(set(stamps)) < 3):
            return None
    if first and not any(map(is_date, rows[first - 1][1][:1])) and any(rows[first - 1][1][1:]):
        return Header(_with_clock(["time", *rows[first - 1][1][1:]], cells), line)
    times = ["date", "time"] if _starts_with_clock(cells) else ["time"]
    return Header([*times, *numbered_links(len(cells) - len(times))], line)


def time_cells(sheet: Sheet) -> tuple[Sheet, pl.Series, list[int]]:
    """The sheet without rows of totals, its times as written, and the columns that hold them."""
    named = [column for column, name in enumerate(sheet.names) if plain(name) in TIME_NAMES]
    typed = [column for column, cells in enumerate(sheet.columns) if cells.dtype in (pl.Datetime, pl.Date)]
    if not named + typed:
        raise InputError(sheet.path, None, "no column holds times; name one 'time'")
    # Beyond the first, a column with such a name may be a link.
    used = named[:1] + [column for column in named[1:] if _is_time_part(sheet.text(column)[0])] or typed[:1]
    cells = sheet.text(used[0])
    for column in used[1:]:
        other = sheet.text(column)
        if ":" not in cells[0] and is_date(f"{cells[0]} {other[0]}"):
            cells = cells + " " + other
        elif not is_date(cells[0]) and is_date(f"{other[0]} {cells[0]}"):
            cells = other + " " + cells
        elif ":" not in cells[0] and is_date(cells[0]) and _holds_time([other[0]], 0):
            cells = other
    wanted = ~(cells.str.strip_chars().str.contains(_SUMMARY_ROW) | _labelled_summary(sheet, cells))
    if not wanted.any():
        raise sheet.error(0, "the table has only rows of totals")
    return sheet.rows(wanted.to_numpy()), cells.filter(wanted), used


def _is_time_part(cell: str) -> bool:
    return ":" in cell or _holds_time([cell], 0)


def _labelled_summary(sheet: Sheet, cells: pl.Series) -> pl.Series:
    return (cells == "") & sheet.text(0).str.contains(_SUMMARY_ROW)


def read_timed(sheet: Sheet, options: ReadOptions) -> list[Series]:
    sheet, cells, time_columns = time_cells(sheet)
    chosen, keys = sheet.named(options.columns), sheet.named(options.link_columns)
    free = sorted(set(range(len(sheet.names))) - {*time_columns, *chosen, *keys})
    words = text_columns(sheet, free)
    # The repeated autumn hour is resolved link by link, so the links must be known before the times.
    keys = keys or key_columns(sheet, cells, free, words)
    columns = chosen or _value_columns(sheet, sorted(set(free) - set(keys)), words)
    if keys:
        # In a long table, an empty column is an unused one and not a silent link.
        columns = [column for column in columns if (sheet.text(column) != "").any()] or columns
    names, owners = link_names(sheet, keys)
    times = read_times(sheet, cells, options, owners)
    values = read_numbers(sheet, columns, options)
    check_loads(sheet, columns, values)
    runs = rows_by_owner(owners) if keys else [slice(None)]
    step = file_step([times[rows] for rows in runs], options)
    series = []
    for name, rows in zip(names, runs, strict=True):
        own_times, lines = times[rows], sheet.lines[rows]
        for column, readings in zip(columns, values, strict=True):
            link = (
                f"{name}:{sheet.names[column]}" if keys and len(columns) > 1 else name or sheet.names[column]
            )
            series.append(Series(unguarded(link), sheet.path, own_times, readings[rows], lines, step))
    return series


def _value_columns(sheet: Sheet, free: list[int], words: list[int]) -> list[int]:
    columns = []
    for column in free:
        name = sheet.names[column]
        if column in words:
            logger.warning("%s: column %s holds no numbers and is left out", sheet.path, quoted(name))
        elif plain(name) == "indexlevel0" or (column == 0 and plain(name) in _ROW_NUMBER_NAMES):
            continue
        elif name:
            columns.append(column)
        elif (filled := sheet.text(column) != "").any():
            raise sheet.error(filled.arg_true()[0], f"column {column + 1} has values but no name; name it")
    if not columns:
        raise sheet.error(0, "no column beside the time holds numbers")
    name, count = Counter(sheet.names[column] for column in columns).most_common(1)[0]
    if count > 1:
        raise InputError(
            sheet.path, None, f"{count} columns are named {quoted(name)}; give each its own name"
        )
    return columns
