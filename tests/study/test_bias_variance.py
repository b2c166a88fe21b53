import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn import linear_model as sk
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor

import foldwise as fw
from foldwise.learners.resampling import resampling, variance_scale
from foldwise.study.bias_variance.decomposition import Round, decompose
from foldwise.study.bias_variance.refits import scheme_for

SCHEMES = ["tenths", "bootstrap", "halves"]


def table(n=120, p=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, p))
    return X, X[:, 0] - X[:, 1] + random.normal(size=n)


def terms(found):
    return np.array([found.error, found.variance, found.bias_and_noise])


def test_zero_one_parts_add_up():
    rounds = [Round(slice(None), np.eye(2)[named][:, None]) for named in ([1, 1], [1, 1], [1, 1], [0, 0])]
    parts = decompose(np.array([1, 0]), rounds).zero_one
    assert np.ravel([parts.error, parts.bias, parts.unbiased_variance, parts.biased_variance]).tolist() == [
        0.5,
        0.5,
        0.125,
        0.125,
    ]


def test_decompose_matches_the_definitions_and_does_not_clip():
    random = np.random.default_rng(0)
    y, predictions = random.normal(size=9), random.normal(size=(30, 9))
    seen = random.random((30, 9)) < 0.5
    rounds = [
        Round(np.flatnonzero(at), each[at, None, None]) for each, at in zip(predictions, seen, strict=True)
    ]
    masked = np.where(seen, predictions, np.nan)
    error, variance = (
        np.nanmean((masked - y) ** 2, axis=0).mean(),
        9 * np.nanvar(masked, axis=0, ddof=1).mean(),
    )
    assert error < variance
    assert terms(decompose(y, rounds, 9.0)).ravel() == pytest.approx([error, variance, error - variance])


@pytest.mark.parametrize("estimator", [sk.LinearRegression(), fw.Ridge(alpha=0)])
@pytest.mark.parametrize("holder", [np.array, pd.DataFrame])
def test_noise_is_not_called_bias_or_variance(estimator, holder):
    x, x_test = np.arange(4.0).repeat(10)[:, None], np.arange(4.0).repeat(2)[:, None]
    for noise in (0, 1):
        y_test = holder(2 * x_test[:, 0] + noise * np.array([1, -1] * 4))
        found = fw.bias_variance(estimator, x, holder(2 * x[:, 0]), X_test=x_test, y_test=y_test, rounds=20)
        assert terms(found) == pytest.approx([noise, 0, noise], abs=1e-12)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("n", [5, 23, 200])
@pytest.mark.parametrize("on_new_rows", [False, True])
def test_each_scheme_gives_the_variance_of_a_mean(scheme, n, on_new_rows):
    splits = resampling(n, None, 0, 3000, scheme)
    y = np.random.default_rng(0).normal(size=splits.n_blocks)
    means = splits.train @ y / splits.train.sum(axis=1)
    spread = means.var() if on_new_rows else np.mean([means[left].var() for left in splits.valid.T])
    assert spread * variance_scale(splits, on_new_rows) == pytest.approx(y.var(ddof=1) / len(y), rel=0.1)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_groups_stay_whole(scheme):
    groups = np.arange(300) % 70
    splits = resampling(300, groups, 0, 20, scheme)
    for split in range(20):
        assert not set(groups[splits.train_rows(split)]) & set(groups[splits.valid_rows(split)])


def test_copies_within_a_group_do_not_cut_the_variance():
    X, y = table(40)
    copied = fw.bias_variance(
        DummyRegressor(), X.repeat(10, axis=0), y.repeat(10), groups=np.arange(40).repeat(10), rounds=400
    )
    assert copied.variance == pytest.approx(y.var(ddof=1) / 40, rel=0.15)


@pytest.mark.parametrize("p", [5, 40])
def test_least_squares_variance_is_the_known_one(p):
    found = [
        fw.bias_variance(fw.Ridge(alpha=0), *table(120, p, seed), rounds=50).variance for seed in range(20)
    ]
    exact = 1 / 120 + p * (1 + 1 / 120) / (120 - p - 2)
    assert np.mean(found) == pytest.approx(exact, rel=0.15)


