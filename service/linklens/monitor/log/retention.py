"""Deletes what a network's `retention_days` no longer covers, a little at a time."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import exists

from linklens.arrays import Integers
from linklens.detect.history import ages
from linklens.detect.schedule import training_span
from linklens.detect.settings import DAY
from linklens.monitor.incidents.casebook import Casebook
from linklens.monitor.incidents.catalogue import CURATED
from linklens.monitor.log.journal import Journal
from linklens.monitor.turn import Turn
from linklens.store import tables
from linklens.store.arrays import windows_per_page
from linklens.store.reader import Condition

_WINDOWS = tables.windows.c
# One commit frees this many pages of windows, so that it holds up no other network.
_PAGES_AT_ONCE = 4


class Plan(NamedTuple):
    retention: list[int]
    oldest: int
    expired: list[Condition]


class Retention:
    def __init__(self, turn: Turn, journal: Journal, incidents: Casebook) -> None:
        self._turn, self._journal, self._incidents = turn, journal, incidents

    @property
    def is_due(self) -> bool:
        return self._mark not in (None, self._turn.summary.pruned)

    @property
    def _mark(self) -> list[int] | None:
        """Its days, and the day of the newest window. Old data are deleted whenever either has changed."""
        days, newest = self._journal.settings.retention_days, self._journal.detector.last_time
        return None if days is None or newest is None else [days, newest // DAY]

    def plan(self) -> Plan | None:
        """Age is counted by `ages`, so a jump in time expires a day at most."""
        retention, detector = self._mark, self._journal.detector
        if retention is None or not self.is_due:
            return None
        rows = self._turn.reader.rows(
            tables.windows, _WINDOWS.time <= detector.last_time, columns=["time"], order=_WINDOWS.time
        )
        times, span = np.array(rows, np.int64).reshape(-1), training_span(detector.settings)
        learnable = times[self._journal.profile.learnable(times)]
        oldest = min(_oldest_within(times, retention[0] * DAY), _oldest_within(learnable, span))
        # Older history may be stored before the plan is carried out. The sum makes SQLite search by time.
        expired = [_WINDOWS.time < oldest, _WINDOWS.position + 0 <= self._journal.state.position]
        if detector.model and detector.is_fixed:
            # A later detector fits the model again on these.
            end = detector.model.trained_at
            expired.append(~_WINDOWS.time.between(_oldest_within(learnable[learnable < end], span), end - 1))
        return Plan(retention, oldest, expired)

    def delete_some(self, plan: Plan) -> bool:
        """Returns whether there is more to delete."""
        if self._journal.settings.retention_days != plan.retention[0]:
            return False
        most = _PAGES_AT_ONCE * windows_per_page(len(self._journal.roster.names))
        kept = self._turn.reader.window_time(*plan.expired, skipping=most)
        self._turn.changes.delete(tables.windows, *plan.expired, _WINDOWS.time < (kept or plan.oldest))
        if self._turn.reader.window_time(*plan.expired) is not None:
            self._journal.cut()
        if kept is None:
            self._delete_the_rest(plan.oldest)
            self._turn.summary.pruned = plan.retention
        return kept is not None

    def _delete_the_rest(self, oldest: int) -> None:
        incidents, families, models = tables.incidents.c, tables.families.c, tables.models.c
        delete = self._turn.changes.delete
        delete(tables.usage, tables.usage.c.day <= oldest - DAY)
        delete(tables.incidents, incidents.last_alarm < oldest, ~incidents.open, incidents.mark.is_(None))
        delete(tables.rewirings, tables.rewirings.c.time < oldest)
        in_use = exists().where(incidents.network_id == families.network_id, incidents.family == families.id)
        delete(tables.families, families.last_seen < oldest, ~CURATED, ~in_use)
        self._incidents.catalogue.forget_before(oldest)
        delete(tables.models, models.trained_at < oldest, models.version != self._turn.summary.model_version)
        first = self._turn.reader.row(tables.windows, _WINDOWS.time == oldest, columns=["position"])
        if first and not self._turn.summary.replayable:
            delete(
                tables.entries,
                tables.entries.c.position < min(first.position, self._turn.summary.snapshot_position),
            )


def _oldest_within(times: Integers, span: int) -> int:
    return int(times[ages(times, times.item(-1)) <= span][0]) if len(times) else 0
