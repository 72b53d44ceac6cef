"""The stored windows most like a given one, from indexes that are kept between requests.

An index holds the windows before a round time, so the queries of many windows share it. Those from then up
to the query are read each time. Which index serves a query follows from the store alone.
"""

import math
from collections import OrderedDict
from collections.abc import Hashable

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.neighbours import Similar, WindowIndex, similar_windows
from linklens.detect.numerics.sampling import TABLES
from linklens.monitor.times import Time
from linklens.queries.networks import NetworkView
from linklens.store import reader, tables
from linklens.store.database import Database

# Keeps a build to about a second and 100 MB: nearly two years of the reference network.
_MOST_COMPARED_VALUES = 4_000_000
_MOST_KEPT_BYTES, _MOST_KEPT_INDEXES = 128 << 20, 64
# An index serves the queries of this many windows at most.
_LONGEST_STRIDE = 256
# It sets the links' spreads and the bandwidth, so it must hold this many times the windows that it lacks.
_LEAST_MAJORITY = 8
_TIME = tables.windows.c.time


class Neighbour(BaseModel):
    time: Time
    distance: float = Field(description="The root mean square over the links, in their usual spreads.")


class SimilarWindows(BaseModel):
    time: Time
    windows: list[Neighbour]
    density: float | None = Field(description="The mean Gaussian kernel over the earlier windows, 0 to 1.")
    bandwidth: float | None
    compared: int = Field(description="The number of earlier windows.")


class SimilarSearch:
    """For one thread at a time. The indexes used least recently make room for new ones."""

    def __init__(self, most_bytes: int = _MOST_KEPT_BYTES) -> None:
        self._most_bytes = most_bytes
        self._kept: OrderedDict[Hashable, WindowIndex] = OrderedDict()

    @property
    def nbytes(self) -> int:
        return sum(index.nbytes for index in self._kept.values())

    def find(self, database: Database, name: str, time: int, count: int) -> SimilarWindows:
        # An index and its key must come from one moment of the database.
        with database.read():
            view = NetworkView.find(database, name)
            row = view.window(time)
            found = self._search(view, row.time, view.observed([row])[0], count)
        pairs = zip(found.times.tolist(), found.distances.tolist(), strict=True)
        return SimilarWindows(
            time=row.time,
            windows=[Neighbour(time=time, distance=distance) for time, distance in pairs],
            density=None if math.isnan(found.density) else found.density,
            bandwidth=None if math.isnan(found.bandwidth) else found.bandwidth,
            compared=found.compared,
        )

    def _search(self, view: NetworkView, time: int, query: Floats, count: int) -> Similar:
        # A window's entries in the tables weigh as much as that many links.
        most = _MOST_COMPARED_VALUES // max(len(query), TABLES)
        stride = min(_LONGEST_STRIDE, 1 + most // (2 * _LEAST_MAJORITY))
        end, has_value = time - time % (stride * view.summary.window_seconds), np.isfinite(query)
        index = self._index(view, end, most - stride, has_value)
        newer = _newest_windows(view, end, time, stride)
        # The index knows too little of such a link's spread.
        has_new_links = (np.isfinite(newer[1]).sum(axis=0) > index.known)[has_value].any()
        if has_new_links or len(index.times) < _LEAST_MAJORITY * stride:
            return similar_windows(view.links.names, *_newest_windows(view, None, time, most), query, count)
        return index.similar(query, count, newer)

    def _index(self, view: NetworkView, end: int, most: int, only: Flags) -> WindowIndex:
        # The names set the order of the columns, and so the random projections.
        names, stamp = view.links.names, view.reader.windows_stamp(end)
        key = (view.reader.network_id, end, stamp, hash(names), only.tobytes())
        index = self._kept.pop(key, None) or WindowIndex(
            names, *_newest_windows(view, None, end, most), only=only
        )
        self._kept[key] = index
        while len(self._kept) > _MOST_KEPT_INDEXES or self.nbytes > self._most_bytes:
            self._kept.popitem(last=False)
        return index


def _newest_windows(view: NetworkView, start: int | None, end: int, most: int) -> tuple[Integers, Floats]:
    """The times and values of those with start <= time < end, oldest first."""
    span = reader.within(_TIME, start, end)
    rows = view.reader.rows(
        tables.windows, *span, columns=["time", "observed"], order=_TIME.desc(), limit=most
    )
    return np.array([row.time for row in reversed(rows)], np.int64), view.observed(rows[::-1])
