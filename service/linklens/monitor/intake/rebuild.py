"""Goes over imported windows again in time order, after they were stored or removed behind newer ones.

An understudy of the detector scores them a page at a time, outside the network's turn, so live windows are
scored meanwhile. Every process that tries gets the same pages, and each page is stored by whoever is first.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import and_

from linklens.detect.schedule import windows_to_keep
from linklens.detect.settings import FOREVER, WEEK
from linklens.monitor.incidents import records
from linklens.monitor.intake.scoring import window_rows
from linklens.monitor.intake.windows import REBUILD_PAUSE_SECONDS
from linklens.monitor.log.history import StoredHistory
from linklens.monitor.monitor import Monitor
from linklens.monitor.runtime.registry import Registry
from linklens.monitor.summary import Backlog
from linklens.paging.evidence import Evidence
from linklens.paging.incident import Incident
from linklens.paging.observer import Observer
from linklens.paging.pager import Pager
from linklens.store import tables
from linklens.store.reader import Condition, Record, within
from linklens.store.upsert import Values

_INCIDENTS, _WINDOWS = tables.incidents.c, tables.windows.c
# An operator's work on an incident outlives the import that it came from.
_DISPOSABLE = _INCIDENTS.imported & _INCIDENTS.mark.is_(None) & _INCIDENTS.acknowledged.is_not(True)


class _Step(NamedTuple):
    """What a page of windows, or the end of them, changes."""

    until: int
    windows: list[Values]
    more_alarms: int
    incidents: list[Incident]


async def rebuild(registry: Registry, name: str) -> None:
    """Imported windows get new verdicts and incidents, and the model is replaced if they bear on it."""
    async with registry.lock(f"{name}/rebuild"):
        while job := await registry.run(name, _plan):
            while step := await registry.in_thread(job.advance):
                if not await registry.run(name, partial(job.store, step=step)):
                    break
            else:
                await registry.run(name, job.conclude)


def forget_imports(monitor: Monitor, start: int | None, end: int | None) -> int:
    """Delete the imported windows with start <= time < end, and retire the links that only they knew.

    Returns the number of windows.
    """
    doomed, summary = and_(_WINDOWS.imported, *within(_WINDOWS.time, start, end)), monitor.turn.summary
    found = monitor.turn.reader.rows(tables.windows, doomed, columns=["time", "alarm"])
    if found:
        times, alarms = np.array(found, np.int64).T
        monitor.links.retire(_reporting(monitor, doomed) - _reporting(monitor, ~doomed))
        monitor.turn.changes.delete(tables.windows, doomed)
        monitor.windows.expect_rebuild(times, has_removals=True)
        summary.windows, summary.alarms = summary.windows - len(times), summary.alarms - int(alarms.sum())
        summary.first_time = monitor.turn.reader.window_time(~doomed)
        summary.latest_time = monitor.turn.reader.window_time(~doomed, newest=True)
    return len(found)


def _reporting(monitor: Monitor, condition: Condition) -> set[str]:
    """The links that have a value in one of these windows."""
    history, names = monitor.journal.state.history, monitor.journal.roster.names
    reporting = np.zeros(len(names), np.bool_)
    for page in history.pages(condition):
        reporting |= np.isfinite(history.arrays(page)[1]).any(axis=0)
    return {names[column] for column in np.flatnonzero(reporting)}


def _plan(monitor: Monitor) -> "_Job | None":
    summary = monitor.turn.summary
    if summary.backlog and summary.needs_rebuild(monitor.journal.settings.window_seconds):
        return _Job(monitor, summary.backlog)
    monitor.turn.changes.is_dirty |= summary.backlog is not None
    summary.backlog = None
    return None


class _Job:
    def __init__(self, monitor: Monitor, backlog: Backlog) -> None:
        detector, names = monitor.journal.detector, monitor.journal.roster.names
        reader, first = monitor.turn.reader, monitor.turn.summary.first_time or 0
        remembered = windows_to_keep(detector.settings, len(detector.links))
        self._backlog, self._rules = backlog, monitor.links.rules
        self._profile = monitor.journal.state.profile.model_copy(deep=True)
        self._version = max(detector.last_version, 1)
        self._history = StoredHistory(reader, lambda: names, self._profile, monitor.journal.stopping)
        self._history.stored_through(FOREVER)
        is_recent = reader.window_time(_WINDOWS.time > backlog.end, skipping=remembered) is None
        is_offline = detector.is_fixed and not detector.pinned
        self._takes_over = backlog.start < first + WEEK if is_offline else is_recent
        # The windows that follow were scored without these, which matters for longer the more they are.
        end = FOREVER if self._takes_over else 2 * backlog.end - backlog.start
        start = reader.window_time(_WINDOWS.time < backlog.start, newest=True, skipping=remembered) or first
        self._observer = Observer(detector.understudy(self._history, first, start))
        settings = self._profile.settings
        self._observer.configure(settings.unit, settings.cables, settings.not_cables)
        self._pager = Pager()
        span = _WINDOWS.time.between(start, min(end, detector.last_time or 0))
        self._pages = self._history.pages(span, more=("position", "imported", "alarm"), size=backlog.page)

    def advance(self) -> _Step | None:
        page = next(self._pages, None)
        if page is None:
            return None
        evidence = self._score(page)
        verdicts = evidence.verdicts
        # The understudy's models are not kept, so its verdicts name the newest that is.
        verdicts.model_version[verdicts.model_version > 0] = self._version
        found = self._pager.observe(evidence, self._rules, imported=True)
        closed = [each for what, each in found if what == "closed"]
        scored = window_rows(evidence, [row.position for row in page], imported=True)
        renewed = np.array([row.imported for row in page]) & (verdicts.time >= self._backlog.start)
        more_alarms = verdicts.alarm[renewed].sum() - np.array([row.alarm for row in page])[renewed].sum()
        windows: list[Values] = [row for row, is_renewed in zip(scored, renewed, strict=True) if is_renewed]
        return _Step(page[-1].time, windows, int(more_alarms), closed)

    def store(self, monitor: Monitor, step: _Step) -> bool:
        """Returns whether the job is still wanted."""
        backlog = monitor.turn.summary.backlog
        if backlog is None or backlog.id != self._backlog.id:
            return False
        monitor.turn.changes.is_dirty, backlog.due_at = True, monitor.turn.now + REBUILD_PAUSE_SECONDS
        if step.until > backlog.done:
            monitor.turn.changes.put(tables.windows, *step.windows)
            monitor.turn.summary.alarms += step.more_alarms
            _dispose(monitor, _INCIDENTS.start.between(max(backlog.start, backlog.done + 1), step.until))
            _adopt(monitor, [each for each in step.incidents if each.start >= backlog.start])
            backlog.done = step.until
        return True

    def conclude(self, monitor: Monitor) -> None:
        understudy, pager = self._observer.detector, self._pager
        unfinished = [pager.close(each, "superseded", 0).incident for each in list(pager.current.values())]
        last = _Step(max(understudy.last_time or 0, self._backlog.end) + 1, [], 0, unfinished)
        if not self.store(monitor, last):
            return
        monitor.turn.summary.backlog = None
        if self._takes_over:
            # It has yet to see the live windows that came meanwhile.
            since = _WINDOWS.time.between(
                (understudy.last_time or 0) + 1, monitor.journal.detector.last_time or 0
            )
            for page in self._history.pages(since):
                self._score(page)
            monitor.journal.state.take_over(self._observer)
            monitor.journal.note_relearned("history was imported or removed")

    def _score(self, page: Sequence[Record]) -> Evidence:
        run = self._history.run(page)
        return self._observer.observe(run, self._profile.learnable(run.times, self._observer.detector.links))


def _dispose(monitor: Monitor, condition: Condition) -> None:
    disposed = {row.id: row for row in monitor.turn.reader.rows(tables.incidents, _DISPOSABLE, condition)}
    for incident in [each for key, each in monitor.incidents.pager.current.items() if key in disposed]:
        monitor.incidents.pager.drop(incident)
    for row in disposed.values():
        monitor.incidents.catalogue.withdraw(records.from_row(row))
    if disposed:
        monitor.turn.changes.delete(tables.incidents, _DISPOSABLE, condition)
        monitor.turn.summary.unfitted += len(disposed)
        monitor.incidents.expect_refit()


def _adopt(monitor: Monitor, found: Sequence[Incident]) -> None:
    """Store those that peak in an imported window and repeat no incident that stays."""
    if not found:
        return
    peaks = monitor.turn.reader.windows_at([each.peak.time for each in found], ("time", "imported"))
    imported = {row.time for row in peaks if row.imported}
    kept = monitor.turn.reader.rows(tables.incidents, ~_DISPOSABLE, columns=["start", "last_alarm"])
    starts, ends = np.array(kept, np.int64).reshape(-1, 2).T
    for incident in found:
        if (
            incident.peak.time in imported
            and not ((starts <= incident.last_alarm) & (ends >= incident.start)).any()
        ):
            monitor.incidents.pager.count += 1
            monitor.incidents.keep(replace(incident, id=monitor.incidents.pager.count))
