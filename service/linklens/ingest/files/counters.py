"""Tells counters from rates, since a counter read as a rate would train a model on nonsense."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linklens.ingest.files.options import InputError, quoted
from linklens.ingest.files.series import DAY_MS, Series

_WRAP = 2.0**32
# A counter falls only at a reset or a wrap. Traffic falls about as often as it rises.
_RISING_SHARE = 0.9
# A random walk rises that often in 30 changes four times in a million.
_CONVINCING_CHANGES = 30
# With fewer changes than this in all the files, rising is no evidence unless the names agree.
_SUSPICIOUS_CHANGES = 10
# Excel writes a number of twelve digits or more as 1.23457E+11.
_SHORTENED_FROM, _KEPT_DIGITS = 1e11, 6
# With so many steps of the last digit between readings, a rate is right to a percent.
_FINE_STEPS = 100
_REMEDY = "give --counters or --rates, or choose columns of one kind with --column"


def are_counters(series: Sequence[Series]) -> bool:
    """Whether the series, each in order of time and without gaps, are counters. Raises if in doubt."""
    counts = np.array([_rises_and_changes(one.values) for one in series]).reshape(-1, 2)
    rises, changes = counts.T
    convincing = changes >= _CONVINCING_CHANGES
    rising = rises >= _RISING_SHARE * changes
    counters, rates = np.flatnonzero(convincing & rising), np.flatnonzero(convincing & ~rising)
    if len(counters) and len(rates):
        counter, rate = series[counters[0]], series[rates[0]]
        raise InputError(
            counter.path,
            None,
            f"{quoted(counter.link)} rises like a counter, but {quoted(rate.link)} does not; {_REMEDY}",
        )
    telling_names = any(re.search("octets|counter|total", one.link, re.IGNORECASE) for one in series)
    suspicious = 2 if telling_names else _SUSPICIOUS_CHANGES
    if not convincing.any() and suspicious <= changes.sum() <= rises.sum() / _RISING_SHARE:
        raise InputError(
            series[0].path, None, f"the values keep rising like counters, but are too few to tell; {_REMEDY}"
        )
    return bool(len(counters))


def rise_like_counters(series: Sequence[Series], like_traffic: bool) -> bool:
    """Packets, errors and discards are of the traffic's kind, unless they cannot be.

    One link's may change too seldom to tell, so all count as one.
    """
    telling = series if like_traffic else list(filter(_has_lasted, series))
    rises, changes = np.array([_rises_and_changes(one.values) for one in telling]).reshape(-1, 2).sum(axis=0)
    # Restarts are a larger share of few changes, so the line lies halfway to a rate's.
    return bool(rises >= 0.7 * changes) if changes >= _CONVINCING_CHANGES else like_traffic


def _has_lasted(series: Series) -> bool:
    """Whether it has been above zero for a day, or all along. A rate can rise with the load for hours."""
    times = series.times[series.values > 0]
    return len(times) > 0 and (len(times) >= len(series.times) - 1 or times[-1] - times[0] >= DAY_MS)


def refuse_rounded(counter: Series) -> None:
    """A spreadsheet saves long numbers with six digits, which makes a steady rate jump about."""
    is_long = counter.values >= _SHORTENED_FROM
    values, times = counter.values[is_long], counter.times[is_long]
    if len(values) < 3 or float(f"{values[0]:.{_KEPT_DIGITS}g}") != values[0]:
        return
    last_digit = 10 ** (np.floor(np.log10(values)) + 1 - _KEPT_DIGITS)
    digits, steps = values / last_digit, np.diff(values)
    is_rounded = (np.abs(digits - digits.round()) < 1e-8).all()
    is_coarse = np.median(np.abs(steps) / last_digit[1:]) < _FINE_STEPS
    if is_rounded and is_coarse and np.ptp(steps / np.diff(times)) > 0:
        raise InputError(
            counter.path,
            int(counter.lines[is_long.argmax()]),
            f"the counter {quoted(counter.link)} has lost all but {_KEPT_DIGITS} digits ({values[0]:.5E}), "
            "as when a spreadsheet saves it, so its rates would be wrong; use the original export",
        )


def _rises_and_changes(values: NDArray[np.float64]) -> tuple[int, int]:
    steps = np.diff(values)
    changes = int(np.count_nonzero(steps))
    if changes >= _CONVINCING_CHANGES and _WRAP / 2 < values.max() < _WRAP:
        # A busy 32-bit counter falls at every other poll, but its steps are steady once the wraps are undone.
        unsteadiness = np.abs(np.diff(steps % _WRAP)).mean()
        if unsteadiness < np.abs(steps).mean() / 2:
            return changes, changes
    return int(np.count_nonzero(steps > 0)), changes
