"""Turns statistics into standard scores, by where they fall among their own recent values."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.compiled import step

# Two weeks of 10-minute windows.
MEMORY = 2016
# A score is exact at the median, at this quantile and at one in the tail, and linear between and beyond them.
_UPPER = 0.9
_UPPER_POINT = NormalDist().inv_cdf(_UPPER)
# Each is a quantile and its score. The near one is not spoiled by an event of two hours. The far one is for a
# statistic whose tail cannot be guessed from its bulk.
NEAR_TAIL, FAR_TAIL = ((share, NormalDist().inv_cdf(share)) for share in (0.99, 0.995))
# With fewer values there is no tail to speak of.
_FEWEST = 7
# Statistics are logarithms or ratios, so this is a change of 1%. It keeps constant traffic from alarming.
_LEAST_GAP = 0.01
_BLOCK = 32


class Record(NamedTuple):
    """The recent values of some statistics."""

    # [statistics, MEMORY]: as a ring in order of arrival, and sorted.
    arrived: Floats
    ordered: Floats
    # [statistics]: how many there have ever been.
    arrivals: Integers


class Knots(NamedTuple):
    middle: float
    upper: float
    # What the statistic gains beyond `upper` for each point of score.
    slope: float


def new_record(statistics: int) -> Record:
    return Record(
        np.zeros((statistics, MEMORY)), np.zeros((statistics, MEMORY)), np.zeros(statistics, np.int64)
    )


def record_of(arrived: Floats, arrivals: Integers) -> Record:
    """The sorted values follow from the others, so they need not be saved."""
    is_filled = np.arange(MEMORY) < arrivals[:, None]
    return Record(np.array(arrived), np.sort(np.where(is_filled, arrived, np.inf)), np.array(arrivals))


@step
def held(record: Record, which: int) -> int:
    """How many values of a statistic the record holds."""
    return int(min(record.arrivals[which], MEMORY))


@step
def quantile(ordered: Floats, share: float) -> float:
    """Rounded upwards, so that few values give a cautious answer. With too few it is NaN."""
    if len(ordered) < _FEWEST:
        return math.nan
    return float(ordered[min(int(share * (len(ordered) + 1)), len(ordered) - 1)])


@step
def knots_of(ordered: Floats, tail: tuple[float, float]) -> Knots:
    middle = quantile(ordered, 0.5)
    upper = max(quantile(ordered, _UPPER), middle + _LEAST_GAP)
    return Knots(
        middle, upper, max(quantile(ordered, tail[0]) - upper, _LEAST_GAP) / (tail[1] - _UPPER_POINT)
    )


@step
def standard_score(value: float, knots: Knots) -> float:
    if value < knots.upper:
        return _UPPER_POINT * (value - knots.middle) / (knots.upper - knots.middle)
    return _UPPER_POINT + (value - knots.upper) / knots.slope


@step
def value_at(score: float, knots: Knots) -> float:
    """The inverse of `standard_score`."""
    if score < _UPPER_POINT:
        return knots.middle + (knots.upper - knots.middle) * score / _UPPER_POINT
    return knots.upper + knots.slope * (score - _UPPER_POINT)


@step
def remember(record: Record, which: int, value: float) -> None:
    """Add a value, in place of the oldest once the ring is full."""
    ordered, count = record.ordered[which], record.arrivals[which]
    known = ordered[: held(record, which)]
    gap = count if count < MEMORY else rank(known, record.arrived[which, count % MEMORY])
    place = rank(known, value)
    # Unsigned positions spare the check for negative ones, so that these shifts become block moves.
    if place > gap:
        place -= 1
        for i in range(gap, place):
            ordered[np.uint64(i)] = ordered[np.uint64(i + 1)]
    else:
        for i in range(gap, place, -1):
            ordered[np.uint64(i)] = ordered[np.uint64(i - 1)]
    ordered[place] = record.arrived[which, count % MEMORY] = value
    record.arrivals[which] += 1


@step
def rank(ordered: Floats, value: float) -> int:
    """How many values are smaller: in whole blocks, then in one. Counting is quicker than a binary search."""
    start = 0
    for block in range(len(ordered) // _BLOCK):
        start += _BLOCK * (ordered[np.uint64(_BLOCK * block + _BLOCK - 1)] < value)
    smaller = start
    for i in range(start, min(start + _BLOCK, len(ordered))):
        smaller += ordered[np.uint64(i)] < value
    return smaller
