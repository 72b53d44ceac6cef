"""Takes raw samples, and scores the windows that they complete."""

import math
from collections.abc import Callable

import numpy as np

from linklens.ingest.limits import MAX_LINKS
from linklens.ingest.protocols.selection import Selection
from linklens.ingest.samples import Drop, Samples
from linklens.ingest.table import Table
from linklens.monitor.errors import REFUSALS, MalformedError
from linklens.monitor.intake.arrangement import Block, arrange
from linklens.monitor.intake.windows import find_overlaps, follow_clock, record
from linklens.monitor.monitor import Monitor
from linklens.store import tables

Parser = Callable[[Selection], Samples]


def add_samples(monitor: Monitor, parse: Parser) -> tuple[Samples, bool]:
    """Store the samples that `parse` finds. Returns them, and whether `close_windows` is now due."""
    settings = monitor.settings
    try:
        samples = parse(settings.selection)
    except REFUSALS:
        raise
    except ValueError as error:
        raise MalformedError(f"body: {error}") from error
    if len(samples) or samples.dropped:
        monitor.changes.put(tables.samples, monitor.samples.add(samples, settings, monitor.now))
    if len(samples):
        monitor.summary.received_at = monitor.now
    return samples, monitor.samples.is_due(settings, monitor.now)


def close_windows(monitor: Monitor) -> bool:
    """Score a bounded number of the windows that need wait no longer. Returns whether more are due."""
    if not monitor.samples.is_due(monitor.settings, monitor.now):
        return False
    assembler = monitor.samples.assembler(monitor.settings)
    assembler.grace_seconds = monitor.settings.grace_seconds
    table = assembler.close(monitor.now)
    if len(table.times):
        _set_unit(monitor)
        for reason, count in _record(monitor, table).items():
            if count:
                assembler.dropped[reason] += count
    monitor.changes.delete(tables.samples)
    monitor.changes.put(tables.samples, monitor.samples.fold(monitor.settings))
    return monitor.samples.is_due(monitor.settings, monitor.now)


def _record(monitor: Monitor, table: Table) -> dict[Drop, int]:
    """Returns how many values had no place."""
    is_new = np.array([name not in monitor.links.columns for name in table.links])
    fits = ~is_new | (is_new.cumsum() <= MAX_LINKS - len(monitor.links.names))
    names = [name for name, kept in zip(table.links, fits, strict=True) if kept]
    block = Block(names, table.times, table.values[:, fits])
    follow_clock(monitor, table.times.item(-1))
    batch = arrange([block], monitor.links, table.window_seconds, math.inf)
    overlaps = find_overlaps(monitor, batch.times)
    record(monitor, batch, overlaps.other_rows(len(batch.times)))
    return {
        Drop.TOO_MANY_LINKS: int(np.isfinite(table.values[:, ~fits]).sum()),
        Drop.DUPLICATE: int(np.isfinite(block.values[list(overlaps.stored)]).sum()),
    }


def _set_unit(monitor: Monitor) -> None:
    settings = monitor.settings
    if settings.unit is None and all(rule.kind == "octets" for rule in settings.selection.metrics):
        monitor.log("settings", {"unit": "bit/s"})
