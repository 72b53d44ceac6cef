"""One network in memory, and the steps that operations on it are made of."""

import itertools
import logging
import secrets
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from linklens.arrays import Floats, Integers
from linklens.detect import saved
from linklens.detect.detector import Detector
from linklens.detect.model import Model
from linklens.detect.roster import Roster
from linklens.detect.settings import DAY, NEVER
from linklens.detect.verdicts import Retrain
from linklens.monitor import rows
from linklens.monitor.incidents import records
from linklens.monitor.incidents.catalogue import Catalogue
from linklens.monitor.incidents.events import Subscription
from linklens.monitor.incidents.incident import Incident
from linklens.monitor.incidents.rules import LinkRules
from linklens.monitor.incidents.tracking import IncidentTracker
from linklens.monitor.intake.sample_buffer import SampleBuffer
from linklens.monitor.inventory import Inventory
from linklens.monitor.log.profile import Profile
from linklens.monitor.log.snapshots import Snapshots
from linklens.monitor.log.state import EntryKind, ModelState
from linklens.monitor.settings import NetworkSettings
from linklens.monitor.summary import Backlog, Summary
from linklens.store import tables
from linklens.store.arrays import windows_per_page
from linklens.store.changes import UNSTORED, Changes
from linklens.store.database import Database
from linklens.store.reader import NetworkReader, Record

logger = logging.getLogger(__name__)

# A refit waits for this long a pause in new incidents and in a replay, which useless refits would slow down.
_REFIT_PAUSE_SECONDS = 1.0
# A rebuild begins by itself after this long a pause in an import, or in another process's rebuild.
REBUILD_PAUSE_SECONDS = 30.0


class Host(NamedTuple):
    """What the monitors of one process share."""

    database: Database
    on_retrain: Callable[[float], None]
    stopping: threading.Event
    subscriptions: Sequence[Subscription] = ()


class Stored(NamedTuple):
    """What the store has, of the things that an operation can change without an entry."""

    model: Model | None
    active: tuple[str, ...]


def _random_id() -> int:
    return 1 + secrets.randbits(62)


