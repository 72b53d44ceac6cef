"""Turns a statistic into a standard score, from the bulk of its recent values.

Real bursts fill the top tenth of past values or more, so no upper quantile can serve as a limit. The
statistic is taken as normal instead, with the centre and spread that fit its 10th and 60th percentiles.
"""

from statistics import NormalDist

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import step

# A week of 10-minute windows, so that a weekend is always in it.
MEMORY = 1008
LOW_SHARE, HIGH_SHARE = 0.1, 0.6
_LOW_POINT, _HIGH_POINT = NormalDist().inv_cdf(LOW_SHARE), NormalDist().inv_cdf(HIGH_SHARE)
# The statistics are logarithms, so this is a change of 1%. It keeps constant traffic from alarming.
SMALLEST_SPREAD = 0.01
# Each statistic has its values in order of arrival, as a ring, and the same values sorted.
ARRIVED, SORTED = range(2)
_BLOCK = 32


def rings_from(values: Floats) -> Floats:
    """rings[statistics, 2, MEMORY] that hold values[statistics, n]."""
    rings = np.zeros((len(values), 2, MEMORY))
    rings[:, ARRIVED, : values.shape[1]] = values
    rings[:, SORTED, : values.shape[1]] = np.sort(values)
    return rings


@step
def bulk(rings: Floats, which: int, recorded: int) -> tuple[float, float]:
    """The two percentiles of a statistic's recent values."""
    count = min(recorded, MEMORY)
    return rings[which, SORTED, int(LOW_SHARE * count)], rings[which, SORTED, int(HIGH_SHARE * count)]


@step
def centre_and_spread(low: float, high: float, caution: float) -> tuple[float, float]:
    spread = max((high - low) / (_HIGH_POINT - _LOW_POINT), SMALLEST_SPREAD)
    return high - _HIGH_POINT * spread, spread * caution


@step
def record(rings: Floats, which: int, recorded: int, value: float) -> None:
    """Add a value, in place of the oldest once the ring is full."""
    ordered, count = rings[which, SORTED], min(recorded, MEMORY)
    gap = count if count < MEMORY else _rank(ordered, count, rings[which, ARRIVED, recorded % MEMORY])
    place = _rank(ordered, count, value)
    # Unsigned positions spare the check for negative ones, so that these shifts become block moves.
    if place > gap:
        place -= 1
        for i in range(gap, place):
            ordered[np.uint64(i)] = ordered[np.uint64(i + 1)]
    else:
        for i in range(gap, place, -1):
            ordered[np.uint64(i)] = ordered[np.uint64(i - 1)]
    ordered[place] = rings[which, ARRIVED, recorded % MEMORY] = value


@step
def _rank(ordered: Floats, count: int, value: float) -> int:
    """How many values are smaller: in whole blocks, then in one. Counting is quicker than a binary search."""
    start = 0
    for block in range(count // _BLOCK):
        start += _BLOCK * (ordered[np.uint64(_BLOCK * block + _BLOCK - 1)] < value)
    smaller = start
    for i in range(start, min(start + _BLOCK, count)):
        smaller += ordered[np.uint64(i)] < value
    return smaller
