"""Reads history from a Prometheus server, as the links and rates that its remote write would give.

A range query answers at its own steps, each with the last sample of up to five minutes before. Taken at
face value, a counter would seem to stall and jump. So every query also asks when each sample was scraped,
and the samples go through the live feed's arithmetic at their true times.
"""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx
import numpy as np
import orjson
from numpy.typing import NDArray

from linklens.ingest.counters.bulk import samples_to_table
from linklens.ingest.limits import MAX_CELLS, MAX_SERIES
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples, key_link
from linklens.ingest.table import Table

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
# Prometheus gives up on a query after two minutes.
_TIMEOUT = httpx.Timeout(130, connect=10)
_TIME_LABEL = "linklens_sample_time"

Labels = dict[str, str]


class _Target(NamedTuple):
    metric: str
    selector: str
    keys: list[str]


class PrometheusError(ValueError):
    """A server could not be asked, refused, or has nothing to read."""


def read_prometheus(
    url: str,
    start: int,
    end: int,
    window_seconds: int = 600,
    selection: Selection | None = None,
    token: str | None = None,
) -> Table:
    """The whole windows between two Unix times. A user and password in the URL are sent as basic auth."""
    selection = selection or Selection()
    start, end = -(-start // window_seconds) * window_seconds, end // window_seconds * window_seconds
    if start >= end:
        raise PrometheusError(f"the period holds no whole window of {window_seconds} seconds; lengthen it")
    with _client(url, token) as client:
        targets = _find_targets(client, selection, start, end)
        keys = [key for target in targets for key in target.keys]
        if len(set(map(key_link, keys))) * (end - start) // window_seconds > MAX_CELLS:
            raise PrometheusError(f"the period has more than {MAX_CELLS:,} values of links; shorten --days")
        reader = _Reader(
            client, selection, targets, {key: row for row, key in enumerate(keys)}, window_seconds
        )
        table = reader.read(start, end)
    if not len(table.times):
        raise PrometheusError(f"{client.base_url} has too few samples in the period to fill a window")
    return table


def _client(url: str, token: str | None) -> httpx.Client:
    try:
        given = httpx.URL(url)
    except httpx.InvalidURL:
        # The parser's message can quote a part of the password.
        raise PrometheusError("the Prometheus URL is malformed; write http://HOST:PORT") from None
    if token and given.userinfo:
        raise PrometheusError("there is a token and also a user in the URL; give one of them")
    token = token and token.strip()
    if token and not re.fullmatch(r"[!-~]+", token):
        raise PrometheusError("the Prometheus token must be printable ASCII without spaces")
    # People paste the address of the console, or of the API.
    path = re.sub(r"/(?:graph|query|api/v1(?:/\w+)?)?/?$", "", given.path)
    return httpx.Client(
        base_url=given.copy_with(userinfo=b"", path=path, query=None, fragment=None),
        auth=(given.username, given.password) if given.userinfo else None,
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=_TIMEOUT,
    )


def _ask(client: httpx.Client, endpoint: str, form: dict[str, Any]) -> Any:
    try:
        response = client.post(f"api/v1/{endpoint}", data=form)
    except httpx.HTTPError as error:
        raise PrometheusError(f"{client.base_url} did not answer ({error}); check the URL") from error
    status = f"{client.base_url} answered {response.status_code} {response.reason_phrase}"
    if response.status_code in (401, 403):
        raise PrometheusError(f"{status}; give --prometheus-token, or USER:PASSWORD@ in the URL")
    try:
        answer = orjson.loads(response.content)
        if answer["status"] != "success":
            raise PrometheusError(f"{status}: {answer['error']}")
        data = answer["data"]
    except (orjson.JSONDecodeError, KeyError, TypeError) as error:
        raise PrometheusError(
            f"{status}, and not as Prometheus does; give the URL that /api/v1/query_range is under"
        ) from error
    for warning in answer.get("warnings") or ():
        logger.warning("%s: %s", client.base_url, warning)
    return data


def _find_targets(client: httpx.Client, selection: Selection, start: int, end: int) -> list[_Target]:
    metrics = list(dict.fromkeys(rule.metric for rule in selection.metrics))
    form = {"match[]": [_selector(metric, {}) for metric in metrics], "start": start, "end": end}
    found: defaultdict[str, list[Labels]] = defaultdict(list)
    for labels in _ask(client, "series", form):
        found[labels["__name__"]].append(labels)
    targets = []
    for metric, series in found.items():
        keyed = ((selection.series(metric, labels), labels) for labels in series)
        if wanted := {key: labels for key, labels in keyed if not isinstance(key, Drop)}:
            selector = _selector(metric, _narrowing(list(wanted.values()), series))
            targets.append(_Target(metric, selector, list(wanted)))
    if not targets:
        cause = f"it has none of the metrics {', '.join(metrics)}"
        if found:
            cause = f"none of its {sum(map(len, found.values()))} series is selected and can be named"
        raise PrometheusError(
            f"{client.base_url} has no links in the period: {cause}; see --metric and --days"
        )
    count = sum(len(target.keys) for target in targets)
    if count > MAX_SERIES:
        raise PrometheusError(f"{count:,} series are past the limit of {MAX_SERIES:,}; choose with --include")
    return targets


def _narrowing(wanted: list[Labels], found: list[Labels]) -> dict[str, set[str]]:
    """The label values that spare the server from sending series that are no links."""
    names = {name for labels in found for name in labels if re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII)}
    values = {name: {labels.get(name, "") for labels in wanted} for name in sorted(names)}
    return {
        name: kept
        for name, kept in values.items()
        if any(labels.get(name, "") not in kept for labels in found)
    }


