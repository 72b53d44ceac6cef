"""Remembers what each text of a feed turned out to mean, because the same ones come at every poll.

A text is known by a hash of 64 bits, so no copy of it is made or kept.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Integers
from linklens.compiled import step
from linklens.ingest.limits import MAX_ENTRIES, check_count
from linklens.ingest.protocols.selection import Selection

Text = NDArray[np.uint8]
Salt = NDArray[np.uint64]
Found = TypeVar("Found")

_CHUNK = 256
# New in each process, so that no sender can choose two texts with one hash.
SALT: Salt = np.random.default_rng().integers(2**64, size=_CHUNK + 1, dtype=np.uint64) | np.uint64(1)
# A dictionary's slot, a series' key and its share of its port's labels take about 300 bytes.
_MOST_ENTRIES = 1_000_000
_ENTRIES_PER_SELECTION = 300


@step
def hashed(text: Text, start: int, end: int, salt: Salt) -> int:
    """A sum of each byte times a secret number, which the processor forms many bytes at a time."""
    number = np.uint64(0)
    while start < end:
        chunk = text[start : min(start + _CHUNK, end)]
        number = (number ^ (number >> np.uint64(32))) * salt[_CHUNK]
        for place in range(len(chunk)):
            number += salt[place] * (np.uint64(chunk[place]) + np.uint64(1))
        start += _CHUNK
    return int(np.int64(number))


class Memo(Generic[Found]):
    """It keeps selections apart, and starts afresh when it is full."""

    def __init__(self, most: int = _MOST_ENTRIES) -> None:
        self._most, self._size = most, 0
        self._tables: dict[Selection, dict[int, Found]] = {}

    def recall(self, selection: Selection, hashes: list[int], read: Callable[[int], Found]) -> list[Found]:
        """The meaning of each text. `read` is given the place of one that is new."""
        if self._size > self._most:
            self._tables, self._size = {}, 0
        if (known := self._tables.get(selection)) is None:
            known = self._tables[selection] = {}
            self._size += _ENTRIES_PER_SELECTION
        try:
            return list(map(known.__getitem__, hashes))
        except KeyError:
            for place, each in enumerate(hashes):
                if each not in known:
                    known[each] = found = read(place)
                    text = getattr(found, "labels", None) or getattr(found, "example", "")
                    self._size += 1 + len(text) // 300
            return list(map(known.__getitem__, hashes))


def flagged(
    memo: Memo[bool],
    selection: Selection,
    hashes: Integers,
    read: Callable[[int], bool],
    most: int = MAX_ENTRIES,
) -> Flags:
    """As `recall`, for the few names that many texts share."""
    names, firsts, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    check_count(len(names), most, "names of fields")
    return np.array(memo.recall(selection, names.tolist(), lambda name: read(int(firsts[name]))), np.bool_)[
        numbers
    ]
