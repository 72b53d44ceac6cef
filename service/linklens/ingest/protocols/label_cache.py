"""Remembers what each label set turned out to be, because a feed repeats the same ones at every poll."""

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from linklens.ingest.facts import PortSeries
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, write_labels

_ENTRY_BYTES = 550  # A dictionary slot, a series key with its labels, and the objects' headers.
_SELECTION_BYTES = 100_000


class Nameless(NamedTuple):
    """A wanted series that cannot be named, as an example for the log."""

    example: str


Meaning = str | PortSeries | Nameless | Drop


def meaning_of(
    selection: Selection, port_metrics: Collection[str], metric: str, labels: Mapping[str, str]
) -> Meaning:
    found = (selection.port_series if metric in port_metrics else selection.series)(metric, labels)
    if found is not Drop.BAD_NAME:
        return found
    return Nameless(
        metric + write_labels({name: text for name, text in labels.items() if name != "__name__"})
    )


class LabelCache:
    """Meanings by selection and raw labels. It starts afresh once it holds about `budget` bytes."""

    def __init__(self, budget: int = 128 * 2**20) -> None:
        self._budget = budget
        self._used = 0
        self._tables: dict[Selection, dict[Hashable, Meaning]] = {}

    def table(self, selection: Selection) -> dict[Hashable, Meaning]:
        """The plain dictionary for one request's look-ups. Call `charge` for each entry added to it."""
        if self._used > self._budget:
            self._tables, self._used = {}, 0
        if (table := self._tables.get(selection)) is None:
            table = self._tables[selection] = {}
            self._used += _SELECTION_BYTES
        return table

    def charge(self, label_bytes: int) -> None:
        self._used += _ENTRY_BYTES + label_bytes
