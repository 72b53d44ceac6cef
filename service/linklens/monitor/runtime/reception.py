"""Reads the requests of one network's feed, and notices if they yield no link."""

import json
import logging
import math
from contextlib import suppress
from typing import NamedTuple

from linklens.ingest.protocols.advice import Advice, advise, passed_over
from linklens.ingest.protocols.batch import Batch, check_span
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples, key_part
from linklens.monitor.errors import REFUSALS, MalformedError
from linklens.monitor.intake.sample_buffer import Parsed
from linklens.monitor.log.profile import stored_profile
from linklens.monitor.summary import Summary
from linklens.store import batches, reader
from linklens.store.batches import Arrival, Edition
from linklens.store.database import Database

logger = logging.getLogger(__name__)

# A feed yields no link if none has come for so long, which is three slow polls. That is logged as often.
_BARREN_SECONDS = 900
# Looking for a collector's series costs a second reading, so only a request now and then gets it.
_LOOK_SECONDS = 10


class _Terms(NamedTuple):
    edition: Edition | None
    selection: Selection
    window_seconds: int


class Reception:
    """`advice` is kept only here, because series that are no links must not reach the database."""

    def __init__(self, database: Database, name: str) -> None:
        self.advice: Advice | None = None
        self._database, self._name = database, name
        self._terms: _Terms | None = None
        self._link_at = self._advised_at = self._looked_at = -math.inf
        self._warned_of: Selection | None = None

    def parse(self, batch: Batch, now: float, is_retry: bool) -> tuple[Parsed, Arrival]:
        """By the settings as last seen. If they have changed, the store refuses the result."""
        terms = self._terms = self._terms if self._terms and not is_retry else self._read_terms()
        try:
            samples = batch.parse(terms.selection, now)
        except REFUSALS:
            raise
        except ValueError as error:
            raise MalformedError(f"body: {error}") from error
        check_span(samples, terms.window_seconds)
        if Drop.NOT_SELECTED in samples.dropped and not terms.selection.reads_collectors:
            self._warn_of_collectors(batch, terms.selection, now)
        data = samples.to_bytes()
        return Parsed(samples, now, len(data)), Arrival(self._name, terms.edition, now, data)

    def is_barren(self, samples: Samples, now: float) -> bool:
        """Take note of a request that was stored."""
        if Drop.PRECISION in samples.dropped:
            # No rule for the selection would help.
            return False
        if not all(map(key_part, samples.series)):
            self._link_at, self.advice = now, None
        return abs(now - self._link_at) >= _BARREN_SECONDS

    def advise(self, batch: Batch, now: float) -> None:
        best, terms = self.advice, self._terms or self._read_terms()
        with suppress(ValueError):
            found = advise(batch, now, best is None, terms.selection)
            if found and (best is None or found.fit > best.fit):
                self.advice, self._advised_at = found, -math.inf
        if (advice := self.advice) and abs(now - self._advised_at) >= _BARREN_SECONDS:
            self._advised_at = now
            logger.warning(
                "%s gets samples, but no link, from series such as %s. To read them, set %s",
                *(self._name, " and ".join(advice.examples), json.dumps(advice.settings)),
            )

    def _warn_of_collectors(self, batch: Batch, selection: Selection, now: float) -> None:
        if selection == self._warned_of or abs(now - self._looked_at) < _LOOK_SECONDS:
            return
        self._looked_at = now
        with suppress(ValueError):
            if link := passed_over(batch, now, selection):
                self._warned_of = selection
                logger.warning(
                    "%s passes over links such as %r, because selection.metrics replaces the collectors. "
                    "To read them too, move its rules to extra_metrics",
                    *(self._name, link),
                )

    def _read_terms(self) -> _Terms:
        database, name = self._database, self._name
        with database.read():
            row, settings = reader.find_network(database, name), stored_profile(database, name).settings
            self._link_at = (row and Summary.from_bytes(row.summary).received_at) or -math.inf
            return _Terms(batches.edition_of(database, name), settings.selection, settings.window_seconds)
