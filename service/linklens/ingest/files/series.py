"""What every format is read into: the readings of one link in one file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.files.options import ReadOptions

DAY_MS = 86_400_000
REFERENCE_STEP_MS = 600_000
# The intervals that pollers are set to.
ROUND_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600, 7200, 21600, 86400)
# A poller's intervals average out to within this share of its setting.
STEP_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Series:
    """Readings in file order, with times in Unix milliseconds. A rate holds from its time for one step."""

    link: str
    path: Path
    times: NDArray[np.int64]
    values: NDArray[np.float64]
    lines: NDArray[np.int64]
    step_ms: int
    # RRDtool has already turned its counters into rates.
    known_rates: bool = False


def typical_step(runs: Iterable[NDArray[np.int64]]) -> int | None:
    """The usual time between readings, given each link's times. Gaps and jitter do not move it."""
    steps = np.concatenate([np.diff(np.sort(times)) for times in runs])
    steps = np.sort(steps[steps > 0])
    if not len(steps):
        return None
    # The lower quartile is still a single step when most readings are followed by a gap.
    single = steps[steps < 1.5 * steps[(len(steps) - 1) // 4]]
    step = int(single[(len(single) - 1) // 2])
    nearest = min(ROUND_SECONDS, key=lambda seconds: abs(seconds * 1000 - step)) * 1000
    return nearest if abs(step - nearest) <= STEP_TOLERANCE * nearest else step


def file_step(runs: Iterable[NDArray[np.int64]], options: ReadOptions) -> int:
    if options.step_seconds:
        return options.step_seconds * 1000
    return typical_step(runs) or (options.window_seconds or 0) * 1000 or REFERENCE_STEP_MS


def legend_names(legends: Sequence[str]) -> list[str]:
    """Distinct names for a graph's legends, which may be empty or repeated."""
    names = [" ".join(legend.split()).rstrip(":") or "column" for legend in legends]
    return [
        f"{name} {number}" if name == "column" or names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]
