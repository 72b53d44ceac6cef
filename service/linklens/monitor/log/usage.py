"""Each link's load, errors and discards by the day, so that a month can be ranked without its windows.

The stored days are only a cache. Whatever they lack is read from the windows, with the same arithmetic.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers, Signal
from linklens.detect.settings import DAY
from linklens.store import tables
from linklens.store.arrays import observed_matrix, pack, signal_matrices, unpack, windows_per_page
from linklens.store.reader import Condition, NetworkReader, within
from linklens.store.upsert import Values

COUNTED: tuple[Signal, ...] = ("errors", "discards")
# A link's loads are cut at these shares of the windows, from the top, most finely around 5%.
_CUTS = np.array([0, 1, 2, 3, 4, 4.7, 5.3, 6, 7, 9, 12, 17, 25, 40, 65, 100]) / 100
# So many of the highest are kept as they are, since one day may hold all of a short period's top 5%.
_EXACT = 8
# So many values are read in a few hundredths of a second, and so can wait to be tallied.
MOST_UNTALLIED = 500_000
_WINDOWS, _DAYS = tables.windows.c, tables.usage.c


class Tally(NamedTuple):
    """Of some windows of one day.

    Attributes:
        cuts: [slices + 1], ranks among the windows. The first slice is the peak alone.
        loads: [links, slices], the middle load of each slice, or -1 where there is none.
        known: [links], the number of windows with a load.
        sums: [COUNTED, links], of the rates in all windows, or NaN.
    """

    cuts: Integers
    loads: NDArray[np.float32]
    known: Integers
    sums: Floats

    @classmethod
    @np.errstate(over="ignore")
    def read(cls, reader: NetworkReader, times: Sequence[int], width: int) -> Self:
        loads, sums = np.full((width, len(times)), -1, np.float32), np.full((len(COUNTED), width), np.nan)
        size = max(1, windows_per_page(width))
        for first in range(0, len(times), size):
            rows = reader.windows_at(times[first : first + size], ("observed", "signals"))
            observed = observed_matrix([row.observed for row in rows], width)
            loads[:, first : first + len(rows)] = np.fmax(observed, -1).T
            signals = signal_matrices([row.signals for row in rows], width)
            for total, name in zip(sums, COUNTED, strict=True):
                for rates in signals.get(name, ()):
                    np.fmax(np.fmax(total, rates), total + rates, out=total)
        loads.sort()
        cuts = np.union1d(range(min(len(times), _EXACT) + 1), np.ceil(_CUTS * len(times))).astype(np.int64)
        known = (loads >= 0).sum(axis=1)
        middles = np.minimum((cuts[:-1] + cuts[1:] - 1) // 2, known[:, None] - 1)
        return cls(cuts, np.take_along_axis(loads, -1 - middles, 1), known, sums)

    def weights(self, links: slice) -> Integers:
        """[links, slices], the number of windows that each load stands for."""
        return np.diff(np.minimum(self.cuts, self.known[links, None]))


def tallies(reader: NetworkReader, start: int, end: int, width: int) -> Iterator[Tally]:
    """Together they hold each window with start <= time < end once. Older ones can have fewer links."""
    for day, (times, positions) in _by_day(reader, *within(_WINDOWS.time, start, end)).items():
        row = reader.row(tables.usage, _DAYS.day == day)
        # A window that was replaced has a later position, so that too leaves the count short.
        if row and (positions <= row.position).sum() == row.windows:
            yield Tally(**unpack(row.arrays))
            times = times[positions > row.position]
        if len(times):
            yield Tally.read(reader, times.tolist(), width)


def days_after(reader: NetworkReader, after: int, until: int, width: int) -> Iterator[Values]:
    """The rows for the days that got windows between these positions of the log, as they were at `until`."""
    is_logged = _WINDOWS.position + 0 <= until
    for day in _by_day(reader, _WINDOWS.position > after):
        with reader.database.read():
            found = _by_day(reader, *within(_WINDOWS.time, day, day + DAY), is_logged).values()
            rows = [(each, Tally.read(reader, each[0].tolist(), width)) for each in found]
        for (times, positions), tally in rows:
            covered = {"day": day, "windows": len(times), "position": int(positions.max())}
            # Only the blanks of retired links shrink enough to repay the time.
            yield covered | {
                "arrays": pack(tally._asdict(), compressed=np.mean(tally.known == 0).item() > 0.2)
            }


def _by_day(reader: NetworkReader, *conditions: Condition) -> dict[int, Integers]:
    """The times and the positions of these windows, by the start of their day in UTC."""
    rows = reader.rows(tables.windows, *conditions, columns=["time", "position"])
    found = np.array(sorted(map(tuple, rows)), np.int64).reshape(-1, 2).T
    days, firsts = np.unique(found[0] // DAY * DAY, return_index=True)
    return dict(zip(days.tolist(), np.split(found, firsts, axis=1)[1:], strict=True))
