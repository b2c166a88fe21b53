"""Folds, metrics, grids and the choice, through the public classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("error")
X5, Y5 = np.arange(1.0, 6.0)[:, None], [1, 3, 2, 5, 4]


def rows(classes=0, n=60):
    random = np.random.default_rng(3)
    X = random.standard_normal((n, 8))
    y = X[:, 0] - X[:, 1] + random.standard_normal(n)
    return X, y.argsort().argsort() * classes // n if classes else y


def pairs(n_rows, *held):
    return [(np.setdiff1d(np.arange(n_rows), test), test) for test in held]


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut(), 5], ids=str)
@pytest.mark.parametrize("grid", [[1000, 1], [1, 1000]], ids=str)
def test_r2_under_leave_one_out_chooses_by_pooled_error(grid, cv):
    with pytest.warns(fw.FoldwiseWarning, match="A smaller one"):
        model = fw.Ridge(grid, cv=cv, scoring="r2", standardize=False).fit(X5, Y5)
    assert model.alpha_ == 1
    assert_allclose(model.cv_losses_.mean(axis=1)[np.argsort(grid)], [1.696715, 3.103959], atol=1e-6)
    assert fw.Ridge([0], cv=cv).fit(X5, Y5).cv_losses_.mean() == pytest.approx(1.811480, abs=1e-6)


def test_a_best_strength_on_the_edge_of_a_given_grid_warns():
    with pytest.warns(fw.FoldwiseWarning, match="10, is on the edge of the grid. A larger"):
        model = fw.Ridge([0.1, 1, 10], cv="loo", standardize=False).fit(100 * X5, Y5)
    assert model.cv_losses_[2].mean() == pytest.approx(1.811272, abs=1e-6)
    assert fw.Ridge(np.logspace(-1, 7, 9), cv="loo", standardize=False).fit(100 * X5, Y5).alpha_ == 1e4
    assert fw.Ridge(cv="loo", standardize=False).fit(100 * X5, Y5).cv_losses_.mean(axis=1).min() < 1.697
    with pytest.warns(fw.FoldwiseWarning, match="best C, 0.001, is on the edge of the grid. A larger"):
        fw.Logistic([1e-3, 1e-4]).fit(*rows(2))


def test_nothing_lies_beyond_no_penalty_or_no_terms():
    assert fw.Ridge([0, 1], cv="loo").fit(X5, X5[:, 0]).alpha_ == 0
    assert fw.Lasso([100, 0.001], cv="loo").fit(X5, [1, -1, 0, -1, 1]).alpha_ == 100


def test_ties_go_to_the_stronger_penalty():
    assert fw.Lasso([100, 300, 200], cv=2).fit(X5, Y5).alpha_ == 300
    X, y = np.r_[0:6, 20:26][:, None], np.arange(12) // 6
    assert fw.SVM([10, 1, 100], cv=3).fit(X, y).C_ == 1


def test_the_scaler_never_sees_the_held_out_row():
    model = fw.Ridge([1], cv="loo").fit([[1], [2], [3], [4], [20]], Y5)
    assert model.cv_losses_.mean() == pytest.approx(42.790300, abs=1e-6)


@pytest.mark.parametrize("kind", [fw.Ridge, fw.Lasso, fw.Bridge])
def test_weights_count_in_scoring(kind):
    model = kind([1], cv=KFold(2)).fit(np.zeros((4, 1)), [0, 4, 0, 8], sample_weight=[3, 1, 3, 1])
    assert_allclose(model.cv_losses_, [[4, 13]])


def test_folds_count_alike_whatever_their_size():
    # The slope of 1 suits the large fold and not the small one.
    X, y = np.array([-1.0, 1, *[1] * 9, 2])[:, None], [-1, 1, *[1] * 9, 0]
    cv = [([0, 1], np.arange(2, 11)), ([0, 1], [11])]
    assert fw.Lasso([0, 10], cv=cv).fit(X, y).alpha_ == 10


def test_a_fold_with_no_weight_has_no_loss_and_no_vote():
    X, y = rows()
    model = fw.Lasso(cv=KFold(3)).fit(X, y, sample_weight=np.arange(60) >= 20)
    assert np.isnan(model.cv_losses_[:, 0]).all()
    assert model.alpha_ == pytest.approx(fw.Lasso(cv=KFold(2)).fit(X[20:], y[20:]).alpha_)
    with pytest.raises(fw.FoldwiseError, match="no weight to train on"):
        fw.Lasso(cv=KFold(3)).fit(X, y, sample_weight=np.arange(60) < 20)


@pytest.mark.parametrize("kind", [fw.Logistic, fw.SVM])
def test_a_class_that_a_fold_cannot_learn_is_named(kind):
    X, cv = np.arange(9.0)[:, None], pairs(9, [0, 4, 8], [1, 2, 5], [3, 6, 7])
    with pytest.warns(fw.FoldwiseWarning, match="'c' cannot be learned in fold 1"):
        model = kind([1], cv=cv).fit(X, list("aaaabbbbc"))
    assert model.decision_function(X).shape == (9, 3) and np.isfinite(model.cv_losses_).all()


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "f1"])
@pytest.mark.parametrize("cv, words", [(3, "fold 1, which holds no row of class '1'"), ("loo", "one row")])
def test_an_undefined_metric_is_refused(scoring, cv, words):
    with pytest.raises(fw.FoldwiseError, match=f"undefined.*{words}"):
        fw.Logistic(cv=cv, scoring=scoring).fit(np.arange(9.0)[:, None], [0] * 7 + [1] * 2)


@pytest.mark.parametrize(
    "model, classes, scoring",
    [
        (fw.Lasso(0.1), 0, "neg_mean_squared_error"),
        (fw.Lasso(0.1), 0, "neg_mean_absolute_error"),
        *(
            (fw.Logistic(1), 2, name)
            for name in ("neg_log_loss", "neg_brier_score", "average_precision", "f1")
        ),
        *((fw.Logistic(1), 3, name) for name in ("neg_log_loss", "roc_auc_ovr", "f1_macro")),
        (fw.SVM(1), 2, "roc_auc"),
        (fw.SVM(1), 3, "accuracy"),
    ],
    ids=str,
)
def test_the_names_of_scikit_learn_give_its_scores(model, classes, scoring):
    X, y = rows(classes)
    cv = StratifiedKFold(3) if classes else KFold(3)
    theirs = cross_val_score(model, X, y, cv=cv, scoring=scoring)
    ours = type(model)([model.C if classes else model.alpha], cv=cv, scoring=scoring).fit(X, y).cv_losses_
    assert_allclose(ours[0], -theirs if scoring.startswith("neg") else 1 - theirs, atol=1e-6)


@pytest.mark.parametrize("model, classes", [(fw.Lasso(scoring="auc"), 0), (fw.Logistic(scoring="r2"), 2)])
def test_a_metric_for_the_other_task_is_refused(model, classes):
    with pytest.raises(fw.FoldwiseError, match="Give a metric for"):
        model.fit(*rows(classes))


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(3, random_state=0), GroupKFold(3)], ids=str)
def test_any_splitter_will_do(cv):
    (X, y), groups = rows(), np.arange(60) % 7 if isinstance(cv, GroupKFold) else None
    theirs = cross_val_score(fw.Lasso(0.1), X, y, groups=groups, cv=cv, scoring="neg_mean_squared_error")
    assert_allclose(fw.Lasso([0.1], cv=cv).fit(X, y, groups=groups).cv_losses_[0], -theirs)


def test_a_number_of_folds_is_shuffled_by_the_seed():
    def losses(**options):
        return fw.Ridge([1], **options).fit(*rows()).cv_losses_

    assert_allclose(losses(cv=5, random_state=7), losses(cv=KFold(5, shuffle=True, random_state=7)))
    assert not np.allclose(losses(random_state=7), losses(random_state=8))


def test_folds_keep_the_balance_of_the_classes():
    model = fw.SVM([1], cv=4).fit(np.zeros((20, 1)), [0] * 16 + [1] * 4)
    assert_allclose(model.cv_losses_, 0.2)


@pytest.mark.parametrize("cv", [4, "loo"])
def test_groups_stay_whole(cv):
    groups = list("ABCDABCD")
    model = fw.Ridge([1e-9], cv=cv).fit(pd.get_dummies(groups), [1, 5, 2, 8] * 2, groups=groups)
    assert model.cv_losses_.shape == (1, 4) and model.cv_losses_.mean() == pytest.approx(40 / 3)


def test_stratified_groups_leave_no_fold_empty():
    groups, y = [0, 1, 1, 2, 2, 2, 2, 3, 3], [0, 1, 1, 0, 1, 0, 1, 1, 1]
    folds, each = (fw.Logistic([1], cv=cv).fit(np.eye(9), y, groups=groups) for cv in (4, "loo"))
    assert_allclose(np.sort(folds.cv_losses_), np.sort(each.cv_losses_), atol=1e-6)


@pytest.mark.parametrize("kind", [fw.Ridge, fw.Lasso, fw.ElasticNet, fw.Bridge])
def test_one_predictor_and_a_fold_whose_y_is_constant(kind):
    model = kind(cv=KFold(3)).fit(np.arange(6.0)[:, None], [0, 0, 0, 0, 0, 3])
    assert_allclose(model.cv_losses_[:, 2], 4.5)


def test_classes_far_apart_score_perfectly():
    X, y = np.r_[0:10, 100:110, 200:210][:, None], np.repeat(list("abc"), 10)
    for scoring in ("accuracy", "auc"):
        assert_allclose(fw.Logistic([100], cv=3, scoring=scoring).fit(X, y).cv_losses_, 0, atol=1e-12)


def test_the_rules_take_the_strongest_penalty_within_one_standard_error():
    best, paired, classic = (fw.Lasso(rule=rule).fit(*rows()) for rule in ("min", "paired", "1se"))
    losses, mean = best.cv_losses_, best.cv_losses_.mean(axis=1)
    lowest = losses[mean.argmin()]
    for model, spread in [
        (best, 0),
        (paired, np.minimum((losses - lowest).std(axis=1, ddof=1), 0.02 * mean.min() * np.sqrt(10))),
        (classic, lowest.std(ddof=1)),
    ]:
        assert model.alpha_ == best.alphas_[mean <= mean.min() + spread / np.sqrt(10)].max()
    assert best.alpha_ < paired.alpha_ < classic.alpha_
