"""Reads a network from the store, so that every replica gives the same answer and none runs ahead."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Literal, Self

import numpy as np
import orjson
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import ColumnElement, FromClause

from linklens.arrays import Floats
from linklens.detect.saved import read_roster
from linklens.detect.settings import WEEK
from linklens.detect.verdicts import Status
from linklens.ingest.protocols.advice import Advice
from linklens.ingest.samples import HARMLESS, Drop
from linklens.monitor.errors import NotFoundError, unknown_incident, unknown_network
from linklens.monitor.incidents import records
from linklens.monitor.incidents.lessons import Lessons
from linklens.monitor.incidents.records import IncidentReport
from linklens.monitor.log.profile import Profile
from linklens.monitor.summary import Summary
from linklens.monitor.times import Time, iso
from linklens.queries.links import not_ignored
from linklens.store import reader, tables
from linklens.store.arrays import observed_matrix
from linklens.store.database import Database
from linklens.store.joins import incidents_with_family
from linklens.store.reader import Condition, NetworkReader, Record

NetworkStatus = Literal[Status, "failing"]


class Loss(BaseModel):
    reason: str
    count: int
    explanation: str
    example: str | None = Field(description="The latest.")
    time: Time | None = Field(description="When that came, by the service's clock.")


class Refusals(BaseModel):
    """The requests with data that this process has refused since it started, and the latest of them."""

    count: int
    # Anyone can send a wrong token, so the metric counts only these.
    admitted: SkipJsonSchema[int] = Field(exclude=True)
    time: Time
    status: int
    detail: str


class Unread(BaseModel):
    """The feed that this process gets yields no link."""

    examples: list[str] = Field(description="Those of its series that look most like traffic.")
    settings: dict[str, Any] = Field(description="A body for PUT, with rules that would read them.")


class NetworkState(BaseModel):
    windows_needed: int | None = Field(description="Until the first verdict with a score.")
    window_seconds: int
    first_window: Time | None
    last_window: Time | None
    received_at: Time | None = Field(description="When usable live data last came, by the service's clock.")
    windows: int
    late_windows: int
    alarms: int
    incidents: int
    model_version: int | None
    model_time: Time | None
    pinned: bool = Field(description="Whether a rollback holds the model until it is released.")
    next_retrain: Time | None
    retrain_error: str | None = Field(description="Why the last retrain failed, if it did.")
    failure: str | None = Field(description="Why the network cannot score, if it cannot.")
    link_count: int
    missing_links: list[str] = Field(
        description="Active links without a value in the last window, unless ignored."
    )
    retired_links: list[str]
    dropped: dict[str, int] = Field(description="Samples that reached no window, by reason.")
    losses: list[Loss] = Field(description="Those of them that are not harmless.")
    refusals: Refusals | None
    unread: Unread | None
    last_verdict: dict[str, Any] | None


class Span(BaseModel):
    """A page of history: at most `limit` rows with start <= key < end."""

    start: int | None
    end: int | None
    limit: int
    newest_first: bool = False
    # Where rows share a key: the page begins with this one of those at its first key.
    first_id: int | None = None

    def beginning_at(self, key: int, row_id: int | None) -> Self:
        """What is left of it from this row on."""
        bound = {"end": key + 1} if self.newest_first else {"start": key}
        return self.model_copy(update=bound | {"first_id": row_id})


def exposed_incidents(database: Database, now: float) -> Iterator[tuple[int, IncidentReport]]:
    """The incidents that may page, each with its network's id, in the order of `reader.exposed_incidents`."""
    with database.read():
        rows = reader.exposed_incidents(database, now, now + 2 * records.EXPOSED_SECONDS, WEEK)
        profiles = reader.of_exposed_networks(database, tables.profiles, now)
        lessons = reader.of_exposed_networks(database, tables.lessons, now)

    @cache
    def context(network_id: int) -> tuple[Profile, Lessons]:
        profile = orjson.loads(profiles[network_id].profile)
        # They take most of the time to check, and a report needs neither.
        del profile["settings"]["routing"], profile["settings"]["selection"]
        return Profile.model_validate(profile), Lessons.from_row(lessons.get(network_id))

    for row in rows:
        report = records.report(row, *context(row.network_id))
        if not report.muted:
            yield row.network_id, report


