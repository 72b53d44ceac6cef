"""What pages, and why the rest does not."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, get_args

from linklens.detect.adaptive.constants import BRIEF, COLLAPSE, MAJOR
from linklens.detect.settings import DAY
from linklens.naming.units import is_traffic
from linklens.paging.budget import PAGE_FLOOR, Budget, claim_of
from linklens.paging.causes import traces
from linklens.paging.course import Memory
from linklens.paging.incident import Excuse, Explained, Incident, direction_of
from linklens.paging.look import Look
from linklens.paging.rules import Period
from linklens.paging.symptoms.full import FULL
from linklens.paging.symptoms.signs import DEAD, MILD, UPWARD, Sign, Symptom

# The size up to which an incident's family is muted, if it is.
FamilyLimit = Callable[[Incident], float | None]

# A port's own word and the other end of a cable need no weeks of learning.
_NEEDS_NO_PAST = (Symptom.DOWN, Symptom.SLOWED, Symptom.ERRING, Symptom.LOSSY, Symptom.LEAKING)
# These say how a rise or a drop began, which later windows no longer show.
_FOR_GOOD = ("sunday", "moved", "shared")
# A burst of errors or one full window is over before anyone is awake. A third is no chance.
_HELD_SECONDS, _RECURRING = {Symptom.ERRING: 1200, Symptom.FULL: 1200}, 3
# No busy hour or job lasts longer.
_LONGEST_PEAK = DAY // 2
# In bit/s. Nobody is woken for the end of a trickle, for a change under the second, or for less than the
# third on a link that carried only a trickle: that fills not even the slowest Ethernet port in use.
_TRICKLE, _LEAST_CHANGE, _LEAST_AWAKENING = 1e4, 1e6, 1e8
# A change is the network's, and not the link's, if the other links foretell more than this part of it.
_MOSTLY = 0.5
# An alarm without a faulty link may page if its leading link is halfway to a fault, and then as a clear one.
_LEAST_SURPRISE, _ALARM_SURPRISE = 0.5, 1.5


def muted_by(
    incident: Incident, periods: Sequence[Period], family_limit: float | None
) -> Literal["maintenance", "family"] | None:
    """A page from before the period stands, unless it is silenced. An incident that outlasts either pages."""
    last = incident.last_alarm
    if any(each.silences(incident.id, last) for each in periods):
        return "maintenance"
    if periods := [
        each for each in periods if each.holds(incident.paged or last, last, incident.window_seconds)
    ]:
        roots = [[each.name, *each.stand_ins] for each in incident.roots if incident.is_harm]
        if all(any(each.covers(names).any() for each in periods) for names in roots or [incident.links[:1]]):
            return "maintenance"
    membership, flow = incident.membership, incident.peak.flow
    if family_limit is None or membership is None or abs(incident.peak.size) > family_limit:
        return None
    # A link or a router that fails again is no less urgent.
    is_failure = incident.kind in ("down", "reroute", "missing", "loss", "errors") or (
        flow and flow["kind"] == "outage"
    )
    return "family" if membership.ordinal > 1 and not membership.outsized and not is_failure else None


def is_wanted(link: int, size: float, look: Look) -> bool:
    """Whether the settings ask for an incident for a change of this size."""
    is_large = abs(size) >= look.rules.terms[link].minimum_size
    return is_large and look.rules.direction in ("both", direction_of(size))


def size_at_stake(sign: Sign, look: Look) -> float:
    """Errors or a full queue spoil all the traffic of a link, however little they change it."""
    if sign.symptom in (*MILD, *DEAD, Symptom.VANISHED):
        return sign.size
    if sign.symptom == Symptom.LEAKING:
        return -sum(map(look.usual, look.inputs_beside(sign.link)))
    size = max(abs(sign.size), look.usual(sign.link))
    return size if sign.symptom in UPWARD else -size


class Policy:
    def __init__(self, budget: Budget, memory: Memory, family_limit: FamilyLimit) -> None:
        self._budget, self._memory, self._family_limit = budget, memory, family_limit

    def is_quiet(self, incident: Incident, look: Look) -> bool:
        roots = [link for (link, _), member in incident.members.items() if not member.follows]
        is_explained = incident.is_harm and incident.excuse in (*get_args(Explained), "learning", "settings")
        if is_explained or (roots and look.is_quiet(roots[0])):
            return True
        limit = self._family_limit(incident) if incident.alarms else None
        return muted_by(incident, look.rules.periods, limit) is not None

    def page(self, incident: Incident, signs: Sequence[Sign], look: Look) -> int | Excuse:
        """The link for which an incident pages now, or why it does not. `signs` are those of its cause."""
        if mute := muted_by(incident, look.rules.periods, self._family_limit(incident)):
            return mute
        verdicts = [self._judge(incident, sign, look) for sign in signs]
        claims = [
            (claim, sign.link)
            for claim, sign in zip(verdicts, signs, strict=True)
            if isinstance(claim, float)
        ]
        for claim, link in sorted(claims, reverse=True):
            terms = look.rules.terms[link]
            if self._budget.grant(terms.budget, terms.pages_per_week, look.time, claim):
                return link
        return "budget" if claims or isinstance(verdicts[0], float) else verdicts[0]

    def _judge(self, incident: Incident, sign: Sign, look: Look) -> float | Excuse:
        """The sign's claim to a page, or why it has none."""
        link, terms = sign.link, look.rules.terms[sign.link]
        if terms.action != "page":
            return "group"
        if look.is_shut(link):
            return "shut"
        if needs_more_past(incident, sign, look):
            return "learning"
        if not is_wanted(link, size_at_stake(sign, look), look):
            return "settings"
        if not terms.page_explained and (
            excuse := _too_small(sign, look) or self._explanation(incident, sign, look)
        ):
            return excuse
        if look.time + look.seconds - incident.start < terms.minimum_seconds or _is_burst(
            incident, sign, look
        ):
            return "brief"
        if sign.symptom not in MILD:
            return math.inf
        return _claim(incident, sign, look) or "slight"

    def _explanation(self, incident: Incident, sign: Sign, look: Look) -> Excuse | None:
        link, symptom, layout = sign.link, sign.symptom, look.layout
        if symptom in (Symptom.RISE, Symptom.DROP) and incident.excuse in _FOR_GOOD:
            return incident.excuse
        if symptom in MILD:
            return _explanation_of_change(sign, look)
        if symptom in (Symptom.SILENT, Symptom.VANISHED) and traces.counts_on(look, link):
            return "counter" if look.answers(layout.device(link), sign.onset) else None
        if incident.excuse == "rewired" or (
            incident.excuse == "counter" and _was_replugged(incident, link, look)
        ):
            return "rewired"
        if symptom == Symptom.SILENT and not look.is_down(link):
            return "sunday" if look.verdicts.like_sunday.item(look.row, link) else None
        if symptom == Symptom.VANISHED:
            return (
                "visitor"
                if layout.far[link] < 0 and self._memory.has_visitors(layout.device(link), sign)
                else None
            )
        return _explanation_of_fullness(incident, sign, look) if symptom == Symptom.FULL else None


