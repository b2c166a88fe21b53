"""The Newton engine under the losses for numbers, with offsets and penalty weights."""

from dataclasses import replace

import cvxpy as cp
import logistic_cases
import numpy as np
import polars as pl
import pytest
from glm_cases import LOSSES, POWER_LOSSES, amounts_table, kkt_residual, problem_of
from logistic_cases import classes_table, made_awkward, scores_of
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor
from squared_cases import k_fold

from foldwise.core.splits import Splits
from foldwise.learners.linear.newton import complexity
from foldwise.learners.linear.newton.fit import fit_newton
from foldwise.learners.linear.problem import Path
from foldwise.objectives.losses import Poisson, Squared, Tweedie

EACH_POWER_LOSS = pytest.mark.parametrize("loss", POWER_LOSSES, ids=lambda loss: loss.name)
IN_MEMORY_AND_STREAMED = pytest.mark.parametrize("batch_size", [None, 64])
TABLE_E = {"X": [0, 0, 0, 1, 1, 1], "y": [1, 0, 3, 1, 2, 3], "offset": np.log([1, 2, 5, 0.5, 1, 2.5])}


def raw_path(loss, strengths, l1_ratio=0.0):
    return Path.glm(loss, l1_ratio, np.array(strengths, float), standardize=False)


def assert_optimal(fits, path, X, y, splits, weight=1.0, offset=None, bound=1e-5):
    offset = np.zeros(len(y)) if offset is None else offset
    for split, fit in enumerate([*fits.folds, fits.full]):
        counts = splits.train_blocks(split)[splits.block] * weight
        rows = counts > 0
        assert fit.converged.all()
        assert kkt_residual(fit, fits.strengths, path, X[rows], y[rows], counts[rows], offset[rows]) < bound


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
def test_every_split_is_optimal_on_awkward_tables(loss, seed):
    rng = np.random.default_rng(seed)
    X, y, offset = amounts_table(rng, loss, 200)
    X, splits, weight = made_awkward(rng, X), k_fold(200, 4), rng.choice([0, 0.3, 1, 7], 200)
    path = Path.glm(
        loss, rng.choice([0, 0.3, 1]), n_strengths=12, standardize=seed % 4 > 0, fit_intercept=seed != 5
    ).weighted(np.r_[1, seed % 2, rng.choice([0.2, 1, 5], X.shape[1] - 2)])
    fits = fit_newton(problem_of(X, y, loss, splits, weight, offset, 70 if seed % 3 == 0 else None), path)
    assert_optimal(fits, path, X, y, splits, weight, offset)


@EACH_POWER_LOSS
def test_ridge_fits_equal_those_of_scikit_learn(loss):
    rng = np.random.default_rng(0)
    (X, y, offset), weight, power = amounts_table(rng, loss), rng.random(150), loss.variance_power
    fits = fit_newton(problem_of(X, y, loss, None, weight, offset), raw_path(loss, [0.3, 0]))
    # A rate with this weight has the same deviance as an amount with an exposure.
    rate, rate_weight = y / np.exp(offset), weight * np.exp(offset) ** (2 - power)
    for i, alpha in enumerate(fits.strengths * weight.sum() / rate_weight.sum()):
        peer = TweedieRegressor(power=power, alpha=alpha, link="log", solver="newton-cholesky", tol=1e-12)
        peer.fit(X, rate, rate_weight)
        assert_allclose(fits.full.coef[i, 0], peer.coef_, atol=1e-6)
        assert_allclose(fits.full.intercept[i, 0], peer.intercept_, atol=1e-6)


def test_a_weighted_elastic_net_equals_that_of_a_convex_solver():
    X, y, offset = amounts_table(np.random.default_rng(1), Poisson(), 60)
    weights = np.array([0, 1, 3, 20.0])
    path = raw_path(Poisson(), [0.2], 0.7).weighted(weights)
    fit = fit_newton(problem_of(X, y, Poisson(), offset=offset), path).full
    coef = cp.Variable(4)
    scores = X @ coef + cp.Variable() + offset
    penalty = weights @ (0.7 * cp.abs(coef) + 0.15 * cp.square(coef))
    cp.Problem(cp.Minimize(cp.mean(cp.exp(scores) - cp.multiply(y, scores)) + 0.2 * penalty)).solve(
        "CLARABEL"
    )
    assert_allclose(fit.coef[0, 0], coef.value, atol=1e-4)


