"""Tells the two servers of a pair from two ports that happen to get one name.

Readings of one counter never fall, whoever takes them. So a series agrees with an older one of its link
if each of its readings lies between that one's readings from before and after it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Integers
from linklens.compiled import exact_borrowing_entry, exact_step
from linklens.ingest.counters.naming import telling_label
from linklens.ingest.counters.readings import NEVER, Readings, by_age, is_narrow
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.samples import Meter

# Of a series, against the oldest of its link that reports beside it.
AGREEMENT = np.dtype(
    [
        ("compared_to", "i8"),  # The time of the last reading that was compared, in ms.
        ("compared", "i4"),
        ("agreed", "i4"),  # Readings that agreed while there was traffic.
        ("strikes", "i4"),  # Readings in a row that did not.
        ("struck", "i8"),  # The older one's reading behind the last of those, as each counts only once.
        ("was_higher", "?"),  # Where levels are compared, all of those must lie on one side.
    ]
)

# One restart or garbled reading makes two strikes at most.
_STRIKES = 3
# A pair that has agreed this often is parted only by as many strikes.
_PROVEN = 12
# By how much the senders' clocks and the moments at which they read a device may differ.
_SKEW_MS = 30_000
# Gauges, and 32-bit counters that wrap at most polls, agree if their levels are within this factor.
_LEVEL_FACTOR = 1.25
_NARROW = 2.0**32
# In one name. Each takes one more pass over the readings.
_MOST_LABELS = 4


@dataclass
class Identities:
    """Compares the series in a table, and keeps those that disagree apart in its naming.

    `first` is each series' first time, `memory` its last reading before the ones given, and `agreement`
    is changed in place. `stored` are the names that have a history.
    """

    table: SeriesTable
    first: Integers
    memory: NDArray[np.void]
    agreement: NDArray[np.void]
    window_ms: int
    stored: Collection[str]

    def settle(self, readings: Readings) -> Integers:
        """Returns for each series the older one of its link that reports beside it, or -1."""
        for _ in range(_MOST_LABELS):
            seniors = self._compare(readings)
            needed = np.where(self.agreement["agreed"] >= _PROVEN, _PROVEN, _STRIKES)
            strangers = np.flatnonzero((self.agreement["strikes"] >= needed) & (seniors >= 0))
            if not len(strangers):
                break
            self._part(strangers, seniors)
        return seniors

    def undecided(self, seniors: Integers) -> tuple[Flags, Flags]:
        """Which series have yet to show that they are their link's, and which of those seem not to be."""
        agreement = self.agreement
        doubted = (seniors >= 0) & (agreement["strikes"] > 0) & (agreement["agreed"] < _STRIKES)
        return doubted | ((seniors >= 0) & (agreement["compared"] < _STRIKES)), doubted

    def _compare(self, readings: Readings) -> Integers:
        table, seniors = self.table, np.full(len(self.table), -1)
        if len(table.links) == np.count_nonzero(table.is_traffic):
            return seniors
        # A 32-bit twin tells nothing more, and on a fast link it tells nonsense.
        narrow = is_narrow(table.meter)
        rows = np.flatnonzero(table.is_traffic & ~(narrow & np.isin(table.channel, table.channel[~narrow])))
        order, same_link = by_age(table.link[rows], table.meter[rows], self.first[rows])
        if same_link.any():
            offsets = readings.offsets(len(table))
            last = np.where(np.diff(offsets), np.append(readings.times, 0)[offsets[1:] - 1], -1)
            # Each series goes on from the last reading that it remembers.
            before = np.arange(len(table), dtype=np.int32), self.memory["time"], self.memory["value"]
            columns: Any = zip(readings, before, strict=True)
            tracks = Readings(*(np.insert(own, offsets[:-1], old) for own, old in columns))
            tracks = tracks.take((tracks.times != NEVER) & (tracks.values >= 0))
            layout = (rows[order], same_link, tracks.offsets(len(table)), table.meter, self.first, last)
            _compare_all(layout, tracks, self.agreement, seniors)
        return seniors

    def _part(self, strangers: Integers, seniors: Integers) -> None:
        table, names = self.table, list(self.table.links)
        by_link = np.argsort(table.link, kind="stable")
        starts = np.searchsorted(table.link[by_link], np.arange(len(names) + 1))
        is_stranger = np.isin(np.arange(len(table)), strangers)
        for link in np.unique(table.link[strangers]).tolist():
            rows = by_link[starts[link] : starts[link + 1]]
            senior = seniors[rows[is_stranger[rows]][0]]
            juniors = rows[seniors[rows] == senior]
            alike = [senior, *juniors[self.agreement["strikes"][juniors] == 0]]
            self._part_link(names[link], alike, list(juniors[is_stranger[juniors]]))
            self.agreement[rows] = 0
        table.rename()

    def _part_link(self, link: str, alike: list[int], others: list[int]) -> None:
        """The older series keeps a name that has a history. Otherwise none does, whichever came first."""
        own, foreign = ([self.table.labels_of(row) for row in rows] for rows in (alike, others))
        label = telling_label(own, foreign)
        values = {labels.get(label, "") for labels in foreign} - {own[0].get(label, "")}
        naming = self.table.naming
        is_taken = link in self.stored or link in naming.names
        is_taken |= bool(self.first[alike[0]] + self.window_ms <= self.first[others].min())
        naming.keep_apart(link, label, values, is_vacated=not is_taken)
        if not is_taken and own[0].get(label):
            naming.keep_apart(link, label, [own[0][label]], is_vacated=True)


