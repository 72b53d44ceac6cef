"""`linklens digest`."""

from typing import Annotated

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, TimeOption, UrlOption, ask


def digest(
    since: Annotated[str, typer.Option(help="How long ago, a time, or by the network's clock 08:00.")] = "1d",
    end: TimeOption = None,
    network: NetworkOption = DEFAULT_NETWORK,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Hand over: the pages, what is still open, and what else is worth a look."""
    found = ask(url, network, "GET", "/digest", since=since, end=end)
    typer.echo("\n".join([f"{network}: {found['headline']}", *found["lines"]]))
    if any(each["more"] and each["entries"][0]["incident"] for each in found["sections"]):
        typer.echo(f"`linklens incidents list --since {found['start']}` has them all.")
