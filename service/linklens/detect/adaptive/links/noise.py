"""How far each link usually is from its forecast."""

import math
from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import SEASON_DAYS
from linklens.detect.adaptive.links.arithmetic import TINY, Table, change, larger, smaller
from linklens.detect.adaptive.links.clock import HOUR, Moment
from linklens.detect.adaptive.links.forecast import Forecast
from linklens.detect.settings import DAY

# A normal distribution's standard deviation over its mean absolute deviation.
_DEVIATIONS = math.sqrt(math.pi / 2)
# Loads are stored with seven digits, so less noise than this is rounding.
_RESOLUTION = 1e-6
_MOST_MEANS = 5


class Noise(NamedTuple):
    # The mean change between load and baseline. It tells a steady link from a wild one.
    wander: Floats
    # The mean distance of the load from what was expected, and the number of windows behind both.
    overall: Floats
    windows: Floats
    # The same by [sort of day, hour, links], since noise grows with load, and is large around a job.
    hourly: Table
    hourly_windows: Table


def new_noise(links: int) -> Noise:
    hourly = np.zeros((2, DAY // HOUR, links), np.float32)
    return Noise(np.zeros(links), np.zeros(links), np.zeros(links), hourly, hourly.copy())


@step
def estimate_noise(noise: Noise, now: Moment, expected: Floats, deviation: Floats) -> None:
    """The overall noise counts as one window of the hour, which is all there is at first."""
    hourly, windows = noise.hourly[now.sort, now.hour], noise.hourly_windows[now.sort, now.hour]
    for link in range(len(expected)):
        mean = (hourly[link] * windows[link] + noise.overall[link]) / (windows[link] + 1)
        deviation[link] = larger(_DEVIATIONS * mean + TINY, _RESOLUTION * expected[link])


@step
def learn_noise(noise: Noise, now: Moment, load: Floats, forecast: Forecast, wanted: Flags) -> None:
    hourly, windows = noise.hourly[now.sort, now.hour], noise.hourly_windows[now.sort, now.hour]
    _count(noise.windows, wanted, SEASON_DAYS * DAY / now.window_seconds)
    _count(windows, wanted, 2 * SEASON_DAYS * max(HOUR / now.window_seconds, 1))
    _average_distance(noise.overall, noise.windows, noise.overall, load, forecast.expected, wanted)
    _average_distance(hourly, windows, noise.overall, load, forecast.expected, wanted)
    for link in range(len(load)):
        size = smaller(1.0, abs(change(load[link], forecast.baseline[link])))
        move = (size - noise.wander[link]) / noise.windows[link]
        noise.wander[link] += move if wanted[link] else 0.0


@step
def _count(windows: Floats | Table, wanted: Flags, most: float) -> None:
    for link in range(len(wanted)):
        windows[link] = smaller(windows[link] + wanted[link], most)


@step
def _average_distance(
    mean: Floats | Table,
    windows: Floats | Table,
    overall: Floats,
    load: Floats,
    expected: Floats,
    wanted: Flags,
) -> None:
    for link in range(len(load)):
        distance = abs(load[link] - expected[link])
        # One burst must not deafen an hour for weeks.
        most = _MOST_MEANS * larger(mean[link], overall[link])
        is_clipped = (windows[link] > _MOST_MEANS) & (most > 0)
        move = ((smaller(distance, most) if is_clipped else distance) - mean[link]) / windows[link]
        mean[link] += move if wanted[link] else 0.0
