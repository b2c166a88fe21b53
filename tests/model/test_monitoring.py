"""Whether a fitted model is still good: `drift`, the notices of `predict`, and `compare --on`."""

import json
import warnings
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import foldwise as fw
from foldwise.cli import main

QUICK = {"models": "ols", "degree": 1, "folds": 5, "diagnose": False, "jobs": 1}
LOGISTIC = QUICK | {"models": "logistic"}

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def loans(n, seed, log_odds=0.0):
    """About 28% are bad. A rise of 0.3 in the log-odds adds 5 points."""
    random = np.random.default_rng(seed)
    age, amount = random.integers(18, 69, n).astype(float), random.lognormal(7, 0.5, n)
    chance = expit(-1.15 + log_odds - 0.04 * (age - 43) + 1.6 * (np.log(amount) - 7))
    home, status = random.choice(["own", "rent"], n), np.where(random.random(n) < chance, "bad", "good")
    return pl.DataFrame({"age": age, "amount": amount, "home": home, "status": status})


def days(start, stop, seed, level_sd=0.0):
    """A trend and a season, the second of which the temperature follows. The level changes every 60 days."""
    random, day = np.random.default_rng(seed), np.arange(start, stop)
    season = np.cos(2 * np.pi * day / 365.25)
    temperature = 10 - 12 * season + random.normal(0, 2, len(day))
    level = random.normal(0, level_sd, stop // 60 + 1)[day // 60]
    y = 200 + 0.2 * day - 3 * temperature + level + random.normal(0, 3, len(day))
    dates = [date(2020, 1, 1) + timedelta(int(each)) for each in day]
    return pl.DataFrame({"date": dates, "day": day, "temperature": temperature, "y": y})


def policies(n, seed):
    random = np.random.default_rng(seed)
    risk, years = random.normal(size=n), random.uniform(0.1, 0.99, n)
    return pl.DataFrame({"risk": risk, "years": years, "claims": random.poisson(years * np.exp(risk / 2))})


def notices(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(rows)
    return [str(each.message) for each in caught]


@pytest.fixture
def command(tmp_path):
    """The exit code of a command on a saved model and some rows."""

    def run(name, model, rows, *options):
        model.save(tmp_path / "model.json")
        rows.write_csv(tmp_path / "rows.csv")
        return main([name, str(tmp_path / "model.json"), str(tmp_path / "rows.csv"), *options])

    return run


@pytest.fixture(scope="module")
def lender():
    return fw.fit(loans(4500, 0), "status", positive="bad", **LOGISTIC).model


@pytest.fixture(scope="module")
def insurer():
    return fw.fit(policies(1000, 0), "claims", exposure="years", **QUICK).model


def test_more_bad_loans_are_drift_and_both_figures_are_given(lender, command, capsys):
    rows = loans(900, 1, log_odds=0.35)
    drift = lender.drift(rows)
    (outcome,) = drift.outcomes
    assert outcome.observed == pytest.approx((rows["status"] == "bad").mean())
    assert outcome.expected == pytest.approx(lender.predict_proba(rows)[:, 0].mean())
    assert drift.miscalibrated and not drift.shifted
    assert command("drift", lender, rows, "--fail") == 1
    printed = " ".join(capsys.readouterr().out.split())
    assert f"{outcome.observed:.1%} of the rows are 'bad', where {outcome.expected:.1%}" in printed


def test_the_ordinary_range_is_that_of_a_two_sample_test(lender):
    rows = loans(1500, 1)
    chance = lender.predict_proba(rows)[:, 0]
    error = np.sqrt(np.mean(chance * (1 - chance)) * (1 / 1500 + 1 / lender.reference.n_rows))
    (outcome,) = lender.drift(rows).outcomes
    assert (outcome.high - outcome.low) / 2 == pytest.approx(2.326 * error, rel=0.05)


def test_ordinary_batches_pass_and_five_points_are_caught(lender):
    assert sum(lender.drift(loans(1500, seed)).drifted for seed in range(1, 41)) <= 2
    assert sum(lender.drift(loans(1500, seed, log_odds=0.3)).drifted for seed in range(1, 41)) >= 32


def test_each_of_several_classes_is_set_against_its_prediction():
    def votes(n, seed, shares):
        random = np.random.default_rng(seed)
        return {"x": random.normal(size=n), "vote": random.choice(["a", "b", "c"], n, p=shares)}

    model = fw.fit(votes(2000, 0, [0.4, 0.3, 0.3]), "vote", **LOGISTIC).model
    outcomes = model.drift(votes(1000, 1, [0.4, 0.4, 0.2])).outcomes
    assert {each.label: each.drifted for each in outcomes} == {"a": False, "b": True, "c": True}


def test_a_model_of_the_median_is_not_blamed_for_missing_the_mean():
    def costs(seed):
        x, noise = np.random.default_rng(seed).normal(size=(2, 2000))
        return {"x": x, "cost": np.exp(x / 2 + 0.7 * noise)}

    model = fw.fit(costs(0), "cost", log_target=True, metric="mae", **QUICK).model
    (outcome,) = model.drift(costs(1)).outcomes
    assert outcome.observed > 1.2 * outcome.expected
    assert outcome.low < outcome.observed < outcome.high


@pytest.mark.parametrize(("clock", "time"), [("date", "date"), ("date", None), ("day", "day")])
def test_time_passing_and_a_known_season_are_no_drift_but_a_new_level_is(clock, time, command):
    study = fw.fit(days(0, 1096, 0), "y", features=[clock, "temperature"], time=time, refit_all=True, **QUICK)
    march, year = days(1155, 1186, 1), days(1096, 1461, 2)
    assert "drift" not in [finding["code"] for finding in study.summary()["findings"]]
    for rows in (march, year, march.drop("y")):
        assert command("drift", study.model, rows, "--fail") == 0
        assert command("predict", study.model, rows, "--strict") == 0
    assert not notices(study.model, march)
    assert study.model.drift(march.with_columns(pl.col("y") + 10)).miscalibrated


def test_a_forecast_may_miss_by_as_much_as_its_forward_folds_did(tmp_path):
    options = {"features": ["day", "temperature"], "time": "day", "refit_all": True} | QUICK | {"folds": 10}
    fw.fit(days(0, 1200, 0, level_sd=5), "y", **options).model.save(tmp_path)
    model, later = fw.load(tmp_path), days(1200, 1260, 1)
    assert not model.drift(later.with_columns(pl.col("y") + 6)).drifted
    far = model.drift(later.with_columns(pl.col("y") + 50))
    assert far.miscalibrated and far.score_worsened


def test_an_exposure_in_days_for_years_fails_both_gates(insurer, command):
    rows = policies(300, 1).drop("claims")
    in_days, rates = (rows.with_columns(years=years) for years in (pl.col("years") * 365, 1.0))
    for name, gate in (("predict", "--strict"), ("drift", "--fail")):
        assert [command(name, insurer, each, gate) for each in (rows, in_days)] == [0, 1]
    assert insurer.drift(in_days).shifted[0].effect > 5
    assert not [notice for notice in notices(insurer, rates) if "'years'" in notice]


def test_a_released_model_is_set_against_its_predictions_too():
    folder = Path(__file__).parents[1] / "fixtures" / "format-2"
    model, rows = fw.load(folder / "exposure.json"), pl.read_csv(folder / "rows.csv")
    rows = pl.concat([rows.filter(pl.col("income") < 100)] * 20)
    rows = rows.with_columns(claims=np.random.default_rng(0).poisson(model.predict(rows)))
    (outcome,) = model.drift(rows).outcomes
    assert outcome.low < outcome.observed < outcome.high
    assert model.drift(rows.with_columns(pl.col("years") * 365)).miscalibrated


@pytest.mark.parametrize(("age", "copies"), [(67.0, 1), (19.0, 1), (67.0, 50)])
def test_a_what_if_file_of_ordinary_values_passes_strict(lender, command, age, copies):
    for amounts in (np.linspace(500, 2500, 9), np.linspace(2200, 3000, 9), np.linspace(350, 500, 9)):
        rows = pl.DataFrame({"amount": amounts.repeat(copies)}).with_columns(age=age, home=pl.lit("own"))
        assert command("predict", lender, rows, "--strict") == 0
    assert command("predict", lender, rows.with_columns(pl.col("amount") / 1000), "--strict") == 1


@pytest.mark.parametrize("name", ["amount", "home"])
def test_new_gaps_are_told_once(lender, name):
    rows = loans(200, 0).with_columns(pl.when(pl.int_range(200) >= 7).then(name))
    (notice,) = (each for each in notices(lender, rows) if repr(name) in each and "range" not in each)
    assert "missing in 7 rows of 200, against 0% in training" in notice


def test_gaps_are_not_told_where_they_are_usual_or_the_column_is_unused():
    def table(seed):
        x, unused, noise = np.random.default_rng(seed).uniform(size=(3, 400))
        return pl.DataFrame(
            {"x": np.where(noise < 0.1, np.nan, x), "unused": unused, "y": x + (noise >= 0.1) * noise}
        )

    model = fw.fit(table(0), "y", **QUICK | {"models": "lasso"}).model
    assert not model.explain(table(0))["unused"].abs().max()
    rows = table(1).with_columns(pl.when(pl.int_range(400) >= 40).then("unused"))
    assert not [notice for notice in notices(model, rows) if "missing" in notice]


@pytest.mark.parametrize(("count", "words"), [(300, "and 295 more"), (10_050, "over 10,000 categories")])
def test_new_categories_are_counted_rightly(lender, count, words):
    rows = loans(count, 1).with_columns(home=pl.format("town {}", pl.int_range(count)))
    (notice,) = (each for each in notices(lender, rows) if "'home'" in each)
    assert words in notice and f"{count:,} rows" in notice and "…" not in notice
    assert "more" not in lender.drift(rows).shifted[0].message


def test_a_comparison_on_new_rows_is_the_difference_of_the_scores(lender, tmp_path, capsys):
    weaker = fw.fit(loans(1000, 2), "status", positive="good", drop="amount", **LOGISTIC)
    rows = loans(800, 3).with_columns(pl.when(pl.int_range(800) >= 10).then("status"))
    known = rows.drop_nulls()
    a, b = (
        fw.score(known["status"], score=each.predict_proba(known)[:, 0], positive="bad")
        for each in (lender, weaker.model)
    )
    found = fw.compare(lender, weaker, on=rows)
    for name in ("log-loss", "auc", "recall"):
        assert found[name].value == pytest.approx(b[name].value - a[name].value)
    assert found.n_rows == 790 and found.sentence().startswith("Run A is better")

    lender.save(tmp_path / "a")
    weaker.model.save(tmp_path / "b")
    rows.write_csv(tmp_path / "new.csv", separator=";")
    paths = [str(tmp_path / name) for name in ("a", "b", "new.csv")]
    assert main(["compare", *paths[:2], "--on", paths[2], "--separator", ";", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["sentence"] == found.sentence()
    assert printed.err.count("went unscored") == 1


def test_a_comparison_needs_one_target_and_rows_that_hold_it(lender, insurer):
    rows = loans(50, 1).hstack(policies(50, 1))
    for other, on, words in (
        (insurer, rows, "different things"),
        (lender, rows.drop("status"), "hold the target 'status'"),
        (lender, None, "keeps no test rows"),
    ):
        with pytest.raises(fw.FoldwiseError, match=words):
            fw.compare(lender, other, on=on)


@pytest.mark.parametrize("group", [None, "branch"])
def test_the_positive_class_does_not_change_the_split(group):
    rows = loans(403, 0).with_columns(branch=pl.int_range(403) // 3)
    a, b = (
        fw.fit(rows, "status", positive=label, group=group, test_size=0.2, **LOGISTIC)
        for label in (None, "good")
    )
    assert a.held_out.select("row", "part", "fold").equals(b.held_out.select("row", "part", "fold"))
    assert fw.compare(a, b)["log-loss"].value == pytest.approx(0, abs=1e-6)
