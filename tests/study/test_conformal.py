import numpy as np
import pytest

from foldwise import FoldwiseError
from foldwise.model.ranges import Ranges, Spread
from foldwise.study.evaluate.conformal import calibrated_ranges, conformal_quantiles


def of_residuals(n):
    levels, multiples = conformal_quantiles(np.arange(1.0, n + 1), np.ones(n), n)
    return Ranges(Spread((0.0,), (1.0,), 0.0, 1.0, 1.0), levels, multiples, never_negative=False)


@pytest.mark.parametrize(
    ("n", "level", "half"), [(9, 0.9, 9), (19, 0.9, 18), (99, 0.55, 55), (999, 0.9, 900)]
)
def test_the_half_width_is_the_right_order_statistic(n, level, half):
    assert of_residuals(n).around(np.zeros(1), level).tolist() == [[-half, half]]


@pytest.mark.parametrize(("n", "level"), [(8, 0.9), (18, 0.95)])
def test_too_few_rows_have_no_interval(n, level):
    with pytest.raises(FoldwiseError, match="too few"):
        of_residuals(n).around(np.zeros(1), level)


def amounts(rng, n, zero_share):
    mean = np.exp(rng.normal(size=n))
    return mean * rng.gamma(2, 0.5, n) * (rng.random(n) >= zero_share) / (1 - zero_share), mean


@pytest.mark.parametrize("zero_share", [0, 0.3])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_ranges_hold_their_share_in_each_third(zero_share, level):
    rng = np.random.default_rng(0)
    ranges = calibrated_ranges(*amounts(rng, 4_000, zero_share), np.ones(4_000), None, True, 0)
    y, mean = amounts(rng, 30_000, zero_share)
    low, high = ranges.around(mean, level).T
    covered = ((low <= y) & (y <= high))[np.argsort(mean)].reshape(3, -1).mean(axis=1)
    assert covered.mean() == pytest.approx(level, abs=0.02)
    assert covered == pytest.approx(level, abs=0.05)
    assert low.min() >= 0


def test_ends_never_cross_beyond_the_training_range():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(size=500)
    y = predicted + (1 - predicted) * rng.normal(size=500)
    low, high = (
        calibrated_ranges(y, predicted, np.ones(500), None, False, 0).around(np.array([-1e6, 1, 1e6]), 0.8).T
    )
    assert (low < high).all()


def test_groups_count_once_however_many_rows_they_have():
    rng = np.random.default_rng(0)
    ranges = calibrated_ranges(
        rng.normal(size=800), np.zeros(800), np.ones(800), np.arange(800) % 8, False, 0
    )
    assert ranges.reaches(0.88) and not ranges.reaches(0.9)
