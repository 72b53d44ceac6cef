"""What is left of a window once the baseline and the normal subspace are taken out."""

import math

from linklens.arrays import Floats, Integers
from linklens.compiled import step
from linklens.detect import layout as at
from linklens.detect.settings import DAY, WEEK

# Each round replaces the missing values by what the other links imply.
FILLING_ROUNDS = 4
# A move back towards the baseline counts as at most this many usual terms. If it counted for nothing, half
# the windows of a single link would have a Q of zero, and no spread to calibrate from.
WAY_BACK_TERMS = 3.0
# With nearly all links missing, the few that are left must not speak for the rest.
MOST_SCALING = 2.0


@step
def gather(
    time: int,
    values: Floats,
    columns: Integers,
    baseline: Floats,
    weekly: Floats,
    table: Floats,
    numbers: Floats,
    work: Floats,
) -> int:
    """Put the values in the model's order, beside their baseline. Returns how many are present."""
    slot, growth, present = time % DAY * len(baseline) // DAY, numbers[at.GROWTH], 0
    for j in range(len(columns)):
        work[at.VALUE, j] = values[columns[j]] if columns[j] >= 0 else math.nan
    swing, closer = weekly[time % WEEK * len(weekly) // WEEK] * growth, 0.0
    for j in range(len(columns)):
        work[at.BASE, j] = baseline[slot, j] * growth
        residual = work[at.VALUE, j] - work[at.BASE, j] - table[at.OFFSET, j]
        known = not math.isnan(residual)
        present += known
        closer += abs(residual) - abs(residual - swing * table[at.WEEKLY_LOAD, j]) if known else 0.0
    # One week cannot tell a weekend from a holiday, so the week's swing is allowed, not demanded.
    if closer > 0:
        for j in range(len(columns)):
            work[at.BASE, j] += swing * table[at.WEEKLY_LOAD, j]
    return present


@step
def whiten(work: Floats, table: Floats, numbers: Floats, complete: bool) -> float:
    """Damp the normal subspace in the residuals from the baseline and from the forecast. Returns T²."""
    links, size = work.shape[1], len(table) - at.AXES
    factor, t2 = 1 / (numbers[at.SCALE] * numbers[at.GROWTH]), 0.0
    for j in range(links):
        residual, absent = work[at.VALUE, j] - work[at.BASE, j], math.isnan(work[at.VALUE, j])
        work[at.SLOW, j] = 0.0 if absent else residual * factor
        work[at.FAST, j] = 0.0 if absent else (residual - table[at.OFFSET, j]) * factor
    for _ in range(1 if complete else FILLING_ROUNDS):
        t2 = 0.0
        for j in range(links):
            work[at.SLOW_WHITE, j] = work[at.SLOW, j]
            work[at.WHITE, j] = work[at.FAST, j]
        for axis in range(size):
            t2 += (
                _damp(work, table[at.AXES + axis], numbers[at.DAMPING + axis])
                / numbers[at.DAMPING + size + axis]
            )
        for j in range(0 if complete else links):
            if math.isnan(work[at.VALUE, j]):
                work[at.SLOW, j] -= work[at.SLOW_WHITE, j]
                work[at.FAST, j] -= work[at.WHITE, j]
                work[at.SLOW_WHITE, j] = work[at.WHITE, j] = 0.0
    return t2


@step
def _damp(work: Floats, axis: Floats, damping: float) -> float:
    """Returns the squared projection of the residual from the baseline."""
    slow = fast = 0.0
    for j in range(len(axis)):
        slow += axis[j] * work[at.SLOW, j]
        fast += axis[j] * work[at.FAST, j]
    for j in range(len(axis)):
        work[at.SLOW_WHITE, j] -= damping * slow * axis[j]
    for j in range(len(axis)):
        work[at.WHITE, j] -= damping * fast * axis[j]
    return slow * slow


@step
def measure(work: Floats, table: Floats, complete: bool) -> tuple[float, float, float]:
    """Returns Q, its largest term, and the Q of the baseline alone.

    Q is the squared distance to the nearest point between the forecast and the baseline, so traffic that
    goes back to its baseline is never a surprise.
    """
    along = length = slow_q = fast_q = usual = 0.0
    for j in range(work.shape[1]):
        offset = work[at.SLOW_WHITE, j] - work[at.WHITE, j]
        along += work[at.SLOW_WHITE, j] * offset
        length += offset * offset
        slow_q += work[at.SLOW_WHITE, j] ** 2
        fast_q += work[at.WHITE, j] ** 2
        usual += table[at.USUAL, j]
    share = min(max(along / length, 0.0), 1.0) if length > 0 else 0.0
    q = 0.0
    for j in range(work.shape[1]):
        work[at.WHITE, j] = (1 - share) * work[at.SLOW_WHITE, j] + share * work[at.WHITE, j]
        q += work[at.WHITE, j] ** 2
    way_back = min(max(fast_q - q, 0.0), WAY_BACK_TERMS * usual / work.shape[1])
    q += way_back
    if not complete:
        q = _make_up(q, usual, work, table) + _carry_over(usual, work, table)
    peak = way_back
    for j in range(work.shape[1]):
        peak = max(peak, work[at.WHITE, j] ** 2)
    return q, peak, slow_q


@step
def _make_up(q: float, usual: float, work: Floats, table: Floats) -> float:
    """Q as if the missing links had been as noisy as usual."""
    present = 0.0
    for j in range(work.shape[1]):
        present += 0.0 if math.isnan(work[at.VALUE, j]) else table[at.USUAL, j]
    # Scaling up alone would make Q vary too much, and adding the usual terms alone too little.
    factor = min(math.sqrt(usual / present), MOST_SCALING) if present > 0 else 1.0
    for j in range(work.shape[1]):
        work[at.SLOW_WHITE, j] *= factor
    return q * factor + max(usual - present * factor, 0.0)


@step
def _carry_over(usual: float, work: Floats, table: Floats) -> float:
    """Continue the last residual on missing links, as far as the others do. Returns what Q gains."""
    along = added = 0.0
    length = usual + 1e-12
    for j in range(work.shape[1]):
        if not math.isnan(work[at.VALUE, j]):
            along += work[at.WHITE, j] * table[at.LAST, j]
            length += table[at.LAST, j] ** 2
    share = min(max(along / length, 0.0), 1.0)
    for j in range(work.shape[1]):
        if math.isnan(work[at.VALUE, j]):
            work[at.WHITE, j] = work[at.SLOW_WHITE, j] = share * table[at.LAST, j]
            added += work[at.WHITE, j] ** 2
    return added
