"""MinHash (Broder, 1997) over the links that carry a pattern, to find similar incidents among many."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats
from linklens.triage.patterns import Pattern, carrying

HASHES = 64
_PLACES = np.arange(HASHES, dtype=np.uint64)
_VALUE = np.dtype("<u2")


def link_set(pattern: Pattern) -> frozenset[int]:
    """A link that rises and the same link falling are different elements."""
    return frozenset(2 * link + (weight < 0) for link, weight in carrying(pattern).tolist())


# An open incident is stored again with each alarm, mostly with the same links.
@lru_cache(maxsize=4096)
def signature(elements: frozenset[int]) -> bytes:
    """Two signatures agree in each place with a probability equal to the sets' Jaccard index."""
    keys = np.array(list(elements), np.uint64)[:, None] * np.uint64(HASHES) + _PLACES
    return bytes(_mix(keys).min(axis=0, initial=2**64 - 1).astype(_VALUE))


def estimates(query: bytes, signatures: Iterable[bytes]) -> Floats:
    """The estimated Jaccard index of the query's set with each of the others."""
    others = np.frombuffer(b"".join(signatures), _VALUE).reshape(-1, HASHES)
    agreement: Floats = (others == np.frombuffer(query, _VALUE)).mean(axis=1)
    return agreement


def jaccard(one: frozenset[int], other: frozenset[int]) -> float:
    return len(one & other) / max(1, len(one | other))


def _mix(keys: NDArray[Any]) -> NDArray[Any]:
    """SplitMix64. Signatures are stored, so the hash must not change with a library's version."""
    keys = (keys + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: NDArray[Any] = keys ^ (keys >> np.uint64(31))
    return mixed
