import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from foldwise.learners.kernel import kernel
from foldwise.learners.linear.newton import row_losses
from foldwise.learners.linear.newton.row_losses import GREATEST_EXPONENT, binomial

bounded_exp, log1p_of_fraction = kernel(row_losses.bounded_exp), kernel(row_losses.log1p_of_fraction)


def test_exp_errs_no_more_than_the_rounding_of_its_argument():
    for x in (0.0, *-np.geomspace(1e-20, GREATEST_EXPONENT, 5_000)):
        assert abs(bounded_exp(x) / np.exp(x) - 1) < 1e-15 * max(1, -x)
        assert abs(bounded_exp(-x) / np.exp(-x) - 1) < 1e-15 * max(1, -x)
    assert bounded_exp(-np.inf) == bounded_exp(-GREATEST_EXPONENT)


def test_log1p_keeps_its_digits():
    x = np.r_[np.linspace(0, 1, 2_000), np.geomspace(1e-100, 1, 2_000)]
    assert_allclose([log1p_of_fraction(each) for each in x], np.log1p(x), rtol=1e-15)


def test_binary_losses_and_slopes_equal_their_formulas():
    random = np.random.default_rng(0)
    scores = random.normal(size=(3, 1, 203)) * np.array([0.1, 3, 40])[:, None, None]
    y, weight = random.integers(2, size=203).astype(float), random.random(203)
    sign, slopes = 1 - 2 * y, scores.copy()
    losses, _ = binomial(slopes, y, np.tile(weight, (3, 1)))
    assert_allclose(losses, np.logaddexp(0, sign * scores[:, 0]) @ weight, rtol=1e-13)
    assert_allclose(slopes, sign * weight * expit(sign * scores), rtol=1e-13)
