from dataclasses import replace

import numpy as np
import pytest

from linklens.detect.settings import DetectorSettings
from linklens.evaluate import sensitivity
from linklens.evaluate.datasets.isp import TIMEZONE, isp_traffic
from linklens.evaluate.sensitivity import FAULTS, measure_sensitivity
from linklens.evaluate.study import Study
from linklens.monitor.settings import NetworkSettings
from tests.service import HOUR, traffic

NAMES = [fault.name for fault in FAULTS]


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
def test_a_trial_ends_as_a_whole_backtest_with_that_fault_does(method, monkeypatch):
    monkeypatch.setattr(sensitivity, "MOST_LINKS", 3)
    table, settings = isp_traffic(weeks=2)[0], DetectorSettings(method=method)
    found = measure_sensitivity(study := Study(table, settings))

    assert found.paged.any()
    assert not found.paged.all()
    for place in range(0, len(found.columns), 4):
        column, start = found.columns[place], found.times[place]
        rows = (table.times >= start) & (table.times < start + found.seconds)
        for fault, delay in zip(FAULTS, found.delays[place], strict=True):
            loads = fault.change(table.values[rows, column], np.nanmax(table.values[:, column]))
            _, values, signals = sensitivity.with_loads(table.run, rows, column, loads, study.wiring)
            delays = [
                page.time + 600 - start
                for page in Study(replace(table, values=values, signals=signals), settings).pages
                if page.time in table.times[rows]
                and table.links[column] in page.incident.paged_links
                and page.incident.kind != "loss"
            ]
            assert delays[:1] == ([] if np.isnan(delay) else [delay]), fault.name


def test_hard_faults_page_on_steady_links_and_mild_ones_need_a_budget():
    def shares(budget):
        paging = NetworkSettings(pages_per_week=budget)
        found = measure_sensitivity(Study(traffic(15, window_seconds=600), DetectorSettings(), paging=paging))
        assert found.listed[:, NAMES.index("Halved")].all()
        return [found.paged[:, NAMES.index(name)].mean() for name in ("Down", "Flood", "Halved")]

    assert shares(3.0) == [1, 1, 1]
    assert shares(0.0) == [1, 1, 0]


def test_idle_and_silent_links_are_left_out_and_a_wide_network_is_sampled(monkeypatch):
    monkeypatch.setattr(sensitivity, "_WORK", 0)
    table = traffic(9, links=[f"link {number}" for number in range(40)])
    table.values[:, 0], table.values[:, 1] = 0, np.nan

    found = measure_sensitivity(Study(table, DetectorSettings(window_seconds=HOUR)))

    assert len(found.columns) == len(set(found.columns)) < 38
    assert (found.columns.min(), found.columns.max()) == (2, 39)


@pytest.mark.parametrize("days", [0.05, 6])
def test_nothing_is_tried_in_the_first_week(days):
    assert measure_sensitivity(Study(traffic(days), DetectorSettings(window_seconds=HOUR))) is None


def test_a_planted_rise_does_not_page_as_its_routers_loss():
    table, _ = isp_traffic(2, 0, 1_775_433_600, [])
    paging = NetworkSettings(unit="bit/s", pages_per_week=0)
    found = measure_sensitivity(Study(table, DetectorSettings(timezone=TIMEZONE), paging=paging))

    assert found.paged[:, NAMES.index("Down")].any()
    assert not found.paged[:, NAMES.index("+25%")].any()
