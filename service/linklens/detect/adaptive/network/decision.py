"""From a window's statistics to its score and alarm."""

import math
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import borrowing_entry, step
from linklens.detect.adaptive.constants import BULK, CEILING, SHARING, UNREST_GAIN, UNREST_SCORE
from linklens.detect.adaptive.links.arithmetic import larger, smaller
from linklens.detect.adaptive.network.level import DEVIATION
from linklens.detect.numerics.calibration import (
    FAR_TAIL,
    NEAR_TAIL,
    Knots,
    Record,
    held,
    knots_of,
    new_record,
    quantile,
    rank,
    remember,
    standard_score,
    value_at,
)
from linklens.detect.numerics.density import density_at, sparseness
from linklens.detect.numerics.leaders import NOBODY
from linklens.detect.numerics.limits import upper_point
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Records

# The ceiling alarms exactly at the default alpha. Around it, the score rises so much as Q grows e-fold.
_USUAL_POINT, _SLOPE = upper_point(DetectorSettings().alpha), 1.3
# Added to the mean term of Q, so that a window that is met exactly has a logarithm.
_CUSHION = 1e-3
_LOWEST_SCORE, _MOST_UNREST = -8.0, 10.0
# For ranking: how strongly unrest draws a score up to the limit, and how soon past it size stops telling.
_PULL, _KNEE = 20.0, 0.3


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


@borrowing_entry
def decide(past: Past, measures: Records, densities: Floats, point: float, windows: Records) -> None:
    """Score each window that the model can, then learn its statistics. Sets the `cause` of the measures."""
    for row in range(len(measures)):
        found, window = measures[row], windows[row]
        sizes = _sizes(found, densities[row] if found["is_scored"] else math.nan)
        if found["is_scored"]:
            ceiling = _ceiling(past.record, found)
            of_q = _knots_below(past.record, _OF_Q, ceiling)
            of_density = _knots(past.record, _OF_DENSITY, NEAR_TAIL)
            scores = _scores(past.record, sizes, ceiling, of_q, of_density)
            unrest = _report_score(scores, found, past.unrest[0], point, window)
            _report_q(found, ceiling, of_q, point, window)
            _report_density(densities[row], of_density, point, window)
            found["cause"] = _cause(found, scores, point)
            past.unrest[0] = unrest if found["is_learned"] else past.unrest[0]
        for which in range(len(sizes) if found["is_recorded"] else 0):
            if not math.isnan(sizes[which]):
                remember(past.record, which, sizes[which])


@step
def _sizes(found: Any, density: float) -> Statistics:
    # Counting the largest term twice favours a change on few links, as one flow makes.
    of_q = _logarithm(found["q"] + found["largest_term"], found)
    return Statistics(of_q, sparseness(density), found["jump"], found["surprise"])


@step
def _logarithm(squares: float, found: Any) -> float:
    return math.log(squares / found["links"] + _CUSHION)


@step
def _ceiling(record: Record, found: Any) -> float:
    """Bursts can fill a third of the past, so no upper quantile alone can be a limit for Q.

    What passes this is an anomaly however common it is, and only the rest calibrates the score.
    """
    ordered = record.ordered[_OF_Q, : held(record, _OF_Q)]
    usual_steps, median = found["links"] / DEVIATION, quantile(ordered, 0.5)
    ceiling = _logarithm(max((CEILING * usual_steps) ** 2, found["allowance"]), found)
    return float(larger(ceiling, median + BULK * (median - quantile(ordered, 0.1))))


@step
def _knots(record: Record, which: int, tail: tuple[float, float]) -> Knots:
    return knots_of(record.ordered[which, : held(record, which)], tail)


@step
def _knots_below(record: Record, which: int, ceiling: float) -> Knots:
    ordered = record.ordered[which, : held(record, which)]
    return knots_of(ordered[: rank(ordered, ceiling)], NEAR_TAIL)


@step
def _scores(record: Record, sizes: Statistics, ceiling: float, of_q: Knots, of_density: Knots) -> Statistics:
    """A statistic with no past yet gets the lowest score."""
    by_ceiling = _USUAL_POINT + SHARING + _SLOPE * (sizes.q - ceiling)
    # Below 1 a link is within its own record, however rare that is.
    surprise = sizes.surprise if sizes.surprise > 1 else math.nan
    return Statistics(
        larger(by_ceiling, standard_score(sizes.q, of_q)),
        larger(_LOWEST_SCORE, standard_score(sizes.density, of_density)),
        larger(_LOWEST_SCORE, standard_score(sizes.jump, _knots(record, _OF_JUMP, NEAR_TAIL))),
        larger(_LOWEST_SCORE, standard_score(surprise, _knots(record, _OF_SURPRISE, FAR_TAIL))),
    )


@step
def _report_score(scores: Statistics, found: Any, unrest: float, point: float, window: Any) -> float:
    """Returns the unrest, with this window in it."""
    unrest += UNREST_GAIN * (min(max(scores.jump - UNREST_SCORE, 0.0), _MOST_UNREST) - unrest)
    largest = max(scores.q, scores.density, scores.jump, scores.surprise) - SHARING
    if found["hard_link"] != NOBODY:
        largest = max(largest, point + 1)
    score = _ranked(largest, unrest, point)
    window["score"], window["alarm"] = score, score > point
    window["p_value"], window["t2"] = math.erfc(score / math.sqrt(2)) / 2, found["t2"]
    return unrest


@step
def _ranked(largest: float, unrest: float, point: float) -> float:
    """On either side of the limit, a window ranks higher amid sudden changes. None crosses it for that."""
    excess = largest - point
    if excess <= 0:
        return point + excess / (1 + _PULL * unrest)
    return point + _KNEE * math.log1p(excess / _KNEE) + unrest * math.tanh(2 * excess)


@step
def _cause(found: Any, scores: Statistics, point: float) -> int:
    """The link that an alarm is about, unless it is about the network as a whole."""
    if found["hard_link"] != NOBODY:
        return int(found["hard_link"])
    if scores.q - SHARING > point or max(scores.jump, scores.surprise) - SHARING <= point:
        return NOBODY
    return int(found["jumper"] if scores.jump > scores.surprise else found["surpriser"])


@step
def _report_q(found: Any, ceiling: float, knots: Knots, point: float, window: Any) -> None:
    """The limit is the Q at which a window of this shape would alarm if Q had all of alpha."""
    size = smaller(ceiling + (point - _USUAL_POINT) / _SLOPE, value_at(point, knots))
    share = found["q"] / (found["q"] + found["largest_term"]) if found["q"] else 0.5
    limit, unit = max(math.exp(size) - _CUSHION, 0.0) * found["links"] * share, found["scale"] ** 2
    window["q"], window["q_limit"], window["q_alarm"] = found["q"] * unit, limit * unit, found["q"] > limit


@step
def _report_density(density: float, knots: Knots, point: float, window: Any) -> None:
    limit = density_at(value_at(point, knots))
    window["density"], window["density_limit"] = density, 0.0 if math.isnan(limit) else limit
    window["density_alarm"] = density < limit
