#!/usr/bin/env python3
"""Replays Abilene weeks into a running service: WeekN.dat files, or Yin Zhang's X01.gz to X24.gz.

    .venv/bin/python scripts/replay_abilene.py FOLDER [--url URL] [--network NAME] [--speed X]

Zhang's files are at https://www.cs.utexas.edu/~yzhang/research/AbileneTM/. This is `linklens replay`,
with Abilene's routing added where the links have Abilene's names, so that alarms name their flow.
"""

from typing import Annotated

import typer

from linklens.cli.data import upload
from linklens.cli.data.replay import SpeedOption
from linklens.cli.data.sources import Source
from linklens.cli.options import DEFAULT_URL, NetworkOption, UrlOption, connect
from linklens.cli.output import plain_errors
from linklens.evaluate.datasets.abilene import LINKS, abilene_routing


def replay_abilene(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="A folder of weeks, or single files.")],
    url: UrlOption = DEFAULT_URL,
    network: NetworkOption = "abilene",
    speed: SpeedOption = None,
) -> None:
    """Replay Abilene weeks into a running service: WeekN.dat files, or Zhang's X01.gz files."""
    with plain_errors(), connect(url, network) as client:
        table = upload.load_for(client, Source(paths))
        if set(table.links) == set(LINKS):
            upload.prepare(client, table, abilene_routing(), "bit/s")
        else:
            upload.prepare(client, table, None, None)
        typer.echo(upload.replay_table(client, table, speed))


if __name__ == "__main__":
    typer.run(replay_abilene)
