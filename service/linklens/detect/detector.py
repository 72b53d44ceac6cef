"""The detector of one network: windows in, verdicts out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.detect import saved
from linklens.detect.checks import check_batch, check_time, check_values
from linklens.detect.faults import Outlook
from linklens.detect.history import History, MemoryHistory, ReadOnly
from linklens.detect.model import Model
from linklens.detect.roster import Roster
from linklens.detect.runner import Runner
from linklens.detect.saved import Fitting, Outline
from linklens.detect.schedule import Schedule, fewest_windows, windows_to_keep
from linklens.detect.settings import DAY, FOREVER, NEVER, DetectorSettings
from linklens.detect.verdicts import Retrain, Status, Verdict, Verdicts
from linklens.diagnose import flows
from linklens.diagnose.flows import Diagnoser
from linklens.diagnose.routing import Routing

DEFAULT_SETTINGS = DetectorSettings()


class Detector:
    """Scores the windows of one network, and retrains itself by their times. It is not thread-safe.

    Args:
        links: the names of the columns of every array, in and out. Their order changes no result.
        routing: lets alarms name a flow and its size.
        history: where training windows are kept. The default is a bounded list in memory.
    """

    def __init__(
        self,
        links: Sequence[str] | Roster,
        settings: DetectorSettings = DEFAULT_SETTINGS,
        *,
        routing: Routing | None = None,
        history: History | None = None,
    ) -> None:
        roster = links if isinstance(links, Roster) else Roster(links)
        self._memory = MemoryHistory()
        self._runner = Runner(roster, settings, self._memory if history is None else history)
        self._routing = routing
        self._diagnoser: Diagnoser | None = None
        self._refresh()

    @property
    def roster(self) -> Roster:
        """The links. Change them only through the detector."""
        return self._runner.roster

    @property
    def links(self) -> tuple[str, ...]:
        return self.roster.names

    @property
    def settings(self) -> DetectorSettings:
        return self._runner.settings

    @property
    def model(self) -> Model | None:
        return self._runner.scorer.model if self._runner.scorer else None

    @property
    def last_version(self) -> int:
        """The next model gets this number plus one."""
        return self._runner.last_version

    @property
    def pinned(self) -> bool:
        return self._runner.pinned

    @property
    def is_fixed(self) -> bool:
        """Whether the model is meant to stay: it is pinned, or the last one of `offline`."""
        return self._runner.is_fixed

    @property
    def status(self) -> Status:
        return self._runner.status

    @property
    def first_time(self) -> int | None:
        return None if self.last_time is None else self._runner.schedule.first_time

    @property
    def last_time(self) -> int | None:
        time = self._runner.schedule.last_time
        return None if time == NEVER else time

    @property
    def windows_needed(self) -> int:
        """How many more windows will be answered with "warming"."""
        return self._runner.windows_needed

    @property
    def next_retrain(self) -> int | None:
        """No retrain comes before a window earlier than this. Each window can bring it forward."""
        return self._runner.next_retrain

    @property
    def outline(self) -> Outline:
        schedule, model = self._runner.schedule, self.model
        period = None if schedule.last_time == NEVER else (schedule.first_time, schedule.last_time)
        fitting = Fitting(model.version, model.trained_at) if model else None
        return Outline(self.roster, period, self.last_version, fitting, self.pinned, schedule.mature)

    def update(
        self, time: float | datetime, values: Sequence[float | None] | Floats | Mapping[str, float | None]
    ) -> Verdict:
        """Score one window, then learn from it.

        Args:
            time: Unix seconds or a datetime with a zone. It is rounded down to the grid.
            values: by link name, or in the order of `links`. None, NaN or no entry means missing.
        """
        start = check_time(time, self.settings.window_seconds)
        return self.process(np.array([start]), check_values(values, self.roster)[None])[0]

    def process(self, times: Integers, values: Floats, learn: Flags | None = None) -> Verdicts:
        """Score a batch, with the verdicts that its windows would get one at a time.

        Args:
            times: [n], on the grid. A window no newer than an earlier one is late: it changes no running
                state, and joins the next retrain.
            values: [n, links], with NaN for missing.
            learn: [n] or [n, links]. What is marked False is scored, but nothing is learned from it.
        """
        batch = check_batch(times, values, learn, len(self.links), self.settings.window_seconds)
        if self._routing and not self._diagnoser:
            self._diagnoser = Diagnoser(self._routing, self.links)
        return self._runner.process(*batch, self._diagnoser)

    def outlook(self, time: int) -> Outlook | None:
        """What to expect of each link in a window that is still open. Only an adaptive model can tell."""
        return self._runner.method.outlook(time) if self.model else None

    def retrain_if_due(self, time: int) -> Retrain | None:
        """Retrain if a window at this time calls for it."""
        return self._runner.retrain_if_due(time)

    def retrain(self) -> Retrain:
        """Learn anew from the windows that the history holds now. The scheduled retrains keep their times."""
        if self.pinned:
            return Retrain(None, "a model is pinned; release it first")
        if self.last_time is None:
            return Retrain(None, "there are no windows to train on")
        retrain = self._runner.retrain(self.last_time + self.settings.window_seconds, afresh=True)
        if retrain.model or retrain.error:
            return retrain
        fewest = fewest_windows(self.settings.window_seconds)
        return Retrain(None, f"no link has the {fewest} values that a model needs")

    def note_changed_history(self) -> None:
        """Past windows were added to the history or left out of it. The next retrain learns anew from it."""
        self._runner.schedule.stale = True

    def pin(self, model: Model | Fitting) -> None:
        """Score with this model, and do not retrain, until `release`.

        What was learned after it is forgotten. One that another detector fitted is first fitted again.
        """
        if not self.pinned or self.outline.model != (model.version, model.trained_at):
            self._runner.go_back_to(model, disown=True)
        self._runner.pinned = True
        self._runner.last_version = max(self.last_version, model.version)

    def release(self) -> None:
        """Let retraining go on. A retrain that was missed comes before the next window."""
        self._runner.pinned = False

    def accept(self, links: Sequence[str]) -> None:
        """Take the present load of these links for normal. Their faults end with the next window."""
        columns = [self.roster.column(name) for name in links]
        if self.last_time is not None:
            self.roster.accepted |= dict.fromkeys(columns, self.last_time)

    def configure(self, settings: DetectorSettings, routing: Routing | None) -> None:
        """A new alpha, limit or routing applies at once. Other changes bring a retrain."""
        old = self.settings
        if settings.window_seconds != old.window_seconds and self.last_time is not None:
            raise ValueError(
                f"window_seconds is {settings.window_seconds}, but must stay {old.window_seconds} "
                "once there is data; start a new detector for another length"
            )
        self._runner.configure(settings)
        self._routing = routing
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
        self.roster.set_active(names, self._runner.schedule.last_time)
        self._refresh()

    def to_arrays(self, *, copy: bool = True) -> Arrays:
        """The whole state as plain arrays, for `numpy.savez`. A history given by the caller is left out.

        Without `copy` they are the detector's own, and hold only until its next call.
        """
        arrays = saved.write_detector(self.outline, self._runner.to_arrays())
        arrays = _copied(arrays) if copy else arrays
        if self._runner.history is self._memory:
            arrays["history.times"], arrays["history.values"] = self._memory.read(NEVER, FOREVER)
        return arrays

    @classmethod
    def from_arrays(
        cls,
        arrays: SavedArrays,
        settings: DetectorSettings = DEFAULT_SETTINGS,
        *,
        routing: Routing | None = None,
        history: History | None = None,
        copy: bool = True,
    ) -> "Detector":
        """Carry on from `to_arrays`, with the settings that the detector had then.

        If another detector saved them, this one learns its state again from the training windows.
        Without `copy`, it goes on working in the arrays themselves.
        """
        outline, inside = saved.read_detector(arrays)
        # A blank state for the links would take as long to make as the saved one takes to read.
        detector = cls(() if inside else outline.roster, settings, routing=routing, history=history)
        if inside:
            detector._runner.load(outline.roster, _copied(inside) if copy else inside)
            detector._runner.last_version, detector._runner.pinned = outline.last_version, outline.pinned
            detector._memory.resize(windows_to_keep(settings, len(detector.links)))
        if history is None and "history.times" in arrays:
            detector._memory.add(arrays["history.times"], arrays["history.values"])
        if not inside:
            detector.relearn(outline)
        return detector

    def relearn(self, outline: Outline) -> None:
        """Stand where the outline says, having learned all anew from the history, block by block.

        A model that is meant to stay is fitted on its own period and keeps its version.
        """
        runner = self._runner = Runner(self.roster, self.settings, self._runner.history)
        runner.last_version = outline.last_version
        if outline.period:
            runner.take_over(runner.taught(outline.period, self.settings), outline.mature)
        if outline.model and runner.scorer and (outline.pinned or self.is_fixed):
            # Where its windows or its links are gone, the newest model is all there is.
            with suppress(ValueError):
                runner.go_back_to(outline.model, disown=False)
                runner.last_version = outline.last_version
            runner.pinned = outline.pinned
        self._refresh()

    def understudy(self, history: History, first_time: int, start: int) -> "Detector":
        """A blank detector to be given the windows from `start` on, of those that `history` holds already."""
        roster, settings = self.roster.for_the_past(), self.settings
        other = Detector(roster, settings, routing=self._routing, history=ReadOnly(history))
        if start > first_time:
            other._runner.schedule = Schedule(first_time, start - settings.window_seconds)
        return other

    def take_over(self, understudy: "Detector", mature: bool = False) -> None:
        """Carry on where an understudy stands. Its model becomes the next version, unless one is pinned."""
        self._runner.take_over(understudy._runner, mature)

    def _refresh(self) -> None:
        self._runner.refresh()
        self._memory.resize(windows_to_keep(self.settings, len(self.links)))
        self._diagnoser = None


def _copied(arrays: SavedArrays) -> Arrays:
    return {name: array.copy() for name, array in arrays.items()}


def warm_up() -> None:
    """Compile the loops, or load them from numba's cache, so that no window has to wait for it."""
    for method in ("adaptive", "textbook"):
        detector = Detector(("a", "b"), DetectorSettings(method=method, window_seconds=DAY))
        detector.process(np.arange(10) * DAY, np.arange(20.0).reshape(10, 2) % 7)
    flows.warm_up()
