"""Queries on the stored data of networks."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Executable, FromClause, Row, Table, and_, func, select

from linklens.store import tables
from linklens.store.database import Database
from linklens.store.joins import incidents_with_family
from linklens.store.tables import networks, profiles, windows

Record = Row[*tuple[Any, ...]]
Condition = ColumnElement[bool]


def fetch(database: Database, query: Executable) -> Sequence[Record]:
    with database.read() as connection:
        return connection.execute(query).all()


def within(key: ColumnElement[int], start: int | None, end: int | None) -> list[Condition]:
    """The conditions for start <= key < end, where None sets no bound."""
    return ([] if start is None else [key >= start]) + ([] if end is None else [key < end])


def find_network(database: Database, name: str) -> Record | None:
    return next(iter(fetch(database, select(networks).where(networks.c.name == name))), None)


def count_networks(database: Database) -> int:
    return int(fetch(database, select(func.count()).select_from(networks))[0][0])


def networks_to_close(database: Database, now: float) -> list[str]:
    """The networks with a window that has waited long enough for samples."""
    return [row.name for row in fetch(database, select(networks.c.name).where(networks.c.close_at <= now))]


def networks_with_chores(database: Database, now: float) -> list[str]:
    # No chore is put off for long, so one that seems to be was planned by a wrong clock.
    query = select(networks.c.name).where(~networks.c.chores_at.between(now, now + 3600))
    return [row.name for row in fetch(database, query)]


def named(name: str | None) -> list[Condition]:
    """The conditions that pick one network, or all."""
    return [] if name is None else [networks.c.name == name]


def networks_with_latest_window(
    database: Database, *conditions: Condition, limit: int | None = None
) -> Sequence[Record]:
    latest = and_(windows.c.network_id == networks.c.id, windows.c.time == networks.c.last_time)
    query = (
        select(networks, profiles.c.links, windows.c.verdict, windows.c.observed, windows.c.fitted)
        .join_from(networks, profiles, profiles.c.network_id == networks.c.id)
        .outerjoin(windows, latest)
    )
    return fetch(database, query.where(*conditions).order_by(networks.c.name).limit(limit))


def networks_to_refit(database: Database, now: float, limit: int) -> list[str]:
    """Those whose families are due, the longest overdue first."""
    query = select(networks.c.name).where(networks.c.refit_at <= now).order_by(networks.c.refit_at)
    return [row.name for row in fetch(database, query.limit(limit))]


def exposed_incidents(database: Database, now: float, until: float, span: int) -> Sequence[Record]:
    """Those that have paged and are open, and then those that closed a short while ago, the latest first.

    One that is exposed past `until` was closed by a wrong clock. One that was over `span` before its
    network's newest window comes from a replay.
    """
    columns = incidents_with_family.c
    is_fresh = (columns.exposed_until < until) & (columns.last_alarm > networks.c.last_time - span)
    query = (
        select(incidents_with_family)
        .join(networks, networks.c.id == columns.network_id)
        .where(columns.exposed_until > now, columns.open | is_fresh)
    )
    return fetch(database, query.order_by(columns.exposed_until.desc(), columns.id.desc()))


def of_exposed_networks(database: Database, table: Table, now: float) -> dict[int, Record]:
    """From a table with one row a network, the rows of those that have exposed incidents."""
    exposed = select(tables.incidents.c.network_id).where(tables.incidents.c.exposed_until > now)
    rows = fetch(database, select(table).where(table.c.network_id.in_(exposed)))
    return {row.network_id: row for row in rows}


class NetworkReader:
    """Reads the rows of one network."""

    def __init__(self, database: Database, network_id: int) -> None:
        self.database = database
        self.network_id = network_id
        self._lost_connections = database.lost_connections

    @property
    def is_unbroken(self) -> bool:
        """Whether what it has read so far is sure to be a part of the stored history."""
        return self._lost_connections == self.database.lost_connections

    def rows(
        self,
        table: FromClause,
        *conditions: Condition,
        columns: Sequence[str] = (),
        order: ColumnElement[Any] | None = None,
        then: ColumnElement[Any] | None = None,
        limit: int | None = None,
    ) -> Sequence[Record]:
        chosen = [table.c[name] for name in columns] or table.c
        query = select(*chosen).where(table.c.network_id == self.network_id, *conditions)
        return fetch(
            self.database, query.order_by(*(by for by in (order, then) if by is not None)).limit(limit)
        )

    def row(self, table: FromClause, *conditions: Condition, columns: Sequence[str] = ()) -> Record | None:
        return next(iter(self.rows(table, *conditions, columns=columns, limit=1)), None)

    def window_time(self, *conditions: Condition, newest: bool = False, skipping: int = 0) -> int | None:
        """The time of the oldest or the newest such window, if there is one."""
        query = select(windows.c.time).where(windows.c.network_id == self.network_id, *conditions)
        order = windows.c.time.desc() if newest else windows.c.time
        return next(
            (row.time for row in fetch(self.database, query.order_by(order).offset(skipping).limit(1))), None
        )

    def windows_stamp(self, end: int) -> tuple[int, ...]:
        """Differs whenever the values of the windows before this time do.

        Each stored or replaced window takes a higher position than all before, and a deletion lowers the
        count. A server that went away may have come back with another history.
        """
        counting = select(func.count()).where(windows.c.network_id == self.network_id, windows.c.time < end)
        count = fetch(self.database, counting)[0][0]
        # The sum keeps SQLite from the index of times, with which it would read and sort all those rows.
        is_before = windows.c.time + 0 < end
        last = self.rows(windows, is_before, columns=["position"], order=windows.c.position.desc(), limit=1)
        return self._lost_connections, count, *(row.position for row in last)

    def windows_at(self, times: Sequence[int], columns: Sequence[str]) -> Sequence[Record]:
        """At most a page of them."""
        return self.rows(windows, windows.c.time.in_(times), columns=columns, order=windows.c.time)
