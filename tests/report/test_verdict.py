import io
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from report.made_up import AWKWARD, around, awkward, card, explained, results
from rich.cells import cell_len
from rich.console import Console

import foldwise as fw
from foldwise.core.estimate import Estimate
from foldwise.model.drift import Drift
from foldwise.objectives.losses import loss_named
from foldwise.report.conclusion import doubt
from foldwise.report.page import study_page
from foldwise.report.results import Finding, Requirement, Rival, Threshold, Units
from foldwise.report.terminal import show_drift, show_scorecard
from foldwise.report.verdict import show_verdict, verdict

BINARY = ("No", "Yes")


def finding(code):
    return Finding(code, f"Evidence of {code}, " + "at some length, " * 8, f"Mend {code}.", ("income",))


def said(of, label):
    return dict(verdict(of).lines)[label]


def printed(show, what, **options):
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=100)
    show(what, console, **options)
    return console.file.getvalue()


def scoring(name, estimate, **changes):
    of = results(BINARY, metric=name, **changes)
    return replace(of, test=replace(of.test, metrics=of.test.metrics | {name: estimate}))


def test_a_sound_model_is_set_beside_a_constant_and_the_best():
    of = scoring("f2", Estimate(0.9, 0.88, 0.92))
    assert verdict(of).tone == "good"
    assert said(of, "Predicting").startswith("outcome = Yes, from 3 columns and 2,000 of 2,010 rows.")
    assert verdict(of).headline.endswith("F2 is 0.900, against 0.833 for flagging every row.")
    assert said(of, "Test score").startswith(
        "F2 0.900 (95% interval 0.880 to 0.920), from 400 sealed rows. "
        "F2 is a score in which a miss counts 4 "
    )
    assert (
        said(of, "Model")
        == "Lasso (3 terms): the simplest near the best. MSE 15.5 in training, 16.8 held out."
    )
    assert all(part in study_page(of) for part in ("alpha 0.2; 3 terms", "ridge, degree 2 (best)", "4.00"))


@pytest.mark.parametrize(
    ("code", "tone", "words"),
    [
        ("leak", "bad", "Do not trust this score yet: income"),
        ("no-signal", "bad", "No model is shown to predict outcome"),
        ("drift", "caution", "may not last"),
        ("overfit", "caution", "overfits"),
    ],
)
def test_grave_findings_colour_the_headline_and_set_the_next_step(code, tone, words):
    found = verdict(results(findings=(finding("imbalance"), finding(code))))
    assert (found.tone, found.next_step) == (tone, f"Mend {code}.")
    assert words in found.headline


@pytest.mark.parametrize(
    ("metric", "score", "words"),
    [
        ("auc", around(0.55, 0.1), "could be chance"),
        ("auc", Estimate(0.9, reason="no interval: one positive"), "could be chance"),
        ("auc", around(0.45, 0.1), "no better than a constant"),
        ("log-loss", around(0.8, 0.05), "no better than a constant"),
        ("auc", Estimate.undefined("one class"), "undefined (one class)"),
    ],
)
def test_a_score_that_may_not_beat_a_constant_is_not_called_good(metric, score, words):
    found = verdict(scoring(metric, score))
    assert found.tone != "good" and words in found.headline


def test_unmet_demands_are_said_plainly():
    of = results(BINARY, threshold=Threshold(0.9, "precision of at least 0.99", False, 0.93, 0.2))
    assert verdict(of).headline.startswith("No threshold reaches precision of at least 0.99")
    assert "93%" in said(of, "In practice")
    of = results(requirement=Requirement(4.0, 4.32, False))
    assert verdict(of).tone == "bad"
    assert said(of, "Required").startswith("Not met") and "4.32" in said(of, "Required")


@pytest.mark.parametrize(
    ("gain", "answer"),
    [
        (around(0.2, 0.1), "Probably."),
        (around(0.05, 0.1), "Not clearly."),
        (around(-0.2, 0.1), "No. Trees raise"),
        (around(0.02, 0.01), "Little help."),
        (around(0.003, 0.02), "No. It ties with trees"),
        (around(-8.8, 20), "No. Trees have 9.8×"),
        (around(-0.5, 1), "Probably not."),
        (around(-0.01, 0.09), "No. It ties with trees, which raise the squared error by 1% (−8% to 10%)"),
        (Estimate(0.898, -0.3, 1.0), "Probably."),
        (around(-1e18, 1e17), "No. Trees have 1e18× the squared error."),
    ],
)
def test_a_richer_model_is_judged_by_its_interval(gain, answer):
    of = results()
    diagnosis = replace(of.diagnosis, trees=replace(of.diagnosis.trees, gain=gain))
    assert said(replace(of, diagnosis=diagnosis), "Richer model?").startswith(answer)


