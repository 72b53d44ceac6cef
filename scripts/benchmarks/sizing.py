"""What each link costs on disk and in memory."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import psycopg

from benchmarks import feeds, traffic
from benchmarks.results import Row, megabytes
from benchmarks.servers import LINKLENS, running
from linklens.detect.settings import DAY, WEEK
from linklens.ingest.table import Table
from tests.postgres_server import Postgres

LINKS, YEAR = 2000, 365 * DAY
_TABLES = ("windows", "models", "snapshots")
_WINDOWS = 2016


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Postgres(fsync=True) as postgres:
        for seconds in 600, 60:
            file = f"{folder}/{seconds}.db"
            costs = {
                "SQLite": _disk(file, seconds, _sqlite_sizes),
                "PostgreSQL": _disk(postgres.new_database(), seconds, _postgres_sizes),
            }
            yield (
                {"Window": f"{seconds // 60} min"}
                | {f"Disk a link and year, {name}": f"{each / 1e6:.2f} MB" for name, each in costs.items()}
                | _memory(folder, seconds)
            )


def _table(links: int, windows: int, seconds: int) -> Table:
    table = traffic.wide(links, windows)
    times = traffic.START + (table.times - traffic.START) // 600 * seconds
    return replace(table, times=times, window_seconds=seconds)


def _disk(url: str, seconds: int, sizes: Callable[[str], dict[str, tuple[int, int]]]) -> float:
    """The windows of a year, a model for each week, and the snapshot, which takes its room twice."""
    with running([*LINKLENS, "serve", "--database", url]) as server:
        server.fill("main", _table(LINKS, _WINDOWS, seconds), _WINDOWS, window_seconds=seconds)
    found = sizes(url)
    window, model = (found[name][0] / found[name][1] for name in ("windows", "models"))
    return (window * YEAR / seconds + model * YEAR / WEEK + 2 * found["snapshots"][0]) / LINKS


def _sqlite_sizes(file: str) -> dict[str, tuple[int, int]]:
    query = "SELECT sum(pgsize), (SELECT count(*) FROM {0}) FROM dbstat WHERE name LIKE '%{0}%'"
    with closing(sqlite3.connect(file)) as connection:
        return {name: connection.execute(query.format(name)).fetchone() for name in _TABLES}


def _postgres_sizes(url: str) -> dict[str, tuple[int, int]]:
    query = "SELECT pg_total_relation_size('{0}'), count(*) FROM {0}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM FULL")
        return {name: connection.execute(query.format(name)).fetchone() for name in _TABLES}


def _memory(folder: str, seconds: int) -> Row:
    """Of a restarted service that takes remote write through a retrain, so that filling it does not count."""
    found, trained = {}, 2 * DAY // seconds - 1200 // seconds
    for links in LINKS, 10 * LINKS:
        table = _table(links, trained + 2400 // seconds, seconds)
        with running([*LINKLENS, "serve", "--database", f"{folder}/{seconds}-{links}.db"]) as server:
            server.fill("main", table, trained, window_seconds=seconds)
            server.stop()
            server.start()
            feeds.poll_through_a_retrain(server, table, trained, pause=0.02)
            found[links] = server.memory(), server.peak_memory()
    each = [
        f"{(large - small) / (9 * LINKS) / 1e3:.0f} kB" for small, large in zip(*found.values(), strict=True)
    ]
    peaks = {f"Peak, {links:,} links": megabytes(peak) for links, (_, peak) in found.items()}
    return {"Memory a link": each[0], "At a retrain": each[1]} | peaks
