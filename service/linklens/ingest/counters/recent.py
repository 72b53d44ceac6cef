"""The last two rates of each link, which show a hard fault before its window closes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.ingest.counters.readings import DUPLICATE, KNOWN, Judged

# Its rate is NaN if it is not known.
_INTERVAL = np.dtype([("start", "i8"), ("end", "i8"), ("rate", "f8")])


class RecentRates(NamedTuple):
    """By link: two rates, both NaN unless both are known, and the Unix seconds that they span."""

    links: list[str]
    rates: Floats
    start: Floats
    end: Floats


def blank_intervals(count: int) -> NDArray[np.void]:
    return np.array([(0, 0, np.nan)], _INTERVAL).repeat(2 * count).reshape(count, 2)


def last_two(judged: Judged, through: int, earlier: NDArray[np.void]) -> NDArray[np.void]:
    """Shape (series, 2): the last intervals that end by this time, going on from the `earlier` ones."""
    series, start, end, rate = judged.intervals
    rows = np.flatnonzero((end <= through) & (start < end) & (judged.outcome != DUPLICATE))
    is_last = np.r_[series[rows[1:]] != series[rows[:-1]], True][: len(rows)]
    is_second = np.r_[is_last[1:], False][: len(rows)] & ~is_last
    result = earlier.copy()
    result[series[rows[is_last]], 0] = earlier[series[rows[is_last]], 1]
    for place, chosen in enumerate((rows[is_second], rows[is_last])):
        rates = np.where(judged.outcome[chosen] == KNOWN, rate[chosen], np.nan)
        for name, column in (("start", start[chosen]), ("end", end[chosen]), ("rate", rates)):
            result[name][series[chosen], place] = column
    return result


def by_link(
    pairs: NDArray[np.void], link: NDArray[np.int32], names: list[str], wanted: Integers
) -> RecentRates:
    """Of a link's series, the one with two known rates counts, unless another has reported well after it."""
    begins, ends = pairs["start"][:, 0], pairs["end"][:, 1]
    newest = np.zeros(len(names), np.int64)
    np.maximum.at(newest, link, pairs["start"][:, 1])
    adjoining = pairs["end"][:, 0] == pairs["start"][:, 1]
    rows = np.flatnonzero(~np.isnan(pairs["rate"]).any(axis=1) & adjoining & (ends > newest[link]))
    rows = rows[np.argsort(ends[rows], kind="stable")]
    columns = np.full((len(names), 4), np.nan)
    columns[link[rows]] = np.c_[pairs["rate"][rows], begins[rows] / 1000, ends[rows] / 1000]
    columns = columns[wanted]
    return RecentRates([names[each] for each in wanted], columns[:, :2], columns[:, 2], columns[:, 3])
