"""Takes each moment through symptoms, causes and policy. An incident is one event, however far it spreads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from linklens.arrays import Integers
from linklens.detect.adaptive.constants import LONG
from linklens.detect.settings import DAY
from linklens.ingest.table import Polls
from linklens.paging import causes, course, portrait, symptoms
from linklens.paging.budget import Budget
from linklens.paging.causes import alarms, traces
from linklens.paging.causes.cause import Role
from linklens.paging.course import Memory, Visit
from linklens.paging.evidence import Evidence
from linklens.paging.incident import ClosedAs, Incident, Peak
from linklens.paging.layout import Layout
from linklens.paging.look import Glance, Look
from linklens.paging.policy import (
    FamilyLimit,
    Policy,
    is_hopeless,
    is_wanted,
    muted_by,
    needs_more_past,
    size_at_stake,
)
from linklens.paging.rules import Rules
from linklens.paging.symptoms import polled
from linklens.paging.symptoms.signs import DEAD, MILD, Key, Sign, Symptom
from linklens.triage.patterns import Pattern, carrying, pattern_of, projection
from linklens.wiring.relations import Wiring

_CALM_WINDOWS_TO_CLOSE = 3
_NO_PATTERN = pattern_of(np.zeros(0))


class Event(NamedTuple):
    """An incident that merely goes on, and so moves only its `last_alarm` and `alarms`, makes none."""

    what: Literal["changed", "paged", "closed"]
    incident: Incident


class Pager:
    """Its whole state is `current`, the open incidents, and what `to_dict` gives."""

    def __init__(
        self,
        current: Iterable[Incident] = (),
        saved: dict[str, Any] | None = None,
        family_limit: FamilyLimit = lambda _: None,
    ) -> None:
        saved = saved or {}
        self.current = {incident.id: incident for incident in current}
        self.count: int = saved.get("count", 0)
        self._budget, self._memory = Budget(saved), Memory.from_dict(saved)
        self._policy = Policy(self._budget, self._memory, family_limit)
        self._owners = {key: each for each in self.current.values() for key in each.lasting}
        self._layout: Layout | None = None
        self._day = 0
        # What the present look has done.
        self._changed: dict[int, Incident] = {}
        self._reasons: dict[int, ClosedAs] = {}

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.count} | self._budget.to_dict() | self._memory.to_dict()

    def observe(self, evidence: Evidence, rules: Rules, imported: bool = False) -> Iterator[Event]:
        """Each event comes as it happens, and later ones change its incident. Imports page nobody."""

        def speaker(row: int, link: int) -> int:
            layout = self._layout_for(rules, evidence.wiring_at(row))
            return Look(evidence, row, rules, layout, {}).speaker(link)

        verdicts, found = evidence.verdicts, symptoms.find(evidence, rules, self._owners, speaker)
        if self._budget.since is None and (scored := verdicts.time[verdicts.status == "scored"]).size:
            self._budget.since = scored.item(0)
        eventful = {*found.windows, *verdicts.alarm.nonzero()[0].tolist()}
        for row in (~verdicts.late).nonzero()[0].tolist():
            if not (self.current or row in eventful):
                continue
            layout = self._layout_for(rules, evidence.wiring_at(row))
            for time, signs in found.glances.get(row, {}).items():
                if not self._owners.keys() >= signs.keys():
                    yield from self._take(Glance(evidence, row, rules, layout, signs, time), imported)
            if not evidence.is_open:
                yield from self._take(
                    Look(evidence, row, rules, layout, found.windows.get(row, {})), imported
                )

    def suspects(self, evidence: Evidence, rules: Rules, last: Polls) -> Integers:
        """The links whose last poll may show a fault that no incident has yet."""
        links = last.link[polled.suspects(evidence, rules, last)]
        known = [link for link, symptom in self._owners if symptom in (Symptom.SILENT, Symptom.FLOODED)]
        return np.setdiff1d(links, [*known, *rules.ignored]).astype(np.int64)

    def reconsider(self, rules: Rules, now: int) -> Iterator[Event]:
        """What the rules have done to the open incidents, without waiting for a window."""
        oldest = min((each.last_alarm for each in self.current.values()), default=now)
        periods = [each for each in rules.periods if not each.is_over(oldest)]
        for incident in list(self.current.values()):
            roots = [key for key, member in incident.lasting.items() if not member.follows]
            if roots and all(link in rules.ignored for link, _ in roots):
                yield self.close(incident, "retired", now)
            elif incident.paged is not None and (periods or incident.is_muted):
                is_muted = muted_by(incident, periods, None) is not None
                if is_muted != incident.is_muted:
                    incident.is_muted = is_muted
                    yield Event("changed", incident)

    def close(self, incident: Incident, reason: ClosedAs, now: int) -> Event:
        self._memory.note_close(incident, now, reason == "accepted")
        self.drop(incident)
        incident.open, incident.closed_as = False, reason
        incident.end = incident.last_alarm + incident.window_seconds
        return Event("closed", incident)

    def drop(self, incident: Incident) -> None:
        del self.current[incident.id]
        for key in incident.lasting:
            del self._owners[key]

    def _layout_for(self, rules: Rules, wiring: Wiring) -> Layout:
        if not self._layout or self._layout.wiring is not wiring or self._layout.names is not rules.names:
            self._layout = Layout(rules.names, wiring)
        return self._layout

    def _take(self, look: Look, imported: bool) -> Iterator[Event]:
        if look.time // DAY != self._day:
            self._day = look.time // DAY
            self._memory.forget(look.time)
        self._changed, self._reasons = {}, {}
        if look.verdicts.flows:
            for incident in [each for each in self.current.values() if alarms.is_replaced(each, look)]:
                yield self.close(incident, "recovered", look.time)
        superseded = self._follow(look)
        if new := [
            sign for key, sign in look.signs.items() if key not in self._owners and self._may_open(sign)
        ]:
            self._place(new, superseded, look)
        for number, reason in self._reasons.items():
            if all(member.over for member in self.current[number].roots):
                yield self.close(self.current[number], reason, look.time)
        yield from self._update(look, imported)

    def _may_open(self, sign: Sign) -> bool:
        drop = sign.link, Symptom.DROP
        if sign.symptom == Symptom.SILENT and drop in self._owners:
            return sign.opens and not course.has_drained(self._owners[drop].members[drop], sign.onset)
        return sign.opens

    def _follow(self, look: Look) -> list[Key]:
        """Bring the members up to date, and return those that a graver symptom may be about to replace."""
        signs = look.signs
        ended: list[tuple[Key, ClosedAs]] = []
        for key, incident in self._owners.items():
            member = incident.members[key]
            reason: ClosedAs | None = None
            if key[0] in look.rules.ignored:
                reason = "retired"
            elif incident.paged is not None and look.is_shut(key[0]):
                reason = "shut"
            elif key in signs and key[1] in MILD and signs[key].onset - member.onset > LONG:
                reason = "superseded"
            elif key in signs:
                if course.follow(member, key, look):
                    self._changed[incident.id] = incident
            elif not look.is_glance:
                before = member.calm_since, member.unconfirmed, member.patience
                reason = course.reason_to_end(member, key, look)
                if before != (member.calm_since, member.unconfirmed, member.patience):
                    self._changed[incident.id] = incident
            if reason:
                ended.append((key, reason))
        for key, reason in ended:
            incident = self._owners.pop(key)
            self._memory.note_end(incident, key, look.time)
            incident.members[key].over, self._changed[incident.id] = True, incident
            if not incident.members[key].follows:
                self._reasons[incident.id] = reason
        return [key for key, reason in ended if reason == "superseded"]

    def _place(self, signs: list[Sign], superseded: list[Key], look: Look) -> None:
        """Find or open an incident for each new symptom."""
        known = causes.Causes(
            self.current.values(), superseded, look, partial(self._policy.is_quiet, look=look)
        )
        for sign in causes.in_order([each for each in signs if self._memory.is_news(each, look.time)], look):
            key, device = (sign.link, sign.symptom), look.layout.device(sign.link)
            if (ended := self._memory.recent(key, look.time)) and sign.onset < ended.time:
                sign = sign._replace(onset=ended.time)
            if not (found := known.find(sign)):
                if not is_wanted(sign.link, size_at_stake(sign, look), look):
                    continue
                found = self._open(sign.onset - sign.onset % look.seconds, sign, look), Role.ROOT
            incident, role = found
            known.admit(sign, incident, role, course.new_member(sign, look, self._memory))
            self._owners[key] = self._changed[incident.id] = incident
            if sign.symptom == Symptom.VANISHED and device and look.answers(device, sign.onset):
                self._memory.note_visit(device, Visit(sign.link, sign.onset, abs(sign.size)))

    def _open(self, start: int, sign: Sign, look: Look) -> Incident:
        """It gets its peak once all symptoms of the moment have been placed."""
        self.count += 1
        sketch = Peak(
            look.time, 0.0, sign.symptom, [{"link": look.rules.names[sign.link]}], None, sign.size, []
        )
        incident = Incident(
            self.count, start, look.time, look.time, sketch, _NO_PATTERN, window_seconds=look.seconds
        )
        self.current[incident.id] = self._changed[incident.id] = incident
        return incident

    def _update(self, look: Look, imported: bool) -> Iterator[Event]:
        shown: defaultdict[int, tuple[list[Sign], list[Sign]]] = defaultdict(lambda: ([], []))
        for key, sign in look.signs.items():
            if incident := self._owners.get(key):
                shown[incident.id][incident.members[key].follows].append(sign)
        owner = self._owner_of_alarm(look)
        for incident in list(self.current.values()):
            signs, others = shown.get(incident.id, ([], []))
            if incident is owner and not incident.members:
                signs = [alarms.sign(look, incident.start)]
            if signs:
                signs = portrait.leading_first(signs, look)
                if self._show(incident, signs, others, look, incident is owner, imported):
                    yield Event("paged", incident)
                    continue
            elif not incident.members and not look.is_glance:
                if alarms.remains(incident, look):
                    incident.held_at, self._changed[incident.id] = look.time, incident
                elif (look.time - incident.held_at) // look.seconds >= _CALM_WINDOWS_TO_CLOSE:
                    yield self.close(incident, "recovered", look.time)
                    continue
            if incident.id in self._changed:
                yield Event("changed", incident)

    def _owner_of_alarm(self, look: Look) -> Incident | None:
        """The incident that the window's alarm belongs to, which may be a new one."""
        if (leader := alarms.leader(look)) is None:
            return None
        by_link = {
            key[0]: each for key, each in self._owners.items() if key in look.signs or key[0] == leader
        }
        if owner := alarms.owner(look, self.current.values(), by_link):
            return owner
        for (link, symptom), incident in self._owners.items():
            if symptom in DEAD and traces.may_have_taken(look, leader, link, in_part=False):
                return incident
        sign = alarms.sign(look, look.time)
        return self._open(look.time, sign, look) if is_wanted(leader, sign.size, look) else None

    def _show(
        self,
        incident: Incident,
        signs: list[Sign],
        others: list[Sign],
        look: Look,
        has_alarm: bool,
        imported: bool,
    ) -> bool:
        """Take note of a look that shows the incident's cause. Returns whether it pages now."""
        if not look.is_glance:
            incident.last_alarm = max(look.time, incident.last_alarm)
            incident.alarms += 1
        before = incident.imported, incident.provisional, incident.group, incident.excuse
        incident.imported &= imported
        self._portray(incident, signs, others, look, has_alarm)
        if incident.paged is not None:
            return False
        incident.provisional = all(needs_more_past(incident, sign, look) for sign in signs)
        incident.group = look.rules.terms[signs[0].link].group
        if imported:
            incident.excuse = "imported"
        elif before[1] != incident.provisional or not is_hopeless(incident, signs, look):
            verdict = self._policy.page(incident, signs, look)
            if isinstance(verdict, int):
                incident.paged, incident.paged_place = look.time, incident.peak.place
                incident.paged_links = incident.links[: portrait.LEADING_LINKS]
                incident.group, incident.excuse = look.rules.terms[verdict].group, None
                return True
            incident.excuse = verdict
        if before != (incident.imported, incident.provisional, incident.group, incident.excuse):
            self._changed[incident.id] = incident
        return False

    def _portray(
        self, incident: Incident, signs: list[Sign], others: list[Sign], look: Look, has_alarm: bool
    ) -> None:
        """Let the look stand for the incident, if it is the worst so far."""
        lead = signs[0]
        peak = portrait.if_worse(incident, signs, others, look, has_alarm)
        if peak and (not incident.peak.place or is_wanted(lead.link, size_at_stake(lead, look), look)):
            # A flow that passes the leading link by is another event's.
            is_own = has_alarm and (look.flow is None or peak.flow is not None)
            incident.peak, incident.pattern = peak, self._pattern(incident, [*signs, *others], look, is_own)
            incident.unplaced, self._changed[incident.id] = True, incident
        if lead.by_alarm:
            incident.held_at, incident.reach = look.time, projection(look.shape.change, incident.pattern)
            self._changed[incident.id] = incident

    def _pattern(self, incident: Incident, signs: list[Sign], look: Look, has_alarm: bool) -> Pattern:
        foreign = None
        if has_alarm:
            rest = (
                each
                for each in self.current.values()
                if each is not incident and each.last_alarm >= look.time - look.seconds
            )
            foreign = {
                link for each in rest if not each.members for link in carrying(each.pattern)["link"].tolist()
            }
            foreign.update(key[0] for key in look.signs if self._owners.get(key) not in (None, incident))
        return portrait.pattern(look, {sign.link for sign in signs}, foreign)
