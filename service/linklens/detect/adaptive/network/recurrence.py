"""One window after another through the network's stages: forecast, measure, learn."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import entry, step
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.adaptive.links.arithmetic import Table, either
from linklens.detect.adaptive.links.clock import HOUR
from linklens.detect.adaptive.network import habit, level, statistics
from linklens.detect.adaptive.network.level import Changes
from linklens.detect.adaptive.network.statistics import DEVIATION, Scratch
from linklens.detect.calibration import MEMORY
from linklens.detect.settings import DAY, NEVER, WEEK
from linklens.detect.subspace import Subspace, take_out
from linklens.detect.verdicts import Records

# Neighbouring windows are much alike, so this many of the last week serve for a fit.
SAMPLE_SIZE = 200
# Beyond this many deviations a jump is simply large, and fits 16 bits.
_LARGEST_JUMP = 1e3


class Sample(NamedTuple):
    """[SAMPLE_SIZE, links]: rings of what the next model is fitted on. Both are on a scale near 1."""

    jumps: Table
    points: Table


class State(NamedTuple):
    """The last axis of every array is the link."""

    levels: level.Levels
    habits: habit.Habits
    sample: Sample


# `experience` is the seconds learned from, with no gap counting for more than a day. The times of the last
# sampled and recorded windows are on that clock.
_COUNTERS = ("newest", "hour", "experience", "windows", "samples", "sampled_at", "recorded_at")
PROGRESS = np.dtype([(name, np.int64) for name in _COUNTERS])


class Windows(NamedTuple):
    times: Integers
    # Of local time from UTC.
    offsets: Integers
    values: Floats
    learn: Flags
    late: bool
    window_seconds: int


class Measured(NamedTuple):
    # [n] of MEASURES.
    windows: Records
    # [n, links]: the points of the density, and the network's forecast, which is NaN for links not watched.
    points: Floats
    forecast: Floats


def new_state(links: int) -> State:
    sample = Sample(*np.zeros((2, SAMPLE_SIZE, links), np.float32))
    return State(level.new_levels(links), habit.new_habits(links), sample)


def new_progress() -> Records:
    progress = np.zeros(1, PROGRESS)
    progress[["newest", "hour"]] = NEVER
    return progress


@entry
def run(
    state: State,
    progress: Records,
    windows: Windows,
    links: LinkVerdicts,
    subspace: Subspace,
    is_modelled: Flags,
    out: Measured,
) -> None:
    flags, floats = np.empty((2, len(is_modelled)), np.bool_), np.empty((7, len(is_modelled)))
    scratch = Scratch(flags[0], flags[1], floats[0], floats[1], floats[2], floats[3], floats[4])
    changes = Changes(floats[5], floats[6])
    for row in range(len(windows.times)):
        hour = (windows.times[row] + windows.offsets[row]) // HOUR
        if not windows.late and hour > progress[0]["hour"]:
            habit.begin_hour(state.habits, progress[0]["hour"], hour, progress[0]["experience"] // DAY)
            progress[0]["hour"] = hour
        level.compare(state.levels, windows.values[row], links.baseline[row], changes)
        _measure(state, changes, links, subspace, is_modelled, scratch, out, row)
        level.forecast(
            state.levels, windows.values[row], links.baseline[row], scratch.watched, out.forecast[row]
        )
        if not windows.late and _want(windows.values[row], windows.learn[row], scratch.wanted):
            _learn_links(state, windows, links, changes, scratch, out.windows[row]["scale"], hour, row)
            _keep(state.sample, progress, windows, changes, scratch, out, row)


@step
def _measure(
    state: State,
    changes: Changes,
    links: LinkVerdicts,
    subspace: Subspace,
    is_modelled: Flags,
    scratch: Scratch,
    out: Measured,
    row: int,
) -> None:
    found, residuals = out.windows[row], scratch.residual
    count = statistics.choose_links(changes.residual, is_modelled, links.young[row], scratch.watched)
    scale = DEVIATION * statistics.mean_step(state.levels, scratch.watched, count)
    found["links"], found["scale"] = count, scale
    found["allowance"] = statistics.weigh(
        state.habits.usual, state.levels.usual_step, scale, scratch.watched, scratch.weight
    )
    for link in range(len(residuals)):
        residuals[link] = changes.residual[link] * scratch.weight[link]
    found["t2"] = take_out(subspace, residuals, scratch.filled, scratch.left)
    found["q"], largest = statistics.squares_of(scratch.left, scratch.filled)
    found["largest_term"] = scratch.filled[largest]
    statistics.locate(state.levels, scale, scratch, out.points[row])
    found["jump"], found["jumper"] = statistics.measure_jumps(state.levels, changes, scratch)
    found["surprise"], found["surpriser"], found["hard_link"] = statistics.find_news(links, row, scratch)


@step
def _want(load: Floats, learn: Flags, wanted: Flags) -> bool:
    count = 0
    for link in range(len(load)):
        wanted[link] = learn[link] & (load[link] == load[link])
        count += wanted[link]
    return count > 0


@step
def _learn_links(
    state: State,
    windows: Windows,
    links: LinkVerdicts,
    changes: Changes,
    scratch: Scratch,
    scale: float,
    hour: int,
    row: int,
) -> None:
    load, wanted, seconds = windows.values[row], scratch.wanted, windows.window_seconds
    level.learn_level(state.levels, load, changes.residual, wanted, seconds)
    level.learn_load(state.levels, links.baseline[row], wanted, seconds)
    level.learn_steps(state.levels, load, links.baseline[row], wanted, scale / DEVIATION, seconds)
    habit.learn_habit(state.habits, hour, load, wanted)


@step
def _keep(
    sample: Sample,
    progress: Records,
    windows: Windows,
    changes: Changes,
    scratch: Scratch,
    out: Measured,
    row: int,
) -> None:
    """Keep windows at a pace at which the sample comes to span a week, and the calibration two."""
    counters, time = progress[0], windows.times[row]
    gap = min(time - counters["newest"], DAY) if counters["windows"] else windows.window_seconds
    counters["newest"], now = time, counters["experience"] + gap
    counters["experience"], counters["windows"] = now, counters["windows"] + 1
    out.windows[row]["is_learned"] = True
    if counters["windows"] <= 2 or not out.windows[row]["links"]:
        # The first steps have nothing to be measured by.
        return
    if now - counters["recorded_at"] >= min(now, 2 * WEEK) // MEMORY:
        counters["recorded_at"], out.windows[row]["is_recorded"] = now, True
    if now - counters["sampled_at"] >= min(now // 2, WEEK) // SAMPLE_SIZE:
        jumps, points = (
            sample.jumps[counters["samples"] % SAMPLE_SIZE],
            sample.points[counters["samples"] % SAMPLE_SIZE],
        )
        counters["sampled_at"], counters["samples"] = now, counters["samples"] + 1
        for link in range(len(jumps)):
            jump = either(changes.jump[link] * scratch.weight[link], 0.0)
            jumps[link] = min(max(jump, -_LARGEST_JUMP), _LARGEST_JUMP) if scratch.wanted[link] else 0.0
            points[link] = out.points[row, link] if scratch.wanted[link] else 0.0
