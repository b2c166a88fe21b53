"""`increasing` and `decreasing`."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import foldwise as fw

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")
QUICK = {"diagnose": False, "folds": 3, "test_size": 0.2, "jobs": 1, "rule": "min"}
SIGNS = {"up": 1, "down": -1}
STATED = {"increasing": "up", "decreasing": "down"}


def contrary(seed, kind="number", n=500):
    """The directions hold on average. Waves and products with other columns break them in places."""
    random = np.random.default_rng(seed)
    up, down, free, other = random.uniform(-2, 2, (4, n))
    down, level = np.exp(down), random.choice(list("abc"), n)
    score = up + np.sin(4 * up) - np.log(down) * (1 + 2 * free) + 2 * up * (level == "a") - up + free * other
    y = {
        "number": score + random.normal(0, 0.3, n),
        "count": random.poisson(np.exp(score / 3)),
        "amount": np.exp(score / 3 + random.normal(0, 0.1, n)),
        "class": (random.random(n) < expit(2 * score)).astype(int),
    }[kind]
    up[random.random(n) < 0.1] = np.nan
    columns = {"up": up, "down": down, "free": free, "other": other, "level": level, "y": y}
    return pl.DataFrame(columns, nan_to_null=True)


def worst_step(predict, table, column):
    """The least change in a prediction, the stated way, as rows sweep far beyond both ends of the range."""
    grid = np.concatenate([[-1e4, -9], np.linspace(-2.5, 8, 150), [30, 1e4]])
    rows = table.drop("y").head(40).with_columns(level=pl.Series(["a", "b", "c", "new", None] * 8))
    swept = rows[np.arange(40).repeat(len(grid))].with_columns(pl.Series(column, np.tile(grid, 40)))
    predictions = predict(swept).reshape(40, -1)
    return (SIGNS[column] * np.diff(predictions) / np.maximum(np.abs(predictions[:, 1:]), 1)).min()


def predictor(model):
    return (lambda rows: model.predict_proba(rows)[:, 1]) if model.classes else model.predict


CASES = [
    ("number", {"models": "additive"}),
    ("number", {"models": "boosting"}),
    ("class", {"models": "boosting", "ensemble": True}),
    ("count", {"loss": "poisson", "models": "boosting"}),
    ("amount", {"log_target": True, "force": "up,down"}),
    ("class", {"bands": 8}),
]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)), ids=map(str, CASES))
def test_no_row_breaks_a_direction(seed, case):
    table = contrary(seed, case[0])
    model = fw.fit(table, "y", **QUICK, **STATED, **case[1]).model
    for column in SIGNS:
        assert worst_step(predictor(model), table, column) > -1e-12
    assert np.ptp(model.explain(table)["down"].to_numpy()) > 0.5


def test_without_directions_rows_do_break_them():
    table = contrary(0)
    model = fw.fit(table, "y", **QUICK, models="additive").model
    assert max(worst_step(model.predict, table, column) for column in SIGNS) < -0.05


@pytest.mark.parametrize("seed", range(8))
def test_the_estimators_obey_too(seed):
    table = contrary(seed, ["number", "class"][seed % 2], n=[60, 900][seed // 4])
    kind = [fw.AdditiveRegressor, fw.AdditiveClassifier][seed % 2]
    model = kind(increasing=["up"], decreasing=[1]).fit(table.drop("y"), table["y"])
    predict = model.decision_function if seed % 2 else model.predict
    assert model.converged_ and min(worst_step(predict, table, column) for column in SIGNS) > -1e-12
    assert not SIGNS.keys() & {name for pair in model.pairs_ for name in pair}


def test_a_curve_is_the_isotonic_regression_and_its_gap_is_free():
    x, y = np.repeat([0, 1, 2, 3, 4, np.nan], 500)[:, None], np.repeat([0.0, 3, 1, 2, 6, -5], 500)
    found = fw.AdditiveRegressor(increasing=[0]).fit(x, y).predict(x[::500])
    np.testing.assert_allclose(found, [0, 2, 2, 2, 6, -5], atol=0.03)


def test_the_other_columns_adjust_to_a_direction():
    """Flattening the first curve afterwards would leave the second with a slope of 2."""
    random = np.random.default_rng(0)
    first = random.normal(size=2_000)
    X = np.column_stack([first, first + random.normal(size=2_000)])
    model = fw.AdditiveRegressor(pairs=0, increasing=[0]).fit(X, X @ [-2, 2] + random.normal(size=2_000))
    here, beside, above = model.predict([[0, -1], [1, -1], [0, 1]])
    assert beside == here and (above - here) / 2 == pytest.approx(1, abs=0.15)


def test_a_rare_value_cannot_point_the_wrong_way():
    """By chance, none of the few delinquent borrowers defaulted."""
    random = np.random.default_rng(0)
    late, score = np.repeat([0, 1, 2], [3_000, 50, 9]), random.normal(size=3_059)
    bad = (random.random(len(late)) < expit(score - 2.5)) & (late == 0)
    table, rows = {"late": late, "score": score, "bad": bad}, {"late": [0, 1, 2], "score": [0.0] * 3}
    options = QUICK | {"models": "additive", "pairs": 0}
    free = fw.fit(table, "bad", **options).model.predict_proba(rows)[:, 1]
    model = fw.fit(table, "bad", **options, increasing="late").model
    assert free[0] > free[1] > free[2] and np.ptp(model.predict_proba(rows)[:, 1]) == 0
    assert not model.explain(rows)["late"].to_numpy().any()


def test_special_codes_are_free():
    random = np.random.default_rng(0)
    months = random.choice([-9, -8, *range(40)], 900, p=[0.1, 0.1, *[0.02] * 40])
    y = np.select([months == -9, months == -8], [7, -3], months / 10) + random.normal(0, 0.2, 900)
    model = fw.fit({"months": months, "y": y}, "y", **QUICK, increasing="months").model
    np.testing.assert_allclose(model.predict({"months": [-9, -8, 10, 30]}), [7, -3, 1, 3], atol=0.2)


def test_whole_numbers_with_a_direction_are_no_codes():
    store = np.tile(np.arange(60), 10)
    y = store / 10 + 3 * (store % 2) + np.random.default_rng(0).normal(0, 0.1, 600)
    model = fw.fit({"store": store, "y": y}, "y", **QUICK, increasing="store").model
    assert np.diff(model.predict({"store": np.arange(-2, 62, 0.5)})).min() > -1e-12


def test_a_year_with_a_direction_may_still_bend():
    year = np.tile(np.arange(2000, 2020), 30)
    model = fw.AdditiveRegressor(increasing=["year"]).fit(pl.DataFrame({"year": year}), (year > 2015) * 1.0)
    np.testing.assert_allclose(
        model.predict(pl.DataFrame({"year": [2000, 2015, 2016]})), [0, 0, 1], atol=0.02
    )


def plain(n=400):
    random = np.random.default_rng(1)
    a, b, c = random.normal(size=(3, n))
    level = random.choice(list("xyz"), n)
    day = np.datetime64("2020-01-01") + random.integers(900, size=n)
    return {"a": a, "b": b, "c": c, "level": level, "day": day, "y": a - b + random.normal(size=n)}


def test_the_verdict_gives_the_cost_and_names_what_the_data_dispute():
    study = fw.fit(plain(), "y", **QUICK | {"folds": 10}, readable=True, increasing="a,b,c")
    found, said = study.summary()["directions"], " ".join(str(study).split())
    # The noise has a variance of 1, and so has the effect that was forbidden.
    assert found["disputed"] == ["b"] and found["gain"]["low"] < -1 < found["gain"]["high"] < -0.4
    assert "raise the" in said and "clearly disagree about b." in said


def test_true_directions_cost_little_and_are_not_disputed():
    study = fw.fit(plain(), "y", **QUICK, readable=True, increasing="a,c", decreasing="b")
    found = study.summary()["directions"]
    assert (found["increasing"], found["decreasing"], found["disputed"]) == (["a", "c"], ["b"], [])
    assert abs(found["gain"]["value"]) < 0.02 and "disagree" not in str(study)
    assert set(study.candidates["model"]) == {"baseline", "additive", "boosting"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"increasing": "level"}, "plain number.*'level'"),
        ({"increasing": "day"}, "plain number.*'day'"),
        ({"increasing": "y"}, "Only an input.*'y'"),
        ({"increasing": "levle"}, "Did you mean 'level'"),
        ({"increasing": "a", "decreasing": "a"}, "both increasing and decreasing"),
        ({"increasing": "a", "target": "level"}, "more than two classes"),
        ({"increasing": "a", "models": "additive,lasso"}, "'lasso' cannot obey --increasing"),
        ({"decreasing": "a", "models": [fw.Candidate(fw.Ridge())]}, "'Ridge' cannot obey --decreasing"),
        ({"increasing": "a", "degree": 2}, "--increasing cannot go with --degree"),
        ({"increasing": "a", "folds": "loo"}, "Give a number of folds"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(fw.FoldwiseError, match=words):
        fw.fit(plain(), **{"target": "y"} | options)


@pytest.mark.parametrize(("named", "words"), [(["level"], "plain number"), (["bb"], "'b'"), ([7], "'a'")])
def test_an_estimator_refuses_what_is_not_one_of_its_numbers(named, words):
    table = pl.DataFrame(plain())
    with pytest.raises(fw.FoldwiseError, match=words):
        fw.AdditiveRegressor(increasing=named).fit(table.drop("y"), table["y"])
