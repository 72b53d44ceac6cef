"""A network's links, settings and detector, as a function of its log.

Live operations and the replay after a restart both go through `apply` and `score`, so they cannot differ.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, Self

import numpy as np
import orjson

from linklens.arrays import Arrays, Floats, Integers
from linklens.detect.detector import Detector
from linklens.detect.model import Model
from linklens.detect.verdicts import Retrain, Verdicts
from linklens.diagnose.routing import Routing
from linklens.monitor.errors import NotFoundError
from linklens.monitor.log.history import StoredHistory
from linklens.monitor.log.log_tail import LogTail
from linklens.monitor.log.profile import Links, Profile
from linklens.monitor.settings import Maintenance
from linklens.store import arrays, model_parts
from linklens.store.reader import NetworkReader, Record

EntryKind = Literal[
    "settings",
    "add-links",
    "set-links",
    "rename-link",
    "add-maintenance",
    "cancel-maintenance",
    "retrain",
    "rollback",
    "release",
    "rebuild",
]
# A later rebuild undoes these, so a replay skips them.
_MODEL_ENTRIES = ("retrain", "rollback", "release", "rebuild")
# The verdicts of this many windows stay in the processor's cache while they are turned into rows.
_LONGEST_STRETCH = 128

RebuildListener = Callable[[Sequence[Record], Verdicts], None]


def stored_model_arrays(reader: NetworkReader, version: int) -> Arrays:
    data = model_parts.read(reader, version)
    if data is None:
        raise NotFoundError(f"version: there is no model {version}")
    return arrays.unpack(data)


class ModelState:
    """It starts at the beginning of the log, or from the detector's arrays as `saved` at a position."""

    def __init__(
        self,
        reader: NetworkReader,
        links: Links,
        profile: Profile,
        saved: Arrays | None = None,
        position: int = 0,
    ) -> None:
        self.reader = reader
        self.links = links
        self.profile = profile
        self.position = position
        self.history = StoredHistory(reader, links, profile)
        # The pairs of a flow and a link in the routing, which can outweigh all else in memory.
        self.routing_entries = 0
        self.detector = self._new_detector(saved)
        # Retrains that the owner has yet to store, with their durations where known.
        self.retrains: list[tuple[Retrain, float | None]] = []

    @classmethod
    def empty(cls, reader: NetworkReader) -> Self:
        return cls(reader, Links(), Profile())

    def replay(self, end: int) -> None:
        """Apply the stored log from here to its end."""
        if end == self.position:
            return
        tail = LogTail(self.reader, self.position, end)
        rebuilt_at = max((entry.position for entry in tail.entries if entry.kind == "rebuild"), default=0)
        for entry in tail.entries:
            if entry.position > rebuilt_at:
                self._replay_windows(tail, entry.position - 1)
            self._skip_to(entry.position - 1)
            if entry.position >= rebuilt_at or entry.kind not in _MODEL_ENTRIES:
                self.apply(entry.kind, orjson.loads(entry.body))
        self._replay_windows(tail, end)

    def score(self, times: Integers, values: Floats) -> Iterator[Verdicts]:
        """Score windows in the order given, in stretches that end where a retrain falls due."""
        while len(times):
            due = self.detector.next_retrain
            if due is not None and times.item(0) >= due:
                self._timed(self.detector.retrain_if_due, times.item(0))
                due = self.detector.next_retrain
            count = self._stretch(times, due)
            stretch = times[:count]
            verdicts = self.detector.process(stretch, values[:count], self.profile.learnable(stretch))
            self.retrains += [(retrain, None) for retrain in verdicts.retrains]
            yield verdicts
            times, values = times[count:], values[count:]

    def apply(self, kind: EntryKind, body: dict[str, Any], on_rebuilt: RebuildListener | None = None) -> None:
        self.position += 1
        match kind:
            case "settings":
                self.profile.update_settings(body)
                self._configure()
            case "add-links":
                self._activate(body["links"])
            case "set-links":
                self._set_links(body["links"])
            case "rename-link":
                self._rename_link(body["old"], body["new"])
            case "add-maintenance":
                self.profile.maintenance[self.position] = Maintenance.model_validate(body)
            case "cancel-maintenance":
                del self.profile.maintenance[body["id"]]
            case "retrain":
                self._timed(self.detector.retrain)
            case "rollback":
                self._pin(body["version"])
            case "release":
                self.detector.release()
            case "rebuild":
                self._rebuild(body["newest_version"], body["pinned_version"], on_rebuilt)

    def _stretch(self, times: Integers, due: int | None) -> int:
        # The first window of all sets the schedule.
        if len(times) == 1 or self.detector.last_time is None:
            return 1
        times = times[:_LONGEST_STRETCH]
        if due is None or times.max() < due:
            return len(times)
        return max(1, int(np.argmax(times >= due)))

    def _pin(self, version: int) -> None:
        self.detector.pin(Model.from_arrays(stored_model_arrays(self.reader, version)))

    def _routing(self) -> Routing | None:
        routing = self.profile.settings.routing_matrix()
        self.routing_entries = len(routing.entry_links) if routing else 0
        return routing

    def _new_detector(self, saved: Arrays | None = None) -> Detector:
        settings, routing = self.profile.settings.for_detector(), self._routing()
        if saved is None:
            return Detector(self.links.columns, settings, routing=routing, history=self.history)
        return Detector.from_arrays(saved, settings, routing=routing, history=self.history)

    def _configure(self) -> None:
        if self.detector.first_time is None:
            self._start_afresh(self.detector.last_version)
        else:
            settings = self.profile.settings
            self.detector.configure(settings.for_detector(), self._routing())

    def _start_afresh(self, newest_version: int) -> None:
        self.detector = self._new_detector()
        self.detector.last_version = newest_version
        self._retire(self.links.retired())

    def _activate(self, names: list[str]) -> None:
        if new := self.links.activate(names):
            self.detector.add_links(new)

    def _set_links(self, names: list[str]) -> None:
        before, self.links.active = self.links.active, []
        self._activate(names)
        self._retire(sorted(set(before) - set(names)))

    def _retire(self, names: list[str]) -> None:
        for name in names:
            self.detector.retire_link(name)

    def _rename_link(self, old: str, new: str) -> None:
        self.links.rename(old, new)
        self.detector.rename_link(old, new)
        self.profile.rename_in_routing(old, new)
        self._configure()

    def _rebuild(
        self, newest_version: int, pinned_version: int | None, listener: RebuildListener | None
    ) -> None:
        self._start_afresh(newest_version)
        for page in self.history.pages(self.history.is_stored(), more=("position", "imported", "alarm")):
            done = 0
            for verdicts in self.score(*self.history.arrays(page)):
                if listener:
                    listener(page[done : done + len(verdicts)], verdicts)
                done += len(verdicts)
            self.history.stored_through(self.position - 1)
        self._retire(self.links.retired())
        if pinned_version is not None:
            # If the pinned model knows none of today's links, the rebuilt one is all there is.
            with suppress(ValueError):
                self._pin(pinned_version)

    def _replay_windows(self, tail: LogTail, through: int) -> None:
        self._skip_to(self.position)
        for page in tail.window_pages(self.position, through, len(self.links.columns)):
            for _ in self.score(*self.history.arrays(page)):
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
