"""Reads the requests of one network's feed, and notices if they yield no link."""

import json
import logging
import math
from contextlib import suppress
from typing import NamedTuple

from linklens.ingest.protocols.advice import Advice, advise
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
        self._link_at = self._advised_at = -math.inf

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

    def _read_terms(self) -> _Terms:
        database, name = self._database, self._name
        with database.read():
            row, settings = reader.find_network(database, name), stored_profile(database, name).settings
            self._link_at = (row and Summary.from_bytes(row.summary).received_at) or -math.inf
            return _Terms(batches.edition_of(database, name), settings.selection, settings.window_seconds)
