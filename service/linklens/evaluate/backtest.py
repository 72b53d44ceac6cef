"""Scores past traffic with the detector that the service runs."""

from collections.abc import Iterator

from linklens.arrays import Floats, Integers, Run
from linklens.detect.detector import Detector
from linklens.detect.history import Block
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Verdicts
from linklens.diagnose.routing import Routing
from linklens.ingest.table import Table

# Each value has some 60 bytes of evidence. So few stay near the processor, and their memory is used again.
_VALUES_AT_ONCE = 250_000


class TableHistory:
    """A detector asks only for windows that it has been given, and the table holds those already."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def __deepcopy__(self, memo: object) -> "TableHistory":
        """The copies of a detector share it."""
        return self

    def add(self, times: Integers, values: Floats) -> None:
        pass

    def read(self, start: int, end: int) -> Block:
        rows = slice(*self._table.times.searchsorted([start, end]))
        return self._table.times[rows], self._table.values[rows]


def backtest(table: Table, settings: DetectorSettings, routing: Routing | None = None) -> Verdicts:
    """The verdicts that a new network with these settings gives for the table's windows."""
    return new_detector(table, settings, routing).process(table.times, table.values)


def new_detector(table: Table, settings: DetectorSettings, routing: Routing | None) -> Detector:
    if settings.window_seconds != table.window_seconds:
        raise ValueError(
            f"window_seconds is {settings.window_seconds}, but the data's windows last {table.window_seconds}"
        )
    if routing and set(routing.links).isdisjoint(table.links):
        raise ValueError(
            f"the routing has links like {routing.links[0]!r}, the traffic like {table.links[0]!r}; "
            "none is in both, so name them alike"
        )
    return Detector(table.links, settings, routing=routing, history=TableHistory(table))


def pieces(table: Table, start: int, end: int) -> Iterator[tuple[slice, Run]]:
    step = _VALUES_AT_ONCE // len(table.links) + 1
    for first in range(start, end, step):
        rows = slice(first, min(first + step, end))
        yield rows, table.run.take(rows)
