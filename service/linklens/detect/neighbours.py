"""The past windows most like a given one, and its Gaussian-kernel density, by LSH importance sampling.

Hash tables that keep their points return each one with a known probability, which falls with distance.
Dividing a returned point's kernel value by that probability estimates the kernel sum without bias
(Spring and Shrivastava, 2017, on the Euclidean hash of Datar, Immorlica, Indyk and Mirrokni, 2004).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.special import erf

from linklens.arrays import Floats, Integers

# With these, a point one bandwidth away is returned 99 times in 100, and the chance falls more slowly than
# the kernel does, so no point ever gets a large weight.
TABLES, HASHES_PER_TABLE, BUCKET_BANDWIDTHS = 24, 8, 4.0
# The tables are trusted for a list of neighbours if they return even its farthest member this often.
LEAST_RECALL = 0.95
# The bandwidth is the distance within which this share of pairs lies, in an evenly spaced sample.
CLOSE_PAIRS, BANDWIDTH_SAMPLE = 0.02, 400
# Beyond this many usual spreads a value is simply far, and its bucket number still fits an integer.
FARTHEST = 1e9


@dataclass(frozen=True)
class Similar:
    """Neighbours, nearest first, and the density at the query.

    A distance is the root mean square over links, in units of each link's usual spread. `density`
    estimates the mean of exp(−distance² / 2·bandwidth²) over the `compared` windows, from `sampled` of them.
    """

    times: Integers
    distances: Floats
    density: float
    bandwidth: float
    compared: int
    sampled: int


class SamplingTables:
    """Euclidean LSH tables over `points` [n, dimensions]. A query costs only the points that it returns."""

    def __init__(self, points: Floats, bandwidth: float, seed: int = 0) -> None:
        random = np.random.default_rng(seed)
        self._points, self._bandwidth = points, bandwidth
        self._width = BUCKET_BANDWIDTHS * bandwidth
        self._directions = random.normal(size=(TABLES, points.shape[1], HASHES_PER_TABLE)) / self._width
        self._offsets = random.random((TABLES, HASHES_PER_TABLE))
        self._mixers = random.integers(2**62, size=HASHES_PER_TABLE) * 2 + 1
        keys = np.array([self._keys(points, table) for table in range(TABLES)])
        self._members = np.argsort(keys, axis=1)
        self._sorted_keys = np.take_along_axis(keys, self._members, axis=1)

    def sample(self, query: Floats) -> tuple[Integers, Floats]:
        """The points that share a bucket with the query in any table, and their distances from it."""
        buckets = []
        for table, keys in enumerate(self._sorted_keys):
            key = self._keys(query[None], table)[0]
            buckets.append(self._members[table, keys.searchsorted(key) : keys.searchsorted(key, "right")])
        found = np.unique(np.concatenate(buckets))
        return found, cdist(query[None], self._points[found])[0]

    def recall(self, distances: Floats) -> Floats:
        """The probability that `sample` returns a point at each distance."""
        ratio = self._width / np.maximum(distances, self._width * 1e-12)
        collision = erf(ratio / math.sqrt(2)) + math.sqrt(2 / math.pi) * np.expm1(-(ratio**2) / 2) / ratio
        chance: Floats = -np.expm1(TABLES * np.log1p(-(collision**HASHES_PER_TABLE)))
        return chance

    def density(self, sampled_distances: Floats) -> float:
        """An unbiased estimate of the mean Gaussian kernel over all points, from one sample."""
        kernel = np.exp(-((sampled_distances / self._bandwidth) ** 2) / 2)
        return float((kernel / self.recall(sampled_distances)).sum() / len(self._points))

    def _keys(self, points: Floats, table: int) -> Integers:
        cells = np.floor(points @ self._directions[table] + self._offsets[table]).astype(np.int64)
        # The sum wraps round. Keys of 64 bits make a false collision too rare to need a correction.
        keys: Integers = cells @ self._mixers
        return keys


def similar_windows(
    links: Sequence[str], times: Integers, values: Floats, query: Floats, count: int = 5, seed: int = 0
) -> Similar:
    """Compares `query` [links] with the past windows `values` [n, links], in which NaN means missing.

    Only links that the query has are compared. A past window that lacks most of them is left out, and
    other gaps take the link's median. Time and memory grow as windows × links.
    """
    if count < 1:
        raise ValueError(f"count is {count}, but must be at least 1")
    known = np.isfinite(values)
    usable = np.isfinite(query) & known.any(axis=0)
    columns = np.array(sorted(np.flatnonzero(usable).tolist(), key=links.__getitem__), dtype=np.int64)
    rows = np.flatnonzero(2 * known[:, columns].sum(axis=1) > len(columns))
    if not len(rows):
        return Similar(times[:0], np.empty(0), math.nan, math.nan, 0, 0)

    points = _standardised(np.vstack([values[np.ix_(rows, columns)], query[columns]]))
    points, point = points[:-1], points[-1]
    bandwidth = _bandwidth(points)
    tables = SamplingTables(points, bandwidth, seed)
    found, distances = tables.sample(point)
    density, sampled = tables.density(distances), len(found)

    if sampled < count or tables.recall(np.sort(distances)[count - 1 : count])[0] < LEAST_RECALL:
        # An unusual window shares few buckets, and it is the one that people ask about.
        found, distances = np.arange(len(points)), cdist(point[None], points)[0]
    nearest = np.argsort(distances, kind="stable")[:count]
    return Similar(times[rows[found[nearest]]], distances[nearest], density, bandwidth, len(rows), sampled)


def _standardised(windows: Floats) -> Floats:
    """Centres and scales each link in place, so that Euclidean distance is a root mean square over links."""
    for column in windows.T:
        column -= np.nanmedian(column)
        away = np.abs(column[np.isfinite(column)])
        # A link that is mostly idle has no median deviation.
        column /= 1.4826 * np.median(away) or away.mean() or 1.0
    np.clip(np.nan_to_num(windows, copy=False), -FARTHEST, FARTHEST, out=windows)
    windows /= math.sqrt(windows.shape[1])
    return windows


def _bandwidth(points: Floats) -> float:
    distances = pdist(points[:: math.ceil(len(points) / BANDWIDTH_SAMPLE)])
    distances = distances[distances > 1 / FARTHEST]
    return float(np.quantile(distances, CLOSE_PAIRS)) if len(distances) else 1.0
