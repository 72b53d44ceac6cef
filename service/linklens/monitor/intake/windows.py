"""Accepts windows from every source: posted, imported, or assembled from samples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from linklens.arrays import Flags, Floats, Integers
from linklens.monitor.errors import ConflictError, RefusedError
from linklens.monitor.intake.arrangement import Arrangement, Block, arrange, fits_as_it_is
from linklens.monitor.intake.rebuild import rebuild_if_needed
from linklens.monitor.limits import CLOCK_TOLERANCE_SECONDS, MAX_VALUES_PER_BATCH
from linklens.monitor.monitor import Monitor
from linklens.monitor.times import iso
from linklens.store.arrays import observed_matrix
from linklens.store.reader import Record

# Up to this many links, scoring one window costs less than handing it to a thread.
_QUICK_LINKS = 500
# From this many values on, scoring outweighs waiting for the store.
_BULK_VALUES = 10_000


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


def is_quick(monitor: Monitor, blocks: Sequence[Block]) -> bool:
    """Whether `accept` will be brief and read nothing from the store."""
    block, detector = blocks[0], monitor.state.detector
    if len(blocks) != 1 or len(block.times) != 1 or (newest := detector.last_time) is None:
        return False
    time, due = block.times[0], detector.next_retrain
    return (
        time >= newest + detector.settings.window_seconds
        and (due is None or time < due)
        and not monitor.summary.needs_rebuild
        and len(detector.links) <= _QUICK_LINKS
        and (fits_as_it_is(block, monitor.state.links) or monitor.positions.keys() >= set(block.links or ()))
    )


def is_bulk(blocks: Sequence[Block]) -> bool:
    return sum([block.values.size for block in blocks]) >= _BULK_VALUES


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
    record(monitor, batch, sorted(new + replaced), imported=True)
    monitor.summary.windows -= len(replaced)
    return ImportResult(
        stored=len(new),
        replaced=len(replaced),
        skipped=len(batch.times) - len(new) - len(replaced),
        needs_rebuild=monitor.summary.needs_rebuild,
    )


def find_overlaps(monitor: Monitor, times: Integers) -> Overlaps:
    newest = monitor.state.detector.last_time
    first_rows: dict[int, int] = {}
    repeated = {}
    for row, time in enumerate(times.tolist()):
        if (first := first_rows.setdefault(time, row)) != row:
            repeated[row] = first
    past = [] if newest is None else [time for time in first_rows if time <= newest]
    found = monitor.reader.windows_at(past, ("time", "imported", "observed", "verdict")) if past else ()
    return Overlaps({first_rows[stored.time]: stored for stored in found}, repeated)


def record(
    monitor: Monitor, batch: Arrangement, rows: list[int] | None, imported: bool = False
) -> list[bytes]:
    """Log and score the given rows, or all. Each new link is added just before its first window."""
    times, values = (batch.times, batch.values) if rows is None else (batch.times[rows], batch.values[rows])
    if not len(times):
        return []
    summary, links = monitor.summary, monitor.state.links
    if summary.needs_rebuild and times.max() > (monitor.state.detector.last_time or 0):
        rebuild_if_needed(monitor)
    newest = monitor.state.detector.last_time or 0
    replies: list[bytes] = []
    for row, names in batch.additions:
        span = slice(len(replies), row if rows is None else int(np.searchsorted(rows, row)))
        replies += monitor.record(times[span], values[span, : len(links.columns)], imported)
        monitor.log("add-links", {"links": names})
    replies += monitor.record(times[len(replies) :], values[len(replies) :], imported)
    _reactivate(monitor, times, values, newest)
    if not imported:
        summary.received_at = monitor.now
    return replies


def _reactivate(monitor: Monitor, times: Integers, values: Floats, newest: int) -> None:
    """A retired link is back if it has a value after `newest`. Older history says nothing about today."""
    links = monitor.state.links
    if len(links.active) < len(links.columns):
        reporting = np.isfinite(values[times > newest]).sum(axis=0)
        if back := [name for name in links.retired() if reporting[monitor.positions[name]]]:
            monitor.log("add-links", {"links": back})


def _checked(monitor: Monitor, blocks: Sequence[Block]) -> Arrangement:
    window_seconds = monitor.settings.window_seconds
    batch = arrange(blocks, monitor.state.links, monitor.positions, window_seconds, MAX_VALUES_PER_BATCH)
    newest = max([max(block.times) for block in blocks])
    if newest > monitor.now + CLOCK_TOLERANCE_SECONDS:
        raise RefusedError(
            f"time: must not be in the future, got {iso(newest)} when it is {iso(monitor.now)} at the service"
        )
    oldest = monitor.oldest_retained()
    if oldest is not None and batch.times.min() < oldest:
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
            f"{batch.link_names(monitor.state.links)[column]!r} was {before}, got {now}. "
            f"Times are rounded down to window_seconds, which is {monitor.settings.window_seconds}."
        )
