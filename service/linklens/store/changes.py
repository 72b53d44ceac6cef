"""Writes what operations did to networks, provided that no other writer got there first."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from operator import methodcaller

from sqlalchemy import ColumnElement, Connection, Executable, Table, delete, select, update

from linklens.store import batches, tables
from linklens.store.upsert import Values, insert_if_new, upsert

# The revision of a network that is not stored yet.
UNSTORED = 0

Step = Callable[[Connection], object]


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
    # The network's own row. It is set when the operation has ended.
    head: Values | None = None
    statements: list[Executable] = field(default_factory=list)
    rows: dict[Table, list[Values]] = field(default_factory=lambda: defaultdict(list))
    # Work that must see the rows as they are stored, in the same transaction.
    afterwards: list[Step] = field(default_factory=list)
    # Work on rows that nothing refers to: before the commit, if it is not made, and after it.
    # Each step may be a transaction of its own.
    preparation: list[Step] = field(default_factory=list)
    undoing: list[Step] = field(default_factory=list)
    clearing: list[Step] = field(default_factory=list)

    def put(self, table: Table, *rows: Values) -> None:
        self.is_dirty = True
        self.rows[table] += [{"network_id": self.network_id, **row} for row in rows]

    def delete(self, table: Table, *conditions: ColumnElement[bool]) -> None:
        """Delete stored rows. It happens before the rows of this operation are put."""
        self._execute(delete(table).where(table.c.network_id == self.network_id, *conditions))

    def update(self, table: Table, values: Values, *conditions: ColumnElement[bool]) -> None:
        """Change stored rows. It happens before the rows of this operation are put."""
        self._execute(update(table).values(values).where(table.c.network_id == self.network_id, *conditions))

    def replace_in_steps(self, table: Table, old_keys: Sequence[Values], rows: Sequence[Values]) -> None:
        """For large rows: all but one are written before the commit, and deleted after it."""
        *early, last = ({"network_id": self.network_id, **row} for row in rows)
        self.preparation += [partial(upsert, table=table, rows=[row]) for row in early]
        self.put(table, last)
        deletions = [delete(table).filter_by(network_id=self.network_id, **key) for key in old_keys]
        self.statements += deletions[:1]
        self.clearing += [methodcaller("execute", deletion) for deletion in deletions[1:]]
        keys = [{column.name: row[column.name] for column in table.primary_key} for row in early]
        self.undoing += [methodcaller("execute", delete(table).filter_by(**key)) for key in keys]

    def _execute(self, statement: Executable) -> None:
        self.is_dirty = True
        self.statements.append(statement)


def write(connection: Connection, group: Sequence[Changes]) -> list[bool]:
    """Write each member of the group whose base is still current, and say which were."""
    new = [changes.head for changes in group if changes.based_on == UNSTORED and changes.head]
    for head in sorted(new, key=lambda head: head["name"]):
        insert_if_new(connection, tables.networks, {**head, "revision": UNSTORED})
    revisions = _lock_revisions(connection, {changes.network_id for changes in group})

    accepted = []
    heads = []
    rows: defaultdict[Table, list[Values]] = defaultdict(list)
    for changes in group:
        accepted.append(revisions.get(changes.network_id) == changes.based_on)
        if not accepted[-1]:
            continue
        if changes.head:
            revisions[changes.network_id] = changes.head["revision"]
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
    for changes in compress(group, accepted):
        for work in changes.afterwards:
            work(connection)
    return accepted


def lock_network(connection: Connection, name: str) -> int | None:
    """Wait until this transaction is the network's only writer. Returns its id, if it exists."""
    network_id: int | None = connection.scalar(
        select(tables.networks.c.id).where(tables.networks.c.name == name).with_for_update()
    )
    return network_id


def note_failure(connection: Connection, name: str, cause: str) -> None:
    connection.execute(update(tables.networks).where(tables.networks.c.name == name).values(failure=cause))


def delete_network(connection: Connection, network_id: int, name: str) -> None:
    batches.lock(connection, [name])
    for table in tables.NETWORK_PARTS:
        connection.execute(delete(table).where(table.c.network_id == network_id))
    connection.execute(delete(tables.networks).where(tables.networks.c.id == network_id))


def _lock_revisions(connection: Connection, ids: set[int]) -> dict[int, int]:
    # A row that another replica holds counts as changed, so that it cannot stall the other networks.
    query = select(tables.networks.c.id, tables.networks.c.revision).where(tables.networks.c.id.in_(ids))
    return {row.id: row.revision for row in connection.execute(query.with_for_update(skip_locked=True))}


def _write_rows(connection: Connection, rows: dict[Table, list[Values]]) -> None:
    for table, added in rows.items():
        upsert(connection, table, added)
    rows.clear()
