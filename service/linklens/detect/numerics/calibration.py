"""Turns statistics into standard scores, by where they fall among their own recent values."""

from statistics import NormalDist

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import step

# Two weeks of 10-minute windows, and one day.
MEMORY, _DAY = 2016, 144
# A score is exact at the median, at this quantile and at one in the tail, and linear between and beyond them.
UPPER = 0.9
_UPPER_POINT = NormalDist().inv_cdf(UPPER)
# With fewer values there is no tail to speak of.
_FEWEST = 7
# Statistics are logarithms or ratios, so this is a change of 1%. It keeps constant traffic from alarming.
_LEAST_GAP = 0.01

# Three numbers: the median, the upper quantile, and what a statistic gains beyond it for each point of score.
Knots = Floats


def knots_of(ordered: Floats, tail: float) -> Knots:
    """Exact at this quantile. Quantiles are rounded upwards, so that few values give a cautious answer."""
    if len(ordered) < _FEWEST:
        return np.full(3, np.nan)
    return _knots(ordered[_places(len(ordered), tail)].tolist(), tail)


def voted_knots(values: Floats, day: int, share: float = 0.5) -> Knots:
    """Each `day` of these values, which are in order of time, has one vote. A few cannot move the result far.

    The tail is the largest value of a day that this share of the days stay below.
    """
    if len(values) < _FEWEST:
        return np.full(3, np.nan)
    days = max(len(values) // min(max(day, _DAY // 3), _DAY), 1)
    ordered, length = np.sort(values[len(values) % days :].reshape(days, -1), axis=1), len(values) // days
    ballots, chosen = np.sort(ordered[:, _places(length, 1.0)], axis=0), int(share * days)
    tail = ((chosen + 1) / (days + 1)) ** (1 / length)
    return _knots([*ballots[days // 2, :2].tolist(), ballots.item(chosen, 2)], max(tail, (1 + UPPER) / 2))


def _places(count: int, tail: float) -> list[int]:
    return [min(int(share * (count + 1)), count - 1) for share in (0.5, UPPER, tail)]


def _knots(quantiles: list[float], tail: float) -> Knots:
    middle, upper, highest = quantiles
    upper = max(upper, middle + _LEAST_GAP)
    return np.array(
        [middle, upper, max(highest - upper, _LEAST_GAP) / (NormalDist().inv_cdf(tail) - _UPPER_POINT)]
    )


@step
def standard_score(value: float, knots: Knots) -> float:
    middle, upper, slope = knots[0], knots[1], knots[2]
    if value < upper:
        return float(_UPPER_POINT * (value - middle) / (upper - middle))
    return float(_UPPER_POINT + (value - upper) / slope)


@step
def value_at(score: float, knots: Knots) -> float:
    """The inverse of `standard_score`."""
    middle, upper, slope = knots[0], knots[1], knots[2]
    if score < _UPPER_POINT:
        return float(middle + (upper - middle) * score / _UPPER_POINT)
    return float(upper + slope * (score - _UPPER_POINT))
