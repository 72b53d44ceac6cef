"""A family of incidents: its members in brief, and what the operator has set for it."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import orjson

from linklens.paging.incident import Membership
from linklens.store.reader import Record
from linklens.store.upsert import Values
from linklens.triage import patterns
from linklens.triage.patterns import Pattern

# A family's usual size follows this many of its newest members.
_RECENT = 20
_OUTSIZED_FACTOR = 3
_PLAIN = ("id", "first_seen", "last_seen", "name", "muted", "size", "muted_up_to")


class Member(NamedTuple):
    start: int
    incident: int
    # Signed, as in the incident's report.
    size: float
    flow: str | None


@dataclass(slots=True)
class Family:
    id: int
    # The mean of its members' patterns.
    centre: Pattern
    first_seen: int
    last_seen: int
    name: str | None = None
    muted: bool = False
    # Members that retention has deleted still count.
    size: int = 0
    # Oldest first.
    recent: list[Member] = field(default_factory=list)
    # Set while it is muted. It stays as the operator saw it, or ever larger members would raise it.
    muted_up_to: float | None = None

    @classmethod
    def from_row(cls, row: Record) -> Self:
        centre, recent = patterns.from_bytes([row.centre])[0], orjson.loads(row.recent)
        members = [Member(*member) for member in recent]
        return cls(centre=centre, recent=members, **{name: getattr(row, name) for name in _PLAIN})

    def to_row(self) -> Values:
        recent = orjson.dumps([tuple(member) for member in self.recent])
        return {name: getattr(self, name) for name in _PLAIN} | {
            "centre": self.centre.tobytes(),
            "recent": recent,
        }

    @property
    def is_curated(self) -> bool:
        return self.muted or self.name is not None

    def usual_size(self, quantile: float, without: Container[int] = ()) -> float:
        sizes = sorted(abs(member.size) for member in self.recent if member.incident not in without)
        # Rounded down, so that a single giant does not raise the limit for the next.
        return sizes[int(quantile * (len(sizes) - 1))] if sizes else 0.0

    def mute_limit(self, real: Container[int] = ()) -> float:
        """The one that it has, or would get now. Members that are marked real count only if all are."""
        if self.muted_up_to is not None:
            return self.muted_up_to
        return _OUTSIZED_FACTOR * (self.usual_size(0.9, real) or self.usual_size(0.9))

    def set_muted(self, muted: bool, real: Container[int]) -> None:
        self.muted, self.muted_up_to = muted, self.mute_limit(real) if muted else None

    def admit(self, member: Member) -> Membership:
        """The centre is the caller's to move."""
        outsized = self.size > 0 and abs(member.size) > self.mute_limit()
        self.first_seen = min(self.first_seen, member.start) if self.size else member.start
        self.last_seen = max(self.last_seen, member.start) if self.size else member.start
        self.size += 1
        self.recent = sorted([*self.recent, member])[-_RECENT:]
        return Membership(self.id, self.size, outsized)

    def release(self, incident: int) -> None:
        self.size -= 1
        self.recent = [member for member in self.recent if member.incident != incident]
        if self.recent:
            self.last_seen = self.recent[-1].start
