"""How far each link moves around each hour on most days, as at the edges of a job or of office hours."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import HABIT_DAYS
from linklens.detect.adaptive.links.arithmetic import Table, larger, smaller

_DAYS, _HOURS = 7, 24


class Habits(NamedTuple):
    last_load: Floats
    # [days * hours, links]: a ring of the largest change between two windows in each hour.
    largest: Table
    # The change that most days have seen within an hour of the present one.
    usual: Floats


def new_habits(links: int) -> Habits:
    return Habits(np.full(links, np.nan), np.zeros((_DAYS * _HOURS + 2, links), np.float32), np.zeros(links))


def new_ranking(links: int) -> Table:
    """Room for the largest changes of HABIT_DAYS days, and for one more."""
    return np.empty((HABIT_DAYS + 1, links), np.float32)


@step
def begin_hour(habits: Habits, last_hour: int, hour: int, days: int, ranking: Table) -> None:
    """Hours are local, and count from 1970. A habit needs fewer days if only few `days` have been seen."""
    largest, size, peak = habits.largest, len(habits.largest), ranking[HABIT_DAYS]
    for skipped in range(max(last_hour + 1, hour - size + 1), hour + 1):
        _clear(largest[skipped % size])
    needed = min(HABIT_DAYS, days * HABIT_DAYS // _DAYS + 1)
    for place in range(needed):
        _clear(ranking[place])
    for then in range(hour - _DAYS * _HOURS, hour, _HOURS):
        before, during, after = largest[(then - 1) % size], largest[then % size], largest[(then + 1) % size]
        for link in range(len(peak)):
            peak[link] = larger(larger(before[link], during[link]), after[link])
        for place in range(needed):
            kept = ranking[place]
            for link in range(len(peak)):
                kept[link], peak[link] = larger(kept[link], peak[link]), smaller(kept[link], peak[link])
    for link in range(len(peak)):
        habits.usual[link] = ranking[needed - 1, link]


@step
def _clear(row: Table) -> None:
    for link in range(len(row)):
        row[link] = 0


@step
def learn_habit(habits: Habits, hour: int, load: Floats, wanted: Flags) -> None:
    largest = habits.largest[hour % len(habits.largest)]
    for link in range(len(load)):
        change = np.float32(abs(load[link] - habits.last_load[link]))
        largest[link] = larger(largest[link], change if wanted[link] else np.float32(0))
    for link in range(len(load)):
        before, now = habits.last_load[link], load[link]
        habits.last_load[link] = now if wanted[link] else before
