"""Remembers what each label set turned out to be, because a feed repeats the same ones at every poll."""

from collections.abc import Hashable

from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop

_ENTRY_BYTES = 300  # A dictionary slot, a series key and the objects' headers.
_SELECTION_BYTES = 100_000


class LabelCache:
    """Series keys by selection and raw labels. It starts afresh once it holds about `budget` bytes."""

    def __init__(self, budget: int = 128 * 2**20) -> None:
        self._budget = budget
        self._used = 0
        self._tables: dict[Selection, dict[Hashable, str | Drop]] = {}

    def table(self, selection: Selection) -> dict[Hashable, str | Drop]:
        """The plain dictionary for one request's look-ups. Call `charge` for each entry added to it."""
        if self._used > self._budget:
            self._tables, self._used = {}, 0
        if (table := self._tables.get(selection)) is None:
            table = self._tables[selection] = {}
            self._used += _SELECTION_BYTES
        return table

    def charge(self, label_bytes: int) -> None:
        self._used += _ENTRY_BYTES + label_bytes
