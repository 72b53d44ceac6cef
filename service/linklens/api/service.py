"""What the routes of one application share."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fastapi import Request

from linklens.api.access import Gate
from linklens.api.bodies import BodyBudget
from linklens.api.instruments import Instruments
from linklens.monitor.runtime.inbox import Inbox
from linklens.monitor.runtime.registry import Operation, Registry, T
from linklens.notify.notifier import Notifier
from linklens.notify.receivers import Receiver
from linklens.queries.networks import NetworkView
from linklens.queries.similar import SimilarSearch
from linklens.store.database import Database


@dataclass
class Service:
    database: Database
    gate: Gate
    clock: Callable[[], float]
    receivers: Sequence[Receiver] = ()
    console_url: str | None = None
    instruments: Instruments = field(default_factory=Instruments)
    bodies: BodyBudget = field(default_factory=BodyBudget)
    similar: SimilarSearch = field(default_factory=SimilarSearch)
    # Those searches share their indexes, and building one holds about 100 MB, so they take turns.
    searching: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Set once the numerical loops are compiled. A write before that would wait for them.
    compiled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        on_retrain = self.instruments.retrain_seconds.observe
        self.registry = Registry(self.database, on_retrain, self.clock, self.receivers)
        self.inbox = Inbox(self.registry)
        self.notifier = Notifier(self.database, self.receivers, self.console_url, self.clock)
        self.instruments.registry.register(self.notifier)


def service_of(request: Request) -> Service:
    service: Service = request.scope["app"].service
    return service


async def in_turn(request: Request, name: str, operation: Operation[T], *, create: bool = False) -> T:
    return await service_of(request).registry.run(name, operation, create=create)


def view_of(request: Request, name: str) -> NetworkView:
    return NetworkView.find(service_of(request).database, name)
