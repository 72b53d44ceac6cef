"""The state of each network in one word, and which networks need someone now."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import orjson
from pydantic import BaseModel, Field
from sqlalchemy import select

from linklens.amounts import counted
from linklens.ingest.samples import Drop
from linklens.monitor.incidents.events import FRESH_SECONDS
from linklens.monitor.incidents.records import IncidentReport
from linklens.monitor.times import Time
from linklens.queries.incidents import is_waiting
from linklens.queries.networks import NetworkView
from linklens.store import reader, tables
from linklens.store.database import Database

_DEMO_NETWORKS = ("abilene-demo", "example-demo", "isp-demo")
_NAMED_LINKS = _MOST_URGENT = 5
# A healthy feed may drop most of its samples for these reasons.
_USUAL_DROPS = (Drop.NOT_SELECTED, Drop.DUPLICATE)

# Both run from the most urgent to the least.
Pressing = Literal["paging", "failing", "silent", "lagging", "unscored", "incident", "degraded"]
Word = Literal[Pressing, "stale", "unusual", "partial", "empty", "warming", "provisional", "normal"]
_URGENCY = {word: rank for rank, word in enumerate(get_args(Word))}


class Condition(BaseModel):
    word: Word
    reason: str


class Standing(BaseModel):
    name: str
    word: Word = Field(description="That of the first condition.")
    needs_attention: bool
    conditions: list[Condition] = Field(description="All that hold, the most urgent first.")
    open_incidents: int
    link_count: int
    last_window: Time | None
    received_at: Time | None


class OwnStanding(Standing):
    incidents: list[IncidentReport] = Field(description=f"The {_MOST_URGENT} most urgent that are open.")


class OpenPage(BaseModel):
    network: str
    incident: IncidentReport


class Survey(NamedTuple):
    """The networks and their open pages, each the most urgent first."""

    networks: list[Standing]
    pages: list[OpenPage]

    @property
    def words(self) -> dict[Word, int]:
        return Counter(network.word for network in self.networks)


def survey(database: Database, network: str | None, now: float) -> Survey:
    """Of one network, or of all."""
    columns = tables.incidents.c
    with database.read():
        rows = reader.networks_with_latest_window(database, *reader.named(network))
        troubled = set(reader.fetch(database, select(columns.network_id).where(columns.open).distinct()))
        views = [NetworkView(database, row) for row in rows]
        found = [(view, view.open_incidents() if (view.row.id,) in troubled else []) for view in views]
        networks = [_standing(view, incidents, now) for view, incidents in found]
    pages = [
        OpenPage(network=view.name, incident=each)
        for view, incidents in found
        for each in incidents
        if each.is_paging
    ]
    pages.sort(key=lambda page: page.incident.rank)
    places = {name: place for place, name in enumerate(dict.fromkeys(page.network for page in pages))}
    return Survey(sorted(networks, key=lambda each: (_URGENCY[each.word], places.get(each.name, 0))), pages)


def standing(view: NetworkView, now: float) -> OwnStanding:
    incidents = view.open_incidents()
    return OwnStanding(**dict(_standing(view, incidents, now)), incidents=incidents[:_MOST_URGENT])


def is_silent(view: NetworkView, now: float) -> bool:
    """Whether usable live data have stopped. An import, a demo and a replay of old weeks end on purpose."""
    return _was_live(view) and not _is_receiving(view, now)


def why_unusable(view: NetworkView, now: float) -> str | None:
    """If the requests of a silent feed still come, what becomes of their samples."""
    summary = view.summary
    if summary.heard_at is None or now - summary.heard_at > summary.patience:
        return None
    counts = {why: summary.dropped.get(why, 0) - summary.dropped_before.get(why, 0) for why in Drop}
    reasons = [why for why in Drop if counts[why] > 0]
    if not reasons:
        return "Samples come, but complete no window."
    why = max(reasons, key=lambda why: (why not in _USUAL_DROPS, counts[why]))
    return f"Samples come, but are dropped as {why}. {why.explanation}"


def _standing(view: NetworkView, incidents: list[IncidentReport], now: float) -> Standing:
    verdict = orjson.loads(view.row.verdict) if view.row.verdict else {}
    found = [
        *_of_incidents(incidents, bool(verdict.get("alarm"))),
        *_of_feed(view, now),
        *_of_model(view, verdict.get("score") is not None),
    ] or [("normal", "The newest window is recent, complete and calm.")]
    conditions = [
        Condition(word=word, reason=reason) for word, reason in sorted(found, key=lambda x: _URGENCY[x[0]])
    ]
    return Standing(
        name=view.name,
        word=conditions[0].word,
        needs_attention=conditions[0].word in get_args(Pressing),
        conditions=conditions,
        open_incidents=len(incidents),
        link_count=len(view.links.active),
        last_window=view.row.last_time,
        received_at=None if view.summary.received_at is None else int(view.summary.received_at),
    )


def _of_incidents(incidents: list[IncidentReport], is_alarm: bool) -> Iterator[tuple[Word, str]]:
    if paging := [each for each in incidents if each.is_paging]:
        yield "paging", _summed_up(paging)
    elif waiting := list(filter(is_waiting, incidents)):
        yield "incident", _summed_up(waiting)
    elif incidents:
        yield "unusual", _summed_up(incidents)
    elif is_alarm:
        yield "unusual", "The newest window alarmed, but opened no incident."


def _summed_up(incidents: list[IncidentReport]) -> str:
    return incidents[0].summary + (f" (and {len(incidents) - 1:,} more)" if incidents[1:] else "")


def _of_feed(view: NetworkView, now: float) -> Iterator[tuple[Word, str]]:
    # Data that fail are not counted as received, so such a feed would only seem silent.
    if is_silent(view, now) and not view.failure:
        why = why_unusable(view, now)
        yield (
            "silent",
            f"Nothing is watched. {why}" if why else "The feed has stopped, so nothing is watched.",
        )
    elif is_old(view, now):
        if _is_receiving(view, now) and (_was_live(view) or view.summary.sample_sequence):
            yield "lagging", "Data are coming in, but the newest window is old."
        else:
            yield "stale", "The newest window is old, as after a replay or an import. Nothing is watched."
    if missing := view.missing_links():
        more = f" and {len(missing) - _NAMED_LINKS:,} more" if missing[_NAMED_LINKS:] else ""
        yield "partial", f"The newest window has no value for {', '.join(missing[:_NAMED_LINKS])}{more}."


def _of_model(view: NetworkView, has_score: bool) -> Iterator[tuple[Word, str]]:
    summary = view.summary
    if view.failure:
        yield "failing", f"Data cannot be scored: {view.failure}"
    elif not summary.windows and summary.heard_at and summary.received_at is None:
        yield "unscored", "Samples come, but none is a link's traffic."
    elif not summary.windows:
        yield "empty", "There is no window yet."
    elif summary.status == "warming":
        yield "warming", f"Scoring starts after {counted(summary.windows_needed or 1, 'more window')}."
    elif not has_score:
        yield "unscored", "No link that the model knows has a value in the newest window."
    elif summary.status == "provisional":
        yield "provisional", "Until a week of data is in, only a port's own state, errors and loss page."
    if summary.retrain_error and not view.failure:
        yield "degraded", f"A retrain failed, so the last model stays in use: {summary.retrain_error}"


def _is_receiving(view: NetworkView, now: float) -> bool:
    return view.summary.received_at is not None and now - view.summary.received_at <= view.summary.patience


def _was_live(view: NetworkView) -> bool:
    received_at = view.summary.received_at
    if received_at is None or view.name in _DEMO_NETWORKS:
        return False
    newest: float = view.row.last_time or received_at
    return newest + view.summary.window_seconds >= received_at - FRESH_SECONDS


def is_old(view: NetworkView, now: float) -> bool:
    if view.row.last_time is None:
        return False
    overdue: float = now - view.row.last_time - view.summary.window_seconds - view.summary.patience
    # The settings take long to read, and seldom decide.
    return overdue > 0 and (overdue > FRESH_SECONDS or overdue > (view.profile.settings.grace_seconds or 0))
