"""Where a detector finds the windows that it trains on."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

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
        # Joining bytes costs a tenth of joining an array for each window.
        self._new_times: list[bytes] = []
        self._new_values: list[bytes] = []
        self._width, self._room = 0, capacity

    def add(self, times: Integers, values: Floats) -> None:
        self.add_bytes(times.tobytes(), values.tobytes(), values.shape[1])

    def add_bytes(self, times: bytes, values: bytes, width: int) -> None:
        if width != self._width:
            self._compact()
            self._width = width
        self._new_times.append(times)
        self._new_values.append(values)
        self._room -= len(times) // 8
        if self._room < 0:
            self._compact()

    def read(self, start: int, end: int) -> tuple[Integers, Floats]:
        self._compact()
        part = slice(self._times.searchsorted(start), self._times.searchsorted(end))
        return self._times[part], self._values[part]

    def resize(self, capacity: int) -> None:
        self._compact()
        self._capacity = self._room = capacity

    def _compact(self) -> None:
        if not self._new_times:
            return
        times = _joined(self._times, self._new_times)
        values = _joined(widen(self._values, self._width), self._new_values).reshape(len(times), self._width)
        if (times[1:] <= times[:-1]).any():
            times, rows = np.unique(times, return_index=True)
            values = values[rows]
        self._times, self._values = times[-self._capacity :], values[-self._capacity :]
        self._new_times, self._new_values, self._room = [], [], self._capacity


def _joined(old: NDArray[Any], new: list[bytes]) -> NDArray[Any]:
    return np.frombuffer(bytearray().join([old.data, *new]), old.dtype)


def widen(values: Floats, width: int) -> Floats:
    """Mark as missing the links that were added after these windows."""
    if values.shape[1] == width:
        return values
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)
