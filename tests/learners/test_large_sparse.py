"""Paths on large sparse terms are within a millionth of their optima."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.learners.linear.wide import descent, subspace
from foldwise.objectives.losses import LogLoss, Poisson, Squared
from foldwise.objectives.response import Response

N_ROWS, N_WORDS = 500, 600


def words(loss):
    """Counts of common and rare words, a copy of one, and a one-hot column; with weights and any offset."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(6 / (5 + np.arange(N_WORDS)), (N_ROWS, N_WORDS))
    X = np.column_stack([counts, counts[:, 7], np.eye(4)[rng.integers(4, size=N_ROWS)]])
    scores = X[:, :40] @ rng.normal(0, 0.5, (40, 4))
    weight = rng.choice([0.5, 1, 3], N_ROWS)
    if isinstance(loss, LogLoss):
        y = (scores + rng.gumbel(size=scores.shape))[:, : loss.n_classes].argmax(axis=1)
        return scipy.sparse.csr_array(X), Response(y, weight)
    offset = rng.normal(0, 0.3, N_ROWS)
    y = rng.poisson(np.exp(scores[:, 0] / 3 + offset)).astype(float)
    return scipy.sparse.csr_array(X), Response(y, weight, offset)


def fitted(X, response, path):
    splits = Splits.none(N_ROWS)
    return fit_path(Problem(RowsInMemory(Batch(X, response, splits.block)), splits, path.loss), path)


def objectives(X, response, path, coef, intercept):
    scores = response.with_offset(np.einsum("rt,sot->rso", X.toarray(), coef) + intercept)
    losses = np.average(path.loss.value(response.y, scores), axis=0, weights=response.weight)
    ratio, weights = path.penalty.l1_ratio, path.penalty.term_weights(X.shape[1])
    return losses + path.strengths * ((ratio * np.abs(coef) + (1 - ratio) / 2 * coef**2) @ weights).sum(
        axis=1
    )


def objectives_of_fit(X, response, path):
    fit = fitted(X, response, path).full
    assert fit.converged.all()
    return objectives(X, response, path, fit.all_coef(X.shape[1]), fit.intercept)


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("loss", "is_forced", "fit_intercept"),
    [
        (LogLoss(2), False, True),
        (LogLoss(2), False, False),
        (LogLoss(3), True, True),
        (Poisson(), True, True),
        (Squared(), False, True),
    ],
    ids=str,
)
def test_objectives_equal_those_of_the_general_solver(monkeypatch, loss, is_forced, fit_intercept, ratio):
    X, response = words(loss)
    path = Path.glm(loss, ratio, np.geomspace(0.2, 0.01, 4), standardize=False, fit_intercept=fit_intercept)
    path = path.weighted(np.r_[0, np.linspace(0.5, 2, X.shape[1] - 1)] if is_forced else None)
    with monkeypatch.context() as unaided:
        unaided.delattr(descent.ColumnSolver, "solve")
        quick = objectives_of_fit(X, response, path)
    monkeypatch.setattr(descent, "MANY_VALUES", np.inf)
    assert_allclose(quick, objectives_of_fit(X, response, path), rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_weak_ridge_equals_scikit_learns(n_classes):
    X, response = words(LogLoss(n_classes))
    path = Path.glm(LogLoss(n_classes), 0, np.array([1e-4]), standardize=False)
    peer = LogisticRegression(C=1e4 / response.weight.sum(), solver="newton-cg", tol=1e-10)
    peer.fit(X, response.y, response.weight)
    best = objectives(X, response, path, peer.coef_[None], peer.intercept_[None])
    assert_allclose(objectives_of_fit(X, response, path), best, rtol=1e-6)


def test_the_tiny_coefficients_of_a_strong_ridge_are_right():
    X, response = words(LogLoss(2))
    path = Path.glm(LogLoss(2), 0, np.array([1e6]))
    sparse, dense = (fitted(rows, response, path).full.all_coef(X.shape[1]) for rows in (X, X.toarray()))
    assert np.linalg.norm(sparse - dense) < 1e-3 * np.linalg.norm(dense)


@pytest.mark.parametrize("ratio", [0, 1])
def test_the_general_solver_finishes_what_is_cut_short(monkeypatch, ratio):
    X, response = words(LogLoss(2))
    path = Path.glm(LogLoss(2), ratio, np.array([0.03, 0.01]), standardize=False)
    whole = objectives_of_fit(X, response, path)
    monkeypatch.setattr(subspace, "MOST_STEPS", 1)
    assert_allclose(objectives_of_fit(X, response, path), whole, rtol=1e-6)
    monkeypatch.setattr(descent, "MOST_STEPS", 0)
    assert not fitted(X, response, path).full.converged.any()
