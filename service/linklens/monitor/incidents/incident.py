"""One event, from its start until it is over."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from linklens.detect.faults import Fault
from linklens.monitor.incidents.families import Membership
from linklens.triage.patterns import Pattern

Direction = Literal["rise", "drop"]
Kind = Literal["down", "reroute", "missing", "flood", "saturation", "drop", "rise"]
Severity = Literal["critical", "warning", "info"]
ClosedAs = Literal["recovered", "accepted", "learned", "superseded", "withdrawn", "retired"]

HARD_KINDS = ("down", "reroute", "missing", "flood")
# The fields that the store keeps in columns of their own, or not at all.
_NO_DETAIL = ("id", "start", "last_alarm", "pattern", "imported", "open", "membership", "unplaced")


def direction_of(size: float) -> Direction:
    return "rise" if size >= 0 else "drop"


@dataclass(slots=True)
class Peak:
    """The window with the largest change, among those that show an incident's gravest fault."""

    time: int
    score: float
    # Leading first. `observed` is None for a link that is missing.
    links: list[dict[str, Any]]
    flow: dict[str, Any] | None
    # Signed: the flow's size if one is named, else the change on the leading link.
    size: float
    # The links that had the leading link's fault.
    count: int = 0
    # Of the leading link, where they are known.
    description: str | None = None
    capacity: float | None = None
    # For a reroute: the `link` that took most of the traffic, and the `size` that it took.
    detour: dict[str, Any] | None = None


@dataclass(slots=True)
class FaultyLink:
    name: str
    # The gravest Fault that it has shown, and when that began.
    fault: int
    onset: int
    # The last window in which it was near its capacity, if that is its fault.
    full_at: int | None = None
    # Whether only the samples of an open window have shown it.
    unconfirmed: bool = False
    over: bool = False

    @property
    def is_hard(self) -> bool:
        return self.fault >= Fault.FLOOD


@dataclass(slots=True)
class Incident:
    id: int
    start: int
    # The last window in which a link was faulty, or which alarmed for it.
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
    kind: Kind = "rise"
    # By column. Empty if only the network view has seen the event.
    members: dict[int, FaultyLink] = field(default_factory=dict)
    # Of its leading link, or of the one for which it paged: the group, and whether it was shut on purpose.
    group: str | None = None
    is_shut: bool = False
    # The start of the window in which it began to page, and its leading links then.
    paged: int | None = None
    paged_links: list[str] = field(default_factory=list)
    # The end of the window `last_alarm`, once it is closed.
    end: int | None = None
    closed_as: ClosedAs | None = None
    window_seconds: int = 0

    @property
    def is_hard(self) -> bool:
        return self.kind in HARD_KINDS

    @property
    def severity(self) -> Severity:
        if self.is_hard and not (self.provisional or self.is_shut):
            return "critical"
        return "info" if self.paged is None else "warning"

    @property
    def lasting(self) -> dict[int, FaultyLink]:
        """The members whose fault is not over."""
        return {link: member for link, member in self.members.items() if not member.over}

    @property
    def unconfirmed(self) -> bool:
        return bool(self.members) and all(member.unconfirmed for member in self.members.values())

    @property
    def links(self) -> list[str]:
        """Leading first."""
        names = [link["link"] for link in self.peak.links] + [each.name for each in self.members.values()]
        return list(dict.fromkeys(names))

    def to_detail(self) -> dict[str, Any]:
        """All that has no column of its own in the store, as JSON types."""
        detail = {name: value for name, value in _values(self).items() if name not in _NO_DETAIL}
        members = [[link, *_values(member).values()] for link, member in self.members.items()]
        return detail | {"peak": _values(self.peak), "members": members}

    @classmethod
    def from_detail(cls, detail: dict[str, Any], **columns: Any) -> Self:
        members = {link: FaultyLink(*rest) for link, *rest in detail.get("members", ())}
        parts: dict[str, Any] = {"peak": Peak(**detail["peak"]), "members": members}
        return cls(**(detail | columns | parts))


def _values(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}
