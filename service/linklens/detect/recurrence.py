"""The per-window recurrence, as one compiled loop. Both methods run it; textbook skips the extra stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import entry, step
from linklens.detect import layout as at
from linklens.detect.calibration import MEMORY, bulk, record
from linklens.detect.envelope import count_breaches, find_breaches
from linklens.detect.report import start_row, write_links
from linklens.detect.residual import gather, measure, whiten
from linklens.detect.scores import cushion_of, look_up, score_of, statistics_of, write_scores
from linklens.detect.settings import DAY
from linklens.detect.sketch import expire, insert, points_in
from linklens.detect.tracking import ADRIFT_WINDOWS, FROZEN_SCORE, count_adrift, follow, rejoin, staleness

# The first windows of a replay have nothing to be judged against.
FEWEST_RECORDED = 12
# A day of the sketch lasts until it has the fewest. Seven days of the most still fit 16-bit counters.
FEWEST_POINTS_A_DAY, MOST_POINTS_A_DAY = 24, 9000
# A window is adrift if the baseline alone would make Q this many times its usual size.
ADRIFT_FACTOR = 15.0


@entry
def run(
    columns: Integers,
    baseline: Floats,
    weekly: Floats,
    table: Floats,
    numbers: Floats,
    rings: Floats,
    hashes: Floats,
    counts: NDArray[Any],
    times: Integers,
    values: Floats,
    learn: Flags,
    out: Floats,
    newest: int,
    earliest: int,
    until: int,
    may_restart: bool,
) -> tuple[int, int, bool]:
    """Score and learn from windows. Returns how many, the newest time, and if there is news.

    It stops where a retrain may be due: before a window at or after `until`, and after one that is news
    to the schedule. That is one older than `earliest` or, if `may_restart`, one that leaves the model
    adrift. An empty `out` asks for no results.
    """
    work = np.empty((at.WORK_ROWS, len(columns)))
    # Constant sizes let the compiler unroll the sketch's loops.
    sums = np.empty(at.SKETCH_HASHES * at.SKETCH_TABLES)
    cells = np.empty((counts.shape[1], at.SKETCH_TABLES), np.int64)
    count, is_news = 0, False
    for i in range(len(times)):
        time = times[i]
        if is_news or (i > 0 and time >= until and time > newest):
            break
        learns = time > newest and learn[i]
        if len(out):
            start_row(out[i], values[i], time <= newest)
        present = gather(time, values[i], columns, baseline, weekly, table, numbers, work)
        if present:
            if learns and numbers[at.ADAPTIVE]:
                rejoin(time, work, table, numbers)
            t2 = whiten(work, table, numbers, present == len(columns))
            q, peak, slow_q = measure(work, table, present == len(columns))
            log_density = look_up(work, hashes, numbers, counts, sums, cells)
            cushion = cushion_of(numbers, rings, len(columns))
            statistics = statistics_of(q, peak, log_density, cushion, len(columns))
            breach, stale = find_breaches(work, table, numbers), staleness(table, numbers)
            if len(out):
                write_scores(out[i], t2, statistics, cushion, breach, stale, numbers, rings)
                write_links(out[i], columns, work, table, numbers, breach > 0)
            if learns and numbers[at.ADAPTIVE]:
                _adapt(time, statistics[at.OF_SCORE], stale, slow_q, work, table, numbers, rings)
            if learns:
                _remember(time, statistics, numbers, rings, counts, cells)
        count, newest = i + 1, max(newest, time)
        is_news = time < earliest or (may_restart and numbers[at.ADRIFT] >= ADRIFT_WINDOWS)
    return count, newest, is_news


@step
def _adapt(
    time: int,
    statistic: float,
    stale: float,
    slow_q: float,
    work: Floats,
    table: Floats,
    numbers: Floats,
    rings: Floats,
) -> None:
    score, far = 0.0, False
    if numbers[at.RECORDED] >= FEWEST_RECORDED:
        score = score_of(statistic, stale, numbers, rings)
        # The term for each link keeps traffic with no noise from being adrift at the least change.
        far = slow_q > ADRIFT_FACTOR * bulk(rings, at.OF_Q, int(numbers[at.RECORDED]))[1] + work.shape[1]
    count_adrift(time, far or score > FROZEN_SCORE, work, numbers)
    follow(time, score, work, table, numbers)
    count_breaches(work, table, numbers[at.PACE])


@step
def _remember(
    time: int,
    statistics: tuple[float, float, float],
    numbers: Floats,
    rings: Floats,
    counts: NDArray[Any],
    cells: Integers,
) -> None:
    recorded, day = int(numbers[at.RECORDED]), int(numbers[at.SLOT])
    numbers[at.UNRECORDED] += numbers[at.PACE]
    # Of short windows only some are recorded, so that the rings span longer.
    if numbers[at.UNRECORDED] >= 1 or recorded < MEMORY:
        for which in range(at.STATISTICS):
            record(rings, which, recorded, statistics[which])
        numbers[at.RECORDED], numbers[at.UNRECORDED] = recorded + 1, 0.0
    # Only days with windows count, so a gap does not empty the sketch.
    points = points_in(counts, day)
    if points >= MOST_POINTS_A_DAY or (time // DAY != numbers[at.TODAY] and points >= FEWEST_POINTS_A_DAY):
        day = day % (len(counts) - 1) + 1
        expire(counts, day)
        numbers[at.SLOT] = day
    numbers[at.TODAY] = time // DAY
    insert(counts, day, cells)
