"""`linklens maintenance`."""

from typing import Annotated

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, UrlOption, connect
from linklens.cli.output import print_table

app = typer.Typer(help="List, add and delete a network's maintenance periods.", no_args_is_help=True)

TimeArgument = Annotated[str, typer.Argument(help="ISO 8601 with a zone, or Unix seconds.")]


@app.command("list")
def list_periods(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """List the periods."""
    keys = ("id", "start", "end", "mute", "exclude", "links", "note")
    with connect(url, network) as client:
        periods = client.call("GET", "/maintenance")["maintenance"]
    periods = [period | {"links": ", ".join(period["links"]) or "all"} for period in periods]
    print_table([key.title() for key in keys], [[period[key] for key in keys] for period in periods])


@app.command()
def add(
    start: TimeArgument,
    end: TimeArgument,
    mute: Annotated[bool, typer.Option(help="Incidents in the period page nobody.")] = True,
    exclude: Annotated[bool, typer.Option(help="The detector does not learn from the period.")] = True,
    links: Annotated[
        list[str] | None, typer.Option("--link", help="A shell pattern. Repeat it for more. Default: all.")
    ] = None,
    note: str = "",
    network: NetworkOption = DEFAULT_NETWORK,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Add a period, planned or past."""
    period = {
        "start": start,
        "end": end,
        "mute": mute,
        "exclude": exclude,
        "links": links or [],
        "note": note,
    }
    with connect(url, network) as client:
        typer.echo(f"Maintenance period {client.call('POST', '/maintenance', period)['id']} is set.")


@app.command()
def delete(period: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Delete a period."""
    with connect(url, network) as client:
        client.call("DELETE", f"/maintenance/{period}")
    typer.echo(f"Maintenance period {period} is deleted.")
