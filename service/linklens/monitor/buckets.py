"""Cuts a period into a bounded number of equal buckets, and picks the windows that stand for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from linklens.detect.arrays import Floats, Integers
from linklens.monitor.errors import RefusedError
from linklens.monitor.times import Time, iso
from linklens.monitor.views import NetworkView
from linklens.store import reader
from linklens.store.reader import Record
from linklens.store.tables import windows

_SCORES_PER_PAGE = 10_000
_VALUES_PER_PAGE = 250_000
# A chart of links reads no more than this, which is all of a year of the reference network.
_MOST_VALUES = 2_500_000
_MOST_WINDOWS = 60_000


class Buckets(BaseModel):
    """Bucket i begins at `start` + i × `step`."""

    start: Time
    step: int = Field(description="In seconds: a whole number of windows.")
    count: int

    @classmethod
    def covering(cls, view: NetworkView, start: int | None, end: int | None, most: int) -> Self:
        """At most `most` buckets, which is 2 or more, over the stored part of start <= time < end."""
        if start is not None and end is not None and end <= start:
            raise RefusedError(f"end: must be after start, which is {iso(start)}, got {iso(end)}")
        window = view.profile.settings.window_seconds
        within = reader.within(windows.c.time, start, end)
        ends = [
            row.time
            for order in (windows.c.time, windows.c.time.desc())
            for row in view.reader.rows(windows, *within, columns=["time"], order=order, limit=1)
        ]
        if not ends:
            return cls(start=start or 0, step=window, count=0)
        first, last = min(ends), max(ends)
        step = window * max(1, -((first - last) // (window * (most - 1))))
        # Edges at multiples of the step keep a live chart still as the period slides.
        return cls(start=first - first % step, step=step, count=last // step - first // step + 1)

    @property
    def end(self) -> int:
        return self.start + self.count * self.step

    def of(self, times: Integers) -> Integers:
        return (times - self.start) // self.step


class Survey(NamedTuple):
    """The times of the windows that score highest in their buckets, in order, and counts by bucket."""

    times: Integers
    windows: Integers
    alarms: Integers

    @property
    def is_complete(self) -> bool:
        return len(self.times) == int(self.windows.sum())


def survey(view: NetworkView, buckets: Buckets, per_bucket: int) -> Survey:
    """One pass over the scores alone, which costs the same however many links there are."""
    counts, alarms = np.zeros((2, buckets.count), np.int64)
    times, scores = np.empty(0, np.int64), np.empty(0)
    for page in view.reader.window_pages(
        *reader.within(windows.c.time, buckets.start, buckets.end),
        columns=("time", "score", "alarm"),
        by="time",
        size=_SCORES_PER_PAGE,
    ):
        page_times, page_scores, page_alarms = map(list, zip(*page, strict=True))
        times, scores = np.append(times, page_times), np.append(scores, np.array(page_scores, np.float64))
        owners = buckets.of(times)
        np.add.at(counts, owners[-len(page) :], 1)
        np.add.at(alarms, owners[-len(page) :], page_alarms)
        kept = highest(owners, scores, per_bucket)
        times, scores = times[kept], scores[kept]
    return Survey(times, counts, alarms)


def survey_for_links(view: NetworkView, buckets: Buckets) -> Survey:
    """Every window, or as many of the highest scores as can be read quickly with all their links."""
    affordable = min(_MOST_WINDOWS, _MOST_VALUES // max(1, len(view.links.columns)))
    return survey(view, buckets, max(1, affordable // max(1, buckets.count)))


def highest(groups: Integers, values: Floats, count: int) -> Integers:
    """The ascending indexes of the `count` highest values of each group. NaN ranks last."""
    order = np.lexsort((-values, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[ranks < count])


def pages_at(
    view: NetworkView, times: Integers, columns: Sequence[str]
) -> Iterator[tuple[Integers, list[Record]]]:
    """The windows at ascending times, a few megabytes at once, each page with its times."""
    size = max(1, min(_SCORES_PER_PAGE, _VALUES_PER_PAGE // max(1, len(view.links.columns))))
    for first in range(0, len(times), size):
        # Retention can delete a window between the survey and this read.
        if rows := sorted(view.reader.windows_at(times[first : first + size].tolist(), ("time", *columns))):
            yield np.array([row[0] for row in rows], np.int64), rows
