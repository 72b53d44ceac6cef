"""The series that a feed has sent, each with a row number."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, repeat

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.limits import MAX_LINKS, MAX_SERIES
from linklens.ingest.samples import key_link, key_meter


class SeriesTable:
    """Numbers series and their links in order of arrival, up to the stated limits."""

    def __init__(self, keys: Sequence[str] = ()) -> None:
        self.rows: dict[str, int] = {}
        self.links: dict[str, int] = {}
        self.link = np.empty(0, np.int32)
        self.meter = np.empty(0, np.int8)
        self.look_up(keys)

    def __len__(self) -> int:
        return len(self.rows)

    def look_up(self, keys: Sequence[str]) -> NDArray[np.int32]:
        """The row of each key. New keys are added, or get -1 if there is no room."""
        rows = np.fromiter(map(self.rows.get, keys, repeat(-1)), np.int32, len(keys))
        added = []
        for position in np.flatnonzero(rows < 0).tolist():
            key = keys[position]
            if key not in self.rows and self._has_room_for(key_link(key)):
                self.rows[key] = len(self.rows)
                self.links.setdefault(key_link(key), len(self.links))
                added.append(key)
            rows[position] = self.rows.get(key, -1)
        if added:
            self.link = np.append(self.link, np.array([self.links[key_link(key)] for key in added], np.int32))
            self.meter = np.append(self.meter, np.array([key_meter(key) for key in added], np.int8))
        return rows

    def only(self, kept: NDArray[np.bool_]) -> SeriesTable:
        return SeriesTable(list(compress(self.rows, kept)))

    def _has_room_for(self, link: str) -> bool:
        return len(self.rows) < MAX_SERIES and (link in self.links or len(self.links) < MAX_LINKS)
