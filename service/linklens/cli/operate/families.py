"""`linklens families`."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, UrlOption, ask, connect
from linklens.cli.output import print_json, print_table

app = typer.Typer(help="List, name and mute families of incidents.", no_args_is_help=True)


@app.command("list")
def list_families(
    network: NetworkOption = DEFAULT_NETWORK,
    limit: Annotated[int, typer.Option(min=1, help="How many of the largest to show.")] = 20,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """List the largest families."""
    with connect(url, network) as client:
        _print_families(client.first_items(limit, "/families", "families"))


@app.command()
def show(family: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Print a family as JSON."""
    print_json(ask(url, network, "GET", f"/families/{family}"))


@app.command("name")
def name_family(
    family: int, name: str, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL
) -> None:
    """Name a family. An empty name removes it."""
    _curate(url, network, family, {"name": name or None})


@app.command()
def mute(family: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Stop a family's pages. Novel and outsized incidents, and outages, still page."""
    _curate(url, network, family, {"muted": True})


@app.command()
def unmute(family: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Let a family page again."""
    _curate(url, network, family, {"muted": False})


@app.command()
def refit(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Regroup the incidents and learn from their marks now."""
    page = ask(url, network, "POST", "/families/refit")
    if page["refit_error"]:
        raise ValueError(f"the refit failed, so the families stay as they were: {page['refit_error']}")
    print_json(page["fit"])


def _curate(url: str, network: str, family: int, given: dict[str, Any]) -> None:
    _print_families([ask(url, network, "PATCH", f"/families/{family}", given)])


def _print_families(families: Iterable[dict[str, Any]]) -> None:
    rows = [
        (
            each["id"],
            each["name"],
            each["size"],
            each["marks"]["real"],
            each["marks"]["benign"],
            "muted" if each["muted"] else "",
            each["last_seen"],
            each["summary"],
        )
        for each in families
    ]
    print_table(["Id", "Name", "Incidents", "Real", "Benign", "State", "Last seen", "Summary"], rows)
