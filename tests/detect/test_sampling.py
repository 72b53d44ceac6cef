import numpy as np
import pytest

from linklens.detect.numerics.sampling import SamplingTables


@pytest.mark.parametrize("offset", [0.0, 1.5, 3.0])
def test_the_density_estimate_is_unbiased(offset):
    points = np.random.default_rng(0).normal(size=(300, 4))
    query, bandwidth = np.array([offset, 0, 0, 0]), 0.5
    exact = np.exp(-((points - query) ** 2).sum(axis=1) / (2 * bandwidth**2)).mean()
    estimates, sizes = [], []
    for seed in range(300):
        tables = SamplingTables(points, bandwidth, seed)
        _, distances = tables.sample(query)
        estimates.append(tables.density(distances))
        sizes.append(len(distances))
    error = np.std(estimates) / np.sqrt(len(estimates))
    assert abs(np.mean(estimates) - exact) < 3 * error < 0.2 * exact
    assert np.mean(sizes) < 0.2 * len(points)


def test_points_are_returned_as_often_as_the_formula_says():
    distances = np.array([0.0, 1.0, 1.5, 2.0, 3.0])
    points, returned = np.diag(distances), np.zeros(5)
    for seed in range(500):
        tables = SamplingTables(points, 1.0, seed)
        returned[tables.sample(np.zeros(5))[0]] += 1 / 500
    np.testing.assert_allclose(returned, tables.recall(distances), atol=0.05)
