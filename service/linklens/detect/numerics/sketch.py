"""Kernel density from counts of locality-sensitive hashes, in fixed time and memory.

The method is ACE (Luo and Shrivastava, 2018) and RACE (Coleman and Shrivastava, 2020). It departs from
them in hashing at several widths at once, so that far outliers do not all tie at zero.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.compiled import borrowing_entry, step
from linklens.detect.settings import HashFamily

_WORD = 2.0**32
# Points and names are taken this many at a time, so that memory does not grow with their number.
_BLOCK = 256
# The odd constants of SplitMix64. They spread a table's hashes over 64 bits, and mix them.
_SPREADER, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)

Counts = NDArray[np.int32]
Cells = NDArray[np.uint64]


class Hashes(NamedTuple):
    """`projections` is [coordinates, functions]."""

    projections: Floats
    offsets: Floats
    salts: Integers


# A retrain nearly always asks for the same functions as the last one did.
@lru_cache(maxsize=4)
def _draw_hashes(names: tuple[str, ...], count: int, widths: int, seed: int) -> Hashes:
    """A name's projections depend on that name and the seed alone."""
    projections = np.empty((len(names), count))
    for start in range(0, len(names), _BLOCK):
        block = slice(start, start + _BLOCK)
        words = b"".join(hashlib.shake_128(f"{seed}:{x}".encode()).digest(8 * count) for x in names[block])
        uniform = (np.frombuffer(words, "<u4").reshape(-1, 2, count) + 0.5) / _WORD
        projections[block] = np.sqrt(-2 * np.log(uniform[:, 0])) * np.cos(2 * np.pi * uniform[:, 1])
    random = np.random.default_rng(seed)
    # An offset that is uniform over the widest bucket is uniform over each narrower one too.
    offsets = random.uniform(0, 2 ** (widths - 1), count)
    return Hashes(projections, offsets, random.integers(0, 2**52, count))


@step
def _locate(sums: Floats, hashes: Hashes, width: float, buckets: int, cells: Cells) -> None:
    """Fill cells[widths, tables] with the buckets of a point, given its projections, which are used up.

    `width` is that of the narrowest bucket, or 0 for the cosine family.
    """
    tables, offsets, salts = cells.shape[1], hashes.offsets, hashes.salts
    for h in range(len(sums)):
        sums[h] = np.floor(min(max(sums[h] / width + offsets[h], -1e15), 1e15)) if width else sums[h] > 0
    for level in range(len(cells)):
        for table in range(tables):
            cells[level, table] = salts[table] + level
        for part in range(len(sums) // tables):
            codes = sums[part * tables :]
            for table in range(tables):
                code = np.uint64(np.int64(codes[table]) >> level)
                cells[level, table] = (cells[level, table] + code) * _SPREADER
        for table in range(tables):
            key = cells[level, table]
            key = (key ^ (key >> np.uint64(29))) * _MIXER
            cells[level, table] = ((key >> np.uint64(32)) * np.uint64(buckets)) >> np.uint64(32)


@borrowing_entry
def _count(projected: Floats, hashes: Hashes, width: float, cells: Cells, counts: Counts) -> None:
    widths, tables, buckets = counts.shape
    for point in range(len(projected)):
        _locate(projected[point], hashes, width, buckets, cells)
        for level in range(widths):
            for table in range(tables):
                counts[level, table, cells[level, table]] += 1


@borrowing_entry
def _read(
    projected: Floats,
    hashes: Hashes,
    width: float,
    cells: Cells,
    counts: Counts,
    means: Floats,
    typical: Floats,
) -> None:
    """Fill in each point's mean counter at each width, and its typical counter over all."""
    for point in range(len(projected)):
        _locate(projected[point], hashes, width, counts.shape[2], cells)
        logs, weights, weight = 0.0, 0.0, 1.0
        for level in range(len(counts)):
            means[point, level], mean_log = _read_counters(counts[level], cells[level])
            logs, weights, weight = logs + weight * mean_log, weights + weight, weight / 2
        typical[point] = math.expm1(logs / weights)


@step
def _read_counters(counts: Counts, cells: Cells) -> tuple[float, float]:
    """The mean over tables of a counter, and of its logarithm with the query counted in."""
    hits, logs, product = 0.0, 0.0, 1.0
    for table in range(len(cells)):
        count = counts[table, cells[table]]
        hits += count
        # One logarithm serves for as many counters as a float can hold the product of.
        product *= 1.0 + count
        if product > 1e290:
            logs, product = logs + math.log(product), 1.0
    return hits / len(cells), (logs + math.log(product)) / len(cells)


class DensitySketch:
    """A sketch of any points. Each model of the detector has one, of its training residuals.

    Args:
        names: one name for each coordinate.
        width: the narrowest bucket width. The others double it. The cosine family has none.
        hashes: how many must all collide in a table. More make the kernel fall off more steeply.
        tables: more make the estimate less noisy.

    Attributes:
        counts: [widths, tables, buckets], which is all that the sketch has learned.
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
        self._hashes = _draw_hashes(tuple(names), tables * hashes, widths, seed)
        self.counts = np.zeros((widths, tables, buckets), np.int32)

    def add(self, points: Floats) -> None:
        cells = np.empty(self.counts.shape[:2], np.uint64)
        for _, projected in self._project(self._checked(points)):
            _count(projected, self._hashes, self._width, cells, self.counts)

    def densities(self, points: Floats) -> Floats:
        """[points, widths]: the mean, over the points added, of the chance of sharing a bucket."""
        shares = self._look_up(self._checked(points))[0] / self._size
        # Folding puts one in `buckets` of all other points into the same counter.
        buckets: int = self.counts.shape[2]
        return (shares * buckets - 1) / (buckets - 1)

    def density(self, points: Floats) -> Floats:
        """For ranking: the share of points in a typical bucket, as a geometric mean over tables and widths.

        One chance collision with a crowded bucket sways an unbiased mean, but not this. Each width weighs in
        by its inverse, so the narrowest counts most and the wider ones order what it misses.
        """
        return self._look_up(self._checked(points))[1] / self._size

    @property
    def _size(self) -> int:
        return max(int(self.counts[0, 0].sum()), 1)

    def _look_up(self, points: Floats) -> tuple[Floats, Floats]:
        means, typical = np.empty((len(points), len(self.counts))), np.empty(len(points))
        cells = np.empty(self.counts.shape[:2], np.uint64)
        for rows, projected in self._project(points):
            _read(projected, self._hashes, self._width, cells, self.counts, means[rows], typical[rows])
        return means, typical

    def _project(self, points: Floats) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(points), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield rows, points[rows] @ self._hashes.projections

    def _checked(self, points: Floats) -> Floats:
        points, size = np.ascontiguousarray(points, np.float64), len(self._hashes.projections)
        if points.ndim != 2 or points.shape[1] != size or not np.isfinite(points).all():
            raise ValueError(f"points has shape {points.shape}, but must be finite with shape (n, {size})")
        return points
