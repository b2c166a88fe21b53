import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from shops import FEATURES, QUICK, shops
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import foldwise as fw
from foldwise.cli import main
from foldwise.model.format import estimator_file, files

FIXTURES = Path(__file__).parents[1] / "fixtures"
NEW = shops(30, seed=1)
FOREST = fw.Candidate(RandomForestClassifier(8, min_samples_leaf=8))
COLUMNS = make_column_transformer((SimpleImputer(), ["size", "income"]), (OneHotEncoder(), ["region"]))
PIPELINE = fw.Candidate(make_pipeline(COLUMNS, Ridge()))


class OwnRidge(Ridge):
    pass


def fitted(candidate, target="sales", **options):
    study = fw.fit(shops(), target, features=FEATURES, models=[candidate], rule="min", **QUICK, **options)
    assert study.summary()["choice"]["model"] != "baseline"
    return study.model


def numbers(model, rows=NEW):
    return model.predict_proba(rows) if model.classes else model.predict(rows)


@pytest.mark.parametrize("name", ["closed", "sales"])
def test_version_1_files_load_and_predict_as_they_did(name):
    """Never write these files again: they stand for the models that users have saved."""
    rows, model = FIXTURES / "version-1-rows.csv", fw.load(FIXTURES / f"version-1-{name}.json")
    expected = pl.read_csv(FIXTURES / "version-1-expected.csv")
    with pytest.warns(fw.FoldwiseWarning):
        if name == "closed":
            assert model.predict(rows).tolist() == expected["closed"].to_list()
            np.testing.assert_allclose(model.predict_proba(rows)[:, 1], expected["probability"], rtol=1e-11)
        else:
            np.testing.assert_allclose(model.predict(rows), expected["sales"], rtol=1e-11)
        assert model.drift(rows).now.value is not None


def test_the_version_1_model_covers_every_kind_of_term():
    predictor = json.loads((FIXTURES / "version-1-closed.json").read_bytes())["model"]["predictor"]
    recipe = predictor["members"][0]["recipe"]
    assert {factor["kind"] for factor in recipe["factors"]} == {"value", "root", "missing", "level"}
    assert max(map(len, recipe["terms"])) == 2 and predictor["cut"] != 0


@pytest.mark.parametrize(
    ("candidate", "target", "options"),
    [
        ("lasso", "sales", {"log_target": True, "refit_all": True}),
        ("logistic-l1", "closed", {"ensemble": True, "metric": "f2"}),
        ("boosting", "sales", {}),
        ("svm-rbf", "sales", {}),
        ("svm-rbf", "closed", {"ensemble": True}),
        (FOREST, "closed", {}),
        (PIPELINE, "sales", {"ensemble": True}),
        (fw.Candidate(fw.Ridge(alpha=1.0)), "sales", {}),
        (fw.Candidate(fw.AdditiveRegressor()), "sales", {}),
        (fw.Candidate(fw.AdditiveClassifier(), raw=True), "closed", {"ensemble": True}),
    ],
)
def test_a_saved_model_gives_the_same_numbers(tmp_path, candidate, target, options):
    model = fitted(candidate, target, **options)
    model.save(tmp_path / "model.json")
    loaded = fw.load(tmp_path)
    np.testing.assert_array_equal(numbers(loaded), numbers(model))
    np.testing.assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    assert loaded.drift(NEW).summary() == model.drift(NEW).summary()


