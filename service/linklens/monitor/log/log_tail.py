"""Reads the end of a network's log: the entries and windows after a position."""

from collections.abc import Iterator, Sequence

import numpy as np

from linklens.store.arrays import windows_per_page
from linklens.store.reader import NetworkReader, Record
from linklens.store.tables import entries, windows


class LogTail:
    """Use it within one read of the database, in which the log ends at `end`.

    An index on the windows' positions would make each commit a third slower. The last windows of the log
    are nearly always the newest too, so they are looked for by time, backwards, until all are found.
    """

    def __init__(self, reader: NetworkReader, after: int, end: int) -> None:
        self._reader = reader
        self.entries = reader.rows(entries, entries.c.position > after, order=entries.c.position)
        found = reader.rows(
            windows,
            # Adding zero hides how few there are, or PostgreSQL would sort the whole history to find them.
            windows.c.position + 0 > after,
            columns=["position", "time"],
            order=windows.c.time.desc(),
            limit=end - after - len(self.entries),
        )
        self._positions, self._times = np.array(sorted(map(tuple, found)), np.int64).reshape(-1, 2).T

    def window_pages(self, after: int, through: int, links: int) -> Iterator[Sequence[Record]]:
        """The time, observed values and position of these windows, in the order of the log."""
        first, end = np.searchsorted(self._positions, (after, through), side="right")
        size = windows_per_page(links)
        for start in range(first, end, size):
            page = slice(start, min(start + size, end))
            positions, times = self._positions[page].tolist(), self._times[page].tolist()
            rows = self._reader.rows(
                windows,
                windows.c.time.between(min(times), max(times)),
                windows.c.position.between(positions[0], positions[-1]),
                columns=["time", "observed", "position"],
            )
            yield sorted(rows, key=lambda row: row[2])
