"""What all six estimators promise."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import foldwise as fw
from foldwise.estimators import base

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")

GRIDS = {
    fw.Ridge: [3.0, 100.0, 0.1],
    fw.Lasso: [0.1, 0.5, 0.01],
    fw.ElasticNet: [0.1, 0.5, 0.01],
    fw.Bridge: [3.0, 100.0, 0.1],
    fw.Logistic: [0.3, 0.01, 10.0],
    fw.SVM: [0.3, 0.01, 10.0],
}


class Case:
    def __init__(self, kind):
        random = np.random.default_rng(0)
        self.kind, self.grid = kind, GRIDS[kind]
        self.for_classes = is_classifier(kind())
        self.name = "C" if self.for_classes else "alpha"
        # Values that float32 holds exactly, on unequal scales.
        self.X = np.round(random.standard_normal((45, 4)) * 64) / 64 * [1, 4, 0.25, 1] + [0, 3, 1, 0]
        score = self.X @ [1, 0.25, 0, -1] + random.standard_normal(45)
        self.y = (score > 1).astype(int) if self.for_classes else score

    def one(self, **options):
        return self.kind(self.grid[0], **options)

    def search(self, cv=3, **options):
        return self.kind(self.grid, cv=cv, **options)

    def scores(self, model, X):
        return model.decision_function(X) if self.for_classes else model.predict(X)

    def row_losses(self, model, X, y):
        if self.kind is fw.Logistic:
            return -model.predict_log_proba(X)[np.arange(len(y)), y]
        return (model.predict(X) - y) ** 2


@pytest.fixture(params=GRIDS, ids=lambda kind: kind.__name__)
def case(request):
    return Case(request.param)


def assert_same(first, second, atol=1e-6):
    np.testing.assert_allclose(first, second, rtol=1e-6, atol=atol)


@pytest.mark.filterwarnings("ignore")
def test_passes_the_checks_of_scikit_learn(case):
    model = case.kind() if case.kind in (fw.Ridge, fw.Lasso) else case.search()
    check_estimator(model)
    check_dataframe_column_names_consistency(case.kind.__name__, model)


def test_works_in_a_pipeline_a_grid_search_clone_and_pickle(case):
    key = f"{case.kind.__name__.lower()}__{case.name}"
    pipeline = make_pipeline(StandardScaler(), case.kind(standardize=False))
    found = GridSearchCV(pipeline, {key: case.grid}, cv=3).fit(case.X, case.y)
    direct = clone(case.kind(found.best_params_[key])).fit(case.X, case.y)
    assert_same(case.scores(pickle.loads(pickle.dumps(found)), case.X), case.scores(direct, case.X))


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("cv", [KFold(3), "loo"], ids=["folds", "loo"])
def test_a_search_equals_single_fits_to_each_fold(case, cv, options):
    X, y, weight = case.X[:18], case.y[:18], np.resize([1.0, 3.0, 0.5, 2.0], 18)
    model = case.search(cv, **options).fit(X, y, weight)
    for place, strength in enumerate(case.grid):
        single = case.kind(strength, **options)
        assert_same(model.coef_path_[place], single.fit(X, y, weight).coef_, 1e-5)
        assert_same(model.intercept_path_[place], single.intercept_, 1e-5)
        for fold, (train, test) in enumerate((KFold(18) if cv == "loo" else cv).split(X)):
            losses = case.row_losses(single.fit(X[train], y[train], weight[train]), X[test], y[test])
            expected = np.average(losses, weights=weight[test])
            assert model.cv_losses_[place, fold] == pytest.approx(expected, rel=1e-4, abs=1e-6)
    mean = np.average(model.cv_losses_, axis=1, weights=weight if cv == "loo" else None)
    chosen = case.grid.index(getattr(model, f"{case.name}_"))
    assert mean[chosen] == pytest.approx(mean.min()) and model.converged_
    np.testing.assert_array_equal(model.coef_, model.coef_path_[chosen])


def test_the_grid_keeps_its_order_and_its_repeats(case):
    order = [2, 0, 2, 1]
    grid = [case.grid[place] for place in order]
    model, plain = case.kind(grid, cv=3).fit(case.X, case.y), case.search().fit(case.X, case.y)
    assert getattr(model, f"{case.name}s_").tolist() == grid
    np.testing.assert_array_equal(model.cv_losses_, plain.cv_losses_[order])
    np.testing.assert_array_equal(model.coef_path_, plain.coef_path_[order])


def test_whole_weights_equal_repeated_rows(case):
    weight, fold = np.resize([2, 0, 1, 3], 45), np.arange(45) % 3
    copies = np.repeat(np.arange(45), weight)
    weighted = case.kind(cv="loo").fit(case.X, case.y, weight, groups=fold)
    repeated = case.kind(cv="loo").fit(case.X[copies], case.y[copies], groups=fold[copies])
    assert_same(weighted.cv_losses_, repeated.cv_losses_, 1e-5)
    assert_same(weighted.coef_, repeated.coef_)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


STORAGE = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "read-only": read_only,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
    "csr": scipy.sparse.csr_matrix,
    "csc": lambda X: scipy.sparse.csc_array(X.astype(np.float32)),
    "coo": scipy.sparse.coo_array,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd")),
    "polars": lambda X: pl.DataFrame(X, schema=list("abcd")),
}


@pytest.mark.parametrize("storage", STORAGE)
def test_storage_changes_nothing(case, storage):
    stored, plain = STORAGE[storage](case.X), case.search().fit(case.X, case.y)
    model = case.search().fit(stored, read_only(case.y))
    assert_same(model.cv_losses_, plain.cv_losses_, 1e-5)
    assert_same(case.scores(model, stored), case.scores(plain, case.X), 1e-5)


@pytest.mark.parametrize("storage", ["fortran", "float32", "read-only", "csr", "csc"])
def test_the_engine_is_handed_the_same_memory(monkeypatch, storage):
    case, seen, fit_path = Case(fw.Lasso), [], base.fit_path
    monkeypatch.setattr(base, "fit_path", lambda *args: seen.append(args[0].rows.whole.X) or fit_path(*args))
    X = STORAGE[storage](case.X)
    case.one().fit(X, case.y)
    assert np.shares_memory(*(each.data if scipy.sparse.issparse(each) else each for each in (X, seen[0])))


def test_units_offsets_and_constant_columns_change_nothing(case):
    moved = np.column_stack([case.X * [2.0**-60, 1, 2.0**40, 1] + [0, 1e8, 0, 0], np.full(45, 0.1)])
    model, plain = case.search().fit(moved, case.y), case.search().fit(case.X, case.y)
    assert_same(model.cv_losses_, plain.cv_losses_, 1e-5)
    assert_same(case.scores(model, moved), case.scores(plain, case.X), 1e-5)
    assert not model.coef_[..., -1].any()


def test_threads_change_nothing(case):
    one, two = (case.search(n_jobs=jobs).fit(case.X, case.y) for jobs in (1, 2))
    np.testing.assert_allclose(one.cv_losses_, two.cv_losses_, rtol=1e-12)
    np.testing.assert_allclose(one.coef_path_, two.coef_path_, rtol=1e-12)


def test_far_more_columns_than_rows(case):
    X = np.column_stack([case.X, np.random.default_rng(1).standard_normal((45, 400))])
    model = case.search().fit(X, case.y)
    assert model.converged_ and np.isfinite(model.cv_losses_).all()
    assert_same(model.coef_path_[0], case.one().fit(X, case.y).coef_, 1e-5)


def test_approximate_leave_one_out_is_labelled_and_near_the_exact(case):
    exact, rough = (case.kind(case.grid[:1], cv=cv).fit(case.X, case.y) for cv in ("loo", "alo"))
    assert rough.cv_approximate_ and not exact.cv_approximate_
    # An error rate moves by whole rows.
    tolerance = {"abs": 2.5 / 45} if case.kind is fw.SVM else {"rel": 0.05}
    assert rough.cv_losses_.mean() == pytest.approx(exact.cv_losses_.mean(), **tolerance)


def test_pandas_rows_are_matched_by_label_or_refused(case):
    X, y, weight = pd.DataFrame(case.X), pd.Series(case.y), pd.Series(np.arange(45.0))
    groups = pd.Series(np.arange(45) // 4)
    model = case.search().fit(X, y[::-1], weight.sample(frac=1, random_state=0), groups[::-1])
    plain = case.search().fit(case.X, case.y, weight.to_numpy(), groups.to_numpy())
    assert_same(model.cv_losses_, plain.cv_losses_)
    assert model.score(X, y[::-1]) == model.score(X, y)
    with pytest.raises(fw.FoldwiseError, match="different indexes"):
        case.one().fit(X, y.set_axis(y.index + 1))


@pytest.mark.parametrize("labels", [list("abcd"), [0, 1, 2, 3]], ids=["text", "numbers"])
def test_columns_in_another_order_are_refused(case, labels):
    X = pd.DataFrame(case.X, columns=labels)
    with pytest.raises(fw.FoldwiseError, match="same order"):
        case.one().fit(X, case.y).predict(X[labels[::-1]])


@pytest.mark.parametrize("checked_first", [0, 10**6])
@pytest.mark.parametrize("storage", ["fortran", "csc"])
@pytest.mark.parametrize("value, word", [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_named(case, monkeypatch, checked_first, storage, value, word):
    monkeypatch.setattr(base, "MOST_CELLS_CHECKED_FIRST", checked_first)
    case.X[7, 2] = value
    for model in (case.one(), case.search(), case.search("loo")):
        with pytest.raises(fw.FoldwiseError, match=f"{word} in row 7, column 2"):
            model.fit(STORAGE[storage](case.X), case.y)


@pytest.mark.parametrize(
    "options",
    [
        *({"strength": bad} for bad in (-1, np.nan, [], [[1.0]], [1, [2]], "best", None, [1, -1], True)),
        *({"cv": bad} for bad in (1, 46, 2.5, None, "kfold", [], [1, 2], [([0, 1], [99])], [([0.5], [1])])),
        *({"scoring": bad} for bad in ("nonsense", len)),
        *({"random_state": bad} for bad in (-1, "x")),
        {"rule": "best"},
        {"standardize": "no"},
        {"fit_intercept": None},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_refused(case, options):
    options = {case.name if key == "strength" else key: value for key, value in options.items()}
    with pytest.raises(fw.FoldwiseError):
        case.kind(**options).fit(case.X, case.y)


def test_bad_input_is_refused(case):
    X, y = case.X, case.y
    for arguments in [
        (X, y[1:]),
        (X[:, 0], y),
        (X, np.column_stack([y, y])),
        (X, np.append(y[1:], np.nan)),
        (X, np.append(y[1:], None)),
        (np.full(X.shape, "text"), y),
        (pd.DataFrame(X).assign(day=pd.Timestamp(0)).rename(columns=str), y),
        (X, pd.Series(["a", "b", None] * 15, dtype="string")),
        (X, y, -np.ones(45)),
        (X, y, np.zeros(45)),
        (X, y, np.full(45, np.inf)),
        (X, y, None, np.arange(44)),
        (X, y, None, np.zeros(45)),
    ]:
        with pytest.raises(fw.FoldwiseError):
            case.search().fit(*arguments)


def test_a_refit_forgets_the_search(case):
    model = case.search().fit(case.X, case.y).set_params(**{case.name: 1.0}).fit(case.X, case.y)
    assert getattr(model, f"{case.name}_") == 1.0 and not hasattr(model, "cv_losses_")
