"""Kernel density from counts of locality-sensitive hashes, in fixed time and memory.

The method is ACE (Luo and Shrivastava, 2018) and RACE (Coleman and Shrivastava, 2020). It departs from
them in hashing at several widths at once, so that far outliers do not all tie at zero.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.detect.arrays import Floats, Integers
from linklens.detect.compiled import entry, step
from linklens.detect.settings import HashFamily

HASHES_PER_TABLE = 4
# Row 0 of the counts is the sum of the others, which hold one day each.
TOTAL = 0
# The rows that follow the projections in the array of hash functions.
OFFSETS, MULTIPLIERS = -2, -1
_WORD = 2.0**32


def draw_hashes(names: Sequence[str], tables: int, widths: int, width: float, seed: int) -> Floats:
    """Hash functions as one array: a row of projections for each name, the offsets and the multipliers.

    A name's row depends on that name and the seed alone. `width` is the narrowest bucket width, or 0
    for the cosine family.
    """
    count = tables * HASHES_PER_TABLE
    words = b"".join(hashlib.shake_128(f"{seed}:{name}".encode()).digest(8 * count) for name in names)
    uniform = (np.frombuffer(words, "<u4").reshape(len(names), 2, count) + 0.5) / _WORD
    projections = np.sqrt(-2 * np.log(uniform[:, 0])) * np.cos(2 * np.pi * uniform[:, 1])
    random = np.random.default_rng(seed)
    # An offset that is uniform over the widest bucket is uniform over each narrower one too.
    offsets = random.uniform(0, 2 ** (widths - 1), count) if width else np.full(count, np.nan)
    multipliers = random.integers(0, 2**52, count).astype(np.float64)
    return np.vstack([projections / (width or 1), offsets, multipliers])


def empty_counts(days: int, widths: int, tables: int, buckets: int, dtype: type) -> NDArray[Any]:
    """counts[1 + days, widths, tables, buckets + 1]. The last cell of a table counts its points."""
    return np.zeros((1 + days, widths, tables, buckets + 1), dtype)


@step
def locate(point: Floats, hashes: Floats, buckets: int, sums: Floats, cells: Integers) -> None:
    """Fill cells[widths, tables] with the point's buckets. `sums` is scratch space, one for each hash."""
    widths, tables = cells.shape
    count = len(sums)
    for h in range(count):
        sums[h] = 0.0
    for j in range(len(point)):
        coordinate = point[j]
        for h in range(count):
            sums[h] += coordinate * hashes[j, h]
    offsets, multipliers = hashes[OFFSETS], hashes[MULTIPLIERS]
    for h in range(count):
        if math.isnan(offsets[h]):
            sums[h] = 1.0 if sums[h] > 0 else 0.0
        else:
            sums[h] = np.floor(min(max(sums[h] + offsets[h], -1e15), 1e15))
    for level in range(widths):
        for table in range(tables):
            key = np.uint64(level + 1)
            for part in range(HASHES_PER_TABLE):
                h = part * tables + table
                key += np.uint64((np.int64(sums[h]) >> level) + 1) * np.uint64(np.int64(multipliers[h]))
            key = (key ^ (key >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            cells[level, table] = ((key >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)


@step
def insert(counts: NDArray[Any], day: int, cells: Integers) -> None:
    for level in range(cells.shape[0]):
        for table in range(cells.shape[1]):
            counts[TOTAL, level, table, cells[level, table]] += 1
            counts[day, level, table, cells[level, table]] += 1
    counts[TOTAL, 0, 0, -1] += 1
    counts[day, 0, 0, -1] += 1


@step
def points_in(counts: NDArray[Any], day: int) -> int:
    return int(counts[day, 0, 0, -1])


@step
def expire(counts: NDArray[Any], day: int) -> None:
    for level in range(counts.shape[1]):
        for table in range(counts.shape[2]):
            for bucket in range(counts.shape[3]):
                counts[TOTAL, level, table, bucket] -= counts[day, level, table, bucket]
                counts[day, level, table, bucket] = 0


@step
def estimate(counts: NDArray[Any], level: int, cells: Integers) -> float:
    """The mean kernel value at one width. It is unbiased, so it can be a little below zero."""
    tables, buckets = cells.shape[1], counts.shape[3] - 1
    hits = 0
    for table in range(tables):
        hits += counts[TOTAL, level, table, cells[level, table]]
    # Folding puts one in `buckets` of all other points into the same counter.
    return float((hits / (tables * max(points_in(counts, TOTAL), 1)) * buckets - 1) / (buckets - 1))


@entry
def _visit(points: Floats, hashes: Floats, counts: NDArray[Any], day: int, densities: Floats) -> None:
    """Add the points to a day, or for day 0 look them up."""
    _, widths, tables, size = counts.shape
    sums, cells = np.empty(hashes.shape[1]), np.empty((widths, tables), np.int64)
    for i in range(len(points)):
        locate(points[i], hashes, size - 1, sums, cells)
        if day != TOTAL:
            insert(counts, day, cells)
        else:
            for level in range(widths):
                densities[i, level] = estimate(counts, level, cells)


class DensitySketch:
    """A sketch of any points. The detector runs the same compiled steps inside its own loop.

    Args:
        names: one name for each coordinate.
        width: the narrowest bucket width. The others double it. The cosine family has none.
    """

    def __init__(
        self,
        names: Sequence[str],
        width: float,
        *,
        family: HashFamily = "euclidean",
        widths: int = 3,
        tables: int = 48,
        buckets: int = 4096,
        seed: int = 0,
    ) -> None:
        if not 0 < width < math.inf or min(widths, tables, buckets - 1) < 1:
            raise ValueError(
                f"width, widths, tables and buckets are {width}, {widths}, {tables} and {buckets}, "
                "but must be finite and above 0, with at least 2 buckets"
            )
        widths, width = (widths, width) if family == "euclidean" else (1, 0.0)
        self._hashes = draw_hashes(names, tables, widths, width, seed)
        self._counts = empty_counts(1, widths, tables, buckets, np.int32)

    def add(self, points: Floats) -> None:
        _visit(self._checked(points), self._hashes, self._counts, 1, np.empty((0, 0)))

    def densities(self, points: Floats) -> Floats:
        """[points, widths]: the mean, over the points added, of the chance of sharing a bucket."""
        densities = np.empty((len(points), self._counts.shape[1]))
        _visit(self._checked(points), self._hashes, self._counts, TOTAL, densities)
        return densities

    def density(self, points: Floats) -> Floats:
        """The mean over the widths."""
        return np.asarray(self.densities(points).mean(axis=1))

    def _checked(self, points: Floats) -> Floats:
        points, size = np.ascontiguousarray(points, np.float64), len(self._hashes) - 2
        if points.ndim != 2 or points.shape[1] != size or not np.isfinite(points).all():
            raise ValueError(f"points has shape {points.shape}, but must be finite with shape (n, {size})")
        return points
