"""Additive models in `fit`."""

import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import foldwise as fw

QUICK = {"diagnose": False, "folds": 4, "test_size": 0.25, "jobs": 1}


def table(signal, rows=600, seed=0):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(-2, 2, (3, rows))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": signal(a, b) + random.normal(0, 0.3, rows)})


@pytest.fixture(scope="module")
def wavy():
    rows = table(lambda a, b: np.sin(3 * a) + np.abs(a) * b)
    return rows, fw.fit(rows, "y", **QUICK | {"diagnose": True})


def test_a_straight_line_wins_where_it_is_as_good():
    choice = fw.fit(table(lambda a, b: a - b), "y", **QUICK).summary()["choice"]
    assert choice["model"] != "additive" and choice["degree"] == 1


def test_curves_and_a_pair_win_where_they_are_needed_and_are_diagnosed(wavy):
    summary = wavy[1].summary()
    assert (summary["choice"]["model"], summary["choice"]["degree"]) == ("additive", 2)
    assert summary["test"]["rmse"]["value"] < 0.4
    assert not {"along_penalty", "learning", "gap"} & set(wavy[1]._results.diagnosis.skipped)


def test_a_saved_model_predicts_without_the_solvers_and_holds_far_inputs(wavy, tmp_path):
    rows, study = wavy
    study.save(tmp_path)
    program = (
        "import sys, foldwise as fw; model = fw.load(sys.argv[1]);"
        "print(*model.predict({'a': [0.5, 3.0, 1e9], 'b': [1.0] * 3, 'c': [0.0] * 3}));"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program, tmp_path / "model.json"], capture_output=True)
    assert done.returncode == 0, done.stderr
    inside, beyond, far = map(float, done.stdout.split())
    assert inside == pytest.approx(np.sin(1.5) + 0.5, abs=0.25)
    assert beyond == far and abs(far) < rows["y"].abs().max()


def test_a_fold_learns_nothing_from_the_targets_that_it_is_scored_on(wavy):
    def held_out(rows):
        study = fw.fit(rows, "y", models="additive", rule="min", **QUICK)
        return study.summary()["choice"]["params"], study.held_out.filter(part="cv").sort("row")

    rows = wavy[0]
    params, before = held_out(rows)
    in_fold = before["fold"] == 0
    moved = rows["y"].clone().scatter(before["row"].filter(in_fold), before["truth"].filter(in_fold) + 1e-3)
    same_params, after = held_out(rows.with_columns(moved))
    assert params == same_params and before["fold"].equals(after["fold"])
    unmoved = (before["prediction"] == after["prediction"]).to_numpy()
    np.testing.assert_array_equal(unmoved, in_fold.to_numpy())


def test_on_pure_noise_it_does_not_beat_the_constant():
    gains = []
    for seed in range(12):
        study = fw.fit(table(lambda a, b: 0 * a, 400, seed), "y", models="additive", **QUICK)
        gains.append(study.candidates.filter(model="additive", degree=2)["gain"].item())
    assert np.mean(gains) < 2 * np.std(gains, ddof=1) / np.sqrt(len(gains))


def test_a_trend_goes_on_past_the_last_date():
    days = np.arange(700)
    dates = [date(2020, 1, 1) + timedelta(int(day)) for day in days]
    weekend = np.array([each.weekday() > 4 for each in dates])
    y = days / 100 - 3 + 2 * weekend + np.random.default_rng(0).normal(0, 0.1, len(days))
    model = fw.fit({"day": dates, "y": y}, "y", models="additive", pairs=0, **QUICK).model
    monday = date(2023, 1, 2)
    expected = (monday - dates[0]).days / 100 - 3 + np.array([0, 2.05])
    np.testing.assert_allclose(model.predict({"day": [monday, monday + timedelta(5)]}), expected, atol=0.3)


def test_one_mistyped_measurement_cannot_wreck_the_default_products():
    rows = table(lambda a, b: a * b)
    model = fw.fit(rows, "y", models="lasso", **QUICK).model
    with pytest.warns(fw.FoldwiseWarning, match="'a'"):
        far = model.predict({"a": [1_000.0], "b": [2.0], "c": [0.0]})
    assert abs(far[0]) < 50


def test_scores_that_differ_by_rounding_go_to_the_plainer_design():
    x = np.tile([0.0, 1, 2, 3], 100)
    y = x**3 + np.random.default_rng(0).normal(0, 0.1, len(x))
    assert fw.fit({"x": x, "y": y}, "y", models="ols", degree=6, **QUICK).summary()["choice"]["degree"] == 3


@pytest.mark.parametrize("wild_row", range(4))
def test_the_learning_curve_ends_at_the_measured_gap_whichever_fold_has_a_wild_row(wild_row):
    rows = table(lambda a, b: 3 * np.sin(3 * a))
    rows[wild_row, "y"] += 15
    options = QUICK | {"diagnose": True, "folds": 10, "models": "additive", "pairs": 0}
    diagnosis = fw.fit(rows, "y", **options).summary()["diagnosis"]
    curve, gap = diagnosis["learning"], diagnosis["gap"]
    assert (curve["training"][-1], curve["held_out"][-1]) == pytest.approx((gap["e_in"], gap["e_out"]))
    assert curve["gain"]["high"] > 0
