import numpy as np
import pytest

from linklens import DetectorSettings
from linklens.detect.numerics.limits import jackson_mudholkar
from linklens.detect.numerics.subspace import decompose


@pytest.mark.parametrize("shape", [(500, 40), (100, 700), (600, 900)])
def test_every_shape_gives_the_leading_axes_and_the_limit_of_a_full_decomposition(shape):
    random = np.random.default_rng(0)
    rows = random.normal(size=(shape[0], 4)) @ random.normal(size=(4, shape[1])) + random.normal(size=shape)
    _, singular, axes = np.linalg.svd(rows, full_matrices=False)
    exact, spectrum = singular**2 / (shape[0] - 1), decompose(rows, DetectorSettings())
    np.testing.assert_allclose(spectrum.variances[:4], exact[:4], rtol=1e-4)
    np.testing.assert_allclose(np.abs(spectrum.axes[:4] @ axes[:4].T), np.eye(4), atol=1e-2)
    limits = [jackson_mudholkar(variances[4:], 0.005).value for variances in (spectrum.variances, exact)]
    assert limits[0] == pytest.approx(limits[1], rel=0.01)
