"""A network's counts and state in brief. Every commit stores it, so that any replica can report it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import orjson

from linklens.detect.detector import Detector
from linklens.detect.verdicts import Retrain, Status
from linklens.triage.mixture import MEAN_CONCENTRATION


# orjson writes a dataclass faster if it has no slots.
@dataclass
class Summary:
    status: Status = "warming"
    windows_needed: int | None = None
    first_time: int | None = None
    # The wall time at which data last came.
    received_at: float | None = None
    windows: int = 0
    late_windows: int = 0
    alarms: int = 0
    incidents: int = 0
    model_version: int | None = None
    model_time: int | None = None
    newest_model_version: int = 0
    pinned: bool = False
    next_retrain: int | None = None
    retrains: int = 0
    retrain_failures: int = 0
    retrain_error: str | None = None
    # Set when windows were stored behind the model's back. The next window on time rebuilds it first.
    needs_rebuild: bool = False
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
    sample_sequence: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    # Copied from the settings, which a scrape would otherwise have to parse for every network.
    alpha: float = 0.0
    window_seconds: int = 0

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**orjson.loads(data))

    def count_windows(self, verdicts: Sequence[dict[str, Any]], imported: bool) -> None:
        self.windows += len(verdicts)
        for verdict in verdicts:
            self.alarms += verdict["alarm"]
            if verdict["late"]:
                self.late_windows += not imported
                self.needs_rebuild |= imported

    def count_retrain(self, retrain: Retrain) -> None:
        if retrain.model or retrain.error:
            self.retrain_error = retrain.error
            self.retrains += bool(retrain.model)
            self.retrain_failures += bool(retrain.error)

    def describe(self, detector: Detector) -> None:
        model, settings = detector.model, detector.settings
        self.status = detector.status
        self.windows_needed = detector.windows_needed
        self.first_time = detector.first_time
        self.model_version, self.model_time = (model.version, model.trained_at) if model else (None, None)
        self.newest_model_version = detector.last_version
        self.pinned = detector.pinned
        self.next_retrain = detector.next_retrain
        self.alpha, self.window_seconds = settings.alpha, settings.window_seconds
