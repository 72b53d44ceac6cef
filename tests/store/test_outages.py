"""Whatever happens to the database: 503, nothing ahead of the store, and a recovery without a restart."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import psycopg
import pytest

from linklens.store import engines
from tests.forked_service import ForkedService
from tests.service import batch, create, listed, ok, post, scrape, service_client
from tests.support import wait_for
from tests.workload import (
    assert_same,
    eventful,
    remote_write_call,
    run_uninterrupted,
    settled,
    stored,
    workload,
)

TABLE = eventful(220, np.random.default_rng(0))
WINDOWS = "/v1/networks/net/windows"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with service_client(str(tmp_path_factory.mktemp("undisturbed") / "db")) as client:
        create(client)
        post(client, TABLE)
        return stored(client, "net")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(engines, "WAIT_SECONDS", 0.2)


def ride_out(client, outage, undisturbed, ready_during=False):
    """Returns the cause that clients were given."""
    create(client)
    post(client, TABLE, slice(160))
    samples = remote_write_call(
        "net", [({"__name__": "ifHCInOctets", "host": "r", "ifName": "x"}, [(1000, 1)])]
    )

    with outage:
        refused = [
            client.post(WINDOWS, json=batch(TABLE, slice(160, 200))),
            # Had the service kept anything of the refused windows, these would be answered from memory.
            client.post(WINDOWS, json=batch(TABLE, [160])),
            client.post(WINDOWS, json=batch(TABLE, [219])),
            client.put("/v1/networks/net", json={"alpha": 0.1}),
        ]
        assert [(each.status_code, each.headers.get("retry-after")) for each in refused] == [(503, "1")] * 4
        # Samples need the database, but not their network's lock.
        assert samples.send(client).status_code == (204 if ready_during else 503)
        assert client.get("/readyz").status_code == (200 if ready_during else 503)
        assert client.get("/healthz").status_code == 200

    wait_for(lambda: client.get("/readyz").is_success)
    assert len(listed(client, "verdicts")) == scrape(client, "linklens_windows_total")[0].value == 160
    post(client, TABLE, [160])
    post(client, TABLE, slice(161, None))
    assert_same(stored(client, "net"), undisturbed)
    return refused[0].json()["detail"]


def test_a_full_disk(tmp_path, undisturbed):
    @contextmanager
    def no_room(pid):
        # The write-ahead log is appended to, and this is its size.
        limit = (tmp_path / "db-wal").stat().st_size
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    with ForkedService(str(tmp_path / "db")) as service:
        cause = ride_out(service.http, no_room(service.process.pid), undisturbed)

        assert "disk" in cause
        assert service.log.count(f"ERROR {cause}") >= 1


def test_a_locked_file(tmp_path, undisturbed, impatient):
    @contextmanager
    def locked():
        with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield

    with service_client(str(tmp_path / "db")) as client:
        assert "locked" in ride_out(client, locked(), undisturbed)


def test_a_vanished_folder(tmp_path, undisturbed):
    @contextmanager
    def gone():
        (tmp_path / "data").rename(tmp_path / "elsewhere")
        yield
        (tmp_path / "elsewhere").rename(tmp_path / "data")

    with service_client(str(tmp_path / "data" / "db")) as client:
        ride_out(client, gone(), undisturbed)


def test_a_deleted_file_is_not_written_to_or_made_anew(tmp_path):
    with service_client(str(tmp_path / "db")) as client:
        create(client)
        (tmp_path / "db").unlink()

        assert client.post(WINDOWS, json=batch(TABLE, [0])).status_code == 503
        assert client.get("/readyz").status_code == 503
        assert not (tmp_path / "db").exists()


def test_postgresql_down(postgres, undisturbed):
    @contextmanager
    def down(client):
        with postgres.stopped():
            yield
            # Once the tokens are out of date nobody is known, so nobody may learn the server's address.
            wait_for(lambda: "log has the cause" in client.get("/v1/networks").text)
            assert str(postgres.port) not in client.get("/readyz").text

    with service_client(postgres.new_database()) as client:
        ride_out(client, down(client), undisturbed)


def test_a_locked_network_holds_up_no_other(postgres, undisturbed, impatient):
    url = postgres.new_database()

    @contextmanager
    def locked(client):
        with psycopg.connect(url) as connection:
            connection.execute("SELECT * FROM networks FOR UPDATE")
            yield
            ok(client.post("/v1/networks/other/windows", json=batch(TABLE, [0])))
            ok(client.delete("/v1/networks/other"))

    with service_client(url) as client:
        assert "lock timeout" in ride_out(client, locked(client), undisturbed, ready_during=True)


def test_a_server_that_comes_back_with_older_data_is_believed(postgres, sqlite_url):
    """As after a restore, or a failover to a standby that lagged. Memory is then ahead of the store."""
    calls = workload(12)
    with service_client(sqlite_url) as client:
        _, expected = run_uninterrupted(client, calls)
    url = postgres.new_database()
    name = url.rpartition("/")[2]

    def send(client, part):
        for each in calls.values():
            for call in each[part]:
                ok(call.send(client))

    with service_client(url) as client:
        send(client, slice(3))
    postgres.execute(f"CREATE DATABASE old_{name} TEMPLATE {name}")
    with service_client(url) as client:
        send(client, slice(3, 9))
        postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")
        postgres.execute(f"ALTER DATABASE old_{name} RENAME TO {name}")
        wait_for(lambda: client.get("/v1/networks").is_success)
        send(client, slice(3, None))

        assert_same(settled(client, calls), expected)
