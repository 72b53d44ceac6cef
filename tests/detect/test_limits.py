import numpy as np
import pytest
from scipy import stats

from linklens.detect.numerics import limits


@pytest.mark.parametrize("alpha", [0.45, 0.05, 0.005, 1e-6, 1e-30])
@pytest.mark.parametrize("count", [1, 2, 7, 300, 10_000])
def test_the_quantile_of_equal_weights_is_that_of_chi_squared(count, alpha):
    assert limits.quantile(np.full(count, 3e18), alpha) == pytest.approx(
        3e18 * stats.chi2.isf(alpha, count), 1e-5
    )


@pytest.mark.parametrize("alpha", [0.3, 0.005])
@pytest.mark.parametrize(
    ("count", "weight"), [(40, 0.05), (2000, 0.01), (2000, 0.1), (5000, 1e-4), (3, 1e-9)]
)
def test_the_quantile_of_one_large_weight_among_small_ones_matches_a_convolution(count, weight, alpha):
    limit = limits.quantile(np.r_[1, np.full(count, weight)], alpha)
    rest = weight * stats.chi2.ppf((np.arange(2000) + 0.5) / 2000, count)
    assert stats.chi2.sf(limit - rest, 1).mean() == pytest.approx(alpha, rel=0.02)


def test_the_limit_is_the_printed_formula_where_h0_is_positive():
    variances = np.linspace(1, 5, 30)
    first, second, third = ((variances**power).sum() for power in (1, 2, 3))
    h0 = 1 - 2 * first * third / (3 * second**2)
    inner = stats.norm.isf(0.01) * np.sqrt(2 * second * h0**2) / first + 1 + second * h0 * (h0 - 1) / first**2
    assert limits.jackson_mudholkar(variances, 0.01).value == pytest.approx(first * inner ** (1 / h0))


def test_the_limit_is_a_simulated_quantile_where_h0_is_negative():
    variances = np.r_[10, np.full(40, 1.0)]
    draws = np.random.default_rng(0).normal(size=(100_000, 41)) ** 2 @ variances
    assert limits.skew_exponent(variances) < 0
    assert limits.jackson_mudholkar(variances, 0.005).value == pytest.approx(np.quantile(draws, 0.995), 0.02)
