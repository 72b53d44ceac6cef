"""Cells become Unix milliseconds, however their dates are spelled."""

import logging
import re
from datetime import datetime

import numpy as np
import polars as pl
from dateutil import parser
from numpy.typing import NDArray

from linklens.ingest.files.options import ReadOptions, quoted
from linklens.ingest.files.series import DAY_MS
from linklens.ingest.files.sheet import Sheet

logger = logging.getLogger(__name__)

TIME_NAMES = frozenset(
    {"time", "timestamp", "date", "datetime", "ts", "clock", "epoch", "unixtime", "timeutc", "windowstart"}
)
# Unix times from 1985 to 2128 tell their unit by their size, and cannot be taken for 20240131120000.
_EPOCH_SECONDS = (5e8, 5e9)
_NUMERIC_DATE = (
    r"(?i)^(?P<a>[0-9]{1,4})(?P<mark>[-/.]) ?(?P<b>[0-9]{1,2})[-/.] ?(?P<c>[0-9]{1,4})"
    r"(?:(?:T|,?\s+)(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[01]?[0-9])(?::?(?P<zone_minute>[0-5][0-9]))?)?"
    r"(?:\s+(?P<abbreviation>(?-i:[A-Z]{3,5})))?)?$"
)
_ORDERS = {"dmy": "cba", "mdy": "cab", "ymd": "abc"}
_LONGEST_DATE = 80
_DEFAULT_DATES = (datetime(2000, 1, 1), datetime(2004, 3, 3))
# Longer than any outage of a poller, so the rows beyond it carry a mistyped year.
_STRAY_GAP_YEARS = 5


def is_date(cell: str) -> bool:
    return len(cell) <= _LONGEST_DATE and bool(re.match(_NUMERIC_DATE, cell) or _spelled_out(cell))


def is_epoch(cell: str) -> bool:
    return bool(re.fullmatch(r"[1-4][0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?", cell))


def read_times(
    sheet: Sheet, cells: pl.Series, options: ReadOptions, series: NDArray[np.int64] | None = None
) -> NDArray[np.int64]:
    """The time of each row. `series` numbers the link of each row, where links take turns."""
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.null_count() * 2 < len(cells) and not is_date(cells[0]):
        times = _epoch_times(sheet, cells, numbers.to_numpy())
    else:
        times, zoned = _written_times(sheet, cells, options)
        if options.timezone is not None:
            series = np.zeros(len(times), np.int64) if series is None else series
            times = np.where(zoned, times, _localised(sheet, cells, times, zoned, series, options.timezone))
        elif not zoned.all():
            logger.warning("%s: dates without a zone are read as UTC; --timezone changes that", sheet.path)
    _refuse_strays(sheet, cells, times)
    return times


