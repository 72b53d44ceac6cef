"""Where a detector finds the windows that it trains on."""

from typing import Protocol

import numpy as np

from linklens.detect.arrays import Floats, Integers

# A week of one-minute windows. No fit uses more, so its cost is bounded for any window length.
MOST_TRAINING_WINDOWS = 10_080


class History(Protocol):
    """Past windows, with columns in the order of the detector's `links`."""

    def add(self, times: Integers, values: Floats) -> None:
        """Take note of windows that the detector may train on."""

    def read(self, start: int, end: int) -> tuple[Integers, Floats]:
        """The windows with start <= time < end, in time order: times[n] and values[n, links]."""


class MemoryHistory:
    """Keeps the newest `capacity` windows. Of two windows with the same time, the first stays."""

    def __init__(self, capacity: int = MOST_TRAINING_WINDOWS) -> None:
        self._capacity = capacity
        self._times, self._values = np.empty(0, np.int64), np.empty((0, 0))
        # Appending bytes costs a tenth of keeping and joining an array for each window.
        self._new_times, self._new_values = bytearray(), bytearray()
        self._width = 0

    def add(self, times: Integers, values: Floats) -> None:
        if values.shape[1] != self._width:
            self._compact()
            self._width = values.shape[1]
        self._new_times += times.tobytes()
        self._new_values += values.tobytes()
        if len(self._new_times) > self._capacity * times.itemsize:
            self._compact()

    def read(self, start: int, end: int) -> tuple[Integers, Floats]:
        self._compact()
        first, last = np.searchsorted(self._times, [start, end])
        return self._times[first:last], self._values[first:last]

    def resize(self, capacity: int) -> None:
        self._compact()
        self._capacity = capacity

    def _compact(self) -> None:
        if not self._new_times:
            return
        added = np.frombuffer(self._new_times, np.int64)
        times = np.concatenate([self._times, added])
        blocks = (
            widen(self._values, self._width),
            np.frombuffer(self._new_values).reshape(len(added), self._width),
        )
        values = np.concatenate(blocks)
        if (np.diff(times) <= 0).any():
            times, rows = np.unique(times, return_index=True)
            values = values[rows]
        self._times, self._values = times[-self._capacity :], values[-self._capacity :]
        self._new_times, self._new_values = bytearray(), bytearray()


def widen(values: Floats, width: int) -> Floats:
    """Mark as missing the links that were added after these windows."""
    if values.shape[1] == width:
        return values
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)
