"""A network's log: appends entries, and keeps the state that they lead to in step with the store."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

import orjson

from linklens.detect import saved
from linklens.detect.detector import Detector
from linklens.detect.roster import Roster
from linklens.detect.verdicts import Retrain
from linklens.ingest.limits import TooLargeError
from linklens.monitor.errors import ConflictError, NotFoundError, RefusedError
from linklens.monitor.limits import MAX_MAINTENANCE_PERIODS
from linklens.monitor.log import models
from linklens.monitor.log.profile import Profile
from linklens.monitor.log.rewiring import lay_out, note_rewiring
from linklens.monitor.log.snapshots import Snapshots
from linklens.monitor.log.state import EntryKind, ModelState
from linklens.monitor.maintenance import Maintenance
from linklens.monitor.settings import NetworkSettings
from linklens.monitor.turn import Turn
from linklens.store import tables
from linklens.store.reader import Record
from linklens.wiring.relations import Wiring

logger = logging.getLogger(__name__)


class Journal:
    def __init__(self, turn: Turn, stopping: threading.Event, on_retrain: Callable[[float], None]) -> None:
        self._turn, self.stopping, self._on_retrain = turn, stopping, on_retrain
        self.state = ModelState(turn.reader, stopping, Profile(), Roster())
        self._snapshots = Snapshots(stopping)
        self._noted_wiring: Wiring = self.wiring
        self.note_stored()

    @property
    def profile(self) -> Profile:
        return self.state.profile

    @property
    def settings(self) -> NetworkSettings:
        return self.state.profile.settings

    @property
    def detector(self) -> Detector:
        return self.state.detector

    @property
    def roster(self) -> Roster:
        return self.state.detector.roster

    @property
    def wiring(self) -> Wiring:
        return self.state.observer.wiring

    def append(self, kind: EntryKind, body: dict[str, Any]) -> None:
        entry = {"position": self.state.position + 1, "kind": kind, "body": orjson.dumps(body)}
        self._turn.changes.put(tables.entries, entry)
        self.state.apply(kind, body)
        # A replay would have to read a model for it, or even fit one.
        self._snapshots.is_due |= kind == "rollback"

    def cut(self, snapshot: bool = False) -> None:
        """What led to the present state is no longer all in the log."""
        self._turn.summary.replayable = False
        self._snapshots.is_due |= snapshot

    def take_snapshot(self) -> None:
        self._snapshots.is_due = True
        self._turn.touch()

    def check_settings(self, given: Mapping[str, Any], has_data: bool) -> dict[str, Any]:
        """The entry for those of the given, valid settings that differ."""
        before = self.settings
        after = before.model_copy(update=given)
        changed = {name for name in given if getattr(after, name) != getattr(before, name)}
        if "routing" in changed:
            try:
                after.routing_matrix()
            except ValueError as error:
                raise RefusedError(str(error)) from error
        if "window_seconds" in changed and has_data:
            raise ConflictError(
                f"window_seconds: cannot change from {before.window_seconds} to {after.window_seconds} "
                "once there is data; use a new network"
            )
        return after.model_dump(mode="json", include=changed)

    def add_maintenance(self, period: Maintenance) -> int:
        """Returns the period's id. The same period again has the same id, so a client can retry."""
        periods = self.profile.maintenance
        for period_id, existing in periods.items():
            if existing == period:
                return period_id
        spent = (key for key, each in periods.items() if each.silence and each.end < self._turn.now)
        if len(periods) >= MAX_MAINTENANCE_PERIODS and (oldest := next(spent, None)):
            self.cancel_maintenance(oldest)
        if len(periods) >= MAX_MAINTENANCE_PERIODS:
            raise TooLargeError(
                f"a network can have {MAX_MAINTENANCE_PERIODS:,} maintenance periods; delete old ones"
            )
        self.append("add-maintenance", period.model_dump())
        return self.state.position

    def cancel_maintenance(self, period_id: int) -> None:
        """One that has been repeating only stops, so that its past stays. A second time, it goes."""
        if not (period := self.profile.maintenance.get(period_id)):
            raise NotFoundError(f"there is no maintenance period {period_id}")
        now = int(self._turn.now)
        has_past = period.repeat and not period.stopped and period.start < now
        self.append("cancel-maintenance", {"id": period_id, "at": now if has_past else None})

    def note_wiring(self, time: int, wiring: Wiring) -> None:
        """A change that no window has brought, as by a setting, is noted when it is stored."""
        if wiring is not self._noted_wiring:
            note_rewiring(self._turn, time, self.roster.names, self._noted_wiring, wiring)
        self._noted_wiring = wiring

    def retrain(self) -> Retrain:
        detector = self.detector
        if detector.pinned:
            raise ConflictError("the model is pinned by a rollback; release it first")
        if detector.model is None:
            raise ConflictError(
                f"there is too little data to train on: {detector.windows_needed} more windows are needed"
            )
        self.append("retrain", {})
        return self.state.retrains[-1][0]

    def roll_back(self, version: int) -> None:
        try:
            self.append("rollback", {"version": version})
        except NotFoundError:
            raise
        except ValueError as error:
            raise ConflictError(f"version: {error}") from error

    def release(self) -> None:
        if self.detector.pinned:
            self.append("release", {})

    def relearn(self, reason: str, last_time: int | None) -> None:
        """Learn all anew from the stored windows up to this time."""
        logger.info("%s learns again from its stored windows, because %s", self._turn.name, reason)
        self.state.relearn(self._turn.summary.outline(self.roster, last_time))
        self.note_relearned(reason)

    def note_relearned(self, reason: str) -> None:
        self.append("relearn", {"reason": reason, "detector": saved.DETECTOR})
        self.cut(snapshot=True)
        if self.detector.last_version > self._turn.summary.newest_model_version:
            self.state.retrains.append((Retrain(self.detector.model, None), None))

    def catch_up(self, network: Record) -> str | None:
        """Go on to the position of the network's row. Returns why the state must be relearned, if it must."""
        summary, reader = self._turn.summary, self._turn.reader
        if state := self._snapshots.catch_up(self.state, network, summary):
            self.state = state
            return None
        (row,) = reader.rows(tables.profiles)
        links, profile = saved.read_roster(orjson.loads(row.links)), Profile.model_validate_json(row.profile)
        self.state = ModelState(reader, self.stopping, profile, links, network.position)
        return "the detector has changed" if summary.detector != saved.DETECTOR else "the snapshot is damaged"

    def put(self, revision: int) -> None:
        """Add the rows of the new models, the profile and the snapshot."""
        changes, summary = self._turn.changes, self._turn.summary
        self._put_retrains()
        self.note_wiring(int(self._turn.now), self.wiring)
        if self.wiring is not self._stored_wiring:
            lay_out(self._turn, self.roster.names, self._stored_wiring, self.wiring)
        if changes.rows[tables.entries] or self.roster.active is not self._stored_active:
            links, profile = orjson.dumps(saved.write_roster(self.roster)), self.profile.model_dump_json()
            changes.put(tables.profiles, {"links": links, "profile": profile.encode()})
        self._snapshots.put_if_due(self.state, summary, changes, revision)
        summary.describe(self.detector)

    def note_stored(self) -> None:
        # An operation can change these without an entry.
        self._stored_model, self._stored_active = self.detector.model, self.roster.active
        self._stored_wiring = self._noted_wiring = self.wiring
        self.state.history.stored_through(self.state.position)

    def _put_retrains(self) -> None:
        turn, earlier = self._turn, self._stored_model
        for retrain, seconds in self.state.retrains:
            self._snapshots.is_due = True
            turn.summary.count_retrain(retrain)
            if seconds is not None:
                self._on_retrain(seconds)
            if retrain.error:
                logger.error("retraining %s failed, so its last model stays: %s", turn.name, retrain.error)
            if retrain.model:
                turn.changes.put(tables.models, models.to_row(retrain.model, earlier))
                earlier = retrain.model
        self.state.retrains.clear()
