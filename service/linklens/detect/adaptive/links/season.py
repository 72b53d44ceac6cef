"""The shape of each link's day: the median of its last weekdays, or of its last weekend days.

Loads are stored over the link's level, so a lasting change of level leaves the shape as it is.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import SEASON_DAYS
from linklens.detect.adaptive.links.arithmetic import Table, change, either, smaller
from linklens.detect.adaptive.links.clock import HOUR, slots_in
from linklens.detect.settings import DAY


class Season(NamedTuple):
    # [sorts, slots, days, links], the newest day first.
    past: Table
    # [sorts, slots, links]: the median of `past`.
    usual: Table
    # [sorts, hours, links]: the range of what is usual around a job whose length or start varies.
    # Unknown at other hours.
    low: Table
    high: Table
    # [sorts, hours, links]: the top of what is usual within an hour or two, where that is far above the rest.
    edge: Table
    # The mean of the present slot so far, and the number of windows in it.
    present: Floats
    readings: Floats
    # The mean change between a slot and `usual`, and the number of slots behind that.
    scatter: Floats
    scattered: Floats
    # [slots, links]: today's forecast, and whether the link usually carries traffic around then.
    shape: Table
    busy: Flags
    # The shape in the link's quiet hours, leaving out those without any traffic.
    quiet: Floats
    # Whether it usually carries traffic all day.
    always_on: Flags


def new_season(links: int, window_seconds: int) -> Season:
    slots = slots_in(DAY, window_seconds)
    return Season(
        past=np.full((2, slots, SEASON_DAYS, links), np.nan, np.float32),
        usual=np.full((2, slots, links), np.nan, np.float32),
        low=np.full((2, DAY // HOUR, links), np.nan, np.float32),
        high=np.full((2, DAY // HOUR, links), np.nan, np.float32),
        edge=np.full((2, DAY // HOUR, links), np.nan, np.float32),
        present=np.full(links, np.nan),
        readings=np.zeros(links),
        scatter=np.zeros(links),
        scattered=np.zeros(links),
        shape=np.full((slots, links), np.nan, np.float32),
        busy=np.zeros((slots, links), np.bool_),
        quiet=np.zeros(links),
        always_on=np.zeros(links, np.bool_),
    )


@step
def learn(season: Season, load: Floats, scale: Floats, wanted: Flags) -> None:
    present, readings = season.present, season.readings
    for link in range(len(load)):
        readings[link] += wanted[link]
    for link in range(len(load)):
        value, before = load[link] / scale[link], present[link]
        mean = either(before + (value - before) / readings[link], value)
        present[link] = mean if wanted[link] else before


@step
def close_slot(season: Season, sort: int, slot: int) -> None:
    usual, most = season.usual[sort, slot], SEASON_DAYS * len(season.shape)
    for link in range(len(usual)):
        size = abs(change(season.present[link], usual[link]))
        count = smaller(season.scattered[link] + (size == size), most)
        season.scatter[link] += either((size - season.scatter[link]) / count, 0.0)
        season.scattered[link] = count
    # Where the slot is known, it goes in front of the link's past days.
    past, present = season.past[sort, slot], season.present
    for day in range(SEASON_DAYS - 1, 0, -1):
        older, newer = past[day], past[day - 1]
        for link in range(len(present)):
            kept, moved = older[link], newer[link]
            older[link] = moved if present[link] == present[link] else kept
    for link in range(len(present)):
        past[0, link] = either(present[link], past[0, link])
        present[link], season.readings[link] = np.nan, 0.0
