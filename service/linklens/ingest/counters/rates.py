"""Turns each series' readings into intervals of known rate.

One compiled pass reads a series in time order and remembers a few numbers about it. It looks one
reading ahead, and only at a sudden rise, so the result does not depend on how readings were batched.
A doubtful interval is left unknown: a gap is harmless, while a made-up spike or dip raises an alarm.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from linklens.ingest.limits import MAX_VALUE
from linklens.ingest.samples import Drop, Meter, drop_counts

NEVER = 2**62
MEMORY = np.dtype(
    [
        ("read_to", "i8"),  # The time of the last reading, believed or not, in ms; -1 before the first.
        ("time", "i8"),  # Of the last reading that was believed, in ms; NEVER before the first.
        ("value", "f8"),
        ("poll", "f8"),  # The longest recent time between readings, in ms; 0 until known.
        ("usual", "f8"),  # The highest recent rise per ms; NaN until known.
        ("peak", "f8"),  # The value before a fall, until the counter counts again; otherwise 0.
        ("doubt", "i8"),  # Readings to go until a 32-bit counter is trusted again.
    ]
)

_SUDDEN = 4.0  # A rise this many times the usual one waits for the next reading to confirm it.
_MISSED_POLLS = 3.5  # Bridges two missed polls, with jitter.
_JITTER = 1.5  # Up to this many polls, no poll was missed.
_SLOWEST_FIRST_POLL_MS = 2 * 3600 * 1000
_LONGEST_WINDOWS = 1000  # No interval spans more, so a jump in time costs nothing.
_TERABIT = 1e12  # Few ports are faster, so a sudden rise to this must last for two polls.
_IMPOSSIBLE = 1e14  # In bit/s.
_DOUBTED_READINGS = 8

_REASONS = (Drop.DUPLICATE, Drop.GAP, Drop.RESET, Drop.GARBLED, Drop.AMBIGUOUS_WRAP)
_DUPLICATE, _GAP, _RESET, _GARBLED, _AMBIGUOUS, _KNOWN = range(6)


class Intervals(NamedTuple):
    """Series `series[i]` ran at `rate[i]` from `start[i]` to `end[i]`, in ms."""

    series: NDArray[np.int32]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    rate: NDArray[np.float64]

    def between(self, start: int, end: int) -> Intervals:
        kept = (self.end > start) & (self.start < end) & (start < end)
        return Intervals(
            self.series[kept], self.start[kept].clip(min=start), self.end[kept].clip(max=end), self.rate[kept]
        )


class Readings(NamedTuple):
    """Samples whose series is a row number, with times in ms."""

    series: NDArray[np.int32]
    times: NDArray[np.int64]
    values: NDArray[np.float64]

    def take(self, rows: NDArray[Any]) -> Readings:
        return Readings(self.series[rows], self.times[rows], self.values[rows])


class Rates(NamedTuple):
    """The result of reading all series. `memory` and `dropped` cover the readings up to a checkpoint."""

    intervals: Intervals
    memory: NDArray[np.void]
    dropped: Counter[Drop]
    poll: NDArray[np.float64]
    """Each series' time between readings after the last of them, in ms; 0 if unknown."""
    unconfirmed_from: NDArray[np.int64]
    """The time from which the series' next reading may still change its rates, or NEVER."""


def blank_memory(count: int) -> NDArray[np.void]:
    memory = np.zeros(count, MEMORY)
    memory["read_to"], memory["time"], memory["usual"] = -1, NEVER, np.nan
    return memory


