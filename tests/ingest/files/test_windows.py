import csv
import gzip
import time
from collections import defaultdict
from datetime import datetime

import numpy as np
import pytest

from linklens.ingest.files import InputError, ReadOptions, read_files
from tests.support import shared

START = 1_700_000_400


def write(path, times, **links):
    rows = zip(
        np.asarray(times).tolist(), *(np.asarray(each).tolist() for each in links.values()), strict=True
    )
    path.write_text("\n".join([",".join(["time", *links]), *(",".join(map(str, row)) for row in rows)]))
    return path


def noisy(count, level=1e6):
    return np.round(level * np.random.default_rng(count).uniform(0.9, 1.1, count))


def real_rows(name):
    with gzip.open(shared(f"data/{name}"), "rt") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("step", "jitter", "window"), [(240, 0, 240), (60, 3, 60), (300, 20, 300), (11, 0, 15)]
)
def test_the_window_follows_the_polls_despite_gaps_and_jitter(tmp_path, step, jitter, window):
    random = np.random.default_rng(0)
    polls = np.flatnonzero(random.random(400) < 0.6)
    times = START // step * step + step * polls + random.integers(-jitter, jitter + 1, len(polls))
    table = read_files([write(tmp_path / "a.csv", times, a=noisy(len(polls)))])
    assert table.window_seconds == window
    assert not (table.times % window).any()


def test_longer_windows_hold_means_and_keep_gaps(tmp_path):
    path = write(tmp_path / "a.csv", START + 300 * np.array([0, 1, 4, 5]), a=[10, 30, 8, 2])
    table = read_files([path], ReadOptions(window_seconds=600))
    assert table.times.tolist() == [START, START + 1200]
    np.testing.assert_allclose(table.values[:, 0], [20, 5])


