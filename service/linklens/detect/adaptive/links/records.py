"""The worst that each link has shown of a symptom, day by day, over the last weeks."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import MEMORY
from linklens.detect.adaptive.links.arithmetic import Table, either, larger
from linklens.detect.settings import DAY

# The symptoms. Rises and drops each have a record for each of the three spans of a shift.
RISES, DROPS = 0, 3
# Seconds at one load, and without a reading.
FLATNESS, GAP = 6, 7
# Loads outside floods.
PEAK = 8
_SYMPTOMS = 9


class Records(NamedTuple):
    # [symptoms, days, links], the newest day first.
    past: Table
    # [symptoms, links]: today's worst so far.
    today: Table
    # [symptoms, links]: the worst day, and the second worst. What happened once may have been a fault,
    # and what happened twice is a habit. Both are unknown until there are enough days.
    worst: Table
    habit: Table


def new_records(links: int) -> Records:
    past = np.full((_SYMPTOMS, MEMORY // DAY, links), np.nan, np.float32)
    return Records(past, *np.full((3, _SYMPTOMS, links), np.nan, np.float32))


@step
def note(records: Records, symptom: int, sizes: Floats, sign: float, wanted: Flags) -> None:
    """Note the part of `sizes` that has this sign."""
    today = records.today[symptom]
    for link in range(len(sizes)):
        before, size = today[link], larger(np.float32(sign * sizes[link]), np.float32(0))
        worst = larger(either(before, size), size)
        today[link] = worst if wanted[link] else before


@step
def make_habit(records: Records, symptom: int, link: int, size: float) -> None:
    records.past[symptom, :2, link] = size
    records.worst[symptom, link] = records.habit[symptom, link] = size
