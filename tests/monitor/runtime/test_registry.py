import asyncio
import threading
from contextlib import closing

import pytest

from linklens.cli.options import open_database
from linklens.monitor.runtime.registry import Registry


def test_a_network_stays_in_memory_for_its_snapshot_when_a_stop_cancels_its_chore(sqlite_url):
    has_begun, may_end = threading.Event(), threading.Event()

    def chore(monitor):
        has_begun.set()
        may_end.wait()

    async def cancel_a_chore(registry):
        task = asyncio.create_task(registry.run("main", chore, create=True))
        await asyncio.to_thread(has_begun.wait)
        task.cancel()
        may_end.set()
        with pytest.raises(asyncio.CancelledError):
            await task
        await registry.close()
        return registry.cached("main")

    with closing(open_database(sqlite_url)) as database:
        assert asyncio.run(cancel_a_chore(Registry(database, print)))
