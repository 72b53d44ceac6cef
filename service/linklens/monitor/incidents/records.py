"""Incidents as they are stored, and as users read them."""

import logging
import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, Field

from linklens.monitor.incidents.exhibit import Exhibit, exhibit_of
from linklens.monitor.incidents.lessons import Lessons
from linklens.monitor.log.profile import Profile
from linklens.monitor.times import Time
from linklens.naming.links import parse_link
from linklens.paging import policy
from linklens.paging.incident import (
    ClosedAs,
    Direction,
    Incident,
    Kind,
    Membership,
    Peak,
    Severity,
    as_examples,
    direction_of,
)
from linklens.paging.standing import is_paging
from linklens.paging.symptoms.signs import Symptom
from linklens.paging.wording import describe, describe_kinship, why_unpaged
from linklens.store.reader import Record
from linklens.store.upsert import Values
from linklens.triage import minhash, patterns

logger = logging.getLogger(__name__)

# A closed incident stays in the metrics for several scrapes, so that a short one is not missed.
EXPOSED_SECONDS = 900
_SILENCED = "It is silenced; it can page once the silence runs out, or if you end that."

Mark = Literal["real", "benign"]


class LinkChange(BaseModel):
    link: str
    observed: float | None = Field(description="Null for a link whose series has vanished.")
    expected: float
    share: float = Field(description="The link's part of the change, from 0 to 1.")


class FlowChange(BaseModel):
    flow: str
    size: float = Field(description="Signed, in the unit of the values.")
    kind: Literal["flow", "fan-in", "outage"]
    router: str | None


class Marks(BaseModel):
    real: int
    benign: int


class Silenced(BaseModel):
    period: int = Field(description="Deleting this maintenance period ends the silence.")
    until: Time
    by: str | None


class IncidentReport(BaseModel):
    id: int
    open: bool
    kind: Kind
    severity: Severity
    paged: Time | None = Field(description="The start of the window in which it began to page.")
    paged_at: Time | None = Field(description="When the page went. After a replay, the end of that window.")
    unconfirmed: bool = Field(description="Only the samples of a window that is still open have shown it.")
    paged_links: list[str] = Field(description="Its leading links at that moment.")
    closed_as: ClosedAs | None
    place: list[str] = Field(description="Where its cause is: ports as DEVICE:PORT, or devices.")
    evidence: Exhibit | None = Field(description="What shows its cause, if the loads alone do not.")
    unpaged_because: str | None = Field(description="Why it paged nobody, and what would change that.")
    device: str | None = Field(description="Where its cause is, or that of its leading link.")
    group: str | None = Field(description="The first that holds its leading link.")
    labels: dict[str, str] = Field(description="Those of that group.")
    start: Time
    end: Time | None = Field(description="The end of the last window that showed it. Null while it is open.")
    last_alarm: Time
    calm_since: Time | None = Field(description="While it stays open, in case the fault comes back.")
    alarms: int = Field(description="The number of windows that showed it, alarmed or not.")
    peak_time: Time = Field(description="The window with the largest change, of those with the gravest kind.")
    peak_score: float = Field(description="The network's score in that window, which need not be an alarm.")
    direction: Direction
    size: float = Field(description="Of the flow, or else of the change on the leading link, at the peak.")
    links: list[LinkChange]
    flow: FlowChange | None
    summary: str
    provisional: bool = Field(description="Found before a week of data was in. It pages nobody.")
    imported: bool = Field(description="Found in imported history. It pages nobody.")
    muted: bool = Field(description="By maintenance, a silence or its family. It pages nobody.")
    muted_by: Literal["maintenance", "family"] | None
    silenced: Silenced | None = Field(description="If it is muted by a silence, the one that lasts longest.")
    acknowledged: bool
    acknowledged_by: str | None
    acknowledged_at: Time | None
    note: str | None = Field(description="That of the acknowledgement.")
    mark: Mark | None
    family: int
    family_name: str | None
    family_size: int
    family_marks: Marks
    ordinal: int = Field(description="Its place in its family, from 1.")
    novel: bool = Field(description="The first of its family. It is not muted with the family.")
    outsized: bool = Field(description="Far larger than earlier members. It is not muted with the family.")
    kinship: str = Field(description="Its place in its family, and the family's marks, in one line.")
    priority: float | None = Field(
        description="From 0, like those marked benign, to 1, for real or unfamiliar. Null without marks."
    )
    in_review_queue: bool

    @property
    def is_paging(self) -> bool:
        return is_paging(self.paged, self.muted_by)

    @property
    def rank(self) -> tuple[bool, bool, bool, bool, int]:
        """The most urgent sorts first."""
        return (
            not self.is_paging,
            self.paged is None,
            self.acknowledged,
            self.severity != "critical",
            -self.start,
        )


def to_row(incident: Incident, now: float) -> Values:
    assert incident.membership
    exposed_until = math.inf if incident.open else now + EXPOSED_SECONDS
    return incident.membership._asdict() | {
        "id": incident.id,
        "start": incident.start,
        "last_alarm": incident.last_alarm,
        "open": incident.open,
        "imported": incident.imported,
        "exposed_until": 0.0 if incident.paged is None else exposed_until,
        "paged": incident.paged,
        "detail": orjson.dumps(incident.to_detail()),
        "pattern": incident.pattern.tobytes(),
        "signature": minhash.signature(minhash.link_set(incident.pattern)),
    }


