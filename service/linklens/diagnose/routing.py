"""Which links each origin-destination flow crosses, and with what share of its traffic."""

from __future__ import annotations

import heapq
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linklens.arrays import Floats, Integers

# Flows grow with the square of the routers. These limits keep a routing to seconds and megabytes.
MAX_ROUTERS = 500
MAX_ENTRIES = 4_000_000
# Fractional weights make equal paths differ by rounding.
EQUAL_COST_TOLERANCE = 1e-12


class Edge(NamedTuple):
    source: str
    target: str
    weight: float
    link: str


class Routing:
    """An immutable sparse matrix of flows by links, both known by name and sorted by it.

    Flow `flows[i]` puts the shares `entry_shares[starts[i]:starts[i + 1]]` of its traffic on the links
    whose positions in `links` are the same slice of `entry_links`. Flows named `FROM>TO` also tell the
    diagnosis which routers they join.
    """

    def __init__(self, shares: Mapping[str, Mapping[str, float]]) -> None:
        self._fill(shares.items())

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> Routing:
        """Each (flow, link) says that the whole flow crosses the link."""
        shares: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for flow, link in pairs:
            shares[flow][link] = 1.0
        return cls(shares)

    @classmethod
    def from_topology(cls, edges: Iterable[tuple[str, str, float, str]]) -> Routing:
        """Shortest paths over directed edges (from router, to router, IGP weight, link name).

        Each router splits traffic evenly over its equal-cost next links, as OSPF and IS-IS do. An edge
        from a router to itself carries that router's local flow and nothing else.
        """
        routing = cls.__new__(cls)
        routing._fill(_shortest_paths(_checked_edges(edges)))
        return routing

    @property
    def shares(self) -> dict[str, dict[str, float]]:
        """A copy of the matrix as {flow: {link: share}}."""
        names = [self.links[position] for position in self.entry_links.tolist()]
        shares, starts = self.entry_shares.tolist(), self.starts.tolist()
        return {
            flow: dict(zip(names[start:end], shares[start:end], strict=True))
            for flow, start, end in zip(self.flows, starts, starts[1:], strict=False)
        }

    def matrix(self, links: Sequence[str]) -> Floats:
        """The dense shares [flows, links] for the given columns, so that link loads = flows @ matrix."""
        dense = np.zeros((len(self.flows), len(links)))
        flows, columns, shares = self.entries(links)
        dense[flows, columns] = shares
        return dense

    def entries(self, links: Sequence[str]) -> tuple[Integers, Integers, Floats]:
        """The flow, the position in `links` and the share of each entry on those links, in flow order."""
        positions = {link: position for position, link in enumerate(links)}
        columns = np.array([positions.get(link, -1) for link in self.links])[self.entry_links]
        flows = np.repeat(np.arange(len(self.flows)), np.diff(self.starts))
        wanted = columns >= 0
        return flows[wanted], columns[wanted], self.entry_shares[wanted]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Routing)
            and (self.flows, self.links) == (other.flows, other.links)
            and np.array_equal(self.starts, other.starts)
            and np.array_equal(self.entry_links, other.entry_links)
            and np.array_equal(self.entry_shares, other.entry_shares)
        )

    def __hash__(self) -> int:
        return hash((self.flows, self.links))

    def __repr__(self) -> str:
        return f"Routing({len(self.flows)} flows over {len(self.links)} links)"

    def _fill(self, paths: Iterable[tuple[str, Mapping[str, float]]]) -> None:
        flows: list[str] = []
        link_numbers: dict[str, int] = {}
        lengths, links, shares = array("q"), array("q"), array("d")
        for flow, path in paths:
            _check_path(flow, path)
            flows.append(flow)
            lengths.append(len(path))
            links.extend([link_numbers.setdefault(link, len(link_numbers)) for link in path])
            shares.extend(path.values())
            if len(shares) > MAX_ENTRIES:
                raise ValueError(
                    f"routing: more than {MAX_ENTRIES:,} pairs of flow and link; keep only the core routers"
                )
        if not flows:
            raise ValueError("routing: there are no flows; give at least one flow and a link that it crosses")
        self.flows, flow_ranks = _sorted_with_ranks(flows)
        self.links, link_ranks = _sorted_with_ranks(list(link_numbers))
        entry_flows, entry_links = np.repeat(flow_ranks, lengths), link_ranks[np.asarray(links)]
        order = np.argsort(entry_flows * len(self.links) + entry_links)
        self.starts = np.searchsorted(entry_flows[order], np.arange(len(flows) + 1))
        self.entry_links = entry_links[order]
        self.entry_shares = np.asarray(shares)[order]
        for column in (self.starts, self.entry_links, self.entry_shares):
            column.flags.writeable = False


