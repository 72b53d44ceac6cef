"""Copies a whole database: to a backup file, or from SQLite to PostgreSQL."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Table, insert, literal, select

from linklens.store import schema, tables
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.engines import parse_location

# The number of rows copied, by table.
Counts = dict[str, int]

_DATA = [table for table in tables.metadata.sorted_tables if table is not tables.probes]
# SQLite would apply a log that another database has left under the same name.
_SIDE_FILES = ("-wal", "-journal")


def back_up(source: str, file: Path) -> Counts:
    """Write one moment of a database, which may be in use, to a new SQLite file."""
    _require_unused(file)
    with (
        closing(Database(source, prepare=False)) as origin,
        tempfile.TemporaryDirectory(prefix=f"{file.name}.unfinished-", dir=file.parent) as folder,
    ):
        draft = Path(folder) / "draft"
        draft.touch(mode=0o600)
        with origin.read() as reading, closing(Database(str(draft), prepare=False)) as target:
            _require_current(origin, reading)
            with target.write() as writing:
                schema.migrate(writing)
                counts = _copy(reading, writing)
        _require_unused(file)
        draft.rename(file)
    _sync(file.parent)
    return counts


def move(source: str, target: str) -> Counts:
    """Copy a SQLite database that is not in use into an empty PostgreSQL one, in one transaction."""
    if parse_location(source).get_backend_name() != "sqlite":
        raise ValueError("--database: must be SQLite; `linklens backup` makes such a file from PostgreSQL")
    if parse_location(target).get_backend_name() != "postgresql":
        raise ValueError("TARGET: must be postgresql://HOST/NAME; `linklens backup` copies to a file")
    with closing(_open_alone(source)) as origin, origin.read() as reading:
        _require_current(origin, reading)
        with closing(Database(target)) as destination, destination.write() as writing:
            for table in _DATA:
                if writing.scalar(select(literal(1)).select_from(table).limit(1)):
                    raise ValueError(
                        f"TARGET: must be empty, but {destination.label} holds {table.name}; "
                        "create a new database"
                    )
            return _copy(reading, writing)


def _copy(reading: Connection, writing: Connection) -> Counts:
    counts = {}
    for table in _DATA:
        counts[table.name] = 0
        for rows in reading.execute(
            select(table).execution_options(yield_per=_rows_at_once(table))
        ).partitions():
            writing.execute(insert(table), [row._asdict() for row in rows])
            counts[table.name] += len(rows)
    return counts


def _rows_at_once(table: Table) -> int:
    """A window takes at most a third of a megabyte, but a model or a batch of samples can take many."""
    return 200 if table is tables.windows else 10


def _open_alone(location: str) -> Database:
    """What a service accepted during or after the copy would be left behind, so none may have the file."""
    database = Database(location, prepare=False, alone=True)
    try:
        with database.read():
            return database
    except StoreUnavailableError as error:
        raise StoreUnavailableError(
            f"{error}; if a service is using {database.label}, stop it first"
        ) from error


def _require_current(database: Database, connection: Connection) -> None:
    if not schema.is_current(connection):
        raise ValueError(
            f"--database: {database.label} is empty, or in an older format that `serve` would upgrade"
        )


def _require_unused(file: Path) -> None:
    if not file.parent.is_dir():
        raise ValueError(f"FILE: there is no folder {file.parent}")
    for path in (f"{file}{suffix}" for suffix in ("", *_SIDE_FILES)):
        if os.path.lexists(path):
            raise ValueError(f"FILE: {path} exists, and a backup never overwrites; choose another name")


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
