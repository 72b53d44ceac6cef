"""`linklens serve`."""

import asyncio
import logging
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from linklens.cli.options import DEFAULT_HOST, DEFAULT_PORT, DatabaseOption, open_database
from linklens.cli.tokens import ensure_token_file

logger = logging.getLogger(__name__)


def serve(
    host: Annotated[
        str | None,
        typer.Option(
            envvar="LINKLENS_HOST",
            help="Any address but loopback needs a token to exist.",
            show_default=DEFAULT_HOST,
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            envvar="LINKLENS_PORT", min=0, max=65535, help="0 picks one.", show_default=str(DEFAULT_PORT)
        ),
    ] = None,
    database: DatabaseOption = None,
    token_file: Annotated[
        Path | None,
        typer.Option(envvar="LINKLENS_TOKEN_FILE", help="If this file is absent, make an admin token in it."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(envvar="LINKLENS_CONFIG", help="A TOML file of receivers, networks and these options."),
    ] = None,
) -> None:
    """Run the service."""
    from linklens import configuration
    from linklens.api import server
    from linklens.store.tokens import Grant

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    for each in (logger, configuration.logger):
        each.setLevel(logging.INFO)
    found = configuration.read(config) if config else configuration.Configuration()
    host, token_file = host or found.server.host or DEFAULT_HOST, token_file or found.server.token_file
    port = next(each for each in (port, found.server.port, DEFAULT_PORT) if each is not None)
    # uvicorn finishes its requests and raises the signal again, which must not skip closing the database.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(open_database(database or found.server.database)) as opened:
        if token_file:
            ensure_token_file(opened, Grant("first-admin", "admin"), token_file)
        with server.listen(opened, host, port) as listener:
            service = server.make_server(opened, listener, found.receivers, found.server.console_url)
            asyncio.run(configuration.apply_networks(found, opened))
            logger.info("serving on %s with the database %s", server.url_of(listener), opened.label)
            service.run([listener])
