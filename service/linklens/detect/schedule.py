"""When to retrain, and how far back to read. All times are event times."""

from dataclasses import dataclass

from linklens.detect.settings import DAY, FOREVER, NEVER, WEEK, DetectorSettings

TRAINING_WEEKS = {"adaptive": 4, "textbook": 8}
# Windows of more than an hour need longer weeks to be enough.
FEWEST_WINDOWS_A_WEEK = 168
# Of one-minute windows, `adaptive` can go over its four weeks again, and `textbook` fits one.
MOST_WINDOWS = {"adaptive": 40_320, "textbook": 10_080}
# Two weeks of 20,000 links.
MOST_VALUES = 40_320_000


def fewest_windows(window_seconds: int) -> int:
    """What a model, or a link in a model, needs: half a day, but from 8 to 72 windows."""
    return min(max(DAY // window_seconds // 2, 8), 72)


def training_span(settings: DetectorSettings) -> int:
    return TRAINING_WEEKS[settings.method] * max(WEEK, FEWEST_WINDOWS_A_WEEK * settings.window_seconds)


def windows_to_keep(settings: DetectorSettings, links: int) -> int:
    spanned = -(-training_span(settings) // settings.window_seconds)
    return min(spanned, MOST_WINDOWS[settings.method], MOST_VALUES // max(links, 1))


def first_stretch(window_seconds: int) -> int:
    """The time until the first model: a day, but only 300 windows if they are shorter than a minute."""
    return DAY if window_seconds >= 60 else 300 * window_seconds


@dataclass
class Schedule:
    """Refits fall on whole days from the first window, and on whole weeks once a model has seen a week.

    Attributes:
        attempted: the time of the last scheduled retrain.
        mature: whether any model has seen a week.
        thin: whether the last retrain failed or saw less than a week.
        urgent: whether the next window must be preceded by a retrain that starts afresh from the history.
        stale: whether the history has changed behind the detector, so that the next retrain starts afresh.
        blind: whether the newest values were all on links that the model lacks.
    """

    first_time: int = FOREVER
    last_time: int = NEVER
    attempted: int = NEVER
    mature: bool = False
    thin: bool = True
    urgent: bool = False
    stale: bool = False
    blind: bool = False

    def next_mark(self, period: int, after: int) -> int:
        """The first time after `after` that is a whole number of periods from the first window."""
        return self.first_time + (max(after - self.first_time, 0) // period + 1) * period

    def is_final(self, settings: DetectorSettings) -> bool:
        """Whether the present model is meant to stay."""
        return self.mature and settings.retraining == "offline"

    def next_retrain(self, settings: DetectorSettings, link_waits: bool) -> int | None:
        """When a model is due to be replaced. `link_waits` says that one it lacks has enough values."""
        if self.urgent:
            return self.last_time + settings.window_seconds
        if self.is_final(settings):
            return None
        if self.thin:
            return self._next_thin_fit()
        if link_waits:
            return self.next_mark(DAY, max(self.last_time, self.attempted))
        return self.next_mark(WEEK, self.attempted)

    def _next_thin_fit(self) -> int:
        """Daily, and within the first day whenever the data have doubled."""
        daily = self.next_mark(DAY, self.attempted)
        return min(daily, 2 * self.attempted - self.first_time) if self.attempted > self.first_time else daily

    def windows_to_start(self, time: int, lacking: int, window_seconds: int) -> int:
        """How many windows follow this one before the first model, which needs `lacking` more values."""
        ahead = first_stretch(window_seconds)
        if time != NEVER:
            ahead -= time + window_seconds - self.first_time
        return max(-(-ahead // window_seconds), lacking)

    def windows_to_join(self, time: int, lacking: int, window_seconds: int) -> int:
        """How many windows follow this one before the daily mark at which a new link has enough values."""
        return (self.next_mark(DAY, time + lacking * window_seconds) - time - 1) // window_seconds

    def note_fit(self, time: int, has_week: bool) -> None:
        self.thin, self.blind = not (has_week and time >= self.first_time + WEEK), False
        self.mature |= not self.thin
