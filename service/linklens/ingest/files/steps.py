"""The time between readings, which belongs to a link and a period, and the window that suits them all."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.files.options import ReadOptions
from linklens.ingest.files.series import DAY_MS, REFERENCE_STEP_MS, Series

# The intervals that pollers are set to.
_ROUND_SECONDS = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 3600, 7200, 21600, 86400)
# A poller's intervals average out to within this share of its setting.
STEP_TOLERANCE = 0.05
# A mean over longer than this has lost the shape of the day, so it is not spread over shorter windows.
COARSEST_STEP_MS = 21_600_000
# Missed polls leave this many equal intervals in a row less than once in ten million.
_STEADY_INTERVALS = 12
# Jitter moves an interval by less than this factor, and a missed poll or another archive by more.
_JITTER = 1.3
# A step with fewer of the readings than this has no say in the window.
_TELLING_SHARE = 0.05

# The row at which each period starts, and its step.
Periods = list[tuple[int, int]]


def with_steps(series: Sequence[Series], options: ReadOptions) -> list[Series]:
    """One file's series, each in order of time and without gaps, cut into periods of one step."""
    if options.step_seconds:
        return [one._replace(step_ms=one.step_ms or options.step_seconds * 1000) for one in series]
    distinct = {id(one.times): one.times for one in series if not one.step_ms}
    typical = {key: typical_step(times) for key, times in distinct.items()}
    periods = {key: _periods(times, typical[key]) for key, times in distinct.items()}
    usual = _usual([(typical.get(id(one.times), 0), len(one.times)) for one in series])
    usual = usual or (options.window_seconds or 0) * 1000 or REFERENCE_STEP_MS
    found = []
    for one in series:
        own = [(0, one.step_ms)] if one.step_ms else periods[id(one.times)]
        # A link that reports now and then says nothing about the time between.
        if not own or (not one.step_ms and min(step for _, step in own) > max(COARSEST_STEP_MS, usual)):
            own = [(0, usual)]
        for (start, step), (end, _) in pairwise([*own, (len(one.times), 0)]):
            found.append((one if len(own) == 1 else one.rows(slice(start, end)))._replace(step_ms=step))
    return found


def typical_step(times: NDArray[np.int64]) -> int:
    """The usual time between readings, or 0 if there is none. Gaps and jitter do not move it."""
    intervals = np.diff(np.sort(times))
    steps = np.sort(intervals[intervals > 0])
    if not len(steps):
        return 0
    # The lower quartile is still a single step when most readings are followed by a gap.
    single = steps[: steps.searchsorted(1.5 * steps[(len(steps) - 1) // 4])]
    return rounded_step(int(single[(len(single) - 1) // 2]))


def rounded_step(step_ms: int) -> int:
    nearest = min(_ROUND_SECONDS, key=lambda seconds: abs(seconds * 1000 - step_ms)) * 1000
    return nearest if abs(step_ms - nearest) <= STEP_TOLERANCE * nearest else step_ms


def _usual(steps: list[tuple[int, int]]) -> int:
    """The median of steps, each given with its number of readings."""
    known = sorted(each for each in steps if each[0])
    counts = np.cumsum([count for _, count in known])
    return known[counts.searchsorted(counts[-1] / 2)][0] if known else 0


def _periods(times: NDArray[np.int64], typical: int) -> Periods:
    """There are none if the times never keep a steady pace."""
    intervals = np.diff(times)
    changes = np.maximum(intervals[1:], intervals[:-1]) > _JITTER * np.minimum(intervals[1:], intervals[:-1])
    edges = np.r_[0, np.flatnonzero(changes) + 1, len(intervals)]
    steady = np.diff(edges) >= _STEADY_INTERVALS
    starts, ends = edges[:-1][steady], edges[1:][steady]
    if not len(starts):
        return []
    paces = (times[ends] - times[starts]) / (ends - starts)
    turns = np.flatnonzero(np.abs(np.diff(np.log(paces))) > np.log(_JITTER))
    if not len(turns):
        return [(0, typical)]
    # The unsteady rows between two paces take the shorter step, which claims less.
    rows = [0, *np.where(paces[turns] > paces[turns + 1], ends[turns], starts[turns + 1]).tolist()]
    return [(start, typical_step(times[start : end + 1])) for start, end in pairwise([*rows, len(times)])]


def fits_grid(series: Series, window_ms: int) -> bool:
    return series.step_ms == window_ms and not (series.times % window_ms).any()


def window_seconds(series: Sequence[Series], options: ReadOptions) -> int:
    """The longest of the usual steps up to ten minutes or, if all are longer, the shortest."""
    if options.window_seconds:
        return options.window_seconds
    readings = Counter[int]()
    own: dict[tuple[int, int], int] = {}
    for one in series:
        key = (id(one.times), one.step_ms)
        own[key] = own.get(key) or _own_window(one)
        readings[own[key]] += len(one.times)
    least = min(_TELLING_SHARE * readings.total(), max(readings.values()))
    usual = [window for window, count in readings.items() if count >= least]
    window = max((each for each in usual if each * 1000 <= REFERENCE_STEP_MS), default=min(usual))
    return min(window, options.longest_window or window)


def _own_window(series: Series) -> int:
    step = series.step_ms / 1000
    if step.is_integer() and DAY_MS % series.step_ms == 0 and fits_grid(series, series.step_ms):
        return int(step)
    return next((seconds for seconds in _ROUND_SECONDS if seconds >= step), round(step))
