"""`linklens token`. It works on the database itself, so that the first token needs no other."""

import os
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from linklens.cli.options import DatabaseOption, OptionalConfigOption, open_database
from linklens.cli.output import print_table

if TYPE_CHECKING:
    from linklens.store.database import Database
    from linklens.store.tokens import Grant

app = typer.Typer(help="Create, list and revoke access tokens.", no_args_is_help=True)

TokenName = Annotated[str, typer.Argument(help="A name to know the token by.")]


@app.command()
def create(
    name: TokenName,
    scope: Annotated[
        Literal["read", "write", "admin"], typer.Option(help="Each includes those before it.")
    ] = "read",
    network: Annotated[str | None, typer.Option(help="Limit the token to this network.")] = None,
    file: Annotated[
        Path | None, typer.Option(help="Keep the token in this file, unless it is there.")
    ] = None,
    database: DatabaseOption = None,
    config: OptionalConfigOption = None,
) -> None:
    """Print a new token, once. From the first token on, every request needs one."""
    from linklens.monitor.settings import network_name
    from linklens.store import tokens

    if not name.isprintable() or not 0 < len(name) <= 200:
        raise ValueError(f"NAME: must be 1 to 200 printable characters, got {name!r}")
    try:
        grant = tokens.Grant(name, scope, None if network is None else network_name(network))
    except ValueError as error:
        raise ValueError(f"--network: {error}, got {network!r}") from None
    with closing(open_database(database, config)) as opened:
        if file:
            ensure_token_file(opened, grant, file)
        else:
            secret = tokens.new_secret()
            tokens.add(opened, grant, secret)
            typer.echo(secret)
    # When the command returns, every running service obeys it.
    time.sleep(tokens.FRESH_SECONDS)


@app.command("list")
def list_tokens(database: DatabaseOption = None, config: OptionalConfigOption = None) -> None:
    """List the tokens' names and rights."""
    from linklens.store import tokens

    with closing(open_database(database, config)) as opened:
        grants = tokens.grants_by_digest(opened).values()
    print_table(
        ["Name", "Scope", "Network"], [(each.name, each.scope, each.network or "all") for each in grants]
    )


@app.command()
def revoke(
    name: TokenName,
    last: Annotated[bool, typer.Option("--last", help="Revoke it even if it is the last one.")] = False,
    database: DatabaseOption = None,
    config: OptionalConfigOption = None,
) -> None:
    """Revoke a token. Running services refuse it from then on."""
    from linklens.store import tokens

    with closing(open_database(database, config)) as opened:
        if not last and [grant.name for grant in tokens.grants_by_digest(opened).values()] == [name]:
            raise ValueError(
                f"{name!r} is the last token, and without any a service on loopback is open to "
                "this machine's users; create another first, or give --last"
            )
        tokens.revoke(opened, name)
    time.sleep(tokens.FRESH_SECONDS)


def ensure_token_file(database: "Database", grant: "Grant", file: Path) -> None:
    """An existing file is left alone, so that a restart never brings back a revoked token."""
    import fcntl

    from linklens.store import tokens

    # Replicas that start at once may share the folder.
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(file.parent, os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX)
        if file.exists():
            if not tokens.grants_by_digest(database):
                raise ValueError(
                    f"{file} exists, but the database {database.label} has no tokens; "
                    "delete the file to get a new token, or check --database"
                )
            return
        secret = tokens.new_secret()
        draft = file.with_name(f"{file.name}.new")
        draft.unlink(missing_ok=True)
        with open(draft, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            opened.write(secret)
            opened.flush()
            os.fsync(opened.fileno())
        # The file appears last. If a crash comes before, the next start replaces the token that nobody has.
        tokens.add(database, grant, secret, replace=True)
        draft.replace(file)
