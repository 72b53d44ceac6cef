"""Connections and transactions, the same for SQLite and PostgreSQL."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, event, exc

from linklens.store import engines, schema, tables
from linklens.store.upsert import upsert

logger = logging.getLogger(__name__)

# A few bytes may still fit on a disk that has just refused a request.
_RECOVERY_PROBE_BYTES = 1 << 20
_SECONDS_BETWEEN_LOGS = 10


class StoreUnavailableError(OSError):
    """The database is full, locked or gone. Trying again later is safe."""


class RejectedError(Exception):
    """The database works, but will not take these rows. Trying again does not help."""


class _Reading(threading.local):
    connection: Connection | None = None


class Database:
    """An open database.

    Args:
        location: a SQLAlchemy URL for SQLite or PostgreSQL, or the path of a SQLite file.
        prepare: whether to create it and bring it to this release's format.
        alone: for SQLite, whether to fail if any process has the file open, and to keep all others out.

    Attributes:
        lost_connections: grows when a server goes away. It may come back with older data.
    """

    def __init__(self, location: str, *, prepare: bool = True, alone: bool = False) -> None:
        self.url = engines.parse_location(location)
        self.path = Path(self.url.database or "") if self.url.get_backend_name() == "sqlite" else None
        self._inode = _find_file(self.path, create=prepare) if self.path else None
        self._engine = (
            engines.sqlite_engine(self.path, alone) if self.path else engines.postgresql_engine(self.url)
        )
        self.lost_connections = 0
        event.listen(self._engine, "invalidate", self._count_lost_connection)
        self.write_failed_at = 0.0
        self._probed_at = 0.0
        self._reading = _Reading()
        self._probing = threading.Lock()
        # SQLite's own waiting is a poll, which a busy writer could starve.
        self._sqlite_writing = threading.Lock()
        # Until the database is in use, the caller reports its failures.
        self._next_log_at = float("inf")
        if prepare:
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise
            self._next_log_at = 0.0

    @property
    def label(self) -> str:
        return engines.label_of(self.url)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database. Reads inside the block share it."""
        if self._reading.connection is not None:
            with self._translating_errors():
                yield self._reading.connection
            return
        with self._connect() as connection:
            engines.begin(connection, writing=False)
            self._reading.connection = connection
            try:
                yield connection
            finally:
                self._reading.connection = None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        # If the wait is in vain, SQLite itself reports the lock.
        my_turn = self.path is not None and self._sqlite_writing.acquire(timeout=engines.WAIT_SECONDS)
        try:
            with self._connect() as connection:
                engines.begin(connection, writing=True)
                yield connection
                connection.commit()
        except StoreUnavailableError:
            self.write_failed_at = time.time()
            raise
        finally:
            if my_turn:
                self._sqlite_writing.release()

    def takes_writes(self) -> bool:
        """Tries one. Anyone may ask, so while one try is under way the others get the last answer."""
        if self._probing.acquire(blocking=False):
            try:
                filler = os.urandom(_RECOVERY_PROBE_BYTES if self.write_failed_at > self._probed_at else 8)
                with self.write() as connection:
                    upsert(connection, tables.probes, [{"id": 1, "filler": filler}])
                self._probed_at = time.time()
            except StoreUnavailableError:
                return False
            finally:
                self._probing.release()
        return self._probed_at >= self.write_failed_at

    def _prepare(self) -> None:
        with self.read() as connection:
            current = schema.is_current(connection)
        if self.path:
            self._use_write_ahead_log()
        if not current:
            with self.write() as connection:
                schema.migrate(connection)

    def _use_write_ahead_log(self) -> None:
        # Of two processes that switch at once, SQLite refuses one without waiting.
        deadline = time.monotonic() + engines.WAIT_SECONDS
        while True:
            try:
                with self._connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                return
            except StoreUnavailableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        # SQLite goes on writing to a deleted file, and all of that would be lost.
        if self.path and _inode_of(self.path) != self._inode:
            raise self._unavailable("its file was moved, deleted or replaced; move it back, or restart")
        with self._translating_errors(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise RejectedError(f"the database refused the rows: {cause}") from error
            raise self._unavailable(cause) from error

    def _unavailable(self, cause: str) -> StoreUnavailableError:
        error = StoreUnavailableError(f"the database is unavailable: {cause}")
        if time.monotonic() >= self._next_log_at:
            self._next_log_at = time.monotonic() + _SECONDS_BETWEEN_LOGS
            logger.error("%s", error)
        return error

    def _count_lost_connection(self, *_: object) -> None:
        self.lost_connections += 1


def _inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _find_file(path: Path, create: bool) -> int:
    if create and not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Traffic figures are private, and SQLite gives its side files the same mode.
            path.touch(mode=0o600)
        except OSError as error:
            raise OSError(
                f"database: cannot create {path}: {error.strerror}; choose another place"
            ) from error
    if not path.is_file():
        raise ValueError(f"database: there is no file at {path}")
    return path.stat().st_ino
