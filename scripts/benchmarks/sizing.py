"""What one replica on PostgreSQL can do, for working out a large installation."""

from collections.abc import Iterator

import psycopg

from benchmarks import http, load
from benchmarks.results import Row
from benchmarks.servers import LINKLENS, running
from tests.postgres_server import Postgres


def run() -> Iterator[Row]:
    requests = http.single_window_requests()
    # A connection begins with one window for each of its networks.
    first = http.NETWORKS // http.CONNECTIONS
    with Postgres(fsync=True) as postgres:
        url = postgres.new_database()
        with running([*LINKLENS, "serve", "--database", url]) as server:
            http.fill_staggered(server)
            server.stop()
            server.start()
            load.send(server.port, [requests[0][:first]])
            rates = {
                "Windows a second, network not in memory": http.rate(
                    server, [each[:first] for each in requests[1:]]
                ),
                "Windows a second, network in memory": http.rate(server, [each[first:] for each in requests]),
            }
        with psycopg.connect(url) as connection:
            for table in "windows", "models", "snapshots":
                query = f"SELECT pg_total_relation_size('{table}') / count(*) FROM {table}"
                rates[f"Bytes for each row of `{table}`"] = connection.execute(query).fetchone()[0]
    return ({"Measure": name, "Result": f"{value:,.0f}"} for name, value in rates.items())
