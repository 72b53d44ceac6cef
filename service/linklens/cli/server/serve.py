"""`linklens serve`."""

import logging
import signal
import sys
from contextlib import closing

from linklens.cli.options import DatabaseOption, OptionalConfigOption, open_database
from linklens.cli.server.server_options import HostOption, PortOption, TokenFileOption, in_force
from linklens.cli.server.tokens import ensure_token_file

logger = logging.getLogger(__name__)


def serve(
    host: HostOption = None,
    port: PortOption = None,
    database: DatabaseOption = None,
    token_file: TokenFileOption = None,
    config: OptionalConfigOption = None,
) -> None:
    """Run the service."""
    import asyncio

    from linklens import configuration
    from linklens.api import server
    from linklens.store.tokens import Grant

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    for each in (logger, configuration.logger):
        each.setLevel(logging.INFO)
    options, found = in_force(config, host, port, database, token_file)
    # uvicorn finishes its requests and raises the signal again, which must not skip closing the database.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(open_database(options.database)) as opened:
        if options.token_file:
            ensure_token_file(opened, Grant("first-admin", "admin"), options.token_file)
        with server.listen(opened, options.host, options.port) as listener:
            service = server.make_server(
                opened, listener, receivers=found.receivers, console_url=options.console_url
            )
            asyncio.run(configuration.apply_networks(found, opened))
            logger.info("serving on %s with the database %s", server.url_of(listener), opened.label)
            service.run([listener])
