"""What a report says of single predictions, against the model that it describes."""

import re

import numpy as np
import polars as pl
import pytest

import foldwise as fw

# Without the refit, the saved model is the one that predicted the test rows.
QUICK = {"refit_all": False, "folds": 3, "test_size": 0.25, "diagnose": False, "jobs": 1}


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    """Prices whose effects multiply, with a few huge houses, a whole number and a date."""
    random, n = np.random.default_rng(0), 1200
    area = np.append(random.uniform(500, 3000, n - 6), np.linspace(6000, 9000, 6))
    minute, day = random.integers(0, 60, n), random.integers(0, 300, n)
    log_price = 11 + np.minimum(area, 3000) / 2000 + np.sin(minute / 9) / 4 + day / 900 + (day % 7 == 1) / 2
    table = pl.DataFrame(
        {
            "area": area,
            "minute": minute,
            "sold": np.datetime64("2021-01-01") + day,
            "price": np.exp(log_price + random.normal(0, 0.1, n)),
        }
    )
    study = fw.fit(table, target="price", models="additive", degree=1, **QUICK)
    assert study.summary()["choice"]["loss"] == "poisson"
    study.save(folder := tmp_path_factory.mktemp("run"))
    charts = {
        each.get_suptitle().removeprefix("The effect of "): each.axes[0] for each in study.figures().values()
    }
    return table, study, (folder / "report.html").read_text("utf-8"), charts


def number(text):
    return float(text.replace(",", ""))


def test_a_curve_is_the_models_prediction_for_the_average_row(houses):
    table, study, page, charts = houses
    area, shown = charts["area"].lines[-1].get_data()
    parts = study.model.explain(table.head(1).drop("area").join(pl.DataFrame({"area": area}), how="cross"))
    assert shown == pytest.approx(np.exp(parts["baseline"] + parts["area"]).to_numpy())
    stated = re.search(r"the predicted price is ([\d,]+)\.", page)[1]
    assert number(stated) == pytest.approx(np.exp(parts["baseline"][0]), rel=0.005)
    assert charts["area"].get_ylabel() == "predicted price" and len(charts["area"].get_yticks()) >= 3


def test_a_thin_tail_is_told_and_not_drawn(houses):
    table, _, page, charts = houses
    assert table["area"].quantile(0.98) < charts["area"].get_xlim()[1] < 3300
    assert re.search(r"beyond 2,9\d\d, and are left off. At [6-9],\d00, the prediction is [\d,]+", page)
    assert page.count("left off") == 1


def test_the_ranges_are_those_that_predict_gives(houses):
    table, study, page, _ = houses
    cells = r"A (?:low|middling|high) one</td><td>([\d,]+)</td><td>([\d,]+) to ([\d,]+)<"
    shown = np.array([list(map(number, row)) for row in re.findall(cells, page)])
    tested = study.held_out.filter(part="test").sort("prediction")
    rows = tested[[round(share * (len(tested) - 1)) for share in (0.1, 0.5, 0.9)]]
    ends = np.asarray(study.model.predict_interval(table[rows["row"]], 0.9))
    assert shown == pytest.approx(np.column_stack([rows["prediction"], ends]), rel=0.005)


def test_labels_are_in_a_users_words(houses):
    _, study, page, charts = houses
    words = re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S)
    assert not re.search(r"\bmultiple\b|poisson loss|Per unit", words)
    assert all(float(value).is_integer() for value in study.effects.filter(column="minute")["value"])
    assert all(
        re.fullmatch(r"2021-\d\d", each.get_text()) for each in charts["sold (year)"].get_xticklabels()
    )
    days = {
        each.get_text()[:3]: each.get_position()[1] for each in charts["sold (weekday)"].get_yticklabels()
    }
    assert list(days) == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert charts["sold (weekday)"].lines[-1].get_xdata().argmax() == days["Sat"]


def test_the_curves_of_many_classes_are_the_models_chances():
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 400)
    table = pl.DataFrame(
        {"x": x, "kind": np.array(["c", "a", "b"])[np.digitize(x + random.normal(size=400), [-1, 1])]}
    )
    study = fw.fit(table, target="kind", models="logistic-l2", degree=1, **QUICK)
    lines = study.figures()["effect-1"].axes[0].lines
    chances = np.asarray(study.model.predict_proba(pl.DataFrame({"x": lines[0].get_xdata()})))
    for at, label in enumerate("abc"):
        (line,) = (each for each in lines if each.get_label() == label)
        assert line.get_ydata() == pytest.approx(chances[:, at])
