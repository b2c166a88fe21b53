from pathlib import Path

import numpy as np
import polars as pl
import pytest
from handmade import handmade, line, member
from scipy.special import logit

import foldwise as fw
from foldwise.core.columns import Column
from foldwise.model import explanation
from foldwise.model.terms.indicators import Indicators
from foldwise.model.terms.product import Product
from foldwise.objectives.links import LOG

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"
ROWS = RELEASED / "rows.csv"
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def sums(table):
    return table.to_numpy().sum(axis=1)


@pytest.mark.parametrize(("levels", "coef"), [((1, 2), [2, -1]), ((0, 1), [1, 3]), ((0, 1, 2), [5, 7, 4])])
def test_a_category_has_one_effect_whichever_level_is_the_reference(levels, coef):
    """The log-odds are -1.5 + 0.5x + (a: 0, b: 2, c: -1)."""
    training = {"x": [0.0, 1, 2, 3], "level": list("aabc")}
    terms = [line(0, 1.5), Indicators(0, levels, tuple((0.5, 0.25, 0.25)[level] for level in levels))]
    model = handmade(training, member(terms, [0.5, *coef], -0.5), classes=("no", "yes"))
    parts = model.explain(training)
    assert parts.row(2, named=True) == {"baseline": -0.5, "x": 0.25, "level": 1.75}
    assert parts["level"].to_list() == [-0.25, -0.25, 1.75, -1.25]
    assert model.predict_proba(training)[2, 1] == pytest.approx(0.817574, abs=1e-6)


def test_a_fitted_baseline_is_the_mean_score_of_the_training_rows():
    x, level = np.tile([0, 1, 2, 3], 6), np.tile(list("aabc"), 6)
    table = {"x": x, "level": level, "y": -1.5 + 0.5 * x + np.tile([0, 0, 2, -1], 6)}
    model = fw.fit(table, "y", models="ols", degree=1, test=table, folds=3, diagnose=False).model
    assert model.explain(table).row(2) == pytest.approx((-0.5, 0.25, 1.75))


@pytest.mark.parametrize(("name", "link"), [("products", np.asarray), ("log-target-ensemble", np.log)])
def test_a_row_adds_up_to_the_score(name, link, monkeypatch):
    monkeypatch.setattr(explanation, "PIECE_ROWS", 7)
    model = fw.load(RELEASED / f"{name}.json")
    parts = model.explain(ROWS)
    assert parts.columns == ["baseline", *model.columns]
    np.testing.assert_allclose(sums(parts), link(model.predict(ROWS)), 1e-11)


def test_above_two_classes_it_is_the_predicted_classes_centred_logit():
    model = fw.load(RELEASED / "three-classes.json")
    logs = np.log(model.predict_proba(ROWS))
    np.testing.assert_allclose(sums(model.explain(ROWS)), logs.max(axis=1) - logs.mean(axis=1), 1e-9)


def test_an_ensemble_of_classifiers_gives_its_members_mean_log_odds():
    members = member([line()], [1], 0), member([line()], [3], 2)
    model = handmade({"x": [0.0, 1]}, *members, classes=("no", "yes"))
    assert model.explain({"x": [1]}).row(0) == (1, 2)
    assert logit(model.predict_proba({"x": [1]})[0, 1]) < 3


def test_half_of_a_pair_goes_to_each_of_its_columns():
    pair = Product((*line(0).factors, *line(1).factors))
    model = handmade({"a": [0.0, 9], "baseline": [0.0, 9]}, member([line(0), pair], [1, 2], 7))
    assert model.explain({"a": [3], "baseline": [5]}).to_dicts() == [
        {"baseline": 7, "a": 18, "baseline_input": 15}
    ]


def test_it_comes_before_the_floor_and_the_ceiling():
    floored = handmade({"x": [0.0, 1]}, member([line()], [1], 0), floor=True)
    assert (floored.predict({"x": [-4]})[0], floored.explain({"x": [-4]})["x"][0]) == (0, -4)
    bounded = handmade({"x": [0.0, 1]}, member([line()], [1], 0), link=LOG, ceiling=2.0)
    assert (bounded.predict({"x": [50]})[0], bounded.explain({"x": [50]})["x"][0]) == (np.exp(2), 50)


def test_log_exposure_has_its_own_column():
    extras = {"exposure": Column("years", "number")}
    model = handmade({"x": [0.0, 1]}, member([line()], [1], -2), link=LOG, extras=extras)
    rows = pl.DataFrame({"x": [1, 1], "years": [4, 0]})
    assert model.explain(rows)["years"].to_list() == [np.log(4), -np.inf]
    np.testing.assert_allclose(np.exp(sums(model.explain(rows))), model.predict(rows))
