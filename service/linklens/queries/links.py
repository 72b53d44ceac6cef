"""What is known of each link, and why it has no value if it has none."""

import math
from typing import Literal, NamedTuple

import numpy as np
import orjson
from pydantic import BaseModel, Field

from linklens.arrays import SIGNALS, Integers
from linklens.ingest.counters.readings import REASONS
from linklens.ingest.facts import LinkFacts, PortStatus
from linklens.monitor.absences import Absence
from linklens.monitor.incidents.records import calm_since
from linklens.monitor.inventory import stored_facts
from linklens.monitor.monitor import Monitor
from linklens.monitor.settings import NetworkSettings
from linklens.monitor.times import Time, iso
from linklens.naming.links import parse_link
from linklens.naming.units import readable
from linklens.paging.incident import Incident
from linklens.paging.wording import describe
from linklens.store import tables
from linklens.store.arrays import fitted_matrices, observed_matrix, signal_matrices
from linklens.store.reader import NetworkReader

LinkState = Literal["down", "missing", "shut", "waiting", "up", "ignored", "retired"]

LinkCondition = Literal["paging", "incident", LinkState, "unusual", "idle", "learning", "normal", "stale"]

# A load within so many of its usual errors is nothing to look at.
_USUAL_ERRORS = 3
# The gravest first.
CONDITIONS: dict[LinkCondition, str] = {
    "paging": "It is part of an incident that has paged: {incident}.",
    "down": "The port says that it is down.",
    "missing": "The newest window has no value for it.",
    "incident": "It is part of an open incident: {incident}.",
    "unusual": "It carries {value} where {expected} was expected, which has opened no incident.",
    "shut": "The port was shut on purpose.",
    "waiting": "It has had no value yet.",
    "idle": "It carries nothing, and is in no incident.",
    "learning": "It carries {value}. What is usual for it is not known yet.",
    "normal": "It carries {value}, which is usual for this time.",
    "ignored": "A group or the selection leaves it out, so it opens no incident.",
    "retired": "It is out of service, and starts afresh if it reports again.",
}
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
    state: LinkState = Field(description="`up` says only that the newest window has a value for it.")
    condition: LinkCondition = Field(description="Whether it is normal now. Never `up`.")
    reason: str = Field(description="The same in a sentence or two.")
    incident: int | None = Field(description="The open one that it is part of.")
    admin_status: PortStatus | None
    oper_status: PortStatus | None
    last_reading: Reading | None = Field(description="The newest window in which it has a value.")
    expected: float | None = Field(description="In the network's newest window, like the next two.")
    deviation: float | None = Field(description="Signed, in units of the link's usual residual.")
    share: float | None = Field(description="Its load over its capacity.")
    packets: float | None = Field(description="A second, in the newest window, like the next two.")
    errors: float | None
    discards: float | None
    far_end: str | None = Field(description="The link at the other end of its cable.")
    bundle: str | None = Field(description="The link of the bundle of which it is a member.")
    last_sample: Reading | None = Field(description="The newest raw sample, such as a counter's reading.")
    last_gap: Gap | None = Field(description="The latest time at which its rate was unknown, and why.")
    kept_apart_from: str | None = Field(description="The name that it would share with another port.")


class Glance(NamedTuple):
    """A link in the newest window."""

    state: LinkState
    condition: LinkCondition
    incident: Incident | None
    value: float | None
    expected: float | None
    deviation: float | None
    share: float | None


class NewestWindow:
    """Quick enough to ask about every link."""

    def __init__(self, monitor: Monitor) -> None:
        self.time = monitor.journal.detector.last_time
        self._inventory, self._columns = monitor.links.inventory, monitor.journal.roster.columns
        self._settings, self._active = monitor.journal.settings, set(monitor.journal.roster.active)
        self._ignored, self._incidents = monitor.links.rules.ignored, dict[int, Incident]()
        far, known = monitor.journal.wiring.far, monitor.journal.roster.names
        current = monitor.incidents.pager.current.values()
        self._paging = {each.id for each in current if monitor.incidents.is_paging(each)}
        for incident in sorted(current, key=lambda each: each.id in self._paging):
            names = [each.name for each in incident.lasting.values()] if incident.members else incident.links
            own = [self._columns[name] for name in names if name in self._columns]
            # A cable's fault shows at one end, and is that of both.
            ends = [x for x in far[own] if x >= 0 and parse_link(known[x]).port in incident.peak.place]
            self._incidents |= dict.fromkeys([*own, *ends], incident)
        row = monitor.turn.reader.row(
            tables.windows, tables.windows.c.time == self.time, columns=["observed", "fitted", "signals"]
        )
        width = len(known)
        values = observed_matrix([row.observed if row else b""], width)[0]
        expected, deviation = (each[0] for each in fitted_matrices([row.fitted if row else b""], width))
        self._signals = signal_matrices([row.signals if row else None], width)
        self._numbers = np.column_stack(
            [values, expected, deviation, values / monitor.links.rules.capacity]
        ).tolist()

    def counts(self, name: str) -> dict[str, float | None]:
        column = self._columns.get(name)
        found = (
            () if column is None else ((signal, each[0, column]) for signal, each in self._signals.items())
        )
        return dict.fromkeys(SIGNALS) | {signal: float(f"{rate:.7g}") for signal, rate in found if rate >= 0}

    def glance(self, name: str) -> Glance:
        column = self._columns.get(name)
        numbers = [math.nan] * 4 if column is None else self._numbers[column]
        value, expected, deviation, share = (each if math.isfinite(each) else None for each in numbers)
        state = self._state(name, column, value is not None)
        incident = None if column is None else self._incidents.get(column)
        condition: LinkCondition = state
        if incident and incident.id in self._paging and state in ("up", "down", "missing"):
            condition = "paging"
        elif state == "up" and incident:
            condition = "incident"
        elif state == "up" and abs(deviation or 0) > _USUAL_ERRORS:
            condition = "unusual"
        elif state == "up":
            condition = "idle" if not value else "learning" if expected is None else "normal"
        return Glance(state, condition, incident, value, expected, deviation, share)

    def _state(self, name: str, column: int | None, has_value: bool) -> LinkState:
        if column is not None and name not in self._active:
            return "retired"
        facts = self._inventory.facts(name)
        if column in self._ignored or (column is None and self._settings.ignores(name, facts.description)):
            return "ignored"
        if facts.admin_status == "down":
            return "shut"
        if facts.oper_status == "down":
            return "down"
        return "up" if has_value else "waiting" if column is None or self.time is None else "missing"


