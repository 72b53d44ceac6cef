"""Merges the series of all files and puts them on the grid of windows."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.facts import LinkFacts, Port, facts_of, take_reports
from linklens.ingest.files.counters import are_counters, refuse_rounded, rise_like_counters
from linklens.ingest.files.options import InputError, ReadOptions, quoted
from linklens.ingest.files.resampling import Resampler
from linklens.ingest.files.series import DAY_MS, Series, merged
from linklens.ingest.files.steps import COARSEST_STEP_MS, STEP_TOLERANCE, window_seconds
from linklens.ingest.limits import MAX_CELLS, MAX_LINKS
from linklens.ingest.samples import Meter, key_meter
from linklens.ingest.table import Part, Table, signals_of
from linklens.naming.links import MAX_LINK_NAME, is_link_name

logger = logging.getLogger(__name__)

# Twice what the detector remembers.
_ARCHIVE_DAYS = 56
# Of a block that is turned from columns into rows within the processor's cache.
_BLOCK_COLUMNS, _BLOCK_ROWS = 32, 2048


def to_table(series: Sequence[Series], options: ReadOptions) -> Table:
    """The series must have steps, and be in order of time and without gaps."""
    _check_links(traffic := [one for one in series if not one.part])
    # An empty column is a silent link, but a store also keeps ports that have gone.
    wanted = {one.link for one in traffic if not (one.is_archive or one.feed_key)}
    order = dict.fromkeys(one.link for one in traffic)
    series = _in_period([one for one in series if len(one.times) and one.link in order], options)
    traffic = [one for one in series if not one.part]
    resampler = Resampler(window := window_seconds(traffic, options), options.links)
    windows: defaultdict[Part, list[Series]] = defaultdict(list)
    for one in _resampled(series, resampler, window, options):
        windows[one.part] += [one] if one.link else []
    sources = " and ".join(map(str, dict.fromkeys(resampler.dropped_from.values())))
    for reason, count in resampler.dropped.items():
        logger.warning("%s: %d dropped: %s", sources, count, reason.explanation)
    if not any(len(one.times) for one in windows[Part.TRAFFIC]):
        raise InputError(
            series[0].path, None, f"there are too few readings to fill a window of {window} seconds"
        )
    loads = windows.pop(Part.TRAFFIC)
    wanted |= {one.link for one in loads if one.link not in wanted and not np.isnan(one.values).all()}
    links = tuple(link for link in order | dict.fromkeys(one.link for one in loads) if link in wanted)
    times = _all_times(loads, len(links))
    signals = signals_of({part: _placed(links, times, own) for part, own in windows.items()})
    facts, unit = _facts(traffic) | resampler.facts, _common_unit(loads)
    table = Table(links, times // 1000, _placed(links, times, loads), window, facts, unit, signals)
    # A long step that has only just begun is not held into the future.
    latest = max(time.time(), max(one.times[-1] for one in traffic) / 1000)
    return table.rows(slice(table.times.searchsorted(latest, "right")))


def _resampled(
    series: list[Series], resampler: Resampler, window: int, options: ReadOptions
) -> Iterator[Series]:
    counted = _counted_parts([one for one in series if one.may_be_counter], options)
    # A rate covers the step of its own period, where a counter runs on from one to the next.
    counters = _merged_by([one for one in series if one.may_be_counter and one.part in counted], _counter_of)
    rates = [one for one in series if not (one.may_be_counter and one.part in counted)]
    loads = _fine_enough([one for one in rates if not one.part], window, bool(counters))
    longest = max([COARSEST_STEP_MS, *(one.step_ms for one in loads)])
    rates = loads + [one for one in rates if one.part and one.step_ms <= longest]
    rates = _merged_by(rates, lambda one: (one.link, one.part, one.step_ms))
    for counter in counters:
        refuse_rounded(counter)
    yield from resampler.counters(counters)
    # Where periods overlap, the finer one is laid last.
    for step in sorted({one.step_ms for one in rates}, reverse=True):
        yield from resampler.rates([one for one in rates if one.step_ms == step])


def _check_links(series: Sequence[Series]) -> None:
    if not any(len(one.times) for one in series):
        raise InputError(series[0].path, None, "every value is missing")
    links = {one.link: one for one in series}
    if len(links) > MAX_LINKS:
        cause = f"{len(links):,} links are past the limit of {MAX_LINKS:,}; see --include and --link-column"
        raise InputError(series[-1].path, None, cause)
    for one in links.values():
        if not is_link_name(one.link):
            cause = f"the name {quoted(one.link)} has control characters or is over {MAX_LINK_NAME} long"
            raise InputError(one.path, int(one.lines[0]) if len(one.lines) else None, cause)


def _in_period(series: list[Series], options: ReadOptions) -> list[Series]:
    """Leave out what is plainly not wanted before it is spread over windows."""
    latest = max(int(one.times[-1]) + one.step_ms for one in series)
    if options.period:
        since, until = options.period(latest // 1000)
        # A day more keeps the readings that the first and last windows need.
        start, end = (since or 0) * 1000 - DAY_MS, until * 1000 + DAY_MS
        kept = [_between(one, start - 2 * one.step_ms, end + 2 * one.step_ms) for one in series]
    else:
        start = latest - _ARCHIVE_DAYS * DAY_MS
        kept = [_between(one, start, latest) if one.is_archive else one for one in series]
        if any(
            one is not cut and one.step_ms <= COARSEST_STEP_MS for one, cut in zip(series, kept, strict=True)
        ):
            logger.warning("the last %d days of the archives are read; --days changes that", _ARCHIVE_DAYS)
    kept = [one for one in kept if len(one.times)]
    return series if all(one.part for one in kept) else kept


def _between(series: Series, start: int, end: int) -> Series:
    first, last = series.times.searchsorted((start, end))
    return series if last - first == len(series.times) else series.rows(slice(first, last))


def _merged_by(series: Iterable[Series], key: Callable[[Series], Hashable]) -> list[Series]:
    pieces: defaultdict[Hashable, list[Series]] = defaultdict(list)
    for one in series:
        pieces[key(one)].append(one)
    return [merged(parts) if len(parts) > 1 else parts[0] for parts in pieces.values()]


def _counted_parts(series: list[Series], options: ReadOptions) -> set[Part]:
    """Those of which the files hold counters, and not rates."""
    if options.counters is not None:
        return set(Part) if options.counters else set()
    by_part = {part: [one for one in series if one.part == part] for part in Part}
    counted = _look_like_counters(by_part.pop(Part.TRAFFIC))
    others = {part for part, own in by_part.items() if rise_like_counters(own, counted)}
    if counted:
        return {Part.TRAFFIC, *others}
    for path in {by_part[part][0].path for part in others}:
        logger.warning("%s: the values are read as counters, unlike the traffic; --rates changes that", path)
    return others


def _look_like_counters(series: list[Series]) -> bool:
    # The 32-bit twin of a fast counter wraps so often that it looks like anything.
    telling = [
        one for one in series if not one.feed_key or key_meter(one.feed_key) != Meter.OCTETS_32
    ] or series
    # Rates of different steps may overlap, so each link is judged by its finest.
    finest = {one.link: one.step_ms for one in sorted(telling, key=lambda one: -one.step_ms)}
    if are_counters(_merged_by([one for one in telling if one.step_ms == finest[one.link]], _counter_of)):
        logger.warning(
            "%s: the values are read as byte counters, in bit/s; --rates changes that", series[0].path
        )
        return True
    if named := next(
        (one for one in series if one.feed_key and key_meter(one.feed_key) != Meter.GAUGE), None
    ):
        logger.warning("%s: the query has made rates of counters; if of bytes, give --unit B/s", named.path)
    return False


def _counter_of(series: Series) -> tuple[str, Part, str]:
    return series.link, series.part, series.feed_key


def _fine_enough(rates: list[Series], window: int, has_counters: bool) -> list[Series]:
    longest = max(COARSEST_STEP_MS, window * 1000) * (1 + STEP_TOLERANCE)
    kept = [one for one in rates if one.step_ms <= longest]
    if unasked := [one for one in rates if one.step_ms > longest and not (one.is_archive and kept)]:
        cause = (
            f"readings {unasked[0].step_ms / 1000:g} seconds apart cannot fill windows of {window} seconds"
        )
        if not (kept or has_counters):
            raise InputError(unasked[0].path, None, f"{cause}; export finer data, or give a longer --window")
        logger.warning("%s: %s, and are left out", unasked[0].path, cause)
    if held := [one for one in kept if one.step_ms >= 1500 * window]:
        cause = f"readings up to {max(one.step_ms for one in held) / 1000:g} seconds apart"
        logger.warning("%s: %s are each held over several windows of %d", held[0].path, cause, window)
    if sum(len(one.times) * one.step_ms for one in kept) > MAX_CELLS * window * 1000:
        cause = f"windows of {window} seconds are past the limit of {MAX_CELLS:,} values"
        raise InputError(kept[0].path, None, f"{cause}; use longer windows, or read a shorter period")
    return kept


def _facts(series: Sequence[Series]) -> dict[str, LinkFacts]:
    ports: dict[str, Port] = {}
    for one in series:
        take_reports(ports, one.reports, lambda *_, link=one.link: link)
    return {link: facts_of(port) for link, port in ports.items()}


def _all_times(series: Sequence[Series], links: int) -> NDArray[np.int64]:
    times = max((one.times for one in series), key=len)
    for own in {id(one.times): one.times for one in series}.values():
        if own is not times and (times[_rows_of(own, times)] != own).any():
            times = np.union1d(times, own)
        if links * len(times) > MAX_CELLS:
            cause = f"{links:,} links by {len(times):,} windows are past the limit of {MAX_CELLS:,} values"
            raise InputError(series[0].path, None, f"{cause}; read a shorter period")
    return times


def _rows_of(times: NDArray[np.int64], grid: NDArray[np.int64]) -> NDArray[np.intp]:
    """The row of each time in a sorted grid, or a row beside it if the grid lacks it."""
    # Unlike `searchsorted`, this looks first where it found the time before.
    return np.interp(times, grid, np.arange(len(grid))).astype(np.intp)


def _placed(links: Sequence[str], times: NDArray[np.int64], series: Sequence[Series]) -> NDArray[np.float64]:
    """Lay readings that are windows side by side. Those at other times are left out."""
    pieces = defaultdict(list)
    for one in series:
        pieces[one.link].append(one)
    values = np.empty((len(times), len(links)))
    for first in range(0, len(links), _BLOCK_COLUMNS):
        columns = [_column(times, pieces[link]) for link in links[first : first + _BLOCK_COLUMNS]]
        for top in range(0, len(times), _BLOCK_ROWS):
            rows = slice(top, top + _BLOCK_ROWS)
            values[rows, first : first + len(columns)] = np.array([column[rows] for column in columns]).T
    return values


def _column(times: NDArray[np.int64], pieces: list[Series]) -> NDArray[np.float64]:
    if len(pieces) == 1 and np.array_equal(pieces[0].times, times):
        return pieces[0].values
    column = np.full(len(times), np.nan)
    for one in pieces:
        rows = _rows_of(one.times, times)
        fits = (times[rows] == one.times) & ~np.isnan(one.values)
        column[rows[fits]] = one.values[fits]
    return column


def _common_unit(series: Sequence[Series]) -> str | None:
    units: dict[str | None, Series] = {one.unit: one for one in series if one.unit}
    # Zero needs no unit.
    if units and (bare := next((one for one in series if not one.unit and (one.values > 0).any()), None)):
        units[None] = bare
    if len(units) > 1:
        first, second = (
            f"{quoted(one.link)} is in {unit or 'no known unit'}" for unit, one in list(units.items())[:2]
        )
        logger.warning("%s, but %s; --include chooses links", first, second)
    return next(iter(units)) if len(units) == 1 else None
