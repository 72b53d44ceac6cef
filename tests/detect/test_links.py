"""Each link against its own past: what is a fault, what is a habit, and what changes nothing."""

from copy import deepcopy
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from linklens.detect.adaptive.links import LinkView
from linklens.detect.adaptive.links.clock import utc_offsets
from linklens.detect.faults import Fault

DAY, HOUR = 144, 6
# A Monday. Clocks in Europe go forward on day 20.
START = 1_772_409_600 + 7 * 86_400
NOON = 15 * DAY + 12 * HOUR
SIZES = np.array([1e10, 1e9, 1e8, 1e7, 1e5])


def calm(days=22, seconds=600, noise=0.03, seed=0):
    """Five links over five decades, with a daily cycle."""
    times = START + seconds * np.arange(days * 86_400 // seconds)
    cycle = 1 + 0.4 * np.sin(2 * np.pi * times / 86_400)
    return times, np.outer(cycle, SIZES) * np.random.default_rng(seed).lognormal(0, noise, (len(times), 5))


def judge(times, values, learn=None, timezone="UTC"):
    view = LinkView(values.shape[1], int(times[1] - times[0]), timezone)
    return view.process(times, values, np.ones(len(times), bool) if learn is None else learn)


def faulty(verdicts, link=slice(None)):
    return np.unique(np.nonzero((verdicts.fault > Fault.RECOVERING)[:, link])[0]).tolist()


def assert_equal(one, other):
    for name, array in one._asdict().items():
        np.testing.assert_array_equal(array, getattr(other, name), name)


@pytest.mark.parametrize("noise", [0.0, 0.003, 0.03, 0.3])
def test_calm_links_have_no_hard_fault_and_hardly_a_mild_one(noise):
    verdicts = judge(*calm(noise=noise))
    assert not verdicts.hard.any()
    assert len(faulty(verdicts)) <= 3


@pytest.mark.parametrize("link", [0, 4])
@pytest.mark.parametrize(
    ("factor", "fault", "delay"),
    [
        (0, Fault.DOWN, 0),
        (1e-4, Fault.DOWN, 0),
        (0.4, Fault.DROP, 0),
        (1.8, Fault.RISE, 0),
        (9, Fault.FLOOD, 2),
    ],
)
def test_a_fault_is_found_on_a_link_of_any_size_and_ends_with_it(link, factor, fault, delay):
    times, values = calm()
    values[NOON : NOON + 20, link] *= factor
    verdicts = judge(times, values)
    assert faulty(verdicts) == faulty(verdicts, link) == list(range(NOON, NOON + 20))
    assert set(verdicts.fault[NOON + delay : NOON + 20, link]) == {fault}
    assert verdicts.hard[NOON + delay, link] == (fault >= Fault.FLOOD)
    assert verdicts.lasted[NOON + 19, link] == 19 * 600
    assert verdicts.expected[NOON + 19, link] == pytest.approx(calm()[1][NOON + 19, link], rel=0.15)


@pytest.mark.parametrize("seconds", [60, 300, 900, 3600, 86_400])
def test_any_length_of_window_will_do(seconds):
    times, values = calm(seconds=seconds)
    start = 15 * 86_400 // seconds
    values[start:, 1] = 0
    values[start:, 2] *= 10
    verdicts = judge(times, values)
    assert faulty(verdicts)[0] == start
    assert verdicts.fault[-1].tolist() == [0, Fault.DOWN, Fault.FLOOD, 0, 0]


def test_a_slow_leak_and_a_ceiling_are_found():
    times, values = calm()
    values[NOON : NOON + 10 * HOUR, 0] *= np.linspace(1, 2, 10 * HOUR)
    midnight = slice(16 * DAY, 16 * DAY + 5 * HOUR)
    values[midnight, 1] = np.minimum(values[midnight, 1], np.random.default_rng(0).normal(1e9, 2e6, 5 * HOUR))
    faults = judge(times, values).fault
    assert (faults[NOON + 6 * HOUR, 0], faults[midnight.start + 4 * HOUR, 1]) == (
        Fault.RISE,
        Fault.SATURATION,
    )


@pytest.mark.parametrize(("factor", "fault"), [(0, Fault.DOWN), (0.02, Fault.DROP), (8, Fault.FLOOD)])
def test_a_grave_fault_is_never_learned(factor, fault):
    times, values = calm(days=40)
    values[10 * DAY : 38 * DAY, 1] *= factor
    verdicts = judge(times, values)
    assert faulty(verdicts, 1) == list(range(10 * DAY, 38 * DAY))
    assert verdicts.fault[38 * DAY - 1, 1] == fault


@pytest.mark.parametrize("factor", [0.5, 1.7])
def test_a_mild_lasting_change_is_learned_after_a_day(factor):
    times, values = calm(days=30)
    values[NOON:, 1] *= factor
    verdicts = judge(times, values)
    assert faulty(verdicts) == list(range(NOON, NOON + DAY))
    assert verdicts.fault[NOON + DAY, 1] == Fault.LEARNED


def test_a_rise_that_keeps_climbing_is_a_flood_and_leaves_no_trace():
    times, values = calm()
    values[NOON : NOON + 2 * DAY, 1] += np.linspace(0, 20 * SIZES[1], 2 * DAY)
    verdicts = judge(times, values)
    assert (verdicts.fault[NOON + DAY // 2 : NOON + 2 * DAY, 1] == Fault.FLOOD).all()
    assert max(faulty(verdicts, 1)) == NOON + 2 * DAY - 1


def test_the_end_of_a_rise_that_was_learned_in_steps_is_learned_too():
    times, values = calm(days=30)
    values[NOON : NOON + 8 * DAY, 1] *= 2.0 ** (1 + np.arange(8 * DAY) // (2 * DAY))
    verdicts = judge(times, values)
    assert verdicts.expected[NOON + 8 * DAY - 1, 1] > 10 * SIZES[1]
    assert max(faulty(verdicts, 1)) < NOON + 10 * DAY


@pytest.mark.parametrize("factor", [0, 0.5, 9])
def test_one_fault_does_not_hide_the_next(factor):
    times, values = calm()
    for start in (NOON, NOON + DAY):
        values[start : start + 4 * HOUR, 1] *= factor
    faults = judge(times, values).fault[:, 1]
    assert faults[NOON + HOUR] == faults[NOON + DAY + HOUR] > Fault.RECOVERING


@pytest.mark.parametrize("factor", [0, 0.4, 2, 9])
def test_what_happens_every_night_becomes_a_habit(factor):
    times, values = calm(days=35)
    for day in range(14, 35):
        values[day * DAY + HOUR : day * DAY + 3 * HOUR, 1] *= factor
    days = {row // DAY for row in faulty(judge(times, values))}
    assert 14 in days and max(days) < 28


def test_a_flood_twice_the_size_of_the_habitual_ones_is_a_flood():
    times, values = calm()
    for day, size in [(10, 6e9), (12, 6e9), (14, 12e9)]:
        values[day * DAY : day * DAY + HOUR, 1] = size * np.linspace(0.9, 1.1, HOUR)
    assert judge(times, values).hard[14 * DAY + 2, 1]


def test_saturday_is_not_forecast_from_sunday():
    times, values = calm(days=42, noise=0.01)
    sunday_noon = START + 6.5 * 86_400
    values *= 1 - 0.4 * np.exp(3 * (np.cos(2 * np.pi * (times - sunday_noon) / (7 * 86_400)) - 1))[:, None]
    verdicts, midnights = judge(times, values), np.array([26, 27, 33, 34, 40, 41]) * DAY
    assert verdicts.expected[midnights] == pytest.approx(values[midnights], rel=0.1)


def test_a_steady_load_is_no_ceiling_while_it_is_what_was_expected():
    times, values = calm()
    peak = slice(16 * DAY + 5 * HOUR, 16 * DAY + 7 * HOUR)
    values[peak, 1] = np.random.default_rng(0).normal(1.39e9, 2e6, 2 * HOUR)
    assert faulty(judge(times, values)) == []


def test_a_fault_that_is_found_late_is_measured_from_before_it():
    times, values = calm()
    values[NOON : NOON + 10 * HOUR, 0] *= np.linspace(1, 2, 10 * HOUR)
    verdicts = judge(times, values)
    first = faulty(verdicts)[0]
    assert verdicts.expected[first, 0] == pytest.approx(calm(noise=0)[1][first, 0], rel=0.04)


def test_a_flood_on_the_first_saturday_is_not_expected_on_sunday():
    times, values = calm()
    values[5 * DAY + 20 * HOUR : 5 * DAY + 22 * HOUR, 1] *= 9
    assert judge(times, values).baseline[6 * DAY :, 1].max() < 2e9


@pytest.mark.parametrize("seed", range(3))
def test_a_nightly_job_of_varying_length_is_no_fault_and_hides_none_by_day(seed):
    times, values = calm(days=35, seed=seed)
    for day, hours in enumerate(np.random.default_rng(seed).uniform(1, 3, 35)):
        values[day * DAY + HOUR : day * DAY + HOUR + int(hours * HOUR), 1] *= 50
    noon = 30 * DAY + 12 * HOUR
    values[noon : noon + 3 * HOUR, 1] *= 0.4
    rows = [row for row in faulty(judge(times, values)) if row >= 14 * DAY]
    assert noon <= rows[0] < noon + 2 * HOUR and rows[-1] == noon + 3 * HOUR - 1


@pytest.mark.parametrize(("seconds", "period"), [(600, 1800), (60, 300), (60, 900)])
def test_a_cycle_shorter_than_an_hour_is_forecast(seconds, period):
    times, values = calm(days=16, seconds=seconds)
    values[times % period < seconds] *= 2
    verdicts, last_day = judge(times, values), slice(-86_400 // seconds, None)
    assert np.abs(verdicts.expected / values - 1)[last_day].mean() < 0.05
    assert not verdicts.fault[last_day].any()


def test_office_hours_follow_the_local_clock():
    times, values = calm(days=26)
    local = [datetime.fromtimestamp(time, ZoneInfo("Europe/Berlin")) for time in times.tolist()]
    values[[each.weekday() < 5 and 8 <= each.hour < 17 for each in local]] *= 20
    after_the_change = slice(21 * DAY, None)
    assert not judge(times, values, timezone="Europe/Berlin").fault[7 * DAY :].any()
    assert judge(times, values).fault[after_the_change].any()


def test_offsets_are_those_of_the_zone():
    zone, times = ZoneInfo("Australia/Lord_Howe"), np.random.default_rng(0).integers(0, 2 * 10**9, 300)
    times = np.r_[times, START + 600 * np.arange(40 * DAY)]
    offsets = [datetime.fromtimestamp(time, zone).utcoffset().total_seconds() for time in times.tolist()]
    assert utc_offsets(times, zone).tolist() == offsets


def test_noise_is_known_by_the_hour_and_ignores_a_burst():
    times, values = calm()
    values[NOON, 1] *= 1.2
    values[3 * DAY, 1] *= 100
    verdicts = judge(times, values)
    scaled = ((values - verdicts.expected) / verdicts.noise)[16 * DAY :]
    for is_part in (values[16 * DAY :, 0] > 1.2e10, values[16 * DAY :, 0] < 0.8e10):
        assert scaled[is_part].std(axis=0) == pytest.approx(np.ones(5), abs=0.25)


def test_a_link_that_often_pauses_is_down_only_after_much_longer():
    times, values = calm(days=25)
    values[np.random.default_rng(1).random(len(times)) < 0.01, 1] = 0
    values[20 * DAY :, 1] = 0
    down = np.flatnonzero(judge(times, values).hard[:, 1])
    assert 20 * DAY + HOUR < down[0] < 21 * DAY and down[-1] == len(times) - 1


def test_a_vanished_series_is_a_fault_unless_all_vanish_or_it_always_has_gaps():
    times, values = calm()
    values[np.arange(len(times)) % DAY > 100, 2] = np.nan
    values[12 * DAY : 13 * DAY] = np.nan
    values[NOON : NOON + DAY, 1] = np.nan
    verdicts = judge(times, values)
    assert faulty(verdicts) == faulty(verdicts, 1) == list(range(NOON + HOUR - 1, NOON + DAY))
    assert verdicts.fault[NOON + HOUR, 1] == Fault.MISSING


def test_a_new_link_is_young_for_its_own_first_week():
    times, values = calm()
    values[: 10 * DAY, 1] = np.nan
    values[13 * DAY : 13 * DAY + HOUR, 1] = values[18 * DAY : 18 * DAY + HOUR, 1] = 0
    verdicts = judge(times, values)
    assert verdicts.young.sum(axis=0).tolist() == [7 * DAY, 17 * DAY, 7 * DAY, 7 * DAY, 7 * DAY]
    assert not verdicts.hard[: 17 * DAY].any()


def test_an_idle_link_is_flooded_only_by_a_load_that_matters_to_the_network():
    times, values = calm()
    values[:, 3:] = 0
    values[NOON : NOON + HOUR, 3:] = [1e9, 1e4]
    assert judge(times, values).hard.any(axis=0).tolist() == [False, False, False, True, False]


@pytest.mark.parametrize("factor", [0, np.nan, 0.02, 9])
def test_an_accepted_change_is_normal(factor):
    times, values = calm(days=32)
    values[NOON:, 1] *= factor
    view, learn, cut = LinkView(5, 600), np.ones(len(times), bool), NOON + 5 * HOUR
    assert view.process(times[:cut], values[:cut], learn[:cut]).fault[-1, 1] > Fault.RECOVERING
    view.accept(np.array([1]))
    assert faulty(view.process(times[cut:], values[cut:], learn[cut:])) == []


def test_what_is_not_to_be_learned_is_judged_and_never_becomes_a_habit():
    times, values = calm()
    learn = np.ones(values.shape, bool)
    for day in range(14, 19):
        values[day * DAY : day * DAY + HOUR, 1:3] *= 2
        learn[day * DAY : day * DAY + HOUR, 1] = False
    assert judge(times, values, learn).fault[18 * DAY + 3, 1:3].tolist() == [Fault.RISE, Fault.NONE]


def test_the_outlook_tells_pauses_and_peaks_and_changes_nothing():
    times, values = calm(days=9)
    values[:, 3], values[: 5 * DAY, 4] = 0, np.nan
    view = LinkView(5, 600)
    view.process(times[:-1], values[:-1], np.ones(len(times) - 1, bool))
    before, outlook = deepcopy(view.to_arrays()), view.outlook(times.item(-1))
    np.testing.assert_equal(view.to_arrays(), before)
    assert (outlook.pause == 0).tolist() == [True, True, True, False, True]
    assert outlook.young.tolist() == [False, False, False, False, True]
    assert (outlook.peak[:3] > SIZES[:3]).all()
    np.testing.assert_equal(
        outlook.expected, view.process(times[-1:], values[-1:], np.ones(1, bool)).expected[0]
    )


@pytest.fixture(scope="module")
def eventful():
    times, values = calm(days=12, noise=0.1)
    random = np.random.default_rng(2)
    for factor in [0, np.nan, 0.3, 3, 30] * 2:
        start = random.integers(6 * DAY, 11 * DAY)
        values[start : start + random.integers(1, DAY), random.integers(5)] *= factor
    return times, values, judge(times, values)


def test_batches_saving_and_late_windows_change_no_verdict(eventful):
    times, values, whole = eventful
    view, parts = LinkView(5, 600), []
    for rows in np.split(np.arange(len(times)), [1, 2, 500, 1200, 1201, 1500]):
        parts.append(view.process(times[rows], values[rows], np.ones(len(rows), bool)))
        assert not view.process(times[:1], 0 * values[:1], np.ones(1, bool)).fault.any()
        arrays, view = view.to_arrays(), LinkView(0, 600)
        view.load(arrays)
    assert_equal(whole, type(whole)(*map(np.concatenate, zip(*parts, strict=True))))


def test_neither_unit_nor_order_matters(eventful):
    times, values, whole = eventful
    other = judge(times, values[:, ::-1] * 3e-9)
    np.testing.assert_array_equal(other.fault[:, ::-1], whole.fault)
    np.testing.assert_allclose(other.surprise[:, ::-1], whole.surprise, atol=1e-3)


def test_links_can_be_added_and_moved(eventful):
    times, values, whole = eventful
    view, learn = LinkView(5, 600), np.ones(len(times), bool)
    view.process(times[:1200], values[:1200], learn[:1200])
    view.select(np.array([1, -1, 0]))
    rest = view.process(times[1200:], values[1200:, [1, 3, 0]], learn[1200:])
    np.testing.assert_array_equal(rest.fault[:, [2, 0]], whole.fault[1200:, :2])
    assert rest.young[:, 1].all()


@pytest.mark.parametrize("seconds", [10, 600])
def test_a_link_takes_about_ten_kilobytes(seconds):
    assert sum(array.nbytes for array in LinkView(100, seconds).to_arrays().values()) < 100 * 10_600
