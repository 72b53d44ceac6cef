"""The windows that a network's detector trains on, read from the store."""

from collections.abc import Iterator, Sequence

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.detect.history import widen
from linklens.monitor.log.profile import Links, Profile
from linklens.store.arrays import observed_matrix, windows_per_page
from linklens.store.reader import Condition, NetworkReader, Record
from linklens.store.tables import windows


class StoredHistory:
    """The stored windows up to a log position, and the windows that the detector has seen since.

    Bounding the position gives a replayed retrain the very windows that the first one had.
    """

    def __init__(self, reader: NetworkReader, links: Links, profile: Profile) -> None:
        self._reader = reader
        self._links = links
        self._profile = profile
        self._position = 0
        self._since: list[tuple[Integers, Floats]] = []

    def stored_through(self, position: int) -> None:
        self._position = position
        self._since.clear()

    def add(self, times: Integers, values: Floats) -> None:
        self._since.append((times, values))

    def read(self, start: int, end: int) -> tuple[Integers, Floats]:
        width = len(self._links.columns)
        blocks = [(np.empty(0, np.int64), np.empty((0, width)))]
        for times, values in self._since:
            wanted = (times >= start) & (times < end)
            blocks.append((times[wanted], widen(values[wanted], width)))
        within = (windows.c.time >= start, windows.c.time < end, self.is_stored())
        blocks += map(self.arrays, self.pages(*within))
        # Of two windows with one time the first stays, which is the replacement of an imported one.
        times, rows = np.unique(np.concatenate([times for times, _ in blocks]), return_index=True)
        if (learnable := self._profile.learnable(times)) is not None:
            times, rows = times[learnable], rows[learnable]
        return times, np.concatenate([values for _, values in blocks])[rows]

    def is_stored(self) -> Condition:
        return windows.c.position <= self._position

    def pages(self, *conditions: Condition, more: Sequence[str] = ()) -> Iterator[Sequence[Record]]:
        """In the order of time. Each row holds the time, the observed values, and `more` columns."""
        size = windows_per_page(len(self._links.columns))
        return self._reader.window_pages(*conditions, columns=("time", "observed", *more), size=size)

    def arrays(self, page: Sequence[Record]) -> tuple[Integers, Floats]:
        times, blobs, *_ = zip(*page, strict=True)
        return np.array(times, np.int64), observed_matrix(blobs, len(self._links.columns))
