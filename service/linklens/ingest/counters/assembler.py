"""Collects a live feed's samples, and closes windows once they are complete."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Arrays, Integers, SavedArrays, read_facts, write_facts
from linklens.ingest.counters import recent
from linklens.ingest.counters.arrivals import last_polls
from linklens.ingest.counters.grid import touched_windows
from linklens.ingest.counters.ledger import Ledger
from linklens.ingest.counters.rates import Counters, Ports, in_order, no_ports
from linklens.ingest.counters.readings import (
    BREAK,
    DUPLICATE,
    LATE,
    NEVER,
    NO_READINGS,
    Intervals,
    Readings,
    by_age,
    joined,
)
from linklens.ingest.counters.series_state import SeriesState
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.counters.watermark import FeedClock, Watermark
from linklens.ingest.facts import Report
from linklens.ingest.limits import MAX_BUFFERED_SAMPLES, MAX_SECONDS_AHEAD
from linklens.ingest.samples import Samples, series_key
from linklens.ingest.table import Polls, Table

MAX_CELLS_PER_CLOSE = 2_000_000
# A verdict takes memory, however few links it is about.
MAX_WINDOWS_PER_CLOSE = 1000
_FOLD_FROM = 250_000  # Buffered samples, from which those of the open window are summed up early.
_FOLD_POLLS = 16  # Nor sooner than after so many polls, since each time the state of every series is stored.
_BATCH_WEIGHT = 100  # What a batch costs to keep, counted in samples.
_SAMPLES_PER_PAUSE_SECOND = 500_000  # A close reads the whole buffer, so a large one closes less often.
_FORGET_MS = 24 * 3600 * 1000
_WITNESSES = 16
_READINGS = ("index", "times", "values")


@dataclass
class _Position:
    closed_ms: int = 0  # All rates before this event time are in closed windows or in the tally.
    weight: int = 0
    fold_at_weight: int = _FOLD_FROM
    paused_until: float = 0.0


class Assembler(Counters):
    """Turns samples, arriving in any order across series, into windows of mean rates.

    The wall clock is passed in as `now`, in Unix seconds, and never read. The state is therefore the
    last `to_arrays()` plus the `add()` calls since, and must be saved after each `close()`.
    """

    def __init__(self, window_seconds: int, grace_seconds: float | None = None) -> None:
        super().__init__(window_seconds, SeriesTable())
        self._watermark = Watermark(grace=0.0)
        self._batches = [NO_READINGS]
        self._position = _Position()
        self.grace_seconds = grace_seconds

    @property
    def grace_seconds(self) -> float | None:
        """How long an overdue series is waited for. None is a fifth of a window, from 60 to 300 s."""
        return self._grace_seconds

    @grace_seconds.setter
    def grace_seconds(self, seconds: float | None) -> None:
        self._grace_seconds = seconds
        # A minute outlasts Prometheus's 30-second timeout and its retry.
        self._watermark.grace = min(max(self.window_seconds / 5, 60), 300) if seconds is None else seconds
        self._forget_deadline()

    @property
    def grace(self) -> float:
        """The seconds that `grace_seconds` comes to."""
        return self._watermark.grace

    def add(self, samples: Samples, now: float) -> list[Report]:
        """Buffer a batch, count what it and its parser drop, and return the descriptions in new labels."""
        if not len(samples):
            self.ledger.take(samples, now)
            return []
        self._forget_deadline()
        if self._watermark.is_ahead_of(now) and samples.times.min() <= (now + MAX_SECONDS_AHEAD) * 1000:
            self._set_back(now)
        readings, news = self.admit(samples, now)
        if added := len(self.series) - len(self._watermark.series):
            self._watermark.append(added, now)
        self._count_late(readings, now)
        stops = np.isnan(readings.values)
        series, times, _ = readings.take(readings.values >= 0)
        self._watermark.observe(series, times / 1000, self._position.closed_ms / 1000, now)
        if (times == self.state.tally["first"][series]).any():
            self._expect_handovers()
        if stops.any():
            self._watermark.observe_stops(readings.series[stops], readings.times[stops] / 1000, now)
            readings = self.without_stops(readings)
        if len(readings.times):
            self._batches.append(readings)
            self._position.weight += len(readings.times) + _BATCH_WEIGHT
        return self.descriptions(news)

    @cached_property
    def deadline(self) -> float | None:
        """The wall time from which `close` has work to do. None if that takes more samples."""
        position = self._position
        if position.weight >= MAX_BUFFERED_SAMPLES:
            return 0.0
        if position.weight >= position.fold_at_weight:
            return position.paused_until
        if self._watermark.newest * 1000 < self._floor(position.closed_ms) + self.window_ms:
            return None
        open_from = max(position.closed_ms, int(self.state.tally["first"].min(initial=NEVER)))
        complete_at = self._watermark.reaches_at(
            open_from // self.window_ms * self.window_seconds + self.window_seconds
        )
        return None if complete_at is None else max(complete_at, position.paused_until)

    def ready(self, now: float) -> bool:
        deadline = self.deadline
        return deadline is not None and now >= deadline

    def can_wait_for(self, samples: Samples) -> bool:
        """Whether these readings may be added before a close that is due, with the same result."""
        has_room = self._position.weight < self._position.fold_at_weight
        return has_room and bool((samples.times >= self._floor(int(self._watermark.newest * 1000))).all())

    def tell_apart(self, stored: Collection[str], now: float) -> list[str]:
        """Keep apart the series that share a name and disagree, and return the new names.

        `stored` are the links that have a history. `close` does the same, but knows of none.
        """
        before = self.series.links
        if self.series.naming.adopt(stored):
            self.series.rename()
        self.identities(stored).settle(self._in_order(now))
        if self.series.links is before:
            return []
        self._expect_handovers()
        return [name for name in self.series.links if name not in before]

    def close(self, now: float, ports: Ports = no_ports) -> Table:
        """The windows that are complete, perhaps none, with the links that have a value in them.

        One call returns about MAX_CELLS_PER_CLOSE values at most, so call again while `ready`.
        """
        self._forget_deadline()
        readings = self._in_order(now)
        expected = self._boundary(readings, now)
        judged, latest, memory, unconfirmed_from = self.read(readings, ports, checkpoint=expected)
        self._watermark.measure(latest["poll"] / 1000, unconfirmed_from / 1000)
        self._pass_over_strays(readings, now)
        boundary = self._boundary(readings, now)
        intervals = self._with_tally(judged.known().between(self._position.closed_ms, boundary))
        most = min(MAX_CELLS_PER_CLOSE // max(len(self.series.channels), 1), MAX_WINDOWS_PER_CLOSE)
        windows = touched_windows(intervals.between(0, self._floor(boundary)), self.window_ms, most + 1)
        if len(windows) > most:
            boundary, windows = int(windows[most]) * self.window_ms, windows[:most]
        table = self.table(intervals.between(0, self._floor(boundary)), windows)
        if table.links:
            places = {name: place for place, name in enumerate(table.links)}
            link = np.array([places.get(name, -1) for name in self.series.links])[self.series.link]
            table.polls = recent.polls(
                judged, boundary, self.state.last, np.where(self.series.is_traffic, link, -1)
            )
        self._keep_tally(intervals.between(self._floor(boundary), boundary))
        if (done := readings.times <= boundary).any():
            state, past = self.state, np.flatnonzero(judged.intervals.end <= boundary)
            self.count(judged.intervals.series[past], judged.intervals.end[past], judged.outcome[past], now)
            state.last = recent.last_few(judged, boundary, state.last, self.series.is_traffic)
            state.memory = memory if boundary == expected else self.judge(readings, ports, boundary).saved
        self._move_to(boundary, readings.take(~done), now)
        return table

    def last_polls(self) -> Polls:
        """By link in `series.links`, the rate between its last two readings, unjudged. It costs little."""
        table, rows = self.series, np.flatnonzero(self.series.is_traffic)
        return last_polls(
            self.state.arrivals.take(rows), table.meter[rows], table.link[rows], len(table.links)
        )

    def recent_polls(self, links: Integers, ports: Ports = no_ports) -> Polls:
        """The judged rates of these links in the open windows, and a few before. It changes nothing."""
        table, readings = self.series, joined(self._batches)
        chosen, devices = np.isin(table.link, links), table.devices()
        chosen |= np.isin(devices, devices[chosen]) & (devices >= 0)
        # A few counters that have just moved show that the collector has not frozen.
        arrivals = self.state.arrivals
        moved_at = np.where((arrivals["rise"] > 0) & table.is_traffic, arrivals["time"], -1)
        chosen[np.argsort(moved_at)[-_WITNESSES:]] = True
        readings, _, _ = in_order(readings.take((chosen & table.is_traffic)[readings.series]), table.meter)
        wanted = np.where(np.isin(table.link, links) & table.is_traffic, table.link, -1)
        return recent.polls(self.judge(readings, ports).judged, NEVER, self.state.last, wanted)

    def to_arrays(self) -> Arrays:
        facts = {
            "window_seconds": self.window_seconds,
            "grace_seconds": self.grace_seconds,
            "position": asdict(self._position),
            "clock": asdict(self._watermark.clock),
            **self.series.to_facts(),
            **self.ledger.to_facts(),
        }
        by_series = self.state.to_arrays(self.series.is_traffic) | {"progress": self._watermark.series}
        return write_facts(facts) | by_series | dict(zip(_READINGS, joined(self._batches), strict=True))

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Assembler:
        facts = read_facts(arrays)
        assembler = cls(facts["window_seconds"], facts["grace_seconds"])
        assembler.ledger, assembler.series = Ledger.from_facts(facts), SeriesTable.from_facts(facts)
        assembler.state = SeriesState.from_arrays(arrays, assembler.series.is_traffic)
        assembler._position = _Position(**facts["position"])
        assembler._watermark.clock = FeedClock(**facts["clock"])
        assembler._watermark.replace(np.array(arrays["progress"]))
        assembler._batches = [Readings(*(arrays[name] for name in _READINGS))]
        assembler._expect_handovers()
        return assembler

    def _forget_deadline(self) -> None:
        vars(self).pop("deadline", None)

    def _set_back(self, now: float) -> None:
        """The wall clock was ahead and has been corrected. What it let in from the future must not block."""
        self._watermark.set_back(now)
        self._position.paused_until = 0.0
        if self._position.closed_ms > (now + MAX_SECONDS_AHEAD) * 1000:
            self._position.closed_ms, self.state.tally["covered_ms"] = 0, 0
        self._keep_series(self._watermark.series["newest"] <= now + MAX_SECONDS_AHEAD)

    def _expect_handovers(self) -> None:
        self._forget_deadline()
        first = self.state.tally["first"]
        order, same_link = by_age(self.series.channel, self.series.meter, first)
        earlier, later = order[np.flatnonzero(same_link) - 1], order[same_link]
        self._watermark.expect_handovers(earlier, first[earlier] / 1000, first[later] / 1000)

    def _count_late(self, readings: Readings, now: float) -> None:
        """A late reading misses its own window, but is kept as the start of the next interval."""
        if not (is_late := (readings.times < self._position.closed_ms) & (readings.values != BREAK)).any():
            return
        series, times, _ = readings.take(is_late)
        # Nothing is lost if the other server of a pair was on time.
        read_to = np.full(len(self.series.channels), -1)
        np.maximum.at(read_to, self.series.channel, self.state.memory["read_to"])
        is_covered = times <= read_to[self.series.channel[series]]
        self.count(series, times, np.where(is_covered, DUPLICATE, LATE), now)

    def _in_order(self, now: float) -> Readings:
        self._batches = [self.in_order(joined(self._batches), now)]
        return self._batches[0]

    def _floor(self, time_ms: int) -> int:
        return time_ms - time_ms % self.window_ms

    def _pass_over_strays(self, readings: Readings, now: float) -> None:
        """A sender whose clock was never set must not date the network's first window years back."""
        first = self.state.tally["first"]
        if self._position.closed_ms or not (first < NEVER).any():
            return
        stray = self._watermark.series["newest"] * 1000 < np.median(first[first < NEVER]) - _FORGET_MS
        if (stray & (first < NEVER)).any():
            self._position.closed_ms = self._floor(int(first[~stray].min()))
            self._count_late(readings, now)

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
        rows = np.flatnonzero(self.state.tally["covered_ms"]).astype(np.int32)
        start = np.full(len(rows), self._floor(self._position.closed_ms))
        return Intervals(
            np.append(rows, intervals.series),
            np.append(start, intervals.start),
            np.append(start + self.state.tally["covered_ms"][rows], intervals.end),
            np.append(self.state.tally["mean"][rows], intervals.rate),
        )

    def _keep_tally(self, intervals: Intervals) -> None:
        lengths = intervals.end - intervals.start
        covered = np.bincount(intervals.series, lengths, len(self.series))
        total = np.bincount(intervals.series, lengths * intervals.rate, len(self.series))
        self.state.tally["covered_ms"], self.state.tally["mean"] = covered, total / np.maximum(covered, 1)

    def _move_to(self, boundary: int, remaining: Readings, now: float) -> None:
        count = len(remaining.times)
        pause = count // _SAMPLES_PER_PAUSE_SECOND
        fold_at = min(max(_FOLD_FROM, _FOLD_POLLS * len(self.series), 2 * count), MAX_BUFFERED_SAMPLES)
        self._position = _Position(boundary, count, fold_at, float(now + pause) if pause else 0.0)
        self._batches = [remaining]
        self._forget_old_series()
        self._forget_deadline()

    def _forget_old_series(self) -> None:
        """Free the rows of series that have long been gone, so that links can come and go for ever."""
        (remaining,) = self._batches
        horizon_ms = self._position.closed_ms - max(_FORGET_MS, 4 * self.window_ms)
        kept = self._watermark.series["newest"] * 1000 >= horizon_ms
        kept |= self.state.loss["time"] >= horizon_ms
        kept[remaining.series] = True
        if not kept.all():
            self._keep_series(kept)

    def _keep_series(self, kept: NDArray[np.bool_]) -> None:
        remaining = joined(self._batches)
        remaining = remaining.take(kept[remaining.series])
        self.series = self.series.only(kept)
        self.state = self.state.only(kept)
        self._watermark.replace(self._watermark.series[kept])
        self._batches = [remaining._replace(series=(np.cumsum(kept, dtype=np.int32) - 1)[remaining.series])]
        self._expect_handovers()


def warm_up() -> None:
    """Compile or load the compiled loops, so that the first request does not wait for them."""
    assembler = Assembler(1, grace_seconds=0)
    pair = [series_key("link", "octets", origin=server) for server in "ab"]
    assembler.add(Samples(pair, np.arange(4, dtype=np.int32) % 2, np.arange(4), np.zeros(4)), 1)
    assembler.close(1)
