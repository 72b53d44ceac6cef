"""The little that follows the wall clock: closing windows that wait for samples, and freeing memory."""

import asyncio
import logging

from linklens.monitor.errors import NotFoundError
from linklens.monitor.feed import close_windows
from linklens.monitor.registry import Registry
from linklens.store import reader
from linklens.store.database import StoreUnavailableError

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
# Samples queue up at the sender while the service or its store is down. They get this long to arrive.
SETTLING_SECONDS = 60.0


async def close_due_windows(registry: Registry, name: str) -> None:
    while await registry.run(name, close_windows):
        pass


async def keep_house(registry: Registry) -> None:
    """Runs until cancelled."""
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
    feed_is_back = monitor is not None and (monitor.summary.received_at or 0) >= available_since
    if not feed_is_back and registry.clock() - available_since <= SETTLING_SECONDS:
        return
    try:
        await close_due_windows(registry, name)
    except NotFoundError:
        pass
    except StoreUnavailableError:
        raise
    except Exception:
        # One network's fault must not stop the clock for the others.
        logger.exception("closing the waiting windows of %s failed", name)