@dataclass(frozen=True)
class RateReader:
    """Reads a set of series, each given by its link's number, its meter and its first reading's time.

    With `fixed_poll`, a gauge's `poll` is known beforehand and is not learned from its readings.
    """

    link: NDArray[np.int32]
    meter: NDArray[np.int8]
    first: NDArray[np.int64]
    window_ms: int
    fixed_poll: bool = False

    def prepare(self, readings: Readings, dropped: Counter[Drop]) -> Readings:
        """Sort by series and time, and leave out repeats and 32-bit readings that have a wider twin."""
        narrow = (self.meter == Meter.COUNTER_32) | (self.meter == Meter.OCTETS_32)
        if narrow.any():
            wide_from = np.full(self.link.max() + 1, NEVER)
            np.minimum.at(wide_from, self.link[~narrow], self.first[~narrow])
            superseded = readings.times >= np.where(narrow, wide_from[self.link], NEVER)[readings.series]
            dropped += drop_counts({Drop.SUPERSEDED: int(superseded.sum())})
            readings = readings.take(~superseded)
        series, times, _ = readings
        if ((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] > times[:-1]))).all():
            return readings
        series, times, values = readings = readings.take(np.lexsort((times, series)))
        repeated = (series[1:] == series[:-1]) & (times[1:] == times[:-1])
        if not repeated.any():
            return readings
        dropped[Drop.DUPLICATE] += int(repeated.sum())
        starts = np.flatnonzero(np.r_[True, ~repeated])
        # If repeats disagree, the largest wins, whichever came first.
        return Readings(series[starts], times[starts], np.fmax.reduceat(values, starts))

    def read(self, readings: Readings, memory: NDArray[np.void], checkpoint: int = NEVER) -> Rates:
        """Read prepared readings, all later than `memory`. The cost is linear in readings and series."""
        count = len(self.link)
        order = np.lexsort((self.first, self.meter, self.link))
        same_link = np.r_[False, (np.diff(self.link[order]) == 0) & (np.diff(self.meter[order]) == 0)]
        offsets = np.searchsorted(readings.series, np.arange(count + 1, dtype=np.int32))
        room = len(readings.times) + count
        out = Intervals(np.empty(room, np.int32), np.empty(room, int), np.empty(room, int), np.empty(room))
        saved, latest = memory.copy(), memory.copy()
        tally, unconfirmed_from = np.zeros(_KNOWN + 1, np.int64), np.full(count, NEVER)
        meter = np.ascontiguousarray(self.meter)
        size = _read_all(
            (order, same_link, offsets, meter),
            (readings.times, readings.values),
            (self.window_ms, self.fixed_poll, checkpoint),
            (latest, saved, tally, unconfirmed_from),
            tuple(out),
        )
        dropped = drop_counts(dict(zip(_REASONS, tally, strict=False)))
        intervals = Intervals(out.series[:size], out.start[:size], out.end[:size], out.rate[:size])
        return Rates(intervals, saved, dropped, latest["poll"], unconfirmed_from)


@njit(cache=True, nogil=True)
def _read_all(layout: Any, readings: Any, options: Any, results: Any, out: Any) -> int:
    (order, same_link, offsets, meters), (times, values) = layout, readings
    (window, fixed_poll, checkpoint), (latest, saved, tally, unconfirmed_from) = options, results
    size = 0
    for position, series in enumerate(order):
        begin, stop, meter = offsets[series], offsets[series + 1], meters[series]
        # A label change ends one series and starts another on the same counter.
        inherited = -1
        if meter != Meter.GAUGE and same_link[position] and begin < stop and latest[series].time == NEVER:
            before = order[position - 1]
            if latest[before].time < times[begin]:
                latest[series], inherited = latest[before], begin
        memory = latest[series]
        for i in range(begin, stop):
            start, end, rate, outcome = memory.time, times[i], np.nan, _KNOWN
            if start == NEVER:
                memory.time, memory.value = times[i], values[i]
            elif meter == Meter.GAUGE:
                end, rate = start + _held_ms(memory, end - start, window), memory.value
                _remember(memory, times[i], values[i], window, not fixed_poll)
            else:
                ahead = (times[i + 1], values[i + 1]) if i + 1 < stop else (NEVER, np.nan)
                outcome, rate, sure = _count(
                    memory, meter, window, times[i], values[i], ahead, i == inherited
                )
                unconfirmed_from[series] = NEVER if sure else start
            size = _emit(out, size, series, start, end, rate)
            if times[i] <= checkpoint:
                memory.read_to = times[i]
                saved[series] = memory
                tally[outcome] += 1
        if meter == Meter.GAUGE and memory.time != NEVER:
            end = memory.time + _held_ms(memory, NEVER, window)
            size = _emit(out, size, series, memory.time, end, memory.value)
    return size


@njit(inline="always")
def _emit(out: Any, size: int, series: int, start: int, end: int, rate: float) -> int:
    if np.isnan(rate) or end <= start:
        return size
    out[0][size], out[1][size], out[2][size], out[3][size] = series, start, end, rate
    return size + 1


@njit()
def _longest_ms(memory: Any, window: int) -> float:
    """The longest interval that is not a gap. Spreading a longer one would flatten real windows."""
    polls = _MISSED_POLLS * memory.poll if memory.poll else _SLOWEST_FIRST_POLL_MS
    return float(min(max(polls, 2.0 * window), _LONGEST_WINDOWS * window))


@njit()
def _held_ms(memory: Any, elapsed: int, window: int) -> int:
    """A gauge holds until its next reading, or for one poll if that reading was missed."""
    longest = _longest_ms(memory, window)
    if elapsed <= longest and (elapsed <= _JITTER * memory.poll or not memory.poll):
        return elapsed
    return int(min(memory.poll, longest))


@njit()
def _remember(memory: Any, time: int, value: float, window: int, learn_poll: bool) -> None:
    if learn_poll:
        # One outage must not pass for the polling interval, yet a slower interval is soon learned.
        ceiling = 2.0 * memory.poll if memory.poll else max(_SLOWEST_FIRST_POLL_MS, window)
        memory.poll = max(min(time - memory.time, ceiling), 0.75 * memory.poll)
    memory.time, memory.value = time, value


