"""Loads far past anything that a link has carried."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import FLOOD, LONG, NEGLIGIBLE
from linklens.detect.adaptive.links.arithmetic import larger
from linklens.detect.adaptive.links.clock import Moment
from linklens.detect.adaptive.links.records import FLOOD_PEAK, PEAK, Records


class Floods(NamedTuple):
    # The most that the link has carried outside a flood, or in two of them.
    peak: Floats
    # The highest load of a burst past the peak, its age, and for how long it has been above the flood line.
    burst: Floats
    burst_seconds: Floats
    seconds: Floats
    # The load that the newest window adds to the record.
    settled: Floats


def new_floods(links: int) -> Floods:
    return Floods(np.full(links, np.nan), *np.zeros((4, links)))


@step
def measure(
    floods: Floods, records: Records, now: Moment, load: Floats, forecast: Floats, busy: Flags
) -> None:
    worst, today, habit = records.worst[PEAK], records.today[PEAK], records.habit[FLOOD_PEAK]
    for link in range(len(load)):
        floods.peak[link] = larger(larger(worst[link], today[link]), habit[link])
    for link in range(len(load)):
        floods.settled[link] = load[link]
    largest = -1.0
    for link in range(len(load)):
        if (load[link] > floods.peak[link]) | (floods.burst_seconds[link] > 0):
            largest = largest if largest >= 0 else _largest(forecast)
            # An idle link has no peak to speak of, so it takes its scale from the network.
            line = larger(FLOOD * floods.peak[link], 0.0 if busy[link] else NEGLIGIBLE * largest)
            _follow_burst(floods, link, now, load[link], line)


@step
def _follow_burst(floods: Floods, link: int, now: Moment, load: float, line: float) -> None:
    """A burst raises the peak only when it has turned out to be no flood, or a flood could creep up."""
    if load != load:
        return
    highest = larger(floods.burst[link], load)
    floods.seconds[link] = floods.seconds[link] + now.window_seconds if load > line else 0.0
    if load > line or (load > floods.peak[link] and floods.burst_seconds[link] < LONG):
        floods.burst[link], floods.settled[link] = highest, 0.0
        floods.burst_seconds[link] += now.window_seconds
    else:
        floods.burst[link], floods.settled[link], floods.burst_seconds[link] = 0.0, highest, 0.0


@step
def _largest(loads: Floats) -> float:
    largest = 0.0
    for link in range(len(loads)):
        largest = larger(largest, loads[link])
    return largest
