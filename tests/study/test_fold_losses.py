"""Every learner's fold losses equal those of a plain scikit-learn pipeline refitted in each fold."""

from dataclasses import replace

import numpy as np
import pytest
from learner_cases import at_strength, prepared
from made_tables import QUICK, mixed_table
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, log_loss, mean_absolute_error, mean_squared_error, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC

import foldwise as fw
from foldwise.learners.cross_validation import cross_validate
from foldwise.learners.linear.design.preparation import Design
from foldwise.learners.linear.learner import LinearLearner
from foldwise.metrics.definitions import METRICS

TIGHT = {"tol": 1e-12, "max_iter": 200_000}
LOSSES = {
    "mse": lambda model, X, y: mean_squared_error(y, model.predict(X)),
    "mae": lambda model, X, y: mean_absolute_error(y, model.predict(X)),
    "log-loss": lambda model, X, y: log_loss(y, model.predict_proba(X)),
    "auc": lambda model, X, y: 1 - roc_auc_score(y, model.decision_function(X)),
    "accuracy": lambda model, X, y: 1 - accuracy_score(y, model.predict(X)),
}


def plain_pipeline(model, degree):
    numbers = make_pipeline(SimpleImputer(), StandardScaler(), PolynomialFeatures(degree, include_bias=False))
    columns = make_column_transformer(
        (numbers, ["a", "b", "c"]),
        (MissingIndicator(), ["a"]),
        (OneHotEncoder(drop="if_binary"), ["colour", "member"]),
    )
    return make_pipeline(columns, StandardScaler(), model)


def fold_losses(table, model, strength, degree, metric, folds):
    data, procedure = prepared(table, models=[model], folds=folds, l1_ratio=0.3)
    (learner,), data = procedure.learners, data.with_outcome(data.outcome.for_targets(-1.0))
    learner = learner if strength is None else at_strength(learner, strength)
    if isinstance(learner, LinearLearner):
        learner = replace(learner, designs=(Design(degree),))
    (trial,) = cross_validate(learner.fit(data, procedure.splits(data)), METRICS[metric], tuned=False)
    return trial.path, trial.losses


def refitted_losses(table, path, model, degree, metric):
    X, y, splits = table.drop("y").to_pandas(), path.data.whole.y, path.splits
    losses = []
    for split in range(len(splits)):
        train, valid = splits.train_rows(split), splits.valid_rows(split)
        fitted = plain_pipeline(model, degree).fit(X.iloc[train], y[train])
        losses.append(LOSSES[metric](fitted, X.iloc[valid], y[valid]))
    return losses


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(
    ("name", "strength", "peer", "n_classes", "metric"),
    [
        ("ols", None, LinearRegression(), 0, "mse"),
        ("ridge", 7.0, Ridge(7.0), 0, "mse"),
        ("ridge", 7.0, Ridge(7.0), 0, "mae"),
        ("lasso", 0.05, Lasso(0.05, **TIGHT), 0, "mse"),
        ("elasticnet", 0.05, ElasticNet(0.05, l1_ratio=0.3, **TIGHT), 0, "mse"),
        ("logistic-l2", 0.5, LogisticRegression(C=0.5, **TIGHT), 2, "log-loss"),
        ("logistic-l2", 0.5, LogisticRegression(C=0.5, **TIGHT), 3, "log-loss"),
        ("logistic-l2", 0.5, LogisticRegression(C=0.5, **TIGHT), 2, "auc"),
        ("logistic-l1", 0.2, LogisticRegression(C=0.2, l1_ratio=1, solver="saga", **TIGHT), 2, "log-loss"),
        ("svm", 0.1, SVC(C=0.1, kernel="linear", tol=1e-9), 2, "accuracy"),
    ],
)
def test_linear_models(name, strength, peer, n_classes, metric, degree):
    table = mixed_table(150, n_classes=n_classes)
    path, losses = fold_losses(table, name, strength, degree, metric, folds=4)
    expected = refitted_losses(table, path, peer, degree, metric)
    np.testing.assert_allclose(losses, expected, rtol=1e-5 if n_classes else 1e-8)


def test_leave_one_out_refits_the_preparation_for_each_row():
    table = mixed_table(40)
    path, losses = fold_losses(table, "ridge", 3.0, 2, "mse", folds="loo")
    np.testing.assert_allclose(losses, refitted_losses(table, path, Ridge(3.0), 2, "mse"), rtol=1e-8)


@pytest.mark.parametrize(
    "candidate", [fw.Candidate(LinearRegression()), fw.Candidate(plain_pipeline(LinearRegression(), 1))]
)
def test_other_estimators(candidate):
    table = mixed_table(150)
    path, losses = fold_losses(table, candidate, None, 1, "mse", folds=4)
    np.testing.assert_allclose(losses, refitted_losses(table, path, LinearRegression(), 1, "mse"), rtol=1e-8)


def test_the_model_predicts_as_the_pipeline_does():
    table, new = mixed_table(), mixed_table(50, seed=1)
    study = fw.fit(table, "y", models="ridge", degree=2, test=new, **QUICK)
    choice = study.summary()["choice"]
    assert choice["degree"] == 2
    peer = plain_pipeline(Ridge(choice["params"]["alpha"]), 2).fit(table.drop("y").to_pandas(), table["y"])
    expected = peer.predict(new.drop("y").to_pandas())
    np.testing.assert_allclose(study.model.predict(new), expected, rtol=1e-9)
    assert study.summary()["test"]["mse"]["value"] == pytest.approx(mean_squared_error(new["y"], expected))
