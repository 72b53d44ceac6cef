"""Weights intervals of known rate by time onto the grid of windows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.compiled import exact_borrowing_entry
from linklens.ingest.counters.readings import Intervals

# The mean of a shorter stretch is much noisier than a window's, and would raise false alarms.
_LEAST_COVERAGE = 0.5


def touched_windows(intervals: Intervals, window_ms: int, most: int) -> NDArray[np.int64]:
    """The numbers of the first `most` windows that overlap an interval. Time between them costs nothing."""
    if not len(intervals.start):
        return np.empty(0, np.int64)
    # Most intervals start where the one before ends, and joining those leaves little to sort.
    apart = intervals.start[1:] != intervals.end[:-1]
    starts, ends = intervals.start[np.r_[True, apart]], intervals.end[np.r_[apart, True]]
    first, last = np.sort(starts // window_ms), np.sort((ends - 1) // window_ms)
    breaks = first[1:] > last[:-1]
    first, last = first[np.r_[True, breaks]], last[np.r_[breaks, True]]
    rows_to = np.cumsum(last - first + 1)
    rows = np.arange(min(most, rows_to[-1]))
    run = np.searchsorted(rows_to, rows, side="right")
    return np.asarray(last[run] - (rows_to[run] - 1 - rows))


def window_means(
    intervals: Intervals, column: NDArray[np.int32], columns: int, windows: NDArray[np.int64], window_ms: int
) -> NDArray[np.float64]:
    """Mean rates [windows, columns].

    `column` maps series to columns. Series that share a column and overlap in time are averaged.
    `windows` must hold every window that an interval touches.
    """
    total, covered = np.zeros((len(windows), columns)), np.zeros((len(windows), columns))
    rows = np.searchsorted(windows, intervals.start // window_ms)
    _spread(rows, column[intervals.series], tuple(intervals[1:]), window_ms, total, covered)
    covered[covered < _LEAST_COVERAGE - 1e-9] = np.nan
    total /= covered
    return total


@exact_borrowing_entry
def _spread(rows: Any, columns: Any, intervals: Any, window: int, total: Any, covered: Any) -> None:
    starts, ends, rates = intervals
    for i, row in enumerate(rows):
        start = starts[i]
        while start < ends[i]:
            end = min(ends[i], (start // window + 1) * window)
            share = (end - start) / window
            total[row, columns[i]] += share * rates[i]
            covered[row, columns[i]] += share
            start, row = end, row + 1
