"""Saturation: a load that has stopped moving, as it does on a full link or behind a policer."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import BRIEF, FLAT, LEAST_CHANGE, MARGIN
from linklens.detect.adaptive.links.arithmetic import change, larger
from linklens.detect.adaptive.links.clock import Moment
from linklens.detect.adaptive.links.records import FLATNESS, Records


class Plateaus(NamedTuple):
    # The load at which the link has stayed, and for how long.
    load: Floats
    seconds: Floats
    # That span as a multiple of the link's record.
    surprise: Floats


def new_plateaus(links: int) -> Plateaus:
    return Plateaus(*np.zeros((3, links)))


@step
def measure(plateaus: Plateaus, records: Records, now: Moment, load: Floats, baseline: Floats) -> None:
    """The very same number again proves nothing: it comes from a coarse gauge or a stuck poller.

    Nor does a steady load that is just what was expected.
    """
    heights, seconds, habit = plateaus.load, plateaus.seconds, records.habit[FLATNESS]
    for link in range(len(load)):
        value, height = load[link], heights[link]
        has_left = abs(value - height) > FLAT * abs(height)
        longer = seconds[link] + (now.window_seconds if abs(value - height) > 0 else 0.0)
        seconds[link] = 0.0 if has_left else longer
        heights[link] = value if has_left else height
    least = max(2 * BRIEF, 3 * now.window_seconds)
    for link in range(len(load)):
        surprise = larger(0.0, seconds[link] / (MARGIN * habit[link] + least))
        plateaus.surprise[link] = surprise if abs(change(load[link], baseline[link])) > LEAST_CHANGE else 0.0
