"""Judges each reading of a series by how the series has behaved, and by its port's speed and state.

One compiled pass reads a series in time order and remembers a few numbers about it. It looks ahead only
from a doubtful reading, and says so if it had to, so the result does not depend on how readings were
batched. A doubtful interval is left unknown: a gap is harmless, while a made-up spike or dip raises an alarm.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Integers
from linklens.compiled import exact_borrowing_entry, exact_step
from linklens.ingest.counters.memory import NARROW, alike, learn, modulus, note_refresh, remember, rise_of
from linklens.ingest.counters.readings import (
    AMBIGUOUS,
    BREAK,
    BUSY_BYTES,
    CAPPED,
    CLOCK_STEP,
    DUPLICATE,
    GAP,
    GARBLED,
    KNOWN,
    NEVER,
    PASSED,
    RESET,
    STALLED,
    Judged,
    Readings,
)
from linklens.ingest.limits import MAX_INTERVAL_WINDOWS, MAX_VALUE, SLOWEST_POLL_MS
from linklens.ingest.samples import OCTETS, Meter

# By link: the latest period in which the port was down, its speed, and what its history says that it
# carries. The last two are slopes, or NaN.
PORT = np.dtype([("down_from", "f8"), ("down_until", "f8"), ("speed", "f8"), ("carries", "f8")])

_SUDDEN = 4.0  # A rise this many times the usual one waits for the next reading to confirm it.
_MISSED_POLLS = 3.5  # Bridges two missed polls, with jitter.
_JITTER = 1.5  # Up to this many polls, no poll was missed.
_BUSY_PACKETS = 100.0  # Between two polls.
_GARBLED_COUNT = 30_000.0  # A smaller rise in packets or errors is no sign of a garbled reading.
_TERABIT = 1e12  # Few ports are faster, so a sudden rise to this must last for two polls.
_IMPOSSIBLE = 1e14  # In bit/s.
_DOUBTED_READINGS = 8
_TWO_FALLS = 1.2  # Within 15 readings. A counter that falls so often below 2³² is taken to have 32 bits.
# The largest values of the integers in use. A double cannot tell the last two from the next number.
_CAPS = (2.0**31 - 1, 2.0**32 - 1, 2.0**53, 2.0**63, 2.0**64)
_WALK_MS = 15_000  # A slow walk reads a counter this long after the poll's timestamp.
_HOLD_MS = 150_000  # How long a window waits to see whether a counter that stopped catches up.


class Lineup(NamedTuple):
    """The series in the `order` of judging, where one that `follows` counts what the one before counts.

    The rest is by series. Its readings begin at its offset.
    """

    order: Integers
    follows: Flags
    offsets: Integers
    meters: NDArray[np.int8]
    ports: NDArray[np.void]


class Findings(NamedTuple):
    """What the judge fills in. All but the first are by series."""

    judged: Judged
    # The memory after the last reading, and after the last up to the checkpoint.
    latest: NDArray[np.void]
    saved: NDArray[np.void]
    # The time from which the next readings may still change the rates, or NEVER.
    unconfirmed_from: Integers


@exact_borrowing_entry
def judge_all(
    lineup: Lineup, readings: Readings, window: int, fixed_poll: bool, checkpoint: int, found: Findings
) -> int:
    """Returns the number of intervals judged. With `fixed_poll`, a gauge's `poll` is known beforehand."""
    times, values, judged, latest, size = readings.times, readings.values, found.judged, found.latest, 0
    for position, series in enumerate(lineup.order):
        begin, stop, meter = lineup.offsets[series], lineup.offsets[series + 1], lineup.meters[series]
        # A label change ends one series and starts another on the same counter.
        inherited = -1
        if meter != Meter.GAUGE and lineup.follows[position] and begin < stop and latest[series].read_to < 0:
            before = lineup.order[position - 1]
            if latest[before].time < times[begin]:
                latest[series], inherited = latest[before], begin
        memory, port, moves_at = latest[series], lineup.ports[series], begin
        for i in range(begin, stop):
            time, value, start = times[i], values[i], memory.time
            if meter == Meter.GAUGE:
                if start != NEVER:
                    size = _hold(judged, size, series, memory, time - start, window)
                remember(memory, time, value, window, start != NEVER and not fixed_poll)
            else:
                while moves_at < stop and (moves_at <= i or values[moves_at] == value):
                    moves_at += 1
                later = (times[i + 1 : stop], values[i + 1 : stop], moves_at - i - 1)
                judged.expected[size] = memory.pace * (time - start)
                outcome, rise, sure = _take(memory, meter, port, window, time, value, later, i == inherited)
                rate = rise * _per_second(meter) / max(time - start, 1)
                judged.outcome[size], judged.rise[size] = outcome, rise
                size = _put(judged, size, series, min(start, time), time, rate)
                if not sure:
                    found.unconfirmed_from[series] = min(found.unconfirmed_from[series], start)
            memory.read_to = time
            if time <= checkpoint:
                found.saved[series] = memory
        if meter == Meter.GAUGE and memory.time != NEVER:
            size = _hold(judged, size, series, memory, NEVER, window)
    return size


