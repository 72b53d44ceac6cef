"""Regroups a network's incidents and learns from their marks, away from scoring.

A refit reads the store and holds nothing. Only storing its result is an operation on the network, and that
is dropped if incidents, families or marks have changed meanwhile. So of two replicas, one wins.
"""

import itertools
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from linklens.monitor.errors import unknown_network
from linklens.monitor.incidents import records
from linklens.monitor.incidents.catalogue import member_of
from linklens.monitor.incidents.families import Family
from linklens.monitor.incidents.lessons import Fit, Lessons
from linklens.monitor.monitor import Monitor
from linklens.monitor.runtime.registry import Registry
from linklens.monitor.summary import Summary
from linklens.paging.incident import Incident, Membership, as_examples
from linklens.paging.standing import may_join_muted
from linklens.store import tables
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.reader import NetworkReader, find_network
from linklens.triage import patterns, sampler
from linklens.triage.identities import inherit
from linklens.triage.priority import Classifier, review_order, without_near_copies

logger = logging.getLogger(__name__)

# Older marks are left out, as the cost is quadratic.
MOST_MARKS = 500
QUEUE_LENGTH = 20
# New incidents have a family already, so the sampler waits until they make up this share.
_STALE_SHARE = 0.02
_RETRY_SECONDS = 300

_INCIDENTS = tables.incidents.c


@dataclass
class Regrouping:
    # Only those that changed.
    families: list[Family] = field(default_factory=list)
    memberships: dict[int, Membership] = field(default_factory=dict)


@dataclass
class Refit:
    network_id: int
    based_on: int
    lessons: Lessons = field(default_factory=Lessons)
    regrouping: Regrouping | None = None
    error: str | None = None


async def refit(registry: Registry, name: str, force: bool = False) -> bool:
    """Refit if that is due, or with `force` at once and in full. Returns whether the result was stored."""
    result = await registry.in_thread(prepare, registry.database, name, None if force else registry.clock())
    return result is not None and await registry.run(name, lambda monitor: store(monitor, result))


def prepare(database: Database, name: str, due_by: float | None) -> Refit | None:
    network_id, summary = _find(database, name)
    if due_by is not None and (summary.refit_at is None or summary.refit_at > due_by):
        return None
    result = Refit(network_id, summary.family_version)
    try:
        _learn(NetworkReader(database, network_id), name, result, force=due_by is None)
    except StoreUnavailableError:
        raise
    except Exception as error:
        logger.exception("refitting the families of %s failed, so they stay as they are", name)
        result.error = f"{type(error).__name__}: {error}"
    return result


def store(monitor: Monitor, result: Refit) -> bool:
    summary = monitor.turn.summary
    if (monitor.turn.reader.network_id, summary.family_version) != (result.network_id, result.based_on):
        return False
    monitor.turn.changes.is_dirty = True
    summary.family_version += 1
    summary.family_refit_error = result.error
    if result.error:
        summary.family_refit_failures += 1
        summary.refit_at = monitor.turn.now + _RETRY_SECONDS
        return True
    summary.family_refits += 1
    summary.refit_at = None
    if fit := result.lessons.fit:
        summary.concentration = fit.concentration
        monitor.turn.changes.put(tables.lessons, result.lessons.to_row())
    else:
        monitor.turn.changes.delete(tables.lessons)
    if result.regrouping:
        _store_regrouping(monitor, result.regrouping)
    return True


