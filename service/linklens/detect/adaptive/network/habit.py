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
    # For the present hour.
    usual: Floats


def new_habits(links: int) -> Habits:
    return Habits(np.full(links, np.nan), np.zeros((_DAYS * _HOURS + 2, links), np.float32), np.zeros(links))


@step
def begin_hour(habits: Habits, last_hour: int, hour: int, days: int) -> None:
    """Hours are local, and count from 1970. A habit needs fewer days if only few `days` have been seen."""
    for skipped in range(max(last_hour + 1, hour - len(habits.largest) + 1), hour + 1):
        habits.largest[skipped % len(habits.largest)] = 0
    top = np.zeros((min(HABIT_DAYS, days * HABIT_DAYS // _DAYS + 1), len(habits.usual)), np.float32)
    peak = np.empty(len(habits.usual), np.float32)
    for day in range(1, _DAYS + 1):
        _peak_around(habits.largest, hour - day * _HOURS, peak)
        for kept in top:
            for link in range(len(peak)):
                kept[link], peak[link] = larger(kept[link], peak[link]), smaller(kept[link], peak[link])
    for link in range(len(peak)):
        habits.usual[link] = top[len(top) - 1, link]


@step
def _peak_around(largest: Table, hour: int, peak: Table) -> None:
    size = len(largest)
    before, during, after = largest[(hour - 1) % size], largest[hour % size], largest[(hour + 1) % size]
    for link in range(len(peak)):
        peak[link] = larger(larger(before[link], during[link]), after[link])


@step
def learn_habit(habits: Habits, hour: int, load: Floats, wanted: Flags) -> None:
    largest = habits.largest[hour % len(habits.largest)]
    for link in range(len(load)):
        change = np.float32(abs(load[link] - habits.last_load[link]))
        largest[link] = larger(largest[link], change) if wanted[link] else largest[link]
    for link in range(len(load)):
        habits.last_load[link] = load[link] if wanted[link] else habits.last_load[link]
