"""Puts the application together."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.exceptions import HTTPException

from linklens.api.access import Gate
from linklens.api.errors import error_response
from linklens.api.routes import (
    attention,
    charts,
    console,
    deliveries,
    families,
    feeds,
    health,
    imports,
    incidents,
    links,
    maintenance,
    metrics,
    models,
    networks,
    topology,
    windows,
)
from linklens.api.service import Service
from linklens.api.warm_up import warm_up
from linklens.monitor.runtime.housekeeping import keep_house, pick_up
from linklens.notify.receivers import Receiver
from linklens.store.database import Database

_ROUTERS = (
    windows.router,
    feeds.router,
    networks.router,
    attention.router,
    links.router,
    topology.router,
    incidents.router,
    maintenance.router,
    deliveries.router,
    families.router,
    charts.router,
    models.router,
    imports.router,
    metrics.router,
    health.router,
    console.router,
)


class Application(FastAPI):
    service: Service

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document


def create_app(
    database: Database,
    *,
    loopback_only: bool = True,
    clock: Callable[[], float] = time.time,
    receivers: Sequence[Receiver] = (),
    console_url: str | None = None,
    compile_ahead: Callable[[], None] = warm_up,
) -> FastAPI:
    """`loopback_only` promises that only this machine can connect, which alone permits use without tokens."""
    service = Service(database, Gate(database, loopback_only), clock, receivers, console_url)
    app = Application(
        title="linklens",
        summary="Streaming anomaly detection for the traffic on all links of a network.",
        version=version("linklens"),
        lifespan=partial(_lifespan, compile_ahead),
        docs_url=None,
        redoc_url=None,
    )
    app.service = service
    # A sender with a wrong path logs this too.
    app.add_exception_handler(HTTPException, lambda _, error: error_response(error))
    for router in _ROUTERS:
        app.include_router(router)
    return app


@asynccontextmanager
async def _lifespan(compile_ahead: Callable[[], None], app: Application) -> AsyncIterator[None]:
    service = app.service

    def get_ready() -> None:
        compile_ahead()
        service.compiled.set()

    loading = service.registry.in_thread(get_ready)
    await pick_up(service.registry, service.inbox, 0)
    housekeeping = asyncio.create_task(keep_house(service.registry, service.inbox))
    service.notifier.start()
    yield
    service.registry.stop()
    await asyncio.to_thread(service.notifier.stop)
    housekeeping.cancel()
    with suppress(asyncio.CancelledError):
        await housekeeping
    await loading
    await service.inbox.close()
    await service.registry.take_snapshots()
    await service.registry.close()
