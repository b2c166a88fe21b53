import numpy as np
import pytest
from scipy import stats

from foldwise.core.folds import Layout
from foldwise.metrics.definitions import METRICS
from foldwise.metrics.intervals import cv_interval

LOSSES = np.array([1.0, 1.4, 0.7, 1.2, 0.9])
HALF = stats.t.ppf(0.975, 4) * LOSSES.std(ddof=1) * np.sqrt(1 / 5 + 1 / 4)


def ends(estimate):
    return [estimate.value, estimate.low, estimate.high]


def test_cv_interval_is_nadeau_and_bengios_on_the_log_scale_in_each_metrics_units():
    mse = 1.04 * np.exp(np.array([0, -HALF, HALF]) / 1.04)
    for name, expected in {"mse": mse, "rmse": np.sqrt(mse), "r2": 1 - mse[[0, 2, 1]] / 4}.items():
        assert ends(cv_interval(LOSSES, np.full(5, 20.0), METRICS[name], 100, 4.0)) == pytest.approx(expected)


def test_undefined_splits_are_left_out():
    with_gaps = cv_interval(np.append(LOSSES, [np.nan, 9]), np.append(np.ones(6), 0), METRICS["mse"], 100)
    assert with_gaps == cv_interval(LOSSES, np.ones(5), METRICS["mse"], 100)
    assert cv_interval(np.full(3, np.nan), np.ones(3), METRICS["auc"], 9).value is None
    single = cv_interval(np.array([0.2]), np.ones(1), METRICS["auc"], 9)
    assert (single.value, single.low) == (0.8, None)


def test_faultless_folds_leave_a_rate_in_doubt():
    perfect = cv_interval(np.zeros(10), np.full(10, 3.0), METRICS["accuracy"], 30)
    assert (perfect.value, perfect.high) == (1, 1)
    assert 0.6 < perfect.low < 0.9


def test_leave_one_out_r2_is_pooled():
    x, y = np.arange(1.0, 6), np.array([1.0, 3, 2, 5, 4])
    errors = [y[i] - np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(5)]
    r2 = cv_interval(np.square(errors), np.ones(5), METRICS["r2"], 5, y.var())
    assert r2.value == pytest.approx(0.094260, abs=1e-6)
    assert r2.low < r2.value < r2.high < 1


def test_stratified_folds_that_agree_still_leave_the_mix_of_classes_in_doubt():
    y = np.repeat([0, 1], [950, 50])
    losses = -np.log(np.where(y, 0.05, 0.95))
    folds = np.full(10, losses.mean())
    found = cv_interval(folds, np.ones(10), METRICS["log-loss"], 1000, strata=np.bincount(y))
    half = stats.t.ppf(0.975, 9) * losses.std() / np.sqrt(1000) / losses.mean()
    assert ends(found) == pytest.approx(losses.mean() * np.exp([0, -half, half]))


@pytest.mark.parametrize(("name", "counts"), [("log-loss", [50, 50]), ("auc", [95, 5]), ("brier", [4, 1])])
def test_nothing_is_added_for_even_classes_ranks_or_leave_one_out(name, counts):
    given = (LOSSES / 5, np.ones(5), METRICS[name], sum(counts))
    assert ends(cv_interval(*given, strata=np.array(counts))) == pytest.approx(ends(cv_interval(*given)))


def test_groups_are_dealt_by_class_only_where_each_has_one():
    classes, groups = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 2, 2])
    assert list(Layout(6, classes).dealt_by_class()) == [4, 2]
    assert list(Layout(6, classes, groups).dealt_by_class()) == [2, 1]
    assert Layout(6, classes, np.roll(groups, 1)).dealt_by_class() is None
    assert Layout(6, classes, times=np.arange(6)).dealt_by_class() is None
