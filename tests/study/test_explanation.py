"""Importance and effects."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from made_tables import QUICK, mixed_table
from sklearn.linear_model import LinearRegression

import foldwise as fw


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z, idle = rng.normal(size=(3, 1_500))
    side = rng.choice(["left", "right"], 1_500)
    y = 2 * x + z + (side == "left") + rng.normal(size=1_500)
    return pl.DataFrame({"idle": idle, "z": z, "side": side, "x": x, "y": y})


@pytest.mark.parametrize("model", ["ols", fw.Candidate(LinearRegression())])
def test_importance_is_twice_the_variance_that_a_column_explains(table, model):
    found = fw.fit(table, "y", models=[model], degree=1, **QUICK).importance
    assert found["column"].to_list() == ["x", "z", "side", "idle"]
    assert found["importance"].to_list() == pytest.approx([8, 2, 0.5, 0], rel=0.15, abs=0.02)
    assert (found["low"] > 0).to_list() == [True, True, True, False]


def test_importance_and_intervals_never_read_the_test_rows(table):
    train, test = table[:1_000], table[1_000:]
    first, second = (
        fw.fit(train, "y", test=rows, models="ridge", **QUICK)
        for rows in (test, test.with_columns(y=pl.col("idle")))
    )
    assert first.importance.equals(second.importance)
    np.testing.assert_array_equal(*(each.model.predict_interval(train[:5]) for each in (first, second)))


def test_columns_that_share_the_credit_are_named(table):
    twinned = table.with_columns(twin=pl.col("x") ** 3 + pl.col("idle") / 50, hand=pl.col("side").str.head(1))
    found = fw.fit(twinned, "y", models="ridge", degree=1, **QUICK).summary()["shared_credit"]
    assert sorted(map(sorted, found)) == [["hand", "side"], ["twin", "x"]]


def test_the_band_of_least_squares_is_the_textbook_one(table):
    study = fw.fit(table, "y", models="ols", degree=1, features=["x", "z"], refit_all=True, **QUICK)
    peer = sm.OLS(table["y"].to_numpy(), sm.add_constant(table.select("x", "z").to_numpy())).fit()
    curve = study.effects.filter(column="x")
    distance = curve["value"].cast(float).to_numpy() - table["x"].mean()
    np.testing.assert_allclose(curve["effect"], peer.params[1] * distance)
    np.testing.assert_allclose(
        curve["high"] - curve["effect"], 1.959964 * peer.bse[1] * np.abs(distance), rtol=1e-6
    )


def test_effects_are_the_parts_of_an_explanation():
    table = mixed_table(600)
    study = fw.fit(table, "y", models="lasso", degree=1, rule="min", **QUICK)
    effects = study.effects
    assert effects["low"].null_count() == effects.height
    levels = effects.filter(column="colour")
    rows = pl.concat([table[:1]] * 3).with_columns(colour=levels["value"])
    np.testing.assert_allclose(study.model.explain(rows)["colour"], levels["effect"])


def test_many_classes_have_an_effect_each():
    effects = fw.fit(mixed_table(600, n_classes=3), "y", models="logistic-l2", degree=1, **QUICK).effects
    last = effects.filter(column="b").group_by("label", maintain_order=True).last()
    assert last["label"].to_list() == ["p", "q", "r"]
    assert last["high"][0] < 0 < last["low"][2]


def test_another_librarys_estimator_has_no_effects(table):
    study = fw.fit(table, "y", models=[fw.Candidate(LinearRegression())], **QUICK)
    with pytest.raises(fw.FoldwiseError, match="importance"):
        study.effects  # noqa: B018


def test_the_complexity_curve_falls_from_the_constant_to_its_best_point():
    curve = fw.fit(mixed_table(600), "y", degree=2, folds=3, rule="min", **QUICK).curves["complexity"]
    assert curve["complexity"][0] == 0 and curve["complexity"].is_sorted()
    falling = curve["held_out"][1 : curve["held_out"].arg_min() + 1]
    assert len(falling) > 3 and falling.is_sorted(descending=True)


def test_a_plain_series_is_predicted_from_its_own_dates():
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 12, 31), eager=True)
    noise = np.random.default_rng(0).normal(size=len(days))
    table = pl.DataFrame({"day": days, "y": 10 * (days.dt.weekday() > 5).to_numpy() + noise})
    assert fw.fit(table, "y", time="day", degree=1, folds=3, **QUICK).summary()["test"]["r2"]["low"] > 0.8
