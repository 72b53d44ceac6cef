"""`linklens serve` as a real process that starts in a moment: a fork of one that has done the imports."""

import multiprocessing
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import httpx

from tests.support import ROOT, wait_for

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.forked_service_parent"])


class ForkedService:
    """`prepare`, a function at the top level of a module, runs in the new process before the command."""

    def __init__(self, database_url, *arguments, prepare=None):
        self._arguments = ["serve", "--port", "0", "--database", database_url, *map(str, arguments)]
        self._prepare = prepare
        self._folder = tempfile.TemporaryDirectory(prefix="linklens-service-")
        self._log = Path(self._folder.name) / "log"
        self._log.touch()
        self._launches_seen = 0
        self.http = httpx.Client(timeout=120, verify=False)
        self.process = None

    def __enter__(self):
        return self if self.process else self.start()

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        return self.launch().wait_until_listening()

    def launch(self):
        self._launches_seen = len(self._urls())
        self.process = FORKS.Process(
            target=_run, args=(self._arguments, self._log, self._prepare), daemon=True
        )
        # The parent of the forks does not inherit sys.path.
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        with mock.patch.dict(os.environ, PYTHONPATH=path):
            self.process.start()
        return self

    def wait_until_listening(self):
        wait_for(lambda: len(self._urls()) > self._launches_seen or not self.process.is_alive())
        assert self.process.is_alive(), self.log
        self.url = self.http.base_url = self._urls()[-1]
        return self

    def stop(self):
        self.process.terminate()
        return self.exit_code()

    def kill(self):
        self.process.kill()
        self.process.join()

    def exit_code(self):
        self.process.join(90)
        return self.process.exitcode

    def _urls(self):
        return re.findall(r"serving on (\S+) with", self.log)


def _run(arguments, log, prepare):
    from linklens.cli.main import app

    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if prepare:
        prepare()
    app(arguments)
