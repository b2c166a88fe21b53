"""Weights on penalties and classes, other libraries' keywords, and input that would mislead."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.svm import SVC

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("ignore:The best")

PAIR = np.array([[1.0, 2, 3, 4, 5, 6], [1, 0, 2, 1, 4, 2]]).T
TARGET = [2, 1, 5, 4, 10, 7]
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 3))
Y = 2 * X[:, 0] + 0.4 * RANDOM.normal(size=120)
NOISY = Y + 2 * RANDOM.normal(size=120)
every_storage = pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_array])


@every_storage
def test_an_unpenalised_column_leaves_the_others_penalty_alone(store):
    model = fw.Lasso(0.5, penalty_weights=[0, 1], standardize=False).fit(store(PAIR), TARGET)
    assert [model.intercept_, *model.coef_] == pytest.approx([-0.348993, 0.892617, 1.234899], abs=1e-6)


@every_storage
def test_the_path_starts_from_the_fit_of_the_unpenalised_columns(store):
    model = fw.Lasso(penalty_weights=[0, 1], standardize=False, cv=2).fit(store(PAIR), TARGET)
    start = np.flatnonzero(abs(model.coef_path_[:, 1]) < 1e-9)[-1]
    assert model.alphas_[start] == pytest.approx(1.668254, abs=1e-6)
    assert [model.intercept_path_[0], *model.coef_path_[0]] == pytest.approx(
        [-0.266667, 1.457143, 0], abs=1e-6
    )


@every_storage
@pytest.mark.parametrize(
    ("kind", "settings", "y", "power"),
    [
        (fw.Ridge, {"alpha": 30}, Y, 2),
        (fw.Lasso, {"alpha": 0.02}, NOISY, 1),
        (fw.ElasticNet, {"alpha": 0.3, "l1_ratio": 0}, Y, 2),
        (fw.Logistic, {"C": 0.1}, NOISY > 0, 2),
        (fw.Logistic, {"C": 1, "l1_ratio": 1}, NOISY > 0, 1),
        (fw.GLM, {"alpha": 0.3}, np.exp(Y / 3), 2),
    ],
)
def test_a_penalty_weight_is_a_change_of_units(kind, settings, y, power, store):
    weights = np.array([4.0, 0.25, 1.5])
    units = weights ** (1 / power)
    weighted = kind(**settings, penalty_weights=weights, standardize=False).fit(store(X), y)
    plain = kind(**settings, standardize=False).fit(X / units, y)
    assert weighted.coef_ == pytest.approx(plain.coef_ / units, abs=1e-6)


def test_penalty_weights_in_a_series_go_by_name():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    named = fw.Ridge(30, penalty_weights=pd.Series({"c": 1, "a": 0, "b": 2})).fit(table, Y)
    assert named.coef_ == pytest.approx(fw.Ridge(30, penalty_weights=[0, 2, 1]).fit(X, Y).coef_)


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [1, np.inf, 1], [1, np.nan, 1], 1, "abc"])
def test_bad_penalty_weights_are_refused(weights):
    with pytest.raises(fw.FoldwiseError, match="X has 3 columns"):
        fw.Ridge(1, penalty_weights=weights).fit(X, Y)


@pytest.mark.parametrize("class_weight", ["balanced", {"no": 5}])
@pytest.mark.parametrize(
    ("kind", "peer"),
    [(fw.Logistic, LogisticRegression(tol=1e-10)), (fw.SVM, SVC(kernel="linear", tol=1e-5, max_iter=10**6))],
)
def test_class_weight_equals_scikit_learns(kind, peer, class_weight):
    labels = np.where(NOISY > 2, "yes", "no")
    model = kind(1.0, class_weight=class_weight, standardize=False).fit(X, labels)
    expected = peer.set_params(class_weight=class_weight).fit(X, labels)
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-4)


@pytest.mark.parametrize("class_weight", [{"0": 2}, {0: -1}, "even", [1, 2]])
def test_bad_class_weights_are_refused(class_weight):
    with pytest.raises(fw.FoldwiseError, match="The classes are '0', '1'"):
        fw.Logistic(1, class_weight=class_weight).fit(X, (Y > 0).astype(int))


@pytest.mark.parametrize(
    ("kind", "keyword", "said"),
    [
        (fw.Ridge, "alphas", "Write alpha="),
        (fw.Logistic, "Cs", "Write C="),
        (fw.SVM, "alpha", "set by C="),
        (fw.GLM, "family", "loss="),
        (fw.ElasticNet, "max_iter", "Leave it out"),
        (fw.Bridge, "standardise", "Did you mean 'standardize'"),
    ],
)
def test_another_librarys_keyword_is_answered_with_ours(kind, keyword, said):
    with pytest.raises(TypeError, match=said) as caught:
        kind(**{keyword: 1})
    assert isinstance(caught.value, fw.FoldwiseError)


def test_reordering_y_by_its_index_is_announced():
    y = pd.Series(Y, np.random.default_rng(0).permutation(120))
    with pytest.warns(fw.FoldwiseWarning, match=r"reordered.*y\.to_numpy\(\)"):
        model = fw.Ridge(0).fit(pd.DataFrame(X), y)
    assert model.coef_ == pytest.approx(fw.Ridge(0).fit(X, y.sort_index().to_numpy()).coef_)


def test_listing_the_same_folds_again_does_not_move_the_choice():
    folds = list(KFold(5).split(X))
    once, often = (fw.Lasso(cv=folds * times, rule="1se").fit(X, NOISY) for times in (1, 20))
    assert often.alpha_ == pytest.approx(once.alpha_)
    assert once.alpha_ > 2 * fw.Lasso(cv=folds).fit(X, NOISY).alpha_


@every_storage
@pytest.mark.parametrize("kind", [fw.Ridge, fw.Lasso])
@pytest.mark.parametrize("unit", [1e-135, 1e-160, 1e-170])
def test_tiny_units_give_the_same_fit_or_are_refused_by_name(kind, unit, store):
    if unit < 1e-140:
        with pytest.raises(fw.FoldwiseError, match="Column 0 of X holds only numbers below"):
            kind().fit(store(X * [unit, 1, 1]), Y)
        with pytest.raises(fw.FoldwiseError, match="y holds only numbers below"):
            kind().fit(store(X), Y * unit)
        return
    plain = kind(rule="1se", cv=3).fit(store(X), Y).coef_
    assert kind(rule="1se", cv=3).fit(store(X * unit), Y).coef_ * unit == pytest.approx(plain, abs=1e-6)
    assert kind(rule="1se", cv=3).fit(store(X), Y * unit).coef_ / unit == pytest.approx(plain, abs=1e-6)
