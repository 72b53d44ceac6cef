"""Takes raw samples, and scores the windows that they complete."""

import logging
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linklens.detect.settings import DAY
from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.facts import Report
from linklens.ingest.limits import MAX_LINKS, MAX_SECONDS_AHEAD
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples
from linklens.ingest.table import Table
from linklens.monitor import links
from linklens.monitor.incidents.early import page_early
from linklens.monitor.intake.arrangement import Block, arrange
from linklens.monitor.intake.sample_buffer import Parsed
from linklens.monitor.intake.windows import find_overlaps, follow_clock, record
from linklens.monitor.monitor import Monitor

logger = logging.getLogger(__name__)

# Batches that came so close together are looked at together.
_MOMENT_SECONDS = 1.0


class Taken(NamedTuple):
    """`number` is that of the last batch taken in. Unless `due_at` is None, `close_windows` must follow."""

    number: int
    through: int
    due_at: float | None
    selection: Selection


def take_batches(monitor: Monitor, parsed: Mapping[int, Parsed], through: int | None) -> Taken:
    """Take in the stored batches of one moment, as of the time at which they came.

    It takes none after the number `through`, which by default is the newest.
    """
    settings, buffer = monitor.settings, monitor.samples
    through = buffer.newest() if through is None else through
    waiting, now = buffer.waiting(through), None
    for row in waiting:
        if abs(row.received_at - waiting[0].received_at) >= _MOMENT_SECONDS:
            break
        batch = buffer.read(row, settings.selection, parsed)
        if batch and now is not None and _must_close_before(monitor, batch.samples, now):
            break
        monitor.changes.is_dirty, now = True, row.received_at
        descriptions = buffer.take(row.sequence, batch, settings)
        if batch:
            _take_news(monitor, batch, descriptions)
    due_at = now if now is not None and _is_due_or_watched(monitor, now) else None
    return Taken(buffer.sequence, through if waiting else 0, due_at, settings.selection)


def close_windows(monitor: Monitor, at: float | None = None) -> bool:
    """Score a bounded number of the windows that need wait no longer. Returns whether more are due.

    Series are judged overdue as of the time `at`, or else by the clock, but never while a batch waits.
    """
    buffer, now = monitor.samples, monitor.now if at is None else at
    if not buffer.is_due(monitor.settings, now) or (at is None and buffer.newest() > buffer.sequence):
        return False
    assembler = buffer.assembler(monitor.settings)
    assembler.grace_seconds = monitor.settings.grace_seconds
    _tell_apart(monitor, assembler, now)
    table = assembler.close(now, monitor.inventory.limits)
    if len(table.times):
        _set_unit(monitor)
        _record(monitor, assembler, table, now)
        buffer.reports.clear()
    _log_losses(monitor, now)
    buffer.must_fold = True
    buffer.put(monitor.changes)
    return _is_due_or_watched(monitor, now)


def _must_close_before(monitor: Monitor, samples: Samples, now: float) -> bool:
    buffer, settings = monitor.samples, monitor.settings
    if buffer.is_empty or (not buffer.is_full and buffer.assembler(settings).can_wait_for(samples)):
        return False
    return buffer.is_due(settings, now)


def _take_news(monitor: Monitor, batch: Parsed, descriptions: list[Report]) -> None:
    buffer, samples = monitor.samples, batch.samples
    # A report from the future would outrank every true one.
    latest = (batch.received_at + MAX_SECONDS_AHEAD) * 1000
    if reports := buffer.news_among(each for each in samples.reports if each[1] <= latest) + descriptions:
        monitor.inventory.take(reports, buffer.naming)
    if len(samples):
        monitor.summary.received_at = batch.received_at
    _log_losses(monitor, batch.received_at)


def _is_due_or_watched(monitor: Monitor, now: float) -> bool:
    """Whether windows are due. If none is, the last polls are the newest that is known, and may page."""
    is_due = monitor.samples.is_due(monitor.settings, now)
    if not is_due:
        page_early(monitor)
    return is_due


def _tell_apart(monitor: Monitor, assembler: Assembler, now: float) -> None:
    if not (names := assembler.tell_apart(monitor.links.columns, now)):
        return
    logger.warning(
        "%s keeps %d links apart from others of the same name, because their readings disagree: %s",
        *(monitor.name, len(names), ", ".join(map(repr, names[:10]))),
    )
    # What was said of these ports went to the name that they shared.
    descriptions = assembler.descriptions(range(len(assembler.series)))
    monitor.inventory.forget(set(filter(None, map(monitor.samples.naming.shared_name, names))))
    monitor.inventory.take([*descriptions, *monitor.samples.reports.values()], monitor.samples.naming)


def _record(monitor: Monitor, assembler: Assembler, table: Table, now: float) -> None:
    roster, last_time = monitor.links, monitor.detector.last_time
    is_new = np.array([monitor.inventory.current_name(name) not in roster.columns for name in table.links])
    if is_new.all() and roster.active and last_time:
        logger.warning(
            "%s: the feed's links, such as %r, are none of the stored ones, such as %r. "
            "`linklens networks match-links %s` shows which may be the same",
            *(monitor.name, table.links[0], roster.active[0], monitor.name),
        )
    fits = ~is_new | (is_new.cumsum() <= MAX_LINKS - len(roster.names))
    names = [name for name, kept in zip(table.links, fits, strict=True) if kept]
    block = Block(names, table.times, table.values[:, fits])
    follow_clock(monitor, table.times.item(-1))
    batch = arrange([block], monitor.links, table.window_seconds, math.inf)
    overlaps = find_overlaps(monitor, batch.times)
    record(monitor, batch, overlaps.other_rows(len(batch.times)))
    homeless, repeated = table.values[:, ~fits], block.values[list(overlaps.stored)]
    example = table.links[int(fits.argmin())]
    assembler.ledger.note(Drop.TOO_MANY_LINKS, int(np.isfinite(homeless).sum()), example, now)
    assembler.ledger.note(Drop.DUPLICATE, int(np.isfinite(repeated).sum()), None, now)
    if last_time and table.times[-1] // DAY > last_time // DAY:
        monitor.inventory.forget_all_but([*monitor.links.names, *links.fed_links(monitor)])


def _log_losses(monitor: Monitor, now: float) -> None:
    for reason, example in monitor.samples.losses_to_log(now):
        logger.warning(
            "%s drops samples as %s, such as %r. %s", monitor.name, reason, example, reason.explanation
        )


def _set_unit(monitor: Monitor) -> None:
    settings = monitor.settings
    if settings.unit is None and all(rule.kind == "octets" for rule in settings.selection.metrics):
        monitor.log("settings", {"unit": "bit/s"})
