"""Local time, and spans as numbers of windows."""

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from linklens.arrays import Integers
from linklens.compiled import step
from linklens.detect.settings import DAY, WEEK

HOUR = 3600
# The sorts of day.
WEEKDAY, WEEKEND = 0, 1
# The day is learned in slots of this length, or of one window if that is longer.
SHORTEST_SLOT = 600
# A day short of the year 10000, where `datetime` ends.
_LAST_DATE = 253_402_214_400


class Moment(NamedTuple):
    """Where a window lies, by the local clock."""

    time: int
    window_seconds: int
    day: int
    sort: int
    slot: int
    hour: int
    minute: int


@step
def slot_seconds(window_seconds: int) -> int:
    return max(SHORTEST_SLOT, window_seconds)


@step
def slots_in(seconds: int, window_seconds: int) -> int:
    return -(-seconds // slot_seconds(window_seconds))


@step
def sort_of(day: int) -> int:
    # Day 0 was a Thursday.
    return WEEKEND if (day + 3) % 7 >= 5 else WEEKDAY


@step
def moment_of(time: int, offset: int, window_seconds: int) -> Moment:
    day, second = divmod(time + offset + window_seconds // 2, DAY)
    slot = second // slot_seconds(window_seconds)
    return Moment(time, window_seconds, day, sort_of(day), slot, second // HOUR, second % HOUR // 60)


def utc_offsets(times: Integers, zone: ZoneInfo) -> Integers:
    """The zone's offset at each time, with few look-ups: clocks do not change and change back in a week."""
    if not len(times):
        return times
    first, last = (int(times.min()), int(times.max())) if len(times) > 1 else (times.item(),) * 2
    offset = _offset(first, zone)
    if first == last or (last - first <= WEEK and offset == _offset(last, zone)):
        return np.full(len(times), offset)
    return np.concatenate([utc_offsets(half, zone) for half in np.array_split(times, 2)])


def _offset(time: int, zone: ZoneInfo) -> int:
    offset = datetime.fromtimestamp(min(max(time, 0), _LAST_DATE), zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0
