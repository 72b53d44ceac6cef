"""A network's counts and state in brief. Every commit stores it, so that any replica can report it."""

from dataclasses import dataclass, field
from typing import Any, Self

import orjson

from linklens.detect import saved
from linklens.detect.detector import Detector
from linklens.detect.roster import Roster
from linklens.detect.saved import Fitting, Outline
from linklens.detect.schedule import fewest_windows
from linklens.detect.verdicts import Retrain, Status, Verdicts
from linklens.triage.mixture import MEAN_CONCENTRATION

# The same times as in deploy/prometheus/rules.yml.
_SILENT_WINDOWS = 3
_LEAST_SILENCE_SECONDS = 300


@dataclass
class Backlog:
    """The period in which imported windows were stored or removed behind the detector's back."""

    start: int
    end: int
    windows: int
    has_removals: bool
    # It changes with the backlog, and a rebuild holds only for the one that it began with.
    id: int
    # A rebuild goes in steps of this many windows, and has stored its verdicts up to the time `done`.
    page: int
    done: int
    # The wall time from which nobody else is likely to be at it.
    due_at: float


@dataclass
class Summary:
    status: Status = "warming"
    windows_needed: int | None = None
    first_time: int | None = None
    # Of all stored windows. After a wrong clock the detector stands earlier.
    latest_time: int | None = None
    # The wall time at which usable data last came, and `dropped` as it was then.
    received_at: float | None = None
    dropped_before: dict[str, int] = field(default_factory=dict)
    # The wall time of the feed's last request, usable or not, and since when it has given no window.
    heard_at: float | None = None
    awaited_since: float = 0.0
    windows: int = 0
    late_windows: int = 0
    alarms: int = 0
    # What the pager remembers beside its open incidents.
    pager: dict[str, Any] | None = None
    # By id, the `last_alarm` and `alarms` of each open incident. Its row is written only when more changes.
    progress: dict[str, tuple[int, int]] = field(default_factory=dict)
    model_version: int | None = None
    model_time: int | None = None
    newest_model_version: int = 0
    pinned: bool = False
    next_retrain: int | None = None
    retrains: int = 0
    retrain_failures: int = 0
    retrain_error: str | None = None
    backlog: Backlog | None = None
    # The version of the detector that made the present state.
    detector: int = saved.DETECTOR
    mature: bool = False
    # Whether a replay of the whole log would arrive at the present state.
    replayable: bool = True
    # The retention, and the day of the newest window, for which old data were last deleted.
    pruned: list[int] | None = None
    # The position in the log up to which the days' usage is stored.
    tallied: int = 0
    newest_family: int = 0
    # Grows with every change to families, their members or marks. A refit holds only for the one it read.
    family_version: int = 0
    concentration: float = MEAN_CONCENTRATION
    # Incidents that were placed or withdrawn since the sampler last ran.
    unfitted: int = 0
    # The wall time at which a refit is due.
    refit_at: float | None = None
    family_refits: int = 0
    family_refit_failures: int = 0
    family_refit_error: str | None = None
    # The revision that wrote the snapshot, and its position in the log.
    snapshot_revision: int = 0
    snapshot_position: int = 0
    sample_sequence: int = 0
    sample_folds: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    # For each reason that is not harmless: the latest sample that was lost, and the wall time.
    loss_examples: dict[str, tuple[str, int]] = field(default_factory=dict)
    inventory: list[int] = field(default_factory=lambda: [0, 0])
    # Copied from the settings, which a scrape would otherwise have to parse for every network.
    alpha: float = 0.0
    window_seconds: int = 0

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """A field that an earlier release lacked has its default, and one that it alone had is ignored."""
        stored = {name: value for name, value in orjson.loads(data).items() if name in cls.__annotations__}
        backlog = stored.pop("backlog", None)
        return cls(**stored, backlog=backlog and Backlog(**backlog))

    @property
    def incidents(self) -> int:
        return int(self.pager["count"]) if self.pager else 0

    @property
    def patience(self) -> int:
        """For how many seconds usable data may stay away from a network that is watched."""
        return max(_SILENT_WINDOWS * self.window_seconds, _LEAST_SILENCE_SECONDS)

    def needs_rebuild(self, window_seconds: int) -> bool:
        """A few more windows change no model. They join the next retrain, as late ones do."""
        backlog = self.backlog
        return backlog is not None and (
            backlog.has_removals or backlog.windows >= fewest_windows(window_seconds)
        )

    def outline(self, roster: Roster, last_time: int | None) -> Outline:
        """What a detector needs to learn its state again from the stored windows."""
        first, version, trained_at = self.first_time, self.model_version, self.model_time
        period = None if first is None or last_time is None else (first, last_time)
        model = None if version is None or trained_at is None else Fitting(version, trained_at)
        return Outline(roster, period, self.newest_model_version, model, self.pinned, self.mature)

    def count_windows(self, verdicts: Verdicts, imported: bool) -> None:
        first, latest = int(verdicts.time.min()), int(verdicts.time.max())
        self.first_time = first if self.first_time is None else min(self.first_time, first)
        self.latest_time = max(self.latest_time or 0, latest)
        self.windows += len(verdicts)
        self.alarms += int(verdicts.alarm.sum())
        self.late_windows += 0 if imported else int(verdicts.late.sum())

    def count_retrain(self, retrain: Retrain) -> None:
        if retrain.model or retrain.error:
            self.retrain_error = retrain.error
            self.retrains += bool(retrain.model)
            self.retrain_failures += bool(retrain.error)

    def describe(self, detector: Detector) -> None:
        model, settings = detector.model, detector.settings
        self.status = detector.status
        self.windows_needed = detector.windows_needed
        self.detector, self.mature = saved.DETECTOR, detector.outline.mature
        self.model_version, self.model_time = (model.version, model.trained_at) if model else (None, None)
        self.newest_model_version = detector.last_version
        self.pinned = detector.pinned
        self.next_retrain = detector.next_retrain
        self.alpha, self.window_seconds = settings.alpha, settings.window_seconds
