"""What reaches a scikit-learn estimator: weights, exposure, the user's labels and the caller's settings."""

from contextvars import ContextVar

import numpy as np
import polars as pl
import pytest
import sklearn
from learner_cases import prepared
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise as fw
from foldwise.core.splits import Splits
from foldwise.core.threads import map_threads
from foldwise.learners.cross_validation import cross_validate
from foldwise.learners.foreign.arguments import fit_weighted
from foldwise.metrics.definitions import METRICS
from foldwise.study.search.procedure import refitted

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 2))
Y = X[:, 0] + RANDOM.normal(size=60)
WEIGHT = RANDOM.lognormal(size=60)
SPLITS = Splits(np.arange(60) % 3)


def trials_of(estimator, columns, metric, grid=(), **options):
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], **columns})
    data, procedure = prepared(table, models=[fw.Candidate(estimator, grid)], **options)
    return cross_validate(procedure.learners[0].fit(data, SPLITS), METRICS[metric])


def piped(estimator):
    return make_pipeline(StandardScaler(), estimator)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        piped,
        TransformedTargetRegressor,
        lambda inner: TransformedTargetRegressor(piped(inner)),
        lambda inner: GridSearchCV(piped(inner), {}, cv=2),
        lambda inner: piped(GridSearchCV(inner, {}, cv=2)),
        lambda inner: VotingRegressor([("one", inner)]),
        lambda inner: RFE(inner, n_features_to_select=2),
    ],
)
def test_weights_reach_a_nested_estimator(wrap, routing):
    estimator = wrap(LinearRegression())
    with sklearn.config_context(enable_metadata_routing=routing):
        fit_weighted(estimator, X, Y, WEIGHT)
    assert estimator.predict(X) == pytest.approx(LinearRegression().fit(X, Y, WEIGHT).predict(X))


def test_weights_reach_a_calibrated_pipeline():
    estimator = CalibratedClassifierCV(make_pipeline(LogisticRegression()), ensemble=False)
    with pytest.warns(UserWarning, match="sample_weight"):
        fit_weighted(estimator, X, Y > 0, WEIGHT)
    inner = estimator.calibrated_classifiers_[0].estimator[-1]
    assert inner.coef_ == pytest.approx(LogisticRegression().fit(X, Y > 0, WEIGHT).coef_)


def test_weights_follow_the_users_own_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        estimator = make_pipeline(scaler, LinearRegression().set_fit_request(sample_weight=True))
        fit_weighted(estimator, X, Y, WEIGHT)
    assert scaler.mean_ == pytest.approx(np.average(X, axis=0, weights=WEIGHT))


def test_an_estimator_that_takes_no_weights_fails():
    (trial,) = trials_of(piped(KNeighborsRegressor()), {"y": Y, "w": WEIGHT}, "mse", weight="w")
    assert "KNeighborsRegressor cannot be fitted with weights" in trial.path.failures[0]


def test_under_an_offset_rates_are_fitted_and_counts_predicted():
    count, exposure = np.round(np.exp(Y)), WEIGHT[::-1]
    columns = {"y": count, "w": WEIGHT, "years": exposure}
    (trial,) = trials_of(DummyRegressor(), columns, "mae", weight="w", exposure="years")
    train, valid = SPLITS.train_rows(0), SPLITS.valid_rows(0)
    rate = WEIGHT[train] @ count[train] / (WEIGHT[train] @ exposure[train])
    assert trial.losses[0] == pytest.approx(
        np.average(abs(rate * exposure - count)[valid], weights=WEIGHT[valid])
    )


def test_smearing_makes_a_constant_predict_the_training_mean():
    (trial,) = trials_of(DummyRegressor(), {"y": np.exp(Y), "w": WEIGHT}, "mse", weight="w", log_target=True)
    for split in range(4):
        train = SPLITS.train_rows(split)
        mean = np.average(np.exp(Y[train]), weights=WEIGHT[train])
        assert np.exp(trial.path.predictor(0, [split]).scores(trial.path.data.whole.values)) == pytest.approx(
            mean
        )
        if split < 3:
            assert np.exp(trial.held_out()[split].scores) == pytest.approx(mean)


@pytest.mark.parametrize("classes", [(1, 0), ("no", "yes"), (1, 2)])
def test_class_weight_keys_are_the_users_labels(classes):
    y = np.array(classes)[(Y > 0).astype(int)]
    grid = {"logisticregression__class_weight": [{label: 20} for label in (classes[0], "other")]}
    estimator = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression())
    trial, _ = trials_of(estimator, {"y": y}, "accuracy", grid, positive=classes[1])
    expected = LogisticRegression(class_weight={0: 20, 1: 1}).fit(X, Y > 0)
    (member,) = refitted(trial, trial.path.data, SPLITS).path.predictor(0, [SPLITS.full]).members
    assert member.estimator[-1].intercept_ == pytest.approx(expected.intercept_)
    assert "'other'" in trial.path.failures[1]


def test_threads_run_in_the_callers_context():
    variable = ContextVar("variable", default="unset")
    variable.set("set")
    with sklearn.config_context(assume_finite=True):
        seen = map_threads(lambda _: (variable.get(), sklearn.get_config()["assume_finite"]), range(4), 2)
    assert seen == [("set", True)] * 4
