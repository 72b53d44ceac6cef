"""One backtest, and the figures that its summary and its report both draw on."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from linklens.arrays import Flags
from linklens.detect.settings import WEEK, DetectorSettings
from linklens.detect.verdicts import Verdicts
from linklens.diagnose.routing import Routing
from linklens.evaluate.backtest import backtest, backtest_outcome
from linklens.evaluate.measures import Outcome, counts_in_runs, false_runs, runs, share
from linklens.evaluate.triage import find_incidents
from linklens.ingest.facts import LinkFacts
from linklens.ingest.files.labels import ABNORMAL, NORMAL
from linklens.ingest.table import Table
from linklens.ingest.units import BITS_PER_SECOND, conversion
from linklens.monitor.incidents.incident import Incident
from linklens.monitor.incidents.rules import LinkRules
from linklens.monitor.settings import NetworkSettings

# Part of each retrain holds the interpreter's lock, so more threads would only wait.
_MOST_THREADS = 3
# Each thread holds a detector, whose memory grows with its links.
_MOST_LINKS_AT_ONCE = 5000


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
    _variants: dict[DetectorSettings, Outcome] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def verdicts(self) -> Verdicts:
        return backtest(self.table, self.settings, self.routing)

    @cached_property
    def incidents(self) -> list[Incident]:
        settings = self.paging.model_copy(update=dataclasses.asdict(self.settings))
        facts = [self.table.facts.get(link, LinkFacts()) for link in self.verdicts.links]
        factor = conversion(BITS_PER_SECOND, self.table.unit or BITS_PER_SECOND) or math.nan
        capacity = np.array([each.capacity for each in facts], np.float64) * factor
        # A history gives only a port's last state, which says nothing of its earlier faults.
        rules = LinkRules(self.verdicts.links, settings, (), [each.description for each in facts], capacity)
        return find_incidents(self.verdicts, settings, rules)

    @property
    def pages(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.paged is not None]

    @property
    def weeks(self) -> float:
        """The length of the judged windows, or NaN if there are none."""
        return int(self.judged.sum()) * self.table.window_seconds / WEEK or math.nan

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.verdicts.score, self.verdicts.alarm)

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

    @property
    def calm(self) -> Flags:
        """The windows on which an alarm counts as false: with no normal labels, all that are judged."""
        return self.normal if self.normal.any() else self.judged & ~self.abnormal

    def variants(self, changes: Iterable[Mapping[str, Any]]) -> list[Outcome]:
        """The outcomes of the same data under other settings. New ones are run side by side."""
        wanted = [dataclasses.replace(self.settings, **change) for change in changes]
        self._variants[self.settings] = self.outcome
        new = list(set(wanted).difference(self._variants))
        threads = min(os.cpu_count() or 1, _MOST_THREADS, -(-_MOST_LINKS_AT_ONCE // len(self.table.links)))
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            self._variants.update(zip(new, pool.map(partial(backtest_outcome, self.table), new), strict=True))
        return [self._variants[settings] for settings in wanted]

    def tally(self, alarm: Flags) -> Tally:
        alarm = alarm & self.judged
        alarm_runs, events = len(runs(alarm)), runs(self.abnormal)
        return Tally(
            alarms=int(alarm.sum()),
            alarm_share=share(alarm[self.judged]),
            runs=alarm_runs,
            runs_a_week=alarm_runs / self.weeks,
            false_alarms=share(alarm[self.normal]),
            false_runs_a_week=false_runs(alarm, self.normal) / self.weeks,
            caught=share(alarm[self.abnormal]),
            events=len(events),
            events_caught=int(np.count_nonzero(counts_in_runs(alarm, events))),
        )

    def _labelled(self, label: int) -> Flags:
        return self.judged & (self.labels is not None and self.labels == label)
