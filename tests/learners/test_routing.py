"""Whichever engine a path is sent to, its losses are those of a fit to each split's rows."""

import numpy as np
import pytest
from path_cases import path_named
from sklearn.linear_model import Lasso, Ridge

from foldwise.core.splits import Splits
from foldwise.learners.cross_validation import cross_validate
from foldwise.learners.linear.path import MatrixPath
from foldwise.learners.linear.problem import Batch, Problem, RowsInMemory
from foldwise.learners.linear.solve import is_wide
from foldwise.learners.linear.squared import sums
from foldwise.learners.resampling import resampling
from foldwise.metrics.definitions import metric_named
from foldwise.objectives.response import Response


@pytest.mark.parametrize(
    ("model", "peer", "wide"), [("elasticnet", Lasso(0.1, tol=1e-12), True), ("ridge", Ridge(0.1), False)]
)
def test_resamples_of_many_columns(model, peer, wide, monkeypatch):
    monkeypatch.setattr(sums, "KEPT_BYTES", 1)
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000, 420))
    y = X[:, :5].sum(axis=1) + random.normal(size=len(X))
    splits = resampling(len(X), None, 0, 30, "halves")
    problem = Problem(RowsInMemory(Batch(X, Response(y), splits.block)), splits)
    path = path_named(model, strengths=np.array([0.1]), l1_ratio=1.0, standardize=False)
    assert is_wide(problem, path) == wide
    for split, loss in enumerate(
        cross_validate([MatrixPath.fit(problem, path)], metric_named("mse"))[0].losses
    ):
        train, valid = splits.train_rows(split), splits.valid_rows(split)
        errors = peer.fit(X[train], y[train]).predict(X[valid]) - y[valid]
        assert loss == pytest.approx(np.mean(errors**2), rel=1e-6)


@pytest.mark.parametrize(("n_columns", "wide"), [(1_000, False), (1_001, True)])
def test_squat_rows_give_the_same_ridge_on_either_engine(n_columns, wide):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, n_columns))
    y = X[:, :5].sum(axis=1) + random.normal(size=len(X))
    splits = Splits.from_pairs([(np.arange(400), np.arange(400, 600))], len(X))
    problem = Problem(RowsInMemory(Batch(X, Response(y), splits.block)), splits)
    path = path_named("ridge", strengths=np.array([50.0]), standardize=False)
    assert is_wide(problem, path) == wide
    expected = np.mean((Ridge(50.0).fit(X[:400], y[:400]).predict(X[400:]) - y[400:]) ** 2)
    assert cross_validate([MatrixPath.fit(problem, path)], metric_named("mse"))[0].losses[0] == pytest.approx(
        expected
    )
