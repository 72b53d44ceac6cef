"""Families, similar incidents and the review queue, as users read them."""

from collections import Counter

import numpy as np
from pydantic import BaseModel, Field

from linklens.monitor.errors import unknown_family
from linklens.monitor.incidents.catalogue import marked_real
from linklens.monitor.incidents.families import Family
from linklens.monitor.incidents.records import IncidentReport, Marks
from linklens.monitor.times import Time
from linklens.naming.units import readable
from linklens.paging.incident import Direction
from linklens.queries.networks import NetworkView
from linklens.store import tables
from linklens.store.joins import families_with_marks
from linklens.store.reader import Record
from linklens.triage import minhash, patterns

_LISTED_LINKS = 5
# A signature has 128 bytes, so years of incidents are compared in a moment.
MOST_COMPARED = 20_000
# The best estimates are checked against the patterns themselves.
_CANDIDATES = 200


class LinkWeight(BaseModel):
    link: str
    weight: float = Field(description="In the family's mean pattern, from -1 to 1.")


class FamilyReport(BaseModel):
    id: int
    name: str | None
    muted: bool
    size: int = Field(description="Its incidents so far.")
    marks: Marks
    first_seen: Time
    last_seen: Time
    direction: Direction
    flow: str | None = Field(description="The flow that its recent incidents name most often.")
    links: list[LinkWeight]
    typical_size: float = Field(description="The median of its recent incidents, without sign.")
    mute_limit: float = Field(description="A larger incident pages even if the family is muted.")
    summary: str


class SimilarIncident(IncidentReport):
    similarity: float = Field(description="The Jaccard index of the two incidents' links.")


def family(view: NetworkView, family_id: int) -> FamilyReport:
    row = view.reader.row(families_with_marks, families_with_marks.c.id == family_id)
    if row is None:
        raise unknown_family(family_id)
    return _report(view, row)


def largest_families(view: NetworkView, offset: int, limit: int) -> list[FamilyReport]:
    columns = tables.families.c
    sizes = view.reader.rows(tables.families, columns=["size", "id"], order=columns.id)
    page = [row.id for row in sorted(sizes, key=lambda row: -row.size)[offset : offset + limit]]
    rows = {row.id: row for row in view.reader.rows(families_with_marks, families_with_marks.c.id.in_(page))}
    return [_report(view, rows[key]) for key in page if key in rows]


def review_queue(view: NetworkView, limit: int) -> list[IncidentReport]:
    return [report for report in view.reports(view.lessons.queue) if report.mark is None][:limit]


def similar_incidents(view: NetworkView, incident_id: int, limit: int) -> list[SimilarIncident]:
    """By shared links. Among equals, the closer pattern comes first."""
    query, columns = view.incident_row(incident_id), tables.incidents.c
    others = view.reader.rows(
        tables.incidents,
        columns.id != incident_id,
        columns=["id", "signature"],
        order=columns.start.desc(),
        limit=MOST_COMPARED,
    )
    estimates = minhash.estimates(query.signature, (row.signature for row in others))
    best = [others[row].id for row in np.argsort(-estimates, kind="stable")[:_CANDIDATES] if estimates[row]]
    rows = view.reader.rows(tables.incidents, columns.id.in_(best), columns=["id", "pattern"])
    pattern, candidates = (
        patterns.from_bytes([query.pattern]),
        patterns.from_bytes(row.pattern for row in rows),
    )
    links = minhash.link_set(pattern[0])
    shared = [minhash.jaccard(links, minhash.link_set(each)) for each in candidates]
    ranked = sorted(zip(shared, patterns.products(pattern, candidates)[0], rows, strict=True), reverse=True)
    similarity = {row.id: index for index, _, row in ranked[:limit] if index}
    reports = view.reports(list(similarity))
    return [SimilarIncident(**dict(report), similarity=similarity[report.id]) for report in reports]


def _report(view: NetworkView, row: Record) -> FamilyReport:
    found = Family.from_row(row)
    links = [
        LinkWeight(link=view.links.names[column], weight=weight)
        for column, weight in patterns.carrying(found.centre)[:_LISTED_LINKS].tolist()
    ]
    flows = Counter(member.flow for member in found.recent)
    flow, typical = max(flows, key=flows.__getitem__, default=None), found.usual_size(0.5)
    rises = sum(np.sign(member.size) for member in found.recent) >= 0
    where = flow or ", ".join([each.link for each in links if (each.weight > 0) == rises][:3]) or "Traffic"
    amount = readable(typical, view.profile.settings.unit)
    return FamilyReport(
        **{name: getattr(found, name) for name in ("id", "name", "muted", "size", "first_seen", "last_seen")},
        marks=Marks(real=row.real, benign=row.benign),
        direction="rise" if rises else "drop",
        flow=flow,
        links=links,
        typical_size=typical,
        mute_limit=found.mute_limit(marked_real(view.reader, row.id) if row.real else ()),
        summary=f"{where} {'up' if rises else 'down'} by about {amount}",
    )
