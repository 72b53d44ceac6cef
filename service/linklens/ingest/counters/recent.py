"""The last few rates of each link, which show a hard fault before its window closes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Integers
from linklens.ingest.counters.readings import DUPLICATE, KNOWN, Intervals, Judged
from linklens.ingest.table import Polls

POLLS = 7
# Its rate is NaN if it is not known.
_INTERVAL = np.dtype([("start", "i8"), ("end", "i8"), ("rate", "f8")])


def blank_intervals(count: int) -> NDArray[np.void]:
    return np.array([(0, 0, np.nan)], _INTERVAL).repeat(POLLS * count).reshape(count, POLLS)


def last_few(judged: Judged, through: int, earlier: NDArray[np.void], wanted: Flags) -> NDArray[np.void]:
    """Shape (series, POLLS): the last intervals that end by this time, going on from the `earlier` ones."""
    series, *columns = _going_on(judged, through, earlier, wanted)
    result, ends = earlier.copy(), np.bincount(series, minlength=len(wanted)).cumsum()[wanted]
    for name, column in zip(("start", "end", "rate"), columns, strict=True):
        result[name][wanted] = column[ends[:, None] + np.arange(-POLLS, 0)]
    return result


def polls(judged: Judged, through: int, earlier: NDArray[np.void], link: Integers) -> Polls:
    """The intervals that end by this time, after the `earlier` ones. `link` is by series, or -1 for none.

    Of a link's series, the one with the newest known rate counts.
    """
    series, start, end, rate = _going_on(judged, through, earlier, link >= 0)
    newest, best = np.zeros(len(link), np.int64), np.zeros(link.max(initial=0) + 1, np.int64)
    np.maximum.at(newest, series, np.where(np.isnan(rate), 0, end))
    order = np.argsort(newest, kind="stable")
    order = order[link[order] >= 0]
    best[link[order]] = order
    return Polls(link[series], start / 1000, end / 1000, rate).among(
        (end > 0) & (best[link[series]] == series)
    )


def _going_on(judged: Judged, through: int, earlier: NDArray[np.void], wanted: Flags) -> Intervals:
    """Of each wanted series in turn, the earlier intervals, and then the judged ones up to this time."""
    series, start, end, _ = judged.intervals
    rows = np.flatnonzero((end <= through) & (start < end) & (judged.outcome != DUPLICATE) & wanted[series])
    added, old = judged.intervals.take(rows), earlier[wanted].ravel()
    added.rate[judged.outcome[rows] != KNOWN] = np.nan
    before = np.flatnonzero(wanted).repeat(POLLS), old["start"], old["end"], old["rate"]
    columns: Any = zip(before, added, strict=True)
    both = Intervals(*map(np.concatenate, columns))
    return both.take(np.argsort(both.series, kind="stable"))
