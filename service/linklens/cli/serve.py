"""`linklens serve`."""

import logging
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from linklens.cli.options import DEFAULT_HOST, DEFAULT_PORT, DatabaseOption, PortOption, open_database
from linklens.cli.tokens import ensure_token_file

logger = logging.getLogger(__name__)


def serve(
    host: Annotated[
        str, typer.Option(envvar="LINKLENS_HOST", help="Any address but loopback needs a token to exist.")
    ] = DEFAULT_HOST,
    port: PortOption = DEFAULT_PORT,
    database: DatabaseOption = None,
    token_file: Annotated[
        Path | None,
        typer.Option(envvar="LINKLENS_TOKEN_FILE", help="If this file is absent, make an admin token in it."),
    ] = None,
) -> None:
    """Run the service."""
    from linklens.api import server
    from linklens.store.tokens import Grant

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logger.setLevel(logging.INFO)
    # uvicorn finishes its requests and raises the signal again, which must not skip closing the database.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(open_database(database)) as opened:
        if token_file:
            ensure_token_file(opened, Grant("first-admin", "admin"), token_file)
        with server.listen(opened, host, port) as listener:
            logger.info("serving on %s with the database %s", server.url_of(listener), opened.label)
            server.make_server(opened, listener).run([listener])
