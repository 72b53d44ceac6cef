"""When windows close: waiting for lagging shards, but not for silent links or wrong clocks."""

import numpy as np
import pytest

from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.counters.bulk import samples_to_table
from linklens.ingest.samples import Drop
from tests.ingest.feeds import START, Feed, batch, octets, steady

A, B, C = (octets(name) for name in "abc")


def polls(keys, times):
    return [row for key in keys for row in steady(key, times)]


def complete(links, times):
    return pytest.approx({(link, time): 8000 for link in links for time in times})


def test_a_window_closes_as_soon_as_every_series_has_passed_it():
    feed = Feed(Assembler(600)).live(polls([A, B], range(0, 1300, 60)) + steady(C, range(20, 1300, 60)))
    assert feed.closed_at == {0: 621, 600: 1221}


def test_the_first_request_does_not_close_windows_before_other_shards_are_heard():
    feed = Feed(Assembler(600))
    for now, key in [(7200, A), (7206, B), (7212, C)]:
        feed.send(steady(key, range(0, 7260, 60)), now)
    assert feed.wait(7222).cells == complete("abc", range(0, 7200, 600))


def test_a_silent_link_delays_one_window_by_a_poll_and_the_grace():
    feed = Feed(Assembler(600)).live(polls([A, B], range(0, 2500, 60)) + steady(C, range(0, 1150, 60)))
    assert feed.closed_at == {0: 601, 600: 1141 + 60 + 120, 1200: 1801, 1800: 2401}
    assert feed.link("c") == pytest.approx({0: 8000, 600: 8000})


def test_most_links_falling_silent_does_not_stop_the_rest():
    feed = Feed(Assembler(60)).live(steady(A, range(0, 1210, 10)) + polls([B, C], range(0, 310, 10)))
    assert max(now - time - 60 for time, now in feed.closed_at.items()) <= 80
    assert feed.closed_at[1140] == 1201


def test_a_stale_marker_shortens_the_wait():
    feed = Feed(Assembler(1)).live([*polls([A, B], range(60)), *steady(C, range(30)), (C, 30, np.nan)])
    assert feed.closed_at[29] == 30 + 1 + 10


def test_a_link_that_returns_is_waited_for_again():
    rows = polls([A, B], range(0, 3700, 60)) + steady(C, [*range(30, 700, 60), *range(2370, 3700, 60)])
    feed = Feed(Assembler(600)).live(rows)
    assert feed.link("c") == pytest.approx({0: 8000, 2400: 8000, 3000: 8000})
    assert feed.closed_at[3000] == 3631


@pytest.mark.parametrize("missed", [0, 2])
def test_a_series_that_was_replaced_is_not_waited_for(missed):
    renumbered = steady(octets("c", origin="new ifIndex"), range(1080 + 60 * missed, 1900, 60))
    feed = Feed(Assembler(600)).live(
        polls([A, B], range(0, 1900, 60)) + steady(C, range(0, 1080, 60)) + renumbered
    )
    assert feed.closed_at == {0: 601, 600: 1201, 1200: 1801}
    assert feed.cells == complete("abc", [0, 600, 1200])


def test_a_dead_poller_makes_no_windows():
    feed = Feed(Assembler(600)).live(polls([A, B, C], range(0, 1700, 60))).wait()
    assert feed.cells == complete("abc", [0, 600])
    assert feed.assembler.deadline is None


def test_slow_polls_are_waited_for_beside_fast_ones():
    feed = Feed(Assembler(60)).live(polls([A, B], range(0, 3010, 15)) + steady(C, range(0, 3010, 300)))
    assert [feed.link("c").get(time) for time in range(300, 3000, 60)] == pytest.approx([8000] * 45)


def test_a_clock_that_runs_ahead_closes_nothing_early():
    feed = Feed(Assembler(10))
    for time in range(0, 610, 10):
        feed.send(steady(A, [time]) + polls([B, C], [time + 280]), time + 1)
    feed.wait()
    assert feed.link("a") == pytest.approx(dict.fromkeys(range(0, 600, 10), 8000))
    assert all(now >= time + 10 for time, now in feed.closed_at.items())


