"""Runs the application on uvicorn."""

import asyncio
import gc
import socket
import sys
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from linklens.api.access import is_loopback
from linklens.api.app import Application, create_app
from linklens.store import tokens
from linklens.store.database import Database

# Longer than a retrain of the widest network, and shorter than the compose file's grace period.
_SHUTDOWN_SECONDS = 50
# Ordinary requests are done by then. Those that still go through stored windows get a 503.
LONG_WORK_SECONDS = 5.0
MAX_HEADER_BYTES = 64 << 10


class _BoundedProtocol(HttpToolsProtocol):
    """uvicorn's fast parser would buffer a stranger's endless header."""

    _bytes_without_progress = 0

    def data_received(self, data: bytes) -> None:
        self._bytes_without_progress += len(data)
        super().data_received(data)
        if self._bytes_without_progress > MAX_HEADER_BYTES:
            self.send_400_response(f"headers: must be at most {MAX_HEADER_BYTES >> 10} KiB")

    def on_body(self, body: bytes) -> None:
        self._bytes_without_progress = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_without_progress = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn tells the application only after the last request, and a rebuild can take minutes."""
        registry = cast(Application, self.config.app).service.registry
        asyncio.get_running_loop().call_later(LONG_WORK_SECONDS, registry.stop)
        await super().shutdown(sockets)


def listen(database: Database, host: str, port: int) -> socket.socket:
    if not is_loopback(host) and not tokens.grants_by_digest(database):
        raise ValueError(
            f"host: without tokens the service listens on loopback only, got {host!r}. "
            "Make one with `linklens token create`, or give --token-file."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise OSError(
            f"cannot listen on {host} port {port}: {error.strerror}; --port chooses another"
        ) from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _tune_process() -> None:
    # What the imports made stays for good, and need not be searched for cycles.
    gc.freeze()
    # A request needs the interpreter lock several times, and must not wait long behind another's batch.
    sys.setswitchinterval(0.001)


def make_server(
    database: Database,
    listener: socket.socket,
    **options: Any,
) -> uvicorn.Server:
    """Start it with `run([listener])`. The options are those of `create_app`."""
    _tune_process()
    loopback_only = is_loopback(listener.getsockname()[0])
    app = create_app(database, loopback_only=loopback_only, **options)
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http=_BoundedProtocol,
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return _Server(config)
