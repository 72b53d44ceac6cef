"""Links that carry nothing, and links that report nothing."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.compiled import step
from linklens.detect.adaptive.constants import BRIEF, LONG, NEGLIGIBLE
from linklens.detect.adaptive.links.arithmetic import Table
from linklens.detect.adaptive.links.clock import Moment
from linklens.detect.adaptive.links.records import GAP, Records
from linklens.detect.adaptive.links.season import Season


class Silences(NamedTuple):
    # The link's load in its quiet hours, and whether the newest window has next to nothing of that.
    quiet: Floats
    is_silent: Flags
    # The seconds of the present silence in which traffic was due, and of one that has just ended.
    seconds: Floats
    ended: Floats
    # The seconds of the last weeks in which traffic was due, and those of them in which there was none.
    due: Floats
    lapsed: Floats
    # For how long it falls silent in four weeks at busy hours, and the longest silence that is no fault.
    pause: Floats
    allowed: Floats
    # For how long there has been no reading while other links had one.
    gap: Floats


def new_silences(links: int) -> Silences:
    return Silences(
        quiet=np.zeros(links),
        is_silent=np.zeros(links, np.bool_),
        seconds=np.zeros(links),
        ended=np.zeros(links),
        due=np.zeros(links),
        lapsed=np.zeros(links),
        pause=np.zeros(links),
        allowed=np.full(links, np.inf),
        gap=np.zeros(links),
    )


@step
def measure(silences: Silences, season: Season, level: Floats, now: Moment, load: Floats) -> None:
    quiet, is_silent, seconds, shape = (
        silences.quiet,
        silences.is_silent,
        silences.seconds,
        season.shape[now.slot],
    )
    for link in range(len(load)):
        quiet[link] = season.quiet[link] * level[link]
    for link in range(len(load)):
        is_silent[link] = abs(load[link]) <= NEGLIGIBLE * quiet[link]
    for link in range(len(load)):
        before, is_back = seconds[link], abs(load[link]) > NEGLIGIBLE * quiet[link]
        longer = before + (now.window_seconds if is_silent[link] & (shape[link] > 0) else 0.0)
        silences.ended[link] = before if is_back else 0.0
        seconds[link] = 0.0 if is_back else longer
    _measure_gaps(silences.gap, now, load)


@step
def tell_pauses(silences: Silences, season: Season, now: Moment, out: Table) -> None:
    """A window that is still open may lie in a day that is not planned yet, such as an idle Saturday."""
    busy, usual = season.busy[now.slot], season.usual[now.sort, now.slot]
    for link in range(len(out)):
        out[link] = silences.pause[link] if busy[link] & (not usual[link] <= 0) else np.inf


@step
def is_down(silences: Silences, link: int) -> bool:
    return bool(silences.is_silent[link] & (silences.seconds[link] > silences.allowed[link]))


@step
def is_missing(silences: Silences, records: Records, link: int, now: Moment) -> bool:
    """A collector's restart, or a few lost polls, are over sooner."""
    return bool(silences.gap[link] >= 2 * (records.habit[GAP, link] + max(BRIEF, now.window_seconds)))


@step
def learn(silences: Silences, season: Season, now: Moment, down: Flags, wanted: Flags) -> None:
    """An outage of a reliable link is no lapse, or it would hide the next."""
    shape = season.shape[now.slot]
    for link in range(len(wanted)):
        silences.due[link] += now.window_seconds if wanted[link] & (shape[link] > 0) & ~down[link] else 0.0
    for link in range(len(wanted)):
        ended = silences.ended[link]
        is_lapse = ~down[link] | (silences.allowed[link] > LONG)
        silences.lapsed[link] += ended if wanted[link] & is_lapse else 0.0


@step
def _measure_gaps(gap: Floats, now: Moment, load: Floats) -> None:
    readings = 0
    for link in range(len(load)):
        readings += load[link] == load[link]
    seconds = now.window_seconds if readings else 0
    for link in range(len(load)):
        longer = gap[link] + seconds
        gap[link] = 0.0 if load[link] == load[link] else longer
