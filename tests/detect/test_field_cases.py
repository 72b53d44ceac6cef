"""What real networks do to a detector, played to the default one."""

from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from linklens import Detector, DetectorSettings
from linklens.detect.history import MemoryHistory
from linklens.detect.settings import FOREVER
from linklens.ingest.files import read_files
from tests.detect.networks import (
    DAY,
    MONDAY,
    WEEK,
    clock,
    detect,
    detect_set,
    labelled,
    names,
    normal_rows,
    runs,
    traffic,
    trained,
)
from tests.support import shared

EVENT = 2 * WEEK + DAY + 60
YEAR = 365 * 86_400


def assert_caught(verdicts, rows, link):
    assert verdicts.alarm[rows].all()
    assert set(np.array(verdicts.top_link)[rows].ravel()) == {f"link-{link}"}


def with_spikes(values, rows, link=0):
    values[rows, link] += 0.8 * np.nanmean(values[rows])
    return values


@pytest.mark.parametrize("links", [1, 2, 3, 5, 41])
@pytest.mark.parametrize("weekend", [1.0, 0.7])
def test_any_number_of_links_is_calm_until_a_spike(links, weekend):
    spikes = np.arange(WEEK + 30, 4 * WEEK, 211)
    verdicts = detect(with_spikes(traffic(4 * WEEK, links, weekend=weekend), spikes))
    assert_caught(verdicts, spikes, 0)
    assert np.delete(verdicts.alarm, spikes)[WEEK:].mean() <= (0.01 if links > 1 else 0.02)


