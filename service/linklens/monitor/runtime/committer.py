"""Lets concurrent requests share one transaction, and so one wait for the disk."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from sqlalchemy import Connection

from linklens.store.database import Database, StoreUnavailableError

Member = TypeVar("Member")
Result = TypeVar("Result")


class Committer(Generic[Member, Result]):
    """Whatever is submitted while one commit runs goes into the next, in order, through `write`."""

    def __init__(
        self, database: Database, write: Callable[[Connection, Sequence[Member]], list[Result]]
    ) -> None:
        self._database, self._write_group = database, write
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="commit")
        self._waiting: list[tuple[Member, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, member: Member) -> asyncio.Future[Result]:
        """Its result comes once the transaction is on disk."""
        if self._task is None:
            self._task = asyncio.create_task(self._commit_all())
        outcome: asyncio.Future[Result] = self._task.get_loop().create_future()
        self._waiting.append((member, outcome))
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

    def _write(self, group: list[Member]) -> list[Result | Exception]:
        try:
            with self._database.write() as connection:
                return [*self._write_group(connection, group)]
        except StoreUnavailableError as error:
            # One each: a request clears the frames of its error, which would end other tasks among them.
            return [StoreUnavailableError(*error.args) for _ in group]
        except Exception as error:
            # The fault is in one member's rows, and only that member is to fail.
            return [error] if len(group) == 1 else [self._write([each])[0] for each in group]
