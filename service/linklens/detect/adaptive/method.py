"""The adaptive method: each link against its own past, and the network as a whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Arrays, Floats, Integers, SavedArrays, nest, unnest
from linklens.detect.adaptive.links import LinkView
from linklens.detect.adaptive.network.view import NetworkView
from linklens.detect.adaptive.report import report
from linklens.detect.faults import Outlook
from linklens.detect.method import Fit, Order, Stretch
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Findings, Verdicts


class Adaptive:
    """It learns from each window as it comes, so a retrain reads no history.

    Its views have a slot for each link in service, so that retired links cost them nothing.
    """

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._links = LinkView(0, settings.window_seconds, settings.timezone)
        self._network = NetworkView(0, settings)
        # The column of each slot, ascending, and how many columns there are.
        self._columns: Integers = np.empty(0, np.int64)
        self._width = 0
        # The last scorer that was given, and the same laid out over the slots.
        self._scorers: tuple[Scorer | None, Scorer | None] = None, None

    def process(self, stretch: Stretch, scorer: Scorer | None, findings: Findings) -> Floats:
        if scorer is not self._scorers[0]:
            self._use(scorer)
        if len(self._columns) == self._width:
            return self._process(stretch, findings)
        values, learn = stretch.values.take(self._columns, axis=1), stretch.learn.take(self._columns, axis=1)
        narrow = Verdicts((), stretch.times, values).findings(slice(None))._replace(windows=findings.windows)
        forecast = self._process(stretch._replace(values=values, learn=learn), narrow)
        narrow.spread(self._columns, findings)
        return self._widen(forecast)

    def fit(self, order: Order) -> Fit | None:
        return self._network.fit(order, self._columns)

    def serve(self, columns: Integers, width: int) -> None:
        if not np.array_equal(columns, self._columns):
            slots = self._slots(columns)
            self._links.select(slots)
            self._network.select(slots)
            self._use(None)
        self._columns, self._width = columns, width

    def accept(self, columns: Integers) -> None:
        slots = self._slots(columns)
        self._links.accept(slots[slots >= 0])
        self._network.accept(slots[slots >= 0])

    def outlook(self, time: int) -> Outlook:
        return Outlook(*map(self._widen, self._links.outlook(time)))

    def to_arrays(self) -> Arrays:
        views = nest("links", self._links.to_arrays()) | nest("network", self._network.to_arrays())
        return views | {"columns": self._columns, "width": np.array(self._width)}

    def load(self, arrays: SavedArrays) -> None:
        window_seconds, timezone = self.settings.window_seconds, self.settings.timezone
        self._links = LinkView.from_arrays(unnest("links", arrays), window_seconds, timezone)
        self._network.load(unnest("network", arrays))
        self._columns, self._width = np.array(arrays["columns"]), int(arrays["width"])

    def _use(self, scorer: Scorer | None) -> None:
        narrow = scorer
        if scorer and len(self._columns) < self._width:
            narrow = scorer.rearranged(self._slots(scorer.columns), len(self._columns))
        self._scorers = scorer, narrow
        self._network.use(narrow)

    def _process(self, stretch: Stretch, findings: Findings) -> Floats:
        links = self._links.process(stretch.times, stretch.values, stretch.learn, stretch.frozen)
        measured = self._network.process(stretch, links, findings)
        if scorer := self._scorers[1]:
            report(stretch.values, links, measured.windows, scorer, findings)
        return measured.forecast

    def _slots(self, columns: Integers) -> Integers:
        """-1 for a column that has none."""
        return np.where(np.isin(columns, self._columns), self._columns.searchsorted(columns), -1)

    def _widen(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """A retired link gets NaN, which as a flag is true."""
        by_column = np.full((*by_slot.shape[:-1], self._width), np.nan).astype(by_slot.dtype)
        by_column[..., self._columns] = by_slot
        return by_column