def from_row(row: Record, progress: Mapping[str, tuple[int, int]] | None = None) -> Incident:
    """`progress` is that of the network's summary. A damaged row gives an incident that says little."""
    try:
        pattern = np.frombuffer(row.pattern, patterns.ENTRY, patterns.LINKS)
        incident = Incident.from_detail(orjson.loads(row.detail), pattern=pattern, **_columns(row))
    except Exception as error:
        incident = _stand_in(row, error)
    if progress and row.open and str(row.id) in progress:
        incident.last_alarm, incident.alarms = progress[str(row.id)]
    return incident


def _columns(row: Record) -> dict[str, Any]:
    columns = {
        name: getattr(row, name) for name in ("id", "start", "last_alarm", "imported", "open", "paged")
    }
    return columns | {"membership": Membership(row.family, row.ordinal, row.outsized), "unplaced": False}


def _stand_in(row: Record, error: Exception) -> Incident:
    logger.error("incident %d is shown without its details: %r", row.id, error)
    peak, pattern = Peak(row.start, 0.0, Symptom.RISE, [], None, 0.0, []), patterns.pattern_of(np.zeros(0))
    return Incident(held_at=row.last_alarm, peak=peak, pattern=pattern, provisional=False, **_columns(row))


def report(
    row: Record, profile: Profile, lessons: Lessons, progress: Mapping[str, tuple[int, int]] | None = None
) -> IncidentReport:
    """`row` comes from `joins.incidents_with_family`. One that cannot be rendered costs only its details."""
    try:
        return _report(from_row(row, progress), row, profile, lessons)
    except Exception as error:
        return _report(_stand_in(row, error), row, profile, Lessons())


def calm_since(incident: Incident) -> int | None:
    times = [each.calm_since or 0 for each in incident.roots if incident.open and not each.over]
    return max(times) if times and all(times) else None


def paged_at(incident: Incident, window_seconds: int) -> int | None:
    """A replay knows only the window in which it paged."""
    return incident.paged and (incident.paged_at or incident.paged + window_seconds)


def _silenced(incident: Incident, profile: Profile) -> Silenced | None:
    found = [
        Silenced(period=key, until=each.end, by=each.silence.by)
        for key, each in profile.maintenance.items()
        if each.silence and policy.muted_by(incident, [each], None)
    ]
    return max(found, key=lambda each: each.until, default=None)


def _report(incident: Incident, row: Record, profile: Profile, lessons: Lessons) -> IncidentReport:
    peak, muted_by = incident.peak, policy.muted_by(incident, profile.mutes, row.family_muted_up_to)
    silenced = _silenced(incident, profile) if muted_by == "maintenance" else None
    marks = Marks(real=row.family_real, benign=row.family_benign)
    # The link that it paged for, as an alert whose labels changed would page again.
    leader = next(iter(incident.paged_links or incident.links), "")
    place = incident.paged_place or peak.place
    is_device = bool(place) and incident.is_harm and parse_link(f"{place[0]}:in").device == place[0] != leader
    labels = next((group.labels for group in profile.settings.groups if group.name == incident.group), {})
    classifier = lessons.classifier
    return IncidentReport(
        id=incident.id,
        open=incident.open,
        kind=incident.kind,
        severity=incident.severity,
        paged=incident.paged,
        paged_links=incident.paged_links,
        paged_at=paged_at(incident, profile.settings.window_seconds),
        unconfirmed=incident.unconfirmed,
        closed_as=incident.closed_as,
        place=peak.place,
        evidence=exhibit_of(incident),
        unpaged_because=_SILENCED if silenced and incident.paged is None else why_unpaged(incident, muted_by),
        device=place[0] if is_device else parse_link(leader).device,
        group=incident.group,
        labels=labels,
        start=incident.start,
        end=incident.end,
        last_alarm=incident.last_alarm,
        calm_since=calm_since(incident),
        alarms=incident.alarms,
        peak_time=peak.time,
        peak_score=peak.score,
        direction=direction_of(peak.size),
        size=peak.size,
        links=[LinkChange(**link) for link in peak.links],
        flow=FlowChange(**peak.flow) if peak.flow else None,
        summary=describe(incident, profile.settings.unit),
        provisional=incident.provisional,
        imported=incident.imported,
        muted=muted_by is not None,
        muted_by=muted_by,
        silenced=silenced,
        acknowledged=bool(row.acknowledged),
        acknowledged_by=row.acknowledged_by,
        acknowledged_at=row.acknowledged_at,
        note=row.note,
        mark=row.mark,
        family=row.family,
        family_name=row.family_name,
        family_size=row.family_size,
        family_marks=marks,
        ordinal=row.ordinal,
        novel=row.ordinal == 1,
        outsized=row.outsized,
        kinship=describe_kinship(row.ordinal, row.family_name, marks.real, marks.benign, row.outsized),
        priority=float(classifier.priorities(as_examples([incident]))[0]) if classifier else None,
        in_review_queue=row.mark is None and incident.id in lessons.queue,
    )
