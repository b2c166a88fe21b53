"""A model saved by a release opens, whole, and gives the numbers that it gave then."""

import io
import json
import shutil
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import foldwise as fw
from foldwise.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = sorted(
    f"{path.parent.name}/{path.name.removesuffix('-expected.json')}"
    for path in FIXTURES.glob("format-*/*-expected.json")
)

# The new rows hold an unseen level and gross shifts on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=CASES)
def case(request):
    return FIXTURES / request.param


@pytest.fixture
def saved(case, tmp_path):
    """A copy of one released model, which no use may change."""
    folder = tmp_path / "released"
    folder.mkdir()
    for path in case.parent.glob(f"{case.name}.*"):
        shutil.copy(path, folder)
    before = contents(folder)
    yield folder / f"{case.name}.json"
    assert contents(folder) == before


@pytest.fixture
def rows(case):
    return case.with_name("rows.csv")


@pytest.fixture
def expected(case):
    return json.loads(case.with_name(f"{case.name}-expected.json").read_text("utf-8"))


@pytest.fixture
def model(case, saved):
    header = json.loads(saved.read_text("utf-8"))
    assert case.parent.name == f"format-{header['version']}"
    saved_with = header.get("scikit-learn")
    try:
        return fw.load(saved)
    except fw.FoldwiseError as refusal:
        # Another scikit-learn may be unable to read its old trees. The refusal must then name the cure.
        if saved_with in (None, version("scikit-learn")):
            raise
        assert f"scikit-learn {saved_with}" in str(refusal)
        pytest.skip(f"this scikit-learn cannot read the trees of {saved_with}, and foldwise says so")


def assert_same(found, expected, where):
    """Keys may be added and messages reworded. Every other value stays."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"message"}:
            assert_same(found[key], expected[key], f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for place, each in enumerate(expected):
            assert_same(found[place], each, f"{where}[{place}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12), where
    else:
        assert found == expected, where


def assert_as_released(model, rows, expected):
    found = {
        "classes": model.classes,
        "columns": model.columns,
        "threshold": model.threshold,
        "predictions": model.predict(rows).tolist(),
        "probabilities": model.predict_proba(rows).tolist() if model.classes else None,
        "ranges": expected.get("ranges") and model.predict_interval(rows, 0.9).tolist(),
        "reasons": expected.get("reasons") and model.explain(rows).to_dict(as_series=False),
        "drift": model.drift(rows).summary(),
    }
    assert_same(found, expected, "model")


def test_every_released_format_has_its_models():
    assert Counter(case.split("/")[0] for case in CASES) == {"format-1": 7, "format-2": 15}


def test_it_gives_the_released_numbers(model, rows, expected):
    assert_as_released(model, rows, expected)


def test_it_gives_them_after_being_saved_again(model, rows, expected, tmp_path):
    model.save(tmp_path / "again.json")
    assert_as_released(fw.load(tmp_path / "again.json"), rows, expected)


@pytest.mark.usefixtures("model")
def test_the_command_predicts_them(saved, rows, expected, capsys):
    assert main(["predict", str(saved), str(rows)]) == 0
    table = pl.read_csv(io.StringIO(capsys.readouterr().out))
    probability_columns = [f"probability_{label}" for label in expected["classes"] or ()]
    assert table.columns == ["prediction", *probability_columns]
    assert_same(table["prediction"].to_list(), expected["predictions"], "prediction")
    if probability_columns:
        np.testing.assert_allclose(table[probability_columns], expected["probabilities"], 1e-9, 1e-12)


def test_a_model_of_format_1_knows_its_training_range():
    with pytest.warns(fw.FoldwiseWarning, match="rows lie outside the training range, in .*'income'"):
        fw.load(FIXTURES / "format-1" / "products.json").predict(FIXTURES / "format-1" / "rows.csv")
