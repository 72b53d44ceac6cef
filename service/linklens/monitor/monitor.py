"""One network in memory, and the rows that an operation on it must store."""

import itertools
import logging
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import orjson
from sqlalchemy import Delete, Table, Update, delete, exists, update

from linklens.arrays import Floats, Integers
from linklens.detect.model import Model
from linklens.detect.settings import DAY
from linklens.monitor.incidents import records as incident_records
from linklens.monitor.incidents.catalogue import CURATED, Catalogue
from linklens.monitor.incidents.tracking import Incident, IncidentTracker
from linklens.monitor.intake import rows
from linklens.monitor.intake.sample_buffer import SampleBuffer
from linklens.monitor.log.snapshots import Snapshots
from linklens.monitor.log.state import EntryKind, ModelState, RebuildListener
from linklens.monitor.settings import NetworkSettings
from linklens.monitor.summary import Summary
from linklens.store import arrays, model_parts, tables
from linklens.store.changes import UNSTORED, Changes, Head
from linklens.store.database import Database
from linklens.store.reader import Condition, NetworkReader, Record
from linklens.store.upsert import Values, cells_of

logger = logging.getLogger(__name__)

# A refit waits for this long a pause in new incidents and in a replay, which useless refits would slow down.
_REFIT_PAUSE_SECONDS = 1.0


def _random_id() -> int:
    return 1 + secrets.randbits(62)


