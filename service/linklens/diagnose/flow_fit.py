"""The compiled fits behind a diagnosis: one flow, or all flows to or from one router.

Notation: a is a flow's path over the links and x the window's change, both divided by each link's scale.
The inverse covariance of x is W = I − B·Bᵀ. A fit's gain is how much it takes off xᵀWx.
"""

import math
from typing import NamedTuple

import numpy as np

from linklens.arrays import Flags, Floats, Integers
from linklens.compiled import dot, entry, step

NOTHING, FLOW, FAN_IN, OUTAGE = range(4)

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


class Terms(NamedTuple):
    """The scaled paths in sparse rows, and for each flow aᵀWx, aᵀWa and Bᵀa. `total` is xᵀWx.

    A flow that the known links cannot show has an infinite norm, so it gains nothing.
    """

    starts: Integers
    links: Integers
    loads: Floats
    matches: Floats
    norms: Floats
    shadows: Floats
    total: float
    width: int
    known: int


class Groups(NamedTuple):
    """Each flow's router and its likely part in a change there, which routers may be blamed, and the sign."""

    routers: Integers
    pattern: Floats
    possible: Flags
    sign: float


class Network(NamedTuple):
    """The routing over the watched links. No router is -1."""

    # The paths in sparse rows.
    starts: Integers
    links: Integers
    shares: Floats
    # By flow: its length, and the router at which it starts.
    hops: Floats
    sources: Integers
    # Rows of (link, from, to), for the links whose ends are known.
    direct: Integers
    # By link: how many flows share it, and the router at which all of them start.
    crowds: Floats
    sole_senders: Integers
    # A flood is first taken to come evenly from all other routers.
    floods: Groups


@entry
def explain(
    observed: Floats, expected: Floats, weights: Floats, basis: Floats, network: Network
) -> tuple[int, int, float]:
    """The kind, the flow or router, and the size of the best explanation. Unknown links have weight 0."""
    router, lost = _dead_router(observed, expected, network.direct, len(network.floods.possible))
    if router >= 0:
        return OUTAGE, router, lost
    terms = _terms(observed, expected, weights, basis, network)
    if not terms.total > 0:
        return NOTHING, 0, 0.0

    kind = FLOW
    index, size, gain = _best_flow(terms, network.hops)
    # One flow is the commonest cause, so its size is free of charge.
    evidence = _evidence(terms, gain, 0.0)
    for group_kind in (FAN_IN, OUTAGE):
        group = network.floods if group_kind == FAN_IN else _outages(observed, expected, network)
        router, group_size, group_gain, group_evidence = _best_group(terms, group)
        if group_evidence > evidence:
            kind, index, size, gain, evidence = group_kind, router, group_size, group_gain, group_evidence

    # The best of many flows explains about twice the logarithm of their number by chance.
    if gain < LEAST_EXPLAINED * terms.total or evidence < 2 * math.log(len(network.hops)) + PARAMETER_COST:
        return NOTHING, 0, 0.0
    return kind, index, size


@step
def _dead_router(observed: Floats, expected: Floats, direct: Integers, routers: int) -> tuple[int, float]:
    """The router with the most links, two at least, that has none left alive, and the traffic it sent.

    Traffic finds other paths round such a router, so no sum of flows on the usual ones would fit.
    """
    dead, alive, lost = np.zeros(routers), np.zeros(routers), np.zeros(routers)
    for cell in range(len(direct)):
        link, source, target = direct[cell, 0], direct[cell, 1], direct[cell, 2]
        if observed[link] < DEAD_SHARE * expected[link]:
            dead[source] += 1
            dead[target] += source != target
            lost[source] += observed[link] - expected[link]
        elif observed[link] > 0:
            alive[source] = alive[target] = 1
    best, most = -1, 1.0
    for router in range(routers):
        if not alive[router] and dead[router] > most and lost[router] < 0:
            best, most = router, dead[router]
    return best, lost[best] if best >= 0 else 0.0


@step
def _terms(observed: Floats, expected: Floats, weights: Floats, basis: Floats, network: Network) -> Terms:
    starts, links, shares = network[:3]
    (width, rank), flows = basis.shape, len(starts) - 1
    change, shadow, known = np.zeros(width), np.zeros(rank), 0
    for link in range(width):
        if weights[link]:
            change[link], known = (observed[link] - expected[link]) * weights[link], known + 1
            _add(shadow, change[link], basis[link])
    loads, matches, norms = np.empty(len(links)), np.zeros(flows), np.zeros(flows)
    shadows = np.zeros((flows, rank))
    for flow in range(flows):
        length = 0.0
        for cell in range(starts[flow], starts[flow + 1]):
            link = links[cell]
            loads[cell] = shares[cell] * weights[link]
            matches[flow] += loads[cell] * change[link]
            length += loads[cell] ** 2
            _add(shadows[flow], loads[cell], basis[link])
        matches[flow] -= dot(shadows[flow], shadow)
        norm = length - dot(shadows[flow], shadows[flow])
        norms[flow] = norm if norm > ROUNDING * length else math.inf
    total = dot(change, change) - dot(shadow, shadow)
    return Terms(starts, links, loads, matches, norms, shadows, total, width, known)


