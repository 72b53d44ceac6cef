"""One window after another through the stages: forecast, score, decide, learn."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import borrowing_entry, step
from linklens.detect.adaptive.links import (
    episodes,
    floods,
    forecast,
    noise,
    plateaus,
    records,
    season,
    shifts,
    silences,
    sundays,
)
from linklens.detect.adaptive.links.arithmetic import Table, either
from linklens.detect.adaptive.links.clock import Moment, moment_of, sort_of
from linklens.detect.adaptive.links.episodes import DOWN, DROP, FLOOD, LEARNED, NONE, RECOVERING
from linklens.detect.adaptive.links.forecast import Forecast
from linklens.detect.adaptive.links.state import State
from linklens.detect.settings import DAY, FOREVER, NEVER, WEEK


class LinkVerdicts(NamedTuple):
    """Each is [windows, links]. The loads are in the link's unit, and NaN until it has had a reading."""

    # The season at the level of the last day, and at that of the last hour. Neither follows a fault.
    baseline: Floats
    expected: Floats
    # The standard deviation of the load around `expected`, at this hour.
    noise: Floats
    # The strongest rise, drop or plateau, measured by the link's record. Above 1 it is a fault.
    surprise: NDArray[np.float32]
    # A Fault, and the seconds from its onset to the start of the window.
    fault: NDArray[np.int8]
    lasted: NDArray[np.int32]
    # Whether the link is down, missing or flooded.
    hard: Flags
    # Whether it has less than a week of past.
    young: Flags
    # As in `Verdicts`.
    pause: Table
    peak: Table
    job: Table
    like_sunday: Flags


class Windows(NamedTuple):
    times: Integers
    # Of local time from UTC.
    offsets: Integers
    # [windows, links]
    values: Floats
    learn: Flags
    window_seconds: int
    frozen: bool


class Progress(NamedTuple):
    # One number each: the newest window, its local day and slot, and the first window of that day.
    newest: Integers
    day: Integers
    slot: Integers
    day_began: Integers


class Scratch(NamedTuple):
    """Room for one window's figures on their way from stage to stage."""

    forecast: Forecast
    surprise: Floats
    found: NDArray[np.int8]
    wanted: Flags
    is_down: Flags


def new_progress() -> Progress:
    return Progress(np.array([NEVER]), np.array([NEVER]), np.array([0]), np.array([NEVER]))


def new_scratch(links: int) -> Scratch:
    return Scratch(
        forecast=Forecast(*np.zeros((3, links))),
        surprise=np.zeros(links),
        found=np.zeros(links, np.int8),
        wanted=np.zeros(links, np.bool_),
        is_down=np.zeros(links, np.bool_),
    )


@borrowing_entry
def run(
    state: State, progress: Progress, scratch: Scratch, windows: Windows, out: LinkVerdicts, start: int
) -> int:
    """From this row on, until a day has to be turned. Returns the row at which it has stopped."""
    for row in range(start, len(windows.times)):
        now = moment_of(windows.times[row], windows.offsets[row], windows.window_seconds)
        load, learn, is_late = windows.values[row], windows.learn[row], now.time <= progress.newest[0]
        if not is_late:
            if now.slot != progress.slot[0] or now.day != progress.day[0]:
                season.close_slot(state.season, sort_of(progress.day[0]), progress.slot[0])
                shifts.begin_slot(state.shifts)
            progress.slot[0] = now.slot
            if now.day > progress.day[0]:
                return row
            progress.newest[0], progress.day[0] = now.time, now.day
        _forecast(state, scratch, now, out, row)
        if is_late:
            continue
        sundays.measure(state.sundays, state.season, now, load, scratch.forecast, out.like_sunday[row])
        _score(state, scratch, now, load)
        _decide(state, scratch, now, load, learn, out, row)
        _learn_levels(state, scratch, now, load, learn, windows.frozen)
        if not windows.frozen:
            _learn_season(state, scratch, now, load, learn)
            _learn_records(state, scratch, load, learn, progress.day_began[0])
    return len(windows.times)


@step
def _forecast(state: State, scratch: Scratch, now: Moment, out: LinkVerdicts, row: int) -> None:
    forecast.predict(state.season, state.levels, now, state.floods.peak, scratch.forecast)
    baseline, expected, young = out.baseline[row], out.expected[row], out.young[row]
    for link in range(len(baseline)):
        baseline[link] = either(scratch.forecast.baseline[link], state.levels.load[link])
    for link in range(len(baseline)):
        expected[link] = either(scratch.forecast.expected[link], state.levels.load[link])
    for link in range(len(baseline)):
        young[link] = now.time - WEEK < state.ages.first_reading[link]
    noise.estimate_noise(state.noise, now, expected, out.noise[row])
    silences.tell_pauses(state.silences, state.season, now, out.pause[row])
    peak, job, edge = out.peak[row], out.job[row], state.season.edge[now.sort, now.hour]
    for link in range(len(baseline)):
        peak[link] = state.floods.peak[link]
    for link in range(len(baseline)):
        job[link] = edge[link] * scratch.forecast.scale[link]


