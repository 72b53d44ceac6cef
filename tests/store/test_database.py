import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from linklens.store import schema, tables, tokens
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.tokens import Grant


def test_the_migrations_make_the_declared_tables(database_url):
    with closing(Database(database_url)) as database, database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})

        assert compare_metadata(context, tables.metadata) == []
        for table in tables.metadata.sorted_tables:
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_newer_database_is_refused(database_url):
    with closing(Database(database_url)) as database:
        with database.write() as connection:
            connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))

        with pytest.raises(schema.NewerDatabaseError, match=r"format 9999.*Upgrade linklens"):
            Database(database_url)
        with database.read() as connection:
            assert connection.scalar(text(f"SELECT version_num FROM {schema.VERSION_TABLE}")) == "9999"


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_newer_file_keeps_its_bytes(tmp_path, journal):
    path = tmp_path / "newer.db"
    Database(str(path)).close()
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA journal_mode={journal}")
        connection.execute(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    before = path.read_bytes()

    with pytest.raises(schema.NewerDatabaseError):
        Database(str(path))

    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_another_kind_of_file_is_refused_and_keeps_its_bytes(tmp_path):
    path = tmp_path / "traffic.csv"
    path.write_text("time,a\n" * 100)

    with pytest.raises(StoreUnavailableError, match="not a database"):
        Database(str(path))

    assert path.read_text() == "time,a\n" * 100


def test_the_files_are_private_and_commits_wait_for_the_disk(tmp_path):
    with (
        closing(Database(str(tmp_path / "data" / "linklens.db"))) as database,
        database.write() as connection,
    ):
        assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("data/*")] == [0o600] * 3
        assert connection.scalar(text("PRAGMA synchronous")) == 2


def test_postgresql_commits_wait_for_the_disk_whatever_its_default(postgres):
    url = postgres.new_database()
    with closing(Database(url)) as database, database.write() as connection:
        connection.execute(text(f"ALTER DATABASE {database.url.database} SET synchronous_commit = off"))

    with closing(Database(url)) as database, database.write() as connection:
        assert connection.scalar(text("SHOW synchronous_commit")) == "on"


@pytest.mark.parametrize(
    "location",
    [
        "mysql://me:hunter2@localhost/x?password=hunter2",
        "postgresql://me:hunter2@localhost:port/x",
        "sqlite://me:hunter2@folder/x.db",
        "sqlite://",
        "sqlite:///:memory:",
    ],
)
def test_an_unusable_url_is_refused_without_showing_its_password(location):
    with pytest.raises(ValueError, match=r"^database: ") as refusal:
        Database(location)

    assert "hunter2" not in str(refusal.value)


def test_reads_inside_a_read_see_its_moment(database_url):
    with closing(Database(database_url)) as database, ThreadPoolExecutor(1) as other_thread:
        with database.read():
            assert tokens.grants_by_digest(database) == {}
            other_thread.submit(tokens.add, database, Grant("new", "read"), "secret").result()
            assert tokens.grants_by_digest(database) == {}

        assert len(tokens.grants_by_digest(database)) == 1


def test_a_failed_block_writes_nothing(database_url):
    with closing(Database(database_url)) as database:
        tokens.add(database, Grant("kept", "read"), "secret")

        with pytest.raises(ZeroDivisionError), database.write() as connection:
            connection.execute(tables.tokens.delete())
            raise ZeroDivisionError

        assert len(tokens.grants_by_digest(database)) == 1
