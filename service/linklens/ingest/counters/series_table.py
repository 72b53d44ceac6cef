"""The series that a feed has sent, each with a row number."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Integers
from linklens.ingest.counters.naming import SERIES_LABEL, Naming
from linklens.ingest.facts import PortSeries, Report, Statement, description
from linklens.ingest.limits import MAX_LINKS, MAX_SERIES
from linklens.ingest.samples import LabelledKey, key_link, key_meter, key_origin, read_labels

_DEVICE_LABELS = ("instance", "source", "agent_host", "hostname", "host")


class SeriesTable:
    """Numbers series and their links in order of arrival, up to the stated limits.

    `keys`, `labels`, `link` and `meter` are by row. A series' labels are None until it has brought them.
    """

    def __init__(
        self, keys: Sequence[str] = (), labels: Sequence[str | None] = (), naming: Naming | None = None
    ) -> None:
        self.naming = naming or Naming()
        self.keys = list(keys)
        self.labels = list(labels) or [None] * len(keys)
        self.rows = {key: row for row, key in enumerate(keys)}
        self.meter = np.array([key_meter(key) for key in keys], np.int8)
        self._is_bare = np.array([each is None for each in self.labels], np.bool_)
        self._devices = np.empty(0, np.int32)
        self.rename()

    def __len__(self) -> int:
        return len(self.rows)

    def rename(self) -> None:
        """Give each series its link again, after the naming has changed."""
        self.links: dict[str, int] = {}
        names = map(self._name, self.keys, self.labels)
        self.link = np.array([self.links.setdefault(name, len(self.links)) for name in names], np.int32)

    def look_up(self, keys: Sequence[str]) -> tuple[NDArray[np.int32], list[int]]:
        """The row of each key, and the rows whose labels are news. A new key gets -1 if there is no room."""
        rows = np.fromiter(map(self.rows.get, keys, repeat(-1)), np.int32, len(keys))
        links = []
        for position in np.flatnonzero(rows < 0).tolist():
            key = keys[position]
            name = self._name(key, getattr(key, "labels", None))
            if key not in self.rows and self._has_room_for(name):
                self.rows[key] = len(self.keys)
                self.keys.append(key)
                self.labels.append(None)
                links.append(self.links.setdefault(name, len(self.links)))
            rows[position] = self.rows.get(key, -1)
        if links:
            meters = [key_meter(key) for key in self.keys[-len(links) :]]
            self.link = np.append(self.link, np.array(links, np.int32))
            self.meter = np.append(self.meter, np.array(meters, np.int8))
            self._is_bare = np.append(self._is_bare, np.ones(len(links), np.bool_))
        return rows, self._take_labels(keys, rows)

    def labels_of(self, row: int) -> dict[str, str]:
        return {SERIES_LABEL: key_origin(self.keys[row])} | read_labels(self.labels[row])

    def link_of(self, row: int) -> str:
        return self._name(self.keys[row], self.labels[row])

    def descriptions(self, rows: Iterable[int], times: Integers) -> list[Report]:
        """Reports of the label ifAlias, which snmp_exporter puts on the counters. `times` is by row."""
        reports: list[Report] = []
        for row in rows:
            if (labels := self.labels[row]) and times[row] >= 0:
                alias = read_labels(labels).get("ifAlias", "") if '"ifAlias"' in labels else ""
                series = PortSeries((key_link(self.keys[row]),), labels, _read_alias)
                reports.append((series, int(times[row]), alias))
        return reports

    def devices(self) -> NDArray[np.int32]:
        """A number for each series' device, or -1 if its labels name none."""
        if len(self._devices) != len(self):
            numbers: dict[tuple[str | None, ...], int] = {(None,) * len(_DEVICE_LABELS): -1}
            by_labels = {
                labels: numbers.setdefault(tuple(map(read_labels(labels).get, _DEVICE_LABELS)), len(numbers))
                for labels in dict.fromkeys(self.labels)
            }
            self._devices = np.array([by_labels[labels] for labels in self.labels], np.int32)
        return self._devices

    def only(self, kept: NDArray[np.bool_]) -> SeriesTable:
        return SeriesTable(list(compress(self.keys, kept)), list(compress(self.labels, kept)), self.naming)

    def to_facts(self) -> dict[str, Any]:
        """The counters of a port share their labels, which are stored once."""
        texts: dict[str | None, int] = {}
        places = [texts.setdefault(labels, len(texts)) for labels in self.labels]
        return {"series": self.keys, "labels": [list(texts), places], "naming": self.naming.to_facts()}

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> SeriesTable:
        texts, places = facts.get("labels", ((), ()))
        return cls(facts["series"], [texts[place] for place in places], Naming(**facts.get("naming", {})))

    def _take_labels(self, keys: Sequence[str], rows: NDArray[np.int32]) -> list[int]:
        news = []
        positions = np.flatnonzero(rows >= 0)
        for position in positions[self._is_bare[rows[positions]]].tolist():
            if isinstance(key := keys[position], LabelledKey) and self._is_bare[row := rows[position]]:
                self.labels[row], self._is_bare[row] = key.labels, False
                self._devices = self._devices[:0]
                news.append(int(row))
        return news

    def _name(self, key: str, labels: str | None) -> str:
        return self.naming.name(key_link(key), labels, key_origin(key))

    def _has_room_for(self, link: str) -> bool:
        return len(self.rows) < MAX_SERIES and (link in self.links or len(self.links) < MAX_LINKS)


def _read_alias(text: float | str) -> Statement:
    return (("alias", description(str(text))),)
