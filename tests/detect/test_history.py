import tracemalloc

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


def test_links_that_have_left_its_windows_take_no_room():
    history = MemoryHistory(capacity=100)
    tracemalloc.start()
    for turn in range(50):
        values = np.full((50, 100 * (turn + 1)), np.nan)
        values[:, -100:] = turn
        history.add(50 * turn + np.arange(50), values)
    del values
    _, (before, last) = history.read(2449, 2451)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    np.testing.assert_array_equal(before, np.repeat([np.nan, 48, np.nan], [4800, 100, 100]))
    np.testing.assert_array_equal(last, np.repeat([np.nan, 49], [4900, 100]))
    assert held < 100 * 5000 * 8 / 4
