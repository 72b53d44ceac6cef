"""`linklens topology`."""

from typing import Annotated, Any

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkArgument, UrlOption, connect
from linklens.cli.output import print_json, print_table

Pair = tuple[str, str] | None


def topology(
    network: NetworkArgument = DEFAULT_NETWORK,
    add: Annotated[Pair, typer.Option(metavar="PORT PORT", help="Say that a cable joins these.")] = None,
    deny: Annotated[Pair, typer.Option(metavar="PORT PORT", help="Say that none does.")] = None,
    around: Annotated[str | None, typer.Option(metavar="DEVICE", help="Show its part of the map.")] = None,
    loads: Annotated[bool, typer.Option("--map", help="Show the trunks' loads and incidents.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print all fields as JSON.")] = False,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Show the cables and bundles that the traffic has revealed, or overrule one."""
    with connect(url, network) as client:
        if said := {name: sorted(pair) for name, pair in (("cables", add), ("not_cables", deny)) if pair}:
            settings = client.call("GET")
            kept = {
                name: [pair for pair in settings[name] if sorted(pair) not in said.values()]
                for name in ("cables", "not_cables")
            }
            client.call("PUT", body=kept | {name: [*kept[name], pair] for name, pair in said.items()})
        found = client.call("GET", "/map" if loads or around else "/topology", around=around)
    if as_json:
        print_json(found)
    elif found.get("trunks"):
        print_table(
            ["Trunk", "Fullest link", "Open incidents"],
            (_trunk_row(x, found["marks"]) for x in found["trunks"]),
        )
    elif found.get("cables") or found.get("bundles"):
        bundle_of = {port: bundle for bundle, ports in found["bundles"].items() for port in ports}
        cabled, spreads = {port for cable in found["cables"] for port in cable}, found["spreads"]["cables"]
        rows = [
            [one, bundle_of.get(one), other, bundle_of.get(other), spreads.get(one) and f"{spreads[one]:.2%}"]
            for one, other in [*found["cables"], *((port, None) for port in bundle_of if port not in cabled)]
        ]
        print_table(["Port", "Bundle", "Far end", "Bundle", "Ends agree within"], rows)
    else:
        typer.echo("No cable is known. It takes some hours of traffic, with both ends of a cable polled.")


def _trunk_row(trunk: dict[str, Any], marks: list[dict[str, Any]]) -> list[object]:
    touching = (x for x in marks if trunk["ends"] in x["trunks"] or set(trunk["ends"]) & set(x["place"]))
    return [trunk["text"], trunk["link"], ", ".join(str(mark["incident"]) for mark in touching)]
