"""Options that several commands share."""

import getpass
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from linklens.cli.client import Client
    from linklens.store.database import Database

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"
DEFAULT_NETWORK = "default"

UrlOption = Annotated[
    str,
    typer.Option("--url", envvar="LINKLENS_URL", help="The service. LINKLENS_TOKEN holds its token, if any."),
]
NetworkOption = Annotated[
    str, typer.Option("--network", envvar="LINKLENS_NETWORK", help="The network's name.")
]
NetworkArgument = Annotated[str, typer.Argument(metavar="NETWORK", envvar="LINKLENS_NETWORK")]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database",
        envvar="LINKLENS_DATABASE",
        help="sqlite:///FILE or postgresql://HOST/NAME. Default: the file's, or SQLite in your data folder.",
        show_default=False,
    ),
]
ConfigOption = Annotated[
    Path, typer.Option("--config", envvar="LINKLENS_CONFIG", help="The service's configuration file.")
]
OptionalConfigOption = Annotated[
    Path | None,
    typer.Option(
        envvar="LINKLENS_CONFIG", help="A TOML file of receivers, networks and the server's options."
    ),
]
TimeOption = Annotated[
    str | None,
    typer.Option(help="ISO 8601 with a zone, Unix seconds, or how long ago: 12h.", show_default=False),
]
ByOption = Annotated[
    str | None,
    typer.Option(envvar="LINKLENS_USER", help="Who you are. Default: the token's name, or else your login."),
]


def author(given: str | None) -> str | None:
    with suppress(KeyError, OSError):
        return given or (None if os.environ.get("LINKLENS_TOKEN") else getpass.getuser())
    return None


def connect(url: str, network: str | None = None) -> "Client":
    from linklens.cli.client import Client

    return Client(url, network)


def ask(url: str, network: str, method: str, path: str = "", body: object = None, **query: Any) -> Any:
    with connect(url, network) as client:
        return client.call(method, path, body, **query)


def database_location(given: str | None, config: Path | None = None) -> str:
    """The image and the systemd unit set LINKLENS_DEFAULT_DATABASE, which a configuration file overrides."""
    from platformdirs import user_data_dir

    if config and not given:
        from linklens.configuration import read_server

        given = read_server(config).database
    default = os.environ.get("LINKLENS_DEFAULT_DATABASE")
    return given or default or str(Path(user_data_dir("linklens", appauthor=False)) / "linklens.db")


def open_database(given: str | None, config: Path | None = None) -> "Database":
    from linklens.store.database import Database

    return Database(database_location(given, config))
