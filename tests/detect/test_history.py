import numpy as np

from linklens.detect.history import MemoryHistory


def test_it_keeps_the_newest_windows_in_order_with_new_links_missing():
    history = MemoryHistory(capacity=3)
    history.add(np.array([10, 40, 20]), np.array([[1.0], [4.0], [2.0]]))
    history.add(np.array([30, 40]), np.array([[3.0, 3.5], [9.0, 9.0]]))
    times, values = history.read(0, 50)
    assert times.tolist() == [20, 30, 40]
    np.testing.assert_array_equal(values, [[2, np.nan], [3, 3.5], [4, np.nan]])
    assert history.read(30, 40)[0].tolist() == [30]
