"""Names the flow, flood or outage behind an alarm, and its size.

Each candidate is fitted to the window's change by generalised least squares under the detector's own
noise model. That extends the flow identification of Lakhina, Crovella and Diot (2004), which is the
case of unit scales and very large factors. Candidates with more free sizes pay for them, as in the
Bayesian information criterion. A window costs (routing entries + links) × factors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numba import njit

from linklens.detect.arrays import Floats, Integers
from linklens.detect.routing import Routing, endpoints

# The price of one more free size, in units of the noise variance that the fit leaves.
PARAMETER_COST = 4.0
# On a wide network a fit can be significant and still say nothing about the alarm.
LEAST_EXPLAINED = 0.1
# Flows from or to a router count as "many" when none of them is more than this share of the change.
LARGEST_MEMBER = 0.6
# A link that carries less than this share of its forecast is down.
DEAD_SHARE = 0.05
FIT_SWEEPS = 12
# Differences below this relative size are rounding, which depends on the order of the links.
ROUNDING = 1e-9

_NOTHING, _FLOW, _FAN_IN, _OUTAGE = range(4)


class Diagnosis(NamedTuple):
    """`flow` is FROM>TO, *>TO for a fan-in or FROM>* for an outage. `size` is signed, in the input's unit."""

    flow: str
    size: float
    kind: Literal["flow", "fan-in", "outage"]
    router: str | None


class Diagnoser:
    """Explains windows whose columns are `links`. Links that the routing does not know explain nothing."""

    def __init__(self, routing: Routing, links: Sequence[str]) -> None:
        self._flows = routing.flows
        ends = [endpoints(flow) for flow in routing.flows]
        self._routers = sorted({router for pair in ends if pair for router in pair})
        numbers = {router: number for number, router in enumerate(self._routers)}
        self._ends = np.array([(numbers[pair[0]], numbers[pair[1]]) if pair else (-1, -1) for pair in ends])

        flows, columns, shares = routing.entries(links)
        self._paths = (np.searchsorted(flows, np.arange(len(ends) + 1)), columns, shares)
        self._hops = np.add.reduceat(routing.entry_shares, routing.starts[:-1])

        # The links of one-hop flows are the only ones whose routers a routing gives away.
        direct = ((self._hops < 1 + ROUNDING) & (self._ends[:, 0] >= 0))[flows]
        self._direct = np.column_stack([columns[direct], self._ends[flows[direct]]])
        self._factors = self._basis = np.empty((0, 0))

    def diagnose(
        self, observed: Floats, expected: Floats, scale: Floats, factors: Floats
    ) -> list[Diagnosis | None]:
        """One diagnosis for each row of `observed` [windows, links], or None where nothing fits.

        `expected` is the forecast made before the window. In calm windows (observed − expected) / scale
        has a covariance proportional to I + factors · factorsᵀ, with `factors` [links, rank].
        NaN marks a link as unknown.
        """
        weights = np.divide(1.0, scale, out=np.full(observed.shape, np.nan), where=scale > 0)
        changes = (observed - expected) * weights
        known = np.isfinite(changes)
        incomplete = ~known.all(axis=1)
        changes[~known] = weights[~known] = 0.0
        if not np.array_equal(factors, self._factors):
            self._factors, self._basis = factors.copy(), _whitening_basis(factors)

        diagnoses = []
        for row in range(len(observed)):
            kind, index, size = _dead_router(observed[row], expected[row], self._direct, len(self._routers))
            if kind == _NOTHING:
                basis = _whitening_basis(factors * known[row, :, None]) if incomplete[row] else self._basis
                kind, index, size = _explain(
                    changes[row], weights[row], basis, *self._paths, self._hops, self._ends
                )
            diagnoses.append(self._named(kind, index, size))
        return diagnoses

    def _named(self, kind: int, index: int, size: float) -> Diagnosis | None:
        if kind == _FLOW:
            return Diagnosis(self._flows[index], size, "flow", None)
        if kind == _FAN_IN:
            return Diagnosis(f"*>{self._routers[index]}", size, "fan-in", self._routers[index])
        if kind == _OUTAGE:
            return Diagnosis(f"{self._routers[index]}>*", size, "outage", self._routers[index])
        return None


