"""Fits a model to past windows."""

import numpy as np

from linklens.detect.arrays import Floats, Integers
from linklens.detect.model import Model
from linklens.detect.settings import DetectorSettings
from linklens.detect.sketch import width_from
from linklens.detect.subspace import choose_size, decompose


def fit(
    links: tuple[str, ...],
    times: Integers,
    values: Floats,
    settings: DetectorSettings,
    version: int,
    time: int,
) -> Model:
    adaptive = settings.method == "adaptive"
    centre = np.nanmedian(values, axis=0) if adaptive else np.nanmean(values, axis=0)
    rows = np.nan_to_num(values - centre)
    tiny = 1e-9 * (float(centre.mean()) or 1.0)
    scale = np.ones(len(links))
    if adaptive:
        spread = 1.48 * np.median(np.abs(rows), axis=0)
        spread = np.maximum(spread, 0.1 * spread.mean() + tiny)
        scale = np.sqrt(spread * spread.mean())
        rows /= scale
        tiny = 1e-6
    kept = rows
    for _ in range(3 if adaptive else 1):
        spectrum = decompose(
            kept, settings.components if isinstance(settings.components, int) else 0, settings.seed
        )
        size, reason = choose_size(kept, spectrum, settings)
        variances, axes, ridge = spectrum.variances, spectrum.axes[:size].copy(), spectrum.variances.mean()
        damping = 1 - np.sqrt(ridge / (ridge + variances[:size])) if adaptive else np.ones(size)
        residuals = rows - (rows @ axes.T * damping) @ axes
        q = (residuals**2).sum(axis=1)
        kept = rows[q <= np.quantile(q, 0.75)]
    if not adaptive:
        spread = np.maximum(residuals.std(axis=0), tiny)
    left = np.r_[variances[:size] * (1 - damping) ** 2, variances[size:]] + tiny**2
    return Model(
        version,
        time,
        settings.method,
        len(times),
        links,
        reason,
        settings.alpha,
        settings.limit,
        settings.hash_family,
        settings.seed,
        float(q.mean()),
        float(q.std(ddof=1)) + tiny**2,
        width_from(residuals),
        centre,
        spread,
        scale,
        axes,
        damping,
        variances,
        left,
    )
