"""One row as a dict, and a list of such dicts."""

import numpy as np
import polars as pl
import pytest
from made_tables import claims_table, mixed_table

import foldwise as fw

CASES = {
    "number": (mixed_table(300), {"target": "y", "models": "boosting"}),
    "classes": (mixed_table(300, n_classes=3), {"target": "y", "models": "additive"}),
    "rate": (claims_table(300), {"target": "claims", "exposure": "years", "models": "ridge"}),
}


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    table, options = CASES[request.param]
    return fw.fit(table, folds=2, test_size=0.3, diagnose=False, **options).model, table.head(40)


def test_dicts_give_what_a_table_gives(fitted):
    model, table = fitted
    methods = [model.predict, model.explain, model.predict_proba if model.classes else model.predict_interval]
    for method in methods:
        expected = np.asarray(method(table))
        np.testing.assert_array_equal(np.concatenate([method(row) for row in table.to_dicts()]), expected)
        for count in (5, 40):
            np.testing.assert_array_equal(method(table.head(count).to_dicts()), expected[:count])


def test_ordinary_rows_skip_the_reader(fitted, monkeypatch):
    model, table = fitted
    monkeypatch.setattr("foldwise.model.prediction.open_table", None)
    assert len(model.predict(table.head(20).to_dicts())) == 20


def test_other_cells_are_read_and_noticed_as_in_a_file():
    table = {"size": [1.0, 2, 3, 4] * 10, "plan": ["basic", "plus"] * 20, "y": [3.0, 15, 7, 19] * 10}
    model = fw.fit(table, "y", models="ols", loss="squared", diagnose=False).model
    assert model.predict({"size": 2, "plan": "basic", "note": "unused"}) == pytest.approx([5])
    assert model.predict({"size": "2.5", "plan": "PLUS "}) == pytest.approx([16])
    with pytest.warns(fw.FoldwiseWarning, match="outside the training range"):
        assert model.predict({"size": 5, "plan": "basic"}) == pytest.approx([11])
    with pytest.warns(fw.FoldwiseWarning, match="not seen in training"):
        model.predict({"size": 2, "plan": "gold"})
    with pytest.raises(fw.FoldwiseError, match="lacks 1 column"):
        model.predict({"size": 2})
    with pytest.raises(fw.FoldwiseError, match="Row 2 lacks 'plan'"):
        model.predict([{"size": 2, "plan": "basic"}, {"size": 2}])
    assert not model.drift(pl.DataFrame(table).to_dicts()).drifted
