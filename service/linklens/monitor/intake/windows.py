"""Accepts windows from every source: posted, imported, or assembled from samples."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.settings import DAY
from linklens.monitor import links
from linklens.monitor.errors import ConflictError, RefusedError
from linklens.monitor.intake.arrangement import Arrangement, Block, arrange
from linklens.monitor.limits import CLOCK_TOLERANCE_SECONDS, MAX_VALUES_PER_BATCH
from linklens.monitor.monitor import Monitor
from linklens.monitor.times import iso
from linklens.store import tables
from linklens.store.arrays import observed_matrix
from linklens.store.reader import Record


class ImportResult(BaseModel):
    stored: int = Field(description="Windows at times that had none.")
    replaced: int = Field(description="Windows that took the place of other imported values.")
    skipped: int = Field(description="Windows that overlap stored ones.")
    needs_rebuild: bool = Field(description="Whether the model has yet to be rebuilt from the new history.")


class Overlaps(NamedTuple):
    """The rows of an arrangement whose time is not new."""

    stored: dict[int, Record]
    # The row that first had each repeated time.
    repeated: dict[int, int]

    def other_rows(self, count: int) -> list[int]:
        return [row for row in range(count) if row not in self.stored and row not in self.repeated]


def accept(monitor: Monitor, blocks: Sequence[Block]) -> list[bytes]:
    """Score posted windows, all or none. Returns a verdict for each, as JSON."""
    batch = _checked(monitor, blocks)
    overlaps = find_overlaps(monitor, batch.times)
    if not overlaps.stored and not overlaps.repeated:
        return record(monitor, batch, None)
    for row, stored in overlaps.stored.items():
        _require_same(monitor, batch, row, _values(stored, batch), "is already stored")
    _require_same_repeats(monitor, batch, overlaps)
    rows = overlaps.other_rows(len(batch.times))
    replies = dict(zip(rows, record(monitor, batch, rows), strict=True))
    replies |= {row: bytes(stored.verdict) for row, stored in overlaps.stored.items()}
    return [replies[overlaps.repeated.get(row, row)] for row in range(len(batch.times))]


def import_history(monitor: Monitor, blocks: Sequence[Block], replace: bool) -> ImportResult:
    """Store history. It never overwrites a live window, and its incidents page nobody."""
    batch = _checked(monitor, blocks)
    overlaps = find_overlaps(monitor, batch.times)
    _require_same_repeats(monitor, batch, overlaps)
    new = overlaps.other_rows(len(batch.times))
    replaced = [
        row
        for row, stored in overlaps.stored.items()
        if replace and stored.imported and _differences(batch.values[row], _values(stored, batch)).any()
    ]
    rows, newest = sorted(new + replaced), monitor.detector.last_time or 0
    record(monitor, batch, rows, imported=True)
    behind = batch.times[rows] <= np.maximum.accumulate(np.r_[newest, batch.times[rows]])[:-1]
    if behind.any():
        monitor.expect_rebuild(batch.times[rows][behind], has_removals=bool(replaced))
    monitor.summary.windows -= len(replaced)
    monitor.summary.alarms -= sum(overlaps.stored[row].alarm for row in replaced)
    return ImportResult(
        stored=len(new),
        replaced=len(replaced),
        skipped=len(batch.times) - len(new) - len(replaced),
        needs_rebuild=monitor.needs_rebuild,
    )


def find_overlaps(monitor: Monitor, times: Integers) -> Overlaps:
    newest = monitor.summary.latest_time
    first_rows: dict[int, int] = {}
    repeated = {}
    for row, time in enumerate(times.tolist()):
        if (first := first_rows.setdefault(time, row)) != row:
            repeated[row] = first
    past = [] if newest is None else [time for time in first_rows if time <= newest]
    found = (
        monitor.reader.windows_at(past, ("time", "imported", "alarm", "observed", "verdict")) if past else ()
    )
    return Overlaps({first_rows[stored.time]: stored for stored in found}, repeated)


def record(
    monitor: Monitor, batch: Arrangement, rows: list[int] | None, imported: bool = False
) -> list[bytes]:
    """Log and score the given rows, or all. Each new link is added just before its first window."""
    times, values = (batch.times, batch.values) if rows is None else (batch.times[rows], batch.values[rows])
    if not len(times):
        return []
    replies: list[bytes] = []
    score = partial(links.record, monitor, imported=imported, named=None if imported else batch.named)
    for row, names in batch.additions:
        span = slice(len(replies), row if rows is None else int(np.searchsorted(rows, row)))
        replies += score(times[span], values[span, : len(monitor.links.names)])
        links.add(monitor, names)
    replies += score(times[len(replies) :], values[len(replies) :])
    if not imported:
        monitor.summary.received_at = monitor.now
    return replies


def follow_clock(monitor: Monitor, time: int) -> None:
    """Before a window at this time, let the detector stand at the newest window that is not in the future.

    A clock that was ahead has let in later ones, which stay stored but must not make true windows late.
    """
    present, latest = monitor.now + CLOCK_TOLERANCE_SECONDS, monitor.summary.latest_time
    if latest is None or monitor.detector.last_time == latest <= present:
        return
    newest = monitor.reader.window_time(tables.windows.c.time <= present, newest=True)
    if newest != monitor.detector.last_time and time - time % monitor.settings.window_seconds > (newest or 0):
        monitor.relearn("the clock has changed", newest)


def _checked(monitor: Monitor, blocks: Sequence[Block]) -> Arrangement:
    window_seconds = monitor.settings.window_seconds
    batch = arrange(blocks, monitor.links, window_seconds, MAX_VALUES_PER_BATCH)
    newest = max([max(block.times) for block in blocks])
    if newest > monitor.now + CLOCK_TOLERANCE_SECONDS:
        raise RefusedError(
            f"time: must not be in the future, got {iso(newest)} when it is {iso(monitor.now)} at the service"
        )
    follow_clock(monitor, newest)
    days, last = monitor.settings.retention_days, monitor.detector.last_time
    if days and last and batch.times.min() < (oldest := last - days * DAY):
        raise RefusedError(
            f"time: must be within retention_days of the newest window, so from {iso(oldest)} on, "
            f"got {iso(batch.times.min())}"
        )
    return batch


def _values(stored: Record, batch: Arrangement) -> Floats:
    values: Floats = observed_matrix([stored.observed], batch.values.shape[1])[0]
    return values


def _differences(given: Floats, earlier: Floats) -> Flags:
    differs: Flags = (given != earlier) & ~(np.isnan(given) & np.isnan(earlier))
    return differs


def _require_same_repeats(monitor: Monitor, batch: Arrangement, overlaps: Overlaps) -> None:
    for row, first in overlaps.repeated.items():
        _require_same(monitor, batch, row, batch.values[first], "comes twice in the batch")


def _require_same(monitor: Monitor, batch: Arrangement, row: int, earlier: Floats, how: str) -> None:
    differs = _differences(batch.values[row], earlier)
    if differs.any():
        column = int(differs.argmax())
        before, now = (
            "null" if np.isnan(value) else value for value in (earlier[column], batch.values[row, column])
        )
        raise ConflictError(
            f"values: the window at {iso(batch.times[row])} {how} with other values: "
            f"{batch.link_names(monitor.links)[column]!r} was {before}, got {now}. "
            f"Times are rounded down to window_seconds, which is {monitor.settings.window_seconds}."
        )
