"""Whole numbers that are codes, and categories with a long tail."""

import numpy as np
import polars as pl
import pytest
from databases import on_sqlite
from learner_cases import prepared

import foldwise as fw

QUICK = {"folds": 3, "readable": True, "diagnose": False, "jobs": 1}


def stores(name):
    random = np.random.default_rng(0)
    store, x = random.permutation(np.repeat(np.arange(1, 51), 20)), random.normal(size=1_000)
    return pl.DataFrame(
        {name: store, "x": x, "y": random.normal(0, 10, 51)[store] + x + random.normal(size=1_000)}
    )


@pytest.mark.parametrize("name", ["store", "store_id"])
def test_a_code_works_under_any_name(name, tmp_path):
    table = stores(name)
    study = fw.fit(table, "y", **QUICK)
    assert study.summary()["test"]["rmse"]["value"] < 1.15
    study.save(tmp_path)
    model = fw.load(tmp_path)
    np.testing.assert_allclose(model.explain(table).sum_horizontal(), model.predict(table), atol=1e-9)
    np.testing.assert_allclose(
        on_sqlite(model.to_sql("data"), table)["prediction"], model.predict(table), atol=1e-9
    )


def test_a_quantity_keeps_its_curve_alone():
    table = stores("age").with_columns(y=pl.col("age") / 5 + np.random.default_rng(1).normal(size=1_000))
    terms = fw.fit(table, "y", models="additive", **QUICK).coefficients["term"]
    assert terms.str.starts_with("age = ").any() and not terms.str.starts_with("age is").any()


def test_random_codes_change_nothing_and_are_no_driver():
    table = stores("store")
    noisy = table.with_columns(zip_code=np.random.default_rng(1).integers(98_000, 98_200, 1_000))
    plain, study = (fw.fit(each, "y", **QUICK) for each in (table, noisy))
    assert study.summary()["cv"]["value"] == pytest.approx(plain.summary()["cv"]["value"], rel=0.01)
    assert "zip_code" not in str(study)


def test_a_group_is_no_input():
    assert fw.fit(stores("store_id"), "y", group="store_id", test_size=0.3, **QUICK).model.columns == ["x"]


def towns():
    """50 towns hold 70% of the rows. The best possible RMSE is the root of 1 + 0.3 x 9, or 1.92."""
    random = np.random.default_rng(0)
    town = np.where(
        random.random(5_000) < 0.7, random.integers(0, 50, 5_000), random.integers(50, 1_850, 5_000)
    )
    level = random.normal(size=1_850) * np.where(np.arange(1_850) < 50, 10, 3)
    return pl.DataFrame({"town": [f"t{each}" for each in town], "y": level[town] + random.normal(size=5_000)})


@pytest.mark.parametrize("model", ["ridge", "additive", "boosting"])
def test_a_long_tail_keeps_its_common_levels(model):
    table = towns()
    assert table["town"].n_unique() > 1_000
    study = fw.fit(table, "y", models=model, folds=3, test=table[:200], diagnose=False, jobs=1)
    assert study.summary()["cv"]["value"] < 2.1
    held = study.held_out.filter(part="test")
    np.testing.assert_allclose(study.model.predict(table[:200]), held["prediction"])


@pytest.mark.parametrize("model", ["ridge", "additive"])
def test_a_long_tails_fold_models_are_the_ones_that_were_scored(model):
    data, procedure = prepared(towns(), models=model, folds=3, loss="squared")
    path = procedure.learners[0].fit(data, procedure.splits(data))[0]
    held = path.held_out(np.array([1]))[0]
    scores = path.predictor(1, [0]).scores(data.whole.values.take(held.rows))
    np.testing.assert_allclose(scores, held.scores[:, 0], atol=1e-9)


def test_a_long_tail_cannot_be_forced():
    with pytest.raises(fw.FoldwiseError, match="too many to leave unpenalised"):
        fw.fit(towns(), "y", force="town", test_size=0)
