"""One window after another through the network's stages: forecast, measure, learn."""

import math
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import borrowing_entry, step
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.adaptive.links.arithmetic import Table
from linklens.detect.adaptive.links.clock import HOUR
from linklens.detect.adaptive.network import habit, level, sample, statistics
from linklens.detect.adaptive.network.level import DEVIATION
from linklens.detect.adaptive.network.statistics import Scratch
from linklens.detect.numerics.calibration import MEMORY
from linklens.detect.numerics.subspace import Subspace, take_out
from linklens.detect.settings import DAY, NEVER, WEEK
from linklens.detect.verdicts import Records

# `experience` is the seconds learned from, with no gap counting for more than a day. The times of the last
# sampled and recorded windows are on that clock.
_COUNTERS = ("newest", "hour", "experience", "windows", "samples", "sampled_at", "recorded_at")
_PROGRESS = np.dtype([(name, np.int64) for name in _COUNTERS])


class State(NamedTuple):
    """The last axis of every array is the link."""

    levels: level.Levels
    habits: habit.Habits
    sample: sample.Sample


class Room(NamedTuple):
    """For one window's figures on their way from stage to stage."""

    changes: level.Changes
    scratch: Scratch
    ranking: Table


class Windows(NamedTuple):
    times: Integers
    # Of local time from UTC.
    offsets: Integers
    values: Floats
    learn: Flags
    late: bool
    window_seconds: int
    # By link.
    is_modelled: Flags


class Measured(NamedTuple):
    # [n] of MEASURES.
    windows: Records
    # [n, links]: the points of the density, and the network's forecast, which is NaN for links not watched.
    points: Floats
    forecast: Floats


def new_state(links: int) -> State:
    return State(level.new_levels(links), habit.new_habits(links), sample.new_sample(links))


def new_room(links: int) -> Room:
    return Room(level.new_changes(links), statistics.new_scratch(links), habit.new_ranking(links))


def new_progress() -> Records:
    progress = np.zeros(1, _PROGRESS)
    progress[["newest", "hour"]] = NEVER
    return progress


@borrowing_entry
def run(
    state: State,
    progress: Records,
    room: Room,
    windows: Windows,
    links: LinkVerdicts,
    subspace: Subspace,
    out: Measured,
) -> None:
    (levels, habits, kept), (changes, scratch, ranking) = state, room
    counters, seconds, watched, wanted = progress[0], windows.window_seconds, scratch.watched, scratch.wanted
    for row in range(len(windows.times)):
        load, baseline, found = windows.values[row], links.baseline[row], out.windows[row]
        hour = (windows.times[row] + windows.offsets[row]) // HOUR
        if not windows.late and hour > counters["hour"]:
            habit.begin_hour(habits, counters["hour"], hour, counters["experience"] // DAY, ranking)
            counters["hour"] = hour

        level.compare(levels, load, baseline, changes)
        count, found["is_scored"] = statistics.choose_links(
            changes.residual, windows.is_modelled, links.young[row], watched
        )
        level.forecast(levels, load, baseline, watched, out.forecast[row])
        level.cover_young(levels, links.young[row], links.noise[row])

        scale = DEVIATION * statistics.mean_step(levels, watched, count)
        found["links"], found["scale"] = count, scale
        statistics.weigh(levels, habits.usual, changes.residual, scale, scratch)
        found["allowance"] = statistics.allowance(scratch.spare)
        found["t2"] = take_out(subspace, scratch.residual, scratch.spare, scratch.left)
        statistics.locate(levels, scale, scratch, out.points[row])
        _sum_up(levels, changes, links, row, scratch, found)

        if windows.late or not _want(load, windows.learn[row], wanted):
            continue
        if _count(counters, windows.times[row], seconds, found):
            sample.keep(kept, counters["samples"] - 1, levels, changes, scale, scratch)
        level.find_events(levels, changes)
        level.learn_level(levels, load, changes.is_event, wanted, seconds)
        level.learn_usual_step(levels, changes, wanted, scale / DEVIATION, seconds)
        level.learn_rare_step(levels, changes.move, wanted)
        level.learn_means(levels, baseline, changes.move, wanted, seconds)
        habit.learn_habit(habits, hour, load, wanted)


@step
def _sum_up(
    levels: level.Levels, changes: level.Changes, links: LinkVerdicts, row: int, scratch: Scratch, found: Any
) -> None:
    sizes = scratch.spare
    statistics.list_terms(scratch.left, sizes)
    found["q"] = statistics.sum_of(sizes)
    found["largest_term"] = sizes[statistics.largest_of(sizes)]
    statistics.list_jumps(levels, changes.jump, scratch.watched, sizes)
    found["jump"] = math.sqrt(statistics.sum_of(sizes))
    found["jumper"] = statistics.largest_of(sizes)
    has_any = statistics.list_surprises(links, row, scratch.watched, sizes)
    found["surpriser"] = statistics.largest_of(sizes)
    found["surprise"] = sizes[found["surpriser"]] if has_any else math.nan
    found["hard_link"] = statistics.newest_hard_fault(links.hard[row], links.lasted[row], levels.usual_load)


@step
def _want(load: Floats, learn: Flags, wanted: Flags) -> bool:
    count = 0
    for link in range(len(load)):
        wanted[link] = learn[link] & (load[link] == load[link])
        count += wanted[link]
    return count > 0


@step
def _count(counters: Any, time: int, window_seconds: int, found: Any) -> bool:
    """Count a window that is learned. Returns whether it goes into the sample.

    Windows are picked at a pace at which the sample comes to span a week, and the calibration two.
    """
    gap = min(time - counters["newest"], DAY) if counters["windows"] else window_seconds
    now = counters["experience"] + gap
    counters["newest"], counters["experience"], found["is_learned"] = time, now, True
    counters["windows"] += 1
    # The first steps have nothing to be measured by.
    if counters["windows"] <= 2 or not found["links"]:
        return False
    if now - counters["recorded_at"] >= min(now, 2 * WEEK) // MEMORY:
        counters["recorded_at"], found["is_recorded"] = now, True
    if now - counters["sampled_at"] < min(now // 2, WEEK) // sample.SIZE:
        return False
    counters["sampled_at"] = now
    counters["samples"] += 1
    return True
