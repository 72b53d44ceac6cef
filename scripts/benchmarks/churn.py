"""A year of a network whose links come and go, through the service."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice

import numpy as np

from benchmarks import load, traffic
from benchmarks.servers import LINKLENS, Server, running
from linklens.detect.settings import DAY
from linklens.ingest.table import Table

LINKS, REPLACED = 200, 10
# Half the usual number of windows keeps the run short.
WINDOW_SECONDS = 1200
_DEVICES, _ROWS = 10, DAY // WINDOW_SECONDS
# A fill leaves chores behind, which are no part of the weeks that are timed.
_CHORES_SECONDS = 5


def year(months: tuple[int, ...]) -> list[dict[str, float]]:
    """The measures at the end of each of these months.

    Each month has a service of its own. They take turns, so that a slow spell of the machine falls on all.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        files = [f"{folder}/{month}.db" for month in months]
        feeds = {stack.enter_context(running([*LINKLENS, "serve", "--database", x])): _days() for x in files}
        for (server, days), month in zip(feeds.items(), months, strict=True):
            server.call("PUT", "/v1/networks/n", json={"window_seconds": WINDOW_SECONDS, "unit": "bit/s"})
            for day in islice(days, 365 * month // 12 - 14):
                _send(server, day, _ROWS)
        time.sleep(_CHORES_SECONDS)
        by_day, singly = (_cpu_a_window(feeds, at_once) for at_once in (_ROWS, 1))
        return [
            {
                "CPU a window, a day at a time": by_day[server],
                "CPU a window, one at a time": singly[server],
                "resident memory": server.memory(),
                **_stored(file),
            }
            for server, file in zip(feeds, files, strict=True)
        ]


def _days() -> Iterator[Table]:
    """Each day the oldest ports make way for new ones. Half of all ports are the far ends of the others."""
    random, per_day = np.random.default_rng(1), REPLACED // 2
    sizes = random.lognormal(18, 1, (LINKS // 2 + 365 * per_day, 2))
    for day in range(365):
        ports = np.arange(day * per_day, day * per_day + LINKS // 2)
        times = traffic.START + day * DAY + np.arange(0, DAY, WINDOW_SECONDS)
        sent = np.exp(0.03 * random.standard_normal((len(times), len(ports) + 2, 2)))
        sent *= 1 + 0.3 * np.sin(2 * np.pi * times / DAY)[:, None, None]
        cables = ports // 2
        bits = sent[:, cables - cables[0]] * sizes[cables]
        bits = np.where((ports % 2 == 1)[:, None], bits[..., ::-1], bits).reshape(len(times), -1)
        links = [f"r{x % _DEVICES}:xe-0/0/{x}:{way}" for x in ports.tolist() for way in ("in", "out")]
        signals = {"packets": bits / 6000, "errors": bits * 0, "discards": bits * 0}
        yield Table(tuple(links), times, bits, WINDOW_SECONDS, signals=signals)


def _cpu_a_window(feeds: dict[Server, Iterator[Table]], at_once: int) -> dict[Server, float]:
    """A week holds one of each chore."""
    before = {server: server.cpu_seconds() for server in feeds}
    for _ in range(7):
        for server, days in feeds.items():
            _send(server, next(days), at_once)
    return {server: (server.cpu_seconds() - before[server]) / (7 * _ROWS) for server in feeds}


def _send(server: Server, day: Table, at_once: int) -> None:
    bodies = (traffic.batch_body(day, at, at + at_once) for at in range(0, _ROWS, at_once))
    load.send(server.port, [[load.request("n", "windows", body) for body in bodies]])


def _stored(file: str) -> dict[str, float]:
    snapshot = "SELECT sum(length(arrays)) FROM snapshots GROUP BY revision ORDER BY 1 DESC"
    window = "SELECT length(observed) + length(fitted) + length(signals) FROM windows ORDER BY time DESC"
    with closing(sqlite3.connect(file)) as database:
        sizes = {"bytes of the snapshot": snapshot, "bytes of a stored window": window}
        return {name: database.execute(query).fetchone()[0] for name, query in sizes.items()}
