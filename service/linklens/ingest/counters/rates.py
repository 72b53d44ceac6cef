"""Turns the readings of a set of series into intervals of known rate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Integers
from linklens.ingest.counters import siblings
from linklens.ingest.counters.judge import PORT, judge_all
from linklens.ingest.counters.readings import (
    CONFLICT,
    DUPLICATE,
    KNOWN,
    NEVER,
    Intervals,
    Judged,
    Readings,
    by_age,
    is_narrow,
)
from linklens.ingest.facts import Port, capacity_of, last_down, status_of
from linklens.ingest.samples import Meter

# Two pollers that stamp their polls alike read a counter seconds apart, and never a tenth of it apart.
_CONFLICTING_SHARE = 0.1
_UNKNOWN_PORT = (np.nan, np.inf, 0.0)


class Rates(NamedTuple):
    """The result of reading all series."""

    judged: Judged
    poll: NDArray[np.float64]
    """Each series' time between readings after the last of them, in ms; 0 if unknown."""
    unconfirmed_from: Integers
    """The time from which the series' next readings may still change its rates, or NEVER."""


def port_limits(ports: Iterable[Port]) -> NDArray[np.void]:
    """What the judge needs to know of each port."""
    return np.array([_limits(port) if port else _UNKNOWN_PORT for port in ports], PORT)


def _limits(port: Port) -> tuple[float, float, float]:
    start, end = last_down(status_of(port, "oper"))
    if (shut := last_down(status_of(port, "admin")))[1] > end:
        start, end = shut
    return (capacity_of(port) or np.nan) / 8000, 1000 * start, 1000 * end


def unknown_ports(count: int) -> NDArray[np.void]:
    return port_limits([{}]).repeat(count)


def in_order(readings: Readings, meter: NDArray[np.int8]) -> tuple[Readings, Readings, NDArray[np.int8]]:
    """The readings sorted by series and time, and apart from them the repeats, with their outcomes."""
    if not _is_sorted(readings):
        # Within a series they nearly always came in order, and one key sorts much faster than two.
        readings = readings.take(np.argsort(readings.series, kind="stable"))
    if _is_sorted(readings):
        return readings, readings.take(np.empty(0, int)), np.empty(0, np.int8)
    # If repeats disagree, the largest wins, whichever came first.
    series, times, values = readings = readings.take(np.lexsort((-readings.values, *readings[1::-1])))
    repeated = np.r_[False, (series[1:] == series[:-1]) & (times[1:] == times[:-1])]
    rows = np.flatnonzero(repeated)
    is_wide = np.isin(meter[series[rows]], (Meter.COUNTER_64, Meter.OCTETS_64))
    differs = is_wide & (values[rows] < (1 - _CONFLICTING_SHARE) * values[rows - 1])
    return (
        readings.take(~repeated),
        readings.take(rows),
        np.where(differs, CONFLICT, DUPLICATE).astype(np.int8),
    )


def _is_sorted(readings: Readings) -> bool:
    series, times, _ = readings
    return bool(((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] > times[:-1]))).all())


@dataclass(frozen=True)
class RateReader:
    """Reads a set of series, each given by its link's number, its meter and its first reading's time.

    `ports` is by link. `devices` gives each series' device as a number, or -1, and is rarely needed.
    With `fixed_poll`, a gauge's `poll` is known beforehand and is not learned from its readings.
    """

    link: NDArray[np.int32]
    meter: NDArray[np.int8]
    first: Integers
    window_ms: int
    ports: NDArray[np.void]
    devices: Callable[[], NDArray[np.int32]]
    fixed_poll: bool = False

    def read(self, readings: Readings, memory: NDArray[np.void]) -> Rates:
        """Read sorted readings, all later than `memory`. The cost is about linear in readings and series."""
        rates, _ = self._judge(readings, memory, -NEVER)
        if (self.meter != Meter.GAUGE).any():
            self._compare(rates.judged)
        return rates

    def memory_at(self, readings: Readings, memory: NDArray[np.void], checkpoint: int) -> NDArray[np.void]:
        """The memory after the readings up to this time."""
        return self._judge(readings, memory, checkpoint)[1]

    def _compare(self, judged: Judged) -> None:
        series, start, end, rate = judged.intervals
        still = (judged.outcome == KNOWN) & (rate == 0) & (self.meter != Meter.GAUGE)[series]
        ports = self.ports[self.link[series[still]]]
        still[still] = (end[still] < ports["down_from"]) | (start[still] >= ports["down_until"])
        if still.any():
            siblings.mark_stalls(judged, self.link, still, self.devices)
        if (narrow := is_narrow(self.meter)).any():
            siblings.choose_width(judged, self.link, narrow, self.first)
        siblings.excuse_covered(judged, self.link)

    def _judge(
        self, readings: Readings, memory: NDArray[np.void], checkpoint: int
    ) -> tuple[Rates, NDArray[np.void]]:
        count = len(self.link)
        order, same_link = by_age(self.link, self.meter, self.first)
        types = (np.int32, np.int64, np.int64, np.float64, np.int8, np.float32, np.float32)
        out = tuple(np.zeros(len(readings.times) + count, each) for each in types)
        saved, latest, unconfirmed_from = memory.copy(), memory.copy(), np.full(count, NEVER)
        size = judge_all(
            (
                order,
                same_link,
                readings.offsets(count),
                np.ascontiguousarray(self.meter),
                self.ports[self.link],
            ),
            (readings.times, readings.values),
            (self.window_ms, self.fixed_poll, checkpoint),
            (latest, saved, unconfirmed_from),
            out,
        )
        columns: list[NDArray[Any]] = [column[:size] for column in out]
        return Rates(Judged(Intervals(*columns[:4]), *columns[4:]), latest["poll"], unconfirmed_from), saved
