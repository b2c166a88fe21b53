"""Peers that run in this process."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import (
    ElasticNet,
    ElasticNetCV,
    LogisticRegression,
    LogisticRegressionCV,
    TweedieRegressor,
)
from sklearn.metrics import mean_tweedie_deviance
from sklearn.svm import LinearSVC

from benchmarks.speed.case import POWERS, Answer
from benchmarks.speed.timing import timed


def scikit_learn(case):
    """Its searches keep no path on all the rows, so that is made apart, untimed, with the same tolerance."""
    if case.loss in POWERS:
        return _warm_started_glm(case)
    if case.loss == "squared":
        search = partial(ElasticNetCV, l1_ratio=case.l1_ratio, alphas=case.strengths)
        label = "LassoCV" if case.l1_ratio == 1 else "ElasticNetCV"
        single = ElasticNet(l1_ratio=case.l1_ratio, warm_start=True)
        settings = [{"alpha": alpha} for alpha in case.strengths]
        answer = _dense_path(case) if isinstance(case.X, np.ndarray) else _path(single, settings, case)
    else:
        solver, label = "saga" if case.l1_ratio else "lbfgs", "LogisticRegressionCV"
        options = {"solver": solver, "scoring": "neg_log_loss", "use_legacy_attributes": False}
        search = partial(LogisticRegressionCV, Cs=case.Cs, l1_ratios=[case.l1_ratio], **options)
        single = LogisticRegression(l1_ratio=case.l1_ratio, solver=solver, warm_start=True)
        answer = _path(single, [{"C": C} for C in case.Cs], case)
    pairs = case.pairs()
    seconds, _ = timed(lambda: search(cv=pairs).fit(case.X, case.y))
    return seconds, answer, label


def liblinear(case):
    """Its folds would take minutes, so the path on all the rows is timed, and scaled by the rows fitted."""
    single, settings = LinearSVC(loss="hinge", random_state=0), [{"C": C} for C in case.Cs]
    seconds, answer = timed(lambda: _path(single, settings, case))
    n_folds = case.folds.max() + 1
    return seconds * n_folds, answer, f"LinearSVC (one path, times {n_folds})"


def _warm_started_glm(case):
    """It has no search for these losses, so each fold walks the path from warm starts, then all rows."""
    single = TweedieRegressor(power=POWERS[case.loss], link="log", warm_start=True)
    settings = [{"alpha": alpha} for alpha in case.strengths]

    def search():
        for train, test in case.pairs():
            answer = _path(clone(single), settings, case.on_rows(train))
            scores = case.X[test] @ answer.coef[:, 0].T + answer.intercept[:, 0]
            for mean in np.exp(scores.T):
                mean_tweedie_deviance(case.y[test], mean, power=single.power)
        return _path(clone(single), settings, case)

    return *timed(search), "TweedieRegressor"


def _path(single, settings, case):
    fits = (single.set_params(**setting).fit(case.X, case.y) for setting in settings)
    coef, intercept = zip(*((fit.coef_.copy(), np.copy(fit.intercept_)) for fit in fits), strict=True)
    return Answer.of(np.array(coef), np.array(intercept))


def _dense_path(case):
    """As `_path`, but without preparing X anew for each strength."""
    means, mean = case.X.mean(axis=0), case.y.mean()
    _, coef, _ = ElasticNet.path(case.X - means, case.y - mean, l1_ratio=case.l1_ratio, alphas=case.strengths)
    return Answer.of(coef.T, mean - means @ coef)
