"""The default detector on the labelled public sets, and on variations of them."""

import numpy as np
import pytest
from scipy import stats

from linklens import Detector, DetectorSettings
from linklens.evaluate.synthetic import abilene_traffic
from tests.detect.networks import (
    BACKBONES,
    DAY,
    MONDAY,
    WEEK,
    calm_rows,
    detect,
    detect_set,
    labelled,
    measure,
    normal_rows,
    started_later,
    verdicts_of,
)

SERVERS = ("servers-01", "servers-04", "servers-07", "servers-10")


def caught(figures):
    """Means over the sets. The natural events of GÉANT, the last, are mostly dips between level shifts."""
    return {
        "natural": np.mean([each["natural_alarmed"] for each in figures[:-1]]),
        "injected": np.mean([each["injected_alarmed"] for each in figures]),
    }


def mean_caught(runs):
    shares = [caught(figures) for figures in runs]
    return {name: np.mean([each[name] for each in shares]) for name in shares[0]}


def assert_false_alarms_in_bounds(runs):
    assert np.mean([[each["false_alarms"] for each in run] for run in runs], axis=0).max() <= 0.01
    # That leaves out the faults that the detector itself calls hard, so it must not call many so.
    assert np.mean([[each["by_labels"] for each in run] for run in runs], axis=0).max() <= 0.0225


@pytest.mark.parametrize("skipped_windows", [[0], [100, 200, 350, 500]])
def test_backbone_anomalies_are_caught_with_few_false_alarms(skipped_windows):
    sets = [[started_later(labelled(name), skipped) for name in BACKBONES] for skipped in skipped_windows]
    figures = [[measure(data, detect_set(data)) for data in start] for start in sets]
    shares = mean_caught(figures)
    assert shares["natural"] >= 0.92
    assert shares["injected"] >= 0.82
    assert np.mean([[each["injected_alarmed"] for each in start] for start in figures], axis=0).min() >= 0.7
    assert_false_alarms_in_bounds(figures)


@pytest.mark.parametrize(("sets", "least"), [(SERVERS, 0.46), (["services-spring"], 0.42)])
def test_anomalies_of_servers_and_services_are_ranked_well(sets, least):
    assert (
        np.mean([measure(labelled(name), verdicts_of(name))["average_precision"] for name in sets]) >= least
    )


@pytest.mark.parametrize("seed", [11, 12])
def test_flows_planted_on_a_made_up_backbone_are_caught_named_and_sized(seed):
    """It needs no public data."""
    made = abilene_traffic(4, seed=seed, end=MONDAY)
    times = made.table.times
    verdicts = Detector(made.table.links, routing=made.routing).process(times, made.table.values)
    events = [(each, np.flatnonzero((times >= each.start) & (times < each.end))) for each in made.planted]
    planted = np.concatenate([rows for _, rows in events])
    assert verdicts.alarm[planted].mean() >= 0.85
    assert np.delete(verdicts.alarm, planted)[WEEK:].mean() <= 0.01
    alarms = [
        (each, verdicts.flows.get(row))
        for each, rows in events
        for row in rows[verdicts.alarm[rows]]
        if each.kind in ("spike", "sustained")
    ]
    errors = [abs(found.size / each.size - 1) for each, found in alarms if found and found.flow == each.flow]
    assert len(errors) >= 0.95 * len(alarms)
    assert np.median(errors) <= 0.06


@pytest.mark.parametrize("field", ["alarm", "q_alarm", "density_alarm"])
def test_false_alarms_rise_with_alpha_and_stay_below_twice_alpha(field, pooled_by_alpha):
    counts = [int(on_normal_windows(pooled, field).sum()) for pooled in pooled_by_alpha.values()]
    # The density raises so few that two may tie.
    assert counts == sorted(counts) and len(set(counts)) >= len(counts) - (field == "density_alarm")
    for (alpha, pooled), count in zip(pooled_by_alpha.items(), counts, strict=True):
        windows = len(on_normal_windows(pooled, field))
        assert stats.binomtest(count, windows, 2 * alpha, alternative="greater").pvalue > 0.05


def on_normal_windows(verdicts_by_set, field):
    pairs = zip(BACKBONES, verdicts_by_set, strict=True)
    return np.concatenate(
        [getattr(verdicts, field)[calm_rows(labelled(name), verdicts)] for name, verdicts in pairs]
    )


@pytest.fixture(scope="module")
def pooled_by_alpha():
    alphas = (0.001, 0.005, 0.01, 0.02, 0.05)
    return {alpha: [detect_set(labelled(name), alpha=alpha) for name in BACKBONES] for alpha in alphas}


