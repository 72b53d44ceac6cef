"""Cells become Unix milliseconds, however their dates are spelled."""

import logging
import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from dateutil import parser
from numpy.typing import NDArray

from linklens.ingest.files.cells.sheet import Sheet
from linklens.ingest.files.options import DateOrder, InputError, ReadOptions, quoted
from linklens.ingest.files.series import DAY_MS

logger = logging.getLogger(__name__)

TIME_NAMES = frozenset(
    {"time", "timestamp", "date", "datetime", "ts", "clock", "epoch", "unixtime", "timeutc", "windowstart"}
)
# Unix times from 1985 to 2128 tell their unit by their size, and cannot be taken for 20240131120000.
_EPOCH_SECONDS = (5e8, 5e9)
# A spreadsheet counts days from the end of 1899. These are 1982 and 2091.
_SERIAL_DAYS = (30_000, 70_000)
SERIAL_1970 = 25_569
_NUMERIC_DATE = (
    r"(?i)^(?P<a>[0-9]{1,4})(?P<mark>[-/.]) ?(?P<b>[0-9]{1,2})[-/.] ?(?P<c>[0-9]{1,4})"
    r"(?:(?:T|,?\s+)(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[01]?[0-9])(?::?(?P<zone_minute>[0-5][0-9]))?)?"
    r"(?:\s+(?P<abbreviation>(?-i:[A-Z]{3,5})))?)?$"
)
_ORDERS: dict[DateOrder, str] = {"dmy": "cba", "mdy": "cab", "ymd": "abc"}
_LONGEST_DATE = 80
_REMEDY = "write times as 2024-01-31T12:00:00Z or as Unix seconds"
_DEFAULT_DATES = (datetime(2000, 1, 1), datetime(2004, 3, 3))
# Longer than any outage of a poller, so the rows beyond it carry a mistyped year.
_STRAY_GAP_YEARS = 5


def is_date(cell: str) -> bool:
    return len(cell) <= _LONGEST_DATE and bool(re.match(_NUMERIC_DATE, cell) or _spelled_out(cell))


def is_epoch(cell: str) -> bool:
    return bool(re.fullmatch(r"[1-4][0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?", cell))


def is_serial(cell: str) -> bool:
    return bool(re.fullmatch(r"[3-6][0-9]{4}(?:[.,][0-9]+)?", cell))


def date_order_near(cell: str, day: float) -> DateOrder | None:
    """The order under which a date is this day since 1970, give or take a zone and an interval."""
    parts = _date_parts(pl.Series([cell]))
    return next((order for order in _ORDERS if abs(_days_in_order(parts, order)[0] - day) < 3), None)


def read_times(sheet: Sheet, cells: pl.Series, options: ReadOptions) -> NDArray[np.int64]:
    """The time of each row of a whole table that has one row for each time."""
    clock = Clock(sheet.path, lambda: [cells], options)
    times = clock.read(sheet, cells)
    refuse_strays(sheet.path, [times], [sheet.lines])
    return clock.in_order(times, sheet.lines)


