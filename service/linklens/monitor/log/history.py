"""The windows that a network's detector trains on, read from the store."""

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from linklens.arrays import Floats, Integers, Run
from linklens.detect.history import Block, learned_part, merged
from linklens.monitor.log.profile import Profile
from linklens.store.arrays import observed_matrix, signal_matrices, windows_per_page
from linklens.store.database import StoreUnavailableError
from linklens.store.reader import Condition, NetworkReader, Record, within
from linklens.store.tables import windows


class StoredHistory:
    """The stored windows up to a log position, and the windows that the detector has seen since.

    Bounding the position gives a replayed retrain the very windows that the first one had. All long work
    reads through here, and so ends soon after `stopping` is set.
    """

    def __init__(
        self,
        reader: NetworkReader,
        links: Callable[[], Sequence[str]],
        profile: Profile,
        stopping: threading.Event,
    ) -> None:
        self._reader = reader
        self._links = links
        self._profile = profile
        self._stopping = stopping
        self._position = 0
        self._since: list[Block] = []

    def stored_through(self, position: int) -> None:
        self._position = position
        self._since.clear()

    def add(self, times: Integers, values: Floats) -> None:
        self._since.append((times, values))

    def read(self, start: int, end: int) -> Block:
        """The newest page of them."""
        size = windows_per_page(len(self._links()))
        while True:
            self._carry_on()
            # Adding zero keeps the database from choosing the index of positions.
            stored = *within(windows.c.time, start, end), windows.c.position + 0 <= self._position
            page = self._reader.rows(
                windows, *stored, columns=("time", "observed"), order=windows.c.time.desc(), limit=size
            )[::-1]
            first = page[0].time if len(page) == size else start
            # They come first, so that the replacement of an imported window stays.
            blocks = [_between(block, first, end) for block in self._since]
            times, values = merged([*blocks, self.arrays(page)], len(self._links()))
            times, values = learned_part(times, values, self._profile.learnable(times, self._links()))
            if len(times) or first == start:
                return times, values
            end = first

    def pages(
        self, *conditions: Condition, more: Sequence[str] = (), by: str = "time", size: int | None = None
    ) -> Iterator[Sequence[Record]]:
        """Each row holds the time, the observed values, the signals, and `more` columns."""
        size = size or windows_per_page(len(self._links()))
        columns, rest = ("time", "observed", "signals", *more), list[Condition]()
        while page := self._reader.rows(
            windows, *conditions, *rest, columns=columns, order=windows.c[by], limit=size
        ):
            self._carry_on()
            yield page
            rest = [windows.c[by] > getattr(page[-1], by)]

    def arrays(self, page: Sequence[Record]) -> Block:
        times = np.array([row[0] for row in page], np.int64)
        return times, observed_matrix([row[1] for row in page], len(self._links()))

    def run(self, page: Sequence[Record]) -> Run:
        return run_of(page, len(self._links()))

    def _carry_on(self) -> None:
        if self._stopping.is_set():
            raise StoreUnavailableError("the service is stopping; send the request again")


def run_of(rows: Sequence[Record], width: int) -> Run:
    times, values = np.array([row.time for row in rows], np.int64), [row.observed for row in rows]
    return Run(times, observed_matrix(values, width), signal_matrices([row.signals for row in rows], width))


def _between(block: Block, start: int, end: int) -> Block:
    times, values = block
    wanted = (times >= start) & (times < end)
    return times[wanted], values[wanted]
