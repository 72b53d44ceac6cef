"""A Gaussian-kernel density from the few points that hash tables return, by LSH importance sampling.

Hash tables that keep their points return each one with a known probability, which falls with distance.
Dividing a returned point's kernel value by that probability estimates the kernel sum without bias
(Spring and Shrivastava, 2017, on the Euclidean hash of Datar, Immorlica, Indyk and Mirrokni, 2004).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import borrowing_entry, step

Keys = NDArray[np.uint64]

# With these, a point one bandwidth away is returned 99 times in 100, and the chance falls more slowly than
# the kernel does, so no point ever gets a large weight.
TABLES, HASHES_PER_TABLE, BUCKET_BANDWIDTHS = 24, 8, 4.0
# The hashes of this many points stay in the processor's cache.
_POINTS_AT_ONCE = 256
_POINTS_PER_SLOT = 4


def kernel(distances: Floats, bandwidth: float) -> Floats:
    return np.exp(-((distances / bandwidth) ** 2) / 2)


def distances_from(point: Floats, points: Floats, rows: Integers | None = None) -> Floats:
    """To these rows of `points`, or to all."""
    rows = np.arange(len(points)) if rows is None else rows
    distances = np.empty(len(rows))
    _measure(point, points, rows, distances)
    return distances


class _Buckets(NamedTuple):
    """For each table, its points grouped by slot. Buckets that share a slot differ in their tags."""

    starts: NDArray[np.uint32]  # [tables, slots + 1]
    rows: NDArray[np.uint32]  # [tables, points]
    tags: NDArray[np.uint32]  # [tables, points]


class SamplingTables:
    """Euclidean LSH tables over `points` [n, dimensions]. A query measures only those that it returns."""

    def __init__(self, points: Floats, bandwidth: float, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        self._points, self._bandwidth = np.ascontiguousarray(points, np.float64), bandwidth
        self._width = BUCKET_BANDWIDTHS * bandwidth
        directions = random.normal(size=(TABLES, points.shape[1], HASHES_PER_TABLE))
        self._directions = np.hstack(list(directions)) / self._width
        self._offsets = random.random(TABLES * HASHES_PER_TABLE)
        self._mixers = random.integers(2**63, size=HASHES_PER_TABLE, dtype=np.uint64) * 2 + 1
        keys = np.empty((TABLES, len(points)), np.uint64)
        for start in range(0, len(points), _POINTS_AT_ONCE):
            rows = slice(start, start + _POINTS_AT_ONCE)
            keys[:, rows] = self._keys(points[rows]).T
        slots = 1 + len(points) // _POINTS_PER_SLOT
        self._buckets = _Buckets(
            np.zeros((TABLES, slots + 1), np.uint32), *np.empty((2, *keys.shape), np.uint32)
        )
        _fill(self._buckets, keys)

    @property
    def nbytes(self) -> int:
        """Without the points."""
        return sum(each.nbytes for each in (*self._buckets, self._directions))

    def sample(self, query: Floats) -> tuple[Integers, Floats]:
        """The points that share a bucket with the query in any table, and their distances from it."""
        is_found = np.zeros(len(self._points), np.bool_)
        _find(self._buckets, self._keys(query[None])[0], is_found)
        found = np.flatnonzero(is_found)
        return found, distances_from(query, self._points, found)

    def recall(self, distances: Floats) -> Floats:
        """The probability that `sample` returns a point at each distance."""
        chance = np.empty(len(distances))
        _recall(distances, self._width, chance)
        return chance

    def density(self, sampled_distances: Floats) -> float:
        """An unbiased estimate of the mean Gaussian kernel over all points, from one sample."""
        weighted = kernel(sampled_distances, self._bandwidth) / self.recall(sampled_distances)
        return float(weighted.sum() / len(self._points))

    def _keys(self, points: Floats) -> Keys:
        """Of each point's bucket in each table, shape [points, tables]."""
        keys = np.empty((len(points), TABLES), np.uint64)
        _hash(points @ self._directions, self._offsets, self._mixers, keys)
        return keys


@borrowing_entry
def _hash(projected: Floats, offsets: Floats, mixers: Keys, keys: Keys) -> None:
    for point in range(len(keys)):
        for table in range(TABLES):
            # The sum wraps round. A false collision of slot and tag is too rare to need a correction.
            key = np.uint64(0)
            for part in range(HASHES_PER_TABLE):
                place = table * HASHES_PER_TABLE + part
                key += np.uint64(np.int64(np.floor(projected[point, place] + offsets[place]))) * mixers[part]
            keys[point, table] = key


@step
def _slot(buckets: _Buckets, key: np.uint64) -> np.int64:
    """By the key's upper half. The lower half is its tag."""
    return np.int64(((key >> np.uint64(32)) * np.uint64(buckets.starts.shape[1] - 1)) >> np.uint64(32))


@borrowing_entry
def _fill(buckets: _Buckets, keys: Keys) -> None:
    """A counting sort: `starts` first holds where each slot ends, and falls as the slot is filled."""
    for table in range(TABLES):
        starts = buckets.starts[table]
        for key in keys[table]:
            starts[_slot(buckets, key)] += 1
        for slot in range(1, len(starts)):
            starts[slot] += starts[slot - 1]
        for row, key in enumerate(keys[table]):
            own = _slot(buckets, key)
            starts[own] -= 1
            buckets.rows[table, starts[own]], buckets.tags[table, starts[own]] = row, np.uint32(key)


@borrowing_entry
def _find(buckets: _Buckets, keys: Keys, is_found: Flags) -> None:
    for table, key in enumerate(keys):
        slot = _slot(buckets, key)
        for place in range(buckets.starts[table, slot], buckets.starts[table, slot + 1]):
            if buckets.tags[table, place] == np.uint32(key):
                is_found[buckets.rows[table, place]] = True


@borrowing_entry
def _recall(distances: Floats, width: float, chance: Floats) -> None:
    for place, distance in enumerate(distances):
        ratio = width / max(distance, width * 1e-12)
        one = math.erf(ratio / math.sqrt(2)) + math.sqrt(2 / math.pi) * math.expm1(-(ratio**2) / 2) / ratio
        chance[place] = one**HASHES_PER_TABLE
    # Table by table, since 1 − (1 − p)ⁿ would round a small chance to 0.
    for place, in_one_table in enumerate(chance):
        in_any = 0.0
        for _ in range(TABLES):
            in_any += (1 - in_any) * in_one_table
        chance[place] = in_any


@borrowing_entry
def _measure(point: Floats, points: Floats, rows: Integers, distances: Floats) -> None:
    for place, row in enumerate(rows):
        total = 0.0
        for axis in range(len(point)):
            total += (points[row, axis] - point[axis]) ** 2
        distances[place] = math.sqrt(total)