@pytest.mark.parametrize("name", BACKBONES)
def test_a_cold_start_has_few_false_alarms_on_days_two_to_seven(name):
    data = labelled(name)
    day, normal, rates = 86_400 // data.table.window_seconds, normal_rows(data), []
    for start in range(7 * day, 21 * day, day + 29):
        alarm = detect_set(data, rows=slice(start, start + 7 * day)).alarm
        rates.append(alarm[day:][normal[start + day : start + 7 * day]].mean())
    assert np.mean(rates) <= 0.025


def test_a_tenth_of_the_values_missing_costs_little():
    random, masks = np.random.default_rng(0), []
    for _ in range(4):
        masks.append([])
        for data in map(labelled, BACKBONES):
            values = np.where(random.random(data.table.values.shape) < 0.1, np.nan, data.table.values)
            masks[-1].append(measure(data, detect_set(data, values)))
    whole = caught([measure(labelled(name), verdicts_of(name)) for name in BACKBONES])
    for name, share in mean_caught(masks).items():
        assert share >= whole[name] - 0.05, name
    assert_false_alarms_in_bounds(masks)


def test_three_quarters_of_the_links_give_few_false_alarms():
    random, rates = np.random.default_rng(0), []
    for data in map(labelled, 3 * BACKBONES):
        table = data.table
        kept = random.permutation(len(table.links))[: len(table.links) * 3 // 4]
        verdicts = detect(table.values[:, kept], table.times, window_seconds=table.window_seconds)
        rates.append(verdicts.alarm[normal_rows(data)].mean())
    assert np.mean(rates) <= 0.015


@pytest.mark.parametrize("name", BACKBONES)
def test_a_steadily_busy_link_that_dies_is_caught_and_named(name):
    data = labelled(name)
    values, normal = data.table.values.copy(), normal_rows(data)
    steady = np.flatnonzero(np.quantile(values, 0.01, axis=0) > 0.1 * np.median(values, axis=0))
    starts = [row for row in range(data.rows[0], len(values) - 3, 8) if normal[row : row + 3].all()]
    deaths = list(zip(starts, np.resize(steady, len(starts)), strict=True))
    found = []
    # Each link dies once in a run, so that its deaths do not become a habit.
    for first in range(0, len(deaths), len(steady)):
        damaged = values.copy()
        for row, link in deaths[first : first + len(steady)]:
            damaged[row : row + 3, link] = 0
        verdicts = detect_set(data, damaged)
        named = np.where(verdicts.alarm, verdicts.top_link, "")
        found += [
            named[row : row + 3] == data.table.links[link] for row, link in deaths[first:][: len(steady)]
        ]
    assert len(steady) > 0.7 * values.shape[1]
    assert np.mean(found) >= 0.95


@pytest.mark.parametrize("name", BACKBONES)
def test_alarms_name_the_injected_flow_a_link_of_it_and_its_size(name):
    data = labelled(name)
    table, settings = data.table, DetectorSettings(window_seconds=data.table.window_seconds)
    verdicts = Detector(table.links, settings, routing=data.routing).process(table.times, table.values)
    figures = data.measure_diagnosis(verdicts.to_dicts())
    assert figures["link_right"] >= 0.98
    # In May a wrong baseline hides one link of a long event, which is then taken for a shorter flow.
    assert figures["flow_right"] >= (0.85 if name == "abilene-may" else 0.97)
    assert figures["size_error"] <= 0.05


@pytest.mark.parametrize("chaff", ["steady", "bursty"])
def test_weeks_of_slowly_rising_chaff_do_not_hide_the_attack(chaff):
    """The chaff reaches 300 Mbit/s, always or in a third of the windows. The attack adds 300 Mbit/s more."""
    data, random = labelled("abilene-july"), np.random.default_rng(0)
    paths = random.permutation(data.routing.matrix(data.table.links))[:8]
    attacks = np.flatnonzero(normal_rows(data)[3 * WEEK : 3 * WEEK + 2 * DAY])[::20] + 3 * WEEK
    load = 3e8 * np.minimum(np.arange(4 * WEEK) / (3 * WEEK), 1)
    if chaff == "bursty":
        load *= random.random(4 * WEEK) < 1 / 3
    load[attacks] = 6e8
    shares = {
        method: np.mean(
            [
                detect_set(data, data.table.values + np.outer(load, path), method=method).alarm[attacks]
                for path in paths
            ]
        )
        for method in ("adaptive", "textbook")
    }
    assert shares["adaptive"] >= (0.85 if chaff == "steady" else 0.8)
    assert shares["adaptive"] >= shares["textbook"]
