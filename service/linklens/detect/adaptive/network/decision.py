"""From a window's statistics to its score and alarm."""

import math
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.compiled import borrowing_entry, step
from linklens.detect.adaptive.constants import (
    BULK,
    JUMP_SHARING,
    NEGLIGIBLE,
    OUTRAGE,
    Q_UNREST,
    SEASON_DAYS,
    SHARING,
    SLOPE,
    UNREST_GAIN,
    UNREST_SCORE,
    UNREST_WEIGHT,
)
from linklens.detect.adaptive.links.arithmetic import TINY, larger, smaller
from linklens.detect.numerics.calibration import (
    MEMORY,
    UPPER,
    standard_score,
    value_at,
    voted_knots,
)
from linklens.detect.numerics.density import density_at, sparseness
from linklens.detect.numerics.leaders import NOBODY
from linklens.detect.numerics.limits import upper_point
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Records

# An event alarms exactly at the default alpha.
_USUAL_POINT = upper_point(DetectorSettings().alpha)


class Statistics(NamedTuple):
    q: float
    stray: float
    density: float
    jump: float
    surprise: float


_OF_Q, _OF_STRAY, _OF_DENSITY, _OF_JUMP, _OF_SURPRISE = range(len(Statistics._fields))


class Past(NamedTuple):
    # [MEMORY, statistics]: a ring, with NaN for unknown.
    record: Floats
    # [statistics, 3], as of the last review.
    knots: Floats
    # [statistics]: the most that is recorded, or NaN.
    most: Floats
    # One number each: the windows ever recorded, the size of an event, and the unrest.
    recorded: Integers
    event: Floats
    unrest: Floats


def new_past() -> Past:
    statistics = len(Statistics._fields)
    record, knots = np.full((MEMORY, statistics), np.nan), np.full((statistics, 3), np.nan)
    return Past(record, knots, np.full(statistics, np.nan), np.zeros(1, np.int64), *np.zeros((2, 1)))


