"""What links cost on disk and in memory, with their packets, errors and discards."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from statistics import median

import psycopg

from benchmarks import feeds, polls, traffic
from benchmarks.results import Row, duration, megabytes
from benchmarks.servers import LINKLENS, running, service
from linklens.detect.settings import DAY, WEEK
from linklens.ingest.table import Table
from tests.postgres_server import Postgres

LINKS, YEAR = 2000, 365 * DAY
_TABLES = ("windows", "models", "snapshots")
_WINDOWS = 2016


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Postgres(fsync=True) as postgres:
        disk = {}
        for seconds in 600, 60:
            disk["SQLite", seconds] = _disk(f"{folder}/{seconds}.db", seconds, _sqlite_sizes)
        disk["PostgreSQL", 600] = _disk(postgres.new_database(), 600, _postgres_sizes)
    for links in LINKS, 10 * LINKS:
        yield (
            {"Links": f"{links:,}"}
            | _memory(links)
            | {
                f"{name} a year, {seconds // 60}-minute windows": f"{each * links / 1e9:.1f} GB"
                for (name, seconds), each in disk.items()
            }
        )


def _table(links: int, windows: int, seconds: int) -> Table:
    table = polls.with_signals(traffic.wide(links, windows))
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


def _memory(links: int) -> Row:
    """Of a restarted service that takes remote write through a retrain, so that filling it does not count."""
    trained = 2 * DAY // 600 - 1
    table = _table(links, trained + 3, 600)
    with feeds.filled(table, trained) as database, service(database) as server:
        latencies = feeds.poll_through_a_retrain(server, table, trained)
        return {
            "Memory": megabytes(server.memory()),
            "Peak": megabytes(server.peak_memory()),
            "Median write": duration(median(latencies)),
            "Slowest write": duration(max(latencies)),
        }