def _selector(metric: str, values: dict[str, set[str]]) -> str:
    # A JSON string is also a PromQL string.
    matchers = [f"__name__={json.dumps(metric, ensure_ascii=False)}"] + [
        f"{name}=~{json.dumps('|'.join(map(re.escape, sorted(kept))), ensure_ascii=False)}"
        for name, kept in values.items()
    ]
    return "{" + ",".join(matchers) + "}"


@dataclass(frozen=True)
class _Reader:
    client: httpx.Client
    selection: Selection
    targets: list[_Target]
    rows: dict[str, int]
    window: int

    def read(self, start: int, end: int) -> Table:
        """Turn samples into windows a stretch at a time, so that memory follows the windows alone."""
        step = min(self.window * 1000 // _STEPS_PER_WINDOW, _LONGEST_STEP_MS)
        margin = min(_MARGIN_MS // step, _MOST_MARGIN_STEPS) * step
        stretch_ms = max(_POINTS_PER_STRETCH // len(self.rows) * step, 4 * margin)
        stretch = -(-stretch_ms // (self.window * 1000)) * self.window
        times, parts, dropped = [], [], Counter[Drop]()
        for first in range(start, end, stretch):
            last = min(first + stretch, end)
            samples = self._samples(range(first * 1000 - margin, last * 1000 + margin + 1, step))
            table, reasons = samples_to_table(samples, self.window)
            inside = slice(*np.searchsorted(table.times, (first, last)))
            times.append(table.times[inside])
            parts.append(table.values[inside])
            dropped += reasons
        for reason, count in dropped.items():
            logger.warning("%s: %d dropped: %s", self.client.base_url, count, reason.explanation)
        values = np.concatenate(parts)
        # The server's index also lists series that ended shortly before the period.
        reported = np.flatnonzero(~np.isnan(values).all(axis=0))
        links = tuple(table.links[column] for column in reported)
        return Table(links, np.concatenate(times), values.take(reported, axis=1), self.window)

    def _samples(self, steps: range) -> Samples:
        index, times, values = [np.empty(0, np.int32)], [np.empty(0, np.int64)], [np.empty(0)]
        newest = np.zeros(len(self.rows), np.int64)
        for target in self.targets:
            points = max(1, min(MAX_POINTS, _POINTS_PER_PAGE // (2 * len(target.keys))))
            for first in range(0, len(steps), points):
                for row, scraped, readings in self._page(target, steps[first : first + points]):
                    fresh = np.diff(scraped, prepend=newest[row]) > 0
                    newest[row] = scraped[-1]
                    index.append(np.full(fresh.sum(), row, np.int32))
                    times.append(scraped[fresh])
                    values.append(readings[fresh])
        return Samples(list(self.rows), np.concatenate(index), np.concatenate(times), np.concatenate(values))

    def _page(
        self, target: _Target, steps: range
    ) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.float64]]]:
        """Each series' row, and the scrape time and value of its last sample at each step."""
        # One query for both, so that no scrape can land between the values and their times.
        selector = target.selector
        query = f'{selector} or label_replace(timestamp({selector}), "{_TIME_LABEL}", "yes", "", "")'
        form = {"query": query, "start": steps[0] / 1000, "end": steps[-1] / 1000, "step": f"{steps.step}ms"}
        values: dict[int, NDArray[np.float64]] = {}
        seconds: dict[int, NDArray[np.float64]] = {}
        for series in _ask(self.client, "query_range", form)["result"]:
            found = seconds if series["metric"].pop(_TIME_LABEL, None) else values
            row = self.rows.get(self.selection.series(target.metric, series["metric"]))
            if row is not None and series.get("values"):
                found[row] = np.array([float(value) for _, value in series["values"]])
        for row, readings in values.items():
            if len(seconds.get(row, ())) != len(readings):
                raise PrometheusError(f"{self.client.base_url} does not tell when it scraped {target.metric}")
            yield row, np.rint(seconds[row] * 1000).astype(np.int64), readings
