"""What is known of each link, and why it has no value if it has none."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

import numpy as np
import orjson
from pydantic import BaseModel, Field

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.counters.readings import REASONS
from linklens.ingest.facts import LinkFacts, PortStatus
from linklens.monitor import links
from linklens.monitor.absences import Absence
from linklens.monitor.fields import matcher
from linklens.monitor.inventory import stored_descriptions
from linklens.monitor.monitor import Monitor
from linklens.monitor.settings import NetworkSettings
from linklens.monitor.times import Time
from linklens.store import tables
from linklens.store.reader import NetworkReader

LinkState = Literal["up", "down", "shut", "missing", "waiting", "ignored", "retired"]

_NO_DATA = "Nothing came for this link. Check that the sender still polls it under this name."


class Reading(BaseModel):
    time: Time
    value: float


class Gap(BaseModel):
    time: Time
    reason: str
    explanation: str


class LinkReport(BaseModel):
    name: str
    description: str | None
    capacity: float | None = Field(description="In bit/s.")
    groups: list[str]
    state: LinkState
    admin_status: PortStatus | None
    oper_status: PortStatus | None
    last_reading: Reading | None = Field(description="The newest window in which it has a value.")
    last_sample: Reading | None = Field(description="The newest raw sample, such as a counter's reading.")
    last_gap: Gap | None = Field(description="The latest time at which its rate was unknown, and why.")
    kept_apart_from: str | None = Field(description="The name that it would share with another port.")


def link_page(
    monitor: Monitor, start: str, limit: int, patterns: tuple[str, ...], state: LinkState | None
) -> list[LinkReport]:
    """The first links by name from `start` on. A pattern may fit the name or the description."""
    inventory, fits = monitor.inventory, matcher(patterns or ("*",))
    known = {*monitor.links.names, *links.fed_links(monitor)}
    known |= {*map(inventory.current_name, inventory.given)}.difference(map(links.port_of, known))
    names = (
        name
        for name in sorted(known)
        if name >= start and (fits(name) or ((text := inventory.facts(name).description) and fits(text)))
    )
    return list(islice((each for each in _reports(monitor, names) if state in (None, each.state)), limit))


def not_ignored(reader: NetworkReader, names: list[str]) -> list[str]:
    """Those of the links that count. It reads no more than it must, since each scrape asks."""
    row = reader.row(tables.profiles, columns=["profile"])
    stored = orjson.loads(row.profile)["settings"] if row else {}
    settings = NetworkSettings(**{name: stored[name] for name in ("groups", "selection") if name in stored})
    needs_descriptions = any(group.descriptions for group in settings.groups) and any(
        group.action == "ignore" for group in settings.groups
    )
    described = stored_descriptions(reader, names) if needs_descriptions else {}
    return [name for name in names if not settings.ignores(name, described.get(name))]


def _reports(monitor: Monitor, names: Iterator[str]) -> Iterator[LinkReport]:
    roster, inventory, settings = monitor.links, monitor.inventory, monitor.settings
    newest, active, feed = links.newest_window(monitor), set(roster.active), _Feed(monitor)
    for name in names:
        facts, column = inventory.facts(name), roster.columns.get(name)
        absence = None if column is None else inventory.absences.of(column)
        reading = None
        if newest and column is not None and column < len(newest.values) and newest.values[column] >= 0:
            reading = Reading(time=newest.time, value=newest.values[column])
        state = _state(facts, reading is not None, column is not None and newest is not None)
        if column is not None and name not in active:
            state = "retired"
        elif settings.ignores(name, facts.description):
            state = "ignored"
        if reading is None and absence and absence.time is not None and absence.value is not None:
            reading = Reading(time=absence.time, value=absence.value)
        yield LinkReport(
            name=name,
            description=facts.description,
            capacity=facts.capacity,
            groups=[group.name for group in settings.groups if group.holds(name, facts.description)],
            state=state,
            admin_status=facts.admin_status,
            oper_status=facts.oper_status,
            last_reading=reading,
            last_sample=feed.last_sample(name),
            last_gap=_last_gap(feed.last_gap(name), absence, settings.window_seconds),
            kept_apart_from=monitor.samples.naming.shared_name(name),
        )


def _state(facts: LinkFacts, has_value: bool, is_expected: bool) -> LinkState:
    if facts.admin_status == "down":
        return "shut"
    if facts.oper_status == "down":
        return "down"
    return "up" if has_value else "missing" if is_expected else "waiting"


def _last_gap(loss: Gap | None, absence: Absence | None, window_seconds: int) -> Gap | None:
    if absence is None or (loss and loss.time >= absence.since - window_seconds):
        return loss
    return Gap(time=absence.since, reason="no_data", explanation=_NO_DATA)


class _Feed:
    """Of each link's series, the one with the newest sample and the one with the latest loss."""

    def __init__(self, monitor: Monitor) -> None:
        empty = Assembler(monitor.settings.window_seconds)
        assembler = empty if monitor.samples.is_empty else monitor.samples.assembler(monitor.settings)
        self._arrivals, self._losses = assembler.state.arrivals, assembler.state.loss
        names = np.array(links.fed_links(monitor), object)[assembler.series.link]
        # Of two counters that come together, the wider has the lower meter and the last word.
        by_sample = np.lexsort((-assembler.series.meter, self._arrivals["time"]))
        by_loss = np.argsort(self._losses["time"])
        self._sampled = dict(zip(names[by_sample], by_sample.tolist(), strict=True))
        self._lost = dict(zip(names[by_loss], by_loss.tolist(), strict=True))

    def last_sample(self, name: str) -> Reading | None:
        if name not in self._sampled or (sample := self._arrivals[self._sampled[name]])["time"] < 0:
            return None
        return Reading(time=int(sample["time"]) // 1000, value=float(sample["value"]))

    def last_gap(self, name: str) -> Gap | None:
        if name not in self._lost or not (loss := self._losses[self._lost[name]])["outcome"]:
            return None
        reason = REASONS[int(loss["outcome"])]
        return Gap(time=int(loss["time"]) // 1000, reason=reason, explanation=reason.explanation)