def test_many_findings_still_fit_one_screen_that_ends_in_a_next_step():
    codes = ("leak", "duplicates", "drift", "identifier", "imbalance", "outliers", "redundant", "grid-edge")
    threshold = Threshold(0.2, "the best F2 on out-of-fold predictions", True, 0.5, 0.9)
    of = results(BINARY, metric="f2", threshold=threshold, findings=tuple(map(finding, codes)))
    lines = str(verdict(of)).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert lines[-1].split() == ["Next", "step", "Mend", "leak."]
    assert "Grid edge" in " ".join(" ".join(lines).split())


def test_names_stay_text_in_the_terminal():
    found = verdict(awkward(2, 20))
    shown = printed(show_verdict, found)
    assert shown == f"{found}\n"
    assert "[bold red]loud[/] :smile:" in shown and "\x1b" not in shown
    assert max(map(cell_len, shown.splitlines())) <= 100


def test_korean_classes_line_up():
    shown = printed(
        show_scorecard, card(("절도", "[red]b", "살인 사건")), title=AWKWARD[4], notices=AWKWARD[3:5]
    )
    matrix = shown[shown.index("Actual") : shown.index("\n\nCheck")].splitlines()
    assert len(matrix) == 5 and len(set(map(cell_len, matrix))) == 1
    assert "[red]b" in matrix[0] and "\x1b" not in shown


def test_what_cannot_be_scored_shows_its_reason():
    scores = fw.score([0, 0, 1, 1, 0, 1], score=[10, 20, 30, 40, 35, 50])
    shown = printed(show_scorecard, scores.card)
    assert "undefined" in shown and "the scores are not probabilities" in shown


def test_drift_prints_its_own_words():
    drift = Drift(500, (), "auc", around(0.85, 0.02), around(0.6, 0.05))
    assert printed(show_drift, drift).split() == str(drift).split()


def test_the_terminal_and_the_page_load_nothing_heavy():
    code = (
        "import sys, foldwise.report.terminal, foldwise.report.verdict;"
        "assert 'jinja2' not in sys.modules;"
        "import foldwise.report.page;"
        "assert not {'matplotlib', 'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("changes", "region", "age"),
    [
        ({}, "0.29 higher", "0.1 higher"),
        ({"log_target": True}, "0.29 higher (×3.4)", "0.1 higher (×1.5)"),
        ({"loss": loss_named("poisson")}, "0.29 higher (×3.4)", "0.1 higher (×1.5)"),
        ({"classes": BINARY}, "from 12 in 100 to 41 in 100 (×3.4)", "from 20 in 100 to 30 in 100 (×1.5)"),
        (
            {"classes": ("a", "b", "c")},
            "'a' goes from 12 in 100 to 41 in 100",
            "'a' goes from 20 in 100 to 30 in 100",
        ),
    ],
)
def test_drivers_are_told_in_units_or_chances_with_the_rest_held_equal(changes, region, age):
    assert said(explained(results(**changes)), "Drivers").endswith(
        f"the rest held equal: region 'north' rather than 'south': {region}. age 90 rather than 10: {age}."
    )


def test_a_driver_that_matters_next_to_nothing_is_left_out_and_one_without_a_size_is_only_named():
    of = explained(results())
    region, age = of.drivers
    assert "age" not in said(replace(of, drivers=(region, replace(age, gain=around(1e-9, 1e-10)))), "Drivers")
    unsized = tuple(replace(each, change=None) for each in of.drivers)
    assert said(replace(of, drivers=unsized), "Drivers") == "It relies most on region and age."
    assert said(replace(of, drivers=(region, unsized[1])), "Drivers").endswith("It also relies on age.")


def test_a_tiny_chance_is_not_given_to_the_digit():
    of = explained(results(BINARY))
    first = of.drivers[0]
    drivers = (replace(first, change=replace(first.change, predictions=(3e-7, 0.99998))),)
    assert said(replace(of, drivers=drivers), "Drivers").endswith(
        "from under 0.1 in 100 to over 99.9 in 100."
    )