class Monitor:
    """An operation gets the time in `now`, ends with `finish`, and must refuse before it changes anything.

    A monitor is a cache. If its changes do not reach the store, it is thrown away.
    """

    def __init__(
        self, database: Database, name: str, network_id: int | None, on_retrain: Callable[[float], None]
    ) -> None:
        self.name = name
        self.reader = NetworkReader(database, network_id or _random_id())
        self.revision = UNSTORED
        self._revisions = itertools.count(_random_id())
        self.state = ModelState.empty(self.reader)
        self.summary = Summary()
        self.tracker = IncidentTracker()
        self.catalogue = Catalogue(self.reader)
        self.samples = SampleBuffer(self.reader)
        # Whether another process has lately written this network too.
        self.contended = False
        # Whether it holds changes that the store did not take.
        self.stale = False
        self._on_retrain = on_retrain
        self._snapshots = Snapshots()
        self._positions: dict[str, int] | None = None
        self.now = 0.0
        self._clear()

    @property
    def settings(self) -> NetworkSettings:
        return self.state.profile.settings

    @property
    def positions(self) -> dict[str, int]:
        if self._positions is None:
            self._positions = self.state.links.positions()
        return self._positions

    def catch_up(self, row: Record) -> None:
        """Take in what was stored after this monitor's revision, up to that of the network's `row`."""
        family_version, self.summary = self.summary.family_version, Summary.from_bytes(row.summary)
        if self.summary.family_version != family_version:
            self.catalogue.load()
        self.state = self._snapshots.catch_up(self.state, row)
        if self.state.detector.last_version != self.summary.newest_model_version:
            # Retention has shortened the log, so the replay has made other models than the stored ones.
            self.state.detector.last_version = self.summary.newest_model_version
            self.summary.needs_rebuild = True
        self._positions = None
        columns = tables.incidents.c
        current = self.reader.rows(tables.incidents, columns.open, order=columns.id)
        self.tracker = IncidentTracker(self.summary.incidents, map(incident_records.from_row, current))
        self.samples.catch_up(self.settings, self.summary.sample_sequence)
        self.revision = row.revision
        self._clear()

    def finish(self) -> Changes:
        changes = self.changes
        if self.changed:
            self.revision = next(self._revisions)
            self._store_retrains()
            self._store_incidents()
            self._store_state()
            changes.head = self._head()
        self._clear()
        return changes

    def put(self, table: Table, row: Values) -> None:
        self.changed = True
        self.changes.rows[table].append(cells_of(table)({"network_id": self.reader.network_id, **row}))

    def delete(self, table: Table, *conditions: Condition) -> None:
        """Delete stored rows. It happens before the rows of this operation are put."""
        self._execute(delete(table), table, conditions)

    def update(self, table: Table, values: Values, *conditions: Condition) -> None:
        """Change stored rows. It happens before the rows of this operation are put."""
        self._execute(update(table).values(values), table, conditions)

    def log(self, kind: EntryKind, body: dict[str, Any], on_rebuilt: RebuildListener | None = None) -> None:
        """Append an entry to the log and apply it."""
        self.put(
            tables.entries, {"position": self.state.position + 1, "kind": kind, "body": orjson.dumps(body)}
        )
        self.state.apply(kind, body, on_rebuilt)
        self._positions = None
        self._profile_changed = self._snapshots.is_due = True

    def record(self, times: Integers, values: Floats, imported: bool) -> list[bytes]:
        """Append windows to the log and score them. Returns their verdicts as JSON."""
        self.changed = True
        state = self.state
        replies: list[bytes] = []
        for verdicts in state.score(times, values):
            records = verdicts.to_dicts()
            encoded = rows.as_json(records)
            observed = arrays.observed_blobs(values[len(replies) : len(replies) + len(records)])
            positions = itertools.count(state.position + 1)
            self.changes.rows[tables.windows] += rows.window_rows(
                self.reader.network_id, positions, imported, observed, verdicts, records, encoded
            )
            state.position += len(records)
            replies += encoded
            self.summary.count_windows(records, imported)
            for incident in self.tracker.observe(verdicts, records, self.settings, imported):
                self.put_incident(incident)
        is_replay = (state.detector.last_time or 0) < self.now - DAY
        if is_replay and self.summary.refit_at:
            self.summary.refit_at = max(self.summary.refit_at, self.now + _REFIT_PAUSE_SECONDS)
        return replies

    def put_incident(self, incident: Incident) -> None:
        self.changed = True
        self._changed_incidents[incident.id] = incident
        if incident.unplaced:
            self.summary.unfitted += 1
            self.catalogue.place(incident, self.summary)
            self.expect_refit()

    def expect_refit(self, urgent: bool = False) -> None:
        """An urgent one, which an operator waits for, goes before those of all other networks."""
        summary = self.summary
        self.changed = True
        summary.family_version += 1
        summary.refit_at = 0.0 if urgent or summary.refit_at == 0 else self.now + _REFIT_PAUSE_SECONDS

    def oldest_retained(self) -> int | None:
        days, newest = self.settings.retention_days, self.state.detector.last_time
        return None if days is None or newest is None else newest - days * DAY

    def _clear(self) -> None:
        self.changes = Changes(self.reader.network_id, self.name, self.revision)
        self.changed = False
        self._model_before = self.state.detector.model
        self._profile_changed = False
        self._changed_incidents: dict[int, Incident] = {}
        self.state.history.stored_through(self.state.position)

    def _execute(self, statement: Delete | Update, table: Table, conditions: Sequence[Condition]) -> None:
        self.changed = True
        self.changes.statements.append(
            statement.where(table.c.network_id == self.reader.network_id, *conditions)
        )

    def _store_retrains(self) -> None:
        earlier = self._model_before
        for retrain, seconds in self.state.retrains:
            self._snapshots.is_due = True
            self.summary.count_retrain(retrain)
            if seconds is not None:
                self._on_retrain(seconds)
            if retrain.error:
                logger.error("retraining %s failed, so its last model stays: %s", self.name, retrain.error)
            if retrain.model:
                self._store_model(retrain.model, earlier)
                earlier = retrain.model
        self.state.retrains.clear()

    def _store_model(self, model: Model, earlier: Model | None) -> None:
        summary = rows.model_summary(model, earlier)
        self.put(tables.models, {"version": model.version, "revision": self.revision, "summary": summary})
        data = arrays.pack(model.to_arrays())
        if len(data) >= model_parts.PART_BYTES:
            self.delete(tables.model_parts, *model_parts.abandoned(model.version, self.revision))
        for part in model_parts.split(model.version, self.revision, data):
            self.put(tables.model_parts, part)

    def _store_incidents(self) -> None:
        for incident in self._changed_incidents.values():
            self.put(tables.incidents, incident_records.to_row(incident, self.now))
        if self.catalogue.has_changes:
            families, emptied = self.catalogue.take_changes()
            for family in families:
                self.put(tables.families, family.to_row())
            if emptied:
                self.delete(tables.families, tables.families.c.id.in_(emptied))

    def _store_state(self) -> None:
        state = self.state
        if self._profile_changed:
            profile = state.profile.model_dump_json().encode()
            self.put(tables.profiles, {"links": orjson.dumps(state.links), "profile": profile})
        if snapshot := self._snapshots.row_if_due(state):
            self.put(tables.snapshots, snapshot)
            if (oldest := self.oldest_retained()) is not None:
                self._delete_before(oldest)

    def _delete_before(self, oldest: int) -> None:
        incidents, families = tables.incidents.c, tables.families.c
        self.delete(tables.windows, tables.windows.c.time < oldest)
        self.delete(tables.incidents, incidents.last_alarm < oldest, ~incidents.open)
        in_use = exists().where(incidents.network_id == families.network_id, incidents.family == families.id)
        self.delete(tables.families, families.last_seen < oldest, ~CURATED, ~in_use)
        self.catalogue.forget_before(oldest)

    def _head(self) -> Head:
        summary, detector = self.summary, self.state.detector
        summary.describe(detector)
        summary.incidents = self.tracker.count
        summary.sample_sequence, summary.dropped = self.samples.sequence, self.samples.dropped
        return Head(
            self.reader.network_id,
            self.name,
            self.revision,
            self.state.position,
            detector.last_time,
            self.samples.deadline,
            summary.refit_at,
            orjson.dumps(summary),
        )
