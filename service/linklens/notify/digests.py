"""Puts each network's digest in the outbox, when the network's clock shows a receiver's time."""

import logging
import threading
from collections.abc import Callable, Sequence

from sqlalchemy import select

from linklens.monitor.incidents.events import Announcer, Subscription, trouble
from linklens.monitor.times import iso, read_time
from linklens.queries.digest import digest
from linklens.queries.networks import NetworkView
from linklens.store import changes, reader, tables
from linklens.store.database import Database, StoreUnavailableError

logger = logging.getLogger(__name__)

# A network's zone can change, and a digest that failed is tried again.
_RECHECK_SECONDS = 3600


class DigestRound:
    def __init__(
        self, database: Database, subscriptions: Sequence[Subscription], clock: Callable[[], float]
    ) -> None:
        self._database, self._clock = database, clock
        self._subscriptions = [each for each in subscriptions if each.digest]
        # By network and receiver, the time until which there is no need to look.
        self._rest: dict[tuple[int, str], float] = {}

    def write_due(self, stopping: threading.Event) -> None:
        query = select(tables.networks.c.id, tables.networks.c.name)
        for network_id, name in reader.fetch(self._database, query) if self._subscriptions else ():
            for each in self._subscriptions:
                key, now = (network_id, each.name), self._clock()
                if each.follows(name) and now >= self._rest.get(key, 0) and not stopping.is_set():
                    try:
                        self._rest[key] = min(self._write(name, each, now), now + _RECHECK_SECONDS)
                    except StoreUnavailableError:
                        raise
                    except Exception:
                        logger.exception("the digest of %s failed, and will be tried again", name)
                        self._rest[key] = now + _RECHECK_SECONDS

    def _write(self, name: str, subscription: Subscription, now: float) -> int:
        """One for all the time since the last, however late. Returns when the next is due."""
        view, sent = NetworkView.find(self._database, name), tables.deliveries.c
        when, zone = subscription.digest, view.profile.settings.timezone
        end, is_theirs = read_time(when, now, zone), sent.receiver == subscription.name
        earlier = view.reader.rows(tables.deliveries, is_theirs, sent.event == "digest", columns=["subject"])
        ends = (int(row.subject.removeprefix("digest-")) for row in earlier)
        # One that ends after now was written by a wrong clock.
        start = max((each for each in ends if each <= now), default=read_time(when, end - 1, zone))
        if start < end and (view.summary.first_time or end) < end:
            found = digest(view, start, end, now, subscription.groups)
            matter = {
                **trouble("digest", found.headline, start, is_open=False, severity="info"),
                **{"id": f"digest-{end}", "end": iso(end), "digest": found.model_dump(mode="json")},
            }
            with self._database.write() as connection:
                if changes.lock_network(connection, name) == view.row.id:
                    Announcer(view.row.id, name, (), now).hand_over(connection, subscription.name, matter)
        return read_time(when, now, zone, after=now)
