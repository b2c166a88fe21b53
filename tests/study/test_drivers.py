"""The verdict's drivers, on tables whose truth is known."""

import re

import numpy as np
import pytest
from made_tables import QUICK, claims_table
from scipy.special import expit, softmax
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression

import foldwise as fw
from foldwise.study.explain.association import midranks

PLAIN = {"degree": 1, "folds": 5, **QUICK}


def drivers(table, target="y", **options):
    study = fw.fit(table, target, **options)
    return study.summary()["drivers"], " ".join(str(study).split())


def step(change):
    return np.diff(change["values"])[0], np.diff(change["predictions"])[0]


@pytest.mark.parametrize("model", ["ols", fw.Candidate(LinearRegression())])
def test_a_change_is_in_the_targets_units_and_between_common_values(model):
    rng = np.random.default_rng(0)
    x, side = rng.uniform(0, 100, 800), rng.choice(["left", "right", "rare"], 800, p=[0.5, 0.49, 0.01])
    y = -0.1 * x + 3 * (side == "left") + 8 * (side == "rare") + rng.normal(size=800) / 10
    (first, _), said = drivers({"x": x, "side": side, "y": y}, models=[model], **PLAIN)
    assert first["change"]["values"] == pytest.approx([90, 10], abs=4)
    assert step(first["change"])[1] == pytest.approx(-0.1 * step(first["change"])[0], rel=0.01)
    assert "With the rest held equal: x " in said
    assert re.search(r"side 'left' rather than 'right': (3|3\.0\d|2\.9\d) higher\.", said)


def test_two_dates_are_told_by_the_days_between_them():
    rng = np.random.default_rng(0)
    start, days = np.datetime64("2020-01-01") + rng.integers(1_400, size=600), rng.integers(1, 15, 600)
    table = {"start": start, "end": start + days, "y": 100 * days + rng.normal(size=600)}
    (driver,), said = drivers(table, models="ols", **PLAIN)
    assert sorted(driver["columns"]) == ["end", "start"]
    assert driver["gain"]["value"] == pytest.approx(2 * table["y"].var(), rel=0.15)
    assert step(driver["change"])[1] == pytest.approx(100 * step(driver["change"])[0], rel=0.02)
    assert re.search(r"days from start to end 1\d rather than \d: 1,[0-3]\d0 higher", said)


def test_a_total_that_stands_for_being_new_is_told_by_the_months():
    rng = np.random.default_rng(0)
    months = rng.integers(1, 73, 3_000)
    total = months * rng.uniform(50, 90, 3_000)
    left = rng.random(3_000) < expit(1 - total / 1_500)
    (driver,), said = drivers({"total": total, "months": months, "y": left}, positive=True, **PLAIN)
    change = driver["change"]
    assert change["predictions"] == pytest.approx(
        expit(1 - np.array(change["values"]) * 70 / 1_500), abs=0.04
    )
    assert re.search(
        r"months \d+ rather than 6\d \(along with total\): from \d+ in 100 to \d+ in 100 \(×", said
    )


def test_levels_that_never_meet_the_same_other_columns_are_not_compared():
    rng = np.random.default_rng(0)
    line = rng.choice(["none", "copper", "fibre"], 1_000)
    backup = np.where(line == "none", "no line", rng.choice(["yes", "no"], 1_000))
    y = 5 * (line == "fibre") + 3 * (line == "copper") + (backup == "yes") + rng.normal(size=1_000) / 10
    found, _ = drivers({"line": line, "backup": backup, "y": y}, models="ridge", **PLAIN)
    changes = {each["change"]["column"]: each["change"] for each in found}
    assert changes["line"]["values"] == ["copper", "fibre"] and changes["backup"]["values"] == ["no", "yes"]
    assert np.diff(changes["line"]["predictions"]) == pytest.approx(2, abs=0.05)


def test_a_column_that_cannot_vary_alone_takes_a_related_one_along():
    rng = np.random.default_rng(0)
    role = rng.choice(["husband", "wife", "child", "lodger", "alone"], 1_000)
    status = np.where(
        np.isin(role, ["husband", "wife"]), "married", rng.choice(["single", "divorced"], 1_000)
    )
    y = 3 * (status == "married") + np.isin(role, ["wife", "lodger"]) / 2 + rng.normal(size=1_000) / 10
    (driver,), _ = drivers({"status": status, "role": role, "y": y}, models="ridge", **PLAIN)
    assert sorted(driver["columns"]) == ["role", "status"] and driver["change"]["values"][1] == "married"
    assert np.diff(driver["change"]["predictions"]) == pytest.approx(3.08, abs=0.1)


