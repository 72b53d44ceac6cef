"""An open incident, as the new symptoms of one moment see it."""

from collections.abc import Callable
from enum import Enum

from linklens.detect.adaptive.links.clock import slot_seconds
from linklens.paging.incident import Incident, Member
from linklens.paging.look import Look
from linklens.paging.symptoms.signs import DEAD, MILD, UPWARD, Key, Sign, Symptom


class Role(Enum):
    """What a symptom is to an incident: a part of its cause, a consequence, or a better cause."""

    ROOT = 1
    FOLLOWER = 2
    USURPER = 3


# Whether an incident is being kept off the pager.
Quiet = Callable[[Incident], bool]


class Cause:
    """`roots` are the members that show the cause, the gravest first. Most rules ask only about that one."""

    def __init__(self, incident: Incident, look: Look, quiet: Quiet) -> None:
        self.incident, self.look, self._quiet = incident, look, quiet
        self.roots: list[Key] = []
        self._is_quiet: bool | None = None

    @property
    def link(self) -> int:
        return self.roots[0][0]

    @property
    def symptom(self) -> Symptom:
        return self.roots[0][1]

    @property
    def onset(self) -> int:
        return self.incident.members[self.roots[0]].onset

    @property
    def is_harm(self) -> bool:
        return bool(self.roots) and self.symptom not in MILD

    @property
    def is_quiet(self) -> bool:
        """Asked once, as the answer takes a pass over all members."""
        if self._is_quiet is None:
            self._is_quiet = self._quiet(self.incident)
        return self._is_quiet

    def note_root(self, key: Key) -> None:
        self.roots.insert(0 if self.roots and key[1] > self.symptom else len(self.roots), key)

    def admit(self, sign: Sign, role: Role, member: Member) -> None:
        member.follows = self.would_follow(sign, role)
        if role is Role.USURPER or (role is Role.ROOT and self._rise(sign) > 0):
            for each in self.incident.members.values():
                each.follows = True
            self.roots, self._is_quiet = [], None
        self.incident.members[sign.link, sign.symptom] = member
        if not member.follows:
            self.note_root((sign.link, sign.symptom))

    def would_follow(self, sign: Sign, role: Role) -> bool:
        return role is Role.FOLLOWER or (role is Role.ROOT and self._rise(sign) < 0)

    def _rise(self, sign: Sign) -> int:
        return _tier(sign.symptom) - _tier(self.symptom) if self.roots else 0

    def is_like(self, sign: Sign) -> bool:
        return sort_of(sign.symptom) == sort_of(self.symptom)

    def began_with(self, sign: Sign, onset: int | None = None) -> bool:
        return abs(sign.onset - (self.onset if onset is None else onset)) <= slot_seconds(self.look.seconds)

    def are_as_quiet(self, link: int, other: int) -> bool:
        return self.look.is_quiet(link) == self.look.is_quiet(other)

    def would_hide(self, sign: Sign) -> bool:
        """Harm on a link that may page must not be lost in an incident that may not."""
        return sign.symptom not in MILD and self.is_quiet and not self.look.is_quiet(sign.link)


def is_upward(symptom: Symptom) -> bool:
    return symptom in UPWARD or symptom == Symptom.PLATEAU


def sort_of(symptom: Symptom) -> Symptom:
    """A port is dead whether it says so or not."""
    return Symptom.DOWN if symptom in DEAD else symptom


def _tier(symptom: Symptom) -> int:
    """Beside one of a higher tier, a symptom is taken to follow from that."""
    return 0 if symptom in MILD else 1 if symptom <= Symptom.FULL else 2
