"""What counters do in the field, through the live path and the bulk one."""

import numpy as np
import pytest

from linklens.ingest.samples import Drop, series_key
from tests.ingest.feeds import octets, steady

WIDE, NARROW, GAUGE = octets("a"), octets("a", bits=32), series_key("a", "gauge")
MINUTES = range(0, 1260, 60)


@pytest.fixture
def windows(links):
    """Gives link a's value by window, and the drops."""

    def read(rows, window=60):
        found, dropped = links(rows, window)
        return found.get("a", {}), dropped

    return read


def flat(rate, without=(), times=MINUTES[:-1]):
    return pytest.approx({time: rate for time in times if time not in without})


def changed(rows, change):
    return [(key, time, change(time, value)) for key, time, value in rows]


def test_a_byte_counter_gives_bits_per_second(windows):
    assert windows(steady(WIDE, MINUTES)) == (flat(8000), {})


def test_another_counter_gives_its_own_unit_per_second(windows):
    assert windows(steady(series_key("a", "counter"), MINUTES))[0] == flat(1000)


def test_an_interval_is_shared_between_windows_by_time(windows):
    rows = [(WIDE, 0, 0), (WIDE, 45, 450), (WIDE, 105, 450 + 1200), (WIDE, 120, 450 + 1200 + 450)]
    expected = {0: 8 * (450 + 1200 / 4) / 60, 60: 8 * (1200 * 3 / 4 + 450) / 60}
    assert windows(rows)[0] == pytest.approx(expected)


@pytest.mark.parametrize("base", [1e9, 5e15, 1.5e19])
def test_a_reboot_leaves_one_interval_unknown(windows, base):
    rows = steady(WIDE, range(0, 600, 60), 2**23, base) + steady(
        WIDE, range(600, 1260, 60), 2**23, -590 * 2**20
    )
    assert windows(rows) == (flat(2**23, without=[540]), {Drop.RESET: 1})


def test_a_window_keeps_its_rate_through_a_reboot(windows):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: value if time < 300 else (time - 290) * 1000)
    assert windows(rows, 600)[0] == pytest.approx({0: 8000, 600: 8000})


def test_a_slight_fall_is_not_a_restart_from_zero(windows):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: value - 60_010 * (time >= 600))
    assert windows(rows) == (flat(8000, without=[540]), {Drop.RESET: 1})


@pytest.mark.parametrize("error", [1e7, 1e13, 1e18])
def test_one_garbled_high_reading_is_dropped_and_bridged(windows, error):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: value + error * (time == 600))
    assert windows(rows) == (flat(8000), {Drop.GARBLED: 1})


def test_one_garbled_low_reading_makes_no_spike(windows):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: value * (time != 600))
    assert windows(rows) == (flat(8000, without=[540, 600]), {Drop.RESET: 1, Drop.GARBLED: 1})


def test_several_zero_readings_make_no_spike(windows):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: value * (time not in (600, 660, 720)))
    assert max(windows(rows)[0].values()) == pytest.approx(8000)


@pytest.mark.parametrize("jump_at", [60, 600, 1200])
def test_a_lasting_jump_that_implies_terabits_is_dropped(windows, jump_at):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: value + 2e13 * (time >= jump_at))
    assert windows(rows) == (flat(8000, without=[jump_at - 60]), {Drop.GARBLED: 1})


def test_a_port_that_really_carries_terabits_is_believed(windows):
    assert windows(steady(WIDE, MINUTES, 3e12)) == (flat(3e12), {})


def test_a_flood_of_one_poll_is_kept(windows):
    values, dropped = windows(
        changed(steady(WIDE, MINUTES), lambda time, value: value + 6e11 * (time >= 600))
    )
    assert (values.pop(540), values, dropped) == (pytest.approx(8e10 + 8000), flat(8000, without=[540]), {})


def test_an_idle_link_is_zero_until_it_wakes(windows):
    rows = changed(steady(WIDE, MINUTES), lambda time, _: 1000 * (min(time, 300) + max(time - 900, 0)))
    assert windows(rows)[0] == {time: 0 if 300 <= time < 900 else 8000 for time in MINUTES[:-1]}


