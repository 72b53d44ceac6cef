"""The statistics of a window, and the scores and limits that follow from them."""

import math
from typing import Any

from numpy.typing import NDArray

from linklens.arrays import Floats, Integers
from linklens.compiled import step
from linklens.detect import layout as at
from linklens.detect.calibration import bulk, centre_and_spread
from linklens.detect.sketch import estimate, locate

# The score is a weighted mean of three logarithms: of Q, of its largest term, and of the sparseness.
Q_WEIGHT, PEAK_WEIGHT, DENSITY_WEIGHT = 0.45, 0.15, 0.4
# Shares of the usual Q. The second is divided by the number of links. They fit Gaussian traffic.
CUSHION, FEW_LINKS_CUSHION = 0.08, 0.15
# In units of the scale squared. It matters only for traffic with no noise.
SMALLEST_CUSHION = 1e-3
# A link past its bounds scores at least this, the limit at the default alpha.
BREACH_SCORE = 2.6
# The sketch sees residuals squashed to this many usual ones, so it notices many links being a little off.
SQUASH = 6.0
# Densities below this are mostly the noise of the sketch.
DENSITY_FLOOR = 0.003


@step
def squash(residuals: Any) -> Any:
    return residuals / (1 + abs(residuals) / SQUASH)


@step
def look_up(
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
def statistics_of(
    q: float, peak: float, log_density: float, cushion: float, links: int
) -> tuple[float, float, float]:
    """What is calibrated, in the order of the rings."""
    of_peak = math.log(peak + cushion / math.sqrt(links))
    # Minus the logarithm of the density grows like the distance from the crowd, and Q like its square.
    of_density = 2 * math.log(-log_density)
    of_score = Q_WEIGHT * math.log(q + cushion) + PEAK_WEIGHT * of_peak + DENSITY_WEIGHT * of_density
    return q, of_density, of_score


@step
def cushion_of(numbers: Floats, rings: Floats, links: int) -> float:
    """What is added to Q to shorten the long lower tail that the logarithm of a sum of few squares has."""
    usual = bulk(rings, at.OF_Q, int(numbers[at.RECORDED]))[1]
    return max(usual * (CUSHION + FEW_LINKS_CUSHION / links), SMALLEST_CUSHION)


@step
def score_of(statistic: float, stale: float, numbers: Floats, rings: Floats) -> float:
    low, high = bulk(rings, at.OF_SCORE, int(numbers[at.RECORDED]))
    centre, spread = centre_and_spread(low, high, numbers[at.CAUTION + at.OF_SCORE] * stale)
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
def write_scores(
    row: Floats,
    t2: float,
    statistics: tuple[float, float, float],
    cushion: float,
    breach: float,
    stale: float,
    numbers: Floats,
    rings: Floats,
) -> None:
    q, point, unit = statistics[at.OF_Q], numbers[at.POINT], (numbers[at.SCALE] * numbers[at.GROWTH]) ** 2
    if numbers[at.ADAPTIVE]:
        limit = _q_limit(point, cushion, numbers, rings)
        score = score_of(statistics[at.OF_SCORE], stale, numbers, rings)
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
