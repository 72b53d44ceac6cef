"""Reads history from a Prometheus server, as the links and rates that its remote write would give.

A range query answers at its own steps, each with the last sample of up to five minutes before. Taken at
face value, a counter would seem to stall and jump. So every query also asks when each sample was scraped,
and the samples go through the live feed's arithmetic at their true times.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.choice import LinkChoice
from linklens.ingest.counters.bulk import samples_to_table
from linklens.ingest.facts import PortSeries, Report
from linklens.ingest.limits import MAX_CELLS, MAX_SERIES
from linklens.ingest.protocols.prometheus_api import Prometheus, PrometheusError
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import OCTETS, Drop, LabelledKey, Samples, key_link, key_meter, key_part
from linklens.ingest.table import Part, Table
from linklens.naming.units import BITS_PER_SECOND

logger = logging.getLogger(__name__)

# Prometheus refuses more points than this for one series.
MAX_POINTS = 11_000
# Far below the server's own limit of 50 million, and about 100 MB once parsed.
_POINTS_PER_PAGE = 500_000
# Ten samples place a window's edges well. Beyond a minute, samples would slip between the look-backs.
_STEPS_PER_WINDOW = 10
_LONGEST_STEP_MS = 60_000
# Converting this many samples takes about a gigabyte.
_POINTS_PER_STRETCH = 8_000_000
# A stretch's first and last windows need samples from beyond it: some polls of even a slow poller.
_MARGIN_MS = 1_800_000
_MOST_MARGIN_STEPS = 1000
# A port's speed and state are looked up this often in a stretch, since any one look can fall into a gap.
_LOOKS_AT_PORTS = 8
# VictoriaMetrics refuses a query of over 16 KiB, and ours hold their selector twice.
_LONGEST_SELECTOR = 6000
_TIME_LABEL = "linklens_sample_time"

Labels = dict[str, str]
Identity = frozenset[tuple[str, str]]
_Wanted = TypeVar("_Wanted", LabelledKey, PortSeries)


class _Target(NamedTuple):
    """The wanted series of a metric, by their labels. The selector brings `size`, which may be more."""

    selector: str
    size: int
    wanted: dict[Identity, LabelledKey | PortSeries]


def read_prometheus(
    url: str,
    start: int,
    end: int,
    window_seconds: int = 600,
    selection: Selection | None = None,
    token: str | None = None,
    links: LinkChoice | None = None,
) -> Table:
    """The whole windows between two Unix times. A user and password in the URL are sent as basic auth."""
    selection, links = selection or Selection(), links or LinkChoice()
    start, end = -(-start // window_seconds) * window_seconds, end // window_seconds * window_seconds
    if start >= end:
        raise PrometheusError(f"the period holds no whole window of {window_seconds} seconds; lengthen it")
    with closing(Prometheus(url, token)) as server:
        targets = _find_targets(server, selection, start, end)
        keys = [key for target in targets for key in target.wanted.values() if isinstance(key, str)]
        if len(traffic := [key for key in keys if not key_part(key)]) > MAX_SERIES:
            raise PrometheusError(
                f"{len(traffic):,} series are past the limit of {MAX_SERIES:,}; choose with --include"
            )
        if len(set(map(key_link, traffic))) * (end - start) // window_seconds > MAX_CELLS:
            raise PrometheusError(f"the period has more than {MAX_CELLS:,} values of links; shorten --days")
        rows: dict[str, int] = {key: row for row, key in enumerate(dict.fromkeys(keys))}
        table = _Reader(server, targets, rows, window_seconds).read(start, end, links)
    if not len(table.times):
        raise PrometheusError(f"{server.url} has too few samples in the period to fill a window")
    if all(key_meter(key) in OCTETS for key in traffic):
        table.unit = BITS_PER_SECOND
    return links.apply(table)


def _find_targets(server: Prometheus, selection: Selection, start: int, end: int) -> list[_Target]:
    period = {"start": start, "end": end}
    metrics = list(filter(selection.wants, server.ask("label/__name__/values", query=period)))
    # One request a metric stays below the servers' limits on series for longest.
    found = {metric: server.ask("series", {"match[]": _selector(metric, [])} | period) for metric in metrics}
    external, targets = server.external_labels(), []
    meanings = {
        metric: {_identity(labels): selection.meaning(metric, external | labels) for labels in series}
        for metric, series in found.items()
    }
    keys = [key for own in meanings.values() for key in own.values() if isinstance(key, LabelledKey)]
    if not (needed := _needed(keys)):
        cause = "it has none of the metrics " + ", ".join(
            dict.fromkeys(each.metric for each in selection.rules)
        )
        if count := sum(map(len, found.values())):
            cause = f"none of its {count} series is selected and can be named"
        raise PrometheusError(f"{server.url} has no links in the period: {cause}; see --metric and --days")
    for metric, own in meanings.items():
        if wanted := {
            identity: each
            for identity, each in own.items()
            if isinstance(each, PortSeries) or (isinstance(each, LabelledKey) and each in needed)
        }:
            matchers, size = _narrowing([dict(identity) for identity in wanted], found[metric])
            targets.append(_Target(_selector(metric, matchers), size, wanted))
    return targets


def _needed(keys: list[LabelledKey]) -> set[LabelledKey]:
    """Without the packets that a wider counter has too. They would be a third of the samples to read."""
    links = {key_link(key) for key in keys if not key_part(key)}
    wide = {(key_link(key), key_part(key)) for key in keys if key_meter(key) % 2}

    def is_spare(key: str) -> bool:
        part = Part.MULTICAST if key_part(key) == Part.NON_UNICAST else key_part(key)
        return bool(part) and key_meter(key) % 2 == 0 and (key_link(key), part) in wide

    return {key for key in keys if key_link(key) in links and not is_spare(key)}


def _identity(labels: Labels) -> Identity:
    return frozenset(pair for pair in labels.items() if pair[0] not in ("__name__", _TIME_LABEL))


def _narrowing(wanted: list[Labels], found: list[Labels]) -> tuple[list[str], int]:
    """Matchers that spare the server from sending series that are no links, and how many it still sends."""
    names = {
        name for labels in found for name in labels if re.fullmatch(r"(?!__)[a-zA-Z_]\w*", name, re.ASCII)
    }
    choices = []
    for name in sorted(names):
        kept = {labels.get(name, "") for labels in wanted}
        if others := {labels.get(name, "") for labels in found} - kept:
            matcher = min(f"{name}=~{_any_of(kept)}", f"{name}!~{_any_of(others)}", key=len)
            choices.append((len(matcher.encode()), matcher, name, kept))
    matchers, room = [], _LONGEST_SELECTOR
    for length, matcher, name, kept in sorted(choices):
        left = [labels for labels in found if labels.get(name, "") in kept]
        if length <= room and len(left) < len(found):
            matchers.append(matcher)
            found, room = left, room - length
    return matchers, len(found)


def _any_of(values: set[str]) -> str:
    # Only what is special in RE2 is escaped, and a JSON string is also a PromQL string.
    escaped = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) for value in sorted(values))
    return json.dumps("|".join(escaped), ensure_ascii=False)


def _selector(metric: str, matchers: list[str]) -> str:
    return "{" + ",".join([f"__name__={json.dumps(metric, ensure_ascii=False)}", *matchers]) + "}"


@dataclass(frozen=True)
class _Reader:
    server: Prometheus
    targets: list[_Target]
    rows: dict[str, int]
    window: int

    def read(self, start: int, end: int, links: LinkChoice) -> Table:
        """Turn samples into windows a stretch at a time, so that memory follows the windows alone."""
        step = min(self.window * 1000 // _STEPS_PER_WINDOW, _LONGEST_STEP_MS)
        margin = min(_MARGIN_MS // step, _MOST_MARGIN_STEPS) * step
        stretch_ms = max(_POINTS_PER_STRETCH // len(self.rows) * step, 4 * margin)
        stretch = -(-stretch_ms // (self.window * 1000)) * self.window
        parts, reported, dropped = [], set[str](), Counter[Drop]()
        for first in range(start, end, stretch):
            last = min(first + stretch, end)
            samples = self._samples(range(first * 1000 - margin, last * 1000 + margin + 1, step))
            samples.reports = self._reports(samples.times, last * 1000)
            table, reasons = samples_to_table(samples, self.window, reported, carries=links.load)
            inside = slice(*np.searchsorted(table.times, (first, last)))
            parts.append(table.rows(inside))
            # The server's index also lists series that ended shortly before the period.
            reported.update(
                table.links[column] for column in np.flatnonzero(~np.isnan(parts[-1].values).all(axis=0))
            )
            dropped += reasons
        for reason, count in dropped.items():
            logger.warning("%s: %d dropped: %s", self.server.url, count, reason.explanation)
        return _joined(parts, sorted(reported))

    def _samples(self, steps: range) -> Samples:
        index, times, values = [np.empty(0, np.int32)], [np.empty(0, np.int64)], [np.empty(0)]
        newest = np.zeros(len(self.rows), np.int64)
        for key, scraped, readings in self._series(LabelledKey, steps):
            row = self.rows[key]
            fresh = np.diff(scraped, prepend=newest[row]) > 0
            newest[row] = scraped[-1]
            index.append(np.full(fresh.sum(), row, np.int32))
            times.append(scraped[fresh])
            values.append(readings[fresh])
        return Samples(list(self.rows), np.concatenate(index), np.concatenate(times), np.concatenate(values))

    def _reports(self, times: NDArray[np.int64], end: int) -> list[Report]:
        """The last that each series says of its port while the counters have samples."""
        if not len(times):
            return []
        first, last = int(times.min()), min(int(times.max()) + 1000, end)
        step = max((last - first) // _LOOKS_AT_PORTS // 1000, 1) * 1000
        found = self._series(PortSeries, range(last - (_LOOKS_AT_PORTS - 1) * step, last + 1, step))
        return sorted(((port, int(at[-1]), float(said[-1])) for port, at, said in found), key=itemgetter(1))

    def _series(
        self, kind: type[_Wanted], steps: range
    ) -> Iterator[tuple[_Wanted, NDArray[np.int64], NDArray[np.float64]]]:
        """Page by page, what each series of a kind is, and the scrape time and value of its samples."""
        for target in self.targets:
            if isinstance(next(iter(target.wanted.values())), kind):
                points = max(1, min(MAX_POINTS, _POINTS_PER_PAGE // (2 * target.size)))
                for first in range(0, len(steps), points):
                    for identity, scraped, values in self._page(target, steps[first : first + points]):
                        if isinstance(meaning := target.wanted.get(identity), kind):
                            yield meaning, scraped, values

    def _page(
        self, target: _Target, steps: range
    ) -> Iterator[tuple[Identity, NDArray[np.int64], NDArray[np.float64]]]:
        """The scrape time and value of each series' last sample at each step."""
        # One query for both, so that no scrape can land between the values and their times.
        selector = target.selector
        query = f'{selector} or label_replace(timestamp({selector}), "{_TIME_LABEL}", "yes", "", "")'
        form = {"query": query, "start": steps[0] / 1000, "end": steps[-1] / 1000, "step": f"{steps.step}ms"}
        values: dict[Identity, NDArray[np.float64]] = {}
        seconds: dict[Identity, NDArray[np.float64]] = {}
        # Without "nocache", VictoriaMetrics moves the steps, and evicts what its dashboards need.
        for series in self.server.ask("query_range", form | {"nocache": 1})["result"]:
            found = seconds if _TIME_LABEL in series["metric"] else values
            if (identity := _identity(series["metric"])) in target.wanted and series.get("values"):
                found[identity] = np.fromiter(map(float, chain.from_iterable(series["values"])), np.float64)
        if values and not seconds:
            raise PrometheusError(f"{self.server.url} does not tell when it scraped {selector[:60]}")
        for identity in filter(seconds.__contains__, values):
            # After a failed scrape, VictoriaMetrics gives a step a time but no value.
            readings, scraped = values[identity].reshape(-1, 2), seconds[identity].reshape(-1, 2)
            _, known, timed = np.intersect1d(readings[:, 0], scraped[:, 0], True, return_indices=True)
            if len(known):
                yield identity, np.rint(scraped[timed, 1] * 1000).astype(np.int64), readings[known, 1]


def _joined(parts: list[Table], links: list[str]) -> Table:
    """By name, since series of one name that turn out to disagree become links of their own."""
    columns = {link: column for column, link in enumerate(links)}
    times = np.concatenate([part.times for part in parts])
    table = Table(tuple(links), times, np.full((len(times), len(links)), np.nan), parts[0].window_seconds)
    for part in parts:
        kept = [column for column, link in enumerate(part.links) if link in columns]
        cells = times.searchsorted(part.times)[:, None], [columns[part.links[column]] for column in kept]
        table.values[cells] = part.values[:, kept]
        for signal, values in part.signals.items():
            if signal not in table.signals:
                table.signals[signal] = np.full_like(table.values, np.nan)
            table.signals[signal][cells] = values[:, kept]
        table.facts |= {link: each for link, each in part.facts.items() if link in columns}
    return table
