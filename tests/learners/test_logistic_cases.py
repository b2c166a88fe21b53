"""Small logistic problems whose answers are known, and degenerate ones that must still finish."""

import numpy as np
import polars as pl
import pytest
from logistic_cases import classes_table, fit_logistic, fit_raw, kkt_residual, path_of, problem_of, scores_of
from numpy.testing import assert_allclose
from squared_cases import k_fold

from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.learners.linear.newton import descent
from foldwise.metrics.definitions import decide, log_losses
from foldwise.objectives.links import probabilities
from foldwise.objectives.losses import ABSENT_CLASS_SCORE

IN_MEMORY_AND_STREAMED = pytest.mark.parametrize("batch_size", [None, 4])


@pytest.mark.parametrize("offset", [0, 1e4, 1.7e9])
def test_an_offset_does_not_stop_the_solver_early(offset):
    x = offset + np.arange(8.0)[:, None]
    fit = fit_raw(x, [0, 0, 1, 0, 1, 0, 1, 1], 1).full
    assert fit.converged.all()
    assert fit.coef.item() == pytest.approx(0.5068473, abs=1e-7)
    assert_allclose(probabilities(scores_of(fit, x))[[0, -1], 0, 1], [0.1450499, 0.8549501], atol=1e-7)


@pytest.mark.parametrize("C", [1e-6, 1, 1e6])
def test_the_intercept_is_not_penalised(C):
    fit = fit_raw([-2, -1, 1, 2, 0], [1, 1, 1, 1, 0], C).full
    assert_allclose([fit.coef.item(), fit.intercept.item()], [0, np.log(4)], atol=1e-10)


def test_a_penalty_keeps_separable_classes_finite():
    fits = fit_raw([1, 2, 3, 4], [0, 0, 1, 1], 1)
    assert_allclose([fits.full.coef.item(), fits.full.intercept.item()], [0.958286, -2.395715], atol=1e-6)
    assert fits.full.converged.all()
    assert fits.separable


@IN_MEMORY_AND_STREAMED
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3, 4], [0, 0, 1, 1]),
        ([1, 2, 3, 3, 4, 5], [0, 0, 0, 1, 1, 1]),
        ([0] * 200 + [1], [0, 1] * 100 + [1]),
        ([1, 2, 3, 4, 8, 9], [0, 1, 0, 1, 2, 2]),
    ],
)
def test_no_penalty_on_separable_classes_has_no_optimum(x, y, batch_size):
    fits = fit_logistic(problem_of(x, y, batch_size=batch_size), path_of([1, np.inf]))
    assert fits.separable
    assert fits.full.converged.tolist() == [True, False]
    assert all(np.isfinite(each).all() for each in (fits.full.coef, fits.full.intercept, fits.complexity))


def test_classes_that_barely_overlap_are_not_separable():
    x, y = np.array([-50, -20, -1, 0.001, 0, 1, 20, 50])[:, None], np.repeat([0, 1], 4)
    fits = fit_raw(x, y, np.inf)
    assert fits.full.converged.all()
    assert not fits.separable
    assert kkt_residual(fits.full, fits.strengths, path_of(), x, y) < 1e-10


def test_the_default_grid_ends_where_the_fit_saturates():
    x, y = np.r_[0:10, 100:110, 200:210][:, None] * 1.0, np.repeat([0, 1, 2], 10)
    fits = fit_logistic(problem_of(x, y, k_fold(30, 3)), path_of(l1_ratio=1))
    assert 10 < len(fits.strengths) < 50
    assert fits.separable
    assert all((decide(scores_of(fit, x))[:, -1] == y).all() for fit in fits.folds)


@IN_MEMORY_AND_STREAMED
def test_a_class_missing_from_a_fold_keeps_its_column(batch_size):
    x, y = np.arange(9.0)[:, None], np.array([0, 0, 0, 0, 1, 1, 1, 1, 2])
    splits = Splits(np.array([0, 1, 1, 2, 0, 1, 2, 2, 0]))
    fits = fit_logistic(problem_of(x, y, splits, batch_size=batch_size), path_of([0.1, 1]))
    assert (scores_of(fits.folds[0], x)[:, :, 2] == ABSENT_CLASS_SCORE).all()
    assert all(log_losses(y, scores_of(fit, x)).max() < 5 for fit in fits.folds[1:])
    # Two symmetric outputs share the log-odds, which halves the penalty.
    rows = splits.train_rows(0)
    two = fit_logistic(problem_of(x[rows], y[rows]), path_of([0.2, 2])).full
    assert_allclose(np.diff(scores_of(fits.folds[0], x)[:, :, :2]), scores_of(two, x), atol=1e-6)


