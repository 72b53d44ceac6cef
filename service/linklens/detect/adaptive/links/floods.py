"""Loads far past anything that a link has carried."""

from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import BRIEF, ERRATIC, FLOOD, LONG, MAJOR, MARGIN, NEGLIGIBLE
from linklens.detect.adaptive.links.arithmetic import larger, largest_of
from linklens.detect.adaptive.links.clock import Moment
from linklens.detect.adaptive.links.records import FLOOD_PEAK, PEAK, Records


class Floods(NamedTuple):
    # The most that the link has carried outside a flood.
    peak: Floats
    # The highest load of a burst past the peak, its age, and for how long it has been above the flood line.
    burst: Floats
    burst_seconds: Floats
    seconds: Floats
    # The load that the newest window adds to the record.
    settled: Floats
    is_flooded: Flags


def new_floods(links: int) -> Floods:
    return Floods(
        peak=np.full(links, np.nan),
        burst=np.zeros(links),
        burst_seconds=np.zeros(links),
        seconds=np.zeros(links),
        settled=np.zeros(links),
        is_flooded=np.zeros(links, np.bool_),
    )


@step
def measure(
    floods: Floods, records: Records, now: Moment, load: Floats, forecast: Floats, busy: Flags, wander: Floats
) -> None:
    worst, today = records.worst[PEAK], records.today[PEAK]
    for link in range(len(load)):
        floods.peak[link] = larger(worst[link], today[link])
    for link in range(len(load)):
        floods.settled[link] = load[link]
    largest = -1.0
    for link in range(len(load)):
        if (load[link] > floods.peak[link]) | (floods.burst_seconds[link] > 0):
            largest = largest if largest >= 0 else largest_of(forecast)
            # An idle link has no peak to speak of, so it takes its scale from the network.
            line = larger(
                flood_line_of(floods.peak[link], records.habit[FLOOD_PEAK, link]),
                0.0 if busy[link] else NEGLIGIBLE * largest,
            )
            _follow_burst(floods, link, now, load[link], line)
            # A spike is no flood. One on a steady link, which the whole network feels, is given less time.
            is_urgent = floods.burst[link] > MAJOR * largest and wander[link] <= ERRATIC
            floods.is_flooded[link] = floods.seconds[link] >= (2 * BRIEF // 3 if is_urgent else BRIEF)


@step
def flood_line_of(peak: Any, usual_flood: Any) -> Any:
    """The load above which a link is flooded. Floods on two days make a habit, but only of their size."""
    return np.maximum(FLOOD * peak, MARGIN * usual_flood)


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
