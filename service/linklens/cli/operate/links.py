"""`linklens links`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from linklens.amounts import counted
from linklens.cli.options import (
    DEFAULT_NETWORK,
    DEFAULT_URL,
    NetworkArgument,
    TimeOption,
    UrlOption,
    ask,
    connect,
)
from linklens.cli.output import print_json, print_table
from linklens.naming.units import BITS_PER_SECOND, readable

_RANKED = 20


def links(
    network: NetworkArgument = DEFAULT_NETWORK,
    pattern: Annotated[
        str | None, typer.Argument(help="A shell pattern for names or descriptions, such as 'r1:*'.")
    ] = None,
    state: Annotated[
        str | None, typer.Option(help="Only up, down, shut, missing, waiting, ignored or retired links.")
    ] = None,
    search: Annotated[str | None, typer.Option(help="Words in the name, description or groups.")] = None,
    sort: Annotated[
        Literal["name", "state", "deviation", "share", "peak", "p95", "errors", "discards"],
        typer.Option(help="The last four rank a period: the newest week, or from --since to --until."),
    ] = "name",
    since: TimeOption = None,
    until: TimeOption = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Default: all by name, or else 20.")] = None,
    set_from: Annotated[
        Path | None,
        typer.Option("--set", metavar="CSV", help="Set descriptions, capacities and states from a table."),
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark in that table.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all fields as JSON.")] = False,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """List a network's links, with their state and the reasons for their gaps, or rank them."""
    if set_from:
        if pattern or state or search:
            raise ValueError("--set takes every row of its table, so give no pattern, --state or --search")
        _describe(network, set_from, decimal, url)
        return
    with connect(url, network) as client:
        query = {"match": pattern, "state": state, "containing": search, "since": since, "until": until}
        most = limit or (sys.maxsize if sort == "name" else _RANKED)
        found = client.first_items(most, "/links", "links", sort=sort, **query)
        unit = client.call("GET")["unit"]
    if as_json:
        print_json(found)
    elif pattern and not found:
        typer.echo(f"No link fits the pattern {pattern!r}. --search finds words in any case.")
    elif any(link["usage"] for link in found):
        header = ["Link", "Description", "Capacity", "Peak", "Used", "95th", "Used", "Errors", "Discards"]
        print_table(header, (_usage_row(link, unit) for link in found))
    else:
        _print_states(found, unit)


def _print_states(found: list[dict[str, Any]], unit: str | None) -> None:
    header = ["Link", "State", "Description", "Capacity", "Groups", "Last value", "At", "Last gap", "At"]
    print_table([*header, "Now"], (_row(link, unit) for link in found))
    if len(found) == 1:
        typer.echo(found[0]["reason"])
    gaps = {gap["reason"]: gap["explanation"] for link in found if (gap := link["last_gap"])}
    for reason, explanation in sorted(gaps.items()):
        typer.echo(f"{reason}: {explanation}")
    if shared := sorted({link["kept_apart_from"] for link in found} - {None}):
        typer.echo(f"Ports that share a name, such as {shared[0]!r}, have a label added to keep them apart.")


def _describe(network: str, path: Path, decimal: Literal["point", "comma"] | None, url: str) -> None:
    from linklens.ingest.files import ReadOptions
    from linklens.ingest.files.link_facts import read_link_facts

    rows = read_link_facts(path, ReadOptions(decimal=decimal))
    unknown = ask(url, network, "PATCH", "/links", {"links": rows})["unknown"]
    typer.echo(f"Set {counted(len(rows), 'row')}.")
    if unknown:
        typer.echo(f"No link has {len(unknown):,} of their names yet, such as {unknown[0]!r}.", err=True)


def _usage_row(link: dict[str, Any], unit: str | None) -> list[object]:
    def shown(field: str) -> str | None:
        if (value := (link["usage"] or {}).get(field)) is None:
            return None
        return (
            f"{value:.0%}"
            if "share" in field
            else readable(value, unit if field in ("peak", "p95") else None)
        )

    capacity = link["capacity"] and readable(link["capacity"], BITS_PER_SECOND)
    figures = map(shown, ("peak", "peak_share", "p95", "p95_share", "errors", "discards"))
    return [link["name"], link["description"], capacity, *figures]


def _row(link: dict[str, Any], unit: str | None) -> list[object]:
    reading, gap = link["last_reading"] or {}, link["last_gap"] or {}
    return [
        *(link[field] for field in ("name", "state", "description")),
        readable(link["capacity"], BITS_PER_SECOND) if link["capacity"] else None,
        ", ".join(link["groups"]),
        readable(reading["value"], unit) if reading else None,
        reading.get("time"),
        gap.get("reason"),
        gap.get("time"),
        link["condition"],
    ]
