"""Small and ill-conditioned problems whose answers are known exactly."""

import json
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from path_cases import path_named
from squared_cases import Objective, k_fold, path_of, predictions, problem_of

from foldwise.core.splits import Splits
from foldwise.learners.linear.squared.fit import fit_squared, squared_errors
from foldwise.learners.linear.squared.solve import full_equations, solve

BOTH = pytest.mark.parametrize("standardize", [False, True])


def one_fit(name, alpha, X, y, standardize=False, fit_intercept=True, **options):
    path = path_of(name, [alpha], standardize=standardize, fit_intercept=fit_intercept)
    full = fit_squared(problem_of(X, y, **options), path).full
    assert full.converged.all()
    return full.coef[0, 0], full.intercept[0, 0]


def left_out_mse(x, y, alphas, standardize=False):
    fits = fit_squared(
        problem_of(x, y, Splits.each_row(len(y))), path_of("ridge", alphas, standardize=standardize)
    )
    return np.mean((fits.left_out[:, :, 0].T - y) ** 2, axis=1)


def exact_ridge(X, y, alpha):
    """Coefficients, by elimination in rational arithmetic."""
    table = np.vectorize(Fraction)(np.column_stack([X, y]))
    table -= table.mean(axis=0)
    system = (table.T @ table)[:-1] + Fraction(alpha) * np.eye(X.shape[1], X.shape[1] + 1, dtype=int)
    for i in range(len(system)):
        row = system[i] / system[i, i]
        system -= np.outer(system[:, i], row)
        system[i] = row
    return system[:, -1].astype(float)


@BOTH
def test_units_do_not_decide_which_columns_survive(standardize):
    x, flag, y = 1e7 * np.arange(1, 7), [0, 1, 1, 0, 0, 1], [1, 12, 13, 4, 5, 16]
    coef, intercept = one_fit("ridge", 0, np.column_stack([x, flag]), y, standardize)
    assert_allclose([*coef, intercept + 1], [1e-7, 10, 1], rtol=1e-12)
    coef, _ = one_fit("ridge", 0, np.column_stack([x, flag, x]), y, standardize)
    assert_allclose(coef, [5e-8, 10, 5e-8], rtol=1e-10)
    year = np.arange(2000.0, 2011)
    coef, intercept = one_fit("ridge", 0, np.column_stack([year, year**2]), (year - 2005) ** 2, standardize)
    assert_allclose([intercept, *coef], [4020025, -4010, 1], rtol=1e-12)


@BOTH
def test_shifted_duplicate_shares_the_slope(standardize):
    x = np.array([0.1, 0.2, 0.3, 0.7])
    X = np.column_stack([x, x + 273.15])
    fits = fit_squared(problem_of(X, [1, 2, 2, 5]), path_of("ridge", [1e-30, 0], standardize=standardize))
    assert_allclose(fits.full.coef, 3.253012, rtol=1e-6)
    assert_allclose(predictions(fits.full, X)[:, 1], 0.385542 + 6.506024 * x, rtol=1e-6)
    assert_allclose(fits.complexity, 1)


@pytest.mark.parametrize("name", ["ridge", "lasso", "bridge-1.5"])
def test_nearly_equal_columns_without_a_penalty(name):
    X = np.column_stack([np.arange(1, 7), [1.01, 1.99, 3, 4, 4.99, 6.01]])
    coef, intercept = one_fit(name, 0, X, [2, 1, 3, 4, 4, 7])
    assert_allclose([*coef, intercept], [-99, 100, 0], atol=1e-9)


def test_lasso_on_a_large_offset_and_on_read_only_arrays():
    assert one_fit("lasso", 0.1, 1e6 + np.arange(1, 6), [2, 4, 6, 8, 10])[0] == pytest.approx([1.95])
    x = np.arange(1.0, 5)
    x.flags.writeable = False
    coef, intercept = one_fit("lasso", 0.25, x, x)
    assert (*coef, intercept) == pytest.approx((0.8, 0.5))


