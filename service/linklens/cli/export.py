"""`linklens export`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from linklens.cli.options import DEFAULT_NETWORK, DEFAULT_URL, NetworkOption, TimeOption, UrlOption, connect
from linklens.cli.output import open_output

if TYPE_CHECKING:
    from linklens.cli.client import Client

Rows = tuple[list[str], Iterator[Iterable[object]]]


def export(
    what: Annotated[
        Literal["verdicts", "windows"],
        typer.Argument(help="Windows are written so that `import` reads them."),
    ] = "verdicts",
    url: UrlOption = DEFAULT_URL,
    network: NetworkOption = DEFAULT_NETWORK,
    output: Annotated[Path | None, typer.Option(help="The CSV file. Default: standard output.")] = None,
    start: TimeOption = None,
    end: TimeOption = None,
) -> None:
    """Write a network's verdicts or windows as CSV."""
    from linklens.evaluate.spreadsheet import write_rows

    with connect(url, network) as client:
        header, rows = (_windows if what == "windows" else _verdicts)(client, start, end)
        with open_output(output) as file:
            write_rows(file, header, rows)


def _windows(client: "Client", start: str | None, end: str | None) -> Rows:
    pages = client.pages("/windows", start=start, end=end)
    first = next(pages)
    # A link that is added during the export has no column.
    width = len(first["links"])
    windows = (window for page in chain([first], pages) for window in page["windows"])
    return ["time", *first["links"]], ([window["time"], *window["values"][:width]] for window in windows)


def _verdicts(client: "Client", start: str | None, end: str | None) -> Rows:
    from linklens.evaluate.spreadsheet import VERDICT_COLUMNS, verdict_row

    pages = client.pages("/verdicts", start=start, end=end)
    verdicts = (verdict for page in chain([next(pages)], pages) for verdict in page["verdicts"])
    return list(VERDICT_COLUMNS), map(verdict_row, verdicts)
