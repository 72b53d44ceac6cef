"""Verdicts for windows that no model can score: before the first one, and on links that it lacks."""

from collections.abc import Callable

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.detect import layout as at
from linklens.detect.newcomers import Newcomers
from linklens.detect.schedule import Schedule
from linklens.detect.verdicts import Context, Verdicts, per_link

# Before the first model, this many windows are looked at in one go.
STRETCH = 1024


def await_model(
    schedule: Schedule, times: Integers, values: Floats, learn: Flags, rows: Floats, window_seconds: int
) -> list[int]:
    """Fill in rows until the first model is due. Returns how many more windows were needed after each."""
    missing = np.isnan(values[:STRETCH]).sum(axis=1)
    useful = (missing < values.shape[1]) & learn[:STRETCH]
    late, needed = schedule.warm(times[:STRETCH], useful, window_seconds)
    count = len(needed)
    rows = rows[:count]
    rows[:] = np.nan
    rows[:, [at.ALARM, at.Q_ALARM, at.DENSITY_ALARM]] = 0
    rows[:, at.LATE], rows[:, at.MISSING] = late, missing[:count]
    per_link(rows, at.OBSERVED)[:] = values[:count]
    return needed


def mark_blind(
    verdicts: Verdicts,
    part: slice,
    learn: Flags,
    newest: int,
    schedule: Schedule,
    newcomers: Newcomers,
    windows_to_join: Callable[[int, int], int],
) -> None:
    """Say "warming" for windows that have values, but none on a link of the model.

    `newest` is the time of the newest window before `part`, whose reports have already been counted.
    """
    rows = verdicts.rows[part]
    unscored = np.isnan(rows[:, at.SCORE])
    if not (schedule.blind or unscored.any()):
        return
    reported = ~np.isnan(per_link(rows, at.OBSERVED)[:, newcomers.columns])
    counted = reported & learn[:, None]
    reports = newcomers.reports[newcomers.columns] - counted.sum(axis=0) + counted.cumsum(axis=0)
    warming = Context(verdicts.links)
    for row, time in enumerate(verdicts.time[part].tolist()):
        blind = bool(unscored[row] and (schedule.blind or reported[row].any()))
        if time > newest:
            newest, schedule.blind = time, blind
        if blind:
            verdicts.contexts[part.start + row] = warming
            verdicts.windows_needed[part.start + row] = windows_to_join(newest, int(reports[row].max()))
