"""The samples of a network's open windows, kept in step with their stored copy."""

import logging
import math
from collections.abc import Collection, Iterable

from linklens.ingest.counters.assembler import Assembler, News
from linklens.ingest.counters.naming import Naming
from linklens.ingest.facts import PortSeries, Report
from linklens.ingest.limits import MAX_SERIES
from linklens.ingest.samples import TO_BE_MENDED, Drop, Samples
from linklens.monitor.settings import NetworkSettings
from linklens.store import arrays, tables
from linklens.store.reader import NetworkReader
from linklens.store.upsert import Values

logger = logging.getLogger(__name__)

# Loading a network repeats the stored batches, so they are folded into one state now and then.
_MOST_BATCHES = 1000
# A fault that lasts is logged this often.
_LOG_SECONDS = 600


class SampleBuffer:
    """Stored as numbered rows: the assembler's state, which has no time, then each batch since.

    `reports` has the latest of each series on a port since the last window, and is not stored.
    """

    def __init__(self, reader: NetworkReader) -> None:
        self._reader = reader
        self._assembler: Assembler | None = None
        self._batches = 0
        self._logged_at: dict[Drop, float] = {}
        self.reports: dict[PortSeries, Report] = {}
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

    @property
    def examples(self) -> dict[str, tuple[str, int]]:
        examples = self._assembler.ledger.examples if self._assembler else {}
        return {str(why): (text, int(time)) for why, (text, time) in examples.items()}

    @property
    def links(self) -> Collection[str]:
        return self._assembler.series.links if self._assembler else ()

    @property
    def naming(self) -> Naming:
        return self._assembler.series.naming if self._assembler else Naming()

    def news_among(self, reports: Iterable[Report]) -> list[Report]:
        """Nearly every report repeats the last, and need be looked at only once a window."""
        latest, news = self.reports, []
        if len(latest) > MAX_SERIES:
            latest.clear()
        for report in reports:
            if (last := latest.get(report[0])) is None or last[2] != report[2]:
                latest[report[0]] = report
                news.append(report)
        return news

    def losses_to_log(self, now: float) -> list[tuple[Drop, str]]:
        """Those of this moment that need mending, and that have not been logged lately."""
        due = [
            (reason, example.text)
            for reason, example in (self._assembler.ledger.examples if self._assembler else {}).items()
            if example.time == now
            and reason in TO_BE_MENDED
            and abs(now - self._logged_at.get(reason, math.inf)) >= _LOG_SECONDS
        ]
        self._logged_at.update((reason, now) for reason, _ in due)
        return due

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

    def add(self, samples: Samples, settings: NetworkSettings, now: float) -> tuple[Values, list[Report]]:
        """Returns the row to store, and the descriptions that the labels give."""
        is_first = self.is_empty
        news = self._take(samples, settings, now)
        if is_first:
            return self.fold(settings), news.reports
        self.sequence += 1
        data = arrays.pack(samples.to_arrays(news.labelled))
        return {"sequence": self.sequence, "received_at": now, "data": data}, news.reports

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
        self.reports.clear()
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

    def _take(self, samples: Samples, settings: NetworkSettings, now: float) -> News:
        self._batches += 1
        return self.assembler(settings).add(samples, now)
