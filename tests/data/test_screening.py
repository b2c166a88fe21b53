"""Which columns become inputs."""

import numpy as np
import pytest

from foldwise.core.columns import Reading
from foldwise.core.errors import FoldwiseError
from foldwise.data import open_table
from foldwise.data.selection import Selection
from foldwise.study.prepare.screening import screen

X = np.random.default_rng(0).normal(size=120)
SHUFFLED = np.random.default_rng(0).permutation(120)


def screened(source, keep=(), **reading):
    table = open_table({"x": X, **source} if isinstance(source, dict) else source, Reading(**reading))
    return screen(Selection.of(table), list(table.columns.values()), False, keep, table.readings)


def reasons(result):
    return {name: why.code for name, why in result.set_aside.items()}


def test_what_the_user_asks_for_is_not_set_aside():
    columns = {"shop_id": SHUFFLED, "note": [f"a note {n}" for n in range(120)], "one": [1] * 120}
    assert reasons(screened(columns)) == {
        "shop_id": "aside-identifier",
        "note": "aside-text",
        "one": "aside-constant",
    }
    assert reasons(screened(columns, keep=["note", "one"], categories=("shop_id",))) == {
        "one": "aside-constant"
    }


@pytest.mark.parametrize("header", ["x y", "Unnamed: 0,x,y", ",x,y"])
def test_shuffled_row_labels_are_no_input(tmp_path, header):
    separator = "," if "," in header else " "
    rows = [separator.join(map(str, (label, label % 7, label % 5))) for label in SHUFFLED]
    (tmp_path / "t.txt").write_text("\n".join([header, *rows]))
    result = screened(tmp_path / "t.txt")
    assert [column.name for column in result.columns] == ["x", "y"] and len(result.identifiers) == 1


@pytest.mark.parametrize(("n_units", "with_year"), [(30, True), (30, False), (60, True), (15, True)])
def test_the_units_of_a_panel_are_found_under_any_name(n_units, with_year):
    rows = np.arange(120)
    year = {"year": 2000 + rows // n_units} if with_year else {}
    assert screened({"plant": [f"P{n}" for n in rows % n_units], **year}).repeated_ids == ("plant",)


@pytest.mark.parametrize(
    "name", ["AmesHousing.txt", "AirQualityUCI.csv", "Auto.csv", "leaves.csv", "bank.csv"]
)
def test_ordinary_categories_are_no_units(data, name):
    assert screened(data / name).repeated_ids == ()


def test_tiny_units_are_refused_by_name():
    with pytest.raises(FoldwiseError, match=r"'mass'.*Rescale"):
        screened({"mass": X * 1e-170})
    assert not screened({"mass": X * 1e-30, "p": 10.0 ** -(2 * SHUFFLED)}).set_aside
