"""Medians down the first axis, without the missing values. numpy's nanmedian would dominate a retrain."""

import math

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import entry

# Up to this many rows, sorting all columns in step beats sorting each on its own.
FEW_ROWS = 32
# This many columns of so few rows stay in the processor's cache.
BLOCK = 128


def median(values: Floats) -> Floats:
    lower, upper, _ = middles(values)
    return (lower + upper) / 2


def middles(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The two middle values, NaN if there are none, and how many values there are."""
    table = values.reshape(len(values), -1)
    is_sorted = len(table) > FEW_ROWS
    found = np.empty((3, table.shape[1]))
    _pick(np.ascontiguousarray(np.sort(table, axis=0) if is_sorted else table), is_sorted, found)
    lower, upper, counts = found.reshape(3, *values.shape[1:])
    return lower, upper, counts


@entry
def _pick(table: Floats, is_sorted: bool, found: Floats) -> None:
    rows = len(table)
    block, counts = np.empty((rows, BLOCK)), np.empty(BLOCK, np.int64)
    for start in range(0, table.shape[1], BLOCK):
        width = min(BLOCK, table.shape[1] - start)
        for column in range(width):
            counts[column] = 0
        for row in range(rows):
            source = table[row, start:]
            for column in range(width):
                known = not math.isnan(source[column])
                block[row, column] = source[column] if known else math.inf
                counts[column] += known
            # An insertion sort with no branches, which the processor runs on many columns at once.
            for place in range(0 if is_sorted else row, 0, -1):
                above, below = block[place - 1], block[place]
                for column in range(width):
                    first, second = above[column], below[column]
                    above[column] = first if first < second else second
                    below[column] = second if first < second else first
        for column in range(width):
            count = counts[column]
            found[0, start + column] = block[(count - 1) // 2, column] if count else math.nan
            found[1, start + column] = block[count // 2, column] if count else math.nan
            found[2, start + column] = count