def _was_replugged(incident: Incident, link: int, look: Look) -> bool:
    """Whether the port's far end is now that of another."""
    layout, far = look.layout, incident.peak.facts.get("far")
    cabled = (layout.parts[each].port for links in layout.cabled.values() for each in links)
    return layout.far[link] < 0 and far is not None and far in cabled


def is_hopeless(incident: Incident, signs: Sequence[Sign], look: Look) -> bool:
    """Most changes have no claim to a page, which is quick to see. They keep their excuse."""
    if incident.is_harm or incident.excuse in (None, "imported", "maintenance", "family", "brief"):
        return False
    return not any(_claim(incident, sign, look) for sign in signs)


def needs_more_past(incident: Incident, sign: Sign, look: Look) -> bool:
    """A young link's death is borne out by an older one that has taken its traffic."""
    is_young = look.is_young(sign.link) and "detour" not in incident.peak.facts
    return sign.symptom not in _NEEDS_NO_PAST and (is_young or not look.is_scored)


def _too_small(sign: Sign, look: Look) -> Excuse | None:
    """Only where the unit is known. A port's capacity says what is much for that port."""
    if not is_traffic(look.rules.unit) or sign.symptom in _NEEDS_NO_PAST or sign.packets:
        return None
    link, scale = sign.link, look.evidence.per_bit
    size, usual = abs(size_at_stake(sign, look)) / scale, look.usual(link) / scale
    if sign.symptom in (Symptom.SILENT, Symptom.VANISHED):
        noise = look.verdicts.noise.item(look.row, link) / scale
        return None if usual - 2 * noise >= _TRICKLE or usual >= max(noise, _LEAST_CHANGE) else "tiny"
    least = _LEAST_CHANGE if usual >= _TRICKLE else _LEAST_AWAKENING
    return "tiny" if size < min(least, MAJOR * (look.capacity(link) or math.inf) / scale) else None


