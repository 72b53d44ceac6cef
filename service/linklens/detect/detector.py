"""The detector of one network: windows in, verdicts out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np

from linklens.detect import diagnosis
from linklens.detect import layout as at
from linklens.detect.arrays import Arrays, Flags, Floats, Integers, SavedArrays, nest, unnest
from linklens.detect.checks import check_batch, check_time
from linklens.detect.diagnosis import Diagnoser, Diagnosis, Noise
from linklens.detect.history import History, MemoryHistory
from linklens.detect.limits import upper_point
from linklens.detect.model import Model, read_facts, write_facts
from linklens.detect.roster import Roster
from linklens.detect.routing import Routing
from linklens.detect.schedule import Schedule, fewest_windows, most_windows
from linklens.detect.scorer import LEARN_ALL, Scorer
from linklens.detect.settings import DAY, FOREVER, NEVER, DetectorSettings
from linklens.detect.single import SingleWindow
from linklens.detect.training import fit
from linklens.detect.verdicts import Context, Retrain, Status, Verdict, Verdicts, per_link
from linklens.detect.warming import await_model, mark_blind

DEFAULT_SETTINGS = DetectorSettings()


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
        self._memory = MemoryHistory(most_windows(settings))
        self._history = self._memory if history is None else history
        self._roster = Roster(links)
        self._schedule = Schedule()
        self._scorer: Scorer | None = None
        self._pinned = False
        self._diagnoser: Diagnoser | None = None
        self._noise: Noise | None = None
        self._refresh()

    @property
    def links(self) -> tuple[str, ...]:
        return self._roster.names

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
        return self._windows_to_join(self._schedule.last_time, self._roster.most_reports)

    @property
    def next_retrain(self) -> int | None:
        """No retrain comes before a window earlier than this. Each window can bring it forward."""
        return self._due if self._is_steady else self._find_due()

    def update(
        self, time: float | datetime, values: Sequence[float | None] | Floats | Mapping[str, float | None]
    ) -> Verdict:
        """Score one window, then learn from it.

        Args:
            time: Unix seconds or a datetime with a zone. It is rounded down to the grid.
            values: by link name, or in the order of `links`. None, NaN or no entry means missing.
        """
        start = check_time(time, self._settings.window_seconds)
        one, scorer, schedule = self._single, self._scorer, self._schedule
        data = one.fill(start, values, self._roster)
        if start >= self._routine_until or not scorer:
            return self.process(one.times, one.values)[0]
        # This is `_score` without the bookkeeping that a routine window does not need.
        newest, earliest, until = schedule.last_time, self._earliest, self._until
        _, alarms, schedule.last_time, is_news = scorer.score(
            one.times, one.values, LEARN_ALL, one.rows, newest, earliest, until, self._may_restart
        )
        self._memory.add_bytes(one.time_view.tobytes(), data, one.width)
        if is_news:
            self._note_news(scorer, start)
        flow = self._diagnose(scorer, one.rows).get(0) if alarms else None
        return Verdict(start, alarms > 0, one.row_view.tobytes(), self._context, flow, 0)

    def process(self, times: Integers, values: Floats, learn: Flags | None = None) -> Verdicts:
        """Score a batch, with the verdicts that its windows would get one at a time.

        Args:
            times: [n], on the grid. A window no newer than an earlier one is late: it changes no running
                state, and joins the next retrain.
            values: [n, links], with NaN for missing.
            learn: [n]. A window marked False is scored, but nothing is learned from it.
        """
        links = self._roster.names
        times, values, learn = check_batch(times, values, learn, len(links), self._settings.window_seconds)
        verdicts = Verdicts(links, times)
        rows = verdicts.rows
        while len(times) and (count := self._advance(verdicts, times, values, learn, rows)) < len(times):
            times, values, learn, rows = times[count:], values[count:], learn[count:], rows[count:]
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
        self._plan()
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
        return Retrain(None, f"no link has the {fewest} recent values that a model needs")

    def pin(self, model: Model) -> None:
        """Score with this model, and do not retrain, until `release`."""
        scorer = self._scorer
        if not scorer or scorer.model.version != model.version or scorer.model.trained_at != model.trained_at:
            scorer = Scorer(model, self._settings)
            scorer.columns[:] = self._roster.columns_of(model.links, model.trained_at)
        if (scorer.columns < 0).all():
            raise ValueError(f"model {model.version} knows none of the present links; pin a newer one")
        self._schedule.blind &= scorer is self._scorer
        self._scorer, self._pinned = scorer, True
        self.last_version = max(self.last_version, model.version)
        self._refresh()

    def release(self) -> None:
        """Let retraining go on. A retrain that was missed comes before the next window."""
        self._pinned = False
        self._plan()

    def configure(self, settings: DetectorSettings, routing: Routing | None) -> None:
        """A new alpha, limit or routing applies at once. Other changes bring a retrain."""
        old = self._settings
        if settings.window_seconds != old.window_seconds and self.last_time is not None:
            raise ValueError(
                f"window_seconds is {settings.window_seconds}, but must stay {old.window_seconds} "
                "once there is data; start a new detector for another length"
            )
        self._settings = settings
        self._memory.resize(most_windows(settings))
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
        column = self._roster.retire(name, self._schedule.last_time)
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
        """Carry on from `to_arrays`, with the settings that the detector had then."""
        facts = read_facts(arrays)
        detector = cls((), settings, routing=routing, history=history)
        detector._roster = Roster.from_facts(facts["roster"])
        detector._schedule = Schedule(**facts["schedule"])
        detector.last_version, detector._pinned = facts["last_version"], facts["pinned"]
        if "scorer.columns" in arrays:
            detector._scorer = Scorer(Model.from_arrays(unnest("model", arrays)), settings)
            detector._scorer.load(unnest("scorer", arrays))
        if history is None and "history.times" in arrays:
            detector._history.add(arrays["history.times"], arrays["history.values"])
        detector._refresh()
        return detector

    def _advance(
        self, verdicts: Verdicts, times: Integers, values: Floats, learn: Flags, rows: Floats
    ) -> int:
        """Retrain if that is due, then add verdicts up to the next possible retrain. Returns how many."""
        if times.item(0) >= self._until and (retrain := self.retrain_if_due(times.item(0))):
            verdicts.retrains.append(retrain)
        schedule, start, newest = self._schedule, len(verdicts.contexts), self._schedule.last_time
        if self._scorer:
            count, flows = self._score(self._scorer, times, values, learn, rows)
            for row in flows:
                verdicts.flows[start + row] = flows[row]
        else:
            needed = await_model(schedule, times, values, learn, rows, self._settings.window_seconds)
            count = len(needed)
            self._keep(times[:count], values[:count], learn[:count], rows[:count])
            verdicts.windows_needed.update(enumerate(needed, start))
        verdicts.contexts += [self._context] * count
        if self._roster.newcomers.size:
            part = slice(start, start + count)
            mark_blind(verdicts, part, learn[:count], newest, schedule, self._roster, self._windows_to_join)
        return count

    def _score(
        self, scorer: Scorer, times: Integers, values: Floats, learn: Flags, rows: Floats
    ) -> tuple[int, dict[int, Diagnosis]]:
        """Score windows up to the next possible retrain. Returns how many, and the flows behind alarms."""
        schedule = self._schedule
        count, alarms, schedule.last_time, is_news = scorer.score(
            times, values, learn, rows, schedule.last_time, self._earliest, self._until, self._may_restart
        )
        if count < len(times):
            times, values, learn, rows = times[:count], values[:count], learn[:count], rows[:count]
        self._keep(times, values, learn, rows)
        if is_news:
            self._note_news(scorer, times.item(-1))
        elif schedule.last_time >= self._until:
            self._plan()
        return count, self._diagnose(scorer, rows) if alarms else {}

    def _note_news(self, scorer: Scorer, time: int) -> None:
        self._schedule.note_news(time, scorer.take_restart() if self._may_restart else None)
        self._plan()

    def _windows_to_join(self, time: int, reports: int) -> int:
        """How many windows follow this one before the new links join, or 0 if no retrain is planned."""
        if self._pinned or self._schedule.is_final(self._settings):
            return 0
        return self._schedule.windows_to_join(time, reports, self._settings.window_seconds)

    def _keep(self, times: Integers, values: Floats, learn: Flags, rows: Floats) -> None:
        if len(learn):
            self._history.add(times[learn], values[learn])
        else:
            self._history.add(times, values)
        if self._roster.newcomers.size or self._roster.retired:
            rows[:, at.MISSING] -= self._roster.note(times, values, learn)

    def _diagnose(self, scorer: Scorer, rows: Floats) -> dict[int, Diagnosis]:
        """The flow behind each alarm, by row."""
        if not self._routing:
            return {}
        self._diagnoser = self._diagnoser or Diagnoser(self._routing, self.links)
        self._noise = self._noise or scorer.noise_model(len(self.links))
        observed, expected, flows = per_link(rows, at.OBSERVED), per_link(rows, at.EXPECTED), {}
        for row in rows[:, at.ALARM].nonzero()[0].tolist():
            if flow := self._diagnoser.diagnose(observed[row], expected[row], self._noise):
                flows[row] = flow
        return flows

    def _retrain(self, time: int) -> Retrain:
        settings, fewest = self._settings, fewest_windows(self._settings.window_seconds)
        times, values = self._schedule.read(self._history, time, len(self.links), settings)
        links, times, values = self._roster.select(times, values, fewest)
        if not links:
            self._schedule.windows = int(self._roster.reports.max(initial=0))
            return Retrain(None, None)
        try:
            scorer = Scorer(fit(links, times, values, settings, self.last_version + 1, time), settings)
            scorer.settle(times, values)
        except (ArithmeticError, MemoryError, ValueError) as error:
            return Retrain(None, f"the fit failed with {error!r}")
        scorer.columns[:] = self._roster.columns_of(links, time)
        self._scorer, self.last_version = scorer, scorer.model.version
        self._schedule.note_fit(time, times)
        self._refresh()
        return Retrain(scorer.model, None)

    def _refresh(self) -> None:
        """Work out again what follows from the links, the settings and the model."""
        scorer = self._scorer
        if scorer:
            status: Status = "scored" if self._schedule.mature else "provisional"
            limit = upper_point(self._settings.alpha)
            self._context = Context(self.links, status, scorer.model.version, limit, scorer.analytic_limit)
            self._roster.note_model(scorer.columns)
        else:
            self._context = Context(self.links)
        self._noise = None
        self._single = SingleWindow(len(self.links))
        self._plan()

    def _find_due(self) -> int | None:
        schedule = self._schedule
        if schedule.last_time == NEVER or self._pinned:
            return None
        if not self._scorer:
            return schedule.last_time + (self.windows_needed + 1) * self._settings.window_seconds
        return schedule.next_retrain(self._settings, self._roster.most_reports)

    def _plan(self) -> None:
        """Work out where the compiled loop must hand back, because a retrain may be due."""
        schedule, self._due = self._schedule, self._find_due()
        # With a model of all links, only news changes the plan before it runs out.
        self._is_steady = self._scorer is not None and not self._roster.newcomers.size
        until = FOREVER if self._due is None else self._due
        if not self._scorer:
            until = NEVER
        elif not self._is_steady:
            until = min(until, schedule.next_mark(DAY, schedule.last_time))
        self._earliest = NEVER if schedule.mature else schedule.first_time
        self._until, self._may_restart = until, self._due is not None
        # A caller's history takes arrays, and may hold on to them.
        self._routine_until = until if self._is_steady and self._history is self._memory else NEVER


def warm_up() -> None:
    """Compile the loops, or load them from numba's cache, so that no window has to wait for it."""
    detector = Detector(("a", "b"), DetectorSettings(window_seconds=DAY))
    detector.process(np.arange(10) * DAY, np.arange(20.0).reshape(10, 2) % 7)
    diagnosis.warm_up()
