"""Analytic limits of Q, which for Gaussian data is a weighted sum of chi-squared variables."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats

_STEP = 1 / 6
_NODES = (np.arange(36) + 0.5) * _STEP
# Leaning by less than 45 degrees keeps the terms of many small weights from growing along the path.
_HYPERBOLA = (np.cosh(_NODES) - 1) / 2 + 1j * np.sinh(_NODES)
_STRIDES = (np.sinh(_NODES) / 2 + 1j * np.cosh(_NODES)) * _STEP
_TILTS = 0.5 / (1 + np.geomspace(1e-4, 1e3, 64))
# Each round of Newton's method squares the error, so the round that starts this close leaves only rounding.
_NEWTON_ROUNDS, _CLOSE_ENOUGH = 6, 1e-7


class Limit(NamedTuple):
    """A limit of Q, and a transform under which Q is about standard normal.

    The transform is z = (box_cox(Q / value, power)) / spread + upper_point(alpha), so it passes the
    normal's upper alpha point exactly where Q passes `value`.
    """

    value: float
    power: float
    spread: float


def upper_point(alpha: float) -> float:
    return -NormalDist().inv_cdf(alpha)


def skew_exponent(variances: Floats) -> float:
    """The h0 of Jackson and Mudholkar: the power of Q that is closest to normal."""
    shares = variances / variances.sum()
    return float(1 - 2 * (shares**3).sum() / (3 * (shares**2).sum() ** 2))


def jackson_mudholkar(variances: Floats, alpha: float) -> Limit:
    """The limit of Q, given the eigenvalues outside the normal subspace (Technometrics 21, 1979).

    For h0 <= 0 the printed formula gives the wrong tail, so the quantile is computed numerically.
    """
    total, point = float(variances.sum()), upper_point(alpha)
    power = skew_exponent(variances)
    second = float(((variances / total) ** 2).sum())
    deviation = math.sqrt(2 * second)
    if power <= 0:
        value = quantile(variances, alpha)
        median = total * math.exp(-second)
        return Limit(value, 0.0, max(math.log(value / median) / point, deviation / 4))
    raised = 1 + power * (point * deviation + second * (power - 1))
    return Limit(total * raised ** (1 / power), power, deviation / raised)


def mean_deviation(mean: float, deviation: float, alpha: float) -> Limit:
    value = mean + upper_point(alpha) * deviation
    return Limit(value, 1.0, deviation / value)


def quantile(variances: Floats, alpha: float) -> float:
    """The value that the sum of variances[j] * chi2(1) exceeds with probability alpha.

    The tail is an inverse Laplace transform. Along a hyperbola through the saddlepoint its integrand falls
    off doubly exponentially, so the trapezoid rule needs few points.
    """
    largest = float(variances.max())
    weights = variances / largest
    saddle, guess, curvature = _saddlepoint(weights, alpha)
    # The steps must be small beside the distance to the pole at 0 and to the branch point at 1/2.
    size = min(saddle, 0.5 - saddle, curvature**-0.5)
    path = saddle + size * _HYPERBOLA
    factors = size / math.pi * _STRIDES / path
    shrink = 1 - 2 * path[:, None] * weights
    cumulant = -0.5 * (np.log(np.abs(shrink)).sum(axis=1) + 1j * np.angle(shrink).sum(axis=1))
    for _ in range(_NEWTON_ROUNDS):
        terms = np.exp(cumulant - path * guess - math.log(alpha)) * factors
        tail, density = terms.sum().imag, (terms @ path).imag
        guess = max(guess + math.log(tail) * tail / density, guess / 2)
        if abs(tail - 1) < _CLOSE_ENOUGH:
            break
    return float(guess * largest)


def _saddlepoint(weights: Floats, alpha: float) -> tuple[float, float, float]:
    """The tilt at which the tail is about alpha, and the mean and variance of the sum under that tilt."""
    shrink = 1 - 2 * _TILTS[:, None] * weights
    tilted = weights / shrink
    means = tilted.sum(axis=1)
    exponents = _TILTS * means + 0.5 * np.log(shrink).sum(axis=1)
    # Staying one deviation above the mean keeps the path clear of the pole.
    best = np.abs(np.sqrt(2 * exponents) - max(upper_point(alpha), 1.0)).argmin()
    return float(_TILTS[best]), float(means[best]), float(2 * tilted[best] @ tilted[best])
