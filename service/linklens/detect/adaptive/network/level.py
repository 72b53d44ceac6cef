"""What each link has carried lately, and by how much it usually moves.

The network's forecast of a link is the nearer of two: this level, and the seasonal baseline. So the season
can excuse a change, but a burst that it has learned by mistake is not missed when it stays away.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import step
from linklens.detect.adaptive.constants import GATE, LEVEL_GAIN, PATIENCE, RARE_SHARE, STEP_SPAN, USUAL_SHARE
from linklens.detect.adaptive.links.arithmetic import TINY, either, larger, smaller
from linklens.detect.settings import WEEK

# So that constant traffic has a scale, a step is at least these shares of the load and of all links' mean.
_LEAST_OF_LOAD, _LEAST_OF_MEAN = 1e-4, 1e-3
# A link's first steps are simply averaged. None counts for more than so many of those before it.
_FIRST_STEPS, _FARTHEST = 24, 30.0
# For normal noise: its deviation in usual steps.
DEVIATION = 0.8
# Also for normal noise: the usual step over the mean one, and the rare step over the usual one.
_USUAL_MEANS, _RARE_STEPS = 1.6, 2.2


class Levels(NamedTuple):
    """By link."""

    level: Floats
    # The load less the baseline, over the last two windows or so.
    offset: Floats
    # The steps that USUAL_SHARE of all stay below, and that only RARE_SHARE exceed.
    usual_step: Floats
    rare_step: Floats
    # The share of the last steps that exceeded the usual one.
    exceeded: Floats
    # What the gate is multiplied by. It grows while the level stands still.
    widening: Floats
    # The readings in all, and since the steps were last forgotten.
    readings: Floats
    steps: Floats
    # The mean baseline of the last few days.
    usual_load: Floats


class Changes(NamedTuple):
    """Of one window, by link. NaN where there is no value or no past."""

    # The load less the network's forecast, and the part of that which is new in this window.
    residual: Floats
    jump: Floats
    # The load less the baseline and the offset.
    move: Floats
    # Whether the residual is too large to be followed.
    is_event: Flags


def new_levels(links: int) -> Levels:
    zeros = Levels(*np.zeros((len(Levels._fields), links)))
    return zeros._replace(
        level=np.full(links, np.nan), widening=np.ones(links), exceeded=np.full(links, 1 - USUAL_SHARE)
    )


def start_over(levels: Levels, columns: Integers, loads: Floats) -> None:
    """Take these loads for the links' levels, and forget their steps."""
    levels.level[columns], levels.widening[columns] = loads, 1.0
    levels.steps[columns], levels.exceeded[columns] = 1, 1 - USUAL_SHARE


def new_changes(links: int) -> Changes:
    return Changes(np.empty(links), np.empty(links), np.empty(links), np.empty(links, np.bool_))


@step
def compare(levels: Levels, load: Floats, baseline: Floats, changes: Changes) -> None:
    for link in range(len(load)):
        changes.residual[link] = _nearer(load[link] - levels.level[link], load[link] - baseline[link])
    for link in range(len(load)):
        changes.move[link] = load[link] - baseline[link] - levels.offset[link]
    for link in range(len(load)):
        changes.jump[link] = _nearer(changes.residual[link], changes.move[link])


@step
def _nearer(first: float, second: float) -> float:
    """The smaller in size. It is unknown if the first is."""
    return second if abs(second) < abs(first) else first


@step
def forecast(levels: Levels, load: Floats, baseline: Floats, watched: Flags, out: Floats) -> None:
    """What the size of a change is measured from. Always taking the nearer would make it too small."""
    for link in range(len(load)):
        level, seasonal = levels.level[link], baseline[link]
        chosen = seasonal if abs(load[link] - seasonal) < abs(load[link] - level) / 4 else level
        out[link] = chosen if watched[link] else np.nan


@step
def cover_young(levels: Levels, young: Flags, noise: Floats) -> None:
    """The link view knows a link's noise only from its second day. Its steps stand in at first."""
    for link in range(len(noise)):
        usual = levels.usual_step[link]
        noise[link] = larger(noise[link], usual * DEVIATION if young[link] else 0.0)


