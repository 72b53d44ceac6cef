"""An incident's signed pattern over the links, at unit length.

A pattern keeps only the links that changed most, so its size does not grow with the network. Links are
column numbers, which stay when links are added or renamed.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats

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
    # fmax turns NaN into 0, and the cap keeps sums of squares finite.
    product = np.minimum(np.fmax(np.abs(change * deviation), 0.0), 1e200)
    weighted: Floats = np.copysign(np.sqrt(product), change)
    return weighted


def patterns_of(changes: Floats) -> tuple[Patterns, Floats]:
    """What stands out in each row of [count, links], and the length of that.

    The largest change that does not fit in a pattern measures the noise in those that do.
    """
    padded = np.hstack([changes, np.zeros((len(changes), max(LINKS + 1 - changes.shape[1], 0)))])
    rows, ranks = np.arange(len(padded))[:, None], -np.abs(padded)
    links = np.sort(ranks.argpartition(LINKS)[:, : LINKS + 1])
    links = links[rows, ranks[rows, links].argsort(kind="stable")]
    largest = padded[rows, links]
    sizes = np.abs(largest)
    standing = sizes[:, :LINKS] - np.where(sizes[:, LINKS:] < sizes[:, :1], sizes[:, LINKS:], 0.0)
    lengths = np.sqrt(np.einsum("ij,ij->i", standing, standing))
    patterns = np.empty(standing.shape, ENTRY)
    patterns["link"] = np.where(standing > 0, links[:, :LINKS], -1)
    patterns["weight"] = np.copysign(standing, largest[:, :LINKS]) / np.fmax(lengths, 1e-300)[:, None] + 0.0
    return patterns, lengths


def pattern_of(change: Floats) -> Pattern:
    pattern: Pattern = patterns_of(change[None])[0][0]
    return pattern


def count_carrying(patterns: Patterns) -> Any:
    """How many of each pattern's entries are worth naming. They come first."""
    weights = np.abs(patterns["weight"])
    return (weights > _LEAST_WEIGHT * weights[..., :1]).sum(axis=-1)


def carrying(pattern: Pattern) -> NDArray[Any]:
    """The entries that are worth naming."""
    entries: NDArray[Any] = pattern[: count_carrying(pattern)]
    return entries


def projection(change: Floats, pattern: Pattern) -> float:
    """How far a vector over all links reaches along a pattern."""
    return float(change.take(pattern["link"]).dot(pattern["weight"]))


def blend(patterns: Patterns, shares: Floats) -> Pattern:
    """The weighted sum of patterns, cut to its heaviest links."""
    sums: defaultdict[int, float] = defaultdict(float)
    for entries, share in zip(patterns.tolist(), shares.tolist(), strict=True):
        for link, weight in entries:
            sums[link] += weight * share
    heaviest = sorted((-abs(total), link) for link, total in sums.items() if total)[:LINKS]
    entries = [(link, sums[link]) for _, link in heaviest]
    return np.array(entries + [(-1, 0.0)] * (LINKS - len(entries)), ENTRY)


def mean(patterns: Patterns) -> Pattern:
    return blend(patterns, np.full(len(patterns), 1 / len(patterns)))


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
