"""Sums up one window's residuals: Q, the point whose density is asked for, and the links that stand out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import ALLOWANCE, HABIT_WEIGHT, MOST_TAIL, NEWS, TAIL_WEIGHT
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.adaptive.links.arithmetic import TINY, larger, smaller
from linklens.detect.adaptive.network.level import DEVIATION, Levels
from linklens.detect.numerics.density import squash
from linklens.detect.numerics.leaders import NOBODY

# For normal noise: the largest change of three hours, in deviations.
_HABIT_DEVIATIONS = 2.8
# In the density, each link has its own scale, but at least this share of the network's.
_LEAST_SCALE = 0.02
# No jump or surprise counts as more than this, so that scores stay finite.
_LARGEST = 1e6

MEASURES = np.dtype(
    [
        (name, np.float64)
        for name in (
            "links",  # how many were watched
            "scale",  # their mean deviation. Q and the next two are in units of its square.
            "q",
            "largest_term",
            "allowance",  # what normal noise as large as this hour's habits would rarely exceed
            "t2",
            "jump",  # in rare steps
            "surprise",
        )
    ]
    # The links with the largest jump and surprise, with the newest hard fault, and that an alarm is about.
    + [(name, np.int64) for name in ("jumper", "surpriser", "hard_link", "cause")]
    + [(name, np.bool_) for name in ("is_scored", "is_learned", "is_recorded")],
    align=True,
)


class Scratch(NamedTuple):
    """Room for one window's figures, by link."""

    watched: Flags
    wanted: Flags
    # What a residual is divided by for Q, and the inverse of that.
    unit: Floats
    weight: Floats
    # The weighted residuals, and what the subspace leaves of them.
    residual: Floats
    left: Floats
    spare: Floats


def new_scratch(links: int) -> Scratch:
    return Scratch(np.empty(links, np.bool_), np.empty(links, np.bool_), *np.empty((5, links)))


@step
def choose_links(residual: Floats, is_modelled: Flags, young: Flags, watched: Flags) -> tuple[int, bool]:
    """Watch the best links that have a value: in the model and not young, else in the model, else any.

    Returns their number, and whether they are in the model.
    """
    modelled = seasoned = count = 0
    for link in range(len(residual)):
        counts = is_modelled[link] & (residual[link] == residual[link])
        modelled += counts
        seasoned += counts & ~young[link]
    for link in range(len(residual)):
        is_best = ((modelled == 0) | is_modelled[link]) & ((seasoned == 0) | ~young[link])
        watched[link] = is_best & (residual[link] == residual[link])
        count += watched[link]
    return count, modelled > 0


@step
def mean_step(levels: Levels, watched: Flags, count: int) -> float:
    total = 0.0
    for link in range(len(watched)):
        usual = levels.usual_step[link]
        total += usual if watched[link] else 0.0
    return total / max(count, 1) + TINY


@step
def weigh(levels: Levels, habit: Floats, residual: Floats, scale: float, scratch: Scratch) -> None:
    """All links share one scale, since a flow matters as much on any, but habits and bursts add to it.

    `spare` gets the variance that each link's weighted residual should have at this hour.
    """
    for link in range(len(habit)):
        deviation = larger(habit[link] * (1 / _HABIT_DEVIATIONS), DEVIATION * levels.usual_step[link])
        tail = smaller(TAIL_WEIGHT * levels.rare_step[link] ** 2, MOST_TAIL * scale * scale)
        unit = math.sqrt(scale * scale + tail + HABIT_WEIGHT * deviation * deviation)
        weight = 1 / unit
        scratch.unit[link], scratch.weight[link] = unit, weight
        scratch.spare[link] = (deviation * weight) ** 2 if scratch.watched[link] else 0.0
    for link in range(len(habit)):
        weighted = residual[link] * scratch.weight[link]
        scratch.residual[link] = weighted if scratch.watched[link] else np.nan


@step
def allowance(variances: Floats) -> float:
    squares = 0.0
    for link in range(len(variances)):
        squares += variances[link] * variances[link]
    return sum_of(variances) + ALLOWANCE * math.sqrt(2 * squares)


@step
def sum_of(terms: Floats) -> float:
    # A loop that also stores would add in another order where arrays lie close together in memory.
    total = 0.0
    for link in range(len(terms)):
        total += terms[link]
    return total


@step
def largest_of(sizes: Floats) -> int:
    """The first link with the largest of these sizes, which must be 0 or more."""
    # Such numbers are in the same order as their bits, and integers are compared many at once.
    bits, best, first = sizes.view(np.int64), 0, len(sizes) - 1
    for link in range(len(bits)):
        best = max(best, bits[link])
    for link in range(len(bits)):
        first = min(first, link if bits[link] == best else len(bits))
    return first


@step
def coordinate(residual: float, usual_step: float, scale: float) -> float:
    """A residual on its link's own scale, as a coordinate of the density sketch."""
    return float(squash(residual, DEVIATION * usual_step + _LEAST_SCALE * scale))


@step
def locate(levels: Levels, scale: float, scratch: Scratch, point: Floats) -> None:
    for link in range(len(point)):
        point[link] = coordinate(scratch.left[link] * scratch.unit[link], levels.usual_step[link], scale)


@step
def list_terms(left: Floats, terms: Floats) -> None:
    for link in range(len(left)):
        terms[link] = left[link] * left[link]


@step
def list_jumps(levels: Levels, jump: Floats, watched: Flags, squares: Floats) -> None:
    """Each in its link's rare steps, so that a small link counts as much as a large one."""
    for link in range(len(jump)):
        ratio = smaller(_LARGEST, abs(jump[link]) / (levels.rare_step[link] + TINY))
        squares[link] = ratio * ratio if watched[link] else 0.0


@step
def list_surprises(links: LinkVerdicts, row: int, watched: Flags, surprises: Floats) -> bool:
    """Those of young links and of old faults are left out. Returns whether any link is left."""
    surprise, lasted, young, count = links.surprise[row], links.lasted[row], links.young[row], 0
    for link in range(len(watched)):
        size, counts = surprise[link], watched[link] & ~young[link] & (lasted[link] < NEWS)
        surprises[link] = smaller(_LARGEST, np.float64(size)) if counts else 0.0
        count += counts
    return count > 0


@step
def newest_hard_fault(hard: Flags, lasted: NDArray[np.int32], usual_load: Floats) -> int:
    """Of those that began together, the one on the busiest link. An old one is no news."""
    count, newest, least, load = 0, NOBODY, NEWS, np.inf
    for link in range(len(hard)):
        count += hard[link]
    for link in range(len(hard) if count else 0):
        if hard[link] and (lasted[link] < least or (lasted[link] == least and usual_load[link] > load)):
            newest, least, load = link, lasted[link], usual_load[link]
    return newest