def regroup(
    incidents: Sequence[Incident], labels: Sequence[int], families: Mapping[int, Family], newest_family: int
) -> Regrouping:
    """Move incidents, given oldest first, to the families that their labels stand for. Changes `families`."""
    before = [incident.membership for incident in incidents if incident.membership]
    muted = {key for key, family in families.items() if family.muted}
    after = inherit(
        [membership.family for membership in before],
        labels,
        named={key for key, family in families.items() if family.name is not None},
        muted=muted,
        fresh=itertools.count(newest_family + 1),
    )
    stored, known = {key: family.to_row() for key, family in families.items()}, dict(families)
    for incident, membership in zip(incidents, before, strict=True):
        known[membership.family].release(incident.id)
    moved, members = {}, defaultdict(list)
    for incident, old, key in zip(incidents, before, after, strict=True):
        key = old.family if key in muted and not may_join_muted(incident) else key
        family = known.setdefault(key, Family(key, incident.pattern, incident.start, incident.start))
        new = family.admit(member_of(incident.id, incident.start, incident.peak))
        members[key].append(incident.pattern)
        # In an unchanged place it was judged against earlier members, some of which may be forgotten now.
        if (new.family, new.ordinal) != (old.family, old.ordinal):
            moved[incident.id] = new
    for key, each in members.items():
        known[key].centre = patterns.mean(patterns.stack(each))
    return Regrouping([family for key, family in known.items() if family.to_row() != stored.get(key)], moved)


def _find(database: Database, name: str) -> tuple[int, Summary]:
    if (row := find_network(database, name)) is None:
        raise unknown_network(name)
    return row.id, Summary.from_bytes(row.summary)


def _learn(reader: NetworkReader, name: str, result: Refit, force: bool) -> None:
    newest = _INCIDENTS.start.desc()
    with reader.database.read():
        if (summary := _find(reader.database, name)[1]).family_version != result.based_on:
            return
        rows = reader.rows(tables.incidents, order=newest, limit=sampler.MOST_PATTERNS)[::-1]
        marked = reader.rows(tables.incidents, _INCIDENTS.mark.is_not(None), order=newest, limit=MOST_MARKS)
        in_use = reader.rows(tables.families, tables.families.c.id.in_({row.family for row in rows}))
        fit = Lessons.from_row(reader.row(tables.lessons)).fit
    if not rows:
        return
    incidents = [records.from_row(row) for row in rows]
    if fit is None or force or summary.unfitted >= _STALE_SHARE * len(rows):
        found = sampler.cluster(patterns.stack(incident.pattern for incident in incidents))
        families = {row.id: Family.from_row(row) for row in in_use}
        result.regrouping = regroup(incidents, found.labels.tolist(), families, summary.newest_family)
        fit = Fit(
            incidents=len(rows),
            families=int(found.labels.max()) + 1,
            concentration=found.concentration,
            r_hat=found.r_hat,
            converged=found.converged,
        )
    unmarked = [incident for incident, row in zip(incidents, rows, strict=True) if row.mark is None]
    result.lessons = _learn_marks(
        fit, [records.from_row(row) for row in marked], [row.mark for row in marked], unmarked
    )


def _learn_marks(fit: Fit, marked: list[Incident], marks: list[str], unmarked: list[Incident]) -> Lessons:
    # Newest first, so that of equally instructive incidents the operator gets one that is still in mind.
    pool = marked + unmarked[::-1]
    examples, rows = as_examples(pool), np.arange(len(marked))
    real, likeness = np.array(marks, np.str_) == "real", examples.likeness(examples)
    queue = without_near_copies(likeness, review_order(likeness, rows, real), QUEUE_LENGTH)
    return Lessons(
        fit.model_copy(update={"marks": len(marked)}),
        Classifier.fit(examples[rows], real),
        [pool[row].id for row in queue],
    )


def _store_regrouping(monitor: Monitor, regrouping: Regrouping) -> None:
    summary, moved = monitor.turn.summary, regrouping.memberships
    summary.unfitted = 0
    if moved.keys() & monitor.incidents.pager.current.keys():
        monitor.incidents.note_new_mutes()
    for family in regrouping.families:
        summary.newest_family = max(summary.newest_family, family.id)
        monitor.incidents.catalogue.put(family)
    for incident in monitor.incidents.pager.current.values():
        incident.membership = moved.get(incident.id, incident.membership)
    for incident_id, membership in moved.items():
        monitor.turn.changes.update(tables.incidents, membership._asdict(), _INCIDENTS.id == incident_id)
