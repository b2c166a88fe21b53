"""Gains, costs, calibration and subgroups."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import r2_score

import foldwise as fw
from benchmarks import score_coverage
from benchmarks.statistics import draws
from foldwise.metrics.decisions import cost_cut, gains, share_cut
from foldwise.metrics.definitions import sweep
from foldwise.metrics.sample import Sample
from foldwise.metrics.scorecard import scorecard
from foldwise.metrics.subgroups import levels_of

pytestmark = pytest.mark.filterwarnings("error")

TIED, LABELS = np.array([0.9, 0.5, 0.5, 0.5, 0.5, 0.5, 0.1]), np.array([1, 1, 1, 0, 0, 0, 0], bool)


@pytest.mark.parametrize("order", [1, -1])
def test_the_top_rows_share_a_tie(order):
    (gain,) = gains(Sample(np.ones(7)), LABELS[::order], TIED[::order], (3 / 7,))
    assert (gain.precision.value, gain.recall.value, gain.lift.value) == pytest.approx((0.6, 0.6, 1.4))


def test_gains_are_those_of_the_sorted_rows_and_weights_are_copies():
    random = np.random.default_rng(0)
    rows, weight = draws.two_classes(random, 400), np.tile([1, 3], 200)
    y, score = rows.y.repeat(weight), rows.numbers.repeat(weight)
    found = scorecard(rows.y, rows.scores, classes="ab", weight=weight * 1.0).gains
    assert [gain.share for gain in found] == [0.01, 0.05, 0.1, 0.2, 0.3, 0.5]
    for gain in found:
        top = y[np.argsort(-score)[: round(800 * gain.share)]]
        expected = top.mean(), top.sum() / y.sum(), top.mean() / y.mean()
        assert (gain.precision.value, gain.recall.value, gain.lift.value) == pytest.approx(expected)


def test_a_dear_miss_lowers_the_threshold():
    chance = np.array([0.05, 0.15, 0.25, 0.6, 0.9])
    assert (logit(chance) > cost_cut(4)).tolist() == [False, False, True, True, True]
    # Each row is once positive and once negative, with its chance as the weight.
    rows = {
        "truth": [1] * 5 + [0] * 5,
        "score": [*chance] * 2,
        "weight": [*chance, *1 - chance],
        "cost_ratio": 4,
    }
    costs = [5 * fw.score(**rows, threshold=cut).card.costs.model.value for cut in (None, 0.5, 0.8)]
    assert costs == pytest.approx([2.05, 2.3, 4.3])
    found = fw.score(**rows).card.costs
    assert (found.flag_all.value, found.flag_none.value) == pytest.approx((0.61, 4 * 0.39))


def test_cuts_for_a_share_and_for_scores_that_only_rank():
    rows = draws.two_classes(np.random.default_rng(0), 200)
    swept = sweep(rows.y, rows.numbers)
    assert (rows.numbers > share_cut(swept, 0.1)).sum() == 20
    assert [(share_cut(sweep(LABELS, TIED), share) < TIED).sum() for share in (0.01, 0.3, 0.7, 1)] == [
        0,
        1,
        6,
        7,
    ]


def test_the_calibration_line_matches_a_regression_on_the_score():
    random = np.random.default_rng(0)
    rows, weight = draws.two_classes(random, 1000), random.uniform(0.5, 2, 1000)
    chance = expit(2 * rows.numbers + 1)
    line = fw.score(rows.y, score=chance, weight=weight).card.calibration_line
    fitted = LogisticRegression(C=1e15, tol=1e-10).fit(2 * rows.scores, rows.y, weight)
    assert line.slope.value == pytest.approx(fitted.coef_[0, 0], rel=1e-5)
    assert line.observed_over_expected.value == pytest.approx(weight @ rows.y / (weight @ chance))
    assert line.slope.low < 0.5 < line.slope.high and line.miscalibrated

    rows = draws.counts(random, 1000)
    line = fw.score(rows.y, predicted=1.3 * rows.numbers, exposure=rows.exposure).card.calibration_line
    log_rates = np.log(rows.numbers / rows.exposure)[:, None]
    fitted = PoissonRegressor(alpha=0, tol=1e-10).fit(log_rates, rows.y / rows.exposure, rows.exposure)
    assert line.slope.value == pytest.approx(fitted.coef_[0], rel=1e-5)
    assert line.observed_over_expected.low < 1 / 1.3 < line.observed_over_expected.high and line.miscalibrated


def test_flat_or_separating_predictions_have_no_slope():
    y, folds = np.tile([0, 1], 20), np.arange(40) // 10
    for scores, code in ((folds / 10, "reason-flat-predictions"), (y + folds / 100, "reason-no-slope")):
        line = scorecard(y, scores[:, None], classes="ab").calibration_line
        by_fold = scorecard(y, scores[:, None], classes="ab", folds=folds).calibration_line
        assert by_fold.slope.reason.code == code and not line.miscalibrated


@pytest.mark.parametrize("case", ["overdispersed counts", "balanced classes"])
def test_false_alarms_are_rare(case):
    raised = [score_coverage.alarms(rows) for rows in score_coverage.samples(case, 200, 60)]
    assert sum(each["subgroup"] for each in raised) <= 5
    assert sum(each["miscalibrated"] for each in raised) <= 5


@pytest.mark.parametrize("holder", [dict, pd.DataFrame, pl.DataFrame])
def test_each_level_is_scored_and_the_worse_one_is_named(holder):
    random = np.random.default_rng(0)
    site, sex = random.choice(["north", "south", "east"], 600), random.choice(["f", "m"], 600)
    predicted = random.normal(size=600)
    y = predicted + random.normal(size=600) * np.where(site == "east", 1.5, 1)
    scores = fw.score(y, predicted=predicted, by=holder({"site": site, "sex": sex}))
    east, (fault,) = site == "east", scores.card.faults["site"]
    assert scores.card.by["site"]["east"].metrics == dict(fw.score(y[east], predicted=predicted[east]))
    assert (fault.level, fault.kind, scores.card.faults["sex"]) == ("east", "errors", ())
    assert fault.others == fw.score(y[~east], predicted=predicted[~east])["rmse"]
    plain = json.loads(json.dumps(scores.summary(), allow_nan=False))["by"]["site"]["east"]
    assert (plain["rows"], plain["rmse"]["value"]) == (east.sum(), fault.own.value)
    assert plain["gain"]["value"] == pytest.approx(r2_score(y[east], predicted[east]))


def test_subgroups_skip_rows_with_no_truth_or_weight():
    by = pl.Series("site", ["a", "a", "b", "c", None])
    card = fw.score([None, 1.5, 2, 3, 4], predicted=[1.0] * 5, weight=[1, 1, 0, 1, 1], by=by).card
    found = {level: each.metrics["mae"].value for level, each in card.by["site"].items()}
    assert found == {"a": 0.5, "c": 2, "(missing)": 3}


def test_many_numbers_fall_in_quarters_and_many_words_are_refused():
    names, codes = levels_of("age", np.arange(1, 101))
    assert names[:4] == ["1 to 25", "26 to 50", "51 to 75", "76 to 100"]
    assert np.bincount(codes).tolist() == [25] * 4
    with pytest.raises(fw.FoldwiseError, match="'id' has 200 different values"):
        levels_of("id", [f"p{at}" for at in range(200)])


def test_the_macro_precision_baseline_is_what_that_constant_scores():
    always = fw.score(list("aaabbc"), predicted=["a"] * 6)
    assert always.card.baseline["precision"].value == always["precision"].value == 0.5
    assert always.card.baseline["precision"].reason == always["precision"].reason
