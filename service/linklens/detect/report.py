"""Writes the per-link parts of a row of results."""

import math

from linklens.detect import layout as at
from linklens.detect.arrays import Floats, Integers
from linklens.detect.compiled import step
from linklens.detect.envelope import is_alarming


@step
def start_row(row: Floats, values: Floats, late: bool) -> None:
    """The row of a window that has no score."""
    for column in range(len(row)):
        row[column] = math.nan
    missing = 0
    for column in range(len(values)):
        row[at.PER_LINK + column] = values[column]
        missing += math.isnan(values[column])
    row[at.ALARM] = row[at.Q_ALARM] = row[at.DENSITY_ALARM] = 0.0
    row[at.LATE], row[at.MISSING] = late, missing


@step
def write_links(
    row: Floats, columns: Integers, work: Floats, table: Floats, numbers: Floats, breach: bool
) -> None:
    """Expected values, deviations and leading links. A link that breaches its bounds always leads."""
    width, scale = (len(row) - at.PER_LINK) // 3, numbers[at.SCALE]
    total = 0.0
    for j in range(len(columns)):
        value = work[at.VALUE, j]
        work[at.WEIGHT, j] = -1.0
        if math.isnan(value):
            continue
        if numbers[at.ADAPTIVE]:
            expected = work[at.BASE, j] + table[at.OFFSET, j]
            expected = max(expected, min(value, 0.0))
        else:
            expected = value - work[at.WHITE, j] * scale
        row[at.PER_LINK + at.EXPECTED * width + columns[j]] = expected
        deviation = (value - expected) / (table[at.SPREAD, j] * numbers[at.GROWTH])
        row[at.PER_LINK + at.DEVIATION * width + columns[j]] = deviation
        work[at.WEIGHT, j] = ((value - expected) / scale) ** 2
        total += work[at.WEIGHT, j]
    if breach:
        before = total
        for j in range(len(columns)):
            if is_alarming(work, table, j):
                work[at.WEIGHT, j] += before
                total += before
    _write_leaders(row, columns, work, total)


@step
def _write_leaders(row: Floats, columns: Integers, work: Floats, total: float) -> None:
    count, weakest = 0, -1.0
    for j in range(len(columns)):
        if work[at.WEIGHT, j] > weakest:
            count = min(count + 1, at.LEADER_COUNT)
            _insert_leader(row, count - 1, j, work[at.WEIGHT, j])
            weakest = row[at.PER_LINK - 1] if count == at.LEADER_COUNT else -1.0
    expected = at.PER_LINK + at.EXPECTED * ((len(row) - at.PER_LINK) // 3)
    for place in range(count):
        cell = at.LEADERS + place * at.LEADER_SIZE
        leader = int(row[cell])
        row[cell], row[cell + 1] = columns[leader], work[at.VALUE, leader]
        row[cell + 2] = row[expected + columns[leader]]
        row[cell + 3] = row[cell + 3] / total if total else 0.0


@step
def _insert_leader(row: Floats, last_place: int, j: int, weight: float) -> None:
    """Until the leaders are settled, each holds its position in its first cell and its weight in its last."""
    cell = at.LEADERS + last_place * at.LEADER_SIZE
    while cell > at.LEADERS and row[cell - 1] < weight:
        row[cell], row[cell + 3] = row[cell - at.LEADER_SIZE], row[cell - 1]
        cell -= at.LEADER_SIZE
    row[cell], row[cell + 3] = j, weight