def warm_up() -> None:
    """Compiles the kernels, or loads them from the cache."""
    ones = np.ones((1, 1))
    Diagnoser(Routing({"a>b": {"a:b": 1.0}}), ["a:b"]).diagnose(2 * ones, ones, ones, ones)


def _whitening_basis(factors: Floats) -> Floats:
    """B such that the inverse of I + factors · factorsᵀ is I − B · Bᵀ (Woodbury's identity)."""
    root = np.linalg.cholesky(np.eye(factors.shape[1]) + factors.T @ factors)
    return np.ascontiguousarray(np.linalg.solve(root, factors.T).T)


@njit(cache=True, nogil=True)
def _dead_router(
    observed: Floats, expected: Floats, direct: Integers, routers: int
) -> tuple[int, int, float]:
    """The router with the most links, two at least, that has none left alive, and the traffic it sent.

    Traffic finds other paths round such a router, so no sum of flows on the usual ones would fit.
    """
    dead, alive, lost = np.zeros(routers), np.zeros(routers), np.zeros(routers)
    for entry in range(len(direct)):
        link, source, target = direct[entry, 0], direct[entry, 1], direct[entry, 2]
        if observed[link] < DEAD_SHARE * expected[link]:
            dead[source] += 1
            dead[target] += source != target
            lost[source] += observed[link] - expected[link]
        elif observed[link] > 0:
            alive[source] = alive[target] = 1
    best = -1
    for router in range(routers):
        if not alive[router] and dead[router] > (dead[best] if best >= 0 else 1):
            best = router
    return (_OUTAGE, best, lost[best]) if best >= 0 else (_NOTHING, 0, 0.0)


@njit(cache=True, nogil=True)
def _explain(
    change: Floats,
    weights: Floats,
    basis: Floats,
    starts: Integers,
    links: Integers,
    shares: Floats,
    hops: Floats,
    ends: Integers,
) -> tuple[int, int, float]:
    """The kind, the flow or router, and the size of the best explanation for one scaled change."""
    known = int(np.count_nonzero(weights))
    whitened = _whiten(change, basis)
    total = _dot(change, whitened)
    if not total > 0:
        return _NOTHING, 0, 0.0
    loads = np.empty(len(links))
    for entry in range(len(links)):
        loads[entry] = shares[entry] * weights[links[entry]]
    paths = (starts, links, loads)
    matches, norms, shadows = _flow_terms(whitened, basis, paths)

    kind, index, size, gain = _FLOW, 0, 0.0, 0.0
    for flow in range(len(norms)):
        # Of flows that look alike, such as those that differ by a missing link, the shortest wins.
        flow_gain = matches[flow] ** 2 / norms[flow] * (1 - 100 * ROUNDING * hops[flow])
        if flow_gain > gain * (1 + ROUNDING):
            index, size, gain = flow, matches[flow] / norms[flow], flow_gain
    evidence = _evidence(gain, total, known, 1)

    for group_kind, side, sign in ((_FAN_IN, 1, 1.0), (_OUTAGE, 0, -1.0)):
        router, even_size, even_gain = _best_router(
            ends, side, sign, matches, norms, shadows, paths, len(change)
        )
        if router < 0:
            continue
        members = np.flatnonzero((ends[:, side] == router) & (norms < math.inf))
        sizes = np.full(len(members), even_size)
        free_gain = _fit_members(members, sizes, sign, matches, norms, shadows, paths, len(change))
        even = _evidence(even_gain, total, known, 1)
        free = _evidence(free_gain, total, known, int(np.count_nonzero(sizes)))
        group_size = sizes.sum() if free > even else even_size * len(members)
        many = free <= even or np.abs(sizes).max() <= LARGEST_MEMBER * abs(group_size)
        if many and max(even, free) > evidence + PARAMETER_COST:
            kind, index, size = group_kind, router, group_size
            gain, evidence = free_gain, max(even, free) - PARAMETER_COST

    # The best of many flows explains about twice the logarithm of their number by chance.
    if gain < LEAST_EXPLAINED * total or evidence < 2 * math.log(len(norms)):
        return _NOTHING, 0, 0.0
    return kind, index, size


@njit(cache=True, nogil=True)
def _evidence(gain: float, total: float, known: int, parameters: int) -> float:
    """Twice the log-likelihood that a fit wins when the noise level is free, less its parameters' price."""
    return -known * math.log(max(1 - gain / total, 1e-6)) - PARAMETER_COST * parameters


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for position in range(len(left)):
        total += left[position] * right[position]
    return total


