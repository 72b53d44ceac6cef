"""Connections and transactions, the same for SQLite and PostgreSQL."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from linklens.store import schema, tables
from linklens.store.upsert import upsert

# How long a writer waits for a lock or a server before the client is told to try again.
WAIT_SECONDS = 5
# More than twice the registry's workers, each of which can hold two connections.
_POOL = {"pool_size": 5, "max_overflow": 15, "pool_timeout": WAIT_SECONDS}
# A few bytes may still fit on a disk that has just refused a request.
_RECOVERY_PROBE_BYTES = 1 << 20


class StoreUnavailableError(OSError):
    """The database is full, locked or gone. Trying again later is safe."""


class Database:
    """An open database at this release's format.

    `location` is a SQLAlchemy URL for SQLite or PostgreSQL, or the path of a SQLite file.
    """

    def __init__(self, location: str) -> None:
        self.url = parse_location(location)
        self.path = Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None
        self._engine = _sqlite_engine(self.path) if self.path else _postgresql_engine(self.url)
        self._inode = self.path.stat().st_ino if self.path else None
        self.write_failed_at = 0.0
        self._probed_at = 0.0
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    @property
    def label(self) -> str:
        """For messages. A password can hide in any other part of the URL."""
        return str(self.path or f"{self.url.database} on PostgreSQL at {self.url.host or 'its socket'}")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database."""
        with self._connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        try:
            with self._connect() as connection:
                if self.path:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
        except StoreUnavailableError:
            self.write_failed_at = time.time()
            raise

    def probe(self) -> None:
        """Raise `StoreUnavailableError` unless the database takes a write."""
        filler = os.urandom(_RECOVERY_PROBE_BYTES if self.write_failed_at > self._probed_at else 8)
        with self.write() as connection:
            upsert(connection, tables.probes, [{"id": 1, "filler": filler}])
        self._probed_at = time.time()

    def _prepare(self) -> None:
        with self.read() as connection:
            current = schema.is_current(connection)
        if self.path:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        if not current:
            with self.write() as connection:
                schema.migrate(connection)

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        # SQLite goes on writing to a deleted file, and all of that would be lost.
        if self.path and not (self.path.exists() and self.path.stat().st_ino == self._inode):
            raise StoreUnavailableError("the database file was moved, deleted or replaced")
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreUnavailableError(f"the database is unavailable: {cause}") from error


def parse_location(location: str) -> URL:
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (exc.ArgumentError, ValueError):
        raise ValueError("database: the URL cannot be read") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise ValueError(f"database: must be sqlite:///FILE or postgresql://HOST/NAME, got {url}")
    return url


def _sqlite_engine(path: Path) -> Engine:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Traffic figures are private, and SQLite gives its side files the same mode.
        path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        # Transactions are begun by hand, as the driver cannot tell readers from writers.
        connect_args={"timeout": WAIT_SECONDS, "isolation_level": None},
        hide_parameters=True,
        **_POOL,
    )

    @event.listens_for(engine, "connect")
    def sync_every_commit(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA synchronous=FULL")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    milliseconds = WAIT_SECONDS * 1000
    options = [
        f"-c lock_timeout={milliseconds}",
        "-c synchronous_commit=on",
        # The server must free the row locks of a replica whose machine has vanished.
        f"-c tcp_keepalives_idle={WAIT_SECONDS} -c tcp_keepalives_interval={WAIT_SECONDS}",
        *url.normalized_query.get("options", ()),
    ]
    return create_engine(
        url,
        connect_args={
            "connect_timeout": WAIT_SECONDS,
            "keepalives_idle": WAIT_SECONDS,
            "tcp_user_timeout": 3 * milliseconds,
            "options": " ".join(options),
        },
        pool_pre_ping=True,
        hide_parameters=True,
        **_POOL,
    )
