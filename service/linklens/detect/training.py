"""Fits a model to past windows. The textbook method is the adaptive one without its extra stages."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linklens.arrays import Flags, Floats, Integers
from linklens.detect.baseline import SMALLEST_SCALE, fit_baseline, fit_week, slots_of
from linklens.detect.envelope import fit_bounds
from linklens.detect.medians import median
from linklens.detect.model import Model
from linklens.detect.scores import squash
from linklens.detect.settings import DAY, DetectorSettings
from linklens.detect.subspace import choose_size, decompose
from linklens.detect.tracking import pace_of

# The calmest share of the windows, on which the components are fitted. Bursts would become components.
KEPT_SHARE = 0.7
TRIMMING_ROUNDS = 2
# A component is damped until it varies no more than this many times the mean eigenvalue.
RIDGE = 2.0
# The usual residual is at least this share of the level, so that constant traffic has a scale too.
SMALLEST_NOISE = 1e-4
# In units of the scale squared: the least variance that any limit assumes.
SMALLEST_VARIANCE = 1e-12
# The narrowest bucket of the sketch, in median distances of its points from the baseline.
BUCKET_WIDTH = 3.0
# Neighbouring windows are much alike, so about this many serve for the components, and for medians.
COMPONENT_SAMPLE, MEDIAN_SAMPLE = 1000, 256


class Subspace(NamedTuple):
    axes: Floats
    damping: Floats
    eigenvalues: Floats
    reason: str
    q: Floats


def fit(
    links: tuple[str, ...],
    times: Integers,
    values: Floats,
    settings: DetectorSettings,
    version: int,
    time: int,
) -> Model:
    """Fit values[windows, links]. The cost grows with windows x links."""
    adaptive = settings.method == "adaptive"
    if adaptive:
        centre, baseline = fit_baseline(times, values, settings.window_seconds)
    else:
        centre = np.nanmean(values, axis=0)
        baseline = centre[None].copy()
    residuals, present = _residuals(times, values, baseline)
    reach, low = np.full(len(links), np.inf), np.zeros(len(links))
    weekly, weekly_load = np.zeros(1), np.zeros(len(links))
    if adaptive:
        # The week's swing stays in the residuals, so the components damp it on a holiday too.
        weekly, weekly_load = fit_week(times, residuals, present, centre, settings.window_seconds)
        reach, low = fit_bounds(times, values, residuals, centre)
    found = _fit_residuals(residuals, present, float(np.abs(centre).mean()), settings)
    found["parameters"] |= {
        "seed": np.array(settings.seed),
        "days": np.array(_experience(times, settings.window_seconds)),
        "baseline": baseline,
        "weekly": weekly,
        "weekly_load": weekly_load,
        "reach": reach,
        "low": low,
    }
    return Model(
        version, time, settings.method, len(times), links, settings.alpha, settings.limit, centre, **found
    )


def _residuals(times: Integers, values: Floats, baseline: Floats) -> tuple[Floats, Flags]:
    """The values less the baseline, with 0 for a missing one, and which are present."""
    residuals = baseline.take(slots_of(times, DAY, len(baseline)), axis=0)
    np.subtract(values, residuals, out=residuals)
    present = ~np.isnan(residuals)
    if not present.all():
        residuals[~present] = 0
    return residuals, present


def _fit_residuals(
    residuals: Floats, present: Flags, level: float, settings: DetectorSettings
) -> dict[str, Any]:
    """The parts of a model that describe the residuals."""
    adaptive = settings.method == "adaptive"
    if adaptive:
        residuals, present = _thinned(residuals, COMPONENT_SAMPLE), _thinned(present, COMPONENT_SAMPLE)
    subspace = _fit_subspace(residuals, settings)
    size, q = len(subspace.axes), subspace.q
    sample = _thinned(residuals, MEDIAN_SAMPLE)
    white = sample - (sample @ subspace.axes.T * subspace.damping) @ subspace.axes
    calm = _calmest(_thinned(q, MEDIAN_SAMPLE)) if adaptive else slice(None)
    known = np.maximum(_thinned(present, MEDIAN_SAMPLE)[calm].sum(axis=0), 1)
    spread = np.sqrt(((sample if adaptive else white)[calm] ** 2).sum(axis=0) / known)
    scale = max(float(spread.mean()), SMALLEST_NOISE * level, SMALLEST_SCALE)
    white /= scale
    eigenvalues = subspace.eigenvalues / scale**2
    left = np.concatenate([eigenvalues[:size] * (1 - subspace.damping) ** 2, eigenvalues[size:]])
    width = BUCKET_WIDTH * max(float(median(_squares(squash(white)))), 0.1) ** 0.5
    return {
        "reason": subspace.reason,
        "components": size,
        "eigenvalues": eigenvalues,
        "residual_variances": np.append(left[left > SMALLEST_VARIANCE], SMALLEST_VARIANCE),
        "scale": scale,
        "spread": np.maximum(spread, scale / 1000),
        "q_mean": float(q.mean()) / scale**2,
        "q_deviation": max(float(q.std(ddof=1)) / scale**2, SMALLEST_VARIANCE),
        "parameters": {
            "axes": subspace.axes,
            "damping": subspace.damping,
            "usual_terms": (white[calm] ** 2).sum(axis=0) / known,
            "width": np.array(width if settings.hash_family == "euclidean" else 0.0),
        },
    }


def _fit_subspace(residuals: Floats, settings: DetectorSettings) -> Subspace:
    adaptive = settings.method == "adaptive"
    rank = settings.components if isinstance(settings.components, int) else 0
    q = lengths = _squares(residuals)
    for _ in range(TRIMMING_ROUNDS if adaptive else 1):
        kept = residuals.take(_calmest(q), axis=0) if adaptive else residuals
        spectrum = decompose(kept, rank, settings.seed)
        size, reason = choose_size(kept, spectrum, settings)
        axes, variances = spectrum.axes[:size].copy(), spectrum.variances
        ridge = RIDGE * variances.sum() / residuals.shape[1] if adaptive else 0.0
        remaining = ridge / (ridge + variances[:size])
        q = np.maximum(lengths - (1 - remaining) @ (axes @ residuals.T) ** 2, 0)
    return Subspace(axes, 1 - np.sqrt(remaining), variances, reason, q)


def _thinned(rows: NDArray[Any], count: int) -> NDArray[Any]:
    # An odd stride does not fall in step with the hours.
    return np.ascontiguousarray(rows[:: len(rows) // count | 1])


def _calmest(q: Floats) -> Integers:
    last = int(KEPT_SHARE * len(q))
    return np.flatnonzero(q <= np.partition(q, last)[last])


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.vecdot(rows, rows))


def _experience(times: Integers, window_seconds: int) -> float:
    """The days that the windows span. Many short windows count for more, and few long ones for less."""
    days = max((times[-1] - times[0] + window_seconds) / DAY, len(times) * pace_of(window_seconds) / 144)
    return float(max(min(days, len(times) / 24), 0.5))
