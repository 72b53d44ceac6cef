"""Sums up one window's residuals: Q, the stray, the jump, the density's point and the links' faults."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats
from linklens.compiled import dot, step
from linklens.detect.adaptive.constants import (
    CALM_RESIDUAL,
    FEWEST_LINKS,
    HOUR_WEIGHT,
    JUMP_DAMPING,
    MARGIN,
    NEWS,
    Q_DAMPING,
)
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.adaptive.links.arithmetic import smaller
from linklens.detect.adaptive.network.common import project
from linklens.detect.adaptive.network.level import Changes, nearer
from linklens.detect.adaptive.network.norms import Norms
from linklens.detect.adaptive.network.sample import PARTS
from linklens.detect.numerics.density import squash
from linklens.detect.numerics.leaders import NOBODY

# No jump or surprise counts as more than this, so that scores stay finite.
_LARGEST = 1e6

MEASURES = np.dtype(
    # How many links were watched. `common_q` is Q and its largest term, as they count for the bulk.
    [(name, np.float64) for name in ("links", "q", "largest_term", "common_q", "stray", "jump", "surprise")]
    # The links with the largest of each, with the newest hard fault, and that an alarm is about.
    + [(name, np.int64) for name in ("leader", "strayer", "jumper", "surpriser", "hard_link", "cause")]
    + [(name, np.bool_) for name in ("is_scored", "is_learned", "is_recorded")],
    align=True,
)


class Scratch(NamedTuple):
    """Room for one window's figures, by link."""

    watched: Flags
    wanted: Flags
    # What a residual is multiplied by for Q.
    weight: Floats
    sizes: Floats
    spare: Floats


def new_scratch(links: int) -> Scratch:
    return Scratch(np.empty(links, np.bool_), np.empty(links, np.bool_), *np.empty((3, links)))


@step
def choose_links(changes: Changes, is_modelled: Flags, young: Flags, watched: Flags) -> tuple[int, bool]:
    """Watch the best links that can be judged: in the model and not young, else in the model, else any.

    Returns their number, and whether they are in the model.
    """
    modelled = seasoned = count = 0
    for link in range(len(watched)):
        watched[link] = abs(changes.residual[link]) + changes.event[link] > 0
    for link in range(len(watched)):
        counts = is_modelled[link] & watched[link]
        modelled += counts
        seasoned += counts & ~young[link]
    for link in range(len(watched)):
        watched[link] &= ((modelled == 0) | is_modelled[link]) & ((seasoned == 0) | ~young[link])
        count += watched[link]
    return count, modelled > 0


@step
def measure_q(changes: Changes, axes: Floats, event: float, scratch: Scratch, found: Any) -> None:
    """All links share one scale, since a flow matters as much on any, unless a habit calls for a larger."""
    for link in range(len(scratch.sizes)):
        scratch.weight[link] = event / changes.event[link]
    for link in range(len(scratch.sizes)):
        size = changes.residual[link] * scratch.weight[link]
        scratch.sizes[link] = size if scratch.watched[link] else 0.0
    found["q"], found["leader"] = _damped_squares(axes, Q_DAMPING, scratch)
    found["largest_term"] = scratch.sizes[found["leader"]]
    # A link whose events are over twice as large as those of the others has little say in theirs.
    for link in range(len(scratch.sizes)):
        scratch.spare[link] *= smaller(1.0, 2 * scratch.weight[link]) ** 2
    for link in range(len(scratch.sizes)):
        scratch.sizes[link] = scratch.spare[link] ** 2
    found["common_q"] = dot(scratch.spare, scratch.spare) + scratch.sizes[_largest_of(scratch.sizes)]


