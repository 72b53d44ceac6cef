"""The Python API beside PySAD, River and scikit-learn."""

from collections.abc import Callable, Iterator
from statistics import median

import numpy as np

from benchmarks import traffic
from benchmarks.results import Row, against, duration, seconds
from benchmarks.traffic import WEEK
from linklens import Detector
from linklens.detect.detector import warm_up
from linklens.detect.numerics.sketch import DensitySketch
from linklens.diagnose.routing import Routing
from linklens.ingest.table import Table

_PEER_WINDOWS, _ROUNDS = 5000, 3


def run() -> Iterator[Row]:
    warm_up()
    year = traffic.abilene(52)
    yield from streaming("A year of 41 links", year.table, year.routing)
    yield from streaming("8 weeks of 1,000 links", traffic.wide(1000, 8 * WEEK), None)
    yield density()


def streaming(name: str, table: Table, routing: Routing | None) -> Iterator[Row]:
    def in_bulk() -> None:
        Detector(table.links, routing=routing).process(table.times, table.values)

    def one_at_a_time() -> None:
        detector = Detector(table.links, routing=routing)
        for time, values in zip(table.times.tolist(), table.values, strict=True):
            _ = detector.update(time, values).alarm

    peers = _peers(table.values[:_PEER_WINDOWS])
    # All take turns, so that a slow spell of the machine falls on both sides of a ratio.
    taken: dict[Callable[[], None], list[float]] = {
        work: [] for work in (*peers.values(), in_bulk, one_at_a_time)
    }
    for work in list(taken) * _ROUNDS:
        taken[work].append(seconds(work))
    costs = {peer: median(taken[work]) / _PEER_WINDOWS for peer, work in peers.items()}
    for work, scoring in ((f"{name}, in bulk", in_bulk), (f"{name}, one at a time", one_at_a_time)):
        ours = median(taken[scoring]) / len(table.times)
        described = "; ".join(f"{peer}, {duration(cost)}" for peer, cost in costs.items())
        ratios = "; ".join(f"{cost / ours:.2f}×" for cost in costs.values())
        yield against(work, f"{duration(ours)} a window", described, ratios)


def _peers(values: np.ndarray) -> dict[str, Callable[[], None]]:
    """Each scores and learns at its default parameters, on input that is prepared beforehand."""
    from pysad.models import LODA
    from river.anomaly import HalfSpaceTrees

    scaled = values / values.max(axis=0)
    records = [dict(enumerate(row)) for row in scaled.tolist()]

    def loda() -> None:
        model = LODA()
        for row in scaled:
            model.fit_score_partial(row)

    def trees() -> None:
        model = HalfSpaceTrees(seed=0)
        for record in records:
            model.score_one(record)
            model.learn_one(record)

    return {"PySAD LODA": loda, "River half-space trees": trees}


def density(points: int = 100_000, queries: int = 1000) -> Row:
    from sklearn.metrics import roc_auc_score
    from sklearn.neighbors import KernelDensity

    table = traffic.abilene(-(-(points + queries) // WEEK)).table
    random = np.random.default_rng(0)
    scores = random.permutation((table.values - table.values.mean(axis=0)) / table.values.std(axis=0))
    known, asked = scores[:points], scores[points : points + queries]
    # A tenth of the queries are pushed off the data on five links, by amounts from hidden to plain.
    is_outlier = np.arange(queries) % 10 == 0
    for row in np.flatnonzero(is_outlier):
        asked[row, random.choice(asked.shape[1], 5, replace=False)] += random.uniform(1, 5)
    exact = KernelDensity(bandwidth="scott").fit(known)
    sketch = DensitySketch(table.links, width=4.0)
    sketch.add(known)
    found = {}
    peer = seconds(lambda: found.update(exact=exact.score_samples(asked))) / queries
    ours = seconds(lambda: found.update(sketch=sketch.density(asked)), repeats=5) / queries
    exact_area, our_area = (roc_auc_score(is_outlier, -found[name]) for name in ("exact", "sketch"))
    return against(
        f"Density among {points:,} points",
        f"{duration(ours)} a query, ROC AUC {our_area:.3f}",
        f"KernelDensity, {duration(peer)}, {exact_area:.3f}",
        f"{peer / ours:,.0f}×",
    )
