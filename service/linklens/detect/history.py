"""Where a detector finds the windows that it trains on."""

from typing import Protocol

import numpy as np

from linklens.detect.arrays import Floats, Integers

# Eight weeks of 10-minute windows. No fit uses more, so its cost is bounded for any window length.
MOST_TRAINING_WINDOWS = 8064


class History(Protocol):
    """Past windows, with columns in the order of the detector's `links`."""

    def add(self, times: Integers, values: Floats) -> None:
        """Take note of windows that the detector may train on. The detector will not change the arrays."""

    def read(self, start: int, end: int) -> tuple[Integers, Floats]:
        """The windows with start <= time < end, in time order: times[n] and values[n, links]."""


class MemoryHistory:
    """Keeps the newest `capacity` windows. Of two windows with the same time, the first stays."""

    def __init__(self, capacity: int = MOST_TRAINING_WINDOWS) -> None:
        self._capacity = capacity
        self._times: list[Integers] = []
        self._values: list[Floats] = []
        self._count = 0

    def add(self, times: Integers, values: Floats) -> None:
        self._times.append(times)
        self._values.append(values)
        self._count += len(times)
        if self._count > 2 * self._capacity:
            self._compact()

    def read(self, start: int, end: int) -> tuple[Integers, Floats]:
        if not self._times:
            return np.empty(0, np.int64), np.empty((0, 0))
        self._compact()
        first, last = np.searchsorted(self._times[0], [start, end])
        return self._times[0][first:last], self._values[0][first:last]

    def resize(self, capacity: int) -> None:
        if self._times:
            self._compact()
        self._capacity = capacity

    def _compact(self) -> None:
        times = np.concatenate(self._times)
        width = self._values[-1].shape[1]
        if self._values[0].shape[1] < width:
            self._values = [widen(block, width) for block in self._values]
        values = np.concatenate(self._values)
        if (np.diff(times) <= 0).any():
            times, rows = np.unique(times, return_index=True)
            values = values[rows]
        self._times, self._values = [times[-self._capacity :]], [values[-self._capacity :]]
        self._count = len(self._times[0])


def widen(values: Floats, width: int) -> Floats:
    """Mark as missing the links that were added after these windows."""
    if values.shape[1] == width:
        return values
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)