class Clock:
    """Reads the times of one table. If a batch leaves a date's order open, all `batches` are asked."""

    def __init__(self, path: Path, batches: Callable[[], Iterable[pl.Series]], options: ReadOptions) -> None:
        self._path, self._batches, self._options = path, batches, options
        self._is_serial: bool | None = None
        self._has_warned = False
        # The times that occur twice in autumn: their first pass, and their second.
        self._repeated: dict[int, int] = {}

    def read(self, sheet: Sheet, cells: pl.Series) -> NDArray[np.int64]:
        """The time of each row. A time in the repeated autumn hour is in its first pass until `in_order`."""
        rows: NDArray[np.uint32] = cells.rle_id().to_numpy()
        # In a long table, many rows in a row have the same time.
        changes = pl.Series(np.diff(rows, prepend=-1) != 0)
        return self._read(sheet.rows(changes), cells.filter(changes))[rows]

    def in_order(self, times: NDArray[np.int64], lines: NDArray[np.uint32]) -> NDArray[np.int64]:
        """One link's times, with the passes through the autumn hour told apart by the order of its rows."""
        twice = np.flatnonzero(np.isin(times, list(self._repeated))) if self._repeated else np.empty(0, int)
        if not len(twice):
            return times
        times, later = times.copy(), times.copy()
        later[twice] = [self._repeated[time] for time in times[twice].tolist()]
        for day in np.unique(times[twice] // DAY_MS):
            rows = np.flatnonzero(np.abs(times // DAY_MS - day) < 3)
            if (resolved := _repeated_hour(times[rows], later[rows])) is None:
                row, zone = np.intersect1d(rows, twice)[0], ZoneInfo(self._options.timezone or "UTC")
                moment = f"{datetime.fromtimestamp(times[row] / 1000, zone):%F %T}"
                raise InputError(
                    self._path,
                    int(lines[row]),
                    f"the time {moment} occurs twice in {zone}, and the rows are out of order; "
                    "keep them in order of time, or write their UTC offsets",
                )
            times[rows] = later[rows] = resolved
        return times

    def _read(self, sheet: Sheet, cells: pl.Series) -> NDArray[np.int64]:
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if numbers.null_count() * 2 >= len(cells) or is_date(cells[0]):
            times, zoned = self._written_times(sheet, cells)
        else:
            _refuse(
                sheet, cells, ~np.isfinite(numbers.to_numpy()), f"is not a number like the others; {_REMEDY}"
            )
            if self._is_serial is None:
                self._is_serial = _are_serial(sheet, cells, numbers.to_numpy())
            if not self._is_serial:
                return _epoch_times(sheet, cells, numbers.to_numpy())
            times, zoned = _serial_times(sheet, cells, numbers.to_numpy()), np.zeros(len(cells), np.bool_)
        if zoned.all():
            return times
        if self._options.timezone is not None:
            return np.where(zoned, times, self._localised(sheet, cells, times, zoned, self._options.timezone))
        if not self._has_warned:
            logger.warning("%s: dates without a zone are read as UTC; --timezone changes that", sheet.path)
            self._has_warned = True
        return times

    def _written_times(self, sheet: Sheet, cells: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The milliseconds that each cell names, and whether it gave its zone. If not, they are wall time."""
        standard = cells.str.to_datetime("%+", time_unit="ms", strict=False, cache=False)
        if not standard.has_nulls() and cells.str.contains(r"^\d{4}-").all():
            return standard.to_physical().to_numpy(), np.ones(len(cells), np.bool_)
        spellings = cells.unique(maintain_order=True)
        rows = cells.cast(pl.Enum(spellings)).to_physical().to_numpy()
        parts = _date_parts(spellings)
        cause = "is not a whole date; write it as 2024-01-31T12:00:00Z, or remove the row"
        _refuse(sheet, cells, parts["a"].is_null().to_numpy()[rows], cause)
        clock, wrong, zoned = _times_of_day(parts)
        _refuse(sheet, cells, wrong.to_numpy()[rows], "names a time of day that does not exist")
        if self._options.timezone is None:
            abbreviated = (parts["abbreviation"].is_not_null() & ~zoned).to_numpy()[rows]
            _refuse(sheet, cells, abbreviated, "abbreviates its zone, which is ambiguous; give --timezone")
        return self._days(sheet, cells, parts, rows) * DAY_MS + clock.to_numpy()[rows], zoned.to_numpy()[rows]

    def _days(
        self, sheet: Sheet, cells: pl.Series, parts: pl.DataFrame, rows: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Days since 1970, in the one order of day, month and year that suits every row."""
        # Dates with points put the day first everywhere. One that starts with its year has no choice.
        settled = ((parts["mark"] == ".") | (parts["a"].str.len_bytes() == 4)).all()
        known: DateOrder | None = self._options.date_order or ("dmy" if settled else None)
        days, *others = (_days_in_order(parts, order)[rows] for order in ([known] if known else self._orders))
        _refuse(sheet, cells, np.isnan(days), "is no date in the order of the other rows or of --date-order")
        for other in others:
            _refuse(sheet, cells, other != days, "can be read in two ways; give --date-order dmy, mdy or ymd")
        return days.astype(np.int64)

    @cached_property
    def _orders(self) -> list[DateOrder]:
        """The orders under which the fewest cells are no date."""
        orders = list(_ORDERS)
        for cells in self._batches():
            parts = _date_parts(cells.unique(maintain_order=True))
            misfits = [int(np.isnan(_days_in_order(parts, order)).sum()) for order in orders]
            orders = [order for order, count in zip(orders, misfits, strict=True) if count == min(misfits)]
            if len(orders) == 1:
                break
        return orders

    def _localised(
        self, sheet: Sheet, cells: pl.Series, wall: NDArray[np.int64], zoned: NDArray[np.bool_], zone: str
    ) -> NDArray[np.int64]:
        clock = pl.Series(wall).cast(pl.Datetime("ms")).dt
        first = clock.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(pl.Int64)
        second = clock.replace_time_zone(zone, ambiguous="latest", non_existent="null").cast(pl.Int64)
        skipped = first.is_null().to_numpy() & ~zoned
        _refuse(sheet, cells, skipped, f"does not exist in {zone}, whose clocks skip it; check --timezone")
        times, later = first.fill_null(0).to_numpy(), second.fill_null(0).to_numpy()
        twice = (times != later) & ~zoned
        self._repeated.update(zip(times[twice].tolist(), later[twice].tolist(), strict=True))
        return times


def _refuse(sheet: Sheet, cells: pl.Series, wrong: NDArray[np.bool_], cause: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise sheet.error(row, f"the time {quoted(cells[row])} {cause}")


def _are_serial(sheet: Sheet, cells: pl.Series, numbers: NDArray[np.float64]) -> bool:
    """Whether the numbers are a spreadsheet's days. Row numbers are refused."""
    distinct, typical = np.unique(numbers), float(np.median(numbers))
    if typical >= _EPOCH_SECONDS[0] or (len(distinct) > 1 and np.median(np.diff(distinct)) > 1):
        return False
    if not _SERIAL_DAYS[0] <= typical < _SERIAL_DAYS[1]:
        raise sheet.error(0, f"the time {quoted(cells[0])} is a row number; {_REMEDY}")
    return True


def _serial_times(sheet: Sheet, cells: pl.Series, days: NDArray[np.float64]) -> NDArray[np.int64]:
    _refuse(sheet, cells, (days < _SERIAL_DAYS[0]) | (days >= _SERIAL_DAYS[1]), f"is out of range; {_REMEDY}")
    seconds = (days - SERIAL_1970) * 86_400
    # A spreadsheet saves only the decimals that it shows, which can take a whole minute off its mark.
    decimals = max(4, len(str(cells.gather(cells.str.len_bytes().arg_max() or 0)[0])) - len("45000."))
    minutes = np.rint(seconds / 60) * 60
    on_the_minute = np.abs(seconds - minutes) <= 86_400 / 10**decimals
    return np.where(on_the_minute, minutes, np.rint(seconds)).astype(np.int64) * 1000


def _epoch_times(sheet: Sheet, cells: pl.Series, numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    low, high = _EPOCH_SECONDS
    typical = float(np.median(numbers))
    per_second = next((unit for unit in (1e9, 1e6, 1e3) if typical >= low * unit), 1.0)
    _refuse(sheet, cells, (numbers < 0) | (numbers >= high * per_second), f"is out of range; {_REMEDY}")
    return np.rint(numbers * (1e3 / per_second)).astype(np.int64)


def _spelled_out(cell: str) -> str | None:
    """A date with a month's name or without separators, in ISO 8601."""
    compact = re.fullmatch(r"(?:19|20)[0-9]{6}(?:T[0-9]{4}.*|[0-9]{4}|[0-9]{6})", cell)
    if len(cell) > _LONGEST_DATE or not (compact or re.search(r"(?i)[a-z]{3}.*\d|\d.*[a-z]{3}", cell)):
        return None
    # The parser would read GMT+2 the POSIX way, as two hours west, and cannot read (Zone Names).
    cell = re.sub(r"(?:GMT|UTC)(?=[-+])|\(.*\)$", "", cell)
    abbreviation = ""

    def zone(name: str | None, offset: int | None) -> int | None:
        nonlocal abbreviation
        abbreviation = name if name and offset is None else ""
        return offset

    try:
        # The parser fills in what a cell leaves out, which two different defaults reveal.
        first, second = (parser.parse(cell, default=default, tzinfos=zone) for default in _DEFAULT_DATES)
        return f"{first.isoformat()} {abbreviation}".strip() if first == second else None
    except (ValueError, OverflowError):
        return None


def _times_of_day(parts: pl.DataFrame) -> pl.DataFrame:
    """Milliseconds since midnight less any offset, whether there is no such time, and if it has a zone."""
    hour, half = pl.col("hour").cast(pl.Int64).fill_null(0), pl.col("half").str.to_lowercase()
    minute = pl.col("minute").cast(pl.Int64).fill_null(0)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    zone = pl.col("zone_hour").cast(pl.Int64) * 60 + pl.col("zone_minute").cast(pl.Int64).fill_null(0)
    east = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone).fill_null(0)
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "pm") * 12)
    return parts.select(
        clock=(hours * 60 + minute - east) * 60_000 + (second * 1000).round().cast(pl.Int64),
        wrong=(hour * 60 + minute > 24 * 60) | (minute > 59) | (second >= 61),
        zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
    )


def _date_parts(spellings: pl.Series) -> pl.DataFrame:
    """They are null from the first cell on that is neither a date in numbers nor one in words."""
    others = (~spellings.str.contains(_NUMERIC_DATE)).arg_true()
    rewritten = list(takewhile(bool, map(_spelled_out, spellings.gather(others))))
    numeric = spellings.clone().scatter(others[: len(rewritten)], pl.Series(rewritten, dtype=pl.String))
    return numeric.str.extract_groups(_NUMERIC_DATE).struct.unnest()


def _days_in_order(parts: pl.DataFrame, order: DateOrder) -> NDArray[np.float64]:
    year_first = pl.col("a").str.len_bytes() == 4
    year, month, day = (
        pl.when(year_first).then(pl.col(iso)).otherwise(pl.col(part))
        for iso, part in zip("abc", _ORDERS[order], strict=True)
    )
    century = pl.when(year.str.len_bytes() == 2).then(pl.lit("20")).otherwise(pl.lit(""))
    written = pl.concat_str(century + year, month.str.zfill(2), day.str.zfill(2), separator="-")
    dates = pl.when(written.str.len_bytes() == 10).then(written).str.to_date("%Y-%m-%d", strict=False)
    return parts.select(dates.cast(pl.Int32).cast(pl.Float64)).to_series().to_numpy()


def _repeated_hour(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64] | None:
    """Choose between the two readings of one link's times by the order of its rows, forward or back."""
    twice = first != second
    if not twice.any():
        return first
    for way in (1, -1):
        times, later, repeated = first[::way].copy(), second[::way], np.flatnonzero(twice[::way])
        steps = np.diff(times[repeated])
        # Hourly rows repeat their time, where shorter ones step back.
        turns = np.flatnonzero(steps <= 0 if len(steps) == 1 else steps < 0)
        if len(turns):
            times[repeated[turns[0] + 1 :]] = later[repeated[turns[0] + 1 :]]
        if (np.diff(times) >= 0).all():
            return times[::way]
    return None


def refuse_strays(path: Path, runs: list[NDArray[np.int64]], run_lines: list[NDArray[np.uint32]]) -> None:
    longest = _STRAY_GAP_YEARS * 365 * DAY_MS
    if not runs or max(run.max() for run in runs) - min(run.min() for run in runs) <= longest:
        return
    times, lines = np.concatenate(runs), np.concatenate(run_lines)
    ordered = np.sort(times)
    gaps = np.flatnonzero(np.diff(ordered) > longest)
    if len(gaps):
        before = times <= ordered[gaps[0]]
        row = (before if before.mean() < 0.5 else times > ordered[gaps[-1]]).argmax()
        raise InputError(
            path,
            int(lines[row]),
            f"the time {times[row].astype('datetime64[ms]').astype('datetime64[m]')} is more than "
            f"{_STRAY_GAP_YEARS} years from the other rows; correct it or remove the row",
        )
