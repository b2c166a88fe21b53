"""A model saved by the release opens, whole, and gives the numbers that the release gave."""

import io
import json
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from release.write_format_1 import CASES

import foldwise as fw
from foldwise.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
ROWS = FIXTURES / "rows.csv"

# The new rows hold an unseen level and gross shifts on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.FoldwiseWarning")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=CASES)
def saved(request, tmp_path):
    """A copy of one released model, which no use may change."""
    folder = tmp_path / "released"
    folder.mkdir()
    for path in FIXTURES.glob(f"{request.param}.*"):
        shutil.copy(path, folder)
    before = contents(folder)
    yield folder / f"{request.param}.json"
    assert contents(folder) == before


@pytest.fixture
def expected(saved):
    return json.loads((FIXTURES / f"{saved.stem}-expected.json").read_text("utf-8"))


@pytest.fixture
def model(saved):
    header = json.loads(saved.read_text("utf-8"))
    assert header["version"] == 1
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


def assert_as_released(model, expected):
    found = {
        "classes": model.classes,
        "columns": model.columns,
        "threshold": model.threshold,
        "predictions": model.predict(ROWS).tolist(),
        "probabilities": model.predict_proba(ROWS).tolist() if model.classes else None,
        "drift": model.drift(ROWS).summary(),
    }
    assert_same(found, expected, "model")


def test_it_gives_the_released_numbers(model, expected):
    assert_as_released(model, expected)


def test_it_gives_them_after_being_saved_again(model, expected, tmp_path):
    model.save(tmp_path / "again.json")
    assert_as_released(fw.load(tmp_path / "again.json"), expected)


@pytest.mark.usefixtures("model")
def test_the_command_predicts_them(saved, expected, capsys):
    assert main(["predict", str(saved), str(ROWS)]) == 0
    table = pl.read_csv(io.StringIO(capsys.readouterr().out))
    probability_columns = [f"probability_{label}" for label in expected["classes"] or ()]
    assert table.columns == ["prediction", *probability_columns]
    assert_same(table["prediction"].to_list(), expected["predictions"], "prediction")
    if probability_columns:
        np.testing.assert_allclose(table[probability_columns], expected["probabilities"], 1e-9, 1e-12)
