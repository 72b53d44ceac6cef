"""Saves a network's state now and then, so that loading it replays only the end of the log."""

import logging
import threading

import numpy as np

from linklens.detect import saved
from linklens.detect.roster import Roster
from linklens.monitor.log.profile import Profile
from linklens.monitor.log.state import ModelState
from linklens.monitor.summary import Summary
from linklens.store import arrays, tables
from linklens.store.database import StoreUnavailableError
from linklens.store.reader import Record
from linklens.store.upsert import Values

logger = logging.getLogger(__name__)

# A restart replays at most this many windows, whatever the length of the history.
SNAPSHOT_INTERVAL = 1024


class Snapshots:
    def __init__(self, stopping: threading.Event) -> None:
        self.is_due = False
        self._stopping = stopping
        self.position = 0

    def catch_up(self, state: ModelState, network: Record, summary: Summary) -> ModelState | None:
        """The state at the position of the network's row, or None if it must be learned from the windows.

        It may be `state` itself, moved on.
        """
        if summary.detector != saved.DETECTOR:
            return None
        for begin in (self._newest, self._blank):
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

    def row_if_due(self, state: ModelState) -> Values | None:
        if not self.is_due and state.position - self.position < SNAPSHOT_INTERVAL:
            return None
        self.is_due, self.position = False, state.position
        profile = np.frombuffer(state.profile.model_dump_json().encode(), np.uint8)
        return {
            "position": state.position,
            "arrays": arrays.pack(state.detector.to_arrays() | {"profile": profile}),
        }

    def _newest(self, state: ModelState) -> ModelState:
        newer = state.reader.row(tables.snapshots, tables.snapshots.c.position > state.position)
        if newer is None:
            return state
        self.position, stored = newer.position, arrays.unpack(newer.arrays)
        profile = Profile.model_validate_json(stored["profile"].tobytes())
        return ModelState(state.reader, self._stopping, profile, stored, newer.position)

    def _blank(self, state: ModelState) -> ModelState:
        return ModelState(state.reader, self._stopping, Profile(), Roster())
