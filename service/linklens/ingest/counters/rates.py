"""The one way from samples to windows, which live feeds, files and history all take."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Integers
from linklens.ingest.counters import readings as outcomes
from linklens.ingest.counters import siblings
from linklens.ingest.counters.arrivals import follow
from linklens.ingest.counters.grid import window_means
from linklens.ingest.counters.identity import Identities
from linklens.ingest.counters.judge import PORT, Findings, Lineup, judge_all
from linklens.ingest.counters.ledger import Ledger
from linklens.ingest.counters.readings import NEVER, Intervals, Judged, Readings, by_age, joined
from linklens.ingest.counters.series_state import SeriesState
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.facts import Port, Report, capacity_of, last_down, status_of
from linklens.ingest.limits import MAX_SECONDS_AHEAD
from linklens.ingest.samples import Drop, Meter, Samples, key_link, key_part
from linklens.ingest.table import Part, Table, signals_of

# Two pollers that stamp their polls alike read a counter seconds apart, and never a tenth of it apart.
_CONFLICTING_SHARE = 0.1
_TRIAL_POLLS = 8  # For so long, windows wait to learn whether a new series is its link's.
_UNKNOWN_PORT = (np.inf, 0.0, np.nan, np.nan)
# Gives the judge's PORT records for links.
Ports = Callable[[Collection[str]], NDArray[np.void]]


class Counters:
    """A set of series with what is remembered of them, and an account of the samples that were dropped.

    Samples are admitted, put in order, read into rates, and laid on windows. `now` is in Unix seconds.
    With `fixed_poll`, a gauge's poll is set in its memory, and is not learned from its readings.
    """

    def __init__(self, window_seconds: int, series: SeriesTable, fixed_poll: bool = False) -> None:
        self.window_seconds, self.window_ms = window_seconds, window_seconds * 1000
        self.series, self.state, self.ledger = series, SeriesState.blank(len(series)), Ledger()
        self._fixed_poll = fixed_poll

    @property
    def dropped(self) -> Counter[Drop]:
        return self.ledger.dropped

    def admit(self, samples: Samples, now: float) -> tuple[Readings, set[int]]:
        """The samples that can be used, by row number, and the rows that begin with them or begin again."""
        self.ledger.take(samples, now)
        rows, labelled = self.series.look_up(samples.series)
        if added := len(self.series) - len(self.state.memory):
            self.state = self.state.extended(added)
        readings = Readings(rows[samples.index], samples.times, samples.values)
        if (homeless := readings.series < 0).any():
            example = key_link(samples.series[samples.index[homeless.argmax()]])
            self.ledger.note(Drop.TOO_MANY_LINKS, int(homeless.sum()), example, now)
            readings = readings.take(~homeless)
        state = self.state
        known = self.series.meter, state.memory, state.tally
        found, breaks, begun = follow(state.arrivals, known, readings, (now + MAX_SECONDS_AHEAD) * 1000)
        if (lost := found != outcomes.KNOWN).any():
            self.count(readings.series[lost], readings.times[lost], found[lost], now)
            readings = readings.take(~lost)
        return joined([readings, breaks]) if len(breaks.times) else readings, {*begun.tolist(), *labelled}

    def without_stops(self, readings: Readings) -> Readings:
        """A counter's next reading makes up for a failed poll. A gauge is unknown until then."""
        stops = np.isnan(readings.values) & (self.series.meter != Meter.GAUGE)[readings.series]
        return readings.take(~stops) if stops.any() else readings

    def descriptions(self, rows: Iterable[int]) -> list[Report]:
        """What the labels of these series said of their ports when they last reported."""
        return self.series.descriptions(rows, self.state.arrivals["time"])

    def in_order(self, readings: Readings, now: float) -> Readings:
        readings, repeats, found = in_order(readings, self.series.meter)
        self.count(repeats.series, repeats.times, found, now)
        return readings

    def identities(self, stored: Collection[str]) -> Identities:
        """`stored` are the links that have a history."""
        state = self.state
        return Identities(
            self.series, state.tally["first"], state.memory, state.agreement, self.window_ms, stored
        )

    def read(
        self, readings: Readings, ports: Ports, stored: Collection[str] = (), checkpoint: int = -NEVER
    ) -> Findings:
        """Read sorted readings, all later than the memory, which stays as it is."""
        identities = self.identities(stored)
        seniors = identities.settle(readings)
        undecided, doubted = identities.undecided(seniors)
        judged, latest, _, unconfirmed_from = found = self.judge(readings, ports, checkpoint)
        # Windows wait while a new series may be another port's, and never average it in while in doubt.
        first, newest, polls = self.state.tally["first"], self.state.arrivals["time"], latest["poll"]
        slower = np.maximum(polls, polls[seniors])
        waits = undecided & (
            newest <= np.minimum(first + _TRIAL_POLLS * slower, newest[seniors] + 2 * slower)
        )
        judged.withhold(doubted, seniors, first)
        if not self.series.is_traffic.all():
            siblings.follow_traffic(judged, self.series)
        return found._replace(unconfirmed_from=np.where(waits, first, unconfirmed_from))

    def judge(self, readings: Readings, ports: Ports, checkpoint: int = -NEVER) -> Findings:
        """The cost is about linear in readings and series."""
        table, first, memory = self.series, self.state.tally["first"], self.state.memory
        by_series = np.append(ports(table.links), no_ports([""]))[table.link]
        order, follows = by_age(table.channel, table.meter, first)
        lineup = Lineup(order, follows, readings.offsets(len(table)), table.meter, by_series)
        blank = Judged.blank(len(readings.times) + len(table))
        found = Findings(blank, memory.copy(), memory.copy(), np.full(len(table), NEVER))
        size = judge_all(lineup, readings, self.window_ms, self._fixed_poll, checkpoint, found)
        found = found._replace(judged=blank.head(size))
        if (table.meter != Meter.GAUGE).any():
            siblings.compare(found.judged, table, by_series, first)
        return found

    def count(
        self, series: NDArray[np.int32], times: Integers, found: NDArray[np.integer], now: float
    ) -> None:
        """Take the outcomes of readings into account."""

        def name(place: int) -> str:
            row = int(series[place])
            part = Part(key_part(self.series.keys[row]))
            return self.series.names[row] + (f" ({part.name.lower()})" if part else "")

        self.ledger.count(found, name, times, now)
        self.state.note_losses(series, times.clip(0, int(now * 1000)), found)

    def table(self, intervals: Intervals, windows: Integers) -> Table:
        """Of the windows with these numbers, and of the links by name, those with a value."""
        channels, names = self.series.channels, sorted(self.series.links)
        # The last column stays empty, and stands for a part that a link lacks.
        means = window_means(intervals, self.series.channel, len(channels) + 1, windows, self.window_ms)
        is_known = ~np.isnan(means[:, [channels[name, Part.TRAFFIC] for name in names]])
        links, rows = tuple(names[at] for at in np.flatnonzero(is_known.any(axis=0))), is_known.any(axis=1)
        columns = {
            Part(part): np.array([channels.get((name, part), -1) for name in links], np.intp)
            for part in {Part.TRAFFIC, *(part for _, part in channels)}
        }
        parts = {part: means[np.ix_(rows, own)] for part, own in columns.items()}
        traffic = parts.pop(Part.TRAFFIC)
        for values in parts.values():
            values[np.isnan(traffic)] = np.nan
        has_read = np.bincount(self.series.channel, self.state.tally["first"] < NEVER, len(channels) + 1) > 0
        signals = signals_of(parts, {part: has_read[own] for part, own in columns.items()})
        if (packets := signals.get("packets")) is not None:
            # Some ports have the counter, and never move it.
            packets[(packets == 0) & (traffic > 0)] = np.nan
        return Table(
            links, windows[rows] * self.window_seconds, traffic, self.window_seconds, signals=signals
        )


def port_limits(ports: Iterable[Port]) -> NDArray[np.void]:
    """What the judge needs to know of each port."""
    return np.array([_limits(port) if port else _UNKNOWN_PORT for port in ports], PORT)


def no_ports(links: Collection[str]) -> NDArray[np.void]:
    return port_limits([{}]).repeat(len(links))


def _limits(port: Port) -> tuple[float, ...]:
    start, end = last_down(status_of(port, "oper"))
    if (shut := last_down(status_of(port, "admin")))[1] > end:
        start, end = shut
    return 1000 * start, 1000 * end, (capacity_of(port) or np.nan) / 8000, np.nan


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
        np.where(differs, outcomes.CONFLICT, outcomes.DUPLICATE).astype(np.int8),
    )


def _is_sorted(readings: Readings) -> bool:
    series, times, _ = readings
    return bool(((series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (times[1:] > times[:-1]))).all())
