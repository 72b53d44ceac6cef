"""Runs Apprise, and adds what it lacks: limits of time and memory, and a note of who has taken an event.

Apprise limits each read and shows no socket. Only a process of its own can cut off a reply that never ends.
"""

import hashlib
import logging
import os
import re
import resource
import signal
import threading
import time
import urllib.request
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from apprise import Apprise, AppriseAsset, OverflowMode
from apprise.plugins.email import NotifyEmail
from apprise.plugins.splunk import NotifySplunk

from linklens import urls
from linklens.notify.transport import HELD_BACK, LOGOUT_SECONDS, TIMEOUT_SECONDS, Progress

# The attribute by which each of Apprise's pagers tells one alert from another.
_ALERT_KEYS = ("dedup", "entity_id", "external_id", "thirdparty", "alias")
# Apprise closes the alerts of the first two only by ids that it holds in memory, and the others' not at all.
_NEVER_RESOLVED = ("opsgenie", "jira", "betterstack", "spike")
_MOST_BYTES = 256 << 20
# A server has the message before it answers, so giving up sooner sends it twice. Proxies wait a minute,
# and RFC 5321, 4.5.3.2.6, asks ten for mail.
CHAT_SECONDS, MAIL_SECONDS = 60.0, 600.0
# Apprise only logs smtplib's errors. The reply's text is left out, since it can quote anything.
_REFUSAL = re.compile(r"Socket Exception: (?:\{'([^']+)': )?\((\d{3}), b")

# Their warnings can quote the URL.
logging.getLogger("apprise").propagate = False


def serve() -> None:
    """Answers each request with why it failed, if it did, and the addresses that have taken it."""
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    logging.getLogger("apprise").setLevel(logging.DEBUG)
    # These also reach the service, which gives the event in hand a moment and then hangs up.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    pipe, requests, service = Connection(0), SimpleQueue[Any](), None
    threading.Thread(target=_listen, args=[pipe, requests], daemon=True).start()
    for url, message, key, reason, progress in iter(requests.get, None):
        attempt = _Attempt(service := service or open_service(url), key, progress)
        _go_direct(service)
        failure = attempt.send(message, is_acknowledgement=reason == "acknowledged")
        pipe.send((failure, progress.reached))
        if attempt.status == "401":
            # Apprise does not renew a login that has expired.
            service = None


def _listen(pipe: Connection, requests: SimpleQueue[Any]) -> None:
    """A page that outlived a killed service could arrive after the end that the next one has sent."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    with suppress(EOFError, OSError):
        while True:
            requests.put(pipe.recv())
    requests.put(None)
    time.sleep(LOGOUT_SECONDS)
    os._exit(1)


def open_service(url: str) -> Any:
    # Its own time limit would leave a call running in a pool that all receivers share and the exit waits for.
    service: Any = Apprise.instantiate(url, AppriseAsset(async_mode=False, service_timeout=0))
    if service is None:
        raise ValueError("must be one URL that Apprise knows, such as slack://… or mailtos://…")
    # Better Stack's logs, which have a host, hold no alerts.
    if service.secure_protocol in _NEVER_RESOLVED and not (
        service.secure_protocol == "betterstack" and service.host
    ):
        raise ValueError(
            f"Apprise cannot resolve an alert at {service.service_name}, so each would stay open; "
            'give that service\'s webhook address with kind = "webhook", or page it through Alertmanager'
        )
    service.socket_connect_timeout, service.socket_read_timeout = TIMEOUT_SECONDS, CHAT_SECONDS
    # A redirect turns a POST into a GET, which a login page answers with 200. The outbox does the retrying.
    service.redirects, service.optional, service.retry = False, False, 0
    if isinstance(service, NotifyEmail):
        # It uses the first for every reply too.
        service.socket_connect_timeout = service.socket_read_timeout = MAIL_SECONDS
        # A refused copy would fail the mail that its other recipients have taken, so each gets its own.
        copies = (service.cc | service.bcc) - {address for _, address in service.targets}
        service.targets += [(False, address) for address in sorted(copies)]
        service.cc, service.bcc = set(), set()
    return service


def _go_direct(service: Any) -> None:
    """Its HTTP library takes proxies only from the environment, and understands fewer forms of `no_proxy`."""
    if service.host and urls.is_direct(service.host, service.port):
        hosts = [*urllib.request.getproxies().get("no", "").split(","), service.host.strip("[]")]
        os.environ["no_proxy"] = ",".join(dict.fromkeys(hosts))


class _Attempt:
    """Apprise asks it before each address of a URL, and tells it after each that has taken the message."""

    def __init__(self, service: Any, key: str, progress: Progress) -> None:
        self.status: str | None = None
        self._service, self._key, self._progress = service, key, progress
        self._seconds: float = service.socket_read_timeout
        self._has_held_back = self._has_overrun = False
        # A message that is split goes to each address in several pieces.
        self._reached_before = frozenset(progress.reached)

    def send(self, message: dict[str, Any], is_acknowledgement: bool) -> str | None:
        service = self._service
        service.is_delivered, service.mark_delivered = self._skips, self._note_taken
        for name in _ALERT_KEYS:
            if hasattr(service, name):
                # Apprise would make a new alert of it at any other pager.
                if is_acknowledgement and not isinstance(service, NotifySplunk):
                    return None
                setattr(service, name, self._key)
                service.action = "acknowledgement" if is_acknowledgement else "map"
                # A pager refuses a text that is too long, at every attempt.
                service.overflow_mode = OverflowMode.TRUNCATE
        signal.signal(signal.SIGALRM, self._cut_off)
        signal.setitimer(signal.ITIMER_REAL, self._seconds, self._seconds)
        with Apprise(service).notify(**message, body_format="text", log_level=logging.DEBUG) as result:
            signal.setitimer(signal.ITIMER_REAL, 0)
            if result:
                return HELD_BACK if self._has_held_back else None
            return self._failure(" ".join(each.message for each in result.logs()))

    def _failure(self, log: str) -> str:
        if isinstance(self._service, NotifyEmail) and (refusals := _REFUSAL.findall(log)):
            answers = (f"{code} for {address or 'the mail'}" for address, code in refusals)
            return f"the mail server answered {', '.join(answers)}"
        self.status = next(iter(re.findall(r"error=(\d{3})\b", log)), None)
        cause = f"the receiver answered {self.status}" if self.status else "no answer, or a refusal"
        if self._has_overrun:
            cause = f"no answer that ends within {self._seconds:g} seconds"
        whom = " to some of its addresses" if self._progress.reached else ""
        return f"Apprise could not send it{whom}: {cause}"

    def _cut_off(self, *_: object) -> None:
        """To Apprise it is one address that has failed, so the others still get their turn."""
        self._has_overrun = True
        raise TimeoutError

    def _skips(self, target: object, per_message: bool = False) -> bool:
        signal.setitimer(signal.ITIMER_REAL, self._seconds, self._seconds)
        digest, allowed = self._digest(target), self._progress.allowed
        is_held_back = digest is not None and allowed is not None and digest not in allowed
        self._has_held_back |= is_held_back
        return is_held_back or digest in self._reached_before

    def _note_taken(self, target: object, per_message: bool = False) -> None:
        if digest := self._digest(target):
            self._progress.reached.add(digest)

    def _digest(self, target: object) -> str | None:
        """An address can be a token. A bare object is Apprise's mark for the message as a whole."""
        if type(target) is object:
            return None
        return hashlib.sha256(f"{self._key} {target!r}".encode()).hexdigest()[:16]


if __name__ == "__main__":
    serve()
