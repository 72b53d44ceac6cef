"""Merges the series of all files and puts them on the grid of windows."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linklens.ingest.files.counters import are_counters
from linklens.ingest.files.options import InputError, ReadOptions, place, quoted
from linklens.ingest.files.series import DAY_MS, ROUND_SECONDS, STEP_TOLERANCE, Series
from linklens.ingest.limits import MAX_CELLS, MAX_LINK_NAME, MAX_LINKS, is_link_name
from linklens.ingest.table import Table

logger = logging.getLogger(__name__)


def to_table(series: Sequence[Series], options: ReadOptions) -> Table:
    merged = _by_link(series)
    _check_links(merged)
    window = _window_seconds(series, options)
    counters = options.counters
    if counters is None:
        counters = are_counters([one for one in merged if not one.known_rates])
        if counters:
            logger.warning(
                "%s: the values are read as byte counters, in bit/s; --rates changes that", series[0].path
            )
    if not counters and all(_fits_grid(one, window * 1000) for one in series):
        return _placed(merged, window)
    # A rate covers the step of its own file, where a counter runs on from one file to the next.
    groups: defaultdict[int | None, list[Series]] = defaultdict(list)
    for one in series:
        groups[None if counters and not one.known_rates else one.step_ms].append(one)
    windows = [
        one
        for step, group in groups.items()
        for one in _resampled(merged if len(groups) == 1 else _by_link(group), step, window)
    ]
    if not any(len(one.times) for one in windows):
        raise InputError(
            series[0].path, None, f"there are too few readings to fill a window of {window} seconds"
        )
    return _placed(windows, window)


def _by_link(series: Sequence[Series]) -> list[Series]:
    pieces: defaultdict[str, list[Series]] = defaultdict(list)
    for one in series:
        pieces[one.link].append(one)
    return [_merged(parts) for parts in pieces.values()]


def _check_links(merged: Sequence[Series]) -> None:
    if not any(len(one.times) for one in merged):
        raise InputError(merged[0].path, None, "every value is missing")
    if len(merged) > MAX_LINKS:
        cause = f"{len(merged):,} links are past the limit of {MAX_LINKS:,}; see --column and --link-column"
        raise InputError(merged[-1].path, None, cause)
    for one in merged:
        if not is_link_name(one.link):
            cause = f"the name {quoted(one.link)} has control characters or is over {MAX_LINK_NAME} long"
            raise InputError(one.path, int(one.lines[0]) if len(one.lines) else None, cause)


def _merged(parts: list[Series]) -> Series:
    """One link's readings in order of time, without the missing and the repeated."""
    times = np.concatenate([one.times for one in parts])
    values = np.concatenate([one.values for one in parts])
    lines = np.concatenate([one.lines for one in parts])
    if (times[1:] > times[:-1]).all() and not np.isnan(values).any():
        return replace(parts[0], times=times, values=values, lines=lines)
    order = np.flatnonzero(~np.isnan(values))
    order = order[np.argsort(times[order], kind="stable")]
    repeated = np.flatnonzero(np.diff(times[order]) == 0)
    conflicts = repeated[values[order[repeated]] != values[order[repeated + 1]]]
    if len(conflicts):
        rows = order[conflicts[0] : conflicts[0] + 2]
        first, second = np.searchsorted(np.cumsum([len(one.times) for one in parts]), rows, side="right")
        raise InputError(
            parts[second].path,
            int(lines[rows[1]]),
            f"link {quoted(parts[0].link)} already has another value for this time, in "
            f"{place(parts[first].path, int(lines[rows[0]]))}; remove one, or give "
            + (
                "--timezone if the clocks went back, or --link-column if they are different links"
                if parts[first].path == parts[second].path
                else "--name-by-file if they are different links"
            ),
        )
    order = np.delete(order, repeated + 1)
    return replace(parts[0], times=times[order], values=values[order], lines=lines[order])


def _window_seconds(series: Sequence[Series], options: ReadOptions) -> int:
    coarsest = max(series, key=lambda one: one.step_ms)
    step = coarsest.step_ms / 1000
    if options.window_seconds is None:
        if step.is_integer() and DAY_MS % coarsest.step_ms == 0 and _fits_grid(coarsest, coarsest.step_ms):
            return int(step)
        return next((seconds for seconds in ROUND_SECONDS if seconds >= step), round(step))
    if options.window_seconds < step * (1 - STEP_TOLERANCE):
        raise InputError(
            coarsest.path,
            None,
            f"the readings are {step:g} seconds apart, so they cannot fill windows of "
            f"{options.window_seconds} seconds; use longer windows, or export finer data",
        )
    return options.window_seconds


def _fits_grid(series: Series, window_ms: int) -> bool:
    return series.step_ms == window_ms and not (series.times % window_ms).any()


def _resampled(series: Sequence[Series], step_ms: int | None, window: int) -> list[Series]:
    """Windows by the live feeds' arithmetic, from rates that each cover `step_ms` or else from counters."""
    # This loads compiled code, which files that are already windows can do without.
    from linklens.ingest.counters.bulk import readings_to_table

    table, dropped = readings_to_table(
        [one.link for one in series],
        np.repeat(np.arange(len(series), dtype=np.int32), [len(one.times) for one in series]),
        np.concatenate([one.times for one in series]),
        np.concatenate([one.values for one in series]),
        window,
        "octets" if step_ms is None else "gauge",
        step_ms,
    )
    for reason, count in dropped.items():
        logger.warning("%s: %d dropped: %s", series[0].path, count, reason.explanation)
    times = table.times * 1000
    return [
        replace(one, times=times, values=values) for one, values in zip(series, table.values.T, strict=True)
    ]


def _placed(series: Sequence[Series], window: int) -> Table:
    """Lay readings that are windows side by side. They keep their exact values."""
    times = series[0].times
    times = np.unique(
        np.concatenate([times, *(one.times for one in series if not np.array_equal(one.times, times))])
    )
    columns = {link: column for column, link in enumerate(dict.fromkeys(one.link for one in series))}
    if len(columns) * len(times) > MAX_CELLS:
        cause = f"{len(columns):,} links by {len(times):,} windows are past the limit of {MAX_CELLS:,} values"
        raise InputError(series[0].path, None, f"{cause}; read a shorter period")
    values = np.full((len(columns), len(times)), np.nan)
    for one in series:
        rows = slice(None) if len(one.times) == len(times) else np.searchsorted(times, one.times)
        column = values[columns[one.link]]
        column[rows] = np.where(np.isnan(one.values), column[rows], one.values)
    return Table(tuple(columns), times // 1000, np.ascontiguousarray(values.T), window)
