"""What one replica on PostgreSQL can do, for working out a large installation."""

import time
from collections.abc import Iterator

import psycopg

from benchmarks import http, load
from benchmarks.results import Row
from benchmarks.servers import LINKLENS, running
from tests.postgres_server import Postgres

_STORED = {"window": "windows", "model": "models", "snapshot": "snapshots"}


def run() -> Iterator[Row]:
    requests = http.single_window_requests()
    # Each connection ends with one window for each of its networks. They come after a restart.
    last = -http.NETWORKS // http.CONNECTIONS
    with Postgres(fsync=True) as postgres:
        url = postgres.new_database()
        with running([*LINKLENS, "serve", "--database", url]) as server:
            http.fill_staggered(server)
            in_memory = http.rate(server, [each[:last] for each in requests])
            _wait_for_refits(url)
            server.stop()
            server.start()
            load.send(server.port, [requests[0][last:]])
            loading = http.rate(server, [each[last:] for each in requests[1:]])
        rates = {
            "Windows a second, network not in memory": loading,
            "Windows a second, network in memory": in_memory,
        }
        with psycopg.connect(url) as connection:
            for what, table in _STORED.items():
                query = f"SELECT pg_total_relation_size('{table}') / count(*) FROM {table}"
                rates[f"Bytes for each {what}"] = connection.execute(query).fetchone()[0]
    return ({"Measure": name, "Result": f"{value:,.0f}"} for name, value in rates.items())


def _wait_for_refits(url: str) -> None:
    """Live traffic spreads over weeks the refits that this replay has made due at once."""
    with psycopg.connect(url, autocommit=True) as connection:
        while connection.execute("SELECT count(refit_at) FROM networks").fetchone()[0]:
            time.sleep(0.5)
