"""`linklens notify`."""

import time
import uuid
from typing import Annotated

import typer

from linklens.cli.options import DEFAULT_NETWORK, ConfigOption, NetworkOption

app = typer.Typer(no_args_is_help=True, help="Try the receivers of pages.")


@app.command()
def test(
    config: ConfigOption,
    receiver: Annotated[
        list[str] | None, typer.Option(help="Only the receiver of this name. It can be repeated.")
    ] = None,
    network: NetworkOption = DEFAULT_NETWORK,
    resolve: Annotated[
        bool, typer.Option(help="Resolve the page at once. A pager may then not ring.")
    ] = True,
) -> None:
    """Send a trial page to each receiver, straight from this machine, whatever it is chosen for."""
    from linklens import configuration
    from linklens.monitor.incidents.events import new_event, trouble
    from linklens.notify.transport import DeliveryError

    found = configuration.read(config)
    names = [each.name for each in found.receivers]
    if not names:
        raise ValueError(f"{config}: has no [[receivers]]")
    for name in set(receiver or ()) - set(names):
        raise ValueError(f"--receiver: must be one of {', '.join(names)}, got {name!r}")
    now, key = time.time(), f"linklens/test/{uuid.uuid4()}"
    matter = trouble("test", "This is a trial from linklens, and nothing is wrong", now)
    events = [new_event("paged", network, key, matter, now)]
    if resolve:
        events.append(new_event("resolved", network, key, {**matter, "open": False}, now, "closed"))
    has_failed = False
    for each in found.receivers:
        if each.name in (receiver or names):
            try:
                for event in events:
                    each.send(event, found.server.console_url)
                typer.echo(f"{each.name}: {' and '.join(event['event'] for event in events)}")
            except DeliveryError as error:
                typer.echo(f"{each.name}: failed: {error}")
                has_failed = True
    raise typer.Exit(int(has_failed))
