"""Loads far past anything that a link has carried."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import step
from linklens.detect.adaptive.constants import BRIEF, ERRATIC, FLOOD, LONG, MAJOR, NEGLIGIBLE, SEASON_DAYS
from linklens.detect.adaptive.links.arithmetic import larger, largest_of
from linklens.detect.adaptive.links.clock import Moment
from linklens.detect.adaptive.links.records import PEAK, Records
from linklens.detect.faults import Fault
from linklens.detect.settings import DAY

_RISE = Fault.RISE.value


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
    # When the last burst passed the flood line, and how many in a row have done so at that time of day.
    began: Integers
    punctual: Integers


def new_floods(links: int) -> Floods:
    return Floods(
        peak=np.full(links, np.nan),
        burst=np.zeros(links),
        burst_seconds=np.zeros(links),
        seconds=np.zeros(links),
        settled=np.zeros(links),
        is_flooded=np.zeros(links, np.bool_),
        began=np.zeros(links, np.int64),
        punctual=np.zeros(links, np.int64),
    )


@step
def measure(
    floods: Floods,
    records: Records,
    now: Moment,
    load: Floats,
    forecast: Floats,
    busy: Flags,
    wander: Floats,
    fault: NDArray[np.int8],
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
            line = larger(FLOOD * floods.peak[link], 0.0 if busy[link] else NEGLIGIBLE * largest)
            if load[link] > line and floods.seconds[link] == 0:
                _note_start(floods, link, now)
            line = line if floods.punctual[link] < SEASON_DAYS else np.inf
            _follow_burst(floods, link, now, load[link], line, fault[link] == _RISE)
            # A spike is no flood. One on a steady link, which the whole network feels, is given less time.
            is_urgent = floods.burst[link] > MAJOR * largest and wander[link] <= ERRATIC
            floods.is_flooded[link] = floods.seconds[link] >= (2 * BRIEF // 3 if is_urgent else BRIEF)


@step
def _note_start(floods: Floods, link: int, now: Moment) -> None:
    """No flood becomes a habit by coming often. One that keeps to the clock is a job, and raises the peak."""
    since = now.time - floods.began[link]
    if since > 2 * LONG:
        is_punctual = (since + LONG) % DAY <= 2 * LONG and floods.punctual[link] < SEASON_DAYS
        floods.began[link], floods.punctual[link] = now.time, floods.punctual[link] + 1 if is_punctual else 0


@step
def _follow_burst(floods: Floods, link: int, now: Moment, load: float, line: float, is_rising: bool) -> None:
    """A burst raises the peak only when it has turned out to be no flood, or a flood could creep up."""
    if load != load:
        return
    highest = (
        0.0 if floods.seconds[link] >= 2 * BRIEF // 3 and load <= line else larger(floods.burst[link], load)
    )
    floods.seconds[link] = floods.seconds[link] + now.window_seconds if load > line else 0.0
    if load > line or (load > floods.peak[link] and (is_rising or floods.burst_seconds[link] < LONG)):
        floods.burst[link], floods.settled[link] = highest, 0.0
        floods.burst_seconds[link] += now.window_seconds
    else:
        floods.burst[link], floods.settled[link], floods.burst_seconds[link] = 0.0, highest, 0.0
