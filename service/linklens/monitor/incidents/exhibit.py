"""The chart that shows an incident's cause, where the loads alone do not."""

from pydantic import BaseModel, Field

from linklens.arrays import Signal
from linklens.paging.incident import Incident, Kind
from linklens.paging.symptoms.signs import Symptom

_COUNTERS: dict[Kind, Signal] = {"errors": "errors", "flood": "packets", "saturation": "discards"}


class Exhibit(BaseModel):
    counter: Signal | None = Field(description="For `charts/links`. Null is a loss, for `charts/passage`.")
    at: str = Field(description="A link, or the device of a loss.")


def exhibit_of(incident: Incident) -> Exhibit | None:
    if incident.kind not in ("loss", *_COUNTERS):
        return None
    places = incident.peak.place if incident.peak.symptom == Symptom.LEAKING else incident.links
    return Exhibit(counter=_COUNTERS.get(incident.kind), at=places[0])