@pytest.mark.parametrize("factor", [1, 10])
def test_the_penalty_is_not_rescaled_by_y(factor):
    coef, _ = one_fit("net-0", 1, [[-1, -1], [1, -1], [-1, 1], [1, 1]], factor * np.array([-7, -1, 1, 7]))
    assert_allclose(coef, [1.5 * factor, 2 * factor])


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_constant_and_merely_tiny_columns(name):
    for x in ([0.1] * 7, [0.1 + 0.2, 0.3] * 3 + [0.3]):
        coef, intercept = one_fit(name, 0, x, [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 0.7], standardize=True)
        assert (coef[0], intercept) == (0, pytest.approx(1.0))
    assert one_fit(name, 1e-9, [1e-20, 2e-20, 3e-20], [1, 2, 3], standardize=True)[0] == pytest.approx([1e20])


def test_leave_one_out_by_hand():
    x, y = np.arange(1.0, 6), np.array([1.0, 3, 2, 5, 4])
    assert_allclose(left_out_mse(x, y, [1000, 1, 0]), [3.103959, 1.696715, 1.811480], atol=1e-6)
    assert_allclose(left_out_mse(100 * x, y, [1e4, 10]), [1.696715, 1.811272], atol=1e-6)
    assert_allclose(left_out_mse([1, 2, 3, 4, 20], y, [1], standardize=True), 42.790300, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "y", "block", "weight", "expected"),
    [
        (np.zeros(4), [0, 4, 0, 8], [0, 0, 1, 1], np.array([3.0, 1, 3, 1]), [4, 13]),
        (np.ones(6), [0, 0, 0, 0, 0, 3], [0, 0, 1, 1, 2, 2], None, [9 / 16, 9 / 16, 4.5]),
        (np.tile(np.eye(4), (2, 1)), [1, 5, 2, 8] * 2, [0, 1, 2, 3] * 2, None, [16, 16 / 9, 64 / 9, 256 / 9]),
    ],
    ids=["weights score too", "y constant in a fold", "unseen group"],
)
def test_fold_errors_by_hand(X, y, block, weight, expected):
    problem = problem_of(X, y, Splits(np.array(block)), weight, batch_size=3)
    assert_allclose(squared_errors(problem, fit_squared(problem, path_of("ridge", [0])))[0][0], expected)


def test_a_held_out_outlier_leaves_no_trace():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    clean = fit_squared(problem_of(X, y, k_fold(40)), path_of("ridge", [0.1])).folds[0]
    X[0, 1] = y[4] = 1e8
    dirty = fit_squared(problem_of(X, y, k_fold(40)), path_of("ridge", [0.1])).folds[0]
    assert_allclose(dirty.coef, clean.coef, rtol=1e-13)


def test_nearly_perfect_fits_are_not_scored_from_plain_moments():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 3))
    y, path = X @ [1, 2, 3] + 1e-7 * rng.normal(size=40), path_of("ridge", [0])
    problem, streamed = (problem_of(X, y, k_fold(40), batch_size=size) for size in (None, 9))
    assert squared_errors(problem, fit_squared(problem, path)) is None
    fits = fit_squared(streamed, path)
    by_rows = np.mean((predictions(fits.folds[0], X[::4])[:, 0] - y[::4]) ** 2)
    assert_allclose(squared_errors(streamed, fits)[0][0, 0], by_rows, rtol=1e-7)


@pytest.mark.parametrize("batch_size", [None, 11])
@pytest.mark.parametrize(
    ("top", "degree", "alpha"), [(1, 12, 0), (1, 12, 1e-12), (100, 8, 1.0), (100, 3, 1e3)]
)
def test_raw_powers_match_rational_arithmetic(top, degree, alpha, batch_size):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, top, 45)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(6 * x / top) + 0.1 * rng.normal(size=45)
    splits = k_fold(45, 3)
    fits = fit_squared(
        problem_of(X, y, splits, batch_size=batch_size), path_of("ridge", [alpha], standardize=False)
    )
    rows = splits.train_rows(0)
    assert_allclose(fits.folds[0].coef[0, 0], exact_ridge(X[rows], y[rows], alpha), rtol=1e-6)
    assert_allclose(fits.full.coef[0, 0], exact_ridge(X, y, alpha), rtol=1e-6 if alpha else 1e-12)