def review(past: Past, event: float, windows_a_day: int) -> None:
    """Bring the limits up to date."""
    recorded = np.roll(past.record, -past.recorded.item(), axis=0).T
    q, stray, density, jump, surprise = (each[~np.isnan(each)] for each in recorded)
    past.event[0] = _edge_of_bulk(np.sort(q), _size(2 * event**2))
    past.knots[_OF_STRAY] = voted_knots(stray, windows_a_day)
    past.knots[_OF_JUMP] = voted_knots(jump, windows_a_day)
    # Faults come in bursts, so the median day says little about them.
    past.knots[_OF_SURPRISE] = voted_knots(surprise, windows_a_day, UPPER)
    # The first days' sketches differ so much that one's densities say nothing of the next one's.
    if len(density) >= min(SEASON_DAYS * windows_a_day, MEMORY // 4):
        past.knots[_OF_DENSITY] = voted_knots(density, windows_a_day)
    # The limits of the first days may be far too low, and must be free to rise.
    if len(q) >= min(SEASON_DAYS * windows_a_day, MEMORY // 4):
        past.most[:] = [value_at(_USUAL_POINT + OUTRAGE, knots) for knots in past.knots]


def _edge_of_bulk(ordered: Floats, event: float) -> float:
    """From the calmer half outwards. It counts in full only where events are most of the past."""
    edge, calm, inside = event, 0, max(len(ordered) // 2, int(ordered.searchsorted(event)))
    while inside > calm:
        calm = inside
        low, median, high = (ordered[int(calm * share)] for share in (1 - UPPER, 0.5, UPPER))
        # Days with next to no traffic would make the bulk seem wide, but on its lower side alone.
        edge = max(event, median + BULK * min(median - low, high - median))
        inside = int(ordered.searchsorted(edge))
    return float(event + (edge - event) * min(2 * (ordered > event).sum() / max(len(ordered), 1), 1))


@borrowing_entry
def decide(past: Past, measures: Records, densities: Floats, point: float, windows: Records) -> None:
    """Score each window that the model can, then record its statistics. Sets the `cause` of the measures."""
    for row in range(len(measures)):
        found, window = measures[row], windows[row]
        density = sparseness(densities[row]) if found["is_scored"] else math.nan
        q = _size(found["q"] + found["largest_term"])
        sizes = Statistics(
            _size(found["common_q"]), found["stray"], density, found["jump"], found["surprise"]
        )
        if found["is_scored"]:
            past_event = q - past.event[0]
            scores = _scores(past.knots, sizes, past_event)
            unrest = _report_score(scores, found, past.unrest[0], point, window)
            _report_q(found, past_event, past.knots[_OF_STRAY], point, window)
            _report_density(densities[row], past.knots[_OF_DENSITY], point, window)
            found["cause"] = _cause(found, scores, point)
            past.unrest[0] = unrest if found["is_learned"] else past.unrest[0]
        for which in range(len(sizes) if found["is_recorded"] else 0):
            past.record[past.recorded[0] % MEMORY, which] = smaller(sizes[which], past.most[which])
        past.recorded[0] += found["is_recorded"]


@step
def _size(squares: float) -> float:
    """Of Q with its largest term counted twice, which favours a change on few links, as one flow makes."""
    return math.log(squares + TINY**2)


@step
def _scores(knots: Floats, sizes: Statistics, past_event: float) -> Statistics:
    """An event alarms however common it is. A statistic with no past yet gets a low score."""
    # Below 1 a link is within its own record, however rare that is.
    surprise, low = sizes.surprise if sizes.surprise > 1 else math.nan, -_USUAL_POINT
    return Statistics(
        larger(low, _USUAL_POINT + SLOPE * past_event),
        larger(low, standard_score(sizes.stray, knots[_OF_STRAY]) - SHARING),
        larger(low, standard_score(sizes.density, knots[_OF_DENSITY]) - SHARING),
        larger(low, standard_score(sizes.jump, knots[_OF_JUMP]) - JUMP_SHARING),
        larger(low, standard_score(surprise, knots[_OF_SURPRISE]) - SHARING),
    )


@step
def _report_score(scores: Statistics, found: Any, unrest: float, point: float, window: Any) -> float:
    """On either side of the limit, a window ranks higher amid sudden changes. None crosses it for that.

    Returns the unrest, with this window in it.
    """
    stir = max(scores.jump - UNREST_SCORE, 0.0) + Q_UNREST * max(scores.q - UNREST_SCORE, 0.0)
    unrest += UNREST_GAIN * (min(stir, UNREST_WEIGHT) - unrest)
    excess = max(scores.q, scores.stray, scores.density, scores.jump, scores.surprise) - point
    if found["hard_link"] != NOBODY:
        excess = max(excess, 1.0)
    pull = UNREST_WEIGHT * unrest
    score = point + (math.log1p(math.log1p(excess) + pull) if excess > 0 else excess / (1 + pull))
    window["score"], window["alarm"] = score, score > point
    window["p_value"] = math.erfc(score / math.sqrt(2)) / 2
    return unrest


@step
def _cause(found: Any, scores: Statistics, point: float) -> int:
    """The link that an alarm is about, unless it is about the network as a whole."""
    if found["hard_link"] != NOBODY:
        return int(found["hard_link"])
    if max(scores.q, scores.stray) > point:
        return int(found["leader"] if scores.q > point else found["strayer"])
    if max(scores.jump, scores.surprise) > point:
        return int(found["jumper"] if scores.jump > scores.surprise else found["surpriser"])
    return NOBODY


@step
def _report_q(found: Any, past_event: float, knots: Floats, point: float, window: Any) -> None:
    """The limit is the Q at which a window of this shape would be an event, or its stray pass alpha."""
    as_stray = ((value_at(point, knots) + NEGLIGIBLE) / (found["stray"] + NEGLIGIBLE)) ** 2
    factor = smaller(math.exp(min((point - _USUAL_POINT) / SLOPE - past_event, -math.log(TINY))), as_stray)
    q, limit = found["q"], found["q"] * factor if found["q"] else math.exp(-past_event) * TINY**2 / 2
    window["q"], window["q_limit"], window["q_alarm"] = q, limit, q > limit


@step
def _report_density(density: float, knots: Floats, point: float, window: Any) -> None:
    limit = density_at(value_at(point, knots))
    window["density"], window["density_limit"] = density, 0.0 if math.isnan(limit) else limit
    window["density_alarm"] = density < limit
