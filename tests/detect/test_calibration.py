import numpy as np

from linklens.detect.calibration import MEMORY, bulk, record, rings_from


def test_the_ring_gives_the_percentiles_of_the_newest_values():
    values, rings = np.random.default_rng(0).normal(size=2500).round(1), rings_from(np.empty((1, 0)))
    for count, value in enumerate(values, 1):
        record(rings, 0, count - 1, value)
        newest = np.sort(values[:count][-MEMORY:])
        assert bulk(rings, 0, count) == (newest[len(newest) // 10], newest[int(0.6 * len(newest))])