class Monitor:
    """An operation gets the time in `now`, notes its writes in `changes`, and ends with `finish`.

    A monitor is a cache. If its changes do not reach the store, it is thrown away.
    """

    def __init__(self, host: Host, name: str, network_id: int | None) -> None:
        self.host = host
        self.name = name
        self.reader = NetworkReader(host.database, network_id or _random_id())
        self.revision = UNSTORED
        self._revisions = itertools.count(_random_id())
        self.state = ModelState(self.reader, host.stopping, Profile(), Roster())
        self.snapshots = Snapshots(host.stopping)
        self.summary = Summary()
        self.tracker = IncidentTracker()
        self._rules: tuple[object, LinkRules] | None = None
        self.catalogue = Catalogue(self.reader)
        self.samples = SampleBuffer(self.reader)
        # With a cycle, the memory of a monitor that is thrown away would wait for a rare full collection.
        monitor = weakref.proxy(self)
        self.inventory = Inventory(self.reader, lambda: monitor.links)
        # Why the last data could not be scored. The next window that is clears it.
        self.failure: str | None = None
        # Whether another process has lately written this network too.
        self.contended = False
        self.now = 0.0
        self._clear()

    @property
    def settings(self) -> NetworkSettings:
        return self.state.profile.settings

    @property
    def detector(self) -> Detector:
        return self.state.detector

    @property
    def links(self) -> Roster:
        return self.detector.roster

    @property
    def rules(self) -> LinkRules:
        """Worked out again only after a change to what they rest on."""
        profile, settings, facts = self.state.profile, self.settings, self.inventory.columns()
        # A port that is in use again may have been shut in the newest window.
        is_shut = facts.shut_until > (self.detector.last_time or 0)
        basis = (
            self.links.names,
            settings,
            list(profile.maintenance),
            self.inventory.version,
            is_shut.tobytes(),
        )
        if self._rules is None or self._rules[0] != basis:
            capacity = facts.capacity if settings.unit in (None, "bit/s") else None
            maintenance = profile.maintenance.values()
            self._rules = (
                basis,
                LinkRules(self.links.names, settings, maintenance, facts.description, capacity, is_shut),
            )
        return self._rules[1]

    @property
    def needs_rebuild(self) -> bool:
        return self.summary.backlog is not None and self.summary.backlog.matters(self.settings.window_seconds)

    @property
    def retention(self) -> list[int] | None:
        """Its days, and the day of the newest window. Old data are deleted whenever either has changed."""
        days, newest = self.settings.retention_days, self.detector.last_time
        return None if days is None or newest is None else [days, newest // DAY]

    def catch_up(self, row: Record) -> None:
        """Take in what was stored after this monitor's revision. An upgrade leaves changes to be stored."""
        family_version, self.summary = self.summary.family_version, Summary.from_bytes(row.summary)
        if self.summary.family_version != family_version:
            self.catalogue.load()
        state = self.snapshots.catch_up(self.state, row, self.summary)
        self.state = state or self._blank_state(row.position)
        columns = tables.incidents.c
        current = self.reader.rows(tables.incidents, columns.open, order=columns.id)
        self.tracker = IncidentTracker(
            self.summary.incidents, map(records.from_row, current), self.summary.budget
        )
        self.samples.catch_up(self.settings, self.summary.sample_sequence, self.summary.sample_folds)
        self.inventory.catch_up(self.summary.inventory)
        self.revision = row.revision
        self._clear()
        if state is None:
            is_upgrade = self.summary.detector != saved.DETECTOR
            self.relearn(
                "the detector has changed" if is_upgrade else "the snapshot is damaged", row.last_time
            )

    def finish(self) -> Changes:
        changes = self.changes
        if changes.is_dirty:
            self.revision = next(self._revisions)
            rows.put_retrains(self)
            rows.put_incidents(self)
            rows.put_state(self)
            self.samples.put(changes)
            self.inventory.put(changes)
            changes.head = rows.head(self)
        self._clear()
        return changes

    def log(self, kind: EntryKind, body: dict[str, Any]) -> None:
        """Append an entry to the log and apply it."""
        entry = {"position": self.state.position + 1, "kind": kind, "body": orjson.dumps(body)}
        self.changes.put(tables.entries, entry)
        self.state.apply(kind, body)
        # A replay would have to read a model for it, or even fit one.
        self.snapshots.is_due |= kind == "rollback"
        # Loading would parse the stored batches under the new selection.
        self.samples.must_fold |= kind == "settings" and "selection" in body

    def cut_log(self) -> None:
        """What led to the present state is no longer all in the log."""
        self.summary.replayable = False

    def relearn(self, reason: str, last_time: int | None) -> None:
        """Let the detector learn all anew from the stored windows up to this time."""
        logger.info("%s learns again from its stored windows, because %s", self.name, reason)
        self.detector.relearn(self.summary.outline(self.links, last_time))
        self.note_relearned(reason)
        for incident in [each for each in self.tracker.current if each.last_alarm > (last_time or NEVER)]:
            self.put_incident(self.tracker.close(incident, "superseded"))

    def note_relearned(self, reason: str) -> None:
        self.log("relearn", {"reason": reason, "detector": saved.DETECTOR})
        self.cut_log()
        self.snapshots.is_due = True
        if self.detector.last_version > self.summary.newest_model_version:
            self.state.retrains.append((Retrain(self.detector.model, None), None))

    def record(self, times: Integers, values: Floats, imported: bool) -> list[bytes]:
        """Append windows to the log and score them. Returns their verdicts as JSON."""
        self.changes.is_dirty, self.failure = True, None
        state = self.state
        replies: list[bytes] = []
        for verdicts in state.score(times, values):
            ignored = np.setdiff1d(np.flatnonzero(self.rules.ignored), self.links.retired)
            verdicts.missing[:] -= np.isnan(verdicts.observed[:, ignored]).sum(axis=1)
            scored = rows.window_rows(verdicts, itertools.count(state.position + 1), imported)
            self.changes.put(tables.windows, *scored)
            state.position += len(verdicts)
            replies += [row["verdict"] for row in scored]
            self.summary.count_windows(verdicts, imported)
            for incident in self.tracker.observe(verdicts, self.settings, imported, self.rules):
                self.put_incident(incident)
        is_replay = (self.detector.last_time or 0) < self.now - DAY
        if is_replay and self.summary.refit_at:
            self.summary.refit_at = self.now + _REFIT_PAUSE_SECONDS
        return replies

    def put_incident(self, incident: Incident) -> None:
        self.changes.is_dirty = True
        self.changed_incidents[incident.id] = incident
        if incident.unplaced:
            self.summary.unfitted += 1
            self.catalogue.place(incident, self.summary)
            self.expect_refit()

    def expect_refit(self, urgent: bool = False) -> None:
        """An urgent one, which an operator waits for, goes before those of all other networks."""
        summary = self.summary
        self.changes.is_dirty = True
        summary.family_version += 1
        summary.refit_at = 0.0 if urgent or summary.refit_at == 0 else self.now + _REFIT_PAUSE_SECONDS

    def expect_rebuild(self, times: Integers, has_removals: bool) -> None:
        """Imported windows at these times were stored or removed behind the detector's back."""
        start, end, count = int(times.min()), int(times.max()), len(times)
        if old := self.summary.backlog:
            start, end, count = min(start, old.start), max(end, old.end), count + old.windows
            has_removals |= old.has_removals
        page, due_at = windows_per_page(len(self.links.names)), self.now + REBUILD_PAUSE_SECONDS
        self.summary.backlog = Backlog(start, end, count, has_removals, _random_id(), page, NEVER, due_at)
        if has_removals:
            self.cut_log()
            self.snapshots.is_due = True

    def _blank_state(self, position: int) -> ModelState:
        (row,) = self.reader.rows(tables.profiles)
        links, profile = saved.read_roster(orjson.loads(row.links)), Profile.model_validate_json(row.profile)
        return ModelState(self.reader, self.host.stopping, profile, links, position)

    def _clear(self) -> None:
        self.changes = Changes(self.reader.network_id, self.name, self.revision)
        self.stored = Stored(self.detector.model, self.links.active)
        self.changed_incidents: dict[int, Incident] = {}
        self.state.history.stored_through(self.state.position)
