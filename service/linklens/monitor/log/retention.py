"""Deletes what a network's `retention_days` no longer covers, a little at a time."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import exists

from linklens.arrays import Integers
from linklens.detect.history import ages
from linklens.detect.schedule import training_span
from linklens.detect.settings import DAY
from linklens.monitor.incidents.catalogue import CURATED
from linklens.monitor.monitor import Monitor
from linklens.monitor.runtime.registry import Registry
from linklens.store import tables
from linklens.store.arrays import windows_per_page
from linklens.store.reader import Condition

_WINDOWS = tables.windows.c
# One commit frees this many pages of windows, so that it holds up no other network.
_PAGES_AT_ONCE = 4


class _Plan(NamedTuple):
    retention: list[int]
    oldest: int
    expired: list[Condition]


async def prune(registry: Registry, name: str) -> None:
    if plan := await registry.run(name, _plan):
        while await registry.run(name, lambda monitor: _delete_some(monitor, plan)):
            pass


def _plan(monitor: Monitor) -> _Plan | None:
    """Age is counted by `ages`, so a jump in time expires a day at most."""
    retention, detector = monitor.retention, monitor.detector
    if retention is None or retention == monitor.summary.pruned:
        return None
    rows = monitor.reader.rows(
        tables.windows, _WINDOWS.time <= detector.last_time, columns=["time"], order=_WINDOWS.time
    )
    times, span = np.array(rows, np.int64).reshape(-1), training_span(detector.settings)
    learnable = times[monitor.state.profile.learnable(times)]
    oldest = min(_oldest_within(times, retention[0] * DAY), _oldest_within(learnable, span))
    expired = [_WINDOWS.time < oldest]
    if detector.model and detector.is_fixed:
        # A later detector fits the model again on these.
        end = detector.model.trained_at
        expired.append(~_WINDOWS.time.between(_oldest_within(learnable[learnable < end], span), end - 1))
    return _Plan(retention, oldest, expired)


def _oldest_within(times: Integers, span: int) -> int:
    return int(times[ages(times, times.item(-1)) <= span][0]) if len(times) else 0


def _delete_some(monitor: Monitor, plan: _Plan) -> bool:
    """Returns whether there is more to delete."""
    if monitor.settings.retention_days != plan.retention[0]:
        return False
    most = _PAGES_AT_ONCE * windows_per_page(len(monitor.links.names))
    kept = monitor.reader.window_time(*plan.expired, skipping=most)
    monitor.changes.delete(tables.windows, *plan.expired, _WINDOWS.time < (kept or plan.oldest))
    if monitor.reader.window_time(*plan.expired) is not None:
        monitor.cut_log()
    if kept is None:
        _delete_the_rest(monitor, plan.oldest)
        monitor.summary.pruned = plan.retention
    return kept is not None


def _delete_the_rest(monitor: Monitor, oldest: int) -> None:
    incidents, families, models, delete = (
        tables.incidents.c,
        tables.families.c,
        tables.models.c,
        monitor.changes.delete,
    )
    delete(tables.incidents, incidents.last_alarm < oldest, ~incidents.open, incidents.mark.is_(None))
    in_use = exists().where(incidents.network_id == families.network_id, incidents.family == families.id)
    delete(tables.families, families.last_seen < oldest, ~CURATED, ~in_use)
    monitor.catalogue.forget_before(oldest)
    delete(tables.models, models.trained_at < oldest, models.version != monitor.summary.model_version)
    first = monitor.reader.row(tables.windows, _WINDOWS.time == oldest, columns=["position"])
    if first and not monitor.summary.replayable:
        delete(
            tables.entries, tables.entries.c.position < min(first.position, monitor.summary.snapshot_position)
        )