@pytest.mark.parametrize(("key", "modulus"), [(NARROW, 2**32), (WIDE, 2**53), (WIDE, 2**64)])
@pytest.mark.parametrize("wrap_at", [30, 630])
def test_one_wrap_gives_the_true_rate(windows, key, modulus, wrap_at):
    rows = [(key, time, (time - wrap_at) * 2**23 % modulus) for time in MINUTES]
    assert windows(rows) == (flat(2**26), {})


def test_a_narrow_counter_may_wrap_at_nearly_every_poll(windows):
    rows = changed(steady(NARROW, range(0, 6300, 300), 1e8, base=0), lambda _, value: value % 2**32)
    assert windows(rows, 300) == (flat(1e8, times=range(0, 6000, 300)), {})


def test_a_flood_that_wraps_a_narrow_counter_at_once_is_kept(windows):
    rows = changed(steady(NARROW, MINUTES), lambda time, value: (value + 6e7 * max(time - 600, 0)) % 2**32)
    assert windows(rows) == (pytest.approx({time: 8000 + 4.8e8 * (time >= 600) for time in MINUTES[:-1]}), {})


@pytest.mark.parametrize("key", [NARROW, series_key("a", "counter")])
def test_two_reboots_running_make_no_spike(windows, key):
    values, dropped = windows(
        [(key, 60 * poll, value) for poll, value in enumerate([600, 660, 720, 50, 20, 80])]
    )
    assert (sorted(values), dropped) == ([0, 60, 240], {Drop.RESET: 2})


def test_a_reboot_of_a_narrow_counter_is_not_a_wrap(windows):
    rows = changed(steady(NARROW, MINUTES), lambda time, value: value if time < 600 else (time - 590) * 1000)
    assert windows(rows) == (flat(8000, without=[540]), {Drop.RESET: 1})


def test_missed_polls_that_could_hide_a_wrap_are_unknown(windows):
    rows = steady(NARROW, [time for time in MINUTES if time not in (600, 660)], 3e8, base=0)
    values, dropped = windows(changed(rows, lambda _, value: value % 2**32))
    assert (values, dropped) == (flat(3e8, without=[540, 600, 660]), {Drop.AMBIGUOUS_WRAP: 1})


def test_a_link_too_fast_for_its_narrow_counter_is_mostly_unknown(windows):
    rates = np.random.default_rng(0).normal(6e8, 6e7, 300)
    counter = np.cumsum(rates * 300 / 8) % 2**32
    values, dropped = windows([(NARROW, 300 * poll, value) for poll, value in enumerate(counter)], 300)
    assert len(values) < 15
    assert dropped[Drop.AMBIGUOUS_WRAP] > 270


def test_the_wide_counter_is_used_when_both_come(windows):
    narrow = changed(steady(NARROW, MINUTES, 1e9), lambda _, value: value % 2**32)
    values, dropped = windows(narrow + steady(WIDE, MINUTES, 1e9))
    assert (values, dropped) == (flat(1e9), {Drop.SUPERSEDED: len(MINUTES)})


def test_two_missed_polls_are_bridged_by_the_real_time(windows):
    assert windows(steady(WIDE, [time for time in MINUTES if time not in (600, 660)])) == (flat(8000), {})


def test_a_long_absence_is_a_gap(windows):
    rows = steady(WIDE, [time for time in MINUTES if not 300 < time < 900])
    assert windows(rows) == (flat(8000, without=range(300, 900)), {Drop.GAP: 1})


def test_a_slower_polling_interval_is_learned(windows):
    values, _ = windows(steady(WIDE, [*range(0, 600, 10), *range(600, 6000, 300)]))
    assert [values[time] for time in range(2400, 5700, 60)] == pytest.approx([8000] * 55)


def test_a_window_that_is_mostly_unknown_is_missing(windows):
    assert list(windows(steady(WIDE, range(420, 1260, 60)), 600)[0]) == [600]


