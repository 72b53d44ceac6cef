"""One network polled each minute, beside the time-series databases that take the same requests."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from benchmarks import load, polls, traffic
from benchmarks.results import Row, against, duration
from benchmarks.servers import Server, prometheus, service, victoria_metrics
from benchmarks.traffic import DAY, WEEK
from linklens.ingest.table import Table

NETWORK = "/v1/networks/main"
# Past the first week, so that every poll is also looked at for an early page.
_TRAINED = WEEK + DAY
_TURNS = 4
# A new feed waits this long for its other shards before it closes a window.
_DISCOVERY_SECONDS = 11
# Thirty times the pace of 20,000 links.
_PAUSE_SECONDS = 0.2


class Protocol(NamedTuple):
    route: str
    headers: str
    peer_name: str
    peer: Callable[[], AbstractContextManager[Server]]
    peer_path: str
    target: float


REMOTE_WRITE = Protocol("remote-write", load.REMOTE_WRITE, "Prometheus", prometheus, "/api/v1/write", 2)
LINES = Protocol("influx", load.TEXT, "VictoriaMetrics", victoria_metrics, "/write", 0.5)


def run() -> Iterator[Row]:
    for links, windows in (2000, 48), (20_000, 12):
        table = recent(links, _TRAINED + windows)
        short = replace(table, times=table.times[: _TRAINED + 4], values=table.values[: _TRAINED + 4])
        bodies = polls.remote_write(table, _TRAINED)
        yield race(f"Remote write, {links:,} links", REMOTE_WRITE, table, _TRAINED, bodies)
        bodies = polls.remote_write(short, _TRAINED, unrelated=20)
        yield race("The same, with 20 unrelated series for each", REMOTE_WRITE, short, _TRAINED, bodies, 21)
        bodies = polls.line_protocol(table, _TRAINED)
        yield race(f"Line protocol, {links:,} links", LINES, table, _TRAINED, bodies)
    yield year_of_lines()
    yield across_a_retrain(20_000)


def recent(links: int, windows: int) -> Table:
    return traffic.wide(links, windows, start=(int(time.time()) // 600 - windows) * 600)


def race(
    work: str,
    protocol: Protocol,
    table: Table,
    trained: int,
    bodies: Iterable[bytes],
    series_per_link: int = 1,
) -> Row:
    """CPU for each sample, until all is scored. The first window, whose series are new, does not count."""
    bodies, windows = list(bodies), len(table.times) - trained
    first = len(bodies) // windows + 1
    with service() as ours, protocol.peer() as peer:
        ours.fill("main", table, trained)
        paths = {ours: f"{NETWORK}/{protocol.route}", peer: protocol.peer_path}
        for server, path in paths.items():
            _send(server, path, protocol, bodies[:first])
        time.sleep(_DISCOVERY_SECONDS)
        before, size = (
            {server: server.cpu_seconds() for server in paths},
            -(first - len(bodies)) // _TURNS + 1,
        )
        # They take turns, so that a slow spell of the machine falls on both.
        for start in range(first, len(bodies), size):
            for server, path in paths.items():
                _send(server, path, protocol, bodies[start : start + size])
        _require_scored(ours, table)
        samples = windows * 10 * len(table.links) * series_per_link * (1 - first / len(bodies))
        our_cost, peer_cost = ((server.cpu_seconds() - before[server]) / samples for server in paths)
    ratio, peer_text = peer_cost / our_cost, f"{protocol.peer_name}, {duration(peer_cost)}"
    target = protocol.target
    return against(
        work, f"{duration(our_cost)} a sample", peer_text, f"{ratio:.2f}×", f"{target}×", ratio >= target
    )


def year_of_lines() -> Row:
    """By the clock, and with one poll a window: a history that is sent as fast as it is taken."""
    table = replace(traffic.abilene(52).table, links=polls.link_names(41))
    bodies, taken = list(polls.line_protocol(table, 0, polls_per_window=1)), []
    with service() as ours, victoria_metrics() as peer:
        for server, path in (ours, f"{NETWORK}/{LINES.route}"), (peer, LINES.peer_path):
            _send(server, path, LINES, bodies[:1])
            time.sleep(_DISCOVERY_SECONDS)
            started = time.perf_counter()
            _send(server, path, LINES, bodies[1:])
            if server is ours:
                _require_scored(ours, table)
            taken.append(time.perf_counter() - started)
    ratio, peer_text = taken[1] / taken[0], f"{LINES.peer_name}, {duration(taken[1])}"
    work = "Line protocol, a year of 41 links"
    return against(work, duration(taken[0]), peer_text, f"{ratio:.2f}×", "0.5×", ratio >= LINES.target)


def across_a_retrain(links: int) -> Row:
    trained = 2 * WEEK - 2
    table = recent(links, trained + 5)
    with service() as server:
        server.fill("main", table, trained)
        latencies = poll_through_a_retrain(server, table, trained, _PAUSE_SECONDS)
    slowest, usual = max(latencies), median(latencies)
    work, ratio = f"The slowest write across a retrain of {links:,} links", slowest / usual
    peer = f"the median write, {duration(usual)}"
    return against(work, duration(slowest), peer, f"{ratio:.0f}× its time", "at most 10×", ratio <= 10)


def poll_through_a_retrain(server: Server, table: Table, trained: int, pause: float) -> list[float]:
    """The time of each write, after the first ten minutes of polls."""
    bodies, path = list(polls.remote_write(table, trained)), f"{NETWORK}/{REMOTE_WRITE.route}"
    version, first = _state(server)["model_version"], 10 * len(table.links) // polls.SAMPLES_PER_REQUEST
    _send(server, path, REMOTE_WRITE, bodies[:first])
    time.sleep(_DISCOVERY_SECONDS)
    latencies = _send(server, path, REMOTE_WRITE, bodies[first:], pause)
    _require_scored(server, table)
    if _state(server)["model_version"] == version:
        raise RuntimeError("there was no retrain")
    return latencies


def _send(
    server: Server, path: str, protocol: Protocol, bodies: list[bytes], pause: float = 0
) -> list[float]:
    return load.send(server.port, [[load.post(path, body, protocol.headers) for body in bodies]], pause)[1]


def _state(server: Server) -> dict[str, int]:
    return server.call("GET", NETWORK).json()["state"]


def _require_scored(server: Server, table: Table) -> None:
    deadline = time.monotonic() + 60
    while (stored := _state(server)["windows"]) < len(table.times) - 1:
        if time.monotonic() > deadline:
            raise RuntimeError(f"the samples made only {stored} of {len(table.times)} windows")