def _is_burst(incident: Incident, sign: Sign, look: Look) -> bool:
    if sign.symptom not in _HELD_SECONDS:
        return False
    member = incident.members[sign.link, sign.symptom]
    return member.spells < _RECURRING and look.end - member.last_spell < _HELD_SECONDS[sign.symptom]


def _explanation_of_fullness(incident: Incident, sign: Sign, look: Look) -> Excuse | None:
    link, member = sign.link, incident.members[sign.link, sign.symptom]
    if look.end - member.last_spell > _LONGEST_PEAK:
        return None
    if member.told is not None and sign.share <= member.told:
        return "again"
    # A job may run over.
    is_job = incident.excuse == "clock" or look.verdicts.job.item(look.row, link) >= FULL * (
        look.capacity(link) or math.inf
    )
    return "clock" if is_job and not look.is_excessive("discards", link) else None


def _explanation_of_change(sign: Sign, look: Look) -> Excuse | None:
    link, layout, verdicts = sign.link, look.layout, look.verdicts
    capacity, load = look.capacity(link), look.load(link) or 0.0
    if sign.size > 0 and capacity and load < FULL * capacity:
        return "room"
    if capacity and verdicts.job.item(look.row, link) > 0:
        return "job"
    # Traffic that all but stops at the edge may be lost further out, where nothing is counted.
    has_collapsed = layout.is_edge(link) and load < COLLAPSE * look.usual(link)
    # Inside the network, a change only passes on one at its edge. That of a stuck load does not.
    is_within = layout.is_inner(link) and sign.symptom != Symptom.PLATEAU
    if is_within or (layout.is_wired(link) and capacity and not has_collapsed and sign.size < 0):
        return "passing"
    if sign.symptom == Symptom.PLATEAU:
        return None
    if verdicts.like_sunday.item(look.row, link):
        return "sunday"
    if verdicts.shared.item(look.row, link) > _MOSTLY:
        return "shared"
    if move := traces.counterpart(look, link, sign.size):
        taker = move.link if sign.size < 0 else link
        return None if (look.load(taker) or 0.0) >= FULL * (look.capacity(taker) or math.inf) else "moved"
    return None


def _claim(incident: Incident, sign: Sign, look: Look) -> float:
    """Noise alarms now and then, but not window after window."""
    surprise, seconds = look.verdicts.surprise.item(look.row, sign.link), incident.alarms * look.seconds
    if not sign.by_alarm:
        is_clear = surprise >= PAGE_FLOOR and look.largest
        return (
            claim_of(surprise, look.end - sign.onset, look.usual(sign.link) / look.largest)
            if is_clear
            else 0.0
        )
    # A method that does not judge single links knows of no pauses either.
    is_slight = surprise < _LEAST_SURPRISE and not math.isnan(look.verdicts.pause.item(look.row, sign.link))
    if is_slight or incident.alarms < _RECURRING or seconds < BRIEF:
        return 0.0
    share = abs(look.excess(sign.link)) / (look.largest or 1.0)
    return claim_of(_ALARM_SURPRISE, seconds, share) if share >= MAJOR else 0.0
