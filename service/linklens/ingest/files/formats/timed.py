"""Tables with a column of times: wide, with a column per link, or long, with a row per link and time."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import polars as pl

from linklens.ingest.facts import PortSeries, Report
from linklens.ingest.files.cells.bystanders import bystander, is_id
from linklens.ingest.files.cells.columns import Column, Layout, note_words, read_columns
from linklens.ingest.files.cells.dates import TIME_NAMES, is_date, is_epoch, is_serial
from linklens.ingest.files.cells.delimited import Header, find_table
from linklens.ingest.files.cells.keys import in_name_order, key_columns, named_like_keys, parts_rows
from linklens.ingest.files.cells.numbers import is_number, text_columns
from linklens.ingest.files.cells.sheet import Sheet, Sheets, find_column, joined, plain
from linklens.ingest.files.cells.text import InputFile, Row
from linklens.ingest.files.options import InputError, ReadOptions, quoted
from linklens.ingest.files.series import Series, port_value
from linklens.ingest.formulas import unguarded
from linklens.ingest.limits import MAX_LINKS, MAX_SERIES
from linklens.ingest.protocols.collectors import Counted, roles
from linklens.ingest.protocols.port_values import Tell, port_reader
from linklens.ingest.table import numbered_links
from linklens.naming.links import MAX_LINK_NAME
from linklens.naming.units import Unit, parse_unit

logger = logging.getLogger(__name__)

# What pandas, R and spreadsheets call the row numbers in a first column.
_ROW_NUMBER_NAMES = ("", "index", "unnamed0", "row")
# What spreadsheets add below a table.
_SUMMARY_ROW = (
    r"(?i)^(?:grand |sub)?(?:totals?|sums?|averages?|avg|mean|min(?:imum)?|max(?:imum)?"
    r"|summe|gesamt(?:summe|ergebnis)?|ergebnis|mittelwert|durchschnitt|somme|moyenne|totaal|totale|suma):?$"
)
# Enough times to meet every link.
_SURVEYED_TIMES = 6


def read(file: InputFile, options: ReadOptions) -> list[Series] | None:
    table = find_table(file, find_header)
    return read_table(table, options, _rates_in(table.header.remarks)) if table else None


def _rates_in(cells: Sequence[str]) -> dict[int, Unit]:
    units = (parse_unit(cell.strip("()[] ")) for cell in cells)
    return {column: unit for column, unit in enumerate(units) if unit and unit.base.endswith("/s")}


def _in_unit(found: Column, unit: Unit | None) -> Column:
    """Cells that name their own unit keep it."""
    if unit is None or (series := found.series).unit:
        return found
    return found._replace(series=series._replace(values=series.values * unit.factor, unit=unit.base))


def find_header(head: Iterable[Row]) -> Header | None:
    """The header of a table with times, below any titles."""
    rows = [(line, cells) for line, cells in head if len(cells) > 1]
    for index, (line, cells) in enumerate(rows):
        column = find_column(cells, TIME_NAMES)
        if column is None or any(map(is_date, cells[column : column + 2])):
            continue
        # A row of units may come between the header and the first time.
        remarks: list[str] = []
        for first_line, below in rows[index + 1 : index + 3]:
            if find_column(below, TIME_NAMES) is not None and not _holds_time(below, column):
                break
            if _holds_time(below, column) or any(cell and is_number(cell) for cell in below if cell != "-"):
                # numpy starts its header with "# ", which is no column.
                names = cells[1:] if cells[0] == "#" and len(cells) > len(below) else cells
                names = _with_clock(names, below)
                return Header(names, first_line, remarks if len(remarks) == len(names) else ())
            remarks = below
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
    if not any(timed) and rows and not is_number(rows[0][1][0]):
        timed = [is_serial(cells[0]) for _, cells in rows]
    if not any(timed):
        return None
    first = timed.index(True)
    line, cells = rows[first]
    if not is_date(cells[0]):
        # A link's load can look like a Unix time, but it does not climb from row to row.
        stamps = [below[0] for _, below in rows[first:]]
        if not all(timed[first:]) or stamps != sorted(stamps) or (first == 0 and len(set(stamps)) < 3):
            return None
    above = [row for _, row in rows[:first]]
    has_units = first > 1 and not above[-1][0] and _rates_in(above[-1]) and len(above[-2]) == len(cells)
    remarks = above.pop() if has_units else []
    if above and not is_date(above[-1][0]) and any(above[-1][1:]):
        return Header(_with_clock(["time", *above[-1][1:]], cells), line, remarks)
    times = ["date", "time"] if _starts_with_clock(cells) else ["time"]
    return Header([*times, *numbered_links(len(cells) - len(times))], line)


def time_columns(sheet: Sheet) -> list[int]:
    named = [column for column, name in enumerate(sheet.names) if plain(name) in TIME_NAMES]
    typed = (
        [] if named else [at for at, kind in enumerate(sheet.cells.dtypes) if kind in (pl.Datetime, pl.Date)]
    )
    if not named + typed:
        raise InputError(sheet.path, None, "no column holds times; name one 'time'")
    # Beyond the first, a column with such a name may be a link.
    return named[:1] + [column for column in named[1:] if _is_time_part(sheet.text(column)[0])] or typed[:1]


def time_cells(sheet: Sheet, used: list[int]) -> tuple[Sheet, pl.Series]:
    """The sheet without rows of totals, and its times as written in the `used` columns."""
    cells = sheet.text(used[0])
    for column in used[1:]:
        other = sheet.text(column)
        if ":" not in cells[0] and is_date(f"{cells[0]} {other[0]}"):
            cells = (cells + " " + other).str.strip_chars()
        elif not is_date(cells[0]) and is_date(f"{other[0]} {cells[0]}"):
            cells = (other + " " + cells).str.strip_chars()
        elif ":" not in cells[0] and is_date(cells[0]) and _holds_time([other[0]], 0):
            cells = other
    totals = cells.str.contains(_SUMMARY_ROW)
    if (untimed := cells == "").any():
        totals |= untimed & sheet.text(0).str.contains(_SUMMARY_ROW)
    return sheet.rows(~totals), cells.filter(~totals)


def _is_time_part(cell: str) -> bool:
    return ":" in cell or _holds_time([cell], 0)


def read_table(table: Sheets, options: ReadOptions, units: Mapping[int, Unit] | None = None) -> list[Series]:
    layout, names = _layout(table, options), table.head.names
    found = [_in_unit(each, (units or {}).get(each.number)) for each in read_columns(table, layout, options)]
    if layout.keys:
        # In a long table, an empty column is an unused one and not a silent link.
        used = {each.number for each in found if not np.isnan(each.series.values).all()}
        found = [each for each in found if each.number in used or not used]
    if not options.columns:
        found = _without_bystanders(found, table.head, is_long=bool(layout.keys))
    is_several = not layout.keys or len({each.number for each in found}) > 1
    return [
        series._replace(
            link=_link_name([*key, names[column]] if is_several else key), reports=_reports(notes)
        )
        for key, column, series, notes in found
    ]


def _without_bystanders(found: list[Column], head: Sheet, is_long: bool) -> list[Column]:
    """Without the columns of numbers that are no traffic, if any others are left."""
    own: defaultdict[int, list[Series]] = defaultdict(list)
    for each in found:
        own[each.number].append(each.series)
    reasons = {column: bystander(head.names, column, series, is_long) for column, series in own.items()}
    if all(reasons.values()):
        # Then the traffic is what never changes.
        reasons = {column: None if reason == "a tag" else reason for column, reason in reasons.items()}
    if all(reasons.values()):
        return found
    for column, reason in reasons.items():
        if reason:
            name = quoted(head.names[column])
            logger.warning("%s: column %s is %s and is left out; --column reads it", head.path, name, reason)
    return [each for each in found if not reasons[each.number]]


def _tells(name: str) -> tuple[Tell, ...]:
    """What a column says of a port. A bare description may be what names the link."""
    role = next((each.role for each in roles(name)), ())
    return () if isinstance(role, Counted) or plain(name) == "description" else role


def _reports(notes: dict[str, str]) -> tuple[Report, ...]:
    return tuple(
        (PortSeries(("",), None, port_reader(_tells(name), {})), 0, port_value(name, cell))
        for name, cell in notes.items()
    )


def _link_name(parts: list[str]) -> str:
    name = unguarded(":".join(filter(None, parts)))
    if len(name) <= MAX_LINK_NAME:
        return name
    # Grafana may name a series by a long query, which differs from the next anywhere.
    digest = hashlib.blake2b(name.encode(), digest_size=4).hexdigest()
    return f"{name[: MAX_LINK_NAME - len(digest) - 1]}…{digest}"


def _layout(table: Sheets, options: ReadOptions) -> Layout:
    used = time_columns(table.head)
    sheet, cells = time_cells(table.head, used)
    if cells.is_empty():
        raise table.head.error(0, "the table has only rows of totals")
    chosen, keys = sheet.named(options.columns), sheet.named(options.link_columns)
    free = sorted(set(range(len(sheet.names))) - {*used, *chosen, *keys})
    notes = [column for column in free if _tells(sheet.names[column])]
    if notes and (keys or named_like_keys(sheet, free)):
        free = [column for column in free if column not in notes]
    words, likely = text_columns(sheet, free), named_like_keys(sheet, free)
    if not keys and set(words) == set(likely) and not any(is_id(sheet.names[column]) for column in free):
        keys = likely
    elif not keys:
        keys, words = _surveyed_keys(table, used, free)
    columns = chosen or _value_columns(sheet, sorted(set(free) - set(keys)), words)
    most = MAX_SERIES if options.links.include or options.links.exclude else MAX_LINKS
    notes = [column for column in notes if column not in free]
    return Layout(lambda batch: time_cells(batch, used), keys, columns, notes, most)


def _surveyed_keys(table: Sheets, used: list[int], free: list[int]) -> tuple[list[int], list[int]]:
    """The key columns and the columns of words, where their names do not tell."""
    batches = (time_cells(batch, used) for batch in table.batches())
    sheet, cells = first = next(batches)
    words = text_columns(sheet, free)
    keys = key_columns(sheet, cells, free, words)
    if others := [each for each in words if each not in keys]:
        # In a table that is sorted by link, a site or a device may change only late.
        early = cells.unique(maintain_order=True)[:_SURVEYED_TIMES].to_list()
        sample = joined([rows.rows(times.is_in(early)) for rows, times in chain([first], batches)])
        keys = in_name_order(sheet, keys + [each for each in others if parts_rows(sample, used + keys, each)])
    return keys, words


def _numbers_rows(sheet: Sheet) -> bool:
    name = plain(sheet.names[0])
    if name not in ("no", "nr"):
        return name in _ROW_NUMBER_NAMES
    # NO may also be the link to Norway.
    return bool((sheet.text(0).cast(pl.Float64, strict=False).diff().drop_nulls() == 1).all())


def _value_columns(sheet: Sheet, free: list[int], words: list[int]) -> list[int]:
    columns = []
    for column in free:
        name = sheet.names[column]
        if column in words:
            note_words(sheet, column)
        elif plain(name) == "indexlevel0" or (column == 0 and _numbers_rows(sheet)):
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
