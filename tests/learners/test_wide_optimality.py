"""The wide engine's answers are optimal: by their KKT conditions, and against independent solvers."""

from dataclasses import replace

import cvxpy
import numpy as np
import pytest
import scipy.sparse
from path_cases import path_named
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from wide_cases import MODELS, fit, scores, wide_rows, worst_kkt_residual

from foldwise.core.splits import Splits
from foldwise.learners.linear import split_terms
from foldwise.learners.linear.wide import descent as column_descent
from foldwise.learners.linear.wide import ridge as column_ridge


@pytest.fixture
def never_densify(monkeypatch):
    monkeypatch.setattr(split_terms, "FEW_CELLS", 0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("storage", ["dense", "sparse", "tall-sparse"])
@pytest.mark.parametrize("name", MODELS)
def test_every_split_meets_its_kkt_conditions(name, storage, seed, never_densify):
    path, n_classes = MODELS[name]
    path = replace(path, n_strengths=6, standardize=seed % 2 == 0, fit_intercept=seed < 2)
    shape = (90, 14) if storage == "tall-sparse" else (32, 70)
    X, y = wide_rows(seed, n_classes, shape, density=1.0 if storage == "dense" else 0.3)
    weight = np.random.default_rng(seed).choice([0.0, 0.5, 1.0, 3.0], len(y), p=[0.05, 0.3, 0.35, 0.3])
    splits = Splits.from_pairs([(np.arange(4, len(y)), np.arange(4))], len(y))
    fits = fit(X if storage == "dense" else scipy.sparse.csr_array(X), y, path, n_classes, splits, weight)
    for each, trained in ((fits.full, weight), (fits.folds[0], weight * (np.arange(len(y)) >= 4))):
        assert each.converged.all()
        assert worst_kkt_residual(X, y, trained, path, fits.strengths, each, n_classes) < 2e-6
    assert fits.complexity[0] < 0.2 < fits.complexity[-1]


@pytest.mark.parametrize("name", MODELS)
def test_conjugate_gradients_reach_what_factorising_does(name, monkeypatch):
    path, n_classes = MODELS[name]
    X, y = wide_rows(5, n_classes)
    monkeypatch.setattr(column_descent, "DIRECT_BUDGET", 0)
    fits = fit(X, y, replace(path, n_strengths=8), n_classes)
    assert fits.full.converged.all()
    assert worst_kkt_residual(X, y, np.ones(len(y)), path, fits.strengths, fits.full, n_classes) < 2e-6


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ["lasso", "elasticnet", "bridge-1.5", "bridge-3", "logistic-l1"])
def test_objective_equals_that_of_a_convex_solver(name, sparse, never_densify):
    path, n_classes = MODELS[name]
    X, y = wide_rows(1, n_classes, density=0.4)
    path = replace(path, strengths=np.array([2.0 if n_classes else 0.05]), standardize=False)
    ours = fit(scipy.sparse.csc_matrix(X) if sparse else X, y, path, n_classes).full
    w, b, strength = cvxpy.Variable(X.shape[1]), cvxpy.Variable(), path.strengths[0]
    mixed = path.penalty.l1_ratio * cvxpy.norm1(w) + (1 - path.penalty.l1_ratio) / 2 * cvxpy.sum_squares(w)
    rss = cvxpy.sum_squares(X @ w + b - y)
    objective = {
        "elasticnet": rss / (2 * len(y)) + strength * mixed,
        "bridge": rss + strength * cvxpy.sum(cvxpy.abs(w) ** path.penalty.q),
        "logistic": strength * cvxpy.sum(cvxpy.logistic(cvxpy.multiply(1 - 2 * y, X @ w + b))) + mixed,
    }[name.split("-")[0].replace("lasso", "elasticnet")]
    best = cvxpy.Problem(cvxpy.Minimize(objective)).solve(solver="CLARABEL")
    w.value, b.value = ours.all_coef(X.shape[1])[0, 0], ours.intercept[0, 0]
    assert objective.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("path", "n_classes", "peer"),
    [
        (path_named("ridge"), 0, Ridge(0.5, solver="svd")),
        (path_named("elasticnet", l1_ratio=0.5), 0, ElasticNet(alpha=0.5, tol=1e-13, max_iter=10**6)),
        (path_named("logistic"), 2, LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12)),
        (path_named("logistic"), 3, LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12)),
    ],
)
def test_coefficients_equal_scikit_learns(path, n_classes, peer, sparse, never_densify):
    X, y = wide_rows(2, n_classes, density=0.4)
    path = replace(path, strengths=np.array([0.5]), standardize=False)
    ours = fit(scipy.sparse.csr_matrix(X) if sparse else X, y, path, n_classes).full
    peer.fit(X, y)
    np.testing.assert_allclose(ours.all_coef(60)[0], np.atleast_2d(peer.coef_), atol=2e-6)
    np.testing.assert_allclose(ours.intercept[0], peer.intercept_, atol=2e-6)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", ["ridge", "lasso", "bridge-1.5"])
