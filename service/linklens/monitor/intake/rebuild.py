"""Trains a network anew from all its stored windows, after history was added or changed behind it."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import and_

from linklens.detect.verdicts import Verdicts
from linklens.monitor.incidents import records as incident_records
from linklens.monitor.incidents.tracking import Incident, IncidentTracker
from linklens.monitor.intake import rows
from linklens.monitor.monitor import Monitor
from linklens.store import tables
from linklens.store.reader import Condition, Record, within

_INCIDENTS = tables.incidents.c
# An operator's work on an incident outlives the import that it came from.
_DISPOSABLE = _INCIDENTS.imported & _INCIDENTS.mark.is_(None) & _INCIDENTS.acknowledged.is_not(True)


def rebuild_if_needed(monitor: Monitor) -> None:
    """Imported windows get new verdicts and incidents. Live ones keep those that were acted on."""
    if not monitor.summary.needs_rebuild:
        return
    detector = monitor.state.detector
    pinned = detector.model.version if detector.pinned and detector.model else None
    rescoring = _Rescoring(monitor)
    monitor.log(
        "rebuild", {"newest_version": detector.last_version, "pinned_version": pinned}, rescoring.take
    )
    monitor.summary.windows, monitor.summary.alarms = rescoring.windows, rescoring.alarms
    monitor.summary.needs_rebuild = False
    _replace_imported_incidents(monitor, list(rescoring.incidents.values()))


def forget_imports(monitor: Monitor, start: int | None, end: int | None) -> int:
    """Delete the imported windows with start <= time < end, and retire the links that only they knew.

    Returns the number of windows.
    """
    doomed = and_(tables.windows.c.imported, *within(tables.windows.c.time, start, end))
    count, orphans = _survey(monitor, doomed)
    if count:
        orphans -= _survey(monitor, ~doomed)[1]
        monitor.delete(tables.windows, doomed)
        monitor.summary.needs_rebuild = True
        active = monitor.state.links.active
        if not orphans.isdisjoint(active):
            monitor.log("set-links", {"links": [name for name in active if name not in orphans]})
    return count


def _survey(monitor: Monitor, condition: Condition) -> tuple[int, set[str]]:
    """The number of such windows, and the links that have a value in one of them."""
    history, names = monitor.state.history, monitor.state.links.columns
    count, values = 0, np.zeros(len(names), np.int64)
    for page in history.pages(condition):
        count += len(page)
        values += np.isfinite(history.arrays(page)[1]).sum(axis=0)
    return count, {names[column] for column in np.flatnonzero(values)}


class _Rescoring:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._tracker = IncidentTracker()
        self.windows = self.alarms = 0
        self.incidents: dict[int, Incident] = {}

    def take(self, stored: Sequence[Record], verdicts: Verdicts) -> None:
        monitor = self._monitor
        records = verdicts.to_dicts()
        observed, positions = [row.observed for row in stored], [row.position for row in stored]
        rescored = rows.window_rows(
            monitor.reader.network_id, positions, True, observed, verdicts, records, rows.as_json(records)
        )
        for old, new, record in zip(stored, rescored, records, strict=True):
            self.windows += 1
            self.alarms += record["alarm"] if old.imported else old.alarm
            if old.imported:
                monitor.changes.rows[tables.windows].append(new)
        imported_times = {row.time for row in stored if row.imported}
        for incident in self._tracker.observe(verdicts, records, monitor.settings, imported=True):
            if incident.peak.time in imported_times:
                self.incidents[incident.id] = incident


def _replace_imported_incidents(monitor: Monitor, found: list[Incident]) -> None:
    tracker = monitor.tracker
    disposed = {row.id: row for row in monitor.reader.rows(tables.incidents, _DISPOSABLE)}
    tracker.current = [incident for incident in tracker.current if incident.id not in disposed]
    for row in disposed.values():
        monitor.catalogue.withdraw(incident_records.from_row(row))
    if disposed:
        monitor.delete(tables.incidents, _DISPOSABLE)
        monitor.summary.unfitted += len(disposed)
        monitor.expect_refit()
    kept = monitor.reader.rows(tables.incidents, ~_DISPOSABLE, columns=["start", "last_alarm"])
    starts, ends = np.array(kept, np.int64).reshape(-1, 2).T
    for incident in found:
        if not ((starts <= incident.last_alarm) & (ends >= incident.start)).any():
            tracker.count += 1
            incident.id, incident.open = tracker.count, False
            monitor.put_incident(incident)
