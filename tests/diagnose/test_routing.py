import csv
import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import floyd_warshall

from linklens.diagnose import routing as routing_module
from linklens.diagnose.routing import Routing, endpoints
from linklens.evaluate.datasets.abilene import LINKS, abilene_routing
from tests.support import shared


def both_ways(*trunks):
    return [(a, b, weight, f"{a}:{b}") for x, y, weight in trunks for a, b in ((x, y), (y, x))]


def test_shortest_paths_give_the_published_abilene_routing():
    folder = shared("data/abilene-may")
    with (folder / "routing.csv").open() as file:
        published = Routing.from_pairs((row["flow"], row["link"]) for row in csv.DictReader(file))
    with (folder / "traffic.csv").open() as file:
        header = next(csv.reader(file))
    assert abilene_routing().shares == published.shares
    assert tuple(header[1:]) == LINKS


def test_equal_cost_paths_split_at_each_hop():
    # Three paths of cost 3 lead from a to z, but a has only two next hops.
    edges = both_ways(
        ("a", "b", 1),
        ("a", "c", 1),
        ("b", "d", 1),
        ("b", "e", 1),
        ("d", "z", 1),
        ("e", "z", 1),
        ("c", "z", 2),
    )
    assert Routing.from_topology(edges).shares["a>z"] == {
        **dict.fromkeys(["a:b", "a:c", "c:z"], 0.5),
        **dict.fromkeys(["b:d", "b:e", "d:z", "e:z"], 0.25),
    }


def test_parallel_links_and_fractional_weights_count_as_equal():
    edges = [("a", "b", 0.1, "x"), ("b", "c", 0.2, "y"), ("a", "c", 0.3, "z1"), ("a", "c", 0.3, "z2")]
    shares = Routing.from_topology(edges).shares
    assert shares["a>c"] == pytest.approx(dict.fromkeys(["x", "y", "z1", "z2"], 1 / 3))
    assert set(shares) == {"a>b", "b>c", "a>c"}


def test_flows_are_conserved_and_shortest_on_a_random_graph():
    random = np.random.default_rng(0)
    weights = random.integers(1, 4, (25, 25)) * (random.random((25, 25)) < 0.2) * (1 - np.eye(25))
    edges = [(f"r{a}", f"r{b}", weights[a, b], f"{a}:{b}") for a, b in np.argwhere(weights)]
    distances = floyd_warshall(weights)
    shares = Routing.from_topology(edges).shares
    assert len(shares) == np.isfinite(distances).sum() - 25
    for flow, path in shares.items():
        source, target = (int(router[1:]) for router in endpoints(flow))
        balance, cost = np.zeros(25), 0
        for link, share in path.items():
            a, b = map(int, link.split(":"))
            balance[[a, b]] += -share, share
            cost += share * weights[a, b]
        np.testing.assert_allclose(balance, np.eye(25)[target] - np.eye(25)[source], atol=1e-12)
        assert cost == pytest.approx(distances[source, target])


def test_order_does_not_matter_and_shares_are_a_copy():
    routing = Routing({"b>a": {"y": 1, "x": 0.5}, "a>b": {"z": 1}})
    assert routing == Routing({"a>b": {"z": 1}, "b>a": {"x": 0.5, "y": 1}})
    assert routing != Routing({"a>b": {"z": 1}, "b>a": {"x": 1, "y": 1}})
    routing.shares["a>b"]["z"] = 0.1
    assert routing.matrix(["z", "other", "x"]).tolist() == [[1, 0, 0], [0, 0, 0.5]]


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({}, "no flows"),
        ({"f": {}}, "at least one link"),
        ({"": {"x": 1}}, "empty name"),
        *(({"f": {"x": share}}, "above 0 and at most 1") for share in (0, -1, 1.5, float("nan"))),
    ],
)
def test_bad_shares_are_refused(shares, message):
    with pytest.raises(ValueError, match=message):
        Routing(shares)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("a", "b", 0, "x")], "weight 0"),
        ([("a", "b", float("nan"), "x")], "weight nan"),
        ([("a>", "b", 1, "x")], "without '>'"),
        ([("a", "b", 1, "x"), ("b", "a", 1, "x")], "appears twice"),
        (both_ways(*((f"r{a}", f"r{b}", 1) for a, b in itertools.pairwise(range(501)))), "501 routers"),
    ],
)
def test_bad_topologies_are_refused(edges, message):
    with pytest.raises(ValueError, match=message):
        Routing.from_topology(edges)


def test_a_routing_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(routing_module, "MAX_ENTRIES", 100)
    with pytest.raises(ValueError, match="more than 100 pairs"):
        abilene_routing()
