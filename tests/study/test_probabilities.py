"""The probabilities of the delivered model can be taken at their face value, whatever chose it."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import foldwise as fw
from foldwise.learners.calibration import calibration
from foldwise.learners.scores import Scored
from foldwise.objectives.response import Response

QUICK = {"degree": 1, "folds": 5, "diagnose": False, "jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def rows(seed, n=600, shift=0.0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, n))
    return {"a": a, "b": b, "y": (random.logistic(size=n) < 1.2 * a + shift).astype(int)}


def log_odds(study, table):
    return logit(study.model.predict_proba(table)[:, 1])


@pytest.mark.parametrize("metric", ["log-loss", "auc", "f2"])
def test_the_razors_shrinkage_is_undone(metric):
    table = rows(0)
    study = fw.fit(table, "y", metric=metric, models="logistic-l1", rule="1se", **QUICK)
    held = study.held_out.filter(part="cv")

    def slope(scores, truth):
        return LogisticRegression(C=np.inf).fit(scores[:, None], truth).coef_[0, 0]

    assert slope(logit(held["probability_1"].to_numpy()), held["truth"]) > 1.15
    assert slope(log_odds(study, table), table["y"]) == pytest.approx(1, abs=0.06)


def test_a_threshold_follows_the_recalibration():
    table = rows(1, shift=-1.5)
    study = fw.fit(table, "y", flag_share=0.1, models="logistic-l1", rule="1se", **QUICK)
    held = study.held_out.filter(part="cv")
    assert held["prediction"].mean() == pytest.approx(0.1, abs=0.005)
    assert study.model.predict(table)[held["row"]].mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_an_svm_ranks_a_rare_class(seed):
    table = rows(seed, shift=-2.5)
    study = fw.fit(table, "y", models="svm", metric="f1", **QUICK)
    new = rows(9, 2000, shift=-2.5)
    flagged = study.model.predict(new)
    assert study.summary()["choice"]["params"]["class_weight"] == "balanced"
    assert (
        2 * (flagged & new["y"]).sum() / (flagged.sum() + new["y"].sum()) > 0.33
    )  # Flagging all gives 0.21.
    assert study.model.predict_proba(new)[:, 1].mean() == pytest.approx(new["y"].mean(), abs=0.04)


def test_an_svm_that_finds_a_boundary_keeps_its_weights():
    assert "class_weight" not in fw.fit(rows(0), "y", models="svm", **QUICK).summary()["choice"]["params"]


@pytest.mark.parametrize("weight", [None, np.full(4000, 1e-6)])
def test_calibration_recovers_a_slope_and_shifts_of_three_classes(weight):
    random = np.random.default_rng(0)
    margins = random.normal(size=(4000, 3))
    y = (2 * margins + [1, 0, -1] + random.gumbel(size=margins.shape)).argmax(axis=1)
    slope, shift = calibration(Scored(np.arange(4000), Response(y, weight), margins[:, None]))
    assert [slope[0, 0], *(shift[0] - shift.mean())] == pytest.approx([2, 1, 0, -1], abs=0.12)
