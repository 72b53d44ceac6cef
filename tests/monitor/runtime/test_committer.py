import asyncio
import threading
import traceback
from contextlib import closing

import pytest

from linklens.monitor.runtime.committer import Committer
from linklens.store import changes
from linklens.store.changes import Changes
from linklens.store.database import Database, StoreUnavailableError


@pytest.fixture
def committer(sqlite_url):
    with closing(Database(sqlite_url)) as database:
        yield Committer(database, lambda *arguments: changes.write(*arguments))


def test_what_comes_during_a_commit_shares_the_next(committer, monkeypatch):
    groups, writing, may_end = [], threading.Event(), threading.Event()

    def write(_, group):
        groups.append([each.name for each in group])
        writing.set()
        assert may_end.wait(10)
        return [each.name != "c" for each in group]

    async def scenario():
        outcomes = [committer.submit(Changes(1, "a", 1))]
        await asyncio.to_thread(writing.wait, 10)
        outcomes += [committer.submit(Changes(1, name, 1)) for name in "bc"]
        may_end.set()
        assert await asyncio.gather(*outcomes) == [True, True, False]
        assert groups == [["a"], ["b", "c"]]
        await committer.close()

    monkeypatch.setattr(changes, "write", write)
    asyncio.run(scenario())


def test_a_request_that_frees_the_frames_of_its_error_stops_nobody_else(committer, monkeypatch):
    failing, may_fail = threading.Event(), threading.Event()

    def fail_once(_, group):
        if failing.is_set():
            return [True] * len(group)
        failing.set()
        assert may_fail.wait(10)
        raise StoreUnavailableError("the disk is full")

    def submit():
        return committer.submit(Changes(1, "net", 1))

    async def keep_trying():
        try:
            return await submit()
        except StoreUnavailableError:
            return await submit()

    async def request():
        try:
            await submit()
        except StoreUnavailableError as error:
            traceback.clear_frames(error.__traceback__)
            return str(error)

    async def scenario():
        together = asyncio.gather(keep_trying(), request())
        await asyncio.to_thread(failing.wait, 10)
        later = submit()
        may_fail.set()
        async with asyncio.timeout(10):
            assert (await together, await later) == ([True, "the disk is full"], True)
        await committer.close()

    monkeypatch.setattr(changes, "write", fail_once)
    asyncio.run(scenario())
