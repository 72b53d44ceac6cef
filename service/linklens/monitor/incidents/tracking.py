"""Turns a stream of verdicts into incidents: one for each event, however many links and windows it spans.

An incident is made of the faults that links show by themselves, and lasts as long as they do. An alarm
that no such fault explains makes an incident too, which lasts while its pattern over the links remains.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from linklens.arrays import Floats
from linklens.detect.adaptive.constants import LONG
from linklens.detect.faults import Fault
from linklens.detect.verdicts import STATUSES, Verdicts
from linklens.monitor.incidents.evidence import GRAVITY, LEADING_LINKS, UPWARD, Window, newly_full
from linklens.monitor.incidents.incident import ClosedAs, FaultyLink, Incident, Kind, Peak, direction_of
from linklens.monitor.incidents.membership import (
    Candidate,
    explains_alarm,
    follow,
    is_replaced,
    release_floods,
)
from linklens.monitor.incidents.paging import Budget
from linklens.monitor.incidents.rules import LinkRules
from linklens.monitor.settings import NetworkSettings
from linklens.triage.patterns import pattern_of, projection

CALM_WINDOWS_TO_CLOSE = 3


class IncidentTracker:
    """Its whole state is the open incidents, the number of incidents so far, and the budget."""

    def __init__(
        self, count: int = 0, current: Iterable[Incident] = (), budget: dict[str, Any] | None = None
    ) -> None:
        self.count = count
        self.current = list(current)
        self.budget = Budget(budget)

    def observe(
        self,
        verdicts: Verdicts,
        settings: NetworkSettings,
        imported: bool = False,
        rules: LinkRules | None = None,
    ) -> Iterator[Incident]:
        """Follow verdicts. Yields an incident whenever it has changed."""
        if self.budget.since is None and (scored := verdicts.time[verdicts.status == "scored"]).size:
            self.budget.since = scored.item(0)
        capacity = rules.capacity if rules else np.full(1, np.nan)
        full = newly_full(verdicts.observed, verdicts.expected, capacity)
        eventful = (verdicts.alarm | (verdicts.fault | full).any(axis=1)).tolist()
        for row, late in enumerate(verdicts.late.tolist()):
            if not late and (self.current or eventful[row]):
                rules = rules or LinkRules(verdicts.links, settings)
                window = Window(verdicts, row, rules, settings.window_seconds)
                window.mark_full(full[row].nonzero()[0].tolist())
                yield from self._end_faults(window)
                self._place_faults(window, settings)
                yield from self._update(window, settings, imported)

    def suspect(
        self,
        time: int,
        columns: Sequence[int],
        fault: Fault | Sequence[Fault],
        observed: Floats,
        expected: Floats,
        settings: NetworkSettings,
        rules: LinkRules,
    ) -> list[Incident]:
        """Page for a hard fault that the samples of an open window show. Returns the changed incidents.

        `time` is that window's start, and the loads are by column, over all links. The windows that follow
        confirm the fault or withdraw it.
        """
        verdicts = Verdicts(tuple(rules.names), np.array([time]), observed[None])
        verdicts.windows["status"], verdicts.expected[0] = STATUSES.index("scored"), expected
        verdicts.deviation[0], verdicts.fault[0, columns] = observed - expected, fault
        window = Window(verdicts, 0, rules, settings.window_seconds)
        changed = {each.id: each for each in self.current if _escalate(each, window)}
        for incident, link in self._place_faults(window, settings):
            incident.members[link].unconfirmed, changed[incident.id] = True, incident
        for incident in changed.values():
            links = window.by_gravity([link for link in incident.lasting if window.is_faulty(link)])
            _describe(incident, window, links, False, settings)
            if incident.paged is None:
                incident.imported = False
                self._page(incident, window, links, settings)
        return list(changed.values())

    def close(self, incident: Incident, reason: ClosedAs) -> Incident:
        self.current = [each for each in self.current if each is not incident]
        incident.open, incident.closed_as = False, reason
        incident.end = incident.last_alarm + incident.window_seconds
        return incident

    def _end_faults(self, window: Window) -> Iterator[Incident]:
        """Where there is a hard fault, the milder ones beside it do not keep the incident open."""
        for incident in self.current:
            release_floods(incident, window)
            incident.window_seconds, lasting = window.seconds, incident.lasting
            if not lasting and _calm_windows(incident, window) > CALM_WINDOWS_TO_CLOSE:
                yield self.close(incident, "recovered")
            elif is_replaced(incident, window):
                window.restarted.update(lasting)
                yield self.close(incident, "recovered")
                continue
            reasons = [follow(member, link, window) for link, member in lasting.items()]
            if reason := next(filter(None, reasons), None):
                goes_on = any(each.is_hard or not incident.is_hard for each in incident.lasting.values())
                yield incident if goes_on else self.close(incident, reason)

    def _place_faults(self, window: Window, settings: NetworkSettings) -> list[tuple[Incident, int]]:
        """Find or open an incident for each new fault. The gravest go first, so the others can join them."""
        known = {link for each in self.current for link in each.lasting}
        new = [link for link in window.faults if link not in known and window.is_faulty(link)]
        candidates = [Candidate(incident, window) for incident in self.current] if new else []
        placed = []
        for link in window.by_gravity(new):
            member = FaultyLink(window.name(link), window.faults[link], window.onsets[link])
            member.full_at = window.time if window.is_full(link) else None
            found = next((each for each in candidates if each.takes(link, member)), None)
            if not found and _is_wanted(link, window.excess(link), window, settings):
                start = window.time if link in window.restarted else member.onset
                found = Candidate(self._open(start, window, *window.link_peak([link], False), [link]), window)
                candidates.append(found)
            if found:
                found.admit(link, member)
                placed.append((found.incident, link))
        return placed

    def _place_alarm(self, window: Window, settings: NetworkSettings) -> Incident | None:
        """The incident that an alarm belongs to, which may be a new one."""
        if window.leader is None:
            return None
        for incident in self.current:
            if window.leader in incident.lasting:
                return incident
        for incident in self.current:
            if any(window.is_faulty(link) and link in incident.members for link in window.standing_out):
                return incident
        closest = max(self.current, key=lambda each: projection(window.change, each.pattern), default=None)
        if closest and explains_alarm(closest, window):
            return closest
        kind, peak = window.network_peak()
        is_wanted = _is_wanted(window.leader, peak.size, window, settings)
        return self._open(window.time, window, kind, peak, []) if is_wanted else None

    def _update(self, window: Window, settings: NetworkSettings, imported: bool) -> Iterator[Incident]:
        owner = self._place_alarm(window, settings) if window.alarm else None
        for incident in self.current:
            links = window.by_gravity([link for link in incident.lasting if window.is_faulty(link)])
            if links or (incident is owner and not incident.members):
                incident.last_alarm = incident.held_at = max(window.time, incident.last_alarm)
                incident.alarms += 1
                incident.imported &= imported
                _describe(incident, window, links, incident is owner, settings)
                if incident.paged is None and not imported:
                    self._page(incident, window, links, settings)
                yield incident
            elif not incident.members and _remains(incident, window):
                incident.held_at = window.time
                yield incident
            elif not incident.members and _calm_windows(incident, window) >= CALM_WINDOWS_TO_CLOSE:
                yield self.close(incident, "recovered")

    def _open(self, start: int, window: Window, kind: Kind, peak: Peak, links: list[int]) -> Incident:
        self.count += 1
        pattern = pattern_of(window.change_on(links) if links else window.change)
        incident = Incident(self.count, start, window.time, window.time, peak, pattern, kind=kind)
        incident.window_seconds = window.seconds
        self.current.append(incident)
        return incident

    def _page(self, incident: Incident, window: Window, links: list[int], settings: NetworkSettings) -> None:
        if incident.provisional:
            return
        claims = {
            link: window.link_claim(link, incident.members[link].onset)
            for link in links
            if _is_wanted(link, window.excess(link), window, settings)
        }
        if not links and window.leader is not None:
            claims[window.leader] = window.network_claim(incident.alarms, settings.method == "adaptive")
        rules, lasted = window.rules, window.time + window.seconds - incident.start
        for link in sorted(claims, key=claims.__getitem__, reverse=True):
            if claims[link] and window.may_page(link) and lasted >= rules.minimum_seconds[link]:
                budget = rules.budget[link]
                if self.budget.grant(
                    rules.budget_names[budget], rules.budgets[budget], window.time, claims[link]
                ):
                    incident.paged, incident.paged_links = window.time, incident.links[:LEADING_LINKS]
                    incident.group, incident.is_shut = rules.group[link], False
                    return


def _escalate(incident: Incident, window: Window) -> bool:
    """A window that held only the start of a hard fault has shown a mild one. Returns whether one did."""
    release_floods(incident, window)
    has_grown = False
    for link, member in incident.lasting.items():
        if (fault := window.faults.get(link, Fault.NONE)) >= Fault.FLOOD and not member.is_hard:
            is_same = (fault in UPWARD) == (member.fault in UPWARD) and window.time - member.onset <= LONG
            member.fault, member.over = (fault, False) if is_same else (member.fault, True)
            has_grown |= is_same
    return has_grown


def _calm_windows(incident: Incident, window: Window) -> int:
    return (window.time - incident.held_at) // window.seconds


def _remains(incident: Incident, window: Window) -> bool:
    """An event goes on beneath a larger one while half of its last alarm is left."""
    return window.alarm and projection(window.change, incident.pattern) >= incident.reach / 2 > 0


def _describe(
    incident: Incident, window: Window, links: list[int], owns_alarm: bool, settings: NetworkSettings
) -> None:
    """Let a window stand for the incident, if it is the worst so far."""
    leader = links[0] if links else window.leader
    assert leader is not None
    incident.provisional = incident.paged is None and window.is_provisional(links)
    # Another event in the same window must not lend the incident its flow, size and family.
    owns_alarm = owns_alarm and (not links or window.fits_diagnosis(leader))
    kind, peak = window.link_peak(links, owns_alarm) if links else window.network_peak()
    # A window that holds only the start of a fault must not water down what its polls have shown.
    is_better_view = peak.time == incident.peak.time and GRAVITY[kind] >= GRAVITY[incident.kind]
    is_worst = _rank(kind, peak) > _rank(incident.kind, incident.peak) or is_better_view
    if is_worst and _is_wanted(leader, peak.size, window, settings):
        change = window.change if owns_alarm else window.change_on(links)
        incident.kind, incident.peak, incident.pattern, incident.unplaced = (
            kind,
            peak,
            pattern_of(change),
            True,
        )
    if incident.paged is None:
        incident.group, incident.is_shut = window.rules.group[leader], bool(window.rules.is_shut[leader])
    if not links:
        incident.reach = projection(window.change, incident.pattern)


def _rank(kind: Kind, peak: Peak) -> tuple[int, int, float]:
    return GRAVITY[kind], peak.count, abs(peak.size)


def _is_wanted(link: int, size: float, window: Window, settings: NetworkSettings) -> bool:
    is_large = abs(size) >= window.rules.minimum_size[link]
    return bool(is_large) and settings.direction in ("both", direction_of(size))
