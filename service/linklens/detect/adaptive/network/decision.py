"""From a window's statistics to its score and alarm."""

import math
from statistics import NormalDist
from typing import Any

from linklens.arrays import Floats, Integers
from linklens.compiled import entry, step
from linklens.detect.adaptive.constants import CALM_SHARE, CEILING, SHARING
from linklens.detect.adaptive.network.recurrence import Measured
from linklens.detect.calibration import (
    Record,
    knots_of,
    quantile,
    rank,
    recent,
    remember,
    standard_score,
    value_at,
)
from linklens.detect.density import density_at, sparseness
from linklens.detect.leaders import NOBODY, rank_links
from linklens.detect.settings import DetectorSettings
from linklens.detect.verdicts import Findings, Records

# The statistics that are calibrated.
OF_Q, OF_DENSITY, OF_JUMP, OF_SURPRISE = STATISTICS = (0, 1, 2, 3)
# The score at which the default alpha alarms. The ceiling and the ranking of alarms are laid out around it,
# so that neither scores nor what is learned depend on the alpha in force.
_USUAL_POINT = -NormalDist().inv_cdf(DetectorSettings().alpha)
_CALM_POINT = NormalDist().inv_cdf(CALM_SHARE)
# Added to the mean term of Q, so that a window that is met exactly has a logarithm.
_CUSHION = 1e-3
_LOWEST_SCORE = -8.0

Sizes = tuple[float, float, float, float]


@entry
def decide(
    record: Record,
    measured: Measured,
    densities: Floats,
    values: Floats,
    order: Integers,
    point: float,
    out: Findings,
) -> None:
    """Score each window, then record its statistics. `order` holds the model's columns."""
    for row in range(len(densities)):
        found = measured.windows[row]
        if found["links"]:
            sizes, out.windows[row]["density"] = _sizes(found, densities[row]), densities[row]
            cause = _score(record, sizes, found, point, out.windows[row])
            rank_links(
                values[row], out.expected[row], measured.residuals[row], order, cause, out.leaders[row]
            )
            _remember(record, sizes, found)


@entry
def remember_only(record: Record, measures: Records) -> None:
    """For windows before the first model, so that it has a past to be calibrated by."""
    for found in measures:
        _remember(record, _sizes(found, math.nan), found)


@step
def _sizes(found: Any, density: float) -> Sizes:
    # Counting the largest term twice favours a change on few links, as one flow makes.
    of_q = math.log((found["q"] + found["largest_term"]) / found["links"] + _CUSHION)
    return of_q, sparseness(density), found["jump"], found["surprise"]


@step
def _remember(record: Record, sizes: Sizes, found: Any) -> None:
    for which in range(len(STATISTICS) if found["is_recorded"] else 0):
        if not math.isnan(sizes[which]):
            remember(record, which, sizes[which])


@step
def _score(record: Record, sizes: Sizes, found: Any, point: float, window: Any) -> int:
    """Returns the link that is the cause of an alarm, unless that is the network as a whole."""
    of_q, q_limit = _score_q(recent(record, OF_Q), sizes[OF_Q], found, point)
    density_knots = knots_of(recent(record, OF_DENSITY))
    of_density = _known(standard_score(sizes[OF_DENSITY], density_knots))
    of_jump = _known(standard_score(sizes[OF_JUMP], knots_of(recent(record, OF_JUMP))))
    of_surprise = _known(standard_score(sizes[OF_SURPRISE], knots_of(recent(record, OF_SURPRISE))))
    score = _combined(max(of_q, of_density, of_jump, of_surprise) - SHARING, of_density, of_jump)
    cause = NOBODY
    if found["hard_link"] != NOBODY:
        score, cause = max(score, max(point, _USUAL_POINT) + 1), found["hard_link"]
    elif score > point and of_q - SHARING <= point and max(of_jump, of_surprise) > of_density:
        cause = found["jumper"] if of_jump > of_surprise else found["surpriser"]
    unit, density_limit = found["scale"] ** 2, density_at(value_at(point, density_knots))
    window["score"], window["alarm"] = score, score > point
    window["p_value"], window["t2"] = math.erfc(score / math.sqrt(2)) / 2, found["t2"]
    window["q"], window["q_limit"], window["q_alarm"] = (
        found["q"] * unit,
        q_limit * unit,
        found["q"] > q_limit,
    )
    window["density_limit"] = 0.0 if math.isnan(density_limit) else density_limit
    window["density_alarm"] = window["density"] < density_limit
    return cause


@step
def _score_q(ordered: Floats, size: float, found: Any, point: float) -> tuple[float, float]:
    """The standard score of Q, and the Q at which a window of this shape would reach `point`.

    Bursts can fill a third of the past, so no upper quantile alone can be a limit. Whatever passes a ceiling
    above the calm windows is an anomaly, and the rest calibrate the score.
    """
    allowed = math.log(1.35 * found["allowance"] / found["links"] + _CUSHION)
    calm = quantile(ordered, CALM_SHARE) if len(ordered) >= 7 else 0.0
    ceiling = max(calm + math.log(CEILING), allowed)
    slope = (_USUAL_POINT + SHARING - _CALM_POINT) / (ceiling - calm)
    knots = knots_of(ordered[: rank(ordered, ceiling)])
    score = max(_CALM_POINT + slope * (size - calm), _known(standard_score(size, knots)))
    limit = calm + (point - _CALM_POINT) / slope
    limit = value_at(point, knots) if value_at(point, knots) < limit else limit
    share = found["q"] / (found["q"] + found["largest_term"]) if found["q"] else 0.5
    return score, max(math.exp(min(limit, 300.0)) - _CUSHION, 0.0) * found["links"] * share


@step
def _known(score: float) -> float:
    return _LOWEST_SCORE if math.isnan(score) else score


@step
def _combined(largest: float, of_density: float, of_jump: float) -> float:
    """Among alarms, size counts for little. Those rank first that are sudden, or touch many links."""
    excess = largest - _USUAL_POINT
    if excess <= 0:
        return largest
    support = math.log1p(max(of_jump - 1, 0.0)) + math.log1p(max(of_density - 1, 0.0))
    return _USUAL_POINT + 0.3 * math.log1p(excess / 0.3) + 2 * support * math.tanh(excess) ** 2
