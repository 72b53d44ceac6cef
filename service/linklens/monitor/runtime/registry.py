"""Runs operations on networks: in order within each, stored before the reply, and without blocking others."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from linklens.ingest.limits import TooLargeError
from linklens.monitor.errors import REFUSALS, FailedError, unknown_network
from linklens.monitor.incidents.events import Announcer, Subscription
from linklens.monitor.limits import MAX_NETWORKS
from linklens.monitor.log.snapshots import is_far_behind
from linklens.monitor.monitor import Host, Monitor
from linklens.monitor.runtime.cache import MonitorCache
from linklens.monitor.runtime.committer import Committer
from linklens.store import changes, reader
from linklens.store.changes import UNSTORED, Changes, Step
from linklens.store.database import Database, StoreUnavailableError

logger = logging.getLogger(__name__)

T = TypeVar("T")
Operation = Callable[[Monitor], T]

_WORKERS = 8
_IDLE_SECONDS = 3600
# A stop begins no snapshot after this long, as a service manager would soon kill the process.
_SAVING_SECONDS = 5.0
# Under the lock only a race to create the network can be lost, and only once. An upgrade takes a turn too.
_ATTEMPTS = 5


@dataclass(slots=True)
class _Outcome:
    # None if the operation has left it unfit for further use.
    monitor: Monitor | None
    changes: Changes | None = None
    # False if loading the network left changes of its own, which are stored first.
    has_run: bool = True
    value: Any = None
    refusal: ValueError | None = None


class Registry:
    """An operation runs in a thread on the cached monitor, and its commit checks that it was still current.

    If another process wrote meanwhile, the operation runs again while holding the network's row lock.
    """

    def __init__(
        self,
        database: Database,
        on_retrain: Callable[[float], None],
        clock: Callable[[], float] = time.time,
        subscriptions: Sequence[Subscription] = (),
    ) -> None:
        self.database = database
        self.clock = clock
        self._host = Host(database, on_retrain, threading.Event(), subscriptions)
        self._committer = Committer(database, changes.write)
        self._workers = ThreadPoolExecutor(_WORKERS, thread_name_prefix="network")
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._cache = MonitorCache()

    async def run(self, name: str, operation: Operation[T], *, create: bool = False) -> T:
        """Run `operation`, perhaps more than once, and return once its changes are stored."""
        try:
            async with self.lock(name):
                outcome = await _to_its_end(self._run(name, operation, create))
        except (*REFUSALS, StoreUnavailableError):
            raise
        except Exception as error:
            logger.exception("an operation on %s failed", name)
            raise FailedError(
                f"the request failed inside the service, and changed nothing: {error!r}"
            ) from error
        if outcome.refusal:
            raise outcome.refusal
        value: T = outcome.value
        return value

    async def feed(self, name: str, operation: Operation[T], *, create: bool = True) -> T:
        """Run an operation on live data. If it fails, the network says so until it has scored a window."""

        def note(cause: str) -> None:
            with self.database.write() as connection:
                changes.note_failure(connection, name, cause)

        try:
            return await self.run(name, operation, create=create)
        except FailedError as error:
            await self.in_thread(note, repr(error.__cause__))
            raise

    async def exists(self, name: str) -> bool:
        return await self.in_thread(reader.find_network, self.database, name) is not None

    async def delete(self, name: str) -> None:
        def delete_rows() -> None:
            with self.database.write() as connection:
                network_id = changes.lock_network(connection, name)
                if network_id is None:
                    raise unknown_network(name)
                Announcer(network_id, name, (), self.clock()).delete_network(connection)

        async with self.lock(name):
            self._cache.take(name)
            await self.in_thread(delete_rows)

    def lock(self, name: str) -> asyncio.Lock:
        """It orders the work under this name, and lives as long as any of that needs it."""
        return self._locks.setdefault(name, asyncio.Lock())

    def cached(self, name: str) -> Monitor | None:
        """The monitor in memory, which may be out of date."""
        return self._cache.peek(name)

    def forget_idle(self) -> None:
        self._cache.forget_unused_since(self.clock() - _IDLE_SECONDS)

    def in_thread(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._workers, function, *arguments)

    def stop(self) -> None:
        """From now on, work that goes through stored windows gives up."""
        self._host.stopping.set()

    async def take_snapshots(self) -> None:
        """Those that spare the next start a long replay. Nothing is lost without them."""
        deadline = time.monotonic() + _SAVING_SECONDS
        for monitor in self._cache.widest_first():
            if is_far_behind(monitor.journal.state, monitor.turn.summary) and time.monotonic() < deadline:
                with suppress(*REFUSALS, FailedError, StoreUnavailableError):
                    await self.run(monitor.turn.name, lambda monitor: monitor.journal.take_snapshot())

    async def close(self) -> None:
        await self._committer.close()
        self._workers.shutdown()

    async def _run(self, name: str, operation: Operation[T], create: bool) -> _Outcome:
        monitor = self._cache.take(name)
        needs_lock = monitor is not None and monitor.contended
        for _ in range(_ATTEMPTS):
            if needs_lock:
                outcome, is_stored = await self.in_thread(
                    self._attempt_locked, monitor, name, operation, create
                )
            else:
                outcome = await self.in_thread(self._attempt, monitor, name, operation, create)
                is_stored = outcome.changes is None or await self._commit(outcome.changes)
            if is_stored and outcome.changes:
                await self._tidy(outcome.changes.clearing)
            if is_stored and outcome.has_run:
                self._cache.keep(outcome.monitor)
                return outcome
            monitor, needs_lock = outcome.monitor if is_stored else None, needs_lock or not is_stored
        raise StoreUnavailableError(f"other writers keep changing the network {name!r}")

    async def _commit(self, pending: Changes) -> bool:
        try:
            await self._write_each(pending.preparation)
        except StoreUnavailableError:
            await self._tidy(pending.undoing)
            raise
        if not (is_stored := await self._committer.submit(pending)):
            await self._tidy(pending.undoing)
        return is_stored

    async def _tidy(self, steps: Sequence[Step]) -> None:
        # What is left does no harm, and the next snapshot deletes it.
        with suppress(StoreUnavailableError):
            await self._write_each(steps)

    async def _write_each(self, steps: Sequence[Step]) -> None:
        def write(step: Step) -> None:
            with self.database.write() as connection:
                step(connection)

        for step in steps:
            await self.in_thread(write, step)

    def _attempt_locked(
        self, monitor: Monitor | None, name: str, operation: Operation[T], create: bool
    ) -> tuple[_Outcome, bool]:
        with self.database.write() as connection:
            changes.lock_network(connection, name)
            revision = monitor and monitor.revision
            outcome = self._attempt(monitor, name, operation, create)
            if outcome.monitor and outcome.changes:
                outcome.monitor.contended = outcome.changes.based_on != revision
                for step in outcome.changes.preparation:
                    step(connection)
            return outcome, outcome.changes is None or changes.write(connection, [outcome.changes])[0]

    def _attempt(self, monitor: Monitor | None, name: str, operation: Operation[T], create: bool) -> _Outcome:
        # One moment for all reads, or another replica's commit could pair one log with another's snapshot.
        with self.database.read():
            monitor = self._refresh(monitor, name, create)
            if monitor.turn.changes.is_dirty:
                return _Outcome(monitor, monitor.finish(), has_run=False)
            if monitor.revision == UNSTORED:
                # Logged in full, so that a replay does not depend on a later release's defaults.
                monitor.journal.append("settings", monitor.journal.settings.model_dump(mode="json"))
            try:
                value = operation(monitor)
            except REFUSALS as refusal:
                return _Outcome(None if monitor.turn.changes.is_dirty else monitor, refusal=refusal)
            return _Outcome(monitor, monitor.finish() if monitor.turn.changes.is_dirty else None, value=value)

    def _refresh(self, monitor: Monitor | None, name: str, create: bool) -> Monitor:
        row = reader.find_network(self.database, name)
        if row is None and not create:
            raise unknown_network(name)
        if row is None and reader.count_networks(self.database) >= MAX_NETWORKS:
            raise TooLargeError(f"the service can hold at most {MAX_NETWORKS:,} networks; delete one first")
        if monitor is None or row is None or not _leads_to(monitor, row):
            monitor = Monitor(self._host, name, row.id if row else None)
        monitor.turn.now = self.clock()
        if row:
            monitor.turn.failure = row.failure
            if monitor.revision != row.revision:
                monitor.catch_up(row)
        return monitor


async def _to_its_end(work: Coroutine[None, None, T]) -> T:
    """If the caller were cancelled, its thread would go on, and the monitor not return to the cache."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


def _leads_to(monitor: Monitor, row: reader.Record) -> bool:
    """Whether the stored network continues the monitor. After a failover or a restore it need not."""
    return monitor.turn.reader.network_id == row.id and (
        monitor.revision == row.revision or monitor.turn.reader.is_unbroken
    )
