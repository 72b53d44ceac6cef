"""Incidents and families together with what their reports need. Each is read like a table."""

from typing import Any

from sqlalchemy import Label, and_, func, select

from linklens.store.tables import families, incidents


def _marks(prefix: str) -> list[Label[Any]]:
    marked = incidents.alias()
    in_family = and_(marked.c.network_id == families.c.network_id, marked.c.family == families.c.id)
    return [
        select(func.count()).where(in_family, marked.c.mark == mark).correlate(families).label(prefix + mark)
        for mark in ("real", "benign")
    ]


families_with_marks = select(families, *_marks("")).subquery()

incidents_with_family = (
    select(
        incidents,
        *(families.c[name].label(f"family_{name}") for name in ("name", "muted_up_to", "size")),
        *_marks("family_"),
    )
    .join(
        families, and_(families.c.network_id == incidents.c.network_id, families.c.id == incidents.c.family)
    )
    .subquery()
)
