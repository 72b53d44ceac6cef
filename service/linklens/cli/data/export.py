"""`linklens export`."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, TimeOption, UrlOption, connect
from linklens.cli.output import open_output


def export(
    what: Annotated[
        Literal["verdicts", "windows", "packets", "errors", "discards"],
        typer.Argument(help="All but verdicts are written so that `import` reads them."),
    ] = "verdicts",
    url: UrlOption = DEFAULT_URL,
    network: NetworkOption = DEFAULT_NETWORK,
    output: Annotated[Path | None, typer.Option(help="The CSV file. Default: standard output.")] = None,
    start: TimeOption = None,
    end: TimeOption = None,
) -> None:
    """Write a network's verdicts, its windows of traffic, or their packets, errors or discards, as CSV."""
    from linklens.evaluate.spreadsheet import VERDICT_COLUMNS, verdict_frame, window_frame, write_frames

    with connect(url, network) as client:
        rows = what if what == "verdicts" else "windows"
        later = client.pages(f"/{rows}", start=start, end=end)
        # A refusal must come before the file is overwritten.
        first = next(later)
        pages = (page[rows] for page in chain([first], later))
        with open_output(output) as file:
            if what == "verdicts":
                write_frames(file, list(VERDICT_COLUMNS), map(verdict_frame, pages))
            else:
                # A link that is added during the export has no column.
                links, field = first["links"], "values" if what == "windows" else what
                frames = (window_frame(page, len(links), field) for page in pages)
                write_frames(file, ["time", *links], frames)
