"""Takes raw samples, and scores the windows that they complete."""

import logging
import math
from collections.abc import Callable

import numpy as np

from linklens.detect.settings import DAY
from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.limits import MAX_LINKS, MAX_SECONDS_AHEAD
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples
from linklens.ingest.table import Table
from linklens.monitor import links
from linklens.monitor.errors import REFUSALS, MalformedError
from linklens.monitor.incidents.early import page_early
from linklens.monitor.intake.arrangement import Block, arrange
from linklens.monitor.intake.windows import find_overlaps, follow_clock, record
from linklens.monitor.monitor import Monitor
from linklens.store import tables

logger = logging.getLogger(__name__)

Parser = Callable[[Selection], Samples]


def add_samples(monitor: Monitor, parse: Parser) -> tuple[Samples, bool]:
    """Store the samples that `parse` finds. Returns them, and whether `close_windows` is now due."""
    settings, buffer = monitor.settings, monitor.samples
    try:
        samples = parse(settings.selection)
    except REFUSALS:
        raise
    except ValueError as error:
        raise MalformedError(f"body: {error}") from error
    # A report from the future would outrank every true one.
    latest = (monitor.now + MAX_SECONDS_AHEAD) * 1000
    reports = buffer.news_among(report for report in samples.reports if report[1] <= latest)
    if len(samples) or samples.dropped:
        row, descriptions = buffer.add(samples, settings, monitor.now)
        monitor.changes.put(tables.samples, row)
        reports += descriptions
        _log_losses(monitor)
    if reports:
        version = monitor.inventory.version
        monitor.inventory.take(reports, buffer.naming)
        monitor.changes.is_dirty |= monitor.inventory.version != version
    if len(samples):
        monitor.summary.received_at = monitor.now
    return samples, _is_due_or_watched(monitor)


def close_windows(monitor: Monitor) -> bool:
    """Score a bounded number of the windows that need wait no longer. Returns whether more are due."""
    if not monitor.samples.is_due(monitor.settings, monitor.now):
        return False
    assembler = monitor.samples.assembler(monitor.settings)
    assembler.grace_seconds = monitor.settings.grace_seconds
    _tell_apart(monitor, assembler)
    table = assembler.close(monitor.now, monitor.inventory.limits)
    if len(table.times):
        _set_unit(monitor)
        _record(monitor, assembler, table)
        monitor.samples.reports.clear()
    _log_losses(monitor)
    monitor.changes.delete(tables.samples)
    monitor.changes.put(tables.samples, monitor.samples.fold(monitor.settings))
    return _is_due_or_watched(monitor)


def _is_due_or_watched(monitor: Monitor) -> bool:
    """Whether windows are due. If none is, the last polls are the newest that is known, and may page."""
    is_due = monitor.samples.is_due(monitor.settings, monitor.now)
    if not is_due:
        page_early(monitor)
    return is_due


def _tell_apart(monitor: Monitor, assembler: Assembler) -> None:
    if not (names := assembler.tell_apart(monitor.links.columns, monitor.now)):
        return
    logger.warning(
        "%s keeps %d links apart from others of the same name, because their readings disagree: %s",
        *(monitor.name, len(names), ", ".join(map(repr, names[:10]))),
    )
    # What was said of these ports went to the name that they shared.
    descriptions = assembler.descriptions(range(len(assembler.series)))
    monitor.inventory.forget(set(filter(None, map(monitor.samples.naming.shared_name, names))))
    monitor.inventory.take([*descriptions, *monitor.samples.reports.values()], monitor.samples.naming)


def _record(monitor: Monitor, assembler: Assembler, table: Table) -> None:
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
    assembler.ledger.note(Drop.TOO_MANY_LINKS, int(np.isfinite(homeless).sum()), example, monitor.now)
    assembler.ledger.note(Drop.DUPLICATE, int(np.isfinite(repeated).sum()), None, monitor.now)
    if last_time and table.times[-1] // DAY > last_time // DAY:
        monitor.inventory.forget_all_but([*monitor.links.names, *links.fed_links(monitor)])


def _log_losses(monitor: Monitor) -> None:
    for reason, example in monitor.samples.losses_to_log(monitor.now):
        logger.warning(
            "%s drops samples as %s, such as %r. %s", monitor.name, reason, example, reason.explanation
        )


def _set_unit(monitor: Monitor) -> None:
    settings = monitor.settings
    if settings.unit is None and all(rule.kind == "octets" for rule in settings.selection.metrics):
        monitor.log("settings", {"unit": "bit/s"})
