"""When to retrain, and on which windows. All times are event times."""

from dataclasses import dataclass

from linklens.arrays import Flags, Integers
from linklens.detect.settings import DAY, FOREVER, NEVER, WEEK, DetectorSettings

TRAINING_WEEKS = {"adaptive": 2, "textbook": 8}
# Windows of more than an hour need longer weeks to be enough.
FEWEST_WINDOWS_A_WEEK = 168
# No fit uses more than a week of one-minute windows, nor more values than two weeks of 20,000 links.
MOST_TRAINING_WINDOWS, MOST_TRAINING_VALUES = 10_080, 40_320_000


def fewest_windows(window_seconds: int) -> int:
    """What a model, or a link in a model, needs: half a day, but from 8 to 72 windows."""
    return min(max(DAY // window_seconds // 2, 8), 72)


def training_span(settings: DetectorSettings) -> int:
    return TRAINING_WEEKS[settings.method] * max(WEEK, FEWEST_WINDOWS_A_WEEK * settings.window_seconds)


def most_windows(links: int) -> int:
    return min(MOST_TRAINING_WINDOWS, MOST_TRAINING_VALUES // max(links, 1))


def windows_to_keep(settings: DetectorSettings, links: int) -> int:
    return min(-(-training_span(settings) // settings.window_seconds), most_windows(links))


def first_stretch(window_seconds: int) -> int:
    """The time until the first model: a day, but only 300 windows if they are shorter than a minute."""
    return DAY if window_seconds >= 60 else 300 * window_seconds


@dataclass
class Schedule:
    """Refits fall on whole days from the first window, and on whole weeks once a model has seen a week.

    Attributes:
        windows: how many there are to train on, counted only until the first model.
        attempted: the time of the last scheduled retrain.
        restart: the adaptive method trains on nothing older, because the traffic changed for good.
        mature: whether any model has seen a week.
        thin: whether the last retrain failed or saw less than a week.
        urgent: whether the next window must be preceded by a retrain.
        blind: whether the newest values were all on links that the model lacks.
    """

    first_time: int = FOREVER
    last_time: int = NEVER
    windows: int = 0
    attempted: int = NEVER
    restart: int = NEVER
    mature: bool = False
    thin: bool = True
    urgent: bool = False
    blind: bool = False

    def next_mark(self, period: int, after: int) -> int:
        """The first time after `after` that is a whole number of periods from the first window."""
        return self.first_time + (max(after - self.first_time, 0) // period + 1) * period

    def is_final(self, settings: DetectorSettings) -> bool:
        """Whether the present model is meant to stay."""
        return self.mature and settings.retraining == "offline"

    def next_retrain(self, settings: DetectorSettings, new_reports: int) -> int | None:
        """When a model is due to be replaced. `new_reports` is the most values of any link that it lacks."""
        if self.urgent:
            return self.last_time + settings.window_seconds
        if self.is_final(settings):
            return None
        if self.thin:
            return self._next_thin_fit()
        if new_reports >= fewest_windows(settings.window_seconds):
            return self.next_mark(DAY, max(self.last_time, self.attempted))
        return self.next_mark(WEEK, self.attempted)

    def _next_thin_fit(self) -> int:
        """Daily, and within the first day whenever the data have doubled."""
        daily = self.next_mark(DAY, self.attempted)
        return min(daily, 2 * self.attempted - self.first_time) if self.attempted > self.first_time else daily

    def windows_needed(self, window_seconds: int) -> int:
        """How many more windows come before the first model, if none is skipped."""
        ahead = first_stretch(window_seconds)
        if self.last_time != NEVER:
            ahead -= self.last_time + window_seconds - self.first_time
        return max(-(-ahead // window_seconds), fewest_windows(window_seconds) - self.windows, 0)

    def windows_to_join(self, time: int, reports: int, window_seconds: int) -> int:
        """How many windows follow this one before the daily mark at which a new link has enough values."""
        ready = time + max(fewest_windows(window_seconds) - reports, 0) * window_seconds
        return (self.next_mark(DAY, ready) - time - 1) // window_seconds

    def warm(self, times: Integers, useful: Flags, window_seconds: int) -> tuple[list[bool], list[int]]:
        """Count windows until the first model is due. Returns, for each, whether late and how many needed."""
        late: list[bool] = []
        needed: list[int] = []
        for time, counts in zip(times.tolist(), useful.tolist(), strict=True):
            if late and self.is_ready(time, window_seconds):
                break
            late.append(time <= self.last_time)
            self.first_time, self.last_time = min(self.first_time, time), max(self.last_time, time)
            self.windows += counts
            needed.append(self.windows_needed(window_seconds))
        return late, needed

    def is_ready(self, time: int, window_seconds: int) -> bool:
        """Whether the first model is due before a window at this time."""
        return (
            time >= self.first_time + first_stretch(window_seconds)
            and time > self.last_time
            and self.windows >= fewest_windows(window_seconds)
        )

    def note_news(self, time: int, restart: int | None) -> None:
        """Ask for a retrain, after a window that is older than the first or shows a lasting change."""
        self.urgent = True
        # History that arrives after the first windows is put to use at once.
        if not self.mature:
            self.first_time = min(self.first_time, time)
        if restart is not None:
            self.restart = restart

    def note_fit(self, time: int, ages: Integers, links: int) -> None:
        covered = ages.item(0) > WEEK - DAY or len(ages) == most_windows(links)
        has_week = time >= self.first_time + WEEK
        self.thin, self.blind = not (covered and has_week), False
        self.mature = self.mature or (has_week and (covered or self.restart != NEVER))
