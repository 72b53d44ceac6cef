"""Turns a whole history of samples into windows at once, by the rules of the live feeds."""

import logging
from collections import Counter
from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.counters.grid import touched_windows
from linklens.ingest.counters.naming import Naming
from linklens.ingest.counters.rates import Counters, port_limits
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.facts import LinkFacts, Port, facts_of, take_reports
from linklens.ingest.limits import MAX_CELLS
from linklens.ingest.samples import Drop, Meter, Samples
from linklens.ingest.table import Table

logger = logging.getLogger(__name__)

# In Unix seconds. Nothing in a history is from the future.
_AFTERWARDS = 2.0**40


def samples_to_table(
    samples: Samples,
    window_seconds: int,
    earlier: Collection[str] = (),
    step_ms: int | None = None,
    wide: Collection[str] = (),
    carries: Callable[[str], float | None] | None = None,
) -> tuple[Table, Counter[Drop]]:
    """Windows with the links sorted by name, and what was dropped.

    `earlier` are the links of the history before these samples, which keep their names. A gauge's reading
    covers `step_ms`, or else its median step. If it comes once a window, it keeps its value off the grid too.
    The counters in `wide` are known not to wrap at 2³². `carries` gives a link's stored load in bit/s.
    """
    naming, keys = Naming(), list(dict.fromkeys(samples.series))
    naming.adopt(earlier)
    series, known = SeriesTable(keys, [getattr(key, "labels", None) for key in keys], naming), {*naming.names}
    counters, ports = Counters(window_seconds, series, fixed_poll=True), dict[str, Port]()
    readings = counters.without_stops(counters.admit(samples, _AFTERWARDS)[0])
    readings, memory = counters.in_order(readings, _AFTERWARDS), counters.state.memory
    memory["bits"][[series.rows[key] for key in wide]] = 64
    if len(gauges := np.flatnonzero(series.meter == Meter.GAUGE)):
        # Their times are about to be rounded in place, and may still be the caller's.
        readings = readings._replace(times=readings.times.copy())
        times = np.split(readings.times, readings.offsets(len(series))[1:])
        memory["poll"][gauges] = [
            _settle_gauge_times(times[row], counters.window_ms, step_ms) for row in gauges
        ]

    def limits(links: Collection[str]) -> NDArray[np.void]:
        # Only now is it known which ports are kept apart.
        take_reports(ports, [*counters.descriptions(range(len(series))), *samples.reports], naming.name)
        found = port_limits(ports.get(name, {}) for name in links)
        if carries:
            found["carries"] = np.array(list(map(carries, links)), float) / 8000
        return found

    judged = counters.read(readings, limits, earlier).judged
    if apart := sorted(naming.names - known):
        logger.warning("series of one name disagree, and are kept apart: %s", ", ".join(apart[:10]))
    counters.count(judged.intervals.series, judged.intervals.end, judged.outcome, _AFTERWARDS)
    intervals, most = judged.known(), MAX_CELLS // max(len(series.links), 1)
    if len(windows := touched_windows(intervals, counters.window_ms, most + 1)) > most:
        raise ValueError(
            f"{len(series.links):,} links over more than {most:,} windows of {window_seconds} s are past the "
            f"limit of {MAX_CELLS:,} values: use longer windows, fewer links or a shorter period"
        )
    table = counters.table(intervals, windows)
    facts = {name: facts_of(ports[name]) for name in series.links if name in ports}
    table.facts = {name: each for name, each in facts.items() if each != LinkFacts()}
    return table, counters.dropped


def _settle_gauge_times(times: NDArray[np.int64], window_ms: int, step_ms: int | None) -> int:
    """Return one gauge's step. If its rows are windows already, round their sorted times down in place."""
    if step_ms is None:
        steps = np.diff(times)
        step_ms = int(np.quantile(steps, 0.5, method="lower")) if len(steps) else window_ms
    if abs(step_ms - window_ms) > window_ms / 100 or not np.diff(times // window_ms).all():
        return step_ms
    times -= times % window_ms
    return window_ms
