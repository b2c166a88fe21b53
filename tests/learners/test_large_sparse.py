"""Paths on large sparse terms are within a millionth of their optima."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.linear.solve import fit_path
from foldwise.learners.linear.wide import descent, sparse_lasso, sparse_ridge
from foldwise.learners.linear.wide.sparse_terms import Screen, SparseTerms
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
    monkeypatch.setattr(sparse_lasso if ratio else sparse_ridge, "MOST_STEPS", 1)
    assert_allclose(objectives_of_fit(X, response, path), whole, rtol=1e-6)
    monkeypatch.setattr(descent, "MOST_STEPS", 0)
    assert not fitted(X, response, path).full.converged.any()


def test_slow_sweeps_under_the_squared_loss_give_way_to_quicker_ones(monkeypatch):
    X, response = words(Squared())
    path = Path.elastic_net(1.0, np.geomspace(0.2, 0.003, 12), standardize=False)
    with monkeypatch.context() as tight:
        tight.setattr(descent, "MANY_VALUES", np.inf)
        best = objectives_of_fit(X, response, path)
    monkeypatch.delattr(descent.ColumnSolver, "solve")
    for most in (1, 6):
        monkeypatch.setattr(sparse_lasso, "SLOW_SWEEPS", most)
        assert_allclose(objectives_of_fit(X, response, path), best, rtol=1e-6)


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_the_units_of_the_terms_change_nothing(unit, ratio):
    X, response = words(Poisson())
    path = Path.glm(Poisson(), ratio, np.geomspace(0.2, 0.02, 3), standardize=False)
    in_units = replace(path, strengths=path.strengths * unit ** (2 - ratio))
    assert_allclose(
        objectives_of_fit(X * unit, response, in_units), objectives_of_fit(X, response, path), 1e-6
    )


def test_the_screen_misses_no_steep_entry():
    rng, (X, _) = np.random.default_rng(0), words(Squared())
    terms, order = SparseTerms.by_length(X.T.tocsr())
    weights, gradient = rng.uniform(0.5, 2, 2 * len(order)), rng.normal(size=(2, N_ROWS))
    screen = Screen(terms, weights, gradient)
    for floor in np.geomspace(30, 5, 20):
        gradient = gradient + 0.02 * rng.normal(size=gradient.shape)
        steepness, found = np.abs(gradient @ X[:, order]).ravel() / weights, screen.steep(gradient, floor)
        assert set(found) >= set(np.flatnonzero(steepness > floor * (1 + 1e-5))) > set()
        assert_allclose(screen.last[found], steepness[found], rtol=1e-4)
    assert not np.allclose(screen.last, steepness, rtol=1e-2), "Every entry was read."
