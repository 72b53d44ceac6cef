import numpy as np
import pytest
from scipy import stats

from linklens.detect.numerics.calibration import (
    MEMORY,
    NEAR_TAIL,
    held,
    knots_of,
    new_record,
    record_of,
    remember,
    standard_score,
    value_at,
)


def test_the_record_holds_the_newest_values_in_order_also_after_a_restart():
    values, record = np.random.default_rng(0).normal(size=MEMORY + 500).round(1), new_record(1)
    for count, value in enumerate(values, 1):
        remember(record, 0, value)
        if count % 97 == 0:
            newest = np.sort(values[:count][-MEMORY:])
            np.testing.assert_array_equal(record.ordered[0, : held(record, 0)], newest)
            record = record_of(record.arrived, record.arrivals)


@pytest.mark.parametrize("law", [stats.norm(5, 2), stats.gumbel_r(), stats.loggamma(3)])
def test_a_score_is_close_to_the_normal_one_with_the_same_tail(law):
    knots = knots_of(law.ppf((np.arange(MEMORY) + 0.5) / MEMORY), NEAR_TAIL)
    for tail in (0.5, 0.1, 0.05, 0.01, 0.002):
        score = standard_score(law.isf(tail), knots)
        assert score == pytest.approx(stats.norm.isf(tail), abs=0.2)
        assert value_at(score, knots) == pytest.approx(law.isf(tail))
