"""Empties the outbox. Each receiver has a thread of its own, so one that hangs delays nothing else."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import orjson
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from linklens.detect.settings import DAY
from linklens.notify.receivers import Receiver
from linklens.notify.transport import TIMEOUT_SECONDS, DeliveryError
from linklens.notify.troubles import TroubleWatch
from linklens.store import outbox
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.reader import Record

logger = logging.getLogger(__name__)

KEPT_DAYS = 30
# If a process dies with an event in hand, another takes it up after this long.
LEASE_SECONDS = 2 * TIMEOUT_SECONDS
POLL_SECONDS = 0.5
WATCH_SECONDS = 15.0
_PRUNE_SECONDS = 3600.0
# A page waits no longer than this for a receiver that is back.
_LONGEST_BACKOFF_SECONDS = 60
# An event that is still in hand after this long is sent again after the next start.
_STOP_SECONDS = 2.0


class Notifier:
    """It is also the collector of its metrics."""

    def __init__(
        self,
        database: Database,
        receivers: Sequence[Receiver],
        console_url: str | None,
        clock: Callable[[], float],
    ) -> None:
        self._database = database
        self._receivers = receivers
        self._console_url = console_url
        self._clock = clock
        self._watch = TroubleWatch(database, receivers, clock)
        self._sent: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        self._stopping = threading.Event()
        # From then on the database may be closed.
        self._has_stopped = False
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        steps: list[Callable[[], float]] = [partial(self._deliver, each) for each in self._receivers]
        for step in [*steps, self._look, self._prune] if steps else []:
            self._threads.append(
                threading.Thread(target=self._repeat, args=[step], name="notify", daemon=True)
            )
            self._threads[-1].start()

    def stop(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(deadline - time.monotonic())
        self._has_stopped = True

    def collect(self) -> Iterator[Metric]:
        if not self._receivers:
            return
        backlog, now = outbox.backlog(self._database), self._clock()
        families = [
            kind(f"linklens_{name}", meaning, labels=["receiver"])
            for kind, name, meaning in (
                (GaugeMetricFamily, "notifications_pending", "Events that the receiver has yet to take."),
                (GaugeMetricFamily, "notification_delay_seconds", "The age of the oldest of them."),
                (CounterMetricFamily, "notifications_sent", "Events that this process delivered."),
                (CounterMetricFamily, "notification_failures", "Attempts of this process that failed."),
            )
        ]
        for name in (each.name for each in self._receivers):
            count, oldest = backlog.get(name, (0, now))
            values = (count, max(0.0, now - oldest), self._sent[name], self._failures[name])
            for family, value in zip(families, values, strict=True):
                family.add_metric([name], value)
        yield from families

    def _repeat(self, step: Callable[[], float]) -> None:
        """A step returns the seconds to rest before the next."""
        rest = 0.0
        while not self._stopping.wait(rest):
            try:
                rest = step()
            except StoreUnavailableError:
                rest = 1.0
            except Exception:
                logger.exception("the notifier failed, and will try again")
                rest = WATCH_SECONDS

    def _deliver(self, receiver: Receiver) -> float:
        row = outbox.claim(self._database, receiver.name, self._clock, LEASE_SECONDS)
        if row is None:
            return POLL_SECONDS
        failure = None
        try:
            receiver.send(orjson.loads(row.body), self._console_url)
        except DeliveryError as error:
            failure = error
        if self._has_stopped:
            return 0.0
        if failure:
            return self._put_off(row, failure)
        self._sent[receiver.name] += 1
        outbox.note_delivered(self._database, row, self._clock())
        return 0.0

    def _put_off(self, row: Record, failure: DeliveryError) -> float:
        """Even a 400 is tried again: it often means a wrong key, which the operator can mend."""
        self._failures[row.receiver] += 1
        if str(failure) != row.error:
            what = f"{row.event} of {orjson.loads(row.body)['network']}/{row.subject}"
            logger.warning("cannot send %s to %s, and will keep trying: %s", what, row.receiver, failure)
        asked = min(failure.retry_after, outbox.LONGEST_WAIT_SECONDS)
        wait = max(asked, min(2**row.attempts, _LONGEST_BACKOFF_SECONDS))
        outbox.note_failed(self._database, row, str(failure), self._clock() + wait)
        # The receiver's other events wait too, or a backlog would hammer it.
        return max(asked, POLL_SECONDS)

    def _look(self) -> float:
        self._watch.look()
        return WATCH_SECONDS

    def _prune(self) -> float:
        if lost := outbox.prune(self._database, self._clock() - KEPT_DAYS * DAY):
            logger.error("gave up on %d events that no receiver took in %d days", lost, KEPT_DAYS)
        known = {each.name for each in self._receivers}
        for name, (count, _) in outbox.backlog(self._database).items():
            if name not in known:
                logger.warning("%d events wait for the receiver %s, which is not configured", count, name)
        return _PRUNE_SECONDS
