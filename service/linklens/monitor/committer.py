"""Lets concurrent requests share one transaction, and so one wait for the disk."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from linklens.store import changes
from linklens.store.changes import Changes
from linklens.store.database import Database

_Waiting = tuple[Changes, asyncio.Future[bool]]


class Committer:
    """Whatever is submitted while one commit runs goes into the next, in order."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="commit")
        self._waiting: list[_Waiting] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, operation: Changes) -> asyncio.Future[bool]:
        """The result is true once the changes are on disk, and false if another writer came first."""
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[bool] = loop.create_future()
        self._waiting.append((operation, outcome))
        if self._task is None:
            self._task = loop.create_task(self._commit_all())
        return outcome

    async def close(self) -> None:
        if self._task:
            await self._task
        self._thread.shutdown()

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            group, self._waiting = self._waiting, []
            written = loop.run_in_executor(self._thread, self._write, [operation for operation, _ in group])
            await asyncio.wait([written])
            for index, (_, outcome) in enumerate(group):
                if outcome.cancelled():
                    continue
                if error := written.exception():
                    outcome.set_exception(error)
                else:
                    outcome.set_result(written.result()[index])
        self._task = None

    def _write(self, group: list[Changes]) -> list[bool]:
        with self._database.write() as connection:
            return changes.write(connection, group)
