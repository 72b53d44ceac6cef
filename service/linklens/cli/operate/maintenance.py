"""`linklens maintenance` and `linklens silence`."""

from typing import Annotated, Any, Literal

import typer

from linklens.cli.options import (
    DEFAULT_NETWORK,
    DEFAULT_URL,
    ByOption,
    NetworkOption,
    UrlOption,
    ask,
    author,
    connect,
)
from linklens.cli.output import print_fit, print_table

app = typer.Typer(help="List, add and delete a network's maintenance periods.", no_args_is_help=True)


@app.command("list")
def list_periods(network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """List the periods and silences. One that repeats shows its present or next time."""
    periods = ask(url, network, "GET", "/maintenance")["maintenance"]
    rows = [
        (
            each["id"],
            *each["occurrences"][-1],
            each["mute"],
            each["exclude"],
            ", ".join(each["links"]) or (_quieted(each) if each["silence"] else "all"),
            each["note"],
            "silence" if each["silence"] else "stopped" if each["stopped"] else each["repeat"] or "once",
            (each["silence"] or {}).get("by"),
        )
        for each in periods
    ]
    print_table(["Id", "Start", "End", "Mute", "Exclude", "Links", "Note", "Kind", "By"], rows)


@app.command()
def add(
    start: Annotated[
        str,
        typer.Argument(
            help="ISO 8601 with a zone, now, 'in 3h', '1h ago', or by the network's clock 'sun 02:00'."
        ),
    ],
    end: Annotated[str, typer.Argument(help="The same, or counted from the start: 2h, 04:00.")],
    repeat: Annotated[Literal["daily", "weekly"] | None, typer.Option(help="By the network's clock.")] = None,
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
    work = {"repeat": repeat, "mute": mute, "exclude": exclude, "links": links or [], "note": note}
    added = ask(url, network, "POST", "/maintenance", {"start": start, "end": end, **work})
    typer.echo(f"Maintenance period {added['id']} is set.")
    again = f", and then {repeat} by the clock of {added['timezone']}" if repeat else ""
    typer.echo(f"It runs from {added['start']} to {added['end']}{again}.")
    print_fit("It", added["fit"])


def silence(
    what: Annotated[
        str, typer.Argument(help="A link, a port, a device, a shell pattern, or an incident's number.")
    ],
    end: Annotated[str, typer.Argument(help="A length, a time, or by the network's clock 08:00.")] = "2h",
    note: str = "",
    by: ByOption = None,
    network: NetworkOption = DEFAULT_NETWORK,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Stop the pages for something from now on, those that are firing included."""
    target = {"incident": int(what)} if what.isdecimal() else {"links": [what]}
    added = ask(url, network, "POST", "/silences", {**target, "end": end, "note": note, "by": author(by)})
    if added["links"]:
        print_fit("It", added["fit"])
    half = " A port's name would cover both its directions." if what.endswith((":in", ":out")) else ""
    typer.echo(f"It quiets {_quieted(added)}.{half}")
    done = (
        "Silenced"
        if added["fit"]["count"] or added["silence"]["incidents"]
        else "Nothing is silenced yet. It waits"
    )
    typer.echo(f"{done} until {added['end']}; `linklens maintenance delete {added['id']}` ends that.")


def _quieted(period: dict[str, Any]) -> str:
    return ", ".join(f"incident {each}" for each in period["silence"]["incidents"]) or "no open incident"


@app.command()
def delete(period: int, network: NetworkOption = DEFAULT_NETWORK, url: UrlOption = DEFAULT_URL) -> None:
    """Delete a period, or end a silence."""
    with connect(url, network) as client:
        client.call("DELETE", f"/maintenance/{period}")
        is_kept = any(each["id"] == period for each in client.call("GET", "/maintenance")["maintenance"])
    done = "repeats no more. Delete it again to unmute its past" if is_kept else "is deleted"
    typer.echo(f"Maintenance period {period} {done}.")
