"""Saves a network's detector now and then, so that loading it replays only the end of the log."""

import logging

import numpy as np

from linklens.arrays import nest
from linklens.detect.model import Model
from linklens.monitor.log.profile import Links, Profile
from linklens.monitor.log.state import ModelState, stored_model_arrays
from linklens.store import arrays, tables
from linklens.store.reader import NetworkReader, Record
from linklens.store.upsert import Values

logger = logging.getLogger(__name__)

# A restart replays at most this many windows, whatever the length of the history.
SNAPSHOT_INTERVAL = 1024


class Snapshots:
    """A snapshot names its model by version, because a wide model takes megabytes and is stored already."""

    def __init__(self) -> None:
        self.is_due = False
        self._position = 0
        # A model that a replay made may differ from the stored one, if retention has shortened the log.
        # And one that a rollback chose could not be made again, if the stored one were damaged.
        self._saved_in_full: Model | None = None

    def catch_up(self, state: ModelState, network: Record) -> ModelState:
        """The state at the position of the network's row. It may be `state` itself, moved on."""
        newer = state.reader.row(tables.snapshots, tables.snapshots.c.position > state.position)
        if newer is not None:
            self._position = newer.position
            try:
                state = self._restore(state.reader, network, newer)
            except (ValueError, KeyError) as error:
                logger.warning(
                    "rebuilding the snapshot of %s from its stored windows: %s", network.name, error
                )
                state, self.is_due = ModelState.empty(state.reader), True
        model = state.detector.model
        state.replay(network.position)
        if state.detector.model is not model:
            self._saved_in_full = state.detector.model
        return state

    def row_if_due(self, state: ModelState) -> Values | None:
        if not self.is_due and state.position - self._position < SNAPSHOT_INTERVAL:
            return None
        self.is_due, self._position = False, state.position
        saved, model = state.detector.to_arrays(), state.detector.model
        if state.detector.pinned:
            self._saved_in_full = model
        if model and model is not self._saved_in_full:
            self._saved_in_full = None
            saved = {name: array for name, array in saved.items() if not name.startswith("model.")}
            saved["model_version"] = np.array(model.version)
        return {"position": state.position, "arrays": arrays.pack(saved)}

    def _restore(self, reader: NetworkReader, network: Record, snapshot: Record) -> ModelState:
        saved = arrays.unpack(snapshot.arrays)
        if "model_version" in saved:
            saved |= nest("model", stored_model_arrays(reader, int(saved["model_version"])))
        links, profile = Links.from_bytes(network.links), Profile.model_validate_json(network.profile)
        state = ModelState(reader, links, profile, saved, snapshot.position)
        self._saved_in_full = None if "model_version" in saved else state.detector.model
        return state
