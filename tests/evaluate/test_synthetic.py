import itertools

import numpy as np
import pytest
from scipy import stats

from linklens.evaluate import synthetic
from linklens.evaluate.synthetic import abilene_traffic, burst_size, burst_start, daily_cycle


@pytest.fixture(scope="module")
def traffic():
    return abilene_traffic()


def test_the_seed_fixes_the_traffic(traffic):
    assert traffic.table.values.shape == (4032, 41)
    assert traffic.table.values.min() >= 0
    np.testing.assert_array_equal(abilene_traffic().table.values, traffic.table.values)
    assert abilene_traffic(seed=1).planted != traffic.planted


def test_the_last_window_is_over_by_the_given_end():
    assert abilene_traffic(weeks=1, end=1_700_000_123).table.times[-1] == 1_699_999_800 - 600
    with pytest.raises(ValueError, match="weeks is 0"):
        abilene_traffic(weeks=0)


def test_traffic_has_daily_and_weekly_cycles(traffic):
    by_day_and_hour = traffic.table.values[:1008].sum(axis=1).reshape(7, 24, 6).mean(axis=2)
    assert by_day_and_hour[:, 20].mean() > 1.8 * by_day_and_hour[:, 8].mean()
    assert by_day_and_hour[5:].mean() < 0.9 * by_day_and_hour[1:4].mean()


def test_the_truth_matches_what_the_links_carry(traffic):
    table, shares = traffic.table, traffic.routing.shares
    assert {anomaly.kind for anomaly in traffic.planted} == set(synthetic.SCHEDULE)
    assert all(first.end < second.start for first, second in itertools.pairwise(traffic.planted))
    assert len({anomaly.flow for anomaly in traffic.planted if anomaly.kind == "recurring"}) == 2
    for anomaly in traffic.planted:
        during = table.values[(table.times >= anomaly.start) & (table.times < anomaly.end)].mean(axis=0)
        before = table.values[table.times == anomaly.start - 600][0]
        if anomaly.kind == "outage":
            router = anomaly.flow.removesuffix(">*")
            assert during[table.links.index(f"{router}:{router}")] == 0
        elif anomaly.kind != "fan-in":
            path = [table.links.index(link) for link in shares[anomaly.flow]]
            assert (during - before)[path].mean() == pytest.approx(anomaly.size, rel=0.3)


def test_burst_sizes_follow_the_bounded_pareto_law():
    random = np.random.default_rng(0)
    law = stats.truncpareto(1.5, 2e9 / 1.5e8, scale=1.5e8)
    assert stats.kstest([burst_size(random) for _ in range(4000)], law.cdf).pvalue > 0.01


def test_burst_starts_follow_the_daily_cycle():
    random = np.random.default_rng(0)
    hours = np.arange(24) * 3600
    counts = np.bincount([burst_start(hours, random) // 3600 for _ in range(3000)])
    assert stats.chisquare(counts, 3000 * daily_cycle(hours) / daily_cycle(hours).sum()).pvalue > 0.01
    assert stats.chisquare(counts).pvalue < 1e-6
