"""Merges the series of all files and puts them on the grid of windows."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linklens.ingest.files.counters import are_counters
from linklens.ingest.files.options import InputError, ReadOptions, place, quoted
from linklens.ingest.files.series import ROUND_SECONDS, STEP_TOLERANCE, Series
from linklens.ingest.table import Table

log = logging.getLogger(__name__)


def to_table(series: Sequence[Series], options: ReadOptions) -> Table:
    pieces: defaultdict[str, list[Series]] = defaultdict(list)
    for one in series:
        pieces[one.link].append(one)
    merged = [_merged(parts) for parts in pieces.values()]
    if not any(len(one.times) for one in merged):
        raise InputError(series[0].path, None, "every value is missing")
    window = _window_seconds(series, options)
    counters = options.counters
    if counters is None:
        counters = are_counters([one for one in merged if not one.known_rates])
    if not counters and all(_fits_grid(one, window * 1000) for one in series):
        return _placed(merged, window)
    raise InputError(series[0].path, None, "counters and times off the grid cannot be read yet")


def _merged(parts: list[Series]) -> Series:
    """One link's readings in order of time, without the missing and the repeated."""
    times, values = (
        np.concatenate([one.times for one in parts]),
        np.concatenate([one.values for one in parts]),
    )
    lines = np.concatenate([one.lines for one in parts])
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
        if step.is_integer() and 86_400 % step == 0 and _fits_grid(coarsest, coarsest.step_ms):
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


def _placed(series: Sequence[Series], window: int) -> Table:
    """Readings that already are windows keep their exact values."""
    times = series[0].times
    others = [one.times for one in series if not np.array_equal(one.times, times)]
    times = np.unique(np.concatenate([times, *others]))
    values = np.full((len(series), len(times)), np.nan)
    for column, one in zip(values, series, strict=True):
        column[slice(None) if len(one.times) == len(times) else np.searchsorted(times, one.times)] = (
            one.values
        )
    return Table(tuple(one.link for one in series), times // 1000, np.ascontiguousarray(values.T), window)
