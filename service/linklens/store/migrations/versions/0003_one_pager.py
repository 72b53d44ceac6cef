"""Windows have signals, incidents have symptoms and a place, and ports remember their changes of state.

A delivery also remembers where it went and which addresses it has reached, an acknowledgement who made it,
and a network how its wiring has changed and is drawn. Each day's loads are tallied.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_SYMPTOMS = {3: "RISE", 4: "DROP", 5: "PLATEAU", 6: "FLOODED", 7: "VANISHED", 8: "SILENT"}
_OF_KIND = {"rise": 3, "drop": 4, "saturation": 5, "flood": 6, "missing": 7, "down": 8, "reroute": 8}
_PATIENCE = 1800


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("reached", sa.String))
    op.add_column("deliveries", sa.Column("destination", sa.String))
    op.add_column("windows", sa.Column("signals", sa.LargeBinary))
    op.create_table(
        "usage",
        *_keys("network_id", "day"),
        sa.Column("windows", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("arrays", sa.LargeBinary, nullable=False),
    )
    op.add_column("incidents", sa.Column("acknowledged_by", sa.LargeBinary))
    op.add_column("incidents", sa.Column("acknowledged_at", sa.BigInteger))
    op.add_column("incidents", sa.Column("note", sa.LargeBinary))
    op.create_table(
        "rewirings",
        *_keys("network_id", "time"),
        sa.Column("relation", sa.LargeBinary, primary_key=True),
        sa.Column("is_found", sa.Boolean, nullable=False),
    )
    op.create_table("layouts", *_keys("network_id"), sa.Column("places", sa.LargeBinary, nullable=False))
    _rewrite("networks", "summary", ("id",), _summary)
    # Each network learns its state again as a chore, without waiting for data.
    op.execute("UPDATE networks SET chores_at = 0")
    _rewrite("incidents", "detail", ("network_id", "id"), _incident, "imported")
    _rewrite("links", "data", ("network_id", "name"), _link)
    # A link's name becomes UTF-8, whatever the database's encoding. SQLite's copy of the table casts it.
    with op.batch_alter_table("links") as links:
        links.alter_column("name", type_=sa.LargeBinary, postgresql_using="convert_to(name, 'UTF8')")


def _keys(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, primary_key=True, autoincrement=False) for name in names]


def _summary(summary: dict[str, Any]) -> None:
    summary["pager"] = {"count": summary["incidents"], **(summary.pop("budget", None) or {})}


def _incident(detail: dict[str, Any], imported: bool) -> None:
    kind, is_shut, peak = detail.pop("kind"), detail.pop("is_shut", False), detail["peak"]
    gravest, detour = _OF_KIND[kind], peak.pop("detour", None)
    facts = ({"detour": detour} if detour else {}) | ({"state": "shut"} if is_shut else {})
    peak |= {
        "symptom": _SYMPTOMS[gravest],
        "place": _ports([each["link"] for each in peak["links"]]),
        "weight": peak.get("count", 0) if gravest >= 7 else abs(peak["size"]),
        "facts": facts,
    }
    members = []
    for link, name, fault, onset, full_at, unconfirmed, over in detail["members"]:
        symptom = "FULL" if full_at is not None and fault in (3, 5) else _SYMPTOMS[fault]
        peak["symptom"] = "FULL" if symptom == "FULL" and kind == "saturation" else peak["symptom"]
        member = {"name": name, "onset": onset, "follows": gravest >= 6 > fault, "unconfirmed": unconfirmed}
        members.append([link, symptom, member | {"patience": _PATIENCE, "last_spell": onset, "over": over}])
    excuses = {"imported": imported, "learning": detail["provisional"], "shut": is_shut}
    excuses |= {"brief": gravest >= 6, "budget": True}
    detail["excuse"] = (
        next(name for name, holds in excuses.items() if holds) if detail["paged"] is None else None
    )
    detail["members"], detail["paged_place"] = members, _ports(detail["paged_links"])


def _ports(links: list[str]) -> list[str]:
    return [re.sub(r":(in|out)$", "", link) for link in links[:1]]


def _link(data: dict[str, Any]) -> None:
    """A fact had the time at which it had last been down, where it now has its past."""
    for known in (data["port"] or {}).values():
        known[2] = [] if known[2] is None else [["down", known[2]]]


def _rewrite(table: str, column: str, key: tuple[str, ...], change: Callable[..., None], *more: str) -> None:
    """A damaged row stays as it is, and costs only itself."""
    connection, which = op.get_bind(), " AND ".join(f"{name} = :{name}" for name in key)
    for row in connection.execute(sa.text(f"SELECT {', '.join((column, *key, *more))} FROM {table}")).all():
        try:
            change(value := json.loads(bytes(row[0])), *row[1 + len(key) :])
        except (ValueError, LookupError, TypeError):
            continue
        values = dict(zip(key, row[1:], strict=False)) | {"value": json.dumps(value).encode()}
        connection.execute(sa.text(f"UPDATE {table} SET {column} = :value WHERE {which}"), values)
