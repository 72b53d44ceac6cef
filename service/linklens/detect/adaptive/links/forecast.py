"""What each link should carry now: the shape of its day, its cycle within the hour, and its level."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import FULL_CHANGE
from linklens.detect.adaptive.links.arithmetic import Table, change, either, larger, smaller
from linklens.detect.adaptive.links.clock import HOUR, SHORTEST_SLOT, Moment
from linklens.detect.adaptive.links.season import Season
from linklens.detect.settings import DAY


class Levels(NamedTuple):
    # Factors on the season's shape that follow the last day and the last hour. A fault holds them still.
    day: Floats
    hour: Floats
    # The same for the last weeks.
    month: Table
    # [minutes of the hour, links]: a factor for what repeats faster than the season's slots can show.
    cycle: Floats
    # The mean load of the last hour or so. It stands in where the season is not known yet.
    load: Floats


class Forecast(NamedTuple):
    """Of one window. NaN where the season is not known yet."""

    # What the shape is multiplied by to give the baseline.
    scale: Floats
    baseline: Floats
    expected: Floats


def new_levels(links: int, window_seconds: int) -> Levels:
    minutes = 60 if window_seconds < SHORTEST_SLOT else 1
    day, hour = np.ones((2, links))
    return Levels(day, hour, day.astype(np.float32), np.ones((minutes, links)), np.full(links, np.nan))


@step
def predict(season: Season, levels: Levels, now: Moment, peak: Floats, forecast: Forecast) -> None:
    """On a wild link a high level can meet a burst in the shape, so nothing above the peak is forecast."""
    shape, cycle = season.shape[now.slot], levels.cycle[now.minute % len(levels.cycle)]
    for link in range(len(shape)):
        forecast.scale[link] = cycle[link] * levels.day[link]
    for link in range(len(shape)):
        forecast.baseline[link] = smaller(shape[link] * forecast.scale[link], peak[link])
    for link in range(len(shape)):
        forecast.expected[link] = smaller(shape[link] * cycle[link] * levels.hour[link], peak[link])


@step
def learn_levels(levels: Levels, now: Moment, load: Floats, forecast: Forecast, wanted: Flags) -> None:
    _follow(levels.day, load, forecast.baseline, wanted, _rate(now.window_seconds, DAY))
    _follow(levels.hour, load, forecast.expected, wanted, _rate(now.window_seconds, HOUR))


@step
def learn_cycle(levels: Levels, now: Moment, load: Floats, forecast: Forecast, wanted: Flags) -> None:
    if len(levels.cycle) > 1:
        # Each minute comes round once an hour, and a short window is only a part of it.
        rate = _rate(HOUR * min(now.window_seconds, 60) // 60, DAY)
        _follow(levels.cycle[now.minute], load, forecast.expected, wanted, rate)


@step
def learn_load(levels: Levels, now: Moment, load: Floats, wanted: Flags) -> None:
    rate = _rate(now.window_seconds, HOUR)
    for link in range(len(load)):
        before = levels.load[link]
        mean = either(before + rate * (load[link] - before), load[link])
        levels.load[link] = mean if wanted[link] else before


@step
def _rate(seconds: int, span: int) -> float:
    return seconds / (seconds + span)


@step
def _follow(factor: Floats, load: Floats, forecast: Floats, wanted: Flags, rate: float) -> None:
    for link in range(len(load)):
        pull = smaller(larger(change(load[link], forecast[link]), -FULL_CHANGE), FULL_CHANGE)
        factor[link] *= 1 + rate * pull if wanted[link] else 1.0
