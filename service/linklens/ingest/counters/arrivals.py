"""Follows each series in the order in which its readings arrive, which alone shows a clock set back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Integers
from linklens.compiled import exact_borrowing_entry
from linklens.ingest.counters.readings import (
    BREAK,
    CLOCK_STEP,
    DUPLICATE,
    FUTURE,
    KNOWN,
    OUT_OF_RANGE,
    Readings,
)
from linklens.ingest.limits import MAX_VALUE
from linklens.ingest.samples import Meter
from linklens.ingest.table import Polls

# Times are in ms, and -1 before the first of their kind.
ARRIVAL = np.dtype(
    [
        ("time", "i8"),  # Of the newest reading.
        ("value", "f8"),
        ("step", "f4"),  # The time from the reading before it; 0 if there was none.
        ("rise", "f4"),  # From the reading before it.
        ("largest_rise", "f4"),  # Of late.
        ("fell", "i8"),  # The newest reading that was lower than the one before.
        ("stepped", "i8"),  # The newest reading from before the clock was last set back.
    ]
)


def blank_arrivals(count: int) -> NDArray[np.void]:
    arrivals = np.zeros(count, ARRIVAL)
    arrivals["time"] = arrivals["fell"] = arrivals["stepped"] = -1
    return arrivals


def follow(
    arrivals: NDArray[np.void], known: tuple[NDArray[Any], ...], readings: Readings, latest: float
) -> tuple[NDArray[np.int8], Readings, Integers]:
    """The readings' outcomes so far, the breaks for clocks that were set back, and the series that (re)begin.

    `known` has each series' meter, memory and tally, whose first time is changed in place.
    """
    outcome, begins = np.zeros(len(readings.times), np.int8), np.zeros(len(readings.times), np.bool_)
    break_at = np.zeros(len(readings.times), np.int64)
    _follow(arrivals, known, readings, float(latest), (outcome, begins, break_at))
    rows = np.flatnonzero(break_at)
    breaks = Readings(readings.series[rows], break_at[rows], np.full(len(rows), BREAK))
    return outcome, breaks, readings.series[begins].astype(np.int64)


def last_polls(
    arrivals: NDArray[np.void], meter: NDArray[np.int8], link: NDArray[np.int32], links: int
) -> Polls:
    """By link, the highest rate that any of its current series last showed. A fall is a 32-bit wrap."""
    time, step, rise = arrivals["time"], arrivals["step"], arrivals["rise"].astype(np.float64)
    rate = np.where(rise < 0, rise % 2.0**32, rise) / np.where(step > 0, step, np.nan)
    rate *= np.where(meter >= Meter.OCTETS_64, 8e3, 1e3)
    rate = np.where(meter == Meter.GAUGE, arrivals["value"], rate)
    if links < len(link):
        newest, rates = np.full(links, -1), np.full(links, np.nan)
        np.maximum.at(newest, link, time)
        np.fmax.at(rates, link, np.where(time + step > newest[link], rate, np.nan))
        time, rate = newest, rates
    return Polls(np.arange(links), time / 1000, time / 1000, rate)


@exact_borrowing_entry
def _follow(arrivals: Any, known: Any, readings: Readings, latest: float, found: Any) -> None:
    (meters, memory, tally), (outcome, begins, break_at) = known, found
    for i, series in enumerate(readings.series):
        last, time, value = arrivals[series], readings.times[i], readings.values[i]
        rise = value - last.value
        if value < 0 or value > MAX_VALUE or time < 0:
            outcome[i] = OUT_OF_RANGE
        elif time > latest:
            outcome[i] = FUTURE
        elif np.isnan(value):
            pass
        elif time > last.time or last.time == -1:
            begins[i] = last.time == -1 or time - last.time > 1.5 * last.step > 0
            if last.time != -1:
                last.step, last.rise = time - last.time, rise
                last.largest_rise = max(rise, 0.75 * last.largest_rise)
                last.fell = time if rise < 0 else last.fell
            last.time, last.value = time, value
        elif meters[series] == Meter.GAUGE:
            pass
        elif last.stepped != -1 and time <= last.stepped:
            outcome[i] = CLOCK_STEP
        # An old reading that comes again is no higher than the newest. This one looks like the next poll's.
        elif time >= last.fell and 0 < last.largest_rise / 2 <= rise <= 8 * last.largest_rise:
            outcome[i], break_at[i], last.stepped = CLOCK_STEP, last.time + 1, last.time
        if outcome[i] == KNOWN and time <= memory[series].read_to:
            outcome[i] = DUPLICATE
        if outcome[i] == KNOWN and not np.isnan(value):
            tally[series].first = min(tally[series].first, time)
