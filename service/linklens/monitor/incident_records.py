"""Incidents as they are stored, and as users read them."""

import math
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, Field

from linklens.monitor.incidents import Incident, Peak
from linklens.monitor.profile import Profile
from linklens.monitor.times import Time
from linklens.store.reader import Record
from linklens.store.upsert import Values

# A closed incident stays in the metrics for several scrapes, so that a short one is not missed.
EXPOSED_SECONDS = 900
_PREFIXES = ("", "k", "M", "G", "T", "P", "E")

Mark = Literal["real", "benign"]


class LinkChange(BaseModel):
    link: str
    observed: float
    expected: float
    share: float = Field(description="The link's part of the score, from 0 to 1.")


class FlowChange(BaseModel):
    flow: str
    size: float = Field(description="Signed, in the unit of the values.")
    kind: Literal["flow", "fan-in", "outage"]
    router: str | None


class IncidentReport(BaseModel):
    id: int
    open: bool
    start: Time
    end: Time | None = Field(description="The end of the last alarmed window. Null while it is open.")
    last_alarm: Time
    alarms: int = Field(description="The number of alarmed windows.")
    peak_time: Time
    peak_score: float
    direction: Literal["rise", "drop"]
    size: float = Field(description="Of the flow, or else of the change on the leading link, at the peak.")
    links: list[LinkChange]
    flow: FlowChange | None
    summary: str
    provisional: bool = Field(description="Found before a week of data was in. It pages nobody.")
    imported: bool = Field(description="Found in imported history. It pages nobody.")
    muted: bool
    acknowledged: bool
    mark: Mark | None


def to_row(incident: Incident, now: float, imported: bool) -> Values:
    """Every column but the operator's own, which a writer must leave alone."""
    exposed_until = math.inf if incident.open else now + EXPOSED_SECONDS
    detail = {name: getattr(incident, name) for name in ("held_at", "alarms", "provisional", "peak")}
    return {
        "id": incident.id,
        "start": incident.start,
        "last_alarm": incident.last_alarm,
        "open": incident.open,
        "imported": imported,
        "exposed_until": 0.0 if imported or incident.provisional else exposed_until,
        "detail": orjson.dumps(detail),
        "deviation": incident.deviation.astype("<f4").tobytes(),
    }


def from_row(row: Record) -> Incident:
    detail: dict[str, Any] = orjson.loads(row.detail)
    detail["peak"] = Peak(**detail["peak"])
    deviation = np.frombuffer(row.deviation, "<f4")
    return Incident(row.id, row.start, row.last_alarm, deviation=deviation, open=row.open, **detail)


def report(row: Record, profile: Profile) -> IncidentReport:
    incident = from_row(row)
    peak = incident.peak
    return IncidentReport(
        id=incident.id,
        open=incident.open,
        start=incident.start,
        end=None if incident.open else incident.last_alarm + profile.settings.window_seconds,
        last_alarm=incident.last_alarm,
        alarms=incident.alarms,
        peak_time=peak.time,
        peak_score=peak.score,
        direction="rise" if peak.size >= 0 else "drop",
        size=peak.size,
        links=[LinkChange(**link) for link in peak.links],
        flow=FlowChange(**peak.flow) if peak.flow else None,
        summary=describe(peak, profile.settings.unit),
        provisional=incident.provisional,
        imported=row.imported,
        # By the last alarm, so that an incident that outlasts the maintenance pages after all.
        muted=profile.mutes(incident.last_alarm),
        acknowledged=bool(row.acknowledged),
        mark=row.mark,
    )


def describe(peak: Peak, unit: str | None) -> str:
    """One line that says where and how much."""
    if not peak.links:
        return "Unusual traffic"
    leading = peak.links[0]
    change = f"{'up' if peak.size >= 0 else 'down'} {readable(abs(peak.size), unit)}"
    load = f"{readable(leading['observed'], unit)}, expected {readable(leading['expected'], unit)}"
    if not peak.flow:
        return f"{leading['link']} {change}: at {load}"
    subject = {
        "flow": f"Flow {peak.flow['flow']}",
        "fan-in": f"Flood towards {peak.flow['router']}, traffic",
        "outage": f"Outage at {peak.flow['router']}, traffic",
    }[peak.flow["kind"]]
    return f"{subject} {change}: {leading['link']} at {load}"


def readable(value: float, unit: str | None) -> str:
    """Three digits and an SI prefix: 210 Mbit/s, or 210M without a unit."""
    rounded = float(f"{value:.3g}")
    power = min(int(math.log10(max(abs(rounded), 1))) // 3, len(_PREFIXES) - 1)
    number = f"{rounded / 1000**power:.3g}"
    return f"{number} {_PREFIXES[power]}{unit}" if unit else number + _PREFIXES[power]