@step
def measure_jump(
    changes: Changes, norms: Norms, hour: int, axes: Floats, scratch: Scratch, found: Any
) -> None:
    """What is new in the window, with each link in its own steps, so that small ones count as much."""
    habit = norms.habit[hour]
    for link in range(len(habit)):
        unit = (norms.rare_step[link] + HOUR_WEIGHT * habit[link]) * changes.growth[link]
        size = nearer(MARGIN * changes.residual[link], changes.move[link]) / unit
        scratch.sizes[link] = size if scratch.watched[link] & changes.is_news[link] else 0.0
    squares, found["jumper"] = _damped_squares(axes, JUMP_DAMPING, scratch)
    # On a wide network the mean alone would be so steady that any drift alarmed, and no one link could.
    jump = math.sqrt(squares / found["links"] + scratch.sizes[found["jumper"]] / FEWEST_LINKS)
    found["jump"] = smaller(jump, _LARGEST)


@step
def _damped_squares(axes: Floats, damping: float, scratch: Scratch) -> tuple[float, int]:
    """Puts what the components leave of the sizes in `spare`, and its squares in `sizes`.

    Returns their sum, and the link with the largest.
    """
    sizes, left = scratch.sizes, scratch.spare
    project(axes, sizes, left)
    for link in range(len(sizes)):
        size = sizes[link] - damping * left[link]
        left[link] = size if scratch.watched[link] else 0.0
    for link in range(len(sizes)):
        sizes[link] = left[link] * left[link]
    return dot(left, left), _largest_of(sizes)


@step
def measure_strays(
    changes: Changes, norms: Norms, hour: int, scale: float, scratch: Scratch, found: Any
) -> None:
    """The largest residual on its link's own scale, on which it has one law whatever the link carries."""
    habit = norms.habit[hour]
    for link in range(len(habit)):
        size = abs(changes.residual[link]) / (habit[link] * changes.growth[link] + scale / 2)
        scratch.sizes[link] = size if scratch.watched[link] & changes.is_news[link] else 0.0
    found["strayer"] = _largest_of(scratch.sizes)
    found["stray"] = smaller(scratch.sizes[found["strayer"]], _LARGEST)


@step
def place_point(
    changes: Changes,
    norms: Norms,
    hour: int,
    watched: Flags,
    is_modelled: Flags,
    earlier: NDArray[np.int8],
    point: Floats,
) -> None:
    """A link that cannot be judged takes an earlier point of its own, or the window would seem too calm."""
    habit = norms.habit[hour]
    for link in range(len(point)):
        size = squash(changes.residual[link], CALM_RESIDUAL * habit[link] * changes.growth[link])
        stand_in = earlier[link] * (1 / PARTS) * is_modelled[link]
        point[link] = size if watched[link] & changes.is_news[link] else stand_in


@step
def measure_faults(links: LinkVerdicts, row: int, norms: Norms, scratch: Scratch, found: Any) -> None:
    """Young links and old faults are left out."""
    surprise, lasted, young, count = links.surprise[row], links.lasted[row], links.young[row], 0
    for link in range(len(surprise)):
        size, counts = surprise[link], scratch.watched[link] & ~young[link] & (lasted[link] < NEWS)
        scratch.sizes[link] = smaller(_LARGEST, np.float64(size)) if counts else 0.0
        count += counts
    found["surpriser"] = _largest_of(scratch.sizes)
    found["surprise"] = scratch.sizes[found["surpriser"]] if count else math.nan
    found["hard_link"] = _newest_hard_fault(links.hard[row], lasted, norms.middle)


@step
def _largest_of(sizes: Floats) -> int:
    """The first link with the largest of these sizes, which must be 0 or more."""
    # Such numbers are in the same order as their bits, and integers are compared many at once.
    bits, best, first = sizes.view(np.int64), 0, len(sizes) - 1
    for link in range(len(bits)):
        best = max(best, bits[link])
    for link in range(len(bits)):
        first = min(first, link if bits[link] == best else len(bits))
    return first


@step
def _newest_hard_fault(hard: Flags, lasted: NDArray[np.int32], usual_load: Floats) -> int:
    """Of those that began together, the one on the busiest link."""
    count, newest, least, load = 0, NOBODY, NEWS, np.inf
    for link in range(len(hard)):
        count += hard[link]
    for link in range(len(hard) if count else 0):
        if hard[link] and (lasted[link] < least or (lasted[link] == least and usual_load[link] > load)):
            newest, least, load = link, lasted[link], usual_load[link]
    return newest
