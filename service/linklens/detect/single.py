"""The arrays through which windows are scored one at a time."""

from typing import Any

import numpy as np

from linklens.detect.checks import check_range, check_values
from linklens.detect.roster import Roster
from linklens.detect.verdicts import row_size


class SingleWindow:
    """A batch of one, with its row of results, that is used again for each window.

    It is filled and read as bytes, because at this size numpy's calls would take as long as the scoring.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.times, self.values = np.empty(1, np.int64), np.empty((1, width))
        self.rows = np.empty((1, row_size(width)))
        self.time_view, self.row_view = self.times.data, self.rows.data
        self._values_view = self.values.reshape(-1).view(np.uint8).data

    def fill(self, start: int, values: Any, roster: Roster) -> bytes:
        """Take in a window as the caller gave it. Returns the bytes of its values."""
        self.time_view[0] = start
        self._values_view[:] = data = check_values(values, roster).tobytes()
        check_range(self.values, roster)
        return data

    def __reduce__(self) -> tuple[type, tuple[int]]:
        # Views cannot be copied, and nothing in them outlives a window.
        return SingleWindow, (self.width,)