@IN_MEMORY_AND_STREAMED
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@EACH_POWER_LOSS
def test_the_targets_units_move_only_the_intercept(loss, ratio, batch_size):
    X, y, offset = amounts_table(np.random.default_rng(2), loss)
    path, splits = Path.glm(loss, ratio, n_strengths=6), k_fold(150, 3)
    plain, *others = (
        fit_newton(problem_of(X, y * unit, loss, splits, None, offset, batch_size), path)
        for unit in (1, 1e-25, 1e25)
    )
    for other, unit in zip(others, (1e-25, 1e25), strict=True):
        assert_allclose(other.strengths, plain.strengths * unit ** (2 - loss.variance_power))
        assert_allclose(other.complexity, plain.complexity, atol=1e-6)
        assert_allclose(other.folds[0].coef, plain.folds[0].coef, atol=1e-6)
        assert_allclose(other.full.intercept, plain.full.intercept + np.log(unit), atol=1e-6)


def test_exposure_gives_rates():
    fit = fit_newton(problem_of(loss=Poisson(), **TABLE_E), raw_path(Poisson(), [0])).full
    assert_allclose([fit.intercept.item(), fit.coef.item()], np.log([0.5, 3]), atol=1e-10)


def test_left_out_rows_keep_their_exposure():
    problem = problem_of(loss=Poisson(), splits=Splits.each_row(6), **TABLE_E)
    scores = fit_newton(problem, raw_path(Poisson(), [0])).left_out[:, 0, 0] + TABLE_E["offset"]
    assert Poisson().deviance(problem.rows.whole.y, np.exp(scores)).mean() == pytest.approx(
        0.900591, abs=1e-6
    )


@IN_MEMORY_AND_STREAMED
@pytest.mark.parametrize("loss", [Poisson(), Tweedie(1.1), Tweedie(1.9)], ids=str)
@pytest.mark.parametrize("flag", [[0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0]])
@pytest.mark.parametrize("amounts", [[1, 2, 3], [2, 2, 2], [1e6, 1e6 + 900, 1e6 - 700], [1e-9, 0, 1e-4]])
def test_a_level_of_zeros_has_no_finite_optimum(loss, flag, amounts, batch_size):
    problem = problem_of(flag, [0, 0, 0, *amounts], loss, batch_size=batch_size)
    fits = fit_newton(problem, raw_path(loss, [0.1, 0]))
    assert fits.separable
    assert fits.full.converged.tolist() == [True, False]
    assert all(np.isfinite(each).all() for each in (fits.full.coef, fits.full.intercept, fits.complexity))


def test_a_penalty_keeps_a_level_of_zeros_finite_unless_it_is_forced():
    problem = problem_of([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 2, 3], Poisson())
    fits = fit_newton(problem, raw_path(Poisson(), [0.1]))
    assert_allclose([fits.full.intercept.item(), fits.full.coef.item()], [-1.118709, 1.633506], atol=1e-6)
    assert not fits.separable
    problem = problem_of(np.c_[[0, 0, 0, 1, 1, 1], [1, 2, 3, 1, 3, 2]], [0, 0, 0, 1, 2, 3], Poisson())
    forced = fit_newton(problem, raw_path(Poisson(), [1, 0.1]).weighted(np.array([0, 1.0])))
    assert forced.separable
    assert not forced.full.converged.any()


@EACH_POWER_LOSS
@pytest.mark.parametrize("slope", [0, 0.7])
def test_a_perfect_fit_converges(loss, slope):
    x = np.arange(12.0)
    fits = fit_newton(problem_of(x, 3e4 * np.exp(slope * x), loss, k_fold(12, 3)), raw_path(loss, [1e-9, 0]))
    assert not fits.separable
    for fit in [*fits.folds, fits.full]:
        assert fit.converged.all()
        assert_allclose(fit.coef, slope, atol=1e-7)


