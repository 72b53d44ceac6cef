"""The detector of one network: windows in, verdicts out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import datetime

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
from linklens.detect import layout as at
from linklens.detect import saved
from linklens.detect.checks import check_batch, check_time, check_values
from linklens.detect.history import Block, History, MemoryHistory, ReadOnly, ages, gather, look_back, widen
from linklens.detect.limits import upper_point
from linklens.detect.model import Model
from linklens.detect.newcomers import Newcomers
from linklens.detect.roster import Roster
from linklens.detect.saved import Fitting, Outline
from linklens.detect.schedule import Schedule, fewest_windows, training_span, windows_to_keep
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DAY, FOREVER, NEVER, DetectorSettings
from linklens.detect.training import fit
from linklens.detect.verdicts import Context, Retrain, Status, Verdict, Verdicts, per_link
from linklens.detect.warming import await_model, mark_blind
from linklens.diagnose import flows
from linklens.diagnose.flows import Diagnoser, Diagnosis, Noise
from linklens.diagnose.routing import Routing

DEFAULT_SETTINGS = DetectorSettings()


class Detector:
    """Scores the windows of one network, and retrains itself by their times. It is not thread-safe.

    Args:
        links: the names of the columns of every array, in and out. Their order changes no result.
        routing: lets alarms name a flow and its size.
        history: where training windows are kept. The default is a bounded list in memory.

    Attributes:
        roster: the links. Change them only through the detector.
        last_version: the next model gets this number plus one.
    """

    def __init__(
        self,
        links: Sequence[str] | Roster,
        settings: DetectorSettings = DEFAULT_SETTINGS,
        *,
        routing: Routing | None = None,
        history: History | None = None,
    ) -> None:
        self.roster = links if isinstance(links, Roster) else Roster(links)
        self.last_version = 0
        self._settings, self._routing = settings, routing
        self._memory = MemoryHistory()
        self._history = self._memory if history is None else history
        self._newcomers = Newcomers()
        self._schedule = Schedule()
        self._scorer: Scorer | None = None
        self._pinned = False
        self._diagnoser: Diagnoser | None = None
        self._noise: Noise | None = None
        self._refresh()

    @property
    def links(self) -> tuple[str, ...]:
        return self.roster.names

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
    def is_fixed(self) -> bool:
        """Whether the model is meant to stay: it is pinned, or the last one of `offline`."""
        return self._pinned or self._schedule.is_final(self._settings)

    @property
    def status(self) -> Status:
        return "warming" if self._schedule.blind else self._context.status

    @property
    def first_time(self) -> int | None:
        return None if self._schedule.last_time == NEVER else self._schedule.first_time

    @property
    def last_time(self) -> int | None:
        return None if self._schedule.last_time == NEVER else self._schedule.last_time

    @property
    def windows_needed(self) -> int:
        """How many more windows will be answered with "warming"."""
        if not self._scorer:
            return self._schedule.windows_needed(self._settings.window_seconds)
        if not self._schedule.blind:
            return 0
        return self._windows_to_join(self._schedule.last_time, self._newcomers.most_reports)

    @property
    def next_retrain(self) -> int | None:
        """No retrain comes before a window earlier than this. Each window can bring it forward."""
        schedule = self._schedule
        if schedule.last_time == NEVER or self._pinned:
            return None
        if not self._scorer:
            return schedule.last_time + (self.windows_needed + 1) * self._settings.window_seconds
        return schedule.next_retrain(self._settings, self._newcomers.most_reports)

    @property
    def outline(self) -> Outline:
        schedule, model = self._schedule, self.model
        period = None if schedule.last_time == NEVER else (schedule.first_time, schedule.last_time)
        fitting = Fitting(model.version, model.trained_at) if model else None
        return Outline(self.roster, period, self.last_version, fitting, self._pinned, schedule.mature)

    def update(
        self, time: float | datetime, values: Sequence[float | None] | Floats | Mapping[str, float | None]
    ) -> Verdict:
        """Score one window, then learn from it.

        Args:
            time: Unix seconds or a datetime with a zone. It is rounded down to the grid.
            values: by link name, or in the order of `links`. None, NaN or no entry means missing.
        """
        start = check_time(time, self._settings.window_seconds)
        return self.process(np.array([start]), check_values(values, self.roster)[None])[0]

    def process(self, times: Integers, values: Floats, learn: Flags | None = None) -> Verdicts:
        """Score a batch, with the verdicts that its windows would get one at a time.

        Args:
            times: [n], on the grid. A window no newer than an earlier one is late: it changes no running
                state, and joins the next retrain.
            values: [n, links], with NaN for missing.
            learn: [n]. A window marked False is scored, but nothing is learned from it.
        """
        times, values, learn = check_batch(
            times, values, learn, len(self.links), self._settings.window_seconds
        )
        verdicts = Verdicts(self.links, times)
        while (done := len(verdicts.contexts)) < len(times):
            self._advance(verdicts, times[done:], values[done:], learn[done:], verdicts.rows[done:])
        return verdicts

    def retrain_if_due(self, time: int) -> Retrain | None:
        """Retrain if a window at this time calls for it."""
        due, schedule = self.next_retrain, self._schedule
        if due is None or time < due or time <= schedule.last_time:
            return None
        if not self._scorer and not schedule.is_ready(time, self._settings.window_seconds):
            return None
        if time <= schedule.attempted and not schedule.urgent:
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
        retrain = self._retrain(self.last_time + self._settings.window_seconds)
        if retrain.model or retrain.error:
            return retrain
        fewest = fewest_windows(self._settings.window_seconds)
        return Retrain(None, f"no link has the {fewest} values that a model needs")

    def pin(self, model: Model | Fitting) -> None:
        """Score with this model, and do not retrain, until `release`.

        One that another detector fitted is first fitted again, on the windows of its period.
        """
        scorer = self._scorer
        if not scorer or self.outline.model != (model.version, model.trained_at):
            scorer = self._scorer_of(model)
        if (scorer.columns < 0).all():
            raise ValueError(f"model {model.version} knows none of the present links; pin a newer one")
        self._schedule.blind &= scorer is self._scorer
        # The operator has disowned what was learned since, be it a change for good.
        self._schedule.restart = NEVER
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
                f"window_seconds is {settings.window_seconds}, but must stay {old.window_seconds} "
                "once there is data; start a new detector for another length"
            )
        self._settings, self._routing = settings, routing
        if self._scorer:
            self._scorer.configure(settings)
            if replace(settings, alpha=old.alpha, limit=old.limit, retraining=old.retraining) != old:
                self._schedule.urgent = True
        self._refresh()

    def add_links(self, names: Sequence[str]) -> None:
        """Append columns. A new link is scored from the first daily mark at which it has enough values."""
        self.roster.add(names)
        self._refresh()

    def rename_link(self, old: str, new: str) -> None:
        self.roster.rename(old, new)
        self._refresh()

    def retire_link(self, name: str) -> None:
        """Ignore a link and its past. Its column stays, and if it reports again it starts as a new link."""
        self.roster.column(name)
        self.set_links([each for each in self.roster.active if each != name])

    def set_links(self, names: Sequence[str]) -> None:
        """Add those that are new, and retire all others."""
        self.roster.set_active(names, self._schedule.last_time)
        self._refresh()

    def to_arrays(self) -> Arrays:
        """The whole state as plain arrays, for `numpy.savez`. A history given by the caller is left out."""
        inside = write_facts(asdict(self._schedule)) | {"reports": self._newcomers.reports.copy()}
        if self._scorer:
            inside |= nest("model", self._scorer.model.to_arrays()) | nest("scorer", self._scorer.to_arrays())
        arrays = saved.write_detector(self.outline, inside)
        if self._history is self._memory:
            arrays["history.times"], arrays["history.values"] = self._history.read(NEVER, FOREVER)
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
        """Carry on from `to_arrays`, with the settings that the detector had then.

        If another detector saved them, this one learns its state again from the training windows.
        """
        outline, inside = saved.read_detector(arrays)
        detector = cls(outline.roster, settings, routing=routing, history=history)
        if history is None and "history.times" in arrays:
            detector._history.add(arrays["history.times"], arrays["history.values"])
        if not inside:
            detector.relearn(outline)
            return detector
        detector.last_version, detector._pinned = outline.last_version, outline.pinned
        detector._schedule = Schedule(**read_facts(inside))
        detector._newcomers.reports = np.array(inside["reports"])
        if outline.model:
            detector._scorer = Scorer(Model.from_arrays(unnest("model", inside)), settings)
            detector._scorer.load(unnest("scorer", inside))
        detector._refresh()
        return detector

    def relearn(self, outline: Outline) -> None:
        """Stand where the outline says, having learned all anew from the history, block by block.

        A model that is meant to stay is fitted on its own period and keeps its version.
        """
        self.last_version, self._pinned, self._scorer = outline.last_version, False, None
        self._schedule, self._newcomers = Schedule(), Newcomers()
        if outline.period:
            self.take_over(self._taught(outline.period), outline.mature)
        if outline.model and self._scorer and (outline.pinned or self.is_fixed):
            # Where its windows or its links are gone, the newest model is all there is.
            with suppress(ValueError):
                self._scorer, self.last_version = self._scorer_of(outline.model), outline.last_version
            self._pinned = outline.pinned
        self._refresh()

    def understudy(self, history: History, first_time: int, start: int) -> "Detector":
        """A blank detector to be given the windows from `start` on, of those that `history` holds already."""
        settings = self._settings
        other = Detector(
            self.roster.with_all_active(), settings, routing=self._routing, history=ReadOnly(history)
        )
        if start > first_time:
            other._schedule = Schedule(
                first_time, start - settings.window_seconds, fewest_windows(settings.window_seconds)
            )
        return other

    def take_over(self, understudy: "Detector", mature: bool = False) -> None:
        """Carry on where an understudy stands. Its model becomes the next version, unless one is pinned."""
        self._schedule, self._newcomers = understudy._schedule, understudy._newcomers
        self._schedule.mature |= mature and understudy.model is not None
        if not self._pinned:
            self._scorer = understudy._scorer
            if self._scorer:
                self.last_version += 1
                self._scorer.model = replace(self._scorer.model, version=self.last_version)
        # The settings may have changed since it began.
        settings, self._settings = self._settings, understudy.settings
        self.configure(settings, self._routing)

    def _taught(self, period: tuple[int, int]) -> "Detector":
        """An understudy that has gone over the last weeks of the period."""
        starts = [times.item(0) for times, _ in self._look_back(period, period[1])][::-1]
        other = self.understudy(self._history, period[0], starts[0] if starts else period[0])
        for start, end in zip(starts, [*starts[1:], period[1] + 1], strict=False):
            times, values = self._history.read(start, end)
            other.process(times, widen(values, len(self.links)))
        other._schedule.first_time, other._schedule.last_time = period
        return other

    def _scorer_of(self, model: Model | Fitting) -> Scorer:
        if isinstance(model, Model) and model.parameters:
            scorer = Scorer(model, self._settings)
            scorer.columns[:] = self.roster.columns_of(model.links, model.trained_at)
            return scorer
        last = model.trained_at - self._settings.window_seconds
        other = self._taught((min(self._schedule.first_time, last), last))
        other.last_version = model.version - 1
        error = other._retrain(model.trained_at).error
        if error or not other._scorer:
            raise ValueError(
                f"model {model.version} cannot be fitted again: {error or 'its windows are gone'}"
            )
        return other._scorer

    def _look_back(self, period: tuple[int, int], now: int) -> Iterator[Block]:
        span, window_seconds = training_span(self._settings), self._settings.window_seconds
        return look_back(self._history, period, now, span, len(self.links), window_seconds)

    def _advance(
        self, verdicts: Verdicts, times: Integers, values: Floats, learn: Flags, rows: Floats
    ) -> None:
        """Retrain if that is due, then add verdicts up to the next possible retrain."""
        if retrain := self.retrain_if_due(times.item(0)):
            verdicts.retrains.append(retrain)
        schedule, start, newest = self._schedule, len(verdicts.contexts), self._schedule.last_time
        if self._scorer:
            count = self._score(self._scorer, times, values, learn, rows)
            verdicts.flows |= {start + row: flow for row, flow in self._diagnose(self._scorer, rows[:count])}
        else:
            needed = await_model(schedule, times, values, learn, rows, self._settings.window_seconds)
            count = len(needed)
            verdicts.windows_needed.update(enumerate(needed, start))
        times, values, learn = times[:count], values[:count], learn[:count]
        self._history.add(*((times, values) if learn.all() else (times[learn], values[learn])))
        verdicts.contexts += [self._context] * count
        if self.roster.retired.size:
            rows[:count, at.MISSING] -= self.roster.welcome_back(times, values, newest)
        if self._newcomers.columns.size:
            self._newcomers.count(values, learn)
            part = slice(start, start + count)
            mark_blind(verdicts, part, learn, newest, schedule, self._newcomers, self._windows_to_join)

    def _score(self, scorer: Scorer, times: Integers, values: Floats, learn: Flags, rows: Floats) -> int:
        """Score windows up to the next possible retrain. Returns how many."""
        schedule, due = self._schedule, self.next_retrain
        until = FOREVER if due is None else due
        if self._newcomers.columns.size:
            until = min(until, schedule.next_mark(DAY, schedule.last_time))
        earliest = NEVER if schedule.mature else schedule.first_time
        count, schedule.last_time, is_news = scorer.score(
            times, values, learn, rows, schedule.last_time, earliest, until, due is not None
        )
        if is_news:
            schedule.note_news(times.item(count - 1), None if due is None else scorer.take_restart())
        return count

    def _windows_to_join(self, time: int, reports: int) -> int:
        """How many windows follow this one before the new links join, or 0 if no retrain is planned."""
        return (
            0
            if self.is_fixed
            else self._schedule.windows_to_join(time, reports, self._settings.window_seconds)
        )

    def _diagnose(self, scorer: Scorer, rows: Floats) -> Iterator[tuple[int, Diagnosis]]:
        """The flow behind each alarm, with its row."""
        if not self._routing:
            return
        for row in rows[:, at.ALARM].nonzero()[0].tolist():
            self._diagnoser = self._diagnoser or Diagnoser(self._routing, self.links)
            self._noise = self._noise or scorer.noise_model(len(self.links))
            observed, expected = per_link(rows[row], at.OBSERVED), per_link(rows[row], at.EXPECTED)
            if flow := self._diagnoser.diagnose(observed, expected, self._noise):
                yield row, flow

    def _retrain(self, time: int) -> Retrain:
        settings, width = self._settings, len(self.links)
        try:
            links, times, values = self._training_windows(time)
            if not links:
                self._schedule.windows = int(self._newcomers.reports.max(initial=0))
                return Retrain(None, None)
            scorer = Scorer(fit(links, times, values, settings, self.last_version + 1, time), settings)
            scorer.settle(times, values)
        except (ArithmeticError, MemoryError, ValueError) as error:
            return Retrain(None, f"the fit failed with {error!r}")
        scorer.columns[:] = self.roster.columns_of(links, time)
        self._scorer, self.last_version = scorer, scorer.model.version
        self._schedule.note_fit(time, ages(times, time), width)
        self._refresh()
        return Retrain(scorer.model, None)

    def _training_windows(self, time: int) -> tuple[tuple[str, ...], Integers, Floats]:
        settings, schedule, width = self._settings, self._schedule, len(self.links)
        # A store may already hold windows that the detector has not seen.
        period = min(schedule.first_time, time - training_span(settings)), schedule.last_time
        blocks = self._look_back(period, time)
        times, values = gather(blocks, windows_to_keep(settings, width), width)
        # A change for good is void once its window has been excluded.
        if settings.method == "adaptive" and schedule.restart in times:
            start = times.searchsorted(schedule.restart)
            times, values = times[start:], values[start:]
        return self._newcomers.select(self.roster, times, values, fewest_windows(settings.window_seconds))

    def _refresh(self) -> None:
        """Work out again what follows from the links, the settings and the model."""
        scorer = self._scorer
        self._context = Context(self.links)
        if scorer:
            status: Status = "scored" if self._schedule.mature else "provisional"
            limit = upper_point(self._settings.alpha)
            self._context = Context(self.links, status, scorer.model.version, limit, scorer.analytic_limit)
            scorer.columns[:] = self.roster.surviving(scorer.columns, scorer.model.trained_at)
        self._newcomers.follow(self.roster, scorer.columns if scorer else None)
        self._memory.resize(windows_to_keep(self._settings, len(self.links)))
        self._diagnoser = self._noise = None


def warm_up() -> None:
    """Compile the loops, or load them from numba's cache, so that no window has to wait for it."""
    detector = Detector(("a", "b"), DetectorSettings(window_seconds=DAY))
    detector.process(np.arange(10) * DAY, np.arange(20.0).reshape(10, 2) % 7)
    flows.warm_up()