def test_no_row_and_no_group_is_stored(tmp_path):
    rows = shops().with_columns(owner=pl.format("person{}", pl.int_range(pl.len()) // 3))
    fw.fit(rows, "sales", group="owner", models="ridge", **QUICK).model.save(tmp_path)
    text = (tmp_path / "model.json").read_text("utf-8")
    assert "person" not in text
    assert sum(f" {value}," in text for value in set(rows["income"])) <= 11  # the deciles


def test_random_damage_is_refused_or_harmless(tmp_path):
    whole, path = (FIXTURES / "version-1-closed.json").read_bytes(), tmp_path / "model.json"
    expected, rng, refused = fw.load(FIXTURES / "version-1-closed.json"), random.Random(0), 0
    for trial in range(300):
        at = rng.randrange(len(whole) if trial % 2 else 200)
        insert = rng.choice([b"", b"7", b"-", b'"', b"[", b"null", rng.randbytes(2)])
        path.write_bytes(whole[:at] + insert + whole[at + rng.choice([0, 1, 5, len(whole)]) :])
        try:
            assert fw.load(path) == expected
        except fw.FoldwiseError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 200


def test_layout_and_line_ends_do_not_matter(tmp_path):
    stored = json.loads((FIXTURES / "version-1-closed.json").read_bytes())
    (tmp_path / "model.json").write_text(json.dumps(stored, indent=2), "utf-8-sig", newline="\r\n")
    assert fw.load(tmp_path) == fw.load(FIXTURES / "version-1-closed.json")


def test_the_size_limit_holds_both_ways(tmp_path, monkeypatch):
    model = fw.load(FIXTURES / "version-1-closed.json")
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    with pytest.raises(fw.FoldwiseError, match="limit"):
        fw.load(FIXTURES / "version-1-closed.json")
    with pytest.raises(fw.FoldwiseError, match="limit"):
        model.save(tmp_path)


@pytest.fixture(scope="module")
def forest():
    return fitted(FOREST, "closed")


def test_the_same_fit_gives_the_same_archive(tmp_path, forest):
    forest.save(tmp_path / "a.json")
    fitted(FOREST, "closed").save(tmp_path / "b.json")
    assert (tmp_path / "a.skops").read_bytes() == (tmp_path / "b.skops").read_bytes()


def test_each_model_has_its_own_archive_and_a_stale_one_goes(tmp_path, forest):
    linear = fw.load(FIXTURES / "version-1-closed.json")
    forest.save(tmp_path / "model.v1")
    linear.save(tmp_path / "model.v2")
    np.testing.assert_array_equal(numbers(fw.load(tmp_path / "model.v1")), numbers(forest))
    linear.save(tmp_path / "model.v1")
    assert sorted(os.listdir(tmp_path)) == [".foldwise.lock", "model.v1", "model.v2"]


def test_a_swapped_damaged_or_missing_archive(tmp_path, forest):
    forest.save(tmp_path)
    archive = tmp_path / "model.skops"
    whole = archive.read_bytes()
    fitted(FOREST, "closed", seed=1).save(tmp_path / "other.json")
    shutil.copy(tmp_path / "other.skops", archive)
    with pytest.raises(fw.FoldwiseError, match="belongs to another model"):
        fw.load(tmp_path)
    for broken in (whole[:-100], whole[:500] + b"junk" + whole[504:], b""):
        archive.write_bytes(broken)
        with pytest.raises(fw.FoldwiseError, match=r"Cannot load .*model\.skops.*Restore"):
            fw.load(tmp_path)
    archive.unlink()
    with pytest.raises(fw.FoldwiseError, match=r"model\.skops is missing"):
        fw.load(tmp_path)


def test_an_archive_that_unpacks_past_the_limit(tmp_path, forest, monkeypatch):
    forest.save(tmp_path)
    monkeypatch.setattr(estimator_file, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(fw.FoldwiseError, match="unpacks to more than"):
        fw.load(tmp_path)


def test_another_version_of_scikit_learn_is_told(tmp_path, forest, monkeypatch):
    forest.save(tmp_path)
    monkeypatch.setattr(estimator_file, "library_version", lambda: "99.0")
    with pytest.warns(fw.FoldwiseWarning, match=r"saved with scikit-learn .* this is 99\.0"):
        fw.load(tmp_path)


def test_an_untrusted_type_is_refused_by_name(tmp_path, capsys):
    model, name = fitted(fw.Candidate(OwnRidge())), f"{__name__}.OwnRidge"
    model.save(tmp_path)
    with pytest.raises(fw.FoldwiseError, match=f"not trusted: {name}"):
        fw.load(tmp_path)
    np.testing.assert_array_equal(numbers(fw.load(tmp_path, trust=[name])), numbers(model))
    command = ["predict", str(tmp_path), str(FIXTURES / "version-1-rows.csv")]
    assert (main(command), main([*command, "--trust", name])) == (2, 0)


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path):
    model = fitted(fw.Candidate(make_pipeline(FunctionTransformer(lambda X: X), Ridge())))
    with pytest.raises(fw.FoldwiseError, match="lambda"):
        model.save(tmp_path)
    assert not os.listdir(tmp_path)


def test_rows_that_an_estimator_refuses_raise_our_error():
    with pytest.raises(fw.FoldwiseError, match=r"Pipeline refused the rows.*unknown categories"):
        fitted(PIPELINE).predict(NEW.with_columns(region=pl.lit("west")))


def test_drift_weighs_a_category_that_the_estimator_encodes_itself():
    moved = fitted(PIPELINE).drift(shops(200, seed=2).with_columns(region=pl.lit("서울"))).shifted[0]
    assert moved.name == "region" and moved.effect > 0.3
