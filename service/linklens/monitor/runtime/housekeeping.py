"""The little that follows the wall clock: closing windows, chores, refitting families and freeing memory."""

import asyncio
import logging
import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from linklens.monitor.errors import FailedError, NotFoundError, unknown_network
from linklens.monitor.incidents.refit import refit
from linklens.monitor.intake.rebuild import rebuild
from linklens.monitor.log import usage
from linklens.monitor.log.snapshots import slowest_to_load
from linklens.monitor.monitor import Monitor
from linklens.monitor.runtime.inbox import Inbox, close_due_windows
from linklens.monitor.runtime.registry import Registry
from linklens.store import batches, reader, tables
from linklens.store.database import StoreUnavailableError
from linklens.store.upsert import Values

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_SWEEP_SECONDS = 2.0
# Samples queue up at the sender while the service or its store is down. They get this long to arrive.
SETTLING_SECONDS = 60.0
# However many networks are due, refits take a quarter of one core at most.
_REST_PER_REFIT_SECOND = 3
_REFITS_PER_ROUND = 16
_RETRY_SECONDS = 60
# So many of the widest networks fit in memory together.
_LOADED_AT_START = 3


async def keep_house(registry: Registry, inbox: Inbox) -> None:
    """Runs until cancelled."""
    async with asyncio.TaskGroup() as group:
        group.create_task(_load_the_largest(registry))
        group.create_task(_keep_time(registry))
        group.create_task(_sweep(registry, inbox))
        group.create_task(_keep_families(registry))
        group.create_task(_do_chores(registry))


async def pick_up(registry: Registry, inbox: Inbox, waited_seconds: float) -> None:
    """Score the batches that a process which has died, or a failure, left waiting."""
    with suppress(StoreUnavailableError):
        search = batches.networks_with_waiting, registry.database, registry.clock(), waited_seconds
        for name in await registry.in_thread(*search):
            inbox.plan(name)


async def _load_the_largest(registry: Registry) -> None:
    """So that their first window after a restart need not wait for it."""
    with suppress(StoreUnavailableError):
        for name in await registry.in_thread(slowest_to_load, registry.database, _LOADED_AT_START):
            with _contained("loading", name):
                await registry.run(name, lambda monitor: monitor.links.rules)


async def _sweep(registry: Registry, inbox: Inbox) -> None:
    while True:
        await asyncio.sleep(_SWEEP_SECONDS)
        await pick_up(registry, inbox, _SWEEP_SECONDS)


async def _do_chores(registry: Registry) -> None:
    """Upgrades, rebuilds, retention and tallies, one network at a time to bound their memory."""
    failed_at: dict[str, float] = {}
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        with suppress(StoreUnavailableError):
            for name in await registry.in_thread(
                reader.networks_with_chores, registry.database, registry.clock()
            ):
                if time.monotonic() > failed_at.get(name, -math.inf) + _RETRY_SECONDS:
                    failed_at[name] = time.monotonic()
                    with _contained("the rebuild, retention or tally", name):
                        await rebuild(registry, name)
                        await _prune(registry, name)
                        await _tally(registry, name)
                        del failed_at[name]


async def _prune(registry: Registry, name: str) -> None:
    if plan := await registry.run(name, lambda monitor: monitor.retention.plan()):
        while await registry.run(name, lambda monitor: monitor.retention.delete_some(plan)):
            pass


async def _tally(registry: Registry, name: str) -> None:
    """The windows are read outside the network's turn."""

    def plan(monitor: Monitor) -> tuple[int, int, Iterator[Values]] | None:
        turn, journal = monitor.turn, monitor.journal
        days = usage.days_after(
            turn.reader, turn.summary.tallied, journal.state.position, len(journal.roster.names)
        )
        return (turn.reader.network_id, journal.state.position, days) if monitor.is_tally_due else None

    def keep(row: Values | None, monitor: Monitor) -> None:
        if monitor.turn.reader.network_id != network_id:
            raise unknown_network(name)
        if row:
            monitor.turn.changes.put(tables.usage, row)
        else:
            monitor.turn.summary.tallied = position
            monitor.turn.touch()

    if planned := await registry.run(name, plan):
        network_id, position, days = planned
        while row := await registry.in_thread(next, days, None):
            await registry.run(name, partial(keep, row))
        await registry.run(name, partial(keep, None))


async def _keep_families(registry: Registry) -> None:
    due: list[str] = []
    while True:
        if len(due) < _REFITS_PER_ROUND:
            await asyncio.sleep(_TICK_SECONDS)
        try:
            due = await registry.in_thread(
                reader.networks_to_refit, registry.database, registry.clock(), _REFITS_PER_ROUND
            )
            # Replicas find the same networks due, and should not all begin with the same one.
            for name in random.sample(due, len(due)):
                started = time.monotonic()
                with _contained("storing the refitted families", name):
                    await refit(registry, name)
                await asyncio.sleep(_REST_PER_REFIT_SECOND * (time.monotonic() - started))
        except StoreUnavailableError:
            due = []


async def _keep_time(registry: Registry) -> None:
    available_since = registry.clock()
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        registry.forget_idle()
        try:
            due = await registry.in_thread(reader.networks_to_close, registry.database, registry.clock())
            for name in due:
                await _close(registry, name, max(available_since, registry.database.write_failed_at))
        except StoreUnavailableError:
            available_since = registry.clock()


async def _close(registry: Registry, name: str, available_since: float) -> None:
    # Once a feed is back, its assembler knows of the break and gives the slower shards their time.
    monitor = registry.cached(name)
    feed_is_back = monitor is not None and (monitor.turn.summary.received_at or 0) >= available_since
    if not feed_is_back and registry.clock() - available_since <= SETTLING_SECONDS:
        return
    with _contained("closing the waiting windows", name):
        await close_due_windows(registry, name)


@contextmanager
def _contained(work: str, network: str) -> Iterator[None]:
    """One network's fault, or its deletion, must not stop the work on the others."""
    try:
        yield
    except (NotFoundError, FailedError):
        # The registry has logged the cause of a failure.
        pass
    except StoreUnavailableError:
        raise
    except Exception:
        logger.exception("%s of %s failed", work, network)
