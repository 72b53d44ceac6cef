"""Collects a live feed's samples, and closes windows once they are complete."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Arrays, SavedArrays, read_facts, write_facts
from linklens.ingest.counters.grid import touched_windows, window_means
from linklens.ingest.counters.rates import NEVER, Intervals, RateReader, Readings, blank_memory
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.counters.watermark import FeedClock, Watermark
from linklens.ingest.limits import MAX_BUFFERED_SAMPLES, MAX_SECONDS_AHEAD
from linklens.ingest.samples import Drop, Meter, Samples, drop_counts, out_of_range, series_key
from linklens.ingest.table import Table

MAX_CELLS_PER_CLOSE = 2_000_000
_FOLD_FROM = 250_000  # Buffered samples, from which those of the open window are summed up early.
_BATCH_WEIGHT = 100  # What a batch costs to keep, counted in samples.
_SAMPLES_PER_PAUSE_SECOND = 500_000  # A close reads the whole buffer, so a large one closes less often.
_FORGET_MS = 24 * 3600 * 1000

# Per series: the time of its first reading, and what has been summed up of the open window.
_TALLY = np.dtype([("first", "i8"), ("covered_ms", "i8"), ("mean", "f8")])
_READINGS = ("index", "times", "values")
_NO_READINGS = Readings(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0))


@dataclass
class _Position:
    closed_ms: int = 0  # All rates before this event time are in closed windows or in the tally.
    weight: int = 0
    fold_at_weight: int = _FOLD_FROM
    paused_until: float = 0.0


class Assembler:
    """Turns samples, arriving in any order across series, into windows of mean rates.

    The wall clock is passed in as `now`, in Unix seconds, and never read. The state is therefore the
    last `to_arrays()` plus the `add()` calls since, and must be saved after each `close()`.
    """

    def __init__(self, window_seconds: int, grace_seconds: float | None = None) -> None:
        if window_seconds < 1:
            raise ValueError(f"window_seconds is {window_seconds}, and must be at least 1")
        self.window_seconds = window_seconds
        self.dropped: Counter[Drop] = Counter()
        self._window_ms = window_seconds * 1000
        self._series = SeriesTable()
        self._memory = blank_memory(0)
        self._tally = np.zeros(0, _TALLY)
        self._watermark = Watermark(grace=0.0)
        self._batches = [_NO_READINGS]
        self._position = _Position()
        self.grace_seconds = grace_seconds

    @property
    def grace_seconds(self) -> float | None:
        """How long an overdue series is waited for. None is a fifth of a window, from 60 to 300 s."""
        return self._grace_seconds

    @grace_seconds.setter
    def grace_seconds(self, seconds: float | None) -> None:
        if seconds is not None and not 0 <= seconds < np.inf:
            raise ValueError(f"grace_seconds is {seconds}, and must be a number from 0 up")
        self._grace_seconds = seconds
        # A minute outlasts Prometheus's 30-second timeout and its retry.
        self._watermark.grace = min(max(self.window_seconds / 5, 60), 300) if seconds is None else seconds

    def add(self, samples: Samples, now: float) -> None:
        """Buffer a batch, and count what it drops along with what its parser dropped."""
        self.dropped += samples.dropped
        if not len(samples):
            return
        if self._watermark.is_ahead_of(now) and samples.times.min() <= (now + MAX_SECONDS_AHEAD) * 1000:
            self._set_back(now)
        readings = self._admit(samples, now)
        stops = np.isnan(readings.values)
        rows, times, _ = readings.take(~stops)
        np.minimum.at(self._tally["first"], rows, times)
        self._watermark.observe(rows, times / 1000, self._position.closed_ms / 1000, now)
        if stops.any():
            self._watermark.observe_stops(readings.series[stops], readings.times[stops] / 1000, now)
            # A counter's next reading makes up for a failed poll. A gauge is unknown until then.
            readings = readings.take(~stops | (self._series.meter[readings.series] == Meter.GAUGE))
        if len(readings.times):
            self._batches.append(readings)
            self._position.weight += len(readings.times) + _BATCH_WEIGHT

    @property
    def deadline(self) -> float | None:
        """The wall time from which `close` has work to do. None if that takes more samples."""
        position = self._position
        if position.weight >= MAX_BUFFERED_SAMPLES:
            return 0.0
        if position.weight >= position.fold_at_weight:
            return position.paused_until
        open_from = max(position.closed_ms, int(self._tally["first"].min(initial=NEVER)))
        complete_at = self._watermark.reaches_at(
            open_from // self._window_ms * self.window_seconds + self.window_seconds
        )
        return None if complete_at is None else max(complete_at, position.paused_until)

    def ready(self, now: float) -> bool:
        deadline = self.deadline
        return deadline is not None and now >= deadline

    def close(self, now: float) -> Table:
        """The windows that are complete, perhaps none, with the links that have a value in them.

        One call returns about MAX_CELLS_PER_CLOSE values at most, so call again while `ready`.
        """
        reader = RateReader(self._series.link, self._series.meter, self._tally["first"], self._window_ms)
        readings = reader.prepare(self._buffered(), self.dropped)
        rates = reader.read(readings, self._memory)
        self._watermark.measure(rates.poll / 1000, rates.unconfirmed_from / 1000)
        self._pass_over_strays(readings)
        boundary = self._boundary(readings, now)
        intervals = self._with_tally(rates.intervals.between(self._position.closed_ms, boundary))
        most = MAX_CELLS_PER_CLOSE // max(len(self._series.links), 1)
        windows = touched_windows(intervals.between(0, self._floor(boundary)), self._window_ms, most + 1)
        if len(windows) > most:
            boundary, windows = int(windows[most]) * self._window_ms, windows[:most]
        table = self._table(intervals.between(0, self._floor(boundary)), windows)
        self._keep_tally(intervals.between(self._floor(boundary), boundary))
        rates = reader.read(readings, self._memory, checkpoint=boundary)
        self._memory = rates.memory
        self.dropped += rates.dropped
        self._move_to(boundary, readings.take(readings.times > boundary), now)
        return table

    def to_arrays(self) -> Arrays:
        facts = {
            "window_seconds": self.window_seconds,
            "grace_seconds": self.grace_seconds,
            "series": list(self._series.rows),
            "dropped": self.dropped,
            "position": asdict(self._position),
            "clock": asdict(self._watermark.clock),
        }
        by_series = {"memory": self._memory, "tally": self._tally, "progress": self._watermark.series}
        return write_facts(facts) | by_series | dict(zip(_READINGS, self._buffered(), strict=True))

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Assembler:
        facts = read_facts(arrays)
        assembler = cls(facts["window_seconds"], facts["grace_seconds"])
        assembler.dropped = drop_counts(facts["dropped"])
        assembler._series = SeriesTable(facts["series"])
        assembler._position = _Position(**facts["position"])
        assembler._watermark.clock = FeedClock(**facts["clock"])
        assembler._memory, assembler._tally = np.array(arrays["memory"]), np.array(arrays["tally"])
        assembler._watermark.series = np.array(arrays["progress"])
        assembler._batches = [Readings(*(arrays[name] for name in _READINGS))]
        return assembler

    def _set_back(self, now: float) -> None:
        """The wall clock was ahead and has been corrected. What it let in from the future must not block."""
        self._watermark.set_back(now)
        self._position.paused_until = 0.0
        if self._position.closed_ms > (now + MAX_SECONDS_AHEAD) * 1000:
            self._position.closed_ms, self._tally["covered_ms"] = 0, 0
        self._keep_series(self._watermark.series["newest"] <= now + MAX_SECONDS_AHEAD)

    def _admit(self, samples: Samples, now: float) -> Readings:
        """The samples that can be used, by row number."""
        readings = Readings(self._rows(samples.series, now)[samples.index], samples.times, samples.values)
        readings = self._drop(readings, readings.series < 0, Drop.TOO_MANY_LINKS)
        readings = self._drop(
            readings, out_of_range(readings.values) | (readings.times < 0), Drop.OUT_OF_RANGE
        )
        readings = self._drop(readings, readings.times > (now + MAX_SECONDS_AHEAD) * 1000, Drop.FUTURE)
        read_to = self._memory["read_to"][readings.series]
        readings = self._drop(readings, readings.times <= read_to, Drop.DUPLICATE)
        self._count_late(readings)
        return readings

    def _count_late(self, readings: Readings) -> None:
        """A late reading misses its own window, but is kept as the start of the next interval."""
        self.dropped += drop_counts({Drop.LATE: int((readings.times < self._position.closed_ms).sum())})

    def _drop(self, readings: Readings, unwanted: NDArray[np.bool_], reason: Drop) -> Readings:
        if not (count := int(np.count_nonzero(unwanted))):
            return readings
        self.dropped[reason] += count
        return readings.take(~unwanted)

    def _rows(self, keys: list[str], now: float) -> NDArray[np.int32]:
        rows = self._series.look_up(keys)
        if added := len(self._series) - len(self._memory):
            self._memory = np.concatenate([self._memory, blank_memory(added)])
            self._tally = np.concatenate([self._tally, np.array([(NEVER, 0, 0.0)], _TALLY).repeat(added)])
            self._watermark.append(added, now)
        return rows

    def _buffered(self) -> Readings:
        series, times, values = zip(*self._batches, strict=True)
        return Readings(np.concatenate(series), np.concatenate(times), np.concatenate(values))

    def _floor(self, time_ms: int) -> int:
        return time_ms - time_ms % self._window_ms

    def _pass_over_strays(self, readings: Readings) -> None:
        """A sender whose clock was never set must not date the network's first window years back."""
        first = self._tally["first"]
        if self._position.closed_ms or not (first < NEVER).any():
            return
        stray = self._watermark.series["newest"] * 1000 < np.median(first[first < NEVER]) - _FORGET_MS
        if (stray & (first < NEVER)).any():
            self._position.closed_ms = self._floor(int(first[~stray].min()))
            self._count_late(readings)

    def _boundary(self, readings: Readings, now: float) -> int:
        """The event time to close up to. It lies inside a window only when the buffer must shrink."""
        position = self._position
        level = round(max(self._watermark.level(now), 0) * 1000)
        if level > now * 1000:
            level -= 1
        if position.weight < position.fold_at_weight:
            level = self._floor(level)
        if len(readings.times) >= MAX_BUFFERED_SAMPLES * 0.9:
            level = max(level, int(np.median(readings.times)))
        return max(level, position.closed_ms)

    def _with_tally(self, intervals: Intervals) -> Intervals:
        """Add what was summed up of the open window, as one interval for each series."""
        rows = np.flatnonzero(self._tally["covered_ms"]).astype(np.int32)
        start = np.full(len(rows), self._floor(self._position.closed_ms))
        return Intervals(
            np.append(rows, intervals.series),
            np.append(start, intervals.start),
            np.append(start + self._tally["covered_ms"][rows], intervals.end),
            np.append(self._tally["mean"][rows], intervals.rate),
        )

    def _keep_tally(self, intervals: Intervals) -> None:
        lengths = intervals.end - intervals.start
        covered = np.bincount(intervals.series, lengths, len(self._series))
        total = np.bincount(intervals.series, lengths * intervals.rate, len(self._series))
        self._tally["covered_ms"], self._tally["mean"] = covered, total / np.maximum(covered, 1)

    def _table(self, intervals: Intervals, windows: NDArray[np.int64]) -> Table:
        names = list(self._series.links)
        times, values = window_means(intervals, self._series.link, len(names), windows, self._window_ms)
        columns = sorted(np.flatnonzero(~np.isnan(values).all(axis=0)).tolist(), key=names.__getitem__)
        links = tuple(names[column] for column in columns)
        return Table(links, times, values.take(columns, axis=1), self.window_seconds)

    def _move_to(self, boundary: int, remaining: Readings, now: float) -> None:
        count = len(remaining.times)
        pause = count // _SAMPLES_PER_PAUSE_SECOND
        fold_at = min(max(_FOLD_FROM, 2 * count), MAX_BUFFERED_SAMPLES)
        self._position = _Position(boundary, count, fold_at, float(now + pause) if pause else 0.0)
        self._batches = [remaining]
        self._forget_old_series()

    def _forget_old_series(self) -> None:
        """Free the rows of series that have long been gone, so that links can come and go for ever."""
        (remaining,) = self._batches
        horizon_ms = self._position.closed_ms - max(_FORGET_MS, 4 * self._window_ms)
        kept = self._watermark.series["newest"] * 1000 >= horizon_ms
        kept[remaining.series] = True
        if not kept.all():
            self._keep_series(kept)

    def _keep_series(self, kept: NDArray[np.bool_]) -> None:
        remaining = self._buffered()
        remaining = remaining.take(kept[remaining.series])
        self._series = self._series.only(kept)
        self._memory, self._tally = self._memory[kept], self._tally[kept]
        self._watermark.series = self._watermark.series[kept]
        self._batches = [remaining._replace(series=(np.cumsum(kept, dtype=np.int32) - 1)[remaining.series])]


def warm_up() -> None:
    """Compile or load the compiled loops, so that the first request does not wait for them."""
    assembler = Assembler(1, grace_seconds=0)
    assembler.add(
        Samples([series_key("link", "octets")], np.zeros(2, np.int32), np.arange(2), np.zeros(2)), 1
    )
    assembler.close(1)