@IN_MEMORY_AND_STREAMED
@pytest.mark.parametrize("y", [[0, 0, 0, 0, 0, 1], [1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 0, 2]])
def test_a_split_with_one_class_predicts_it(y, batch_size):
    x = np.arange(6.0)[:, None]
    problem = problem_of(x, y, Splits(np.arange(6) // 2), batch_size=batch_size)
    fit = fit_logistic(problem, path_of([0.1, 1, 10, np.inf], l1_ratio=0.5)).folds[2]
    assert (probabilities(scores_of(fit, x))[:, :, y[0]] == 1).all()
    assert fit.converged.all()


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("X", [np.full((8, 2), 0.1), np.zeros((8, 0)), np.arange(8.0) // 4])
def test_columns_that_say_nothing_give_the_null_model(X, ratio):
    fits = fit_logistic(problem_of(X, [0, 1, 1, 1] * 2), path_of(l1_ratio=ratio))
    assert len(fits.strengths) == 50
    assert 1e-9 < fits.strengths[0] < fits.strengths[-1] < 1e9
    assert_allclose(fits.full.coef, 0, atol=1e-12)
    assert_allclose(fits.full.intercept, np.log(3))
    assert fits.full.converged.all()


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_far_outlier_spoils_no_fit(C):
    X, y = classes_table(np.random.default_rng(0), 200, 3)
    X[0, 0] = 1e8
    splits, path = k_fold(200), path_of([C], standardize=False)
    fits = fit_logistic(problem_of(X, y, splits), path)
    rows = splits.train_rows(0)
    assert kkt_residual(fits.folds[0], fits.strengths, path, X[rows], y[rows]) < 1e-6
    # On the side of its own class, the row costs nothing, and so the fit is that of the other rows.
    without = fit_raw(X[1:], y[1:], C).full
    y[0] = without.coef[0, 0, 0] > 0
    fits = fit_raw(X, y, C)
    assert_allclose(fits.full.coef, without.coef, atol=1e-5)
    assert fits.full.converged.all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(bad):
    X, y = classes_table(np.random.default_rng(0))
    X[100, 2] = bad
    with pytest.raises(FoldwiseError, match=r"Column 2 of X holds .* in row 100"):
        fit_logistic(problem_of(X, y, k_fold(len(y))), path_of())


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(descent, "MOST_STEPS", 2)
    assert not fit_raw(*classes_table(np.random.default_rng(0)), 100).full.converged.any()


def test_published_default_coefficients(data):
    table = pl.read_csv(data / "Default.csv")
    X = table.select("balance", "income", pl.col("student") == "Yes").to_numpy()
    fits = fit_logistic(problem_of(X, (table["default"] == "Yes").to_numpy().astype(int)), path_of([np.inf]))
    found = [float(f"{value:.4g}") for value in np.append(fits.full.intercept, fits.full.coef)]
    assert found == [-10.87, 0.005737, 3.033e-06, -0.6468]
    assert fits.full.converged.all()
    assert not fits.separable


@pytest.mark.parametrize("ratio", [0, 1])
def test_heavy_tailed_spam_is_solved_in_every_fold(data, ratio):
    table = pl.read_csv(data / "spam_esl.csv", infer_schema_length=None)
    X, y = table.drop("spam", "test").to_numpy(), np.unique(table["spam"], return_inverse=True)[1]
    splits, path = k_fold(len(y)), path_of(l1_ratio=ratio)
    fits = fit_logistic(problem_of(X, y, splits), path)
    for split, fit in enumerate(fits.folds):
        rows = splits.train_rows(split)
        assert fit.converged.all()
        assert kkt_residual(fit, fits.strengths, path, X[rows], y[rows]) < 5e-5
