import numpy as np
import pytest

from linklens.evaluate.baseline import link_z_scores
from linklens.ingest.table import Table


def test_z_scores_use_only_the_day_before_and_skip_gaps():
    values = np.random.default_rng(0).normal(100, 5, (600, 3))
    values[:, 2], values[300:310, 0], values[400, 1] = 7, np.nan, 200
    outcome = link_z_scores(Table(("a", "b", "c"), np.arange(600) * 600, values, 600), alpha=0.005)
    for row in (150, 320, 400, 599):
        day = values[row - 144 : row, :2]
        z = (values[row, :2] - np.nanmean(day, axis=0)) / np.nanstd(day, axis=0, ddof=1)
        assert outcome.score[row] == pytest.approx(np.abs(z).max())
    assert np.isnan(outcome.score[:12]).all()
    assert outcome.alarm[400]
    assert outcome.alarm.mean() < 0.02
