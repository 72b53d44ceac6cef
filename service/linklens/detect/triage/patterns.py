"""An incident's signed pattern over the links, at unit length.

A pattern keeps only the links that changed most, so its size does not grow with the network. Links are
column numbers, which stay when links are added or renamed.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.detect.arrays import Floats

# Room for a flow's path, or for the links around a router.
LINKS = 16
# Lighter links than this, beside the heaviest, are mostly noise.
_LEAST_WEIGHT = 0.25
ENTRY = np.dtype([("link", "<i4"), ("weight", "<f4")])
# Shape (LINKS,), heaviest first. Unused entries have link -1 and weight 0.
Pattern = NDArray[Any]
# Shape (count, LINKS).
Patterns = NDArray[Any]


def weighted_change(observed: Floats, expected: Floats, deviation: Floats) -> Floats:
    """The change on each link over the square root of the link's usual residual, with 0 for unknown.

    Plain changes would bury a small link under the noise of large ones. Deviations would reduce every
    flow to the quietest link of its path.
    """
    change = observed - expected
    weighted: Floats = np.sign(change) * np.sqrt(np.abs(change)) * np.sqrt(np.abs(deviation))
    weighted[~np.isfinite(weighted)] = 0.0
    return weighted


def pattern_of(change: Floats) -> tuple[Pattern, float]:
    """What stands out in a vector over all links, and the length of that part."""
    magnitude = np.abs(change)
    # The largest change that is left out measures the noise in those that are kept.
    noise = np.partition(magnitude, -LINKS - 1)[-LINKS - 1] if len(change) > LINKS else 0.0
    standing = np.sign(change) * np.maximum(magnitude - noise, 0.0)
    if not standing.any():
        standing = change
    links = _heaviest(standing)
    length = float(np.linalg.norm(standing[links]))
    return _truncate(links, standing[links] / (length or 1.0)), length


def carrying(pattern: Pattern) -> NDArray[Any]:
    """The entries that are worth naming."""
    weights = np.abs(pattern["weight"])
    entries: NDArray[Any] = pattern[weights > _LEAST_WEIGHT * weights.max()]
    return entries


def projection(change: Floats, pattern: Pattern) -> float:
    """How far a vector over all links reaches along a pattern."""
    return float(change[pattern["link"]] @ pattern["weight"])


def blend(patterns: Patterns, shares: Floats) -> Pattern:
    """The weighted sum of patterns, cut to its heaviest links."""
    links, places = np.unique(patterns["link"].ravel(), return_inverse=True)
    sums = np.bincount(places, (patterns["weight"] * shares[:, None]).ravel())
    return _truncate(links, sums.astype(np.float64))


def products(some: Patterns, others: Patterns) -> Floats:
    """All inner products, shape (some, others). Between unit patterns they are cosines."""
    links, weights = others["link"].astype(np.intp), others["weight"].astype(np.float64)
    # The last cell takes the unused entries.
    dense = np.zeros(max(some["link"].max(initial=0), links.max(initial=0)) + 2)
    result = np.empty((len(some), len(others)))
    for row, (chosen, values) in enumerate(zip(some["link"], some["weight"], strict=True)):
        dense[chosen] = values
        result[row] = np.einsum("ij,ij->i", dense[links], weights)
        dense[chosen] = 0.0
    return result


def from_bytes(blobs: Iterable[bytes]) -> Patterns:
    """The inverse of `tobytes()` on each pattern."""
    return np.frombuffer(b"".join(blobs), ENTRY).reshape(-1, LINKS)


def stack(patterns: Iterable[Pattern]) -> Patterns:
    return from_bytes(pattern.tobytes() for pattern in patterns)


def _truncate(links: NDArray[np.integer], weights: Floats) -> Pattern:
    kept = _heaviest(weights)
    pattern = np.zeros(LINKS, ENTRY)
    pattern["link"] = -1
    pattern["link"][: len(kept)], pattern["weight"][: len(kept)] = links[kept], weights[kept]
    return pattern


def _heaviest(weights: Floats) -> NDArray[np.intp]:
    used = np.flatnonzero(weights)
    return used[np.argsort(-np.abs(weights[used]), kind="stable")[:LINKS]]
