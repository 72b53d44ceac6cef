import resource
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, text

from linklens.store import copying, schema, tables, tokens
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.tokens import Grant
from tests.forked_service import ForkedService
from tests.service import create, invoke, ok, post, service_client, traffic
from tests.workload import assert_same, run_uninterrupted, settled, workload

CALLS = workload(16)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with service_client(str(tmp_path_factory.mktemp("alone") / "db")) as client:
        return run_uninterrupted(client, CALLS)[1]


def send(client, part):
    for calls in CALLS.values():
        for call in calls[part]:
            ok(call.send(client))
    # A read waits for the samples to be scored.
    ok(client.get("/v1/networks"))


def all_rows(location):
    with closing(Database(str(location))) as database, database.read() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(select(table))))
            for table in tables.metadata.sorted_tables
            if table is not tables.probes
        }


def test_backups_taken_while_serving_restore_and_carry_on(database_url, tmp_path, expected):
    files = [tmp_path / f"backup-{number}.db" for number in range(2)]
    copying_began = threading.Event()
    copy = copying._copy

    def feed_meanwhile(reading, writing):
        copying_began.set()
        feeding.result()
        return copy(reading, writing)

    with service_client(database_url) as client, ThreadPoolExecutor(1) as pool:
        send(client, slice(6))
        result = invoke("backup", files[0], "--database", database_url)
        feeding = pool.submit(lambda: copying_began.wait() and send(client, slice(6, None)))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(copying, "_copy", feed_meanwhile)
            copying.back_up(database_url, files[1])

    assert result.output.startswith(f"Wrote {files[0]}: 4 networks, ")
    assert sorted(tmp_path.glob("backup*")) == files
    assert stat.S_IMODE(files[0].stat().st_mode) == 0o600
    assert all_rows(files[0]) == all_rows(files[1]) != all_rows(database_url)
    with service_client(str(files[1])) as client:
        send(client, slice(6, None))
        assert_same(settled(client, CALLS), expected)


@pytest.mark.parametrize("existing", ["backup.db", "backup.db-wal"])
def test_a_backup_never_overwrites(sqlite_url, tmp_path, existing):
    Database(sqlite_url).close()
    (tmp_path / existing).write_text("precious")

    result = invoke("backup", tmp_path / "backup.db", "--database", sqlite_url)

    assert result.exit_code == 1 and f"{existing} exists" in result.output
    assert [path.read_text() for path in tmp_path.glob("backup*")] == ["precious"]


def test_a_backup_without_room_leaves_nothing(sqlite_url, tmp_path):
    with service_client(sqlite_url) as client:
        create(client)
        post(client, traffic(20))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
    try:
        with pytest.raises(StoreUnavailableError, match="disk"):
            copying.back_up(sqlite_url, tmp_path / "backup.db")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

    assert not list(tmp_path.glob("backup*"))


def test_a_mistyped_source_is_not_created(tmp_path, postgres):
    absent = invoke("backup", tmp_path / "backup.db", "--database", tmp_path / "typo.db")
    empty = invoke("backup", tmp_path / "backup.db", "--database", postgres.new_database())

    assert (absent.exit_code, empty.exit_code) == (1, 1)
    assert "there is no file" in absent.output and "is empty" in empty.output
    assert not list(tmp_path.iterdir())


def test_a_newer_database_is_not_copied_in_part(sqlite_url, tmp_path):
    with closing(Database(sqlite_url)) as database, database.write() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))

    with pytest.raises(schema.NewerDatabaseError):
        copying.back_up(sqlite_url, tmp_path / "backup.db")


def test_a_moved_database_carries_on_and_its_source_stays(sqlite_url, tmp_path, postgres, expected):
    with service_client(sqlite_url) as client:
        send(client, slice(7))
    with closing(Database(sqlite_url)) as database:
        tokens.add(database, Grant("admin", "admin"), "secret")
    before, target = (tmp_path / "linklens.db").read_bytes(), postgres.new_database()

    result = invoke("move", target, "--database", sqlite_url)

    assert result.exit_code == 0 and "4 networks" in result.output and "1 token." in result.output
    assert (tmp_path / "linklens.db").read_bytes() == before
    assert all_rows(target) == all_rows(sqlite_url)
    with service_client(target) as client:
        client.headers["Authorization"] = "Bearer secret"
        send(client, slice(7, None))
        assert_same(settled(client, CALLS), expected)

    rows = all_rows(target)
    again = invoke("move", target, "--database", sqlite_url)
    assert again.exit_code == 1 and "TARGET: must be empty" in again.output
    assert all_rows(target) == rows


def test_a_move_refuses_a_served_file_and_takes_all_of_a_crashed_one(sqlite_url, postgres):
    target = postgres.new_database()
    with ForkedService(sqlite_url) as service:
        create(service.http)
        post(service.http, traffic(2))

        result = invoke("move", target, "--database", sqlite_url)

        assert result.exit_code == 1 and "stop it first" in result.output
        post(service.http, traffic(3))
    assert copying.move(sqlite_url, target)["windows"] == 72


def test_a_move_goes_one_way(sqlite_url, postgres):
    with pytest.raises(ValueError, match="TARGET: must be postgresql"):
        copying.move(sqlite_url, sqlite_url)
    with pytest.raises(ValueError, match="--database: must be SQLite"):
        copying.move(postgres.new_database(), sqlite_url)
