"""Baselines, subgroups and headlines on predictions that have misled."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from report.made_up import results
from scipy import stats
from scipy.special import expit
from sklearn import metrics as sk

import foldwise as fw
from benchmarks.statistics import draws
from benchmarks.verdicts.scores import LEAST_POWER, MOST_FALSE_ALARMS, share_raised
from foldwise.metrics.scorecard import scorecard
from foldwise.objectives.losses import loss_named
from foldwise.objectives.response import Response
from foldwise.report import everyday, opening
from foldwise.report.score_findings import findings
from foldwise.report.score_grids import subgroup_grids
from foldwise.report.verdict import verdict

pytestmark = pytest.mark.filterwarnings("error")


def study_of(card):
    return replace(results(card.classes, metric=card.metric), test=card, findings=tuple(findings(card)))


def first_screen(found):
    return " ".join([found.headline, *(each for _, answer in found.answers for each in answer)])


def test_the_constant_is_learned_in_training_and_aims_where_the_model_does():
    known, y = np.random.default_rng(0).lognormal([[0.0], [0.5]], size=(2, 101))
    for metric, constant in (("rmse", known.mean()), ("mae", np.median(known))):
        found = scorecard(y, y[::-1, None], metric=metric, training=Response(known)).baseline
        assert found["mae"].value == pytest.approx(np.abs(y - constant).mean())
        assert found["r2"].value == pytest.approx(sk.r2_score(y, np.full(101, constant)))


@pytest.mark.parametrize("options", [{}, {"metric": "mae"}, {"exposure": "years"}, {"log_target": True}])
def test_a_fit_sets_its_model_against_the_training_rows_constant(options):
    random = np.random.default_rng(0)
    train, test = (
        {"x": random.normal(size=101), "years": random.uniform(1, 2, 101), "y": 1 + random.poisson(mean, 101)}
        for mean in (3, 6)
    )
    constant = np.median(train["y"]) if "metric" in options else train["y"].mean()
    if "exposure" in options:
        constant *= test["years"] / train["years"].mean()
    study = fw.fit(train, "y", test=test, models="ridge", degree=1, folds=3, diagnose=False, **options)
    assert study.summary()["baseline"]["mae"] == pytest.approx(np.abs(test["y"] - constant).mean())


def test_the_classes_shares_are_those_of_training():
    known, y = np.repeat([0, 1, 2], [5, 3, 2]), np.repeat([0, 1, 2], [2, 6, 2])
    found = scorecard(y, np.zeros((10, 3)), classes="abc", training=Response(known)).baseline
    assert found["accuracy"].value == pytest.approx(0.2)
    assert found["log-loss"].value == pytest.approx(sk.log_loss(y, np.tile([0.5, 0.3, 0.2], (10, 1))))


def test_under_nested_cross_validation_the_constant_comes_from_the_other_folds():
    y, folds = np.array([1.0, 3, 10, 14]), np.array([0, 0, 1, 1])
    assert scorecard(y, y[:, None], folds=folds).baseline["mae"].value == np.abs(y - [12, 12, 2, 2]).mean()


def test_a_tariff_of_zero_does_not_win():
    random = np.random.default_rng(0)
    exposure = random.uniform(0.2, 1, 5000)
    mean = 0.1 * exposure * np.exp(random.normal(size=5000))
    claims = 1.0 * random.poisson(mean)
    card = scorecard(claims, mean[:, None], loss=loss_named("poisson"), exposure=exposure)
    flat = np.abs(claims - exposure * claims.sum() / exposure.sum()).mean()
    assert claims.mean() < card.metrics["mae"].value < card.baseline["mae"].value == pytest.approx(flat)
    assert "MAE" not in str(verdict(study_of(card)))

    zero = opening.of_scorecard(fw.score(claims, predicted=0 * claims).card, [])
    assert zero.tone == "bad" and "its large errors outweigh" in first_screen(zero)


def churn(shift, rows=1400):
    """A calibrated model, and the contract and sex of each row."""
    random = np.random.default_rng(0)
    contract, sex = random.choice(3, rows, p=[0.55, 0.2, 0.25]), random.choice(["f", "m"], rows)
    chance = expit(random.normal(size=rows) * np.array([1, 0.6, 0.6])[contract] + np.array(shift)[contract])
    by = {"contract": np.array(["monthly", "one year", "two years"])[contract], "sex": sex}
    return random.random(rows) < chance, chance, by


def test_a_subgroup_is_not_blamed_for_its_rate():
    left, chance, by = churn([-0.3, -2.2, -3.7])
    card = fw.score(left, score=chance, by=by).card
    levels = card.by["contract"]
    assert levels["monthly"].metrics["log-loss"].low > levels["one year"].metrics["log-loss"].high
    assert {fault.level for fault in card.faults["contract"]} - {"two years"} == {"one year"}
    for text in (
        " ".join(str(verdict(study_of(card))).split()),
        first_screen(opening.of_study(study_of(card))),
    ):
        assert re.search(r"Served worse: contract = 'one year'.* Found sound[^.]*: sex\.", text)
        assert "monthly" not in text

    monthly, grid = by["contract"] == "monthly", next(subgroup_grids(card))
    shown = dict(zip(grid.header, grid.rows[0], strict=True))
    assert (shown["Rate"], shown["Flagged"]) == (
        f"{left[monthly].mean():.0%}",
        f"{(chance[monthly] >= 0.5).mean():.0%}",
    )
    assert shown["Recall"].startswith(f"{(chance[monthly & left] >= 0.5).mean():.0%}")
    assert levels["monthly"].gain.value == pytest.approx(sk.d2_log_loss_score(left[monthly], chance[monthly]))


def test_a_subgroup_that_is_never_flagged_is_named():
    left, chance, by = churn([-0.3, -2.2, -3.7])
    capped = np.where(by["sex"] == "m", np.minimum(chance, 0.49), chance)
    scores = fw.score(left, score=capped, by={"sex": by["sex"]})
    (found,) = (each for each in findings(scores.card) if each.code == "subgroup")
    assert re.match(r"Where 'sex' is 'm', recall is low: of 100 rows that are 'True', 0 \(", found.evidence)
    assert json.loads(json.dumps(scores.summary()))["by"]["sex"]["m"]["share_flagged"]["value"] == 0


def test_a_column_of_small_levels_is_not_called_sound():
    left, chance, _ = churn([0, 0, 0], rows=100)
    card = fw.score(left, score=chance, by={"shop": np.arange(100) % 10}).card
    assert everyday.subgroups(card) == "Too few rows to judge: shop."


@pytest.mark.parametrize(
    ("finding", "planted", "case"),
    [
        ("subgroup", False, "two classes, rates from 19% to 50%"),
        ("subgroup", False, "numbers, scales differ fourfold"),
        ("subgroup", True, "flagged above 0.2"),
        ("subgroup", True, "flagged only above 0.8"),
        ("subgroup", True, "ranks shuffled"),
        ("subgroup", True, "counts 40% too high"),
        ("subgroup", True, "numbers off by half the noise"),
        ("miscalibrated", False, "two classes"),
        ("miscalibrated", True, "log-odds 1.5 times too large"),
    ],
)
def test_findings_are_raised_with_their_fault_and_seldom_without(finding, planted, case):
    share = share_raised(finding, planted, case, samples=10 if planted else 60)
    assert share >= LEAST_POWER if planted else share <= MOST_FALSE_ALARMS


def test_a_clear_ranking_with_poor_probabilities_is_no_chance():
    rows = draws.two_classes(np.random.default_rng(0), 800)
    card = scorecard(rows.y, 4 * rows.scores, classes=("No", "Yes"))
    assert card.metrics["log-loss"].value > card.baseline["log-loss"].value
    for found in (verdict(study_of(card)), opening.of_scorecard(card, findings(card))):
        assert re.search("rank the rows clearly better.*too sure", found.headline) and found.tone == "caution"


@pytest.mark.parametrize("rows", [300, 20_000])
def test_a_row_counter_gets_no_good_banner(rows):
    counter = np.arange(rows)
    truth = np.random.default_rng(0).random(rows) < 0.44 + 0.12 * counter / rows
    card = fw.score(truth, score=counter).card
    assert 0.5 < card.metrics["auc"].value < 0.6 and opening.of_scorecard(card, []).tone == "caution"


def test_a_good_model_gets_a_good_banner():
    left, chance, _ = churn([0, -1, -2])
    assert opening.of_scorecard(fw.score(left, score=chance).card, []).tone == "good"


def test_a_class_that_is_never_predicted_is_told():
    random = np.random.default_rng(0)
    logits = random.normal(size=(600, 3)) * [0, 2, 2]
    logits[:, 0] = logits[:, 1:].max(axis=1) - 1.5
    card = scorecard((logits + random.gumbel(size=(600, 3))).argmax(axis=1), logits, classes="ANY")
    found = opening.of_study(study_of(card))
    assert "It never predicts 'A'" in found.headline and "Yes, for rows" not in first_screen(found)
    assert "It never predicts 'A'" in first_screen(opening.of_scorecard(card, []))

    once = fw.score(list("A" * 20 + "NY" * 100), predicted=list("N" * 20 + "AY" + "NY" * 99)).card
    found = opening.of_scorecard(once, [])
    assert found.tone == "caution" and "It never predicts 'A' correctly" in first_screen(found)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_ks_distance_is_that_of_the_two_sample_test(sign):
    rows = draws.two_classes(np.random.default_rng(0), 300)
    score = sign * rows.numbers.round(1)
    found = fw.score(rows.y, score=score)["ks"]
    assert found.low < found.value < found.high
    assert found.value == pytest.approx(stats.ks_2samp(score[rows.y == 1], score[rows.y == 0]).statistic)
