"""Runs operations on networks: in order within each, stored before the reply, and without blocking others."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from linklens.ingest.limits import TooLargeError
from linklens.monitor.committer import Committer
from linklens.monitor.errors import REFUSALS, unknown_network
from linklens.monitor.limits import MAX_NETWORKS
from linklens.monitor.monitor import Monitor
from linklens.store import changes, reader
from linklens.store.changes import UNSTORED, Changes
from linklens.store.database import Database, StoreUnavailableError

T = TypeVar("T")
Operation = Callable[[Monitor], T]

_WORKERS = 8
# Room for 1,700 networks of the reference size, or 600 MB. A smaller one weighs as much as 40 links.
_MOST_CACHED_LINKS = 70_000
_LEAST_WEIGHT = 40
_ROUTING_ENTRIES_PER_LINK = 20
_IDLE_SECONDS = 3600
# Under the lock only a race to create the network can be lost, and only once.
_LOCKED_ATTEMPTS = 3


@dataclass
class _Lane:
    """Orders the operations of one network. It lives as long as any of them is under way."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    last_commit: asyncio.Future[bool] | None = None

    async def settle(self) -> None:
        if self.last_commit and not self.last_commit.done():
            await asyncio.wait([self.last_commit])


@dataclass
class _Outcome(Generic[T]):
    # None if the operation has left it unfit for further use.
    monitor: Monitor | None
    changes: Changes
    value: Any = None
    refusal: ValueError | None = None

    def result(self) -> T:
        if self.refusal:
            raise self.refusal
        value: T = self.value
        return value


def _leads_to(monitor: Monitor, row: reader.Record) -> bool:
    """Whether the stored network continues the monitor. After a failover or a restore it need not."""
    if monitor.stale or monitor.reader.network_id != row.id:
        return False
    return monitor.revision == row.revision or monitor.reader.is_unbroken


