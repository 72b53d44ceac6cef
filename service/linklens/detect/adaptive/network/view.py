"""The network view as the detector uses it."""

from zoneinfo import ZoneInfo

import numpy as np

from linklens.arrays import Arrays, Integers, SavedArrays, nest
from linklens.detect.adaptive.constants import EVENT_SHARE, FEWEST_LINKS, VOTING_DAYS
from linklens.detect.adaptive.links import LinkVerdicts
from linklens.detect.adaptive.links.clock import utc_offsets
from linklens.detect.adaptive.network import decision, level, norms, recurrence
from linklens.detect.adaptive.network.common import no_components
from linklens.detect.adaptive.network.fitting import Looks, components_of, fit_model
from linklens.detect.adaptive.network.recurrence import Measured, Windows
from linklens.detect.adaptive.network.statistics import MEASURES
from linklens.detect.adaptive.stages import carry_over, from_named, named
from linklens.detect.method import Fit, Order, Stretch
from linklens.detect.schedule import fewest_windows, training_span
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DAY, WEEK, DetectorSettings
from linklens.detect.verdicts import Findings


class NetworkView:
    """Judges the links together. Its norms and limits are reviewed each day, and often on the first."""

    def __init__(self, links: int, settings: DetectorSettings) -> None:
        self._settings, self._zone = settings, ZoneInfo(settings.timezone)
        self._progress, self._past = recurrence.new_progress(), decision.new_past()
        self._take(recurrence.new_state(links))

    def use(self, scorer: Scorer | None) -> None:
        """Until the first model, Q is measured with no components, so that it has a past by then."""
        self._scorer, width = scorer, len(self._state.levels.level)
        self._components = components_of(scorer) if scorer else no_components(width)
        self._is_modelled = scorer.is_modelled if scorer else np.zeros(width, np.bool_)
        if scorer:
            self._looks = Looks(scorer.model.parameters["states"], int(scorer.model.parameters["seed"]))

    def process(self, stretch: Stretch, links: LinkVerdicts, findings: Findings) -> Measured:
        """Fills in the figures of the windows. In `links`, it has the last word on what is expected."""
        times, values, learn, late, _ = stretch
        local_times, seconds = times + utc_offsets(times, self._zone), self._settings.window_seconds
        windows = Windows(times, local_times, values, learn, late, seconds, self._is_modelled)
        states = np.zeros((len(times), len(self._components.of_positions)))
        points, forecast = np.empty((2, *values.shape))
        out, done = Measured(np.zeros(len(times), MEASURES), states, points, forecast, findings.shared), 0
        while values.size:
            end = recurrence.run(
                self._state, self._progress, self._room, windows, links, self._components, out, done
            )
            if end > done:
                self._decide(out, slice(done, end), findings)
            if (done := end) == len(times):
                break
            self._review(local_times.item(done) // DAY)
            self._begin_day(local_times.item(done) // DAY)
        return out

    def fit(self, order: Order, columns: Integers) -> Fit | None:
        """`columns` are those of the view's links."""
        self._review(self._progress["day"].item())
        seconds, slots = self._settings.window_seconds, columns.searchsorted(order.columns)
        slots = slots[self._state.levels.readings[slots] >= fewest_windows(seconds)]
        if not slots.size:
            return None
        windows = min(self._progress["windows"].item(), training_span(self._settings) // seconds)
        links = tuple(order.names[column] for column in columns[slots])
        model = fit_model(self._state, self._progress, slots, links, windows, order)
        return Fit(model, self._progress["experience"].item() > WEEK - DAY)

    def select(self, columns: Integers) -> None:
        """Keep these links, in this order. -1 stands for a new one."""
        before = self._state
        self._take(recurrence.new_state(len(columns)))
        carry_over(before, self._state, columns)

    def accept(self, columns: Integers) -> None:
        level.accept(self._state.levels, columns)

    def to_arrays(self) -> Arrays:
        return named(self._state) | self._of_the_whole()

    def load(self, arrays: SavedArrays) -> None:
        self._take(from_named(self._state, arrays))
        for name, array in self._of_the_whole().items():
            array[...] = arrays[name]

    def _decide(self, measured: Measured, rows: slice, findings: Findings) -> None:
        measures, windows, scorer = measured.windows[rows], findings.windows[rows], self._scorer
        densities = scorer.sketch.density(measured.points[rows]) if scorer else np.zeros(len(measures))
        decision.decide(self._past, measures, densities, scorer.point if scorer else 0.0, windows)
        if scorer:
            states, is_scored = measured.states[rows], measures["is_scored"]
            findings.familiar[rows] = self._looks.familiarity(states) * is_scored
            t2 = (states**2 / scorer.subspace.variances).sum(axis=1)
            np.copyto(windows["t2"], t2, where=is_scored)
            # The scale of Q has moved on since the model was fitted.
            np.copyto(
                windows["analytic_limit"], scorer.limit.value * self._progress["scale"] ** 2, where=is_scored
            )

    def _review(self, day: int) -> None:
        counters, usual, seconds = self._progress[0], self._state.norms, self._settings.window_seconds
        norms.review(self._state.diary, None if day > counters["day"] else counters["page"], seconds, usual)
        links = int((usual.usual_step > 0).sum())
        counters["scale"] = min(map(norms.tame_mean, (usual.usual_step, usual.tame_step)))
        counters["event"] = EVENT_SHARE * max(links, FEWEST_LINKS) * counters["scale"]
        decision.review(self._past, counters["event"], DAY // seconds)
        counters["review_at"] = 2 * counters["windows"] + 1

    def _begin_day(self, day: int) -> None:
        """A day on which nothing was learned takes no page of the diary."""
        counters = self._progress[0]
        if day > counters["day"] and counters["windows"] > counters["day_began"]:
            counters["page"], counters["day_began"] = (
                (counters["page"] + 1) % VOTING_DAYS,
                counters["windows"],
            )
            norms.clear_page(self._state.diary, counters["page"])
        counters["day"] = max(day, counters["day"])

    def _take(self, state: recurrence.State) -> None:
        self._state, self._room = state, recurrence.new_room(len(state.levels.level))
        self.use(None)

    def _of_the_whole(self) -> Arrays:
        return nest("past", self._past._asdict()) | {"progress": self._progress.view(np.int64)}
