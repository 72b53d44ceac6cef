"""Writes what operations did to networks, provided that no other writer got there first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, Executable, String, Table, bindparam, cast, delete, func, select

from linklens.store import tables
from linklens.store.upsert import Values, insert_if_new, upsert

# The revision of a network that is not stored yet.
UNSTORED = 0

_LOCKED = (
    select(tables.networks.c.id, tables.networks.c.revision)
    .where(tables.networks.c.id.in_(bindparam("ids", expanding=True)))
    # A row that another replica holds counts as changed, so that it cannot stall the other networks.
    .with_for_update(skip_locked=True)
    .subquery()
)
# All in one row, because the SQLite driver hands over the interpreter lock after each.
_REVISIONS = select(
    func.aggregate_strings(cast(_LOCKED.c.id, String) + " " + cast(_LOCKED.c.revision, String), " ")
)


@dataclass(slots=True)
class Changes:
    """The writes of one operation on one network, valid only on top of the revision `based_on`.

    Every write replaces the revision, counting up from a random number that each writer draws. Unlike the
    log position, it therefore tells apart two writers that each added one entry to the same log.
    """

    network_id: int
    name: str
    based_on: int
    # New values for the network's own row. None means that the operation only read.
    head: Values | None = None
    statements: list[Executable] = field(default_factory=list)
    rows: defaultdict[Table, list[Values]] = field(default_factory=lambda: defaultdict(list))


def write(connection: Connection, group: Sequence[Changes]) -> list[bool]:
    """Write each member of the group whose base is still current, and say which were."""
    for changes in sorted((c for c in group if c.based_on == UNSTORED), key=lambda c: c.name):
        if changes.head is not None:
            row = {**changes.head, "id": changes.network_id, "name": changes.name, "revision": UNSTORED}
            insert_if_new(connection, tables.networks, row)
    found = connection.scalar(_REVISIONS, {"ids": [changes.network_id for changes in group]}) or ""
    numbers = [int(number) for number in found.split()]
    revisions = dict(zip(numbers[0::2], numbers[1::2], strict=True))

    accepted = []
    heads = []
    rows: defaultdict[Table, list[Values]] = defaultdict(list)
    for changes in group:
        accepted.append(revisions.get(changes.network_id) == changes.based_on)
        if not accepted[-1] or changes.head is None:
            continue
        revisions[changes.network_id] = changes.head["revision"]
        heads.append({**changes.head, "id": changes.network_id, "name": changes.name})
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


def delete_network(connection: Connection, name: str) -> bool:
    network_id = lock_network(connection, name)
    if network_id is None:
        return False
    for table in tables.NETWORK_PARTS:
        connection.execute(delete(table).where(table.c.network_id == network_id))
    connection.execute(delete(tables.networks).where(tables.networks.c.id == network_id))
    return True


def _write_rows(connection: Connection, rows: dict[Table, list[Values]]) -> None:
    for table, added in rows.items():
        upsert(connection, table, added)
    rows.clear()
