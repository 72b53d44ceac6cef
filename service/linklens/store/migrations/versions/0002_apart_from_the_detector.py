"""Stored data no longer depends on the detector, incidents page, and links and deliveries have tables.

The first detector's arrays are dropped. Each network learns its state again from its windows.
"""

import io
import json
import struct
import zlib
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_READINGS = {"index": "<i4", "times": "<i8", "values": "<f8"}
_MEMORY = {"read_to": "<i8", "time": "<i8", **dict.fromkeys(("value", "poll", "usual", "peak"), "<f8")}
_PROGRESS = dict.fromkeys(("newest", "settled", "poll", "lag", "heard", "gained", "excused"), "<f8")
_ASSEMBLER: dict[str, Any] = {
    "memory": [*_MEMORY.items(), ("doubt", "<i8")],
    "tally": [("first", "<i8"), ("covered_ms", "<i8"), ("mean", "<f8")],
    "progress": [*_PROGRESS.items(), ("stopped", "?")],
    **_READINGS,
}


def upgrade() -> None:
    op.create_index("windows_by_position", "windows", ["network_id", "position"])
    op.drop_table("snapshots")
    _upgrade_networks()
    _upgrade_models()
    _upgrade_samples()
    _upgrade_families()
    _upgrade_incidents()
    _create_tables()


def _create_tables() -> None:
    op.create_table(
        "snapshots",
        sa.Column("network_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("part", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "links",
        sa.Column("network_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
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


def _upgrade_networks() -> None:
    op.add_column("networks", sa.Column("chores_at", sa.Double))
    op.add_column("networks", sa.Column("failure", sa.String))
    op.add_column("networks", sa.Column("samples_taken", sa.BigInteger))
    for network, last_time, stored in _run("SELECT id, last_time, summary FROM networks").all():
        summary = json.loads(bytes(stored))
        summary |= {"detector": 1, "mature": summary["status"] == "scored", "latest_time": last_time}
        if summary.pop("needs_rebuild"):
            whole = {"start": 0, "end": last_time or 0, "windows": 0, "has_removals": True}
            summary["backlog"] = whole | {"id": 0, "page": 10, "due_at": 0.0, "done": -1}
        changed = "UPDATE networks SET summary = :summary, chores_at = 0 WHERE id = :id"
        _run(changed, summary=json.dumps(summary).encode(), id=network)


def _upgrade_models() -> None:
    op.drop_table("model_parts")
    op.add_column("models", sa.Column("trained_at", sa.BigInteger))
    op.add_column("models", sa.Column("arrays", sa.LargeBinary))
    for network, version, summary in _run("SELECT network_id, version, summary FROM models").all():
        changed = "UPDATE models SET trained_at = :time WHERE network_id = :network AND version = :version"
        _run(changed, time=json.loads(bytes(summary))["trained_at"], network=network, version=version)
    with op.batch_alter_table("models") as models:
        models.drop_column("revision")
        models.alter_column("trained_at", nullable=False)


def _upgrade_incidents() -> None:
    """Each incident paged from its start, unless it was imported or provisional."""
    op.add_column("incidents", sa.Column("paged", sa.BigInteger))
    changed = "UPDATE incidents SET detail = :detail, paged = :paged WHERE network_id = :network AND id = :id"
    for network, summary in _run("SELECT id, summary FROM networks").all():
        window_seconds = json.loads(bytes(summary))["window_seconds"]
        for row in _run("SELECT * FROM incidents WHERE network_id = :network", network=network).all():
            detail = json.loads(bytes(row.detail))
            paged = None if row.imported or detail["provisional"] else row.start
            detail |= {
                "kind": "rise" if detail["peak"]["size"] >= 0 else "drop",
                "paged": paged,
                "paged_links": [] if paged is None else [each["link"] for each in detail["peak"]["links"]],
                "end": None if row.open else row.last_alarm + window_seconds,
                "closed_as": None if row.open else "recovered",
                "window_seconds": window_seconds,
                "members": [],
            }
            _run(changed, detail=json.dumps(detail).encode(), paged=paged, network=network, id=row.id)


def _upgrade_families() -> None:
    op.add_column("families", sa.Column("muted_up_to", sa.Double))
    for network, family, recent in _run("SELECT network_id, id, recent FROM families WHERE muted").all():
        sizes = sorted(abs(member[2]) for member in json.loads(bytes(recent))) or [0.0]
        changed = "UPDATE families SET muted_up_to = :limit WHERE network_id = :network AND id = :family"
        _run(changed, limit=3 * sizes[int(0.9 * (len(sizes) - 1))], network=network, family=family)


def _upgrade_samples() -> None:
    which = "WHERE network_id = :network AND sequence = :sequence"
    for network, sequence, time in _run("SELECT network_id, sequence, received_at FROM samples").all():
        data = bytes(
            _run(f"SELECT data FROM samples {which}", network=network, sequence=sequence).scalar_one()
        )
        # Damaged rows stay as they are, and are skipped with an error when the network loads.
        if data[2:6] == struct.pack("<I", zlib.crc32(data[10:])):
            converted = _as_archive(data, _ASSEMBLER if time is None else _READINGS)
            _run(
                f"UPDATE samples SET data = :data {which}", data=converted, network=network, sequence=sequence
            )


def _as_archive(data: bytes, dtypes: dict[str, Any]) -> bytes:
    """From a format number, a checksum, the length of a JSON header, the header, and raw arrays."""
    offset = 10 + struct.unpack_from("<I", data, 6)[0]
    header, arrays = json.loads(data[10:offset]), {"facts": np.frombuffer(data[10:offset], np.uint8)}
    for (name, dtype), length in zip(dtypes.items(), header["lengths"], strict=True):
        arrays[name] = np.frombuffer(data, dtype, length, offset)
        offset += arrays[name].nbytes
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def _run(statement: str, **parameters: object) -> Any:
    return op.get_bind().execute(sa.text(statement), parameters)
