"""Links, the floor, smearing and holding, against a slow refit of each split."""

import numpy as np
import polars as pl
import pytest
from learner_cases import prepared

from foldwise.core.splits import Splits
from foldwise.learners.constant import ConstantLearner
from foldwise.learners.cross_validation import cross_validate
from foldwise.learners.linear.design.preparation import Design
from foldwise.learners.linear.learner import LinearLearner, LinearModel
from foldwise.learners.linear.problem import Path
from foldwise.metrics.definitions import METRICS, metric_named
from foldwise.objectives.losses import Poisson

N_ROWS = 70
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_t(3, size=(N_ROWS, 3))
Y = X @ [1.0, -0.5, 0.3] + RANDOM.normal(size=N_ROWS)
WEIGHT = RANDOM.integers(1, 4, N_ROWS).astype(float)
SPLITS = {
    "folds": Splits(np.arange(N_ROWS) % 4),
    "leave-one-out": Splits(RANDOM.permutation(N_ROWS)),
    "resampled": Splits(
        np.arange(N_ROWS) % 3, np.array([[2.0, 1, 0], [0, 1, 3]]), np.eye(3, dtype=bool)[[2, 0]]
    ),
}
LAYOUTS = [*((name, False) for name in SPLITS), ("folds", True), ("resampled", True)]
MSE = METRICS["mse"]


@pytest.fixture
def dataset(tmp_path):
    def make(y, streams=False, **options):
        table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y, "w": WEIGHT})
        table.write_parquet(tmp_path / "rows.parquet", row_group_size=16)
        data, _ = prepared(tmp_path / "rows.parquet", 1_000 if streams else None, weight="w", **options)
        assert (data.whole is None) == streams
        return data

    return make


def ols(**design):
    return LinearLearner((LinearModel("ols", Path.ridge(np.zeros(1))),), (Design(**design),))


def least_squares(y, rows, columns=3):
    design = np.column_stack([np.ones(N_ROWS), X[:, :columns]])
    root = np.sqrt(WEIGHT[rows])
    coef = np.linalg.lstsq(design[rows] * root[:, None], y[rows] * root)[0]
    return design @ coef, coef


def slow_losses(splits, truth, predict):
    losses = []
    for split in range(len(splits)):
        valid = splits.valid_rows(split)
        errors = (predict(splits.train_rows(split)) - truth)[valid]
        losses.append(np.average(errors**2, weights=WEIGHT[valid]))
    return losses


@pytest.mark.parametrize(("layout", "streams"), LAYOUTS)
@pytest.mark.parametrize(("learner", "columns"), [(ols(), 3), (ConstantLearner(), 0)])
def test_smearing_is_learned_from_each_splits_training_rows(dataset, layout, streams, learner, columns):
    y, splits = Y / 4, SPLITS[layout]

    def predict(train):
        logs = least_squares(y, train, columns)[0]
        return np.exp(logs) * np.average(np.exp(y - logs)[train], weights=WEIGHT[train])

    data = dataset(np.exp(y), streams, log_target=True, loss="squared")
    (trial,) = cross_validate(learner.fit(data, splits), MSE, with_training=True)
    assert trial.losses == pytest.approx(slow_losses(splits, np.exp(y), predict), rel=1e-8)
    own = np.average((predict(np.arange(N_ROWS)) - np.exp(y)) ** 2, weights=WEIGHT)
    assert trial.training == pytest.approx(own)


@pytest.mark.parametrize(("layout", "streams"), LAYOUTS)
def test_the_floor_counts_in_the_losses(dataset, layout, streams):
    y, splits = np.maximum(Y, 0), SPLITS[layout]
    assert least_squares(y, np.arange(N_ROWS))[0].min() < 0
    # Least squares itself gets no floor, so a ridge that is too weak to matter stands for it.
    ridge = LinearLearner((LinearModel("ridge", Path.ridge(np.array([1e-12]))),), (Design(),))
    (trial,) = cross_validate(ridge.fit(dataset(y, streams), splits), MSE)
    expected = slow_losses(splits, y, lambda train: np.maximum(least_squares(y, train)[0], 0))
    assert trial.losses == pytest.approx(expected, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize(("layout", "streams"), LAYOUTS)
def test_held_terms_see_inputs_clipped_to_the_training_range(dataset, layout, streams):
    splits, data = SPLITS[layout], dataset(Y, streams, loss="squared")

    def predict(train):
        coef = least_squares(Y, train)[1]
        return coef[0] + np.clip(X, X[train].min(axis=0), X[train].max(axis=0)) @ coef[1:]

    (held,), (free,) = (cross_validate(each.fit(data, splits), MSE) for each in (ols(holds=True), ols()))
    assert held.losses == pytest.approx(slow_losses(splits, Y, predict), rel=1e-8)
    assert held.losses != pytest.approx(free.losses)


@pytest.mark.parametrize("streams", [False, True])
def test_losses_from_moments_equal_those_from_the_rows(dataset, streams):
    (path,) = ols().fit(dataset(Y, streams, loss="squared"), SPLITS["folds"])
    from_rows = [each.loss_sums(path.outcome, MSE)[0] / each.weights.sum() for each in path.held_out()]
    assert path.squared_errors()[0, :-1] == pytest.approx(from_rows, rel=1e-10)


def test_paths_share_the_pass_that_scores_them(dataset):
    data = dataset(np.maximum(Y, 0), streams=True)
    models = (
        LinearModel("ridge", Path.ridge(np.array([3.0, 1.0]))),
        LinearModel("lasso", Path.elastic_net(1.0, np.array([0.1]))),
    )
    paths = LinearLearner(models, (Design(),)).fit(data, SPLITS["folds"])
    alone = [trial for path in paths for trial in cross_validate([path], MSE)]
    before = data.runner.passes
    at_once = cross_validate(paths, MSE)
    assert data.runner.passes == before + 1
    for one, other in zip(alone, at_once, strict=True):
        np.testing.assert_array_equal(one.losses, other.losses)


def test_the_baseline_keeps_the_exposure():
    exposure, count = np.array([1, 2, 5, 0.5, 1, 2.5]), np.array([1.0, 0, 3, 1, 2, 3])
    data, _ = prepared(
        pl.DataFrame({"x": X[:6, 0], "y": count, "years": exposure}), exposure="years", folds=2
    )
    paths = ConstantLearner().fit(data, Splits.each_row(6))
    (trial,) = cross_validate(paths, metric_named("deviance", Poisson()), with_training=True)
    assert 6 * trial.training == pytest.approx(5.834290, abs=1e-6)
    expected = exposure * (count.sum() - count) / (exposure.sum() - exposure)
    assert cross_validate(paths, METRICS["mae"])[0].losses == pytest.approx(abs(expected - count))
    assert np.exp(trial.held_out()[0].scores.ravel()) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["auc", "accuracy", "f1"])
def test_ties_are_broken_by_the_log_loss(dataset, metric):
    learner = LinearLearner(
        (LinearModel("logistic", Path.logistic(strengths=np.array([1e-3, 1.0]))),), (Design(),)
    )
    paths = learner.fit(dataset(Y > 0), SPLITS["folds"])
    for one, other in zip(
        cross_validate(paths, metric_named(metric)), cross_validate(paths, METRICS["log-loss"]), strict=True
    ):
        assert one.tie_losses == pytest.approx(other.losses)
