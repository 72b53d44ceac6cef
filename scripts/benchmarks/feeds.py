"""One network polled each minute, beside the time-series databases that take the same requests."""

import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import load, polls, traffic
from benchmarks.results import Row, against, duration, seconds
from benchmarks.servers import LINKLENS, Server, prometheus, running, service, victoria_metrics
from benchmarks.traffic import DAY, WEEK
from linklens.ingest.table import Table

NETWORK = "/v1/networks/main"
# Past the first week, so that every poll is also looked at for an early page.
_TRAINED = WEEK + DAY
# Their series are new, and they do not count.
_FIRST_POLLS = 3
# A new feed waits this long for its other shards before it closes a window.
_DISCOVERY_SECONDS = 11


class Protocol(NamedTuple):
    name: str
    polls: Callable[[Table, int], Iterator[polls.Poll]]
    route: str
    headers: str
    peer_name: str
    peer: Callable[[], AbstractContextManager[Server]]
    peer_path: str


REMOTE_WRITE = Protocol(
    "Remote write",
    polls.remote_write,
    "remote-write",
    load.REMOTE_WRITE,
    "Prometheus",
    prometheus,
    "/api/v1/write",
)
LINES = Protocol(
    "Line protocol",
    polls.line_protocol,
    "influx",
    load.TEXT,
    "VictoriaMetrics",
    victoria_metrics,
    "/write",
)


def run() -> Iterator[Row]:
    for links, windows in (2000, 4), (20_000, 1):
        table = recent(links, _TRAINED + 10)
        with filled(table, _TRAINED) as database:
            for protocol in REMOTE_WRITE, LINES:
                yield race(protocol, database, table, windows)
    yield from (first_window(table, how) for how in (signal.SIGTERM, signal.SIGKILL))


def recent(links: int, windows: int) -> Table:
    return polls.with_signals(traffic.wide(links, windows, start=(int(time.time()) // 600 - windows) * 600))


@contextmanager
def filled(table: Table, windows: int) -> Iterator[Path]:
    """A database whose network has learned from the table's first windows."""
    with tempfile.TemporaryDirectory() as folder:
        with running([*LINKLENS, "serve", "--database", f"{folder}/filled.db"]) as server:
            server.fill("main", table, windows)
        yield Path(folder, "filled.db")


def race(protocol: Protocol, database: Path, table: Table, windows: int) -> Row:
    """CPU for each sample sent, over the polls of so many windows, until all is scored."""
    made = protocol.polls(table, _TRAINED)
    first = list(chain.from_iterable(islice(made, _FIRST_POLLS)))
    with service(database) as ours, protocol.peer() as peer:
        paths = {ours: f"{NETWORK}/{protocol.route}", peer: protocol.peer_path}
        for server, path in paths.items():
            _send(server, path, protocol, first)
        _state(ours)
        time.sleep(_DISCOVERY_SECONDS)
        before = {server: server.cpu_seconds() for server in paths}
        # They take turns, so that a slow spell of the machine falls on both.
        for poll in islice(made, 10 * windows):
            for server, path in paths.items():
                _send(server, path, protocol, poll)
        _require_scored(ours, _TRAINED + windows)
        samples = 10 * windows * len(table.links) // 2 * len(polls.METRICS)
        our_cost, peer_cost = ((server.cpu_seconds() - before[server]) / samples for server in paths)
    ratio, peer_text = peer_cost / our_cost, f"{protocol.peer_name}, {duration(peer_cost)}"
    work = f"{protocol.name}, {len(table.links):,} links"
    return against(work, f"{duration(our_cost)} a sample", peer_text, f"{ratio:.2f}×")


def first_window(table: Table, how: signal.Signals) -> Row:
    """By the clock, as soon as the service is ready. Until the network is loaded, a window waits."""
    bodies = [traffic.batch_body(table, row, row + 1) for row in range(_TRAINED, len(table.times))]
    requests = [load.request("main", "windows", body) for body in bodies]
    with service() as server:
        server.fill("main", table, _TRAINED)
        stopping = seconds(lambda: server.stop(how))
        server.start()
        _, (first, *later) = load.send(server.port, [requests])
    work = f"The first window of {len(table.links):,} links after {how.name}, which took {duration(stopping)}"
    peer = f"a later one, {duration(median(later))}"
    return against(work, duration(first), peer, f"{first / median(later):.0f}× its time")


def poll_through_a_retrain(server: Server, table: Table, trained: int) -> list[float]:
    """The time of each write, once the series are known."""
    made, path = REMOTE_WRITE.polls(table, trained), f"{NETWORK}/{REMOTE_WRITE.route}"
    version = _state(server)["model_version"]
    _send(server, path, REMOTE_WRITE, list(chain.from_iterable(islice(made, _FIRST_POLLS))))
    _state(server)
    time.sleep(_DISCOVERY_SECONDS)
    latencies = [each for poll in made for each in _send(server, path, REMOTE_WRITE, poll)]
    _require_scored(server, len(table.times) - 1)
    if _state(server)["model_version"] == version:
        raise RuntimeError("there was no retrain")
    return latencies


def _send(server: Server, path: str, protocol: Protocol, bodies: list[bytes]) -> list[float]:
    return load.send(server.port, [[load.post(path, body, protocol.headers) for body in bodies]])[1]


def _state(server: Server) -> dict[str, int]:
    return server.call("GET", NETWORK).json()["state"]


def _require_scored(server: Server, windows: int) -> None:
    deadline = time.monotonic() + 60
    while (stored := _state(server)["windows"]) < windows:
        if time.monotonic() > deadline:
            raise RuntimeError(f"the samples made only {stored} of {windows} windows")
        time.sleep(0.5)
