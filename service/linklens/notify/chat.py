"""Sends to chat and mail, through a process of its own for each URL."""

import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from linklens.notify import wording
from linklens.notify.transport import LOGOUT_SECONDS, DeliveryError, Progress
from linklens.notify.wording import Event

_COMMAND = (sys.executable, "-P", "-m", "linklens.notify.apprise_process")


class Session:
    """The process is kept from event to event, because some services limit logins."""

    def __init__(self, url: str) -> None:
        self._url, self._turn = url, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._end: Callable[[], object] = lambda: None

    def send(self, event: Event, progress: Progress) -> None:
        with self._turn:
            if not self._process or self._process.poll() is not None:
                self._start()
            try:
                self._pipe.send((self._url, _message(event), event["key"], event["reason"], progress))
                failure, reached = self._pipe.recv()
            except (EOFError, OSError):
                raise DeliveryError("the process that runs Apprise has ended") from None
        progress.reached |= reached
        if failure:
            raise DeliveryError(failure)

    def _start(self) -> None:
        self._end()
        self._pipe, theirs = Pipe()
        with theirs:
            # What it prints can quote the URL and the service's reply.
            self._process = subprocess.Popen(
                _COMMAND, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        self._end = weakref.finalize(self, _end, self._pipe, self._process)


def _end(pipe: Connection, process: "subprocess.Popen[bytes]") -> None:
    pipe.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(LOGOUT_SECONDS)
    process.kill()
    process.wait()


def _message(event: Event) -> dict[str, str]:
    headline, severity = wording.headline(event), event["incident"]["severity"]
    # Some services cut a title short, so the body says it again.
    lines = [headline, *wording.details(event), event["console"]]
    tone = "info" if event["reason"] == "acknowledged" else severity.replace("critical", "failure")
    return {
        "title": f"{wording.state(event).upper()} {headline}",
        "body": "\n".join(filter(None, lines)),
        "notify_type": "success" if event["event"] == "resolved" else tone,
    }
