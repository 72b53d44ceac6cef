"""The link view as the detector uses it."""

from zoneinfo import ZoneInfo

import numpy as np

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.detect.adaptive.links import episodes, nightly, recurrence
from linklens.detect.adaptive.links.clock import moment_of, utc_offsets
from linklens.detect.adaptive.links.recurrence import LinkVerdicts, Windows
from linklens.detect.adaptive.links.state import new_state
from linklens.detect.adaptive.stages import carry_over, from_named, named
from linklens.detect.faults import Fault, Outlook

__all__ = ["LinkVerdicts", "LinkView"]


class LinkView:
    """Judges each link against its own past. Time and memory are linear in the number of links."""

    def __init__(self, links: int, window_seconds: int, timezone: str = "UTC") -> None:
        self._window_seconds, self._zone = window_seconds, ZoneInfo(timezone)
        self._progress = recurrence.new_progress()
        self._state = new_state(links, window_seconds)
        self._scratch = recurrence.new_scratch(links)

    def process(self, times: Integers, values: Floats, learn: Flags, frozen: bool = False) -> LinkVerdicts:
        """Judge windows in order. `values` is [windows, links], with NaN for a gap, and `learn` is either
        [windows] or like `values`.

        A window that is no newer than all before it gets a forecast, and changes nothing. Faults are
        followed in windows that are not to be learned too. If `frozen`, only levels and noise are learned.
        """
        out = _blank(*values.shape)
        learned = np.empty(values.shape, np.bool_)
        learned[:] = learn if learn.ndim == 2 else learn[:, None]
        offsets, values = utc_offsets(times, self._zone), np.ascontiguousarray(values)
        windows = Windows(times, offsets, values, learned, self._window_seconds, frozen)
        progress, row, seconds = self._progress, 0, self._window_seconds
        while (row := recurrence.run(self._state, progress, self._scratch, windows, out, row)) < len(times):
            now = moment_of(times.item(row), offsets.item(row), seconds)
            nightly.turn_day(self._state, progress.day.item(), now.day, seconds)
            progress.day[0], progress.day_began[0] = now.day, now.time
        return out

    def select(self, columns: Integers) -> None:
        """Keep these columns, in this order. -1 stands for a new link."""
        before = self._state
        self._state = new_state(len(columns), self._window_seconds)
        self._scratch = recurrence.new_scratch(len(columns))
        carry_over(before, self._state, columns)

    def accept(self, columns: Integers) -> None:
        """End the faults of these links: what they do now is normal."""
        # The past of a link that has gone quiet says nothing about what comes next on it.
        is_gone = self._state.episodes.fault[columns] >= Fault.MISSING
        for link in columns[~is_gone]:
            episodes.adopt(self._state, link)
        kept = np.arange(len(self._state.episodes.fault))
        kept[columns[is_gone]] = -1
        self.select(kept)

    def outlook(self, time: int) -> Outlook:
        """What to expect of a window that is still open. It changes nothing."""
        state = self._state
        offsets = utc_offsets(np.array([time]), self._zone)
        # A window that is not newer than the newest is only forecast, whatever its time.
        progress, out = self._progress._replace(newest=np.array([time])), _blank(1, len(state.levels.day))
        windows = Windows(np.array([time]), offsets, out.baseline, out.hard, self._window_seconds, True)
        recurrence.run(state, progress, self._scratch, windows, out, 0)
        return Outlook(*(getattr(out, name)[0] for name in Outlook._fields))

    def to_arrays(self) -> Arrays:
        return named(self._state) | self._progress._asdict()

    def load(self, arrays: SavedArrays) -> None:
        self._state = from_named(self._state, arrays)
        self._scratch = recurrence.new_scratch(len(self._state.episodes.fault))
        for name, array in self._progress._asdict().items():
            array[...] = arrays[name]


def _blank(windows: int, links: int) -> LinkVerdicts:
    shape = windows, links
    return LinkVerdicts(
        baseline=np.empty(shape),
        expected=np.empty(shape),
        noise=np.empty(shape),
        surprise=np.zeros(shape, np.float32),
        fault=np.zeros(shape, np.int8),
        lasted=np.zeros(shape, np.int32),
        hard=np.zeros(shape, np.bool_),
        young=np.empty(shape, np.bool_),
        pause=np.empty(shape, np.float32),
        peak=np.empty(shape, np.float32),
        job=np.empty(shape, np.float32),
        like_sunday=np.zeros(shape, np.bool_),
    )
