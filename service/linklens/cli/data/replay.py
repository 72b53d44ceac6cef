"""`linklens replay` and `linklens import`."""

from collections import Counter
from typing import Annotated, Any

import typer

from linklens.amounts import counted
from linklens.cli.data.sources import DEFAULT_WINDOW_SECONDS, RoutingOption, Source, reads_source
from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, UrlOption, connect

SpeedOption = Annotated[
    float | None,
    typer.Option(min=0.001, help="Times real time: 600 is a 10-minute window a second. Default: flat out."),
]


@reads_source
def replay(
    source: Source,
    url: UrlOption = DEFAULT_URL,
    network: NetworkOption = DEFAULT_NETWORK,
    speed: SpeedOption = None,
    routing: RoutingOption = None,
) -> None:
    """Send files to a service as if they were live, and sum up its verdicts."""
    from linklens.cli.data import upload

    with connect(url, network) as client:
        table = upload.load_for(client, source)
        upload.prepare(client, table, source.routing(routing), source.unit and table.unit, source.timezone)
        typer.echo(upload.replay_table(client, table, speed, source.link_facts()))
    typer.echo(f"The network {network!r} is in the console at {client.url}/")


@reads_source
def import_history(
    source: Source,
    url: UrlOption = DEFAULT_URL,
    network: NetworkOption = DEFAULT_NETWORK,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite imported windows at the same times. Live ones stay.")
    ] = False,
    new_links: Annotated[
        bool, typer.Option("--new-links", help="Go on even if no link has a name that the live feed has.")
    ] = False,
    routing: RoutingOption = None,
) -> None:
    """Train a network on history from files or Prometheus. Its incidents page nobody."""
    from linklens.cli.data import upload
    from linklens.cli.data.name_offer import check_names

    counts: Counter[str] = Counter()
    with connect(url, network) as client:
        # History, however coarse, must not slow the paging of the live feed that follows.
        table = upload.load_for(client, source, DEFAULT_WINDOW_SECONDS)
        if not new_links and client.network_if_any():
            check_names(client, table)
        upload.prepare(client, table, source.routing(routing), source.unit and table.unit, source.timezone)
        for batch in upload.batches(client, table, source.link_facts()):
            counts.update(client.call("POST", "/import", batch, retry=True, replace=replace))
        client.call("POST", "/import/finish", retry=True)
        after = client.call("GET")
    why = "are live or unchanged" if replace else "overlap stored ones"
    typer.echo(
        f"{counts['stored']:,} windows stored, {counts['replaced']:,} replaced, "
        f"{counts['skipped']:,} skipped because they {why}."
    )
    typer.echo(f"The network {network!r} is now {after['status']}, {_progress(after['state'])}.")


def _progress(state: dict[str, Any]) -> str:
    if state["model_version"]:
        return f"with model {state['model_version']}"
    if state["windows_needed"]:
        return f"with {counted(state['windows_needed'], 'window')} to go"
    return "and fits its first model with the next window"
