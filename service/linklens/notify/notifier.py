"""Empties the outbox. Each receiver has a thread of its own, so one that hangs delays nothing else."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from linklens.detect.settings import DAY
from linklens.monitor.incidents.events import Announcer, event_of
from linklens.notify.digests import DigestRound
from linklens.notify.receivers import Receiver
from linklens.notify.transport import TIMEOUT_SECONDS, DeliveryError, Progress
from linklens.notify.troubles import TroubleWatch
from linklens.store import changes, outbox
from linklens.store.database import Database, StoreUnavailableError
from linklens.store.reader import Record

logger = logging.getLogger(__name__)

KEPT_DAYS = 30
# If a process dies with an event in hand, another takes it up after this long.
LEASE_SECONDS = 2 * TIMEOUT_SECONDS
_RENEW_SECONDS = LEASE_SECONDS / 4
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
        self._digests = DigestRound(database, receivers, clock)
        self._sent: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()
        # By receiver, the event that is being sent.
        self._in_hand: dict[str, Record] = {}
        self._renewing = threading.Lock()
        self._has_welcomed = False
        self._stopping = threading.Event()
        # From then on the database may be closed.
        self._has_stopped = False
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        if self._receivers:
            outbox.follow_renames(self._database, {each.name: each.destination for each in self._receivers})
        steps: list[Callable[[], float]] = [partial(self._deliver, each) for each in self._receivers]
        for step in [*steps, self._renew, self._look, self._hand_over, self._prune] if steps else []:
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
        backlog, now = outbox.backlog(self._database), self._clock()
        names = [each.name for each in self._receivers]
        if not (names or backlog):
            return
        families = [
            kind(f"linklens_{name}", meaning, labels=["receiver"])
            for kind, name, meaning in (
                (GaugeMetricFamily, "notifications_pending", "Events that the receiver has yet to take."),
                (GaugeMetricFamily, "notification_delay_seconds", "The age of the oldest of them."),
                (CounterMetricFamily, "notifications_sent", "Events that this process delivered."),
                (CounterMetricFamily, "notification_failures", "Attempts of this process that failed."),
            )
        ]
        for name in names:
            count, oldest = backlog.get(name, (0, now))
            values = (count, max(0.0, now - oldest), self._sent[name], self._failures[name])
            for family, value in zip(families, values, strict=True):
                family.add_metric([name], value)
        # A receiver that is gone gets no delay, since nothing could clear the alert for it.
        for name in backlog.keys() - names:
            families[0].add_metric([name], backlog[name][0])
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
        row = outbox.claim(self._database, receiver.name, self._clock, LEASE_SECONDS, receiver.destination)
        if row is None:
            return POLL_SECONDS
        event = event_of(row)
        if event is None:
            logger.error("gave up on a damaged event of %s for %s", row.subject, row.receiver)
            outbox.note_failed(self._database, row, "the stored event is damaged", None)
            return 0.0
        progress = Progress(outbox.reached_by(row), outbox.caught_up(self._database, row))
        self._in_hand[receiver.name] = row
        try:
            receiver.send(event, self._console_url, progress)
        except DeliveryError as failure:
            return self._put_off(row, event["network"], failure, progress.reached)
        self._sent[receiver.name] += 1
        self._settle(row, partial(outbox.note_delivered, now=self._clock()))
        return 0.0

    def _put_off(self, row: Record, network: str, failure: DeliveryError, reached: set[str]) -> float:
        """Even a 400 is tried again: it often means a wrong key, which the operator can mend."""
        self._failures[row.receiver] += 1
        if str(failure) != row.error:
            what = f"{row.event} of {network}/{row.subject}"
            logger.warning("cannot send %s to %s, and will keep trying: %s", what, row.receiver, failure)
        asked = min(failure.retry_after, outbox.LONGEST_WAIT_SECONDS)
        # A server that works and refuses one address seldom changes its mind, and may ban who insists.
        longest = outbox.LONGEST_WAIT_SECONDS if reached else _LONGEST_BACKOFF_SECONDS
        due_at = self._clock() + max(asked, min(2**row.attempts, longest))
        self._settle(row, partial(outbox.note_failed, error=str(failure), due_at=due_at, reached=reached))
        # The receiver's other events wait too, or a backlog would hammer it.
        return max(asked, POLL_SECONDS)

    def _settle(self, row: Record, note: Callable[[Database, Record], None]) -> None:
        """It waits out an outage of the database, after which the event would be sent again."""
        with self._renewing:
            del self._in_hand[row.receiver]
        while not self._has_stopped:
            try:
                note(self._database, row)
                return
            except StoreUnavailableError:
                if self._stopping.wait(POLL_SECONDS):
                    raise

    def _renew(self) -> float:
        """An attempt at many addresses, or at a slow name server, outlasts its lease."""
        with self._renewing:
            for row in list(self._in_hand.values()):
                outbox.extend_claim(self._database, row, self._clock() + LEASE_SECONDS)
        return _RENEW_SECONDS

    def _look(self) -> float:
        # First, so that a page whose cause is gone does not ring at a new receiver.
        self._watch.look()
        if not self._has_welcomed:
            self._welcome()
            self._has_welcomed = True
        return WATCH_SECONDS

    def _hand_over(self) -> float:
        self._digests.write_due(self._stopping)
        return WATCH_SECONDS

    def _welcome(self) -> None:
        """Only at the start: replicas whose files differ must not keep taking events from each other."""
        subjects = defaultdict(list)
        with self._database.read() as connection:
            for page in sorted({(row.network_id, row.subject) for row in outbox.unfinished(connection)}):
                # A deleted network has its name only in its last events.
                if event := next(filter(None, map(event_of, outbox.history(connection, *page))), None):
                    subjects[page[0], event["network"]].append(page[1])
        for (network_id, name), own in subjects.items():
            announcer = Announcer(network_id, name, self._receivers, self._clock())
            with self._database.write() as connection:
                changes.lock_network(connection, name)
                for subject in own:
                    announcer.welcome(connection, subject)

    def _prune(self) -> float:
        if not self._has_welcomed:
            return POLL_SECONDS
        known = [each.name for each in self._receivers]
        if lost := outbox.prune(self._database, self._clock() - KEPT_DAYS * DAY, known):
            logger.error("gave up on %d events that no receiver took in %d days", lost, KEPT_DAYS)
        for name, (count, _) in outbox.backlog(self._database).items():
            if name not in known:
                logger.warning("%d events wait for the receiver %s, which is not configured", count, name)
        return _PRUNE_SECONDS
