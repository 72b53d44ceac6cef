"""How the running state follows the traffic. Durations are in 10-minute windows; see `pace_of`."""

import math

from linklens.arrays import Floats
from linklens.compiled import step
from linklens.detect import layout as at
from linklens.detect.envelope import BREACH_WINDOWS, is_alarming
from linklens.detect.settings import WEEK

# The forecast remembers about the last hour.
GAIN = 0.17
# Between these scores learning fades out. They are fixed, so that alpha changes nothing that is learned.
CALM_SCORE, FROZEN_SCORE = 1.9, 2.9
# After eight hours of alarm the forecast starts to accept the new level, at this gain.
HOLD_WINDOWS, HELD_GAIN = 48, 0.02
# An alarm below this score is accepted this many times sooner and faster: after a little over two hours.
MILD_SCORE, MILD_HASTE = 4.5, 3.5
# What is left of the count of frozen windows after a calm one.
HELD_LEAK = 0.8
# After 30 hours far from the baseline, the model is of another network. A day-long incident is not enough.
ADRIFT_WINDOWS = 180
# A window in which most links are low counts for less, so that no weekend is enough either.
LULL_WEIGHT = 0.4
# How many windows adrift one near the baseline cancels.
ADRIFT_RECOVERY = 2.0
# Between 19 and 22 hours adrift, the score's spread widens by this share.
STALE_FROM, STALE_BY, STALE_WIDENING = 114, 132, 0.6
# Far larger traffic has larger noise and daily swings too. The share grows to this, as the forecast's mean
# distance from the baseline goes from the first to the second of these, in usual residuals.
REMOTE_WIDENING, REMOTE_FROM, REMOTE_BY = 1.5, 20.0, 60.0
# Each link's usual term of Q follows calm windows at this gain, with a term cut to this many times it.
USUAL_GAIN, USUAL_CLIP = 0.02, 20.0
# After a long silence, traffic within this factor of the baseline may just be another day of the week.
SAME_SIZE = 1.5


def pace_of(window_seconds: int) -> float:
    """How many 10-minute windows a window counts for. The bounds keep memories from 3 to 8,064 windows."""
    return min(max(window_seconds / 600, 1 / 8), 4.0)


@step
def rejoin(time: int, work: Floats, table: Floats, numbers: Floats) -> None:
    """Take links that were silent for over a week at their word: nothing is known of their level."""
    if time - numbers[at.HEARD] > WEEK:
        observed = usual = 0.0
        for j in range(work.shape[1]):
            if not math.isnan(work[at.VALUE, j]):
                observed += work[at.VALUE, j]
                usual += work[at.BASE, j]
        if min(observed, usual) > 0 and max(observed / usual, usual / observed) > SAME_SIZE:
            growth = min(max(numbers[at.GROWTH] * observed / usual, 1e-9), 1e9)
            for j in range(work.shape[1]):
                work[at.BASE, j] *= growth / numbers[at.GROWTH]
            numbers[at.GROWTH] = growth
    numbers[at.HEARD] = time
    for j in range(work.shape[1]):
        if time - table[at.SEEN, j] > WEEK and not math.isnan(work[at.VALUE, j]):
            table[at.OFFSET, j] = work[at.VALUE, j] - work[at.BASE, j]
            table[at.BREACH, j] = BREACH_WINDOWS


@step
def follow(time: int, score: float, work: Floats, table: Floats, numbers: Floats) -> None:
    """Move the forecast towards a calm window. It stands still in an alarm, until the alarm is old."""
    pace = numbers[at.PACE]
    trust = min(max((FROZEN_SCORE - score) / (FROZEN_SCORE - CALM_SCORE), 0.0), 1.0)
    ageing = pace * (MILD_HASTE if score < MILD_SCORE else 1.0)
    numbers[at.HELD] = numbers[at.HELD] + ageing if trust < 0.5 else numbers[at.HELD] * HELD_LEAK
    gain = trust * GAIN * math.sqrt(min(pace, 1.0))
    if numbers[at.HELD] > HOLD_WINDOWS:
        gain = max(gain, HELD_GAIN * ageing)
    # Short loops with no branches run on many links at once.
    for j in range(work.shape[1]):
        table[at.LAST, j] = work[at.WHITE, j]
    for j in range(work.shape[1]):
        table[at.SEEN, j] = table[at.SEEN, j] if math.isnan(work[at.VALUE, j]) else time
    for j in range(work.shape[1]):
        move = gain * (work[at.VALUE, j] - work[at.BASE, j] - table[at.OFFSET, j])
        table[at.OFFSET, j] += 0.0 if math.isnan(move) | is_alarming(work, table, j) else move
    for j in range(work.shape[1] if trust == 1 else 0):
        move = min(work[at.WHITE, j] ** 2, USUAL_CLIP * table[at.USUAL, j] + 1) - table[at.USUAL, j]
        table[at.USUAL, j] += 0.0 if math.isnan(work[at.VALUE, j]) else USUAL_GAIN * move


@step
def count_adrift(time: int, adrift: bool, work: Floats, numbers: Floats) -> None:
    if numbers[at.ADRIFT] == 0:
        numbers[at.ADRIFT_SINCE] = time
    below = above = 0
    for j in range(work.shape[1] if adrift else 0):
        below += work[at.VALUE, j] < work[at.BASE, j]
        above += work[at.VALUE, j] > work[at.BASE, j]
    change = -ADRIFT_RECOVERY if not adrift else LULL_WEIGHT if below > 2 * above else 1.0
    numbers[at.ADRIFT] = max(numbers[at.ADRIFT] + numbers[at.PACE] * change, 0.0)


@step
def staleness(table: Floats, numbers: Floats) -> float:
    """A factor for the score's spread. A model that is being left behind must not reopen the incident."""
    if numbers[at.ADRIFT] <= STALE_FROM:
        return 1.0
    squares = 0.0
    for j in range(table.shape[1]):
        squares += table[at.OFFSET, j] ** 2
    distance = math.sqrt(squares / table.shape[1]) / (numbers[at.SCALE] * numbers[at.GROWTH])
    widening = STALE_WIDENING + (REMOTE_WIDENING - STALE_WIDENING) * _ramp(distance, REMOTE_FROM, REMOTE_BY)
    return 1 + widening * _ramp(numbers[at.ADRIFT], STALE_FROM, STALE_BY)


@step
def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)