@pytest.mark.parametrize("window_seconds", [1, 2, 45, 60, 300, 420, 3600, 21_600, 86_400])
def test_any_window_length_is_calm_until_a_spike(window_seconds):
    windows = 21_000 if window_seconds < 600 else 600
    spikes = np.arange(windows // 2, windows, 97)
    values = with_spikes(traffic(windows, window_seconds=window_seconds), spikes)
    verdicts = detect(values, window_seconds=window_seconds)
    assert_caught(verdicts, spikes, 0)
    assert np.delete(verdicts.alarm, spikes).mean() <= (0.015 if window_seconds < 86_400 else 0.02)


def test_sparse_history_starts_a_network_of_short_windows():
    times = np.r_[clock(WEEK), clock(WEEK + 1)[-1] + 2 * np.arange(60)]
    values = traffic(len(times), 3, swing=0)
    verdicts = detect(with_spikes(values, [-1]), times, window_seconds=2)
    assert verdicts.status[-1] == "scored"
    # At the default alpha, one run of 59 calm windows in four has an alarm.
    assert verdicts.alarm[-1] and verdicts.alarm[WEEK:-1].sum() <= 1


@pytest.mark.parametrize("idle", [0.0, 2e3])
def test_an_idle_backup_link_that_wakes_up_alarms_once(idle):
    values = traffic(3 * WEEK)
    values[:, 3] *= np.where(np.arange(3 * WEEK) < EVENT, idle, 1e7) / values[:, 3].mean()
    verdicts = detect(values)
    assert_caught(verdicts, slice(EVENT, EVENT + 12), 3)
    assert verdicts.alarm[EVENT + 12 :].mean() <= 0.01


@pytest.mark.parametrize("size", [1, 1e-3, 1e-6])
def test_a_busy_link_that_dies_is_named_however_small(size):
    values = traffic(3 * WEEK)
    values[:, 3] *= size
    values[EVENT:, 3] = 0
    verdicts = detect(values, alpha=1e-5)
    assert_caught(verdicts, slice(EVENT, EVENT + 12), 3)
    assert not verdicts.alarm[EVENT + 2 * DAY :].any()


def test_a_link_that_is_off_every_night_is_not_dead():
    values = traffic(3 * WEEK)
    values[:, 3] *= 1e-2 * (np.arange(3 * WEEK) % DAY > 40)
    assert detect(values).alarm.mean() <= 0.01


@pytest.mark.parametrize("busy", [0, 1])
def test_a_nightly_job_is_learned_with_its_sharp_edges(busy):
    values, hour = traffic(4 * WEEK), np.arange(4 * WEEK) % DAY // 6
    values[:, 2] = busy * values[:, 2] + 9e8 * (hour == 2)
    skipped, at_noon = 3 * WEEK + 12 + np.arange(6), 3 * WEEK + DAY + 72 + np.arange(6)
    values[skipped, 2] -= 9e8
    values[at_noon, 2] += 9e8
    verdicts, odd = detect(values), np.r_[skipped, at_noon]
    # The first and last windows of a job that stays away are as its level or its season has them.
    assert_caught(verdicts, np.r_[skipped[1:-1], at_noon], 2)
    assert np.delete(verdicts.alarm, odd)[WEEK:].mean() <= 0.005


def test_a_sharp_start_and_end_of_every_day_are_learned():
    values, hour = traffic(4 * WEEK), np.arange(4 * WEEK) % DAY // 6
    values[(hour < 8) | (hour >= 18), :3] *= 0.1
    assert detect(values).alarm[WEEK:].mean() <= 0.01


def test_a_burst_at_the_same_hour_on_a_few_days_is_not_learned():
    values = traffic(3 * WEEK)
    bursts = np.add.outer(np.arange(WEEK + 12, 3 * WEEK, 3 * DAY), np.arange(6))
    values[bursts, 2] += 9e8
    assert_caught(detect(values), bursts, 2)


def test_a_flood_that_fills_a_small_link_beside_large_ones_is_caught_each_time():
    values = traffic(3 * WEEK, noise=0.08) * np.repeat([50, 0.4], 6)
    floods = np.add.outer([WEEK + 300, EVENT], np.arange(6))
    values[floods, 8] = 1e9
    assert_caught(detect(values), floods, 8)


@pytest.mark.parametrize(
    ("links", "factor"),
    [([2], 1.6), ([2], 0.5), ([2], 30), (slice(None), 1.5), (slice(None), 10), (slice(None), 0.1)],
)
def test_the_alarm_of_a_new_level_for_good_ends_and_later_spikes_are_caught(links, factor):
    values, spikes = traffic(5 * WEEK), np.arange(EVENT + 4 * DAY, 5 * WEEK, 150)
    values[EVENT:, links] *= factor
    values[spikes, 5] += 1.5 * values[spikes].max(axis=1)
    verdicts = detect(values)
    start, end = runs(verdicts.alarm[EVENT:])[0]
    assert start == 0
    assert 12 <= end <= 1.5 * DAY
    # The alarm may flicker for a few hours as it fades.
    after = np.delete(verdicts.alarm, spikes)[EVENT + end + 24 :]
    assert after.mean() <= 0.015
    assert np.delete(verdicts.alarm, spikes)[EVENT + 2 * DAY :].mean() <= 0.015
    assert_caught(verdicts, spikes, 5)


@pytest.mark.parametrize("factor", [0, 30])
def test_an_accepted_change_stops_alarming_at_once_and_stays_accepted_after_a_retrain(factor):
    values, times, now = traffic(3 * WEEK), clock(3 * WEEK), EVENT + 6
    values[EVENT:, 2] *= factor
    detector = trained(values[:EVENT])
    before = detector.process(times[EVENT:now], values[EVENT:now])
    assert before.alarm.all() and before.hard[-1, 2]
    detector.accept(["link-2"])
    after = detector.process(times[now:-DAY], values[now:-DAY])
    detector.retrain()
    for verdicts in (after, detector.process(times[-DAY:], values[-DAY:])):
        assert not verdicts.hard.any()
        assert verdicts.alarm.mean() <= 0.015
    with pytest.raises(ValueError, match="no link 'other'"):
        detector.accept(["other"])


@pytest.mark.parametrize("how", ["rollback", "exclusion"])
def test_what_an_operator_disowns_is_forgotten(how):
    class Censored(MemoryHistory):
        until = FOREVER

        def read(self, start, end):
            return super().read(start, min(end, self.until))

    values, times, history = traffic(3 * WEEK + 6), clock(3 * WEEK + 6), Censored()
    # From the third week on, an attack in the first two hours of each day.
    values[(np.arange(len(values)) % DAY < 12) & (times >= times[2 * WEEK]), 2] *= 1.6
    detector = Detector(names(12), history=history)
    poisoned = detector.process(times[:-1], values[:-1])
    good = poisoned.retrains[-2].model
    assert poisoned.expected[-1, 2] == pytest.approx(values[-1, 2], rel=0.15)
    if how == "rollback":
        detector.pin(good)
    else:
        history.until = times[2 * WEEK]
        detector.retrain()
    assert detector.outlook(times[-1]).expected[2] == pytest.approx(values[-1, 2] / 1.6, rel=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_a_link_that_grows_to_dwarf_the_rest_alarms_and_then_at_the_rate_asked_for(seed):
    values, spike = traffic(5 * WEEK, seed=seed, swing=0.4), 4 * WEEK + 100
    link = values.mean(axis=0).argmax()
    values[EVENT:, link] *= 10
    values[spike, link] *= 1.5
    verdicts = detect(values)
    assert_caught(verdicts, [spike], link)
    alarm = np.delete(verdicts.alarm, spike)[EVENT:]
    assert alarm[:72].all()
    end = runs(alarm)[0][1]
    assert alarm[end + 24 : 2 * DAY].sum() <= 2
    assert alarm[end + 24 :].mean() <= 0.0075


def test_weekends_are_not_taken_for_a_new_level():
    values = traffic(5 * WEEK, noise=0.01)
    values[np.arange(5 * WEEK) % WEEK >= 5 * DAY] *= 0.7
    verdicts = detect(values)
    assert len(verdicts.retrains) == 10
    # The first Monday and the second Saturday are not foreseen yet.
    assert verdicts.alarm[WEEK + DAY :].mean() <= 0.015


def test_smooth_traffic_whose_days_differ_is_calm():
    values = traffic(4 * WEEK, 9, noise=0.002, swing=0.8)
    days = np.random.default_rng(0).normal(1, 0.1, (60, 9))
    values *= CubicSpline(np.arange(60) * DAY / 2, days)(np.arange(4 * WEEK))
    assert detect(values).alarm[WEEK:].mean() <= 0.03


def test_a_network_of_nothing_but_bursts_does_not_alarm_half_of_the_time():
    random = np.random.default_rng(0)
    values = 1e5 * np.exp(random.normal(0, 2.5, (WEEK, 40))).repeat(3, axis=0)
    assert detect(values).alarm[WEEK:].mean() <= 0.12


def test_traffic_that_returns_from_a_long_incident_is_calm_at_once():
    values = traffic(3 * WEEK)
    values[EVENT : EVENT + DAY, 2] *= 2
    assert detect(values).alarm[EVENT + DAY : EVENT + 2 * DAY].mean() <= 0.02


@pytest.mark.parametrize("start", [3 * DAY + 60, WEEK + DAY + 60])
@pytest.mark.parametrize("links", [[1, 4, 7], slice(None)])
@pytest.mark.parametrize("length", [12, 100])
def test_an_incident_in_the_training_weeks_is_caught_again_a_week_later(start, links, length):
    values = traffic(3 * WEEK)
    for row in (start, start + WEEK):
        values[row : row + length, links] += 5e8
    assert detect(values).alarm[start + WEEK :][:12].all()


def test_the_expected_values_ignore_a_sustained_event():
    calm = traffic(3 * WEEK)
    values, event = calm.copy(), slice(EVENT, EVENT + 12)
    values[event, :3] += 3e8
    verdicts = detect(values)
    assert verdicts.alarm[event].all()
    assert np.abs((verdicts.expected - calm)[event].mean(axis=0)).max() < 0.1 * 3e8


@pytest.mark.parametrize("shift", [6, -6])
def test_a_change_of_clocks_that_no_timezone_explains_brings_few_alarms(shift):
    data, change = labelled("abilene-july"), 2 * WEEK + DAY + 12
    rows = np.minimum(np.arange(4 * WEEK) + shift * (np.arange(4 * WEEK) >= change), 4 * WEEK - 1)
    alarm = detect_set(data, data.table.values[rows]).alarm & normal_rows(data)[rows]
    assert alarm[change : change + WEEK].sum() <= 10
    assert detect(traffic(4 * WEEK)[rows]).alarm[change : change + WEEK].sum() <= 10


def test_links_that_never_report_or_fall_silent_leave_the_rest_scored():
    values = traffic(3 * WEEK)
    values[:, 10:], values[WEEK + 50 : EVENT + DAY, 5:10] = np.nan, np.nan
    verdicts = detect(with_spikes(values, [EVENT]))
    assert_caught(verdicts, [EVENT], 0)
    assert verdicts.missing[[WEEK, EVENT, -1]].tolist() == [2, 7, 2]
    assert verdicts.alarm.mean() <= 0.01


def test_a_link_that_reports_only_now_and_then_blinds_nothing():
    values = traffic(3 * WEEK, 3)
    values[:, 2] = np.where(np.arange(3 * WEEK) % 6 == 0, 0, np.nan)
    verdicts = detect(with_spikes(values, [EVENT]))
    assert np.isfinite(verdicts.score[DAY:]).all()
    assert_caught(verdicts, [EVENT], 0)


def test_the_shared_case_of_a_sparse_link_is_scored_and_names_its_port():
    table = read_files([shared("cases/sparse-link.csv")])
    verdicts = detect(table.values, table.times, table.links, window_seconds=table.window_seconds)
    row = table.times.tolist().index(datetime(2024, 3, 26, 16, 40, tzinfo=UTC).timestamp())
    assert np.isfinite(verdicts.score[table.times >= table.times[0] + 7 * 86_400]).all()
    assert (verdicts.alarm[row], verdicts.top_link[row]) == (True, "port0")


@pytest.mark.parametrize("size", [1e-4, 1, 100])
def test_a_new_link_is_provisional_by_itself_for_a_week_and_its_deviations_are_sane(size):
    values = traffic(4 * WEEK)
    values[[EVENT + 2 * DAY, EVENT + 9 * DAY], 11] *= 4
    values[:, 11] *= size
    values[EVENT + 5, 0] += 1e9
    detector = trained(values[:EVENT, :11])
    detector.add_links(["link-11"])
    verdicts = detector.process(clock(4 * WEEK)[EVENT:], values[EVENT:])
    assert_caught(verdicts, [5], 0)
    assert_caught(verdicts, [9 * DAY], 11)
    assert set(verdicts.status) == {"scored"}
    assert verdicts.young[:WEEK, 11].all() and not verdicts.young[WEEK:].any()
    assert not verdicts.alarm[2 * DAY]
    assert verdicts.alarm.mean() <= 0.015
    assert np.nanmax(np.abs(np.delete(verdicts.deviation[:WEEK, 11], 2 * DAY))) < 10


def test_a_retired_link_is_ignored_and_comes_back_as_a_new_one():
    values, back = traffic(4 * WEEK), 2 * DAY
    detector, rest = trained(values[:EVENT]), values[EVENT:]
    detector.retire_link("link-3")
    rest[:back, 3], rest[back:, 3] = np.nan, 3 * rest[back:, 3]
    rest[5, 0] += 1e9
    rest[back + 8 * DAY, 3] += 2e9
    verdicts = detector.process(clock(4 * WEEK)[EVENT:], rest)
    assert_caught(verdicts, [5], 0)
    assert_caught(verdicts, [back + 8 * DAY], 3)
    assert not verdicts.missing.any()
    assert verdicts.alarm.mean() <= 0.015


def test_a_retired_link_does_not_go_missing_after_an_operators_retrain():
    values = traffic(2 * WEEK + 12)
    values[2 * WEEK :, 3] = np.nan
    detector = trained(values[: 2 * WEEK])
    detector.retire_link("link-3")
    detector.retrain()
    assert not detector.process(clock(len(values))[2 * WEEK :], values[2 * WEEK :]).fault[:, 3].any()


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
def test_more_links_than_training_windows(method):
    values = traffic(3 * DAY + 20, 600, swing=0.1)
    values[-1, 77] += 4e9
    verdicts = detect(values, method=method)
    assert_caught(verdicts, [-1], 77)
    assert verdicts.alarm[-20:].sum() <= (2 if method == "adaptive" else 20)


@pytest.mark.parametrize("growth", [1, 4, 0.25])
def test_a_jump_of_years_leaves_the_detector_neither_blind_nor_storming(growth):
    values, times = traffic(4 * WEEK), clock(4 * WEEK)
    values[EVENT:] *= growth
    times[EVENT:] += 3 * YEAR
    spikes = np.arange(EVENT + 5, 4 * WEEK, 100)
    verdicts = detect(with_spikes(values, spikes), times)
    # At the first spike, the change of size itself is still the larger event.
    assert_caught(verdicts, spikes[growth != 1 :], 0)
    assert np.delete(verdicts.alarm, spikes)[EVENT + (growth != 1) * 2 * DAY :].mean() <= 0.01
    assert len(verdicts.retrains) < 20


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
@pytest.mark.parametrize("level", [0.0, 0.1, 1e9])
def test_constant_traffic_is_calm_until_it_changes(method, level):
    values = np.full((WEEK + DAY, 3), level)
    values[-1, 1] = 2 * level + 1
    verdicts = detect(values, method=method)
    assert np.flatnonzero(verdicts.alarm | verdicts.q_alarm).tolist() == [WEEK + DAY - 1]
    assert not verdicts.density_alarm[:-1].any()


def test_one_enormous_value_does_not_harm_what_follows():
    values = traffic(4 * WEEK)
    values[[3, WEEK + 9], 4] = 1e30
    spikes = np.arange(WEEK + 20, 4 * WEEK, 150)
    verdicts = detect(with_spikes(values, spikes))
    assert_caught(verdicts, spikes, 0)
    assert np.delete(verdicts.alarm, spikes).mean() <= 0.01


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
@pytest.mark.parametrize("factor", [1e-12, 1 / 8, 75, 1e15])
def test_scaling_all_input_changes_no_alarm(method, factor):
    data = labelled("abilene-july")
    plain, scaled = (
        detect_set(data, data.table.values * by, slice(WEEK + 300), method=method) for by in (1, factor)
    )
    np.testing.assert_allclose(scaled.score, plain.score, atol=1e-3)
    for field in ("alarm", "q_alarm", "density_alarm"):
        np.testing.assert_array_equal(getattr(scaled, field), getattr(plain, field))


def test_history_posted_after_the_first_windows_starts_the_network_at_once():
    values, detector = traffic(WEEK + 3), Detector(names(12), DetectorSettings())
    order = np.r_[WEEK, WEEK + 1, :WEEK, WEEK + 2]
    verdicts = detector.process(clock(WEEK + 3)[order], values[order])
    assert verdicts.status[-2:].tolist() == ["warming", "scored"]
    assert detector.first_time == MONDAY
