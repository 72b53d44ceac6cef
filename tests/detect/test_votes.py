import numpy as np
import pytest

from linklens.detect.numerics.votes import vote


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("columns", [7, 3000])
@pytest.mark.parametrize("days", [1, 5, 14, 28])
def test_a_vote_is_the_lower_quantile_of_what_is_known(days, columns):
    random = np.random.default_rng(days)
    ballots = random.normal(size=(days, columns))
    ballots[random.random(ballots.shape) < np.linspace(0, 1, columns)] = np.nan
    for share in (0, 0.25, 0.5, 1):
        np.testing.assert_array_equal(vote(ballots, share), np.nanquantile(ballots, share, 0, method="lower"))
