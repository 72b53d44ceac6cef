import numpy as np
import pytest
from scipy import stats

from linklens.detect.numerics.calibration import MEMORY, knots_of, standard_score, value_at, voted_knots
from tests.detect.networks import DAY


@pytest.mark.parametrize("law", [stats.norm(5, 2), stats.gumbel_r(), stats.loggamma(3)])
def test_a_score_is_close_to_the_normal_one_with_the_same_tail(law):
    exact = knots_of(law.ppf((np.arange(MEMORY) + 0.5) / MEMORY), 0.99)
    voted = voted_knots(law.rvs(400 * DAY, random_state=0), DAY, 0.5)
    for knots in (exact, voted):
        for tail in (0.5, 0.1, 0.05, 0.01, 0.002):
            score = standard_score(law.isf(tail), knots)
            assert score == pytest.approx(stats.norm.isf(tail), abs=0.2)
            assert value_at(score, knots) == pytest.approx(law.isf(tail))


def test_a_few_days_hardly_move_a_limit_and_most_days_do():
    limits = []
    for days in (0, 4, 8):
        values = np.random.default_rng(0).normal(size=MEMORY)
        values[: days * DAY] += 1000
        limits.append(value_at(2.6, voted_knots(values, DAY, 0.5)))
    assert limits[0] <= limits[1] < limits[0] + 0.5 < 1000 < limits[2]
