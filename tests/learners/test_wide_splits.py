"""The wide engine under splits, weights, term maps, odd storage and hard data."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from path_cases import path_named
from wide_cases import MODELS, fit, scores, wide_rows, worst_kkt_residual

import foldwise
from foldwise.core.errors import FoldwiseError
from foldwise.core.splits import Splits
from foldwise.learners.linear import split_terms
from foldwise.objectives.losses import ABSENT_CLASS_SCORE

SOME = ["ridge", "lasso", "elasticnet", "bridge-1.5", "logistic-l2", "logistic-l1", "multinomial-mix"]


@pytest.fixture(autouse=True)
def never_densify(monkeypatch):
    monkeypatch.setattr(split_terms, "FEW_CELLS", 0)


def case(name, seed=0, **rows):
    path, n_classes = MODELS[name]
    X, y = wide_rows(seed, n_classes, **rows)
    strengths = fit(X, y, replace(path, n_strengths=4), n_classes).strengths
    return X, y, replace(path, strengths=strengths), n_classes


def assert_same_scores(first, second, tolerance=1e-5):
    # Adding the same number to every class's score changes no probability.
    gap = first - second
    assert np.abs(gap - gap.mean(axis=2, keepdims=True) * (gap.shape[2] > 1)).max() < tolerance


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", SOME)
def test_a_fold_equals_a_fit_to_its_rows_repeated_by_weight(name, sparse):
    X, y, path, n_classes = case(name, density=0.5)
    X[0] *= 1e8  # held out below, where it must leave no trace
    weight, splits = np.arange(len(y)) % 3 + 1, Splits(np.arange(len(y)) % 4)
    fold = fit(scipy.sparse.csr_array(X) if sparse else X, y, path, n_classes, splits, 1.0 * weight).folds[0]
    rows = np.repeat(splits.train_rows(0), weight[splits.train_rows(0)])
    assert_same_scores(scores(X[rows], fold), scores(X[rows], fit(X[rows], y[rows], path, n_classes).full))


@pytest.mark.parametrize(("standardize", "intercept"), [(True, True), (False, True), (False, False)])
@pytest.mark.parametrize("name", ["ridge", "elasticnet", "logistic-l2"])
def test_leave_one_out_equals_refits(name, standardize, intercept):
    X, y, path, n_classes = case(name, shape=(12, 30))
    path = replace(path, standardize=standardize, fit_intercept=intercept)
    weight, splits = np.linspace(0.5, 2, 12), Splits(np.random.default_rng(0).permutation(12))
    fits = fit(X, y, path, n_classes, splits, weight)
    for row, keep in enumerate(~np.eye(12, dtype=bool)):
        refit = fit(X[keep], y[keep], path, n_classes, weight=weight[keep]).full
        assert_same_scores(fits.left_out[[row]], scores(X[[row]], refit))
    assert not fits.folds


@pytest.mark.parametrize("name", SOME)
def test_offsets_units_and_storage_change_nothing(name):
    X, y, path, n_classes = case(name, density=0.5)
    X = np.round(X * 64) / 64
    expected = fit(X, y, path, n_classes).full
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    for same in (X.astype(np.float32), frozen, scipy.sparse.csc_array(X.astype(np.float32))):
        assert_same_scores(scores(X, fit(same, y, path, n_classes).full), scores(X, expected))
    units = 2.0 ** np.random.default_rng(0).integers(-70, 70, 60)
    moved = (X + 2.0**24 * (np.arange(60) % 2)) * units
    for same in (moved, scipy.sparse.csr_array(moved)):
        assert_same_scores(scores(moved, fit(same, y, path, n_classes).full), scores(X, expected))


@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic-l1"])
def test_each_split_fits_its_own_terms(name):
    X, y, path, n_classes = case(name)
    splits = Splits(np.arange(len(y)) % 3)
    maps = [scipy.sparse.random_array((60, 70), density=0.04, rng=seed, format="csr") for seed in range(4)]
    fits = fit(X, y, path, n_classes, splits, term_map=maps.__getitem__)
    for split, each in enumerate([*fits.folds, fits.full]):
        terms, rows = (X @ maps[split])[splits.train_rows(split)], splits.train_rows(split)
        assert_same_scores(scores(terms, each), scores(terms, fit(terms, y[rows], path, n_classes).full))


@pytest.mark.parametrize("name", SOME)
def test_threads_give_the_same_numbers(name):
    X, y, path, n_classes = case(name)
    one, two = (fit(X, y, path, n_classes, Splits(np.arange(len(y)) % 4), jobs=jobs) for jobs in (1, 2))
    for first, second in zip((one.full, *one.folds), (two.full, *two.folds), strict=True):
        np.testing.assert_array_equal(first.coef, second.coef)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_with_nothing_to_learn_the_fit_is_the_best_constant(name, sparse):
    (path, n_classes), store = MODELS[name], scipy.sparse.csr_array if sparse else np.asarray
    X, y = wide_rows(0, n_classes)
    flat = [(np.full_like(X, 0.1), y)] + ([] if n_classes else [(X, np.full(len(y), 0.1))])
    for rows, target in flat:
        fits = fit(store(rows), target, replace(path, n_strengths=3), n_classes)
        assert np.isfinite(fits.strengths).all()
        assert fits.full.converged.all()
        np.testing.assert_allclose(fits.full.coef, 0.0, atol=1e-14)
        np.testing.assert_allclose(fits.full.intercept, 0.0 if n_classes else target.mean(), atol=1e-12)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_have_no_unpenalised_optimum(n_classes, sparse):
    X, y = wide_rows(0, n_classes, density=0.5)
    path = path_named("logistic", np.array([1.0, np.inf]), l1_ratio=0.5)
    fits = fit(scipy.sparse.csr_array(X) if sparse else X, y, path, n_classes)
    assert fits.separable
    assert fits.full.converged.tolist() == [True, False]
    assert np.isfinite(fits.full.coef).all()


@pytest.mark.parametrize("rare_word", [False, True])
def test_one_word_seen_in_a_single_class_is_separation_too(rare_word):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)) * (rng.random((200, 5)) < 0.3), rng.integers(2, size=200)
    X[:, 0] *= y if rare_word else 1
    fits = fit(scipy.sparse.csr_array(abs(X)), y, path_named("logistic", np.array([np.inf])), 2)
    assert (fits.separable, fits.full.converged[0]) == (rare_word, not rare_word)


@pytest.mark.parametrize(("n_classes", "absent"), [(2, 1), (3, 0), (4, 2)])
def test_a_class_that_a_fold_lacks_gets_no_probability(n_classes, absent):
    X, y = wide_rows(0, n_classes)
    path = path_named("logistic", np.array([0.5]))
    fold = fit(X, y, path, n_classes, Splits((y != absent).astype(int))).folds[0]
    assert (scores(X, fold)[:, 0, absent if n_classes > 2 else 0] == ABSENT_CLASS_SCORE).all()
    assert fold.converged.all()
    if n_classes > 2:
        assert worst_kkt_residual(X, y, 1.0 * (y != absent), path, path.strengths, fold, n_classes) < 1e-7


@pytest.mark.parametrize(
    ("name", "strength"),
    [
        ("multinomial-l1", 1e5),
        ("bridge-1.1", 1e-4),
        pytest.param(
            "bridge-1.1", 1e-6, marks=pytest.mark.xfail(reason="rounding stalls the steps, which is reported")
        ),
    ],
)
def test_repeated_rows_that_disagree_converge_under_a_faint_penalty(name, strength):
    path, n_classes = MODELS[name]
    X, y = wide_rows(1, n_classes, (30, 120))
    X[15:] = X[:15]
    fits = fit(X, y, replace(path, strengths=np.array([strength])), n_classes)
    assert fits.full.converged.all()
    assert worst_kkt_residual(X, y, np.ones(30), path, fits.strengths, fits.full, n_classes) < 1e-2


def test_a_class_that_weighs_nothing_does_not_spoil_the_grid():
    X, y = wide_rows(0, 3)
    fits = fit(X, y, path_named("logistic", l1_ratio=1.0, n_strengths=4), 3, weight=1.0 * (y != 1))
    assert fits.complexity[0] == 0 < fits.complexity[1]


@pytest.mark.parametrize("name", ["lasso", "bridge-0.5", "bridge-3"])
def test_a_large_offset_in_y_moves_only_the_intercept(name):
    X, y, path, _ = case(name)
    y = np.round(y * 64) / 64
    moved = fit(X, y + 2.0**40, path).full
    assert moved.converged.all()
    np.testing.assert_allclose(moved.coef, fit(X, y, path).full.coef, atol=1e-8)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(store, value):
    X, y = wide_rows(0)
    X[3, 5] = value
    with pytest.raises(FoldwiseError, match=r"Column 5 of X holds (NaN|inf) in row 3"):
        fit(store(X), y, path_named("ridge"))


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_known_answers_on_columns_with_large_offsets(store):
    lasso = path_named("elasticnet", np.array([0.1]), l1_ratio=1.0, standardize=False)
    x = np.arange(1.0, 6)
    assert fit(store(1e6 + x[:, None]), 2 * x, lasso).full.coef.item() == pytest.approx(1.95, rel=1e-7)
    logistic, y = path_named("logistic", np.ones(1), standardize=False), np.array([0, 0, 1, 0, 1, 0, 1, 1])
    coef = fit(store(1.7e9 + np.arange(8.0)[:, None]), y, logistic, 2).full.coef
    assert coef.item() == pytest.approx(0.5068473, rel=1e-6)


def test_values_too_large_to_square_are_refused():
    X, y = wide_rows(0, 0, (30, 120))[:2]
    with pytest.raises(FoldwiseError, match="too large"):
        foldwise.Lasso().fit(X * 1e200, y)