@step
def _score(state: State, scratch: Scratch, now: Moment, load: Floats) -> None:
    busy = state.season.busy[now.slot]
    silences.measure(state.silences, state.season, state.levels.day, now, load)
    floods.measure(
        state.floods,
        state.records,
        now,
        load,
        scratch.forecast.baseline,
        busy,
        state.noise.wander,
        state.episodes.fault,
    )
    plateaus.measure(state.plateaus, state.records, now, load, scratch.forecast.baseline)
    shifts.measure(state.shifts, state.season, now, load, scratch.forecast)
    for link in range(len(load)):
        scratch.surprise[link] = state.plateaus.surprise[link]
    shifts.score(state.shifts, state.records, state.noise.wander, now, scratch.surprise)


@step
def _decide(
    state: State, scratch: Scratch, now: Moment, load: Floats, learn: Flags, out: LinkVerdicts, row: int
) -> None:
    found, surprise = scratch.found, out.surprise[row]
    episodes.diagnose(state, now, scratch.surprise, found)
    for link in range(len(load)):
        surprise[link] = scratch.surprise[link]
    for link in range(len(load)):
        if found[link] | state.episodes.fault[link] == NONE:
            continue
        fault = episodes.advance(state, link, found[link], now, load[link])
        episodes.hold_level(state, link, now, load[link] / scratch.forecast.baseline[link])
        if learn[link] and fault > RECOVERING and episodes.is_new_normal(state, link, now):
            episodes.adopt(state, link)
            fault = LEARNED
        if fault > RECOVERING:
            # The last hour's level may have followed the fault before it was found.
            out.expected[row, link] = out.baseline[row, link]
        out.fault[row, link] = fault
        out.lasted[row, link] = now.time - state.episodes.onset[link] if fault else 0
        out.hard[row, link] = fault >= FLOOD and not out.young[row, link]


@step
def _learn_levels(
    state: State, scratch: Scratch, now: Moment, load: Floats, learn: Flags, frozen: bool
) -> None:
    """From links without a fault."""
    wanted, busy, first_reading = scratch.wanted, state.season.busy[now.slot], state.ages.first_reading
    for link in range(len(load)):
        wanted[link] = learn[link] & (load[link] == load[link]) & (state.episodes.fault[link] == NONE)
    for link in range(len(load)):
        first_reading[link] = min(first_reading[link], now.time if wanted[link] else FOREVER)
    forecast.learn_load(state.levels, now, load, wanted)
    for link in range(len(load)):
        wanted[link] &= scratch.forecast.baseline[link] == scratch.forecast.baseline[link]
    noise.learn_noise(state.noise, now, load, scratch.forecast, wanted)
    for link in range(len(load)):
        wanted[link] &= busy[link] & ~state.silences.is_silent[link]
    forecast.learn_levels(state.levels, now, load, scratch.forecast, wanted)
    if not frozen:
        forecast.learn_cycle(state.levels, now, load, scratch.forecast, wanted)


@step
def _learn_season(state: State, scratch: Scratch, now: Moment, load: Floats, learn: Flags) -> None:
    """A fault is learned for a day at most, so the median ignores it unless it comes again and again.

    A flood is left out, since a slot's first day has no others to outvote it.
    """
    wanted, fault, onset = scratch.wanted, state.episodes.fault, state.episodes.onset
    for link in range(len(load)):
        is_fresh = (fault[link] == NONE) | (onset[link] > now.time - DAY)
        wanted[link] = learn[link] & is_fresh & (load[link] == load[link]) & (state.floods.seconds[link] == 0)
    season.learn(state.season, load, scratch.forecast.scale, wanted)
    for link in range(len(load)):
        scratch.is_down[link] = fault[link] == DOWN
    silences.learn(state.silences, state.season, now, scratch.is_down, wanted)


@step
def _learn_records(state: State, scratch: Scratch, load: Floats, learn: Flags, day_began: int) -> None:
    """A fault counts only on the day on which it began, since two days make a habit."""
    wanted, fault, onset = scratch.wanted, state.episodes.fault, state.episodes.onset
    for link in range(len(load)):
        wanted[link] = learn[link] & ((fault[link] == NONE) | (onset[link] >= day_began))
    shifts.learn(state.shifts, state.records, wanted)
    records.note(state.records, records.GAP, state.silences.gap, 1.0, wanted)
    records.note(state.records, records.FLATNESS, state.plateaus.seconds, 1.0, wanted)
    for link in range(len(load)):
        wanted[link] = learn[link] & (fault[link] != DROP) & (fault[link] < FLOOD)
    records.note(state.records, records.PEAK, state.floods.settled, 1.0, wanted)
