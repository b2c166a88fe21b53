"""Counts, costs and exposure."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import foldwise as fw
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NUMBER_LOSSES, loss_named

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")

LOG_LINKED = [name for name, kind in NUMBER_LOSSES.items() if kind.link == LOG]
FLAG = np.array([[0.0], [0], [0], [1], [1], [1]])
EXPOSURE, COUNT = np.array([1, 2, 5, 0.5, 1, 2.5]), np.array([1, 0, 3, 1, 2, 3])


def near(expected, places=6):
    return pytest.approx(expected, abs=10.0**-places)


def costs(n_rows=48):
    random = np.random.default_rng(0)
    X, exposure = random.normal(size=(n_rows, 3)) * [1, 5, 0.2], random.uniform(0.5, 3, n_rows)
    return X, exposure * random.gamma(2, np.exp(X @ [0.5, 0.1, 0])), exposure


def test_exposure_is_used_to_fit_and_to_predict():
    model = fw.GLM(alpha=0).fit(FLAG, COUNT, exposure=EXPOSURE)
    assert [model.intercept_, *model.coef_] == near([-0.693147, 1.098612])
    assert model.predict(FLAG, EXPOSURE).sum() == near(10)
    assert model.predict(FLAG[3:], exposure=[4, 0.25, 0]) == near([6, 0.375, 0])
    with pytest.raises(fw.FoldwiseError, match="fitted with an exposure"):
        model.predict(FLAG)


def test_exposure_is_used_to_score():
    model = fw.GLM(alpha=[0], cv="loo").fit(FLAG, COUNT, exposure=EXPOSURE)
    assert model.cv_losses_.mean() == near(0.900591)
    assert model.score(FLAG, COUNT, exposure=EXPOSURE) == near(0.508517)


def test_a_row_that_was_never_at_risk_changes_nothing():
    X, y, exposure = np.vstack([FLAG, [[7]]]), np.append(COUNT, 0), np.append(EXPOSURE, 0)
    model, plain = fw.GLM(alpha=0.1), fw.GLM(alpha=0.1).fit(FLAG, COUNT, exposure=EXPOSURE)
    assert model.fit(X, y, exposure=exposure).coef_ == near(plain.coef_)
    assert model.score(X, y, exposure=exposure) == near(plain.score(FLAG, COUNT, exposure=EXPOSURE))


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_array])
def test_a_level_whose_counts_are_all_zero(store):
    X, y = store(FLAG), [0, 0, 0, 1, 2, 3]
    for endless in (fw.GLM(alpha=0), fw.GLM(alpha=1, penalty_weights=[0])):
        with pytest.warns(ConvergenceWarning, match="no finite optimum"):
            assert not endless.fit(X, y).converged_
    model = fw.GLM(alpha=0.1, standardize=False).fit(X, y)
    assert [model.intercept_, *model.coef_] == near([-1.118709, 1.633506]) and model.converged_
    assert model.predict(X)[[0, -1]] == near([0.326701, 1.673299])


@pytest.mark.parametrize(
    ("y", "exposure", "said"),
    [
        ([1, 2, -1, 1, 1, 1], None, "y is -1 in row 2. The poisson loss needs values of 0 or more"),
        ([0] * 6, None, "no finite optimum"),
        (COUNT, [1, 1, 1, -2, 1, 1], "exposure is -2 in row 3"),
        (COUNT, [1, 1, 1, 1, None, 1], "exposure contains NaN in row 4"),
        (COUNT, [1, 1, 0, 1, 1, 1], "y is 3 in row 2, where the exposure is 0"),
        (COUNT, [1, 1], "6 rows but exposure has 2"),
    ],
)
def test_bad_rows_are_named(y, exposure, said):
    with pytest.raises(fw.FoldwiseError, match=said):
        fw.GLM(alpha=1).fit(FLAG, y, exposure=exposure)


def test_the_squared_loss_is_the_elastic_net_and_takes_no_exposure():
    X, y, exposure = costs()
    assert fw.GLM("squared", 0.1, 0.5).fit(X, y).predict(X) == near(fw.ElasticNet(0.1).fit(X, y).predict(X))
    with pytest.raises(fw.FoldwiseError, match="log link"):
        fw.GLM("squared").fit(X, y, exposure=exposure)


@pytest.mark.parametrize("loss", LOG_LINKED)
@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_array])
def test_equals_scikit_learn(loss, store):
    X, y, weight = costs()
    power = loss_named(loss).variance_power
    peer = TweedieRegressor(power=power, alpha=0.3, link="log", solver="newton-cholesky", tol=1e-12)
    model = fw.GLM(loss, 0.3, standardize=False).fit(store(X), y, weight)
    assert model.coef_ == near(peer.fit(X, y, weight).coef_)
    assert model.score(X, y, weight) == near(peer.score(X, y, weight))


@pytest.mark.parametrize("loss", LOG_LINKED)
@pytest.mark.parametrize("scoring", [None, "mae"])
def test_a_search_equals_single_fits_to_each_fold(loss, scoring):
    (X, y, exposure), grid = costs(), [0.02, 0.5]
    model = fw.GLM(loss, grid, 0.5, cv=KFold(3), scoring=scoring).fit(X, y, exposure=exposure)
    for place, alpha in enumerate(grid):
        for fold, (train, test) in enumerate(KFold(3).split(X)):
            single = fw.GLM(loss, alpha, 0.5).fit(X[train], y[train], exposure=exposure[train])
            predicted = single.predict(X[test], exposure[test])
            losses = abs(y[test] - predicted) if scoring else loss_named(loss).deviance(y[test], predicted)
            assert model.cv_losses_[place, fold] == pytest.approx(losses.mean(), rel=1e-5)


NAMES = ["a", "years", "b", "c"]


@pytest.mark.parametrize(
    ("column", "as_X"),
    [
        ("years", lambda cells: pd.DataFrame(cells, columns=NAMES, index=np.arange(len(cells))[::-1])),
        ("years", lambda cells: pl.DataFrame(cells, NAMES)),
        (1, pd.DataFrame),
        (np.int64(1), np.asarray),
        (1, np.ndarray.tolist),
        (1, scipy.sparse.csr_array),
    ],
)
def test_an_exposure_may_be_a_column_of_X(column, as_X):
    X, y, exposure = costs()
    whole = as_X(np.insert(X, 1, exposure, axis=1))
    model, plain = fw.GLM(alpha=0.1, exposure=column), fw.GLM(alpha=0.1).fit(X, y, exposure=exposure)
    assert model.fit(whole, y).coef_ == near(plain.coef_)
    assert model.predict(whole) == near(plain.predict(X, exposure))
    assert model.predict(whole, exposure=1) == near(plain.predict(X, 1))
    assert model.score(whole, y) == near(plain.score(X, y, exposure=exposure))


@pytest.mark.parametrize(
    ("kind", "setting", "values"), [(fw.GLM, "alpha", [100, 0.01]), (fw.AdditiveRegressor, "pairs", [0, 1])]
)
def test_a_grid_search_scores_with_the_exposure(kind, setting, values):
    X, y, exposure = costs(90)
    table = pd.DataFrame(np.insert(X, 1, exposure, axis=1), columns=NAMES)
    model = kind("poisson", exposure="years")
    search = GridSearchCV(model, {setting: values}, scoring="neg_mean_poisson_deviance", cv=2).fit(table, y)
    for value, found in zip(values, search.cv_results_["split0_test_score"], strict=True):
        plain = kind("poisson", **{setting: value}).fit(X[45:], y[45:], exposure=exposure[45:])
        assert -found == near(mean_poisson_deviance(y[:45], plain.predict(X[:45], exposure[:45])))


def test_bias_and_variance_keep_the_exposure():
    years = np.arange(1.0, 61)
    X = np.column_stack([np.tile([0, 1], 30), years])
    exact = fw.bias_variance(fw.GLM(alpha=0, exposure=1), X, years * (1 + X[:, 0]), rounds=20)
    assert exact.error == near(0)


@pytest.mark.parametrize(
    ("column", "given", "said"),
    [
        ("year", None, "Did you mean 'years'"),
        (2, None, "a position from 0 to 1"),
        (True, None, "a position from 0 to 1"),
        (EXPOSURE, None, "a position from 0 to 1"),
        ("years", EXPOSURE, "already names a column"),
        (None, "years", r"write GLM\(exposure='years'\)"),
    ],
)
def test_a_wrong_exposure_column_is_refused(column, given, said):
    table = pl.DataFrame({"flag": FLAG[:, 0], "years": EXPOSURE})
    with pytest.raises(fw.FoldwiseError, match=said):
        fw.GLM(alpha=1, exposure=column).fit(table, COUNT, exposure=given)


def test_scikit_learn_can_route_the_exposure():
    X, y, exposure = costs()
    with sklearn.config_context(enable_metadata_routing=True):
        model = fw.GLM(alpha=0.1).set_fit_request(exposure=True).set_score_request(exposure=True)
        scores = cross_val_score(model, X, y, cv=2, params={"exposure": exposure})
    model.fit(X[24:], y[24:], exposure=exposure[24:])
    assert scores[0] == near(model.score(X[:24], y[:24], exposure=exposure[:24]))


@pytest.mark.filterwarnings("ignore")
def test_passes_the_checks_of_scikit_learn():
    check_estimator(fw.GLM(alpha=[0.1, 0.01], cv=3))


def test_bias_and_variance_are_those_of_the_means():
    X, y, _ = costs()
    along = fw.bias_variance(fw.GLM(alpha=[0.01, 1.0]), X, y, rounds=20)
    one_by_one = fw.bias_variance(sklearn.pipeline.make_pipeline(fw.GLM(alpha=1.0)), X, y, rounds=20)
    assert along.error[1] == pytest.approx(one_by_one.error, rel=1e-5)
    assert along.variance[0] > along.variance[1] > 0


def unpenalised(table, target, loss, **options):
    """The fit to every other column, its coefficients by name, its predictions and its deviance."""
    X = pd.get_dummies(table.drop(columns=target), drop_first=True, dtype=float)
    model = fw.GLM(loss, 0).fit(X, table[target], **options)
    assert model.converged_
    predicted = model.predict(X, **options)
    coef = {"intercept": model.intercept_, **dict(zip(X, model.coef_, strict=True))}
    return coef, predicted, loss_named(loss).deviance(table[target].to_numpy(), predicted).sum()


def test_insurance_claims_equal_statsmodels(data):
    table = pd.read_csv(data / "insurance.csv", dtype={"District": str})
    holders = table.pop("Holders")
    coef, predicted, deviance = unpenalised(table, "Claims", "poisson", exposure=holders)
    assert deviance == near(51.420033) and np.exp(coef["District_4"]) == near(1.263904)
    assert predicted[:3] == near([31.863585, 35.275867, 28.180802])


def test_doctor_visits_equal_statsmodels(data):
    columns = ["visits", "hospital", "health", "chronic", "gender", "school", "insurance"]
    coef, _, _ = unpenalised(pd.read_csv(data / "nmes1988.csv")[columns], "visits", "poisson")
    assert coef["chronic"] == near(0.146639)


def test_medical_costs_equal_statsmodels(data):
    table = pd.read_csv(data / "medexp.csv")[["med", "age", "ndisease", "lc"]]
    coef, _, deviance = unpenalised(table, "med", "tweedie")
    assert list(coef.values()) == near([3.983485, 0.025560, 0.040128, -0.055265])
    assert deviance == near(198251.358, 3)