class NetworkView:
    """`row` comes from `reader.networks_with_latest_window`."""

    def __init__(self, database: Database, row: Record) -> None:
        self.row = row
        self.name: str = row.name
        self.reader = NetworkReader(database, row.id)
        self.summary = Summary.from_bytes(row.summary)
        self.links = read_roster(orjson.loads(row.links))

    @classmethod
    def find(cls, database: Database, name: str) -> Self:
        for row in reader.networks_with_latest_window(database, *reader.named(name)):
            return cls(database, row)
        raise unknown_network(name)

    @cached_property
    def profile(self) -> Profile:
        row = self.reader.row(tables.profiles, columns=["profile"])
        if row is None:
            raise unknown_network(self.name)
        return Profile.model_validate_json(row.profile)

    @cached_property
    def lessons(self) -> Lessons:
        return Lessons.from_row(self.reader.row(tables.lessons))

    @property
    def failure(self) -> str | None:
        """Why the network cannot score, if waiting for more windows will not help."""
        summary = self.summary
        if self.row.failure or summary.status != "warming" or summary.windows_needed:
            return str(self.row.failure) if self.row.failure else None
        if summary.model_version and summary.next_retrain is None:
            return "the model knows none of the links that report, and is pinned or `offline`"
        return summary.retrain_error

    @property
    def status(self) -> NetworkStatus:
        return "failing" if self.failure else self.summary.status

    def observed(self, rows: Sequence[Record]) -> Floats:
        return observed_matrix([row.observed or b"" for row in rows], len(self.links.names))

    def missing_links(self) -> list[str]:
        unknown = np.isnan(self.observed([self.row])[0])
        if self.row.observed is None or not unknown.any():
            return []
        missing = {self.links.names[column] for column in np.flatnonzero(unknown)}
        names = [name for name in self.links.active if name in missing]
        return not_ignored(self.reader, names) if names else []

    def losses(self) -> list[Loss]:
        losses = []
        for reason, count in self.summary.dropped.items():
            example, time = self.summary.loss_examples.get(reason, (None, None))
            if reason not in HARMLESS:
                explanation = Drop(reason).explanation
                losses.append(
                    Loss(reason=reason, count=count, explanation=explanation, example=example, time=time)
                )
        return losses

    def state(self, refusals: Refusals | None = None, advice: Advice | None = None) -> NetworkState:
        summary = self.summary
        return NetworkState(
            first_window=summary.first_time,
            last_window=self.row.last_time,
            failure=self.failure,
            link_count=len(self.links.active),
            missing_links=self.missing_links(),
            losses=self.losses(),
            refusals=refusals,
            unread=advice and Unread(examples=advice.examples, settings=advice.settings),
            retired_links=[self.links.names[column] for column in self.links.retired],
            last_verdict=self.row.verdict and orjson.loads(self.row.verdict),
            **{name: getattr(summary, name) for name in NetworkState.model_fields if hasattr(summary, name)},
        )

    def page(
        self, key: ColumnElement[int], span: Span, *conditions: Condition, columns: Sequence[str] = ()
    ) -> tuple[Sequence[Record], Span | None]:
        """The rows of `key`'s table in the span, and the span of the next page if there is one."""
        table: FromClause = key.table
        ids, bound = table.c.get("id"), "end" if span.newest_first else "start"
        conditions = (*conditions, *reader.within(key, span.start, span.end))
        if ids is not None and span.first_id and (edge := getattr(span, bound)) is not None:
            is_shown = ids <= span.first_id if span.newest_first else ids >= span.first_id
            conditions += ((key != edge - span.newest_first) | is_shown,)
        order, then = (by.desc() if by is not None and span.newest_first else by for by in (key, ids))
        rows = self.reader.rows(
            table, *conditions, columns=columns, order=order, then=then, limit=span.limit + 1
        )
        if len(rows) <= span.limit:
            return rows, None
        return rows[:-1], span.beginning_at(getattr(rows[-1], key.name), getattr(rows[-1], "id", None))

    def window(self, time: int) -> Record:
        start = time - time % self.summary.window_seconds
        row = self.reader.row(tables.windows, tables.windows.c.time == start)
        if row is None:
            raise NotFoundError(f"time: there is no window at {iso(start)}")
        return row

    def incident_row(self, incident_id: int) -> Record:
        row = self.reader.row(incidents_with_family, incidents_with_family.c.id == incident_id)
        if row is None:
            raise unknown_incident(incident_id)
        return row

    def incident(self, incident_id: int) -> IncidentReport:
        return self.report(self.incident_row(incident_id))

    def open_incidents(self) -> list[IncidentReport]:
        rows = self.reader.rows(incidents_with_family, incidents_with_family.c.open)
        return sorted(map(self.report, rows), key=lambda each: each.rank)

    def report(self, row: Record) -> IncidentReport:
        """`row` comes from `incidents_with_family`."""
        return records.report(row, self.profile, self.lessons, self.summary.progress)

    def reports(self, ids: Sequence[int]) -> list[IncidentReport]:
        """In the order given, without those that are gone."""
        rows = self.reader.rows(incidents_with_family, incidents_with_family.c.id.in_(ids))
        by_id = {row.id: row for row in rows}
        return [self.report(by_id[each]) for each in ids if each in by_id]
