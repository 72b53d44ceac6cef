"""What has been abnormal for long must dull neither its own links nor the others."""

import numpy as np
import pytest

from tests.detect.networks import (
    DAY,
    WEEK,
    clock,
    detect,
    detect_set,
    labelled,
    normal_rows,
    traffic,
    trained,
    verdicts_of,
)

START = WEEK + DAY + 56


def attacked(data, flow, rows, size):
    """Between half of this size and all of it is added to the flow, drawn anew for each window."""
    values, path = data.table.values.copy(), data.routing.matrix(data.table.links)[flow]
    values[rows] += np.outer(np.random.default_rng(flow).uniform(size / 2, size, len(values))[rows], path)
    return detect_set(data, values)


def alarmed_anomalies(data, start):
    """The labelled ones of five days that alarm when there is no attack."""
    rows = data.rows[(data.kinds != "") & (data.rows >= start) & (data.rows < start + 5 * DAY)]
    return rows[verdicts_of("abilene-july").alarm[rows]]


@pytest.mark.parametrize("hours", [6, 36, 72])
@pytest.mark.parametrize("size", [1e9, 5e9, 2e10])
def test_the_days_after_an_attack_are_judged_as_without_it(hours, size):
    data, end = labelled("abilene-july"), START + 6 * hours
    after, plain = slice(end, end + 5 * DAY), verdicts_of("abilene-july")
    for flow in (data.routing.flows.index("CHINng>LOSAng"), 7, 90):
        verdicts = attacked(data, flow, slice(START, end), size)
        assert verdicts.alarm[START : START + 36].all()
        assert verdicts.alarm[alarmed_anomalies(data, end)].mean() >= 0.95
        assert np.median(verdicts.q_limit[after]) < 1.5 * np.median(plain.q_limit[after])


@pytest.mark.parametrize("flow", [3, 40, 100])
def test_an_attack_that_never_ends_does_not_dull_the_other_links(flow):
    data = labelled("abilene-july")
    paths = dict(zip(data.routing.flows, data.routing.matrix(data.table.links), strict=True))
    beside = [name in paths and not paths[name] @ paths[data.routing.flows[flow]] for name in data.flows]
    rows = np.intersect1d(alarmed_anomalies(data, 3 * WEEK), data.rows[beside])
    alarm = attacked(data, flow, slice(START, None), 5e9).alarm
    assert alarm[rows].mean() >= 0.9
    assert alarm[3 * WEEK :][normal_rows(data)[3 * WEEK :]].mean() <= 0.03


def test_ten_days_of_attack_on_a_third_of_the_links_leave_large_bursts_elsewhere_seen():
    data, end = labelled("abilene-july"), START + 10 * DAY
    paths = data.routing.matrix(data.table.links)[[each.endswith(">LOSAng") for each in data.routing.flows]]
    values, bursts = data.table.values.copy(), np.arange(end + 7, end + 5 * DAY, 50)
    values[START:end] += np.random.default_rng(0).uniform(2.5e8, 5e8, (end - START, len(paths))) @ paths
    values[bursts, np.flatnonzero(~paths.any(axis=0))[: len(bursts)]] += 6e8
    assert detect_set(data, values).q_alarm[bursts].all()


def test_days_of_attack_on_a_small_port_do_not_dull_the_others():
    values, spikes = traffic(3 * WEEK, 200), np.arange(START + 2 * DAY + 6, START + 7 * DAY, 12)
    usual, ports = values.mean(axis=0), np.random.default_rng(0).integers(200, size=len(spikes))
    values[spikes, ports] += usual[ports]
    plain = detect(values).alarm[spikes]
    values[START : START + 2 * DAY, usual.argmin()] += 3 * usual.min() * (np.arange(2 * DAY) // 6 % 2)
    assert detect(values).alarm[spikes][plain].mean() >= 0.95


def test_eight_days_at_wrong_levels_bring_no_storm_a_week_later():
    values = traffic(6 * WEEK, 100)
    values[15 * DAY : 23 * DAY] *= 8
    assert detect(values).alarm[25 * DAY :].mean() < 0.03


def test_days_without_traffic_dull_nothing():
    data = labelled("abilene-july")
    values = data.table.values.copy()
    values[START : START + 3 * DAY] = 0
    assert detect_set(data, values).alarm[alarmed_anomalies(data, START + 4 * DAY)].mean() >= 0.95


def test_a_link_that_goes_missing_changes_nothing_for_the_others():
    values = traffic(2 * WEEK, 500)
    whole = detect(values)
    values[-24:, 0] = np.nan
    verdicts = detect(values)
    assert verdicts.alarm[-24:].any()
    np.testing.assert_array_equal(verdicts.expected[-24:, 1:], whole.expected[-24:, 1:])
    np.testing.assert_array_equal(verdicts.deviation[-24:, 1:], whole.deviation[-24:, 1:])


@pytest.mark.parametrize("factor", [0.3, 8])
def test_a_rollback_forgets_a_week_at_wrong_levels(factor):
    values, times = traffic(3 * WEEK + DAY), clock(3 * WEEK + DAY)
    values[2 * WEEK : 3 * WEEK] *= factor
    detector = trained(values[: 2 * WEEK + 1])
    good = detector.model
    detector.process(times[2 * WEEK + 1 : 3 * WEEK], values[2 * WEEK + 1 : 3 * WEEK])
    detector.pin(good)
    verdicts = detector.process(times[3 * WEEK :], values[3 * WEEK :])
    assert verdicts.alarm.sum() <= 3
    assert np.median(verdicts.expected / verdicts.observed) == pytest.approx(1, abs=0.02)
