"""Runs operations on networks: in order within each, stored before the reply, and without blocking others."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from linklens.ingest.limits import TooLargeError
from linklens.monitor.errors import REFUSALS, unknown_network
from linklens.monitor.limits import MAX_NETWORKS
from linklens.monitor.monitor import Monitor
from linklens.monitor.runtime.cache import MonitorCache
from linklens.monitor.runtime.committer import Committer
from linklens.store import changes, model_parts, reader
from linklens.store.changes import UNSTORED, Changes
from linklens.store.database import Database, StoreUnavailableError

T = TypeVar("T")
Operation = Callable[[Monitor], T]

_WORKERS = 8
# Several times what a week of the reference network takes. A slow retrain holds up other batches no longer.
_TURN_SECONDS = 0.2
_IDLE_SECONDS = 3600
# Under the lock only a race to create the network can be lost, and only once.
_LOCKED_ATTEMPTS = 3


@dataclass(slots=True)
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


# An outcome, and the commit that decides whether it holds, if it needs one.
_Attempt = tuple[_Outcome[T], asyncio.Future[bool] | None]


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
        # Each orders the operations of one network, and lives as long as any of them needs it.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._turn = asyncio.Lock()
        self._cache = MonitorCache()

    async def run(
        self,
        name: str,
        operation: Operation[T],
        *,
        create: bool = False,
        quick: Callable[[Monitor], bool] | None = None,
        bulk: bool = False,
    ) -> T:
        """Run `operation`, perhaps twice, and return once its changes are stored.

        It runs on the event loop if `quick` says that it is brief and reads nothing, else in a thread.
        `bulk` operations take turns.
        """
        attempt = None if name in self._locks else self._try_on_loop(name, operation, quick)
        if attempt is None:
            async with self._lock(name):
                attempt = self._try_on_loop(name, operation, quick)
                attempt = attempt or await self._try_in_thread(name, operation, create, bulk)
        if attempt:
            outcome, commit = attempt
            if commit is None or await commit:
                return outcome.result()
        async with self._lock(name):
            await self._committer.settle(name)
            outcome = await self.in_thread(self._run_locked, self._cache.take(name), name, operation, create)
            self._cache.keep(outcome.monitor)
        return outcome.result()

    async def delete(self, name: str) -> None:
        def delete_rows() -> bool:
            with self.database.write() as connection:
                return changes.delete_network(connection, name)

        async with self._lock(name):
            await self._committer.settle(name)
            self._cache.take(name)
            if not await self.in_thread(delete_rows):
                raise unknown_network(name)

    def cached(self, name: str) -> Monitor | None:
        """The monitor in memory, which may be out of date."""
        return self._cache.peek(name)

    def forget_idle(self) -> None:
        self._cache.forget_unused_since(self.clock() - _IDLE_SECONDS)

    def in_thread(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    async def close(self) -> None:
        await self._committer.close()
        self._workers.shutdown()

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _try_on_loop(
        self, name: str, operation: Operation[T], quick: Callable[[Monitor], bool] | None
    ) -> _Attempt[T] | None:
        monitor = self._cache.peek(name)
        if monitor is None or monitor.contended or quick is None or not quick(monitor):
            return None
        self._cache.take(name)
        return self._submit(self._attempt(monitor, operation))

    async def _try_in_thread(
        self, name: str, operation: Operation[T], create: bool, bulk: bool
    ) -> _Attempt[T] | None:
        await self._committer.settle(name)
        monitor = self._cache.peek(name)
        if monitor and monitor.contended:
            return None
        self._cache.take(name)
        start = self._in_turn if bulk else self.in_thread
        outcome: _Outcome[T] = await start(self._attempt_afresh, monitor, name, operation, create)
        if outcome.changes.based_on == UNSTORED and outcome.changes.head is None:
            return outcome, None
        for part in model_parts.take_full(outcome.changes):
            if not await self._committer.submit(part, lambda: None):
                return None
        return self._submit(outcome)

    async def _in_turn(self, function: Callable[..., T], *arguments: object) -> T:
        """Threads that compute at once lose much of their time in passing the interpreter lock around."""
        async with self._turn:
            result = self.in_thread(function, *arguments)
            await asyncio.wait([result], timeout=_TURN_SECONDS)
        return await result

    def _submit(self, outcome: _Outcome[T]) -> _Attempt[T]:
        # The next operation may build on this one at once: its own commit fails if this one does.
        self._cache.keep(outcome.monitor)
        return outcome, self._committer.submit(outcome.changes, lambda: self._cache.discard(outcome.monitor))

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
        if monitor.revision == UNSTORED:
            # Logged in full, so that a replay does not depend on a later release's defaults.
            monitor.log("settings", monitor.settings.model_dump(mode="json"))
        try:
            value = operation(monitor)
        except REFUSALS as refusal:
            # A refusal may rest on an outdated cache, so it is checked like a write.
            unchanged = Changes(monitor.reader.network_id, monitor.name, monitor.revision)
            return _Outcome(None if monitor.changed else monitor, unchanged, refusal=refusal)
        return _Outcome(monitor, monitor.finish(), value)
