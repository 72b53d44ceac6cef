"""Rises and drops: changes from the forecast in one window, and held for a brief and a long span."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import BRIEF, FAULT_SHARE, FULL_CHANGE, LEAST_CHANGE, LONG, MARGIN
from linklens.detect.adaptive.links.arithmetic import change, either, larger, smaller
from linklens.detect.adaptive.links.clock import Moment, slot_seconds, slots_in
from linklens.detect.adaptive.links.forecast import Forecast
from linklens.detect.adaptive.links.records import DROPS, RISES, Records, note
from linklens.detect.adaptive.links.season import Season

JUMP, BRIEFLY_HELD, LONG_HELD = SPANS = (0, 1, 2)


class Shifts(NamedTuple):
    # [slots, links]: the mean change from the baseline, newest first, and the windows in the newest.
    trail: Floats
    readings: Floats
    # [spans, links]: the newest window's shifts, signed. Unknown at hours when the link is usually idle.
    sizes: Floats


def new_shifts(links: int, window_seconds: int) -> Shifts:
    trail = np.zeros((slots_in(LONG, window_seconds), links))
    return Shifts(trail, np.zeros(links), np.zeros((len(SPANS), links)))


@step
def begin_slot(shifts: Shifts) -> None:
    trail = shifts.trail
    for slot in range(len(trail) - 1, 0, -1):
        older, newer = trail[slot], trail[slot - 1]
        for link in range(len(older)):
            older[link] = newer[link]
    shifts.readings[:] = 0.0


@step
def measure(shifts: Shifts, season: Season, now: Moment, load: Floats, forecast: Forecast) -> None:
    """A held shift is the least change in its span, so that bursts do not add up to one."""
    newest, readings, jump = shifts.trail[0], shifts.readings, shifts.sizes[JUMP]
    low, high, busy = season.low[now.sort, now.hour], season.high[now.sort, now.hour], season.busy[now.slot]
    for link in range(len(load)):
        # Around a job, only what lies outside the usual range is a change.
        lowest, highest = low[link] * forecast.scale[link], high[link] * forecast.scale[link]
        nearest = either(smaller(highest, larger(lowest, load[link])), forecast.baseline[link])
        size = change(load[link], nearest)
        jump[link] = size if busy[link] else np.nan
    for link in range(len(load)):
        readings[link] += 1.0 if jump[link] == jump[link] else 0.0
        newest[link] += either((jump[link] - newest[link]) / readings[link], 0.0)
    brief = slots_in(BRIEF, now.window_seconds)
    _hold(jump, shifts.trail, 0, brief, shifts.sizes[BRIEFLY_HELD])
    _hold(shifts.sizes[BRIEFLY_HELD], shifts.trail, brief, len(shifts.trail), shifts.sizes[LONG_HELD])
    # A jump leaves the last hour's level too, and a return to the baseline is none.
    for link in range(len(load)):
        jump[link] = _common(jump[link], change(load[link], forecast.expected[link]))


@step
def score(shifts: Shifts, records: Records, wander: Floats, now: Moment, surprise: Floats) -> None:
    """Raise `surprise` to that of each link's strongest shift."""
    for span in SPANS:
        sizes, rises, drops = shifts.sizes[span], records.habit[RISES + span], records.habit[DROPS + span]
        seconds = min(max((0, BRIEF, LONG)[span], now.window_seconds), LONG)
        # The shorter a change, the larger it has to be to matter.
        least = LEAST_CHANGE * np.sqrt(LONG / seconds)
        midway = records.past[RISES + span, records.past.shape[1] // 2 - 1]
        for link in range(len(sizes)):
            # A record of few days is easily broken.
            slack = least if midway[link] >= 0 else 2 * least
            found = _surprise(sizes[link], rises[link], drops[link], wander[link] + slack)
            surprise[link] = larger(surprise[link], found)


@step
def learn(shifts: Shifts, records: Records, wanted: Flags) -> None:
    for span in SPANS:
        note(records, RISES + span, shifts.sizes[span], 1.0, wanted)
        note(records, DROPS + span, shifts.sizes[span], -1.0, wanted)


@step
def age(shifts: Shifts, link: int, now: Moment) -> int:
    """For how long a link has had half of its present change, this window included."""
    newest, slots = shifts.trail[0, link], 1
    least = smaller(abs(newest), FULL_CHANGE) / 2
    while slots < len(shifts.trail) and shifts.trail[slots, link] * np.sign(newest) > least:
        slots += 1
    return now.window_seconds + (slots - 1) * slot_seconds(now.window_seconds)


@step
def _surprise(shift: float, rises: float, drops: float, unsteadiness: float) -> float:
    """A shift has to be new for its link, and to stand out from all that the link does."""
    size, own = abs(shift), rises if shift > 0 else drops
    # A bursty link has a wild upper side and often a tame lower one, so the other side counts by half.
    habit = (own + larger(rises, drops)) / 2
    counted = size - larger(size - FULL_CHANGE, 0.0) * (0.9 if shift > 0 else 0.5)
    return float(smaller(counted / (FAULT_SHARE * (habit + unsteadiness)), size / (MARGIN * habit)))


@step
def _hold(start: Floats, trail: Floats, first: int, end: int, held: Floats) -> None:
    for link in range(len(held)):
        held[link] = start[link]
    for slot in range(first, end):
        changes = trail[slot]
        for link in range(len(held)):
            held[link] = _common(held[link], changes[link])


@step
def _common(first: float, second: float) -> float:
    """The part that two signed changes have in common."""
    return float(larger(smaller(first, larger(second, 0.0)), smaller(second, 0.0)))
