"""One backtest, and the figures that its summary and its report both draw on."""

import dataclasses
import math
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.settings import WEEK, DetectorSettings
from linklens.detect.verdicts import Verdicts
from linklens.diagnose.routing import Routing
from linklens.evaluate.backtest import backtest, new_detector, pieces
from linklens.evaluate.measures import Outcome, counts_in_runs, false_runs, runs, share
from linklens.ingest.facts import LinkFacts
from linklens.ingest.files.labels import ABNORMAL, NORMAL
from linklens.ingest.table import Table
from linklens.monitor.settings import NetworkSettings
from linklens.paging.incident import Incident, Severity
from linklens.paging.observer import Observer
from linklens.paging.pager import Pager
from linklens.paging.rules import Ports, Rules
from linklens.paging.wording import describe
from linklens.wiring.relations import Wiring

Name = TypeVar("Name")


class Page(NamedTuple):
    """As it read when it went out. Its incident may have grown worse since."""

    time: int
    severity: Severity
    summary: str
    incident: Incident


class Checkpoint(NamedTuple):
    """A backtest as it stands before the window `row`."""

    row: int
    observer: Observer
    pager: Pager

    def copy(self) -> "Checkpoint":
        """One that carries on by itself."""
        pager = Pager(deepcopy(list(self.pager.current.values())), self.pager.to_dict())
        return Checkpoint(self.row, deepcopy(self.observer), pager)


class Tracked(NamedTuple):
    verdicts: Verdicts
    # As last learned, from the very last windows too.
    wiring: Wiring
    # Both are oldest first.
    incidents: list[Incident]
    pages: list[Page]
    last_week: Checkpoint | None


@dataclass(frozen=True)
class Tally:
    """Alarms over the judged windows. A run is a stretch of alarms, and an event one of abnormal labels."""

    alarms: int
    alarm_share: float
    runs: int
    runs_a_week: float
    false_alarms: float
    false_runs_a_week: float
    caught: float
    events: int
    events_caught: int


