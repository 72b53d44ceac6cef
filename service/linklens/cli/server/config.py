"""`linklens config`. Neither command opens the database or sends anything."""

import typer

from linklens.cli.options import ConfigOption, DatabaseOption, OptionalConfigOption
from linklens.cli.output import print_json
from linklens.cli.server.server_options import HostOption, PortOption, TokenFileOption, in_force

app = typer.Typer(no_args_is_help=True, help="Check a configuration file, or print what is in force.")


@app.command()
def check(config: ConfigOption) -> None:
    """Name each mistake in the file."""
    from linklens import configuration

    found = configuration.read(config)
    receivers, networks = [each.name for each in found.receivers], list(found.networks)
    typer.echo(f"{config} is valid.")
    typer.echo(f"Receivers: {', '.join(receivers) or 'none'}\nNetworks: {', '.join(networks) or 'none'}")
    for warning in found.warnings():
        typer.echo(f"Warning: {warning}", err=True)


@app.command()
def show(
    host: HostOption = None,
    port: PortOption = None,
    database: DatabaseOption = None,
    token_file: TokenFileOption = None,
    config: OptionalConfigOption = None,
) -> None:
    """Print what `serve` would use, as JSON, without secrets or the URLs of receivers.

    A network's setting that the file does not name is shown with its default, though the API may have set it.
    """
    from linklens.monitor.settings import NetworkSettings
    from linklens.store.engines import label_of, parse_location

    options, found = in_force(config, host, port, database, token_file)
    server = options._asdict() | {
        "database": label_of(parse_location(options.database)),
        "token_file": options.token_file and str(options.token_file),
    }
    networks = {
        name: NetworkSettings(**change.given()).model_dump(mode="json") | {"links": change.links}
        for name, change in found.networks.items()
    }
    receivers = [each.model_dump(mode="json") for each in found.receivers]
    print_json({"server": server, "receivers": receivers, "networks": networks})
