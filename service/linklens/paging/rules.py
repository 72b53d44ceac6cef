"""What operators and devices have said of each link, as arrays by column."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.ingest.facts import LinkFacts
from linklens.naming.links import reverses
from linklens.naming.units import per_bit


class Period(Protocol):
    """Planned work that mutes, or a silence."""

    def holds(self, first: int, last: int, window_seconds: int) -> bool:
        """Whether the windows that start at these times touch one and the same of its occurrences."""

    def is_over(self, time: int) -> bool: ...

    def silences(self, incident: int, last_alarm: int) -> bool:
        """Whether it was set to quiet this incident, and has not run out."""

    def covers(self, links: Sequence[str]) -> Flags: ...


class Terms(NamedTuple):
    """On which a link pages: those of its first group, or the network's.

    `budget` names the group whose pages it spends, or is empty for the network's.
    """

    group: str | None
    action: Literal["page", "list", "ignore"]
    minimum_size: float
    minimum_seconds: int
    budget: str
    pages_per_week: float
    page_explained: bool


class Spell(NamedTuple):
    """A time in which a port said that it was down, shut or slower. It ends at infinity while it lasts."""

    start: float
    end: float
    # For a fall in speed, in bit/s.
    before: float = 0.0
    after: float = 0.0


Spells = Mapping[int, Sequence[Spell]]


@dataclass(frozen=True)
class Ports:
    """`speed` is in bit/s, or NaN. `is_up` is false where a port's state is unknown."""

    description: Sequence[str | None]
    speed: Floats
    is_up: Flags
    down: Spells = field(default_factory=dict)
    shut: Spells = field(default_factory=dict)
    slowed: Spells = field(default_factory=dict)

    @classmethod
    def of(cls, facts: Sequence[LinkFacts]) -> "Ports":
        """A history gives only a port's last state, which says nothing of its earlier faults."""
        speed = np.array([each.capacity for each in facts], np.float64)
        return cls([each.description for each in facts], speed, np.zeros(len(facts), np.bool_))


@dataclass(frozen=True)
class Rules:
    """`paths` has the links of each flow."""

    names: Sequence[str]
    terms: Sequence[Terms]
    ports: Ports
    unit: str | None = None
    direction: Literal["both", "rise", "drop"] = "both"
    periods: Sequence[Period] = ()
    paths: Mapping[str, Container[str]] = field(default_factory=dict)

    @cached_property
    def capacity(self) -> Floats:
        """In the unit of the values."""
        return self.ports.speed * per_bit(self.unit)

    @cached_property
    def reverse(self) -> Integers:
        return np.array(reverses(self.names), np.int64)

    @cached_property
    def ignored(self) -> frozenset[int]:
        return frozenset(link for link, terms in enumerate(self.terms) if terms.action == "ignore")


def spell_within(spells: Spells, link: int, start: float, end: float) -> Spell | None:
    """The link's latest that touches this time."""
    return next(
        (each for each in reversed(spells.get(link, ())) if each.start < end and each.end > start), None
    )
