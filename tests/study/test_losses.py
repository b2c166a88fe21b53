"""Counts, costs and exposure through `fit`, with the floor at zero and the mean of a log target."""

import numpy as np
import polars as pl
import pytest
from made_tables import QUICK, claims_table, cost_table, mixed_table
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.metrics import mean_poisson_deviance, mean_tweedie_deviance

import foldwise as fw
from foldwise.objectives.links import LOG
from foldwise.objectives.losses import NUMBER_LOSSES

LOG_LINK = [name for name, kind in NUMBER_LOSSES.items() if kind.link == LOG]
PLAIN = {**QUICK, "degree": 1}


@pytest.fixture(scope="module")
def claims():
    return fw.fit(claims_table(), "claims", exposure="years", models="ols", folds=5, jobs=1)


def test_exposure_implies_poisson_and_deviance(claims):
    found = claims.summary()
    assert (found["choice"]["loss"], found["metric"]) == ("poisson", "deviance")
    assert found["columns"]["years"] == "exposure"
    assert found["coefficient_unit"] == "log of claims per unit of years"
    assert found["test"]["deviance"]["low"] < 1.1 < found["baseline"]["deviance"]
    assert found["diagnosis"]["gap"]["loss"] == "deviance"


def test_fold_and_test_scores_keep_the_exposure(claims):
    table, held = claims_table(), claims.held_out
    X = table.select("x", "noise", city=pl.col("area") == "city", town=pl.col("area") == "town").to_numpy()
    y, years = table["claims"].to_numpy(), table["years"].to_numpy()

    def predicted(train, rows):
        peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
        peer.fit(X[train], y[train] / years[train], sample_weight=years[train])
        return years[rows] * peer.predict(X[rows])

    cv, test = held.filter(part="cv"), held.filter(part="test")
    for fold in range(5):
        own = cv.filter(fold=fold)
        expected = predicted(cv.filter(pl.col("fold") != fold)["row"], own["row"])
        np.testing.assert_allclose(own["prediction"], expected, rtol=1e-6)
    found = claims.summary()
    assert found["cv"]["value"] == pytest.approx(mean_poisson_deviance(cv["truth"], cv["prediction"]))
    expected = mean_poisson_deviance(y[test["row"]], predicted(cv["row"], test["row"]))
    assert found["test"]["deviance"]["value"] == pytest.approx(expected, rel=1e-6)


def test_predictions_are_proportional_to_the_exposure(claims):
    rows = pl.DataFrame({"x": 1.0, "noise": 0.0, "area": "city", "years": [1.0, 4.0, 0.0]})
    one, four, none = claims.model.predict(rows)
    assert (four, none) == (pytest.approx(4 * one), 0)
    assert one == pytest.approx(np.exp(0.2), rel=0.15)
    with pytest.raises(fw.FoldwiseError, match="years"):
        claims.model.predict(rows.drop("years"))


@pytest.mark.parametrize("loss", LOG_LINK)
@pytest.mark.parametrize("model", ["ridge", "lasso", "elasticnet", "ols", "boosting"])
def test_every_log_link_loss_finds_the_mean(loss, model):
    study = fw.fit(cost_table(), "cost", loss=loss, models=model, folds=3, rule="min", **PLAIN)
    new = cost_table(2_000, seed=1).filter(pl.col("x").abs() < 1.5, pl.col("noise").abs() < 1.5)
    ratio = study.model.predict(new) / np.exp(3 + 0.8 * new["x"].to_numpy())
    assert ratio.min() > 0
    assert ratio.mean() == pytest.approx(1, abs=0.2)
    test = study.held_out.filter(part="test")
    expected = mean_tweedie_deviance(
        test["truth"], test["prediction"], power=NUMBER_LOSSES[loss]().variance_power
    )
    assert study.summary()["test"]["deviance"]["value"] == pytest.approx(expected)
    assert expected < study.summary()["baseline"]["deviance"]


