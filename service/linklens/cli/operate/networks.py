"""`linklens networks`."""

import json
from typing import Annotated, Any, Literal

import typer

from linklens.cli.data.sources import RoutingOption
from linklens.cli.options import DEFAULT_URL, TimeOption, UrlOption, ask, connect
from linklens.cli.output import print_fit, print_json, print_table
from linklens.naming.links import links_of
from linklens.naming.patterns import link_matcher

app = typer.Typer(help="List, show, set up and delete networks.", no_args_is_help=True)

NetworkArgument = Annotated[str, typer.Argument(metavar="NETWORK")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask.")]


@app.command("list")
def list_networks(url: UrlOption = DEFAULT_URL) -> None:
    """List the networks."""
    keys = ("link_count", "windows", "last_window", "model_version", "incidents")
    with connect(url) as client:
        rows = [
            (each["name"], each["status"], *(each["state"][key] for key in keys))
            for each in client.items("", "networks")
        ]
    print_table(["Network", "Status", "Links", "Windows", "Last window", "Model", "Incidents"], rows)


@app.command()
def show(network: NetworkArgument, url: UrlOption = DEFAULT_URL) -> None:
    """Print a network's settings and status as JSON."""
    print_json(ask(url, network, "GET"))


@app.command("set")
def set_settings(
    network: NetworkArgument,
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="NAME=VALUE...", help="Such as alpha=0.001.")
    ] = None,
    routing: RoutingOption = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Create a network, or change some of its settings. A value is JSON, or else plain text."""
    body = dict(map(_setting, settings or ()))
    if routing:
        from linklens.evaluate.datasets.routing_files import load_routing

        body["routing"] = load_routing(routing).shares
    with connect(url, network) as client:
        existed, fits = client.network_if_any(), client.call("PUT", body=body)["fits"] or {}
    news = f"There was no network {network!r}, so it is created. `linklens networks delete` undoes a typo."
    typer.echo(f"The network {network!r} is changed." if existed else news)
    for group, fit in fits.items():
        print_fit(f"The group {group!r}", fit)


@app.command()
def add_to_group(
    network: NetworkArgument,
    group: str,
    links: Annotated[list[str], typer.Argument(help="Names, or shell patterns such as 'r1:*'.")],
    action: Annotated[
        Literal["page", "list", "ignore"] | None, typer.Option(help="For the whole group.")
    ] = None,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Add links to a group, which is made if need be. It goes before the others, so that its rules count."""
    with connect(url, network) as client:
        groups = {each["name"]: each for each in client.call("GET")["groups"]}
        chosen = groups.pop(group, {"name": group, "links": []}) | ({"action": action} if action else {})
        chosen["links"] = list(dict.fromkeys([*chosen["links"], *links]))
        fits = client.call("PUT", body={"groups": [chosen, *groups.values()]})["fits"]
    typer.echo(f"The group {group!r} has {', '.join(chosen['links'])}.")
    print_fit("It", fits[group])


@app.command()
def rename_link(network: NetworkArgument, old: str, new: str, url: UrlOption = DEFAULT_URL) -> None:
    """Rename a link, or both directions of a port. Each keeps its history and model."""
    with connect(url, network) as client:
        found = client.call("GET")
        known = {*found["links"], *found["state"]["retired_links"]}
        ways = {one: other for one, other in zip(links_of(old), links_of(new), strict=True) if one in known}
        for one, other in (ways if ways and old not in known else {old: new}).items():
            client.call("POST", "/links/rename", {"old": one, "new": other})
            typer.echo(f"{one!r} is now {other!r}.")


@app.command()
def retire_link(
    network: NetworkArgument,
    links: Annotated[list[str], typer.Argument(help="Names, or shell patterns such as 'r1:*'.")],
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Take links out of service. Their history stays, and one that reports again starts anew."""

    with connect(url, network) as client:
        active, leaving = client.call("GET")["links"], set[str]()
        for given in links:
            # A name with a bracket or a star in it means that one link.
            fitting = list(filter(link_matcher((given,)), active))
            if not (found := [given] if given in active else fitting):
                raise ValueError(f"the network {network!r} has no active link named {given!r}")
            leaving.update(found)
        kept = client.call("PUT", body={"links": [name for name in active if name not in leaving]})["links"]
    typer.echo(f"{len(leaving)} links are retired, and {len(kept)} links stay active.")


@app.command()
def match_links(
    network: NetworkArgument,
    apply: Annotated[bool, typer.Option("--apply", help="Rename them so.")] = False,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Show which links that no longer report, such as imported ones, seem to be live ones."""
    with connect(url, network) as client:
        found = client.call("POST", "/links/match", {})
        if not found["mapping"]:
            typer.echo(f"{found['live']} links report live, and no other looks like one of them.")
            return
        print_table(["Stored link", "Live link"], found["mapping"].items())
        for old, new in found["mapping"].items() if apply else ():
            client.call("POST", "/links/rename", {"old": old, "new": new})
    advice = "Give --apply to rename them all, or use rename-link for single ones."
    typer.echo(f"{len(found['mapping'])} links are renamed." if apply else advice)


@app.command()
def undo_import(
    network: NetworkArgument,
    start: TimeOption = None,
    end: TimeOption = None,
    yes: YesOption = False,
    url: UrlOption = DEFAULT_URL,
) -> None:
    """Delete imported windows and rebuild the model. Live windows stay."""
    if not yes:
        typer.confirm(f"Delete the imported windows of {network!r}?", abort=True)
    deleted = ask(url, network, "DELETE", "/import", start=start, end=end)["deleted"]
    typer.echo(f"{deleted:,} windows deleted.")


@app.command()
def delete(network: NetworkArgument, yes: YesOption = False, url: UrlOption = DEFAULT_URL) -> None:
    """Delete a network with all its windows, models and incidents."""
    if not yes:
        typer.confirm(f"Delete the network {network!r} and all its data?", abort=True)
    ask(url, network, "DELETE")
    typer.echo(f"The network {network!r} is deleted.")


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"a setting must be written NAME=VALUE, got {text!r}")
    try:
        return name, json.loads(value, parse_constant=str)
    except json.JSONDecodeError:
        return name, value
    except RecursionError:
        raise ValueError(f"{name}: is nested too deeply") from None