def test_a_label_change_leaves_no_gap(windows):
    renamed = octets("a", origin="new description")
    assert windows(steady(WIDE, MINUTES[:10]) + steady(renamed, MINUTES[10:])) == (flat(8000), {})


@pytest.mark.parametrize("base", [0, 1e12])
def test_a_label_change_onto_another_counter_makes_no_spike(windows, base):
    rows = steady(WIDE, MINUTES[:10]) + steady(octets("a", origin="new card"), MINUTES[10:], base=base)
    assert windows(rows) == (flat(8000, without=[540]), {Drop.RESET: 1})


def test_two_servers_of_a_pair_do_not_double_the_traffic(windows):
    rows = steady(WIDE, MINUTES) + steady(octets("a", origin="second"), range(1, 1200, 60), base=1e9 - 4000)
    assert windows(rows) == (flat(8000), {})


def test_two_servers_with_the_same_labels_give_the_true_rate(windows):
    # The second stamps its polls a second later, but reads the device three seconds earlier.
    rows = steady(WIDE, MINUTES) + steady(WIDE, range(61, 1200, 60), base=1e9 - 4000)
    assert windows(rows)[0] == flat(8000)


def test_a_gauge_holds_until_its_next_reading(windows):
    rows = [
        (GAUGE, time, value) for time, value in [(0, 10), (20, 40), (45, 100), (70, 0), (95, 0), (120, 0)]
    ]
    expected = {0: (20 * 10 + 25 * 40 + 15 * 100) / 60, 60: 10 * 100 / 60}
    assert windows(rows)[0] == pytest.approx(expected)


def test_a_gauge_is_not_carried_over_a_missed_or_stale_reading(windows):
    rows = [(GAUGE, time, np.nan if time == 300 else time) for time in MINUTES if time != 600]
    values, _ = windows(rows)
    assert {time: values.get(time) for time in (240, 300, 360, 540, 600, 660)} == {
        240: 240, 300: None, 360: 360, 540: 540, 600: None, 660: 660,
    }  # fmt: skip


@pytest.mark.parametrize("bad", [1e200, -1, np.inf])
def test_a_value_out_of_range_is_dropped(windows, bad):
    rows = changed(steady(WIDE, MINUTES), lambda time, value: bad if time == 600 else value)
    assert windows(rows) == (flat(8000), {Drop.OUT_OF_RANGE: 1})


@pytest.mark.parametrize(("window", "poll"), [(1, 1), (1, 300), (60, 300), (600, 3600), (86400, 3600)])
def test_any_window_goes_with_any_poll(windows, window, poll):
    end = 4 * max(window, poll)
    assert windows(steady(WIDE, range(0, end + 1, poll)), window) == (
        flat(8000, times=range(0, end, window)),
        {},
    )


def test_a_jump_of_years_makes_no_windows_between(windows):
    later = 10 * 365 * 86400
    values, _ = windows(steady(WIDE, [0, 1, 2, later, later + 1, later + 2]), 1)
    assert values == flat(8000, times=[0, 1, later, later + 1])


@pytest.mark.parametrize("peak", [1.3e8, 1.7e8, 4e8])
def test_a_link_that_outgrows_its_narrow_counter_is_a_gap_until_it_is_slow_again(windows, peak):
    rates = np.interp(range(300), [0, 20, 80, 180, 240, 300], [4e7, 4e7, peak, peak, 4e7, 4e7])
    counter = np.cumsum([0, *rates * 300 / 8]) % 2**32
    values, _ = windows([(NARROW, 300 * poll, value) for poll, value in enumerate(counter)], 300)
    assert values == pytest.approx({time: rates[time // 300] for time in values})
    assert {*range(600, 6000, 300), *range(255 * 300, 299 * 300, 300)} <= values.keys()


def test_readings_days_apart_fill_no_windows(windows):
    values, dropped = windows(steady(WIDE, range(0, 40 * 500_000, 500_000)), 600)
    assert (values, dropped) == ({}, {Drop.GAP: 39})
