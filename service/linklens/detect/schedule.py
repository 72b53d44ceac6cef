"""When to retrain, and on which windows. All times are event times."""

from dataclasses import dataclass

import numpy as np

from linklens.detect.arrays import Floats, Integers
from linklens.detect.history import MOST_TRAINING_WINDOWS, History, widen
from linklens.detect.settings import DAY, WEEK, DetectorSettings


def fewest_windows(window_seconds: int) -> int:
    """What a model, or a link in a model, needs: half a day, but from 8 to 72 windows."""
    return min(max(DAY // window_seconds // 2, 8), 72)


def most_windows(settings: DetectorSettings) -> int:
    return MOST_TRAINING_WINDOWS if settings.method == "textbook" else MOST_TRAINING_WINDOWS // 2


def read_training(
    history: History, end: int, width: int, settings: DetectorSettings
) -> tuple[Integers, Floats]:
    """The newest windows before `end`: two weeks, or eight for textbook, and at most `most_windows`."""
    most, step = most_windows(settings), settings.window_seconds
    # Windows of more than an hour need a longer span to be enough.
    oldest = end - (8 if settings.method == "textbook" else 2) * max(WEEK, 168 * step)
    blocks: list[tuple[Integers, Floats]] = []
    found, span = 0, most * step
    # Short windows fill the quota long before the span ends, so read backwards in growing steps.
    while end > oldest and found < most:
        start = max(oldest, end - span)
        times, values = history.read(start, end)
        if len(times):
            blocks.insert(0, (times[found - most :], widen(values[found - most :], width)))
        found, end, span = found + len(times), start, 2 * span
    if len(blocks) == 1:
        return blocks[0]
    blocks.append((np.empty(0, np.int64), np.empty((0, width))))
    return np.concatenate([times for times, _ in blocks]), np.concatenate([values for _, values in blocks])


@dataclass
class Schedule:
    """Refits fall on whole days from the first window, and on whole weeks once a model has seen a week.

    Attributes:
        windows: how many there were to train on, counted only until the first model.
        attempted: the time of the last scheduled retrain.
        mature: whether any model has seen a week.
        thin: whether the last retrain failed or saw less than a week.
        urgent: whether the next window must be preceded by a retrain.
    """

    first_time: int | None = None
    last_time: int | None = None
    windows: int = 0
    attempted: int | None = None
    mature: bool = False
    thin: bool = True
    urgent: bool = False

    def next_multiple(self, period: int, after: int | None) -> int:
        """The first time after `after` that is a whole number of periods from the first window."""
        assert self.first_time is not None
        passed = 0 if after is None else max(after - self.first_time, 0) // period
        return self.first_time + (passed + 1) * period

    def note_fit(self, time: int, times: Integers, settings: DetectorSettings) -> None:
        assert self.first_time is not None
        covered = time - int(times[0]) > WEEK - DAY or len(times) == most_windows(settings)
        self.thin = not covered or time < self.first_time + WEEK
        self.mature = self.mature or not self.thin
