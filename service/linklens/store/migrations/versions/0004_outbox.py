"""The outbox of notifications."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "deliveries",
        sa.Column("network_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("subject", sa.String, primary_key=True),
        sa.Column("sequence", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("receiver", sa.String, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("delivered_at", sa.Double),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.Column("error", sa.String),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_index("deliveries_by_standing", "deliveries", ["standing", "network_id"])
    op.create_index("deliveries_by_turn", "deliveries", ["receiver", "due_at"])
