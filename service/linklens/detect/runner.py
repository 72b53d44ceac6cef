"""Feeds windows to a method, and retrains it by their times."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from linklens.arrays import (
    Arrays,
    Flags,
    Floats,
    Integers,
    SavedArrays,
    nest,
    read_facts,
    unnest,
    write_facts,
)
from linklens.detect.adaptive.method import Adaptive
from linklens.detect.history import Block, History, ReadOnly, gather, learned_part, look_back, widen
from linklens.detect.method import Method, Order, Stretch
from linklens.detect.model import Model
from linklens.detect.newcomers import Newcomers
from linklens.detect.numerics.limits import upper_point
from linklens.detect.roster import Roster
from linklens.detect.saved import Fitting
from linklens.detect.schedule import Schedule, fewest_windows, training_span, windows_to_keep
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DAY, FOREVER, NEVER, WEEK, DetectorSettings
from linklens.detect.textbook import Textbook
from linklens.detect.verdicts import STATUSES, Findings, Records, Retrain, Status, Verdicts
from linklens.diagnose.flows import Diagnoser

# With this many values, the arrays that the stages pass on stay in cache and the calls cost little.
STRETCH_VALUES = 131_072
_WARMING_FIELDS = ["status", "model_version", "score_limit", "analytic_limit", "windows_needed"]


def new_method(settings: DetectorSettings, roster: Roster) -> Method:
    method = Adaptive(settings) if settings.method == "adaptive" else Textbook(settings)
    method.serve(roster.in_service, len(roster.names))
    return method


class Runner:
    """All that a detector has learned. To forget, the detector makes a new one and feeds it the history.

    Attributes:
        scorer: the present model, ready to score.
        last_version: the next model gets this number plus one.
    """

    def __init__(self, roster: Roster, settings: DetectorSettings, history: History) -> None:
        self.roster, self.settings, self.history = roster, settings, history
        self.schedule = Schedule()
        self.newcomers = Newcomers(roster)
        self.method = new_method(settings, roster)
        self.scorer: Scorer | None = None
        self.pinned = False
        self.last_version = 0

    @property
    def is_fixed(self) -> bool:
        return self.pinned or self.schedule.is_final(self.settings)

    @property
    def status(self) -> Status:
        return "warming" if self.schedule.blind or not self.scorer else self._model_status

    @property
    def windows_needed(self) -> int:
        if self.status != "warming":
            return 0
        return self._windows_needed(self.schedule.last_time, self.newcomers.most_reports)

    @property
    def next_retrain(self) -> int | None:
        if self.schedule.last_time == NEVER or self.pinned:
            return None
        if not self.scorer:
            return self.schedule.last_time + (self.windows_needed + 1) * self.settings.window_seconds
        return self.schedule.next_retrain(self.settings, self._has_ready_link)

    def process(
        self, times: Integers, values: Floats, learn: Flags, diagnoser: Diagnoser | None = None
    ) -> Verdicts:
        verdicts, done = Verdicts(self.roster.names, times, values), 0
        while done < len(times):
            if retrain := self.retrain_if_due(times.item(done)):
                verdicts.retrains.append(retrain)
            self._restore_links(times.item(done), values[done])
            rows = slice(done, done + self._stretch_length(times[done:], values[done:]))
            forecast = self._take(times[rows], values[rows], learn[rows], verdicts.findings(rows))
            if diagnoser and self.scorer:
                _diagnose(verdicts, rows, forecast, diagnoser, self.scorer)
            done = rows.stop
        return verdicts

    def retrain_if_due(self, time: int) -> Retrain | None:
        due, schedule = self.next_retrain, self.schedule
        if due is None or time < due or not (self.scorer or self._has_ready_link):
            return None
        if time <= schedule.last_time or (time <= schedule.attempted and not schedule.urgent):
            return None
        retrain = self.retrain(time, afresh=schedule.urgent or schedule.stale)
        schedule.attempted, schedule.urgent = time, False
        schedule.thin |= retrain.model is None
        return retrain

    def retrain(self, time: int, afresh: bool) -> Retrain:
        """Fit the next model. `afresh` first forgets all that the history no longer holds."""
        try:
            method = self._relearned_method() if afresh else self.method
            fit = method.fit(self._order(time))
        except (ArithmeticError, MemoryError, ValueError) as error:
            return Retrain(None, f"the fit failed with {error!r}")
        self.newcomers.start_over(fewest_windows(self.settings.window_seconds))
        if not fit:
            return Retrain(None, None)
        self.method, self.last_version = method, fit.model.version
        self.adopt(fit.model)
        self.schedule.note_fit(time, fit.has_week)
        self.schedule.stale &= not afresh
        return Retrain(fit.model, None)

    def adopt(self, model: Model, columns: Integers | None = None) -> None:
        """Score with this model from now on."""
        columns = self.roster.columns_of(model.links, model.trained_at) if columns is None else columns
        self.scorer = Scorer(model, columns, len(self.roster.names), self.settings)
        self.newcomers.follow(self.roster, columns)

    def refresh(self) -> None:
        """Take note of a change to the settings or the links."""
        self.method.serve(self.roster.in_service, len(self.roster.names))
        self.newcomers.follow(self.roster, self.roster.retired)
        if self.scorer:
            model = self.scorer.model
            self.adopt(model, self.roster.surviving(self.scorer.columns, model.trained_at))

    def configure(self, settings: DetectorSettings) -> None:
        old, self.settings = self.settings, settings
        if self.schedule.last_time == NEVER:
            self.method = new_method(settings, self.roster)
        elif replace(settings, alpha=old.alpha, limit=old.limit, retraining=old.retraining) != old:
            self.schedule.urgent = True

    def take_over(self, other: "Runner", mature: bool) -> None:
        """Carry on where an understudy stands, which may have fewer columns and older settings."""
        self.schedule = other.schedule
        self.schedule.mature |= mature and other.scorer is not None
        if self.pinned:
            return
        self.method, self.newcomers, self.scorer = other.method, other.newcomers, other.scorer
        if self.scorer:
            self.last_version += 1
            self.scorer.model = replace(self.scorer.model, version=self.last_version)
        settings, self.settings = self.settings, other.settings
        self.configure(settings)
        self.refresh()

    def go_back_to(self, model: Model | Fitting, disown: bool) -> None:
        """Stand as if this model had been pinned since its time. What is disowned teaches nothing."""
        settings = replace(self.settings, method=model.method) if isinstance(model, Model) else self.settings
        last = model.trained_at - settings.window_seconds
        other = self.taught(
            (min(self.schedule.first_time, last), min(last, self.schedule.last_time)), settings
        )
        other.last_version = model.version - 1
        refit = other.retrain(model.trained_at, afresh=False)
        usable = model if isinstance(model, Model) and model.parameters else refit.model
        if not usable:
            reason = refit.error or "its windows are gone"
            raise ValueError(f"model {model.version} cannot be fitted again: {reason}")
        if (self.roster.columns_of(usable.links, usable.trained_at) < 0).all():
            raise ValueError(f"model {model.version} knows none of the present links; pin a newer one")
        # If its windows are gone, the links have to be learned from the later ones.
        other.pinned = refit.model is not None
        if other.pinned:
            other.adopt(usable)
        other.catch_up(self.schedule.last_time, learn=not (disown and other.pinned))
        self.method = other.method
        self.schedule.blind = False
        self.schedule.urgent |= settings != self.settings
        self.adopt(usable)
        self.refresh()

    def catch_up(self, last_time: int, learn: bool = True) -> None:
        """Go over the windows of the history up to this time, but not further back than is remembered."""
        schedule, after = self.schedule, self.schedule.last_time
        starts = [times.item(0) for times, _ in self._look_back(after, last_time, last_time)][::-1]
        if starts:
            schedule.last_time = starts[0] - self.settings.window_seconds
        for start, end in zip(starts, [*starts[1:], last_time + 1], strict=False):
            times, values = self.history.read(start, end)
            values = np.ascontiguousarray(widen(values, len(self.roster.names)), np.float64)
            self.process(np.array(times, np.int64), values, np.full(values.shape, learn))
        schedule.last_time = last_time

    def taught(self, period: tuple[int, int], settings: DetectorSettings) -> "Runner":
        """An understudy that has gone over the last weeks of the period."""
        other = Runner(self.roster.for_the_past(), settings, ReadOnly(self.history))
        other.schedule.first_time = period[0]
        other.catch_up(period[1])
        # Late windows from before the first have not moved the marks of the schedule, and must not now.
        other.schedule.first_time = period[0]
        return other

    def to_arrays(self) -> Arrays:
        facts = {"schedule": asdict(self.schedule), "method": asdict(self.method.settings)}
        arrays = write_facts(facts) | nest("method", self.method.to_arrays())
        arrays["reports"] = self.newcomers.reports
        if self.scorer:
            arrays |= nest("model", self.scorer.model.to_arrays()) | {"columns": self.scorer.columns}
        return arrays

    def load(self, roster: Roster, arrays: SavedArrays) -> None:
        """Take these links in the place of its own, and go on working in the arrays."""
        facts = read_facts(arrays)
        self.roster, self.newcomers = roster, Newcomers(roster)
        self.schedule = Schedule(**facts["schedule"])
        self.method = new_method(DetectorSettings(**facts["method"]), Roster())
        self.method.load(unnest("method", arrays))
        self.newcomers.reports = arrays["reports"]
        if "columns" in arrays:
            self.adopt(Model.from_arrays(unnest("model", arrays)), arrays["columns"])

    @property
    def _model_status(self) -> Status:
        return "scored" if self.schedule.mature else "provisional"

    @property
    def _has_ready_link(self) -> bool:
        return self.newcomers.most_reports >= fewest_windows(self.settings.window_seconds)

    def _stretch_length(self, times: Integers, values: Floats) -> int:
        """How many windows can go together: all late, or all in order with nothing due among them."""
        newest = self.schedule.last_time
        times = times[: STRETCH_VALUES // max(len(self.roster.names), 1) + 1]
        if len(times) == 1 or newest == NEVER:
            return 1
        if times[0] <= newest:
            # Until a week is in, a late window can move the first time, on which the countdown depends.
            fits = (times[1:] <= newest) & (times[1:] >= min(times[0], self.schedule.first_time))
        else:
            fits = (times[1:] > times[:-1]) & (times[1:] < self._next_stop(times.item(0)))
            fits &= ~self.roster.returning(values[1 : len(times)]).any(axis=1)
        return len(times) if fits.all() else int(fits.argmin()) + 1

    def _restore_links(self, time: int, load: Floats) -> None:
        """A retired link returns when it reports, unless that is for the past."""
        retired = self.roster.retired
        if retired.size and time > self.schedule.last_time and (is_back := self.roster.returning(load)).any():
            self.roster.restore(retired[is_back])
            self.refresh()

    def _next_stop(self, time: int) -> int:
        due = self.next_retrain
        stops = [FOREVER if due is None else due]
        stops += [accepted + 1 for accepted in self.roster.accepted.values() if accepted >= time]
        if self.newcomers.columns.size or time < self.schedule.first_time + WEEK:
            stops.append(self.schedule.next_mark(DAY, time))
        return min(stops)

    def _take(self, times: Integers, values: Floats, learn: Flags, findings: Findings) -> Floats:
        schedule = self.schedule
        newest, late = schedule.last_time, times.item(0) <= schedule.last_time
        self.history.add(*learned_part(times, values, learn))
        self._label(findings.windows)
        findings.windows["late"] = late
        findings.windows["missing"] = np.isnan(values)[:, self.roster.in_service].sum(axis=1)
        if not late and (accepted := self.roster.accepted_between(newest, times.item(0))):
            self.method.accept(np.array(accepted))
        values = self.roster.without_past_lives(times, values)
        # With less than a week there would be nothing worth keeping.
        frozen = self.is_fixed and times.item(0) >= schedule.first_time + WEEK
        forecast = self.method.process(Stretch(times, values, learn, late, frozen), self.scorer, findings)
        schedule.stale |= late and bool(learn.any())
        if not schedule.mature:
            # History that arrives after the first windows is put to use at once.
            schedule.urgent |= late and times.item(0) < schedule.first_time
            schedule.first_time = min(schedule.first_time, times.item(0))
        schedule.last_time = max(newest, times.item(-1))
        if self.newcomers.columns.size or not self.scorer:
            reports = self.newcomers.count(values, learn)
            self._mark_warming(findings.windows, np.maximum(times, newest), values, reports)
        return forecast

    def _label(self, windows: Records) -> None:
        if self.scorer:
            windows["status"] = STATUSES.index(self._model_status)
            windows["model_version"] = self.scorer.model.version
            windows["score_limit"] = upper_point(self.settings.alpha)
            windows["analytic_limit"] = self.scorer.analytic_limit

    def _mark_warming(self, windows: Records, newest: Integers, values: Floats, reports: Integers) -> None:
        """Count down before the first model, and while values come only on links that the model lacks."""
        schedule, unscored = self.schedule, np.isnan(windows["score"])
        for row in range(len(windows)) if schedule.blind or unscored.any() else ():
            blind = bool(unscored[row] and (schedule.blind or not np.isnan(values[row]).all()))
            schedule.blind = schedule.blind if windows["late"][row] else blind
            if blind or not self.scorer:
                needed = self._windows_needed(newest.item(row), reports.item(row))
                windows[_WARMING_FIELDS][row] = STATUSES.index("warming"), 0, np.nan, np.nan, needed

    def _windows_needed(self, time: int, reports: int) -> int:
        """After a window at this time. It is 0 if no retrain is planned."""
        window_seconds = self.settings.window_seconds
        lacking = max(fewest_windows(window_seconds) - reports, 0)
        if not self.scorer:
            return self.schedule.windows_to_start(time, lacking, window_seconds)
        return 0 if self.is_fixed else self.schedule.windows_to_join(time, lacking, window_seconds)

    def _relearned_method(self) -> Method:
        if self.settings.method == "textbook":
            # It has no state besides its model.
            return Textbook(self.settings)
        # A fixed model would freeze the replay after its first week.
        settings = replace(self.settings, retraining="online")
        other = self.taught((self.schedule.first_time, self.schedule.last_time), settings)
        other.method.serve(self.roster.in_service, len(self.roster.names))
        return other.method

    def _order(self, time: int) -> Order:
        names = self.roster.names
        columns = np.array([self.roster.columns[name] for name in sorted(self.roster.active)], np.int64)
        return Order(self.settings, self.last_version + 1, time, names, columns, partial(self._read, time))

    def _read(self, time: int) -> Block:
        width = len(self.roster.names)
        # A store may already hold windows that the detector has not seen.
        blocks = self._look_back(NEVER, self.schedule.last_time, time)
        times, values = gather(blocks, windows_to_keep(self.settings, width), width)
        return times, self.roster.without_past_lives(times, values)

    def _look_back(self, after: int, last_time: int, now: int) -> Iterator[Block]:
        span, width = training_span(self.settings), len(self.roster.names)
        # Late windows can be older than the first.
        period = max(min(self.schedule.first_time, now - span), after + 1), last_time
        return look_back(self.history, period, now, span, width, self.settings.window_seconds)


def _diagnose(
    verdicts: Verdicts, rows: slice, forecast: Floats, diagnoser: Diagnoser, scorer: Scorer
) -> None:
    for row in verdicts.alarm[rows].nonzero()[0].tolist():
        if flow := diagnoser.diagnose(verdicts.observed[rows][row], forecast[row], scorer.noise):
            verdicts.flows[rows.start + row] = flow