@exact_borrowing_entry
def _compare_all(layout: Any, tracks: Readings, agreement: Any, seniors: Any) -> None:
    order, same_link, offsets, meters, first, last = layout
    oldest = 0
    for position, series in enumerate(order):
        oldest = oldest if same_link[position] else position
        for other in order[oldest:position]:
            if last[series] >= 0 and last[other] >= first[series]:
                seniors[series] = other
                rows = offsets[series], offsets[series + 1], offsets[other], offsets[other + 1]
                _compare_pair(agreement[series], meters[series], tracks, rows)
                break


@exact_step
def _compare_pair(state: Any, meter: int, tracks: Readings, rows: tuple[int, int, int, int]) -> None:
    (_, times, values), (start, stop, older_start, older_stop) = tracks, rows
    before, after = older_start - 1, older_start
    for i in range(start, stop):
        time = times[i]
        if time <= state.compared_to or state.strikes >= (_PROVEN if state.agreed >= _PROVEN else _STRIKES):
            continue
        while after < older_stop and times[after] < time + _SKEW_MS:
            after += 1
        if after == older_stop:
            return
        while times[before + 1] <= time - _SKEW_MS:
            before += 1
        state.compared_to = time
        if i == start or before < older_start:
            continue
        lowest, highest, has_fallen, slope = _course(times, values, before, after)
        level, is_small = values[i], max(values[i], highest) < _NARROW
        if meter != Meter.GAUGE:
            level, lowest, highest = _course(times, values, i - 1, i)[3], slope, slope
        wraps_often = highest * (times[after] - times[before]) >= _NARROW / 2
        if meter == Meter.GAUGE or (wraps_often and is_small):
            agrees = lowest / _LEVEL_FACTOR <= level <= highest * _LEVEL_FACTOR
            state.strikes *= state.was_higher == (level > highest)
            state.was_higher = level > highest
        elif has_fallen:
            continue
        else:
            agrees = values[before] <= values[i] <= values[after]
        state.compared += 1
        if agrees:
            state.agreed, state.strikes = state.agreed + (level > 0), 0
        # In a proven pair, a server that repeats an old reading is at fault, and is no other port.
        elif times[before] > state.struck and (state.agreed < _PROVEN or min(level, highest) > 0):
            state.strikes, state.struck = state.strikes + 1, times[before]


@exact_step
def _course(times: Any, values: Any, first: int, last: int) -> tuple[float, float, bool, float]:
    """The lowest and highest of these readings, whether one fell, and their slope if that was a wrap."""
    lowest, highest, has_fallen, total = values[first], values[first], False, 0.0
    for row in range(first + 1, last + 1):
        rise = values[row] - values[row - 1]
        lowest, highest = min(lowest, values[row]), max(highest, values[row])
        has_fallen, total = has_fallen or rise < 0, total + (rise % _NARROW if rise < 0 else rise)
    return lowest, highest, has_fallen, total / (times[last] - times[first])
