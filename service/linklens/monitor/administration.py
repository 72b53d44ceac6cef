"""What an operator does to a network: settings, links, maintenance, incidents, families and models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from linklens.detect.verdicts import Retrain
from linklens.ingest.limits import TooLargeError
from linklens.monitor.errors import (
    ConflictError,
    NotFoundError,
    RefusedError,
    unknown_family,
    unknown_incident,
)
from linklens.monitor.limits import MAX_CURATED_FAMILIES, MAX_MAINTENANCE_PERIODS
from linklens.monitor.links import set_links
from linklens.monitor.monitor import Monitor
from linklens.monitor.settings import Maintenance
from linklens.store import tables


def configure(monitor: Monitor, given: Mapping[str, Any], links: list[str] | None) -> None:
    """Change the given, valid settings. Active links that `links` leaves out are retired."""
    before = monitor.settings
    after = before.model_copy(update=given)
    changed = {name for name in given if getattr(after, name) != getattr(before, name)}
    if "routing" in changed:
        try:
            after.routing_matrix()
        except ValueError as error:
            raise RefusedError(str(error)) from error
    has_data = monitor.summary.latest_time is not None or not monitor.samples.is_empty
    if "window_seconds" in changed and has_data:
        raise ConflictError(
            f"window_seconds: cannot change from {before.window_seconds} to {after.window_seconds} "
            "once there is data; use a new network"
        )
    if links is not None:
        set_links(monitor, links)
    if changed:
        monitor.log("settings", after.model_dump(mode="json", include=changed))


def add_maintenance(monitor: Monitor, period: Maintenance) -> int:
    """Returns the period's id. The same period again has the same id, so a client can retry."""
    periods = monitor.state.profile.maintenance
    for period_id, existing in periods.items():
        if existing == period:
            return period_id
    if len(periods) >= MAX_MAINTENANCE_PERIODS:
        raise TooLargeError(
            f"a network can have {MAX_MAINTENANCE_PERIODS:,} maintenance periods; delete old ones"
        )
    monitor.log("add-maintenance", period.model_dump())
    return monitor.state.position


def cancel_maintenance(monitor: Monitor, period_id: int) -> None:
    if period_id not in monitor.state.profile.maintenance:
        raise NotFoundError(f"there is no maintenance period {period_id}")
    monitor.log("cancel-maintenance", {"id": period_id})


def review(monitor: Monitor, incident_id: int, given: Mapping[str, Any]) -> None:
    """Set the operator's columns of an incident. With `if_mark`, only if that is its mark until now."""
    which = tables.incidents.c.id == incident_id
    row = monitor.reader.row(tables.incidents, which, columns=["mark"])
    if row is None:
        raise unknown_incident(incident_id)
    if given.get("if_mark", row.mark) != row.mark:
        done = f"marked incident {incident_id} {row.mark}" if row.mark else "removed the mark"
        raise ConflictError(f"someone else has {done} meanwhile, so nothing was changed")
    if columns := {name: value for name, value in given.items() if name != "if_mark"}:
        monitor.changes.update(tables.incidents, columns, which)
    if "mark" in given:
        monitor.expect_refit(urgent=True)


def accept(monitor: Monitor, incident_id: int) -> None:
    """Take the present load of an open incident's links for normal, and close it."""
    incident = next((each for each in monitor.tracker.current if each.id == incident_id), None)
    if incident is None:
        review(monitor, incident_id, {})
        return
    links = monitor.links
    columns = [*incident.lasting] or [links.columns[name] for name in incident.links if name in links.columns]
    monitor.log("accept", {"links": [links.names[column] for column in columns]})
    monitor.put_incident(monitor.tracker.close(incident, "accepted"))


def curate(monitor: Monitor, family_id: int, given: Mapping[str, Any]) -> None:
    """Set the name of a family, or whether it is muted."""
    before = monitor.catalogue.find(family_id)
    if before is None:
        raise unknown_family(family_id)
    after = replace(before, name=given.get("name", before.name))
    columns = tables.incidents.c
    real = monitor.reader.rows(
        tables.incidents, columns.family == family_id, columns.mark == "real", columns=["id"]
    )
    after.set_muted(given.get("muted", before.muted), {row.id for row in real})
    if after.is_curated > before.is_curated and monitor.catalogue.count_curated() >= MAX_CURATED_FAMILIES:
        raise TooLargeError(
            f"a network can have {MAX_CURATED_FAMILIES:,} named or muted families; clear old ones"
        )
    monitor.catalogue.put(after)
    monitor.changes.is_dirty = True
    monitor.summary.family_version += 1


def retrain(monitor: Monitor) -> Retrain:
    detector = monitor.detector
    if detector.pinned:
        raise ConflictError("the model is pinned by a rollback; release it first")
    if detector.model is None:
        raise ConflictError(
            f"there is too little data to train on: {detector.windows_needed} more windows are needed"
        )
    monitor.log("retrain", {})
    return monitor.state.retrains[-1][0]


def roll_back(monitor: Monitor, version: int) -> None:
    try:
        monitor.log("rollback", {"version": version})
    except NotFoundError:
        raise
    except ValueError as error:
        raise ConflictError(f"version: {error}") from error


def release(monitor: Monitor) -> None:
    if monitor.detector.pinned:
        monitor.log("release", {})
