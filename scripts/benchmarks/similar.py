"""Similar windows among 20,000 of the reference network, against exact distances in numpy."""

import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import traffic
from benchmarks.results import Row, against, duration, seconds
from benchmarks.servers import service
from linklens.arrays import Floats, Integers
from linklens.detect import neighbours
from linklens.ingest.table import Table

WINDOWS, QUERIES, COUNT, SEEDS = 20_000, 160, 5, 40


class ExactSearch:
    """numpy at its quickest: the points' lengths are kept, so a query is one matrix-vector product."""

    def __init__(self, points: Floats, bandwidth: float) -> None:
        self._points, self._bandwidth = points, bandwidth
        self._squared_lengths = np.einsum("ij,ij->i", points, points)

    def search(self, point: Floats) -> tuple[Integers, float]:
        """The nearest rows, and the density."""
        squares = self._squared_lengths - self._points @ (2 * point) + point @ point
        nearest = np.argpartition(squares, COUNT)[:COUNT]
        density = np.exp(squares * (-0.5 / self._bandwidth**2)).mean()
        return nearest[np.argsort(squares[nearest])], float(density)


def run() -> Iterator[Row]:
    table = traffic.abilene(20).table
    yield from _in_python(table)
    yield from _over_http(table)


def _in_python(table: Table) -> Iterator[Row]:
    neighbours.warm_up()
    build = partial(neighbours.WindowIndex, table.links, table.times[:WINDOWS], table.values[:WINDOWS])
    index, queries = build(), table.values[WINDOWS : WINDOWS + QUERIES]
    exact, points = ExactSearch(index.points, index.bandwidth), [index.point(query) for query in queries]
    ours = seconds(lambda: [index.similar(query, COUNT) for query in queries], 15) / QUERIES
    peer = seconds(lambda: [exact.search(point) for point in points], 15) / QUERIES
    work, numpy = f"Similar windows among {WINDOWS:,}", f"Exact distances in numpy, {duration(peer)}"
    yield against(work, duration(ours), numpy, f"{peer / ours:.1f}×")

    # The queries of one index share its error, so a bias shows only over many seeds.
    answers = [[each.similar(query, COUNT) for query in queries] for each in map(build, range(SEEDS))]
    rows, densities = map(np.array, zip(*map(exact.search, points), strict=True))
    same = np.mean([[each.times for each in seed] for seed in answers] == index.times[rows])
    ratios = np.array([sum(each.density for each in seed) for seed in answers]) / densities.sum()
    found = f"{same:.2%} of the neighbours; {ratios.mean():.3f}× the density, ±{ratios.std():.3f} by seed"
    yield against(f"Its answers, with {SEEDS} seeds", "", "The exact ones", found)

    built = seconds(build, 5)
    repaid = f"Repaid after {built / (peer - ours):,.0f} queries" if ours < peer else "Never repaid"
    yield against("Building the index", duration(built), numpy, repaid)


def _over_http(table: Table) -> Iterator[Row]:
    with service() as server:
        server.fill("default", table, WINDOWS + 1)
        paths = [f"/v1/networks/default/windows/{time}/similar" for time in table.times[WINDOWS::-1][:21]]
        first, *later = (seconds(partial(server.call, "GET", path)) for path in paths)
    again = statistics.median(later)
    yield against("The first query over HTTP", duration(first))
    peer, result = f"The first, {duration(first)}", f"{first / again:.0f}×"
    yield against("A query for a window near it", duration(again), peer, result)