@pytest.mark.parametrize("options", [{"group": "area", "folds": 2}, {"time": "noise"}, {"weight": "x2"}])
def test_groups_time_and_weights_work_with_an_exposure(options):
    table = claims_table().with_columns(x2=pl.col("noise") ** 2, area=pl.int_range(600) % 60)
    study = fw.fit(table, "claims", exposure="years", features="x", models="ols", **PLAIN, **options)
    test = study.held_out.filter(part="test")
    weight = table["x2"] if "weight" in options else 1.0
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10)
    peer.fit(table.select("x"), table["claims"] / table["years"], sample_weight=table["years"] * weight)
    assert study.coefficients["value"][0] == pytest.approx(peer.coef_[0], rel=1e-5)
    expected = mean_poisson_deviance(
        test["truth"], test["prediction"], sample_weight=test["weight"] if "weight" in options else None
    )
    assert study.summary()["test"]["deviance"]["value"] == pytest.approx(expected)


def test_streamed_counts_give_the_same_answer(tmp_path):
    claims_table(3_000).write_parquet(path := tmp_path / "claims.parquet")
    options = {"exposure": "years", "models": "lasso", "folds": 3, **PLAIN}
    loaded, streamed = (
        fw.fit(path, "claims", memory_limit=limit, **options).summary() for limit in ("1GB", "20kB")
    )
    assert any("streamed" in notice for notice in streamed["notices"])
    assert streamed["choice"]["params"] == pytest.approx(loaded["choice"]["params"])
    assert streamed["test"]["deviance"] == pytest.approx(loaded["test"]["deviance"], rel=1e-5)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("claims", -1, "'claims' .* holds -1 in data row 8. The poisson loss"),
        ("years", -2.0, "'years' .* holds -2 in data row 8"),
        ("years", None, "'years' .* is missing in data row 8"),
        ("years", 0.0, "'years' .* holds 0 in data row 8. That row's 'claims' is not 0"),
    ],
)
def test_bad_values_are_named_with_their_row(column, value, message):
    table = claims_table()
    table[7, "claims"] = 3
    table[7, column] = value
    with pytest.raises(fw.FoldwiseError, match=message):
        fw.fit(table, "claims", exposure="years")


def test_rows_with_no_exposure_and_no_count_are_dropped():
    table = claims_table()
    table[7, "claims"], table[7, "years"] = 0, 0.0
    found = fw.fit(table, "claims", exposure="years", models="ols", **QUICK).summary()
    assert found["rows"]["used"] == 599


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "poison"}, "Did you mean 'poisson'"),
        ({"loss": "squared", "exposure": "years"}, "log link"),
        ({"loss": "poisson", "power": 1.2}, "--power needs"),
        ({"loss": "tweedie", "power": 2.5}, "above 1 and below 2"),
        ({"loss": "poisson", "models": "bridge"}, "cannot minimise"),
        ({"loss": "poisson", "task": "multiclass"}, "is for numbers"),
        ({"force": "x", "models": "bridge"}, "unpenalised"),
        ({"force": "x", "drop": "x"}, "both name"),
        ({"force": "claims"}, "cannot be a feature"),
    ],
)
def test_options_that_clash_are_refused(options, message):
    with pytest.raises(fw.FoldwiseError, match=message):
        fw.fit(claims_table(), "claims", **options)


def test_claims_of_zero_or_one_are_counts_under_an_exposure():
    table = claims_table().with_columns(pl.col("claims").clip(0, 1))
    assert fw.fit(table, "claims", exposure="years", models="ols", **QUICK).summary()["task"] == "regression"


def test_deviance_fixes_the_loss_that_suits_the_target():
    found = fw.fit(claims_table(), "claims", metric="d2", **PLAIN).summary()
    assert {each["loss"] for each in found["candidates"]} == {"poisson"}
    assert found["cv"]["value"] == pytest.approx(found["test"]["d2"]["value"], abs=0.15)


