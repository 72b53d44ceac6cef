"""The adaptive method: each link against its own past, and the network as a whole."""

from collections.abc import Iterator
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Arrays, Floats, Integers, SavedArrays, nest, unnest
from linklens.detect.adaptive.links import LinkVerdicts, LinkView
from linklens.detect.adaptive.links.clock import utc_offsets
from linklens.detect.adaptive.network import decision, level, recurrence
from linklens.detect.adaptive.network.fitting import fit_model
from linklens.detect.adaptive.network.recurrence import Measured, Windows
from linklens.detect.adaptive.network.statistics import MEASURES
from linklens.detect.adaptive.report import report
from linklens.detect.faults import Outlook
from linklens.detect.method import Fit, Order, Stretch
from linklens.detect.numerics.calibration import record_of
from linklens.detect.numerics.subspace import Subspace
from linklens.detect.schedule import fewest_windows, training_span
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DAY, WEEK, DetectorSettings
from linklens.detect.verdicts import Findings


class Adaptive:
    """It learns from each window as it comes, so a retrain reads no history."""

    def __init__(self, settings: DetectorSettings, width: int) -> None:
        self.settings, self._zone = settings, ZoneInfo(settings.timezone)
        self._links = LinkView(width, settings.window_seconds, settings.timezone)
        self._progress, self._past = recurrence.new_progress(), decision.new_past()
        self._make_state(width)

    def process(self, stretch: Stretch, scorer: Scorer | None, findings: Findings) -> Floats:
        # With less than a week there would be nothing worth keeping.
        frozen = stretch.frozen and self._count("experience") >= WEEK
        links = self._links.process(stretch.times, stretch.values, stretch.learn, frozen)
        measures, points, forecast = self._measure(stretch, links, scorer)
        densities = scorer.sketch.density(points) if scorer else np.zeros(len(points))
        decision.decide(self._past, measures, densities, scorer.point if scorer else 0.0, findings.windows)
        if scorer:
            report(stretch.values, links, measures, forecast, scorer, findings)
        return forecast

    def fit(self, order: Order) -> Fit | None:
        window_seconds, levels = self.settings.window_seconds, self._state.levels
        columns = order.columns[levels.readings[order.columns] >= fewest_windows(window_seconds)]
        if not columns.size:
            return None
        windows = min(self._count("windows"), training_span(self.settings) // window_seconds)
        model = fit_model(self._state, self._count("samples"), columns, windows, order)
        return Fit(model, self._count("experience") > WEEK - DAY)

    def select(self, columns: Integers) -> None:
        self._links.select(columns)
        before, kept = dict(self._by_link()), columns >= 0
        self._make_state(len(columns))
        for name, array in self._by_link():
            array[..., kept] = before[name][..., columns[kept]]

    def accept(self, columns: Integers) -> None:
        self._links.accept(columns)
        level.start_over(self._state.levels, columns, self._state.habits.last_load[columns])

    def outlook(self, time: int) -> Outlook:
        return self._links.outlook(time)

    def to_arrays(self) -> Arrays:
        record, unrest = self._past
        arrays = dict(self._by_link()) | {"progress": self._progress.view(np.int64), "unrest": unrest}
        arrays |= {"record": record.arrived, "arrivals": record.arrivals}
        return {name: array.copy() for name, array in arrays.items()} | nest("links", self._links.to_arrays())

    def load(self, arrays: SavedArrays) -> None:
        window_seconds, timezone = self.settings.window_seconds, self.settings.timezone
        self._links = LinkView.from_arrays(unnest("links", arrays), window_seconds, timezone)
        self._make_state(len(arrays["levels.level"]))
        for name, array in self._by_link():
            array[...] = arrays[name]
        self._progress.view(np.int64)[:] = arrays["progress"]
        record = record_of(arrays["record"], arrays["arrivals"])
        self._past = decision.Past(record, np.array(arrays["unrest"]))

    def _make_state(self, width: int) -> None:
        self._state, self._room = recurrence.new_state(width), recurrence.new_room(width)

    def _measure(self, stretch: Stretch, links: LinkVerdicts, scorer: Scorer | None) -> Measured:
        """Until the first model, Q is measured with no components, so that it has a past by then."""
        times, values, learn, late, _ = stretch
        if scorer:
            subspace, is_modelled = scorer.subspace, scorer.is_modelled
        else:
            subspace = Subspace(np.empty((0, values.shape[1])), np.empty(0), np.empty(0))
            is_modelled = np.zeros(values.shape[1], np.bool_)
        offsets, window_seconds = utc_offsets(times, self._zone), self.settings.window_seconds
        windows = Windows(times, offsets, values, learn, late, window_seconds, is_modelled)
        measured = Measured(np.zeros(len(times), MEASURES), np.empty(values.shape), np.empty(values.shape))
        if values.size:
            recurrence.run(self._state, self._progress, self._room, windows, links, subspace, measured)
        return measured

    def _count(self, name: str) -> int:
        return int(self._progress[name][0])

    def _by_link(self) -> Iterator[tuple[str, NDArray[Any]]]:
        for stage, arrays in self._state._asdict().items():
            for name, array in arrays._asdict().items():
                yield f"{stage}.{name}", array
