"""The events that wait for their receivers, and those that have reached them.

A subject is what a page is about: an incident, or a trouble of the network itself. A row is pending while it
has a `due_at`. It is `standing` while it is the last word to its receiver on a page that is not resolved.
A receiver can have several addresses, and `reached` lists those that have taken a pending row.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from linklens.store.database import Database
from linklens.store.reader import Condition, Record, fetch
from linklens.store.tables import deliveries, networks
from linklens.store.upsert import Values

# No attempt is put off for longer, so one that seems to be was planned by a wrong clock.
LONGEST_WAIT_SECONDS = 900

_COLUMNS = deliveries.c
_PENDING = _COLUMNS.due_at.is_not(None)
# Events that share these are delivered in order.
_THREAD = ("network_id", "subject", "receiver")


def history(connection: Connection, network_id: int, subject: str) -> Sequence[Record]:
    query = select(deliveries).where(_COLUMNS.network_id == network_id, _COLUMNS.subject == subject)
    return connection.execute(query.order_by(_COLUMNS.sequence)).all()


def standing(connection: Connection, network_id: int | None = None) -> set[tuple[int, str]]:
    """The network and subject of each page that is not resolved."""
    query = select(_COLUMNS.network_id, _COLUMNS.subject).where(_COLUMNS.standing)
    if network_id is not None:
        query = query.where(_COLUMNS.network_id == network_id)
    return {(row.network_id, row.subject) for row in connection.execute(query)}


def unfinished(connection: Connection) -> Sequence[Record]:
    """The network, subject and receiver of each page that is not resolved, or whose events wait."""
    query = select(_COLUMNS.network_id, _COLUMNS.subject, _COLUMNS.receiver, _COLUMNS.standing)
    return connection.execute(query.where(_COLUMNS.standing).union(query.where(_PENDING))).all()


def pending(connection: Connection, network_id: int, event: str) -> list[Values]:
    query = select(deliveries).where(_COLUMNS.network_id == network_id, _COLUMNS.event == event, _PENDING)
    return [row._asdict() for row in connection.execute(query)]


def append(connection: Connection, rows: Sequence[Values]) -> None:
    """Each takes the place of the standing row of its subject and receiver. Hold the network's row lock."""
    for row in rows:
        same = (_COLUMNS[name] == row[name] for name in _THREAD)
        connection.execute(update(deliveries).where(*same, _COLUMNS.standing).values(standing=False))
        connection.execute(insert(deliveries), row)


def retire(connection: Connection, row: Record, why: str) -> None:
    """Nothing more is sent of this row, or follows it."""
    ended: Values = {} if row.due_at is None else {"due_at": None, "error": why}
    connection.execute(update(deliveries).where(*_key(row)).values({"standing": False, **ended}))


def claim(
    database: Database,
    receiver: str,
    clock: Callable[[], float],
    seconds: float,
    destination: str | None = None,
) -> Record | None:
    """The receiver's next event, which no other process gets for that long. `attempts` excludes this one."""
    while row := _next_due(database, receiver, clock()):
        unchanged = (_COLUMNS.attempts == row.attempts, _COLUMNS.due_at == row.due_at)
        with database.write() as connection:
            lease = {"due_at": clock() + seconds, "attempts": row.attempts + 1, "destination": destination}
            if connection.execute(update(deliveries).where(*_key(row), *unchanged).values(lease)).rowcount:
                return row
    return None


def follow_renames(database: Database, destinations: Mapping[str, str]) -> None:
    """What went to a receiver's destination under a name that is gone becomes that receiver's own."""
    threads = select(*(_COLUMNS[name] for name in _THREAD)).where(_COLUMNS.receiver.not_in(destinations))
    for name, destination in destinations.items():
        for row in fetch(database, threads.where(_COLUMNS.destination == destination).distinct()):
            with database.write() as connection:
                if all(each.receiver != name for each in history(connection, row.network_id, row.subject)):
                    same = (_COLUMNS[column] == getattr(row, column) for column in _THREAD)
                    connection.execute(update(deliveries).where(*same).values(receiver=name))


def extend_claim(database: Database, row: Record, due_at: float) -> None:
    _settle(database, row, {"due_at": due_at})


def caught_up(database: Database, row: Record) -> set[str] | None:
    """The addresses that have taken all the events before this one. None if all have."""
    same = (_COLUMNS[name] == getattr(row, name) for name in _THREAD)
    query = select(_COLUMNS.reached).where(*same, _COLUMNS.sequence < row.sequence, _PENDING)
    earlier = [reached_by(each) for each in fetch(database, query)]
    return set.intersection(*earlier) if earlier else None


def reached_by(row: Record) -> set[str]:
    return set((row.reached or "").split())


def note_delivered(database: Database, row: Record, now: float) -> None:
    _settle(database, row, {"due_at": None, "delivered_at": now, "reached": None})


def note_failed(
    database: Database, row: Record, error: str, due_at: float | None, reached: Collection[str] = ()
) -> None:
    """Without `due_at`, it is given up."""
    _settle(database, row, {"due_at": due_at, "error": error, "reached": " ".join(sorted(reached)) or None})


def backlog(database: Database) -> dict[str, tuple[int, float]]:
    """For each receiver that events wait for: their number, and when the oldest was written."""
    query = select(_COLUMNS.receiver, func.count(), func.min(_COLUMNS.created_at)).where(_PENDING)
    rows = fetch(database, query.group_by(_COLUMNS.receiver))
    return {receiver: (count, oldest) for receiver, count, oldest in rows}


def prune(database: Database, oldest: float, receivers: Collection[str] = ()) -> int:
    """Delete old rows, and the delivered ones of deleted networks. Returns how many were still waiting.

    A row that waits for none of these receivers is marked so, and goes even if it is standing.
    """
    is_stray = _PENDING & _COLUMNS.receiver.not_in(receivers)
    is_old = (_COLUMNS.created_at < oldest) & (~_COLUMNS.standing | is_stray)
    is_orphan = ~exists().where(networks.c.id == _COLUMNS.network_id)
    with database.write() as connection:
        connection.execute(update(deliveries).where(is_stray).values(error="the receiver is not configured"))
        connection.execute(delete(deliveries).where(~_PENDING, is_old | is_orphan))
        return connection.execute(delete(deliveries).where(is_old)).rowcount


def _next_due(database: Database, receiver: str, now: float) -> Record | None:
    earlier = deliveries.alias().c
    is_blocked = exists().where(
        *(earlier[name] == _COLUMNS[name] for name in _THREAD),
        earlier.sequence < _COLUMNS.sequence,
        earlier.due_at.is_not(None),
        # An address that refuses does not hold up the others.
        earlier.reached.is_(None),
    )
    is_due = (_COLUMNS.due_at <= now) | (_COLUMNS.due_at > now + 2 * LONGEST_WAIT_SECONDS)
    query = select(deliveries).where(_COLUMNS.receiver == receiver, is_due, ~is_blocked)
    # A new page does not queue behind events that the receiver keeps refusing. Incident 9 goes before 10.
    order = (_COLUMNS.attempts, _COLUMNS.created_at, func.length(_COLUMNS.subject), _COLUMNS.subject)
    return next(iter(fetch(database, query.order_by(*order).limit(1))), None)


def _settle(database: Database, row: Record, values: Values) -> None:
    with database.write() as connection:
        connection.execute(update(deliveries).where(*_key(row), _PENDING).values(values))


def _key(row: Record) -> list[Condition]:
    return [column == getattr(row, column.name) for column in deliveries.primary_key]