@dataclass(eq=False)
class Study:
    table: Table
    settings: DetectorSettings
    routing: Routing | None = None
    labels: NDArray[np.int8] | None = None
    # The settings beside the detector's.
    paging: NetworkSettings = field(default_factory=NetworkSettings)
    # Whether it keeps `last_week`, and the verdicts' only arrays by link: `expected` and `deviation`.
    for_report: bool = True
    _variants: dict[DetectorSettings, Outcome] = field(default_factory=dict, init=False, repr=False)

    @property
    def verdicts(self) -> Verdicts:
        return self._tracked.verdicts

    @property
    def wiring(self) -> Wiring:
        return self._tracked.wiring

    @property
    def last_week(self) -> Checkpoint | None:
        """As things stood a week's windows before the end."""
        return self._tracked.last_week

    @cached_property
    def network(self) -> NetworkSettings:
        """The settings with which a service would give these results."""
        routing = self.routing.shares if self.routing else None
        return self.paging.model_copy(update=dataclasses.asdict(self.settings) | {"routing": routing})

    @cached_property
    def rules(self) -> Rules:
        links = self.table.links
        return self.network.rules(
            links, Ports.of([self.table.facts.get(link, LinkFacts()) for link in links])
        )

    @property
    def incidents(self) -> list[Incident]:
        return self._tracked.incidents

    @property
    def pages(self) -> list[Page]:
        return self._tracked.pages

    @cached_property
    def columns(self) -> dict[str, int]:
        return {link: column for column, link in enumerate(self.table.links)}

    @cached_property
    def loads(self) -> Floats:
        """Each link's mean, which is 0 if it never reports."""
        known = ~np.isnan(self.table.values)
        loads: Floats = self.table.values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        return loads

    @cached_property
    def busiest_first(self) -> Integers:
        return np.argsort(-self.loads, kind="stable")

    @cached_property
    def after_gap(self) -> Flags:
        """The windows that do not follow straight on the row before."""
        return np.diff(self.table.times, prepend=self.table.times[0]) > self.table.window_seconds

    @property
    def weeks(self) -> float:
        """The length of the judged windows, or NaN if there are none."""
        return int(self.judged.sum()) * self.table.window_seconds / WEEK or math.nan

    @property
    def pages_a_week(self) -> float:
        return len(self.pages) / self.weeks

    @cached_property
    def provisional(self) -> bool:
        """Whether the data ends before the detector is past its first week."""
        return not (self.verdicts.status == "scored").any()

    @cached_property
    def judged(self) -> Flags:
        """The windows that count: those past the first week or, in shorter data, any with a score."""
        judged: Flags = np.isfinite(self.verdicts.score)
        return judged if self.provisional else judged & (self.verdicts.status == "scored")

    @cached_property
    def normal(self) -> Flags:
        return self._labelled(NORMAL)

    @cached_property
    def abnormal(self) -> Flags:
        return self._labelled(ABNORMAL)

    @property
    def has_both_labels(self) -> bool:
        return bool(self.normal.any() and self.abnormal.any())

    def variants(self, changes: Mapping[Name, Mapping[str, Any]]) -> dict[Name, Outcome]:
        """The outcomes of the same data under other settings. Each takes a backtest, but only once."""
        wanted = {name: dataclasses.replace(self.settings, **change) for name, change in changes.items()}
        self._variants[self.settings] = Outcome(self.verdicts.score, self.verdicts.alarm)
        for settings in set(wanted.values()).difference(self._variants):
            verdicts = backtest(self.table, settings)
            self._variants[settings] = Outcome(verdicts.score, verdicts.alarm)
        return {name: self._variants[settings] for name, settings in wanted.items()}

    def excerpt(self, links: int, windows: int) -> "Study":
        """The study of the busiest links alone, over the newest windows. Labels may end before the data."""
        table = self.table
        if links >= len(table.links) and windows >= len(table.times):
            return self
        end = max(len(table.times) - int((self.normal | self.abnormal)[::-1].argmax()), windows)
        rows, columns = slice(end - windows, end), np.sort(self.busiest_first[:links])
        names, values = tuple(table.links[each] for each in columns), table.values[rows].take(columns, 1)
        labels = None if self.labels is None else self.labels[rows]
        part = Table(names, table.times[rows], values, table.window_seconds)
        return Study(part, self.settings, labels=labels, for_report=False)

    def tally(self, alarm: Flags) -> Tally:
        alarm = alarm & self.judged
        alarm_runs, events = len(runs(alarm, self.after_gap)), runs(self.abnormal, self.after_gap)
        return Tally(
            alarms=int(alarm.sum()),
            alarm_share=share(alarm[self.judged]),
            runs=alarm_runs,
            runs_a_week=alarm_runs / self.weeks,
            false_alarms=share(alarm[self.normal]),
            false_runs_a_week=false_runs(alarm, self.normal, self.after_gap) / self.weeks,
            caught=share(alarm[self.abnormal]),
            events=len(events),
            events_caught=int(np.count_nonzero(counts_in_runs(alarm, events))),
        )

    @cached_property
    def _tracked(self) -> Tracked:
        table, incidents, pages = self.table, dict[int, Incident](), list[Page]()
        observer, pager = Observer(new_detector(table, self.settings, self.routing), table.unit), Pager()
        whole = Verdicts(table.links, table.times, table.values[:, :0])
        kept = ["expected", "deviation"] if self.for_report else []
        for name in kept:
            setattr(whole, name, np.empty(table.values.shape))
        cut, last_week = max(len(table.times) - WEEK // table.window_seconds, 0), None
        for rows, run in chain(pieces(table, 0, cut), pieces(table, cut, len(table.times))):
            if rows.start == cut and self.for_report:
                last_week = Checkpoint(cut, observer, pager).copy()
            evidence = observer.observe(run)
            for name in ("windows", "leaders", *kept):
                getattr(whole, name)[rows] = getattr(evidence.verdicts, name)
            whole.flows |= {rows.start + row: flow for row, flow in evidence.verdicts.flows.items()}
            whole.retrains += evidence.verdicts.retrains
            for what, each in pager.observe(evidence, self.rules):
                incidents[each.id] = each
                if what == "paged":
                    pages.append(
                        Page(each.paged or 0, each.severity, describe(each, self.network.unit), each)
                    )
        in_order = [incidents[number] for number in sorted(incidents)]
        return Tracked(whole, observer.surveyor.survey(), in_order, pages, last_week)

    def _labelled(self, label: int) -> Flags:
        return self.judged & (self.labels is not None and self.labels == label)
