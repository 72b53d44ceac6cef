"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _keys(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, primary_key=True, autoincrement=False) for name in names]


def _required(kind: type[sa.types.TypeEngine[Any]], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    _create_networks()
    _create_log()
    _create_incidents()
    _create_families()
    _create_service_tables()


def _create_networks() -> None:
    op.create_table(
        "networks",
        *_keys("id"),
        sa.Column("name", sa.String, nullable=False, unique=True),
        *_required(sa.BigInteger, "revision", "position"),
        sa.Column("last_time", sa.BigInteger),
        sa.Column("close_at", sa.Double),
        sa.Column("refit_at", sa.Double),
        *_required(sa.LargeBinary, "summary"),
    )
    op.create_table("profiles", *_keys("network_id"), *_required(sa.LargeBinary, "links", "profile"))
    op.create_table(
        "samples",
        *_keys("network_id", "sequence"),
        sa.Column("received_at", sa.Double),
        *_required(sa.LargeBinary, "data"),
    )


def _create_log() -> None:
    op.create_table(
        "entries",
        *_keys("network_id", "position"),
        *_required(sa.String, "kind"),
        *_required(sa.LargeBinary, "body"),
    )
    op.create_table(
        "windows",
        *_keys("network_id", "time"),
        *_required(sa.BigInteger, "position"),
        *_required(sa.Boolean, "imported", "alarm"),
        sa.Column("score", sa.Double),
        *_required(sa.LargeBinary, "verdict", "fitted", "observed"),
    )
    op.create_table(
        "models",
        *_keys("network_id", "version"),
        *_required(sa.BigInteger, "revision"),
        *_required(sa.LargeBinary, "summary"),
    )
    op.create_table(
        "model_parts", *_keys("network_id", "version", "revision", "part"), *_required(sa.LargeBinary, "data")
    )
    op.create_table(
        "snapshots",
        *_keys("network_id"),
        *_required(sa.BigInteger, "position"),
        *_required(sa.LargeBinary, "arrays"),
    )


def _create_incidents() -> None:
    op.create_table(
        "incidents",
        *_keys("network_id", "id"),
        *_required(sa.BigInteger, "start", "last_alarm"),
        *_required(sa.Boolean, "open", "imported"),
        *_required(sa.Double, "exposed_until"),
        sa.Column("acknowledged", sa.Boolean),
        sa.Column("mark", sa.String),
        *_required(sa.BigInteger, "family", "ordinal"),
        *_required(sa.Boolean, "outsized"),
        *_required(sa.LargeBinary, "detail", "pattern", "signature"),
    )
    op.create_index("incidents_by_start", "incidents", ["network_id", "start"])
    op.create_index("incidents_by_exposure", "incidents", ["exposed_until"])
    op.create_index("incidents_by_openness", "incidents", ["network_id", "open", "id"])
    op.create_index("incidents_by_family", "incidents", ["network_id", "family", "mark"])


def _create_families() -> None:
    op.create_table(
        "families",
        *_keys("network_id", "id"),
        sa.Column("name", sa.String),
        *_required(sa.Boolean, "muted"),
        *_required(sa.BigInteger, "size", "first_seen", "last_seen"),
        *_required(sa.LargeBinary, "centre", "recent"),
    )
    op.create_table("lessons", *_keys("network_id"), *_required(sa.LargeBinary, "fit", "queue", "classifier"))


def _create_service_tables() -> None:
    op.create_table(
        "tokens",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        *_required(sa.String, "scope"),
        sa.Column("network", sa.String),
        *_required(sa.BigInteger, "created_at"),
    )
    op.create_table(
        "probes",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.LargeBinary, "filler"),
    )
