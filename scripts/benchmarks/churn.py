"""A year of a network whose links come and go, through the service."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from benchmarks import load, traffic
from benchmarks.servers import LINKLENS, Server, running
from linklens.detect.settings import DAY
from linklens.ingest.table import Table

LINKS, REPLACED = 200, 10
# Half the usual number of windows keeps the run short.
WINDOW_SECONDS = 1200
_DEVICES = 10


def year(months: tuple[int, ...]) -> Iterator[dict[str, float]]:
    """The measures at the end of each of these months."""
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/linklens.db"
        with running([*LINKLENS, "serve", "--database", file]) as server:
            server.call("PUT", "/v1/networks/n", json={"window_seconds": WINDOW_SECONDS, "unit": "bit/s"})
            days = _days()
            for earlier, month in zip((0, *months), months, strict=False):
                for _ in range(365 * month // 12 - 365 * earlier // 12 - 14):
                    _cpu_a_window(server, [next(days)], at_once=DAY)
                yield {
                    "CPU a window, a day at a time": _cpu_a_window(
                        server, [next(days) for _ in range(7)], DAY
                    ),
                    "CPU a window, one at a time": _cpu_a_window(server, [next(days) for _ in range(7)], 1),
                    "resident memory": server.memory(),
                    **_stored(file),
                }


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


def _cpu_a_window(server: Server, days: list[Table], at_once: int) -> float:
    """A week holds one of each chore."""
    rows = DAY // WINDOW_SECONDS
    bodies = (
        traffic.batch_body(x, at, min(at + at_once, rows)) for x in days for at in range(0, rows, at_once)
    )
    requests, before = [load.request("n", "windows", body) for body in bodies], server.cpu_seconds()
    load.send(server.port, [requests])
    return (server.cpu_seconds() - before) / (len(days) * rows)


def _stored(file: str) -> dict[str, float]:
    snapshot = "SELECT sum(length(arrays)) FROM snapshots GROUP BY revision ORDER BY 1 DESC"
    window = "SELECT length(observed) + length(fitted) + length(signals) FROM windows ORDER BY time DESC"
    with closing(sqlite3.connect(file)) as database:
        sizes = {"bytes of the snapshot": snapshot, "bytes of a stored window": window}
        return {name: database.execute(query).fetchone()[0] for name, query in sizes.items()}