@exact_step
def _put(judged: Judged, row: int, series: int, start: int, end: int, rate: float) -> int:
    intervals = judged.intervals
    intervals.series[row], intervals.start[row], intervals.end[row] = series, start, end
    intervals.rate[row] = rate
    return row + 1


@exact_step
def _per_second(meter: int) -> float:
    return 8000.0 if meter in OCTETS else 1000.0


@exact_step
def _is_busy(memory: Any, meter: int) -> bool:
    """Whether it has been too busy to stand still by chance."""
    least = BUSY_BYTES if meter < Meter.PACKETS_64 else _BUSY_PACKETS
    return bool(meter < Meter.EVENTS_64 and memory.pace * memory.poll >= least)


@exact_step
def _longest_ms(memory: Any, window: int) -> float:
    """The longest interval that is not a gap. Spreading a longer one would flatten real windows."""
    polls = _MISSED_POLLS * min(memory.poll, max(SLOWEST_POLL_MS, window)) if memory.poll else SLOWEST_POLL_MS
    return float(min(max(polls, 2.0 * window), MAX_INTERVAL_WINDOWS * window))


@exact_step
def _hold(judged: Judged, size: int, series: int, memory: Any, elapsed: int, window: int) -> int:
    """A gauge holds until its next reading, or for one poll if that reading was missed."""
    longest = _longest_ms(memory, window)
    if elapsed > longest or (memory.poll and elapsed > _JITTER * memory.poll):
        elapsed = int(min(memory.poll, longest))
    if np.isnan(memory.value) or elapsed <= 0:
        return size
    return _put(judged, size, series, memory.time, memory.time + elapsed, memory.value)


@exact_step
def _take(
    memory: Any, meter: int, port: Any, window: int, time: int, value: float, later: Any, inherited: bool
) -> tuple[int, float, bool]:
    """Take a counter's reading. Return the outcome, the rise, and whether later readings cannot matter.

    `later` holds their times and values, and the place among them of the first that differs from this one.
    """
    if value == BREAK or memory.time == NEVER:
        remember(memory, NEVER if value == BREAK else time, value, window, False)
        return PASSED, 0.0, True
    if value < memory.value and time - memory.time < memory.poll / 4:
        # Two pollers send this series, and the one with the later timestamp read the device first.
        return DUPLICATE, 0.0, True
    if value in _CAPS or memory.value in _CAPS:
        outcome, rise, sure = CAPPED, 0.0, True
    elif value == memory.value:
        outcome, sure = _judge_stillness(memory, meter, port, window, time, later)
        rise = 0.0
    else:
        has_next = len(later[0]) > 0 and later[1][0] != BREAK
        ahead = (later[0][0], later[1][0]) if has_next else (NEVER, np.nan)
        outcome, rise, sure = _judge_move(memory, meter, port, window, (time, value), ahead, inherited)
        sure = sure or len(later[0]) > 0
    if outcome == PASSED or np.isnan(rise):
        return outcome, 0.0, sure
    learn(memory, outcome, time, value, rise)
    remember(memory, time, value, window, True)
    return outcome, rise, sure