def _reason(glance: Glance, unit: str | None, stopped_at: int | None) -> str:
    value, expected = (readable(each or 0, unit) for each in (glance.value, glance.expected))
    incident = glance.incident and describe(glance.incident, unit)
    reason = CONDITIONS[glance.condition].format(value=value, expected=expected, incident=incident)
    if calm := glance.incident and calm_since(glance.incident):
        reason += f" That has paused since {iso(calm)}, and stays open in case it comes back."
    if stopped_at is None:
        return reason
    return f"Nothing is known of it now: the newest window is that of {iso(stopped_at)}. Then: {reason}"


def not_ignored(reader: NetworkReader, names: list[str]) -> list[str]:
    """Those of the links that count. It reads no more than it must, since each scrape asks."""
    row = reader.row(tables.profiles, columns=["profile"])
    stored = orjson.loads(row.profile)["settings"] if row else {}
    settings = NetworkSettings(**{name: stored[name] for name in ("groups", "selection") if name in stored})
    needs_descriptions = any(group.descriptions for group in settings.groups) and any(
        group.action == "ignore" for group in settings.groups
    )
    facts = stored_facts(reader, names) if needs_descriptions else [LinkFacts()] * len(names)
    terms = settings.terms_of(names, [each.description for each in facts])
    return [name for name, each in zip(names, terms, strict=True) if each.action != "ignore"]


def reports(monitor: Monitor, names: list[str], is_old: bool) -> list[LinkReport]:
    """`is_old` says whether the newest window is too old to speak for the present."""
    inventory, settings, feed = monitor.links.inventory, monitor.journal.settings, _Feed(monitor)
    newest, wiring, known = NewestWindow(monitor), monitor.journal.wiring, monitor.journal.roster.names

    def related(columns: Integers, column: int | None) -> str | None:
        return None if column is None or columns[column] < 0 else known[columns[column]]

    def report(name: str) -> LinkReport:
        facts, glance = inventory.facts(name), newest.glance(name)
        column = monitor.journal.roster.columns.get(name)
        absence = None if column is None else inventory.absences.of(column)
        time, value = (
            (absence.time, absence.value) if absence and glance.value is None else (newest.time, glance.value)
        )
        is_stale = is_old and glance.state not in ("waiting", "ignored", "retired")
        is_explained = glance.state == "shut" or (glance.incident and "dark" in glance.incident.peak.facts)
        return LinkReport(
            name=name,
            description=facts.description,
            capacity=facts.capacity,
            groups=[group.name for group in settings.groups if group.holds(name, facts.description)],
            state=glance.state,
            condition="stale" if is_stale else glance.condition,
            reason=_reason(glance, settings.unit, newest.time if is_stale else None),
            incident=glance.incident.id if glance.incident else None,
            admin_status=facts.admin_status,
            oper_status=facts.oper_status,
            last_reading=None if time is None or value is None else Reading(time=time, value=value),
            expected=glance.expected,
            deviation=glance.deviation,
            share=glance.share,
            **newest.counts(name),
            far_end=related(wiring.far, column),
            bundle=related(wiring.bundle, column),
            last_sample=feed.last_sample(name),
            last_gap=_last_gap(
                feed.last_gap(name), None if is_explained else absence, settings.window_seconds
            ),
            kept_apart_from=monitor.samples.naming.shared_name(name),
        )

    return list(map(report, names))


def _last_gap(loss: Gap | None, absence: Absence | None, window_seconds: int) -> Gap | None:
    if absence is None or (loss and loss.time >= absence.since - window_seconds):
        return loss
    return Gap(time=absence.since, reason="no_data", explanation=_NO_DATA)


class _Feed:
    """Of each link's series, the one with the newest sample and the one with the latest loss."""

    def __init__(self, monitor: Monitor) -> None:
        assembler = monitor.samples.assembler
        series, rows = assembler.series, assembler.series.is_traffic
        self._arrivals, self._losses = assembler.state.arrivals[rows], assembler.state.loss[rows]
        names = np.array(monitor.links.fed, object)[series.link[rows]]
        # Of two counters that come together, the wider has the lower meter and the last word.
        by_sample = np.lexsort((-series.meter[rows], self._arrivals["time"]))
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