@step
def _best_flow(terms: Terms, hops: Floats) -> tuple[int, float, float]:
    """The flow that gains most, its size and its gain."""
    best, gain, rank = 0, 0.0, 0.0
    for flow in range(len(hops)):
        flow_gain = terms.matches[flow] ** 2 / terms.norms[flow]
        # Of flows that look alike, such as those that differ by a missing link, the shortest wins.
        flow_rank = flow_gain * (1 - 100 * ROUNDING * hops[flow])
        if flow_rank > rank * (1 + ROUNDING):
            best, gain, rank = flow, flow_gain, flow_rank
    return best, terms.matches[best] / terms.norms[best], gain


@step
def _outages(observed: Floats, expected: Floats, network: Network) -> Groups:
    """An outage takes whole flows. Each is first guessed at its fair share of its tightest link."""
    pattern, possible = np.zeros(len(network.hops)), network.floods.possible.copy()
    for flow in range(len(pattern)):
        for link in network.links[network.starts[flow] : network.starts[flow + 1]]:
            fair = expected[link] / network.crowds[link]
            if fair > 0 and not 0 < pattern[flow] < fair:
                pattern[flow] = fair
    for link, sender in enumerate(network.sole_senders):
        # A router that still fills a link with its own traffic is not out.
        if sender >= 0 and observed[link] > expected[link] / 2 > 0:
            possible[sender] = False
    return Groups(network.sources, pattern, possible, -1.0)


@step
def _best_group(terms: Terms, groups: Groups) -> tuple[int, float, float, float]:
    """The router that explains most, with its flows in the pattern or free; its size, gain and evidence."""
    router, factor, gain = _best_pattern(terms, groups)
    if router < 0:
        return router, 0.0, 0.0, -math.inf
    members, sizes = np.empty(len(terms.norms), np.int64), np.empty(len(terms.norms))
    count, patterned_size = 0, 0.0
    for flow in range(len(terms.norms)):
        if groups.routers[flow] == router and terms.norms[flow] < math.inf:
            members[count], sizes[count] = flow, factor * groups.pattern[flow]
            count, patterned_size = count + 1, patterned_size + sizes[count]
    free_gain = _fit_members(terms, members[:count], sizes[:count], groups.sign)
    whole, largest, active = 0.0, 0.0, 0.0
    for size in sizes[:count]:
        whole, largest, active = whole + size, max(largest, abs(size)), active + (size != 0)
    patterned, free = _evidence(terms, gain, 1.0), _evidence(terms, free_gain, active)
    if free > patterned and largest <= LARGEST_MEMBER * abs(whole):
        return router, whole, free_gain, free
    return router, patterned_size, gain, patterned


@step
def _best_pattern(terms: Terms, groups: Groups) -> tuple[int, float, float]:
    """The router whose flows gain most by changing as a multiple of the pattern; the multiple; the gain."""
    routers = len(groups.possible)
    counts, matches = np.zeros(routers), np.zeros(routers)
    trees, shadows = np.zeros((routers, terms.width)), np.zeros((routers, terms.shadows.shape[1]))
    for flow, router in enumerate(groups.routers):
        part = groups.pattern[flow]
        if router >= 0 and part > 0 and groups.possible[router] and terms.norms[flow] < math.inf:
            counts[router] += 1
            matches[router] += part * terms.matches[flow]
            _add(shadows[router], part, terms.shadows[flow])
            for cell in range(terms.starts[flow], terms.starts[flow + 1]):
                trees[router, terms.links[cell]] += part * terms.loads[cell]
    best, factor, gain = -1, 0.0, 0.0
    for router, match in enumerate(matches):
        if counts[router] > 1 and groups.sign * match > 0:
            norm = dot(trees[router], trees[router]) - dot(shadows[router], shadows[router])
            if norm > 0 and match**2 / norm > gain * (1 + ROUNDING):
                best, factor, gain = router, match / norm, match**2 / norm
    return best, factor, gain


@step
def _fit_members(terms: Terms, members: Integers, sizes: Floats, sign: float) -> float:
    """Fits `sizes`, all of one sign, by coordinate descent from their given values. Returns the gain."""
    starts, links, loads, matches, norms, shadows = terms[:6]
    fitted, shadow, matched = np.zeros(terms.width), np.zeros(shadows.shape[1]), 0.0
    for sweep in range(FIT_SWEEPS + 1):
        for member, flow in enumerate(members):
            # The first sweep only lays the given sizes on the links.
            move = sizes[member]
            if sweep:
                slope = matches[flow] + dot(shadows[flow], shadow)
                for cell in range(starts[flow], starts[flow + 1]):
                    slope -= loads[cell] * fitted[links[cell]]
                size = sign * max(sign * (sizes[member] + slope / norms[flow]), 0.0)
                move, sizes[member] = size - sizes[member], size
            matched += move * matches[flow]
            _add(shadow, move, shadows[flow])
            for cell in range(starts[flow], starts[flow + 1]):
                fitted[links[cell]] += move * loads[cell]
    return 2 * matched - dot(fitted, fitted) + dot(shadow, shadow)


@step
def _evidence(terms: Terms, gain: float, parameters: float) -> float:
    """Twice the log-likelihood that a fit wins when the noise level is free, less its parameters' price."""
    return -terms.known * math.log(max(1 - gain / terms.total, 1e-6)) - PARAMETER_COST * parameters


# A loop, because numba's matrix product would load BLAS through SciPy at start-up.
@step
def _add(target: Floats, factor: float, source: Floats) -> None:
    for position in range(len(target)):
        target[position] += factor * source[position]
