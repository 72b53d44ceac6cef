"""Turns a stream of verdicts into incidents: one for each event, however many windows it spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.detect.verdicts import Verdicts
from linklens.monitor.settings import NetworkSettings

CALM_WINDOWS_TO_CLOSE = 3
# The hysteresis: an alarm needs p < α to open an incident, but p < 10α on the same links keeps it open.
_HOLD_FACTOR = 10
# A flow crosses about five links. The others would only add their noise to a comparison.
_LEADING_LINKS = 5
# Bursts of one flow vary in size from window to window, so a good part of the pattern is enough.
_LEAST_OVERLAP = 0.3

Deviation = NDArray[np.float32]


@dataclass(slots=True)
class Peak:
    """The most unusual window of an incident."""

    time: int
    score: float
    links: list[dict[str, Any]]
    flow: dict[str, Any] | None
    # Signed: the flow's size if one is named, else the change on the leading link.
    size: float


@dataclass(slots=True)
class Incident:
    id: int
    start: int
    last_alarm: int
    # The last window that was not calm.
    held_at: int
    alarms: int
    provisional: bool
    peak: Peak
    # Of every link in the last alarmed window, with zero where it is unknown.
    deviation: Deviation
    open: bool = True


class IncidentTracker:
    """Its whole state is the open incident, if any, and the number of incidents so far."""

    def __init__(self, count: int = 0, current: Incident | None = None) -> None:
        self.count = count
        self.current = current

    def observe(
        self, verdicts: Verdicts, records: Sequence[dict[str, Any]], settings: NetworkSettings
    ) -> list[Incident]:
        """Follow verdicts, with `records` their `to_dicts()`. Returns the incidents that changed."""
        changed: dict[int, Incident] = {}
        for row, record in enumerate(records):
            if (self.current or record["alarm"]) and not record["late"]:
                if self.current:
                    changed[self.current.id] = self.current
                # Rounded as when stored, so that a restart changes no decision.
                deviation = np.nan_to_num(verdicts.deviation[row]).clip(-1e15, 1e15).astype(np.float32)
                self._step(int(verdicts.time[row]), record, deviation, settings)
                if self.current:
                    changed[self.current.id] = self.current
        return list(changed.values())

    def close(self) -> None:
        if self.current:
            self.current.open = False
            self.current = None

    def _step(
        self, time: int, record: dict[str, Any], deviation: Deviation, settings: NetworkSettings
    ) -> None:
        patience = CALM_WINDOWS_TO_CLOSE * settings.window_seconds
        if self.current and time - self.current.held_at > patience:
            self.close()
        p_value = record["p_value"]
        near_limit = record["alarm"] or (p_value is not None and p_value < _HOLD_FACTOR * settings.alpha)
        counts = near_limit and _is_wanted(_size(record), settings)
        continues = counts and self.current is not None and _related(self.current.deviation, deviation)
        if counts and record["alarm"]:
            if not continues:
                self.close()
            self._add_alarm(time, record, deviation)
        elif self.current and continues:
            self.current.held_at = time
        elif self.current and time - self.current.held_at >= patience:
            self.close()

    def _add_alarm(self, time: int, record: dict[str, Any], deviation: Deviation) -> None:
        peak = Peak(time, record["score"], record["links"], record["flow"], _size(record))
        if self.current is None:
            self.count += 1
            self.current = Incident(self.count, time, time, time, 0, True, peak, deviation)
        incident = self.current
        incident.last_alarm = incident.held_at = time
        incident.alarms += 1
        incident.provisional = record["status"] == "provisional"
        incident.deviation = deviation
        if peak.score > incident.peak.score:
            incident.peak = peak


def _size(record: dict[str, Any]) -> float:
    if record["flow"]:
        return float(record["flow"]["size"])
    changes = (link["observed"] - link["expected"] for link in record["links"])
    return float(next(changes, 0.0))


def _is_wanted(size: float, settings: NetworkSettings) -> bool:
    direction = "rise" if size >= 0 else "drop"
    return abs(size) >= settings.minimum_size and settings.direction in ("both", direction)


def _related(earlier: Deviation, later: Deviation) -> bool:
    """Whether either window holds the other's pattern, perhaps beneath a second event."""
    earlier = np.concatenate([earlier, np.zeros(len(later) - len(earlier), np.float32)])
    return _holds(later, earlier) or _holds(earlier, later)


def _holds(window: Deviation, pattern: Deviation) -> bool:
    leading = np.argsort(np.abs(pattern))[-_LEADING_LINKS:]
    return bool(window[leading] @ pattern[leading] >= _LEAST_OVERLAP * (pattern[leading] @ pattern[leading]))
