"""Decides what each receiver is told, and writes it to the outbox in the transaction of the change itself.

It compares how a matter stands with what the receiver last heard of it. So it need not know what changed, and
a second look at the same state adds nothing.
"""

import logging
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from sqlalchemy import Connection, select

from linklens.detect.settings import DAY
from linklens.monitor.fields import Name, Patterns
from linklens.monitor.incidents import records
from linklens.monitor.incidents.lessons import Lessons
from linklens.monitor.log.profile import Profile
from linklens.monitor.times import ON_THE_CLOCK, iso
from linklens.naming.patterns import text_matcher
from linklens.store import changes, outbox, tables
from linklens.store.joins import incidents_with_family
from linklens.store.reader import Record
from linklens.store.upsert import Values

logger = logging.getLogger(__name__)

# What was over longer ago is history. That is longer than any sender holds its data through an outage.
FRESH_SECONDS = DAY
# After this many events on one matter, a receiver hears only of its severity and its end.
_MOST_EVENTS = 10
_GROWTH_THAT_MATTERS = 2
_FIELDS_THAT_MATTER = ("kind", "group", "labels", "device")
_ACKNOWLEDGEMENT = ("acknowledged_at", "acknowledged_by", "note")

EventKind = Literal["paged", "updated", "acknowledged", "resolved", "digest"]
Reason = Literal["closed", "muted", "deleted"]
# An incident's report as JSON, or a trouble of the network in the same shape, whose `id` is a word.
Matter = Mapping[str, Any]
SomePatterns = Annotated[Patterns, Field(min_length=1)]


def _on_the_clock(text: str) -> str:
    if not ON_THE_CLOCK.fullmatch(text):
        raise ValueError('must be a time of day such as "08:00", or of the week such as "mon 08:00"')
    return text


