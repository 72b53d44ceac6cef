"""What each link has carried lately, and by how much it usually moves.

The network's forecast of a link is the nearer of two: this level, and the seasonal baseline. So the season
can excuse a change, but a burst that it has learned by mistake is not missed when it stays away.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import GATE, LEVEL_GAIN, PATIENCE, USUAL_SHARE
from linklens.detect.adaptive.links.arithmetic import TINY, either, larger, smaller
from linklens.detect.settings import DAY, WEEK

# No step counts as less than these shares of the link's load, and of the mean step of all links.
_LEAST_OF_LOAD, _LEAST_OF_MEAN = 1e-4, 1e-3
# The share of steps above the rare one, and by how much each of them raises it.
_RARE_SHARE, _RARE_RATE = 0.005, 0.1
# Until a link has made this many steps, their mean stands in for the usual one. For normal noise, the rare step
# is about three times that mean.
_FIRST_STEPS, _RARE_MEANS = 24, 3.0


class Levels(NamedTuple):
    """By link."""

    level: Floats
    # The load less the baseline, over the last two windows or so.
    offset: Floats
    # The step that USUAL_SHARE of all stay below, one that is rarely exceeded, and the number of readings so far.
    usual_step: Floats
    rare_step: Floats
    readings: Floats
    # The mean baseline of the last few days.
    usual_load: Floats
    # What the gate is multiplied by. It grows while the level stands still.
    widening: Floats


class Changes(NamedTuple):
    """Of one window, by link. NaN where there is no value or no past."""

    # The load less the network's forecast.
    residual: Floats
    # The part of that which is new in this window.
    jump: Floats


def new_levels(links: int) -> Levels:
    return Levels(*np.zeros((len(Levels._fields), links)))._replace(
        level=np.full(links, np.nan), widening=np.ones(links)
    )


@step
def nearer(first: float, second: float) -> float:
    """The smaller in size. It is unknown if the first is."""
    return second if abs(second) < abs(first) else first


@step
def compare(levels: Levels, load: Floats, baseline: Floats, changes: Changes) -> None:
    for link in range(len(load)):
        changes.residual[link] = nearer(load[link] - levels.level[link], load[link] - baseline[link])
    for link in range(len(load)):
        changes.jump[link] = nearer(changes.residual[link], load[link] - baseline[link] - levels.offset[link])


@step
def forecast(levels: Levels, load: Floats, baseline: Floats, watched: Flags, out: Floats) -> None:
    """What the size of a change is measured from. Always taking the nearer would make it too small."""
    for link in range(len(load)):
        level = levels.level[link]
        is_seasonal = abs(load[link] - baseline[link]) < abs(load[link] - level) / 2
        out[link] = (baseline[link] if is_seasonal else level) if watched[link] else np.nan


@step
def learn_level(levels: Levels, load: Floats, residual: Floats, wanted: Flags, window_seconds: int) -> None:
    """It stands still in an event: past the gate, or past half of it and of other links' event.

    So a flow is held on the noisiest link of its path too.
    """
    growth, sizes, squares = 2 ** (window_seconds / PATIENCE), TINY, 0.0
    for link in range(len(load)):
        size = abs(residual[link]) if abs(residual[link]) > _gate(levels, link) else 0.0
        sizes += size
        squares += size * size
    for link in range(len(load)):
        level, widening, gate = levels.level[link], levels.widening[link], _gate(levels, link)
        is_event = abs(residual[link]) > smaller(
            gate, larger(gate / 2, squares / sizes / 2) if squares else gate
        )
        followed = either(level + LEVEL_GAIN * (load[link] - level), load[link])
        relaxed = widening + LEVEL_GAIN / 2 * (1 - widening)
        levels.level[link] = followed if wanted[link] & ~is_event else level
        levels.widening[link] = (widening * growth if is_event else relaxed) if wanted[link] else widening


@step
def _gate(levels: Levels, link: int) -> float:
    gate: float = GATE * levels.widening[link] * levels.usual_step[link]
    return gate if levels.readings[link] > _FIRST_STEPS else np.inf


@step
def learn_steps(
    levels: Levels, load: Floats, baseline: Floats, wanted: Flags, mean_step: float, window_seconds: int
) -> None:
    """Each quantile is nudged up by a step above it, and down by one below."""
    rate = min(window_seconds / (1.5 * DAY), 1 / _FIRST_STEPS)
    for link in range(len(load)):
        move, count = load[link] - baseline[link] - levels.offset[link], levels.readings[link]
        usual, rare, size = levels.usual_step[link], levels.rare_step[link], abs(move)
        mean = usual + (size - usual) / count
        nudged = usual * (1 + larger(rate, 2 / count) * (USUAL_SHARE if size > usual else USUAL_SHARE - 1))
        raised = rare * (1 + _RARE_RATE * ((1.0 if size > rare else 0.0) - _RARE_SHARE))
        least = _LEAST_OF_LOAD * abs(baseline[link]) + _LEAST_OF_MEAN * mean_step + TINY
        is_early, counts = count <= _FIRST_STEPS, wanted[link] & (move == move) & (count > 0)
        levels.usual_step[link] = larger(mean if is_early else nudged, least) if counts else usual
        levels.rare_step[link] = larger(_RARE_MEANS * mean if is_early else raised, least) if counts else rare
        levels.offset[link] += move / 2 if counts else 0.0
    for link in range(len(load)):
        levels.readings[link] += wanted[link]


@step
def learn_load(levels: Levels, baseline: Floats, wanted: Flags, window_seconds: int) -> None:
    most = max(WEEK / 2 / window_seconds, 1.0)
    for link in range(len(baseline)):
        move = (baseline[link] - levels.usual_load[link]) / smaller(larger(levels.readings[link], 1.0), most)
        levels.usual_load[link] += move if wanted[link] & (move == move) else 0.0
