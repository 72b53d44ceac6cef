"""Fits a model to the sample of the last week."""

import numpy as np

from linklens.arrays import Integers
from linklens.detect.adaptive.constants import KEPT_SHARE, LEAST_REMAINING
from linklens.detect.adaptive.network import sample
from linklens.detect.adaptive.network.level import DEVIATION
from linklens.detect.adaptive.network.recurrence import State
from linklens.detect.method import Order
from linklens.detect.model import SMALLEST_VARIANCE, Model, variances_left
from linklens.detect.numerics.density import fit_density
from linklens.detect.numerics.subspace import choose_size, decompose

# For naming flows: the variance of an idle link, as a share of that of the mean link.
_IDLE_NOISE = 0.05


def fit_model(state: State, samples: int, columns: Integers, windows: int, order: Order) -> Model:
    """The components are those of the jumps, in which a long event counts only once."""
    settings, links = order.settings, tuple(order.names[column] for column in columns)
    jumps, points = sample.read(state.sample, samples, columns)
    lengths = np.vecdot(jumps, jumps)
    kept = jumps[lengths <= np.quantile(lengths, KEPT_SHARE, method="higher")]
    spectrum = decompose(kept, settings, exact=False)
    size, reason = choose_size(kept, spectrum, settings)
    axes, eigenvalues = spectrum.axes[:size].copy(), spectrum.variances
    # A component is damped until it varies no more than the mean link.
    mean = eigenvalues.sum() / len(links)
    remaining = np.maximum(mean / (mean + eigenvalues[:size]), LEAST_REMAINING)
    q, damping = lengths - (1 - remaining) @ (axes @ jumps.T) ** 2, 1 - np.sqrt(remaining)
    spread = DEVIATION * state.levels.usual_step[columns]
    parameters = {
        "axes": axes,
        "damping": damping,
        "relative_noise": np.sqrt(spread / spread.mean() + _IDLE_NOISE),
    }
    return Model(
        *(order.version, order.time, "adaptive", windows, links, settings.alpha, settings.limit),
        centre=state.levels.usual_load[columns],
        spread=spread,
        components=size,
        reason=reason,
        scale=float(spread.mean()),
        eigenvalues=eigenvalues,
        residual_variances=variances_left(eigenvalues, damping),
        q_mean=float(q.mean()),
        q_deviation=max(float(q.std(ddof=1)), SMALLEST_VARIANCE),
        parameters=parameters | fit_density(links, points, settings),
    )
