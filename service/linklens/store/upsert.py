"""Insert-or-replace, which SQLite and PostgreSQL spell alike."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Table
from sqlalchemy.dialects import postgresql, sqlite

Values = Mapping[str, Any]


def upsert(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Insert rows that all have the same columns. In a stored row with the same key, only those change."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, tuple(rows[0])), rows)


def insert_if_new(connection: Connection, table: Table, row: Values) -> None:
    connection.execute(_insert(connection.dialect.name, table).on_conflict_do_nothing(), row)


@cache
def _upsert(dialect: str, table: Table, columns: tuple[str, ...]) -> Executable:
    insert = _insert(dialect, table)
    # Setting a unique column would make PostgreSQL lock the row more strictly.
    changed = [name for name in columns if not (table.c[name].primary_key or table.c[name].unique)]
    assignments = {name: insert.excluded[name] for name in changed}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=assignments)


def _insert(dialect: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
