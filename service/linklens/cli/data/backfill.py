"""`linklens backfill`."""

import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, TimeOption, UrlOption, connect
from linklens.cli.output import open_output
from linklens.detect.settings import DAY

# Prometheus keeps up to three hours in memory, and a block that overlaps them can cost it that data.
_HEAD_SECONDS = 3 * 3600


def backfill(
    url: UrlOption = DEFAULT_URL,
    network: NetworkOption = DEFAULT_NETWORK,
    output: Annotated[Path | None, typer.Option(help="The file to write. Default: standard output.")] = None,
    start: TimeOption = None,
    end: TimeOption = None,
    shift: Annotated[bool, typer.Option(help="Move older history forward, to end three hours ago.")] = True,
) -> None:
    """Write a network's history as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`.

    The last three hours are left out, because promtool must not write into them.
    """
    from linklens.cli.data.openmetrics import Timeline, write_history
    from linklens.cli.data.spooled_history import read_history
    from linklens.monitor.times import iso

    latest = int(time.time()) - _HEAD_SECONDS
    with connect(url, network) as client, tempfile.TemporaryFile() as spool:
        history = read_history(client, start, end, spool)
        first, last = int(history.times[0]), int(history.times[-1]) + history.window_seconds
        moved = max(0, latest - last) // 60 * 60 if shift else 0
        if first >= latest:
            raise ValueError(
                f"the windows of {network!r} start at {iso(first)}, but must start over three hours ago; "
                "Prometheus gets newer ones by scraping"
            )
        with open_output(output) as file:
            write_history(file, history, Timeline(history.window_seconds, moved, latest))
    note = f", moved forward by {moved / DAY:,.2f} days" if moved else ""
    typer.echo(
        f"Wrote {network} from {iso(first + moved)} to {iso(min(last + moved, latest))}{note}.", err=True
    )
