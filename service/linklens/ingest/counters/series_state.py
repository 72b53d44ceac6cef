"""What is remembered of each series between its readings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Arrays, Flags, Integers, SavedArrays
from linklens.ingest.counters.arrivals import blank_arrivals
from linklens.ingest.counters.identity import AGREEMENT
from linklens.ingest.counters.memory import blank_memory
from linklens.ingest.counters.readings import GAP, NEVER
from linklens.ingest.counters.recent import blank_intervals

Records = NDArray[np.void]

# The time of the first reading, and what has been summed up of the open window.
_TALLY = np.dtype([("first", "i8"), ("covered_ms", "i8"), ("mean", "f8")])
# The outcome of the latest reading that was lost, or 0, and its time.
_LOSS = np.dtype([("outcome", "i1"), ("time", "i8")])


@dataclass
class SeriesState:
    """Each part is by the rows of the series table. `last` has the last few closed intervals of traffic."""

    memory: Records
    tally: Records
    arrivals: Records
    agreement: Records
    last: Records
    loss: Records

    @classmethod
    def blank(cls, count: int) -> SeriesState:
        return cls(
            blank_memory(count),
            np.array([(NEVER, 0, 0.0)], _TALLY).repeat(count),
            blank_arrivals(count),
            np.zeros(count, AGREEMENT),
            blank_intervals(count),
            np.array([(0, -1)], _LOSS).repeat(count),
        )

    def to_arrays(self, is_traffic: Flags) -> Arrays:
        return vars(self) | {"last": self.last[is_traffic]}

    @classmethod
    def from_arrays(cls, arrays: SavedArrays, is_traffic: Flags) -> SeriesState:
        """A part or a field that was not stored starts blank."""
        state = cls.blank(len(is_traffic))
        for part in vars(state).keys() & arrays.keys():
            for name in arrays[part].dtype.names or ():
                getattr(state, part)[name][is_traffic if part == "last" else ...] = arrays[part][name]
        return state

    def extended(self, count: int) -> SeriesState:
        parts = zip(vars(self).values(), vars(self.blank(count)).values(), strict=True)
        return SeriesState(*map(np.concatenate, parts))

    def only(self, kept: Flags) -> SeriesState:
        return SeriesState(*(part[kept] for part in vars(self).values()))

    def note_losses(self, series: NDArray[np.int32], times: Integers, outcomes: NDArray[np.integer]) -> None:
        lost = outcomes >= GAP
        self.loss["outcome"][series[lost]], self.loss["time"][series[lost]] = outcomes[lost], times[lost]
