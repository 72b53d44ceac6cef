"""A network's incidents and families: keeps what the pager finds, and what operators say of it."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from linklens.detect.settings import DAY
from linklens.ingest.limits import TooLargeError
from linklens.monitor.errors import ConflictError, unknown_family, unknown_incident
from linklens.monitor.incidents import records
from linklens.monitor.incidents.catalogue import Catalogue, marked_real
from linklens.monitor.incidents.events import FRESH_SECONDS, Announcer, Subscription
from linklens.monitor.limits import MAX_CURATED_FAMILIES
from linklens.monitor.links import Links
from linklens.monitor.log.journal import Journal
from linklens.monitor.maintenance import Maintenance, Silence
from linklens.monitor.turn import Turn
from linklens.paging.evidence import Evidence
from linklens.paging.incident import Incident
from linklens.paging.pager import Pager
from linklens.paging.policy import muted_by
from linklens.paging.standing import is_paging
from linklens.paging.symptoms.signs import Symptom
from linklens.store import tables

# A refit waits for this long a pause in new incidents and in a replay, which useless refits would slow down.
_REFIT_PAUSE_SECONDS = 1.0
_COLUMNS = tables.incidents.c


class Casebook:
    def __init__(
        self, turn: Turn, journal: Journal, links: Links, subscriptions: Sequence[Subscription]
    ) -> None:
        self._turn, self._journal, self._links, self._subscriptions = turn, journal, links, subscriptions
        self.pager = self._new_pager((), None)
        self.catalogue = Catalogue(turn.reader)
        self._family_version = 0
        self._changed: dict[int, Incident] = {}
        # Whether the network was live when receivers were last told of all its open incidents.
        self._told_live: bool | None = None

    def follow(self, evidence: Evidence, imported: bool) -> None:
        turn = self._turn
        for what, incident in self.pager.observe(evidence, self._links.rules, imported):
            if what == "paged" and incident.last_alarm >= self._fresh_from:
                incident.paged_at = int(turn.now)
            self.keep(incident)
        if self._last_time < turn.now - DAY and turn.summary.refit_at:
            turn.summary.refit_at = turn.now + _REFIT_PAUSE_SECONDS

    def keep(self, incident: Incident) -> None:
        self._turn.touch()
        self._changed[incident.id] = incident
        self._place(incident)

    def is_paging(self, incident: Incident) -> bool:
        limit = self._family_limit(incident)
        return is_paging(incident.paged, muted_by(incident, self._journal.profile.mutes, limit))

    def note_new_mutes(self) -> None:
        """The open incidents may now read differently, though none has changed."""
        self._turn.touch()
        self._told_live = None

    def expect_refit(self, urgent: bool = False) -> None:
        """An urgent one, which an operator waits for, goes before those of all other networks."""
        summary = self._turn.summary
        self._turn.touch()
        summary.family_version += 1
        summary.refit_at = 0.0 if urgent or summary.refit_at == 0 else self._turn.now + _REFIT_PAUSE_SECONDS

    def close_later_than(self, time: int) -> None:
        for incident in [each for each in self.pager.current.values() if each.last_alarm > time]:
            self.keep(self.pager.close(incident, "superseded", time).incident)

    def review(self, incident_id: int, given: Mapping[str, Any]) -> None:
        """Set the operator's columns of an incident. With `if_mark`, only if that is its mark until now."""
        which = _COLUMNS.id == incident_id
        row = self._turn.reader.row(tables.incidents, which, columns=["mark", "acknowledged"])
        if row is None:
            raise unknown_incident(incident_id)
        if given.get("if_mark", row.mark) != row.mark:
            done = f"marked incident {incident_id} {row.mark}" if row.mark else "removed the mark"
            raise ConflictError(f"someone else has {done} meanwhile, so nothing was changed")
        columns = {"mark": given["mark"]} if "mark" in given else {}
        is_taken, note = given.get("acknowledged", row.acknowledged), given.get("note") or None
        if bool(is_taken) != bool(row.acknowledged) or note:
            owner = {"acknowledged_by": given.get("by"), "acknowledged_at": int(self._turn.now), "note": note}
            columns |= {"acknowledged": is_taken} | (owner if is_taken else dict.fromkeys(owner))
            if incident := self.pager.current.get(incident_id):
                self._changed[incident_id] = incident
        if columns:
            self._turn.changes.update(tables.incidents, columns, which)
        if "mark" in given:
            self.expect_refit(urgent=True)

    def accept(self, incident_id: int) -> None:
        """Take the present load of an open incident's links for normal, and close it."""
        incident = self.pager.current.get(incident_id)
        if incident is None:
            self.review(incident_id, {})
            return
        # A port that is full each evening is calm in between, and there is still something to accept.
        if records.calm_since(incident) and incident.peak.symptom != Symptom.FULL:
            self.keep(self.pager.close(incident, "recovered", self._last_time).incident)
            return
        roster = self._journal.roster
        columns = list(dict.fromkeys(link for link, _ in incident.lasting)) or [
            roster.columns[n] for n in incident.links if n in roster.columns
        ]
        self._journal.append("accept", {"links": [roster.names[column] for column in columns]})
        self.keep(self.pager.close(incident, "accepted", self._last_time).incident)

    def silence(
        self, period: Maintenance, incident_id: int | None, by: str | None
    ) -> tuple[int, Maintenance]:
        """Make a silence of the period: for this incident, and for the open ones that its links cover."""
        if incident_id is not None and incident_id not in self.pager.current:
            self.review(incident_id, {})
            raise ConflictError(f"incident {incident_id} is over, so there is nothing to silence")
        quieted = [
            each.id
            for each in self.pager.current.values()
            if each.id == incident_id
            or (period.links and muted_by(replace(each, paged=None, last_alarm=period.start), [period], None))
        ]
        # A window that is over, but not scored yet, must not page a minute from now.
        unscored = self._last_time and self._last_time + self._journal.settings.window_seconds
        start, silence = min(period.start, unscored or period.start), Silence(by=by, incidents=tuple(quieted))
        period = period.model_copy(update={"start": start, "silence": silence})
        return self._journal.add_maintenance(period), period

    def curate(self, family_id: int, given: Mapping[str, Any]) -> None:
        """Set the name of a family, or whether it is muted."""
        before = self.catalogue.find(family_id)
        if before is None:
            raise unknown_family(family_id)
        after = replace(before, name=given.get("name", before.name))
        after.set_muted(given.get("muted", before.muted), marked_real(self._turn.reader, family_id))
        if after.is_curated > before.is_curated and self.catalogue.count_curated() >= MAX_CURATED_FAMILIES:
            raise TooLargeError(
                f"a network can have {MAX_CURATED_FAMILIES:,} named or muted families; clear old ones"
            )
        self.catalogue.put(after)
        self.note_new_mutes()
        self._turn.summary.family_version += 1

    def catch_up(self) -> None:
        summary = self._turn.summary
        if summary.family_version != self._family_version:
            self.catalogue.load()
        rows = self._turn.reader.rows(tables.incidents, _COLUMNS.open, order=_COLUMNS.id)
        self.pager = self._new_pager([records.from_row(row, summary.progress) for row in rows], summary.pager)
        self._family_version, self._told_live = summary.family_version, None

    def put(self) -> None:
        turn, changes, summary = self._turn, self._turn.changes, self._turn.summary
        last_time, fresh_from = self._last_time, self._fresh_from
        if self.pager.current and (changes.rows[tables.entries] or changes.rows[tables.windows]):
            for _, incident in self.pager.reconsider(self._links.rules, last_time):
                self.keep(incident)
        if changes.rows[tables.entries] or self._told_live != (last_time >= fresh_from):
            self._changed |= self.pager.current
        changes.put(tables.incidents, *(records.to_row(each, turn.now) for each in self._changed.values()))
        if self.catalogue.has_changes:
            families, emptied = self.catalogue.take_changes()
            changes.put(tables.families, *(family.to_row() for family in families))
            if emptied:
                changes.delete(tables.families, tables.families.c.id.in_(emptied))
        is_live = self._told_live = last_time >= fresh_from
        paged = [each for each in self._changed.values() if each.paged is not None]
        if is_news := {each.id: is_live and (each.open or each.last_alarm >= fresh_from) for each in paged}:
            announcer = Announcer(changes.network_id, turn.name, self._subscriptions, turn.now)
            changes.afterwards.append(
                partial(announcer.announce, is_news=is_news, profile=self._journal.profile)
            )
        summary.pager = self.pager.to_dict()
        summary.progress = {
            str(each.id): (each.last_alarm, each.alarms) for each in self.pager.current.values()
        }
        self._changed, self._family_version = {}, summary.family_version

    @property
    def _last_time(self) -> int:
        return self._journal.detector.last_time or 0

    @property
    def _fresh_from(self) -> float:
        return self._turn.now - FRESH_SECONDS - self._journal.settings.window_seconds

    def _new_pager(self, current: Sequence[Incident], saved: dict[str, Any] | None) -> Pager:
        # With a cycle, the memory of a monitor that is thrown away would wait for a rare full collection.
        casebook = weakref.proxy(self)
        return Pager(current, saved, lambda incident: casebook._family_limit(incident))

    def _family_limit(self, incident: Incident) -> float | None:
        if not self.catalogue.has_muted:
            return None
        self._place(incident)
        family = self.catalogue.find(incident.membership.family) if incident.membership else None
        return family.muted_up_to if family else None

    def _place(self, incident: Incident) -> None:
        if incident.unplaced:
            self._turn.summary.unfitted += 1
            self.catalogue.place(incident, self._turn.summary)
            self.expect_refit()
