"""The per-window recurrence, as one compiled loop. Both methods run it; textbook skips the extra stages."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linklens.detect import layout as at
from linklens.detect.arrays import Flags, Floats, Integers
from linklens.detect.calibration import MEMORY, bulk, centre_and_spread, record
from linklens.detect.compiled import entry, step
from linklens.detect.envelope import count_breaches, find_breaches
from linklens.detect.report import start_row, write_links
from linklens.detect.residual import gather, measure, whiten
from linklens.detect.settings import DAY
from linklens.detect.sketch import estimate, expire, insert, locate, points_in
from linklens.detect.tracking import ADRIFT_WINDOWS, FROZEN_SCORE, count_adrift, follow, rejoin, staleness

# The score is a weighted mean of three logarithms: of Q, of its largest term, and of the sparseness.
Q_WEIGHT, PEAK_WEIGHT, DENSITY_WEIGHT = 0.45, 0.15, 0.4
# Shares of the usual Q. The second is divided by the number of links. They fit Gaussian traffic.
CUSHION, FEW_LINKS_CUSHION = 0.08, 0.15
# In units of the scale squared. It matters only for traffic with no noise.
SMALLEST_CUSHION = 1e-3
FEWEST_RECORDED = 12
# A link past its bounds scores at least this, the limit at the default alpha.
BREACH_SCORE = 2.6
# The sketch sees residuals squashed to this many usual ones, so it notices many links being a little off.
SQUASH = 6.0
# Densities below this are mostly the noise of the sketch.
DENSITY_FLOOR = 0.003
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
    """Score windows and learn from them. Returns how many, the newest time, and whether the last one is news.

    It stops where a retrain may be due: before a window at or after `until`, and after one that is news
    to the schedule. That is one older than `earliest` or, if `may_restart`, one that leaves the model
    adrift. An empty `learn` stands for all True, and an empty `out` asks for no results.
    """
    work = np.empty((at.WORK_ROWS, len(columns)))
    sums, cells = np.empty(hashes.shape[1]), np.empty((counts.shape[1], counts.shape[2]), np.int64)
    for i in range(len(times)):
        time = times[i]
        if i > 0 and time >= until and time > newest:
            return i, newest, False
        learns = time > newest and (len(learn) == 0 or learn[i])
        if len(out):
            start_row(out[i], values[i], time <= newest)
        present = gather(time, values[i], columns, baseline, weekly, table, numbers, work)
        if present:
            if learns and numbers[at.ADAPTIVE]:
                rejoin(time, work, table, numbers)
            t2 = whiten(work, table, numbers, present == len(columns))
            q, peak, slow_q = measure(work, table, present == len(columns))
            log_density = _log_density(work, hashes, numbers, counts, sums, cells)
            cushion = _cushion(numbers, rings, len(columns))
            statistics = _statistics(q, peak, log_density, cushion, len(columns))
            breach = find_breaches(work, table, numbers)
            if len(out):
                _write_scores(out[i], t2, statistics, cushion, breach, numbers, rings)
                write_links(out[i], columns, work, table, numbers, breach > 0)
            if learns and numbers[at.ADAPTIVE]:
                _adapt(time, statistics[at.OF_SCORE], slow_q, work, table, numbers, rings)
            if learns:
                _remember(time, statistics, numbers, rings, counts, cells)
        newest = max(newest, time)
        if time < earliest or (may_restart and numbers[at.ADRIFT] >= ADRIFT_WINDOWS):
            return i + 1, newest, True
    return len(times), newest, False


@step
def squash(residuals: Any) -> Any:
    return residuals / (1 + abs(residuals) / SQUASH)


@step
def _log_density(
    work: Floats, hashes: Floats, numbers: Floats, counts: NDArray[Any], sums: Floats, cells: Integers
) -> float:
    """The mean, over the sketch's widths, of the log density at the residual from the baseline."""
    for j in range(work.shape[1]):
        work[at.POINT_IN_SKETCH, j] = squash(work[at.SLOW_WHITE, j])
    locate(work[at.POINT_IN_SKETCH], hashes, numbers[at.WIDTH], counts.shape[3] - 1, sums, cells)
    product = 1.0
    for level in range(len(cells)):
        product *= (max(estimate(counts, level, cells), 0.0) + DENSITY_FLOOR) / (1 + 2 * DENSITY_FLOOR)
    return math.log(product) / len(cells)


