"""Turns a stream of verdicts into incidents: one for each event, however many windows it spans."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from linklens.arrays import Floats
from linklens.detect.verdicts import Verdicts
from linklens.monitor.incidents.families import Membership
from linklens.monitor.settings import NetworkSettings
from linklens.triage.patterns import Pattern, pattern_of, projection, strength, weighted_change

CALM_WINDOWS_TO_CLOSE = 3
MOST_OPEN = 4
# Scores are in standard deviations. This far below the limit a window can still keep an incident open,
# and up to this far above it an alarm may be mostly noise, so that its links say little.
_NEAR_LIMIT = 1.5
# Flows that share half of their links stay below this cosine.
_LEAST_COSINE = 0.6
# An event goes on, perhaps beneath a larger one, while this much of its last alarm remains.
_LEAST_REMAINDER = 0.5

Direction = Literal["rise", "drop"]


@dataclass(slots=True)
class Peak:
    """The most unusual window of an incident."""

    time: int
    score: float
    links: list[dict[str, Any]]
    flow: dict[str, Any] | None
    # Signed: the flow's size if one is named, else the change on the leading link.
    size: float


@dataclass(slots=True)
class Incident:
    id: int
    start: int
    last_alarm: int
    # The last window that was not calm.
    held_at: int
    peak: Peak
    # At the peak.
    pattern: Pattern
    # How far the last alarm reached along the pattern.
    reach: float = 0.0
    alarms: int = 0
    provisional: bool = True
    # Whether all its alarms came from imported windows.
    imported: bool = True
    open: bool = True
    membership: Membership | None = None
    # Whether the peak is newer than the membership.
    unplaced: bool = True


class _Window(NamedTuple):
    """One that alarms or nearly does."""

    peak: Peak
    limit: float
    change: Floats


def direction_of(size: float) -> Direction:
    return "rise" if size >= 0 else "drop"


class IncidentTracker:
    """Its whole state is the open incidents and the number of incidents so far."""

    def __init__(self, count: int = 0, current: Iterable[Incident] = ()) -> None:
        self.count = count
        self.current = list(current)

    def observe(
        self,
        verdicts: Verdicts,
        settings: NetworkSettings,
        imported: bool = False,
    ) -> Iterator[Incident]:
        """Follow verdicts. Yields an incident whenever it has changed."""
        patience = CALM_WINDOWS_TO_CLOSE * settings.window_seconds
        for row, (late, alarm) in enumerate(zip(verdicts.late, verdicts.alarm, strict=True)):
            if late or not (self.current or alarm):
                continue
            record = verdicts[row].to_dict()
            time = int(verdicts.time[row])
            yield from self._close_calm_since(time - patience - 1)
            if record["score"] is not None and record["score"] > record["score_limit"] - _NEAR_LIMIT:
                window = _window(verdicts, row, record)
                yield from self._hold(window)
                if record["alarm"] and (incident := self._owner(window, settings)):
                    _add_alarm(incident, window, settings)
                    incident.provisional = record["status"] == "provisional"
                    incident.imported &= imported
                    yield incident
                if len(self.current) > MOST_OPEN:
                    yield self.close(min(self.current, key=lambda each: each.last_alarm))
            yield from self._close_calm_since(time - patience)

    def close(self, incident: Incident) -> Incident:
        self.current = [each for each in self.current if each is not incident]
        incident.open = False
        return incident

    def _close_calm_since(self, time: int) -> list[Incident]:
        return [self.close(incident) for incident in self.current if incident.held_at <= time]

    def _hold(self, window: _Window) -> Iterator[Incident]:
        for incident in self.current:
            if projection(window.change, incident.pattern) >= _LEAST_REMAINDER * incident.reach > 0:
                incident.held_at = window.peak.time
                yield incident

    def _owner(self, window: _Window, settings: NetworkSettings) -> Incident | None:
        """The incident that an alarm belongs to, which may be a new one."""
        if self.current:
            closest = max(self.current, key=lambda each: projection(window.change, each.pattern))
            if projection(window.change, closest.pattern) >= _LEAST_COSINE * strength(window.change):
                return closest
        if not _is_wanted(window.peak.size, settings):
            return None
        for incident in self.current:
            if max(incident.peak.score, window.peak.score) < window.limit + _NEAR_LIMIT:
                return incident
        self.count += 1
        time = window.peak.time
        self.current.append(Incident(self.count, time, time, time, window.peak, pattern_of(window.change)))
        return self.current[-1]


def _window(verdicts: Verdicts, row: int, record: dict[str, Any]) -> _Window:
    if record["flow"]:
        size = record["flow"]["size"]
    else:
        size = next((link["observed"] - link["expected"] for link in record["links"]), 0.0)
    time = int(verdicts.time[row])
    peak = Peak(time, record["score"], record["links"], record["flow"], float(size))
    change = weighted_change(verdicts.observed[row], verdicts.expected[row], verdicts.deviation[row])
    return _Window(peak, record["score_limit"], change)


def _add_alarm(incident: Incident, window: _Window, settings: NetworkSettings) -> None:
    incident.last_alarm = incident.held_at = window.peak.time
    incident.alarms += 1
    if window.peak.score > incident.peak.score and _is_wanted(window.peak.size, settings):
        incident.peak, incident.pattern, incident.unplaced = window.peak, pattern_of(window.change), True
    incident.reach = projection(window.change, incident.pattern)


def _is_wanted(size: float, settings: NetworkSettings) -> bool:
    return abs(size) >= settings.minimum_size and settings.direction in ("both", direction_of(size))
