"""Checks what callers hand to the detector, before anything changes."""

from datetime import datetime
from typing import Any

import numpy as np

from linklens.detect.arrays import Flags, Floats, Integers
from linklens.detect.compiled import brief_entry
from linklens.detect.roster import Roster
from linklens.detect.scorer import LEARN_ALL

# Far above any traffic, and low enough that the sixth powers in the limit of Q stay finite.
LARGEST_VALUE = 1e30
# The years 1 to 9999, outside which a time has no ISO 8601 form.
EARLIEST_TIME, LATEST_TIME = -62_135_596_800, 253_402_300_799
_FLOAT = np.dtype(np.float64)


def check_time(time: float | datetime, window_seconds: int) -> int:
    """The start of the window that holds this time."""
    if isinstance(time, datetime):
        if time.utcoffset() is None:
            raise ValueError(f"time is {time}, but must have a zone, such as tzinfo=datetime.UTC")
        time = time.timestamp()
    try:
        in_range = 0 <= time <= LATEST_TIME
    except TypeError:
        raise ValueError(
            f"time is {time!r}, but must be Unix seconds or a datetime; read text with datetime.fromisoformat"
        ) from None
    if not in_range:
        raise ValueError(f"time is {time}, but must be Unix seconds from 0 to {LATEST_TIME}")
    return int(time) // window_seconds * window_seconds


def check_values(values: Any, roster: Roster) -> Floats:
    """One window's values as an array [links]."""
    if hasattr(values, "items"):
        by_name, values = values, [None] * len(roster.names)
        for name, value in by_name.items():
            values[roster.column(name)] = value
    row = np.asarray(values, _FLOAT)
    if row.shape != (len(roster.names),):
        raise ValueError(
            f"values has shape {row.shape}, but must hold {len(roster.names)}, one for each link"
        )
    return row


def check_range(row: Floats, roster: Roster) -> None:
    """One window's values [1, links] must be traffic."""
    if (column := _first_outside(row, 0.0)) >= 0:
        raise ValueError(
            f"link {roster.names[column]!r} has the value {row[0, column]}, but a value must be "
            f"from 0 to {LARGEST_VALUE:g}; give None for one that is unknown"
        )


def check_batch(
    times: Any, values: Any, learn: Any, width: int, window_seconds: int
) -> tuple[Integers, Floats, Flags]:
    """Copies of a batch, in the types that the compiled loop takes."""
    times, values = np.array(times, np.int64), np.array(values, np.float64, order="C")
    learn = LEARN_ALL if learn is None else np.array(learn, np.bool_)
    if (
        times.ndim != 1
        or values.shape != (len(times), width)
        or (learn is not LEARN_ALL and learn.shape != times.shape)
    ):
        raise ValueError(
            f"times, values and learn have the shapes {times.shape}, {values.shape} and {learn.shape}, "
            f"but must have (n,), (n, {width}) and (n,)"
        )
    if (row := _first_off_grid(times, window_seconds)) >= 0:
        raise ValueError(
            f"times[{row}] is {times[row]}, but must be Unix seconds before the year 10000, "
            f"and a multiple of {window_seconds}, the length of a window"
        )
    if (column := _first_outside(values, -LARGEST_VALUE)) >= 0:
        raise ValueError(
            f"values[:, {column}] must be at most {LARGEST_VALUE:g} in size; give NaN for unknown"
        )
    return times, values, LEARN_ALL if learn is LEARN_ALL or np.count_nonzero(learn) == len(learn) else learn


@brief_entry
def _first_off_grid(times: Integers, window_seconds: int) -> int:
    for row in range(len(times)):
        if times[row] % window_seconds or not EARLIEST_TIME <= times[row] <= LATEST_TIME:
            return row
    return -1


@brief_entry
def _first_outside(values: Floats, lowest: float) -> int:
    """The first column with a value that is out of range, or -1."""
    first = width = values.shape[1]
    for row in range(len(values)):
        for column in range(width):
            outside = (values[row, column] < lowest) | (values[row, column] > LARGEST_VALUE)
            first = min(first, column if outside else width)
    return first if first < width else -1
