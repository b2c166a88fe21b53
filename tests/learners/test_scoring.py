"""Links, the floor, smearing and holding, against a slow refit of each split."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from squared_cases import Streamed

from foldwise.core.splits import Splits
from foldwise.learners.linear.cross_validate import cross_validate, cross_validate_paths
from foldwise.learners.linear.held_out import held_out_scores
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.scoring import Scoring
from foldwise.metrics.definitions import METRICS, metric_named
from foldwise.objectives.losses import LogLoss, Poisson
from foldwise.objectives.response import Response

N_ROWS = 70
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_t(3, size=(N_ROWS, 3))
Y = X @ [1.0, -0.5, 0.3] + RANDOM.normal(size=N_ROWS)
WEIGHT = RANDOM.integers(1, 4, N_ROWS).astype(float)
OLS = Path.ridge(np.zeros(1))
SPLITS = {
    "folds": Splits(np.arange(N_ROWS) % 4),
    "leave-one-out": Splits(RANDOM.permutation(N_ROWS)),
    "resampled": Splits(
        np.arange(N_ROWS) % 3, np.array([[2.0, 1, 0], [0, 1, 3]]), np.eye(3, dtype=bool)[[2, 0]]
    ),
}
LAYOUTS = [*((name, None) for name in SPLITS), ("folds", 16), ("resampled", 16)]


def problem_of(y, splits, batch_size=None, **options):
    batch = Batch(X, Response(y, WEIGHT), splits.block)
    return Problem(Streamed(batch, batch_size) if batch_size else RowsInMemory(batch), splits, **options)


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


@pytest.mark.parametrize(("layout", "batch_size"), LAYOUTS)
@pytest.mark.parametrize("path", [OLS, None])
def test_smearing_is_learned_from_each_splits_training_rows(layout, batch_size, path):
    y, splits = Y / 4, SPLITS[layout]

    def predict(train):
        logs = least_squares(y, train, 3 if path else 0)[0]
        return np.exp(logs) * np.average(np.exp(y - logs)[train], weights=WEIGHT[train])

    scoring = Scoring(METRICS["mse"], log_target=True, smearing=True)
    trials = cross_validate(problem_of(y, splits, batch_size), path, scoring, with_training=True)
    assert trials.losses[0] == pytest.approx(slow_losses(splits, np.exp(y), predict), rel=1e-8)
    own = np.average((predict(np.arange(N_ROWS)) - np.exp(y)) ** 2, weights=WEIGHT)
    assert trials.training[0] == pytest.approx(own)


@pytest.mark.parametrize(("layout", "batch_size"), LAYOUTS)
def test_the_floor_counts_in_the_losses(layout, batch_size):
    y, splits = np.maximum(Y, 0), SPLITS[layout]
    assert least_squares(y, np.arange(N_ROWS))[0].min() < 0
    trials = cross_validate(problem_of(y, splits, batch_size), OLS, Scoring(METRICS["mse"], floor=True))
    expected = slow_losses(splits, y, lambda train: np.maximum(least_squares(y, train)[0], 0))
    assert trials.losses[0] == pytest.approx(expected, rel=1e-8, abs=1e-12)


@dataclass
class Clipping:
    splits: Splits
    terms = np.array([True, True, False])

    def rows(self, rows, split):
        train = X[self.splits.train_rows(split)]
        return np.clip(rows, train.min(axis=0), train.max(axis=0))

    def outside(self, rows, split):
        return (self.rows(rows, split) != rows).any(axis=1)


@pytest.mark.parametrize(("layout", "batch_size"), LAYOUTS)
@pytest.mark.parametrize("term_map", [None, lambda split: np.diag([1.0, 2, 3]) * (split + 1)])
def test_held_terms_see_inputs_clipped_to_the_training_range(layout, batch_size, term_map):
    import scipy.sparse

    splits = SPLITS[layout]

    def predict(train):
        coef = least_squares(Y, train)[1]
        clipped = np.clip(X, X[train].min(axis=0), X[train].max(axis=0))
        return coef[0] + np.where(Clipping.terms, clipped, X) @ coef[1:]

    sparse_map = term_map and (lambda split: scipy.sparse.csc_array(term_map(split)))
    problem = problem_of(Y, splits, batch_size, holding=Clipping(splits), term_map=sparse_map)
    losses = cross_validate(problem, OLS, METRICS["mse"]).losses[0]
    assert losses == pytest.approx(slow_losses(splits, Y, predict), rel=1e-8)
    assert losses != pytest.approx(
        cross_validate(replace(problem, holding=None), OLS, METRICS["mse"]).losses[0]
    )


def test_paths_share_the_pass_that_scores_them():
    y, scoring = np.maximum(Y, 0), Scoring(METRICS["mse"], floor=True)
    paths = [None, Path.ridge(np.array([3.0, 1.0])), Path.elastic_net(1.0, np.array([0.1]))]
    problem = problem_of(y, SPLITS["folds"], 16)
    alone = [cross_validate(problem, path, scoring) for path in paths]
    before = problem.rows.passes
    together = cross_validate_paths(problem, paths, scoring)
    assert problem.rows.passes == before + 1
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_array_equal(one.losses, other.losses)


def test_the_baseline_keeps_the_exposure():
    exposure, count = np.array([1, 2, 5, 0.5, 1, 2.5]), np.array([1.0, 0, 3, 1, 2, 3])
    splits = Splits.each_row(6)
    batch = Batch(np.zeros((6, 1)), Response(count, None, np.log(exposure)), splits.block)
    problem = Problem(RowsInMemory(batch), splits, Poisson())
    trials = cross_validate(problem, None, metric_named("deviance", Poisson()), with_training=True)
    assert 6 * trials.training[0] == pytest.approx(5.834290, abs=1e-6)
    expected = exposure * (count.sum() - count) / (exposure.sum() - exposure)
    assert cross_validate(problem, None, METRICS["mae"]).losses[0] == pytest.approx(abs(expected - count))
    assert np.exp(held_out_scores(problem, trials.fits)[0].scores.ravel()) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["auc", "accuracy", "f1"])
def test_ties_are_broken_by_the_log_loss(metric):
    problem = problem_of((Y > 0).astype(int), SPLITS["folds"], loss=LogLoss())
    path = Path.logistic(strengths=np.array([1e-3, 1.0]))
    trials = cross_validate(problem, path, Scoring(metric_named(metric), break_ties=True))
    assert trials.tie_losses == pytest.approx(cross_validate(problem, path, METRICS["log-loss"]).losses)
