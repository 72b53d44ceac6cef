"""The windows of the last week that the next model is fitted on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.compiled import step
from linklens.detect.adaptive.links.arithmetic import either, larger, smaller
from linklens.detect.adaptive.network.level import Changes, Levels
from linklens.detect.adaptive.network.statistics import Scratch, coordinate

# Neighbouring windows are much alike. This keeps every fifth of ten minutes, out of step with the hours.
SIZE = 202
# Both kinds of number are near 1, so they are kept in few bits, as multiples of one part in this many.
_PARTS = 30
_LARGEST_JUMP = 1000.0


class Sample(NamedTuple):
    """[SIZE, links]: rings of the jumps, weighted as for Q, and of the points of the density."""

    jumps: NDArray[np.int16]
    points: NDArray[np.int8]


def new_sample(links: int) -> Sample:
    return Sample(np.zeros((SIZE, links), np.int16), np.zeros((SIZE, links), np.int8))


def read(sample: Sample, count: int, columns: Integers) -> tuple[Floats, Floats]:
    """The jumps and the points, after `count` windows have been kept."""
    jumps, points = (each[:count].take(columns, axis=1) / _PARTS for each in sample)
    return jumps, points


@step
def keep(
    sample: Sample, count: int, levels: Levels, changes: Changes, scale: float, scratch: Scratch
) -> None:
    """Links that are not watched yet are kept too, for the model that will watch them."""
    jumps, points, wanted = sample.jumps[count % SIZE], sample.points[count % SIZE], scratch.wanted
    for link in range(len(jumps)):
        jump = either(changes.jump[link] * scratch.weight[link], 0.0)
        jump = smaller(larger(jump, -_LARGEST_JUMP), _LARGEST_JUMP) if wanted[link] else 0.0
        jumps[link] = np.rint(_PARTS * jump)
    for link in range(len(jumps)):
        left, residual = scratch.left[link] * scratch.unit[link], either(changes.residual[link], 0.0)
        point = coordinate(left if scratch.watched[link] else residual, levels.usual_step[link], scale)
        points[link] = np.rint(_PARTS * point if wanted[link] else 0.0)