def test_training_rows_that_are_all_zero_predict_zero():
    x, y = np.arange(6.0)[:, None], [0, 0, 0, 0, 0, 4]
    fits = fit_newton(problem_of(x, y, Poisson(), Splits(np.arange(6) // 2)), Path.glm(Poisson(), 0.5))
    assert np.exp(scores_of(fits.folds[2], x)).max() < 1e-300


@IN_MEMORY_AND_STREAMED
def test_the_path_starts_from_the_fit_of_the_forced_terms(batch_size):
    X, y, weights = np.c_[1:7, [1, 0, 2, 1, 4, 2]], [2, 1, 5, 4, 10, 7], np.array([0, 1.0])
    problem, path = problem_of(X, y, Squared(), batch_size=batch_size), raw_path(Squared(), [0.5], 1)
    assert_allclose(
        fit_newton(problem, path.weighted(weights)).full.coef[0, 0], [0.892617, 1.234899], atol=1e-6
    )
    fits = fit_newton(problem, replace(path, strengths=None).weighted(weights))
    assert fits.strengths[0] == pytest.approx(1.668254, abs=1e-6)
    assert fits.full.coef[0, 0].tolist() == [pytest.approx(1.457143, abs=1e-6), 0]
    assert_allclose(fits.complexity[:2], [1, 2], atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_forced_terms_start_a_path_of_classes(n_classes):
    X, y = classes_table(np.random.default_rng(3), 200, 4, n_classes)
    path = Path.logistic(n_classes, 1.0, n_strengths=5).weighted(np.array([0, 0, 1, 2.0]))
    fits = fit_newton(logistic_cases.problem_of(X, y), path)
    alone = logistic_cases.fit_raw(X[:, :2], y, np.inf).full
    assert_allclose(fits.full.coef[0], np.pad(alone.coef[0], [(0, 0), (0, 2)]), atol=1e-7)
    assert fits.full.coef[1, :, 2:].any()
    assert fits.complexity[0] == pytest.approx(2 * (n_classes - 1), abs=1e-4)


@IN_MEMORY_AND_STREAMED
@EACH_POWER_LOSS
@pytest.mark.parametrize(("far_x", "far_y"), [(1e8, 1.0), (-1e8, 1e-3), (0.0, 1e9), (40.0, 1e9)])
def test_a_far_outlier_spoils_no_fit(loss, far_x, far_y, batch_size):
    X, y, _ = amounts_table(np.random.default_rng(4), loss)
    X[0, 0], y[0] = far_x, far_y
    splits, path = k_fold(150, 3), raw_path(loss, [1, 0.01, 0], 0.5)
    assert_optimal(
        fit_newton(problem_of(X, y, loss, splits, batch_size=batch_size), path), path, X, y, splits
    )


@EACH_POWER_LOSS
@pytest.mark.parametrize("ratio", [0, 1])
def test_leave_one_out_equals_refits_and_its_approximation_comes_close(loss, ratio):
    X, y, offset = amounts_table(np.random.default_rng(5), loss, 150, 3)
    path = Path.glm(loss, ratio, np.array([0.01, 0])).weighted(np.array([0, 1, 2.0]))
    exact, approximate = (
        fit_newton(problem_of(X, y, loss, Splits.each_row(150), offset=offset, approximate=each), path)
        for each in (False, True)
    )
    for row in (0, 77, 149):
        rest = np.arange(150) != row
        refit = fit_newton(problem_of(X[rest], y[rest], loss, offset=offset[rest]), path).full
        assert_allclose(exact.left_out[row], scores_of(refit, X)[row], atol=1e-5)
    truth, estimate, own = (
        loss.value(y, scores + offset[:, None, None]).sum(axis=0)
        for scores in (exact.left_out, approximate.left_out, scores_of(exact.full, X))
    )
    assert_allclose(estimate - own, truth - own, rtol=0.1)


@EACH_POWER_LOSS
@pytest.mark.parametrize(("cheap", "tolerance"), [(np.inf, 1e-6), (0, 0.02)])
def test_complexity_is_the_trace_of_the_hat_matrix(monkeypatch, loss, cheap, tolerance):
    monkeypatch.setattr(complexity, "CHEAP", cheap)
    (X, y, offset), weights = amounts_table(np.random.default_rng(6), loss, 300), np.array([0, 1, 2, 0.5])
    path = Path.glm(loss, n_strengths=20).weighted(weights)
    fits = fit_newton(problem_of(X, y, loss, offset=offset), path)
    Z, curvatures = np.c_[X, np.ones(300)], loss.curvature(y, scores_of(fits.full, X) + offset[:, None, None])
    for i, alpha in enumerate(fits.strengths):
        hessian, ridge = (
            Z.T @ (Z * curvatures[:, i]) / 300,
            np.diag(np.r_[alpha * weights * X.var(axis=0), 0]),
        )
        expected = np.trace(np.linalg.solve(hessian + ridge, hessian)) - 1
        assert fits.complexity[i] == pytest.approx(expected, rel=tolerance)


@IN_MEMORY_AND_STREAMED
@pytest.mark.parametrize("ratio", [0, 1])
def test_heavy_tailed_costs_are_solved_in_every_fold(data, ratio, batch_size):
    table = pl.read_csv(data / "medexp.csv", infer_schema_length=None)
    X, y = table.drop("med").to_dummies(pl.selectors.string()).to_numpy(), table["med"].to_numpy()
    splits, path = k_fold(len(y)), Path.glm(Tweedie(), ratio, n_strengths=20)
    problem = problem_of(X, y, Tweedie(), splits, batch_size=batch_size and 2000)
    assert_optimal(fit_newton(problem, path), path, X, y, splits, bound=5e-5)
