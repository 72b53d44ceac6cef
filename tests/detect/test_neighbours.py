import numpy as np
import pytest

from linklens.detect.neighbours import SamplingTables, similar_windows
from linklens.evaluate.synthetic import abilene_traffic


@pytest.fixture(scope="module")
def traffic():
    return abilene_traffic(weeks=3)


@pytest.mark.parametrize("offset", [0.0, 1.5, 3.0])
def test_the_density_estimate_is_unbiased(offset):
    points = np.random.default_rng(0).normal(size=(300, 4))
    query, bandwidth = np.array([offset, 0, 0, 0]), 0.5
    exact = np.exp(-((points - query) ** 2).sum(axis=1) / (2 * bandwidth**2)).mean()
    estimates, sizes = [], []
    for seed in range(300):
        tables = SamplingTables(points, bandwidth, seed)
        _, distances = tables.sample(query)
        estimates.append(tables.density(distances))
        sizes.append(len(distances))
    error = np.std(estimates) / np.sqrt(len(estimates))
    assert abs(np.mean(estimates) - exact) < 3 * error < 0.2 * exact
    assert np.mean(sizes) < 0.2 * len(points)


def test_points_are_returned_as_often_as_the_formula_says():
    distances = np.array([0.0, 1.0, 1.5, 2.0, 3.0])
    points, returned = np.diag(distances), np.zeros(5)
    for seed in range(500):
        tables = SamplingTables(points, 1.0, seed)
        returned[tables.sample(np.zeros(5))[0]] += 1 / 500
    np.testing.assert_allclose(returned, tables.recall(distances), atol=0.05)


def test_neighbours_and_density_match_a_full_search(traffic):
    table = traffic.table
    for row in (2100, 2555, 3000):
        past, query = table.values[:row], table.values[row]
        everything = table.values[: row + 1]
        spread = 1.4826 * np.median(np.abs(everything - np.median(everything, axis=0)), axis=0)
        distances = np.sqrt((((past - query) / spread) ** 2).mean(axis=1))
        similar = similar_windows(table.links, table.times[:row], past, query)
        assert similar.times.tolist() == table.times[np.argsort(distances)[:5]].tolist()
        np.testing.assert_allclose(similar.distances, np.sort(distances)[:5])
        exact = np.exp(-((distances / similar.bandwidth) ** 2) / 2).mean()
        assert similar.density == pytest.approx(exact, rel=0.3)
        assert similar.sampled < similar.compared / 2


def test_a_burst_finds_its_earlier_twin_despite_gaps(traffic):
    table = traffic.table
    values = table.values[:1008].copy()
    values[[200, 1007], 3:6] += 2e9
    values[:1007][np.random.default_rng(0).random((1007, 41)) < 0.05] = np.nan
    values[500], values[:, 10], values[1007, 20] = np.nan, np.nan, np.nan
    similar = similar_windows(table.links, table.times[:1007], values[:-1], values[-1], count=3)
    assert similar.times[0] == table.times[200]
    assert similar.compared == 1006
    assert similar.density < 1e-4


def test_link_order_and_unit_do_not_matter(traffic):
    links, times, values = traffic.table.links, traffic.table.times[:500], traffic.table.values[:501]
    first = similar_windows(links, times, values[:-1], values[-1])
    second = similar_windows(links[::-1], times, values[:-1, ::-1] / 8, values[-1, ::-1] / 8)
    assert first.times.tolist() == second.times.tolist()
    assert first.density == pytest.approx(second.density)


def test_empty_constant_and_extreme_input():
    times, links = np.arange(3), ["a", "b"]
    assert similar_windows(links, times[:0], np.empty((0, 2)), np.ones(2)).compared == 0
    assert similar_windows(links, times, np.ones((3, 2)), np.full(2, np.nan)).compared == 0
    constant = similar_windows(links, times, np.ones((3, 2)), np.ones(2))
    assert (constant.distances.tolist(), constant.density) == ([0, 0, 0], pytest.approx(1))
    extreme = similar_windows(links, times, np.arange(6.0).reshape(3, 2), np.array([1e30, 0]))
    assert (len(extreme.times), extreme.density) == (3, 0)
    with pytest.raises(ValueError, match="count is 0"):
        similar_windows(links, times, np.ones((3, 2)), np.ones(2), count=0)
