"""Writes the per-link parts of a row of results."""

import math

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.compiled import step
from linklens.detect import layout as at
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
    width, scale, growth = (len(row) - at.PER_LINK) // 3, numbers[at.SCALE], numbers[at.GROWTH]
    total = 0.0
    # Short loops with no branches run on many links at once.
    if numbers[at.ADAPTIVE]:
        for j in range(len(columns)):
            work[at.FORECAST, j] = max(work[at.BASE, j] + table[at.OFFSET, j], min(work[at.VALUE, j], 0.0))
    else:
        for j in range(len(columns)):
            work[at.FORECAST, j] = work[at.VALUE, j] - work[at.WHITE, j] * scale
    for j in range(len(columns)):
        change = work[at.VALUE, j] - work[at.FORECAST, j]
        weight = (change / scale) ** 2
        work[at.WEIGHT, j] = -1.0 if math.isnan(change) else weight
        total += 0.0 if math.isnan(change) else weight
    for j in range(len(columns)):
        if work[at.WEIGHT, j] >= 0:
            change, cell = work[at.VALUE, j] - work[at.FORECAST, j], at.PER_LINK + columns[j]
            row[np.uint64(cell + at.EXPECTED * width)] = work[at.FORECAST, j]
            row[np.uint64(cell + at.DEVIATION * width)] = change / (table[at.SPREAD, j] * growth)
    if breach:
        before = total
        for j in range(len(columns)):
            if is_alarming(work, table, j):
                work[at.WEIGHT, j] += before
                total += before
    _write_leaders(row, columns, work, total)


@step
def _write_leaders(row: Floats, columns: Integers, work: Floats, total: float) -> None:
    # Weights of 0 or more are in the same order as their bits, and integers are compared many at once.
    weights, ranks = work[at.WEIGHT], work[at.WEIGHT].view(np.int64)
    for cell in range(at.LEADERS, at.PER_LINK, at.LEADER_SIZE):
        best, leader = -1, len(ranks)
        for j in range(len(ranks)):
            best = max(best, ranks[j])
        if best < 0:
            return
        for j in range(len(ranks)):
            leader = min(leader, j if ranks[j] == best else len(ranks))
        row[cell], row[cell + 1] = columns[leader], work[at.VALUE, leader]
        row[cell + 2] = work[at.FORECAST, leader]
        row[cell + 3] = weights[leader] / total if total else 0.0
        weights[leader] = -1.0