@step
def find_events(levels: Levels, changes: Changes) -> None:
    """Beside an event of like size a third of the gate is enough, so a flow is held on all its links."""
    sizes = squares = 0.0
    for link in range(len(changes.residual)):
        size = abs(changes.residual[link])
        size = size if size > _gate(levels, link) else 0.0
        sizes += size
        squares += size * size
    like_event = squares / sizes / 3 if sizes else np.inf
    for link in range(len(changes.residual)):
        gate = _gate(levels, link)
        changes.is_event[link] = abs(changes.residual[link]) > smaller(gate, larger(gate / 3, like_event))


@step
def _gate(levels: Levels, link: int) -> float:
    steps = levels.steps[link]
    caution = 1.0 if steps > _FIRST_STEPS else _FARTHEST if steps > 1 else np.inf
    gate: float = GATE * caution * levels.widening[link] * levels.usual_step[link]
    return gate


@step
def learn_level(levels: Levels, load: Floats, is_event: Flags, wanted: Flags, window_seconds: int) -> None:
    for link in range(len(load)):
        level = levels.level[link]
        followed = either(level + LEVEL_GAIN * (load[link] - level), load[link])
        levels.level[link] = followed if wanted[link] & ~is_event[link] else level
    growth = 2.0 ** (window_seconds / PATIENCE)
    for link in range(len(load)):
        widening = levels.widening[link]
        changed = widening * growth if is_event[link] else widening + LEVEL_GAIN / 2 * (1 - widening)
        levels.widening[link] = changed if wanted[link] else widening


@step
def learn_usual_step(
    levels: Levels, changes: Changes, wanted: Flags, mean_step: float, window_seconds: int
) -> None:
    """It rises while too many of the last steps exceed it, and falls while too few do.

    It does so slowly, unless it is far off: nearly all steps exceed it, or none, or an event has lasted for
    hours. A step is the residual, or during an event the move, which a long event does not make larger.
    """
    # Windows of under a minute are scored before they have seen a day, so their steps must keep up with it.
    slowest = min(max(window_seconds, 60) / STEP_SPAN, 1 / _FIRST_STEPS)
    for link in range(len(wanted)):
        usual, before, count = levels.usual_step[link], levels.exceeded[link], levels.steps[link]
        move, residual = abs(changes.move[link]), abs(changes.residual[link])
        size, share = move if changes.is_event[link] else residual, 1 / count
        rate = smaller(larger(slowest * levels.widening[link], 2 * share), 2 / _FIRST_STEPS)
        exceeded = before + rate * ((1.0 if size > usual else 0.0) - before)
        error = (exceeded - (1 - USUAL_SHARE)) / (exceeded * (1 - exceeded) ** 2 + 0.004)
        nudged = usual * larger(0.8, smaller(1.25, 1 + rate * error / 10))
        mean = (
            usual + (smaller(size, _FARTHEST * usual if count > 1 else size) * _USUAL_MEANS - usual) * share
        )
        least = _LEAST_OF_LOAD * abs(levels.level[link]) + (_LEAST_OF_MEAN * mean_step + TINY)
        is_early, counts = count <= _FIRST_STEPS, wanted[link] & (size == size)
        levels.usual_step[link] = larger(least, mean if is_early else nudged) if counts else usual
        levels.exceeded[link] = exceeded if counts & ~is_early else before


@step
def learn_rare_step(levels: Levels, move: Floats, wanted: Flags) -> None:
    for link in range(len(wanted)):
        usual, rare = levels.usual_step[link], levels.rare_step[link]
        nudged = rare * (1 + ((1.0 if abs(move[link]) > rare else 0.0) - RARE_SHARE) / 10)
        learned = _RARE_STEPS * usual if levels.steps[link] <= _FIRST_STEPS else larger(nudged, usual)
        levels.rare_step[link] = learned if wanted[link] else rare


@step
def learn_means(levels: Levels, baseline: Floats, move: Floats, wanted: Flags, window_seconds: int) -> None:
    most = max(WEEK / 2 / window_seconds, 1.0)
    for link in range(len(wanted)):
        pull = (baseline[link] - levels.usual_load[link]) / smaller(larger(levels.readings[link], 1.0), most)
        levels.usual_load[link] += pull if wanted[link] & (pull == pull) else 0.0
    for link in range(len(wanted)):
        # One absurd reading must not echo in the moves for hours.
        reach = _FARTHEST * levels.rare_step[link]
        pull = smaller(larger(move[link], -reach), reach) / 2
        levels.offset[link] += pull if wanted[link] & (pull == pull) else 0.0
    for link in range(len(wanted)):
        levels.readings[link] += 1.0 if wanted[link] else 0.0
        levels.steps[link] += 1.0 if wanted[link] else 0.0
