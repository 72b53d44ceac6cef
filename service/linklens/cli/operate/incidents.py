"""`linklens incidents`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import typer

from linklens.cli.options import (
    DEFAULT_NETWORK,
    DEFAULT_URL,
    ByOption,
    NetworkOption,
    TimeOption,
    UrlOption,
    ask,
    author,
    connect,
)
from linklens.cli.output import print_json, print_table

app = typer.Typer(help="List, acknowledge, accept and mark a network's incidents.", no_args_is_help=True)

_FLAGS = (
    "open",
    "paged",
    "provisional",
    "novel",
    "outsized",
    "muted",
    "silenced",
    "acknowledged",
    "calm_since",
)


@app.command("list")
def list_incidents(
    network: NetworkOption = DEFAULT_NETWORK,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to show.")] = 50,
    family: Annotated[int | None, typer.Option(help="Only those of this family.")] = None,
    paged: Annotated[bool, typer.Option("--paged", help="Only those that paged.")] = False,
    since: TimeOption = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """List the newest incidents."""
    with connect(url, network) as client:
        filters = {"family": family, "paged": paged or None, "since": since}
        _print_incidents(client.first_items(limit, "/incidents", "incidents", order="desc", **filters))


@app.command()
def similar(incident: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """List the incidents most like this one."""
    _print_incidents(ask(url, network, "GET", f"/incidents/{incident}/similar")["incidents"])


@app.command()
def queue(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """List the incidents whose marks would teach most."""
    _print_incidents(ask(url, network, "GET", "/review-queue")["incidents"])


@app.command()
def show(incident: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Print an incident as JSON."""
    print_json(ask(url, network, "GET", f"/incidents/{incident}"))


@app.command()
def acknowledge(
    incident: int,
    note: str = "",
    by: ByOption = None,
    network: NetworkOption = DEFAULT_NETWORK,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Tell colleagues and receivers that you are looking at an incident."""
    body = {"acknowledged": True, "note": note, "by": author(by)}
    taken = ask(url, network, "PATCH", f"/incidents/{incident}", body)
    who = taken["acknowledged_by"] or "someone"
    _print_incidents([taken])
    typer.echo(f"Taken by {who} at {taken['acknowledged_at']}.{'' if note else ' A --note takes it over.'}")


@app.command()
def accept(incident: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Take the change for the new normal, and close the incident."""
    closed = ask(url, network, "POST", f"/incidents/{incident}/accept")
    _print_incidents([closed])
    if closed["closed_as"] != "accepted":
        typer.echo(f"Nothing was accepted: the incident is over ({closed['closed_as']}).")


@app.command()
def mark(
    incident: int,
    mark: Annotated[Literal["real", "benign", "none"], typer.Argument()],
    network: NetworkOption = DEFAULT_NETWORK,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Mark an incident as real or benign, or remove its mark."""
    body = {"mark": None if mark == "none" else mark}
    _print_incidents([ask(url, network, "PATCH", f"/incidents/{incident}", body)])


def _print_incidents(incidents: Iterable[dict[str, Any]]) -> None:
    rows = [
        (
            each["id"],
            each["start"],
            each["kind"],
            _state(each),
            each["family_name"] or each["family"],
            None if each["priority"] is None else f"{each['priority']:.2f}",
            each["mark"],
            each["summary"],
            ", ".join(each["place"]),
            _owner(each) or each["unpaged_because"],
        )
        for each in incidents
    ]
    print_table(
        ["Id", "Start", "Kind", "State", "Family", "Priority", "Mark", "Summary", "Place", "Remark"], rows
    )


def _owner(incident: dict[str, Any]) -> str:
    return ": ".join(filter(None, (incident["acknowledged_by"], incident["note"])))


def _state(incident: dict[str, Any]) -> str:
    flags = [flag.removesuffix("_since") for flag in _FLAGS if incident[flag]]
    # Any other ending means that the links may not be back to normal.
    if incident["closed_as"] not in (None, "recovered"):
        flags.insert(0, incident["closed_as"])
    return ", ".join(flags)
