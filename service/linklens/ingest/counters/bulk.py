"""Turns a whole history of samples into windows at once, by the rules of the live feeds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.counters.grid import touched_windows, window_means
from linklens.ingest.counters.rates import NEVER, RateReader, Readings, blank_memory
from linklens.ingest.limits import MAX_CELLS
from linklens.ingest.samples import (
    Drop,
    Kind,
    Meter,
    Samples,
    drop_counts,
    key_link,
    key_meter,
    meter_of,
    out_of_range,
)
from linklens.ingest.table import Table


def readings_to_table(
    links: Sequence[str],
    link_index: NDArray[np.integer],
    times_ms: NDArray[np.int64],
    values: NDArray[np.float64],
    window_seconds: int,
    kind: Kind = "gauge",
    step_ms: int | None = None,
) -> tuple[Table, Counter[Drop]]:
    """Windows from one series per link, in any order, and what was dropped. NaN is an empty cell.

    A gauge's row covers `step_ms` from its time; the default is the link's median step. Rows that come
    once a window keep their values, also off the grid. A counter has 32 bits if all its values fit.
    """
    readings = Readings(
        np.asarray(link_index, np.int32), np.asarray(times_ms, np.int64), np.asarray(values, np.float64)
    )
    highest = np.zeros(len(links))
    np.fmax.at(highest, readings.series, readings.values)
    # A counter that never nears 2³² has not wrapped there, whatever its width.
    narrow = (highest >= 2**31) & (highest < 2**32)
    meter = np.where(narrow, meter_of(kind, 32), meter_of(kind, 64)).astype(np.int8)
    link = np.arange(len(links), dtype=np.int32)
    return _to_table(tuple(links), link, meter, readings, window_seconds, step_ms)


def samples_to_table(samples: Samples, window_seconds: int) -> tuple[Table, Counter[Drop]]:
    """Windows from a feed's samples, with links sorted by name, and what was dropped."""
    rows = {key: row for row, key in enumerate(dict.fromkeys(samples.series))}
    columns = {name: column for column, name in enumerate(sorted({key_link(key) for key in rows}))}
    link = np.array([columns[key_link(key)] for key in rows], np.int32)
    meter = np.array([key_meter(key) for key in rows], np.int8)
    series = np.array([rows[key] for key in samples.series], np.int32)[samples.index]
    readings = Readings(series, samples.times, samples.values)
    table, dropped = _to_table(tuple(columns), link, meter, readings, window_seconds, None)
    return table, dropped + samples.dropped


def _to_table(
    links: tuple[str, ...],
    link: NDArray[np.int32],
    meter: NDArray[np.int8],
    readings: Readings,
    window_seconds: int,
    step_ms: int | None,
) -> tuple[Table, Counter[Drop]]:
    window_ms = window_seconds * 1000
    refused = out_of_range(readings.values)
    dropped = drop_counts({Drop.OUT_OF_RANGE: int(refused.sum())})
    if (unknown := refused | np.isnan(readings.values)).any():
        readings = readings._replace(values=np.where(unknown, np.nan, readings.values))
        readings = readings.take(~unknown | (meter == Meter.GAUGE)[readings.series])
    first = np.full(len(link), NEVER)
    np.minimum.at(first, readings.series, readings.times)
    reader = RateReader(link, meter, first, window_ms, fixed_poll=True)
    readings = reader.prepare(readings, dropped)
    memory = blank_memory(len(link))
    if (meter == Meter.GAUGE).any():
        # Their times are about to be rounded in place, and may still be the caller's.
        readings = readings._replace(times=readings.times.copy())
    offsets = np.searchsorted(readings.series, np.arange(len(link) + 1, dtype=np.int32))
    for series in np.flatnonzero(meter == Meter.GAUGE):
        times = readings.times[offsets[series] : offsets[series + 1]]
        memory["poll"][series] = _settle_gauge_times(times, window_ms, step_ms)
    rates = reader.read(readings, memory)
    most = MAX_CELLS // max(len(links), 1)
    windows = touched_windows(rates.intervals, window_ms, most + 1)
    if len(windows) > most:
        raise ValueError(
            f"{len(links):,} links over more than {most:,} windows of {window_seconds} s are past the limit "
            f"of {MAX_CELLS:,} values: use longer windows, fewer links or a shorter period"
        )
    times, values = window_means(rates.intervals, link, len(links), windows, window_ms)
    return Table(links, times, values, window_seconds), dropped + rates.dropped


def _settle_gauge_times(times: NDArray[np.int64], window_ms: int, step_ms: int | None) -> int:
    """Return one gauge's step. If its rows are windows already, round their sorted times down in place."""
    if step_ms is None:
        steps = np.diff(times)
        step_ms = int(np.quantile(steps, 0.5, method="lower")) if len(steps) else window_ms
    if abs(step_ms - window_ms) > window_ms / 100 or not np.diff(times // window_ms).all():
        return step_ms
    times -= times % window_ms
    return window_ms
