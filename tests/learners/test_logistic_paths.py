"""Logistic paths meet their optimality conditions, and agree with independent solvers and plain refits."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from logistic_cases import (
    classes_table,
    fit_logistic,
    held_out_losses,
    kkt_residual,
    made_awkward,
    path_of,
    problem_of,
    scores_of,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import StandardScaler
from squared_cases import k_fold

from foldwise.core.folds import Layout
from foldwise.core.folds import k_fold as dealt_folds
from foldwise.core.splits import Splits
from foldwise.learners.linear.newton import complexity, passes
from foldwise.metrics.definitions import log_losses
from foldwise.objectives.links import probabilities


def random_splits(rng, n_rows):
    rows = np.arange(n_rows)
    return [
        k_fold(n_rows),
        Splits.none(n_rows),
        dealt_folds(Layout(n_rows, times=rows), 3, 0),
        Splits.from_pairs(ShuffleSplit(9, test_size=0.3, random_state=0).split(rows), n_rows),
        Splits.from_pairs([(rng.integers(n_rows, size=n_rows), rows[:9]) for _ in range(2)], n_rows),
    ][rng.integers(5)]


@pytest.mark.parametrize("seed", range(60))
def test_every_split_is_optimal_on_awkward_tables(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(150, 400))
    X, y = classes_table(rng, n_rows, rng.integers(1, 8), rng.choice([2, 2, 3, 4]), rng.choice([0, 0.5, 1]))
    X, splits = made_awkward(rng, X), random_splits(rng, n_rows)
    weight = rng.choice([0, 0.3, 1, 7], n_rows) if seed % 2 else None
    path = path_of(
        n_strengths=int(rng.choice([4, 20])),
        l1_ratio=rng.choice([0, 0.3, 1]),
        standardize=bool(rng.integers(2)),
        fit_intercept=bool(rng.integers(4)),
    )
    fits = fit_logistic(problem_of(X, y, splits, weight, batch_size=70 if seed % 3 == 0 else None), path)
    assert len(fits.folds) == len(splits)
    for split, fit in enumerate([*fits.folds, fits.full]):
        counts = splits.train_blocks(split)[splits.block] * (1 if weight is None else weight)
        assert fit.converged.all()
        assert kkt_residual(fit, fits.strengths, path, X, y, counts) < 5e-6


@pytest.mark.parametrize("n_classes", [2, 4])
def test_folds_equal_a_refitted_pipeline(n_classes):
    X, y = classes_table(np.random.default_rng(0), 200, 5, n_classes)
    splits, strengths = k_fold(200, 3), [0.01, 1, 100, np.inf]
    fits = fit_logistic(problem_of(X, y, splits), path_of(strengths))
    assert not fits.separable
    for split, fit in enumerate(fits.folds):
        rows = splits.train_rows(split)
        scaler = StandardScaler().fit(X[rows])
        for i, C in enumerate(strengths):
            peer = LogisticRegression(C=C, solver="newton-cg", tol=1e-11).fit(
                scaler.transform(X[rows]), y[rows]
            )
            assert_allclose(fit.coef[i] * scaler.scale_, peer.coef_, atol=1e-4)
            expected = peer.predict_proba(scaler.transform(X))
            assert_allclose(probabilities(scores_of(fit, X)[:, i]), expected, atol=1e-5)
        assert fit.converged.all()


@pytest.mark.parametrize(("n_classes", "ratio"), [(2, 1.0), (2, 0.5), (3, 1.0), (3, 0.2)])
def test_objective_is_no_worse_than_a_convex_solver_finds(n_classes, ratio):
    X, y = classes_table(np.random.default_rng(1), 60, 4, n_classes)
    X, C = np.column_stack([X, X[:, 0]]), 0.7
    fit = fit_logistic(problem_of(X, y), path_of([C], l1_ratio=ratio, standardize=False)).full
    coef, intercept = cp.Variable(fit.coef[0].shape), cp.Variable((1, fit.coef.shape[1]))
    scores = X @ coef.T + np.ones((60, 1)) @ intercept
    scores = cp.hstack([np.zeros((60, 1)), scores]) if n_classes == 2 else scores
    loss = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(cp.multiply(np.eye(n_classes)[y], scores))
    objective = C * loss + ratio * cp.sum(cp.abs(coef)) + (1 - ratio) / 2 * cp.sum_squares(coef)
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL", canon_backend="SCIPY")
    coef.value, intercept.value = fit.coef[0], fit.intercept
    assert objective.value == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("ratio", [0, 1])
def test_whole_weights_equal_repeated_rows(ratio):
    rng = np.random.default_rng(2)
    X, y = classes_table(rng, n_classes=3)
    weight, path = rng.integers(4, size=len(y)), path_of(n_strengths=8, l1_ratio=ratio)
    X[weight == 0] *= 1e9
    weighted = fit_logistic(problem_of(X, y, weight=weight.astype(float)), path)
    repeated = fit_logistic(problem_of(X.repeat(weight, axis=0), y.repeat(weight)), path)
    assert_allclose(weighted.strengths, repeated.strengths)
    assert_allclose(weighted.full.coef, repeated.full.coef, atol=1e-4)
    assert_allclose(weighted.complexity, repeated.complexity, atol=1e-4)


@pytest.mark.parametrize("batch_size", [None, 50])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_term_maps_equal_fits_to_the_mapped_terms(n_classes, batch_size):
    rng = np.random.default_rng(3)
    X, y = classes_table(rng, 150, 6, n_classes)
    X, splits = X + 100, k_fold(150, 3)
    maps = (np.eye(6, 5) + rng.normal(size=(4, 6, 5)) * (rng.random((4, 6, 5)) < 0.3)) * (1 - np.eye(4, 5))[
        :, None
    ]
    problem = problem_of(X, y, splits, None, batch_size, term_map=lambda i: scipy.sparse.csr_array(maps[i]))
    path = path_of([0.01, 0.1, 1, 10], l1_ratio=0.5)
    fits = fit_logistic(problem, path)
    for split, fit in enumerate([*fits.folds, fits.full]):
        rows = splits.train_rows(split)
        assert kkt_residual(fit, fits.strengths, path, X[rows] @ maps[split], y[rows]) < 1e-6
        assert not fit.coef[:, :, split].any()


@pytest.mark.parametrize("ratio", [0, 1])
def test_units_and_offsets_change_no_prediction(ratio):
    X, y = classes_table(np.random.default_rng(4))
    X, splits, path = np.round(X * 64), k_fold(len(y)), path_of(n_strengths=10, l1_ratio=ratio)
    moved = (X + np.array([1.7e9, 0, 0, -1e6, 0])) * [1, 1e-20, 1e20, 1, 1]
    plain, other = (fit_logistic(problem_of(each, y, splits), path) for each in (X, moved))
    assert_allclose(held_out_losses(other, moved, y, splits), held_out_losses(plain, X, y, splits), atol=1e-6)


@pytest.mark.parametrize("copied", [0, 10**9])
def test_storage_and_threads_change_nothing(monkeypatch, copied):
    X, y = classes_table(np.random.default_rng(5), 6000, 3)
    X, splits, path = X.astype(np.float32), k_fold(6000), path_of(n_strengths=6, l1_ratio=0.5)
    expected = fit_logistic(problem_of(X.astype(float), y, splits), path).folds[1].coef
    monkeypatch.setattr(passes, "MOST_COPIED", copied)
    monkeypatch.setattr(passes, "STRIPED_WORK", 0)
    monkeypatch.setattr(passes, "CACHED_CELLS", 1000)
    for stored in (X, np.asfortranarray(X), X.astype(float).repeat(2, axis=1)[:, ::2]):
        stored.flags.writeable = False
        one, two = (fit_logistic(problem_of(stored, y, splits, jobs=jobs), path) for jobs in (1, 2))
        assert_allclose(one.folds[1].coef, expected, atol=1e-5)
        assert_array_equal(one.folds[1].coef, two.folds[1].coef)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("ratio", [0, 1e-4, 0.5, 1])
def test_default_grid_runs_from_no_fit_to_no_penalty(ratio, standardize):
    X, y = classes_table(np.random.default_rng(6), 300)
    X = X * [1e-3, 1, 1, 1e3, 1]
    fits = fit_logistic(problem_of(X, y), path_of(l1_ratio=ratio, standardize=standardize))
    free = fit_logistic(problem_of(X, y), path_of([np.inf]))
    assert len(fits.strengths) == 50
    assert (np.diff(fits.strengths) > 0).all()
    assert fits.complexity[0] < 0.01
    assert fits.complexity[1] > 0
    assert fits.complexity[-1] > 4.95
    losses = [log_losses(y, scores_of(each.full, X))[:, -1].mean() for each in (fits, free)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def exact_freedom(X, fit, i, C, ratio):
    Z = np.column_stack([X, np.ones(len(X))])
    outputs = fit.coef.shape[1]
    chance = probabilities(scores_of(fit, X)[:, i])[:, -outputs:]
    curvature = chance[:, :, None] * (np.eye(outputs) - chance[:, None])
    hessian = np.einsum("rkl,ri,rj->kilj", curvature, Z, Z, optimize=True).reshape(outputs * Z.shape[1], -1)
    active = np.column_stack([fit.coef[i] != 0, np.ones(outputs, bool)]).ravel()
    ridge = np.diag(np.tile(np.append(X.var(axis=0), 0), outputs))[active][:, active] * (1 - ratio) / C
    hessian = hessian[active][:, active]
    return np.trace(np.linalg.pinv(hessian + ridge, 1e-12) @ hessian) - max(outputs - 1, 1)


@pytest.mark.parametrize(("cheap", "tolerance"), [(np.inf, 1e-6), (0, 0.02)])
@pytest.mark.parametrize(("n_classes", "ratio"), [(2, 0), (2, 0.5), (3, 0)])
def test_complexity_is_the_trace_of_the_hat_matrix(monkeypatch, n_classes, ratio, cheap, tolerance):
    monkeypatch.setattr(complexity, "CHEAP", cheap)
    X, y = classes_table(np.random.default_rng(7), 300, 8, n_classes)
    fits = fit_logistic(problem_of(X, y), path_of(l1_ratio=ratio))
    expected = [exact_freedom(X, fits.full, i, C, ratio) for i, C in enumerate(fits.strengths)]
    assert_allclose(fits.complexity, expected, rtol=tolerance, atol=1e-8)


def test_l1_complexity_counts_copies_of_a_column_once():
    X, y = classes_table(np.random.default_rng(8), 300, 3)
    fits = fit_logistic(problem_of(np.tile(X, 6), y), path_of(l1_ratio=1))
    assert_array_equal(fits.complexity, np.count_nonzero(fits.full.coef, axis=(1, 2)))
    assert fits.complexity.max() == 3
