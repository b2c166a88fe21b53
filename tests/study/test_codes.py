"""Whole numbers that are codes, and categories with a long tail."""

import numpy as np
import polars as pl
import pytest
from databases import on_sqlite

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
