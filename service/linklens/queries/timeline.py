"""A network's scores over a period, reduced so that no peak or alarm is lost."""

import orjson
from pydantic import BaseModel, Field

from linklens.monitor.times import Time
from linklens.queries.buckets import Buckets, after_gaps, highest_scoring, tally
from linklens.queries.networks import NetworkView

# Points that share a pixel cannot be told apart.
_MOST_POINTS = 1100


class TimelinePoint(BaseModel):
    """The window with the highest score in a bucket."""

    time: Time
    score: float | None
    limit: float | None = Field(description="Of the score, at that time.")
    link: str | None = Field(description="The link that contributed most.")
    windows: int = Field(description="In the whole bucket.")
    alarms: int = Field(description="In the whole bucket.")
    after_gap: bool = Field(description="Whether half a bucket or more is missing since the point before.")


class Timeline(BaseModel):
    buckets: Buckets
    points: list[TimelinePoint] = Field(description="One for each bucket that holds a window.")


def timeline(view: NetworkView, start: int | None, end: int | None) -> Timeline:
    buckets = Buckets.covering(view, start, end, _MOST_POINTS)
    peaks = highest_scoring(view, buckets, per_bucket=1).times
    gaps = dict(zip(peaks.tolist(), after_gaps(view, buckets, peaks), strict=True))
    counts = tally(view, buckets)
    points = []
    for time, stored in view.reader.windows_at(peaks.tolist(), ("time", "verdict")):
        verdict, count = orjson.loads(stored), counts[int(buckets.of(time))]
        points.append(
            TimelinePoint(
                time=time,
                score=verdict["score"],
                limit=verdict["score_limit"],
                link=next((each["link"] for each in verdict["links"]), None),
                windows=count.windows,
                alarms=count.alarms,
                after_gap=gaps[time],
            )
        )
    return Timeline(buckets=buckets, points=points)
