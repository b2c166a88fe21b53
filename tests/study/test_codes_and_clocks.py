"""Missing codes and times of day, from a table to a saved model."""

import warnings

import numpy as np
import polars as pl
import pytest
from shops import QUICK

import foldwise as fw
from foldwise.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
N = 1000
BY_CODE = {-7: 5, -8: 60, -9: 25}


def fit(data, **options):
    return fw.fit(data, **QUICK | {"target": "y"} | options)


def months(seed=0, coded=0.05):
    random = np.random.default_rng(seed)
    x = random.choice([*BY_CODE, *range(81)], N, p=[coded] * 3 + [(1 - 3 * coded) / 81] * 81)
    y = [BY_CODE.get(each, 50 - each / 2) for each in x] + random.normal(size=N)
    return pl.DataFrame({"months": x, "y": y})


def clock(minutes):
    return [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]


@pytest.fixture(scope="module", params=["ols", "additive", "boosting"])
def coded(request):
    return fit(months(), models=request.param)


def test_codes_do_not_bend_the_curve(coded, tmp_path):
    coded.model.save(tmp_path)
    model, rows = fw.load(tmp_path), {"months": [0, 1, 80, *BY_CODE]}
    assert model.predict(rows) == pytest.approx([50, 49.5, 10, *BY_CODE.values()], abs=0.5)
    assert np.sum(model.explain(rows).to_numpy(), axis=1) == pytest.approx(model.predict(rows))


def test_the_effects_of_codes_are_shown_against_real_numbers(coded):
    effect = dict(coded.effects.select("value", "effect").iter_rows())
    contrasts = [effect[str(code)] - effect["a number"] for code in BY_CODE]
    assert contrasts == pytest.approx([level - 30 for level in BY_CODE.values()], abs=2)


def test_codes_are_gaps_to_drift_and_lie_in_no_range(coded):
    with warnings.catch_warnings(action="error"):
        coded.model.predict({"months": list(BY_CODE)})
    assert "No drift" in str(coded.model.drift(months(1)))
    assert "'months': missing in 46%" in str(coded.model.drift(months(1, coded=0.15)))


def test_score_leaves_out_a_coded_truth(tmp_path, capsys):
    pl.DataFrame({"y": [*range(40), -200, -200], "p": np.arange(42) + 0.5}).write_csv(tmp_path / "t.csv")
    main(["score", str(tmp_path / "t.csv"), "--truth", "y", "--predicted", "p"])
    assert "RMSE is 0.5" in capsys.readouterr().out


def test_an_estimator_gives_each_code_its_effect():
    rows = months()
    estimator = fw.AdditiveRegressor().fit(rows[["months"]], rows["y"])
    predicted = estimator.predict(pl.DataFrame({"months": [0, *BY_CODE]}))
    assert predicted == pytest.approx([50, *BY_CODE.values()], abs=0.5)


def test_a_code_in_the_target_is_a_missing_value():
    rows = months(coded=0).with_columns(y=pl.when(pl.int_range(N) % 10 > 0).then("y").otherwise(-200))
    assert fit(rows, models="ols").summary()["test"]["rmse"]["value"] < 1.2
    assert fit(rows, models="ols", numbers="y").summary()["test"]["rmse"]["value"] > 30


@pytest.mark.parametrize("phase", [0, 1])
def test_a_time_of_day_gets_a_curve_that_joins_at_midnight(tmp_path, phase):
    random = np.random.default_rng(0)
    minutes = random.integers(1440, size=N)
    y = 20 * np.sin(2 * np.pi * minutes / 1440 + phase) + random.normal(size=N)
    study = fit({"time": clock(minutes), "y": y}, models="additive")
    assert study.summary()["test"]["rmse"]["value"] < 1.15
    study.model.save(tmp_path)
    before, midnight, after = fw.load(tmp_path).predict({"time": ["11:59 PM", "00:00", "00:01"]})
    assert midnight == pytest.approx(20 * np.sin(phase), abs=0.5)
    assert midnight - before == pytest.approx(after - midnight, abs=0.05)