def _refuse(sheet: Sheet, cells: pl.Series, wrong: NDArray[np.bool_], cause: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise sheet.error(row, f"the time {quoted(cells[row])} {cause}")


def _epoch_times(sheet: Sheet, cells: pl.Series, numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    remedy = "write times as 2024-01-31T12:00:00Z or as Unix seconds"
    low, high = _EPOCH_SECONDS
    _refuse(sheet, cells, ~np.isfinite(numbers), f"is not a number like the others; {remedy}")
    typical = float(np.median(numbers))
    per_second = next((unit for unit in (1e9, 1e6, 1e3) if typical >= low * unit), 1.0)
    _refuse(sheet, cells, (numbers < 0) | (numbers >= high * per_second), f"is out of range; {remedy}")
    distinct = np.unique(numbers)
    if typical < low and (len(distinct) == 1 or np.median(np.diff(distinct)) <= 1):
        raise sheet.error(0, f"the time {quoted(cells[0])} is a row number or a spreadsheet's day; {remedy}")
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


def _written_times(
    sheet: Sheet, cells: pl.Series, options: ReadOptions
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The milliseconds that each cell names, and whether it gave its zone. If not, they are wall time."""
    spellings = cells.unique(maintain_order=True)
    rows = cells.cast(pl.Enum(spellings)).to_physical().to_numpy()
    parts = _date_parts(sheet, cells, spellings)
    hour, half = pl.col("hour").cast(pl.Int64).fill_null(0), pl.col("half").str.to_lowercase()
    minute = pl.col("minute").cast(pl.Int64).fill_null(0)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    zone = pl.col("zone_hour").cast(pl.Int64) * 60 + pl.col("zone_minute").cast(pl.Int64).fill_null(0)
    east = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone).fill_null(0)
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "pm") * 12)
    clock, wrong, zoned = parts.select(
        clock=(hours * 60 + minute - east) * 60_000 + (second * 1000).round().cast(pl.Int64),
        wrong=(hour * 60 + minute > 24 * 60) | (minute > 59) | (second >= 61),
        zoned=pl.col("utc").is_not_null() | pl.col("sign").is_not_null(),
    )
    _refuse(sheet, cells, wrong.to_numpy()[rows], "names a time of day that does not exist")
    if options.timezone is None:
        abbreviated = (parts["abbreviation"].is_not_null() & ~zoned).to_numpy()[rows]
        _refuse(sheet, cells, abbreviated, "abbreviates its zone, which is ambiguous; give --timezone")
    days = _days(sheet, cells, parts, rows, options)
    return days * DAY_MS + clock.to_numpy()[rows], zoned.to_numpy()[rows]


def _date_parts(sheet: Sheet, cells: pl.Series, spellings: pl.Series) -> pl.DataFrame:
    others = (~spellings.str.contains(_NUMERIC_DATE)).arg_true()
    rewritten = []
    for cell in spellings.gather(others):
        rewritten.append(_spelled_out(cell))
        if rewritten[-1] is None:
            cause = "is not a whole date; write it as 2024-01-31T12:00:00Z, or remove the row"
            _refuse(sheet, cells, (cells == cell).to_numpy(), cause)
    numeric = spellings.clone().scatter(others, pl.Series(rewritten, dtype=pl.String))
    return numeric.str.extract_groups(_NUMERIC_DATE).struct.unnest()


def _days(
    sheet: Sheet, cells: pl.Series, parts: pl.DataFrame, rows: NDArray[np.int64], options: ReadOptions
) -> NDArray[np.int64]:
    """Days since 1970, in the one order of day, month and year that suits every row."""
    # Dates with points put the day first wherever they are used. One that starts with its year has no choice.
    settled = ((parts["mark"] == ".") | (parts["a"].str.len_bytes() == 4)).all()
    known = options.date_order or ("dmy" if settled else None)
    readings = [_days_in_order(parts, order)[rows] for order in ([known] if known else _ORDERS)]
    best = min(readings, key=lambda days: int(np.isnan(days).sum()))
    _refuse(sheet, cells, np.isnan(best), "is no date in the order of the other rows or of --date-order")
    for other in readings:
        if not np.isnan(other).any():
            cause = "can be read in two ways; give --date-order dmy, mdy or ymd"
            _refuse(sheet, cells, other != best, cause)
    return best.astype(np.int64)


def _days_in_order(parts: pl.DataFrame, order: str) -> NDArray[np.float64]:
    year_first = pl.col("a").str.len_bytes() == 4
    year, month, day = (
        pl.when(year_first).then(pl.col(iso)).otherwise(pl.col(part))
        for iso, part in zip("abc", _ORDERS[order], strict=True)
    )
    century = pl.when(year.str.len_bytes() == 2).then(pl.lit("20")).otherwise(pl.lit(""))
    written = pl.concat_str(century + year, month.str.zfill(2), day.str.zfill(2), separator="-")
    dates = pl.when(written.str.len_bytes() == 10).then(written).str.to_date("%Y-%m-%d", strict=False)
    return parts.select(dates.cast(pl.Int32).cast(pl.Float64)).to_series().to_numpy()


def _localised(
    sheet: Sheet,
    cells: pl.Series,
    wall: NDArray[np.int64],
    zoned: NDArray[np.bool_],
    series: NDArray[np.int64],
    timezone: str,
) -> NDArray[np.int64]:
    clock = pl.Series(wall).cast(pl.Datetime("ms")).dt
    first = clock.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").cast(pl.Int64)
    second = clock.replace_time_zone(timezone, ambiguous="latest", non_existent="null").cast(pl.Int64)
    skipped = first.is_null().to_numpy() & ~zoned
    _refuse(sheet, cells, skipped, f"does not exist in {timezone}, whose clocks skip it; check --timezone")
    times, later = first.fill_null(0).to_numpy(writable=True), second.fill_null(0).to_numpy()
    twice = (times != later) & ~zoned
    for day in np.unique(wall[twice] // DAY_MS):
        nearby = np.flatnonzero((np.abs(wall // DAY_MS - day) <= 1) & ~zoned)
        nearby = nearby[np.argsort(series[nearby], kind="stable")]
        for rows in np.split(nearby, np.flatnonzero(np.diff(series[nearby])) + 1):
            resolved = _repeated_hour(times[rows], later[rows])
            if resolved is None:
                raise sheet.error(
                    rows[twice[rows]][0],
                    f"the time {quoted(cells[int(rows[twice[rows]][0])])} occurs twice in {timezone}, and "
                    "the rows are out of order; keep them in order of time, or write their UTC offsets",
                )
            times[rows] = resolved
    return times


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


def _refuse_strays(sheet: Sheet, cells: pl.Series, times: NDArray[np.int64]) -> None:
    ordered = np.sort(times)
    gaps = np.flatnonzero(np.diff(ordered) > _STRAY_GAP_YEARS * 365 * DAY_MS)
    if len(gaps):
        before = times <= ordered[gaps[0]]
        _refuse(
            sheet,
            cells,
            before if before.mean() < 0.5 else times > ordered[gaps[-1]],
            f"is more than {_STRAY_GAP_YEARS} years from the other rows; correct it or remove the row",
        )
