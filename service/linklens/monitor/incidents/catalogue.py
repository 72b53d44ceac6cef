"""The families that a network keeps in memory, so that a new incident finds its own without a query."""

from collections.abc import Iterable

import numpy as np

from linklens.monitor.incidents.families import Family, Member
from linklens.monitor.summary import Summary
from linklens.paging.incident import Incident, Peak
from linklens.paging.standing import may_join_muted
from linklens.store import tables
from linklens.store.reader import NetworkReader
from linklens.triage import patterns
from linklens.triage.mixture import likeliest_family

# Beside those that are named or muted. A family that so many others have overtaken counts as new again.
MOST_RECENT = 400
CURATED = tables.families.c.muted | tables.families.c.name.is_not(None)


def member_of(incident: int, start: int, peak: Peak) -> Member:
    return Member(start, incident, peak.size, peak.flow["flow"] if peak.flow else None)


def marked_real(reader: NetworkReader, family: int) -> set[int]:
    is_real = (tables.incidents.c.family == family) & (tables.incidents.c.mark == "real")
    return {row.id for row in reader.rows(tables.incidents, is_real, columns=["id"])}


class Catalogue:
    def __init__(self, reader: NetworkReader) -> None:
        self._reader = reader
        self._families: dict[int, Family] = {}
        self._changed: dict[int, Family] = {}

    def load(self) -> None:
        newest = tables.families.c.last_seen.desc()
        rows = [
            *self._reader.rows(tables.families, CURATED),
            *self._reader.rows(tables.families, ~CURATED, order=newest, limit=MOST_RECENT),
        ]
        self._families = {row.id: Family.from_row(row) for row in rows}

    def find(self, family_id: int) -> Family | None:
        """Reads the store for a family that is not in memory."""
        if family_id in self._families:
            return self._families[family_id]
        row = self._reader.row(tables.families, tables.families.c.id == family_id)
        return Family.from_row(row) if row else None

    @property
    def has_muted(self) -> bool:
        return any(family.muted for family in self._families.values())

    def count_curated(self) -> int:
        return sum(family.is_curated for family in self._families.values())

    def put(self, family: Family) -> None:
        self._families[family.id] = self._changed[family.id] = family

    def place(self, incident: Incident, summary: Summary) -> None:
        """Let an incident join its likeliest family, or found one. After a new peak it chooses again."""
        before = incident.membership
        left = self.withdraw(incident)
        known = [family for _, family in sorted(self._families.items()) if family.size or family.is_curated]
        known = [family for family in known if family is left or not family.muted or may_join_muted(incident)]
        centres = patterns.stack(family.centre for family in known)
        counts = np.array([max(family.size, 1) for family in known], np.int64)
        found = likeliest_family(incident.pattern, centres, counts, summary.concentration)
        if found is not None:
            family = known[found]
        elif left and not left.size:
            family = left
        else:
            summary.newest_family += 1
            family = Family(summary.newest_family, incident.pattern, incident.start, incident.start)
        incident.membership = family.admit(member_of(incident.id, incident.start, incident.peak))
        if before and family is left:
            incident.membership = incident.membership._replace(ordinal=min(before.ordinal, family.size))
        incident.unplaced = False
        _move_centre(family, incident, 1 / family.size)
        self.put(family)

    def withdraw(self, incident: Incident) -> Family | None:
        """Take an incident out of its family, which is returned."""
        family = self.find(incident.membership.family) if incident.membership else None
        if family:
            family.release(incident.id)
            self.put(family)
        return family

    def take_changes(self) -> tuple[list[Family], list[int]]:
        """The families to store, and the ids of those that are left empty and can be deleted."""
        changed, self._changed = self._changed.values(), {}
        emptied = [family.id for family in changed if not family.size and not family.is_curated]
        self._forget(emptied)
        if len(self._families) > MOST_RECENT:
            ordinary = [family for family in self._families.values() if not family.is_curated]
            ordinary.sort(key=lambda family: family.last_seen, reverse=True)
            self._forget(family.id for family in ordinary[MOST_RECENT:])
        return [family for family in changed if family.size or family.is_curated], emptied

    def forget_before(self, oldest: int) -> None:
        stale = [
            key for key, each in self._families.items() if each.last_seen < oldest and not each.is_curated
        ]
        self._forget(stale)

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def _forget(self, ids: Iterable[int]) -> None:
        for family_id in ids:
            del self._families[family_id]


def _move_centre(family: Family, incident: Incident, share: float) -> None:
    """An earlier peak of the incident stays in the centre until the next refit."""
    both = patterns.stack([family.centre, incident.pattern])
    family.centre = patterns.blend(both, np.array([1 - share, share]))
