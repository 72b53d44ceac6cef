"""The samples of a network's open windows, kept in step with their stored copy."""

import logging

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.samples import Samples
from linklens.monitor.settings import NetworkSettings
from linklens.store import arrays, tables
from linklens.store.reader import NetworkReader
from linklens.store.upsert import Values

logger = logging.getLogger(__name__)

# Loading a network repeats the stored batches, so they are folded into one state now and then.
_MOST_BATCHES = 1000


class SampleBuffer:
    """Stored as numbered rows: the assembler's state, which has no time, then each batch since."""

    def __init__(self, reader: NetworkReader) -> None:
        self._reader = reader
        self._assembler: Assembler | None = None
        self._batches = 0
        self.sequence = 0

    @property
    def is_empty(self) -> bool:
        return self._assembler is None

    @property
    def deadline(self) -> float | None:
        return self._assembler.deadline if self._assembler else None

    @property
    def dropped(self) -> dict[str, int]:
        return {str(why): count for why, count in self._assembler.dropped.items()} if self._assembler else {}

    def assembler(self, settings: NetworkSettings) -> Assembler:
        if self._assembler is None:
            self._assembler = Assembler(settings.window_seconds, settings.grace_seconds)
        return self._assembler

    def is_due(self, settings: NetworkSettings, now: float) -> bool:
        """A new grace period only applies from a fold on, so that loading repeats the batches exactly."""
        assembler = self._assembler
        return assembler is not None and (
            assembler.ready(now)
            or self._batches >= _MOST_BATCHES
            or assembler.grace_seconds != settings.grace_seconds
        )

    def add(self, samples: Samples, settings: NetworkSettings, now: float) -> Values:
        """Returns the row to store."""
        is_first = self.is_empty
        self._take(samples, settings, now)
        if is_first:
            return self.fold(settings)
        self.sequence += 1
        return {"sequence": self.sequence, "received_at": now, "data": arrays.pack(samples.to_arrays())}

    def fold(self, settings: NetworkSettings) -> Values:
        """The one row that replaces all others."""
        self._batches = 0
        self.sequence += 1
        return {
            "sequence": self.sequence,
            "received_at": None,
            "data": arrays.pack(self.assembler(settings).to_arrays()),
        }

    def catch_up(self, settings: NetworkSettings, through: int) -> None:
        if through == self.sequence:
            return
        column = tables.samples.c.sequence
        for row in self._reader.rows(tables.samples, column > self.sequence, column <= through, order=column):
            try:
                if row.received_at is None:
                    self._assembler, self._batches = None, 0
                    self._assembler = Assembler.from_arrays(arrays.unpack(row.data))
                else:
                    self._take(Samples.from_arrays(arrays.unpack(row.data)), settings, row.received_at)
            except ValueError as error:
                # A gap in the open window does less harm than a network that cannot load.
                logger.error("skipping stored samples of an open window: %s", error)
        self.sequence = through

    def _take(self, samples: Samples, settings: NetworkSettings, now: float) -> None:
        self.assembler(settings).add(samples, now)
        self._batches += 1
