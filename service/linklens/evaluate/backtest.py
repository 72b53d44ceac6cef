"""Scores past traffic with the detector that the service runs, and writes the verdicts as CSV."""

from pathlib import Path

from linklens.detect.detector import Detector
from linklens.detect.routing import Routing
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Verdicts
from linklens.evaluate.spreadsheet import VERDICT_COLUMNS, verdict_row, write_rows
from linklens.ingest.table import Table


def backtest(table: Table, settings: DetectorSettings, routing: Routing | None = None) -> Verdicts:
    """The verdicts that a new network with these settings gives for the table's windows."""
    if settings.window_seconds != table.window_seconds:
        raise ValueError(
            f"window_seconds is {settings.window_seconds}, but the data's windows last {table.window_seconds}"
        )
    if routing and set(routing.links).isdisjoint(table.links):
        raise ValueError(
            f"the routing has links like {routing.links[0]!r}, the traffic like {table.links[0]!r}; "
            "none is in both, so name them alike"
        )
    return Detector(table.links, settings, routing=routing).process(table.times, table.values)


def write_csv(verdicts: Verdicts, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        write_rows(file, list(VERDICT_COLUMNS), map(verdict_row, verdicts.to_dicts()))
