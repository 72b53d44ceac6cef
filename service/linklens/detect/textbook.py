"""The plain subspace method of Lakhina, Crovella and Diot (2004), for study and comparison."""

import math
from typing import NamedTuple

import numpy as np

from linklens.arrays import Arrays, Flags, Floats, Integers, SavedArrays
from linklens.compiled import entry, step
from linklens.detect.history import ages
from linklens.detect.method import Fit, Order, Stretch
from linklens.detect.model import SMALLEST_VARIANCE, Model, variances_left
from linklens.detect.numerics.calibration import knots_of, value_at
from linklens.detect.numerics.density import Design, density_at, fit_density, load_density, sparseness, squash
from linklens.detect.numerics.leaders import NOBODY, rank_links
from linklens.detect.numerics.limits import Limit
from linklens.detect.numerics.subspace import Subspace, choose_size, decompose, take_out
from linklens.detect.schedule import fewest_windows, windows_to_keep
from linklens.detect.scorer import Scorer
from linklens.detect.settings import DAY, WEEK, DetectorSettings
from linklens.detect.verdicts import Findings

# The usual residual is at least this share of the level, so that constant traffic has a scale too.
_SMALLEST_NOISE = 1e-4
# The largest value divided by this, and squared, stays finite.
_SMALLEST_SCALE = 1e-60
# Neighbouring windows are much alike, so about this many serve for the spreads and the density.
_SAMPLE = 256
# Buckets follow the median squared length of the points, which is 0 for constant traffic.
_DENSITY, _LEAST_SQUARE = Design(width=1.3, widths=3, hashes=2, tables=16, buckets=128), 0.1
# The limit of the density is exact at this quantile, which an event of two hours does not spoil.
_TAIL = 0.99
# With nearly all links missing, the few that are left must not speak for the rest.
_MOST_SCALING = 2.0


