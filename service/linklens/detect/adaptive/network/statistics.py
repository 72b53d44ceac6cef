"""Sums up one window's residuals: Q, the point whose density is asked for, and the links that stand out."""

import math
from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import ALLOWANCE, NEWS
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.adaptive.links.arithmetic import TINY, larger
from linklens.detect.adaptive.network.level import Changes, Levels
from linklens.detect.density import squash
from linklens.detect.leaders import NOBODY

# For normal noise: its deviation in usual steps, and the largest change of three hours in deviations.
DEVIATION, _HABIT_DEVIATIONS = 0.8, 2.8
# A link's own habit weighs this little in its scale, so it tells only where it is far above the usual.
_HABIT_WEIGHT = 0.05
# In the density, each link has its own scale, but at least this share of the network's.
_LEAST_SCALE = 0.02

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
    + [(name, np.int64) for name in ("jumper", "surpriser", "hard_link")]
    + [("is_learned", np.bool_), ("is_recorded", np.bool_)],
    align=True,
)


class Scratch(NamedTuple):
    """Room for one window's figures, by link."""

    watched: Flags
    wanted: Flags
    # What a residual is multiplied by for Q.
    weight: Floats
    residual: Floats
    filled: Floats
    left: Floats
    ratio: Floats


@step
def choose_links(residual: Floats, is_modelled: Flags, young: Flags, watched: Flags) -> int:
    """A young link is watched only if all are young. Returns how many are watched."""
    seasoned = count = 0
    for link in range(len(residual)):
        watched[link] = is_modelled[link] & (residual[link] == residual[link])
        seasoned += watched[link] & ~young[link]
    for link in range(len(residual)):
        watched[link] &= (seasoned == 0) | ~young[link]
        count += watched[link]
    return count


@step
def mean_step(levels: Levels, watched: Flags, count: int) -> float:
    total = 0.0
    for link in range(len(watched)):
        total += levels.usual_step[link] if watched[link] else 0.0
    return total / max(count, 1) + TINY


@step
def weigh(habit: Floats, usual_step: Floats, scale: float, watched: Flags, weight: Floats) -> float:
    """All links share one scale, since a flow matters as much on any of them. Returns the allowance."""
    total = squares = 0.0
    for link in range(len(habit)):
        deviation = larger(habit[link] / _HABIT_DEVIATIONS, DEVIATION * usual_step[link]) / scale
        inverse = 1 / math.sqrt(1 + _HABIT_WEIGHT * deviation * deviation)
        variance = (deviation * inverse) ** 2 if watched[link] else 0.0
        weight[link] = inverse / scale if watched[link] else np.nan
        total += variance
        squares += variance * variance
    return total + ALLOWANCE * math.sqrt(2 * squares)


@step
def squares_of(terms: Floats, squared: Floats) -> tuple[float, int]:
    """The sum of the squares, and the link with the largest."""
    total = 0.0
    for link in range(len(terms)):
        squared[link] = terms[link] * terms[link]
        total += squared[link]
    return total, largest_of(squared)


@step
def largest_of(sizes: Floats) -> int:
    # Sizes of 0 or more are in the same order as their bits, and integers are compared many at once.
    bits, best, first = sizes.view(np.int64), 0, len(sizes)
    for link in range(len(bits)):
        best = max(best, bits[link])
    for link in range(len(bits)):
        first = min(first, link if bits[link] == best else len(bits))
    return min(first, len(bits) - 1)


@step
def locate(levels: Levels, scale: float, scratch: Scratch, point: Floats) -> None:
    """The window as a point of the density sketch: what the subspace left, on each link's own scale."""
    for link in range(len(point)):
        own = DEVIATION * levels.usual_step[link] + _LEAST_SCALE * scale
        coordinate = squash(scratch.left[link] / (scratch.weight[link] * own))
        point[link] = coordinate if scratch.watched[link] else 0.0


@step
def measure_jumps(levels: Levels, changes: Changes, scratch: Scratch) -> tuple[float, int]:
    """The length of all jumps, each in its link's rare steps, and the link with the largest."""
    ratio = scratch.ratio
    for link in range(len(ratio)):
        ratio[link] = changes.jump[link] / (levels.rare_step[link] + TINY) if scratch.watched[link] else 0.0
    total, largest = squares_of(ratio, scratch.filled)
    return math.sqrt(total), largest


@step
def find_news(links: LinkVerdicts, row: int, scratch: Scratch) -> tuple[float, int, int]:
    """The largest surprise, NaN if all links are young; its link; and the link with the newest hard fault."""
    surprise, lasted, young, hard = links.surprise[row], links.lasted[row], links.young[row], links.hard[row]
    seasoned = hard_links = 0
    for link in range(len(lasted)):
        counts = scratch.watched[link] & ~young[link] & (lasted[link] < NEWS)
        scratch.ratio[link] = larger(np.float32(0), surprise[link]) if counts else np.float32(0)
        seasoned += counts
        hard_links += hard[link]
    newest, least = NOBODY, NEWS
    for link in range(len(lasted) if hard_links else 0):
        if hard[link] and lasted[link] < least:
            newest, least = link, lasted[link]
    largest = largest_of(scratch.ratio)
    return scratch.ratio[largest] if seasoned else math.nan, largest, newest
