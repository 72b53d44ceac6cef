"""The model behind families: each has a centre, and its members scatter around it alike in all directions.

Centres have a Gaussian prior and are integrated out, so a family's evidence depends only on the number of
its members and the squared length of their sum. The scatter is fixed. If each family had its own, one loose
family would take in all that is new.
"""

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.triage.patterns import Pattern, Patterns, products

# The mean squared distance of a unit pattern from its family's centre. At twice this, flows that share
# most of their links fall together, and a mute would hide both.
SCATTER = 0.05
# A family varies along about this many directions. The number of links in its place would make families
# depend on links that they never touch.
DIMENSIONS = 8
# Of the concentration's exponential prior. It is vague: a few dozen incidents outweigh it.
MEAN_CONCENTRATION = 10.0


def evidence_terms(counts: Integers) -> Floats:
    """A family's log evidence is `offset + slope * squared length of its sum`.

    Gives rows of offsets and slopes, by count of members. What is the same in every partition is left out.
    """
    variance, ratio = SCATTER / DIMENSIONS, (1 - SCATTER) / SCATTER
    growth = 1 + counts * ratio
    return np.stack([-DIMENSIONS / 2 * np.log(growth), ratio / (2 * variance * growth)])


def likeliest_family(
    pattern: Pattern, centres: Patterns, counts: Integers, concentration: float
) -> int | None:
    """The row of the family that a new pattern most probably joins, or None if it founds one."""
    counts = np.append(counts, 0)
    squares = np.append((centres["weight"].astype(np.float64) ** 2).sum(axis=1), 0.0) * counts**2
    overlaps = np.append(products(pattern[None], centres)[0], 0.0) * counts
    (offset, slope), (next_offset, next_slope) = evidence_terms(counts), evidence_terms(counts + 1)
    gain = next_offset + next_slope * (squares + 2 * overlaps + 1) - offset - slope * squares
    best = int(np.argmax(gain + np.log(np.where(counts, counts, concentration))))
    return best if best < len(centres) else None