class Textbook:
    """Alarms when Q passes its analytic limit. It learns nothing between retrains."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings

    def process(self, stretch: Stretch, scorer: Scorer | None, findings: Findings) -> Floats:
        if not scorer:
            return findings.expected
        usual, points = _usual_of(scorer), np.zeros(stretch.values.shape)
        _judge(stretch.values, usual, scorer.subspace, scorer.limit, scorer.point, points, findings)
        windows, limit = findings.windows, _density_limit(scorer)
        is_scored = ~np.isnan(windows["score"])
        windows["density"] = np.where(is_scored, scorer.sketch.density(points), np.nan)
        windows["density_limit"] = np.where(is_scored, limit, np.nan)
        windows["density_alarm"] = windows["density"] < limit
        return findings.expected

    def fit(self, order: Order) -> Fit | None:
        times, values = order.read()
        known = ~np.isnan(values)
        columns = order.columns[
            known.sum(axis=0)[order.columns] >= fewest_windows(order.settings.window_seconds)
        ]
        if not columns.size:
            return None
        values, known = values.take(columns, axis=1), known.take(columns, axis=1)
        if not (rows := known.any(axis=1)).all():
            times, values, known = times[rows], values[rows], known[rows]
        model = _fit(tuple(order.names[column] for column in columns), values, known, order)
        is_full = len(times) == windows_to_keep(order.settings, len(order.names))
        return Fit(model, is_full or ages(times, order.time).item(0) > WEEK - DAY)

    def serve(self, columns: Integers, width: int) -> None:
        pass

    def accept(self, columns: Integers) -> None:
        pass

    def outlook(self, time: int) -> None:
        return None

    def to_arrays(self) -> Arrays:
        return {}

    def load(self, arrays: SavedArrays) -> None:
        pass


def _fit(links: tuple[str, ...], values: Floats, known: Flags, order: Order) -> Model:
    """`values` become the residuals, with 0 for a missing one."""
    settings, centre = order.settings, values.sum(axis=0, where=known) / known.sum(axis=0)
    values -= centre
    values[~known] = 0
    spectrum = decompose(values, settings)
    size, reason = choose_size(values, spectrum, settings)
    axes = spectrum.axes[:size].copy()
    q = np.maximum(np.vecdot(values, values) - ((axes @ values.T) ** 2).sum(axis=0), 0)
    # An odd stride does not fall in step with the hours.
    sample = slice(None, None, len(values) // _SAMPLE | 1)
    left = values[sample] - values[sample] @ axes.T @ axes
    spread = np.sqrt((left**2).sum(axis=0) / np.maximum(known[sample].sum(axis=0), 1))
    scale = max(float(spread.mean()), _SMALLEST_NOISE * float(np.abs(centre).mean()), _SMALLEST_SCALE)
    eigenvalues, damping = spectrum.variances / scale**2, np.ones(size)
    parameters = {"axes": axes, "damping": damping, "terms": (spread / scale) ** 2}
    parameters |= {"relative_noise": np.ones(len(links))} | _fit_density(links, left / scale, settings)
    return Model(
        *(order.version, order.time, "textbook", len(values), links, settings.alpha, settings.limit),
        centre=centre,
        spread=np.maximum(spread, scale / 1000),
        components=size,
        reason=reason,
        scale=scale,
        eigenvalues=eigenvalues,
        residual_variances=variances_left(eigenvalues, damping),
        q_mean=float(q.mean()) / scale**2,
        q_deviation=max(float(q.std(ddof=1)) / scale**2, SMALLEST_VARIANCE),
        parameters=parameters,
    )


def _fit_density(links: tuple[str, ...], left: Floats, settings: DetectorSettings) -> Arrays:
    points = squash(left, 1.0)
    length = math.sqrt(max(np.median(np.vecdot(points, points)), _LEAST_SQUARE))
    parameters = fit_density(links, points, length, _DENSITY, settings)
    # Each point has met itself in the sketch, which a new one does not.
    densities = np.maximum(load_density(links, parameters).density(points) - 1 / len(points), 0)
    return parameters | {"knots": knots_of(np.sort([sparseness(each) for each in densities]), _TAIL)}


def _density_limit(scorer: Scorer) -> float:
    return density_at(value_at(scorer.point, scorer.model.parameters["knots"]))


class _Usual(NamedTuple):
    """By column: the mean, which is NaN outside the model, the residual, and its term of Q."""

    centre: Floats
    spread: Floats
    terms: Floats
    # Of all terms, those of retired links included.
    total: float
    scale: float
    order: Integers


def _usual_of(scorer: Scorer) -> _Usual:
    model, terms = scorer.model, scorer.model.parameters["terms"]
    centre, spread, own = (scorer.by_column(each, np.nan) for each in (model.centre, model.spread, terms))
    return _Usual(centre, spread, own, float(terms.sum()), model.scale, scorer.in_use)


@entry
def _judge(
    values: Floats,
    usual: _Usual,
    subspace: Subspace,
    limit: Limit,
    point: float,
    points: Floats,
    out: Findings,
) -> None:
    residual, filled, left = np.empty((3, values.shape[1]))
    for row in range(len(values)):
        known = 0
        for j in range(len(residual)):
            residual[j] = (values[row, j] - usual.centre[j]) / usual.scale
            known += not math.isnan(residual[j])
        if not known:
            continue
        window = out.windows[row]
        window["t2"] = take_out(subspace, residual, filled, left)
        q = _made_up_q(residual, left, usual)
        score = _score(q, limit, point)
        window["score"], window["p_value"] = score, math.erfc(score / math.sqrt(2)) / 2
        window["q"], window["q_limit"] = q * usual.scale**2, limit.value * usual.scale**2
        window["alarm"], window["q_alarm"] = score > point, q > limit.value
        for j in range(len(residual)):
            if not math.isnan(residual[j]):
                out.expected[row, j] = values[row, j] - left[j] * usual.scale
                out.deviation[row, j] = left[j] * usual.scale / usual.spread[j]
                points[row, j], residual[j] = squash(left[j], 1.0), left[j]
        rank_links(residual, usual.order, NOBODY, values[row], out.expected[row], out.leaders[row])


@step
def _made_up_q(residual: Floats, left: Floats, usual: _Usual) -> float:
    """Q as if the missing links had been as noisy as usual."""
    q = present = 0.0
    for j in range(len(left)):
        q += left[j] ** 2
        present += 0.0 if math.isnan(residual[j]) else usual.terms[j]
    # Scaling up alone would make Q vary too much, and adding the usual terms alone too little.
    factor = min(math.sqrt(usual.total / present), _MOST_SCALING) if present > 0 else 1.0
    return q * factor + max(usual.total - present * factor, 0.0)


@step
def _score(q: float, limit: Limit, point: float) -> float:
    ratio = math.log(max(q / limit.value, 1e-30))
    return point + (math.expm1(limit.power * ratio) / limit.power if limit.power else ratio) / limit.spread
