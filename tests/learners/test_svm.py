"""The SVM engine against a convex solver, and each of its fast paths against plain refits."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

from foldwise.core.errors import FoldwiseError
from foldwise.core.folds import Layout, k_fold
from foldwise.core.splits import Splits
from foldwise.learners.linear.problem import Batch, Path, Problem, RowsInMemory
from foldwise.learners.svm import interior as hinge_interior
from foldwise.learners.svm.fit import fit_svm
from foldwise.objectives.losses import ABSENT_CLASS_SCORE, default_loss
from foldwise.objectives.response import Response

GRID = np.array([1e-3, 0.05, 1.0, 30.0])


def rows(n, p, seed=0, positives=0.5, classes=2):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, p))
    score = X[:, :3].sum(axis=1) + random.standard_normal(n)
    cuts = [1 - positives] if classes == 2 else np.arange(1, classes) / classes
    return X, np.searchsorted(np.quantile(score, cuts), score)


def fit(X, y, splits=None, weight=None, grid=GRID, standardize=False, fit_intercept=True, **more):
    splits = Splits.none(len(y)) if splits is None else splits
    n_classes = max(int(y.max()) + 1, 2)
    problem = Problem(
        RowsInMemory(Batch(X, Response(y, weight), splits.block)), splits, default_loss(n_classes), **more
    )
    return fit_svm(problem, Path.svm(n_classes, grid, standardize=standardize, fit_intercept=fit_intercept))


def scores(path_fit, X):
    return np.einsum("rt,sot->rso", X, path_fit.coef) + path_fit.intercept


def objective(X, y, cost, coef, intercept, scale=1.0):
    return np.sum((coef * scale) ** 2) / 2 + np.sum(
        cost * np.maximum(1 - (2 * y - 1) * (X @ coef + intercept), 0)
    )


def optimum(X, y, cost, fit_intercept=True):
    coef, intercept = cp.Variable(X.shape[1]), cp.Variable()
    margins = cp.multiply(2 * y - 1, X @ coef + fit_intercept * intercept)
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(coef) / 2 + cp.sum(cp.multiply(cost, cp.pos(1 - margins))))
    )
    problem.solve(solver="CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-10, tol_feas=1e-10)
    return objective(X, y, cost, coef.value, fit_intercept * intercept.value)


def table(kind, seed):
    random = np.random.default_rng(seed)
    X, y = rows(
        *{"wide": (25, 90), "tall": (1500, 4)}.get(kind, (120, 5)), seed, 0.05 if kind == "rare" else 0.4
    )
    if kind == "collinear":
        X = np.column_stack([X, np.eye(4)[random.integers(4, size=len(y))], X[:, 0], np.zeros(len(y))])
    if kind == "repeats":
        X = np.round(X[:, :2])
    if kind == "units":
        X = X * np.logspace(-2, 2, 5) + 30
    return X, random.permutation(y) if kind == "rare" else y


@pytest.mark.parametrize("standardize, fit_intercept", [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize(
    "seed, kind", list(enumerate(["tall", "wide", "collinear", "repeats", "units", "rare"]))
)
def test_every_split_reaches_the_optimum_of_a_convex_solver(kind, seed, standardize, fit_intercept):
    X, y = table(kind, seed)
    weight = np.random.default_rng(seed).integers(4, size=len(y)).astype(float)
    splits = k_fold(Layout(len(y), y), 3, seed)
    fits = fit(X, y, splits, weight, standardize=standardize, fit_intercept=fit_intercept)
    for split, own in [(1, fits.folds[1]), (splits.full, fits.full)]:
        assert own.converged.all()
        counts = weight * splits.train_blocks(split)[splits.block]
        scale = np.sqrt(np.diag(np.cov(X.T, aweights=counts, ddof=0))) if standardize else np.ones(X.shape[1])
        scale[scale == 0] = 1.0
        for place in (split % 2, 2 + seed % 2):
            cost = GRID[place] * counts
            reached = objective(X, y, cost, own.coef[place, 0], own.intercept[place, 0], scale)
            assert reached <= optimum(X / scale, y, cost, fit_intercept) * (1 + 1e-8)


def test_folds_solved_on_the_rows_near_the_margin_equal_solves_on_all_rows():
    X, y = rows(6000, 8)
    splits = k_fold(Layout(len(y), y), 5, 0)
    fits, kept = fit(X, y, splits, standardize=True), splits.train_rows(2)
    scale = X[kept].std(axis=0)
    signed = np.vstack([(X[kept] / scale).T, np.ones(len(kept))]) * (2 * y[kept] - 1)
    for place, C in enumerate(GRID):
        cost = np.full(len(kept), C)
        part = hinge_interior.Subproblem(signed, cost, 8, np.zeros(9), 0.0)
        theta, *_ = hinge_interior.finish(part, hinge_interior.iterates(part, np.zeros(len(kept))), 1e-12)
        np.testing.assert_allclose(fits.folds[2].coef[place, 0], theta[:8] / scale, atol=2e-5)


def test_a_hard_margin_stays_optimal_however_large_c_grows():
    X, y = rows(30, 60)
    splits = k_fold(Layout(30, y), 3, 0)
    own, kept = fit(X, y, splits, grid=np.array([0.2, 1e6])).folds[0], splits.train_rows(0)
    reached = objective(X[kept], y[kept], 1e6, own.coef[1, 0], own.intercept[1, 0])
    assert reached == pytest.approx(optimum(X[kept], y[kept], 10.0), rel=1e-6)


def test_the_intercept_is_the_middle_of_its_optimal_range_in_every_split():
    X, y = np.array([[101.0], [102], [103], [104], [90], [150]]), np.array([0, 0, 1, 1, 0, 1])
    fits = fit(X, y, Splits(np.array([0, 0, 0, 0, 1, 1])), grid=np.array([0.1, 1.0]))
    np.testing.assert_allclose(fits.folds[1].coef.ravel(), [0.4, 1.0], atol=1e-4)
    np.testing.assert_allclose(-fits.folds[1].intercept.ravel() / fits.folds[1].coef.ravel(), 102.5)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape, classes", [((24, 3), 2), ((12, 30), 2), ((15, 2), 3)])
def test_leave_one_out_equals_refits(shape, classes, standardize):
    X, y = rows(*shape, classes=classes)
    weight = np.resize([1.0, 2.0, 1.0, 0.0, 0.5], len(y))
    splits = Splits(np.random.default_rng(0).permutation(len(y)))
    fits = fit(X, y, splits, weight, standardize=standardize)
    assert fits.left_out_converged.all() and not fits.folds
    for row in range(len(y)):
        kept = np.arange(len(y)) != row
        refit = fit(X[kept], y[kept], weight=weight[kept], standardize=standardize).full
        np.testing.assert_allclose(fits.left_out[row], scores(refit, X[[row]])[0], atol=1e-4)


@pytest.mark.parametrize("shape", [(150, 10), (70, 40), (40, 200)])
def test_approximate_leave_one_out_is_far_nearer_to_the_exact_than_the_training_scores_are(shape):
    splits, grid, draws = Splits.each_row(shape[0]), np.array([0.05, 1.0]), []
    for seed in range(4):
        X, y = rows(*shape, seed)
        exact, rough = (fit(X, y, splits, grid=grid, approximate=choice) for choice in (False, True))
        # Margins: positive where the row is right.
        draws.append(
            np.array([exact.left_out, rough.left_out, scores(exact.full, X)])[..., 0] * (2 * y - 1)[:, None]
        )
    exact, rough, training = np.concatenate(draws, axis=1)
    assert (np.abs(rough - exact).mean(axis=0) < 0.5 * np.abs(training - exact).mean(axis=0)).all()
    np.testing.assert_allclose((rough < 0).mean(axis=0), (exact < 0).mean(axis=0), atol=0.05)


def test_more_classes_are_each_told_from_the_rest():
    X, y = rows(90, 4, classes=3)
    fits, each = fit(X, y), [fit(X, (y == k).astype(int)) for k in range(3)]
    np.testing.assert_allclose(fits.full.coef, np.hstack([one.full.coef for one in each]))
    np.testing.assert_array_equal(fits.complexity, sum(one.complexity for one in each))


def test_a_class_that_a_split_lacks_is_never_predicted():
    X, splits = np.arange(6.0)[:, None], Splits(np.array([0, 1, 0, 1, 2, 2]))
    lacking = fit(X, np.array([0, 0, 1, 1, 2, 2]), splits).folds[2]
    assert (scores(lacking, X)[..., 2] == ABSENT_CLASS_SCORE).all() and lacking.converged.all()
    assert (scores(fit(X, np.array([1, 1, 1, 1, 0, 0]), splits).folds[2], X) == -ABSENT_CLASS_SCORE).all()


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_each_split_fits_its_own_terms(leave_one_out):
    X, y = rows(16, 4)
    splits = Splits.each_row(16) if leave_one_out else k_fold(Layout(16, y), 3, 0)

    def term_map(split):
        return scipy.sparse.csr_array([[1.0, 0, 0], [split, 0, 0], [0, 1, 0], [0, 1, split % 2]])

    fits = fit(X, y, splits, standardize=True, term_map=term_map)
    for split in (1, 2):
        terms, kept = X @ term_map(split), splits.train_rows(split)
        expected = scores(fit(terms[kept], y[kept], standardize=True).full, terms[splits.valid_rows(split)])
        got = (
            fits.left_out[[split]]
            if leave_one_out
            else scores(fits.folds[split], terms[splits.block == split])
        )
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_splits_may_repeat_and_skip_rows():
    X, y = rows(60, 3)
    drawn = np.random.default_rng(0).integers(40, size=50)
    fits = fit(X, y, Splits.from_pairs([(drawn, np.arange(50, 60))], 60), standardize=True)
    np.testing.assert_allclose(
        fits.folds[0].coef, fit(X[drawn], y[drawn], standardize=True).full.coef, atol=1e-5
    )


def sparse_rows(n, p, density):
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((n, p), density=density, rng=random, format="csr")
    score = X @ random.standard_normal(p) + 0.3 * random.standard_normal(n)
    return X, (score > np.quantile(score, 0.7)).astype(int)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n, p, density", [(5000, 60, 0.05), (150, 5000, 0.004)])
def test_sparse_rows_reach_the_objective_of_dense_ones(n, p, density, fit_intercept):
    X, y = sparse_rows(n, p, density)
    splits, grid = k_fold(Layout(n, y), 2, 0), GRID[1:3]
    sparse, dense = (
        fit(each, y, splits, grid=grid, fit_intercept=fit_intercept) for each in (X, X.toarray())
    )
    for split, pair in [(0, (sparse.folds[0], dense.folds[0])), (splits.full, (sparse.full, dense.full))]:
        assert pair[0].converged.all()
        for place, C in enumerate(grid):
            cost = C * splits.train_blocks(split)[splits.block]
            got, expected = (
                objective(X, y, cost, each.coef[place, 0], each.intercept[place, 0]) for each in pair
            )
            assert got == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("sparse", [True, False])
def test_many_terms_need_no_square_matrix_and_sparse_rows_stay_sparse(sparse):
    X, y = sparse_rows(2000, 20_000, 0.001) if sparse else rows(30, 20_000)
    fit(X[:20], y[:20], grid=GRID[2:3])
    tracemalloc.start()
    fits = fit(X, y, grid=GRID[2:3])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fits.full.converged.all() and peak < 50e6


def test_threads_change_nothing():
    X, y = rows(400, 6, classes=3)
    one, two = (fit(X, y, k_fold(Layout(400, y), 3, 0), jobs=jobs) for jobs in (1, 2))
    for first, second in zip([one.full, *one.folds], [two.full, *two.folds], strict=True):
        np.testing.assert_array_equal(first.coef, second.coef)


def test_complexity_is_the_rank_of_the_rows_on_the_margin():
    X, y = rows(300, 6)
    repeated = fit(np.column_stack([X, X])[np.tile(np.arange(300), 2)], np.tile(y, 2))
    assert repeated.complexity[0] < repeated.complexity[-1] == 6
    assert not fit(*table("rare", 5)).complexity.any()


def test_the_default_grid_follows_the_units_and_spans_the_path():
    X, y = rows(300, 6)
    fits = fit(X, y, grid=None)
    np.testing.assert_allclose(fit(1000 * X, y, grid=None).strengths, fits.strengths / 1e6)
    assert len(fits.strengths) == 15 and np.abs(scores(fits.full, X)[:, 0]).max() < 1.5
    np.testing.assert_allclose(fits.full.coef[-1], fits.full.coef[-2], atol=0.02)


def test_a_solver_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(hinge_interior, "MOST_STEPS", 3)
    assert not fit(*rows(100, 4)).full.converged.any()


@pytest.mark.parametrize("value, words", [(np.inf, "inf"), (-1e200, "too large")])
def test_values_that_cannot_be_summed_are_refused(value, words):
    X, y = rows(20, 3)
    X[4, 1] = value
    with pytest.raises(FoldwiseError, match=words):
        fit(X, y)
