"""What the links have in common: the principal components of where each stands in its usual range."""

from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats
from linklens.compiled import dot, step
from linklens.detect.adaptive.constants import FARTHEST
from linklens.detect.adaptive.links.arithmetic import Table, either, larger, smaller
from linklens.detect.adaptive.network.norms import Norms


class Components(NamedTuple):
    """One subspace, with orthonormal axes [components, links] in each of three sets of units."""

    of_positions: Floats
    of_residuals: Floats
    of_jumps: Floats
    # By link: the mean position, and the share of its own position that a projection gives back to it.
    mean: Floats
    leverage: Floats


def no_components(links: int) -> Components:
    axes = np.empty((0, links))
    return Components(axes, axes, axes, np.zeros(links), np.zeros(links))


@step
def position(norms: Norms, link: int, change: float) -> float:
    """A change in halves of the link's usual range, or 0 if either is unknown."""
    return float(smaller(larger(either(change / norms.reach[link], 0.0), -FARTHEST), FARTHEST))


@step
def project(axes: Floats, vector: Floats, inside: Floats) -> None:
    for link in range(len(vector)):
        inside[link] = 0.0
    for component in range(len(axes)):
        axis = axes[component]
        along = dot(axis, vector)
        for link in range(len(vector)):
            inside[link] += along * axis[link]


@step
def locate(components: Components, positions: Floats, state: Floats) -> None:
    """Fill in the state of the network: how far it is along each component."""
    for component in range(len(state)):
        state[component] = dot(components.of_positions[component], positions)


@step
def share(
    components: Components,
    norms: Norms,
    loads: tuple[Floats, Floats, Floats],
    room: tuple[Floats, Floats],
    shared: Table,
) -> None:
    """The part of each link's change from what was expected that the other links' changes foretell.

    They are measured from the baseline, since an expected load soon follows a change that is no fault.
    """
    (load, baseline, expected), (changes, common) = loads, room
    for link in range(len(load)):
        changes[link] = position(norms, link, load[link] - baseline[link])
    project(components.of_positions, changes, common)
    for link in range(len(load)):
        own = components.leverage[link]
        common[link] = (common[link] - own * changes[link]) / larger(1 - own, 0.5) * norms.reach[link]
    for link in range(len(load)):
        change = load[link] - expected[link]
        part = smaller(common[link] / change, (baseline[link] + common[link] - expected[link]) / change)
        shared[link] = smaller(larger(0.0, part), 1.0)
