"""From a window's statistics to its score and alarm."""

import math
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.compiled import entry, step
from linklens.detect.adaptive.constants import CEILING, SHARING, UNREST_GAIN, UNREST_SCORE
from linklens.detect.adaptive.links.arithmetic import smaller
from linklens.detect.adaptive.network.statistics import DEVIATION
from linklens.detect.calibration import (
    Record,
    knots_of,
    new_record,
    rank,
    recent,
    remember,
    standard_score,
    value_at,
)
from linklens.detect.density import density_at, sparseness
from linklens.detect.leaders import NOBODY
from linklens.detect.limits import upper_point
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Records

# The ceiling alarms exactly at the default alpha. Around it, the score rises so much as Q grows e-fold.
_USUAL_POINT, _SLOPE = upper_point(DetectorSettings().alpha), 1.3
# Added to the mean term of Q, so that a window that is met exactly has a logarithm.
_CUSHION = 1e-3
# The score of a statistic that has no past yet.
_LOWEST_SCORE = -8.0


class Statistics(NamedTuple):
    """One number for each statistic that is calibrated, in the order of their record."""

    q: float
    density: float
    jump: float
    surprise: float


_OF_Q, _OF_DENSITY, _OF_JUMP, _OF_SURPRISE = range(len(Statistics._fields))


class Past(NamedTuple):
    record: Record
    # One number: by how much the jumps of the last few windows have passed UNREST_SCORE.
    unrest: Floats


def new_past() -> Past:
    return Past(new_record(len(Statistics._fields)), np.zeros(1))


@entry
def decide(past: Past, measures: Records, densities: Floats, point: float, windows: Records) -> Integers:
    """Score each window, then learn its statistics. Returns the link that each alarm is about, if one is."""
    causes = np.full(len(measures), NOBODY)
    for row in range(len(densities)):
        found, window = measures[row], windows[row]
        if not found["links"]:
            continue
        sizes, ceiling = _sizes(found, densities[row]), _ceiling(found)
        scores = _scores(past.record, sizes, ceiling)
        unrest = past.unrest[0] + UNREST_GAIN * (
            min(max(scores.jump - UNREST_SCORE, 0.0), 10.0) - past.unrest[0]
        )
        largest = max(scores) - SHARING
        if found["hard_link"] != NOBODY:
            largest = max(largest, point + 1)
        score = _ranked(largest, unrest, point)
        window["score"], window["alarm"] = score, largest > point
        window["p_value"], window["t2"] = math.erfc(score / math.sqrt(2)) / 2, found["t2"]
        _report_q(past.record, found, ceiling, point, window)
        _report_density(past.record, densities[row], point, window)
        causes[row] = _cause(found, scores, point)
        past.unrest[0] = unrest if found["is_learned"] else past.unrest[0]
        _remember(past.record, sizes, found)
    return causes


@entry
def remember_only(record: Record, measures: Records) -> None:
    """For windows before the first model, so that it has a past to be calibrated by."""
    for found in measures:
        _remember(record, _sizes(found, math.nan), found)


@step
def _sizes(found: Any, density: float) -> Statistics:
    # Counting the largest term twice favours a change on few links, as one flow makes.
    of_q = _logarithm(found["q"] + found["largest_term"], found)
    return Statistics(of_q, sparseness(density), found["jump"], found["surprise"])


@step
def _logarithm(squares: float, found: Any) -> float:
    return math.log(squares / found["links"] + _CUSHION)


@step
def _ceiling(found: Any) -> float:
    """Bursts can fill a third of the past, so no upper quantile alone can be a limit for Q.

    What passes this is an anomaly however common it is, and only the rest calibrates the score.
    """
    usual_steps = found["links"] / DEVIATION
    return _logarithm(max((CEILING * usual_steps) ** 2, found["allowance"]), found)


@step
def _below(record: Record, ceiling: float) -> Floats:
    ordered = recent(record, _OF_Q)
    return ordered[: rank(ordered, ceiling)]


@step
def _scores(record: Record, sizes: Statistics, ceiling: float) -> Statistics:
    by_ceiling = _USUAL_POINT + SHARING + _SLOPE * (sizes.q - ceiling)
    # Below 1 a link is within its own record, however rare that is.
    surprise = sizes.surprise if sizes.surprise > 1 else math.nan
    return Statistics(
        max(by_ceiling, _score(sizes.q, _below(record, ceiling))),
        _score(sizes.density, recent(record, _OF_DENSITY)),
        _score(sizes.jump, recent(record, _OF_JUMP)),
        _score(surprise, recent(record, _OF_SURPRISE)),
    )


@step
def _score(size: float, ordered: Floats) -> float:
    score = standard_score(size, knots_of(ordered))
    return _LOWEST_SCORE if math.isnan(score) else score


@step
def _ranked(largest: float, unrest: float, point: float) -> float:
    """On either side of the limit, a window ranks higher amid sudden changes. None crosses it for that."""
    excess = largest - point
    if excess <= 0:
        return point + excess / (1 + 20 * unrest)
    return point + 0.3 * math.log1p(excess / 0.3) + unrest * math.tanh(2 * excess)


@step
def _cause(found: Any, scores: Statistics, point: float) -> int:
    """The link that an alarm is about, unless it is about the network as a whole."""
    if found["hard_link"] != NOBODY:
        return int(found["hard_link"])
    if scores.q - SHARING > point or max(scores.jump, scores.surprise) - SHARING <= point:
        return NOBODY
    return int(found["jumper"] if scores.jump > scores.surprise else found["surpriser"])


@step
def _report_q(record: Record, found: Any, ceiling: float, point: float, window: Any) -> None:
    """The limit is the Q at which a window of this shape would alarm if Q had all of alpha."""
    size = smaller(
        ceiling + (point - _USUAL_POINT) / _SLOPE, value_at(point, knots_of(_below(record, ceiling)))
    )
    share = found["q"] / (found["q"] + found["largest_term"]) if found["q"] else 0.5
    limit, unit = max(math.exp(size) - _CUSHION, 0.0) * found["links"] * share, found["scale"] ** 2
    window["q"], window["q_limit"], window["q_alarm"] = found["q"] * unit, limit * unit, found["q"] > limit


@step
def _report_density(record: Record, density: float, point: float, window: Any) -> None:
    limit = density_at(value_at(point, knots_of(recent(record, _OF_DENSITY))))
    window["density"], window["density_limit"] = density, 0.0 if math.isnan(limit) else limit
    window["density_alarm"] = density < limit


@step
def _remember(record: Record, sizes: Statistics, found: Any) -> None:
    for which in range(len(sizes) if found["is_recorded"] else 0):
        if not math.isnan(sizes[which]):
            remember(record, which, sizes[which])
