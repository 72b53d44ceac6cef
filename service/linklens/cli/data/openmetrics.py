"""Writes a network's history as the series that scraping would have stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl
from prometheus_client.openmetrics.exposition import generate_latest

from linklens.api import series
from linklens.arrays import Floats, Integers
from linklens.cli.data.spooled_history import History

# A query sees a point for five minutes, so a longer window needs several.
_LOOKBACK_SECONDS = 300
_POINTS_PER_WRITE = 50_000

# A name, labels, times and values.
_Series = tuple[str, dict[str, str], Integers, Floats]


@dataclass(frozen=True)
class Timeline:
    """Places windows in Prometheus's time: `shift` seconds later, and only before `end`."""

    window_seconds: int
    shift: int
    end: int

    def points(self, times: Integers, values: Floats) -> Iterator[pl.DataFrame]:
        """Columns of value and time, a bounded number at once."""
        offsets = np.arange(0, self.window_seconds, _LOOKBACK_SECONDS) + self.shift
        size = max(1, _POINTS_PER_WRITE // len(offsets))
        for row in range(0, len(times), size):
            moments = np.add.outer(times[row : row + size], offsets).ravel()
            repeated = np.repeat(values[row : row + size], len(offsets))
            kept = (moments < self.end) & ~np.isnan(repeated)
            yield pl.DataFrame({"value": repeated[kept], "time": moments[kept]})


def write_history(file: BinaryIO, history: History, timeline: Timeline) -> None:
    family = None
    for name, labels, times, values in _all_series(history, timeline.shift):
        heading, identity = _spelling(name, {"network": history.network, **labels})
        if name != family:
            family = name
            file.write(heading.encode())
        for points in timeline.points(times, values):
            points.insert_column(0, pl.Series("series", [identity]).new_from_index(0, len(points)))
            file.write(points.write_csv(include_header=False, separator=" ", quote_style="never").encode())
    file.write(b"# EOF\n")


def _spelling(name: str, labels: dict[str, str]) -> tuple[str, str]:
    """The heading of a series, and its name with labels. The library is too slow for a million points."""
    families = series.Families([name])
    families.add(labels, [(name, 0)])
    text: bytes = generate_latest(families)  # type: ignore[no-untyped-call]
    *heading, sample, _end = text.decode().removesuffix("\n").split("\n")
    return "\n".join([*heading, ""]), sample.rpartition(" ")[0]


def _all_series(history: History, shift: int) -> Iterator[_Series]:
    """The series of one name come together, as OpenMetrics demands."""
    times = history.times
    whole_network = history.gauges | {
        "alpha": np.full(len(times), history.alpha),
        "windows": np.arange(1.0, len(times) + 1),
        "alarms": np.cumsum(history.gauges["alarm"]),
    }
    for name, values in whole_network.items():
        yield name, {}, times, values
    *_, deviations = history.link_gauges.values()
    peaks = np.fmax(np.fmax.reduce(deviations), -np.fmin.reduce(deviations))
    columns = np.argsort(-peaks, kind="stable")[: series.MAX_LINKS_PER_NETWORK]
    for name, matrix in history.link_gauges.items():
        for column in columns:
            yield name, {"link": history.links[column]}, times, matrix[:, column]
    yield from sorted(_incident_series(history, shift), key=lambda each: each[0])


def _incident_series(history: History, shift: int) -> Iterator[_Series]:
    """Each incident is open from its first alarm through its last, and closed in the next stored window."""
    for incident in history.incidents:
        first, last = history.times.searchsorted([incident.start, incident.last_alarm + 1])
        times = history.times[first : last + 1]
        is_open = incident.open | (times <= incident.last_alarm)
        labels, ones = {"incident": str(incident.id)}, np.ones(len(times))
        yield "incident_open", labels, times, ones * is_open
        yield "incident_start_timestamp_seconds", labels, times, ones * (incident.start + shift)
        yield "incident_info", labels | series.incident_description(incident), times, ones
        yield "incident_cause", labels | series.incident_cause(incident), times, ones
