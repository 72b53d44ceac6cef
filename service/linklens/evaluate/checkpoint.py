"""A backtest as it stood before one of its windows, from which any number of copies can carry on."""

from copy import deepcopy

from linklens.detect.detector import Detector
from linklens.diagnose.routing import Routing
from linklens.evaluate.backtest import TableHistory
from linklens.ingest.table import Table
from linklens.paging.observer import Observer
from linklens.paging.pager import Pager


class Checkpoint:
    def __init__(self, row: int, observer: Observer, pager: Pager) -> None:
        self.row, self._settings = row, observer.detector.settings
        self._arrays = deepcopy(observer.detector.to_arrays() | observer.to_arrays())
        self._pager = deepcopy((list(pager.current.values()), pager.to_dict()))

    def resume(self, table: Table, routing: Routing | None) -> tuple[Observer, Pager]:
        history = TableHistory(table)
        detector = Detector.from_arrays(self._arrays, self._settings, routing=routing, history=history)
        observer = Observer(detector, table.unit)
        observer.load(self._arrays)
        return observer, Pager(*deepcopy(self._pager))
