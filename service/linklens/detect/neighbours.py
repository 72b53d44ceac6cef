"""The past windows most like a given one, and its Gaussian-kernel density among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.numerics.sampling import SamplingTables, distances_from, kernel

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


class WindowIndex:
    """Past windows `values` [n, links], in which NaN means missing, made ready for many queries.

    A window that lacks most of the compared links is left out, and other gaps take the link's median. The
    build's time and memory grow as windows × links. A query changes nothing, so threads can share an index.

    Args:
        only: [links], which of them to compare. One that no window has is never compared.
        unlisted: [links], one more window that counts toward each link's usual spread.

    Attributes:
        known: [links], how many values of each link it was given.
        columns: those of the compared links, in the order of their names.
        times: of the windows that were not left out.
        points: those windows [times, columns], scaled so that their Euclidean distance is `Similar`'s.
    """

    def __init__(
        self,
        links: Sequence[str],
        times: Integers,
        values: Floats,
        seed: int = 0,
        *,
        only: Flags | None = None,
        unlisted: Floats | None = None,
    ) -> None:
        self.known = np.isfinite(values).sum(axis=0)
        usable = (self.known > 0) & (True if only is None else only)
        self.columns = np.array(sorted(np.flatnonzero(usable).tolist(), key=links.__getitem__), np.int64)
        self.times, windows = self._comparable(times, values)
        self._centre, self._spread = _usual(
            windows if unlisted is None else np.vstack([windows, unlisted[self.columns]])
        )
        self.points = self._standardise(windows)
        self.bandwidth = _bandwidth(self.points)
        self._tables = SamplingTables(self.points, self.bandwidth, seed)

    @property
    def nbytes(self) -> int:
        return self.times.nbytes + self.points.nbytes + self._tables.nbytes

    def point(self, window: Floats) -> Floats:
        """Where a window [links] lies among `points`. Its gaps take the link's median."""
        return self._standardise(window[self.columns])

    def similar(self, query: Floats, count: int = 5, newer: tuple[Integers, Floats] | None = None) -> Similar:
        """The `count` windows nearest to `query` [links], which must have all the compared links.

        `newer` holds the times and values of windows that came after the build. They are compared one by
        one, in the index's units, so the density stays unbiased.
        """
        if count < 1:
            raise ValueError(f"count is {count}, but must be at least 1")
        if missing := np.count_nonzero(~np.isfinite(query[self.columns])):
            raise ValueError(f"query lacks {missing} of the index's links; leave them out of it with `only`")
        if not len(self.times):
            return Similar(self.times, np.empty(0), math.nan, math.nan, 0, 0)
        point = self.point(query)
        found, distances = self._tables.sample(point)
        density, compared, sampled = self._tables.density(distances), len(self.times), len(found)
        times, distances = _nearest(self.times[found], distances, count)
        if sampled < count or self._tables.recall(distances[-1:])[0] < LEAST_RECALL:
            # An unusual window shares few buckets, and it is the one that people ask about.
            times, distances = _nearest(self.times, distances_from(point, self.points), count)
        if newer is not None:
            more_times, windows = self._comparable(*newer)
            more = distances_from(point, self._standardise(windows))
            total = density * compared + float(kernel(more, self.bandwidth).sum())
            compared, sampled = compared + len(more), sampled + len(more)
            density = total / compared
            times, distances = _nearest(np.append(times, more_times), np.append(distances, more), count)
        return Similar(times, distances, density, self.bandwidth, compared, sampled)

    def _comparable(self, times: Integers, values: Floats) -> tuple[Integers, Floats]:
        """The windows that have most of the compared links, as a copy with only those."""
        windows = values.take(self.columns, axis=1).astype(np.float64, copy=False)
        is_kept = 2 * np.isfinite(windows).sum(axis=1) > len(self.columns)
        return times[is_kept], windows if is_kept.all() else windows[is_kept]

    def _standardise(self, windows: Floats) -> Floats:
        points = windows - self._centre
        points /= self._spread
        points[np.isnan(points)] = 0
        points.clip(-FARTHEST, FARTHEST, out=points)
        points /= math.sqrt(len(self.columns))
        return points


def similar_windows(
    links: Sequence[str], times: Integers, values: Floats, query: Floats, count: int = 5, seed: int = 0
) -> Similar:
    """Compares `query` [links] with the past windows `values` [n, links], in which NaN means missing.

    Only links that the query has are compared. For more than one query, keep a `WindowIndex`.
    """
    index = WindowIndex(links, times, values, seed, only=np.isfinite(query), unlisted=query)
    return index.similar(query, count)


def warm_up() -> None:
    """Compiles the loops of the tables, or loads them from the cache."""
    similar_windows(["a"], np.arange(2), np.ones((2, 1)), np.ones(1))


def _usual(windows: Floats) -> tuple[Floats, Floats]:
    """Each link's median, and its usual spread around that. Without values it adds nothing to a distance."""
    centre, spread = np.full(windows.shape[1], np.nan), np.zeros(windows.shape[1])
    for column, values in enumerate(windows.T.copy()):
        if len(known := values[np.isfinite(values)]):
            centre[column] = np.median(known)
            away = np.abs(known - centre[column])
            # A link that is mostly idle has no median deviation.
            spread[column] = 1.4826 * np.median(away) or away.mean()
    # A link that never moved may do so in a query, whose distance must not depend on the unit.
    moved = spread > 0
    spread[~moved] = (
        np.median(spread[moved]) if moved.any() else np.fmax.reduce(abs(centre), initial=0) or 1.0
    )
    return centre, spread


def _bandwidth(points: Floats) -> float:
    sample = points[:: math.ceil(len(points) / BANDWIDTH_SAMPLE) or 1].copy()
    distances = np.concatenate(
        [[], *(distances_from(point, sample[:row]) for row, point in enumerate(sample))]
    )
    distances = distances[distances > 1 / FARTHEST]
    return float(np.quantile(distances, CLOSE_PAIRS)) if len(distances) else 1.0


def _nearest(times: Integers, distances: Floats, count: int) -> tuple[Integers, Floats]:
    """Nearest first. Equals keep their order."""
    if len(distances) > count:
        is_near = distances <= np.partition(distances, count - 1)[count - 1]
        times, distances = times[is_near], distances[is_near]
    order = np.argsort(distances, kind="stable")[:count]
    return times[order], distances[order]
