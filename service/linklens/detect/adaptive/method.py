"""The adaptive method: each link against its own past, and the network as a whole."""

import numpy as np

from linklens.arrays import Arrays, Floats, Integers, SavedArrays, nest, unnest
from linklens.detect.adaptive.links import LinkView
from linklens.detect.adaptive.network.view import NetworkView
from linklens.detect.adaptive.report import report
from linklens.detect.faults import Outlook
from linklens.detect.method import Fit, Order, Stretch
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DetectorSettings
from linklens.detect.slots import Slots
from linklens.detect.verdicts import Findings, Verdicts


class Adaptive:
    """It learns from each window as it comes, so a retrain reads no history."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._links = LinkView(0, settings.window_seconds, settings.timezone)
        self._network = NetworkView(0, settings)
        self._slots = Slots(np.empty(0, np.int64), 0)
        # The last scorer that was given, and the same laid out over the slots.
        self._scorers: tuple[Scorer | None, Scorer | None] = None, None

    def process(self, stretch: Stretch, scorer: Scorer | None, findings: Findings) -> Floats:
        if scorer is not self._scorers[0]:
            self._use(scorer)
        if self._slots.are_all:
            return self._process(stretch, findings)
        values, learn = map(self._slots.narrow, (stretch.values, stretch.learn))
        narrow = Verdicts((), stretch.times, values).findings(slice(None))._replace(windows=findings.windows)
        forecast = self._process(stretch._replace(values=values, learn=learn), narrow)
        narrow.spread(self._slots.columns, findings)
        return self._slots.widen(forecast)

    def fit(self, order: Order) -> Fit | None:
        return self._network.fit(order, self._slots.columns)

    def serve(self, columns: Integers, width: int) -> None:
        if not np.array_equal(columns, self._slots.columns):
            slots = self._slots.of(columns)
            self._links.select(slots)
            self._network.select(slots)
            self._use(None)
        self._slots = Slots(columns, width)

    def accept(self, columns: Integers) -> None:
        slots = self._slots.of(columns)
        self._links.accept(slots[slots >= 0])
        self._network.accept(slots[slots >= 0])

    def outlook(self, time: int) -> Outlook:
        return Outlook(*map(self._slots.widen, self._links.outlook(time)))

    def to_arrays(self) -> Arrays:
        views = nest("links", self._links.to_arrays()) | nest("network", self._network.to_arrays())
        return views | {"columns": self._slots.columns, "width": np.array(self._slots.width)}

    def load(self, arrays: SavedArrays) -> None:
        self._links.load(unnest("links", arrays))
        self._network.load(unnest("network", arrays))
        self._slots = Slots(arrays["columns"], int(arrays["width"]))

    def _use(self, scorer: Scorer | None) -> None:
        narrow = scorer
        if scorer and not self._slots.are_all:
            narrow = scorer.rearranged(self._slots.of(scorer.columns), len(self._slots.columns))
        self._scorers = scorer, narrow
        self._network.use(narrow)

    def _process(self, stretch: Stretch, findings: Findings) -> Floats:
        links = self._links.process(stretch.times, stretch.values, stretch.learn, stretch.frozen)
        measured = self._network.process(stretch, links, findings)
        if scorer := self._scorers[1]:
            report(stretch.values, links, measured.windows, scorer, findings)
        return measured.forecast
