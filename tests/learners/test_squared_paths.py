"""Every model's path is optimal on every split, however the rows are stored or delivered."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from path_cases import path_named
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from squared_cases import (
    MODELS,
    Objective,
    assert_optimal,
    awkward_table,
    imputed_table,
    k_fold,
    path_of,
    predictions,
    problem_of,
)

from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.learners.linear.squared.fit import fit_squared, squared_errors

CONVEX = [name for name in MODELS if name != "bridge-0.5"]


def check_every_split(X, y, splits, weight, path, **options):
    problem = problem_of(X, y, splits, weight, **options)
    fits = fit_squared(problem, path)
    held_out, training = squared_errors(problem, fits)
    weight = np.ones(len(y)) if weight is None else weight
    assert len(fits.folds) == len(splits)
    for split, fit in enumerate([*fits.folds, fits.full]):
        terms = X if problem.term_map is None else X @ problem.term_map(split)
        train = splits.train_rows(split)
        assert_optimal(terms[train], y[train], weight[train], path, fits.strengths, fit)
        rows, found = (
            (train, training) if fit is fits.full else (splits.valid_rows(split), held_out[:, split])
        )
        errors = (predictions(fit, terms[rows]) - y[rows, None]) ** 2
        assert_allclose(found, np.average(errors, axis=0, weights=weight[rows]), rtol=1e-8)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", MODELS)
def test_paths_are_optimal_on_awkward_tables(name, seed):
    rng = np.random.default_rng(seed)
    standardize, fit_intercept, weighted = seed % 2 == 0, seed % 4 < 2, seed % 8 >= 4
    X, y = awkward_table(rng, rng.integers(40, 90), rng.integers(1, 12), scales=6 if standardize else 1.5)
    weight = rng.integers(4, size=len(y)) * 0.7 if weighted else None
    path = path_of(name, n_strengths=8, standardize=standardize, fit_intercept=fit_intercept)
    check_every_split(X, y, k_fold(len(y), 3), weight, path, batch_size=1000)


@pytest.mark.parametrize("name", MODELS)
def test_more_terms_than_rows(name):
    X, y = awkward_table(np.random.default_rng(1), 16, 30)
    path = path_of(name, n_strengths=12)
    fits = fit_squared(problem_of(X, y), path)
    deeper = fit_squared(problem_of(X, y), replace(path, strengths=fits.strengths / 100))
    for each in (fits, deeper):
        assert_optimal(X, y, np.ones(16), path, each.strengths, each.full)
        assert each.complexity.max() <= 15 + 1e-6


@pytest.mark.parametrize("y_unit", [1, 1e5])
def test_elastic_net_on_many_terms_reaches_a_free_fit_in_any_unit_of_y(y_unit):
    X, y = awkward_table(np.random.default_rng(1), 400, 160, scales=0)
    y, path = y_unit * y / y.std(), path_of("net-0.4", n_strengths=15)
    check_every_split(X, y, k_fold(400, 2), None, path)
    complexity = fit_squared(problem_of(X, y), path).complexity
    assert complexity[0] < 1 and complexity[-1] > 100


@pytest.mark.parametrize("q", [0.5, 0.9, 1.1])
def test_bridge_does_not_stall_where_correlated_coefficients_change_sign(q):
    rng = np.random.default_rng(10)
    X = 30 + rng.normal(size=(30, 24))
    y, path = X @ rng.normal(size=24), path_named("bridge", n_strengths=3, q=q, fit_intercept=False)
    problem = problem_of(X, y)
    path = replace(path, strengths=fit_squared(problem, path).strengths * 1e-4)
    assert_optimal(X, y, np.ones(30), path, path.strengths, fit_squared(problem, path).full)


@pytest.mark.parametrize("name", ["ridge", "lasso", "net-0.4", "bridge-1.5"])
def test_each_split_fits_its_own_terms(name):
    splits = k_fold(50)
    X, y, term_map = imputed_table(np.random.default_rng(2), splits)
    check_every_split(X, y, splits, None, path_of(name, [10, 0.1, 1e-3, 0]), term_map=term_map)


@pytest.mark.parametrize("name", ["ridge", "lasso"])
@pytest.mark.parametrize(
    "splitter",
    [TimeSeriesSplit(4, gap=3), ShuffleSplit(25, random_state=0), RepeatedKFold(n_repeats=4, random_state=0)],
    ids=["time", "shuffle", "repeated"],
)
def test_general_splits(splitter, name):
    X, y = awkward_table(np.random.default_rng(3), 400)
    check_every_split(X, y, Splits.from_pairs(splitter.split(X), 400), None, path_of(name, [1, 0.01, 0]))


def test_resampled_rows_and_more_folds_than_one_pass_holds():
    rng = np.random.default_rng(4)
    X, y = awkward_table(rng, 300)
    draws = [rng.integers(300, size=300) for _ in range(6)]
    resampled = Splits.from_pairs([(rows, np.setdiff1d(np.arange(300), rows)) for rows in draws], 300)
    for splits in (resampled, k_fold(300, 150)):
        check_every_split(X, y, splits, None, path_of("ridge", [1.0]))


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("name", CONVEX)
def test_no_worse_than_an_independent_convex_solver(name, standardize):
    cp = pytest.importorskip("cvxpy")
    X, y = awkward_table(np.random.default_rng(5), 40, 5, scales=0.5)
    path = path_of(name, n_strengths=5, standardize=standardize)
    fits = fit_squared(problem_of(X, y), path)
    for s in (2, 3):
        goal, w = Objective.of(X, y, np.ones(40), path, fits.strengths[s]), cp.Variable(X.shape[1])
        penalty = goal.power * cp.sum(cp.abs(w) ** goal.q) + goal.square * cp.sum_squares(w)
        cp.Problem(cp.Minimize(cp.sum_squares(goal.target - goal.Z @ w) + penalty)).solve(cp.CLARABEL)
        ours, theirs = goal.value(fits.full.coef[s, 0]), goal.value(w.value / goal.scale)
        assert theirs * (1 - 1e-6) <= ours <= theirs * (1 + 1e-12)


def test_no_single_coefficient_can_improve_a_concave_bridge():
    X, y = awkward_table(np.random.default_rng(6), scales=0.5, redundant=False)
    path = path_of("bridge-0.5", n_strengths=8)
    fits = fit_squared(problem_of(X, y), path)
    assert fits.complexity[0] == 0 < fits.complexity[3] < X.shape[1]
    for alpha, coef in zip(fits.strengths, fits.full.coef[:, 0], strict=True):
        goal = Objective.of(X, y, np.ones(len(y)), path, alpha)
        for j, value in enumerate(y.std() / X.std(axis=0)):
            others = [np.where(np.arange(len(coef)) == j, t * value, coef) for t in np.linspace(-2, 2, 41)]
            assert goal.value(coef) <= min(map(goal.value, others)) * (1 + 1e-12)


@pytest.mark.parametrize("batch_size", [1, 17])
@pytest.mark.parametrize("name", CONVEX)
def test_streamed_rows_agree_with_rows_in_memory(name, batch_size):
    rng = np.random.default_rng(7)
    X, y = awkward_table(rng, scales=1)
    X[:, 1] += 1e4
    weight, path = rng.integers(3, size=60) * 1.0, path_of(name, [1, 0.1, 0.01, 0])
    problems = [problem_of(X, y, k_fold(60), weight, size) for size in (None, batch_size)]
    whole, streamed = (fit_squared(problem, path) for problem in problems)
    for ours, theirs in zip([whole.full, *whole.folds], [streamed.full, *streamed.folds], strict=True):
        assert_allclose(ours.coef * X.std(axis=0), theirs.coef * X.std(axis=0), atol=1e-9 * y.std())
    assert_allclose(
        squared_errors(problems[0], whole)[0], squared_errors(problems[1], streamed)[0], rtol=1e-9
    )


def test_further_paths_do_not_read_the_rows_again():
    X, y = awkward_table(np.random.default_rng(8))
    problem = problem_of(X, y, k_fold(60), batch_size=25)
    for name in MODELS:
        squared_errors(problem, fit_squared(problem, path_of(name, n_strengths=10)))
    assert problem.rows.passes == 1


@pytest.mark.parametrize("name", ["ridge", "net-0.4", "bridge-1.5"])
def test_threads_storage_and_repeated_rows_change_nothing(name):
    rng = np.random.default_rng(9)
    X, y = awkward_table(rng, 5000, 120, scales=1, redundant=False)
    X, counts, splits = X.astype(np.float32), rng.integers(3, size=5000), k_fold(5000)
    path = path_of(name, [1, 0.1])

    def coef(X, y=y, splits=splits, weight=counts * 1.0, **options):
        return np.array(
            [fit.coef for fit in fit_squared(problem_of(X, y, splits, weight, **options), path).folds]
        )

    expected = coef(X.astype(float))
    repeated = coef(X.repeat(counts, axis=0), y.repeat(counts), Splits(splits.block.repeat(counts)), None)
    for found in (coef(X), coef(np.asfortranarray(X)), coef(X, jobs=3), repeated):
        assert_allclose(found, expected, atol=1e-10 * np.abs(expected).max())
    assert_array_equal(coef(X, jobs=2), coef(X, jobs=3))


@pytest.mark.parametrize("name", MODELS)
def test_standardised_paths_ignore_units_and_offsets(name):
    rng = np.random.default_rng(10)
    X, y = rng.integers(-50, 50, (60, 4)) * 1.0, rng.normal(size=60)
    factors = np.array([1e-20, 1.0, 1e20, 1.0])
    plain, moved = (
        fit_squared(problem_of(each, y + X[:, 0] / 30, k_fold(60)), path_of(name, n_strengths=10))
        for each in (X, X * factors + [0, 1e12, 0, 1.7e9])
    )
    assert_allclose(moved.strengths, plain.strengths, rtol=1e-10)
    assert_allclose(moved.folds[1].coef * factors, plain.folds[1].coef, atol=1e-12)


@pytest.mark.parametrize("name", CONVEX)
def test_complexity_is_how_far_the_fit_follows_y(name):
    X, y = awkward_table(np.random.default_rng(11), 25, 4, scales=0.5)
    path = path_of(name, [*fit_squared(problem_of(X, y), path_of(name, n_strengths=5)).strengths[1:], 0])
    fits, step = fit_squared(problem_of(X, y), path), 1e-6
    nudged = [predictions(fit_squared(problem_of(X, y + step * row), path).full, X) for row in np.eye(25)]
    trace = np.trace(np.array(nudged) - predictions(fits.full, X)) / step
    assert_allclose(fits.complexity, trace - 1, atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_default_grid_spans_no_fit_to_a_free_fit(name):
    X, y = awkward_table(np.random.default_rng(1), 200, 4, redundant=False)
    problem = problem_of(X, y)
    fits = fit_squared(problem, path_of(name))
    training = squared_errors(problem, fits)[1]
    free = squared_errors(problem, fit_squared(problem, path_of(name, [0])))[1][0]
    assert len(fits.strengths) == 100
    assert (np.diff(fits.strengths) < 0).all()
    assert training[0] > 0.98 * y.var()
    assert training[-1] - free < 0.01 * (y.var() - free)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("constant", ["y", "X", "no columns"])
def test_nothing_to_fit(name, constant):
    X, y = np.random.default_rng(12).normal(size=(12, 2)), np.arange(12.0)
    X, y = (X, np.full(12, 0.3)) if constant == "y" else (np.full((12, 2), 0.3), y)
    X = X[:, :0] if constant == "no columns" else X
    fits = fit_squared(problem_of(X, y, k_fold(12)), path_of(name))
    assert np.isfinite(fits.strengths).all()
    assert (np.diff(fits.strengths) < 0).all()
    assert fits.full.converged.all()
    assert not fits.full.coef.any()
    assert_allclose(fits.full.intercept, y.mean())


def test_column_major_rows_in_many_chunks():
    X, y = awkward_table(np.random.default_rng(13), 9000, 3)
    splits = Splits(np.sort(np.arange(9000) % 7 // 2))
    check_every_split(np.asfortranarray(X), y, splits, None, path_of("lasso", n_strengths=3), jobs=2)


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (-np.inf, "-inf"), (1e200, "1e\\+200")])
def test_values_that_cannot_be_summed_are_named(value, words):
    X, y = awkward_table(np.random.default_rng(14), 300)
    X[205, 2] = value
    with pytest.raises(FoldwiseError, match=f"Column 2 of X holds {words} in row 205"):
        fit_squared(problem_of(X, y, k_fold(300), batch_size=120), path_of("ridge"))


def test_rows_without_weight():
    X, y = awkward_table(np.random.default_rng(15))
    weight = 1.0 * (np.arange(60) % 4 > 0)
    problem = problem_of(X, y, k_fold(60), weight)
    held_out = squared_errors(problem, fit_squared(problem, path_of("ridge", [1])))[0]
    assert np.isnan(held_out[0]).tolist() == [True, False, False, False]
    with pytest.raises(FoldwiseError, match="weight of zero"):
        fit_squared(problem_of(X, y, k_fold(60), 1 - weight), path_of("ridge"))
    X[0, 0] = np.nan
    with pytest.raises(FoldwiseError, match="NaN in row 0"):
        fit_squared(problem_of(X, y, k_fold(60), weight), path_of("ridge"))
