import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from linklens.ingest.counters import assembler as assembler_module
from linklens.ingest.counters import series_table
from linklens.ingest.counters.assembler import Assembler
from linklens.ingest.counters.bulk import samples_to_table
from linklens.ingest.samples import Drop, key_link, series_key
from linklens.store.arrays import pack
from tests.ingest.feeds import START, Feed, batch, octets, steady

A, B = octets("a"), octets("b")
NOW = 10**6
KEYS = [A, octets("a", origin="second server"), B, octets("c", bits=32), series_key("d", "gauge")]
seeds = st.integers(0, 2**32)
window_lengths = st.sampled_from([8, 60, 600])


def troubled_series(random):
    """Rows by series, with uneven polls, missed polls, resets, garbled readings and stale markers."""
    series, traffic = [], {}
    for key in KEYS:
        steps = random.uniform(40, 80, 60) * random.choice([1, 3, 12], 60, p=[0.92, 0.05, 0.03])
        times = np.cumsum(steps).round(3)
        rises = random.uniform(0, 1e9, 60) * random.choice([0, 1, 20], 60, p=[0.1, 0.85, 0.05])
        # The two servers of a pair read one counter. Which of them sees it stop first depends on the close.
        rises += 1e6 * (key_link(key) == "a")
        *counter, reboot = traffic.setdefault(
            key_link(key), (times, np.cumsum(rises), random.choice(times[12:]))
        )
        values = np.interp(times, *counter) - np.interp(reboot, *counter) * (times >= reboot)
        values = values % 2**32 if key is KEYS[3] else values
        # A pair must first show that it is one, and how long that is waited for depends on the arrivals.
        values[random.integers(12 if key_link(key) == "a" else 1, 60, 3)] = [1e15, 0, np.nan]
        series.append([(key, time, value) for time, value in zip(times, values, strict=True)])
    return series


def requests_of(series, random):
    """Deal the rows into requests, in order within a series only, and repeat some requests."""
    # The first request introduces every series, as a feed that has been running would have.
    requests, queues = [[rows[0] for rows in series]], [rows[1:] for rows in series]
    while any(queues):
        request = []
        for shard in random.permutation(len(queues))[: random.integers(1, 4)]:
            size = random.integers(1, 12)
            request, queues[shard] = request + queues[shard][:size], queues[shard][size:]
        requests.append(request)
        if random.random() < 0.3:
            requests.append(requests[random.integers(len(requests))])
    return requests


def deliver(requests, window, between=lambda feed: None):
    feed = Feed(Assembler(window, grace_seconds=3600))
    for number, request in enumerate(requests):
        between(feed.send(request, NOW + 11 * number))
    return feed.wait()


def in_bulk(series, window, closed):
    table, _ = samples_to_table(batch([row for rows in series for row in rows]), window)
    rows, columns = np.nonzero(~np.isnan(table.values) & (table.times - START <= max(closed))[:, None])
    return {
        (table.links[c], table.times[r] - START): table.values[r, c]
        for r, c in zip(rows, columns, strict=True)
    }


@given(seeds, window_lengths)
def test_order_across_series_duplicates_and_batching_never_change_the_windows(seed, window):
    random = np.random.default_rng(seed)
    series = troubled_series(random)
    at_once = deliver([[row for rows in series for row in rows]], window)
    piecemeal = deliver(requests_of(series, random), window)
    assert len(at_once.cells) > 5
    assert piecemeal.cells == pytest.approx(at_once.cells, rel=1e-12)
    for feed in (piecemeal, at_once):
        # Whether the other server is seen to cover for a stall depends on what is still buffered.
        feed.assembler.dropped[Drop.STALLED] += feed.assembler.dropped.pop(Drop.SUPERSEDED, 0)
        del feed.assembler.dropped[Drop.DUPLICATE], feed.assembler.dropped[Drop.LATE]
    assert piecemeal.assembler.dropped == at_once.assembler.dropped


@given(seeds, window_lengths)
def test_counters_give_the_same_windows_live_and_in_bulk(seed, window):
    random = np.random.default_rng(seed)
    series = troubled_series(random)[:-1]
    live = deliver(requests_of(series, random), window)
    assert live.cells == pytest.approx(in_bulk(series, window, live.closed_at), rel=1e-12)


@given(seeds, window_lengths)
def test_saving_and_restoring_anywhere_changes_nothing(seed, window):
    random = np.random.default_rng(seed)
    requests = requests_of(troubled_series(random), random)

    def restore(feed):
        if random.random() < 0.5:
            feed.assembler = Assembler.from_arrays(feed.assembler.to_arrays())

    plain, restored = deliver(requests, window), deliver(requests, window, restore)
    assert (restored.cells, restored.closed_at) == (plain.cells, plain.closed_at)
    assert restored.assembler.dropped == plain.assembler.dropped


