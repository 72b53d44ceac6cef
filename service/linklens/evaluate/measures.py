"""Measures of scores and alarms against labels. Every window counts on its own: nothing is point-adjusted."""

import math
from dataclasses import dataclass

import numpy as np

from linklens.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Outcome:
    """What any detector says about each window. A higher score is more unusual, and NaN is no score."""

    score: Floats
    alarm: Flags


@dataclass(frozen=True)
class Curves:
    """One point for each threshold, from the highest down."""

    false_alarms: Floats
    recall: Floats
    precision: Floats


def share(flags: Flags) -> float:
    return float(flags.mean()) if len(flags) else math.nan


def runs(flags: Flags, after_gap: Flags | bool = False) -> Integers:
    """[runs, 2]: where each stretch of true values starts, and the position after it. A gap ends one."""
    goes_on = flags & np.append(False, flags[:-1]) & np.logical_not(after_gap)
    starts, lasts = flags & ~goes_on, flags & ~np.append(goes_on[1:], False)
    return np.column_stack([np.flatnonzero(starts), np.flatnonzero(lasts) + 1])


def counts_in_runs(flags: Flags, stretches: Integers) -> Integers:
    """How many true values each of the stretches holds."""
    totals = np.concatenate([[0], np.cumsum(flags)])
    counts: Integers = totals[stretches[:, 1]] - totals[stretches[:, 0]]
    return counts


def false_runs(alarm: Flags, normal: Flags, after_gap: Flags | bool = False) -> int:
    """The runs of alarms that touch only normal windows."""
    return int((counts_in_runs(~normal, runs(alarm, after_gap)) == 0).sum())


def curves(normal_scores: Floats, abnormal_scores: Floats) -> Curves:
    """ROC and precision-recall curves. Both lists must hold a score.

    A tie goes against the detector, and so does a window that it did not score.
    """
    normal, abnormal = _worst_case(normal_scores, abnormal_scores)
    caught = np.arange(1, len(abnormal) + 1)
    false = len(normal) - np.searchsorted(np.sort(normal), np.sort(abnormal)[::-1])
    return Curves(false / len(normal), caught / len(abnormal), caught / (caught + false))


def average_precision(normal_scores: Floats, abnormal_scores: Floats) -> float:
    return float(curves(normal_scores, abnormal_scores).precision.mean())


def roc_area(normal_scores: Floats, abnormal_scores: Floats) -> float:
    return float(1 - curves(normal_scores, abnormal_scores).false_alarms.mean())


def caught_at(rate: float, normal_scores: Floats, abnormal_scores: Floats) -> float:
    """The share of abnormal windows above the threshold that, with hindsight, `rate` of normal ones pass."""
    normal, abnormal = _worst_case(normal_scores, abnormal_scores)
    return share(abnormal > np.sort(normal)[math.ceil((len(normal) - 1) * (1 - rate))])


def _worst_case(normal: Floats, abnormal: Floats) -> tuple[Floats, Floats]:
    return np.where(np.isnan(normal), np.inf, normal), np.where(np.isnan(abnormal), -np.inf, abnormal)
