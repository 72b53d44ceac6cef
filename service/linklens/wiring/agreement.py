"""Whether two ports show the same traffic, or only similar traffic.

A port's tilt is the log of its output over its input. A router that reads its counters early or late gets
both ways wrong by the same factor, so the tilt is free of that. What error is left cancels over the next
windows, which the difference between two similar ports does not.
"""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats

LEAST_WINDOWS = 24
_SUMMED_WINDOWS = 6
# As a share of how much the tilt moves from one window to the next. Parallel cables stay above 0.2.
_CLOSE = 0.13
_WIDEST = 0.02
# Stands for the log of a way that carries nothing, so that a one-way cable is judged by its other way.
_IDLE = -100.0


class Agreement(NamedTuple):
    """For each pair of ports.

    Attributes:
        distance: between their tilts, or infinity if they have too few windows in common.
        is_close: whether that is far less than the tilts vary.
        gains: [2, pairs], the usual log ratio of the second to the first, for each way.
        doubt: [2, pairs], how far chance may have moved `gains`.
    """

    distance: Floats
    is_close: Flags
    gains: Floats
    doubt: Floats


def logs(traffic: Floats) -> Floats:
    """Of traffic [2 ways, ports, windows], with NaN where a counter stands still or repeats itself."""
    is_moving = traffic > 0
    is_idle = ~is_moving.any(axis=-1, keepdims=True) & (traffic == 0)
    is_moving[..., 1:] &= traffic[..., 1:] != traffic[..., :-1]
    logged: Floats = np.log(traffic, out=np.where(is_idle & is_moving[::-1], _IDLE, np.nan), where=is_moving)
    return logged


def compare(first: Floats, second: Floats) -> Agreement:
    """Both are logs [2 ways, pairs, windows], with the ways that should be equal in the same place."""
    ratios = second - first
    errors = ratios[0] - ratios[1]
    unknown = 0 * errors
    movement = np.minimum(
        _roughness(first[0] - first[1] + unknown), _roughness(second[0] - second[1] + unknown)
    )
    # Gaps go to the end, so that a feed with many of them still has sums.
    packed = np.take_along_axis(errors, np.argsort(np.isnan(errors), kind="stable"), -1)
    totals = np.cumsum(packed, axis=-1)
    means = (totals[:, _SUMMED_WINDOWS:] - totals[:, :-_SUMMED_WINDOWS]) / _SUMMED_WINDOWS
    # Framing drifts slowly and spoils the sums. Stale counters jump about and spoil single windows.
    distance = np.minimum(_roughness(errors), quantile(abs(means - quantile(means)[:, None]), 0.75))
    count = np.isfinite(errors).sum(axis=-1)
    distance = np.where((count >= LEAST_WINDOWS) & np.isfinite(distance), distance, np.inf)
    is_close = distance < np.minimum(_CLOSE * movement, _WIDEST)
    return Agreement(distance, is_close, quantile(ratios), 2 * _roughness(ratios) / np.sqrt(count + 1))


def quantile(values: Floats, share: float = 0.5) -> Floats:
    """Along the last axis, of what is not NaN. It is many times quicker than `nanquantile`."""
    places = (share * (~np.isnan(values)).sum(axis=-1, keepdims=True)).astype(np.int64)
    return np.take_along_axis(np.sort(values), places, -1)[..., 0]


def _roughness(values: Floats) -> Floats:
    return quantile(abs(np.diff(values)))