def test_a_target_that_is_never_negative_gets_no_negative_prediction():
    table, line = cost_table(), fw.Candidate(LinearRegression())
    floored, plain = (
        fw.fit(table, "cost", models=[line], loss=loss, **PLAIN) for loss in ("auto", "squared")
    )
    assert plain.held_out["prediction"].min() < 0
    np.testing.assert_allclose(
        floored.held_out["prediction"], plain.held_out["prediction"].clip(0), atol=1e-9
    )
    cv = floored.held_out.filter(part="cv")
    assert floored.summary()["cv"]["value"] == pytest.approx(
        ((cv["truth"] - cv["prediction"]) ** 2).mean() ** 0.5
    )
    with pytest.warns(
        fw.FoldwiseWarning, match=f"changed {(plain.model.predict(table) < 0).sum()} predictions"
    ):
        assert floored.model.predict(table).min() == 0
    assert any("never negative" in notice for notice in floored.summary()["notices"])


def test_a_log_target_predicts_the_mean_and_under_mae_the_median():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=4_000)
    table = pl.DataFrame({"x": x, "y": np.exp(x + rng.normal(size=4_000))})
    middle = pl.DataFrame({"x": [0.5]})
    for metric, expected in (("rmse", np.exp(1.0)), ("mae", np.exp(0.5))):
        study = fw.fit(table, "y", log_target=True, models="ols", metric=metric, **PLAIN)
        assert study.model.predict(middle)[0] == pytest.approx(expected, rel=0.05)
        assert study.held_out.filter(part="cv")["prediction"].median() == pytest.approx(expected, rel=0.05)
        assert any("predicts the mean" in each for each in study.summary()["notices"]) == (metric == "rmse")


def test_a_dates_trend_grows_past_the_training_targets():
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 12, 31), "3d", eager=True)
    table = pl.DataFrame({"day": days, "y": np.exp(np.arange(len(days)) / 100)})
    model = fw.fit(table[:150], "y", log_target=True, models="ols", folds=3, **PLAIN).model
    np.testing.assert_allclose(model.predict(table[150:]), table["y"][150:], rtol=1e-6)


def test_ames_with_a_log_target_is_not_ruled_by_its_three_huge_houses(data):
    options = {"log_target": True, "models": "ridge,lasso", "folds": 5, "seed": 1, **PLAIN}
    assert (
        fw.fit(data / "AmesHousing.txt", "SalePrice", **options).summary()["test"]["rmse"]["value"] < 22_000
    )


def test_default_products_are_held_and_an_asked_degree_is_not():
    far = pl.concat([mixed_table(1)] * 3).with_columns(b=pl.Series([100.0, 200.0, 300.0]), a=50.0)
    with pytest.warns(fw.FoldwiseWarning):
        held, free = (
            fw.fit(mixed_table(600), "y", models="ridge", degree=degree, **QUICK).model.predict(far)
            for degree in (None, 2)
        )
    assert np.diff(held)[0] > 50 and np.diff(held, 2)[0] == pytest.approx(0, abs=1e-9)
    assert np.diff(free, 2)[0] > 10_000


def test_a_forced_column_stays_in_a_model_that_would_drop_it():
    table = mixed_table(600)
    free, forced = (
        fw.fit(table, "y", models="lasso", rule="1se", force=force, **PLAIN) for force in ((), "c")
    )
    assert "c" not in free.coefficients["term"]
    assert "c" in forced.coefficients["term"]


def test_insurance_predicts_the_published_claims(data):
    options = {"exposure": "Holders", "categories": "District", "models": "ols", **QUICK}
    study = fw.fit(data / "insurance.csv", "Claims", **options)
    expected = [31.863585, 35.275867, 28.180802]
    np.testing.assert_allclose(study.model.predict(data / "insurance.csv")[:3], expected, rtol=1e-6)
