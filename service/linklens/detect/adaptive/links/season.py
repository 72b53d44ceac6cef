"""The shape of each link's day: the median of its last weekdays, or of its last weekend days.

Loads are stored over the link's level, so a lasting change of level leaves the shape as it is.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import ALIKE, SEASON_DAYS
from linklens.detect.adaptive.links.arithmetic import Table, change, either, file_away, larger, smaller
from linklens.detect.adaptive.links.clock import HOUR, Moment, slot_seconds, slots_in
from linklens.detect.settings import DAY


class Season(NamedTuple):
    # [sorts, slots, days, links], the newest day first.
    past: Table
    # [sorts, slots, links]: the median of `past`.
    usual: Table
    # [slots, links]: what has been learned today, and the number of windows in the present slot.
    today: Table
    readings: Floats
    # The mean change between a day and `usual`.
    scatter: Floats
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
        today=np.full((slots, links), np.nan, np.float32),
        readings=np.zeros(links),
        scatter=np.full(links, np.nan),
        shape=np.full((slots, links), np.nan, np.float32),
        busy=np.zeros((slots, links), np.bool_),
        quiet=np.zeros(links),
        always_on=np.zeros(links, np.bool_),
    )


@step
def learn_slot(season: Season, now: Moment, load: Floats, scale: Floats, wanted: Flags) -> None:
    today, readings = season.today[now.slot], season.readings
    for link in range(len(load)):
        readings[link] += wanted[link]
    for link in range(len(load)):
        value, before = load[link] / scale[link], today[link]
        mean = either(before + (value - before) / readings[link], value)
        today[link] = mean if wanted[link] else before


@step
def close_day(season: Season, sort: int) -> None:
    _learn_scatter(season, sort)
    ordered = np.empty_like(season.past[0, 0])
    for slot in range(len(season.today)):
        file_away(season.past[sort, slot], season.today[slot])
        _order(season.past[sort, slot], ordered)
        _take_median(ordered, season.usual[1 - sort, slot], season.usual[sort, slot])


@step
def plan_day(season: Season, now: Moment) -> None:
    """Until a link has seen a day of this sort, the other sort stands in."""
    usual = np.empty_like(season.shape)
    for slot in range(len(usual)):
        own, other = season.usual[now.sort, slot], season.usual[1 - now.sort, slot]
        for link in range(len(own)):
            usual[slot, link] = either(own[link], other[link])
    _smooth(usual, season.scatter, HOUR // slot_seconds(now.window_seconds), season.shape)
    _find_busy(usual, season.busy, season.always_on)
    _find_quiet(season.shape, season.quiet)


@step
def _learn_scatter(season: Season, sort: int) -> None:
    total, count = np.zeros_like(season.scatter), np.zeros_like(season.scatter)
    for slot in range(len(season.today)):
        today, usual = season.today[slot], season.usual[sort, slot]
        for link in range(len(total)):
            size = abs(change(today[link], usual[link]))
            total[link] += either(size, 0.0)
            count[link] += size == size
    for link in range(len(total)):
        before = season.scatter[link]
        mean = either(total[link] / count[link], before)
        season.scatter[link] = either(before + (mean - before) / SEASON_DAYS, mean)


@step
def _order(days: Table, ordered: Table) -> None:
    """Sort each link's days, with infinity for the unknown ones."""
    for day in range(SEASON_DAYS):
        for link in range(days.shape[1]):
            ordered[day, link] = either(days[day, link], np.float32(np.inf))
        for place in range(day, 0, -1):
            low, high = ordered[place - 1], ordered[place]
            for link in range(len(low)):
                low[link], high[link] = smaller(low[link], high[link]), larger(low[link], high[link])


@step
def _take_median(ordered: Table, other_sort: Table, median: Table) -> None:
    """Between two middle days the other sort decides, since their mean would keep half of a fault."""
    for link in range(len(median)):
        low = high = np.float32(np.nan)
        for day in range(SEASON_DAYS):
            below, above = ordered[day // 2, link], ordered[(day + 1) // 2, link]
            is_known = ordered[day, link] < np.inf
            low, high = below if is_known else low, above if is_known else high
        median[link] = smaller(high, larger(low, other_sort[link]))


@step
def _smooth(usual: Table, scatter: Floats, reach: int, shape: Table) -> None:
    """Average each slot with those nearby that differ only by noise. Jobs and cycles keep their edges."""
    factor = (1 + ALIKE * np.where(scatter == scatter, scatter, 0.0)).astype(np.float32)
    total, count = np.empty_like(factor), np.empty_like(factor)
    zero, one = np.float32(0), np.float32(1)
    for slot in range(len(usual)):
        own = usual[slot]
        total[:], count[:] = zero, zero
        for offset in range(-reach, reach + 1):
            near = usual[(slot + offset) % len(usual)]
            for link in range(len(own)):
                is_alike = (near[link] <= own[link] * factor[link]) & (own[link] <= near[link] * factor[link])
                total[link] += near[link] if is_alike else zero
                count[link] += one if is_alike else zero
        for link in range(len(own)):
            shape[slot, link] = either(total[link] / count[link], own[link])


@step
def _find_busy(usual: Table, busy: Flags, always_on: Flags) -> None:
    slots = len(usual)
    always_on[:] = True
    for slot in range(slots):
        before, own, after = usual[(slot - 1) % slots], usual[slot], usual[(slot + 1) % slots]
        for link in range(len(own)):
            busy[slot, link] = smaller(smaller(own[link], before[link]), after[link]) > 0
        for link in range(len(own)):
            always_on[link] &= ~(own[link] <= 0)


@step
def _find_quiet(shape: Table, quiet: Floats) -> None:
    """The harmonic mean, which a nightly job hardly moves."""
    total, count = np.zeros_like(quiet), np.zeros_like(quiet)
    for slot in range(len(shape)):
        for link in range(len(quiet)):
            value = shape[slot, link]
            total[link] += 1 / value if value > 0 else 0.0
            count[link] += value > 0
    for link in range(len(quiet)):
        quiet[link] = either(count[link] / total[link], 0.0)
