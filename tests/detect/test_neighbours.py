import numpy as np
import pytest

from linklens.detect.neighbours import WindowIndex, similar_windows
from linklens.evaluate.synthetic import abilene_traffic


@pytest.fixture(scope="module")
def traffic():
    return abilene_traffic(weeks=3)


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


def exact_distances(indexed, windows, query):
    spread = 1.4826 * np.median(np.abs(indexed - np.median(indexed, axis=0)), axis=0)
    return np.sqrt((((windows - query) / spread) ** 2).mean(axis=1))


@pytest.mark.parametrize("indexed", [2800, 2500])
def test_a_kept_index_matches_a_full_search_with_or_without_newer_windows(traffic, indexed):
    links, times, values = traffic.table.links, traffic.table.times[:2800], traffic.table.values[:2800]
    index = WindowIndex(links, times[:indexed], values[:indexed])
    same = []
    for query in traffic.table.values[2800:]:
        distances = exact_distances(values[:indexed], values, query)
        similar = index.similar(query, newer=(times[indexed:], values[indexed:]))
        assert similar.compared == 2800
        np.testing.assert_allclose(similar.distances, distances[times.searchsorted(similar.times)])
        same += list(np.isin(similar.times, times[np.argsort(distances)[:5]]))
    assert np.mean(same) > 0.99


def test_the_density_of_an_index_and_newer_windows_is_unbiased(traffic):
    links, times, values = traffic.table.links, traffic.table.times[:1500], traffic.table.values[:1500]
    query, newer = traffic.table.values[1600], (times[1200:], values[1200:])
    answers = [
        WindowIndex(links, times[:1200], values[:1200], seed).similar(query, 1, newer) for seed in range(100)
    ]
    distances = exact_distances(values[:1200], values, query)
    exact = np.exp(-((distances / answers[0].bandwidth) ** 2) / 2).mean()
    estimates = [each.density for each in answers]
    assert abs(np.mean(estimates) - exact) < 3 * np.std(estimates) / 10 < 0.05 * exact


def test_a_link_that_wakes_after_the_build_is_as_far_in_any_unit(traffic):
    links, times, values = traffic.table.links, traffic.table.times[:500], traffic.table.values[:501].copy()
    values[:500, 0] = 0
    bits, octets = (WindowIndex(links, times, each[:-1]).similar(each[-1]) for each in (values, values / 8))
    np.testing.assert_allclose(bits.distances, octets.distances)


def test_an_index_refuses_a_query_without_one_of_its_links():
    links, times, values, query = (
        ["a", "b"],
        np.arange(3),
        np.arange(6.0).reshape(3, 2),
        np.array([2, np.nan]),
    )
    with pytest.raises(ValueError, match="query lacks 1 of the index's links"):
        WindowIndex(links, times, values).similar(query)
    assert WindowIndex(links, times, values, only=np.isfinite(query)).similar(query, 1).times.tolist() == [1]
