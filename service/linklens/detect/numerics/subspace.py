"""The normal subspace: its principal components, how many there are, and what they leave of a window."""

import math
from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import step
from linklens.detect.settings import DetectorSettings

# Above this many links and windows, an exact decomposition costs more than a randomized one.
EXACT_UP_TO = 256
# The most components that a randomized decomposition finds for a rule to choose from.
WIDE_RANK = 20
OVERSAMPLING = 10
POWER_ITERATIONS = 2
# Each round replaces the missing values by what the other links imply.
FILLING_ROUNDS = 4


class Subspace(NamedTuple):
    """`axes` is [components, links]. `damping` is the share of each that is taken out of a residual."""

    axes: Floats
    damping: Floats
    variances: Floats


class Spectrum(NamedTuple):
    """`variances` holds every eigenvalue, largest first. `axes[j]` is the eigenvector of a leading one."""

    variances: Floats
    axes: Floats


def decompose(rows: Floats, settings: DetectorSettings, exact: bool = True) -> Spectrum:
    """The spectrum of rows[windows, links], with no links x links matrix when links are many.

    It finds the axes that the settings ask for, or enough for their rule to choose from.
    Without `exact`, few windows of many links are decomposed the quick way too.
    """
    windows, links = rows.shape
    if links <= EXACT_UP_TO:
        squares, vectors = np.linalg.eigh(rows.T @ rows)
        return Spectrum(squares[::-1].clip(0) / (windows - 1), vectors.T[::-1])
    if windows <= EXACT_UP_TO and exact:
        _, singular, axes = np.linalg.svd(rows, full_matrices=False)
        return Spectrum(singular**2 / (windows - 1), axes)
    rank = settings.components if isinstance(settings.components, int) else WIDE_RANK
    return _decompose_randomized(rows, rank, settings.seed)


def _decompose_randomized(rows: Floats, rank: int, seed: int) -> Spectrum:
    """Halko, Martinsson and Tropp (2011). The eigenvalues not found are given two right moments."""
    windows = len(rows)
    random = np.random.default_rng(seed)
    basis = random.standard_normal((windows, min(rank + OVERSAMPLING, *rows.shape)))
    for _ in range(POWER_ITERATIONS + 1):
        basis = np.linalg.qr(rows @ (basis.T @ rows).T)[0]
    reduced = basis.T @ rows
    _, singular, axes = np.linalg.svd(reduced, full_matrices=False)
    found = singular**2
    rest = float(np.einsum("ij,ij->", rows, rows) - found.sum())
    if rest <= 1e-12 * found.sum():
        return Spectrum(found / (windows - 1), axes)
    # Hutchinson's estimate of the sum of the squares of the other eigenvalues.
    probes = random.standard_normal((windows, OVERSAMPLING))
    probes -= basis @ (basis.T @ probes)
    images = rows @ (probes.T @ rows).T
    images -= basis @ (basis.T @ images)
    count = int(np.clip(OVERSAMPLING / ((images / rest) ** 2).sum(), 1, min(rows.shape)))
    return Spectrum(np.r_[found, np.full(count, rest / count)] / (windows - 1), axes)


def choose_size(rows: Floats, spectrum: Spectrum, settings: DetectorSettings) -> tuple[int, str]:
    """The number k of normal components, and the reason for it in words."""
    variances = spectrum.variances
    if settings.components == "variance":
        kept = np.cumsum(variances)
        size = int(np.searchsorted(kept, settings.variance_share * kept[-1])) + 1
        reason = f"the fewest that hold {100 * settings.variance_share:g}% of the variance"
    elif settings.components == "three-sigma":
        peaks = np.abs(rows @ spectrum.axes.T).max(axis=0)
        leaves = peaks > 3 * np.sqrt(variances[: len(peaks)])
        size = int(leaves.argmax()) if leaves.any() else len(peaks)
        reason = "those before the first whose projection leaves three deviations"
    else:
        size, reason = settings.components, "fixed by the settings"
    # Q needs some variance left outside the subspace.
    most = max(0, min(len(spectrum.axes), int((variances > 1e-12 * variances[0]).sum()) - 1))
    if size > most:
        return most, f"the most that the data allow; {size} would be {reason}"
    return size, reason


@step
def take_out(subspace: Subspace, residual: Floats, filled: Floats, left: Floats) -> float:
    """Fill `left` with what the subspace leaves of a residual, and with 0 where that is NaN. Returns T².

    `filled` is scratch space. The squared length of `left` is Q.
    """
    unknown, t2 = 0.0, 0.0
    for j in range(len(residual)):
        filled[j] = 0.0 if math.isnan(residual[j]) else residual[j]
        unknown += math.isnan(residual[j])
    for _ in range(FILLING_ROUNDS if unknown else 1):
        t2 = _damp(subspace, filled, left)
        for j in range(len(residual) if unknown else 0):
            filled[j] -= left[j] if math.isnan(residual[j]) else 0.0
            left[j] = 0.0 if math.isnan(residual[j]) else left[j]
    return t2


@step
def _damp(subspace: Subspace, residual: Floats, left: Floats) -> float:
    t2 = 0.0
    for j in range(len(left)):
        left[j] = residual[j]
    for component in range(len(subspace.axes)):
        axis, along = subspace.axes[component], 0.0
        for j in range(len(left)):
            along += axis[j] * residual[j]
        taken = subspace.damping[component] * along
        for j in range(len(left)):
            left[j] -= taken * axis[j]
        t2 += along * along / subspace.variances[component]
    return t2