@njit()
def _count(
    memory: Any, meter: int, window: int, time: int, value: float, ahead: Any, inherited: bool
) -> tuple[int, float, bool]:
    """Take a counter's reading. Return the outcome, the rate, and whether a later reading cannot matter."""
    elapsed, fell = time - memory.time, value < memory.value
    if fell and elapsed < memory.poll / 4:
        # Two pollers send this series, and the one with the later timestamp read the device first.
        return _DUPLICATE, np.nan, False
    narrow = meter in (Meter.COUNTER_32, Meter.OCTETS_32)
    rise = _rise(memory.value, value, narrow)
    sudden = rise > 0 and not rise <= _SUDDEN * memory.usual * elapsed
    if sudden and _falls_back(memory, value, ahead, narrow):
        return _GARBLED, np.nan, True
    octets = meter in (Meter.OCTETS_64, Meter.OCTETS_32)
    rate = rise * (8000.0 if octets else 1000.0) / elapsed
    lasts = sudden and _lasts(time, value, ahead, narrow, rise / elapsed)
    absurd = octets and sudden and rate >= _TERABIT and not lasts
    if elapsed > _longest_ms(memory, window):
        outcome = _GAP
    elif sudden and not lasts and (inherited or (fell and not _wraps_at_first_sight(memory, rise, narrow))):
        outcome = _RESET
    elif absurd or rate > (_IMPOSSIBLE if octets else MAX_VALUE) or _rebounds(memory, value, rise / elapsed):
        outcome = _GARBLED
    else:
        outcome = _KNOWN
    if narrow and outcome in (_KNOWN, _GAP) and _may_wrap_twice(memory, rise, elapsed):
        outcome = _AMBIGUOUS
    _learn(memory, outcome, fell, rise / elapsed)
    _remember(memory, time, value, window, True)
    return outcome, rate if outcome == _KNOWN else np.nan, not sudden or ahead[0] != NEVER


@njit()
def _modulus(value: float, narrow: bool) -> float:
    """Where a counter at this value wraps. snmp_exporter wraps at 2⁵³ to keep doubles exact."""
    return 2.0**32 if narrow else 2.0**53 if value < 2.0**53 else 2.0**64


@njit()
def _rise(before: float, after: float, narrow: bool) -> float:
    """The rise if a fall is one wrap. It is infinite if the counter was past any wrap."""
    if after >= before:
        return after - before
    remaining = _modulus(before, narrow) - before
    return remaining + after if remaining >= 0 else np.inf


@njit()
def _wraps_at_first_sight(memory: Any, rise: float, narrow: bool) -> bool:
    """With no usual rate to go by, a fall is a wrap if it means a modest share of the counter's range."""
    return bool(np.isnan(memory.usual) and rise < _modulus(memory.value, narrow) / (2 if narrow else 1000))


@njit()
def _falls_back(memory: Any, value: float, ahead: Any, narrow: bool) -> bool:
    """Whether the next reading takes back much of a rise, and so shows this reading to be wrong."""
    time, rise = ahead[0], ahead[1] - memory.value
    # A 32-bit counter also falls back by wrapping, so there the next reading must look usual too.
    usual = not narrow or rise <= _SUDDEN * memory.usual * (time - memory.time)
    return bool(usual and 0 <= rise < 0.75 * (value - memory.value))


@njit()
def _rebounds(memory: Any, value: float, slope: float) -> bool:
    """Whether the counter jumps back above where it fell from, which makes the low reading the error."""
    return bool(0 < memory.peak <= value and not slope <= _JITTER * memory.usual)


@njit()
def _lasts(time: int, value: float, ahead: Any, narrow: bool, slope: float) -> bool:
    """Whether the counter goes on at about this slope until the next reading."""
    expected = slope * (ahead[0] - time)
    # A device that restarts twice running seems to rise by nearly its whole range each time.
    most = min(2 * expected, 0.95 * _modulus(value, narrow))
    return bool(expected / 2 <= _rise(value, ahead[1], narrow) <= most)


@njit()
def _may_wrap_twice(memory: Any, rise: float, elapsed: int) -> bool:
    """Whether one more wrap of a 32-bit counter would mean no more than twice its usual rate."""
    if rise == 0:
        return False
    if rise + 2.0**32 > 2 * memory.usual * elapsed or np.isnan(memory.usual):
        memory.doubt = max(memory.doubt - 1, 0)
        return bool(memory.doubt)
    # If this happens at the normal polling interval, later rises that look sound are luck.
    if elapsed <= _JITTER * memory.poll:
        memory.doubt = _DOUBTED_READINGS
    return True


@njit()
def _learn(memory: Any, outcome: int, fell: bool, slope: float) -> None:
    if outcome == _KNOWN:
        memory.usual = slope if np.isnan(memory.usual) else max(slope, 0.5 * memory.usual)
    elif outcome == _AMBIGUOUS:
        memory.usual = max(slope, 0.9 * memory.usual)
    if fell and outcome == _RESET:
        memory.peak = max(memory.peak, memory.value)
    elif slope > 0:
        memory.peak = 0.0
