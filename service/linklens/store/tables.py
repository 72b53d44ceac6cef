"""The tables as the newest migration leaves them. docs/reference/storage.md says what the columns hold."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
)

metadata = MetaData()


class _Utf8(TypeDecorator[str]):
    """For text from a feed, which a database in another encoding could not hold."""

    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: str | None, dialect: Any) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: Any, dialect: Any) -> str | None:
        return None if value is None else bytes(value).decode()


def _key(name: str) -> Column[int]:
    return Column(name, BigInteger, primary_key=True, autoincrement=False)


def _blob(name: str) -> Column[Any]:
    return Column(name, LargeBinary, nullable=False)


networks = Table(
    "networks",
    metadata,
    _key("id"),
    Column("name", String, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("last_time", BigInteger),
    Column("close_at", Double),
    Column("refit_at", Double),
    _blob("summary"),
    Column("chores_at", Double),
    Column("failure", String),
    Column("samples_taken", BigInteger),
)

# Apart from `networks`, because that row is rewritten by every request and this one can be large.
profiles = Table("profiles", metadata, _key("network_id"), _blob("links"), _blob("profile"))

entries = Table(
    "entries",
    metadata,
    _key("network_id"),
    _key("position"),
    Column("kind", String, nullable=False),
    _blob("body"),
)

windows = Table(
    "windows",
    metadata,
    _key("network_id"),
    _key("time"),
    Column("position", BigInteger, nullable=False),
    Column("imported", Boolean, nullable=False),
    Column("alarm", Boolean, nullable=False),
    Column("score", Double),
    _blob("verdict"),
    _blob("fitted"),
    _blob("observed"),
    Column("signals", LargeBinary),
    Index("windows_by_position", "network_id", "position"),
)

usage = Table(
    "usage",
    metadata,
    _key("network_id"),
    _key("day"),
    Column("windows", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),
    _blob("arrays"),
)

models = Table(
    "models",
    metadata,
    _key("network_id"),
    _key("version"),
    _blob("summary"),
    Column("trained_at", BigInteger, nullable=False),
    Column("arrays", LargeBinary),
)

snapshots = Table(
    "snapshots",
    metadata,
    _key("network_id"),
    _key("revision"),
    _key("part"),
    _blob("arrays"),
)

samples = Table(
    "samples",
    metadata,
    _key("network_id"),
    _key("sequence"),
    Column("received_at", Double),
    _blob("data"),
)

links = Table(
    "links",
    metadata,
    _key("network_id"),
    Column("name", _Utf8, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    _blob("data"),
)

incidents = Table(
    "incidents",
    metadata,
    _key("network_id"),
    _key("id"),
    Column("start", BigInteger, nullable=False),
    Column("last_alarm", BigInteger, nullable=False),
    Column("open", Boolean, nullable=False),
    Column("imported", Boolean, nullable=False),
    Column("exposed_until", Double, nullable=False),
    Column("acknowledged", Boolean),
    Column("mark", String),
    Column("family", BigInteger, nullable=False),
    Column("ordinal", BigInteger, nullable=False),
    Column("outsized", Boolean, nullable=False),
    _blob("detail"),
    _blob("pattern"),
    _blob("signature"),
    Column("paged", BigInteger),
    Column("acknowledged_by", _Utf8),
    Column("acknowledged_at", BigInteger),
    Column("note", _Utf8),
    Index("incidents_by_start", "network_id", "start"),
    Index("incidents_by_exposure", "exposed_until"),
    Index("incidents_by_openness", "network_id", "open", "id"),
    Index("incidents_by_family", "network_id", "family", "mark"),
)

rewirings = Table(
    "rewirings",
    metadata,
    _key("network_id"),
    _key("time"),
    Column("relation", _Utf8, primary_key=True),
    Column("is_found", Boolean, nullable=False),
)

layouts = Table("layouts", metadata, _key("network_id"), _blob("places"))

families = Table(
    "families",
    metadata,
    _key("network_id"),
    _key("id"),
    Column("name", String),
    Column("muted", Boolean, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("first_seen", BigInteger, nullable=False),
    Column("last_seen", BigInteger, nullable=False),
    _blob("centre"),
    _blob("recent"),
    Column("muted_up_to", Double),
)

lessons = Table("lessons", metadata, _key("network_id"), _blob("fit"), _blob("queue"), _blob("classifier"))

deliveries = Table(
    "deliveries",
    metadata,
    _key("network_id"),
    Column("subject", String, primary_key=True),
    _key("sequence"),
    Column("receiver", String, nullable=False),
    Column("event", String, nullable=False),
    Column("standing", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double),
    Column("delivered_at", Double),
    Column("attempts", BigInteger, nullable=False),
    Column("error", String),
    _blob("body"),
    Column("reached", String),
    Column("destination", String),
    Index("deliveries_by_standing", "standing", "network_id"),
    Index("deliveries_by_turn", "receiver", "due_at"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", String, primary_key=True),
    Column("digest", String, nullable=False, unique=True),
    Column("scope", String, nullable=False),
    Column("network", String),
    Column("created_at", BigInteger, nullable=False),
)

probes = Table(
    "probes", metadata, Column("id", Integer, primary_key=True, autoincrement=False), _blob("filler")
)

NETWORK_PARTS = tuple(table for table in metadata.tables.values() if "network_id" in table.columns)
