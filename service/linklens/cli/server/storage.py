"""`linklens backup` and `linklens move`. Both work on the database itself."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from linklens.amounts import counted
from linklens.cli.options import DatabaseOption, OptionalConfigOption, database_location


def backup(
    file: Annotated[Path, typer.Argument(help="The SQLite file to make. It must not exist.")],
    database: DatabaseOption = None,
    config: OptionalConfigOption = None,
) -> None:
    """Copy the database to a file, even while it is served. `serve --database FILE` restores it."""
    from linklens.store import copying

    counts = copying.back_up(database_location(database, config), file)
    typer.echo(f"Wrote {file}: {_contents(counts)}.")


def move(
    target: Annotated[str, typer.Argument(help="postgresql://HOST/NAME of an empty database.")],
    database: DatabaseOption = None,
    config: OptionalConfigOption = None,
) -> None:
    """Copy a SQLite database or a backup to PostgreSQL. Stop its service first. The file stays as it is."""
    from linklens.store import copying

    counts = copying.move(database_location(database, config), target)
    typer.echo(f"Copied {_contents(counts)}. Now give the PostgreSQL URL to `linklens serve --database`.")


def _contents(counts: Mapping[str, int]) -> str:
    nouns = "network", "window", "model", "incident", "token"
    return ", ".join(counted(counts[f"{noun}s"], noun) for noun in nouns)