@step
def _statistics(
    q: float, peak: float, log_density: float, cushion: float, links: int
) -> tuple[float, float, float]:
    """What is calibrated, in the order of the rings."""
    of_peak = math.log(peak + cushion / math.sqrt(links))
    # Minus the logarithm of the density grows like the distance from the crowd, and Q like its square.
    of_density = 2 * math.log(-log_density)
    of_score = Q_WEIGHT * math.log(q + cushion) + PEAK_WEIGHT * of_peak + DENSITY_WEIGHT * of_density
    return q, of_density, of_score


@step
def _cushion(numbers: Floats, rings: Floats, links: int) -> float:
    """What is added to Q to shorten the long lower tail that the logarithm of a sum of few squares has."""
    usual = bulk(rings, at.OF_Q, int(numbers[at.RECORDED]))[1]
    return max(usual * (CUSHION + FEW_LINKS_CUSHION / links), SMALLEST_CUSHION)


@step
def _score(statistic: float, numbers: Floats, rings: Floats) -> float:
    low, high = bulk(rings, at.OF_SCORE, int(numbers[at.RECORDED]))
    centre, spread = centre_and_spread(low, high, numbers[at.CAUTION + at.OF_SCORE] * staleness(numbers))
    return (statistic - centre) / spread


@step
def _q_limit(point: float, cushion: float, numbers: Floats, rings: Floats) -> float:
    low, high = bulk(rings, at.OF_Q, int(numbers[at.RECORDED]))
    low, high = math.log(low + cushion), math.log(high + cushion)
    centre, spread = centre_and_spread(low, high, numbers[at.CAUTION + at.OF_Q])
    return math.exp(centre + point * spread) - cushion


@step
def _density_limit(point: float, numbers: Floats, rings: Floats) -> float:
    low, high = bulk(rings, at.OF_DENSITY, int(numbers[at.RECORDED]))
    centre, spread = centre_and_spread(low, high, numbers[at.CAUTION + at.OF_DENSITY])
    return math.exp(-math.exp((centre + point * spread) / 2))


@step
def _write_scores(
    row: Floats,
    t2: float,
    statistics: tuple[float, float, float],
    cushion: float,
    breach: float,
    numbers: Floats,
    rings: Floats,
) -> None:
    q, point, unit = statistics[at.OF_Q], numbers[at.POINT], (numbers[at.SCALE] * numbers[at.GROWTH]) ** 2
    if numbers[at.ADAPTIVE]:
        limit = _q_limit(point, cushion, numbers, rings)
        score = _score(statistics[at.OF_SCORE], numbers, rings)
        if breach:
            # A breach is an alarm at any alpha.
            score = max(score, max(point, BREACH_SCORE) + math.log(breach) / 4)
    else:
        limit, power = numbers[at.LIMIT], numbers[at.POWER]
        ratio = math.log(max(q / limit, 1e-30))
        score = point + (math.expm1(power * ratio) / power if power else ratio) / numbers[at.LIMIT_SPREAD]
    row[at.SCORE], row[at.ALARM] = score, score > point
    row[at.P_VALUE], row[at.T2] = math.erfc(score / math.sqrt(2)) / 2, t2
    row[at.Q], row[at.Q_LIMIT], row[at.Q_ALARM] = q * unit, limit * unit, q > limit
    row[at.DENSITY] = math.exp(-math.exp(statistics[at.OF_DENSITY] / 2))
    row[at.DENSITY_LIMIT] = _density_limit(point, numbers, rings)
    row[at.DENSITY_ALARM] = row[at.DENSITY] < row[at.DENSITY_LIMIT]


@step
def _adapt(
    time: int, statistic: float, slow_q: float, work: Floats, table: Floats, numbers: Floats, rings: Floats
) -> None:
    # The first windows of a replay have nothing to be judged against.
    known = numbers[at.RECORDED] >= FEWEST_RECORDED
    score = _score(statistic, numbers, rings) if known else 0.0
    far = (
        known and slow_q > ADRIFT_FACTOR * bulk(rings, at.OF_Q, int(numbers[at.RECORDED]))[1] + work.shape[1]
    )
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
