"""Decides up to what time every series has reported, and how long to wait for those that have not.

A series is waited for while it delivers, however old its samples are: that is a lagging shard. It is
given up on when it falls silent for longer than its patience (a poll plus the grace period), or when
it stays behind the others without gaining on them, which is a wrong clock, or when a new series has taken
its place. Silence is excused while the
whole feed is away or replaying a backlog. All times here are in seconds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PROGRESS = np.dtype(
    [
        ("newest", "f8"),  # Event time of the newest reading.
        ("settled", "f8"),  # Event time up to which later readings change nothing.
        ("poll", "f8"),  # Time between readings; 0 until the first close has measured it.
        ("lag", "f8"),  # Wall time minus event time, when that last changed markedly.
        ("heard", "f8"),  # Wall time at which `newest` last moved.
        ("gained", "f8"),  # Wall time at which `lag` last changed.
        ("excused", "f8"),  # Wall time until which the series is waited for in any case.
        ("stopped", "?"),  # The sender has just marked the series as stale.
    ]
)

# Prometheus sends a partly filled batch after 5 s, and retries at least every 5 s.
_SHARD_SECONDS = 10.0
# Prometheus keeps up to three hours of samples for a receiver that is away.
_LONGEST_BACKLOG = 3 * 3600.0
_USUAL_SLOW_POLL = 300.0
# A series that begins within so many polls after another of its link has ended takes its place.
_HANDOVER_POLLS = (0.5, 3.5)


@dataclass
class FeedClock:
    """Wall times that concern the whole feed. Each is None until it first happens."""

    started: float | None = None
    discovering_until: float | None = None
    heard: float | None = None
    backlog_seen: float | None = None


class Watermark:
    """The progress of each series, by row number, and the time of the `newest` reading of all."""

    def __init__(self, grace: float) -> None:
        self.grace = grace
        self.replace(np.zeros(0, PROGRESS))
        self.clock = FeedClock()
        self.expect_handovers(np.empty(0, int), np.empty(0), np.empty(0))

    def replace(self, series: NDArray[np.void]) -> None:
        self.series, self.newest = series, float(series["newest"].max(initial=0))

    def append(self, count: int, now: float) -> None:
        """Make room for new series. At the start, they hint at shards that are yet to be heard."""
        added = np.zeros(count, PROGRESS)
        for name in ("newest", "settled", "lag", "heard", "gained", "excused"):
            added[name] = -np.inf
        self.series = np.concatenate([self.series, added])
        if self.clock.started is None:
            self.clock.started = now
        if now < self.clock.started + self.grace:
            self.clock.discovering_until = min(now + _SHARD_SECONDS, self.clock.started + self.grace)

    def observe(self, rows: NDArray[np.int32], times: NDArray[np.float64], closed: float, now: float) -> None:
        """Note one batch's readings. Time up to `closed` is no longer waited for."""
        series = self.series
        fresh = times > series["newest"][rows]
        rows, times = rows[fresh], times[fresh]
        if not len(rows):
            return
        self._excuse_after_silence(now)
        np.maximum.at(series["newest"], rows, times)
        self.newest = max(self.newest, float(times.max()))
        newest = series["settled"][rows] = series["newest"][rows]
        series["heard"][rows], series["stopped"][rows] = now, False
        fell_behind = now - times > series["lag"][rows] + self.grace + series["poll"][rows]
        np.maximum.at(series["lag"], rows[fell_behind], now - times[fell_behind])
        gaining = now - newest < series["lag"][rows] - self.grace / 2
        series["lag"][rows[gaining]] = now - newest[gaining]
        useful = newest >= closed
        series["gained"][rows[useful & (gaining | fell_behind)]] = now
        if (useful & gaining).any():
            self._excuse_during_backlog(now)

    def observe_stops(self, rows: NDArray[np.int32], times: NDArray[np.float64], now: float) -> None:
        """Note stale markers. One from a backlog says nothing about the present."""
        current = (times >= self.series["newest"][rows]) & (times > now - _SHARD_SECONDS)
        self.series["stopped"][rows[current]] = True

    def expect_handovers(
        self, rows: NDArray[np.intp], first: NDArray[np.float64], next_first: NDArray[np.float64]
    ) -> None:
        """These series began at `first`, and the next of their link and kind at `next_first`."""
        open_ended = self.series["newest"][rows] < next_first
        self._handovers = rows[open_ended], first[open_ended], next_first[open_ended]

    def is_ahead_of(self, now: float) -> bool:
        """Whether the wall clock has been set back by more than the feed would wait."""
        return self.clock.heard is not None and self.clock.heard > now + max(self.grace, _USUAL_SLOW_POLL)

    def set_back(self, now: float) -> None:
        for name in ("heard", "gained", "excused"):
            self.series[name] = np.minimum(self.series[name], now)
        self.series["lag"] = -np.inf
        self.clock = FeedClock()

    def measure(self, poll: NDArray[np.float64], unconfirmed_from: NDArray[np.float64]) -> None:
        """Take what only reading the series in order can tell. A poll of 0 is unknown."""
        known = poll[poll > 0]
        self.series["poll"] = np.where(poll > 0, poll, np.median(known) if len(known) else _USUAL_SLOW_POLL)
        self.series["settled"] = np.minimum(self.series["newest"], unconfirmed_from)

    def level(self, now: float) -> float:
        """The event time up to which nothing more is waited for."""
        if self.clock.heard is None or now < (self.clock.discovering_until or -np.inf):
            return -np.inf
        frontier = self._frontier()
        awaited = self.series["settled"][self._expiry(frontier) > now]
        return min(float(awaited.min(initial=frontier)), now)

    def reaches_at(self, time: float) -> float | None:
        """The wall time at which `level` reaches `time` if nothing more arrives, or None if it never does."""
        if self.clock.heard is None or self.newest < time:
            return None
        if (frontier := self._frontier()) < time:
            return None
        expiry = self._expiry(frontier)[self.series["settled"] < time]
        return max(float(expiry.max(initial=time)), self.clock.discovering_until or time)

    def _patience(self) -> NDArray[np.float64]:
        grace = np.where(self.series["stopped"], min(self.grace, _SHARD_SECONDS), self.grace)
        return np.asarray(self.series["poll"] + grace)

    def _frontier(self) -> float:
        """How far the feed had come when last heard. It is a median, so a few wrong clocks cannot move it."""
        newest = self.series["newest"][self.series["heard"] + self._patience() >= self.clock.heard]
        middle = len(newest) // 2
        return float(np.partition(newest, middle)[middle]) if len(newest) else -np.inf

    def _overdue_at(self, frontier: float) -> NDArray[np.float64]:
        series, patience = self.series, self._patience()
        behind = series["newest"] + patience < np.minimum(series["heard"], frontier)
        return np.asarray(np.where(behind, series["gained"], series["heard"]) + patience)

    def _expiry(self, frontier: float) -> NDArray[np.float64]:
        """The wall time until which each series is waited for."""
        expiry = np.asarray(np.maximum(self._overdue_at(frontier), self.series["excused"]))
        rows, first, next_first = self._handovers
        newest, poll = self.series["newest"][rows], self.series["poll"][rows]
        polls = (next_first - newest) / np.where(poll > 0, poll, np.minimum(newest - first, 60).clip(min=1))
        expiry[
            rows[(newest > first) & (polls >= _HANDOVER_POLLS[0]) & (polls <= _HANDOVER_POLLS[1])]
        ] = -np.inf
        return expiry

    def _excuse_after_silence(self, now: float) -> None:
        """When the whole feed was away, the first shard back must not close the others' windows."""
        if self.clock.heard is not None and now - self.clock.heard > self.grace / 2:
            self.series["excused"][self._overdue_at(self._frontier()) >= self.clock.heard] = now + self.grace
        self.clock.heard = now

    def _excuse_during_backlog(self, now: float) -> None:
        """While some shards replay a backlog, others may be waiting for their turn."""
        if self.clock.backlog_seen is not None and now - self.clock.backlog_seen < self.grace / 10:
            return
        self.clock.backlog_seen = now
        series, frontier = self.series, self._frontier()
        awaited = (self._expiry(frontier) > now) & (series["newest"] >= frontier - _LONGEST_BACKLOG)
        series["heard"][awaited] = series["gained"][awaited] = now
        series["stopped"][awaited] = False
