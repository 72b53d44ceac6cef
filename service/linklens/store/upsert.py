"""Insert-or-replace of many rows at once, in SQL that both databases share.

The statements are written out because this is the service's hottest path. SQLAlchemy would process every
value, and the SQLite driver would hand over the interpreter lock after every row.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Dialect, Table

Values = Mapping[str, Any]
# A row's values, in the order of `written_columns`.
Cells = tuple[Any, ...]

_ROWS_PER_STATEMENT = 128


def written_columns(table: Table) -> list[str]:
    """All but those that an operator sets, which a rewritten row must keep. The key comes first."""
    return [column.name for column in table.c if not column.info.get("operator")]


@cache
def cells_of(table: Table) -> Callable[[Values], Cells]:
    return itemgetter(*written_columns(table))


def upsert(connection: Connection, table: Table, rows: Sequence[Cells]) -> None:
    """Insert rows, or overwrite those with the same keys."""
    key_size = len(table.primary_key)
    # PostgreSQL refuses a statement that holds one key twice.
    distinct = list({row[:key_size]: row for row in rows}.values())
    for first in range(0, len(distinct), _ROWS_PER_STATEMENT):
        chunk = distinct[first : first + _ROWS_PER_STATEMENT]
        statement = _upsert(connection.dialect, table, len(chunk))
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))


def insert_if_new(connection: Connection, table: Table, row: Cells) -> None:
    connection.exec_driver_sql(_insert(connection.dialect, table, 1) + " ON CONFLICT DO NOTHING", row)


def placeholders(dialect: Dialect, count: int) -> str:
    return f"({', '.join(['?' if dialect.paramstyle == 'qmark' else '%s'] * count)})"


def _insert(dialect: Dialect, table: Table, count: int) -> str:
    names = list(map(dialect.identifier_preparer.quote, written_columns(table)))
    rows = ", ".join([placeholders(dialect, len(names))] * count)
    return f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {rows}"


@lru_cache(maxsize=1024)
def _upsert(dialect: Dialect, table: Table, count: int) -> str:
    quote = dialect.identifier_preparer.quote
    key = ", ".join(quote(column.name) for column in table.primary_key)
    changed = [
        quote(name) for name in written_columns(table)[len(table.primary_key) :] if not table.c[name].unique
    ]
    assignments = ", ".join(f"{name} = excluded.{name}" for name in changed)
    return f"{_insert(dialect, table, count)} ON CONFLICT ({key}) DO UPDATE SET {assignments}"
