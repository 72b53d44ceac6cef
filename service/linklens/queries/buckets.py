"""Cuts a period into a bounded number of equal buckets, and picks the windows that stand for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import func, select

from linklens.arrays import Integers
from linklens.monitor.errors import RefusedError
from linklens.monitor.times import Time, iso
from linklens.queries.networks import NetworkView
from linklens.store import reader
from linklens.store.arrays import windows_per_page
from linklens.store.reader import Condition, Record
from linklens.store.tables import windows

# A chart of links reads no more than this, so that it takes a fraction of a second.
_MOST_VALUES = 2_500_000
_MOST_WINDOWS = 10_000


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
        first, last = view.reader.window_time(*within), view.reader.window_time(*within, newest=True)
        if first is None or last is None:
            return cls(start=start or 0, step=window, count=0)
        step = window * max(1, -((first - last) // (window * (most - 1))))
        # Edges at multiples of the step keep a live chart still as the period slides.
        return cls(start=first - first % step, step=step, count=last // step - first // step + 1)

    def of(self, times: Integers) -> Integers:
        return (times - self.start) // self.step


class Choice(NamedTuple):
    """The ascending times of the windows that stand for their buckets, and whether those are all."""

    times: Integers
    is_complete: bool


def tally(view: NetworkView, buckets: Buckets) -> dict[int, Record]:
    """The number of `windows` and of `alarms` in each bucket that holds any."""
    bucket = ((windows.c.time - buckets.start) // buckets.step).label("bucket")
    counts = func.count().label("windows"), func.count().filter(windows.c.alarm).label("alarms")
    query = select(bucket, *counts).where(*_inside(view, buckets)).group_by(bucket)
    return {row.bucket: row for row in reader.fetch(view.reader.database, query)}


def highest_scoring(view: NetworkView, buckets: Buckets, per_bucket: int) -> Choice:
    """The database ranks the scores, which costs the same however many links there are."""
    rank = func.row_number().over(
        partition_by=(windows.c.time - buckets.start) // buckets.step,
        order_by=(windows.c.score.desc().nulls_last(), windows.c.time),
    )
    ranked = select(windows.c.time, rank.label("rank")).where(*_inside(view, buckets)).subquery()
    # One row more than is wanted tells whether any was left out.
    query = select(ranked).where(ranked.c.rank <= per_bucket + 1).order_by(ranked.c.time)
    rows = reader.fetch(view.reader.database, query)
    times = [time for time, place in rows if place <= per_bucket]
    return Choice(np.array(times, np.int64), is_complete=len(times) == len(rows))


def affordable(view: NetworkView, buckets: Buckets) -> Choice:
    """Every window, or as many of the highest-scoring as can be read quickly with all their links."""
    most = min(_MOST_WINDOWS, _MOST_VALUES // max(1, len(view.links.names)))
    return highest_scoring(view, buckets, max(1, most // max(1, buckets.count)))


def after_gaps(
    view: NetworkView, buckets: Buckets, times: Integers, blanks: Integers | None = None
) -> list[bool]:
    """For each of these ascending times, whether half a bucket or more is missing since the one before.

    `blanks` are the ascending times of windows that are stored, but count as missing too.
    """
    window = view.summary.window_seconds
    before = func.lag(windows.c.time).over(order_by=windows.c.time).label("before")
    steps = select(windows.c.time, before).where(*_inside(view, buckets)).subquery()
    query = select(steps).where(steps.c.time - steps.c.before > window).order_by(steps.c.time)
    ends, starts = (
        np.array(list(map(tuple, reader.fetch(view.reader.database, query))), np.int64).reshape(-1, 2).T
    )
    missed = np.r_[0, np.cumsum(ends - starts - window)][ends.searchsorted(times, "right")]
    missed += 0 if blanks is None else window * blanks.searchsorted(times)
    return list((2 * np.diff(missed, prepend=missed[:1]) >= buckets.step).tolist())


def pages_at(
    view: NetworkView, times: Integers, columns: Sequence[str]
) -> Iterator[tuple[Integers, Sequence[Record]]]:
    """The windows at ascending times, a few megabytes at once, each page with its times."""
    size = windows_per_page(len(view.links.names))
    for first in range(0, len(times), size):
        # Retention can delete a window after it was chosen.
        if rows := view.reader.windows_at(times[first : first + size].tolist(), ("time", *columns)):
            yield np.array([row[0] for row in rows], np.int64), rows


def _inside(view: NetworkView, buckets: Buckets) -> list[Condition]:
    end = buckets.start + buckets.count * buckets.step
    return [
        windows.c.network_id == view.reader.network_id,
        *reader.within(windows.c.time, buckets.start, end),
    ]
