"""Leave-one-out equals refitting everything without each row."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from squared_cases import MODELS, awkward_table, imputed_table, path_of, predictions, problem_of

from foldwise.core.splits import Splits
from foldwise.learners.linear.squared.fit import fit_squared, squared_errors


def check_against_refits(X, y, weight, path, splits=None, **options):
    splits = splits or Splits.each_row(len(y))
    problem = problem_of(X, y, splits, weight, **options)
    fits = fit_squared(problem, path)
    assert fits.left_out_converged.all()
    assert squared_errors(problem, fits) is None
    path = replace(path, strengths=fits.strengths)
    for row, split in enumerate(splits.block):
        terms = X if problem.term_map is None else X @ problem.term_map(split)
        rest = np.arange(len(y)) != row
        refit = fit_squared(
            problem_of(terms[rest], y[rest], weight=None if weight is None else weight[rest]), path
        )
        assert_allclose(
            fits.left_out[row, :, 0], predictions(refit.full, terms[row]), rtol=1e-8, atol=1e-8 * y.std()
        )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", MODELS)
def test_awkward_tables(name, seed):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, 24, 3, scales=1, redundant=name != "bridge-0.5")
    weight = rng.integers(4, size=24) * 1.0 if seed in (1, 2) else None
    path = path_of(name, n_strengths=6, standardize=seed % 2 == 0, fit_intercept=seed < 2)
    check_against_refits(X, y, weight, path, batch_size=7 if seed == 1 else None, jobs=1 + (seed == 3))


@pytest.mark.parametrize("strengths", [[0], [1, 0]])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_least_squares_with_collinear_columns_and_a_row_of_leverage_one(name, standardize, strengths):
    X, y = awkward_table(np.random.default_rng(4), 20, 3, scales=1)
    check_against_refits(X, y, None, path_of(name, strengths, standardize=standardize))


@pytest.mark.parametrize("name", ["ridge", "lasso", "net-0.4"])
def test_terms_are_learned_again_without_each_row(name):
    rng = np.random.default_rng(5)
    splits = Splits(rng.permutation(30))
    X, y, term_map = imputed_table(rng, splits)
    check_against_refits(X, y, None, path_of(name, [1, 0.01, 0]), splits, term_map=term_map)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_a_left_out_outlier_leaves_no_trace(name, standardize):
    X, y = awkward_table(np.random.default_rng(6), 20, 3, scales=0, redundant=False)
    X[3, 1], y[8] = 1e8, 1e9
    path = path_of(name, [0.1], standardize=standardize)
    fits = fit_squared(problem_of(X, y, Splits.each_row(20)), path)
    for row in (3, 8):
        refit = fit_squared(problem_of(np.delete(X, row, axis=0), np.delete(y, row)), path)
        assert_allclose(fits.left_out[row, :, 0], predictions(refit.full, X[row]), rtol=1e-9)


def test_long_lasso_path_on_correlated_columns():
    X, y = awkward_table(np.random.default_rng(7), 120, 15, redundant=False)
    check_against_refits(X, y, None, path_of("lasso", n_strengths=40))


def test_published_polynomial_errors_on_auto(data):
    table = np.genfromtxt(data / "Auto.csv", delimiter=",", names=True, usecols=("mpg", "horsepower"))
    y, errors = table["mpg"], []
    for degree in range(1, 6):
        X = table["horsepower"][:, None] ** np.arange(1, degree + 1)
        fits = fit_squared(problem_of(X, y, Splits.each_row(len(y))), path_of("ridge", [0]))
        errors.append(np.mean((fits.left_out[:, 0, 0] - y) ** 2))
    assert_allclose(errors, [24.23151, 19.24821, 19.33498, 19.42443, 19.03321], atol=6e-6)
