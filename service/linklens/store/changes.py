"""Writes what operations did to networks, provided that no other writer got there first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Dialect, Executable, Table, delete, select, update

from linklens.store import tables
from linklens.store.upsert import Cells, Values, cells_of, insert_if_new, placeholders, upsert

# The revision of a network that is not stored yet.
UNSTORED = 0


class Head(NamedTuple):
    """A network's own row, in the order of its table."""

    id: int
    name: str
    revision: int
    position: int
    last_time: int | None
    close_at: float | None
    refit_at: float | None
    summary: bytes
    chores_at: float | None
    failure: str | None


@dataclass(slots=True)
class Changes:
    """The writes of one operation on one network, valid only on top of the revision `based_on`.

    Every write replaces the revision, counting up from a random number that each writer draws. Unlike the
    log position, it therefore tells apart two writers that each added one entry to the same log.
    """

    network_id: int
    name: str
    based_on: int
    # Whether there is anything to write, be it only the network's own row.
    is_dirty: bool = False
    # Set when the operation has ended.
    head: Head | None = None
    statements: list[Executable] = field(default_factory=list)
    rows: dict[Table, list[Cells]] = field(default_factory=lambda: defaultdict(list))

    def put(self, table: Table, row: Values) -> None:
        self.is_dirty = True
        self.rows[table].append(cells_of(table)({"network_id": self.network_id, **row}))

    def delete(self, table: Table, *conditions: ColumnElement[bool]) -> None:
        """Delete stored rows. It happens before the rows of this operation are put."""
        self._execute(delete(table).where(table.c.network_id == self.network_id, *conditions))

    def update(self, table: Table, values: Values, *conditions: ColumnElement[bool]) -> None:
        """Change stored rows. It happens before the rows of this operation are put."""
        self._execute(update(table).values(values).where(table.c.network_id == self.network_id, *conditions))

    def _execute(self, statement: Executable) -> None:
        self.is_dirty = True
        self.statements.append(statement)


def write(connection: Connection, group: Sequence[Changes]) -> list[bool]:
    """Write each member of the group whose base is still current, and say which were."""
    new = [changes.head for changes in group if changes.based_on == UNSTORED and changes.head]
    for head in sorted(new, key=lambda head: head.name):
        insert_if_new(connection, tables.networks, head._replace(revision=UNSTORED))
    revisions = _lock_revisions(connection, {changes.network_id for changes in group})

    accepted = []
    heads = []
    rows: defaultdict[Table, list[Cells]] = defaultdict(list)
    for changes in group:
        accepted.append(revisions.get(changes.network_id) == changes.based_on)
        if not accepted[-1]:
            continue
        if changes.head:
            revisions[changes.network_id] = changes.head.revision
            heads.append(changes.head)
        if changes.statements:
            # They must see the rows of earlier operations in this group.
            _write_rows(connection, rows)
        for statement in changes.statements:
            connection.execute(statement)
        for table, added in changes.rows.items():
            rows[table] += added
    _write_rows(connection, rows)
    upsert(connection, tables.networks, heads)
    return accepted


def lock_network(connection: Connection, name: str) -> int | None:
    """Wait until this transaction is the network's only writer. Returns its id, if it exists."""
    network_id: int | None = connection.scalar(
        select(tables.networks.c.id).where(tables.networks.c.name == name).with_for_update()
    )
    return network_id


def note_failure(connection: Connection, name: str, cause: str) -> None:
    connection.execute(update(tables.networks).where(tables.networks.c.name == name).values(failure=cause))


def delete_network(connection: Connection, name: str) -> bool:
    network_id = lock_network(connection, name)
    if network_id is None:
        return False
    for table in tables.NETWORK_PARTS:
        connection.execute(delete(table).where(table.c.network_id == network_id))
    connection.execute(delete(tables.networks).where(tables.networks.c.id == network_id))
    return True


def _lock_revisions(connection: Connection, ids: set[int]) -> dict[int, int]:
    found = connection.exec_driver_sql(_revisions_query(connection.dialect, len(ids)), tuple(ids)).scalar()
    numbers = list(map(int, (found or "").split()))
    return dict(zip(numbers[0::2], numbers[1::2], strict=True))


@lru_cache(maxsize=256)
def _revisions_query(dialect: Dialect, count: int) -> str:
    """It gives one row, because the SQLite driver hands over the interpreter lock after each."""
    # A row that another replica holds counts as changed, so that it cannot stall the other networks.
    join, lock = (
        ("group_concat", "") if dialect.name == "sqlite" else ("string_agg", "FOR UPDATE SKIP LOCKED")
    )
    locked = f"SELECT id, revision FROM networks WHERE id IN {placeholders(dialect, count)} {lock}"
    return f"SELECT {join}(id || ' ' || revision, ' ') FROM ({locked}) AS locked"


def _write_rows(connection: Connection, rows: dict[Table, list[Cells]]) -> None:
    for table, added in rows.items():
        upsert(connection, table, added)
    rows.clear()
