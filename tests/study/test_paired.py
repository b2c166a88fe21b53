"""The interval of a difference between two models that were scored on the same held-out rows."""

import numpy as np
import pytest
from scipy import stats

import foldwise as fw
from foldwise.core.folds import Layout
from foldwise.study.evaluate.paired import Losses

BEFORE, AFTER = np.random.default_rng(0).exponential(size=(2, 200)) * [[1.0], [0.7]]


def of_rows(values, rows=None):
    return Losses(values, np.ones(len(values)), np.arange(len(values)) if rows is None else rows)


def ends(estimate):
    return estimate.low, estimate.high


def test_it_is_the_paired_t_interval_with_twice_the_variance():
    low, high = stats.ttest_rel(BEFORE, AFTER).confidence_interval()
    found = of_rows(BEFORE).excess(of_rows(AFTER), Layout(200))
    assert found.value == pytest.approx((low + high) / 2)
    assert found.high - found.low == pytest.approx(np.sqrt(2) * (high - low))


def test_a_share_agrees_with_the_bootstrap_whatever_the_order_of_the_rows():
    random = np.random.default_rng(1)
    order, draws = random.permutation(200), random.integers(200, size=(4000, 200))
    found = of_rows(BEFORE).gain(of_rows(AFTER[order], order), Layout(200))
    spread = np.std(AFTER[draws].mean(axis=1) / BEFORE[draws].mean(axis=1))
    assert found.value == pytest.approx(1 - AFTER.mean() / BEFORE.mean())
    assert found.high - found.value == pytest.approx(1.96 * np.sqrt(2) * spread, rel=0.05)


def test_rows_that_repeat_in_a_group_or_in_time_make_it_no_surer():
    once = of_rows(BEFORE).gain(of_rows(AFTER), Layout(200))
    before, after, unit = of_rows(BEFORE.repeat(9)), of_rows(AFTER.repeat(9)), np.arange(1800) // 9
    assert ends(before.gain(after, Layout(1800, groups=unit))) == pytest.approx(ends(once))
    in_time = before.gain(after, Layout(1800, times=np.arange(1800)))
    # Forward in time no two rows shape each other's models, so the long-run variance is not doubled too.
    assert np.ptp(ends(in_time)) == pytest.approx(np.ptp(ends(once)) / np.sqrt(2), rel=0.15)


def test_rungs_that_only_the_diagnosis_fitted_are_listed_with_their_gain():
    x, noise = np.random.default_rng(0).normal(size=(2, 150))
    study = fw.fit({"x": x, "y": x**2 + noise / 2}, "y", models="ols", folds=3, test_size=0.2, jobs=1)
    extra = {each["model"]: each["gain"] for each in study.summary()["diagnosis"]["extra_rungs"]}
    assert "boosting" in extra and extra["additive"]["low"] > 0
    assert "could not be chosen" in study._repr_html_()
