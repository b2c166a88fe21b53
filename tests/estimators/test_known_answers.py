"""Small inputs that trip other solvers, with answers worked out by hand or in long arithmetic."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import foldwise as fw
from foldwise.learners.svm import interior as hinge_interior

pytestmark = pytest.mark.filterwarnings("error")
RAW = {"standardize": False}
EITHER_SCALE = pytest.mark.parametrize("standardize", [False, True])


def columns(*each):
    return np.column_stack(each).astype(float)


@EITHER_SCALE
def test_units_do_not_decide_which_columns_survive(standardize):
    model = fw.Ridge(0, standardize=standardize)
    model.fit(columns(np.arange(1, 7) * 1e7, [0, 1, 1, 0, 0, 1]), [1, 12, 13, 4, 5, 16])
    assert_allclose(model.coef_, [1e-7, 10])
    assert model.intercept_ == pytest.approx(0, abs=1e-9)
    year = np.arange(2000, 2011)
    model.fit(columns(year, year**2), (year - 2005) ** 2)
    assert_allclose([model.intercept_, *model.coef_], [4020025, -4010, 1])


@pytest.mark.parametrize("offset", [0, 1e4, 1.7e9])
def test_an_offset_does_not_stop_logistic_regression_early(offset):
    X = columns(offset + np.arange(8))
    model = fw.Logistic(1, **RAW).fit(X, [0, 0, 1, 0, 1, 0, 1, 1])
    assert_allclose(model.coef_, [[0.5068473]], atol=1e-7)
    assert_allclose(model.predict_proba(X)[[0, -1], 1], [0.1450499, 0.8549501], atol=2e-7)


def test_an_offset_does_not_stop_the_lasso_early():
    assert_allclose(fw.Lasso(0.1, **RAW).fit(columns(1e6 + np.arange(1, 6)), [2, 4, 6, 8, 10]).coef_, [1.95])


@pytest.mark.parametrize("C", [1e-4, 1, 1e4])
def test_the_logistic_intercept_is_not_penalised(C):
    model = fw.Logistic(C, **RAW).fit(columns([-2, -1, 1, 2, 0]), [1, 1, 1, 1, 0])
    assert_allclose([*model.coef_[0], *model.intercept_], [0, np.log(4)], atol=1e-7)


def test_the_svm_intercept_is_not_penalised_and_lies_midway():
    X = columns([101, 102, 103, 104])
    model = fw.SVM(1, **RAW).fit(X, [0, 0, 1, 1])
    assert_allclose([*model.coef_[0], *model.intercept_], [1, -102.5], rtol=1e-9)
    assert model.predict(X).tolist() == [0, 0, 1, 1]


def test_the_svm_shows_its_support_vectors_and_margin():
    X = np.array([[0.0, 0], [-3, 1], [3, 4], [8, 5], [1, 1]])
    model = fw.SVM(100, **RAW).fit(X, ["no", "no", "yes", "yes", "yes"], sample_weight=[1, 1, 1, 1, 0])
    assert model.support_.tolist() == [0, 2] and model.margin_ == pytest.approx(2.5)
    np.testing.assert_array_equal(model.support_vectors_, X[[0, 2]])


@pytest.mark.parametrize("kind", [fw.Ridge, fw.Lasso, fw.ElasticNet, fw.Bridge])
def test_correlated_columns_with_no_penalty(kind):
    model = kind(0, **RAW).fit(columns(range(1, 7), [1.01, 1.99, 3, 4, 4.99, 6.01]), [2, 1, 3, 4, 4, 7])
    assert_allclose([model.intercept_, *model.coef_], [0, -99, 100], atol=1e-6)


@pytest.mark.parametrize("factor", [1, 10])
@pytest.mark.parametrize("model", [fw.Ridge(4), fw.ElasticNet(1, l1_ratio=0), fw.Bridge(4, q=2)], ids=repr)
def test_the_penalty_is_not_rescaled_by_the_spread_of_y(model, factor):
    model.fit([[-1, -1], [1, -1], [-1, 1], [1, 1]], factor * np.array([-7, -1, 1, 7]))
    assert_allclose(model.coef_, [1.5 * factor, 2 * factor])


@pytest.mark.parametrize("model", [fw.Ridge(0), fw.Ridge(cv=3), fw.Lasso(cv=3), fw.Bridge(cv=3)], ids=repr)
def test_a_constant_column_gets_no_slope(model):
    model.fit(np.full((7, 1), 0.1), [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 0.7])
    assert model.coef_[0] == 0 and model.predict([[0.2]])[0] == pytest.approx(1.0)


def test_a_tiny_column_is_not_constant():
    X = columns([1e-20, 2e-20, 3e-20])
    assert_allclose(fw.Ridge(3).fit(X, [1, 2, 3]).predict(X), [1.5, 2, 2.5])


@EITHER_SCALE
def test_a_duplicate_column_shares_its_slope(standardize):
    x = np.array([0.1, 0.2, 0.3, 0.7])
    model = fw.Ridge(0, standardize=standardize).fit(columns(x, x + 273.15), [1, 2, 2, 5])
    assert_allclose(model.coef_, 3.253012, atol=1e-6)
    assert_allclose(model.predict(columns(x, x + 273.15)), 0.385542 + 6.506024 * x, atol=1e-6)


def test_separable_classes_have_no_finite_optimum_without_a_penalty():
    X, y = columns([1, 2, 3, 4]), [0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="no finite optimum"):
        assert not fw.Logistic(np.inf).fit(X, y).converged_
    model = fw.Logistic(1, **RAW).fit(X, y)
    assert_allclose([*model.coef_[0], *model.intercept_], [0.958286, -2.395715], atol=1e-6)


def test_a_missed_certificate_warns(monkeypatch):
    monkeypatch.setattr(hinge_interior, "MOST_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="did not converge at C"):
        assert not fw.SVM(1).fit(columns(range(6)), [0, 0, 1, 0, 1, 1]).converged_


def test_read_only_arrays():
    x = np.arange(1.0, 5.0)
    x.flags.writeable = False
    model = fw.Lasso(0.25, **RAW).fit(x[:, None], x)
    assert_allclose([model.intercept_, *model.coef_], [0.5, 0.8])


@pytest.mark.parametrize(
    "model",
    [fw.SVM(np.inf), fw.SVM(0), fw.Logistic(0), fw.Ridge(np.inf), fw.Bridge(q=0), fw.ElasticNet(l1_ratio=2)],
    ids=repr,
)
def test_each_model_has_its_own_range(model):
    with pytest.raises(fw.FoldwiseError, match="is not valid"):
        model.fit(columns(range(20)), np.arange(20) % 2)


@EITHER_SCALE
@pytest.mark.parametrize(
    "name",
    ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))],
)
def test_least_squares_has_the_digits_that_nist_certifies(data, name, standardize):
    facts = json.loads((data / "nist/certified.json").read_text())[name]
    table = pd.read_csv(data / "nist" / facts["csv"], converters=dict.fromkeys("xy", float))
    X = table.drop(columns="y").to_numpy(float)
    X = X ** np.arange(1, (facts["polynomial_degree"] or 1) + 1) if X.shape[1] == 1 else X
    model = fw.Ridge(0, standardize=standardize, fit_intercept=facts["intercept"]).fit(X, table["y"])
    found = [model.intercept_, *model.coef_] if facts["intercept"] else model.coef_
    assert_allclose(found, np.array(facts["coefficients"], float), rtol=1e-7 if name == "Filip" else 1e-10)


def test_the_prostate_table_of_the_elements_of_statistical_learning(data):
    table = pd.read_csv(data / "prostate.csv")
    X, y, train = table.drop(columns=["id", "train", "lpsa"]), table["lpsa"], table["train"] == "T"
    X = (X - X.mean()) / X.std()
    model = fw.Ridge(0).fit(X[train], y[train])
    published = [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    assert_allclose([model.intercept_, *model.coef_], published, atol=5e-4)
    assert np.mean((model.predict(X[~train]) - y[~train]) ** 2) == pytest.approx(0.521, abs=5e-4)


@EITHER_SCALE
def test_the_default_table_of_an_introduction_to_statistical_learning(data, standardize):
    table = pd.read_csv(data / "Default.csv")
    X = table[["balance", "income"]].assign(student=table["student"] == "Yes")
    model = fw.Logistic(np.inf, standardize=standardize).fit(X, table["default"])
    found = [float(f"{value:.4g}") for value in (*model.intercept_, *model.coef_[0])]
    assert found == [-10.87, 0.005737, 3.033e-06, -0.6468]


def test_leave_one_out_on_the_auto_table(data):
    table = pd.read_csv(data / "Auto.csv")
    powers = table[["horsepower"]].to_numpy(float) ** np.arange(1, 6)
    found = [fw.Ridge([0], cv="loo").fit(powers[:, :d], table["mpg"]).cv_losses_.mean() for d in range(1, 6)]
    assert_allclose(found, [24.23151, 19.24821, 19.33498, 19.42443, 19.03321], atol=5e-6)
