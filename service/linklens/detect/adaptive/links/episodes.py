"""Decides when a link's fault begins, what it is, and when it is over."""

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import BRIEF, COLLAPSE, FULL_CHANGE, LONG
from linklens.detect.adaptive.links import shifts
from linklens.detect.adaptive.links.arithmetic import larger, smaller
from linklens.detect.adaptive.links.clock import Moment
from linklens.detect.adaptive.links.records import FLATNESS, PEAK, make_habit
from linklens.detect.adaptive.links.silences import is_down, is_missing
from linklens.detect.adaptive.links.state import State
from linklens.detect.faults import Fault
from linklens.detect.settings import DAY

# Compiled code stores and compares plain numbers best. The faults from FLOOD on are hard.
NONE, LEARNED, RECOVERING, RISE, DROP, SATURATION, FLOOD, MISSING, DOWN = (each.value for each in Fault)


@step
def diagnose(state: State, now: Moment, surprise: Floats, found: NDArray[np.int8]) -> None:
    """The gravest fault that each link shows in this window."""
    newest, busy = state.shifts.trail[0], state.season.busy[now.slot]
    for link in range(len(found)):
        shift = RISE if newest[link] > 0 else DROP
        fault = SATURATION if state.plateaus.surprise[link] > 1 else shift if surprise[link] > 1 else NONE
        found[link] = FLOOD if state.floods.is_flooded[link] else fault
    for link in range(len(found)):
        fault = found[link]
        fault = MISSING if is_missing(state.silences, state.records, link, now) else fault
        found[link] = DOWN if is_down(state.silences, link) & busy[link] else fault


@step
def advance(state: State, link: int, found: int, now: Moment, load: float) -> int:
    """Take one link's episode a window further. Returns the Fault to report."""
    episodes, fault = state.episodes, int(state.episodes.fault[link])
    if load != load and found != MISSING:
        return RECOVERING if episodes.calm[link] else fault
    if found < FLOOD <= fault:
        found = NONE
    goes_on = _goes_on(state, link, load)
    if found == NONE and not goes_on:
        return _recover(state, link, now)
    if found > fault or (found != fault and not goes_on):
        _begin(state, link, found, now)
    if episodes.fault[link] <= DROP:
        sizes = state.shifts.sizes
        held = larger(larger(0.0, abs(sizes[shifts.BRIEFLY_HELD, link])), abs(sizes[shifts.JUMP, link]))
        episodes.bound[link] = larger(episodes.bound[link], smaller(held, FULL_CHANGE) / 2)
    episodes.calm[link] = 0.0
    return int(episodes.fault[link])


@step
def hold_level(state: State, link: int, now: Moment, ratio: float) -> None:
    """Take back what the last hour's level has followed of a fault, and follow the fault's own size."""
    state.levels.hour[link], before = state.levels.day[link], state.episodes.ratio[link]
    if 0 <= ratio < np.inf:
        rate = now.window_seconds / (now.window_seconds + LONG) if before else 1.0
        state.episodes.ratio[link] += rate * (ratio - before)


@step
def is_new_normal(state: State, link: int, now: Moment) -> bool:
    """The end of a rise that was learned only lately is no collapse."""
    episodes, risen = state.episodes, larger(state.levels.day[link] / state.levels.month[link], 1.0)
    is_mild = RISE <= episodes.fault[link] < FLOOD and episodes.ratio[link] * risen > COLLAPSE
    return bool(is_mild and now.time - episodes.onset[link] >= max(DAY, 3 * now.window_seconds))


@step
def adopt(state: State, link: int) -> None:
    """End a fault by taking the link's present load for normal."""
    episodes, levels, floods = state.episodes, state.levels, state.floods
    if episodes.fault[link] == SATURATION:
        make_habit(state.records, FLATNESS, link, np.inf)
    if floods.burst[link] > floods.peak[link]:
        make_habit(state.records, PEAK, link, floods.burst[link])
        floods.peak[link] = floods.burst[link]
    if episodes.fault[link] != NONE and episodes.ratio[link] > 0:
        levels.hour[link] = levels.day[link] * episodes.ratio[link]
    levels.day[link] = levels.hour[link]
    state.shifts.trail[:, link] = 0.0
    episodes.fault[link], episodes.calm[link] = NONE, 0.0


@step
def _goes_on(state: State, link: int, load: float) -> bool:
    """It takes less to keep a fault than to find one."""
    fault, bound = state.episodes.fault[link], state.episodes.bound[link]
    if fault == DOWN:
        return bool(abs(load) <= COLLAPSE * state.silences.quiet[link])
    if fault == FLOOD:
        return bool(load > bound)
    if fault == SATURATION:
        return bool(state.plateaus.seconds[link] > 0)
    change = state.shifts.trail[0, link]
    return bool((fault == RISE and change > bound) or (fault == DROP and -change > bound))


@step
def _begin(state: State, link: int, found: int, now: Moment) -> None:
    episodes, fault = state.episodes, state.episodes.fault[link]
    if fault == NONE:
        # A fault that is back so soon is flapping, and one incident should span its pauses.
        episodes.patience[link] = 2 * LONG if now.time - 2 * LONG <= episodes.last_end[link] else BRIEF
        episodes.ratio[link] = 0.0
    # A ceiling and the shift that it causes are one fault.
    if fault == NONE or found >= FLOOD or max(fault, found) < SATURATION:
        episodes.onset[link] = now.time + now.window_seconds - _age(state, link, found, now)
    episodes.fault[link] = found
    episodes.bound[link] = state.floods.peak[link] if found == FLOOD else 0.0


@step
def _recover(state: State, link: int, now: Moment) -> int:
    episodes = state.episodes
    episodes.calm[link] += now.window_seconds
    if episodes.calm[link] < episodes.patience[link]:
        return RECOVERING
    episodes.fault[link], episodes.calm[link], episodes.last_end[link] = NONE, 0.0, now.time
    return NONE


@step
def _age(state: State, link: int, fault: int, now: Moment) -> int:
    """The seconds that a fault had lasted when it was found, this window included."""
    if fault == DOWN:
        return int(state.silences.seconds[link])
    if fault == MISSING:
        return int(state.silences.gap[link])
    if fault == FLOOD:
        return int(state.floods.seconds[link])
    if fault == SATURATION:
        return int(state.plateaus.seconds[link]) + now.window_seconds
    return shifts.age(state.shifts, link, now)
