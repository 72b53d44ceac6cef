"""Insert-or-replace of many rows at once, in SQL that both databases share.

The statements are written out because this is the service's hottest path. SQLAlchemy would process every
value, and the SQLite driver would hand over the interpreter lock after every row.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Dialect, Table

Values = Mapping[str, Any]

_ROWS_PER_STATEMENT = 64


def upsert(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Insert rows that all have the same columns. Where a key exists, those columns are overwritten."""
    if not rows:
        return
    columns = tuple(rows[0])
    key, cells = itemgetter(*table.primary_key.columns.keys()), itemgetter(*columns)
    # PostgreSQL refuses a statement that holds one key twice.
    distinct = list(dict(zip(map(key, rows), map(cells, rows), strict=True)).values())
    for first in range(0, len(distinct), _ROWS_PER_STATEMENT):
        chunk = distinct[first : first + _ROWS_PER_STATEMENT]
        statement = _insert(connection.dialect, table, columns, len(chunk)) + _overwrite(
            connection.dialect, table, columns
        )
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))


def insert_if_new(connection: Connection, table: Table, row: Values) -> None:
    statement = _insert(connection.dialect, table, tuple(row), 1) + " ON CONFLICT DO NOTHING"
    connection.exec_driver_sql(statement, tuple(row.values()))


@lru_cache(maxsize=1024)
def _insert(dialect: Dialect, table: Table, columns: tuple[str, ...], count: int) -> str:
    names = ", ".join(map(dialect.identifier_preparer.quote, columns))
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(columns))
    return f"INSERT INTO {table.name} ({names}) VALUES {', '.join([f'({marks})'] * count)}"


@lru_cache(maxsize=64)
def _overwrite(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> str:
    quote = dialect.identifier_preparer.quote
    key = ", ".join(quote(column.name) for column in table.primary_key)
    changed = [quote(name) for name in columns if not (table.c[name].primary_key or table.c[name].unique)]
    return f" ON CONFLICT ({key}) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in changed)}"
