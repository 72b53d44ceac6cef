"""What an operation has done to a network in memory, as the rows that store it."""

import logging
import math
from collections.abc import Iterable
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any

import orjson

from linklens.detect.saved import write_roster
from linklens.detect.verdicts import Verdicts
from linklens.monitor.incidents import records
from linklens.monitor.incidents.events import FRESH_SECONDS, Announcer
from linklens.monitor.log import models
from linklens.store import arrays, tables
from linklens.store.upsert import Values

if TYPE_CHECKING:
    from linklens.monitor.monitor import Monitor

logger = logging.getLogger(__name__)


def window_rows(verdicts: Verdicts, positions: Iterable[int], imported: bool) -> list[dict[str, Any]]:
    columns = {
        "time": verdicts.time.tolist(),
        "position": positions,
        "imported": repeat(imported),
        "alarm": verdicts.alarm.tolist(),
        "score": [None if math.isnan(score) else score for score in verdicts.score.tolist()],
        # Each result of orjson holds on to a buffer of 8 kB, and its copy does not.
        "verdict": [bytes(memoryview(orjson.dumps(verdict))) for verdict in verdicts.to_dicts()],
        "fitted": arrays.fitted_blobs(verdicts.expected, verdicts.deviation),
        "observed": arrays.observed_blobs(verdicts.observed),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]


def put_retrains(monitor: "Monitor") -> None:
    earlier = monitor.stored.model
    for retrain, seconds in monitor.state.retrains:
        monitor.snapshots.is_due = True
        monitor.summary.count_retrain(retrain)
        if seconds is not None:
            monitor.host.on_retrain(seconds)
        if retrain.error:
            logger.error("retraining %s failed, so its last model stays: %s", monitor.name, retrain.error)
        if retrain.model:
            monitor.changes.put(tables.models, models.to_row(retrain.model, earlier))
            earlier = retrain.model
    monitor.state.retrains.clear()


def put_incidents(monitor: "Monitor") -> None:
    for incident in monitor.changed_incidents.values():
        monitor.changes.put(tables.incidents, records.to_row(incident, monitor.now))
    if monitor.catalogue.has_changes:
        families, emptied = monitor.catalogue.take_changes()
        monitor.changes.put(tables.families, *(family.to_row() for family in families))
        if emptied:
            monitor.changes.delete(tables.families, tables.families.c.id.in_(emptied))
    _announce_incidents(monitor)


def _announce_incidents(monitor: "Monitor") -> None:
    changes, changed = monitor.changes, monitor.changed_incidents
    # Almost anything can mute or unmute an open incident, but not samples, which are most of the requests.
    may_mute = changes.statements or any(
        changes.rows[each] for each in changes.rows.keys() - {tables.samples}
    )
    if changed or (monitor.tracker.current and may_mute):
        fresh_from = monitor.now - FRESH_SECONDS - monitor.settings.window_seconds
        announcer = Announcer(changes.network_id, monitor.name, monitor.host.subscriptions, monitor.now)
        review = partial(
            announcer.review_incidents,
            changed=[each.id for each in changed.values() if each.last_alarm >= fresh_from],
            profile=monitor.state.profile,
            is_live=(monitor.detector.last_time or 0) >= fresh_from,
        )
        changes.afterwards.append(review)


def put_state(monitor: "Monitor") -> None:
    if monitor.changes.rows[tables.entries] or monitor.links.active is not monitor.stored.active:
        links, profile = orjson.dumps(write_roster(monitor.links)), monitor.state.profile.model_dump_json()
        monitor.changes.put(tables.profiles, {"links": links, "profile": profile.encode()})
    monitor.snapshots.put_if_due(monitor.state, monitor.summary, monitor.changes, monitor.revision)


def head(monitor: "Monitor") -> Values:
    summary, samples = monitor.summary, monitor.samples
    summary.describe(monitor.detector)
    summary.incidents, summary.budget = monitor.tracker.count, monitor.tracker.budget.to_dict()
    summary.sample_sequence, summary.sample_folds = samples.sequence, samples.folds
    summary.dropped = samples.dropped
    summary.loss_examples, summary.inventory = samples.examples, monitor.inventory.mark
    chores_at = summary.backlog.due_at if summary.backlog else None
    is_unpruned = monitor.retention not in (None, summary.pruned)
    return {
        "id": monitor.reader.network_id,
        "name": monitor.name,
        "revision": monitor.revision,
        "position": monitor.state.position,
        "last_time": monitor.detector.last_time,
        "close_at": samples.deadline,
        "refit_at": summary.refit_at,
        "summary": orjson.dumps(summary),
        "chores_at": 0.0 if chores_at is None and is_unpruned else chores_at,
        "failure": monitor.failure,
        "samples_taken": samples.sequence,
    }
