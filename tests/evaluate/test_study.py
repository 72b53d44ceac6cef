import numpy as np

from linklens.detect.settings import DetectorSettings
from linklens.evaluate.backtest import backtest
from linklens.evaluate.study import Study
from linklens.evaluate.synthetic import abilene_traffic


def test_variants_equal_whole_backtests():
    table = abilene_traffic(weeks=3).table
    changes = [{"alpha": 0.05}, {}, {"method": "textbook"}, {"alpha": 0.05}, {"components": 2}]
    outcomes = Study(table, DetectorSettings()).variants(dict(enumerate(changes)))
    for change, outcome in zip(changes, outcomes.values(), strict=True):
        verdicts = backtest(table, DetectorSettings(**change))
        np.testing.assert_array_equal(outcome.score, verdicts.score)
        np.testing.assert_array_equal(outcome.alarm, verdicts.alarm)
