"""Insert-or-replace, which SQLite and PostgreSQL spell alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

Values = Mapping[str, Any]


def upsert(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Insert rows that all have the same columns. In a stored row with the same key, only those change."""
    if rows:
        insert = _insert(connection, table)
        # Setting a unique column would make PostgreSQL lock the row more strictly.
        changed = [name for name in rows[0] if not (table.c[name].primary_key or table.c[name].unique)]
        assignments = {name: insert.excluded[name] for name in changed}
        connection.execute(
            insert.on_conflict_do_update(index_elements=table.primary_key, set_=assignments), rows
        )


def insert_if_new(connection: Connection, table: Table, row: Values) -> None:
    connection.execute(_insert(connection, table).on_conflict_do_nothing(), row)


def _insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
