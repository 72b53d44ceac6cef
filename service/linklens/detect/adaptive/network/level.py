"""What each link has carried lately, and by how much it usually moves.

The network's forecast of a link is the nearer of two: this level, and the seasonal baseline. So the season
can excuse a change, but a burst that it has learned by mistake is not missed when it stays away.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import GATE, LEVEL_GAIN, PATIENCE, RARE_SHARE, USUAL_SHARE
from linklens.detect.adaptive.links.arithmetic import TINY, either, larger, smaller
from linklens.detect.settings import DAY, WEEK

# So that constant traffic has a scale, a step is at least these shares of the load and of all links' mean.
_LEAST_OF_LOAD, _LEAST_OF_MEAN = 1e-4, 1e-3
# A link's first steps are simply averaged. For normal noise, the rare step is about three times their mean.
_FIRST_STEPS, _RARE_MEANS = 24, 3.0


class Levels(NamedTuple):
    """By link."""

    level: Floats
    # The load less the baseline, over the last two windows or so.
    offset: Floats
    # The steps that USUAL_SHARE of all stay below, and that only RARE_SHARE exceed.
    usual_step: Floats
    rare_step: Floats
    # What the gate is multiplied by. It grows while the level stands still.
    widening: Floats
    readings: Floats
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
    return zeros._replace(level=np.full(links, np.nan), widening=np.ones(links))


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
        chosen = seasonal if abs(load[link] - seasonal) < abs(load[link] - level) / 2 else level
        out[link] = chosen if watched[link] else np.nan


@step
def find_events(levels: Levels, changes: Changes) -> None:
    """Half the gate is enough beside an event of like size, so a flow is held on its noisiest link too."""
    sizes = squares = 0.0
    for link in range(len(changes.residual)):
        size = abs(changes.residual[link])
        size = size if size > _gate(levels, link) else 0.0
        sizes += size
        squares += size * size
    half_event = squares / sizes / 2 if sizes else np.inf
    for link in range(len(changes.residual)):
        gate = _gate(levels, link)
        changes.is_event[link] = abs(changes.residual[link]) > smaller(gate, larger(gate / 2, half_event))


@step
def _gate(levels: Levels, link: int) -> float:
    gate: float = GATE * levels.widening[link] * levels.usual_step[link]
    return gate if levels.readings[link] > _FIRST_STEPS else np.inf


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
def learn_steps(
    levels: Levels, baseline: Floats, changes: Changes, wanted: Flags, mean_step: float, window_seconds: int
) -> None:
    """Each quantile is nudged up by a step above it, and down by one below.

    A step is the residual, or during an event the move, which a long event does not make larger.
    """
    rate = min(window_seconds / (1.5 * DAY), 1 / _FIRST_STEPS)
    for link in range(len(wanted)):
        usual, rare, count = levels.usual_step[link], levels.rare_step[link], levels.readings[link]
        move, residual, share = abs(changes.move[link]), abs(changes.residual[link]), 1 / count
        size = move if changes.is_event[link] else residual
        mean = usual + (larger(move, size) - usual) * share
        nudged = usual * (1 + larger(rate, 2 * share) * (USUAL_SHARE if size > usual else USUAL_SHARE - 1))
        raised = rare * (1 + ((1.0 if move > rare else 0.0) - RARE_SHARE) / 10)
        least = _LEAST_OF_LOAD * abs(baseline[link]) + (_LEAST_OF_MEAN * mean_step + TINY)
        is_early, counts = count <= _FIRST_STEPS, wanted[link] & (move == move) & (count > 0)
        levels.usual_step[link] = larger(mean if is_early else nudged, least) if counts else usual
        levels.rare_step[link] = larger(_RARE_MEANS * mean if is_early else raised, least) if counts else rare


@step
def learn_means(levels: Levels, baseline: Floats, move: Floats, wanted: Flags, window_seconds: int) -> None:
    most = max(WEEK / 2 / window_seconds, 1.0)
    for link in range(len(wanted)):
        pull = (baseline[link] - levels.usual_load[link]) / smaller(larger(levels.readings[link], 1.0), most)
        levels.usual_load[link] += pull if wanted[link] & (pull == pull) else 0.0
    for link in range(len(wanted)):
        levels.offset[link] += either(move[link] / 2, 0.0) if wanted[link] else 0.0
    for link in range(len(wanted)):
        levels.readings[link] += 1.0 if wanted[link] else 0.0
