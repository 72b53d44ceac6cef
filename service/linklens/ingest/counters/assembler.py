"""Collects a live feed's samples, and closes windows once they are complete."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays, read_facts, write_facts
from linklens.ingest.counters import readings as outcomes
from linklens.ingest.counters import recent
from linklens.ingest.counters.arrivals import follow, last_rates
from linklens.ingest.counters.grid import touched_windows, window_means
from linklens.ingest.counters.identity import Identities
from linklens.ingest.counters.ledger import Ledger
from linklens.ingest.counters.rates import RateReader, Rates, in_order, unknown_ports
from linklens.ingest.counters.readings import NEVER, NO_READINGS, Intervals, Readings, by_age, joined
from linklens.ingest.counters.series_state import SeriesState
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.counters.watermark import FeedClock, Watermark
from linklens.ingest.facts import Report
from linklens.ingest.limits import MAX_BUFFERED_SAMPLES, MAX_SECONDS_AHEAD
from linklens.ingest.samples import Drop, Meter, Samples, key_link, out_of_range, series_key
from linklens.ingest.table import Table

MAX_CELLS_PER_CLOSE = 2_000_000
_FOLD_FROM = 250_000  # Buffered samples, from which those of the open window are summed up early.
_BATCH_WEIGHT = 100  # What a batch costs to keep, counted in samples.
_SAMPLES_PER_PAUSE_SECOND = 500_000  # A close reads the whole buffer, so a large one closes less often.
_FORGET_MS = 24 * 3600 * 1000
_WITNESSES = 16
_TRIAL_POLLS = 8  # For so long, windows wait to learn whether a new series is its link's.
_READINGS = ("index", "times", "values")
# Gives the judge's PORT records for links.
Ports = Callable[[Collection[str]], NDArray[np.void]]


def _no_ports(links: Collection[str]) -> NDArray[np.void]:
    return unknown_ports(len(links))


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
        self.series = SeriesTable()
        self.state = SeriesState.blank(0)
        self.ledger = Ledger()
        self._window_ms = window_seconds * 1000
        self._watermark = Watermark(grace=0.0)
        self._batches = [NO_READINGS]
        self._position = _Position()
        self.grace_seconds = grace_seconds

    @property
    def dropped(self) -> Counter[Drop]:
        return self.ledger.dropped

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
        self._forget_deadline()

    def add(self, samples: Samples, now: float) -> list[Report]:
        """Buffer a batch, count what it and its parser drop, and return the descriptions in new labels."""
        for reason, count in samples.dropped.items():
            self.ledger.note(reason, count, samples.examples.get(reason), now)
        if not len(samples):
            return []
        self._forget_deadline()
        if self._watermark.is_ahead_of(now) and samples.times.min() <= (now + MAX_SECONDS_AHEAD) * 1000:
            self._set_back(now)
        rows, labelled = self._rows(samples.series, now)
        readings, begun = self._admit(samples, rows, now)
        stops = np.isnan(readings.values)
        self._observe(readings.take(~stops & (readings.values != outcomes.BREAK)), now)
        if stops.any():
            self._watermark.observe_stops(readings.series[stops], readings.times[stops] / 1000, now)
            # A counter's next reading makes up for a failed poll. A gauge is unknown until then.
            readings = readings.take(~stops | (self.series.meter[readings.series] == Meter.GAUGE))
        if len(readings.times):
            self._batches.append(readings)
            self._position.weight += len(readings.times) + _BATCH_WEIGHT
        return self.descriptions({*begun.tolist(), *labelled})

    def descriptions(self, rows: Iterable[int]) -> list[Report]:
        """What the labels of these series said of their ports when they last reported."""
        return self.series.descriptions(rows, self.state.arrivals["time"])

    @cached_property
    def deadline(self) -> float | None:
        """The wall time from which `close` has work to do. None if that takes more samples."""
        position = self._position
        if position.weight >= MAX_BUFFERED_SAMPLES:
            return 0.0
        if position.weight >= position.fold_at_weight:
            return position.paused_until
        open_from = max(position.closed_ms, int(self.state.tally["first"].min(initial=NEVER)))
        complete_at = self._watermark.reaches_at(
            open_from // self._window_ms * self.window_seconds + self.window_seconds
        )
        return None if complete_at is None else max(complete_at, position.paused_until)

    def ready(self, now: float) -> bool:
        deadline = self.deadline
        return deadline is not None and now >= deadline

    def can_wait_for(self, samples: Samples) -> bool:
        """Whether these may be added before a close that is due, with the same result."""
        newest_ms = self._watermark.series["newest"].max(initial=0) * 1000
        has_room = self._position.weight < self._position.fold_at_weight
        return has_room and not samples.reports and bool((samples.times >= self._floor(int(newest_ms))).all())

    def tell_apart(self, stored: Collection[str], now: float) -> list[str]:
        """Keep apart the series that share a name and disagree, and return the new names.

        `stored` are the links that have a history. `close` does the same, but knows of none.
        """
        before = self.series.links
        if self.series.naming.adopt(stored):
            self.series.rename()
        self._identities(stored).settle(self._in_order(now))
        if self.series.links is before:
            return []
        self._expect_handovers()
        return [name for name in self.series.links if name not in before]

    def close(self, now: float, ports: Ports = _no_ports) -> Table:
        """The windows that are complete, perhaps none, with the links that have a value in them.

        One call returns about MAX_CELLS_PER_CLOSE values at most, so call again while `ready`.
        """
        self._forget_deadline()
        readings, identities = self._in_order(now), self._identities(())
        seniors = identities.settle(readings)
        reader = self._reader(ports)
        rates = reader.read(readings, self.state.memory)
        self._measure(rates, seniors, *identities.undecided(seniors))
        self._pass_over_strays(readings, now)
        boundary = self._boundary(readings, now)
        intervals = self._with_tally(rates.judged.known().between(self._position.closed_ms, boundary))
        most = MAX_CELLS_PER_CLOSE // max(len(self.series.links), 1)
        windows = touched_windows(intervals.between(0, self._floor(boundary)), self._window_ms, most + 1)
        if len(windows) > most:
            boundary, windows = int(windows[most]) * self._window_ms, windows[:most]
        table = self._table(intervals.between(0, self._floor(boundary)), windows)
        self._keep_tally(intervals.between(self._floor(boundary), boundary))
        if (done := readings.times <= boundary).any():
            judged, state = rates.judged, self.state
            past = np.flatnonzero(judged.intervals.end <= boundary)
            self._count(judged.intervals.series[past], judged.intervals.end[past], judged.outcome[past], now)
            state.last = recent.last_few(judged, boundary, state.last)
            state.memory = reader.memory_at(readings, state.memory, boundary)
        self._move_to(boundary, readings.take(~done), now)
        return table

    def rough_rates(self) -> Floats:
        """By link in `series.links`, the rate between its last two readings, unjudged. It costs little."""
        return last_rates(self.state.arrivals, self.series.meter, self.series.link, len(self.series.links))

    def recent_rates(self, links: Integers, ports: Ports = _no_ports) -> recent.RecentRates:
        """The judged rates of the last few intervals of these links. It changes nothing."""
        table, readings = self.series, joined(self._batches)
        chosen, devices = np.isin(table.link, links), table.devices()
        chosen |= np.isin(devices, devices[chosen]) & (devices >= 0)
        # A few counters that have just moved show that the collector has not frozen.
        arrivals = self.state.arrivals
        chosen[np.argsort(np.where(arrivals["rise"] > 0, arrivals["time"], -1))[-_WITNESSES:]] = True
        readings, _, _ = in_order(readings.take(chosen[readings.series]), table.meter)
        judged = self._reader(ports).read(readings, self.state.memory).judged
        return recent.by_link(recent.last_few(judged, NEVER, self.state.last), table.link, links)

    def to_arrays(self) -> Arrays:
        facts = {
            "window_seconds": self.window_seconds,
            "grace_seconds": self.grace_seconds,
            "position": asdict(self._position),
            "clock": asdict(self._watermark.clock),
            **self.series.to_facts(),
            **self.ledger.to_facts(),
        }
        by_series = {**vars(self.state), "progress": self._watermark.series}
        return write_facts(facts) | by_series | dict(zip(_READINGS, joined(self._batches), strict=True))

    @classmethod
    def from_arrays(cls, arrays: SavedArrays) -> Assembler:
        facts = read_facts(arrays)
        assembler = cls(facts["window_seconds"], facts["grace_seconds"])
        assembler.ledger, assembler.series = Ledger.from_facts(facts), SeriesTable.from_facts(facts)
        assembler.state = SeriesState.from_arrays(arrays)
        assembler._position = _Position(**facts["position"])
        assembler._watermark.clock = FeedClock(**facts["clock"])
        assembler._watermark.series = np.array(arrays["progress"])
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

    def _rows(self, keys: list[str], now: float) -> tuple[NDArray[np.int32], list[int]]:
        rows, labelled = self.series.look_up(keys)
        if added := len(self.series) - len(self.state.memory):
            self.state = self.state.extended(added)
            self._watermark.append(added, now)
        return rows, labelled

    def _admit(self, samples: Samples, rows: NDArray[np.int32], now: float) -> tuple[Readings, Integers]:
        """The samples that can be used, by row number, and the rows that begin with them or begin again."""
        readings = Readings(rows[samples.index], samples.times, samples.values)
        if (homeless := readings.series < 0).any():
            example = key_link(samples.series[samples.index[homeless.argmax()]])
            self.ledger.note(Drop.TOO_MANY_LINKS, int(homeless.sum()), example, now)
            readings = readings.take(~homeless)
        is_absurd = out_of_range(readings.values) | (readings.times < 0)
        readings = self._drop(readings, is_absurd, outcomes.OUT_OF_RANGE, now)
        is_early = readings.times > (now + MAX_SECONDS_AHEAD) * 1000
        readings = self._drop(readings, is_early, outcomes.FUTURE, now)
        is_set_back, breaks, begun = follow(self.state.arrivals, self.series.meter, readings)
        readings = self._drop(readings, is_set_back, outcomes.CLOCK_STEP, now)
        is_old = readings.times <= self.state.memory["read_to"][readings.series]
        readings = self._drop(readings, is_old, outcomes.DUPLICATE, now)
        self._count_late(readings, now)
        return joined([readings, breaks]) if len(breaks.times) else readings, begun

    def _observe(self, readings: Readings, now: float) -> None:
        first = self.state.tally["first"]
        are_first = (readings.times < first[readings.series]).any()
        self._watermark.observe(readings.series, readings.times / 1000, self._position.closed_ms / 1000, now)
        if are_first:
            np.minimum.at(first, readings.series, readings.times)
            self._expect_handovers()

    def _expect_handovers(self) -> None:
        self._forget_deadline()
        first = self.state.tally["first"]
        order, same_link = by_age(self.series.link, self.series.meter, first)
        earlier, later = order[np.flatnonzero(same_link) - 1], order[same_link]
        self._watermark.expect_handovers(earlier, first[earlier] / 1000, first[later] / 1000)

    def _count_late(self, readings: Readings, now: float) -> None:
        """A late reading misses its own window, but is kept as the start of the next interval."""
        if not (is_late := readings.times < self._position.closed_ms).any():
            return
        series, times, _ = readings.take(is_late)
        # Nothing is lost if the other server of a pair was on time.
        read_to = np.full(len(self.series.links), -1)
        np.maximum.at(read_to, self.series.link, self.state.memory["read_to"])
        is_covered = times <= read_to[self.series.link[series]]
        self._count(series, times, np.where(is_covered, outcomes.DUPLICATE, outcomes.LATE), now)

    def _drop(self, readings: Readings, unwanted: Flags, outcome: int, now: float) -> Readings:
        if not unwanted.any():
            return readings
        series, times, _ = readings.take(unwanted)
        self._count(series, times, np.full(len(series), outcome), now)
        return readings.take(~unwanted)

    def _count(
        self, series: NDArray[np.int32], times: Integers, found: NDArray[np.integer], now: float
    ) -> None:
        self.ledger.count(found, lambda row: self.series.link_of(series[row]), times, now)
        self.state.note_losses(series, times.clip(0, int(now * 1000)), found)

    def _in_order(self, now: float) -> Readings:
        readings, repeats, found = in_order(joined(self._batches), self.series.meter)
        self._batches = [readings]
        self._count(repeats.series, repeats.times, found, now)
        return readings

    def _identities(self, stored: Collection[str]) -> Identities:
        state = self.state
        return Identities(
            self.series, state.tally["first"], state.memory, state.agreement, self._window_ms, stored
        )

    def _reader(self, ports: Ports) -> RateReader:
        table, first = self.series, self.state.tally["first"]
        return RateReader(table.link, table.meter, first, self._window_ms, ports(table.links), table.devices)

    def _measure(self, rates: Rates, seniors: Integers, undecided: Flags, doubted: Flags) -> None:
        """Windows wait while a new series may be another port's, and never average it in while in doubt."""
        first, newest, poll = self.state.tally["first"], self.state.arrivals["time"], rates.poll
        slower = np.maximum(poll, poll[seniors])
        waits = (
            undecided & (newest <= first + _TRIAL_POLLS * slower) & (newest <= newest[seniors] + 2 * slower)
        )
        unconfirmed_from = np.where(waits, first, rates.unconfirmed_from)
        self._watermark.measure(poll / 1000, unconfirmed_from / 1000)
        rates.judged.withhold(doubted, seniors, first)

    def _floor(self, time_ms: int) -> int:
        return time_ms - time_ms % self._window_ms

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

    def _table(self, intervals: Intervals, windows: NDArray[np.int64]) -> Table:
        names = list(self.series.links)
        times, values = window_means(intervals, self.series.link, len(names), windows, self._window_ms)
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
        self._forget_deadline()

    def _forget_old_series(self) -> None:
        """Free the rows of series that have long been gone, so that links can come and go for ever."""
        (remaining,) = self._batches
        horizon_ms = self._position.closed_ms - max(_FORGET_MS, 4 * self._window_ms)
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
        self._watermark.series = self._watermark.series[kept]
        self._batches = [remaining._replace(series=(np.cumsum(kept, dtype=np.int32) - 1)[remaining.series])]
        self._expect_handovers()


def warm_up() -> None:
    """Compile or load the compiled loops, so that the first request does not wait for them."""
    assembler = Assembler(1, grace_seconds=0)
    pair = [series_key("link", "octets", origin=server) for server in "ab"]
    assembler.add(Samples(pair, np.arange(4, dtype=np.int32) % 2, np.arange(4), np.zeros(4)), 1)
    assembler.close(1)
