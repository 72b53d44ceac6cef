"""Kernel density from counts of locality-sensitive hashes, in fixed time and memory.

The method is ACE (Luo and Shrivastava, 2018) and RACE (Coleman and Shrivastava, 2020). It departs from
them in hashing at several widths at once, so that far outliers do not all tie at zero.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.compiled import entry, step
from linklens.detect.settings import HashFamily

# Row 0 of the counts is the sum of the others, which hold one day each.
TOTAL = 0
# The rows that follow the projections in the array of hash functions.
OFFSETS, SALTS = -2, -1
_WORD = 2.0**32
_CACHE_LINE = 64
# The odd constants of SplitMix64. They spread a table's hashes over 64 bits, and mix them.
_SPREADER, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


# A retrain nearly always asks for the same functions as the last one did.
@lru_cache(maxsize=4)
def draw_hashes(names: tuple[str, ...], count: int, widths: int, seed: int) -> Floats:
    """`count` hash functions as one shared array: projections for each name, then offsets and salts.

    A name's row depends on that name and the seed alone.
    """
    words = b"".join(hashlib.shake_128(f"{seed}:{name}".encode()).digest(8 * count) for name in names)
    uniform = (np.frombuffer(words, "<u4").reshape(len(names), 2, count) + 0.5) / _WORD
    projections = np.sqrt(-2 * np.log(uniform[:, 0])) * np.cos(2 * np.pi * uniform[:, 1])
    random = np.random.default_rng(seed)
    # An offset that is uniform over the widest bucket is uniform over each narrower one too.
    offsets = random.uniform(0, 2 ** (widths - 1), count)
    return _aligned(np.vstack([projections, offsets, random.integers(0, 2**52, count)]))


def _aligned(array: Floats) -> Floats:
    """A copy that starts on a cache line, so that no vector instruction has to read two."""
    spare = np.empty(array.size + _CACHE_LINE // array.itemsize)
    start = -spare.ctypes.data % _CACHE_LINE // array.itemsize
    copy = spare[start : start + array.size].reshape(array.shape)
    copy[:] = array
    return copy


def empty_counts(days: int, widths: int, tables: int, buckets: int, dtype: type) -> NDArray[Any]:
    """counts[1 + days, widths, tables, buckets + 1]. The last cell of a table counts its points."""
    return np.zeros((1 + days, widths, tables, buckets + 1), dtype)


@step
def locate(point: Floats, hashes: Floats, width: float, buckets: int, sums: Floats, cells: Integers) -> None:
    """Fill cells[widths, tables] with the point's buckets. `sums` is scratch space, one for each hash.

    `width` is that of the narrowest bucket, or 0 for the cosine family.
    """
    _project(point, hashes, sums)
    tables, offsets, salts = cells.shape[1], hashes[OFFSETS], hashes[SALTS]
    for h in range(len(sums)):
        sums[h] = np.floor(min(max(sums[h] / width + offsets[h], -1e15), 1e15)) if width else sums[h] > 0
    for level in range(len(cells)):
        for table in range(tables):
            cells[level, table] = np.int64(salts[table]) + level
        for part in range(len(sums) // tables):
            codes = sums[part * tables :]
            for table in range(tables):
                code = np.uint64(np.int64(codes[table]) >> level)
                cells[level, table] = (np.uint64(cells[level, table]) + code) * _SPREADER
        for table in range(tables):
            key = np.uint64(cells[level, table])
            key = (key ^ (key >> np.uint64(29))) * _MIXER
            cells[level, table] = ((key >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)


@step
def _project(point: Floats, hashes: Floats, sums: Floats) -> None:
    """Four coordinates at a time, because storing the sums costs more than the products."""
    for h in range(len(sums)):
        sums[h] = 0.0
    for block in range(len(point) // 4):
        j = 4 * block
        a, b, c, d = point[j], point[j + 1], point[j + 2], point[j + 3]
        for h in range(len(sums)):
            sums[h] += a * hashes[j, h] + b * hashes[j + 1, h] + c * hashes[j + 2, h] + d * hashes[j + 3, h]
    for j in range(len(point) // 4 * 4, len(point)):
        a = point[j]
        for h in range(len(sums)):
            sums[h] += a * hashes[j, h]


@step
def insert(counts: NDArray[Any], day: int, cells: Integers) -> None:
    for level in range(cells.shape[0]):
        for table in range(cells.shape[1]):
            bucket = np.uint64(cells[level, table])
            counts[TOTAL, level, table, bucket] += 1
            counts[day, level, table, bucket] += 1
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
        hits += counts[TOTAL, level, table, np.uint64(cells[level, table])]
    # Folding puts one in `buckets` of all other points into the same counter.
    return float((hits / (tables * max(points_in(counts, TOTAL), 1)) * buckets - 1) / (buckets - 1))


@step
def _mean_log(counts: NDArray[Any], level: int, cells: Integers) -> float:
    """The mean over tables of the logarithm of a counter, with the query counted in."""
    total = 0.0
    for table in range(cells.shape[1]):
        total += math.log(1.0 + counts[TOTAL, level, table, cells[level, table]])
    return float(total / cells.shape[1])


@entry
def _visit(
    points: Floats, hashes: Floats, width: float, counts: NDArray[Any], day: int, found: Floats
) -> None:
    """Add the points to a day, or for day 0 fill found[2, points, widths] with estimates and mean logs."""
    _, widths, tables, size = counts.shape
    sums, cells = np.empty(hashes.shape[1]), np.empty((widths, tables), np.int64)
    for i in range(len(points)):
        locate(points[i], hashes, width, size - 1, sums, cells)
        if day != TOTAL:
            insert(counts, day, cells)
        else:
            for level in range(widths):
                found[0, i, level] = estimate(counts, level, cells)
                found[1, i, level] = _mean_log(counts, level, cells)


class DensitySketch:
    """A sketch of any points. The detector runs the same compiled steps inside its own loop.

    Args:
        names: one name for each coordinate.
        width: the narrowest bucket width. The others double it. The cosine family has none.
        hashes: how many must all collide in a table. More make the kernel fall off more steeply.
        tables: more make the estimate less noisy.
    """

    def __init__(
        self,
        names: Sequence[str],
        width: float,
        *,
        family: HashFamily = "euclidean",
        widths: int = 3,
        hashes: int = 8,
        tables: int = 256,
        buckets: int = 4096,
        seed: int = 0,
    ) -> None:
        if not 0 < width < math.inf or min(widths, hashes, tables, buckets - 1) < 1:
            raise ValueError(
                f"width, widths, hashes, tables and buckets are {width, widths, hashes, tables, buckets}, "
                "but must be finite and above 0, with at least 2 buckets"
            )
        widths, self._width = (widths, float(width)) if family == "euclidean" else (1, 0.0)
        self._hashes = draw_hashes(tuple(names), tables * hashes, widths, seed)
        self._counts = empty_counts(1, widths, tables, buckets, np.int32)

    def add(self, points: Floats) -> None:
        _visit(self._checked(points), self._hashes, self._width, self._counts, 1, np.empty((0, 0, 0)))

    def densities(self, points: Floats) -> Floats:
        """[points, widths]: the mean, over the points added, of the chance of sharing a bucket."""
        return self._look_up(points)[0]

    def density(self, points: Floats) -> Floats:
        """For ranking: the share of points in a typical bucket, as a geometric mean over tables and widths.

        One chance collision with a crowded bucket sways an unbiased mean, but not this. Each width weighs in
        by its inverse, so the narrowest counts most and the wider ones order what it misses.
        """
        weights = 0.5 ** np.arange(self._counts.shape[1])
        typical = np.expm1(self._look_up(points)[1] @ weights / weights.sum())
        return np.asarray(typical / max(points_in(self._counts, TOTAL), 1))

    def _look_up(self, points: Floats) -> tuple[Floats, Floats]:
        points = self._checked(points)
        found = np.empty((2, len(points), self._counts.shape[1]))
        _visit(points, self._hashes, self._width, self._counts, TOTAL, found)
        return found[0], found[1]

    def _checked(self, points: Floats) -> Floats:
        points, size = np.ascontiguousarray(points, np.float64), len(self._hashes) - 2
        if points.ndim != 2 or points.shape[1] != size or not np.isfinite(points).all():
            raise ValueError(f"points has shape {points.shape}, but must be finite with shape (n, {size})")
        return points
