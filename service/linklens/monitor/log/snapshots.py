"""Saves a network's state now and then, so that loading it replays only the end of the log."""

import itertools
import logging
import threading
from collections.abc import Iterator
from functools import partial

import numpy as np
from sqlalchemy import func, select

from linklens.detect import saved
from linklens.detect.roster import Roster
from linklens.monitor.log.profile import Profile
from linklens.monitor.log.state import ModelState
from linklens.monitor.summary import Summary
from linklens.store import parts, tables
from linklens.store.changes import Changes
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.reader import NetworkReader, Record, fetch

logger = logging.getLogger(__name__)

# A restart replays at most this many windows, whatever the length of the history.
SNAPSHOT_INTERVAL = 1024
# That of a wide network has hundreds of megabytes. In parts, it holds up no other writer for long.
_PART_BYTES = 2 << 20
# From about 2,000 links on, loading takes long enough to be noticed.
_MANY_PARTS = 16
# A replay of fewer values is over in a tenth of a second.
_MANY_VALUES = 250_000


def slowest_to_load(database: Database, most: int) -> list[str]:
    """The networks with a large snapshot, the largest first."""
    name, count = tables.networks.c.name, func.count()
    query = select(name).join(tables.snapshots, tables.snapshots.c.network_id == tables.networks.c.id)
    query = query.group_by(name).having(count >= _MANY_PARTS).order_by(count.desc()).limit(most)
    return [row.name for row in fetch(database, query)]


def is_far_behind(state: ModelState, summary: Summary) -> bool:
    """Whether the replay from the snapshot would be noticed."""
    return (state.position - summary.snapshot_position) * len(state.detector.roster.active) >= _MANY_VALUES


class Snapshots:
    def __init__(self, stopping: threading.Event) -> None:
        self.is_due = False
        self._stopping = stopping

    def catch_up(self, state: ModelState, network: Record, summary: Summary) -> ModelState | None:
        """The state at the position of the network's row, or None if it must be learned from the windows.

        It may be `state` itself, moved on.
        """
        if summary.detector != saved.DETECTOR:
            return None
        for begin in (partial(self._newest, summary), self._blank):
            try:
                caught_up = begin(state)
                if caught_up.position or summary.replayable:
                    caught_up.replay(network.position)
                    if caught_up.detector.last_version == summary.newest_model_version:
                        return caught_up
            except (StoreUnavailableError, MemoryError):
                raise
            except Exception as error:
                logger.warning(
                    "rebuilding the snapshot of %s from its stored windows: %r", network.name, error
                )
            self.is_due = True
        return None

    def put_if_due(self, state: ModelState, summary: Summary, changes: Changes, revision: int) -> None:
        """Its parts count only once the summary names their revision."""
        if not self.is_due and state.position - summary.snapshot_position < SNAPSHOT_INTERVAL:
            return
        self.is_due, summary.snapshot_revision, summary.snapshot_position = False, revision, state.position
        profile = np.frombuffer(state.profile.model_dump_json().encode(), np.uint8)
        data = parts.split(state.to_arrays() | {"profile": profile}, _PART_BYTES)
        rows = [{"revision": revision, "part": part, "arrays": each} for part, each in enumerate(data)]
        old = state.reader.rows(tables.snapshots, columns=("revision", "part"))
        changes.replace_in_steps(tables.snapshots, [row._asdict() for row in old], rows)

    def _newest(self, summary: Summary, state: ModelState) -> ModelState:
        if summary.snapshot_position <= state.position:
            return state
        stored = parts.join(_stored_parts(state.reader, summary.snapshot_revision))
        profile = Profile.model_validate_json(stored["profile"].tobytes())
        return ModelState(state.reader, self._stopping, profile, stored, summary.snapshot_position)

    def _blank(self, state: ModelState) -> ModelState:
        return ModelState(state.reader, self._stopping, Profile(), Roster())


def _stored_parts(reader: NetworkReader, revision: int) -> Iterator[bytes]:
    columns = tables.snapshots.c
    for part in itertools.count():
        if not (row := reader.row(tables.snapshots, columns.revision == revision, columns.part == part)):
            return
        yield row.arrays