def test_the_threshold_has_the_digits_that_give_the_scored_counts():
    of = results(BINARY, threshold=Threshold(0.30178234, "a cost", True, 0.5, 0.9))
    curves = replace(of.test.thresholds, decided_between=(0.3017, 0.3019))
    of = replace(of, test=replace(of.test, thresholds=curves))
    assert said(of, "In practice").startswith("A row is flagged above a probability of 0.3018.")


def test_a_richer_model_is_not_ruled_out_while_a_readable_one_may_gain_much():
    of = results()
    trees = replace(of.diagnosis.trees, gain=around(0.01, 0.03))
    rival = Rival(of.best, "MSE", around(0.08, 0.1), True, ("models",))
    of = replace(of, diagnosis=replace(of.diagnosis, trees=trees, rival=rival))
    assert said(of, "Richer model?").startswith("Not clearly. The default choice")


def test_one_wild_importance_does_not_hide_the_sure_drivers():
    of = explained(results())
    wild = replace(of.drivers[0], gain=around(4e8, 1e9))
    assert said(replace(of, drivers=(wild, of.drivers[1])), "Drivers") == said(of, "Drivers")


def test_no_signal_gives_way_to_a_richer_model_that_finds_one():
    found = verdict(results(findings=(finding("no-signal"), finding("underfit"))))
    assert "A richer one does better" in found.headline and found.next_step == "Mend underfit."


def test_an_additive_model_is_sized_by_its_degrees_of_freedom():
    choice = replace(results().choice, model="additive", terms=160, complexity=5.23)
    assert said(results(choice=choice), "Model").startswith("Additive model (5.2 degrees of freedom)")


def test_no_driver_is_named_where_there_is_no_signal():
    assert "Drivers" not in str(verdict(explained(results(findings=(finding("no-signal"),)))))


def test_two_classes_are_told_in_counts_with_the_threshold():
    of = results(BINARY)
    (_, false_alarms), (misses, hits) = of.test.confusion
    practice = said(of, "In practice")
    assert "above a probability of 0.5." in practice
    assert f"Of 100 rows flagged, {100 * hits / (hits + false_alarms):.0f} (" in practice
    assert f"Of 100 rows that are 'Yes', {100 * hits / (hits + misses):.0f} (" in practice


def test_a_full_verdict_without_findings_takes_few_lines():
    for classes, most in (((), 12), (BINARY, 14)):
        assert len(str(verdict(explained(results(classes)))).splitlines()) <= most


def test_an_id_is_a_caution_only_where_new_units_score_worse():
    def of(new, differ):
        units = Units("patient", around(4.1, 0.3), around(new, 0.3), differ)
        return verdict(results(findings=(finding("identifier"),), units=units))

    assert of(9.0, True).tone == "caution" and "For a new patient, RMSE is 9.00" in of(9.0, True).headline
    assert of(4.2, False).tone == "good" and "4.20 (" in dict(of(4.2, False).lines)["Known or new?"]


def test_scores_are_printed_with_gains_costs_calibration_and_subgroups():
    scored = card(BINARY, cost_ratio=4.0, by={"sex": (["f", "m"], np.arange(400) % 2)})
    shown = " ".join(printed(show_scorecard, scored).split())
    for part in (
        "top 10%",
        "Flag no row 2.00",
        "Calibration slope",
        "sex Rows Rate Flagged Recall",
        "Recall is the share",
    ):
        assert part in shown


def heavy_tailed(seed, slope):
    random = np.random.default_rng(seed)
    x = random.normal(size=1500)
    table = {"x": x, "y": slope * x + random.standard_t(1.7, len(x))}
    return fw.fit(table, "y", models="ols", degree=1, folds=3, diagnose=False)._results


def test_under_heavy_tails_a_steadier_metric_shows_a_signal_and_no_false_one():
    real = [heavy_tailed(seed, 3.0) for seed in range(10)]
    unclear = [each for each in real if each.test.metrics["r2"].low < 0]
    by_mae = [each.test.metrics["mae"].high < each.test.baseline["mae"].value for each in unclear]
    assert any(by_mae) and [doubt(each) is None for each in unclear] == by_mae
    assert all(doubt(heavy_tailed(seed, 0.0)) for seed in range(20))


def test_a_trend_is_told_between_two_dates():
    days = np.datetime64("2020-01-01") + np.arange(0, 1000, 2)
    table = {"day": days, "y": np.arange(500) + np.random.default_rng(0).normal(size=500)}
    drivers = said(fw.fit(table, "y", degree=1, folds=3, diagnose=False)._results, "Drivers")
    assert re.search(r"day 2022-06-\d\d rather than 2020-04-\d\d: (39|40)\d higher", drivers)
