"""Lets concurrent requests share one transaction, and so one wait for the disk."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from linklens.store import changes
from linklens.store.changes import Changes
from linklens.store.database import Database, StoreUnavailableError

# Rounds of the event loop before a commit: to send the last replies, read what has come since, and score it.
# They take microseconds when there is nothing to do, and under load they make one commit of two.
_GATHERING_ROUNDS = 3


class _Submission(NamedTuple):
    changes: Changes
    on_lost: Callable[[], None]
    outcome: asyncio.Future[bool]


class Committer:
    """Whatever is submitted while one commit runs goes into the next, in order."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="commit")
        self._running: list[_Submission] = []
        self._waiting: list[_Submission] = []
        self._task: asyncio.Task[None] | None = None
        self._committed = asyncio.Event()

    def submit(self, operation: Changes, on_lost: Callable[[], None]) -> asyncio.Future[bool]:
        """The result is true once the changes are on disk, and false if another writer came first.

        If they are not stored, `on_lost` is called before anyone else can learn of it.
        """
        if self._task is None:
            self._task = asyncio.create_task(self._commit_all())
        outcome: asyncio.Future[bool] = self._task.get_loop().create_future()
        self._waiting.append(_Submission(operation, on_lost, outcome))
        return outcome

    async def settle(self, network: str) -> None:
        """Wait until nothing of this network is on its way to the store."""
        while any(each.changes.name == network for each in self._running + self._waiting):
            await self._committed.wait()

    async def close(self) -> None:
        if self._task:
            await self._task
        self._thread.shutdown()

    async def _commit_all(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            for _ in range(_GATHERING_ROUNDS):
                await asyncio.sleep(0)
            self._running, self._waiting = self._waiting, []
            group = [each.changes for each in self._running]
            try:
                self._answer(await loop.run_in_executor(self._thread, self._write, group), None)
            except Exception as error:
                self._answer([False] * len(group), error)
        self._task = None

    def _write(self, group: list[Changes]) -> list[bool]:
        with self._database.write() as connection:
            return changes.write(connection, group)

    def _answer(self, stored: list[bool], error: Exception | None) -> None:
        group, self._running = self._running, []
        for (_, on_lost, outcome), is_stored in zip(group, stored, strict=True):
            if not is_stored:
                on_lost()
            if outcome.cancelled():
                continue
            if isinstance(error, StoreUnavailableError):
                # One each: a request clears the frames of its error, which would end other tasks among them.
                outcome.set_exception(StoreUnavailableError(*error.args))
            elif error:
                outcome.set_exception(error)
            else:
                outcome.set_result(is_stored)
        self._committed.set()
        self._committed.clear()
