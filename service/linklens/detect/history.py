"""Where a detector finds the windows that it trains on."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.schedule import MOST_WINDOWS
from linklens.detect.settings import DAY
from linklens.detect.slots import Slots

# History is read in blocks of about this many values.
_BLOCK_VALUES = 250_000

Block = tuple[Integers, Floats]


class History(Protocol):
    """Past windows, with columns in the order of the detector's `links`."""

    def add(self, times: Integers, values: Floats) -> None:
        """Take note of windows that the detector may train on."""

    def read(self, start: int, end: int) -> Block:
        """The windows with start <= time < end, in time order: times[n] and values[n, links].

        If they are many, it may give only the newest of them.
        """


class MemoryHistory:
    """Keeps the newest `capacity` windows. Of two windows with the same time, the first stays.

    A link that has no value in them takes no room.
    """

    def __init__(self, capacity: int = MOST_WINDOWS["adaptive"]) -> None:
        self._capacity = capacity
        self._times, self._values = np.empty(0, np.int64), np.empty((0, 0))
        self._slots = Slots(np.empty(0, np.int64), 0)
        # What has come since, with all columns.
        self._blocks: list[Block] = []
        self._added = 0

    def add(self, times: Integers, values: Floats) -> None:
        self._blocks.append((times.copy(), values.copy()))
        self._added += len(times)
        if self._added > self._capacity:
            self._compact()

    def read(self, start: int, end: int) -> Block:
        self._compact()
        part = slice(*self._times.searchsorted((start, end)))
        return self._times[part], self._slots.widen(self._values[part])

    def resize(self, capacity: int) -> None:
        self._compact()
        self._capacity = capacity

    def _compact(self) -> None:
        if not self._blocks:
            return
        times, values = merged(self._blocks, width := self._blocks[-1][1].shape[1])
        known = self._slots.columns[~np.isnan(self._values).all(axis=0)]
        slots = Slots(np.union1d(known, np.flatnonzero(~np.isnan(values).all(axis=0))), width)
        # A new column has the slot -1, which is the blank one.
        earlier = widen(self._values, len(self._slots.columns) + 1)[:, self._slots.of(slots.columns)]
        times, values = merged([(self._times, earlier), (times, slots.narrow(values))], len(slots.columns))
        self._times, self._values = times[-self._capacity :], values[-self._capacity :]
        self._slots, self._blocks, self._added = slots, [], 0


class ReadOnly:
    """For a detector that goes over windows which the history holds already."""

    def __init__(self, history: History) -> None:
        self.read = history.read

    def add(self, times: Integers, values: Floats) -> None:
        pass


def merged(blocks: list[Block], width: int) -> Block:
    """In time order. Of two windows with one time the first stays."""
    times = np.concatenate([times for times, _ in blocks])
    values = np.concatenate([widen(values, width) for _, values in blocks])
    if (times[1:] > times[:-1]).all():
        return times, values
    times, rows = np.unique(times, return_index=True)
    return times, values[rows]


def learned_part(times: Integers, values: Floats, learn: Flags) -> Block:
    """Without what `learn`, of shape [n] or [n, links], marks False."""
    if learn.all():
        return times, values
    learn = learn.reshape(len(times), -1)
    rows = learn.any(axis=1)
    return times[rows], np.where(learn, values, np.nan)[rows]


def widen(values: Floats, width: int) -> Floats:
    """Mark as missing the links that were added after these windows, and leave out any beyond the width."""
    if values.shape[1] >= width:
        return values[:, :width]
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)


def ages(times: Integers, now: int) -> Integers:
    """How long before `now` each of the ascending times is, if no gap counts for more than a day.

    So an outage, an excluded period or a jump of the clock does not make all before it old.
    """
    return np.cumsum(np.minimum(np.diff(times, append=now), DAY)[::-1])[::-1]


def look_back(
    history: History, period: tuple[int, int], now: int, span: int, width: int, window_seconds: int
) -> Iterator[Block]:
    """The windows of the period, ends included, that are at most `span` old. The newest block comes first."""
    first, end = period[0], period[1] + 1
    step = block = min(max(_BLOCK_VALUES // max(width, 1), 1) * window_seconds, span)
    while end > first and span > 0:
        times, values = history.read(max(first, end - step), end)
        if not len(times):
            end, step = end - step, 2 * step
            continue
        age = ages(times, now)
        if (old := int((age > span).sum())) < len(times):
            yield times[old:], widen(values[old:], width)
        end = now = times.item(0)
        span, step = span - age.item(0), block


def gather(blocks: Iterator[Block], most: int, width: int) -> Block:
    """The newest `most` windows of `look_back` in one piece, without ever holding them twice."""
    all_times, all_values, room = np.empty(most, np.int64), np.empty((most, width)), most
    while room and (block := next(blocks, None)):
        times, values = (part[-room:] for part in block)
        rows = slice(room - len(times), room)
        all_times[rows], all_values[rows], room = times, values, rows.start
    return all_times[room:], all_values[room:]
