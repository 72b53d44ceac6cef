import numpy as np
import pytest

from linklens.detect.medians import median, middles


@pytest.mark.parametrize("shape", [(1, 3), (14, 9, 31), (32, 300), (33, 5), (500, 130), (7,)])
def test_the_median_is_that_of_numpy(shape):
    random = np.random.default_rng(0)
    values = random.normal(size=shape).round(1)
    values[1:][random.random(shape)[1:] < 0.3] = np.nan
    np.testing.assert_array_equal(median(values), np.nanmedian(values, axis=0))


def test_a_column_with_no_values_has_no_middles():
    found = middles(np.array([[np.nan, 4.0], [np.nan, 1.0]]))
    np.testing.assert_array_equal(found, [[np.nan, 1], [np.nan, 4], [0, 2]])
