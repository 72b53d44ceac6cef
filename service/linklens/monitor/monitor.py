"""One network in memory: its parts, and how they are loaded and stored together."""

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from linklens.monitor.incidents.casebook import Casebook
from linklens.monitor.incidents.events import Subscription
from linklens.monitor.intake.feed import Feed
from linklens.monitor.intake.sample_buffer import SampleBuffer
from linklens.monitor.intake.scoring import Scoring
from linklens.monitor.intake.windows import Windows
from linklens.monitor.links import Links
from linklens.monitor.log import usage
from linklens.monitor.log.journal import Journal
from linklens.monitor.log.retention import Retention
from linklens.monitor.summary import Summary
from linklens.monitor.turn import Turn, random_id
from linklens.store.changes import UNSTORED, Changes
from linklens.store.database import Database
from linklens.store.reader import NetworkReader, Record
from linklens.store.upsert import Values


class Host(NamedTuple):
    """What the monitors of one process share."""

    database: Database
    on_retrain: Callable[[float], None]
    stopping: threading.Event
    subscriptions: Sequence[Subscription] = ()


class Monitor:
    """An operation calls its parts, each of which owns its state and knows only those made before it.

    A monitor is a cache. If its changes do not reach the store, it is thrown away.
    """

    def __init__(self, host: Host, name: str, network_id: int | None) -> None:
        self.turn = turn = Turn(name, NetworkReader(host.database, network_id or random_id()))
        self.journal = journal = Journal(turn, host.stopping, host.on_retrain)
        self.samples = SampleBuffer(turn.reader)
        self.links = Links(turn, journal, self.samples)
        self.incidents = Casebook(turn, journal, self.links, host.subscriptions)
        self.scoring = Scoring(turn, journal, self.links, self.incidents)
        self.windows = Windows(turn, journal, self.scoring)
        self.feed = Feed(turn, journal, self.samples, self.links, self.incidents, self.scoring)
        self.retention = Retention(turn, journal, self.incidents)
        self.revision = UNSTORED
        self._revisions = itertools.count(random_id())
        # Whether another process has lately written this network too.
        self.contended = False

    @property
    def is_tally_due(self) -> bool:
        windows = self.journal.state.position - self.turn.summary.tallied
        return windows * len(self.journal.roster.names) >= usage.MOST_UNTALLIED

    def configure(self, given: Mapping[str, Any], links: list[str] | None) -> None:
        """Change the given, valid settings. Active links that `links` leaves out are retired."""
        has_data = self.turn.summary.latest_time is not None or not self.samples.is_empty
        changed = self.journal.check_settings(given, has_data)
        if links is not None:
            self.links.set_active(links)
        if changed:
            self.journal.append("settings", changed)
        # Loading would parse the batches that format 2 stored under the new selection.
        self.samples.must_fold |= "selection" in changed

    def catch_up(self, row: Record) -> None:
        """Take in what was stored after this monitor's revision. An upgrade leaves changes to be stored."""
        summary = self.turn.summary = Summary.from_bytes(row.summary)
        reason = self.journal.catch_up(row)
        self.samples.catch_up(self.journal.settings, summary.sample_sequence, summary.sample_folds)
        self.links.inventory.catch_up(summary.inventory)
        self.incidents.catch_up()
        self._stand_at(row.revision)
        if reason:
            self.scoring.relearn(reason, row.last_time)

    def finish(self) -> Changes:
        """The writes of the operation that has just run."""
        changes, revision = self.turn.changes, next(self._revisions)
        self.incidents.put()
        self.journal.put(revision)
        self.samples.put(changes)
        self.links.inventory.put(changes)
        changes.head = self._head(revision)
        self._stand_at(revision)
        return changes

    def _stand_at(self, revision: int) -> None:
        self.revision = revision
        self.turn.begin(revision)
        self.journal.note_stored()

    def _head(self, revision: int) -> Values:
        turn, summary, samples = self.turn, self.turn.summary, self.samples
        summary.sample_sequence, summary.sample_folds = samples.sequence, samples.folds
        summary.dropped, summary.loss_examples = samples.dropped, samples.examples
        summary.inventory = self.links.inventory.mark
        is_due = self.retention.is_due or self.is_tally_due
        chores_at = summary.backlog.due_at if summary.backlog else 0.0 if is_due else None
        return {
            "id": turn.reader.network_id,
            "name": turn.name,
            "revision": revision,
            "position": self.journal.state.position,
            "last_time": self.journal.detector.last_time,
            "close_at": samples.assembler.deadline,
            "refit_at": summary.refit_at,
            "summary": orjson.dumps(summary),
            "chores_at": chores_at,
            "failure": turn.failure,
            "samples_taken": samples.sequence,
        }
