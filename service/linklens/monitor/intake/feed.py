"""Takes raw samples, and scores the windows that they complete."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Floats
from linklens.detect.settings import DAY
from linklens.ingest.counters.series_table import SeriesTable
from linklens.ingest.facts import Report
from linklens.ingest.samples import OCTETS, Drop, Samples
from linklens.ingest.table import Table
from linklens.monitor.incidents.casebook import Casebook
from linklens.monitor.intake.arrangement import Block, arrange, have_room
from linklens.monitor.intake.sample_buffer import Parsed, SampleBuffer
from linklens.monitor.intake.scoring import Scoring
from linklens.monitor.intake.windows import find_overlaps
from linklens.monitor.links import Links
from linklens.monitor.log.journal import Journal
from linklens.monitor.maintenance import Maintenance
from linklens.monitor.turn import Turn
from linklens.naming.units import BITS_PER_SECOND, conversion, per_bit, readable

logger = logging.getLogger(__name__)

# Batches that came so close together are looked at together.
_MOMENT_SECONDS = 1.0
# A feed that waits for a slow sender has at most so many windows open that are still news.
_OPEN_WINDOWS = 3
# The nearest other unit, B/s, is 8 times off. Without a forecast, the hour of the day may explain as much.
_OFF_FORECAST, _OFF_LAST_VALUE = 4, 100
_NEARLY_ALL = 0.75
_OTHER_UNIT = (
    "The history is not in the feed's bit/s, so a maintenance period keeps it from being learned. "
    "Delete that, and import again with --unit and --replace."
)


class Taken(NamedTuple):
    """`number` is that of the last batch taken in. Unless `due_at` is None, `close_windows` must follow."""

    number: int
    through: int
    due_at: float | None


class Feed:
    def __init__(
        self,
        turn: Turn,
        journal: Journal,
        samples: SampleBuffer,
        links: Links,
        incidents: Casebook,
        scoring: Scoring,
    ) -> None:
        self._turn, self._journal, self._samples = turn, journal, samples
        self._links, self._incidents, self._scoring = links, incidents, scoring

    def take_batches(self, parsed: Mapping[int, Parsed], through: int | None) -> Taken:
        """Take in the stored batches of one moment, as of the time at which they came.

        It takes none after the number `through`, which by default is the newest.
        """
        settings, buffer = self._journal.settings, self._samples
        through = buffer.newest() if through is None else through
        waiting, now = buffer.waiting(through), None
        for row in waiting:
            if abs(row.received_at - waiting[0].received_at) >= _MOMENT_SECONDS:
                break
            batch = buffer.read(row, settings.selection, parsed)
            news = buffer.news_among(batch) if batch else []
            if batch and now is not None and self._must_close_before(batch.samples, bool(news), now):
                break
            self._turn.changes.is_dirty, now = True, row.received_at
            descriptions = buffer.take(row.sequence, batch, settings)
            if batch:
                self._take_news(batch, news, descriptions)
        due_at = now if now is not None and self._is_due_or_watched(now) else None
        return Taken(buffer.sequence, through if waiting else 0, due_at)

    def take_next(self, parsed: Mapping[int, Parsed], set_aside_for: str | None = None) -> Taken:
        """Take in one batch alone, after a failure. Given its cause, the batch's samples are left out."""
        buffer, selection = self._samples, self._journal.settings.selection
        through = newest = buffer.newest()
        for row in buffer.waiting(newest)[:1]:
            through, self._turn.failure = row.sequence, None
            if set_aside_for:
                parsed = {row.sequence: buffer.set_aside(row, set_aside_for, selection, self._turn.changes)}
        taken = self.take_batches(parsed, through)
        return taken._replace(through=taken.through and newest)

    def close_windows(self, at: float | None = None) -> bool:
        """Score a bounded number of the windows that need wait no longer. Returns whether more are due.

        Series are judged overdue as of the time `at`, or else by the clock, but never while a batch waits.
        """
        buffer, now = self._samples, self._turn.now if at is None else at
        if not buffer.is_due(self._journal.settings, now) or (
            at is None and buffer.newest() > buffer.sequence
        ):
            return False
        assembler = buffer.assembler
        assembler.grace_seconds = self._journal.settings.grace_seconds
        self._tell_apart(now)
        # Closing may forget series that these windows hold.
        series, table = assembler.series, assembler.close(now, self._ports)
        if len(table.times):
            if self._lacks_unit():
                self._adopt_unit(table)
            self._record(table, self._factors(series, table.links), now)
            buffer.reports.clear()
        self._log_losses(now)
        buffer.must_fold = True
        buffer.put(self._turn.changes)
        return self._is_due_or_watched(now)

    def _ports(self, links: Collection[str]) -> NDArray[np.void]:
        """With what each link last carried, or should now. A 32-bit counter may be unable to show that."""
        ports, settings = self._links.inventory.limits(links).copy(), self._journal.settings
        if np.isnan(ports["speed"]).any() and (last_time := self._journal.detector.last_time):
            loads = np.fmax(*self._stored_loads(links, last_time + settings.window_seconds))
            ports["carries"] = loads / per_bit(settings.unit) / 8000
        return ports

    def _stored_loads(self, links: Collection[str], time: int) -> Floats:
        """Two rows: what the links last carried, and what they should at this time. NaN if unknown."""
        inventory, width = self._links.inventory, len(self._journal.roster.names)
        loads = np.full((2, width + 1), np.nan)
        if newest := self._links.newest_window():
            loads[0, :width] = inventory.absences.last_values(newest.values, width)
        if outlook := self._journal.detector.outlook(time):
            loads[1, :width] = outlook.expected
        return loads[:, inventory.columns_of(links)]

    def _must_close_before(self, samples: Samples, has_news: bool, now: float) -> bool:
        buffer = self._samples
        can_wait = not (buffer.is_full or has_news) and buffer.assembler.can_wait_for(samples)
        return not can_wait and buffer.is_due(self._journal.settings, now)

    def _take_news(self, batch: Parsed, news: list[Report], descriptions: list[Report]) -> None:
        if news or descriptions:
            self._samples.note(news)
            self._links.inventory.take(news + descriptions, self._samples.naming)
        self._note_arrival(batch)
        self._log_losses(batch.received_at)

    def _note_arrival(self, batch: Parsed) -> None:
        """Samples pass for usable until the window that they should give is overdue."""
        summary, settings, now = self._turn.summary, self._journal.settings, batch.received_at
        if summary.received_at is None or abs(now - (summary.heard_at or 0)) > summary.patience:
            summary.awaited_since = now
        summary.heard_at = now
        wait = settings.window_seconds + self._samples.assembler.grace
        if len(batch.samples) and now - summary.awaited_since <= wait:
            self._count_as_usable()

    def _count_as_usable(self) -> None:
        summary = self._turn.summary
        summary.received_at = summary.heard_at or self._turn.now
        summary.dropped_before = self._samples.dropped

    def _is_due_or_watched(self, now: float) -> bool:
        """Whether windows are due. If none is, the last polls are the newest that is known, and may page."""
        is_due = self._samples.is_due(self._journal.settings, now)
        if not is_due:
            self._glance()
        return is_due

    def _glance(self) -> None:
        """Show the pager the polls of the windows that are still open. No model sees them."""
        settings, last_time = self._journal.settings, self._journal.detector.last_time
        if last_time is None or self._samples.is_empty:
            return
        assembler, seconds = self._samples.assembler, settings.window_seconds
        links = assembler.series.links
        columns, factors = self._links.inventory.columns_of(links), self._factors(assembler.series, links)
        polls = assembler.last_polls()
        last = polls.moved(columns, factors)
        newest = int(last.end.max(initial=0)) // seconds * seconds
        times = np.arange(
            max(last_time + seconds, newest - _OPEN_WINDOWS * seconds + seconds), newest + 1, seconds
        )
        if not times.size or (evidence := self._journal.state.observer.glance(times)) is None:
            return
        if self._lacks_unit() and self._unit_mismatch(list(links), polls.rate, newest):
            return
        if (suspects := self._incidents.pager.suspects(evidence, self._links.rules, last)).size:
            own = np.flatnonzero(np.isin(columns, suspects))
            last = last.revised(assembler.recent_polls(own, self._ports).moved(columns, factors))
        self._incidents.follow(replace(evidence, polls=last), imported=False)

    def _tell_apart(self, now: float) -> None:
        assembler = self._samples.assembler
        if not (names := assembler.tell_apart(self._journal.roster.columns, now)):
            return
        logger.warning(
            "%s keeps %d links apart from others of the same name, because their readings disagree: %s",
            *(self._turn.name, len(names), ", ".join(map(repr, names[:10]))),
        )
        # What was said of these ports went to the name that they shared.
        descriptions = assembler.descriptions(range(len(assembler.series)))
        self._links.inventory.forget(set(filter(None, map(self._samples.naming.shared_name, names))))
        self._links.inventory.take([*descriptions, *self._samples.reports.values()], self._samples.naming)

    def _record(self, table: Table, factors: Floats, now: float) -> None:
        roster, last_time = self._journal.roster, self._journal.detector.last_time
        columns = self._links.inventory.columns_of(table.links)
        if (columns < 0).all() and roster.active and last_time:
            logger.warning(
                "%s: the feed's links, such as %r, are none of the stored ones, such as %r. "
                "`linklens networks match-links %s` shows which may be the same",
                *(self._turn.name, table.links[0], roster.active[0], self._turn.name),
            )
        fits = have_room(roster, columns)
        names = [name for name, kept in zip(table.links, fits, strict=True) if kept]
        signals = {name: each[:, fits] for name, each in table.signals.items()}
        block = Block(names, table.times, (table.values * factors)[:, fits], signals=signals)
        self._scoring.follow_clock(table.times.item(-1))
        batch = arrange([block], self._journal.roster, table.window_seconds, math.inf)
        overlaps = find_overlaps(self._turn, table.times)
        columns = np.full(len(fits), -1)
        columns[fits] = batch.named or []
        polls = table.polls and table.polls.moved(columns, factors)
        rows = overlaps.other_rows(len(table.times))
        self._scoring.record(batch, rows, polls=polls)
        if np.isfinite(block.values[rows]).any():
            self._turn.summary.awaited_since = now
            self._count_as_usable()
        homeless, repeated = table.values[:, ~fits], block.values[list(overlaps.stored)]
        example = table.links[int(fits.argmin())]
        ledger = self._samples.assembler.ledger
        ledger.note(Drop.TOO_MANY_LINKS, int(np.isfinite(homeless).sum()), example, now)
        ledger.note(Drop.DUPLICATE, int(np.isfinite(repeated).sum()), None, now)
        if last_time and table.times[-1] // DAY > last_time // DAY:
            self._links.inventory.forget_all_but([*self._journal.roster.names, *self._links.fed])

    def _log_losses(self, now: float) -> None:
        for reason, example in self._samples.losses_to_log(now):
            logger.warning(
                "%s drops samples as %s, such as %r. %s", self._turn.name, reason, example, reason.explanation
            )

    def _lacks_unit(self) -> bool:
        settings = self._journal.settings
        return settings.unit is None and all(rule.kind == "octets" for rule in settings.selection.rules)

    def _adopt_unit(self, table: Table) -> None:
        """The feed is known to be in bit/s. A history that cannot be stays stored, but stops teaching."""
        mismatch = self._unit_mismatch(table.links, table.values[-1], table.times.item(-1))
        start, end = self._turn.summary.first_time, table.times.item(0)
        self._journal.append("settings", {"unit": BITS_PER_SECOND})
        if mismatch and start is not None and start < end:
            period = Maintenance(start=start, end=end, mute=False, note=_OTHER_UNIT)
            self._journal.add_maintenance(period)
            self._scoring.relearn("its history is in another unit", self._journal.detector.last_time)
            logger.warning("%s: %s. %s", self._turn.name, mismatch, _OTHER_UNIT)

    def _unit_mismatch(self, links: Sequence[str], fed: Floats, time: int) -> str | None:
        """An example, if nearly all links say that the history is not in bit/s."""
        last, expected = self._stored_loads(links, time)
        stored, most = (last, _OFF_LAST_VALUE) if np.isnan(expected).all() else (expected, _OFF_FORECAST)
        busy = np.flatnonzero((stored > 0) & (fed > 0))
        ratios = fed[busy] / stored[busy]
        if not busy.size or max((ratios > most).mean(), (ratios < 1 / most).mean()) < _NEARLY_ALL:
            return None
        link = busy[ratios.argsort()[len(busy) // 2]]
        return (
            f"{links[link]} carries {readable(fed[link], BITS_PER_SECOND)}, "
            f"where its history has {readable(stored[link], None)}"
        )

    def _factors(self, series: SeriesTable, links: Collection[str]) -> Floats:
        """Octets come as bit/s. A network whose history is in another size of that keeps its unit."""
        factor = conversion(BITS_PER_SECOND, self._journal.settings.unit) or 1.0
        others = series.is_traffic & ~np.isin(series.meter, OCTETS)
        if factor == 1 or not others.any():
            return np.full(len(links), factor)
        names = {series.names[row] for row in np.flatnonzero(others)}
        return np.array([1.0 if link in names else factor for link in links])
