"""Each link's own bounds. They catch what is huge for a small link, but small for the network."""

import math

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.compiled import entry, step
from linklens.detect import layout as at
from linklens.detect.baseline import FEW_DAYS, SMALLEST_SCALE
from linklens.detect.medians import median
from linklens.detect.settings import DAY

# An incident on fewer than this share of the training days leaves a link's bounds alone.
ODD_DAYS = 0.2
# A flood is this many times a link's usual daily peak above its baseline: the first if its peaks are even
# from day to day, and the second if they differ by the larger share below. Calm backbone links stay under.
EVEN_FLOOD, UNEVEN_FLOOD = 1.8, 4.0
UNEVENNESS = (0.25, 0.45)
# Very smooth links and idle ones get this much room: shares of their own level, and of the mean level.
OWN_ROOM, IDLE_ROOM = 0.05, 3e-4
# A link is steadily busy if its usual daily minimum is above this share of its level. It is dead below
# the same share of that minimum.
DEAD_SHARE = 0.05
# A breach alarms for this many 10-minute windows. After that the link has a new level.
BREACH_WINDOWS = 12
# How many calm windows forgive one window of breach. It keeps a link at its bound from alarming on and on.
FORGIVING_WINDOWS = 6
# The excess of a dead link, and the mark of a breach that the forecast has come to expect.
DEAD, FORESEEN = 2.0, -1.0


def fit_bounds(times: Integers, values: Floats, residuals: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """For each link, how far above its baseline it may go, and the value below which it is dead."""
    # Days with no windows get no number.
    day_numbers = (times - times[0]) // DAY
    day_numbers[1:] = (day_numbers[1:] > day_numbers[:-1]).cumsum()
    peaks, minima = (np.full((day_numbers[-1] + 1, len(centre)), start) for start in (-np.inf, np.inf))
    _daily_extremes(day_numbers, residuals, values, peaks, minima)
    days = np.isfinite(minima).sum(axis=0)
    odd, links = (ODD_DAYS * days).astype(np.int64), np.arange(len(centre))
    ranked, room = np.sort(peaks, axis=0).clip(0), OWN_ROOM * centre + IDLE_ROOM * centre.mean()
    usual_peak = np.maximum(ranked[-1 - odd, links] + room, SMALLEST_SCALE)
    usual_minimum = np.sort(minima, axis=0)[odd, links]
    unevenness = (ranked[-1 - odd, links] - ranked[-1 - 2 * days // 3, links]) / usual_peak
    multiple = np.where(
        days < FEW_DAYS, UNEVEN_FLOOD, np.interp(unevenness, UNEVENNESS, (EVEN_FLOOD, UNEVEN_FLOOD))
    )
    # Where some link or other floods on most days, as among thousands of hosts, a flood must be larger.
    habit = float(median((peaks / usual_peak).max(axis=1)))
    # A few days have not yet shown how far a link goes.
    reach = usual_peak * np.maximum(multiple, 2 * habit) * np.maximum(1, 2 / np.sqrt(days))
    return reach, np.where(usual_minimum > DEAD_SHARE * centre, DEAD_SHARE * usual_minimum, 0.0)


@entry
def _daily_extremes(days: Integers, residuals: Floats, values: Floats, peaks: Floats, minima: Floats) -> None:
    for row in range(len(days)):
        highest, lowest = peaks[days[row]], minima[days[row]]
        for j in range(len(highest)):
            highest[j] = residuals[row, j] if residuals[row, j] > highest[j] else highest[j]
        for j in range(len(lowest)):
            lowest[j] = values[row, j] if values[row, j] < lowest[j] else lowest[j]


@step
def find_breaches(work: Floats, table: Floats, numbers: Floats) -> float:
    """Fill in how many times each link is past its bounds. Returns the most among breaches that alarm."""
    growth, worst, outside = numbers[at.GROWTH], 0.0, 0
    for j in range(work.shape[1]):
        rise, reach = work[at.VALUE, j] - work[at.BASE, j], table[at.REACH, j] * growth
        is_news = rise - table[at.OFFSET, j] > reach / 2
        is_dead = (work[at.VALUE, j] < table[at.LOW, j] * growth) & (table[at.LOW, j] > 0)
        flood = rise / reach if is_news else FORESEEN
        work[at.EXCESS, j] = DEAD if is_dead else flood if rise > reach else 0.0
        outside += is_dead | (rise > reach)
    for j in range(work.shape[1] if outside else 0):
        if is_alarming(work, table, j):
            worst = max(worst, work[at.EXCESS, j])
    return worst


@step
def is_alarming(work: Floats, table: Floats, j: int) -> bool:
    return bool((work[at.EXCESS, j] > 0) & (table[at.BREACH, j] < BREACH_WINDOWS))


@step
def count_breaches(work: Floats, table: Floats, pace: float) -> None:
    for j in range(work.shape[1]):
        change = pace if work[at.EXCESS, j] != 0 else -pace / FORGIVING_WINDOWS
        count = table[at.BREACH, j] + (0.0 if math.isnan(work[at.VALUE, j]) else change)
        table[at.BREACH, j] = min(max(count, 0.0), BREACH_WINDOWS + 1.0)