def test_one_series_in_the_present_does_not_close_a_slow_replay_of_the_past():
    feed, year = Feed(Assembler(60)), 365 * 86400
    for time in range(0, 1260, 60):
        feed.send(polls([A, B], [time]) + steady(C, [year + time]), year + time + 1)
    assert feed.wait().cells == complete("ab", range(0, 1200, 60))


def test_a_clock_that_runs_behind_holds_windows_only_at_first():
    feed = Feed(Assembler(60))
    for time in range(0, 1860, 60):
        feed.send(polls([A, B], [time]) + steady(C, [time - 3600]), time + 1)
    assert all(feed.closed_at[time] == time + 61 for time in range(600, 1800, 60))
    assert feed.assembler.dropped[Drop.LATE] > 20


def test_a_clock_that_was_never_set_does_not_date_the_first_window():
    feed = Feed(Assembler(60))
    for time in range(0, 600, 10):
        feed.send(polls([A, B], [time]) + steady(C, [time - 10**8], base=1e12), time + 1)
    assert feed.cells == complete("ab", range(0, 540, 60))
    assert feed.assembler.dropped == {Drop.LATE: 60}


def test_a_link_that_is_dead_before_an_outage_does_not_hold_the_catch_up():
    feed = Feed(Assembler(600)).live(polls([A, B], range(0, 1300, 60)) + steady(C, range(0, 300, 60)))
    feed.send(polls([A, B], range(1320, 8460, 60)), 8401)
    assert feed.closed_at[7800] == 8401


def test_a_silent_link_does_not_hold_a_long_fast_replay():
    feed, wall = Feed(Assembler(600)), 10**6
    for step in range(1000):
        feed.send(polls([A, B, C] if step < 5 else [A, B], [60 * step]), wall + step)
    assert feed.closed_at[58_800] == wall + 990


def test_an_outage_that_starts_at_a_window_edge_loses_nothing():
    feed = Feed(Assembler(600)).live(polls([A, B], range(0, 1260, 60)) + steady(C, range(30, 1200, 60)))
    feed.send(polls([A, B], range(1260, 8460, 60)), 8400).send(steady(C, range(1230, 8460, 60)), 8440)
    assert feed.cells == complete("abc", range(0, 8400, 600))


@pytest.mark.parametrize("pattern", ["random", "one after another", "one slow"])
def test_a_two_hour_catch_up_from_fifty_shards_gives_the_windows_of_order(pattern):
    random = np.random.default_rng(1)
    shards = []
    for shard in range(50):
        times = (np.arange(0, 9060, 60) + random.uniform(0, 50) + random.uniform(0, 5, 151)).round(3)
        counter = np.cumsum(random.uniform(1e6, 2e6, 151))
        shards.append([(octets(f"link {shard}"), *reading) for reading in zip(times, counter, strict=True)])
    feed = Feed(Assembler(600)).live([row for shard in shards for row in shard[:30]])
    requests = [(shard, part) for shard in range(50) for part in range(30, 151, 11)]
    if pattern != "one after another":
        turns = np.sort(random.uniform(size=(50, 11)), axis=1)
        turns[0] *= 3 if pattern == "one slow" else 1
        requests = [requests[i] for i in np.argsort(turns.ravel())]
    now = 9100
    for number, (shard, part) in enumerate(requests):
        now += 45 if pattern == "one slow" and number > 540 else 1
        feed.send(shards[shard][part : part + 11], now)
    table, _ = samples_to_table(batch([row for shard in shards for row in shard]), 600)
    expected = {
        (link, time - START): value
        for time, row in zip(table.times, table.values, strict=True)
        for link, value in zip(table.links, row, strict=True)
    }
    assert len(expected) == 50 * 15
    assert feed.cells == pytest.approx(expected)
    assert not feed.assembler.dropped