@pytest.mark.parametrize("name", ["lasso", "net-0.4", "bridge-1.5"])
def test_faint_penalties_on_high_powers(name):
    rng = np.random.default_rng(3)
    x = rng.random(30)
    X, y = x[:, None] ** np.arange(1, 13), np.sin(6 * x) + 0.3 * rng.normal(size=30)
    path = path_of(name, 10.0 ** -np.arange(2, 14))
    fits, free = fit_squared(problem_of(X, y), path), exact_ridge(X, y, 0)
    assert fits.full.converged.all()
    for alpha, coef in zip(path.strengths, fits.full.coef[:, 0], strict=True):
        goal = Objective.of(X, y, np.ones(30), path, alpha)
        rivals = [free, *fits.full.coef[:, 0], coef * (1 + 1e-3), coef * (1 - 1e-3)]
        assert goal.value(coef) <= min(map(goal.value, rivals)) * (1 + 1e-8)


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_terms_that_cancel_their_columns(name):
    rng = np.random.default_rng(4)
    x, seen = 1e5 + rng.integers(20, size=40), np.arange(40) % 3 > 0
    y = (x - 1e5 - 10) ** 2 + rng.normal(size=40)
    X = np.column_stack([x, x**2, 0.7 * seen, ~seen])
    term_map = scipy.sparse.csc_array([[-2e5 - 20, 0], [1, 0], [0, 1], [0, 0.7]])
    coef, _ = one_fit(name, 0.01, X, y, standardize=True, term_map=lambda split: term_map)
    assert_allclose(coef, [*one_fit(name, 0.01, (x - 1e5 - 10) ** 2, y, standardize=True)[0], 0], rtol=1e-9)


@pytest.mark.parametrize("name", ["ridge", "lasso", "bridge-1.5"])
def test_plain_moments_do_not_certify_what_they_cannot_resolve(name):
    rng = np.random.default_rng(3)
    problem = problem_of(rng.random((30, 1)) ** np.arange(1, 13), rng.normal(size=30))
    path = path_of(name)
    for alpha, certified in ((1e-2, True), (1e-14, False)):
        assert solve(full_equations(problem, path), path, np.array([alpha])).certified.item() is certified


def test_textbook_lambda_search():
    rng = np.random.default_rng(1)
    x = rng.uniform(size=12)
    y, block = np.sin(2 * np.pi * x) + rng.normal(0, 0.3, 12), np.empty(12, int)
    block[np.random.RandomState(0).permutation(12)] = np.repeat(range(5), [3, 3, 2, 2, 2])
    problem = problem_of(x[:, None] ** np.arange(1, 10), y, Splits(block), batch_size=12)
    fits = fit_squared(problem, path_named("ridge", np.array([100, 1, 1e-2, 1e-4, 1e-6])))
    assert_allclose(
        squared_errors(problem, fits)[0].mean(axis=1), [0.223, 0.192, 0.114, 0.172, 0.345], atol=5e-4
    )


def test_published_prostate_fit(data):
    table = np.genfromtxt(data / "prostate.csv", delimiter=",", names=True, dtype=None)
    X = np.column_stack([table[name] for name in table.dtype.names if name not in ("id", "lpsa", "train")])
    train = table["train"] == "T"
    coef, intercept = one_fit(
        "ridge", 0, ((X - X.mean(axis=0)) / X.std(axis=0, ddof=1))[train], table["lpsa"][train]
    )
    assert_allclose(
        [intercept, *coef], [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267], atol=5e-4
    )


@BOTH
@pytest.mark.parametrize(
    "name",
    ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))],
)
def test_certified_nist_coefficients(data, name, standardize):
    facts = json.loads((data / "nist" / "certified.json").read_text())[name]
    table = np.loadtxt(data / "nist" / facts["csv"], delimiter=",", skiprows=1)
    X = table[:, 1:] ** np.arange(1, (facts["polynomial_degree"] or 1) + 1)
    coef, intercept = one_fit("ridge", 0, X, table[:, 0], standardize, facts["intercept"])
    found = [intercept, *coef] if facts["intercept"] else coef
    assert_allclose(found, np.array(facts["coefficients"], float), rtol=1e-7 if name == "Filip" else 1e-12)
