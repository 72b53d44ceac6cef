"""Since when each link has had no value, and the last value that it had."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.detect.history import widen

_PRESENT = np.array([(-1, -1, np.nan)], [("since", "i8"), ("time", "i8"), ("value", "f8")])


class Absence(NamedTuple):
    """`since` is the first window without a value. `time` and `value` are None if no earlier one is known."""

    since: int
    time: int | None
    value: float | None


class Window(NamedTuple):
    time: int
    values: Floats


class Absences:
    """By column, for the links that have no value in the newest window. `newest` is that, if at hand."""

    def __init__(self) -> None:
        self.newest: Window | None = None
        self.count = 0
        self._records = _PRESENT[:0]
        self._changed: set[int] = set()

    def of(self, column: int) -> Absence | None:
        if column >= len(self._records) or self._records["since"][column] < 0:
            return None
        since, time, value = self._records[column].tolist()
        return Absence(since, None, None) if time < 0 else Absence(since, time, value)

    def last_values(self, newest: Floats, width: int) -> Floats:
        """Each link's last value or NaN, given those of the newest window."""
        records = self._widen(width)
        values = np.where(records["time"] >= 0, records["value"], np.nan)
        values[: len(newest)] = np.fmax(values[: len(newest)], newest)
        return values

    def absent_by(self, time: int, awaited: Sequence[int]) -> Integers:
        """The columns that have had no value since this time, but for `awaited` ones that never had any."""
        since = self._records["since"]
        columns = np.flatnonzero((since >= 0) & (since <= time))
        return columns[(self._records["time"][columns] >= 0) | ~np.isin(columns, awaited)]

    def note(self, times: Integers, values: Floats, before: Window | None) -> Window:
        """Take in windows, in any order, and return the newest. `before` was the newest until then."""
        width, start = values.shape[1], int(times.min()) if before is None else before.time
        records = self._widen(width)
        if before is not None:
            times = np.append(before.time, times)
            values = np.vstack([widen(before.values[None], width), values])
        order = np.argsort(times, kind="stable")
        times, known = times[order], ~np.isnan(values)[order]
        self.newest = Window(times.item(-1), values[order[-1]].copy())
        self.count, was_absent = width - np.count_nonzero(known[-1]), records["since"] >= 0
        is_back, is_fresh = known[-1] & was_absent, ~known[-1] & ~was_absent
        records[np.flatnonzero(is_back)], records["since"][is_fresh] = _PRESENT, start
        columns = np.flatnonzero(~known[-1] & known.any(axis=0))
        last = len(times) - 1 - known[::-1, columns].argmax(axis=0)
        is_news = times[last] > records["time"][columns]
        columns, last = columns[is_news], last[is_news]
        records["time"][columns], records["value"][columns] = times[last], values[order[last], columns]
        known_since = np.where(is_fresh[columns], 0, records["since"][columns])
        records["since"][columns] = np.maximum(known_since, times[last + 1])
        self._changed.update(np.flatnonzero(is_back | is_fresh).tolist(), columns.tolist())
        return self.newest

    def restore(self, column: int, stored: list[float | None] | None) -> None:
        if (before := self.of(column)) or stored:
            self.count += bool(stored) - bool(before)
            since, time, value = stored or (-1, None, None)
            self._widen(column + 1)[column] = (since, -1, np.nan) if time is None else (since, time, value)

    def touch(self, column: int) -> None:
        self._changed.add(column)

    def take_changed(self) -> set[int]:
        changed, self._changed = self._changed, set()
        return changed

    def _widen(self, width: int) -> NDArray[np.void]:
        if width > len(self._records):
            self._records = np.r_[self._records, _PRESENT.repeat(max(width, 2 * len(self._records)))]
        return self._records[:width]