def endpoints(flow: str) -> tuple[str, str] | None:
    """The two routers of a flow named FROM>TO."""
    source, _, target = flow.partition(">")
    return (source, target) if source and target and ">" not in target else None


def _sorted_with_ranks(names: list[str]) -> tuple[tuple[str, ...], Integers]:
    order = sorted(range(len(names)), key=names.__getitem__)
    return tuple(names[position] for position in order), np.argsort(order)


def _check_path(flow: str, path: Mapping[str, float]) -> None:
    if not flow:
        raise ValueError("routing: a flow has an empty name; name flows FROM>TO")
    if not path or "" in path:
        raise ValueError(f"routing: flow {flow!r} must cross at least one link, and each needs a name")
    for link, share in path.items():
        if not 0 < share <= 1:
            raise ValueError(
                f"routing: flow {flow!r} has share {share!r} on link {link!r}; "
                "a share must be above 0 and at most 1"
            )


def _checked_edges(edges: Iterable[tuple[str, str, float, str]]) -> list[Edge]:
    by_link: dict[str, Edge] = {}
    for edge in map(Edge._make, edges):
        for router in (edge.source, edge.target):
            if not router or ">" in router:
                raise ValueError(
                    f"topology: router {router!r} of link {edge.link!r} needs a name without '>', "
                    "which separates the ends of a flow"
                )
        if not 0 < edge.weight < math.inf:
            raise ValueError(
                f"topology: link {edge.link!r} has weight {edge.weight!r}; it must be finite and above 0"
            )
        if by_link.setdefault(edge.link, edge) != edge:
            raise ValueError(
                f"topology: link {edge.link!r} appears twice with other routers or another weight; "
                "give each direction its own name"
            )
    routers = {router for edge in by_link.values() for router in (edge.source, edge.target)}
    if len(routers) > MAX_ROUTERS:
        raise ValueError(
            f"topology: {len(routers)} routers, but at most {MAX_ROUTERS} are allowed; keep only the core"
        )
    return sorted(by_link.values())


def _shortest_paths(edges: list[Edge]) -> Iterator[tuple[str, dict[str, float]]]:
    incoming: defaultdict[str, list[Edge]] = defaultdict(list)
    outgoing: defaultdict[str, list[Edge]] = defaultdict(list)
    local: defaultdict[str, list[str]] = defaultdict(list)
    for edge in edges:
        if edge.source == edge.target:
            local[edge.source].append(edge.link)
        else:
            incoming[edge.target].append(edge)
            outgoing[edge.source].append(edge)
    for router, links in local.items():
        yield f"{router}>{router}", dict.fromkeys(links, 1 / len(links))
    for target in list(incoming):
        distances = _distances_to(target, incoming)
        paths: dict[str, dict[str, float]] = {target: {}}
        # Nearest first, so the path onward from each next hop is already known.
        for source in list(distances)[1:]:
            longest = distances[source] * (1 + EQUAL_COST_TOLERANCE)
            hops = [
                edge
                for edge in outgoing[source]
                if edge.target in paths and distances[edge.target] + edge.weight <= longest
            ]
            paths[source] = _split_evenly(hops, paths)
            yield f"{source}>{target}", paths[source]


def _distances_to(target: str, incoming: Mapping[str, list[Edge]]) -> dict[str, float]:
    """Dijkstra's algorithm along reversed edges. The result is in order of distance."""
    distances: dict[str, float] = {}
    frontier = [(0.0, target)]
    while frontier:
        distance, router = heapq.heappop(frontier)
        if router not in distances:
            distances[router] = distance
            for edge in incoming.get(router, ()):
                if edge.source not in distances:
                    heapq.heappush(frontier, (distance + edge.weight, edge.source))
    return distances


def _split_evenly(hops: list[Edge], onward: Mapping[str, dict[str, float]]) -> dict[str, float]:
    # Summing before dividing keeps a share from rounding to above one.
    total = onward[hops[0].target] | {hop.link: 1.0 for hop in hops}
    if len(hops) == 1:
        return total
    for hop in hops[1:]:
        for link, share in onward[hop.target].items():
            total[link] = total.get(link, 0.0) + share
    return {link: share / len(hops) for link, share in total.items()}
