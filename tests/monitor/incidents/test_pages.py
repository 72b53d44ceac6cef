"""How well pages match faults, on seeded traffic of a small ISP."""

import numpy as np
import pytest

from linklens import Detector, DetectorSettings
from linklens.evaluate.datasets.isp import TIMEZONE, isp_traffic
from linklens.monitor.incidents.tracking import IncidentTracker
from linklens.monitor.settings import NetworkSettings


@pytest.fixture(scope="module")
def runs():
    """For each seed, the planted faults and the incidents that paged."""
    found = []
    for seed in range(5):
        # Four weeks with a clock change in the third.
        table, planted = isp_traffic(seed=seed, end=1_775_433_600)
        verdicts = Detector(table.links, DetectorSettings(timezone=TIMEZONE)).process(
            table.times, table.values
        )
        changes = IncidentTracker().observe(verdicts, NetworkSettings())
        found.append((planted, [each for each in {each.id: each for each in changes}.values() if each.paged]))
    return found


def pages_for(fault, pages):
    return [
        each
        for each in pages
        if fault.start <= each.paged <= fault.end and {*fault.links} & {*each.paged_links}
    ]


def test_nearly_every_fault_pages_once_and_closes_with_it(runs):
    matches = [(fault, pages_for(fault, pages)) for planted, pages in runs for fault in planted]
    caught = [(fault, pages) for fault, pages in matches if pages]
    assert len(caught) >= 0.9 * len(matches)
    assert all(len(pages) == 1 for _, pages in caught)
    assert np.mean([0 <= pages[0].end - fault.end <= 3600 for fault, pages in caught]) >= 0.9
    for fault, pages in matches:
        if fault.kind in ("down", "outage", "reroute"):
            assert [(each.paged, each.severity) for each in pages] == [(fault.start, "critical")]


def test_offices_backups_and_the_clock_change_hardly_page(runs):
    others = [len(pages) - sum(len(pages_for(fault, pages)) for fault in planted) for planted, pages in runs]
    assert sum(others) <= 2, others
