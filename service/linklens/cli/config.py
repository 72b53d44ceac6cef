"""`linklens config`. Neither command opens the database or sends anything."""

import typer

from linklens.cli.options import ConfigOption
from linklens.cli.output import print_json

app = typer.Typer(no_args_is_help=True, help="Check or print a configuration file.")


@app.command()
def check(config: ConfigOption) -> None:
    """Name each mistake in the file."""
    from linklens import configuration

    found = configuration.read(config)
    receivers, networks = [each.name for each in found.receivers], list(found.networks)
    typer.echo(f"{config} is valid.")
    typer.echo(f"Receivers: {', '.join(receivers) or 'none'}\nNetworks: {', '.join(networks) or 'none'}")


@app.command()
def show(config: ConfigOption) -> None:
    """Print what the file sets, as JSON, without secrets or the URLs of receivers."""
    from linklens import configuration
    from linklens.store.engines import label_of, parse_location

    found = configuration.read(config)
    server = found.server.model_dump(mode="json", exclude_none=True)
    if found.server.database:
        server["database"] = label_of(parse_location(found.server.database))
    networks = {
        name: change.model_dump(mode="json", exclude_unset=True, by_alias=True)
        for name, change in found.networks.items()
    }
    receivers = [each.model_dump(mode="json") for each in found.receivers]
    print_json({"server": server, "receivers": receivers, "networks": networks})
