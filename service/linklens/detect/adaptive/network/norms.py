"""What is usual on each link: what most of the last days have shown.

Each day has one vote, however far off it was. So nothing that is over within a few days changes a norm, and
whatever lasts for a week does.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import (
    DISSENT,
    MARGIN,
    NEGLIGIBLE,
    TAME_SHARE,
    VOTING_DAYS,
    WILD,
)
from linklens.detect.adaptive.links.arithmetic import TINY, Table, either, larger
from linklens.detect.adaptive.links.clock import HOUR, SHORTEST_SLOT
from linklens.detect.numerics.limits import upper_point
from linklens.detect.numerics.votes import Ballots, vote
from linklens.detect.settings import DAY

HOURS = DAY // HOUR


class Diary(NamedTuple):
    """[days, hours, links], with a page for each day in a ring. NaN is unknown."""

    largest_step: Table
    load: Table


class Norms(NamedTuple):
    """By link. NaN until the diary has been reviewed with the link in it."""

    # [hours, links]: the largest step within an hour of this one, and the load.
    habit: Table
    home: Table
    # The largest step of an hour, and of a day.
    usual_step: Floats
    rare_step: Floats
    # The range of the loads: its middle, and half its width.
    middle: Floats
    reach: Floats
    # The usual step, unless that has leapt ahead of the other links': then the one before.
    tame_step: Floats


def new_diary(links: int) -> Diary:
    return Diary(*np.full((2, VOTING_DAYS, HOURS, links), np.nan, np.float32))


def new_norms(links: int) -> Norms:
    return Norms(*np.full((2, HOURS, links), np.nan, np.float32), *np.full((5, links), np.nan))


@step
def note(diary: Diary, page: int, hour: int, steps: Floats, load: Floats, wanted: Flags) -> None:
    largest, loads = diary.largest_step[page, hour], diary.load[page, hour]
    for link in range(len(steps)):
        before, size = largest[link], np.float32(steps[link])
        largest[link] = larger(either(before, size), size) if wanted[link] else before
    for link in range(len(steps)):
        before, now = loads[link], np.float32(load[link])
        loads[link] = now if wanted[link] else before


def clear_page(diary: Diary, page: int) -> None:
    for table in diary:
        table[page] = np.nan


def review(diary: Diary, today: int | None, window_seconds: int, norms: Norms) -> None:
    """Bring the norms up to date. Those of a link that the diary no longer knows stay as they were.

    `today` is the page of a day that is not over. What only that has shown is no habit.
    """
    steps, (home, loads) = diary.largest_step, map(Ballots(diary.load).quantile, (DISSENT, 0.5))
    # Steps go with `home`, which fewer days decide. After a week at a higher load, they must not stay large.
    shrink = np.fmin(MARGIN * vote(((home + TINY) / (loads + TINY)).reshape(-1, 1)), 1)
    low, high, hourly = np.fmin.reduce(loads), np.fmax.reduce(loads), vote(vote(steps), DISSENT)
    usual = hourly * np.float64(_largest_in_hour(SHORTEST_SLOT) / _largest_in_hour(window_seconds))
    # Constant traffic needs a scale too.
    usual += NEGLIGIBLE * (NEGLIGIBLE * np.abs(high) + tame_mean(usual)) + TINY
    around = np.fmax(steps, np.fmax(np.roll(steps, 1, axis=1), np.roll(steps, -1, axis=1)))
    if today is not None:
        around[today] = np.nan
    habit = np.fmax(vote(around, DISSENT), np.fmax(hourly, usual) * shrink)
    daily = np.fmax.reduce(steps, axis=1)
    rare = np.fmax(vote(daily), usual) * shrink
    growth, has_week = usual / norms.tame_step, ~np.isnan(np.sort(daily, axis=0)[VOTING_DAYS // 2])
    has_leapt = has_week & (growth > WILD * np.fmax(vote(growth[:, None]), 1))
    tame = np.where(has_leapt, norms.tame_step, usual)
    found = habit, home, usual, rare, (high + low) / 2, (high - low) / 2 + usual, tame
    for name, newer in zip(Norms._fields, found, strict=True):
        np.copyto(getattr(norms, name), newer, where=~np.isnan(newer + usual))


def tame_mean(steps: Floats) -> float:
    """The mean of the known steps, in which a link counts the less the further it is beyond the rest.

    So no few links can raise the scale by which the others are judged, however long they are wild.
    """
    moving = np.sort(steps[steps > 0])
    if not moving.size:
        return TINY
    wild = WILD * moving[min(int(TAME_SHARE * len(moving)), len(moving) - 2)]
    return float(np.minimum(moving, wild * (wild / moving)).sum() / (steps >= 0).sum())


def _largest_in_hour(window_seconds: int) -> float:
    """The median, in deviations of normal noise. An hour of long windows has few chances of a large step."""
    return upper_point((1 - 0.5 ** (min(window_seconds, HOUR) / HOUR)) / 2)