def test_coarse_rows_are_held_over_shorter_windows_unless_they_hide_the_day(tmp_path):
    path = write(tmp_path / "a.csv", START + 1800 * np.array([0, 1, 3]), a=[10, 30, 8])
    for options in (ReadOptions(window_seconds=600), ReadOptions(longest_window=600)):
        table = read_files([path], options)
        assert ((table.times - START) // 600).tolist() == [0, 1, 2, 3, 4, 5, 9, 10, 11]
        assert table.values[:, 0].tolist() == [10, 10, 10, 30, 30, 30, 8, 8, 8]
    daily = write(tmp_path / "daily.csv", 86_400 * np.arange(19_000, 19_003), a=[10, 30, 8])
    assert read_files([daily]).window_seconds == 86_400
    with pytest.raises(InputError, match="86400 seconds apart cannot fill windows of 600"):
        read_files([daily], ReadOptions(longest_window=600))


def test_nothing_is_held_into_the_future(tmp_path):
    last = int(time.time()) // 600 * 600
    path = write(tmp_path / "a.csv", last + 7200 * np.arange(-2, 1), a=[10, 30, 8])
    assert last <= read_files([path], ReadOptions(window_seconds=600)).times[-1] <= time.time()


@pytest.mark.parametrize("fine", [20, 400])
def test_a_file_that_gets_coarser_with_age_keeps_its_finest_step(tmp_path, fine):
    start = START // 1800 * 1800
    old, new = noisy(100), noisy(fine)
    times = np.r_[start + 1800 * np.arange(-100, 0), start + 300 * np.arange(fine)]
    table = read_files([write(tmp_path / "a.csv", times, a=np.r_[old, new])])
    assert table.times.tolist() == list(range(times[0], times[-1] + 1, 300))
    np.testing.assert_allclose(table.values[:, 0], np.r_[np.repeat(old, 6), new])


def test_where_exports_overlap_the_finer_counts(tmp_path):
    start = START // 1800 * 1800
    write(tmp_path / "month.csv", start + 1800 * np.arange(3), a=[5, 3, 4])
    write(tmp_path / "today.csv", start + 3600 + 600 * np.arange(3), a=[6, 2, 4])
    assert read_files([tmp_path]).values[:, 0].tolist() == [5, 5, 5, 3, 3, 3, 6, 2, 4]


def test_each_link_has_its_own_step(tmp_path):
    minutes, loads = np.arange(1440), noisy(1440)
    links = {
        "fast": loads,
        "slow": np.where(minutes % 5 == 2, 7.0, np.nan),
        "now and then": np.where(np.isin(minutes, [10, 200, 260, 1000]), 3.0, np.nan),
    }
    table = read_files(
        [write(tmp_path / "a.csv", START + 60 * minutes, **links)], ReadOptions(counters=False)
    )
    assert table.window_seconds == 300
    np.testing.assert_allclose(table.values[:, :2], np.c_[loads.reshape(-1, 5).mean(axis=1), np.full(288, 7)])
    assert np.isnan(table.values[:, 2]).mean() > 0.98


def test_files_with_different_steps_merge(tmp_path):
    write(tmp_path / "old.csv", START + 600 * np.arange(3), a=[5, 3, 4])
    write(tmp_path / "new.csv", START + 1800 + 300 * np.arange(4), a=[10, 30, 8, 2], b=[2, 1, 1, 1])
    table = read_files([tmp_path])
    assert (table.links, table.window_seconds) == (("a", "b"), 600)
    np.testing.assert_allclose(table.values.T, [[5, 3, 4, 20, 5], [np.nan, np.nan, np.nan, 1.5, 1]])


@pytest.mark.parametrize("modulus", [2**64, 2**32])
def test_counters_are_recognised_and_become_bits_per_second(tmp_path, modulus):
    sent = noisy(60, 1.5e9)
    counter = np.r_[0, sent.cumsum()] % modulus
    times = START + 300 * np.arange(61)
    write(tmp_path / "first.csv", times[:30], busy=counter[:30], idle=[7] * 30)
    write(tmp_path / "second.csv", times[30:], busy=counter[30:], idle=[7] * 31)
    table = read_files([tmp_path])
    assert (table.times.tolist(), table.unit) == (times[:-1].tolist(), "bit/s")
    np.testing.assert_allclose(table.values, np.c_[sent * 8 / 300, np.zeros(60)])


def test_rates_near_the_32_bit_limit_stay_rates(tmp_path):
    rates = noisy(100, 3.8e9)
    table = read_files([write(tmp_path / "a.csv", START + 300 * np.arange(100), a=rates)])
    np.testing.assert_array_equal(table.values[:, 0], rates)


def test_doubt_about_counters_stops_with_a_remedy(tmp_path):
    times = START + 300 * np.arange(50)
    mixed = write(tmp_path / "mixed.csv", times, octets=noisy(50).cumsum(), rate=noisy(50))
    with pytest.raises(InputError, match="'octets' rises like a counter, but 'rate' does not"):
        read_files([mixed])
    short = write(tmp_path / "short.csv", times[:12], a=np.arange(12) * 300)
    with pytest.raises(InputError, match="too few to tell; give --counters or --rates"):
        read_files([short])
    assert read_files([short], ReadOptions(counters=False)).values[-1, 0] == 3300
    np.testing.assert_allclose(read_files([short], ReadOptions(counters=True)).values, 8)


def test_a_name_that_the_service_would_refuse_is_refused_here(tmp_path):
    with pytest.raises(InputError, match="control characters"):
        read_files([write(tmp_path / "a.csv", [START], **{"a\x1b[0m": [1]})])


def test_cesnet_hosts_run_through_as_they_are():
    rows = real_rows("cesnet-hosts/traffic.csv.gz")
    table = read_files([shared("data/cesnet-hosts")])
    times = [datetime.fromisoformat(row.pop("time")).timestamp() // 600 * 600 for row in rows]
    expected = np.array([[float(cell or "nan") for cell in row.values()] for row in rows])
    filled = ~np.isnan(expected).all(axis=1)
    assert (table.links, table.window_seconds) == (tuple(rows[0]), 600)
    np.testing.assert_array_equal(table.times, np.array(times)[filled])
    np.testing.assert_allclose(table.values, expected[filled], rtol=1e-12)


@pytest.fixture(scope="module")
def router():
    return read_files([shared("data/router-counters/counters.csv.gz")], ReadOptions(window_seconds=60))


def test_router_counters_agree_with_the_routers_own_rates(router):
    own = defaultdict(list)
    for row in real_rows("router-counters/rates.csv.gz"):
        for counter, rate in (("bytes-received", "input-data-rate"), ("bytes-sent", "output-data-rate")):
            own[f"leaf7:{row['interface-name']}:{counter}"].append(float(row[rate]) * 1000)
    assert set(router.links) == set(own)
    means = np.array([np.mean(own[link]) for link in router.links])
    busy = means > 1e7
    assert busy.sum() > 10
    np.testing.assert_allclose(np.nanmean(router.values, axis=0)[busy], means[busy], rtol=0.1)
    assert np.nanmax(router.values) < 100e9
    assert np.isnan(router.values).mean() < 0.02


def test_router_counters_show_the_shutdowns(router):
    with shared("data/router-counters/events.csv").open() as file:
        events = [float(row["timestamp"]) for row in csv.DictReader(file) if row["device"] == "leaf7"]
    sent = router.values[:, router.links.index("leaf7:HundredGigE0/0/0/10:bytes-sent")]
    # The recording ends as the third shutdown begins.
    for down, up in (events[:2], events[2:4]):
        assert sent[(router.times > down + 20) & (router.times + 60 < up)].max() == 0
        assert sent[(router.times > down - 300) & (router.times + 60 < down)].min() > 1e9


def test_error_rates_that_rise_with_the_load_are_no_counter(tmp_path, caplog):
    times = START + 300 * np.arange(1000)
    traffic, rates = write(tmp_path / "traffic.csv", times, a=noisy(1000)), np.zeros(1000)
    rates[-60:] = 690 + 8 * np.arange(60)
    table = read_files([traffic], signals={"errors": write(tmp_path / "errors.csv", times, a=rates)})
    assert table.signals["errors"][:, 0].tolist() == rates.tolist()
    assert not caplog.messages

    counter = 600 * (np.arange(1000) % 700)
    table = read_files([traffic], signals={"errors": write(tmp_path / "errors.csv", times, a=counter)})
    assert np.nanmax(table.signals["errors"]) == 2
    assert [message.split(":")[0] for message in caplog.messages] == [str(tmp_path / "errors.csv")] * 2
