"""Names the flow, flood or outage behind an alarm, and its size.

Each candidate is fitted to the window's change by generalised least squares under the detector's own
noise model. That extends the flow identification of Lakhina, Crovella and Diot (2004), which is the
case of unit scales and very large factors. Candidates with more free sizes pay for them, as in the
Bayesian information criterion. A window costs (routing entries + links) × factors.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats
from linklens.diagnose.flow_fit import FAN_IN, FLOW, OUTAGE, ROUNDING, Groups, Network, explain
from linklens.diagnose.routing import Routing, endpoints


class Diagnosis(NamedTuple):
    """`flow` is FROM>TO, *>TO for a fan-in or FROM>* for an outage. `size` is signed, in the input's unit."""

    flow: str
    size: float
    kind: Literal["flow", "fan-in", "outage"]
    router: str | None

    def crosses(self, link: str, paths: Mapping[str, Container[str]]) -> bool:
        """Whether its traffic takes this link. `paths` has the links of each flow."""
        if self.kind == "flow":
            return link in paths.get(self.flow, ())
        ends = (endpoints(flow) for flow, path in paths.items() if link in path)
        # A router that is out no longer receives either.
        return any(self.router in (pair if self.kind == "outage" else pair[1:]) for pair in ends if pair)


class Noise:
    """How calm windows differ from their forecast.

    (observed − expected) / scale has a covariance proportional to I + factors · factorsᵀ, with
    `scale` [links] and `factors` [links, rank].
    """

    def __init__(self, scale: Floats, factors: Floats) -> None:
        self._scale, self._factors = scale, factors
        self.weights = np.divide(1.0, scale, out=np.zeros(len(scale)), where=scale > 0)
        # By Woodbury's identity, the inverse of the covariance is I − basis · basisᵀ.
        used = factors * (scale > 0)[:, None]
        strengths, directions = np.linalg.eigh(used.T @ used)
        self.basis = used @ directions / np.sqrt(1 + strengths)

    def among(self, known: Flags) -> Noise:
        return Noise(self._scale * known, self._factors)


class Diagnoser:
    """Explains windows whose columns are `links`. Links that the routing does not know explain nothing."""

    def __init__(self, routing: Routing, links: Sequence[str]) -> None:
        self._flows = routing.flows
        ends = [endpoints(flow) for flow in routing.flows]
        self._routers = sorted({router for pair in ends if pair for router in pair})
        numbers = {router: number for number, router in enumerate(self._routers)}
        sources, targets = np.array([[numbers[pair[end]] if pair else -1 for pair in ends] for end in (0, 1)])

        flows, columns, shares = routing.entries(links)
        starts = np.searchsorted(flows, np.arange(len(ends) + 1))
        hops = np.add.reduceat(routing.entry_shares, routing.starts[:-1])
        # The links of one-hop flows are the only ones whose routers a routing gives away.
        one_hop = ((hops < 1 + ROUNDING) & (sources >= 0))[flows]
        direct = np.column_stack([columns, sources[flows], targets[flows]])[one_hop]
        # A link has a sole sender if all of its flows start at one router.
        senders, sole_senders = sources[flows], np.full(len(links), -1)
        sole_senders[columns] = senders
        sole_senders[columns[sole_senders[columns] != senders]] = -1
        crowds = np.bincount(columns, shares, len(links)).astype(np.float64)
        floods = Groups(targets, 1.0 * (sources != targets), np.ones(len(numbers), np.bool_), 1.0)
        self._network = Network(starts, columns, shares, hops, sources, direct, crowds, sole_senders, floods)

    def diagnose(self, observed: Floats, expected: Floats, noise: Noise) -> Diagnosis | None:
        """What best explains one window, or None if nothing fits.

        `expected` is the forecast made before the window. NaN marks a link as unknown.
        """
        # Any NaN shows in the product, which is quicker than looking for one.
        if math.isnan(observed.dot(expected)):
            noise = noise.among(~np.isnan(observed - expected))
        kind, index, size = explain(observed, expected, noise.weights, noise.basis, self._network)
        if kind == FLOW:
            return Diagnosis(self._flows[index], size, "flow", None)
        if kind == FAN_IN:
            return Diagnosis(f"*>{self._routers[index]}", size, "fan-in", self._routers[index])
        if kind == OUTAGE:
            return Diagnosis(f"{self._routers[index]}>*", size, "outage", self._routers[index])
        return None


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    one = np.ones(1)
    Diagnoser(Routing({"a>b": {"a:b": 1.0}}), ["a:b"]).diagnose(2 * one, one, Noise(one, one[:, None]))