def test_a_path_matches_plain_refits_in_the_order_given():
    (X, y), grid = table(), [0.3, 0.01, 0.1, 0.3]
    path = fw.bias_variance(fw.Lasso(alpha=grid), X, y, rounds=20)
    assert path.strengths.tolist() == grid
    for at, alpha in enumerate(grid[:3]):
        plain = fw.bias_variance(make_pipeline(StandardScaler(), sk.Lasso(alpha, tol=1e-12)), X, y, rounds=20)
        assert path.error[at] == pytest.approx(plain.error, rel=1e-6)
        assert path.variance[at] == pytest.approx(plain.variance, rel=0.06)


@pytest.mark.parametrize(
    "estimator",
    [sk.LogisticRegression(), DecisionTreeClassifier(), SVC(), fw.Logistic(C=1), fw.SVM(C=[0.1, 1])],
)
def test_classifiers_do_not_depend_on_their_labels(estimator):
    X, _ = table(60)
    first, *rest = (
        fw.bias_variance(estimator, X, np.where(X[:, 0] > X[:, 1], yes, no), rounds=20)
        for no, yes in [(0, 1), (-1, 1), ("n", "y")]
    )
    assert all(np.array_equal(terms(other), terms(first)) for other in rest)
    parts = first.zero_one
    assert parts.error == pytest.approx(parts.bias + parts.unbiased_variance - parts.biased_variance)
    assert first.loss == "brier"
    assert np.all((first.variance > 0) & (first.variance < first.error) & (first.error < 0.35))


@pytest.mark.parametrize("estimator", [sk.LogisticRegression(), DecisionTreeClassifier(), fw.Logistic(C=1)])
@pytest.mark.parametrize("common", [["b"], ["b", "c"]])
def test_a_class_can_be_missing_from_a_resample(estimator, common):
    X, _ = table(21)
    assert np.isfinite(terms(fw.bias_variance(estimator, X, ["a", *(common * 20)[:20]], rounds=40))).all()


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.DataFrame])
def test_a_pipeline_on_a_dataframe(holder):
    X, y = table()
    frame = holder({"x": X[:, 0], "kind": ["rare", *np.where(X[1:, 1] > 0, "up", "down")]})
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder="passthrough"
    )
    found = fw.bias_variance(make_pipeline(columns, sk.Ridge()), frame, y, rounds=20)
    assert 0 < found.variance < 0.1 < 1 < found.error < 2


@pytest.mark.parametrize("estimator", [ExtraTreeRegressor(), fw.Ridge(alpha=1), fw.Ridge()])
def test_results_repeat_whatever_holds_the_rows(estimator):
    X, y = table()
    found = terms(fw.bias_variance(estimator, X, y, rounds=20))
    assert terms(
        fw.bias_variance(estimator, pd.DataFrame(X), pd.Series(y)[::-1], rounds=20)
    ) == pytest.approx(found)
    assert not hasattr(estimator, "n_features_in_")


def test_sparse_rows():
    X, y = table()
    dense, sparse = (
        fw.bias_variance(fw.Lasso(0.1), rows, y, rounds=20) for rows in (X, scipy.sparse.coo_array(X))
    )
    assert terms(sparse) == pytest.approx(terms(dense), rel=1e-3)


@pytest.mark.parametrize(
    ("estimator", "scheme"),
    [
        (make_pipeline(StandardScaler(), sk.Lasso()), "tenths"),
        (make_pipeline(SelectKBest(), sk.Ridge()), "bootstrap"),
        (KNeighborsRegressor(), "bootstrap"),
        (sk.LassoCV(), "halves"),
        (make_pipeline(StandardScaler(), fw.Lasso()), "halves"),
    ],
)
def test_the_scheme_suits_the_model(estimator, scheme):
    assert scheme_for(estimator) == scheme


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"estimator": sk.Ridge}, "not an estimator"),
        ({"rounds": 1}, "rounds is 1"),
        ({"y": np.ones(5)}, "120 rows but y has 5"),
        ({"y": np.full(120, np.nan)}, "missing in row 1"),
        ({"X": 3}, "X is not a table"),
        ({"X_test": np.ones((3, 4))}, "both X_test and y_test"),
        ({"groups": np.arange(120) % 3}, "at least 4 groups"),
        ({"X": np.full((120, 4), np.nan)}, "Ridge failed on resample 1"),
        ({"estimator": fw.Ridge(alpha=[1, -1])}, "alpha"),
    ],
)
def test_bad_input_is_named(change, words):
    X, y = table()
    with pytest.raises(fw.FoldwiseError, match=words):
        fw.bias_variance(**{"estimator": sk.Ridge(), "X": X, "y": y} | change)
