"""A network's links, settings and detector, as a function of its log.

Live operations and the replay after a restart both go through `apply` and `score`, so they cannot differ.
"""

import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Literal

import orjson

from linklens.arrays import Arrays, Run, SavedArrays
from linklens.detect.adaptive.constants import MEMORY
from linklens.detect.detector import Detector
from linklens.detect.roster import Roster
from linklens.detect.saved import Outline
from linklens.detect.settings import FOREVER
from linklens.detect.verdicts import Retrain
from linklens.diagnose.routing import Routing
from linklens.monitor.log import models
from linklens.monitor.log.history import StoredHistory
from linklens.monitor.log.profile import Profile
from linklens.monitor.maintenance import Maintenance
from linklens.paging.evidence import Evidence
from linklens.paging.observer import Observer
from linklens.store.reader import NetworkReader
from linklens.store.tables import entries, windows

EntryKind = Literal[
    "settings",
    "add-links",
    "set-links",
    "rename-link",
    "add-maintenance",
    "cancel-maintenance",
    "accept",
    "retrain",
    "rollback",
    "release",
    # The detector has learned all anew from the stored windows. No replay crosses it.
    "relearn",
]


class ModelState:
    """It starts at a position of the log, with a blank detector for these links or the arrays of one."""

    def __init__(
        self,
        reader: NetworkReader,
        stopping: threading.Event,
        profile: Profile,
        start: Roster | SavedArrays,
        position: int = 0,
    ) -> None:
        self.reader = reader
        self.profile = profile
        state = weakref.proxy(self)
        self.history = StoredHistory(reader, lambda: state.detector.links, profile, stopping)
        self._skip_to(position)
        # The pairs of a flow and a link in the routing, which can outweigh all else in memory.
        self.routing_entries = 0
        settings, routing = profile.settings.for_detector(), self._routing()
        if isinstance(start, Roster):
            self.observer = Observer(Detector(start, settings, routing=routing, history=self.history))
        else:
            loaded = Detector.from_arrays(start, settings, routing=routing, history=self.history, copy=False)
            self.observer = Observer(loaded, saved=start)
        self.detector = self.observer.detector
        self._set_up_observer()
        # Retrains that the owner has yet to store, with their durations where known.
        self.retrains: list[tuple[Retrain, float | None]] = []

    def replay(self, end: int) -> None:
        """Apply the stored log from here to its end."""
        if end == self.position:
            return
        for entry in self.reader.rows(entries, entries.c.position > self.position, order=entries.c.position):
            if entry.kind == "relearn":
                raise ValueError(f"the log cannot be replayed across its entry {entry.position}")
            self._replay_windows(entry.position - 1)
            self.apply(entry.kind, orjson.loads(entry.body))
        self._replay_windows(end)

    def score(self, run: Run) -> Iterator[Evidence]:
        """Score windows in the order given, in stretches that end before a retrain or a link's return."""
        while len(run.times):
            self._timed(self.detector.retrain_if_due, run.times.item(0))
            stretch = run.take(slice(self._stretch(run)))
            evidence = self.observer.observe(
                stretch, self.profile.learnable(stretch.times, self.detector.links)
            )
            self.retrains += [(retrain, None) for retrain in evidence.verdicts.retrains]
            yield evidence
            run = run.take(slice(len(stretch.times), None))

    def relearn(self, outline: Outline) -> None:
        """Learn all anew from the stored windows."""
        self.detector.relearn(outline)
        self.observer = Observer(self.detector)
        self._set_up_observer()
        last = self.detector.last_time or 0
        for page in self.history.pages(windows.c.time.between(last - MEMORY, last)):
            run = self.history.run(page)
            self.observer.learn_beside(run, self.profile.learnable(run.times, self.detector.links))

    def take_over(self, understudy: Observer) -> None:
        self.observer.take_over(understudy)
        self._set_up_observer()

    def to_arrays(self) -> Arrays:
        return self.detector.to_arrays(copy=False) | self.observer.to_arrays()

    def apply(self, kind: EntryKind, body: dict[str, Any]) -> None:
        self.position += 1
        match kind:
            case "settings":
                self.profile.update_settings(body)
                self._configure()
            case "add-links":
                self.detector.add_links(body["links"])
            case "set-links":
                self.detector.set_links(body["links"])
            case "rename-link":
                self.detector.rename_link(body["old"], body["new"])
                self.profile.rename_in_routing(body["old"], body["new"])
                self._configure()
            case "add-maintenance":
                self.profile.maintenance[self.position] = period = Maintenance.model_validate(body)
                self._note_exclusion(period)
            case "cancel-maintenance" if body.get("at"):
                periods = self.profile.maintenance
                periods[body["id"]] = periods[body["id"]].model_copy(update={"stopped": body["at"]})
            case "cancel-maintenance":
                self._note_exclusion(self.profile.maintenance.pop(body["id"]))
            case "accept":
                self.detector.accept(body["links"])
            case "retrain":
                self._timed(self.detector.retrain)
            case "rollback":
                self.detector.pin(models.read(self.reader, body["version"]))
            case "release":
                self.detector.release()
        self.observer.follow_links()

    def _note_exclusion(self, period: Maintenance) -> None:
        last_time = self.detector.last_time
        if period.exclude and last_time is not None and period.start <= last_time:
            self.detector.note_changed_history()

    def _stretch(self, run: Run) -> int:
        # The first window of all sets the schedule.
        if (last_time := self.detector.last_time) is None:
            return 1
        returns = self.detector.roster.returning(run.values).any(axis=1) & (run.times > last_time)
        stops = returns | (run.times >= (self.detector.next_retrain or FOREVER))
        return max(1, int(stops.argmax())) if stops.any() else len(stops)

    def _routing(self) -> Routing | None:
        routing = self.profile.settings.routing_matrix()
        self.routing_entries = len(routing.entry_links) if routing else 0
        return routing

    def _configure(self) -> None:
        self.detector.configure(self.profile.settings.for_detector(), self._routing())
        if self.detector.last_time is None:
            # The length of a window may have changed.
            self.observer = Observer(self.detector)
        self._set_up_observer()

    def _set_up_observer(self) -> None:
        settings = self.profile.settings
        self.observer.configure(settings.unit, settings.cables, settings.not_cables)

    def _replay_windows(self, through: int) -> None:
        self._skip_to(self.position)
        tail = windows.c.position.between(self.position + 1, through)
        for page in self.history.pages(tail, more=["position"], by="position"):
            for _ in self.score(self.history.run(page)):
                self.retrains.clear()
            self._skip_to(page[-1].position)
        self._skip_to(through)
        self.retrains.clear()

    def _skip_to(self, position: int) -> None:
        self.position = position
        self.history.stored_through(position)

    def _timed(self, retrain: Callable[..., Retrain | None], *arguments: int) -> None:
        started = time.perf_counter()
        if (outcome := retrain(*arguments)) is not None:
            self.retrains.append((outcome, time.perf_counter() - started))
