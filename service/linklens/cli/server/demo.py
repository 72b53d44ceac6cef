"""`linklens demo`."""

import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from linklens.cli.options import DEFAULT_HOST, DEFAULT_PORT, connect, open_database

if TYPE_CHECKING:
    import socket

    from linklens.ingest.table import Table
    from linklens.store.database import Database

NETWORK, ISP_NETWORK = "abilene-demo", "isp-demo"
_WEEKS = 4


def demo(
    exit_when_done: Annotated[bool, typer.Option("--exit", help="Stop after the replay.")] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"Default: {DEFAULT_PORT}, or any port if that is taken."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the synthetic traffic.")] = 0,
    url: Annotated[
        str | None, typer.Option(help="Fill this running service instead of a scratch one.")
    ] = None,
) -> None:
    """Replay four synthetic weeks of a backbone and of a small ISP into a scratch service."""
    if url:
        _replay(url, seed)
        return
    # The scratch database is removed on the way out, however the demo is stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(KeyboardInterrupt), _scratch_service(port) as url:
        _replay(url, seed)
        if not exit_when_done:
            typer.echo(f"\nThe console is at {url}/, the API at {url}/docs. Ctrl-C stops the demo.")
            while True:
                time.sleep(3600)


def _replay(url: str, seed: int) -> None:
    from linklens.cli.server.demo_results import print_alarms, print_pages
    from linklens.evaluate import synthetic
    from linklens.evaluate.datasets import isp

    for name in (NETWORK, ISP_NETWORK):
        with connect(url, name) as client:
            if client.network_if_any():
                raise ValueError(f"the network {name!r} exists; `linklens networks delete {name}` removes it")
    typer.echo(
        f"This traffic is synthetic: {_WEEKS} weeks of two networks, with planted faults.\n"
        "The first run after an install compiles the detector, which takes a moment."
    )
    typer.echo(f"\n{NETWORK}: a backbone with Abilene's real topology")
    traffic = synthetic.abilene_traffic(_WEEKS, seed, end=int(time.time()))
    print_alarms(traffic.planted, _incidents(url, NETWORK, traffic.table, routing=traffic.routing.shares))
    typer.echo(f"\n{ISP_NETWORK}: an ISP of five routers, with ports from 200 kbit/s to 5 Gbit/s")
    table, planted = isp.isp_traffic(_WEEKS, seed, end=int(time.time()))
    print_pages(planted, _incidents(url, ISP_NETWORK, table, timezone=isp.TIMEZONE))


def _incidents(url: str, name: str, table: "Table", **settings: object) -> list[dict[str, Any]]:
    from linklens.cli.data import upload

    with connect(url, name) as client:
        client.call("PUT", body={"window_seconds": table.window_seconds, "unit": "bit/s", **settings})
        typer.echo(upload.replay_table(client, table))
        return list(client.items("/incidents", "incidents"))


@contextmanager
def _scratch_service(port: int | None) -> Iterator[str]:
    from linklens.api import server

    with (
        tempfile.TemporaryDirectory(prefix="linklens-demo-") as folder,
        closing(open_database(str(Path(folder) / "demo.db"))) as database,
        _listen(database, port) as listener,
    ):
        # A newcomer should not wait for loops that the demo never runs.
        service = server.make_server(database, listener, compile_ahead=lambda: None)
        thread = threading.Thread(target=service.run, args=([listener],))
        thread.start()
        try:
            yield server.url_of(listener)
        finally:
            service.should_exit = True
            thread.join()


def _listen(database: "Database", port: int | None) -> "socket.socket":
    from linklens.api import server

    if port is None:
        with suppress(OSError):
            return server.listen(database, DEFAULT_HOST, DEFAULT_PORT)
    return server.listen(database, DEFAULT_HOST, port or 0)
