"""Checks what callers hand to the detector, before anything changes."""

from datetime import datetime
from typing import Any

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.roster import Roster

# Far above any traffic, and low enough that the sixth powers in the limit of Q stay finite.
LARGEST_VALUE = 1e30
# The years 1 to 9999, outside which a time has no ISO 8601 form.
EARLIEST_TIME, LATEST_TIME = -62_135_596_800, 253_402_300_799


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
    row = np.asarray(values, np.float64)
    if row.shape != (len(roster.names),):
        raise ValueError(
            f"values has shape {row.shape}, but must hold {len(roster.names)}, one for each link"
        )
    if (outside := (row < 0) | (row > LARGEST_VALUE)).any():
        column = outside.argmax()
        raise ValueError(
            f"link {roster.names[column]!r} has the value {row[column]}, but a value must be "
            f"from 0 to {LARGEST_VALUE:g}; give None for one that is unknown"
        )
    return row


def check_batch(
    times: Any, values: Any, learn: Any, width: int, window_seconds: int
) -> tuple[Integers, Floats, Flags]:
    """Copies of a batch, in the types that the compiled loops take. `learn` gets the shape of `values`."""
    times, values = np.array(times, np.int64), np.array(values, np.float64, order="C")
    learn = np.ones(values.shape, np.bool_) if learn is None else np.array(learn, np.bool_, order="C")
    if (
        times.ndim != 1
        or values.shape != (len(times), width)
        or learn.shape not in (times.shape, values.shape)
    ):
        raise ValueError(
            f"times, values and learn have the shapes {times.shape}, {values.shape} and {learn.shape}, "
            f"but must have (n,), (n, {width}), and one of those two"
        )
    if (off_grid := (times % window_seconds != 0) | (times < EARLIEST_TIME) | (times > LATEST_TIME)).any():
        row = off_grid.argmax()
        raise ValueError(
            f"times[{row}] is {times[row]}, but must be Unix seconds before the year 10000, "
            f"and a multiple of {window_seconds}, the length of a window"
        )
    # Two reductions that pass over NaN, and make no array.
    if max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0)) > LARGEST_VALUE:
        outside = np.abs(values) > LARGEST_VALUE
        raise ValueError(
            f"values[:, {outside.any(axis=0).argmax()}] must be at most {LARGEST_VALUE:g} in size; "
            "give NaN for unknown"
        )
    return times, values, learn if learn.ndim == 2 else learn[:, None].repeat(width, axis=1)
