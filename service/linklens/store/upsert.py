"""Insert-or-replace, which both databases spell alike but SQLAlchemy keeps per dialect."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Insert, Table

Values = Mapping[str, Any]


def upsert(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Insert rows that all have the same columns. Where a key exists, those columns are overwritten."""
    if rows:
        connection.execute(_statement(connection.dialect.name, table, tuple(rows[0])), rows)


def insert_if_new(connection: Connection, table: Table, row: Values) -> None:
    connection.execute(_insert(connection.dialect.name, table).on_conflict_do_nothing(), row)


def _insert(dialect: str, table: Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert(table)


@cache
def _statement(dialect: str, table: Table, columns: tuple[str, ...]) -> Insert:
    insert = _insert(dialect, table)
    changed = {name: insert.excluded[name] for name in columns if not table.columns[name].primary_key}
    statement: Insert = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changed)
    return statement