@njit(cache=True, nogil=True)
def _add(target: Floats, factor: float, source: Floats) -> None:
    for position in range(len(target)):
        target[position] += factor * source[position]


@njit(cache=True, nogil=True)
def _whiten(change: Floats, basis: Floats) -> Floats:
    shadow = np.zeros(basis.shape[1])
    for link in range(len(change)):
        _add(shadow, change[link], basis[link])
    whitened = np.empty(len(change))
    for link in range(len(change)):
        whitened[link] = change[link] - _dot(basis[link], shadow)
    return whitened


@njit(cache=True, nogil=True)
def _flow_terms(
    whitened: Floats, basis: Floats, paths: tuple[Integers, Integers, Floats]
) -> tuple[Floats, Floats, Floats]:
    """For each flow's path a, with W the inverse covariance: aᵀW·change, aᵀWa and Bᵀa.

    A flow that the known links cannot show gets an infinite norm, so it gains nothing.
    """
    starts, links, loads = paths
    flows = len(starts) - 1
    matches, norms, shadows = np.zeros(flows), np.zeros(flows), np.zeros((flows, basis.shape[1]))
    for flow in range(flows):
        length = 0.0
        for entry in range(starts[flow], starts[flow + 1]):
            matches[flow] += loads[entry] * whitened[links[entry]]
            length += loads[entry] ** 2
            _add(shadows[flow], loads[entry], basis[links[entry]])
        norm = length - _dot(shadows[flow], shadows[flow])
        norms[flow] = norm if norm > ROUNDING * length else math.inf
    return matches, norms, shadows


@njit(cache=True, nogil=True)
def _best_router(
    ends: Integers,
    side: int,
    sign: float,
    matches: Floats,
    norms: Floats,
    shadows: Floats,
    paths: tuple[Integers, Integers, Floats],
    width: int,
) -> tuple[int, float, float]:
    """The router whose flows, all changing by one size of the given sign, gain most; that size; the gain."""
    starts, links, loads = paths
    routers = ends.max() + 1
    counts, sums = np.zeros(routers), np.zeros(routers)
    trees, tree_shadows = np.zeros((routers, width)), np.zeros((routers, shadows.shape[1]))
    for flow in range(len(ends)):
        router = ends[flow, side]
        if router >= 0 and norms[flow] < math.inf:
            counts[router] += 1
            sums[router] += matches[flow]
            _add(tree_shadows[router], 1.0, shadows[flow])
            for entry in range(starts[flow], starts[flow + 1]):
                trees[router, links[entry]] += loads[entry]
    best, size, gain = -1, 0.0, 0.0
    for router in range(routers):
        norm = _dot(trees[router], trees[router]) - _dot(tree_shadows[router], tree_shadows[router])
        if (
            counts[router] > 1
            and sign * sums[router] > 0
            and sums[router] ** 2 > norm * gain * (1 + ROUNDING)
            and norm > 0
        ):
            best, size, gain = router, sums[router] / norm, sums[router] ** 2 / norm
    return best, size, gain


@njit(cache=True, nogil=True)
def _fit_members(
    members: Integers,
    sizes: Floats,
    sign: float,
    matches: Floats,
    norms: Floats,
    shadows: Floats,
    paths: tuple[Integers, Integers, Floats],
    width: int,
) -> float:
    """Fits `sizes`, all of one sign, by coordinate descent from their given values. Returns the gain."""
    starts, links, loads = paths
    fitted, shadow = np.zeros(width), np.zeros(shadows.shape[1])
    for sweep in range(FIT_SWEEPS + 1):
        for member, flow in enumerate(members):
            step = sizes[member]
            if sweep:
                slope = matches[flow] + _dot(shadows[flow], shadow)
                for entry in range(starts[flow], starts[flow + 1]):
                    slope -= loads[entry] * fitted[links[entry]]
                size = sign * max(sign * (sizes[member] + slope / norms[flow]), 0.0)
                step, sizes[member] = size - sizes[member], size
            _add(shadow, step, shadows[flow])
            for entry in range(starts[flow], starts[flow + 1]):
                fitted[links[entry]] += step * loads[entry]
    return 2 * _dot(sizes, matches[members]) - _dot(fitted, fitted) + _dot(shadow, shadow)
