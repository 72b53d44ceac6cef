"""Each link's usual value at each time of day."""

from functools import lru_cache

import numpy as np

from linklens.detect.arrays import Floats, Integers
from linklens.detect.settings import DAY

MOST_SLOTS = 144
# The deviation, in seconds, of the bell that smooths the baseline. Few days are smoothed more.
SMOOTHING, FEW_DAYS_SMOOTHING = 900, 3600
# A median of fewer days cannot tell a habit from an incident.
FEW_DAYS = 3
# With few days, a slot stays within this many median deviations of the link's centre.
FEW_DAYS_CLIP = 3.0
# The centre weighs as much as this many days.
CENTRE_WEIGHT = 0.5


def slots_of(times: Integers, slots: int) -> Integers:
    return times % DAY * slots // DAY


def fit_baseline(times: Integers, values: Floats, window_seconds: int) -> tuple[Floats, Floats]:
    """The centre [links] and the baseline [slots, links]: smoothed medians over the days."""
    has_day = times[-1] - times[0] >= 0.9 * DAY
    if not has_day or 2 * window_seconds > DAY:
        centre = median(values)
        return centre, centre[None].copy()
    slots = min(DAY // window_seconds, MOST_SLOTS)
    lower, upper, days = _middles(_by_day(times, values, slots))
    centre = median((lower + upper) / 2)
    # Of two middle values, the one nearer the centre is less likely to be an incident.
    swings = np.clip(centre, lower, upper) - centre
    few = days.max() < FEW_DAYS
    if few:
        bound = FEW_DAYS_CLIP * median(np.abs(swings))
        swings = swings.clip(-bound, bound)
    swings[days == 0] = 0
    bell = _bell(slots, FEW_DAYS_SMOOTHING if few else SMOOTHING)
    return centre, centre + bell @ (days * swings) / (bell @ days + CENTRE_WEIGHT)


def median(values: Floats) -> Floats:
    """Down the first axis, without the missing values. It is many times quicker than numpy's nanmedian."""
    lower, upper, _ = _middles(values)
    return (lower + upper) / 2


def _middles(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The two middle values down the first axis, and how many values there are."""
    counts = len(values) - np.isnan(values).sum(axis=0, keepdims=True)
    ordered = np.sort(values, axis=0)
    lower, upper = (np.take_along_axis(ordered, rank, 0)[0] for rank in ((counts - 1) // 2, counts // 2))
    return lower, upper, counts[0].astype(np.float64)


def _by_day(times: Integers, values: Floats, slots: int) -> Floats:
    """[days, slots, links], with one window for each slot of each day."""
    days = (times - times[0]) // DAY
    if len(times) == (days[-1] + 1) * slots and (np.diff(times * slots // DAY) == 1).all():
        return np.roll(values.reshape(-1, slots, values.shape[1]), slots_of(times[:1], slots)[0], axis=1)
    cells = np.full((days[-1] + 1, slots, values.shape[1]), np.nan)
    cells[days, slots_of(times, slots)] = values
    return cells


@lru_cache(maxsize=8)
def _bell(slots: int, seconds: int) -> Floats:
    apart = np.abs(np.subtract.outer(np.arange(slots), np.arange(slots)))
    distance = np.minimum(apart, slots - apart) * (DAY / slots / seconds)
    # The far tail is cut, because numbers close to zero slow down a product.
    weights = np.exp(-0.5 * distance.clip(0, 5) ** 2) * (distance < 5)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
