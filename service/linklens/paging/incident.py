"""One event, from its start until it is over."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from linklens.arrays import Signal
from linklens.paging.symptoms.signs import MILD, Key, Symptom
from linklens.triage.patterns import Pattern, stack
from linklens.triage.priority import Examples

Direction = Literal["rise", "drop"]
Kind = Literal["down", "reroute", "missing", "flood", "loss", "errors", "saturation", "drop", "rise"]
Severity = Literal["critical", "warning", "info"]
ClosedAs = Literal["recovered", "accepted", "learned", "superseded", "withdrawn", "retired", "shut"]

# Why an incident has not paged. `wording` has a sentence for each.
Held = Literal["imported", "maintenance", "family", "group", "brief"]
Explained = Literal[
    "tiny",
    "room",
    "moved",
    "passing",
    "sunday",
    "shared",
    "clock",
    "job",
    "again",
    "visitor",
    "counter",
    "rewired",
]
Excuse = Literal[Held, Explained, "learning", "shut", "settings", "slight", "budget"]

_KINDS: dict[Symptom, Kind] = {
    Symptom.PLATEAU: "saturation",
    Symptom.FULL: "saturation",
    Symptom.LEAKING: "loss",
    Symptom.LOSSY: "loss",
    Symptom.ERRING: "errors",
    Symptom.SLOWED: "down",
    Symptom.FLOODED: "flood",
    Symptom.VANISHED: "missing",
    Symptom.SILENT: "down",
    Symptom.DOWN: "down",
}
# With these, most traffic still gets through.
_DEGRADED = (Symptom.FULL, Symptom.ERRING, Symptom.SLOWED)
# The fields that the store keeps in columns of their own, or not at all.
_NO_DETAIL = ("id", "start", "last_alarm", "pattern", "imported", "open", "membership", "unplaced")


def direction_of(size: float) -> Direction:
    return "rise" if size >= 0 else "drop"


class Membership(NamedTuple):
    family: int
    # 1 for a novel incident.
    ordinal: int
    # Whether it is far larger than the members before it.
    outsized: bool


@dataclass(slots=True)
class Peak:
    """The moment with the largest change, among those that show an incident's gravest symptom."""

    time: int
    score: float
    symptom: Symptom
    # Leading first. `observed` is None for a link that has no reading.
    links: list[dict[str, Any]]
    flow: dict[str, Any] | None
    # Signed: the flow's size if one is named, else the change on the leading link.
    size: float
    # Where the cause is: ports, or devices.
    place: list[str]
    # The links that had the leading link's symptom, and that of which they had most.
    count: int = 0
    weight: float = 0.0
    # Of the leading link, where they are known.
    description: str | None = None
    capacity: float | None = None
    # Whatever else its wording tells, such as the `detour` that took the traffic. See `portrait`.
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Member:
    """One symptom of one link, as a part of an incident."""

    name: str
    onset: int
    # Whether it only follows from the cause, and so neither places the incident nor keeps it open.
    follows: bool = False
    # The names of the links on which work explains this one too.
    stand_ins: list[str] = field(default_factory=list)
    # Whether only single polls have shown it.
    unconfirmed: bool = False
    # The first window without it, and for how long it must stay away.
    calm_since: int | None = None
    patience: int = 0
    # How often it has come, and when it last did.
    spells: int = 1
    last_spell: int = 0
    # The counter that showed it, if bit/s did not.
    signal: Signal | None = None
    # If a page has lately told of the same, the share of the packets up to which this is no worse.
    told: float | None = None
    over: bool = False


@dataclass(slots=True)
class Incident:
    id: int
    start: int
    # The last window in which a link showed it, or which alarmed for it.
    last_alarm: int
    # The last window that was not calm, and how far the last alarm reached along the pattern. Both are kept
    # only for an incident that no single link shows.
    held_at: int
    peak: Peak
    # At the peak.
    pattern: Pattern
    reach: float = 0.0
    alarms: int = 0
    provisional: bool = True
    # Whether all its alarms came from imported windows.
    imported: bool = True
    open: bool = True
    membership: Membership | None = None
    # Whether the peak is newer than the membership.
    unplaced: bool = True
    # Empty if only the network as a whole has shown the event.
    members: dict[Key, Member] = field(default_factory=dict)
    # Of its leading link, or of the one for which it paged.
    group: str | None = None
    # The start of the window in which it began to page, and its leading links and its place then.
    paged: int | None = None
    paged_links: list[str] = field(default_factory=list)
    paged_place: list[str] = field(default_factory=list)
    # The wall time of that, which only a service that is live knows.
    paged_at: int | None = None
    excuse: Excuse | None = None
    # Whether maintenance covered its page when that was last looked at.
    is_muted: bool = False
    # The end of the window `last_alarm`, once it is closed.
    end: int | None = None
    closed_as: ClosedAs | None = None
    window_seconds: int = 0

    @property
    def kind(self) -> Kind:
        kind = _KINDS.get(self.peak.symptom) or direction_of(self.peak.size)
        return "reroute" if kind == "down" and "detour" in self.peak.facts else kind

    @property
    def is_harm(self) -> bool:
        return self.peak.symptom not in MILD

    @property
    def severity(self) -> Severity:
        is_grave = self.is_harm and self.peak.symptom not in _DEGRADED and "forwards" not in self.peak.facts
        # A mute or a group hides no fault's gravity, but an explanation takes it away.
        is_real = self.paged is not None or (self.excuse in get_args(Held) and not self.provisional)
        if is_grave and is_real:
            return "critical"
        return "info" if self.paged is None else "warning"

    @property
    def lasting(self) -> dict[Key, Member]:
        """The members that are not over."""
        return {key: member for key, member in self.members.items() if not member.over}

    @property
    def roots(self) -> list[Member]:
        """The members that show its cause."""
        return [member for member in self.members.values() if not member.follows]

    @property
    def unconfirmed(self) -> bool:
        return bool(self.members) and all(member.unconfirmed for member in self.roots)

    @property
    def links(self) -> list[str]:
        """Leading first."""
        names = [link["link"] for link in self.peak.links] + [each.name for each in self.members.values()]
        return list(dict.fromkeys(names))

    def to_detail(self) -> dict[str, Any]:
        """All that has no column of its own in the store, as JSON types."""
        detail = {name: value for name, value in _values(self).items() if name not in _NO_DETAIL}
        members = [[link, symptom.name, _values(member)] for (link, symptom), member in self.members.items()]
        return detail | {"peak": _values(self.peak) | {"symptom": self.peak.symptom.name}, "members": members}

    @classmethod
    def from_detail(cls, detail: dict[str, Any], **columns: Any) -> Self:
        members = {(link, Symptom[name]): Member(**rest) for link, name, rest in detail["members"]}
        peak = Peak(**detail["peak"] | {"symptom": Symptom[detail["peak"]["symptom"]]})
        parts: dict[str, Any] = {"peak": peak, "members": members}
        return cls(**(detail | columns | parts))


def as_examples(incidents: Sequence[Incident]) -> Examples:
    sizes = np.array([incident.peak.size for incident in incidents], np.float64)
    return Examples(stack(incident.pattern for incident in incidents), sizes)


def _values(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}
