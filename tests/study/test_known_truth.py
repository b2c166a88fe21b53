"""Quick forms of benchmarks/statistics, and the nested interval against a slow, obvious one."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest

from benchmarks.statistics import cells
from benchmarks.statistics.worlds import BALANCED, NOISE, NORMAL, RARE, World, linear_score
from foldwise.metrics.intervals import nested_splits, repeat_of, variance_factor


@pytest.mark.parametrize("world", [NORMAL, RARE])
def test_the_truth_is_that_of_the_models_own_predictions(world):
    table = world.draw(np.random.default_rng(0), 2000)
    study = world.fit(table)
    if world.shift is None:
        score = study.model.predict(table)
    else:
        score = np.diff(np.log(study.model.predict_proba(table)))[:, 0]
    assert linear_score(study.summary(), table) == pytest.approx(score)


@pytest.mark.parametrize("world", [NORMAL, BALANCED])
def test_intervals_hold_and_alarms_are_right(world):
    """With true rates of 95% and 5%, more than 5 misses in 25 come about once in a thousand."""
    found = cells.replicate(cells.with_signal, (world, 600, {}), "quick", 25)
    del found["plain fold interval"]
    held = {key: values[:, 0].sum() for key, values in found.items() if values.ndim == 2}
    assert len(held) == 4 and min(held.values()) >= 20, held
    assert found["leak"].sum() == found["no-signal"].sum() == 0
    assert found["drift"].sum() <= 5 and found["half an SD found"].sum() >= 20


def test_the_best_of_many_on_noise_flatters_the_folds_but_not_the_test():
    options = {"models": "logistic-l1", "metric": "auc", "rule": "min"}
    found = cells.replicate(cells.on_noise, (NOISE, 600, options), "quick", 40)
    test, cv = (found[key].mean() / found[key].std() * np.sqrt(40) for key in ("test AUC", "CV AUC"))
    assert abs(test) < 3 < cv
    assert found["no-signal"].sum() >= 34


def width(estimate):
    return estimate["high"] - estimate["low"]


def test_the_nested_interval_is_near_the_ideal_width_for_a_stable_model():
    summary = NORMAL.fit(NORMAL.draw(np.random.default_rng(0), 5000)).summary()
    assert width(summary["cv"]) == pytest.approx(2 * 1.96 / np.sqrt(2 * 4000), rel=0.15)


def test_the_nested_interval_widens_for_an_unstable_model():
    world = World(columns=50)
    summary = world.fit(world.draw(np.random.default_rng(0), 100), models="ols").summary()
    for estimate in (summary["cv"], summary["test"]["rmse"]):
        assert width(estimate) > 1.5 * width(cells.plain_interval(summary))


def test_the_nested_interval_is_the_same_streamed(tmp_path):
    pl.DataFrame(NORMAL.draw(np.random.default_rng(0), 1000)).write_csv(path := tmp_path / "rows.csv")
    options = {"metric": "r2", "models": "ridge"}
    whole, streamed = (NORMAL.fit(path, memory_limit=limit, **options) for limit in (None, "50KB"))
    assert streamed.summary()["cv"] == pytest.approx(whole.summary()["cv"], rel=1e-8)


def test_the_variance_factor_is_the_mean_of_the_plain_nested_estimate():
    random, n, k = np.random.default_rng(0), 40, 5
    X, y = random.normal(size=(n, 16)), random.normal(size=n)

    def losses(train, valid):
        return np.square(y[valid] - X[valid] @ np.linalg.lstsq(X[train], y[train])[0])

    repeats, plain = [], []
    for _ in range(200):
        fold = random.permutation(n) % k
        splits = nested_splits(fold)
        held = [losses(splits.train_rows(at), splits.valid_rows(at)) for at in range(len(splits))]
        repeats.append(repeat_of(splits, held))
        inner = np.zeros(k)
        for out, within in permutations(range(k), 2):
            inner[out] += losses((fold != out) & (fold != within), fold == within).mean() / (k - 1)
        outer = np.array([losses(fold != out, fold == out) for out in range(k)])
        plain.append(np.mean((inner - outer.mean(axis=1)) ** 2 - outer.var(axis=1, ddof=1) * k / n))
    # Any fixed losses will do as the control; these are spread widely enough to keep the factor unclipped.
    control = 2 * repeats[0].outer
    expected = np.mean(plain) * (k - 1) / k / (control.var(ddof=1) / n)
    assert 1.2 < expected < k
    assert variance_factor(control, repeats) == pytest.approx(expected, abs=0.4)


def test_intervals_are_as_wide_as_scores_vary_when_a_class_is_rare():
    random = np.random.default_rng(0)
    found = [RARE.fit(RARE.draw(random, 4000), models="logistic-l2", folds=10).summary() for _ in range(30)]
    for estimates in ([each["cv"] for each in found], [each["test"]["log-loss"] for each in found]):
        spread = np.std([each["value"] for each in estimates], ddof=1)
        assert 0.85 < np.median([width(each) for each in estimates]) / (2 * 1.96 * spread) < 1.5
