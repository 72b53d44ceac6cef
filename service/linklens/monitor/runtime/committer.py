"""Lets concurrent requests share one transaction, and so one wait for the disk."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from linklens.store import changes
from linklens.store.changes import Changes
from linklens.store.database import Database, StoreUnavailableError


class Committer:
    """Whatever is submitted while one commit runs goes into the next, in order."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="commit")
        self._waiting: list[tuple[Changes, asyncio.Future[bool]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, operation: Changes) -> asyncio.Future[bool]:
        """The result is true once the changes are on disk, and false if another writer came first."""
        if self._task is None:
            self._task = asyncio.create_task(self._commit_all())
        outcome: asyncio.Future[bool] = self._task.get_loop().create_future()
        self._waiting.append((operation, outcome))
        return outcome

    async def close(self) -> None:
        if self._task:
            await self._task
        self._thread.shutdown()

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            group, self._waiting = self._waiting, []
            results = await loop.run_in_executor(self._thread, self._write, [each for each, _ in group])
            for (_, outcome), result in zip(group, results, strict=True):
                if outcome.cancelled():
                    continue
                if isinstance(result, Exception):
                    outcome.set_exception(result)
                else:
                    outcome.set_result(result)
        self._task = None

    def _write(self, group: list[Changes]) -> list[bool | Exception]:
        try:
            with self._database.write() as connection:
                return [*changes.write(connection, group)]
        except StoreUnavailableError as error:
            # One each: a request clears the frames of its error, which would end other tasks among them.
            return [StoreUnavailableError(*error.args) for _ in group]
        except Exception as error:
            # The fault is in one member's rows, and only that member is to fail.
            return [error] if len(group) == 1 else [self._write([each])[0] for each in group]