class Registry:
    """An operation first runs on the cached monitor, and its commit checks that the cache was current.

    If another process wrote meanwhile, the operation runs again while holding the network's row lock.
    """

    def __init__(
        self,
        database: Database,
        on_retrain: Callable[[float], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.database = database
        self.clock = clock
        self._on_retrain = on_retrain
        self._committer = Committer(database)
        self._workers = ThreadPoolExecutor(_WORKERS, thread_name_prefix="network")
        self._lanes: WeakValueDictionary[str, _Lane] = WeakValueDictionary()
        self._cache: OrderedDict[str, tuple[Monitor, int]] = OrderedDict()
        self._cached_weight = 0

    async def run(
        self,
        name: str,
        operation: Operation[T],
        *,
        create: bool = False,
        quick: Callable[[Monitor], bool] | None = None,
    ) -> T:
        """Run `operation`, perhaps twice, and return once its changes are stored.

        It runs on the event loop if `quick` says that it is brief and reads nothing, else in a thread.
        """
        lane = self._lanes.get(name) or self._lanes.setdefault(name, _Lane())
        outcome = await self._run_optimistically(lane, name, operation, create, quick)
        if outcome is not None:
            return outcome.result()
        async with lane.lock:
            await lane.settle()
            locked: _Outcome[T] = await self.in_thread(
                self._run_locked, self._take(name), name, operation, create
            )
            self._keep(locked.monitor)
        return locked.result()

    async def delete(self, name: str) -> None:
        def delete_rows() -> bool:
            with self.database.write() as connection:
                return changes.delete_network(connection, name)

        lane = self._lanes.setdefault(name, _Lane())
        async with lane.lock:
            await lane.settle()
            self._take(name)
            if not await self.in_thread(delete_rows):
                raise unknown_network(name)

    def cached(self, name: str) -> Monitor | None:
        """The monitor in memory, which may be out of date."""
        return self._cache[name][0] if name in self._cache else None

    def forget_idle(self) -> None:
        while self._cache and self._least_recent().now < self.clock() - _IDLE_SECONDS:
            self._take(self._least_recent().name)

    async def in_thread(self, function: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    async def close(self) -> None:
        await self._committer.close()
        self._workers.shutdown()

    async def _run_optimistically(
        self,
        lane: _Lane,
        name: str,
        operation: Operation[T],
        create: bool,
        quick: Callable[[Monitor], bool] | None,
    ) -> _Outcome[T] | None:
        async with lane.lock:
            monitor = self.cached(name)
            if monitor and monitor.contended:
                return None
            self._take(name)
            if monitor and quick and quick(monitor):
                outcome = self._attempt(monitor, operation)
            else:
                await lane.settle()
                outcome = await self.in_thread(self._attempt_afresh, monitor, name, operation, create)
            if outcome.changes.based_on == UNSTORED and outcome.changes.head is None:
                return outcome
            self._keep(outcome.monitor)
            commit = lane.last_commit = self._committer.submit(outcome.changes)
            # The next operation may build on this one at once: its own commit fails if this one does.
            commit.add_done_callback(lambda done: self._discard_unless_stored(done, outcome.monitor))
        return outcome if await commit else None

    def _run_locked(
        self, monitor: Monitor | None, name: str, operation: Operation[T], create: bool
    ) -> _Outcome[T]:
        for _ in range(_LOCKED_ATTEMPTS):
            with self.database.write() as connection:
                changes.lock_network(connection, name)
                revision = monitor and monitor.revision
                outcome = self._attempt_afresh(monitor, name, operation, create)
                if outcome.monitor:
                    outcome.monitor.contended = outcome.changes.based_on != revision
                if outcome.changes.head is None or changes.write(connection, [outcome.changes])[0]:
                    return outcome
            monitor = None
        raise StoreUnavailableError(f"other writers keep changing the network {name!r}")

    def _attempt_afresh(
        self, monitor: Monitor | None, name: str, operation: Operation[T], create: bool
    ) -> _Outcome[T]:
        # One moment for all reads, or another replica's commit could pair one log with another's snapshot.
        with self.database.read():
            return self._attempt(self._refresh(monitor, name, create), operation)

    def _refresh(self, monitor: Monitor | None, name: str, create: bool) -> Monitor:
        row = reader.find_network(self.database, name)
        if row is None:
            if not create:
                raise unknown_network(name)
            if reader.count_networks(self.database) >= MAX_NETWORKS:
                raise TooLargeError(
                    f"the service can hold at most {MAX_NETWORKS:,} networks; delete one first"
                )
            return Monitor(self.database, name, None, self._on_retrain)
        if monitor is None or not _leads_to(monitor, row):
            monitor = Monitor(self.database, name, row.id, self._on_retrain)
        if monitor.revision != row.revision:
            monitor.catch_up(row)
        return monitor

    def _attempt(self, monitor: Monitor, operation: Operation[T]) -> _Outcome[T]:
        monitor.now = self.clock()
        unchanged = Changes(monitor.reader.network_id, monitor.name, monitor.revision)
        if monitor.revision == UNSTORED:
            # Logged in full, so that a replay does not depend on a later release's defaults.
            monitor.log("settings", monitor.settings.model_dump(mode="json"))
        try:
            value = operation(monitor)
        except REFUSALS as refusal:
            # A refusal may rest on an outdated cache, so it is checked like a write.
            return _Outcome(None if monitor.changed else monitor, unchanged, refusal=refusal)
        return _Outcome(monitor, monitor.finish(), value)

    def _discard_unless_stored(self, commit: asyncio.Future[bool], monitor: Monitor | None) -> None:
        if monitor and (commit.cancelled() or commit.exception() or not commit.result()):
            monitor.stale = True
            if self.cached(monitor.name) is monitor:
                self._take(monitor.name)

    def _take(self, name: str) -> Monitor | None:
        """A monitor leaves the cache while in use, so that any failure leaves nothing half-changed there."""
        monitor, weight = self._cache.pop(name, (None, 0))
        self._cached_weight -= weight
        return monitor

    def _keep(self, monitor: Monitor | None) -> None:
        if monitor is None or monitor.stale or monitor.revision == UNSTORED:
            return
        state = monitor.state
        weight = max(
            _LEAST_WEIGHT, len(state.links.columns), state.routing_entries // _ROUTING_ENTRIES_PER_LINK
        )
        self._cache[monitor.name] = (monitor, weight)
        self._cached_weight += weight
        while self._cached_weight > _MOST_CACHED_LINKS and len(self._cache) > 1:
            self._take(self._least_recent().name)

    def _least_recent(self) -> Monitor:
        return next(iter(self._cache.values()))[0]
