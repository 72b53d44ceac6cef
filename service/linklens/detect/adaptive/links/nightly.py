"""What the link view does once a day: it sums up the day that has ended, and plans the next."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Integers
from linklens.compiled import borrowing_entry
from linklens.detect.adaptive.constants import (
    ALIKE,
    BRIEF,
    ERRATIC,
    FLOOD,
    MEMORY,
    NEGLIGIBLE,
    SEASON_DAYS,
    SPECK,
)
from linklens.detect.adaptive.links.arithmetic import Table, either
from linklens.detect.adaptive.links.clock import HOUR, WEEKEND, slot_seconds, slots_in, sort_of
from linklens.detect.adaptive.links.records import Records
from linklens.detect.adaptive.links.season import Season
from linklens.detect.adaptive.links.state import State
from linklens.detect.numerics.votes import Ballots
from linklens.detect.settings import DAY


def turn_day(state: State, ended: int, begun: int, window_seconds: int) -> None:
    """The days are local ones."""
    _close_season(state.season, sort_of(ended), window_seconds)
    _close_records(state.records)
    _plan_season(state.season, sort_of(begun), window_seconds)
    _plan_silences(state)
    state.levels.month[:] += (state.levels.day - state.levels.month) * (DAY / MEMORY)
    state.sundays.lead[:] = 0.0


def _close_season(season: Season, sort: int, window_seconds: int) -> None:
    days, other = season.past[sort].swapaxes(0, 1), season.usual[1 - sort]
    if sort == WEEKEND:
        # Saturdays and Sundays alternate, so the day that has just ended would outvote the one that comes
        # next. The oldest vote goes to that one instead: the middle of its last two, and a weekday.
        days[-1] = _nearest(other, np.minimum(days[1], days[3]), np.maximum(days[1], days[3]))
    ballots = Ballots(days)
    # Between two middle days the other sort decides, since their mean would keep half of a fault.
    season.usual[sort] = _nearest(other, *_inner(ballots, 2))
    (lower, upper), hours = _inner(ballots, 3), _slots_by_hour(window_seconds)
    low, high = _around(np.fmin, lower, hours, np.inf), _around(np.fmax, upper, hours, 0)
    # Where the days disagree widely, whatever is usual within an hour or two is usual.
    is_job = _around(np.logical_or, np.fmax.reduce(days) > FLOOD * np.fmin.reduce(days), hours, False)
    season.low[sort], season.high[sort] = np.where(is_job, [low, high], np.nan)
    season.edge[sort] = np.where(high > FLOOD * low, high, np.nan)


def _nearest(wanted: Table, lower: Table, upper: Table) -> Table:
    nearest: Table = np.minimum(upper, np.fmax(lower, wanted))
    return nearest


def _inner(days: Ballots, parts: int) -> tuple[Table, Table]:
    """Of the known days, the two that are one of so many parts in from each end. Halves give the middle."""
    inwards = days.last // parts
    return days.at(inwards), days.at(days.last - inwards)


@cache
def _slots_by_hour(window_seconds: int) -> Integers:
    """[hours, slots], by the middle of each slot. -1 fills the rows."""
    middles = (2 * np.arange(slots_in(DAY, window_seconds)) + 1) * slot_seconds(window_seconds) // 2
    hours = np.minimum(middles // HOUR, DAY // HOUR - 1)
    slots = np.full((DAY // HOUR, np.bincount(hours).max()), -1)
    slots[hours, np.arange(len(hours)) - hours.searchsorted(hours)] = np.arange(len(hours))
    return slots


def _around(pick: np.ufunc, by_slot: NDArray[Any], hours: Integers, neutral: float) -> Table:
    """[hours, links]: the pick of the slots of each hour and of the two beside it."""
    by_hour, slots = np.empty((len(hours) + 2, by_slot.shape[1]), by_slot.dtype), by_slot[hours.T]
    slots[hours.T < 0] = neutral
    pick.reduce(slots, initial=neutral, out=by_hour[1:-1])
    by_hour[0], by_hour[-1] = by_hour[-2], by_hour[1]
    picked: Table = pick(pick(by_hour[:-2], by_hour[1:-1]), by_hour[2:])
    return picked


def _close_records(records: Records) -> None:
    days, today = records.past, records.today
    np.copyto(days[:, 1:], days[:, :-1], where=~np.isnan(today[:, None]))
    np.copyto(days[:, 0], today, where=~np.isnan(today))
    today[:] = np.nan
    worst_two = np.sort(np.fmax(days, 0), axis=1)[:, -2:]
    records.habit[:], records.worst[:] = np.where(
        days[:, SEASON_DAYS - 1] >= 0, worst_two.swapaxes(0, 1), np.nan
    )


def _plan_season(season: Season, sort: int, window_seconds: int) -> None:
    """Until a link has seen a day of this sort, the other sort stands in."""
    usual = np.where(np.isnan(season.usual[sort]), season.usual[1 - sort], season.usual[sort])
    alike = (1 + ALIKE * season.scatter).astype(np.float32)
    total, count = np.empty((2, len(alike)), np.float32)
    _smooth(usual, alike, HOUR // slot_seconds(window_seconds), total, count, season.shape)
    has_room = ~(usual <= 0)
    season.busy[:] = (usual > 0) & np.roll(has_room, 1, axis=0) & np.roll(has_room, -1, axis=0)
    season.always_on[:] = has_room.all(axis=0)
    # The harmonic mean, which a nightly job hardly moves.
    carries = season.shape > 0
    inverses = np.divide(1, season.shape, out=np.zeros(carries.shape), where=carries, dtype=np.float64)
    season.quiet[:] = carries.sum(axis=0) / (inverses.sum(axis=0) + np.finfo(float).tiny)


@borrowing_entry
def _smooth(usual: Table, factor: Table, reach: int, total: Table, count: Table, shape: Table) -> None:
    """Average each slot with those nearby that differ only by noise. Jobs and cycles keep their edges."""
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


def _plan_silences(state: State) -> None:
    """A silence is a fault once it is longer than all the link's lapses of some weeks, put together.

    So a port that never pauses is down in its first window. One that often stays off may take days.
    """
    silences, quiet, peak = state.silences, state.season.quiet * state.levels.day, state.floods.peak
    silences.pause[:] = MEMORY * silences.lapsed / np.maximum(silences.due, DAY)
    is_host = (quiet < NEGLIGIBLE * np.fmax.reduce(quiet, initial=0)) & (state.noise.wander > ERRATIC)
    may_rest = ~state.season.always_on | (peak < SPECK * np.fmax.reduce(peak, initial=0))
    silences.allowed[:] = silences.pause + is_host * (BRIEF - 1)
    silences.allowed[(silences.due < DAY) | (is_host & may_rest)] = np.inf
    is_fading = silences.due > SEASON_DAYS * DAY
    for seconds in (silences.due, silences.lapsed):
        seconds[is_fading] *= 1 - DAY / MEMORY
