"""The density of a model: a small `DensitySketch` of its training residuals."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from linklens.arrays import Arrays, Floats, SavedArrays
from linklens.compiled import step
from linklens.detect.numerics.sketch import DensitySketch
from linklens.detect.settings import DetectorSettings, HashFamily

# No coordinate exceeds this, so the density notices many links being a little off, not one being far off.
_SQUASH = 4.0
# Densities this near to 0 or 1 are mostly the noise of the sketch.
_FLOOR, _CUSHION = 1e-3, 0.1


class Design(NamedTuple):
    """Of a sketch. It is far smaller than the public one, since a window pays for each hash on each link."""

    # The narrowest bucket, in usual lengths of the points.
    width: float
    widths: int
    hashes: int
    tables: int
    buckets: int


@step
def squash(residual: Any, usual: float) -> Any:
    """A residual in units of the usual one, as a coordinate of the sketch."""
    return residual / (usual + abs(residual) * (1 / _SQUASH))


@step
def sparseness(density: float) -> float:
    """About the logarithm of the distance from the crowd."""
    return math.log(_CUSHION - math.log(density + _FLOOR))


@step
def density_at(sparseness: float) -> float:
    return max(math.exp(_CUSHION - math.exp(sparseness)) - _FLOOR, 0.0)


def fit_density(
    links: Sequence[str], points: Floats, length: float, design: Design, settings: DetectorSettings
) -> Arrays:
    """The parameters of a sketch of points[windows, links], whose usual length is given."""
    parameters = {
        "width": np.array(design.width * length * (settings.hash_family == "euclidean")),
        "design": np.array(design[1:]),
        "seed": np.array(settings.seed),
        "counts": np.array(0),
    }
    sketch = load_density(links, parameters)
    sketch.add(points)
    return parameters | {"counts": sketch.counts.astype(np.uint16)}


def load_density(names: Sequence[str], parameters: SavedArrays) -> DensitySketch:
    """`names` may be in any order. Those that the fit did not know must have the coordinate 0."""
    width, (widths, hashes, tables, buckets) = float(parameters["width"]), parameters["design"].tolist()
    family: HashFamily = "euclidean" if width else "cosine"
    sketch = DensitySketch(
        names,
        width or 1.0,
        family=family,
        widths=widths,
        hashes=hashes,
        tables=tables,
        buckets=buckets,
        seed=int(parameters["seed"]),
    )
    sketch.counts[:] = parameters["counts"]
    return sketch
