"""Rows in time order, uneven weights, heavy tails and paired differences."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks import score_coverage
from benchmarks.statistics import draws
from foldwise.metrics.calibration import heavy_tails
from foldwise.metrics.measures import estimates, measures, paired_differences
from foldwise.metrics.sample import effective_rows, long_run_variance
from foldwise.metrics.scorecard import scorecard

SOURCES = [draws.counts, draws.two_classes, draws.many_classes]


def test_the_long_run_variance_is_the_mean_square_of_slow_cosines():
    series = np.diff(np.random.default_rng(0).normal(size=131))  # It has no positive memory to prewhiten.
    waves = np.sqrt(2) * np.cos(np.pi * np.arange(1, 11)[:, None] * (np.arange(130) + 0.5) / 130)
    assert long_run_variance(series) == pytest.approx((np.mean(np.square(waves @ series)), 10))


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_effective_rows_follow_the_memory(memory):
    random = np.random.default_rng(0)
    series, order = draws.series(random, 20_000, memory), random.permutation(20_000)
    assert effective_rows(series) == pytest.approx(20_000 * (1 - memory) / (1 + memory), rel=0.2)
    assert effective_rows(series[order], order) == pytest.approx(effective_rows(series))
    card = scorecard(series, np.zeros((20_000, 1)), times=np.arange(20_000))
    assert card.autocorrelation.is_clear == (memory > 0)


@pytest.mark.parametrize("source", SOURCES)
def test_time_order_never_narrows_an_interval(source):
    random = np.random.default_rng(0)
    for times in (np.arange(100), np.arange(100) // 30, np.zeros(100)):
        rows = source(random, 100)
        in_time = estimates(replace(rows, times=times))
        for name, plain in estimates(rows).items():
            assert in_time[name].low <= plain.low + 1e-12 and plain.high <= in_time[name].high + 1e-12, name


@pytest.mark.parametrize(("case", "least"), [("AR 0.5", 0.9), ("AR 0.9", 0.85), ("weights of sigma 2", 0.92)])
def test_intervals_hold_under_memory_and_weights(case, least):
    truth = {"rmse": 1, "mae": np.sqrt(2 / np.pi), "r2": 2 / 3}
    found = score_coverage.coverage(case, 200, truth, replications=300)
    assert all(least <= share < 0.995 for share, _ in found.values()), found


@pytest.mark.parametrize("source", SOURCES)
def test_two_groups_give_a_reason_in_place_of_an_interval(source):
    rows = replace(source(np.random.default_rng(0), 100), groups=np.arange(100) % 2)
    assert {(each.low, each.reason) for each in estimates(rows).values()} == {
        (None, "no interval: too few groups")
    }


def test_heavy_tails_are_told_from_normal_noise():
    random = np.random.default_rng(0)
    assert sum(heavy_tails(draws.numbers(random, n)) is not None for n in [20, 100, 1000] * 50) <= 3
    found = heavy_tails(draws.numbers(random, 1000, skew=1.0))
    assert (found.metrics[0], found.steadier) == ("rmse", "mae") and 0.2 < found.top_share < 1


@pytest.mark.parametrize("source", SOURCES)
def test_each_influence_is_the_derivative_in_a_rows_weight(source):
    rows = source(np.random.default_rng(0), 30)
    moved = [estimates(replace(rows, weight=1 + step)) for step in 1e-6 * np.eye(30)]
    for name, measured in measures(rows):
        slopes = [(each[name].value - measured.estimate.value) / 1e-6 for each in moved]
        assert measured.influence == pytest.approx(slopes, abs=1e-5), name


@pytest.mark.parametrize("source", [*SOURCES, partial(draws.numbers, size=10, weights=1.0)])
def test_a_paired_difference_is_b_less_a_and_narrower_than_either(source):
    random = np.random.default_rng(0)
    a = replace(source(random, 1000), decided=None)
    b = replace(a, scores=a.scores * random.lognormal(0, 0.1, a.scores.shape))
    of_a, of_b, back = estimates(a), estimates(b), paired_differences(b, a)
    assert list(back) == list(of_a)
    for name, found in paired_differences(a, b).items():
        assert found.value == pytest.approx(of_b[name].value - of_a[name].value)
        assert 0 < found.high - found.low < of_a[name].high - of_a[name].low
        assert (back[name].low, back[name].high) == pytest.approx((-found.high, -found.low))
    assert {(each.low, each.high) for each in paired_differences(a, a).values()} == {(0, 0)}


def test_a_paired_difference_of_means_is_near_the_paired_t_interval_and_heeds_groups():
    a = draws.numbers(np.random.default_rng(0), 2000)
    b = replace(a, scores=a.scores + 0.1)
    found = paired_differences(a, b)["mae"]
    paired = stats.ttest_rel(np.abs(b.y - b.numbers), np.abs(a.y - a.numbers)).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(paired), abs=2e-5)
    copies = np.arange(2000).repeat(5)
    copied = paired_differences(*(replace(each.take(copies), groups=copies) for each in (a, b)))["mae"]
    assert (copied.low, copied.high) == pytest.approx((found.low, found.high))
