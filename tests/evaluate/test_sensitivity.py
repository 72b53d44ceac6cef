from dataclasses import replace

import numpy as np
import pytest

from linklens.detect.settings import DetectorSettings
from linklens.evaluate import sensitivity
from linklens.evaluate.backtest import backtest
from linklens.evaluate.sensitivity import RELATIVE_SIZES, measure_sensitivity
from linklens.evaluate.synthetic import abilene_traffic


@pytest.fixture(scope="module")
def table():
    whole = abilene_traffic(weeks=2).table
    return replace(whole, links=whole.links[:12], times=whole.times[:1100], values=whole.values[:1100, :12])


@pytest.mark.parametrize("method", ["adaptive", "textbook"])
def test_the_smallest_rise_is_the_one_that_a_real_backtest_reveals(table, method):
    settings = DetectorSettings(method=method)
    row = np.flatnonzero(~backtest(table, settings).alarm)[-1]
    found = measure_sensitivity(table, settings, np.arange(1100) == row)

    def alarms(link, size):
        values = table.values.copy()
        values[row, table.links.index(link)] += size
        return backtest(replace(table, values=values), settings).alarm[row]

    for link, smallest in list(zip(found.links, found.smallest, strict=True))[::5]:
        assert alarms(link, smallest)
        assert not alarms(link, smallest / np.sqrt(2))


def test_idle_silent_and_surplus_links(table, monkeypatch):
    values = table.values.copy()
    values[:, 0], values[:, 1] = 0, np.nan
    monkeypatch.setattr(sensitivity, "MOST_LINKS", 4)
    found = measure_sensitivity(replace(table, values=values), DetectorSettings(), np.arange(1100) > 1008)
    assert found.rises_caught.shape == (4, len(RELATIVE_SIZES))
    assert (found.links[-1], found.loads[-1]) == (table.links[0], 0)
    assert np.isfinite(found.smallest).all()
    assert measure_sensitivity(table, DetectorSettings(), np.zeros(1100, bool)) is None
