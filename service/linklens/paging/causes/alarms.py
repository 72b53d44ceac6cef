"""Alarms of the whole network: which incident each belongs to, by its pattern over the links."""

from collections.abc import Iterable, Mapping
from operator import itemgetter

from linklens.detect.faults import Fault
from linklens.paging.incident import Incident
from linklens.paging.look import Look
from linklens.paging.symptoms.signs import Sign, Symptom
from linklens.triage.patterns import carrying, projection

# Flows that share half of their links stay below this cosine.
_LEAST_COSINE = 0.6


def leader(look: Look) -> int | None:
    """The link that stands out most in an alarm, for its own size and noise."""
    verdicts, row = look.verdicts, look.row
    if look.is_glance or not verdicts.alarm.item(row) or not look.shape.links:
        return None
    # A missing link makes a window alarm, but has no load with which to lead it.
    is_forced = not verdicts.q_alarm.item(row) and (verdicts.fault[row] == Fault.MISSING).any()
    return None if is_forced or look.shape.links[0] in look.rules.ignored else look.shape.links[0]


def sign(look: Look, onset: int) -> Sign:
    link = look.shape.links[0]
    size = float(look.flow.size) if look.flow else look.excess(link)
    return Sign(link, Symptom.RISE if size >= 0 else Symptom.DROP, onset, size, by_alarm=True)


def owner(look: Look, incidents: Iterable[Incident], by_link: Mapping[int, Incident]) -> Incident | None:
    """`by_link` has the incident of each link that shows a symptom."""
    for link in look.shape.links:
        if link in by_link:
            return by_link[link]
    reaches = [(projection(look.shape.change, each.pattern), each) for each in incidents]
    reach, closest = max(reaches, key=itemgetter(0), default=(0.0, None))
    return closest if _explains(reach, look) else None


def fits_pattern(link: int, incident: Incident, look: Look) -> bool:
    """Whether the link changed this way at the incident's peak, and the rest of that change remains."""
    weight = dict(carrying(incident.pattern).tolist()).get(link, 0.0)
    return weight * look.excess(link) > 0 and _explains(projection(look.shape.change, incident.pattern), look)


def remains(incident: Incident, look: Look) -> bool:
    """An event goes on beneath a larger one while half of its last alarm is left."""
    return bool(look.verdicts.alarm.item(look.row)) and (
        projection(look.shape.change, incident.pattern) >= incident.reach / 2 > 0
    )


def is_replaced(incident: Incident, look: Look) -> bool:
    """Whether another flow has come up on an incident's links after a pause."""
    before, now = incident.peak.flow, look.flow
    if not (before and now) or incident.last_alarm >= look.time - look.seconds or now.flow == before["flow"]:
        return False
    return incident.kind in ("rise", "drop", "flood") and any(
        link in look.shape.links for link, _ in incident.members
    )


def _explains(reach: float, look: Look) -> bool:
    return reach >= _LEAST_COSINE * look.shape.strength
