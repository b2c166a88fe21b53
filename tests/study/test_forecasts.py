"""Later times: trends, seasons, the naive forecasts, and ranges that widen."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from databases import on_sqlite

import foldwise as fw
from foldwise.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def days(count, step=1):
    return [date(2015, 1, 1) + timedelta(days=step * each) for each in range(count)]


def rmse(model, rows):
    return np.sqrt(np.mean(np.square(model.predict(rows) - rows["y"].to_numpy())))


def seasonal(count):
    random, day = np.random.default_rng(0), np.arange(count)
    x = random.normal(size=count)
    y = 100 + 40 * np.cos(2 * np.pi * day / 365.25) + 5 * x + random.normal(0, 3, count)
    return pl.DataFrame({"date": days(count), "x": x, "y": y})


@pytest.mark.parametrize(("years", "models"), [(2, []), (3, ["boosting"])])
def test_the_trend_leaves_the_season_alone(years, models):
    rows = seasonal(365 * (years + 1))
    model = fw.fit(rows[: 365 * years], "y", models=models, folds=3, diagnose=False).model
    assert rmse(model, rows[365 * years :]) < 4


def test_a_season_is_drawn_and_written_as_sql():
    rows = seasonal(1200)
    study = fw.fit(rows[:800], "y", models=["additive"], folds=3, diagnose=False)
    effect = study.effects.filter(pl.col("part") == "season")["effect"]
    assert effect.max() - effect.min() == pytest.approx(80, abs=8)
    by_sql = on_sqlite(study.model.to_sql("data"), rows)["prediction"].to_numpy()
    assert by_sql == pytest.approx(study.model.predict(rows))


def test_an_hour_that_was_seen_once_borrows_from_its_neighbours():
    random = np.random.default_rng(0)
    hour = np.append(0, random.integers(1, 24, 299))
    when = np.datetime64("2020-01-01T00", "us") + (24 * random.permutation(300) + hour).astype(
        "timedelta64[h]"
    )
    y = 10 * np.cos(2 * np.pi * hour / 24) + random.normal(0, 4, 300)
    # Its one row is unlucky: alone, it would put midnight at the mean of 0.
    y[0], X = 0.0, pl.DataFrame({"when": when})
    assert fw.AdditiveRegressor(pairs=0).fit(X, y).predict(X)[0] > 6


def test_the_time_column_is_an_input():
    random, day = np.random.default_rng(0), np.arange(890)
    promo, weekend = random.integers(0, 2, 890), np.array([each.weekday() > 4 for each in days(890)])
    y = 100 + 0.2 * day + 30 * weekend + 10 * promo + random.normal(0, 3, 890)
    rows = pl.DataFrame({"date": days(890), "promo": promo, "y": y})
    study = fw.fit(rows[:800], "y", time="date", diagnose=False)
    assert study.summary()["test"]["rmse"]["value"] < 3.6
    assert rmse(study.model, rows[800:]) < 3.6


def yearly(name):
    random = np.random.default_rng(0)
    year, x = random.integers(2010, 2024, 600), random.uniform(size=600)
    y = 100 + 10 * (year - 2010) + 40 * (x > 0.5) + random.normal(0, 2, 600)
    return pl.DataFrame({name: year, "x": x, "y": y})


@pytest.mark.parametrize(("name", "models"), [("Jahrgang", []), ("year", ["boosting"])])
def test_a_year_written_as_a_number_goes_on(name, models):
    rows = yearly(name)
    model = fw.fit(rows, "y", models=models, folds=3, diagnose=False).model
    later, first, code = model.predict(pl.DataFrame({name: [2026, 2010, 0], "x": 0.2}))
    assert later == pytest.approx(260, abs=4)
    assert code == pytest.approx(first)
    assert not model.drift(rows.drop("y").with_columns(pl.lit(2026).alias(name))).drifted


def test_only_the_year_that_dates_the_rows_goes_on():
    built = np.random.default_rng(1).integers(1990, 2010, 600)
    rows = yearly("sold").with_columns(built=built, y=pl.col("y") + 5 * (built - 1990))
    model = fw.fit(rows, "y", models=["additive"], folds=3, diagnose=False).model
    newest, newer = model.predict(pl.DataFrame({"sold": 2026, "x": 0.2, "built": [2009, 2025]}))
    assert newest == newer == pytest.approx(355, abs=4)


def test_a_short_history_gets_a_range_that_holds_a_trend_or_a_season():
    rows = seasonal(150 + 365)
    model = fw.fit(rows[:150], "y", models=["additive"], folds=3, test_size=0.2, diagnose=False).model
    (low, high), y = model.predict_interval(rows).T, rows["y"].to_numpy()
    assert np.mean(((low <= y) & (y <= high))[150:]) > 0.8
    assert (high - low)[:150].mean() < 15


@pytest.fixture(scope="module")
def passengers(data):
    rows = pl.read_csv(data / "series.csv", try_parse_dates=True).filter(series="AirPassengers")
    return rows.select("date", y="value")


def test_the_latest_rows_are_in_the_model(passengers):
    past, future = passengers[:-12], passengers[-12:]
    study = fw.fit(past, "y", time="date", test_size=0.16, diagnose=False)
    (low, high), y = study.model.predict_interval(future).T, future["y"].to_numpy()
    # Last year's values err by 51.
    assert rmse(study.model, future) < 25
    assert np.count_nonzero((low <= y) & (y <= high)) >= 9
    assert "each forecasting 12 months" in str(study.summary())


def monthly(y, start=date(2010, 1, 1)):
    return pl.DataFrame({"date": pl.date_range(start, date(2040, 1, 1), "1mo", eager=True)[: len(y)], "y": y})


def growing(count):
    """Midway between equal steps and equal shares."""
    month = np.arange(count)
    level = 10 + 0.1 * month + np.cos(month * np.pi / 6) + np.random.default_rng(0).normal(0, 0.3, count)
    return monthly(level**2)


def test_the_mean_of_two_scales_is_saved_explained_and_written_as_sql(tmp_path):
    rows = growing(96).with_columns(x=np.random.default_rng(1).normal(size=96))
    past, future = rows[:84], rows[84:]
    study = fw.fit(past, "y", time="date", test=future, diagnose=False)
    assert study.summary()["choice"]["model"] == "mean"
    study.model.save(tmp_path)
    predicted = fw.load(tmp_path).predict(rows)
    halves = (
        fw.fit(past, "y", time="date", test=future, models=["additive"], pairs=0, loss=loss, diagnose=False)
        for loss in ("squared", "poisson")
    )
    assert predicted == pytest.approx(np.mean([each.model.predict(rows) for each in halves], axis=0))
    assert study.model.explain(rows).sum_horizontal().to_numpy() == pytest.approx(predicted)
    assert on_sqlite(study.model.to_sql("data"), rows)["prediction"].to_numpy() == pytest.approx(predicted)
    # The months' cosine has a height of 1, on a level of about 14 that is then squared.
    months = study.effects.filter(part="month")["effect"]
    assert months.max() - months.min() == pytest.approx(15**2 - 13**2, rel=0.15)


def test_a_negative_target_is_forecast_on_its_own_scale():
    rows = growing(72).with_columns(pl.col("y") - 150)
    summary = fw.fit(rows[:60], "y", time="date", test=rows[60:], diagnose=False).summary()
    assert "mean" not in [each["model"] for each in summary["candidates"]]
    assert summary["test"]["rmse"]["value"] < summary["baseline"]["rmse"]


def test_a_launch_from_zero_is_not_taken_to_grow_by_shares():
    rows = monthly(np.maximum(np.arange(72.0) - 40, 0))
    model = fw.fit(rows[:60], "y", time="date", test=rows[60:], diagnose=False).model
    assert rmse(model, rows[60:]) < 3


def test_the_baseline_is_the_best_forecast_that_was_possible():
    y = np.tile(np.random.default_rng(0).normal(50, 10, 12), 6) + np.random.default_rng(1).normal(size=72)
    study = fw.fit(monthly(y), "y", time="date", models=["ridge"], folds=3, diagnose=False)
    # Three outer folds of a year each, which repeat the year before them.
    assert study.summary()["baseline"]["rmse"] == pytest.approx(np.sqrt(np.mean((y[36:] - y[24:-12]) ** 2)))
    assert "repeating last year" in str(study)


def test_a_naive_forecast_can_be_the_choice():
    y = np.repeat(np.random.default_rng(0).normal(50, 10, 10), 12)
    # The level jumps in each December, and then stays for the year that a fold forecasts.
    rows = monthly(np.append(y[1:], y[-1]))
    study = fw.fit(rows[:108], "y", time="date", test=rows[108:], readable=True, diagnose=False)
    assert study.summary()["choice"]["model"] == "last-value"
    assert study.model.predict(rows[108:]) == pytest.approx(y[-1])


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (monthly(np.zeros(61))["date"].dt.month_end(), ["2015-02-28", "2015-03-31", "2015-04-30"]),
        ([day for day in days(86) if day.weekday() < 5], ["2015-03-30", "2015-03-31", "2015-04-01"]),
        (list(range(1960, 2020)), ["2020", "2021", "2022"]),
    ],
)
def test_ahead_makes_the_times_and_ranges_that_widen(times, following, tmp_path, capsys):
    y = 100 + np.random.default_rng(0).normal(1, 1, len(times)).cumsum()
    rows = pl.DataFrame({"when": times, "y": y})
    study = fw.fit(rows, "y", time="when", models=["additive"], test_size=0.2, diagnose=False)
    study.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "tested forecasts" in page and "What comes next" in page
    assert main(["predict", str(tmp_path), "--ahead", "24", "--interval", "0.9"]) == 0
    ahead = pl.read_csv(capsys.readouterr().out.encode(), schema_overrides={"when": pl.String})
    assert ahead["when"][:3].to_list() == following
    assert (np.diff(ahead["high"] - ahead["low"]) > 0).all()
    assert ahead["prediction"][0] == pytest.approx(y[-1], abs=3)


def test_ahead_names_what_it_lacks(tmp_path, capsys):
    fw.fit(seasonal(200), "y", time="date", models=["ridge"], diagnose=False).model.save(tmp_path)
    for words, said in ((["--ahead", "3"], "also needs 'x'"), ([], "--ahead")):
        assert main(["predict", str(tmp_path), *words]) == 2
        assert said in capsys.readouterr().err


@pytest.mark.parametrize("refit_all", [True, False])
def test_an_ensemble_has_seen_the_latest_training_rows(refit_all):
    y = np.where(np.arange(330) < 220, 10.0, 20.0) + np.random.default_rng(0).normal(0, 0.3, 330)
    rows = pl.DataFrame({"date": days(330), "y": y})
    options = {"time": "date", "models": "additive", "folds": 3, "diagnose": False, "refit_all": refit_all}
    assert rmse(fw.fit(rows[:300], "y", ensemble=True, **options).model, rows[230:238]) < 1.5
