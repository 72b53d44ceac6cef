"""The samples of a network's open windows, kept in step with their stored copy."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.counters.naming import Naming
from linklens.ingest.counters.readings import NO_READINGS
from linklens.ingest.facts import PortSeries, Report
from linklens.ingest.limits import MAX_SECONDS_AHEAD, MAX_SERIES
from linklens.ingest.protocols.batch import Batch
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import TO_BE_MENDED, Drop, Samples
from linklens.monitor.settings import NetworkSettings
from linklens.store import arrays, tables
from linklens.store.changes import Changes
from linklens.store.reader import NetworkReader, Record

logger = logging.getLogger(__name__)

# Loading a network repeats the stored batches, so they are folded into one state now and then.
_MOST_BATCHES, _MOST_BYTES = 1000, 32 << 20
# For so many series. The state of more takes longer to write, so they fold no sooner after as many polls.
_SERIES = 50_000
# A fault that lasts is logged this often.
_LOG_SECONDS = 600


class Parsed(NamedTuple):
    """A batch whose stored row has `size` bytes."""

    samples: Samples
    received_at: float
    size: int

    @property
    def weight(self) -> int:
        """About how many bytes it holds in memory."""
        return 2000 + 30 * len(self.samples) + 150 * len(self.samples.reports)


class SampleBuffer:
    """Stored as numbered rows: the assembler's state, which has no time, then each batch since.

    The batches after `sequence` wait to be taken in. A fold puts the state in the place of those before.
    `reports` has the latest of each series on a port since the last window, and is not stored.
    While it `is_empty`, the assembler is a blank one: the first batch settles the length of a window.
    """

    def __init__(self, reader: NetworkReader) -> None:
        self._reader = reader
        self._start_afresh()
        self._logged_at: dict[Drop, float] = {}
        self.reports: dict[PortSeries, Report] = {}
        self.folds = 0
        self.must_fold = False

    def _start_afresh(self) -> None:
        self.assembler, self.is_empty = Assembler(1), True
        self._batches = self._bytes = self.sequence = 0

    @property
    def dropped(self) -> dict[str, int]:
        return {str(why): count for why, count in self.assembler.dropped.items()}

    @property
    def examples(self) -> dict[str, tuple[str, int]]:
        return {str(why): (text, int(time)) for why, (text, time) in self.assembler.ledger.examples.items()}

    @property
    def naming(self) -> Naming:
        return self.assembler.series.naming

    def news_among(self, batch: Parsed) -> list[Report]:
        """Nearly every report repeats the last, and need be looked at only once a window."""
        # A report from the future would outrank every true one.
        latest, last = (batch.received_at + MAX_SECONDS_AHEAD) * 1000, self.reports.get
        changed = {each[0] for each in batch.samples.reports if last(each[0], (0, 0, None))[2] != each[2]}
        return (
            [each for each in batch.samples.reports if each[0] in changed and each[1] <= latest]
            if changed
            else []
        )

    def note(self, news: list[Report]) -> None:
        if len(self.reports) > MAX_SERIES:
            self.reports.clear()
        self.reports.update((each[0], each) for each in news)

    def losses_to_log(self, now: float) -> list[tuple[Drop, str]]:
        """Those of this moment that need mending, and that have not been logged lately."""
        due = [
            (reason, example.text)
            for reason, example in self.assembler.ledger.examples.items()
            if example.time == now
            and reason in TO_BE_MENDED
            and abs(now - self._logged_at.get(reason, math.inf)) >= _LOG_SECONDS
        ]
        self._logged_at.update((reason, now) for reason, _ in due)
        return due

    def is_due(self, settings: NetworkSettings, now: float) -> bool:
        """A new grace period only applies from a fold on, so that loading repeats the batches exactly."""
        has_new_grace = self.assembler.grace_seconds != settings.grace_seconds
        return not self.is_empty and (self.assembler.ready(now) or self.is_full or has_new_grace)

    @property
    def is_full(self) -> bool:
        share = max(self._batches / _MOST_BATCHES, self._bytes / _MOST_BYTES)
        return share >= max(len(self.assembler.series) / _SERIES, 1)

    def newest(self) -> int:
        """The number of the last batch that is stored."""
        column = tables.samples.c.sequence
        rows = self._reader.rows(tables.samples, columns=["sequence"], order=column.desc(), limit=1)
        return int(rows[0].sequence) if rows else 0

    def waiting(self, through: int) -> Sequence[Record]:
        """The number and time of the next batches to be taken in."""
        column, shown = tables.samples.c.sequence, ("sequence", "received_at")
        rest = column.between(self.sequence + 1, through)
        return self._reader.rows(tables.samples, rest, columns=shown, order=column, limit=_MOST_BATCHES)

    def read(self, row: Record, selection: Selection, at_hand: Mapping[int, Parsed]) -> Parsed | None:
        """A waiting batch. The process that stored it has parsed it already."""
        parsed = at_hand.get(row.sequence)
        if parsed and parsed.received_at == row.received_at:
            return parsed
        # Its reports come from series that cannot be matched with those at hand.
        self.reports.clear()
        (stored,) = self._reader.rows(tables.samples, tables.samples.c.sequence == row.sequence)
        return _parse(stored, selection)

    def set_aside(self, row: Record, cause: str, selection: Selection, changes: Changes) -> Parsed:
        """Replace a waiting batch by the count of its samples, and the reason why they are lost."""
        lost = batch.samples if (batch := self.read(row, selection, {})) else None
        samples = Samples([], *NO_READINGS, examples={Drop.SET_ASIDE: cause})
        samples.dropped[Drop.SET_ASIDE] = len(lost) + len(lost.reports) if lost is not None else 1
        data = samples.to_bytes()
        changes.update(tables.samples, {"data": data}, tables.samples.c.sequence == row.sequence)
        return Parsed(samples, row.received_at, len(data))

    def take(self, sequence: int, batch: Parsed | None, settings: NetworkSettings) -> list[Report]:
        """Returns the descriptions that the labels give."""
        self.sequence = sequence
        if batch is None:
            return []
        self._batches, self._bytes = self._batches + 1, self._bytes + batch.size
        if self.is_empty:
            self.assembler = Assembler(settings.window_seconds, settings.grace_seconds)
            self.is_empty, self.must_fold = False, True
        return self.assembler.add(batch.samples, batch.received_at)

    def put(self, changes: Changes) -> None:
        """If a fold is due, write the one row that replaces all that were taken in."""
        if self.must_fold and not self.is_empty:
            data = arrays.pack(self.assembler.to_arrays(), compressed=True)
            changes.delete(tables.samples, tables.samples.c.sequence <= self.sequence)
            changes.put(tables.samples, {"sequence": self.sequence, "received_at": None, "data": data})
            self._batches, self._bytes, self.folds = 0, 0, self.folds + 1
        self.must_fold = False

    def catch_up(self, settings: NetworkSettings, through: int, folds: int) -> None:
        self.reports.clear()
        if folds != self.folds:
            self._start_afresh()
        column = tables.samples.c.sequence
        new = column > self.sequence, column <= through
        for row in self._reader.rows(tables.samples, *new, order=column) if through > self.sequence else ():
            if row.received_at is not None:
                self.take(row.sequence, _parse(row, settings.selection), settings)
                continue
            with _skipping_damage():
                self.assembler, self.is_empty = Assembler.from_arrays(arrays.unpack(row.data)), False
        self.sequence, self.folds = through, folds


def _parse(row: Record, selection: Selection) -> Parsed | None:
    with _skipping_damage():
        # Formats 1 and 2 stored archives of arrays.
        if not row.data.startswith(arrays.ARCHIVE):
            samples = Samples.from_bytes(row.data)
        elif "body" in (stored := arrays.unpack(row.data)):
            samples = Batch.from_arrays(stored).parse(selection, row.received_at)
        else:
            samples = Samples.from_arrays(stored)
        return Parsed(samples, row.received_at, len(row.data))
    return None


@contextmanager
def _skipping_damage() -> Iterator[None]:
    """A gap in the open window does less harm than a network that cannot load."""
    try:
        yield
    except ValueError as error:
        logger.error("skipping stored samples of an open window: %s", error)