@exact_step
def _judge_stillness(
    memory: Any, meter: int, port: Any, window: int, time: int, later: Any
) -> tuple[int, bool]:
    """A counter that stands still means zero, unless the device or the collector is at fault."""
    times, values, moves_at = later
    zero = GAP if time - memory.time > _longest_ms(memory, window) else KNOWN
    is_down = port.down_from <= time + memory.poll / 2 and memory.time < port.down_until
    if is_down or not _is_busy(memory, meter):
        return zero, True
    if memory.peak > 0:
        # It fell and has not counted since, as when a collector writes 0 for a failed poll.
        return STALLED, True
    hold = min(max(_HOLD_MS, _JITTER * memory.step), 2.5 * memory.step)
    horizon = max(memory.moved + hold, (memory.time // window + 1) * window)
    last_still, sure = times[moves_at - 1] if moves_at else time, True
    if last_still < horizon and moves_at == len(times):
        sure = False
    elif last_still < horizon and values[moves_at] != BREAK:
        rise = rise_of(memory, memory.value, values[moves_at])
        if _catches_up(memory, rise, last_still, times[moves_at], 2.0):
            note_refresh(memory, times[moves_at])
            return PASSED, True
    return STALLED if time - memory.moved < _JITTER * memory.refresh else zero, sure


@exact_step
def _catches_up(memory: Any, rise: float, start: int, end: int, factor: float) -> bool:
    """Whether a rise is too much for its own interval, and about right since the counter last moved."""
    share = rise / (memory.pace * (end - memory.moved) + 1)
    return bool(rise >= _JITTER * memory.pace * (end - start) and 1 / factor <= share <= factor)


@exact_step
def _judge_move(
    memory: Any, meter: int, port: Any, window: int, reading: Any, ahead: Any, inherited: bool
) -> tuple[int, float, bool]:
    """The outcome, the rise, and whether the next reading cannot matter. A rise of NaN skips the reading."""
    time, value = reading
    elapsed, fell, rise = time - memory.time, value < memory.value, rise_of(memory, memory.value, value)
    slope, next_slope = rise / elapsed, rise_of(memory, value, ahead[1]) / (ahead[0] - time)
    fits = memory.bits != 64 and max(value, memory.value) < NARROW
    narrow = fits and (meter % 2 == 0 or memory.bits == 32 or memory.falls > _TWO_FALLS)
    if narrow and meter in OCTETS and (np.isnan(memory.usual) or port.carries * elapsed >= NARROW):
        memory.usual = np.fmax(memory.usual, port.carries if not port.speed > 0 else np.nan)
    speed = port.speed if meter in OCTETS else np.nan
    too_fast = rise > speed * (1.05 * elapsed + min(_WALK_MS, memory.poll / 2))
    sudden = not slope <= _SUDDEN * memory.usual or (too_fast and not memory.slope > speed)
    # Errors come in bursts, and a restart shows in the link's bytes. Windows need not wait for either.
    is_trifling = meter >= Meter.PACKETS_64 and not fell and rise < _GARBLED_COUNT
    sudden = sudden and not is_trifling
    # A device that restarts twice running seems to rise by nearly its whole range each time.
    restarts_again = next_slope * (ahead[0] - time) > 0.95 * modulus(memory, value)
    lasts = slope / 2 <= next_slope <= 2 * slope and not restarts_again
    if sudden and _falls_back(memory, value, ahead, narrow or (fits and lasts)):
        # With no usual rate to go by, the next reading could as well be the odd one.
        return GARBLED, rise if np.isnan(memory.usual) else np.nan, True
    outcome = _first_fault(memory, meter, window, reading, rise, sudden and not lasts, inherited)
    if outcome == KNOWN and sudden and too_fast and not next_slope > speed:
        outcome = GARBLED
    suspect = not is_trifling and _may_be_restart(memory, value, slope, elapsed, narrow)
    is_restart = suspect and not alike(memory, slope, next_slope)
    if narrow or (fits and not is_restart and (fell or (sudden and ahead[1] < value))):
        # A speed that the traffic exceeds is wrong, and tells nothing.
        if speed > 0 and not too_fast and not memory.usual > 1.1 * speed:
            outcome = AMBIGUOUS if rise + NARROW <= 1.01 * speed * elapsed else outcome
        elif outcome in (KNOWN, GAP, CLOCK_STEP) and _may_wrap_twice(memory, rise, elapsed):
            outcome = AMBIGUOUS
    return RESET if is_restart and outcome == KNOWN else outcome, rise, not (sudden or suspect)


@exact_step
def _may_be_restart(memory: Any, value: float, slope: float, elapsed: int, narrow: bool) -> bool:
    """Whether the counter may have begun anew, and the slope is not as before.

    A restart can pass for a wrap, and on a counter that stood low, for a small rise.
    """
    was_low = memory.falls > 0.1 or (memory.value > 0 and (narrow or memory.usual > 0))
    is_low = was_low and not value > _JITTER * memory.usual * elapsed
    is_usual = alike(memory, slope, memory.slope) or alike(memory, slope, memory.usual)
    return bool((value < memory.value or is_low) and not is_usual)


@exact_step
def _first_fault(
    memory: Any, meter: int, window: int, reading: Any, rise: float, is_spike: bool, inherited: bool
) -> int:
    """`is_spike` says that the rise is sudden, and that the next one is not like it."""
    time, value = reading
    elapsed, octets = time - memory.time, meter in OCTETS
    rate = rise * _per_second(meter) / elapsed
    if elapsed > _longest_ms(memory, window):
        return GAP
    if is_spike and (inherited or (value < memory.value and not _wraps_at_first_sight(memory, rise))):
        return RESET
    if rate > (_IMPOSSIBLE if octets else MAX_VALUE) or (octets and is_spike and rate >= _TERABIT):
        return GARBLED
    # A jump back above where it fell from, or up from a 0 that was no reading, makes the low value the error.
    if 0 < memory.peak <= value and not rise <= _JITTER * memory.usual * elapsed:
        return GARBLED
    if octets and is_spike and memory.value == 0 and np.isnan(memory.pace) and rate >= _TERABIT / 50:
        return GARBLED
    was_stalled = memory.moved < memory.time and _is_busy(memory, meter)
    if was_stalled and _catches_up(memory, rise, memory.time, time, 10.0 if is_spike else 2.0):
        note_refresh(memory, time)
        return STALLED
    return CLOCK_STEP if _spans_clock_step(memory, rise, elapsed) else KNOWN


@exact_step
def _spans_clock_step(memory: Any, rise: float, elapsed: int) -> bool:
    """Whether a poll's time is off the beat, while the counter rose as if the poll had been on it."""
    if not memory.is_regular or abs(elapsed - memory.step) <= memory.step / 3:
        return False
    error = abs(rise - memory.slope * elapsed)
    return bool(abs(rise - memory.slope * memory.step) < error > 2 * memory.spread * memory.slope * elapsed)


@exact_step
def _wraps_at_first_sight(memory: Any, rise: float) -> bool:
    """With no usual rate to go by, a fall is a wrap if it means a tiny share of the counter's range."""
    return bool(np.isnan(memory.usual) and rise < modulus(memory, memory.value) / 1000)


@exact_step
def _falls_back(memory: Any, value: float, ahead: Any, may_wrap: bool) -> bool:
    """Whether the next reading takes back much of a rise, and so shows this reading to be wrong."""
    time, rise = ahead[0], ahead[1] - memory.value
    # A counter also falls back by wrapping, so there the next reading must look usual too.
    usual = not may_wrap or rise <= _SUDDEN * memory.usual * (time - memory.time)
    return bool(usual and 0 <= rise < 0.75 * (value - memory.value))


@exact_step
def _may_wrap_twice(memory: Any, rise: float, elapsed: int) -> bool:
    """Whether one more wrap of a 32-bit counter would mean no more than twice its usual rate."""
    if rise + NARROW > 2 * memory.usual * elapsed or np.isnan(memory.usual):
        memory.doubt = max(memory.doubt - 1, 0)
        return bool(memory.doubt)
    # If this happens at the normal polling interval, later rises that look sound are luck.
    if elapsed <= _JITTER * memory.poll:
        memory.doubt = _DOUBTED_READINGS
    return True