class Subscription(BaseModel):
    """The pages that one receiver wants."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    name: Name
    networks: SomePatterns = ("*",)
    groups: SomePatterns | None = None
    # When it gets each network's digest, by that network's clock.
    digest: Annotated[str, AfterValidator(_on_the_clock)] | None = None
    severities: list[Literal["critical", "warning", "info"]] = ["critical", "warning", "info"]

    @field_validator("severities")
    @classmethod
    def _want_something(cls, severities: list[str], others: ValidationInfo) -> list[str]:
        if not severities and others.data.get("digest", "unreadable") is None:
            raise ValueError("can only be empty for a receiver with a digest")
        return severities

    def follows(self, network: str) -> bool:
        return text_matcher(self.networks)(network)

    def wants(self, network: str, matter: Matter) -> bool:
        if matter["kind"] == "digest":
            return self.follows(network) and self.digest is not None
        # A network in trouble watches none of its groups.
        in_group = is_trouble(matter) or self.groups is None or text_matcher(self.groups)(matter["group"])
        return self.follows(network) and in_group and matter["severity"] in self.severities


def is_trouble(matter: Matter) -> bool:
    return isinstance(matter["id"], str)


def trouble(
    kind: str, summary: str, start: float, is_open: bool = True, severity: str = "critical"
) -> Matter:
    """A matter that is no incident, with the fields that every receiver can count on."""
    described = {"id": kind, "kind": kind, "severity": severity, "summary": summary}
    blank: Matter = {"group": None, "labels": {}, "device": None, "links": [], "size": 0.0}
    return {**described, "open": is_open, "start": iso(start), **blank}


def bare(matter: Matter, now: float) -> Matter:
    """Stands in for a matter that cannot be read or worded."""
    summary = f"Incident {matter['id']} cannot be described; see the console"
    severity = matter["severity"] if matter.get("severity") in ("warning", "info") else "critical"
    return {**trouble("unknown", summary, now, matter.get("open", True), severity), "id": matter["id"]}


def event_of(row: Record) -> dict[str, Any] | None:
    """None if the row is damaged."""
    try:
        event: dict[str, Any] = orjson.loads(row.body)
        is_whole = event.keys() >= {"id", "event", "network", "key"} and "id" in event["incident"]
    except (ValueError, LookupError, AttributeError, TypeError):
        return None
    return event if is_whole else None


def new_event(
    kind: EventKind, network: str, key: str, matter: Matter, now: float, reason: Reason | None = None
) -> dict[str, Any]:
    # To a webhook, an acknowledgement is an update.
    event, why = ("updated", kind) if kind == "acknowledged" else (kind, reason)
    return {
        "id": str(uuid.uuid4()),
        "event": event,
        "reason": why,
        "time": iso(now),
        "network": network,
        "key": key,
        "incident": matter,
    }


@dataclass(frozen=True)
class Announcer:
    """Writes the events of one network. Its methods need a transaction that holds the network's row lock."""

    network_id: int
    network: str
    subscriptions: Sequence[Subscription]
    now: float

    def announce(self, connection: Connection, *, is_news: Mapping[int, bool], profile: Profile) -> None:
        """Tell of these incidents as they are now stored. One that is no news only ends a standing page."""
        standing = {subject for _, subject in outbox.standing(connection, self.network_id)}
        is_followed = any(each.follows(self.network) for each in self.subscriptions)
        ids = [key for key, is_new in is_news.items() if str(key) in standing or (is_new and is_followed)]
        if not ids:
            return
        learned = select(tables.lessons).where(tables.lessons.c.network_id == self.network_id)
        lessons, columns = Lessons.from_row(connection.execute(learned).first()), incidents_with_family.c
        query = select(incidents_with_family).where(
            columns.network_id == self.network_id, columns.id.in_(ids)
        )
        for row in connection.execute(query.order_by(columns.id)).all():
            report = records.report(row, profile, lessons)
            self.tell(connection, report.model_dump(mode="json"), report.is_paging, is_news[report.id])

    def tell(self, connection: Connection, matter: Matter, is_paging: bool, may_page: bool) -> None:
        """Bring each receiver up to date. Without `may_page`, only those that have been paged."""
        subject = str(matter["id"])
        history = outbox.history(connection, self.network_id, subject)
        heard: defaultdict[str, list[Record]] = defaultdict(list)
        for row in history:
            heard[row.receiver].append(row)
        wanting = {each.name for each in self.subscriptions if may_page and each.wants(self.network, matter)}
        matter = _storable(matter, self.now)
        news = [
            (receiver, kind)
            for receiver in sorted(wanting | heard.keys())
            for kind in _news(heard[receiver], matter, is_paging, receiver in wanting)
        ]
        self._write(connection, history, news, matter, "muted" if matter["open"] else "closed")

    def hand_over(self, connection: Connection, receiver: str, digest: Matter) -> None:
        """Only once, however many replicas ask."""
        history = outbox.history(connection, self.network_id, digest["id"])
        if all(row.receiver != receiver for row in history):
            self._write(connection, history, [(receiver, "digest")], digest, "closed")

    def welcome(self, connection: Connection, subject: str) -> None:
        """Tell the receivers that have heard nothing of a page, such as those with a new name.

        They take the place of receivers that are configured no more, and get what waited for those.
        """
        history = outbox.history(connection, self.network_id, subject)
        told, known = {row.receiver for row in history}, {each.name for each in self.subscriptions}
        standing = [row for row in history if row.standing][-1:]
        strays = [
            row for row in history if row.receiver not in known and (row.standing or row.due_at is not None)
        ]
        # The end of a page is due to whoever wanted it at any time.
        matters = [_matter_of(row) for row in standing or history]
        heirs = [
            each.name
            for each in self.subscriptions
            if each.name not in told and any(each.wants(self.network, matter) for matter in matters)
        ]
        if not heirs:
            return
        for row in standing or [row for row in strays if row.receiver == strays[-1].receiver]:
            kind: EventKind = "paged" if standing else row.event
            reason: Reason = (event_of(row) or {}).get("reason") or "closed"
            self._write(connection, history, [(name, kind) for name in heirs], _matter_of(row), reason)
            history = outbox.history(connection, self.network_id, subject)
        for row in strays:
            outbox.retire(connection, row, f"the receiver is gone, and {', '.join(heirs)} took its place")

    def delete_network(self, connection: Connection) -> None:
        """Delete the network with all its rows, but for the events that resolve its pages."""
        for _, subject in outbox.standing(connection, self.network_id):
            history = outbox.history(connection, self.network_id, subject)
            standing = [row for row in history if row.standing]
            matter = {**_matter_of(standing[-1]), "open": False}
            self._write(
                connection, history, [(row.receiver, "resolved") for row in standing], matter, "deleted"
            )
        last_words = outbox.pending(connection, self.network_id, "resolved")
        changes.delete_network(connection, self.network_id, self.network)
        outbox.append(connection, last_words)

    def _write(
        self,
        connection: Connection,
        history: Sequence[Record],
        news: Sequence[tuple[str, EventKind]],
        matter: Matter,
        reason: Reason,
    ) -> None:
        # The id tells this network from an earlier one of its name, and from another service's.
        key = f"linklens/{self.network}/{self.network_id:x}/{matter['id']}"
        events = {
            kind: new_event(kind, self.network, key, matter, self.now, reason if kind == "resolved" else None)
            for _, kind in news
        }
        rows: list[Values] = [
            {
                "network_id": self.network_id,
                "subject": str(matter["id"]),
                "sequence": sequence,
                "receiver": receiver,
                "event": kind,
                "standing": kind not in ("resolved", "digest"),
                "created_at": self.now,
                "due_at": 0.0,
                "attempts": 0,
                "body": orjson.dumps(events[kind]),
            }
            for sequence, (receiver, kind) in enumerate(news, history[-1].sequence + 1 if history else 1)
        ]
        outbox.append(connection, rows)