def test_a_number_that_others_narrow_down_is_compared_over_less_of_its_range():
    *parts, own, noise = np.random.default_rng(0).normal(size=(6, 2_000))
    x = (np.sum(parts, axis=0) + own) / np.sqrt(5)
    found, _ = drivers(
        dict(zip("abcd", parts, strict=True)) | {"x": x, "y": 5 * x + sum(parts) + noise}, **PLAIN
    )
    # Alone, its first and last tenths lie 2.56 apart. Beside the others its SD is 0.45.
    assert found[0]["columns"] == ["x"] and 0.5 < step(found[0]["change"])[0] < 1.6


def test_of_many_classes_the_one_that_moves_most_gets_its_chances():
    rng = np.random.default_rng(0)
    side = rng.choice(["left", "right"], 3_000)
    logits = np.outer(side == "left", [0, 0, 2])
    labels = np.array(list("abc"))[(logits + rng.gumbel(size=(3_000, 3))).argmax(axis=1)]
    (driver,), said = drivers({"side": side, "y": labels}, models="logistic", **PLAIN)
    assert driver["change"]["predictions"] == pytest.approx([1 / 3, softmax([0, 0, 2])[2]], abs=0.03)
    assert re.search(r"side 'left' rather than 'right': 'c' goes from 3\d in 100 to \d\d in 100", said)


def test_a_rate_is_told_for_each_unit_of_exposure_and_its_factor_comes_second():
    found, said = drivers(claims_table(2_000), "claims", exposure="years", **PLAIN)
    assert "For each unit of years, with the rest held equal:" in said
    # The mean of exp(x / 2) is exp(1 / 8).
    assert found[1]["change"]["predictions"] == pytest.approx(np.exp([-0.875, -0.175]), rel=0.08)
    assert re.search(r"area 'city' rather than '\w+': 0\.\d+ higher \(×[\d.]+\)", said)


def test_trees_have_drivers_too_and_columns_that_only_act_together_have_no_direction():
    a, b, c, x = np.random.default_rng(0).uniform(-1, 1, (4, 1_500))
    table = {"a": a, "b": b, "x": x, "y": 3 * x + 2 * np.sign(a * b) + c / 10}
    found, said = drivers(table, models="boosting", folds=3, **QUICK)
    (change,) = (each["change"] for each in found if each["change"])
    assert step(change)[1] == pytest.approx(3 * step(change)[0], rel=0.1) and change["column"] == "x"
    assert re.search(r"It relies most on [ab] and [ab]\.", said)


def test_an_id_is_named_but_not_quoted_and_a_code_is_quoted_as_it_stands():
    rng = np.random.default_rng(0)
    patient, zipcode = rng.integers(40, size=400), rng.choice([98003, 98103], 400)
    y = patient / 4 + 2 * (zipcode == 98103) + rng.normal(size=400)
    _, said = drivers({"patient_id": patient, "zipcode": zipcode, "y": y}, models="ols", **PLAIN)
    assert "It relies most on patient_id. With the rest held equal: zipcode 98103 rather than 98003" in said


def test_long_names_that_differ_in_the_middle_are_told_apart():
    names = [f"satisfaction_with_the_{part}_of_our_service_in_2024" for part in ("price", "speed")]
    first, second, noise = np.random.default_rng(0).normal(size=(3, 300))
    _, said = drivers({names[0]: first, names[1]: second, "y": 2 * first + second + noise}, **PLAIN)
    assert "…price" in said and "…speed" in said


def test_telco_is_told_by_tenure(data):
    found, said = drivers(data / "Telco-Customer-Churn.csv", "Churn", models="additive", folds=3, **QUICK)
    (driver,) = (each for each in found if "TotalCharges" in each["columns"])
    assert driver["change"]["column"] == "tenure" and "(along with TotalCharges)" in said


def test_midranks_are_scipys_less_a_half_with_gaps_in_the_middle():
    columns = np.random.default_rng(0).choice([0.0, 1.0, 1.5, 7.0, np.nan], (4, 30))
    columns[3] = np.nan
    expected = rankdata(columns[:3], axis=1, nan_policy="omit") - 0.5
    expected = np.where(np.isnan(expected), np.isfinite(expected).sum(axis=1, keepdims=True) / 2, expected)
    np.testing.assert_array_equal(midranks(columns), [*expected, np.zeros(30)])
    np.testing.assert_array_equal(midranks(columns[1]), expected[1])
