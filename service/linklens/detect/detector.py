"""The detector of one network: windows in, verdicts out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np

from linklens.detect import diagnosis
from linklens.detect import layout as at
from linklens.detect.arrays import Arrays, Flags, Floats, Integers, SavedArrays, nest, unnest
from linklens.detect.checks import check_batch, check_time, check_values
from linklens.detect.history import History, MemoryHistory
from linklens.detect.limits import upper_point
from linklens.detect.model import Model, read_facts, write_facts
from linklens.detect.roster import NEVER, Roster
from linklens.detect.routing import Routing
from linklens.detect.schedule import Schedule, fewest_windows, read_training
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DAY, WEEK, DetectorSettings
from linklens.detect.training import fit
from linklens.detect.verdicts import Context, Retrain, Status, Verdict, Verdicts, per_link

DEFAULT_SETTINGS = DetectorSettings()
_FOREVER = 2**62


class Detector:
    """Scores the windows of one network, and retrains itself by their times. It is not thread-safe.

    Args:
        links: the names of the columns of every array, in and out. Their order changes no result.
        routing: lets alarms name a flow and its size.
        history: where training windows are kept. The default is a bounded list in memory.

    Attributes:
        last_version: the next model gets this number plus one.
    """

    def __init__(
        self,
        links: Sequence[str],
        settings: DetectorSettings = DEFAULT_SETTINGS,
        *,
        routing: Routing | None = None,
        history: History | None = None,
    ) -> None:
        self.last_version = 0
        self._settings, self._routing = settings, routing
        self._history = MemoryHistory() if history is None else history
        self._owns_history = history is None
        self._roster = Roster(links)
        self._schedule = Schedule()
        self._scorer: Scorer | None = None
        self._pinned = False
        self._diagnoser: diagnosis.Diagnoser | None = None
        self._refresh()

    @property
    def links(self) -> tuple[str, ...]:
        return self._roster.names

    @property
    def retired_links(self) -> tuple[str, ...]:
        return tuple(self.links[column] for column in sorted(self._roster.retired))

    @property
    def settings(self) -> DetectorSettings:
        return self._settings

    @property
    def model(self) -> Model | None:
        return self._scorer.model if self._scorer else None

    @property
    def pinned(self) -> bool:
        return self._pinned

    @property
    def status(self) -> Status:
        return self._context.status

    @property
    def first_time(self) -> int | None:
        return self._schedule.first_time

    @property
    def last_time(self) -> int | None:
        return self._schedule.last_time

    @property
    def windows_needed(self) -> int:
        """How many more windows will be answered with "warming"."""
        if self._scorer:
            return 0
        schedule, step = self._schedule, self._settings.window_seconds
        ahead = DAY if schedule.last_time is None else self._first_fit_time() - schedule.last_time - step
        return max(-(-ahead // step), fewest_windows(step) - schedule.windows, 0)

    @property
    def next_retrain(self) -> int | None:
        """A retrain comes before the first window at or after this time."""
        schedule, step = self._schedule, self._settings.window_seconds
        if schedule.last_time is None or self._pinned:
            return None
        if not self._scorer:
            return max(self._first_fit_time(), schedule.last_time + (self.windows_needed + 1) * step)
        if schedule.urgent:
            return schedule.last_time + step
        if schedule.mature and self._settings.retraining == "offline":
            return None
        if schedule.thin:
            return schedule.next_multiple(DAY, schedule.attempted)
        if self._newcomers.size and self._roster.reports[self._newcomers].max() >= fewest_windows(step):
            return schedule.next_multiple(DAY, max(schedule.last_time, schedule.attempted or NEVER))
        return schedule.next_multiple(WEEK, schedule.attempted)

    def update(
        self, time: float | datetime, values: Sequence[float | None] | Floats | Mapping[str, float | None]
    ) -> Verdict:
        """Score one window, then learn from it.

        Args:
            time: Unix seconds or a datetime with a zone. It is rounded down to the grid.
            values: by link name, or in the order of `links`. None, NaN or no entry means missing.
        """
        start = check_time(time, self._settings.window_seconds)
        return self.process(np.array([start]), check_values(values, self._roster))[0]

    def process(self, times: Integers, values: Floats, learn: Flags | None = None) -> Verdicts:
        """Score a batch, with the verdicts that its windows would get one at a time.

        Args:
            times: [n], on the grid. A window no newer than an earlier one is late: it changes no running
                state, and joins the next retrain.
            values: [n, links], with NaN for missing.
            learn: [n]. A window marked False is scored, but nothing is learned from it.
        """
        times, values, learn = check_batch(times, values, learn, len(self.links))
        verdicts = Verdicts(self.links, times)
        newest = np.maximum.accumulate(times)
        start = 0
        while start < len(times):
            if retrain := self.retrain_if_due(int(times[start])):
                verdicts.retrains.append(retrain)
            end = max(start + 1, int(newest.searchsorted(self._horizon(times[start:]))))
            self._score(verdicts, start, end, values[start:end], learn[start:end])
            start = end
        return verdicts

    def retrain_if_due(self, time: int) -> Retrain | None:
        """Retrain if a window at this time calls for it."""
        due, schedule = self.next_retrain, self._schedule
        if due is None or schedule.last_time is None or time < due or time <= schedule.last_time:
            return None
        if schedule.attempted is not None and time <= schedule.attempted and not schedule.urgent:
            return None
        retrain = self._retrain(time)
        schedule.attempted, schedule.urgent = time, False
        schedule.thin = schedule.thin or retrain.model is None
        return retrain

    def retrain(self) -> Retrain:
        """Retrain now on the windows so far. The scheduled retrains keep their times."""
        if self._pinned:
            return Retrain(None, "a model is pinned; release it first")
        if self.last_time is None:
            return Retrain(None, "there are no windows to train on")
        return self._retrain(self.last_time + self._settings.window_seconds)

    def pin(self, model: Model) -> None:
        """Score with this model, and do not retrain, until `release`."""
        scorer = Scorer(model, self._settings)
        scorer.columns = self._roster.columns_of(model.links, model.trained_at)
        if (scorer.columns < 0).all():
            raise ValueError(f"model {model.version} knows none of the present links; pin a newer one")
        if self._scorer:
            scorer.take_over(self._scorer)
        self._scorer, self._pinned = scorer, True
        self.last_version = max(self.last_version, model.version)
        self._refresh()

    def release(self) -> None:
        """Let retraining go on. A retrain that was missed comes before the next window."""
        self._pinned = False

    def configure(self, settings: DetectorSettings, routing: Routing | None) -> None:
        """A new alpha, limit or routing applies at once. Other changes bring a retrain."""
        old = self._settings
        if settings.window_seconds != old.window_seconds and self.last_time is not None:
            raise ValueError(
                f"window_seconds is {settings.window_seconds}, but must stay {old.window_seconds} once there is data"
            )
        self._settings = settings
        if routing is not self._routing:
            self._routing, self._diagnoser = routing, None
        if self._scorer:
            self._scorer.configure(settings)
            if replace(settings, alpha=old.alpha, limit=old.limit, retraining=old.retraining) != old:
                self._schedule.urgent = True
        self._refresh()

    def add_links(self, names: Sequence[str]) -> None:
        """Append columns. A new link is scored from the first daily mark at which it has enough values."""
        self._roster.add(names)
        self._diagnoser = None
        self._refresh()

    def rename_link(self, old: str, new: str) -> None:
        self._roster.rename(old, new)
        self._diagnoser = None
        self._refresh()

    def retire_link(self, name: str) -> None:
        """Ignore a link and its past. Its column stays, and if it reports again it starts as a new link."""
        column = self._roster.retire(name, self.last_time)
        if self._scorer:
            self._scorer.columns[self._scorer.columns == column] = -1
        self._refresh()

    def to_arrays(self) -> Arrays:
        """The whole state as plain arrays, for `numpy.savez`. A history given by the caller is left out."""
        facts = {
            "roster": self._roster.to_facts(),
            "schedule": asdict(self._schedule),
            "last_version": self.last_version,
            "pinned": self._pinned,
        }
        arrays = write_facts(facts)
        if self._scorer:
            arrays |= nest("model", self._scorer.model.to_arrays()) | nest("scorer", self._scorer.to_arrays())
            arrays["columns"] = self._scorer.columns.copy()
        if self._owns_history:
            arrays["history.times"], arrays["history.values"] = self._history.read(NEVER, _FOREVER)
        return arrays

    @classmethod
    def from_arrays(
        cls,
        arrays: SavedArrays,
        settings: DetectorSettings = DEFAULT_SETTINGS,
        *,
        routing: Routing | None = None,
        history: History | None = None,
    ) -> "Detector":
        """Carry on from `to_arrays`, with the settings that the detector had then."""
        facts = read_facts(arrays)
        detector = cls((), settings, routing=routing, history=history)
        detector._roster, detector._schedule = (
            Roster.from_facts(facts["roster"]),
            Schedule(**facts["schedule"]),
        )
        detector.last_version, detector._pinned = facts["last_version"], facts["pinned"]
        if "columns" in arrays:
            detector._scorer = Scorer(Model.from_arrays(unnest("model", arrays)), settings)
            detector._scorer.load(unnest("scorer", arrays))
            detector._scorer.columns = np.array(arrays["columns"])
        if history is None and "history.times" in arrays:
            detector._history.add(arrays["history.times"], arrays["history.values"])
        detector._refresh()
        return detector

    def _first_fit_time(self) -> int:
        return self._schedule.next_multiple(DAY, None)

    def _horizon(self, times: Integers) -> int:
        """A time before which no window can bring a retrain, whatever the windows until then hold."""
        schedule = self._schedule
        if not self._scorer or schedule.first_time is None:
            return NEVER
        if not schedule.mature and times.min() < schedule.first_time:
            return NEVER
        due = self.next_retrain or _FOREVER
        if self._newcomers.size:
            return min(due, schedule.next_multiple(DAY, schedule.last_time))
        return due

    def _score(self, verdicts: Verdicts, start: int, end: int, values: Floats, learn: Flags) -> None:
        times, rows, schedule = verdicts.time[start:end], verdicts.rows[start:end], self._schedule
        newest = NEVER if schedule.last_time is None else schedule.last_time
        if self._scorer:
            self._scorer.score(times, values, learn, newest, rows)
        else:
            rows[:] = np.nan
            rows[:, [at.ALARM, at.Q_ALARM, at.DENSITY_ALARM]] = 0
            rows[:, at.LATE], rows[:, at.MISSING] = times <= newest, np.isnan(values).sum(axis=1)
            per_link(rows, at.OBSERVED)[:] = values
            schedule.windows += int(learn[0] and rows[0, at.MISSING] < len(self.links))
        schedule.last_time = max(newest, int(times.max()))
        if not schedule.mature and (schedule.first_time is None or times[0] < schedule.first_time):
            schedule.first_time, schedule.urgent = int(times[0]), self._scorer is not None
        self._history.add(times[learn], values[learn])
        self._note_links(times, values, learn, rows)
        verdicts.contexts += [self._context] * (end - start)
        if not self._scorer:
            verdicts.windows_needed[start] = self.windows_needed
        elif self._routing and (alarmed := np.flatnonzero(rows[:, at.ALARM])).size:
            found = zip((start + alarmed).tolist(), self._diagnose(rows[alarmed]), strict=True)
            verdicts.flows |= {row: flow for row, flow in found if flow}

    def _note_links(self, times: Integers, values: Floats, learn: Flags, rows: Floats) -> None:
        roster = self._roster
        for column in list(roster.retired):
            back = np.logical_or.accumulate(~np.isnan(values[:, column]) & (times > roster.since[column]))
            rows[:, at.MISSING] -= ~back & np.isnan(values[:, column])
            if back[-1]:
                roster.retired.remove(column)
        if self._newcomers.size:
            roster.reports[self._newcomers] += np.isfinite(values[learn][:, self._newcomers]).sum(axis=0)

    def _diagnose(self, rows: Floats) -> "list[diagnosis.Diagnosis | None]":
        assert self._scorer and self._routing
        self._diagnoser = self._diagnoser or diagnosis.Diagnoser(self._routing, self.links)
        model, columns = self._scorer.model, self._scorer.columns
        used = columns >= 0
        scale, factors = np.ones(len(self.links)), np.zeros((len(self.links), len(model.axes)))
        scale[columns[used]] = model.scale[used]
        factors[columns[used]] = model.axes.T[used] * np.sqrt(np.maximum(1 - model.damping, 1e-3) ** -2 - 1)
        return self._diagnoser.diagnose(
            per_link(rows, at.OBSERVED), per_link(rows, at.EXPECTED), scale, factors
        )

    def _retrain(self, time: int) -> Retrain:
        settings, fewest = self._settings, fewest_windows(self._settings.window_seconds)
        assert self.last_time is not None
        # A store may already hold windows that the detector has not seen.
        times, values = read_training(self._history, time, len(self.links), settings)
        seen = times.searchsorted(self.last_time, "right")
        times, values = times[:seen], values[:seen]
        links, values = self._roster.select(times, values, fewest)
        if not links:
            self._schedule.windows = int(self._roster.reports.max(initial=0))
            return Retrain(None, f"no link has the {fewest} recent values that a model needs")
        try:
            scorer = Scorer(fit(links, times, values, settings, self.last_version + 1, time), settings)
        except np.linalg.LinAlgError as error:
            return Retrain(None, f"the principal components could not be computed: {error}")
        scorer.settle(times, values)
        scorer.columns = self._roster.columns_of(links, time)
        self._scorer, self.last_version = scorer, scorer.model.version
        self._schedule.note_fit(time, times, settings)
        self._refresh()
        return Retrain(scorer.model, None)

    def _refresh(self) -> None:
        """Work out again what follows from the links, the settings and the model."""
        scorer = self._scorer
        if scorer:
            status: Status = "scored" if self._schedule.mature else "provisional"
            limit = upper_point(self._settings.alpha)
            self._context = Context(self.links, status, scorer.model.version, limit, scorer.limit.value)
        else:
            self._context = Context(self.links, "warming", None, None, None)
        modelled = scorer.columns if scorer else np.arange(len(self.links))
        self._newcomers = np.flatnonzero(~np.isin(np.arange(len(self.links)), modelled))


def warm_up() -> None:
    """Compile the loops, or load them from numba's cache, so that no window has to wait for it."""
    detector = Detector(("a", "b"), DetectorSettings(window_seconds=DAY))
    detector.process(np.arange(10) * DAY, np.arange(20.0).reshape(10, 2) % 7)
    diagnosis.warm_up()
