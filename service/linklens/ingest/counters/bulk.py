"""Turns a whole history of samples into windows at once, by the rules of the live feeds."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.counters.arrivals import blank_arrivals, follow
from linklens.ingest.counters.grid import touched_windows, window_means
from linklens.ingest.counters.identity import AGREEMENT, Identities
from linklens.ingest.counters.judge import blank_memory
from linklens.ingest.counters.ledger import count_outcomes
from linklens.ingest.counters.naming import Naming
from linklens.ingest.counters.rates import RateReader, in_order, port_limits, unknown_ports
from linklens.ingest.counters.readings import NEVER, Judged, Readings, joined
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.facts import LinkFacts, Port, facts_of, take_reports
from linklens.ingest.limits import MAX_CELLS
from linklens.ingest.samples import Drop, Kind, Meter, Samples, drop_counts, meter_of, out_of_range
from linklens.ingest.table import Table

logger = logging.getLogger(__name__)


def readings_to_table(
    links: Sequence[str],
    link_index: NDArray[np.integer],
    times_ms: NDArray[np.int64],
    values: NDArray[np.float64],
    window_seconds: int,
    kind: Kind = "gauge",
    step_ms: int | None = None,
) -> tuple[Table, Counter[Drop]]:
    """Windows from one series per link, in any order, and what was dropped. NaN is an empty cell.

    A gauge's row covers `step_ms` from its time; the default is the link's median step. Rows that come
    once a window keep their values, also off the grid. A counter has 32 bits if all its values fit.
    """
    readings = Readings(
        np.asarray(link_index, np.int32), np.asarray(times_ms, np.int64), np.asarray(values, np.float64)
    )
    highest = np.zeros(len(links))
    np.fmax.at(highest, readings.series, readings.values)
    # A counter that never nears 2³² has not wrapped there, whatever its width.
    narrow = (highest >= 2**31) & (highest < 2**32)
    meter = np.where(narrow, meter_of(kind, 32), meter_of(kind, 64)).astype(np.int8)
    readings, first, dropped = _prepare(readings, meter)
    link, devices = np.arange(len(links), dtype=np.int32), np.full(len(links), -1, np.int32)
    ports = unknown_ports(len(links))
    reader = RateReader(link, meter, first, window_seconds * 1000, ports, lambda: devices, fixed_poll=True)
    memory = blank_memory(len(links))
    memory["bits"][highest >= 2**32] = 64
    judged = _judge(reader, readings, memory, step_ms)
    return _to_table(tuple(links), link, judged, window_seconds), dropped + count_outcomes(judged.outcome)


def samples_to_table(
    samples: Samples, window_seconds: int, earlier: Collection[str] = ()
) -> tuple[Table, Counter[Drop]]:
    """Windows from a feed's samples, with links sorted by name, and what was dropped.

    `earlier` are the links of the history before these samples, which keep their names.
    """
    naming, keys = Naming(), {key: key for key in samples.series}
    naming.adopt(earlier)
    series = SeriesTable(list(keys), [getattr(key, "labels", None) for key in keys.values()], naming)
    rows = np.array([series.rows[key] for key in samples.series], np.int32)[samples.index]
    readings, first, dropped = _prepare(Readings(rows, samples.times, samples.values), series.meter)
    agreement, window_ms, known = np.zeros(len(series), AGREEMENT), window_seconds * 1000, set(naming.names)
    identities = Identities(series, first, blank_memory(len(series)), agreement, window_ms, earlier)
    seniors = identities.settle(readings)
    if apart := sorted(naming.names - known):
        logger.warning("series of one name disagree, and are kept apart: %s", ", ".join(apart[:10]))

    ports: dict[str, Port] = {}
    newest = np.full(len(series), -1)
    np.maximum.at(newest, readings.series, readings.times)
    take_reports(ports, [*series.descriptions(range(len(series)), newest), *samples.reports], naming.name)
    limits = port_limits(ports.get(name, {}) for name in series.links)
    reader = RateReader(series.link, series.meter, first, window_ms, limits, series.devices, fixed_poll=True)
    judged = _judge(reader, readings, identities.memory, None)
    judged.withhold(identities.undecided(seniors)[1], seniors, first)

    columns = {name: column for column, name in enumerate(sorted(series.links))}
    column = np.array([columns[name] for name in series.links], np.int32)[series.link]
    table = _to_table(tuple(columns), column, judged, window_seconds)
    facts = {name: facts_of(ports[name]) for name in columns if name in ports}
    table.facts = {name: each for name, each in facts.items() if each != LinkFacts()}
    return table, dropped + count_outcomes(judged.outcome) + samples.dropped


def _prepare(
    readings: Readings, meter: NDArray[np.int8]
) -> tuple[Readings, NDArray[np.int64], Counter[Drop]]:
    """The readings that can be used, in order, the first time of each series, and what was dropped."""
    refused = out_of_range(readings.values)
    dropped = drop_counts({Drop.OUT_OF_RANGE: int(refused.sum())})
    if (unknown := refused | np.isnan(readings.values)).any():
        readings = readings._replace(values=np.where(unknown, np.nan, readings.values))
        readings = readings.take(~unknown | (meter == Meter.GAUGE)[readings.series])
    if (meter != Meter.GAUGE).any():
        is_set_back, breaks, _ = follow(blank_arrivals(len(meter)), meter, readings)
        if len(breaks.times):
            dropped[Drop.CLOCK_STEP] += int(is_set_back.sum())
            readings = joined([readings.take(~is_set_back), breaks])
    first = np.full(len(meter), NEVER)
    np.minimum.at(first, readings.series, readings.times)
    readings, _, repeats = in_order(readings, meter)
    return readings, first, dropped + count_outcomes(repeats)


def _judge(reader: RateReader, readings: Readings, memory: NDArray[np.void], step_ms: int | None) -> Judged:
    link, meter, window_ms = reader.link, reader.meter, reader.window_ms
    if (meter == Meter.GAUGE).any():
        # Their times are about to be rounded in place, and may still be the caller's.
        readings = readings._replace(times=readings.times.copy())
    offsets = np.searchsorted(readings.series, np.arange(len(link) + 1, dtype=np.int32))
    for series in np.flatnonzero(meter == Meter.GAUGE):
        times = readings.times[offsets[series] : offsets[series + 1]]
        memory["poll"][series] = _settle_gauge_times(times, window_ms, step_ms)
    return reader.read(readings, memory).judged


def _to_table(
    links: tuple[str, ...], column: NDArray[np.int32], judged: Judged, window_seconds: int
) -> Table:
    intervals, window_ms = judged.known(), window_seconds * 1000
    most = MAX_CELLS // max(len(links), 1)
    windows = touched_windows(intervals, window_ms, most + 1)
    if len(windows) > most:
        raise ValueError(
            f"{len(links):,} links over more than {most:,} windows of {window_seconds} s are past the limit "
            f"of {MAX_CELLS:,} values: use longer windows, fewer links or a shorter period"
        )
    times, values = window_means(intervals, column, len(links), windows, window_ms)
    return Table(links, times, values, window_seconds)


def _settle_gauge_times(times: NDArray[np.int64], window_ms: int, step_ms: int | None) -> int:
    """Return one gauge's step. If its rows are windows already, round their sorted times down in place."""
    if step_ms is None:
        steps = np.diff(times)
        step_ms = int(np.quantile(steps, 0.5, method="lower")) if len(steps) else window_ms
    if abs(step_ms - window_ms) > window_ms / 100 or not np.diff(times // window_ms).all():
        return step_ms
    times -= times % window_ms
    return window_ms