@given(
    st.lists(st.tuples(st.integers(30, 90), st.integers(1, 10**11)), min_size=2, max_size=60),
    window_lengths,
    seeds,
)
def test_bytes_are_conserved(polls, window, seed):
    times, counter = np.cumsum([(0, 2**40), *polls], axis=0).T
    rows = [(A, time, value) for time, value in zip(times.tolist(), counter.tolist(), strict=True)]
    assume(Drop.CLOCK_STEP not in samples_to_table(batch(rows), window)[1])
    feed = deliver(requests_of([rows], np.random.default_rng(seed)), window)
    values, edges = feed.link("a"), np.arange(0, times[-1] + 1, window)
    assert list(values) == edges[:-1].tolist()
    sent = np.cumsum([0, *values.values()]) * window / 8
    assert sent == pytest.approx(np.interp(edges, times, counter - 2**40), rel=1e-9, abs=1e-3)


def test_the_saved_state_and_the_batches_since_rebuild_the_assembler():
    running = Feed(Assembler(600)).live(steady(A, range(0, 700, 60))).assembler
    rebuilt = Assembler.from_arrays(running.to_arrays())
    for time in range(720, 1260, 60):
        samples = batch([*steady(A, [time]), (B, time, -1)])
        running.add(samples, START + time)
        rebuilt.add(samples, START + time)
    assert pack(rebuilt.to_arrays()) == pack(running.to_arrays())
    assert rebuilt.close(START + 1300).values.tolist() == [[pytest.approx(8000)]]


def test_drops_are_counted_by_reason():
    feed = Feed(Assembler(60)).live(steady(A, range(0, 660, 60)))
    rows = [*steady(A, [540, 1000]), *steady(B, [30]), (A, 610, 1e31), (A, -START - 1, 5)]
    samples = batch(rows)
    samples.dropped[Drop.BAD_LINE] = 3
    feed.assembler.add(samples, START + 610)
    expected = {Drop.DUPLICATE: 1, Drop.FUTURE: 1, Drop.LATE: 1, Drop.OUT_OF_RANGE: 2, Drop.BAD_LINE: 3}
    assert feed.assembler.dropped == expected


def test_every_reason_is_explained():
    assert all(reason.explanation for reason in Drop)


def test_links_past_the_limit_are_dropped():
    keys = [octets(f"link {number}") for number in range(20_001)]
    assembler = Assembler(60, grace_seconds=0)
    assembler.add(batch([row for key in keys for row in steady(key, [0, 30, 60])]), START + 60)
    assert assembler.close(START + 60).values.shape == (1, 20_000)
    assert assembler.dropped == {Drop.TOO_MANY_LINKS: 3}


def test_links_that_are_long_gone_make_room_for_new_ones(monkeypatch):
    monkeypatch.setattr(series_table, "MAX_LINKS", 2)
    day, new = 86400, octets("new")
    rows = steady(B, [0, 3600]) + steady(A, range(0, 2 * day, 3600)) + steady(new, range(0, 2 * day, 3600))
    feed = Feed(Assembler(3600)).live(rows)
    assert day < min(feed.link("new")) < 1.2 * day
    assert feed.link("a") == pytest.approx(dict.fromkeys(range(0, 2 * day - 3600, 3600), 8000))


def test_a_long_window_is_summed_up_as_it_goes(monkeypatch):
    monkeypatch.setattr(assembler_module, "_FOLD_FROM", 2000)
    counter = np.cumsum(np.random.default_rng(0).uniform(0, 1e6, 2881))
    feed, sizes = Feed(Assembler(86400)), []
    for part in np.array_split(np.arange(2881), 100):
        feed.send([(A, 60 * poll, counter[poll]) for poll in part.tolist()], 60 * part.tolist()[-1])
        feed.assembler = Assembler.from_arrays(state := feed.assembler.to_arrays())
        sizes.append(len(pack(state)))
    assert list(feed.link("a").values()) == pytest.approx(np.diff(counter[::1440]) * 8 / 86400)
    assert max(sizes[-30:]) < 20 * 700


def test_a_full_buffer_stops_waiting(monkeypatch):
    monkeypatch.setattr(assembler_module, "MAX_BUFFERED_SAMPLES", 1000)
    feed = Feed(Assembler(60)).send(steady(B, [0]), NOW)
    for start in range(0, 300_000, 6000):
        feed.send(steady(A, range(start, start + 6000, 60)), NOW)
        assert len(pack(feed.assembler.to_arrays())) < 20 * 1200
    assert feed.wait().link("a").items() >= dict.fromkeys(range(0, 240_000, 60), 8000).items()


def test_a_large_backlog_comes_out_in_bounded_tables(monkeypatch):
    monkeypatch.setattr(assembler_module, "MAX_CELLS_PER_CLOSE", 500)
    assembler = Assembler(1, grace_seconds=0)
    assembler.add(batch(steady(A, [0, 300, 600]) + steady(B, [0, 300, 600])), START + NOW)
    tables = [assembler.close(START + NOW) for _ in range(3)]
    assert [len(table.times) for table in tables] == [250, 250, 100]
    assert np.concatenate([table.values for table in tables]) == pytest.approx(np.full((600, 2), 8000))
    assert not assembler.ready(START + NOW)