def test_no_penalty_gives_the_least_norm(name, sparse, never_densify):
    X, y = wide_rows(3, density=0.4)
    path = replace(MODELS[name][0], strengths=np.array([1.0, 0.0]), standardize=False)
    fits = fit(scipy.sparse.csr_array(X) if sparse else X, y, path)
    least = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-12) @ y
    np.testing.assert_allclose(fits.full.all_coef(60)[1, 0], least, atol=1e-7)
    assert fits.full.converged.all()
    assert fits.complexity[1] == pytest.approx(len(y) - 1)


def test_least_squares_keeps_a_small_column_beside_a_huge_one():
    X = np.zeros((6, 20))
    X[:, 7], X[:, 2] = 1e7 * np.arange(1, 7), [0, 1, 1, 0, 0, 1]
    path = path_named("ridge", np.zeros(1), standardize=False)
    coef = fit(X, np.array([1.0, 12, 13, 4, 5, 16]), path).full.all_coef(20)[0, 0]
    np.testing.assert_allclose(coef[[7, 2]], [1e-7, 10], rtol=1e-9)


@pytest.mark.parametrize("name", ["ridge", "elasticnet", "logistic-l2"])
def test_complexity_is_the_trace_of_the_hat_matrix(name):
    path, n_classes = MODELS[name]
    X, y = wide_rows(4, n_classes)
    fits = fit(X, y, replace(path, strengths=np.array([0.2]), standardize=False), n_classes)
    Z = np.column_stack([np.ones(len(y)), X[:, fits.full.all_coef(60)[0, 0] != 0]])
    chance = 1 / (1 + np.exp(-scores(X, fits.full)[:, 0, 0]))
    hessian = (Z.T * (chance * (1 - chance) if n_classes else 1.0)) @ Z
    ridge = {"ridge": 0.2, "elasticnet": 0.2 * 0.7 * len(y), "logistic-l2": 5.0}[name]
    hat = np.linalg.solve(hessian + np.diag([0] + [ridge] * (Z.shape[1] - 1)), hessian)
    assert fits.complexity[0] == pytest.approx(np.trace(hat) - 1, rel=1e-5)


def test_estimated_complexity_is_near_the_true_one_for_sparse_ridge():
    rng = np.random.default_rng(0)
    X, y = scipy.sparse.random_array((400, 900), density=0.03, rng=rng), rng.normal(size=400)
    path = path_named("ridge", n_strengths=8)
    np.testing.assert_allclose(fit(X.tocsr(), y, path).complexity, fit(X.toarray(), y, path).complexity, 0.03)


def test_a_large_support_is_still_optimal():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(130, 1500)), rng.normal(size=130)
    for rows in (X, scipy.sparse.csr_array(X * (np.abs(X) > 1.8))):
        path = path_named("elasticnet", l1_ratio=1.0, n_strengths=20)
        fits = fit(rows, y, path)
        dense = rows if rows is X else rows.toarray()
        assert fits.complexity[-1] > 110
        assert worst_kkt_residual(dense, y, np.ones(130), path, fits.strengths, fits.full) < 2e-6


@pytest.mark.parametrize("name", ["ridge", "lasso", "bridge-1.5", "logistic-l1", "logistic-l2"])
def test_a_solver_cut_short_says_so(name, monkeypatch, never_densify):
    monkeypatch.setattr(column_descent, "MOST_STEPS", 1)
    monkeypatch.setattr(column_descent, "TOLERANCE", 0.0)
    monkeypatch.setattr(column_ridge, "MOST_ITERATIONS", 1)
    path, n_classes = MODELS[name]
    X, y = wide_rows(0, n_classes, density=0.4)
    assert not fit(scipy.sparse.csr_array(X), y, replace(path, n_strengths=3), n_classes).full.converged[-1]