def _news(heard: Sequence[Record], matter: Matter, is_paging: bool, is_wanted: bool) -> list[EventKind]:
    """What one receiver has yet to hear."""
    last = _matter_of(heard[-1]) if heard else None
    if last and heard[-1].standing:
        if not (is_paging and matter["open"]):
            return ["resolved"]
        has_changed = len(heard) < _MOST_EVENTS and _differs(last, matter)
        news: list[EventKind] = ["updated"] if has_changed or matter["severity"] != last["severity"] else []
        if any(matter.get(name) != last.get(name) for name in _ACKNOWLEDGEMENT):
            return [*news, "acknowledged"] if matter["acknowledged"] else ["updated"]
        return news
    if not (is_paging and is_wanted):
        return []
    if matter["open"]:
        # After a silence it rings again, and is still its owner's unless it has got worse.
        is_owned = last and matter.get("acknowledged") and matter["severity"] == last["severity"]
        return ["paged", "acknowledged"] if is_owned else ["paged"]
    # It began to page and closed within one batch, unless its end has been told already.
    return ["paged", "resolved"] if last is None or last["open"] else []


def _differs(last: Matter, matter: Matter) -> bool:
    # JSON holds a size that is not a number as null.
    has_grown = abs(matter["size"] or 0) > _GROWTH_THAT_MATTERS * abs(last["size"] or 0)
    # An event from before incidents had a place says nothing of it.
    has_moved = last.get("place", matter.get("place")) != matter.get("place")
    return has_grown or has_moved or any(matter[name] != last[name] for name in _FIELDS_THAT_MATTER)


def _storable(matter: Matter, now: float) -> Matter:
    try:
        orjson.dumps(matter)
    except orjson.JSONEncodeError as error:
        logger.error("incident %s is told without its details: %s", matter["id"], error)
        return bare(matter, now)
    return matter


def _matter_of(row: Record) -> Matter:
    """Whatever the row lacks is filled in, so that its page can still be resolved."""
    subject = int(row.subject) if row.subject.isdecimal() else row.subject
    event = event_of(row)
    blank = bare({"id": subject, "open": row.event != "resolved"}, row.created_at)
    return {**blank, **(event["incident"] if event else {})}
