"""Fits a model to the sample of the last week, and lays it out for scoring."""

import numpy as np

from linklens.arrays import Floats, Integers
from linklens.detect.adaptive.constants import (
    DENSITY,
    HABIT,
    HOUR_WEIGHT,
    LOOKALIKES,
    NEGLIGIBLE,
    Q_DAMPING,
)
from linklens.detect.adaptive.network import sample
from linklens.detect.adaptive.network.common import Components
from linklens.detect.adaptive.network.recurrence import State
from linklens.detect.method import Order
from linklens.detect.model import SMALLEST_VARIANCE, Model, variances_left
from linklens.detect.numerics.density import fit_density
from linklens.detect.numerics.sketch import DensitySketch
from linklens.detect.numerics.subspace import choose_size, decompose
from linklens.detect.scorer import Scorer
from linklens.detect.verdicts import Records


def fit_model(
    state: State, progress: Records, slots: Integers, links: tuple[str, ...], windows: int, order: Order
) -> Model:
    """`slots` says where each of the links is in the state."""
    settings, norms, scale = order.settings, state.norms, progress["scale"].item()
    positions, residuals, points = sample.read(state.sample, progress["samples"].item(), slots)
    mean = positions.mean(axis=0)
    positions -= mean
    spectrum = decompose(positions, settings, exact=False)
    size, reason = choose_size(positions, spectrum, settings)
    patterns = spectrum.axes[:size].copy()
    habit, loads = norms.habit[:, slots].astype(np.float64), patterns * norms.reach[slots]
    event = np.maximum(HABIT * habit, progress["event"]).mean(axis=0)
    axes = _orthonormal(loads / event)
    residuals -= Q_DAMPING * residuals @ axes.T @ axes
    q, spread = np.vecdot(residuals, residuals), norms.usual_step[slots] / 2
    parameters = {
        "patterns": patterns,
        "mean": mean,
        "states": positions @ patterns.T,
        "axes": axes,
        "damping": np.full(size, Q_DAMPING),
        "jump_axes": _orthonormal(loads / (norms.rare_step[slots] + HOUR_WEIGHT * habit.mean(axis=0))),
        "relative_noise": np.sqrt(spread / scale + NEGLIGIBLE),
    }
    return Model(
        *(order.version, order.time, "adaptive", windows, links, settings.alpha, settings.limit),
        centre=np.nanmean(norms.home[:, slots], axis=0, dtype=np.float64),
        spread=spread,
        components=size,
        reason=reason,
        scale=scale,
        eigenvalues=spectrum.variances,
        residual_variances=variances_left(decompose(residuals, settings, exact=False).variances, np.empty(0)),
        q_mean=float(q.mean()),
        q_deviation=max(float(q.std(ddof=1)), SMALLEST_VARIANCE),
        parameters=parameters | fit_density(links, points, len(links) ** 0.5, DENSITY, settings),
    )


def components_of(scorer: Scorer) -> Components:
    patterns, jump_axes, mean = (
        scorer.by_column(scorer.model.parameters[name]) for name in ("patterns", "jump_axes", "mean")
    )
    return Components(patterns, scorer.subspace.axes, jump_axes, mean, (patterns**2).sum(axis=0))


class Looks:
    """The density of the states that the network has been in."""

    def __init__(self, states: Floats, seed: int) -> None:
        spread = np.sqrt((states**2).sum(axis=1).mean()) or 1.0
        names = [str(number) for number in range(states.shape[1])]
        self._sketch = DensitySketch(names, 2 * spread, widths=1, tables=16, buckets=512, seed=seed)
        self._sketch.add(states)
        self._size = len(states)

    def familiarity(self, states: Floats) -> Floats:
        return np.minimum(self._sketch.density(states) * (self._size / LOOKALIKES), 1)


def _orthonormal(axes: Floats) -> Floats:
    return np.ascontiguousarray(np.linalg.qr(axes.T)[0].T)
